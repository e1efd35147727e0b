"""Tables on which a classifier could be confidently wrong while its own checks pass. Fresh rows are the judge."""

import numpy as np
import pandas as pd
import pytest
from catalogue import blobs, classifier, fish
from scipy import special
from sklearn.metrics import log_loss

import bayesdecide as bd

STACK = bd.Stack({"tied": bd.Gaussian("tied"), "full": bd.Gaussian(), "clusters": bd.Mixture(8, covariance="tied")})
SINGLE = [bd.Gaussian(), bd.Gaussian("diag"), bd.StudentT(), bd.Mixture(2), bd.Unskewed(bd.Gaussian("tied"))]


def noise(rows, seed, d=5):
    return np.random.default_rng(seed).normal(size=(rows, d)), np.arange(rows) % 2


def test_five_rows_a_class_give_few_confident_errors():
    """The classes overlap so much that hardly any case can be called at a reject cost of 0.1."""
    wrong, losses = [], []
    for seed in range(8):
        clf, (X, y) = classifier(None).fit(*blobs((5, 5), 10, seed, 1.0)), blobs((200, 200), 10, 100 + seed, 1.0)
        decided = clf.decide(X, reject_cost=0.1)
        wrong.append(((decided["most_probable"] != y) & ~decided["rejected"]).mean())
        losses.append(log_loss(y, clf.predict_proba(X)))
    assert np.mean(wrong) < 0.03
    assert np.mean(losses) < np.log(2) + 0.1


@pytest.mark.parametrize("family", [*SINGLE, STACK], ids=repr)
def test_a_class_is_not_judged_on_columns_that_it_lacks(family):
    (X, y), (new, truth) = blobs((60, 60, 60), 6), blobs((300, 300, 300), 6, seed=1)
    holed = X.copy()
    holed[y == 0, 3:5], holed[y == 1, 5] = np.nan, np.nan
    clf, without = classifier(family).fit(holed, y), classifier(family).fit(X[:, :3], y)
    assert log_loss(truth, clf.predict_proba(new)) < log_loss(truth, without.predict_proba(new[:, :3])) + 0.05
    assert "Class 0 lacks 'x3', 'x4'" in clf.describe()
    result = clf.predictive(new[::30], ci_prob=0.98)
    assert ((result["lower"] <= result["probability"]) & (result["probability"] <= result["upper"])).mean() > 0.9


def test_a_small_complete_class_lacks_nothing():
    assert "lacks" not in classifier(bd.Gaussian()).fit(*blobs((60, 60, 2))).describe()


@pytest.mark.parametrize("family", [bd.Gaussian(), STACK], ids=repr)
def test_rows_entered_twice_count_once(family):
    X, y = noise(60, 0)
    once, twice = classifier(family).fit(X, y), classifier(family).fit(np.r_[X, X], np.r_[y, y])
    np.testing.assert_allclose(twice.predict_proba(X + 1), once.predict_proba(X + 1), atol=0.02)
    result = bd.evaluate(twice)
    assert result.error > 0.5 - 3 * np.sqrt(0.25 / 60)
    assert result.error_se == pytest.approx(bd.evaluate(once).error_se, rel=0.1)


def test_rows_of_a_few_categories_must_repeat_and_all_count():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.choice(["a", "b", "c"], (600, 4), p=[0.7, 0.2, 0.1]))
    assert classifier(bd.Categorical()).fit(X, rng.integers(2, size=600)).model_.census.copies == 0


def test_near_twins_without_groups_are_noticed():
    X, y = noise(40, 0)
    patient = np.arange(120) % 40
    visits = X[patient] + np.random.default_rng(1).normal(0, 0.02, (120, 5))
    for groups, verdict in ((None, "warn"), (patient, "pass")):
        clf = classifier(bd.Gaussian()).fit(visits, y[patient], groups=groups)
        assert bd.diagnose(clf).named("near-twins").verdict == verdict


def test_a_stack_is_not_scored_on_the_rows_that_set_its_weights():
    stack = bd.Stack([bd.Screened(bd.Gaussian(kind), keep) for kind in ("tied", "full") for keep in (1, 2, 5)], cv=4)
    errors = [bd.evaluate(classifier(stack).fit(*noise(20, seed))).error for seed in range(20)]
    assert np.mean(errors) > 0.5 - 3 * np.std(errors) / np.sqrt(len(errors))


@pytest.mark.parametrize("family", [bd.Gaussian(), STACK], ids=repr)
def test_a_loaded_model_tells_its_training_rows_from_a_test_set(family, tmp_path):
    (X, y), (new, _) = blobs((30, 30), 12, gap=1), blobs((30, 30), 12, seed=1, gap=1)
    clf = classifier(family).fit(X, y)
    clf.save(tmp_path / "model.nc")
    order = np.random.default_rng(0).permutation(60)
    for one in (clf, bd.load(tmp_path / "model.nc")):
        assert bd.evaluate(one, -new, y).error == pytest.approx((clf.predict(-new) != y).mean())
        assert bd.evaluate(one, X[order], y[order]).error == pytest.approx(bd.evaluate(clf).error)


def clustered(rng, groups, size, by_site):
    """Classes at ±0.5, with half of the variance between groups. A patient has one class, and a site has both."""
    group = np.arange(groups).repeat(size)
    y = np.arange(len(group)) % 2 if by_site else group % 2
    x = y - 0.5 + np.sqrt(0.5) * (rng.normal(size=groups)[group] + rng.normal(size=len(group)))
    return x[:, None], y, group


@pytest.mark.parametrize("by_site", [False, True], ids=["patients", "sites"])
def test_intervals_cover_when_rows_come_in_groups(by_site):
    rng, repeats, covered = np.random.default_rng(0), 100, []
    for _ in range(repeats):
        X, y, groups = clustered(rng, 20, 10, by_site)
        fits = (classifier(bd.Gaussian("tied"), class_prior="uniform").fit(X, y, groups=g) for g in (groups, None))
        results = [clf.predictive([[0.3]]).isel(obs=0, label=1) for clf in fits]
        covered.append([bool(result["lower"] < special.expit(0.3) < result["upper"]) for result in results])
    grouped, pretended = np.mean(covered, axis=0)
    assert grouped > 0.89 - 3 * np.sqrt(0.89 * 0.11 / repeats)
    assert pretended < 0.7


def test_the_class_prior_counts_patients():
    X, y, patients = clustered(np.random.default_rng(0), 20, 10, by_site=False)
    shares = classifier(bd.Gaussian(), draws=1000).fit(X, y, groups=patients).idata_["posterior"]["class_prior"]
    assert shares.std() == pytest.approx(np.sqrt(0.25 / 23), rel=0.05)


@pytest.mark.parametrize("family", [*SINGLE, bd.Screened(keep=1), None], ids=repr)
def test_cases_like_no_class_are_rejected_and_ordinary_ones_are_not(family):
    (X, y), (new, truth) = fish(30), fish(2000, seed=1)
    clf = classifier(family).fit(X, y)
    assert (clf.decide(new, reject_cost=0.9)["reason"] == "atypical").mean() <= 0.01
    for odd in (new.assign(mass=new["mass"] * 1000), new.assign(spots=-999), new.assign(length=new["length"] * 100)):
        assert (clf.decide(odd[:50], reject_cost=0.1)["reason"] == "atypical").all()
    assert bd.evaluate(clf, odd[:50], truth[:50], reject_cost=0.1).reject_rate == 1
    assert not (clf.decide(odd[:50], reject_cost=0.1, min_typicality=0)["reason"] == "atypical").any()
