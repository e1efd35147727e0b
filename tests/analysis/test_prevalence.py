"""`prevalence` against exact posteriors, and its coverage where the model is wrong."""

from dataclasses import replace

import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesdecide as bd


def draws_of(result):
    return result.posterior["prevalence"].values.reshape(-1, result.posterior.sizes["label"])


def assert_mean(result, truth):
    mcse = az.mcse(result)["prevalence"].values
    assert (np.abs(draws_of(result).mean(axis=0) - truth) <= 4.5 * mcse).all()


@pytest.mark.parametrize("gap", [0.2, 2.0])
def test_two_known_densities_against_a_grid(gap):
    clf = bd.BayesClassifier.from_densities({"a": stats.norm(0), "b": stats.norm(gap)})
    x = np.random.default_rng(0).normal(gap * (np.arange(500) < 150))
    share = np.linspace(0, 1, 2001)[1:-1, None]
    first, second = share * stats.norm.pdf(x), (1 - share) * stats.norm.pdf(x, gap)
    log_posterior = np.log(first + second).sum(axis=1) + stats.beta.logpdf(share[:, 0], 3, 2)
    weights = np.exp(log_posterior - log_posterior.max())
    weights /= weights.sum()
    mean = weights @ share[:, 0]

    result = bd.prevalence(clf, pd.DataFrame(x, index=range(1000, 1500)), prior={"a": 3, "b": 2})
    assert_mean(result, [mean, 1 - mean])
    assert draws_of(result)[:, 0].std() == pytest.approx(np.sqrt(weights @ (share[:, 0] - mean) ** 2), rel=0.1)
    assert az.ess(result)["prevalence"].min() > 500  # However much the classes overlap.
    probability = result.predictions["probability"]
    assert probability.sel(label="a").values == pytest.approx(weights @ (first / (first + second)), abs=0.015)
    assert probability.obs[0] == 1000


def test_separate_classes_give_a_dirichlet():
    clf = bd.BayesClassifier.from_densities({k: stats.uniform(k, 0.9) for k in range(5)})
    counts = np.array([40, 3, 0, 17, 100])
    # A row with nothing measured, and one that no class could give, say nothing.
    x = np.append(np.repeat(np.arange(5) + 0.5, counts), [np.nan, 77.0])
    result = bd.prevalence(clf, x[:, None], prior=1)
    assert_mean(result, stats.dirichlet(counts + 1).mean())
    assert draws_of(result).var(axis=0) == pytest.approx(stats.dirichlet(counts + 1).var(), rel=0.3)
    assert result.predictions["probability"].sum("label").values == pytest.approx(1)
    assert_mean(bd.prevalence(clf, np.empty((0, 1))), 0.2)
    assert not draws_of(bd.prevalence(clf, x[:, None], prior=[1, 1, 0, 1, 1]))[:, 2].any()
    with pytest.warns(UserWarning, match="unlike every known class"):
        assert (draws_of(bd.prevalence(clf, x[:, None], prior=[0, 0, 0, 0, 1]))[:, 4] == 1).all()


def skewed(labels, rng):
    return rng.lognormal(0.9 * labels[:, None], 1.0, (len(labels), 2))


def normal(labels, rng):
    return rng.normal(1.5 * labels[:, None], 1.0, (len(labels), 2))


@pytest.mark.parametrize(
    ("family", "rows", "method"),
    [
        (bd.Gaussian(), skewed, "auto"),
        (bd.Stack([bd.Gaussian(), bd.Gaussian("tied")]), skewed, "auto"),
        (bd.Gaussian(), normal, "model"),
    ],
    ids=["wrong model", "stack", "true model"],
)
def test_intervals_cover_where_counting_does_not(family, rows, method):
    rng, y, repeats = np.random.default_rng(0), np.arange(200) % 2, 50
    covered, counted = [], []
    for seed in range(repeats):
        clf = bd.BayesClassifier(family, draws=100, chains=1, random_state=seed).fit(rows(y, rng), y)
        share = rng.uniform()
        X = rows(rng.binomial(1, share, 600), rng)
        lower, upper = np.quantile(draws_of(bd.prevalence(clf, X, method=method))[:, 1], [0.055, 0.945])
        covered.append(lower < share < upper)
        lower, upper = stats.binomtest(int(clf.predict(X).sum()), len(X)).proportion_ci(0.89, "wilson")
        counted.append(lower < share < upper)
    assert np.mean(covered) > 0.89 - 4 * np.sqrt(0.89 * 0.11 / repeats)
    assert np.mean(counted) < 0.5


