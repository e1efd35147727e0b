"""`bayes_error` for known densities, against closed forms and SciPy."""

import numpy as np
import pytest
from scipy import integrate, optimize, stats

import bayesdecide as bd

Phi = stats.norm.cdf


def known(*densities, prior="uniform", **options):
    return bd.BayesClassifier.from_densities(dict(enumerate(densities)), prior, **options)


def bare(distribution):
    log_density = getattr(distribution, "logpdf", None) or distribution.logpmf
    return lambda rows: log_density(rows[:, 0])


@pytest.fixture
def handbook():
    return known(stats.norm(-1), stats.norm(1), prior=[0.6, 0.4])


def test_the_handbooks_example(handbook):
    result = bd.bayes_error(handbook)
    assert result.bayes_error.dims == ("chain", "draw")
    assert result.bayes_error.item() == pytest.approx(0.153783, abs=1e-6)
    assert result.rule_error.item() == pytest.approx(0.153783, abs=1e-6)
    assert result.class_bayes_error.values.ravel() == pytest.approx([0.114540, 0.212648], abs=1e-6)
    assert result.region_upper.values == pytest.approx([np.log(1.5) / 2, np.inf], abs=1e-10)
    assert list(result.region_decision.values) == [0, 1]
    assert "cv_error" not in result
    assert bd.bayes_error(handbook, class_prior="uniform").bayes_error.item() == pytest.approx(Phi(-1))


def test_a_class_with_two_regions():
    result = bd.bayes_error(known(stats.norm(0, 1), stats.norm(0, 0.4**0.5), prior=[0.4, 0.6]))
    assert result.bayes_error.item() == pytest.approx(0.34055926, abs=1e-7)
    assert result.class_bayes_error.values.ravel() == pytest.approx([0.71676058, 0.089758371], abs=1e-7)
    assert result.region_lower.values[1:] == pytest.approx([-1.0730707, 1.0730707], abs=1e-7)
    assert list(result.region_decision.values) == [0, 1, 0]


def overlap(first, second, brackets):
    """Half the mass of the smaller density, from the crossings and the distribution functions."""
    cuts = [optimize.brentq(lambda x: first.logpdf(x) - second.logpdf(x), *ends) for ends in brackets]
    masses = [np.diff([0, *density.cdf(cuts), 1]) for density in (first, second)]
    return np.minimum(*masses).sum() / 2


CONTINUOUS = {
    "Cauchy": (stats.cauchy(-1), stats.cauchy(1), 0.25),
    "tails without a mean": (stats.t(0.3, -1), stats.t(0.3, 1), stats.t(0.3).cdf(-1)),
    "uniform": (stats.uniform(0, 2), stats.uniform(1.5, 4), 0.0625),
    "apart": (stats.uniform(0, 1), stats.uniform(1000, 1), 0.0),
    "poles": (stats.beta(0.2, 1), stats.beta(1, 0.2), 1 - 0.5**0.2),
    "gamma": (stats.gamma(0.3), stats.gamma(3), overlap(stats.gamma(0.3), stats.gamma(3), [(0.1, 5)])),
    "tiny": (stats.norm(1e-9, 1e-9), stats.norm(3e-9, 1e-9), Phi(-1)),
    "offset": (stats.norm(1e9), stats.norm(1e9 + 2), Phi(-1)),
    "narrow within wide": (
        stats.norm(0, 100),
        stats.norm(30, 1e-3),
        overlap(stats.norm(0, 100), stats.norm(30, 1e-3), [(29, 30), (30, 31)]),
    ),
    "identical": (stats.norm(), stats.t(np.inf), 0.5),
}


@pytest.mark.parametrize("wrap", [lambda density: density, bare], ids=["distribution", "function"])
@pytest.mark.parametrize("case", CONTINUOUS)
def test_any_continuous_densities(case, wrap):
    first, second, truth = CONTINUOUS[case]
    result = bd.bayes_error(known(wrap(first), wrap(second), n_features=1))
    assert result.method == "quadrature"
    assert result.bayes_error.item() == pytest.approx(truth, abs=1e-6)
    assert result.rule_error.item() == pytest.approx(truth, abs=1e-6)


@pytest.mark.parametrize("main", [stats.norm(), stats.cauchy()], ids=["light", "heavy"])
def test_a_narrow_far_component_is_found(main):
    def mixed(weight):
        far = stats.norm(1234.5, 0.002)
        return lambda rows: np.log((1 - weight) * main.pdf(rows[:, 0]) + weight * far.pdf(rows[:, 0]))

    result = bd.bayes_error(known(mixed(0.01), mixed(0.03), n_features=1))
    assert result.bayes_error.item() == pytest.approx((0.97 + 0.01) / 2, abs=1e-6)


