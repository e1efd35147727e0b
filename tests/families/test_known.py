"""`from_densities`, against SciPy's own answers."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import bayesdecide as bd
from bayesdecide.families.known.recipes import Recipe

from_densities = bd.BayesClassifier.from_densities

COV = np.array([[2.0, 0.6], [0.6, 1.0]])
LINE = np.array([[0.0], [0.4], [1.0], [3.0]])
PLANE = np.array([[0.2, 0.8], [0.5, 0.5], [0.9, 0.1]])
KDE = stats.gaussian_kde(np.random.default_rng(0).normal(size=(2, 30)))
MIXTURE = stats.Mixture([stats.Normal(mu=-1, sigma=1), stats.Normal(mu=2, sigma=0.5)], weights=[0.3, 0.7])

# Each with the rows to try, and the independent log density.
SAVABLE = {
    "norm": (stats.norm(1, 2), LINE, lambda d, x: d.logpdf(x[:, 0])),
    "gamma": (stats.gamma(2, scale=3), LINE, lambda d, x: d.logpdf(x[:, 0])),
    "poisson": (stats.poisson(2), LINE, lambda d, x: d.logpmf(x[:, 0])),
    "Normal": (stats.Normal(), LINE, lambda d, x: d.logpdf(x[:, 0])),
    "Binomial": (stats.Binomial(n=5, p=0.3), np.round(LINE), lambda d, x: d.logpmf(x[:, 0])),
    "Mixture": (MIXTURE, LINE, lambda d, x: d.logpdf(x[:, 0])),
    "independent": (stats.laplace([0, 1], 2), PLANE, lambda d, x: d.logpdf(x).sum(axis=1)),
    "multivariate_normal": (stats.multivariate_normal([0, 1], COV), PLANE, lambda d, x: d.logpdf(x)),
    "multivariate_t": (stats.multivariate_t([0, 1], COV, df=3), PLANE, lambda d, x: d.logpdf(x)),
    "dirichlet": (stats.dirichlet([2, 3]), PLANE, lambda d, x: d.logpdf(x.T)),
    "multinomial": (stats.multinomial(10, [0.3, 0.7]), PLANE * 10, lambda d, x: d.logpmf(x)),
    "shifted": (2 * stats.Normal() + 1, LINE, lambda d, x: d.logpdf(x[:, 0])),
}
OTHERS = {
    "kde": (KDE, PLANE, lambda d, x: d.logpdf(x.T)),
    "transformed": (stats.Normal() ** 3 + 2, LINE, lambda d, x: d.logpdf(x[:, 0])),
    "table": (stats.rv_discrete(values=([0, 1], [0.2, 0.8])), LINE, lambda d, x: d.logpmf(x[:, 0])),
}


def beside_a_gaussian(density, rows):
    return from_densities({"a": density, "b": stats.multivariate_normal(np.ones(rows.shape[1]))}, [0.3, 0.7])


def laplace(rows):
    return stats.laplace.logpdf(rows[:, 0], 1)


@pytest.mark.parametrize("name", SAVABLE | OTHERS)
def test_any_scipy_distribution_gives_its_own_density(name):
    density, rows, log_density = (SAVABLE | OTHERS)[name]
    clf = beside_a_gaussian(density, rows)
    result = clf.predictive(rows)
    assert clf.n_features_in_ == rows.shape[1]
    assert_allclose(result.log_joint.sel(label="a"), np.log(0.3) + log_density(density, rows))
    assert_allclose(result.probability, special.softmax(result.log_joint.values, axis=1), atol=1e-12)
    assert_allclose(result.lower, result.upper, atol=1e-12)
    assert (result.mcse == 0).all() and np.isfinite(result.typicality).all()
    assert_array_equal(pickle.loads(pickle.dumps(clf)).predict(rows), clf.predict(rows))
    assert clf.decide(rows[:0]).empty


@pytest.mark.parametrize("name", SAVABLE)
def test_ordinary_distributions_are_saved_by_name(name, tmp_path):
    density, rows, _ = SAVABLE[name]
    clf = beside_a_gaussian(density, rows)
    clf.save(tmp_path / "model.nc")
    loaded = bd.load(tmp_path / "model.nc")
    assert loaded.predictive(rows).identical(clf.predictive(rows))
    assert loaded.describe() == clf.describe()
    assert loaded.idata_.posterior["class_prior"].mean(["chain", "draw"]).values == pytest.approx([0.3, 0.7])


def test_functions_and_other_objects_are_asked_for_on_loading(tmp_path):
    densities = {0: lambda x: laplace(x + 1), 1: lambda x: laplace(x), 2: OTHERS["transformed"][0]}
    clf = from_densities(densities)
    clf.save(tmp_path / "model.nc")
    assert_array_equal(bd.load(tmp_path / "model.nc", build=densities).predict_proba(LINE), clf.predict_proba(LINE))
    with pytest.raises(ValueError, match="build="):
        bd.load(tmp_path / "model.nc")
    with pytest.raises(ValueError, match="not the densities"):
        bd.load(tmp_path / "model.nc", build=densities | {0: laplace})


def test_a_recipe_calls_nothing_but_a_distribution():
    with pytest.raises(ValueError, match="not a distribution"):
        _ = Recipe("describe", ([1, 2],), {}).value


def test_the_handbooks_example():
    clf = from_densities({1: stats.norm(-1, 1), 2: stats.norm(1, 1)}, [0.6, 0.4])
    assert_allclose(np.exp(clf.predictive([[-0.75]]).log_joint), [[0.232001, 0.034511]], atol=1e-6)
    assert clf.predict([[0.2027], [0.2028], [-1e4]]).tolist() == [1, 2, 1]


@pytest.mark.parametrize(
    ("density", "rows", "expected"),
    [
        (stats.norm(1, 2), LINE, 2 * stats.norm.sf(abs(LINE[:, 0] - 1) / 2)),
        (stats.expon(), LINE, np.exp(-LINE[:, 0])),
        (stats.t(3), LINE, 2 * stats.t(3).sf(LINE[:, 0])),
        (stats.geom(0.3), np.array([[1.0], [2], [5]]), 0.7 ** np.array([0, 1, 4])),
        (stats.uniform(0, 2), LINE, [1, 1, 1, 0]),
    ],
)
def test_typicality_with_one_feature_is_the_tail_area(density, rows, expected):
    result = beside_a_gaussian(density, rows).predictive(rows)
    assert_allclose(result.typicality.sel(label="a"), expected, atol=3e-3)  # The table has 1,024 knots.


@pytest.mark.parametrize("name", ["multivariate_normal", "multivariate_t", "independent"])
def test_typicality_of_members_is_uniform_with_or_without_missing_cells(name):
    density = SAVABLE[name][0]
    rows = density.rvs((4000, 2) if name == "independent" else 4000, random_state=np.random.default_rng(1))
    rows[::2, 0] = np.nan
    chance = beside_a_gaussian(density, rows).predictive(rows).typicality.sel(label="a")
    assert min(stats.kstest(chance[start::2], "uniform").pvalue for start in (0, 1)) > 0.001


def test_missing_cells_are_integrated_out():
    clf = from_densities(
        {name: SAVABLE[name][0] for name in ("independent", "multivariate_normal", "multivariate_t")}, [0.2, 0.3, 0.5]
    )
    marginals = [stats.laplace(1, 2).pdf(2), stats.norm(1).pdf(2), stats.t(3, 1).pdf(2)]
    joint = np.array([0.2, 0.3, 0.5]) * marginals
    assert_allclose(clf.predict_proba([[np.nan, 2], [np.nan, np.nan]]), [joint / joint.sum(), [0.2, 0.3, 0.5]])


def test_a_density_that_cannot_integrate_a_cell_out_names_the_column():
    clf = from_densities({"a": KDE, "b": laplace}, [0.1, 0.9], features=["mass", "span"])
    assert_allclose(clf.predict_proba(pd.DataFrame({"span": [np.nan], "mass": [np.nan]})), [[0.1, 0.9]])
    with pytest.raises(ValueError, match=r"'span'.*class 'a'"):
        clf.predict(pd.DataFrame({"span": [np.nan], "mass": [1.0]}))


def test_bare_functions_decide_but_give_no_random_rows():
    clf = from_densities({"a": lambda x: laplace(x + 2), "b": laplace})
    assert clf.decide([[-1.0], [0.0], [1.0]], reject_cost=0.2).rejected.tolist() == [False, True, False]
    assert clf.predictive(LINE).typicality.isnull().all()
    with pytest.raises(NotImplementedError, match="random rows from class 'a'"):
        clf.model_.fit.simulate(np.array([0]), np.random.default_rng(0))


@pytest.mark.parametrize(
    ("function", "width"),
    [
        (stats.norm(1).logpdf, 1),
        (laplace, 1),
        (stats.multivariate_normal([0, 1, 2]).logpdf, 3),
        (lambda x: -abs(x[:, 0] - x[:, 1]), 2),
    ],
)
def test_the_width_of_a_function_is_found_by_trying_it(function, width):
    assert from_densities({0: function, 1: function}).n_features_in_ == width


def test_functions_of_any_width_get_the_whole_table():
    clf = from_densities({k: lambda x, k=k: stats.norm.logpdf(x, k).sum(axis=1) for k in (0, 1)})
    assert_allclose(clf.predict_proba(np.ones((1, 5)))[0, 1], special.expit(2.5))
    with pytest.warns(UserWarning, match="n_features"):
        bd.bayes_error(clf)


def test_an_uncertain_prior_gives_intervals():
    clf = from_densities({"a": stats.norm(), "b": stats.norm()}, bd.Dirichlet([3, 7]))
    result = clf.predictive([[0.0]]).sel(label="a")
    assert_allclose([result.lower[0], result.upper[0]], stats.beta(3, 7).ppf([0.055, 0.945]), atol=0.03)


def test_a_pole_wins():
    clf = from_densities({"a": stats.gamma(0.5), "b": stats.expon()})
    assert_allclose(clf.predict_proba([[0.0]]), [[1, 0]], atol=1e-12)


@pytest.mark.parametrize(
    ("density", "error", "message"),
    [
        (3.0, TypeError, "class 'a' must be a SciPy distribution"),
        (stats.gamma, TypeError, "its parameters"),
        (stats.multivariate_normal, TypeError, "its parameters"),
        (stats.wishart(3, np.eye(2)), TypeError, "wishart, is of matrices"),
        (stats.uniform_direction(2), TypeError, "with a log density"),
        (stats.gamma([[1], [2]]), ValueError, r"shape \(2, 1\). Flatten"),
        (stats.norm(0, -1), ValueError, "invalid parameters"),
        (stats.multivariate_normal([0, 0]), ValueError, "class 'a' has 2, class 'b' has 1"),
        (lambda x: np.zeros(3), ValueError, "one log density for each row"),
        (lambda x: x * np.nan, ValueError, "gave NaN"),
    ],
)
def test_bad_densities_are_named(density, error, message):
    with pytest.raises(error, match=message):
        from_densities({"a": density, "b": stats.norm()}).predict(LINE)
