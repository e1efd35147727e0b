"""From `pymc_model`, through PyMC's own tools, to `from_pymc`. Prior draws stand in for a posterior."""

import pickle

import numpy as np
import pymc as pm
import pytest
from catalogue import classifier, fish
from outside_families import SPREADS, in_pymc
from pymc.model.transform.conditioning import remove_value_transforms
from pymc_draws import forward
from scipy import special, stats

import bayesdecide as bd
from bayesdecide.analysis.rule import Rule
from bayesdecide.reporting.methods import methods

X, y = fish(45)
X = X.drop(columns="spots")
MEANS = np.log([[30.0, 400.0], [35.0, 520.0], [40.0, 400.0]])
back = bd.BayesClassifier.from_pymc


@pytest.fixture(scope="module")
def clf():
    return classifier(bd.LogScale(bd.Gaussian(prior=bd.Prior(cov_strength=20)))).fit(X, y)


def with_own_means(clf):
    with bd.pymc_model(clf) as model:
        published = pm.Normal("published", MEANS, 0.05, dims=("label", "feature"))
    return pm.do(model, {"mu": published})


def test_predictions_use_the_replaced_variable_on_the_familys_scale(clf):
    model = with_own_means(clf)
    idata = forward(model)
    posterior = pm.compute_deterministics(
        idata["posterior"].to_dataset(), model=model, progressbar=False, compile_kwargs={"mode": "FAST_COMPILE"}
    ).isel(chain=0)
    logs, pale = np.log(X[["length", "mass"]]), (X["colour"] == "pale").astype(int)
    density = [
        [stats.multivariate_normal(mu[k], cov[k]).logpdf(logs) + np.log(share[k][pale]) for k in range(3)]
        for mu, cov, share in zip(*(posterior[name].values for name in ("mu", "cov", "level_share")), strict=True)
    ]
    changed = back(model, idata)
    np.testing.assert_allclose(changed.predict_proba(X), special.softmax(special.logsumexp(density, 0).T, 1), atol=1e-9)
    np.testing.assert_allclose(changed.idata_["posterior"]["mu"], idata["posterior"]["published"])
    assert "'published'" in changed.describe()


def test_the_checks_and_the_model_have_the_new_prior(clf):
    model = with_own_means(clf)
    changed = back(model, idata := forward(model, count=200))
    tree = bd.sample_predictive(changed)
    assert stats.kstest(((tree["prior"]["mu"].values - MEANS) / 0.05).ravel(), "norm").pvalue > 1e-3
    expected = stats.norm(MEANS, 0.05).logpdf(idata["posterior"]["published"]).sum(axis=(2, 3))
    np.testing.assert_allclose(tree["log_prior"]["published"], expected)

    # A fold's model has the user's priors and the likelihood of the fold's rows.
    point = {name: values.values[0, 0] for name, values in idata["posterior"].data_vars.items()}

    def total(model, terms=None):
        model = remove_value_transforms(model)
        return model.compile_logp(terms and [model[name] for name in terms], mode="FAST_COMPILE")(point)

    assert total(bd.pymc_model(changed)) == pytest.approx(total(model))
    fold, own = bd.pymc_model(changed, X[:30], y[:30]), tree["posterior"].isel(chain=0, draw=0, label=0)
    rows = np.log(X[["length", "mass"]][:30:3])
    assert total(fold, ["x_0"]) == pytest.approx(stats.multivariate_normal(own["mu"], own["cov"]).logpdf(rows).sum())
    again = back(twice := pm.do(bd.pymc_model(changed), {"published": MEANS}), forward(twice))
    np.testing.assert_allclose(again.idata_["posterior"]["mu"][0, 0], MEANS)


def test_a_prior_with_a_potential_is_not_drawn_as_if_it_had_none(clf):
    with bd.pymc_model(clf) as model:
        pm.Potential("order", -((model["mu"][0, 0] - model["mu"][1, 0]) ** 2))
    with pytest.warns(UserWarning, match="cannot be drawn from"):
        tree = bd.sample_predictive(back(model, forward(model)))
    assert "prior" not in tree.children
    assert "order" in tree["log_prior"]


