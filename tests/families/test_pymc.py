"""`PyMCFamily` and `from_pymc`, against closed forms and SciPy. Only three small models are sampled."""

import os
import pickle
import signal
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import bayesdecide as bd
from bayesdecide.core.nuts import sample_nuts
from bayesdecide.core.sampling import Sampling

QUIET = {"sampler_kwargs": {"quiet": True}, "random_state": 0}
CODES = np.arange(36) % 3
LABELS = np.array(["a", "b", "c"])[CODES]
ROWS = np.random.default_rng(0).normal(CODES[:, None] * [1.5, -1.0])
HOLED = pd.DataFrame(np.where(np.random.default_rng(1).random((36, 2)) < 0.25, np.nan, ROWS), columns=["u", "v"])
NEW = pd.DataFrame([[0.5, -0.5], [2.0, np.nan], [3.5, -1.0], [np.nan, np.nan]], columns=["u", "v"])
POSITIVE = np.exp(ROWS / 2)


def normal(x, y):
    mu = pm.Normal("mu", 0, 3, dims=("label", "feature"))
    pm.Normal("obs", pm.Deterministic("row_mean", mu[y]), 1, observed=x)


def exact_posterior(rows):
    """The mean and variance of `normal`'s mu."""
    variance = 1 / (1 / 9 + np.eye(3)[CODES].T @ ~np.isnan(rows))
    return variance * (np.eye(3)[CODES].T @ np.nan_to_num(rows)), variance


@pytest.fixture(scope="module")
def clf():
    return bd.BayesClassifier(bd.PyMCFamily(normal), class_prior="uniform", **QUIET).fit(HOLED, LABELS)


def test_missing_training_cells_are_integrated_out(clf):
    mean, variance = exact_posterior(HOLED.to_numpy())
    mu = clf.idata_.posterior["mu"]
    assert mu.dims == ("chain", "draw", "label", "feature") and list(mu.feature) == ["u", "v"]
    assert (abs(mu.mean(["chain", "draw"]) - mean) < 4 * az.mcse(clf.idata_, var_names="mu")["mu"]).all()
    assert_allclose(mu.var(["chain", "draw"]), variance, rtol=0.2)


def test_predictions_match_the_closed_form(clf):
    mean, variance = exact_posterior(HOLED.to_numpy())
    z = (NEW.to_numpy()[:, None] - mean) / np.sqrt(1 + variance)
    exact = special.softmax(np.nansum(stats.norm.logpdf(z) - np.log1p(variance) / 2, axis=2), axis=1)
    result = clf.predictive(NEW)
    assert (abs(result.probability - exact) <= 5 * result.mcse + 1e-12).all() and result.mcse.max() < 0.01
    assert ((result.lower <= exact + 1e-12) & (exact <= result.upper + 1e-12)).all()
    tail = stats.chi2.sf(np.nansum(z[:3] ** 2, axis=2), [[2], [1], [2]])
    assert_allclose(result.typicality, [*tail, [1, 1, 1]], atol=0.05)
    assert clf.decide(NEW[:0]).empty


def test_the_workflow(clf):
    mu = clf.idata_.posterior["mu"].values
    expected = np.nansum(stats.norm.logpdf(HOLED.to_numpy(), mu[:, :, CODES]), axis=-1)
    assert_allclose(clf.idata_.log_likelihood["x"], expected[..., HOLED.notna().any(axis=1)])
    assert np.isfinite(az.loo(clf.idata_).elpd) and "mu ~ Normal(0, 3)" in clf.describe()

    tree = bd.sample_predictive(clf)
    assert_allclose(tree.log_prior["mu"], stats.norm.logpdf(mu, 0, 3))
    assert tree.prior_predictive["x"].std().item() == pytest.approx(10**0.5, rel=0.06)
    assert_allclose(tree.posterior_predictive["x"].mean(["chain", "draw"]), mu.mean(axis=(0, 1))[CODES], atol=0.1)

    result = bd.bayes_error(clf, measure=False, draws=1, rows=20_000)
    known = bd.BayesClassifier.from_densities(dict(enumerate(map(stats.multivariate_normal, mu[0, 0]))))
    assert result.bayes_error[0, 0].item() == pytest.approx(bd.bayes_error(known).bayes_error.mean().item(), abs=0.015)

    point = {"mu": mu[0, 0]}
    total = bd.pymc_model(clf).compile_logp(mode="FAST_COMPILE")(point)
    assert total == pytest.approx(expected[0, 0].sum() + stats.norm.logpdf(mu[0, 0], 0, 3).sum())


