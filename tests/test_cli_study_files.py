"""The command line on the files of real studies, each of which is a clean table with one change."""

import io
import sys
import unicodedata
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import bayesdecide as bd
from bayesdecide.cli import main
from bayesdecide.inputs.files import read_table, write_table

FEATURES = ["length", "breadth", "radius"]
WEST = np.arange(60) >= 30
CLEAN = pd.DataFrame(np.random.default_rng(0).normal(100 + 3 * WEST[:, None], 3, (60, 3)).round(1), columns=FEATURES)
CLEAN["site"] = np.where(WEST, "west", "east")
CASES = CLEAN.loc[[0, 1, 40], FEATURES].reset_index(drop=True)
FIRST = CLEAN.index < 2


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def fit(capsys):
    def fit(table, *options, suffix="csv", status=0):
        write_table(table, f"train.{suffix}")
        arguments = f"fit train.{suffix} --target site --model model.nc --family gaussian --draws 4 --chains 1"
        returned, err = main([*arguments.split(), *options]), capsys.readouterr().err
        assert returned == status, err
        return err

    return fit


@pytest.fixture
def decide(capsys):
    def decide(cases, *options, status=0):
        if isinstance(cases, pd.DataFrame):
            cases.to_csv("cases.csv", index=False)
            cases = "cases.csv"
        returned = main(["decide", "model.nc", cases, *options])
        out, err = capsys.readouterr()
        assert returned == status, err
        return (pd.read_csv(io.StringIO(out)) if out else None), err

    return decide


def library(table, groups=None):
    clf = bd.BayesClassifier(bd.Gaussian(), draws=4, chains=1, random_state=0)
    return clf.fit(table.drop(columns="site"), table["site"], groups=groups)


def assert_fitted_on(table, groups=None):
    loaded, expected = bd.load("model.nc"), library(table, groups)
    assert repr(loaded.classes_.tolist()) == repr(expected.classes_.tolist())
    assert loaded.feature_names_in_.tolist() == expected.feature_names_in_.tolist()
    np.testing.assert_allclose(loaded.predict_proba(CASES), expected.predict_proba(CASES))


def relabelled(label, rows=FIRST):
    return CLEAN.assign(site=CLEAN["site"].mask(rows, label))


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_the_model_remembers_what_stands_for_missing(fit, decide, suffix):
    err = fit(CLEAN.assign(radius=CLEAN["radius"].mask(FIRST, -999.0)), "--missing", "-999", "?", suffix=suffix)
    assert "matches --missing '?'." in err
    clf = bd.load("model.nc")
    cases = CASES.assign(radius=["-999.00", "?", "n/a"], tag=-999)
    expected = clf.predict_proba(CASES.assign(radius=np.nan))
    result, err = decide(cases)
    np.testing.assert_allclose(result.filter(like="p_"), expected)
    np.testing.assert_allclose(clf.predict_proba(cases), expected)
    assert (result["tag"].tolist(), err) == ([-999] * 3, "")
    assert clf.idata_["posterior"]["mu"].mean(["chain", "draw"]).min() > 95


def test_zero_for_unmeasured_is_named_and_its_remedy_spares_the_class_0(fit):
    table = CLEAN.assign(radius=CLEAN["radius"].mask(WEST, 0), site=WEST.astype(int))
    assert "'radius' is 0 throughout the class 1," in fit(table)
    assert fit(table, "--missing", "0") == ""
    assert bd.load("model.nc").model_.counts.tolist() == [30, 30]


@pytest.mark.parametrize("ids", [["grave-7", "grave-9", "pit A"], [17, 4, 1003]])
@pytest.mark.parametrize("name", ["cases.csv", "cases.parquet"])
def test_identifiers_with_no_name_are_copied(fit, decide, ids, name):
    fit(CLEAN)
    getattr(CASES.set_axis(ids), f"to_{name.partition('.')[2]}")(name)
    result, err = decide(name)
    assert (result["row_name"].tolist(), err) == (ids, "")
    pd.testing.assert_frame_equal(result.iloc[:, 1:], decide(CASES)[0])


