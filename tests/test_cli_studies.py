"""Bounds, ordered levels, candidate labels, individuals, groups, shares and case reports, against the library."""

import io
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import run_command

import bayesdecide as bd
from bayesdecide.analysis import shares
from bayesdecide.cli import arguments
from bayesdecide.inputs.files import write_table

RIVER = np.repeat(["east", "north", "west"], 20)
X = pd.DataFrame(
    np.random.default_rng(0).normal(3 + np.arange(60)[:, None] // 20, 1, (60, 2)).round(2), columns=["u", "v"]
)
TRAIN = X.assign(river=RIVER)
REGIONS = {"coast": ["east", "west"], "inland": ["north"]}
REGION = np.where(RIVER == "north", "inland", "coast")
CASES = X[::5].reset_index(drop=True).assign(fish=list("zzbbbaazcccc"), port=["x"] * 8 + ["y"] * 4, visit=range(12))
FIT = "fit train.csv --target river --model new.nc --family gaussian --draws 40 --chains 1"


def fitted(X, y=RIVER, **settings):
    return bd.BayesClassifier(bd.Gaussian(), draws=40, chains=1, random_state=0, **settings).fit(X, y)


@pytest.fixture(scope="module")
def clf():
    return fitted(X)


@pytest.fixture(scope="module")
def model(clf, tmp_path_factory):
    clf.save(path := tmp_path_factory.mktemp("model") / "model.nc", include_data=True)
    return path.read_bytes()


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, model):
    monkeypatch.chdir(tmp_path)
    Path("model.nc").write_bytes(model)

    def run(command, train=TRAIN, cases=CASES, status=0):
        write_table(train, "train.csv")
        write_table(cases, "cases.csv")
        return run_command(shlex.split(command), status, capsys)

    return run


def table(result):
    return pd.read_csv(io.StringIO(result[0]))


def assert_decides_as(run, clf, cases, command="decide new.nc cases.csv", written=None):
    found = table(run(command, cases=cases if written is None else written))
    np.testing.assert_allclose(found[[f"p_{label}" for label in clf.classes_]], clf.predict_proba(cases), 1e-9)


def test_bounds_and_detection_limits_with_decimal_commas(run):
    given = X.astype(object).assign(u=X["u"].astype(object).mask(X["u"] > 5.5, ">5.5"))
    given["v"] = given["v"].mask(X["v"] < 2.5, "ND")
    written = given.map(lambda cell: str(cell).replace(".", ","))
    err = run(FIT, written.assign(river=RIVER), status=1)[1]
    assert "--detection-limit" in err and "empty" not in err
    run(f"{FIT} --detection-limit V=2,5", written.assign(river=RIVER))
    assert_decides_as(run, fitted(given, detection_limits={"v": 2.5}), given, written=written)


def test_ordinal_numbers_and_words(run):
    grade, words = X["u"].round().astype(int) + 6, ["<3", "3-5", ">5"]
    given = pd.DataFrame(
        {"grade": pd.Categorical(grade, ordered=True), "size": pd.cut(X["v"], [-9, 3, 5, 99], labels=words)}
    )
    train = given.assign(river=RIVER)
    assert "--ordinal 'size=low,mid,high'" in run(f"{FIT} --ordinal grade size", train, status=1)[1]
    assert "has '>5', but --ordinal" in run(f"{FIT} --ordinal 'size=<3,3-5'", train, status=1)[1]
    run(f"{FIT} --ordinal grade 'size={','.join(words)}'", train)
    clf = fitted(given)
    assert bd.load("new.nc").model_.schema == clf.model_.schema
    assert_decides_as(run, clf, given)


@pytest.mark.parametrize(
    ("labels", "joined", "separator"),
    [(RIVER, "east | north", "|"), (RIVER, "north or east", "or"), (None, "2|10", "|")],
)
def test_candidate_labels(run, labels, joined, separator):
    y = np.array(np.repeat([2, 10, 11], 20) if labels is None else labels, object)
    written = np.where(doubtful := np.arange(60) % 20 == 7, joined, y)
    assert f"--candidates {separator!r}" in run(FIT, X.assign(river=written))[1]
    assert not run(f"{FIT} --candidates '{separator}'", X.assign(river=written))[1]
    assert_decides_as(run, fitted(X, np.where(doubtful, {y[0], y[20]}, y)), X)


def test_one_decision_for_each_individual(run, clf):
    found = table(run("decide model.nc cases.csv --by fish --rho 0.4"))
    assert found.columns[:2].tolist() == ["fish", "port"] and "visit" not in found
    assert found[["fish", "n_rows", "rho"]].values.tolist() == [
        [*pair, 0.4] for pair in zip("zbac", [3, 3, 2, 4], strict=True)
    ]
    expected = clf.predictive(CASES, by="fish", rho=0.4)["probability"].to_pandas().loc[found["fish"]]
    np.testing.assert_allclose(found.filter(regex="^p_"), expected)
    assert found["decision"].tolist() == expected.idxmax(axis=1).tolist()


@pytest.mark.parametrize("merge", ["coast=east,west inland=north", "groups.csv", "train.csv", "train.csv Region"])
def test_merging_when_deciding(run, clf, merge):
    Path("groups.csv").write_text("region;river\ncoast;West\ninland;north\ncoast;east\n")
    found = table(run(f"decide model.nc cases.csv --merge {merge}", TRAIN.assign(region=REGION)))
    np.testing.assert_allclose(found[["p_coast", "p_inland"]], clf.merged(REGIONS).predict_proba(CASES))