def test_saving_and_pickling(clf, tmp_path):
    path, expected = tmp_path / "model.nc", clf.predictive(NEW)
    clf.save(path)
    assert bd.load(path, build=normal).predictive(NEW).identical(expected)
    assert pickle.loads(pickle.dumps(clf)).predictive(NEW).identical(expected)
    assert b"row_mean" not in path.read_bytes().replace(b"Normal(row_mean", b"")
    with pytest.raises(ValueError, match="'normal'"):
        bd.load(path)

    def other(x, y):
        pm.Normal("obs", pm.Normal("m", 0, 3, dims=("label", "feature"))[y], 1, observed=x)

    with pytest.raises(ValueError, match="not the model that was fitted"):
        bd.load(path, build=other).predict(NEW)


def test_threads_and_memory(clf):
    tables = [NEW + shift for shift in range(16)]
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(clf.predict_proba, tables)), list(map(clf.predict_proba, tables)))
    many = pd.concat([NEW] * 2000)
    tracemalloc.start()
    found = clf.predict_proba(many)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8000 * 2000 * 3 * 8 / 4
    assert_allclose(found[-4:], clf.predict_proba(NEW), atol=1e-12)


def test_inside_a_product_inside_a_stack():
    product = bd.Product([([0, 1], bd.PyMCFamily(normal))], remainder=bd.Gaussian())
    rows = np.column_stack([ROWS, POSITIVE[::-1, 0]])
    # PyMC's own NUTS, uncompiled, is the quickest for three short runs.
    options = {"compile_kwargs": {"mode": "FAST_COMPILE"}, "tune": 100, "quiet": True, "cores": 1}
    stack = bd.BayesClassifier(bd.Stack({"mine": product}, cv=2), sampler_kwargs=options, random_state=0)
    stack.set_params(draws=200, chains=1).fit(rows, CODES)
    member = stack.members_["mine"]
    assert_allclose(stack.predictive(rows).probability, member.predict_proba(rows), atol=1e-9)
    assert_allclose(member.idata_.posterior["part0::mu"].mean(["chain", "draw"]), exact_posterior(ROWS)[0], atol=0.12)
    assert "part0::mu" in bd.pymc_model(member).named_vars


SITES = np.repeat(np.arange(6), 6)
SITE_ROWS = (2.0 * (CODES > 0) + np.linspace(-2, 2, 6)[SITES] + np.random.default_rng(2).normal(0, 0.5, 36))[:, None]


def by_site(x, y, site):
    mu = pm.Normal("mu", 0, 3, dims="label")
    effect = pm.Normal("effect", pm.Normal("shift", 0, 1), 1.5, dims="group")
    pm.Normal("x", mu[y] + effect[site], 0.5, observed=x[:, 0])


def exact_at_site(site, x):
    """Everything is jointly Gaussian: θ is mu, the shift, and effects for six sites and a new one."""
    design = np.column_stack([np.eye(2)[(CODES > 0) * 1], np.ones(36), np.eye(7)[SITES]])
    cov = np.linalg.inv(np.diag(1 / np.array([9, 9, 1, *[2.25] * 7])) + design.T @ design / 0.25)
    new = np.column_stack([np.eye(2), np.ones(2), np.eye(7)[[site, site]]])
    mean, variance = new @ cov @ design.T @ SITE_ROWS[:, 0] / 0.25, np.diag(new @ cov @ new.T) + 0.25
    return special.softmax(stats.norm.logpdf(x, mean, np.sqrt(variance)), axis=1)


def test_a_hierarchical_model_at_known_and_new_sites(tmp_path):
    clf = bd.BayesClassifier(bd.PyMCFamily(by_site), class_prior="uniform", **QUIET)
    clf.fit(SITE_ROWS, CODES > 0, groups=np.array(list("uvwxyz"))[SITES])
    clf.save(tmp_path / "model.nc")
    x = np.array([[-1.0], [0.5], [3.0]])
    for groups, site in ((None, 6), (["elsewhere"] * 3, 6), (["u"] * 3, 0), (["z"] * 3, 5)):
        result = clf.predictive(x, groups=groups)
        assert (abs(result.probability - exact_at_site(site, x)) < 5 * result.mcse + 0.005).all()
    mixed = {"X": x, "groups": ["z", "elsewhere", "u"]}
    assert_array_equal(bd.load(tmp_path / "model.nc", build=by_site).predict_proba(**mixed), clf.predict_proba(**mixed))
    draws = clf.idata_.posterior
    centre = draws["mu"].values[..., (CODES > 0) * 1] + draws["effect"].values[..., SITES]
    assert_allclose(clf.idata_.log_likelihood["x"], stats.norm.logpdf(SITE_ROWS[:, 0], centre, 0.5))


