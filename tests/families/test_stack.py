import numpy as np
import pandas as pd
import pytest
from catalogue import blobs, classifier
from scipy import optimize, special
from sklearn.datasets import make_moons
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, ShuffleSplit

import bayesdecide as bd
from bayesdecide.stacking.weights import Votes


def moons(rows, seed):
    return make_moons(rows, noise=0.3, random_state=seed)


@pytest.fixture(scope="module")
def default():
    return classifier(None).fit(*moons(600, 0))


def test_probabilities_are_the_weighted_mean_of_the_members(default):
    new = moons(50, 1)[0]
    expected = sum(default.weights_[name] * member.predict_proba(new) for name, member in default.members_.items())
    np.testing.assert_allclose(default.predict_proba(new), expected)
    assert default.weights_.is_monotonic_decreasing
    assert default.weights_.sum() == pytest.approx(1)
    assert all(name in default.describe() for name in default.members_)


def test_its_trace_holds_the_weights_and_the_describing_model(default):
    tree = default.idata_
    assert {"weight", "class_prior", "mu"} <= set(tree["posterior"].data_vars)
    np.testing.assert_allclose(tree["posterior"]["weight"].mean(["chain", "draw"]), default.weights_)
    assert {"log_likelihood", *default.members_} <= set(tree.children)
    assert repr(tree.attrs["describing_model"]) in default.describe()
    assert not hasattr(classifier(bd.Gaussian()).fit(*blobs()), "members_")


def test_the_default_finds_curved_classes_and_keeps_its_promises(default):
    X, y = moons(4000, 1)
    linear = LinearDiscriminantAnalysis().fit(*moons(600, 0))
    assert log_loss(y, default.predict_proba(X)) < 0.75 * log_loss(y, linear.predict_proba(X))
    decided = default.decide(X, reject_cost=0.1)
    assert (decided["most_probable"] != y)[~decided["rejected"]].mean() < 0.1
    typical = default.model_.typicality(default.model_.schema.read(X))[np.arange(len(y)), y]
    assert (typical < 0.05).mean() == pytest.approx(0.05, abs=3.5 * np.sqrt(0.05 * 0.95 * (1 / 600 + 1 / 4000)))


def test_it_stays_calibrated_under_a_rare_class(default):
    X, y = moons(40_000, 2)
    kept = (y == 0) | (np.random.default_rng(0).random(len(y)) < 1 / 19)
    probability, truth = default.predict_proba(X[kept], class_prior=[0.95, 0.05])[:, 1], y[kept]
    for low, high in ((0, 0.05), (0.05, 0.5), (0.5, 1)):
        inside = (low <= probability) & (probability < high)
        assert special.logit(truth[inside].mean()) == pytest.approx(special.logit(probability[inside].mean()), abs=0.7)


def test_a_few_wrong_labels_put_a_floor_under_the_probabilities():
    X, y = blobs((200, 200), gap=8)
    y[::40] = 1 - y[::40]
    new, truth = blobs((100, 100), gap=8, seed=1)
    doubt = classifier(None).fit(X, y).predict_proba(new)[np.arange(200), 1 - truth]
    assert np.median(doubt) == pytest.approx(1 / 40, rel=0.3)
    assert doubt.min() > 1e-3


def votes(*chances, prior=0.1):
    return Votes(np.array(chances), np.ones(len(chances[0])), np.full(len(chances), prior))


def test_a_light_member_stays_only_if_it_saves_log_loss():
    sure, hedged = np.full(1000, 0.999), np.full(1000, 0.5)
    sure[:3] = 1e-12
    assert votes(sure, hedged).choose()[1] == pytest.approx(0.006, rel=0.3)
    sure[:3] = 1e-3
    assert votes(sure, hedged).choose()[1] == 0


def test_many_rows_give_the_weights_that_maximise_the_held_out_likelihood():
    chance = np.random.default_rng(0).beta([2, 1, 0.7, 1], [2, 1, 0.7, 30], (2000, 4))
    best = optimize.minimize(lambda free: -np.log(chance @ special.softmax(free)).mean(), np.zeros(4))
    weights = votes(*chance.T).choose()
    assert weights[3] == 0
    assert -np.log(chance @ weights).mean() == pytest.approx(best.fun, abs=1e-4)


@pytest.mark.parametrize("prior", [0.05, 1.0])
def test_the_weights_follow_their_posterior_on_a_few_rows(prior):
    rng = np.random.default_rng(0)
    chance = rng.beta([[3], [1], [2]], 1.5, (3, 12))
    proposals = rng.dirichlet(np.full(3, prior), 400_000)
    expected = np.average(proposals, axis=0, weights=(proposals @ chance).prod(axis=1))
    draws = votes(*chance, prior=prior).draws(np.arange(3), 20_000)
    error = draws.reshape(40, -1, 3).mean(axis=1).std(axis=0) / np.sqrt(40)
    assert (np.abs(draws.mean(axis=0) - expected) < 4 * error + 0.002).all()


def test_memorising_a_patient_earns_nothing():
    rng = np.random.default_rng(0)
    patient = np.repeat(range(24), 8)
    X, y = rng.normal(size=(24, 4))[patient] + rng.normal(0, 0.05, (192, 4)), patient % 2
    stack = bd.Stack({"plain": bd.Gaussian("tied"), "memory": bd.Mixture(24, covariance="tied")})
    assert classifier(stack).fit(X, y).weights_["memory"] > 0.9
    grouped = classifier(stack).fit(X, y, groups=patient)
    assert bd.evaluate(grouped).error > 0.25
    assert "by group" in grouped.describe()
    with pytest.raises(ValueError, match="splits a group"):
        classifier(bd.Stack([bd.Gaussian()], cv=KFold(5))).fit(X, y, groups=patient)


def test_a_few_telling_columns_are_found_among_many():
    def table(rows, seed):
        X, y = blobs((rows, rows), d=500, seed=seed, gap=0)
        X[:, [7, 300]] += 2 * y[:, None]
        return X, y

    clf, (new, truth) = classifier(None).fit(*table(40, 0)), table(300, 1)
    assert log_loss(truth, clf.predict_proba(new)) < 0.35  # The Bayes rule has 0.2, and naive Bayes over 0.6.
    new[0, 100] = 1000
    assert clf.decide(new[:1])["typicality"].item() < 1e-3


def test_repeated_categories_are_not_counted_twice():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=1200)
    sign = np.where(rng.random(1200) < 0.75, y, 1 - y)
    X = pd.DataFrame({f"copy {j}": np.where(sign ^ (rng.random(1200) < 0.02), "yes", "no") for j in range(6)})
    for family in (None, bd.Indicators(bd.Gaussian("tied"))):
        assert log_loss(y[400:], classifier(family).fit(X[:400], y[:400]).predict_proba(X[400:])) < 0.65


@pytest.mark.parametrize(
    ("stack", "message"),
    [
        (bd.Stack([]), "one or more families"),
        (bd.Stack([bd.Gaussian()], cv=1), "at least 2"),
        (bd.Stack([bd.Gaussian()], cv=ShuffleSplit(2)), "exactly once"),
        (bd.Stack([bd.Stack([bd.Gaussian()])]), "member of another"),
        (bd.Product([(0, bd.Stack([bd.Gaussian()]))]), "cannot be a part"),
    ],
)
def test_a_bad_stack_is_named(stack, message):
    with pytest.raises(ValueError, match=message):
        classifier(stack).fit(*blobs())
