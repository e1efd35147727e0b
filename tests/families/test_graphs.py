"""The PyMC models' priors and likelihoods, each against another implementation. Nothing here is compiled."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from catalogue import FAMILIES, classifier, fish
from prior_simulation import Case
from pymc.model.transform.conditioning import remove_value_transforms
from pymc_draws import forward
from scipy import special, stats

import bayesdecide as bd

pytestmark = pytest.mark.filterwarnings("ignore:.*(unlabelled|class_prior|chains disagree)")

PRIORS = {
    "full": Case(),
    "pooled Student-t with counts": Case("pooled", heavy=True, counts=True),
    "diagonal mixture with categories": Case("diag", components=2, categories=True, counts=True, doubtful=True),
}
# A dense covariance with holes has a variable for each, so NUTS judges that one.
LIKELIHOODS = {name: (case, case.family()) for name, case in PRIORS.items()} | {
    "tied": (case := Case("tied", categories=True), case.family()),
    "spherical": (Case(missing=0.1), bd.Gaussian("spherical")),
    "full mixture of t": (case := Case(heavy=True, components=2, doubtful=True), case.family()),
    "tied mixture": (case := Case("tied", components=2), case.family()),
    "diagonal t with bounds": (case := Case("diag", heavy=True, counts=True, bounds=True, missing=0.1), case.family()),
}


@pytest.mark.parametrize("case", PRIORS.values(), ids=list(PRIORS))
def test_the_prior_is_the_documented_one(case):
    rng = np.random.default_rng(0)
    model = bd.pymc_model(classifier(case.family(), draws=10).fit(*case.simulate(rng)[:2]))
    truth = pd.DataFrame([case.draw(rng, rows=3)[2] for _ in range(800)])
    drawn = pm.draw([model[name] for name in truth], 800, random_seed=0, mode="FAST_COMPILE")
    for name, values in zip(truth, drawn, strict=True):
        assert stats.ks_2samp(values.reshape(800, -1)[:, 0], truth[name]).pvalue > 1e-4, name


@pytest.mark.parametrize(("case", "family"), LIKELIHOODS.values(), ids=list(LIKELIHOODS))
def test_the_likelihood_is_the_density_that_predicts(case, family):
    X, y, _ = case.simulate(np.random.default_rng(1))
    clf = classifier(family, draws=10).fit(X, y)
    model, sample = remove_value_transforms(bd.pymc_model(clf)), clf.model_.sample
    idata = forward(model, count=2)
    point = {rv.name: idata["posterior"][rv.name].values[0, 0] for rv in model.free_RVs}
    terms = [term for term in (*model.observed_RVs, *model.potentials) if term.name != "y"]
    found = model.compile_logp(terms, mode="FAST_COMPILE")(point)

    draws = bd.BayesClassifier.from_pymc(model, idata).model_.fit.draws(np.arange(1))
    expected = draws.own_log_density(sample).sum()
    if (doubtful := sample.doubtful) is not None:
        shares = doubtful.candidates * point["unlabelled_share"]
        expected += special.logsumexp(draws.log_density(doubtful.rows)[0], b=shares, axis=1).sum()
    assert found == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("name", [name for name in FAMILIES if name != "stack"])
def test_every_family_has_a_model_of_bounds_levels_and_doubtful_labels(name):
    X, y = fish(60)
    X["length"] = X["length"].astype(object).mask(X["length"] < 30, "<30").mask(X["length"] > 44, ">44")
    X["grade"] = pd.cut(X["mass"], 4, labels=list("abcd"))
    y = y.astype(object).mask(np.arange(60) % 10 == 0, None)
    y.iloc[1] = {"east", "north"}
    clf = classifier(FAMILIES[name], draws=20).fit(X, y)
    model = bd.pymc_model(clf)
    shown = {str(variable).split("::")[-1] for variable in clf.idata_["posterior"].data_vars} - {"weight"}
    assert shown <= {variable.split("::")[-1] for variable in model.named_vars}
    assert name == "default" or "unlabelled_share" in shown
    back = bd.BayesClassifier.from_pymc(model, forward(model))
    np.testing.assert_allclose(back.predict_proba(X).sum(axis=1), 1)