def trace(**draws):
    """Made-up draws, to check what is done with a posterior without waiting for one."""
    variables = {
        name: (("chain", "draw", *(f"{name}{j}" for j in range(v.ndim - 1))), v[None]) for name, v in draws.items()
    }
    return xr.DataTree(children={"posterior": xr.DataTree(xr.Dataset(variables))})


def averaged(log_density):
    """Probabilities from (draw, obs, label)."""
    return special.softmax(special.logsumexp(log_density, axis=0), axis=1)


THETA = np.random.default_rng(3).uniform(0.5, 3, (20, 3, 2))


def test_adopting_a_model_whose_shape_is_fixed(tmp_path):
    with pm.Model(coords={"kind": ["a", "b", "c"], "measure": ["u", "v"], "case": range(36)}) as model:
        k, x = pm.Data("k", CODES, dims="case"), pm.Data("x", POSITIVE, dims=("case", "measure"))
        shape = pm.LogNormal("shape", dims=("kind", "measure"))
        pm.Gamma("obs", shape[k], 1 / x.mean(axis=0), observed=x, shape=(36, 2))
    clf = bd.BayesClassifier.from_pymc(model, trace(shape=THETA), class_prior="uniform")
    new = pd.DataFrame({"v": [0.5, 4.0], "u": [1.0, 0.1]})
    log_density = stats.gamma.logpdf(new[["u", "v"]].to_numpy()[:, None], THETA[:, None], scale=POSITIVE.mean(axis=0))
    assert clf.classes_.tolist() == ["a", "b", "c"]
    assert_allclose(clf.predict_proba(new), averaged(log_density.sum(axis=-1)))
    assert_allclose(clf.predict_proba(-new), 1 / 3)  # Impossible in every class.
    assert_array_equal(model["x"].get_value(), POSITIVE)
    clf.save(tmp_path / "model.nc")
    for copy in (bd.load(tmp_path / "model.nc", build=model), pickle.loads(pickle.dumps(clf))):
        assert copy.predictive(new).identical(clf.predictive(new))
    assert [rv.name for rv in bd.pymc_model(clf).free_RVs] == ["shape"]


def test_adopting_columns_that_depend_on_one_another():
    counts = np.round(POSITIVE[:, 1])
    with pm.Model() as model:
        k, size, count = pm.Data("k", CODES), pm.Data("size", POSITIVE[:, 0]), pm.Data("count", counts)
        theta = pm.LogNormal("theta", shape=(3, 2))
        pm.Poisson("n", theta[k, 1] * size, observed=count)
        pm.Exponential("s", theta[k, 0], observed=size)
    clf = bd.BayesClassifier.from_pymc(model, trace(theta=THETA), classes=[7, 8, 9], class_prior="uniform")
    log_density = stats.expon.logpdf(1.5, scale=1 / THETA[..., 0]) + stats.poisson.logpmf(2, 1.5 * THETA[..., 1])
    assert_allclose(clf.predict_proba(pd.DataFrame({"size": [1.5], "count": [2]})), averaged(log_density[:, None]))
    rows = clf.model_.fit.draws(np.array([0])).simulate(np.zeros(20_000, int), np.random.default_rng(0))[0]
    assert np.polyfit(*rows.T, 1) == pytest.approx([THETA[0, 0, 1], 0], abs=0.08)
    with pytest.raises(ValueError, match="'size' has missing cells"):
        clf.predict(pd.DataFrame({"size": [np.nan], "count": [2]}))
    with pytest.raises(ValueError, match=r"'count' holds 2\.5"):
        clf.predict(pd.DataFrame({"size": [1.0], "count": [2.5]}))


def test_a_density_that_gives_no_random_rows():
    with pm.Model() as model:
        k, x = pm.Data("k", CODES), pm.Data("x", ROWS)
        centre = pm.Normal("centre", shape=(3, 2))
        pm.CustomDist("obs", centre[k], logp=lambda value, mu: -abs(value - mu) - np.log(2), observed=x)
    clf = bd.BayesClassifier.from_pymc(model, trace(centre=THETA), class_prior="uniform")
    result = clf.predictive(ROWS)
    assert_allclose(result.probability, averaged(stats.laplace.logpdf(ROWS[:, None], THETA[:, None]).sum(axis=-1)))
    assert result.typicality.isnull().all()


