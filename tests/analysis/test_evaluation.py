"""`evaluate` against scikit-learn and SciPy."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.model_selection import KFold, LeaveOneGroupOut, LeaveOneOut, RepeatedKFold, cross_val_predict

import bayesdecide as bd

NAMES = np.array(["ash", "elm", "oak"])


def table(n, classes=3, seed=0):
    codes = np.arange(n) % classes
    rows = np.random.default_rng(seed).normal(size=(n, 2)) + 1.5 * codes[:, None] * [1, 0]
    return pd.DataFrame(rows, [f"tree {i}" for i in range(n)], ["a", "b"]), NAMES[codes]


def fit(X, y, family=None, groups=None, **options):
    return bd.BayesClassifier(family or bd.Gaussian(), random_state=0, **options).fit(X, y, groups=groups)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_test_set_is_scored_as_scikit_learn_does(classes):
    clf, (X, y) = fit(*table(90, classes)), table(400, classes, seed=1)
    result, probability, predicted = bd.evaluate(clf, X, y), clf.predict_proba(X), clf.predict(X)
    wrong = predicted != y
    assert result.error == pytest.approx(wrong.mean())
    assert result.error_se == pytest.approx(stats.sem(wrong))
    wilson = stats.binomtest(wrong.sum(), len(y)).proportion_ci(0.89, "wilson")
    assert result.error_interval == pytest.approx(tuple(wilson))
    assert result.log_loss == pytest.approx(metrics.log_loss(y, probability))
    assert result.brier == pytest.approx(metrics.brier_score_loss(y, probability))
    assert result.auc["elm"] == pytest.approx(metrics.roc_auc_score(y == "elm", probability[:, 1]))
    assert (result.confusion[clf.classes_].to_numpy() == metrics.confusion_matrix(y, predicted)).all()
    assert result.class_error.to_numpy() == pytest.approx(1 - metrics.recall_score(y, predicted, average=None))
    observed, stated = calibration_curve(~wrong, probability.max(axis=1), n_bins=10, strategy="uniform")
    assert result.calibration["observed"].to_numpy() == pytest.approx(observed)
    assert result.calibration["predicted"].to_numpy() == pytest.approx(stated)
    assert result.probabilities.index.equals(X.index)
    assert "don't know" in repr(result)


def test_decisions_are_those_of_decide():
    clf, (X, y) = fit(*table(90, 2)), table(400, 2, seed=1)
    loss = {"ash": {"elm": 1, "retest": 0.7}, "elm": {"ash": 5, "retest": 0.1}}
    result = bd.evaluate(clf, X, y, loss=loss, reject_cost=0.5)
    decided = clf.decide(X, loss=loss, reject_cost=0.5)
    costs = [0.5 if pd.isna(a) else loss[k].get(a, 0) for k, a in zip(y, decided["decision"], strict=True)]
    assert result.risk == pytest.approx(np.mean(costs))
    assert result.confusion["don't know"].sum() == decided["rejected"].sum() > 0
    assert result.confusion["retest"].sum() == (decided["decision"] == "retest").sum() > 0

    point = result.error_reject.set_index("reject_cost").loc[0.2]
    accepted = ~clf.decide(X, reject_cost=0.2)["rejected"].to_numpy()
    plain = bd.evaluate(clf, X, y, reject_cost=0.2)
    assert point["reject_rate"] == pytest.approx(1 - accepted.mean()) == plain.reject_rate
    assert point["accepted_error"] == pytest.approx((clf.predict(X) != y)[accepted].mean()) == plain.accepted_error
    assert point["risk"] == pytest.approx(plain.risk)
    assert np.isnan(bd.evaluate(clf, X, y, reject_cost=0).accepted_error)


def test_rates_are_reweighted_to_a_rare_class():
    prior = np.array([1 - 1 / 7500, 1 / 7500])
    clf = bd.BayesClassifier.from_densities({"ash": stats.norm(0), "elm": stats.norm(5)})
    y = np.arange(4000) % 2
    X = np.random.default_rng(0).normal(5 * y)[:, None]
    result = bd.evaluate(clf, X, NAMES[y], class_prior=prior)
    wrong = clf.predict(X, class_prior=prior) != NAMES[y]
    assert result.error == pytest.approx(prior @ [wrong[y == k].mean() for k in (0, 1)])
    # Seeing no false alarm in 2,000 does not show that there are none.
    assert result.error_interval[1] > 1 / 2000
    with pytest.raises(ValueError, match="no row is of the class 'elm'"):
        bd.evaluate(clf, X[y == 0], NAMES[y[y == 0]], class_prior=prior)


def test_cross_validation_follows_a_stated_prior():
    X, y = table(100, 2)
    stated, given = bd.evaluate(fit(X, y, class_prior=[0.9, 0.1])), bd.evaluate(fit(X, y), class_prior=[0.9, 0.1])
    assert stated.error == pytest.approx(given.error) == stated.class_error @ [0.9, 0.1]


@pytest.mark.parametrize(("cv", "splitter"), [("loo", LeaveOneOut()), (KFold(4), KFold(4))], ids=["loo", "KFold"])
def test_cross_validation_refits(cv, splitter):
    X, y = table(30)
    clf = fit(X, y)
    expected = cross_val_predict(clf, X, y, cv=splitter, method="predict_proba")
    assert bd.evaluate(clf, cv=cv).probabilities.to_numpy() == pytest.approx(expected)
    unfitted = bd.BayesClassifier(bd.Gaussian())
    assert bd.evaluate(unfitted, X, y, cv=cv).probabilities.to_numpy() == pytest.approx(expected)


def test_repeating_the_folds_adds_no_evidence():
    clf = fit(*table(150))
    once, often = bd.evaluate(clf), bd.evaluate(clf, cv=RepeatedKFold(n_repeats=6, random_state=0))
    assert often.n == 900
    assert often.log_loss_se == pytest.approx(once.log_loss_se, rel=0.2)


def test_a_class_of_one_row():
    X, y = table(41, 2)
    y[0] = "oak"
    result = bd.evaluate(fit(X, y))
    assert result.class_error["oak"] == 1
    assert np.isfinite(result.summary()).all(axis=None)


def test_groups_stay_together_and_count_once():
    X, y = table(24, 2)
    patients = np.repeat(np.arange(24), 8)
    X_all, y_all = X.iloc[patients], y[patients]
    clf = fit(X_all, y_all, groups=patients)
    result = bd.evaluate(clf, cv="group")
    expected = cross_val_predict(clf, X_all, y_all, groups=patients, cv=LeaveOneGroupOut(), method="predict_proba")
    assert result.probabilities.to_numpy() == pytest.approx(expected)
    assert result.log_loss_se == pytest.approx(stats.sem(result.losses["log_loss"][::8]))
    assert "by group" in bd.evaluate(clf).method
    with pytest.raises(ValueError, match="both sides"):
        bd.evaluate(clf, cv=[(np.arange(4, 192), np.arange(4))])


def test_the_interval_covers_with_groups():
    clf = bd.BayesClassifier.from_densities({0: stats.norm(0), 1: stats.norm(2)})
    rng, patients, covered = np.random.default_rng(0), np.repeat(np.arange(40), 8), []
    for _ in range(300):
        X = rng.normal(2 * (patients % 2) + rng.normal(0, 0.8, 40)[patients], 0.6)[:, None]
        lower, upper = bd.evaluate(clf, X, patients % 2, groups=patients).error_interval
        covered.append(lower < stats.norm.cdf(-1) < upper)
    assert np.mean(covered) == pytest.approx(0.89, abs=4 * np.sqrt(0.89 * 0.11 / 300))


def test_a_comparison_is_paired():
    X, y = table(150)
    good, poor = fit(X, y), fit(X[["b"]], y)
    comparison = bd.evaluate({"poor": poor, "good": good})
    gaps = comparison["poor"].losses["log_loss"] - comparison["good"].losses["log_loss"]
    assert comparison.difference("poor", "good") == pytest.approx((gaps.mean(), stats.sem(gaps)))
    summary = comparison.summary()
    assert list(summary.index) == ["good", "poor"]
    assert summary.loc["poor", "log_loss_dse"] == pytest.approx(stats.sem(gaps))
    assert comparison["poor"].log_loss == pytest.approx(bd.evaluate(poor, cv=5).log_loss)
    assert len(bd.evaluate([good, poor], X, y)) == 2
    with pytest.raises(ValueError, match="different rows"):
        bd.evaluate([good, fit(*table(60))])


def test_a_stack_reuses_its_folds_unless_told_otherwise():
    clf = fit(*table(90), bd.Stack([bd.Gaussian(), bd.Gaussian("tied")]))
    quick, honest = bd.evaluate(clf), bd.evaluate(clf, cv=5)
    assert "weights from the others" in quick.method
    assert honest.method == "5-fold cross-validation"
    assert quick.log_loss == pytest.approx(honest.log_loss, abs=quick.log_loss_se)


def test_a_classifier_without_its_rows_asks_for_them():
    X, y = table(60)
    clf = fit(X, y)
    expected = bd.evaluate(clf).log_loss
    assert bd.evaluate(clf, X, y).log_loss == expected
    clf.model_ = clf.model_.without_rows()
    with pytest.raises(ValueError, match="holds no training rows"):
        bd.evaluate(clf)
    assert bd.evaluate(clf, X, y, cv=5).log_loss == bd.evaluate(clf, X, y).log_loss == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": "often"}, "number of folds"),
        ({"cv": 1}, "at least 2"),
        ({"cv": "group"}, "Give groups"),
        ({"ci_prob": 89}, "ci_prob"),
        ({"X": table(6)[0]}, "go together"),
        ({"X": table(6)[0], "y": ["ash"] * 5}, "6 rows"),
        ({"X": table(6)[0], "y": ["fir"] * 6}, "unknown labels"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        bd.evaluate(fit(*table(30)), **options)


def test_the_elpd_states_its_number_of_folds():
    X, y = (part[::20] for part in bd.datasets.ripley("train"))
    single = bd.BayesClassifier(bd.Gaussian(), draws=20).fit(X, y)
    stack = bd.BayesClassifier(bd.Stack([bd.Gaussian(), bd.Gaussian("diag")], cv=3), draws=20).fit(X, y)
    cases = [(single, None, 5), (single, "loo", len(y)), (single, KFold(4), 4), (stack, None, 3)]
    for clf, cv, count in cases:
        assert bd.evaluate(clf, cv=cv).elpd.n_folds == count
    assert bd.evaluate(single, *bd.datasets.ripley("test")).elpd.n_folds == 1