def test_row_names_as_r_writes_them_are_copied_and_row_numbers_are_not(fit, decide):
    fit(CLEAN)
    CASES.set_axis(["a", "b", "c"]).to_csv("cases.csv", sep="\t", index_label=False)
    result = decide("cases.csv")[0]
    assert result["row_name"].tolist() == ["a", "b", "c"]
    CASES.set_axis([1, 2, 3]).to_csv("cases.csv")
    numbered, err = decide("cases.csv")
    pd.testing.assert_frame_equal(numbered, result.iloc[:, 1:])
    assert "left out as row numbers" in err


def test_a_model_fitted_on_an_array_also_copies_identifiers_with_no_name(decide):
    bd.BayesClassifier(bd.Gaussian(), draws=4).fit(CLEAN[FEATURES].to_numpy(), WEST).save("model.nc")
    CASES.set_axis(["a", "b", "c"]).to_csv("cases.csv")
    assert decide("cases.csv")[0]["row_name"].tolist() == ["a", "b", "c"]


def test_an_absent_column_is_missing_only_on_request(fit, decide):
    fit(CLEAN)
    err = decide(CASES.drop(columns="radius"), status=1)[1]
    assert "no column 'radius'" in err and "--absent-as-missing" in err
    result, err = decide(CASES.drop(columns="radius"), "--absent-as-missing")
    np.testing.assert_allclose(result.filter(like="p_"), library(CLEAN).predict_proba(CASES.assign(radius=np.nan)))
    assert "no column 'radius', which is taken as missing" in err
    assert "no column 'length'" in decide(CASES.add_prefix("x"), "--absent-as-missing", status=1)[1]


def test_only_the_chosen_columns_are_read(fit):
    assert fit(CLEAN.assign(day="2020-01-02", dose="1,5", region="NA"), "--columns", "radius", "length") == ""
    assert_fitted_on(CLEAN[["radius", "length", "site"]])
    assert "no column 'width'" in fit(CLEAN, "--columns", "width", status=1)
    assert "--columns names 'site'" in fit(CLEAN, "--columns", "radius", "site", status=1)


def test_an_empty_column_is_named(fit):
    assert "'width' is empty" in fit(CLEAN.assign(width=np.nan))


@pytest.mark.parametrize(("label", "count"), [("east?", 15), ("east (?)", 1), ("EAST", 1), ("east.", 1), ("(east)", 3)])
def test_a_doubtful_label_stops_the_fit_and_each_remedy_works(fit, label, count):
    table = relabelled(label, CLEAN.index < count)
    err = fit(table, status=1)
    assert f"{label!r} (line 2) beside 'east'" in err and f"--unlabelled {label!r}" in err and "--keep-labels" in err
    assert f"{count} of the 60 rows are unlabelled" in fit(table, "--unlabelled", label)
    assert_fitted_on(relabelled(None, CLEAN.index < count))
    fit(table, "--keep-labels")
    assert label in bd.load("model.nc").classes_


