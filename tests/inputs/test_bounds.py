"""Which columns hold bounds or ordered levels, in frames and in files, and what their cells become."""

import gzip
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import bayesdecide as bd
from bayesdecide.inputs.files import read_table, write_table
from bayesdecide.inputs.schema import Schema

NAN, INF = np.nan, np.inf
CELLS = [1.5, "<0.1", ">500", "≤ 2", None, 7]
# Each cell's value, and its lower and upper bounds.
READ = [(1.5, -INF, INF), (NAN, -INF, 0.1), (NAN, 500, INF), (NAN, -INF, 2), (NAN, -INF, INF), (7, -INF, INF)]
TEXTS = [cell and str(cell) for cell in CELLS]


def frame(cells, dtype=None):
    return pd.DataFrame({"v": pd.Series(cells, dtype=dtype)})


def assert_read(X, expected, schema=None):
    rows = (schema or Schema.infer(X)).read(X)
    np.testing.assert_allclose(
        np.column_stack([rows.values[:, 0], *(end[:, 0] for end in rows.limits)]), expected, 1e-15
    )


@pytest.mark.parametrize(
    "X",
    [
        frame(CELLS, object),
        frame(TEXTS, "str"),
        frame(TEXTS, "string[python]"),
        frame([Decimal("1.5"), " <1e-1 ", "＞500", "<=2", "NA", np.int8(7)], object),
        np.array(CELLS, object)[:, None],
        np.array([cell or "" for cell in TEXTS])[:, None],
        [[cell] for cell in CELLS],
        pl.DataFrame({"v": TEXTS}),
    ],
)
def test_bounds_among_numbers_are_read_from_every_kind_of_table(X):
    assert_read(X, READ)


def test_an_interval_is_a_bound_and_one_of_no_width_is_a_value():
    intervals = pd.arrays.IntervalArray.from_tuples([(1, 2), (3, 3), (-INF, 0.5), None], closed="both")
    expected = [(NAN, 1, 2), (3, -INF, INF), (NAN, -INF, 0.5), (NAN, -INF, INF)]
    assert_read(frame(intervals), expected)
    assert_read(frame([pd.Interval(1, 2), 3.0, "<0.5", None], object), expected)


def test_only_a_strict_bound_leaves_out_its_limit():
    rows = Schema.infer(X := frame([1, "<3", "≤3", ">3", ">=3"])).read(X)
    assert rows.upper[1, 0] < rows.upper[2, 0] == 3 == rows.lower[4, 0] < rows.lower[3, 0]


@pytest.mark.parametrize(
    ("X", "categorical"),
    [
        (frame(["<40", "40-60", ">60"]), None),
        (frame(["<40", ">=40", "ND"]), None),
        (frame(["<40", "50", ">60"], "category"), None),
        (frame(["<40", "50", ">60"]), ["v"]),
        (frame(pd.cut([1, 5, 9], [0, 3, 6, 10])), None),
        (frame(pd.interval_range(0, 3)), ["v"]),
    ],
)
def test_bands_stay_categories(X, categorical):
    rows = Schema.infer(X, categorical, {"v": 45} if categorical else None).read(X)
    assert sorted(rows.values[:, 0]) == [0, 1, 2] and not rows.has_bounds


def test_in_prediction_the_kind_in_training_decides():
    assert_read(frame(["<40"]), [(NAN, -INF, 40)], Schema.infer(frame([1.0, 2.0])))
    assert_read(frame([">60"]), [(2, -INF, INF)], Schema.infer(frame(["<40", "50", ">60"]), ["v"]))


@pytest.mark.parametrize("cell", ["ND", "n.d.", "<LOD", "< LLOQ", "BDL", "not detected", 0, "0", 0.05, 0.1])
def test_a_detection_limit_bounds_whatever_lies_under_it(cell):
    X = frame([cell, 0.11, None, "<0.02"], object)
    expected = [(NAN, -INF, 0.1), (0.11, -INF, INF), (NAN, -INF, INF), (NAN, -INF, 0.02)]
    assert_read(X, expected, Schema.infer(X, detection_limits={"v": 0.1}))


def test_a_detection_limit_makes_a_measurement_of_a_column_with_no_number():
    X = frame(["ND", ">5"])
    assert_read(X, [(NAN, -INF, 1), (NAN, 5, INF)], Schema.infer(X, detection_limits={"V": 1}))


@pytest.mark.parametrize(
    ("cell", "remedy"),
    [("ND", "detection_limits"), ("<LOD", "detection_limits"), ("<0,1", "'<0.1'"), (">ULOQ", "'>500'")],
)
def test_a_bound_that_cannot_be_read_is_never_to_be_emptied(cell, remedy):
    X = frame([1.5, 2.5, cell])
    for schema in (lambda: Schema.infer(X), lambda: Schema.infer(X[:2].astype(float))):
        with pytest.raises(ValueError, match=remedy) as error:
            schema().read(X)
        assert repr(cell) in str(error.value) and "empty" not in str(error.value)


