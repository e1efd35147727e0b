"""PyMC models that are censored, truncated, inflated or bounded, against SciPy. Nothing is sampled."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import special, stats

import bayesdecide as bd
from bayesdecide.families.pymc import family
from bayesdecide.families.pymc.building import build_model
from bayesdecide.inputs.rows import Rows
from bayesdecide.inputs.sample import Column, Sample

CODES = np.arange(12) % 3
THETA = np.random.default_rng(0).uniform(1, 3, (6, 3))  # (draw, label)
SPREAD = np.linspace(0.2, 3.5, 12)
COUNTS = np.arange(12.0) % 5

pytestmark = pytest.mark.filterwarnings("ignore::bayesdecide.ChainsDisagreeWarning", "error:RandomVariables")


@pytest.fixture(autouse=True)
def made_up_draws(monkeypatch):
    posterior = xr.Dataset({"theta": (("chain", "draw", "label"), THETA[None])})
    monkeypatch.setattr(family, "sample_nuts", lambda *_: xr.DataTree(children={"posterior": xr.DataTree(posterior)}))


@pytest.fixture
def uncompiled():
    """Compiling takes PyMC up to half a minute for one of these models."""
    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
        yield


def model_of(variable, start=None):
    """A build function from `variable(theta of each row, x)`."""
    return lambda x, y: variable(pm.LogNormal("theta", dims="label", initval=start)[y], x)


def fit(build, *columns):
    clf = bd.BayesClassifier(bd.PyMCFamily(build), class_prior="uniform", random_state=0)
    return clf.fit(np.column_stack(columns), CODES)


def assert_density(clf, log_density, *columns):
    """`log_density(theta, *columns)` is the independent answer."""
    expected = special.logsumexp(log_density(THETA[:, None], *(c[:, None] for c in columns)), axis=0, b=1 / len(THETA))
    assert_allclose(clf.predictive(np.column_stack(columns)).log_joint, expected - np.log(3), rtol=1e-6)


def censored(t, x):
    pm.Censored("x", pm.Normal.dist(t, 1), lower=1, upper=3, observed=x[:, 0])


def censored_density(t, x):
    return np.select([x == 1, x == 3], [stats.norm.logcdf(1, t), stats.norm.logsf(3, t)], stats.norm.logpdf(x, t))


def test_a_censored_model():
    clf = fit(model_of(censored), SPREAD.clip(1, 3))
    assert_density(clf, censored_density, SPREAD.clip(1, 3))
    rows = clf.model_.fit.draws(np.array([0])).simulate(np.zeros(20_000, int), np.random.default_rng(0))
    assert (rows == 3).mean() == pytest.approx(stats.norm.sf(3, THETA[0, 0]), abs=0.015)


def test_missing_cells_of_a_censored_model_leave_the_sampled_density_exact(uncompiled):
    values = np.where(np.arange(12) % 4, SPREAD.clip(1, 3), np.nan)
    total = bd.pymc_model(fit(model_of(censored), values)).compile_logp()({"theta_log__": np.log(THETA[0])})
    prior = stats.norm.logpdf(np.log(THETA[0])).sum()
    assert total == pytest.approx(prior + np.nansum(censored_density(THETA[0, CODES], values)))


def with_zeros(x, at_zero, elsewhere):
    return np.where(x == 0, np.log(at_zero), elsewhere)


# The variable, the columns, and the independent log density.
MODELS = {
    "censored counts": (
        lambda t, x: pm.Censored("x", pm.Poisson.dist(t), lower=None, upper=4, observed=x[:, 0]),
        [COUNTS],
        lambda t, x: np.where(x == 4, stats.poisson.logsf(3, t), stats.poisson.logpmf(x, t)),
    ),
    "derived from another variable": (
        lambda t, x: pm.CustomDist("x", t, dist=lambda t, size: pt.exp(pm.Normal.dist(t, size=size)), observed=x[:, 0]),
        [SPREAD],
        lambda t, x: stats.lognorm.logpdf(x, 1, scale=np.exp(t)),
    ),
    "truncated": (
        lambda t, x: pm.Truncated("x", pm.Gamma.dist(2, t), lower=4, observed=x[:, 0]),
        [SPREAD + 4],
        lambda t, x: stats.gamma.logpdf(x, 2, scale=1 / t) - stats.gamma.logsf(4, 2, scale=1 / t),
    ),
    "hurdle": (
        lambda t, x: pm.HurdleGamma("x", 0.7, t, 1, observed=x[:, 0]),
        [COUNTS / 3],
        lambda t, x: with_zeros(x, 0.3, np.log(0.7) + stats.gamma.logpdf(x, t)),
    ),
    "zero-inflated": (
        lambda t, x: pm.ZeroInflatedPoisson("x", 0.7, t, observed=x[:, 0]),
        [COUNTS],
        lambda t, x: with_zeros(x, 0.3 + 0.7 * np.exp(-t), np.log(0.7) + stats.poisson.logpmf(x, t)),
    ),
    "impossible for one class at the start": (
        lambda t, x: pm.Triangular("x", lower=0.99, c=t, upper=9, observed=x[:, 0]),
        [SPREAD + 1],
        lambda t, x: stats.triang.logpdf(x, (t - 0.99) / 8.01, 0.99, 8.01),
    ),
    "a parameter that is another observed variable": (
        lambda t, x: pm.Normal("b", t * pm.Normal("a", t, observed=x[:, 0]), observed=x[:, 1]),
        [SPREAD, COUNTS],
        lambda t, a, b: stats.norm.logpdf(a, t) + stats.norm.logpdf(b, t * a),
    ),
    "a parameter that is impossible at made-up rows": (
        lambda t, x: (pm.Gamma("b", x[:, 0] - 5, t, observed=x[:, 1]), pm.Pareto("a", 3, 10, observed=x[:, 0])),
        [SPREAD + 10, SPREAD],
        lambda t, a, b: stats.pareto.logpdf(a, 3, scale=10) + stats.gamma.logpdf(b, a - 5, scale=1 / t),
    ),
}


@pytest.mark.parametrize(("variable", "columns", "log_density"), MODELS.values(), ids=MODELS)
def test_the_density_is_scipys_and_random_rows_are_possible(variable, columns, log_density, uncompiled):
    clf = fit(model_of(variable), *columns)
    assert_density(clf, log_density, *columns)
    rows = clf.model_.fit.draws(np.array([0])).simulate(np.zeros(100, int), np.random.default_rng(0))[0]
    assert np.isfinite(log_density(THETA[0, 0], *rows.T)).all() and (rows.std(axis=0) > 0).all()


def test_a_column_may_hold_the_number_of_trials(uncompiled):
    def trials(t, x):
        pm.Binomial("n", 30, 0.4, observed=x[:, 0])
        pm.Binomial("k", x[:, 0], t / (1 + t), observed=x[:, 1])

    clf = fit(model_of(trials), COUNTS + 5, COUNTS)
    n, k = clf.model_.fit.draws(np.array([0])).simulate(np.zeros(20_000, int), np.random.default_rng(0))[0].T
    assert (k <= n).all()
    assert np.polyfit(n, k, 1)[0] == pytest.approx(THETA[0, 0] / (1 + THETA[0, 0]), abs=0.02)


def test_a_start_at_which_every_row_is_impossible_hides_no_fault(uncompiled):
    def baked(t, x):
        pm.Uniform("x", -x.get_value().mean(), 4 * t, observed=x[:, 0])

    with pytest.raises(ValueError, match="another density"):
        fit(model_of(baked, start=np.full(3, 1e-3)), SPREAD)


def test_the_wrong_function_is_noticed_wherever_the_support_lies(tmp_path, uncompiled):
    def above(least):
        return model_of(lambda t, x: pm.Pareto("x", t, least, observed=x[:, 0]))

    clf, rows = fit(above(100), SPREAD + 100), [[101.0], [300.0]]
    clf.save(tmp_path / "model.nc")
    assert_allclose(bd.load(tmp_path / "model.nc", build=above(100)).predict_proba(rows), clf.predict_proba(rows))
    with pytest.raises(ValueError, match="not the model that was fitted"):
        bd.load(tmp_path / "model.nc", build=above(90)).predict(rows)


def test_a_truncation_that_pymc_cannot_draw_from_still_classifies(uncompiled):
    def far(t, x):
        pm.Truncated("x", pm.Poisson.dist(t), lower=12, max_n_steps=5, observed=x[:, 0])

    clf = fit(model_of(far), COUNTS + 12)
    assert_density(clf, lambda t, x: stats.poisson.logpmf(x, t) - stats.poisson.logsf(11, t), COUNTS + 12)
    assert clf.decide([[13.0]]).typicality.isna().all()


def test_a_missing_cell_does_not_bound_its_sites_parameter(uncompiled):
    def by_site(x, y, site):
        pm.Uniform("x", 0, pm.LogNormal("theta", dims="label")[y] * pt.as_tensor([1.0, 100.0])[site], observed=x[:, 0])

    sites = np.arange(12) // 6
    values = np.where(np.arange(12) == 0, np.nan, np.where(sites, 90, 0.9))
    sample = Sample(Rows(values[:, None]), CODES, (Column("x"),), (0, 1, 2), sites, ("near", "far"))
    assert np.isfinite(build_model(by_site, sample).model.compile_logp()({"theta_log__": np.zeros(3)}))