def test_it_is_saved_without_code_and_pickled_with_it(clf, tmp_path):
    model = with_own_means(clf)
    changed = back(model, forward(model))
    changed.save(tmp_path / "model.nc", include_data=True)
    loaded, unpickled = bd.load(tmp_path / "model.nc"), pickle.loads(pickle.dumps(changed))
    assert loaded.predictive(X).identical(changed.predictive(X))
    assert unpickled.predictive(X).identical(changed.predictive(X))
    assert "published" in bd.pymc_model(unpickled).named_vars
    with pytest.raises(NotImplementedError, match="from_pymc again"):
        bd.evaluate(loaded)


def test_another_likelihood_is_refused(clf):
    model = bd.pymc_model(clf)
    idata, rows = forward(model), model.rvs_to_values[model["x_0"]].eval()
    with pytest.raises(ValueError, match="likelihood of 'x_0' is not"):
        back(pm.observe(model, {"x_0": rows + 0.01}), idata)
    with pytest.raises(ValueError, match="has lost 'x_0'"):
        back(pm.do(model, {"x_0": rows}), idata)
    with pytest.raises(ValueError, match=r"'cov' was replaced.*'standard_root'"):
        back(pm.do(model, {"cov": np.tile(np.eye(2), (3, 1, 1))}), idata)
    with pytest.raises(ValueError, match="no draws of 'published'"):
        back(with_own_means(clf), idata)
    with pytest.raises(ValueError, match="Leave those options out"):
        back(model, idata, x="x")


def test_missing_cells_are_part_of_the_likelihood():
    model = bd.pymc_model(classifier(bd.Gaussian("tied")).fit(X.assign(mass=X["mass"][2:]), y))
    idata = forward(model)
    with pytest.raises(ValueError, match="has lost 'standard_missing'"):
        back(pm.do(model, {"standard_missing": np.zeros(2)}), idata)
    pm.Potential("small", -model["standard_missing"].sum(), model=model)
    with pytest.raises(ValueError, match="'small' was added to the model's likelihood"):
        back(model, idata)


def test_a_class_that_lacks_a_column_still_borrows_it():
    model = bd.pymc_model(classifier(bd.Gaussian("diag")).fit(X.assign(mass=X["mass"].mask(y == "west")), y))
    changed = back(model, forward(model))
    west = changed.predict_proba(X[:3].assign(mass=[300.0, 500.0, np.nan], length=33.0, colour="dark"))[:, 2]
    np.testing.assert_allclose(west, west[0])


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_class_prior_is_the_originals_unless_another_is_given():
    stated, other = [0.8, 0.1, 0.1], [0.2, 0.3, 0.5]
    model = bd.pymc_model(classifier(bd.Gaussian("diag"), class_prior=stated).fit(X, y))
    idata, blank = forward(model), X[:1].assign(length=np.nan, mass=np.nan, colour=None)
    assert back(model, idata).class_prior == stated
    np.testing.assert_allclose(back(model, idata).predict_proba(blank)[0], stated)
    np.testing.assert_allclose(back(model, idata, class_prior=other).predict_proba(blank)[0], other)


def test_a_family_of_the_users_own_comes_back_too(monkeypatch):
    rows, labels = fish(45)
    model = pm.do(bd.pymc_model(classifier(in_pymc(monkeypatch)).fit(rows, labels)), {"mu": MEANS})
    monkeypatch.undo()
    changed = back(model, forward(model))
    cases = rows[:5].assign(spots=np.nan, colour=None)
    density = stats.norm(MEANS, SPREADS).logpdf(np.log(cases[["length", "mass"]].values)[:, None]).sum(axis=2)
    np.testing.assert_allclose(changed.predict_proba(cases), special.softmax(density, axis=1))


def test_the_methods_paragraph_claims_no_prior_that_was_replaced(clf):
    def paragraph(model):
        return methods(model, model.own_prior, Rule.of(model.classes, None, None), None, None, 0.89)

    model = with_own_means(clf)
    changed = paragraph(back(model, forward(model)).model_)
    assert "Wishart" in paragraph(clf.model_) and "Wishart" not in changed and "'published'" in changed
