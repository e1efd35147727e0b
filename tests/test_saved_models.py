"""Saved classifiers: what a file holds, and that files from earlier versions still open.

The files in saved/ are never rewritten. After a change of format, run this file to add a folder.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from catalogue import FAMILIES, blobs, classifier, fish
from scipy import stats

import bayesdecide as bd
from bayesdecide.records import RECORDS
from bayesdecide.storage.netcdf import FORMAT_VERSION

SAVED = Path(__file__).parent / "saved"


def lognormal(x, y):
    import pymc as pm

    mu = pm.Normal("mu", 5, 3, dims=("label", "feature"))
    pm.LogNormal("x", mu[y], pm.HalfNormal("sigma", 1, dims="feature"), observed=x)


@pytest.mark.parametrize("path", sorted(SAVED.glob("*/*.nc")), ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_file_of_an_earlier_version_opens_whole(path):
    cases = pd.read_csv(path.with_name("cases.csv"))
    clf = bd.load(path, build=lognormal)
    rows = cases[list(clf.feature_names_in_)]
    np.testing.assert_allclose(clf.predict_proba(rows), cases.filter(regex=f"^{path.stem}:"), atol=1e-7)
    assert np.isfinite(clf.predictive(rows).to_dataarray()).all()
    assert "class_prior" in clf.idata_["posterior"]
    assert "east" in clf.describe()


@pytest.mark.parametrize("path", sorted(SAVED.glob("*/*.nc")), ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_it_gives_the_intervals_and_typicalities_that_its_version_gave(path):
    expected = pd.read_csv(path.with_name("predictive.csv"), index_col=["file", "obs", "label"]).loc[path.stem]
    clf = bd.load(path, build=lognormal)
    found = clf.predictive(pd.read_csv(path.with_name("rows.csv"))[list(clf.feature_names_in_)]).to_dataframe()
    np.testing.assert_allclose(found[expected.columns], expected, atol=1e-6)


def test_there_is_a_file_for_every_family():
    assert {path.stem for path in SAVED.glob("*/*.nc")} >= {*FAMILIES, "indicators", "known", "nuts", "pymc"}


def test_training_rows_are_saved_only_when_asked(tmp_path):
    X, y = fish()
    clf = classifier(FAMILIES["stack"], draws=20).fit(X, y)
    for include_data in (False, True):
        clf.save(tmp_path / "model.nc", include_data=include_data)
        content = (tmp_path / "model.nc").read_bytes()
        assert any(value.tobytes() in content for value in X["length"].to_numpy()) == include_data
        member = next(iter(bd.load(tmp_path / "model.nc").members_.values()))
        assert ("log_likelihood" in member.idata_.children) == include_data
    assert bd.pymc_model(member).observed_RVs
    clf.save(tmp_path / "model.nc")
    member = next(iter(bd.load(tmp_path / "model.nc").members_.values()))
    with pytest.raises(ValueError, match="X, y"):
        bd.pymc_model(member)
    assert bd.pymc_model(member, X, y).observed_RVs
    assert xr.load_datatree(tmp_path / "model.nc", engine="h5netcdf")["posterior"]["class_prior"].shape == (4, 20, 3)


def test_large_exact_draws_are_not_stored_but_come_back(tmp_path):
    clf = bd.BayesClassifier(bd.Gaussian()).fit(*blobs(d=25))
    clf.save(tmp_path / "model.nc")
    assert (tmp_path / "model.nc").stat().st_size < clf.idata_["posterior"]["cov"].nbytes / 10
    assert bd.load(tmp_path / "model.nc").idata_["posterior"].equals(clf.idata_["posterior"])


def test_every_option_survives_into_a_new_process(tmp_path):
    X, y = fish()
    prior = bd.Prior({"length": 30, "mass": 400}, 0.1, np.array([20.0, 5e3]), 3, 2, 0.5, 9, 2, 7, 1.5)
    mixture = bd.Mixture(2, covariance="pooled", df=7, max_components=3, counts=["spots"], prior=prior)
    options = {"categorical": ["colour"], "sampler_kwargs": {"tune": 9}, "draws": 30, "chains": 3, "random_state": 5}
    clf = bd.BayesClassifier(mixture, class_prior=bd.Dirichlet({"east": 1, "north": 5, "west": 2}), **options).fit(X, y)
    clf.save(tmp_path / "model.nc")
    X.to_parquet(tmp_path / "cases.parquet")
    show = "print(clf.get_params(), clf.predictive(X).to_dataarray().values.tolist())"
    start = "import bayesdecide as bd, pandas as pd; clf, X = bd.load('model.nc'), pd.read_parquet('cases.parquet')"
    printed = subprocess.check_output([sys.executable, "-c", f"{start}; {show}"], cwd=tmp_path, text=True)
    assert printed == f"{clf.get_params()} {clf.predictive(X).to_dataarray().values.tolist()}\n"


def test_the_records_are_those_of_the_current_format():
    """Another tag or field needs a new format version, with an upgrade."""
    bd.load(SAVED / "format-1" / "full.nc")  # This declares them all.
    assert declared_records() == json.loads((SAVED / f"format-{FORMAT_VERSION}" / "records.json").read_text())


def declared_records():
    own = (record for record in RECORDS.values() if record.kind.__module__.startswith("bayesdecide."))
    return {record.tag: list(record.fields) for record in sorted(own)}


def study_models(X, y, small):
    """With bounds, ordered levels, doubtful labels, a class that lacks a column, groups and merged classes."""
    table = X.assign(
        length=X["length"].astype(object).mask(X["length"] < 30, "<30"),
        mass=X["mass"].mask(y == "north"),
        spots=pd.Categorical(X["spots"].clip(4, 12), range(4, 13), ordered=True),
    )
    labels = [None, {"east", "north"}, *y[2:]]
    study = classifier(None, detection_limits={"mass": 320}, **small).fit(table, labels, groups=np.arange(len(y)) % 30)
    return {"study": study, "merged": classifier(bd.Gaussian(), **small).fit(X, y).merged({"far": ["north", "west"]})}


def write_files(folder):
    folder.mkdir()
    (X, y), cases = fish(60), fish(4, seed=1)[0]
    rows = fish(8, seed=2)[0]
    rows = rows.assign(mass=rows["mass"].mask(np.arange(8) == 0), colour=rows["colour"].mask(np.arange(8) == 1))
    small, numbers = {"draws": 8, "chains": 2}, X[["length", "mass"]]
    fitted = {name: classifier(family, **small).fit(X, y) for name, family in FAMILIES.items()}
    densities = {label: stats.lognorm(0.12, scale=30 + 4 * k) for k, label in enumerate(sorted(set(y)))}
    fitted |= study_models(X, y, small) | {
        "indicators": classifier(bd.Indicators(), **small).fit(X, y),
        "nuts": classifier(bd.Gaussian(), sampler="nuts", **small).fit(numbers, y),
        "pymc": classifier(bd.PyMCFamily(lognormal), **small).fit(numbers, y),
        "known": bd.BayesClassifier.from_densities(densities, features=["length"]),
    }
    expected, summaries = {}, {}
    for name, clf in fitted.items():
        clf.save(folder / f"{name}.nc", include_data=name == "full")
        expected |= {f"{name}:{k}": column for k, column in enumerate(clf.predict_proba(cases).T)}
        summaries[name] = clf.predictive(rows.reset_index(drop=True)).to_dataframe()[["lower", "upper", "typicality"]]
    cases.assign(**expected).to_csv(folder / "cases.csv", index=False)
    rows.to_csv(folder / "rows.csv", index=False)
    pd.concat(summaries, names=["file"]).to_csv(folder / "predictive.csv")
    bd.load(folder / "full.nc")
    (folder / "records.json").write_text(json.dumps(declared_records(), indent=1) + "\n")


if __name__ == "__main__":
    write_files(SAVED / f"format-{FORMAT_VERSION}")
