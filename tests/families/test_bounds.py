"""Cells that are bounds, ordered levels, and labels that are missing or one of several."""

import numpy as np
import pandas as pd
import pytest
from catalogue import blobs, classifier
from scipy import integrate
from sklearn.metrics import log_loss

import bayesdecide as bd

FAMILIES = {
    "full": bd.Gaussian(),
    "diag": bd.Gaussian("diag"),
    "spherical": bd.Gaussian("spherical"),
    "student": bd.StudentT(),
    "student-diag": bd.StudentT("diag"),
    "mixture": bd.Mixture(2),
    "log": bd.LogScale(),
    "unskewed": bd.Unskewed(bd.Gaussian("tied")),
    "product": bd.Product([("a", bd.LogScale())]),
    "screened": bd.Screened(keep=2),
    "default": None,
}
pytestmark = pytest.mark.filterwarnings("ignore:.*rows are unlabelled")


def markers(rows, seed):
    """Three correlated concentrations."""
    rng, y = np.random.default_rng(seed), np.arange(rows) % 2
    logs = 0.4 * (rng.normal(size=(rows, 3)) + rng.normal(size=(rows, 1))) + 0.6 * y[:, None] * [1, 1, 0]
    return pd.DataFrame(np.exp(logs), columns=list("abc")), y


def censored(X, limit):
    return X.astype(object).mask(X.lt(limit), f"<{limit}")


def joint(clf, rows):
    return np.exp(clf.model_.log_density(clf.model_.schema.read(rows)))


@pytest.mark.parametrize("name", ["full", "diag", "spherical", "log", "unskewed"])
@pytest.mark.parametrize(("cell", "limits"), [("<0.8", (0, 0.8)), (">2", (2, np.inf)), (pd.Interval(1, 1.5), (1, 1.5))])
def test_one_bound_is_the_integral_of_the_density(name, cell, limits):
    clf = classifier(FAMILIES[name]).fit(*markers(40, 0))
    limits = (limits[0] or (1e-9 if name == "log" else -np.inf), limits[1])

    def density(a):
        return joint(clf, pd.DataFrame({"a": [a], "b": 1.3, "c": np.nan}))[0]

    found = joint(clf, pd.DataFrame({"a": [cell], "b": 1.3, "c": np.nan}))[0]
    np.testing.assert_allclose(found, integrate.quad_vec(density, *limits, epsrel=1e-8)[0], rtol=1e-6)


@pytest.mark.parametrize("name", ["full", "student", "log"])
def test_several_bounds_agree_with_simulation_within_their_stated_error(name):
    clf, rng, count = classifier(FAMILIES[name]).fit(*markers(40, 0)), np.random.default_rng(0), 400_000
    hits = [(clf.model_.fit.simulate(np.full(count, k), rng) < [0.9, 1.2, 1.0]).all(axis=1).sum() for k in (0, 1)]
    expected = hits[0] / sum(hits)
    result = clf.predictive(pd.DataFrame({"a": ["<0.9"], "b": "<1.2", "c": "<1"})).isel(obs=0, label=0)
    assert 0 < result["mcse"] < 0.02
    error = np.hypot(result["mcse"], np.sqrt(expected * (1 - expected) / sum(hits)))
    assert abs(result["probability"] - expected) < 4 * error


@pytest.mark.parametrize("name", FAMILIES)
def test_bounds_that_differ_between_training_and_cases_lose_little(name, tmp_path):
    (X, y), (new, truth) = markers(200, 0), markers(600, 1)
    clf, cases = classifier(FAMILIES[name]).fit(censored(X, 0.8), y), censored(new, 1.2)
    whole = classifier(FAMILIES[name]).fit(X, y)
    assert log_loss(truth, clf.predict_proba(cases)) < log_loss(truth, whole.predict_proba(new)) + 0.06
    undetected = pd.DataFrame({key: ["<1.2"] for key in "abc"})
    low = (new < 1.2).all(axis=1)
    result = clf.predictive(undetected, ci_prob=0.98).isel(obs=0, label=1)
    assert result["lower"] < result["probability"] < result["upper"]
    assert result["probability"] == pytest.approx(truth[low].mean(), abs=0.13)
    assert 0.1 < bd.evaluate(clf).error < 0.4
    clf.save(tmp_path / "model.nc")
    np.testing.assert_array_equal(bd.load(tmp_path / "model.nc").predict_proba(cases[:9]), clf.predict_proba(cases[:9]))