def means():
    return pm.Normal("mu", dims=("label", "feature"))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda x, y: pm.Normal("x", means()[CODES], observed=x), "labels are baked in"),
        (lambda x, y: pm.Normal("x", means()[y], observed=ROWS), "No variable .* observed=x"),
        (lambda x, y: pm.Normal("x", means()[y], observed=pt.exp(x)), "unchanged"),
        (lambda x, y: pm.Normal("x", means()[y, 0], observed=x[:, 0]), "exactly once, and does not observe 'x1'"),
        (lambda x, y: pm.Normal("x", means()[y] + ROWS, observed=x), "cannot be applied to new rows"),
        (lambda x, y: pm.Normal("x", means()[y] + pm.Normal("z", shape=(36, 1)), observed=x), "latent"),
        (lambda x, y: pm.Normal("x", means()[y] + x.get_value().mean(), observed=x), "another density"),
        (lambda x, y: (normal(x, y), pm.Potential("p", x.sum())), "CustomDist"),
        (lambda x, y: pm.Normal("x", pm.Normal("mu", dims="label")[y], observed=x), "do not line up"),
        (lambda x: None, r"must take \(x, y\)"),
        (by_site, "groups="),
        (pm.Model(), "from_pymc"),
    ],
)
def test_traps_are_named_before_sampling(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        bd.BayesClassifier(bd.PyMCFamily(build), sampler_kwargs={"not an option": 1}).fit(ROWS, CODES)


def test_more_traps():
    def joint(x, y, n_features):
        pm.MvNormal("x", means()[y], np.eye(n_features), observed=x)

    def nameless_sites(x, y, group, n_groups):
        pm.Normal("x", means()[y] + pm.Normal("effect", shape=(n_groups, 1))[group], observed=x)

    with pytest.raises(ValueError, match="'u', 'v' has missing cells"):
        bd.BayesClassifier(bd.PyMCFamily(joint)).fit(HOLED, CODES)
    with pytest.raises(ValueError, match="dims='group'"):
        bd.BayesClassifier(bd.PyMCFamily(nameless_sites)).fit(ROWS, CODES, groups=SITES)
    with pm.Model() as baked:
        pm.Normal("obs", pm.Normal("mu", shape=(3, 2))[CODES], observed=pm.Data("x", ROWS))
    with pytest.raises(ValueError, match=r"labels are baked.*same idata"):
        bd.BayesClassifier.from_pymc(baked, trace(mu=THETA))


@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGINT to raise in a callback.")
def test_ctrl_c_leaves_no_short_trace():
    def press(trace, draw):
        if draw.draw_idx == 20:
            signal.raise_signal(signal.SIGINT)

    with pm.Model() as model:
        pm.Normal("z")
        step = pm.Metropolis(compile_kwargs={"mode": "FAST_COMPILE"})
    options = {"callback": press, "step": step, "tune": 5, "quiet": True, "compile_kwargs": {"mode": "FAST_COMPILE"}}
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    try:
        with pytest.raises(KeyboardInterrupt):
            sample_nuts(model, Sampling(chains=1, options=options))
    finally:
        signal.signal(signal.SIGINT, previous)


def test_adopting_a_multivariate_model_with_sites():
    root = np.array([[1.0, 0.0], [0.6, 0.8]])
    with pm.Model(coords={"site": list("uvwxyz")}) as model:
        k, site = pm.Data("k", CODES), pm.Data("at", SITES)
        mu, spread = pm.Normal("mu", shape=(3, 2)), pm.LogNormal("spread", dims="site")
        pm.MvNormal("obs", mu[k], chol=spread[site][:, None, None] * root, observed=pm.Data("x", ROWS))
    spreads = THETA.reshape(20, 6)
    with pytest.raises(ValueError, match="which of 'k', 'at' is the class"):
        bd.BayesClassifier.from_pymc(model, trace(mu=THETA, spread=spreads))
    clf = bd.BayesClassifier.from_pymc(model, trace(mu=THETA, spread=spreads), group="at", class_prior="uniform")
    log_density = [
        np.transpose([stats.multivariate_normal.logpdf(ROWS, mean, spread**2 * root @ root.T) for mean in means])
        for means, spread in zip(THETA, spreads[:, 1], strict=True)
    ]
    assert_allclose(clf.predict_proba(ROWS, groups=["v"] * 36), averaged(log_density))