def test_a_peak_that_no_search_finds_is_asked_for():
    clf = known(bare(stats.norm()), bare(stats.uniform(123456789.0, 1)), n_features=1)
    with pytest.raises(ValueError, match=r"integrates to 0 .*points="):
        bd.bayes_error(clf, discrete=False)
    assert bd.bayes_error(clf, points=[123456789.5]).bayes_error.item() == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("wrap", [lambda density: density, bare], ids=["distribution", "function"])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        (stats.poisson(2), stats.poisson(5)),
        (stats.poisson(50_000), stats.poisson(50_300)),
        (stats.binom(10, 0.3), stats.geom(0.1)),
        (stats.yulesimon(1.0), stats.yulesimon(2.0)),
    ],
)
def test_discrete_densities_are_summed(first, second, wrap):
    values = np.arange(100_000)
    truth = np.minimum(0.3 * first.pmf(values), 0.7 * second.pmf(values)).sum()
    result = bd.bayes_error(known(wrap(first), wrap(second), prior=[0.3, 0.7], n_features=1))
    assert result.method == "summation"
    assert result.bayes_error.item() == pytest.approx(truth, abs=1e-6)


def test_a_gap_between_classes_has_its_boundary():
    result = bd.bayes_error(known(stats.norm(0), stats.norm(200)))
    assert result.region_upper.values == pytest.approx([100, np.inf])


def test_reject_option_in_closed_form():
    edge = np.log(9) / 2
    error, rejected = Phi(-1 - edge), Phi(edge - 1) - Phi(-edge - 1)
    line = known(stats.norm(-1), stats.norm(1))
    plane = known(stats.multivariate_normal([-1, 5]), stats.multivariate_normal([1, 5]))
    for clf, method in ((plane, "closed form"), (line, "quadrature")):
        result = bd.bayes_error(clf, reject_cost=0.1)
        assert result.method == method
        for names in (("bayes_error", "reject_rate", "risk"), ("rule_error", "rule_reject_rate", "rule_risk")):
            found = [result[name].item() for name in names]
            assert found == pytest.approx([error, rejected, error + 0.1 * rejected], abs=1e-7)
    assert list(result.region_decision.values) == [0, "don't know", 1]


def test_a_loss_table_with_another_action(handbook):
    loss = {0: {1: 1, "retest": 0.3}, 1: {0: 5, "retest": 0.4}}

    def least(x):
        joint = np.array([0.6 * stats.norm.pdf(x, -1), 0.4 * stats.norm.pdf(x, 1)])
        return (joint @ [[0, 1, 0.3], [5, 0, 0.4]]).min()

    truth = integrate.quad(least, -10, 10, limit=200, epsabs=1e-9)[0]
    covariance = [[1, 0], [0, 3]]
    plane = known(*(stats.multivariate_normal([m, 0], covariance) for m in (-1, 1)), prior=[0.6, 0.4])
    for clf in (handbook, plane):
        assert bd.bayes_error(clf, loss=loss).risk.item() == pytest.approx(truth, abs=1e-6)


def test_monte_carlo_error_is_stated_truly():
    # |x|² is exponential in each class, and the densities cross where it is 8 ln(4) / 3.
    cut = 8 * np.log(4) / 3
    by_class = np.array([np.exp(-cut / 2), 1 - np.exp(-cut / 8)])
    densities = [stats.multivariate_normal([0, 0], scale) for scale in (1, 4)]
    results = [bd.bayes_error(known(*densities, random_state=seed), rows=2000) for seed in range(100)]
    assert results[0].method == "Monte Carlo"
    for name, truth in (("bayes_error", by_class.mean()), ("class_bayes_error", by_class)):
        scores = np.array([((r[name] - truth) / r[f"{name}_mcse"]).values.ravel() for r in results])
        assert np.abs(scores.mean(axis=0)).max() < 0.4
        assert scores.std(axis=0) == pytest.approx(1, abs=0.28)


def test_an_uncertain_class_prior_gives_a_posterior(handbook):
    result = bd.bayes_error(handbook, class_prior=bd.Dirichlet([6, 4]))
    shares = stats.beta(6, 4).rvs(100_000, random_state=0)
    cut = np.log(shares / (1 - shares)) / 2
    truth = shares * Phi(-1 - cut) + (1 - shares) * Phi(cut - 1)
    assert float(result.bayes_error.mean()) == pytest.approx(truth.mean(), abs=4 * truth.std() / 20)
    assert (result.rule_error >= result.bayes_error - 1e-9).all()


def test_a_class_ruled_out(handbook):
    result = bd.bayes_error(handbook, class_prior=[1, 0])
    assert result.bayes_error.item() == 0
    assert result.class_bayes_error.values.ravel() == pytest.approx([0, 1])


def test_refusals():
    with pytest.raises(NotImplementedError, match="random rows"):
        bd.bayes_error(known(*[lambda rows: -(rows**2).sum(axis=1)] * 2, n_features=2))
    with pytest.raises(ValueError, match="normalised"):
        bd.bayes_error(known(lambda rows: -(rows[:, 0] ** 2), stats.norm()))
    with pytest.raises(ValueError, match="rows must be a positive"):
        bd.bayes_error(known(stats.norm(), stats.norm(1)), rows=0)
