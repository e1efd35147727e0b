"""The value of a measurement, against closed forms and sums."""

import numpy as np
import pandas as pd
import pytest
from catalogue import classifier, fish
from scipy import stats

import bayesdecide as bd

MEAN = np.array([1.0, 1.5, 0.9, 1.0])
COVARIANCE = np.array([[1, 0.5, 0.995, 0], [0.5, 1, 0.5, 0.2], [0.995, 0.5, 1, 0], [0, 0.2, 0, 1]])


def gaussians():
    return bd.BayesClassifier.from_densities({k: stats.multivariate_normal(k * MEAN, COVARIANCE) for k in range(2)})


def closed_form(ill, seen, wanted, miss=1.0):
    """The log odds move by a normal whose variance is the gain in squared Mahalanobis distance."""
    before, after = (MEAN[at] @ np.linalg.solve(COVARIANCE[np.ix_(at, at)], MEAN[at]) for at in (seen, seen + wanted))
    gain, odds = np.sqrt(after - before), np.log(miss * ill / (1 - ill))
    later = miss * ill * stats.norm.cdf(-odds / gain - gain / 2) + (1 - ill) * stats.norm.cdf(odds / gain - gain / 2)
    return min(miss * ill, 1 - ill) - later


@pytest.mark.parametrize(("prior", "miss"), [(0.5, 1.0), (0.001, 500.0)])
def test_two_gaussians(prior, miss):
    cases = np.full((4, 4), np.nan)
    cases[:, 0] = -0.5, 0.4, 0.9, 2.5
    options = {"class_prior": [1 - prior, prior], "loss": [[0, 1], [miss, 0]]}
    found = bd.next_measurement(gaussians(), cases, together=True, **options)
    ill = gaussians().predict_proba(cases, class_prior=options["class_prior"])[:, 1]
    assert found["x0"].isna().all()
    for j in (1, 2, 3):
        np.testing.assert_allclose(found[f"x{j}"], [closed_form(p, [0], [j], miss) for p in ill], atol=5e-4)
    # A risk under 1/2 has a spread under 1/4, and there are 1,000 completions.
    together = [closed_form(p, [0], [1, 2, 3], miss) for p in ill]
    np.testing.assert_allclose(found["all_missing"], together, atol=3 * 0.25 / np.sqrt(1000))


def test_two_counts_matter_together_where_neither_does_alone():
    rates = {"well": [0.1, 0.1], "ill": [0.8, 0.8]}
    clf = bd.BayesClassifier.from_densities(
        {k: stats.bernoulli(p) for k, p in rates.items()}, {"well": 0.95, "ill": 0.05}
    )
    found = bd.next_measurement(clf, np.full((1, 2), np.nan), together=True).iloc[0]
    assert found[:2].tolist() == pytest.approx([0, 0], abs=1e-12)
    assert found["all_missing"] == pytest.approx(0.05 * 0.64 - 0.95 * 0.01, rel=0.2)


def test_together_follows_a_class_that_is_not_gaussian():
    """The first cell tells which of two clusters a row is in, and only one of those tells the classes apart."""
    rng = np.random.default_rng(0)
    y, far = np.arange(1200) % 2, np.arange(1200) % 4 > 1
    X = rng.normal(np.column_stack([4 * far, 1.5 * y * far, 1.5 * y * far]))
    clf = classifier(bd.Mixture(2, covariance="diag")).fit(X, y)
    found = bd.next_measurement(clf, [[4.5, np.nan, np.nan], [-0.5, np.nan, np.nan]], together=True)["all_missing"]
    now = clf.decide([[4.5, np.nan, np.nan]])["risk"].item()
    assert found[0] == pytest.approx(now - stats.norm.cdf(-1.5 / np.sqrt(2)), abs=0.035)
    assert found[1] < 0.08


@pytest.fixture(scope="module")
def stocks():
    family = bd.Product([("spots", bd.Counts()), (["length", "mass"], bd.LogScale(bd.Gaussian()))])
    return classifier(family, detection_limits={"mass": 420}).fit(*fish())


@pytest.mark.parametrize(
    ("column", "results"),
    [("colour", ["dark", "pale"]), ("spots", range(60)), ("mass", ["<420", *np.arange(420.5, 1500)])],
)
def test_a_category_a_count_and_a_detection_limit_match_the_sum_over_results(stocks, column, results):
    case = fish()[0][7:8].astype(object).assign(**{"length": 34.5, "mass": "<420", "spots": 8} | {column: None})
    later = pd.concat([case] * len(results)).assign(**{column: list(results)})
    joint = np.exp(stocks.model_.log_density(stocks.model_.schema.read(later))) * stocks.model_.own_prior.mean
    joint /= joint.sum()
    risks = np.minimum(joint.sum(axis=1) - joint.max(axis=1), 0.4 * joint.sum(axis=1))
    expected = min(1 - joint.sum(axis=0).max(), 0.4) - risks.sum()
    assert expected > 0.002
    assert bd.next_measurement(stocks, case, reject_cost=0.4)[column].item() == pytest.approx(expected, abs=1e-3)


def test_the_result_has_the_shape_of_the_table_less_the_costs(stocks):
    X = fish()[0][:3].astype(object)[["colour", "mass", "spots", "length"]].assign(note="")
    X.iloc[0, :2], X.iloc[1, 1] = None, "<450"
    free = bd.next_measurement(stocks, X)
    assert free.index.equals(X.index) and free.columns.equals(X.columns)
    assert free.notna().equals(X.isna())
    paid = bd.next_measurement(stocks, X, costs={"mass": 0.25, "colour": np.inf}, together=True)
    assert paid["mass"].iloc[0] == paid["all_missing"].iloc[0] == free["mass"].iloc[0] - 0.25
    assert paid["colour"].iloc[0] == -np.inf and paid.iloc[1:].isna().all(axis=None)
    for costs, message in (({"weight": 1}, "'weight'"), ({"mass": -1}, "0 or more"), ([1, 2], "2 entries")):
        with pytest.raises(ValueError, match=message):
            bd.next_measurement(stocks, X, costs=costs)


def test_together_allows_for_a_bounded_cell():
    """Against fresh rows that fall within the bound."""
    rng, y = np.random.default_rng(0), np.arange(40_000) % 2
    X = rng.multivariate_normal(np.zeros(3), 0.3 * np.eye(3) + 0.7, len(y)) + np.outer(y, [0, 0.6, 0.6])
    clf = classifier(bd.Gaussian("tied")).fit(X[:4000], y[:4000])
    fresh = pd.DataFrame(X[X[:, 0] < -1]).astype(object)
    fresh[0] = "<-1"
    case = np.array([["<-1", np.nan, np.nan]], object)
    expected = clf.decide(case)["risk"].item() - clf.decide(fresh)["risk"].mean()
    found = bd.next_measurement(clf, case, together=True)["all_missing"].item()
    assert found == pytest.approx(expected, abs=3 * 0.25 / np.sqrt(1000))
