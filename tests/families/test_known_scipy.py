"""Every SciPy distribution in `from_densities`. benchmarks/distributions.py also times each one."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats
from scipy_distributions import CLASSES, FROZEN, MULTIVARIATE, SUPPLIED, own_log_density, random_rows

import bayesdecide as bd
from bayesdecide.inputs.rows import Rows

from_densities = bd.BayesClassifier.from_densities

# Each of its quantiles takes SciPy a tenth of a second.
QUICK = {name: distribution for name, distribution in FROZEN.items() if name != "studentized_range"}

pytestmark = pytest.mark.filterwarnings("ignore:Some labels differ only in case")


def alone(distribution, width=1):
    """A classifier whose decisions give this distribution's typicality."""
    return from_densities({"a": distribution, "b": stats.multivariate_normal(np.ones(width))}, [1.0, 0.0])


def log_densities(clf, rows):
    return dict(zip(clf.classes_.tolist(), clf.model_.log_density(Rows(np.asarray(rows, float))).T, strict=True))


def reloaded(clf, folder, build=None):
    clf.save(folder / "model.nc")
    return bd.load(folder / "model.nc", build=build)


def test_the_list_is_complete():
    generators = {
        name for name in stats.__all__ if isinstance(getattr(stats, name), stats.rv_continuous | stats.rv_discrete)
    }
    assert generators <= set(FROZEN)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_every_distribution_of_one_number_keeps_its_density_through_a_file(tmp_path):
    distributions = FROZEN | CLASSES
    clf = from_densities(distributions)
    rows = np.array([-3.0, -0.4, 0.03, 0.3, 0.7, 1.0, 1.5, 2.0, 3.0, 5.0, 9.0, 12.0, 25.0, 36.0, 60.0])[:, None]
    found = [log_densities(copy, rows) for copy in (clf, reloaded(clf, tmp_path), pickle.loads(pickle.dumps(clf)))]
    for name, distribution in distributions.items():
        expected = own_log_density(distribution, rows)
        assert np.isfinite(expected).any(), name
        for copy in found:
            assert_allclose(copy[name], np.minimum(expected, 700), rtol=1e-9, err_msg=name)  # 700 stands for a pole.


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_every_distribution_of_one_number_decides():
    distributions = QUICK | CLASSES
    clf, rows = from_densities(distributions), np.array([[-0.4], [0.3], [2.0], [36.0]])
    expected = np.array([own_log_density(distributions[name], rows) for name in clf.classes_])
    decisions = clf.decide(rows)
    assert_array_equal(decisions.decision, clf.classes_[expected.argmax(axis=0)])
    assert decisions.typicality.between(0, 1).all()


@pytest.mark.parametrize("name", MULTIVARIATE | SUPPLIED)
def test_the_others_keep_their_density_and_rank_their_own_rows(name, tmp_path):
    distribution = (MULTIVARIATE | SUPPLIED)[name]
    rows = random_rows(distribution, 2000)
    expected = own_log_density(distribution, rows)
    clf = alone(distribution, rows.shape[1])
    loaded = reloaded(clf, tmp_path, build={"a": distribution} if name in SUPPLIED else None)
    for copy in (clf, loaded, pickle.loads(pickle.dumps(clf))):
        assert_allclose(log_densities(copy, rows)["a"], expected, atol=1e-9)
    possible = expected > -np.inf
    ranks = stats.rankdata(expected[possible].round(9), "max") / possible.sum()
    assert_allclose(loaded.decide(rows[possible]).typicality, ranks, atol=0.05)


def test_typicality_without_a_formula_for_quantiles_is_the_tail_area():
    distribution, left = stats.exponnorm(1.5), np.array([-3.0, -2.0, -1.0, 0.0, 0.5])
    right = [optimize.brentq(lambda x, at=at: distribution.logpdf(x) - distribution.logpdf(at), 0.9, 50) for at in left]
    expected = distribution.cdf(left) + distribution.sf(right)
    assert_allclose(alone(distribution).decide(left[:, None]).typicality, expected, rtol=0.04, atol=1e-4)


def test_independent_features_without_a_formula_for_quantiles():
    distribution = stats.exponnorm([0.5, 3], [0, 10])
    rows = distribution.rvs((4000, 2), random_state=np.random.default_rng(1))
    rows[::2, 0] = np.nan
    chance = alone(distribution, 2).decide(rows).typicality
    assert min(stats.kstest(chance[start::2], "uniform").pvalue for start in (0, 1)) > 0.001


def test_a_distribution_of_ones_own_is_asked_for_few_values():
    calls = []

    class Exponential(stats.rv_continuous):
        def _pdf(self, x):
            return np.exp(-x)

        def _cdf(self, x):
            calls.append(x)
            return -np.expm1(-x)

    class Halving(stats.rv_discrete):
        def _pmf(self, k):
            calls.append(k)
            return 0.5 ** (k + 1)

    rows = np.array([[1.0], [2], [6]])
    by_formula = alone(stats.expon()).decide(rows).typicality
    assert_allclose(alone(Exponential(a=0)()).decide(rows).typicality, by_formula, atol=1e-4)
    assert_allclose(alone(Halving()()).decide(rows).typicality, 0.5 ** rows[:, 0], atol=1e-4)
    assert len(calls) < 2000


@pytest.mark.parametrize(("own", "later"), [("S0", "S1"), ("S1", "S0")])
def test_levy_stable_keeps_its_parameterisation(own, later, tmp_path, monkeypatch):
    distribution, rows = stats.levy_stable(1.3, 0.8), np.array([[-1.0], [2.0]])
    distribution.parameterization = own
    monkeypatch.setattr(stats.levy_stable, "parameterization", later)
    assert not np.allclose(stats.levy_stable.logpdf(rows, 1.3, 0.8), distribution.logpdf(rows), atol=0.1)
    clf = alone(distribution)
    for copy in (clf, reloaded(clf, tmp_path), pickle.loads(pickle.dumps(clf))):
        assert_allclose(log_densities(copy, rows)["a"], distribution.logpdf(rows[:, 0]))
    assert f"parameterization={own}" in clf.describe()


@pytest.mark.parametrize("name", ["multinomial", "dirichlet_multinomial", "multivariate_hypergeom"])
def test_a_row_that_is_not_such_counts_is_impossible_and_spoils_no_other(name):
    rows = [[2, 3, 5], [2.5, 2.5, 5], [-1, 6, 5], [1, 1, 1], [1e30, 0, 0]]
    found = log_densities(alone(MULTIVARIATE[name], 3), rows)["a"]
    assert_allclose(found, [MULTIVARIATE[name].logpmf(rows[0]), *[-np.inf] * 4])


def test_a_sparse_dirichlet_decides():
    assert alone(stats.dirichlet([0.005] * 3), 3).decide([[0.2, 0.3, 0.5]]).typicality.item() < 0.01