@pytest.mark.parametrize("merge", ["region", "train.csv region"])
def test_fit_remembers_the_groups_and_a_prior_of_them(run, clf, merge):
    run(f"{FIT} --merge {merge} --class-prior coast=0.1,inland=0.9", TRAIN.assign(region=REGION))
    assert_decides_as(run, clf.merged(REGIONS, class_prior={"coast": 0.1, "inland": 0.9}), X)


def test_a_file_of_groups_that_is_incomplete_or_has_no_header(run):
    Path("groups.csv").write_text("river,region\neast,coast\nwets,Coast\nnorth,inland\n")
    err = run("decide model.nc cases.csv --merge groups.csv")[1]
    assert "'wets', which is no class" in err and "no group for 'west'" in err and "['coast', 'Coast']" in err
    Path("groups.csv").write_text("east,coast\nwest,coast\nnorth,inland\n")
    assert "Add a header" in run("decide model.nc cases.csv --merge groups.csv", status=1)[1]


def test_the_shares_of_each_sample(run, clf):
    cases = X.assign(port=np.where(RIVER == "north", "up", "down"))
    cases.loc[20:29, "u"] = 1000
    result = run(
        "prevalence model.nc cases.csv --by port --merge coast=east,west inland=north --ci-prob 0.5", cases=cases
    )
    assert "In port 'up': About" in result[1]
    found = table(result).set_index(["port", "label"]).loc["down"]
    posterior = bd.prevalence(clf.merged(REGIONS), X[RIVER != "north"]).posterior
    draws = posterior["prevalence"].sel(label="coast").values
    expected = [draws.mean(), *np.quantile(draws, [0.25, 0.75]), posterior["unknown_share"].mean(), 40]
    np.testing.assert_allclose(
        found.loc["coast", ["prevalence", "lower", "upper", "unknown_share", "n_rows"]], expected
    )
    assert arguments.METHODS == shares.METHODS


def test_shares_from_a_model_with_no_rows_name_the_options(run, clf):
    clf.save("bare.nc")
    err = run("prevalence bare.nc cases.csv --out shares.xlsx")[1]
    assert "--include-data" in err and "--method model" in err and "=" not in err


def test_min_typicality_of_0_keeps_strangers(run):
    command, cases = "decide model.nc cases.csv --reject-cost 0.7", X[:1] * 1000
    assert table(run(command, cases=cases))["reason"].tolist() == ["atypical"]
    assert not table(run(f"{command} --min-typicality 0", cases=cases))["rejected"].any()


def test_a_page_on_a_chosen_case(run, clf):
    run("explain model.nc cases.csv --case 12 --out case.html --reject-cost 0.3 --class-prior uniform")
    bd.case_report(clf, X.loc[[55]], "expected.html", title="Case 12", reject_cost=0.3, class_prior="uniform")
    found, expected = (Path(name).read_text("utf-8").split("<img")[0] for name in ("case.html", "expected.html"))
    assert found == expected


def test_pages_have_safe_names_of_their_own_and_a_limit(run, monkeypatch):
    monkeypatch.setattr(bd, "case_report", lambda clf, x, path, title, **_: path.write_text(title, "utf-8"))
    names = ["../up", "A", "a", "é" * 300, None, "last"]
    err = run("explain model.nc cases.csv --id name --limit 5", cases=X[:6].assign(name=names))[1]
    assert "first 5 of the 6" in err
    stems = ["_up", "A.line-3", "a.line-4", "é" * 50, "number_5"]
    found = {path.name: path.read_text("utf-8") for path in Path("case-reports").iterdir()}
    assert found == {
        f"case-{stem}.html": f"Case {name or 'number 5'}" for stem, name in zip(stems, names, strict=False)
    }


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        (f"{FIT} --detection-limit u", 2, "as in lead=0.05"),
        (f"{FIT} --detection-limit w=1", 1, "no column 'w'"),
        (f"{FIT} --detection-limit u=1 --ignore u", 1, "not a feature"),
        (f"{FIT} --detection-limit u=1 u=2", 1, "more than once"),
        (f"{FIT} --ordinal u=a,a", 2, "each level once"),
        (f"{FIT} --ordinal u --categorical u", 1, "Use one"),
        (f"{FIT} --merge u", 1, "puts the class 'east' in"),
        ("decide model.nc cases.csv --merge absent.csv", 1, "no file 'absent.csv'"),
        ("decide model.nc cases.csv --merge train.csv", 1, "--merge train.csv COLUMN"),
        ("decide model.nc cases.csv --merge train.csv --out train.csv", 1, "uses it for something else"),
        ("decide model.nc cases.csv --merge a=east,south", 1, "unknown labels: 'south'"),
        ("decide model.nc cases.csv --rho 0.5", 1, "error: --rho is the correlation"),
        ("decide model.nc cases.csv --by fish --id visit", 1, "differs between"),
        ("explain model.nc cases.csv --case z", 1, "add --id"),
        ("explain model.nc cases.csv --out one.html", 1, "holds one case, not 12"),
        ("prevalence model.nc cases.csv --ci-prob 95", 2, "between 0 and 1"),
    ],
)
def test_a_wrong_option_names_its_remedy(run, command, status, message):
    assert message in run(command, status=status)[1]
