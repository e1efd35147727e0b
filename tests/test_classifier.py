"""The classifier's own face: what goes in, what comes out, and its place among other libraries."""

import multiprocessing
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from catalogue import blobs, classifier, fish
from mapie.classification import SplitConformalClassifier
from scipy import stats
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_html_repr
from sklearn.utils.estimator_checks import parametrize_with_checks

import bayesdecide as bd

X, y = fish()


@pytest.fixture(scope="module")
def clf():
    return classifier(bd.Gaussian()).fit(X, y)


@parametrize_with_checks([bd.BayesClassifier(bd.Gaussian()), bd.BayesClassifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_predicting_loads_neither_pymc_nor_matplotlib():
    program = (
        "import sys, bayesdecide as bd; X, y = bd.datasets.ripley('train');"
        "bd.BayesClassifier(bd.Gaussian()).fit(X, y).decide(X); print({'pymc', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


def test_every_kind_of_table_gives_the_same_answer():
    numbers = X[["length", "mass"]]
    labelled = xr.DataArray(numbers.to_numpy(), {"tag": X.index.to_numpy(), "feature": list(numbers)})
    tables = [numbers, numbers.to_numpy(), numbers.to_numpy().tolist(), pl.from_pandas(numbers), labelled, labelled.T]
    results = [classifier(bd.Gaussian()).fit(table, y.to_numpy()).decide(table) for table in tables]
    for result in results:
        np.testing.assert_allclose(result["risk"], results[0]["risk"])
    assert list(results[-1].index) == list(X.index)


@pytest.mark.parametrize("labels", [["b", "a"], [True, False], [-1, 0], [2.0, 1.0]], ids=str)
def test_labels_come_back_as_given(labels, tmp_path):
    rows, codes = blobs((20, 20), gap=9)
    given = np.array(labels)[codes]
    classifier(bd.Gaussian()).fit(rows, given).save(tmp_path / "model.nc")
    clf = bd.load(tmp_path / "model.nc")
    assert clf.predict(rows).dtype == given.dtype
    assert clf.predict(rows).tolist() == clf.decide(rows)["decision"].tolist() == given.tolist()
    assert clf.idata_["posterior"]["label"].values.tolist() == sorted(labels)


def test_a_loss_table_may_have_other_actions(clf):
    loss = {k: {**{a: 10 * (a != k) for a in clf.classes_}, "retest": 1.5} for k in clf.classes_}
    loss["east"]["retest"] = 4
    table = pd.DataFrame(loss).T
    risks = pd.DataFrame(clf.predict_proba(X) @ table.to_numpy(), X.index, table.columns)
    result = clf.decide(X, loss=loss, reject_cost=2.5)
    assert result["decision"].astype(object).equals(risks.idxmin(axis=1).where(risks.min(axis=1) <= 2.5).astype(object))
    np.testing.assert_allclose(result["risk"], risks.min(axis=1).clip(upper=2.5))
    assert {"retest", "east"} <= set(result["decision"])
    assert list(result["reason"].dropna().unique()) == ["ambiguous"]
    assert result.equals(clf.decide(X, loss=table.iloc[::-1], reject_cost=2.5))


def test_the_three_kinds_of_class_prior():
    rows, labels = blobs((30, 10))
    empty = np.full((1, 3), np.nan)
    for setting, shares in ((None, stats.beta(31, 11)), (bd.Dirichlet([2, 6]), stats.beta(2, 6))):
        clf = classifier(bd.Gaussian(), class_prior=setting, draws=2000).fit(rows, labels)
        result = clf.predictive(empty, ci_prob=0.8).isel(obs=0, label=0)
        assert result["probability"] == pytest.approx(shares.mean())
        assert shares.cdf([result["lower"], result["upper"]]) == pytest.approx([0.1, 0.9], abs=0.015)
        assert stats.kstest(clf.idata_["posterior"]["class_prior"][..., 0].values.ravel(), shares.cdf).pvalue > 1e-4
    fixed = clf.predictive(empty, class_prior={0: 1 / 7500, 1: 7499 / 7500}).isel(obs=0, label=0)
    assert [fixed[name] for name in ("lower", "probability", "upper")] == pytest.approx([1 / 7500] * 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda clf: clf.predict(X, class_prior=[0.5, 0.3, 0.1]), "sums to 0.9"),
        (lambda clf: clf.predict(X, class_prior=[0.5, 0.5]), "3"),
        (lambda clf: clf.predict(X, class_prior={"east": 0.5, "south": 0.5}), "south"),
        (lambda clf: clf.predict(X, class_prior=[1.5, -0.5, 0]), "negative"),
        (lambda clf: clf.predict(X, class_prior="even"), "uniform"),
        (lambda clf: clf.decide(X, min_typicality=5), "probability"),
        (lambda clf: clf.decide(X, reject_cost=np.nan), "0 or more"),
        (lambda clf: classifier(None, sampler="gibbs").fit(X, y), "'auto' or 'nuts'"),
        (lambda clf: classifier(None, draws=0).fit(X, y), "draws must be"),
        (lambda clf: classifier(None).fit(X, y, groups=np.zeros(len(y))), "one group"),
        (lambda clf: bd.BayesClassifier().predict(X), "not fitted"),
    ],
)
def test_bad_input_is_named(clf, call, message):
    with pytest.raises(ValueError, match=message):
        call(clf)


def test_scikit_learns_tools_take_it():
    rows, labels = blobs((60, 60), gap=3)
    rows[labels == 1, 2] *= 8
    base = classifier(bd.Gaussian("tied", prior=bd.Prior()))
    grid = {"family__covariance": ["tied", "full"], "family__prior__cov_strength": [1, 1e4]}
    search = GridSearchCV(base, grid, scoring="neg_log_loss").fit(rows, labels)
    assert search.best_params_ == {"family__covariance": "full", "family__prior__cov_strength": 1}
    plain, scaled = (
        cross_val_predict(model, rows, labels, method="predict_proba")
        for model in (base, make_pipeline(StandardScaler(), base))
    )
    np.testing.assert_allclose(plain, scaled, atol=1e-10)
    assert CalibratedClassifierCV(base).fit(rows, labels).score(rows, labels) > 0.9
    assert "BayesClassifier" in estimator_html_repr(make_pipeline(base).fit(rows, labels))
    assert "idata" not in vars(base.model_)


def test_mapie_takes_it():
    clf = classifier(bd.Gaussian()).fit(*blobs())
    conformal = SplitConformalClassifier(clf, confidence_level=0.9).conformalize(*blobs((300,) * 3, seed=1))
    new, truth = blobs((300,) * 3, seed=2)
    assert conformal.predict_set(new)[1][np.arange(900), truth].mean() == pytest.approx(0.9, abs=0.05)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_threads_forks_and_joblib_give_the_same_answer():
    clf, new = classifier(bd.StudentT()).fit(*blobs()), blobs((4000,) * 3, seed=1)[0]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(clf.decide, [new] * 8))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        results.append(pool.apply_async(clf.decide, (new,)).get(timeout=120))
    results += joblib.Parallel(2)(joblib.delayed(clf.decide)(new) for _ in range(2))
    for result in results:
        pd.testing.assert_frame_equal(result, clf.decide(new))