def test_repeated_measures_are_not_extra_evidence():
    rng, y, patients = np.random.default_rng(0), np.arange(60) % 2, np.repeat(np.arange(60), 10)
    X, X_new = normal(y, rng), normal(np.arange(5000) % 2, rng)
    clf = bd.BayesClassifier(bd.Gaussian(), random_state=0)
    visits = rng.normal(X[patients], 0.01)
    grouped = draws_of(bd.prevalence(clf.fit(visits, y[patients], groups=patients), X_new))
    pretended = draws_of(bd.prevalence(clf.fit(visits, y[patients]), X_new))
    assert grouped[:, 0].std() > 2 * pretended[:, 0].std()


def test_labelled_rows_correct_wrong_densities():
    rng, y = np.random.default_rng(0), np.arange(4000) % 2
    clf = bd.BayesClassifier.from_densities({k: stats.norm(k - 1) for k in (0, 1)})
    X = normal(np.arange(4000) < 800, rng)[:, :1]
    with pytest.raises(ValueError, match=r"train=\(X, y\)"):
        bd.prevalence(clf, X, method="held_out")
    shares = draws_of(bd.prevalence(clf, X, train=(normal(y, rng)[:, :1], y)))[:, 1]
    assert abs(shares.mean() - 0.2) < 4 * shares.std() < 0.15


def test_a_model_without_its_rows_warns_that_it_trusts_itself():
    y = np.arange(100) % 2
    X = normal(y, np.random.default_rng(0))
    clf = bd.BayesClassifier(bd.Gaussian(), draws=20, random_state=0).fit(X, y)
    expected = draws_of(bd.prevalence(clf, X))
    clf.model_ = replace(clf.model_, sample=None)
    with pytest.warns(UserWarning, match="too narrow"):
        assert bd.prevalence(clf, X).posterior.attrs["method"] == "model"
    assert (draws_of(bd.prevalence(clf, X, train=(X, y))) == expected).all()


def test_a_learned_concentration_against_quadrature():
    counts = np.array([60, 3, 1, *[0] * 9])
    clf = bd.BayesClassifier.from_densities({k: stats.uniform(k, 0.9) for k in range(12)})
    result = bd.prevalence(clf, np.repeat(np.arange(12) + 0.5, counts)[:, None])
    scores = np.linspace(-4, 4, 401)
    alpha = np.exp(0.6 * np.log(12 / 2) * scores)
    weights = stats.norm.pdf(scores) * [stats.dirichlet_multinomial.pmf(counts, [a] * 12, 64) for a in alpha]
    assert_mean(result, weights / weights.sum() @ ((counts + alpha[:, None]) / (64 + 12 * alpha[:, None])))


@pytest.fixture(scope="module")
def stocks():
    """A classifier of 30 overlapping classes, and a function that gives their rows."""
    rng = np.random.default_rng(0)
    means, y = rng.normal(0, 1.3, (30, 6)), np.arange(1500) % 30
    return bd.BayesClassifier(bd.Gaussian("tied"), draws=200, random_state=0).fit(rng.normal(means[y]), y), means


@pytest.mark.parametrize("present", [1, 3, 30])
def test_sparse_and_even_mixtures_of_many_classes(stocks, present):
    (clf, means), rng = stocks, np.random.default_rng(present)
    truth = (np.arange(30) < present) / present
    X = rng.normal(means[rng.choice(30, 150, p=truth)])
    result = bd.prevalence(clf, X)
    draws = draws_of(result)
    assert az.rhat(result)["prevalence"].max() < 1.05
    assert (np.abs(draws.mean(axis=0) - truth) < 4 * draws.std(axis=0) + 1e-3).all()
    counted = np.bincount(clf.predict(X), minlength=30) / len(X)
    assert np.abs(draws.mean(axis=0) - truth).sum() < np.abs(counted - truth).sum()
    assert result.posterior["unknown_share"].mean() < 0.02