def graded(rows, seed):
    """Ten grades of a latent measurement, and a second measurement that shares its noise."""
    rng, y = np.random.default_rng(seed), np.arange(rows) % 2
    shared = rng.normal(size=rows)
    grade = np.digitize(1.5 * y + shared + 0.5 * rng.normal(size=rows), np.linspace(-1.5, 3, 9))
    return pd.DataFrame({"grade": pd.Categorical(grade, range(10), ordered=True), "size": shared}), y


@pytest.mark.parametrize("family", [bd.Gaussian(), bd.StudentT("tied"), bd.Categorical(), None], ids=repr)
def test_neighbouring_grades_share_strength(family):
    X, y = graded(60, 0)
    clf = classifier(family).fit(X[["grade"]], y)
    chance = clf.predict_proba(pd.DataFrame({"grade": range(10)}))[:, 1]
    assert (np.diff(chance) > -0.02).all() and chance[0] < 0.2 and chance[-1] > 0.8
    np.testing.assert_allclose(
        joint(clf, pd.DataFrame({"grade": range(10)})).sum(axis=0), 1, atol=0.1 * (family is None) + 1e-3
    )


def test_a_grade_correlates_with_other_columns():
    (X, y), (new, truth) = graded(200, 0), graded(1000, 1)
    unordered = classifier(bd.Gaussian("tied"), categorical=["grade"]).fit(X, y)
    ordered = classifier(bd.Gaussian("tied")).fit(X, y)
    # The best possible are 0.18 with the correlation, and 0.51 without.
    assert log_loss(truth, ordered.predict_proba(new)) < 0.25 < 0.45 < log_loss(truth, unordered.predict_proba(new))


def few_labels(seed, unlabelled=(100, 100, 100)):
    (X, y), more = blobs((4, 4, 4), 8, seed, 3.0), blobs(unlabelled, 8, 50 + seed, 3.0)[0]
    return X, y, np.r_[X, more], [*y, *[None] * len(more)]


@pytest.mark.parametrize("family", [bd.Gaussian("tied"), bd.Gaussian("diag"), None], ids=repr)
def test_unlabelled_rows_teach_the_densities_and_not_the_class_prior(family):
    X, y, both, labels = few_labels(0, (200, 60, 40))
    new, truth = blobs((300, 300, 300), 8, 99, 3.0)
    alone, helped = classifier(family).fit(X, y), classifier(family).fit(both, labels)
    assert log_loss(truth, helped.predict_proba(new)) < 0.9 * log_loss(truth, alone.predict_proba(new))
    np.testing.assert_allclose(helped.predict_proba(np.full((1, 8), np.nan)), 1 / 3)
    assert bd.evaluate(helped).n == 12


@pytest.mark.parametrize(
    ("family", "distance"), [(bd.Gaussian(), 15), (bd.Gaussian("diag"), 15), (None, 15), (None, 3)], ids=repr
)
def test_unlabelled_rows_of_an_unknown_class_do_no_harm(family, distance):
    """A single family cannot tell an unknown class that is near. The default's held-out rows can."""
    X, y, both, labels = few_labels(0, (40, 40, 40, 150))
    both[-150:, 3] += distance - 3
    new, truth = blobs((300, 300, 300), 8, 99, 3.0)
    alone, helped = classifier(family).fit(X, y), classifier(family).fit(both, labels)
    assert log_loss(truth, helped.predict_proba(new)) < log_loss(truth, alone.predict_proba(new)) + 0.03
    assert distance == 3 or "are like no class" in helped.describe()


def test_a_row_of_two_candidates_teaches_only_those():
    X, y = blobs((40, 40, 40), gap=6)
    labels = [label if n % 8 == 0 or label == 2 else {0, 1} for n, label in enumerate(y)]
    mu = classifier(bd.Gaussian("tied")).fit(X, labels).idata_["posterior"]["mu"]
    np.testing.assert_allclose(mu.mean(["chain", "draw"]), [X[y == k].mean(axis=0) for k in range(3)], atol=0.05)
    np.testing.assert_allclose(mu.std(["chain", "draw"]), 1 / np.sqrt(40), rtol=0.25)
