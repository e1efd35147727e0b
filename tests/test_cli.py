import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from commands import run_command

import bayesdecide as bd
from bayesdecide.cli.arguments import FAMILIES
from bayesdecide.inputs.files import read_table, write_table

QUICK = ["--family", "gaussian", "--draws", "50"]
FIT = ["fit", "train.csv", "--target", "species", "--id", "id", "--model", "new.nc", *QUICK]
DECIDE = ["decide", "model.nc", "cases.csv"]
COLUMNS = ["decision", "rejected", "reason", "risk", "most_probable", "max_probability", "typicality"]


@pytest.fixture(scope="module")
def penguins():
    X, y = bd.datasets.penguins()
    return X.assign(id=[f"{n:03}" for n in range(len(X))], species=y)[::3].reset_index(drop=True)


@pytest.fixture(scope="module")
def clf(penguins):
    X = penguins.drop(columns=["id", "species"])
    return bd.BayesClassifier(bd.Gaussian(), draws=50, random_state=0).fit(X, penguins["species"])


@pytest.fixture(scope="module")
def model(clf, tmp_path_factory):
    clf.save(path := tmp_path_factory.mktemp("model") / "model.nc")
    return path.read_bytes()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, penguins, model):
    monkeypatch.chdir(tmp_path)
    penguins.to_csv("train.csv", index=False)
    penguins.drop(columns="species").to_csv("cases.csv", index=False)
    (tmp_path / "model.nc").write_bytes(model)
    return tmp_path


@pytest.fixture
def run(capsys):
    def run(*arguments, status=0):
        return run_command(arguments, status, capsys)

    return run


def table(output):
    return pd.read_csv(io.StringIO(output[0]), dtype={"id": str})


def test_fit_gives_the_library_s_model_and_says_how_it_treated_each_column(run, clf, penguins):
    out, err = run(*FIT)
    assert clf.describe() in out and "id (the identifier)" in out
    assert err == ""
    np.testing.assert_allclose(bd.load("new.nc").predict_proba(penguins), clf.predict_proba(penguins))


def test_fit_passes_its_options_on(run):
    options = "--ignore SEX --groups island --categorical flipper_length_mm --class-prior uniform --seed 7"
    run(*FIT, *options.split(), "--family", "gaussian-tied", "--chains", "2", "--include-data")
    loaded = bd.load("new.nc")
    assert [column.levels is None for column in loaded.model_.schema.columns] == [True, True, False, True]
    assert (loaded.class_prior, loaded.random_state, loaded.chains) == ("uniform", 7, 2)
    assert loaded.family.covariance == "tied"
    assert loaded.model_.sample.group_names == ("Biscoe", "Dream", "Torgersen")


@pytest.mark.parametrize("name", FAMILIES)
def test_every_family_name_is_a_family(name):
    family, settings = FAMILIES[name]
    assert settings.items() <= getattr(bd, family)(**settings).get_params().items()


@pytest.mark.parametrize(("labels", "classes"), [("10 2 -1", [-1, 2, 10]), ("01 1 None", ["01", "1", "None"])])
def test_labels_stay_as_written(run, penguins, labels, classes):
    renamed = dict(zip(penguins["species"].unique(), labels.split(), strict=True))
    penguins.assign(species=penguins["species"].map(renamed)).to_csv("train.csv", index=False)
    run(*FIT)
    assert bd.load("new.nc").classes_.tolist() == classes


def test_decide_gives_the_library_s_answer_with_the_identifier(run, clf, penguins):
    prior = {"Adelie": 0.01, "Chinstrap": 0.74, "Gentoo": 0.25}
    options = "--reject-cost 0.01 --min-typicality 0.1 --class-prior Gentoo=1/4,Adelie=1e-2,Chinstrap=.74"
    result = table(run(*DECIDE, *options.split()))
    expected = clf.decide(penguins, reject_cost=0.01, min_typicality=0.1, class_prior=prior)
    assert list(result) == ["id", *COLUMNS, "p_Adelie", "p_Chinstrap", "p_Gentoo"]
    assert result["id"].equals(penguins["id"])
    assert set(result["reason"].dropna()) == {"ambiguous", "atypical"}
    pd.testing.assert_frame_equal(result[COLUMNS].astype(expected.dtypes), expected)
    np.testing.assert_allclose(result.filter(like="p_"), clf.predict_proba(penguins, class_prior=prior))


def test_unused_columns_are_copied_unless_an_identifier_is_named(run, penguins):
    penguins.assign(risk="1,5").to_csv("cases.csv", index=False)
    assert list(table(run(*DECIDE)))[:4] == ["id", "species", "input_risk", "decision"]
    assert list(table(run(*DECIDE, "--id", "id")))[:2] == ["id", "decision"]