def test_merged_shares_are_sums_of_the_classes_own(stocks):
    clf, means = stocks
    merged, X = clf.merged({"few": range(3), "many": range(3, 30)}), np.random.default_rng(0).normal(means[:20])
    fine, result = bd.prevalence(clf, X), bd.prevalence(merged, X)
    assert draws_of(result)[:, 0] == pytest.approx(draws_of(fine)[:, :3].sum(axis=1))
    assert result.predictions["probability"].sum("label").values == pytest.approx(1)
    assert_mean(bd.prevalence(merged, X[:0], prior={"few": 3, "many": 1}), [0.75, 0.25])
    assert_mean(bd.prevalence(merged, X[:0], prior=[1] * 30), [0.1, 0.9])


@pytest.mark.parametrize("loaded", [False, True])
@pytest.mark.parametrize(("in_training", "in_new"), [(0, 0.5), (0.5, 0), (0.5, 0.5)])
def test_missing_cells_do_not_shift_the_shares(in_training, in_new, loaded):
    rng = np.random.default_rng(0)

    def rows(labels, missing):
        X = rng.normal(labels[:, None] * [3, 0.5])
        X[rng.random(len(X)) < missing, 0] = np.nan
        return X

    y, stack = np.arange(2000) % 2, bd.Stack([bd.Gaussian(), bd.Gaussian("diag")])
    clf = bd.BayesClassifier(stack, draws=50, random_state=0).fit(rows(y, in_training), y)
    clf.model_ = clf.model_.without_rows() if loaded else clf.model_
    shares = draws_of(bd.prevalence(clf, rows(1 * (np.arange(5000) < 500), in_new)))[:, 1]
    assert abs(shares.mean() - 0.1) < 4 * shares.std() < 0.07


@pytest.mark.parametrize("method", ["held_out", "calibrated", "model"])
def test_an_absent_class_is_set_apart(method):
    rng, y = np.random.default_rng(0), np.arange(600) % 2
    clf = bd.BayesClassifier(bd.Gaussian(), draws=100, random_state=0).fit(normal(y, rng), y)
    with pytest.warns(UserWarning, match="unlike every known class"):
        result = bd.prevalence(clf, normal(np.repeat([0, 1, 5], [560, 140, 300]), rng), method=method)
    unknown, shares = result.posterior["unknown_share"], draws_of(result)[:, 1]
    assert abs(unknown.mean() - 0.3) < 4 * unknown.std() < 0.1
    assert abs(shares.mean() - 0.2) < 4 * shares.std() < 0.15
    assert result.predictions["unknown"][700:].min() > 0.9 and result.predictions["unknown"][:700].mean() < 0.02


@pytest.mark.filterwarnings("error:.*unlike every known class")
def test_tails_that_the_model_misses_are_no_unknown_class():
    rng, y = np.random.default_rng(0), np.arange(2000) % 2
    clf = bd.BayesClassifier(bd.Gaussian(), draws=50, random_state=0).fit(skewed(y, rng) ** 2, y)
    assert bd.prevalence(clf, skewed(np.ones(5000), rng) ** 2).posterior["unknown_share"].mean() < 0.01


def test_calibration_corrects_a_wrong_model_on_any_number_of_rows():
    rng, y = np.random.default_rng(0), np.arange(3000) % 2
    clf = bd.BayesClassifier(bd.Gaussian(), draws=50, random_state=0).fit(skewed(y, rng), y)
    X = skewed(1 * (np.arange(70_000) < 56_000), rng)
    shares = draws_of(bd.prevalence(clf, X, method="calibrated"))[:, 1]
    assert abs(shares.mean() - 0.8) < 4 * shares.std() < abs(clf.predict(X).mean() - 0.8) / 2
