"""The samplers written here against NUTS on the same model, on quantities that ignore component order."""

import arviz as az
import numpy as np
import pymc as pm
import pytest
from prior_simulation import Case

import bayesdecide as bd

MODELS = {
    "full": (Case(), "full"),
    "tied with missing cells": (Case("tied", missing=0.1), "tied"),
    "diag with categories": (Case("diag", categories=True, missing=0.1), "diag"),
    "spherical": (Case(), "spherical"),
    "pooled Student-t with counts": (Case("pooled", heavy=True, counts=True), None),
    "mixture": (Case("diag", components=2, categories=True, counts=True), None),
}


@pytest.mark.filterwarnings("ignore::bayesdecide.DivergenceWarning")
@pytest.mark.parametrize(("case", "covariance"), MODELS.values(), ids=list(MODELS))
def test_both_routes_agree(case, covariance):
    X, y, _ = case.simulate(np.random.default_rng(3), rows=25)
    family = bd.Gaussian(covariance) if covariance else case.family()
    ours, theirs = (
        bd.BayesClassifier(family, sampler=sampler, sampler_kwargs={"quiet": True}, random_state=1).fit(X, y)
        for sampler in ("auto", "nuts")
    )
    assert "diverging" in theirs.idata_["sample_stats"]
    for variable in ours.idata_["posterior"].data_vars:
        a, b = (clf.idata_["posterior"][variable].values.reshape(4, 500, -1) for clf in (ours, theirs))
        for first, second in zip(np.moveaxis(a, 2, 0), np.moveaxis(b, 2, 0), strict=True):
            if first.std() > 0:
                ess = [az.ess(draws) for draws in (first, second)]
                below = (second[..., None] < np.quantile(first, [0.2, 0.5, 0.8])).mean(axis=(0, 1))
                error = 0.5 * np.sqrt(1 / ess[0] + 1 / ess[1])
                np.testing.assert_allclose(below, [0.2, 0.5, 0.8], atol=4.5 * error, err_msg=variable)
    a, b = ours.predictive(X), theirs.predictive(X)
    # The errors come from 8 batches, so they are themselves uncertain: hence the wide multiple and the floor.
    assert (abs(a["probability"] - b["probability"]) < 6 * np.hypot(a["mcse"], b["mcse"]) + 0.005).all()
    for limit in ("lower", "upper"):
        assert abs(a[limit] - b[limit]).mean() < 0.015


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
