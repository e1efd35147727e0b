"""Likelihood ratios and their validation."""

import numpy as np
import pytest
from catalogue import blobs, classifier
from scipy import special, stats

import bayesdecide as bd

pytestmark = pytest.mark.filterwarnings("ignore:.*ratios lie outside")
NORMALS = {"a": stats.norm(0), "b": stats.norm(2), "c": stats.norm(-1, 3)}


def test_known_densities_give_their_ratio_with_the_others_mixed_by_the_prior():
    clf, x = bd.BayesClassifier.from_densities(NORMALS), np.linspace(-3, 3, 5)
    a, b, c = (density.pdf(x) for density in NORMALS.values())
    found = bd.likelihood_ratio(clf, x[:, None], "a", class_prior={"a": 0.0, "b": 0.75, "c": 0.25})
    for column in ("log10_ratio", "lower", "upper"):
        np.testing.assert_allclose(found[column], np.log10(a / (0.75 * b + 0.25 * c)))
    np.testing.assert_allclose(
        bd.likelihood_ratio(clf, x[:, None], ["a", "c"], "b")["log10_ratio"], np.log10((a + c) / 2 / b)
    )
    for label, against, message in (("d", None, "the classes are"), ("a", ["a", "b"], "different")):
        with pytest.raises(ValueError, match=message):
            bd.likelihood_ratio(clf, x[:, None], label, against)


def test_the_interval_is_that_of_the_probability_at_even_odds():
    X, y = blobs()
    level = 0.8876  # Its tails hold no whole number of draws, where rounding would pick between neighbours.
    clf, even = classifier(bd.Gaussian()).fit(X, y), [0.5, 0.5, 0]
    found, predictive = (
        bd.likelihood_ratio(clf, X[:60:6], 0, 1, ci_prob=level),
        clf.predictive(X[:60:6], class_prior=even, ci_prob=level).sel(label=0),
    )
    for ours, theirs in (("log10_ratio", "probability"), ("lower", "lower"), ("upper", "upper")):
        np.testing.assert_allclose(special.expit(found[ours] * np.log(10)), predictive[theirs], atol=1e-6)


def test_a_ratio_beyond_what_the_rows_could_show_warns():
    clf = classifier(bd.Gaussian()).fit(*blobs((30, 99), gap=8))
    with pytest.warns(UserWarning, match="1 of the 1 ratios lie outside 1/31 to 100"):
        bd.likelihood_ratio(clf, [[8, 0, 0]], 0)
    assert bd.validate_ratios(clf, 0).log10_supported == pytest.approx(np.log10([1 / 31, 100]))


def test_the_cost_of_true_ratios_is_its_integral_and_overstated_ones_cost_more():
    y = np.arange(20_000) % 4 == 0  # Unequal sides count equally.
    X = np.random.default_rng(0).normal(2.0 * y)[:, None]
    true, bold = (
        bd.validate_ratios(
            bd.BayesClassifier.from_densities({False: stats.norm(0, s), True: stats.norm(2, s)}), True, X=X, y=y
        )
        for s in (1, 0.5)
    )
    assert true.cllr == pytest.approx(stats.norm(2, 2).expect(lambda z: np.logaddexp(0, -z) / np.log(2)), abs=0.02)
    assert true.misleading == pytest.approx([stats.norm.cdf(-1)] * 2, abs=0.016)
    assert 0 < true.cllr - true.cllr_min < 0.01
    assert bold.cllr_min == pytest.approx(true.cllr_min) and bold.cllr > true.cllr + 0.3

    # The bound by brute force: the first threshold at which acting on the ratios costs more than never acting.
    first, second = (bold.ratios["log10_ratio"][side].to_numpy() for side in (y, ~y))
    grid = np.arange(0, 4, 0.002)
    costs = [np.mean(first < t) + 10**t * (np.sum(second >= t) + 1) / (len(second) + 1) for t in grid]
    assert bold.log10_supported[1] == pytest.approx(grid[np.argmax(np.array(costs) > 1)], abs=0.003)


def test_repeated_rows_of_few_individuals_support_less():
    rng, person = np.random.default_rng(0), np.arange(20).repeat(10)
    X = (rng.normal(20 * (np.arange(20) % 2))[person] + rng.normal(0, 0.1, 200))[:, None]
    clf = classifier(bd.Gaussian()).fit(X, person % 2, groups=person)
    assert bd.validate_ratios(clf, 1).log10_supported[1] == pytest.approx(np.log10(11))
    assert bd.likelihood_ratio(clf, X[:1], 1).attrs["log10_supported"][1] < np.log10(15)