@pytest.mark.parametrize(("labels", "count"), [(("hid", "hId"), 30), (("A+", "A-"), 2), (("-1.5", "1.5"), 2)])
def test_classes_that_only_look_alike_are_kept(fit, labels, count):
    fit(CLEAN.assign(site=np.where(CLEAN.index < count, *labels)))
    assert bd.load("model.nc").classes_.tolist() == sorted(labels)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_outer_spaces_and_unicode_forms_make_no_class(fit, suffix):
    table = relabelled("Süd", ~WEST)
    typed = table["site"].copy()
    typed[:3] = [unicodedata.normalize("NFD", "Süd"), " Süd", "Süd\u00a0"]
    assert fit(table.assign(site=typed), suffix=suffix) == ""
    assert_fitted_on(table)
    assert fit(CLEAN.assign(region=typed), suffix=suffix) == ""
    assert bd.load("model.nc").model_.schema.columns[3].levels == ("Süd", "west")


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize("labels", [CLEAN["site"], pd.Series(10 - 8 * WEST, dtype="Int64")], ids=["text", "numbers"])
def test_rows_with_a_blank_label_are_unlabelled(fit, suffix, labels):
    table = CLEAN.assign(site=labels.mask(FIRST), patient=pd.Series(CLEAN.index // 3).mask(FIRST))
    assert "2 of the 60 rows are unlabelled" in fit(table, "--groups", "patient", suffix=suffix)
    assert_fitted_on(table.drop(columns="patient"), table["patient"])


def test_mostly_blank_labels_must_be_meant(fit):
    table = relabelled(None, CLEAN.index % 3 > 0)
    assert "blank in 40 of 60 rows" in fit(table, status=1)
    assert "40 of the 60 rows" in fit(table, "--unlabelled")
    assert_fitted_on(table)
    assert "No label matches --unlabelled 'East'" in fit(table, "--unlabelled", "East")


def test_a_word_for_missing_is_no_label_and_a_number_for_unknown_matches_by_value(fit):
    fit(relabelled("?"), "--missing", "?")
    assert_fitted_on(relabelled(None))
    fit(table := CLEAN.assign(site=np.where(FIRST, -1, WEST)), "--unlabelled", "-1.0", suffix="parquet")
    assert_fitted_on(table.assign(site=table["site"].astype("Int64").mask(FIRST)))


def test_codes_are_categories_and_identifiers_get_their_own_advice(fit):
    assert "'zip' holds codes such as '02139'" in fit(CLEAN.assign(zip=["02139", "10001"] * 30))
    assert bd.load("model.nc").model_.schema.columns[3].levels == ("02139", "10001")
    err = fit(CLEAN.assign(tag=["1A", *map(str, range(2, 61))]), status=1)
    assert "--id" in err and "--categorical" not in err


def test_a_constant_column_that_now_varies_is_one_warning(fit, decide):
    fit(CLEAN.assign(dose=5))
    (line,) = decide(CASES.assign(dose=[5, 6, 5]))[1].splitlines()
    assert "'dose' has 6.0, but was always 5" in line


LONG, UUIDS = [1234567890123456788, 1234567890123456789], [uuid.UUID(int=2**100 + n) for n in range(2)]
IDENTIFIERS = {
    "19 digits": (pa.array([*LONG, 3]), [*map(str, LONG), "3"]),
    "19 digits and a gap": (pa.array([*LONG, None]), [*map(str, LONG), ""]),
    "decimal": (pa.array([*map(Decimal, LONG), None]), [*map(str, LONG), ""]),
    "uuid": (pa.array([*(one.bytes for one in UUIDS), None], pa.uuid()), [*map(str, UUIDS), ""]),
    "bytes": (pa.array([b"p1", "é".encode(), None]), ["p1", "é", ""]),
    "list": (pa.array([[1], [2], None]), ["[1]", "[2]", ""]),
}


def cases_with(ids):
    parquet.write_table(pa.table({"id": ids, **CASES.to_dict("list")}), "cases.parquet")
    return "cases.parquet"


@pytest.mark.parametrize("kind", IDENTIFIERS)
def test_identifiers_from_parquet_stay_as_written(fit, decide, kind):
    ids, expected = IDENTIFIERS[kind]
    fit(CLEAN)
    for out in ("out.csv", "out.xlsx"):
        decide(cases_with(ids), "--out", out)
        assert read_table(out, text=["id"])["id"].fillna("").tolist() == expected


def test_bytes_that_are_no_text_can_go_only_to_parquet(fit, decide):
    fit(CLEAN)
    cases = cases_with(ids := pa.array([b"\xff\x00", b"a", None]))
    assert "'id' holds bytes that are not UTF-8" in decide(cases, "--out", "out.csv", status=1)[1]
    assert not Path("out.csv").exists()
    decide(cases, "--out", "out.parquet")
    assert parquet.read_table("out.parquet")["id"].to_pylist() == ids.to_pylist()


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_any_label_can_be_printed(fit, decide, monkeypatch, encoding):
    for command in (lambda: fit(relabelled("β-thal", WEST)), lambda: decide(CASES)):
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", stdout := io.TextIOWrapper(io.BytesIO(), encoding))
            command()
        assert "β-thal" in stdout.buffer.getvalue().decode()
