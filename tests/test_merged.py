"""Groups of classes, against sums over the classes and against closed forms."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesdecide as bd

GROUPS = {"outer": ["a", "d"]}
NAME = {"a": "outer", "b": "b", "c": "c", "d": "outer"}
STACK = bd.Stack([bd.Gaussian(), bd.Gaussian("tied")])


def table(seed, counts=(60, 40, 30, 20)):
    codes = np.random.default_rng(seed).permutation(np.repeat(np.arange(4), counts))
    X = np.random.default_rng(seed).normal(1.5 * codes[:, None] * [1, 0.3])
    return pd.DataFrame(X, columns=["u", "v"]), pd.Series(np.array(list("abcd"))[codes])


def summed(values):
    return np.stack([values[..., 1], values[..., 2], values[..., 0] + values[..., 3]], axis=-1)


@pytest.fixture(scope="module", params=[bd.Gaussian(), STACK], ids=["single", "stack"])
def fine(request):
    return bd.BayesClassifier(request.param, draws=100, random_state=0).fit(*table(0))


def test_probabilities_are_sums_under_any_prior(fine):
    X, merged = table(1)[0], fine.merged(GROUPS)
    assert merged.classes_.tolist() == ["b", "c", "outer"]
    assert merged.predict_proba(X) == pytest.approx(summed(fine.predict_proba(X)))
    assert np.exp(merged.predict_log_proba(X)) == pytest.approx(merged.predict_proba(X))
    assert (merged.decide(X)["decision"] == merged.predict(X)).all()
    # The inferred prior has 61 and 21 in the outer classes.
    of_groups, of_classes = {"b": 0.1, "c": 0.08, "outer": 0.82}, {"a": 0.61, "b": 0.1, "c": 0.08, "d": 0.21}
    assert merged.predict_proba(X, class_prior=of_groups) == pytest.approx(
        summed(fine.predict_proba(X, class_prior=of_classes))
    )
    for prior in ({"a": 0, "b": 0.1, "c": 0.2, "d": 0.7}, bd.Dirichlet([1, 2, 3, 40]), [0, 0.5, 0.5, 0]):
        expected = summed(fine.predict_proba(X, class_prior=prior))
        assert merged.predictive(X, class_prior=prior)["probability"].values == pytest.approx(expected)
        assert fine.merged(GROUPS, class_prior=prior).predict_proba(X) == pytest.approx(expected)
    twice = fine.merged(GROUPS, class_prior=of_groups).merged({"inner": ["b", "c"]})
    assert twice.predict_proba(X)[:, 1] == pytest.approx(merged.predict_proba(X, class_prior=of_groups)[:, 2])


def test_intervals_hold_the_doubt_about_shares_within_a_group():
    densities = {"a": stats.uniform(0, 1), "b": stats.uniform(0, 2), "d": stats.uniform(1, 1)}
    fine = bd.BayesClassifier.from_densities(densities, bd.Dirichlet({"a": 2, "b": 5, "d": 3}))
    result = fine.merged(GROUPS).predictive([[0.5]], class_prior="uniform").sel(label="outer", obs=0)
    # P = w / (w + 1/2), where w is Beta(2, 3), weighted by the row's density.
    w = np.linspace(0, 1, 10_001)
    mass = (stats.beta.pdf(w, 2, 3) * (w + 0.5)).cumsum()
    limits = np.interp([0.055, 0.945], mass / mass[-1], w / (w + 0.5))
    assert [result["lower"], result["upper"]] == pytest.approx(limits, abs=0.03)


def test_a_row_is_atypical_only_if_it_is_like_none_of_the_classes():
    rng, y = np.random.default_rng(0), np.repeat(list("abd"), 200)
    X = rng.normal(np.repeat([0, 500, 1000], 200))[:, None]
    merged = bd.BayesClassifier(bd.Gaussian(), draws=20).fit(X, y).merged(GROUPS)
    decided = merged.decide([[0], [1000], [250]], reject_cost=0.1)
    assert decided["decision"].tolist()[:2] == ["outer", "outer"]
    assert decided["reason"][2] == "atypical"


def test_evaluation_takes_either_kind_of_label(fine):
    merged, (X, y), (X_new, y_new) = fine.merged(GROUPS), table(0), table(1)
    expected = summed(bd.evaluate(fine).probabilities.to_numpy())
    for given in ((), (X, y), (X, y.map(NAME))):
        assert bd.evaluate(merged, *given).probabilities.to_numpy() == pytest.approx(expected)
    error = (merged.predict(X_new) != y_new.map(NAME)).mean()
    for labels in (y_new, y_new.map(NAME), y_new.replace({"a": "outer"})):
        assert bd.evaluate(merged, X_new, labels).error == pytest.approx(error)
        assert merged.score(X_new, labels) == pytest.approx(1 - error)
    assert bd.evaluate(merged, cv=2).probabilities.to_numpy() == pytest.approx(
        summed(bd.evaluate(fine, cv=2).probabilities.to_numpy())
    )
    prior = pd.Series({"a": 0.1, "b": 0.2, "c": 0.1, "d": 0.6})
    wrong = merged.predict(X_new, class_prior=prior) != y_new.map(NAME)
    assert bd.evaluate(merged, X_new, y_new, class_prior=prior).error == pytest.approx(
        wrong.groupby(y_new).mean() @ prior
    )
    with pytest.raises(ValueError, match="labels that were merged"):
        bd.evaluate(merged, X_new, y_new.map(NAME), cv=3)


@pytest.mark.parametrize("features", [1, 2])
def test_bayes_error_against_a_closed_form(features):
    means = {"a": -2, "b": 0, "d": 2}
    densities = {k: stats.multivariate_normal([m, 0]) if features > 1 else stats.norm(m) for k, m in means.items()}
    merged = bd.BayesClassifier.from_densities(densities).merged(GROUPS)
    result = bd.bayes_error(merged, class_prior="uniform").isel(chain=0, draw=0)
    cut = np.arccosh(np.exp(2)) / 2
    by_class = np.array([2 * stats.norm.cdf(-cut), stats.norm.cdf(cut, 2) - stats.norm.cdf(-cut, 2)])
    assert result["class_bayes_error"].values == pytest.approx(by_class, abs=1e-6 if features == 1 else 0.005)
    assert result["bayes_error"] == pytest.approx(by_class.mean(), abs=1e-6 + 4 * result["bayes_error_mcse"].item())
    assert "risk" not in result


def test_every_call_speaks_of_the_groups(fine, tmp_path):
    merged, (X, y) = fine.merged(GROUPS, class_prior="uniform"), table(1)
    assert "outer: a (74%), d (26%)" in merged.describe()
    posterior = fine.merged(GROUPS).idata_["posterior"]
    assert posterior["merged_prior"].values == pytest.approx(summed(posterior["class_prior"].values))
    errors = bd.bayes_error(merged, reject_cost=0.2, draws=10)
    assert errors["label"].values.tolist() == ["b", "c", "outer"]
    assert abs(errors["rule_risk"].mean() - errors["cv_risk"]) < 4 * errors["cv_risk_se"]
    assert bd.diagnose(merged, X, y.map(NAME)).named("calibration").verdict != "skipped"
    merged.save(tmp_path / "merged.nc")
    for copy in (bd.load(tmp_path / "merged.nc"), pickle.loads(pickle.dumps(merged))):
        assert copy.predictive(X).equals(merged.predictive(X))
        assert copy.idata_["posterior"]["merged_prior"].values == pytest.approx(1 / 3)
        assert bd.evaluate(copy, *table(0)).error == bd.evaluate(merged).error


def test_groups_may_take_any_names():
    X, y = table(0)
    fine = bd.BayesClassifier(bd.Gaussian(), draws=20).fit(X, codes := y.map("abcd".index))
    for groups, names in (({0: [0, 1], 1: [2, 3]}, [0, 1]), ({"low": (0, "1")}, [2, 3, "low"])):
        merged = fine.merged(groups)
        assert merged.classes_.tolist() == names
        assert bd.evaluate(merged, X, codes).error == bd.evaluate(merged).error < 0.4


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ({"x": ["a", "z"]}, "unknown labels: 'z'"),
        ({"x": ["a"], "y": ["a", "b"]}, "in both 'x' and 'y'"),
        ({"b": ["a", "d"]}, "both a group and a class"),
        ({"x": list("abd")}, "at least two"),
        ({"x": []}, "no classes"),
        ({None: ["a"]}, "needs a name"),
    ],
)
def test_bad_groups_are_refused(groups, message):
    with pytest.raises(ValueError, match=message):
        bd.BayesClassifier.from_densities({k: stats.norm() for k in "abd"}).merged(groups)


def test_the_parameters_stay_those_of_the_classes(fine):
    merged = fine.merged(GROUPS)
    assert bd.pymc_model(merged).coords["label"] == tuple("abcd")
    assert merged.idata_["posterior"]["mu"].equals(fine.idata_["posterior"]["mu"])
    assert all(member.classes_.tolist() == ["b", "c", "outer"] for member in getattr(merged, "members_", {}).values())
