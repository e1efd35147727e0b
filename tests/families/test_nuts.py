"""The samplers written here against NUTS on the same model, on quantities that ignore component order."""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from prior_simulation import Case
from scipy import stats
from sklearn.base import clone

import bayesdecide as bd

pytestmark = pytest.mark.filterwarnings("ignore::bayesdecide.DivergenceWarning", "ignore:.* rows are unlabelled")


# PyMC compiles each model for about a minute, so these two hold every kind of latent variable between them.
# test_graphs.py checks the other models without a compiler, and benchmarks/calibration.py samples them.
def test_a_dense_model_agrees_with_nuts_on_its_pymc_model():
    case = Case("tied", heavy=True, missing=0.1, bounds=True, ordinal=True, doubtful=True)
    X, y, _ = case.simulate(np.random.default_rng(3), rows=18)
    ours = bd.BayesClassifier(bd.StudentT("tied"), random_state=1).fit(X, y)
    model = bd.pymc_model(ours)
    idata = pm.sample(500, chains=4, model=model, random_seed=1, quiet=True, compute_convergence_checks=False)
    assert set(ours.idata_["posterior"].data_vars) <= set(idata["posterior"].data_vars)
    assert_agree(ours, bd.BayesClassifier.from_pymc(model, idata), X, y)


def test_a_diagonal_mixture_agrees_with_nuts():
    compare_samplers(Case("diag", components=2, categories=True, bounds=True, ordinal=True, doubtful=True))


def test_a_mean_is_recovered_with_most_values_below_the_limit():
    rng, y, limit = np.random.default_rng(0), np.arange(300) % 2, stats.norm.ppf(0.6)
    x = rng.normal(1.5 * y)
    with pm.Model():
        precision = pm.Gamma("precision", 2, 1, shape=2)
        mu = pm.Normal("mu", 0, tau=0.1 * precision, shape=2)
        pm.Censored("x", pm.Normal.dist(mu[y], tau=precision[y]), lower=limit, observed=np.maximum(x, limit))
        theirs = pm.sample(1000, chains=4, random_seed=1, quiet=True, compute_convergence_checks=False)["posterior"]
    prior = bd.Prior(mean=0, mean_strength=0.1, cov=1, cov_strength=2)
    for covariance in ("full", "diag"):
        clf = bd.BayesClassifier(bd.Gaussian(covariance, prior=prior), detection_limits={"x": limit}, random_state=1)
        ours = clf.fit(pd.DataFrame({"x": x}), y).idata_["posterior"]
        assert_same_quantiles(ours["mu"].values, theirs["mu"].values, "mu")
        assert_same_quantiles(ours["cov"].values, 1 / theirs["precision"].values, "cov")
        # The limit in place of those values would give a mean of 0.54.
        assert abs(ours["mu"][..., 0, 0].mean()) < 3 * ours["mu"][..., 0, 0].std() < 0.5


def compare_samplers(case):
    X, y, _ = case.simulate(np.random.default_rng(3), rows=25)
    options = {"sampler_kwargs": {"quiet": True}, "random_state": 1}
    assert_agree(*(bd.BayesClassifier(case.family(), sampler=s, **options).fit(X, y) for s in ("auto", "nuts")), X, y)


def assert_same_quantiles(ours, theirs, name):
    entries = (np.moveaxis(draws.reshape(*draws.shape[:2], -1), 2, 0) for draws in (ours, theirs))
    for first, second in zip(*entries, strict=True):
        if first.std() > 0:
            below = (second[..., None] < np.quantile(first, [0.2, 0.5, 0.8])).mean(axis=(0, 1))
            error = 0.5 * np.sqrt(1 / az.ess(first) + 1 / az.ess(second))
            np.testing.assert_allclose(below, [0.2, 0.5, 0.8], atol=4.5 * error, err_msg=name)


def assert_agree(ours, theirs, X, y):
    assert "diverging" in theirs.idata_["sample_stats"]
    for variable in ours.idata_["posterior"].data_vars:
        assert_same_quantiles(*(clf.idata_["posterior"][variable].values for clf in (ours, theirs)), variable)
    a, b = ours.predictive(X), theirs.predictive(X)
    # The errors come from 8 batches, so they are themselves uncertain: hence the wide multiple and the floor.
    assert (abs(a["probability"] - b["probability"]) < 6 * np.hypot(a["mcse"], b["mcse"]) + 0.005).all()
    # Where much is latent, the limits rest on few states: another seed shows how far chance moves them.
    others = [clone(ours).set_params(random_state=seed).fit(X, y).predictive(X) for seed in (2, 3)]
    for limit in ("lower", "upper"):
        chance = np.mean([abs(a[limit] - other[limit]).mean() for other in others])
        assert abs(a[limit] - b[limit]).mean() < max(0.015, 1.5 * chance)


def test_the_pymc_model_is_an_ordinary_one():
    X, y = bd.datasets.penguins()
    X, y = X.dropna(), y[X.notna().all(axis=1)]
    family = bd.Product([(["bill_length_mm", "bill_depth_mm"], bd.LogScale())], remainder=bd.Gaussian("diag"))
    model = bd.pymc_model(bd.BayesClassifier(family).fit(X, y))
    assert isinstance(model, pm.Model)
    assert model.named_vars_to_dims["part0::mu"] == ("label", "part0::feature")
    assert list(model.coords["label"]) == ["Adelie", "Chinstrap", "Gentoo"]
    assert list(model.coords["part1::feature"]) == ["flipper_length_mm", "body_mass_g"]
    assert {"class_prior", "y", "part1::level_0"} <= set(model.named_vars)
    assert not model.potentials