def test_an_ordered_categorical_keeps_its_order_and_its_unused_levels():
    X = frame(["high", "low"], pd.CategoricalDtype(["low", "mid", "high"], ordered=True))
    (column,) = Schema.infer(X).columns
    assert column.is_ordinal and column.levels == ("low", "mid", "high")
    assert not Schema.infer(X, categorical=["v"]).columns[0].is_ordinal
    polars = pl.DataFrame({"v": ["high", "low"]}, {"v": pl.Enum(["low", "mid", "high"])})
    assert Schema.infer(polars).columns == (column,)


def test_the_bands_of_cut_survive_saving_and_a_trip_through_text(tmp_path):
    X = frame(pd.cut(np.arange(1, 31), [0, 10, 20, 30]))
    clf = bd.BayesClassifier(bd.Categorical(), draws=4, chains=1).fit(X, np.arange(30) > 12)
    clf.save(tmp_path / "model.nc")
    for cases in (X, X.astype(str)):
        np.testing.assert_array_equal(bd.load(tmp_path / "model.nc").predict_proba(cases), clf.predict_proba(X))


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize("mark", [".", ","])
@pytest.mark.parametrize("wanted", [{}, {"numeric": ["v"]}])
def test_a_file_holds_bounds_in_its_own_notation(tmp_path, suffix, mark, wanted):
    cells = [cell and cell.replace(".", mark) for cell in TEXTS]
    cells = [1.5, *cells[1:]] if suffix == "xlsx" else cells
    write_table(frame(cells, object).assign(age=["<40", "40-60", ">60"] * 2), path := tmp_path / f"table.{suffix}")
    table = read_table(path, **wanted)
    assert_read(table[["v"]], READ)
    assert table["age"].tolist() == ["<40", "40-60", ">60"] * 2


@pytest.mark.parametrize(("suffix", "place"), [("csv", "line 3"), ("parquet", "row 2")])
@pytest.mark.parametrize("cell", ["high", "1,000"])
def test_an_error_names_the_place_as_the_file_counts_it(tmp_path, suffix, place, cell):
    write_table(frame(["1", cell], object).assign(age=1), path := tmp_path / f"table.{suffix}")
    with pytest.raises(ValueError, match=f"{place} has '{cell}' in column 'v'"):
        read_table(path, numeric=["v"])


def test_intervals_come_back_from_parquet(tmp_path):
    frame(pd.interval_range(1, 3)).to_parquet(path := tmp_path / "table.parquet")
    assert_read(read_table(path), [(NAN, 1, 2), (NAN, 2, 3)])


@pytest.fixture
def read(tmp_path):
    def read(text, **wanted):
        (path := tmp_path / "table.csv.gz").write_bytes(gzip.compress(text.encode()))
        return read_table(path, **wanted)

    return read


def test_a_limit_shows_the_decimal_mark_or_leaves_it_in_doubt(read):
    assert read("a;b\n1.250;3\n2;<0,1\n")["a"].tolist() == [1250, 2]
    with pytest.raises(ValueError, match="--decimal"):
        read("a;b\n1;3\n2;>1,000\n")
    assert read("a;b\n1;3\n2;>1,000\n", decimal=".")["b"].tolist() == [3, ">1000"]
    with pytest.raises(ValueError, match="mixes decimal points"):
        read("a;b\n0.5;3\n2;<0,1\n")


def test_missing_and_categories_win_over_bounds(read):
    text = "a,b\n-999.0,1\n<0.10,<2\nND,>2\n4,3\n"
    table = read(text, missing=["-999", "ND"], categories=["b"])
    assert table["a"].fillna("gap").tolist() == ["gap", "<0.1", "gap", 4] and table["b"].iloc[0] == "1"
    assert read(text, missing=["<0.10", "ND"])["a"].dtype == float


@pytest.mark.parametrize("cell", ["<", "<0.1 mg", "<<1"])
def test_a_spoiled_bound_is_named_with_its_line(read, cell):
    with pytest.raises(ValueError, match=f"line 4 has '{cell}' in column 'a'.*Write a bound"):
        read(f"a,b\n<1,1\nND,1\n{cell},2\n", numeric=["a"])


def test_a_cut_off_gzip_file_is_refused(tmp_path):
    (path := tmp_path / "table.csv.gz").write_bytes(gzip.compress(b"a,b\n1,2\n")[:-6])
    with pytest.raises(ValueError, match="not a whole gzip file"):
        read_table(path)