def test_a_loss_table_brings_its_own_actions(run, folder):
    (folder / "loss.csv").write_text(";Adelie;watch\nAdelie;0;0,5\nChinstrap;9;0,5\nGentoo;9;0,5\n")
    result = table(run(*DECIDE, "--loss", "loss.csv"))
    assert (result["decision"] == np.where(9 * (1 - result["p_Adelie"]) < 0.5, "Adelie", "watch")).all()


@pytest.mark.parametrize("suffix", ["tsv", "xlsx", "parquet"])
def test_every_format_goes_in_and_out(run, penguins, suffix):
    write_table(penguins.drop(columns="species"), f"cases.{suffix}")
    run("decide", "model.nc", f"cases.{suffix}", "--out", f"out.{suffix}")
    result, expected = read_table(f"out.{suffix}"), table(run(*DECIDE))
    assert result["id"].tolist() == expected["id"].tolist()
    np.testing.assert_allclose(result["p_Adelie"], expected["p_Adelie"])


def test_a_european_spreadsheet_gives_the_same_decisions(run, folder, penguins):
    clean = run(*DECIDE)
    cases = penguins.drop(columns="species").rename(columns={"sex": " Sex "}).iloc[:, ::-1]
    text = cases.to_csv(sep=";", decimal=",", index=False, lineterminator="\r\n")
    (folder / "cases.csv").write_bytes(f"\ufeffSeason 2\r\n\r\n{text};;;;;;\r\n".encode())
    assert run(*DECIDE) == clean


def test_a_file_with_no_cases_gives_a_header(run, penguins):
    penguins[:0].to_csv("cases.csv", index=False)
    assert table(run(*DECIDE)).shape == (0, 12)


def test_a_new_category_is_a_warning_of_one_line(run, penguins):
    penguins.assign(island="Anvers").to_csv("cases.csv", index=False)
    (line,) = run(*DECIDE)[1].splitlines()
    assert line.startswith("bayesdecide: warning: Column 'island' has 'Anvers'")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([*FIT, "--target", "kind"], "no column 'kind'"),
        ([*FIT, "--target", "bill_length_mm"], "looks like a measurement"),
        ([*FIT, "--groups", "sex"], "line 3: the cell in column 'sex' is empty"),
        ([*FIT, "--model", "train.csv"], "uses it for something else"),
        ([*FIT, "--report", "nowhere/page.html"], "no folder"),
        ([*FIT, "--class-prior", "Adelie=0.5,Chinstrap=0.5,Gentoo=0.5"], "--class-prior must sum to 1"),
        ([*DECIDE, "--out", "out.doc"], "end its name in"),
        ([*DECIDE, "--reject-cost", "-1"], "--reject-cost"),
        ([*DECIDE, "--encoding", "klingon"], "klingon"),
        (["decide", "absent.nc", "cases.csv"], "absent.nc: No such file"),
        (["decide", "cases.csv", "model.nc"], "not a bayesdecide model"),
    ],
)
def test_an_error_is_one_line_and_writes_nothing(run, folder, arguments, cause):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    out, err = run(*arguments, status=1)
    assert out == "" and cause in err and err.count("\n") == 1
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize("arguments", [[], ["fit"], [*DECIDE, "--class-prior", "Adelie=0,5,Gentoo"]])
def test_a_usage_error_is_one_line(run, arguments):
    assert run(*arguments, status=2)[1].count("\n") == 1


@pytest.mark.parametrize("command", [FIT, DECIDE], ids=["fit", "decide"])
@pytest.mark.parametrize(("cell", "cause"), [("?", "'?'"), ("inf", "line 2")])
def test_a_bad_cell_is_named(run, folder, command, cell, cause):
    for path in folder.glob("*.csv"):
        path.write_text(path.read_text().replace("39.1", cell, 1))
    err = run(*command, status=1)[1]
    assert "'bill_length_mm'" in err and cause in err


def test_decide_loads_no_heavy_library():
    code = "import sys; from bayesdecide.cli import main; main(); print(*sys.modules)"
    result = subprocess.run([sys.executable, "-c", code, *DECIDE], capture_output=True, text=True, check=True)
    assert "p_Adelie" in result.stdout
    assert not {"pymc", "arviz", "matplotlib", "xarray", "dask"} & set(result.stdout.split())


def test_fit_writes_the_report(run, folder):
    run(*FIT, "--report", "page.html", "--reject-cost", "0.1")
    assert "Chinstrap" in (folder / "page.html").read_text("utf-8")


def test_the_demo_does_the_whole_job(run, folder):
    out, _ = run("demo", *QUICK)
    assert "Test error on 1,000 new rows: 0.10" in out
    assert all(part in out for part in ("Bayes error", "reject cost", "r_hat"))
    assert "<html" in (folder / "report.html").read_text("utf-8")
