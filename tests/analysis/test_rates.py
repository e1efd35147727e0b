"""Clinical rates, decision curves and `elpd`, against counts, closed forms and simulation."""

import arviz as az
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import metrics

import bayesdecide as bd

RATES = ["sensitivity", "specificity", "ppv", "npv", "lr_positive", "lr_negative", "auc"]
RARE = [0.99, 0.01]
# A miss costs 99 false alarms, so at a prevalence of 1% the rule cuts half way between the means.
SCREENING = {0: {"treat": 1, "wait": 0}, 1: {"treat": 0, "wait": 99}}


def known(*means, sd=1):
    return bd.BayesClassifier.from_densities({k: stats.norm(mean, sd) for k, mean in enumerate(means)})


def rows(n, *means, seed=0):
    y = np.arange(n) % len(means)
    return np.random.default_rng(seed).normal(np.array(means)[y])[:, None], y


def limits(line, name):
    return line[f"{name}_lower"], line[f"{name}_upper"]


def test_rates_are_those_of_the_confusion_table():
    clf, (X, y) = known(0, 1.5, 3), rows(600, 0, 1.5, 3)
    result = bd.evaluate(clf, X, y, reject_cost=0.45)
    assert list(result.rates) == [name + end for name in RATES for end in ("", "_lower", "_upper")]
    assert result.confusion["don't know"].sum() > 0
    for k, line in result.rates.iterrows():
        called = (clf.decide(X, reject_cost=0.45)["decision"] == k).fillna(False).to_numpy(bool)
        tn, fp, fn, tp = metrics.confusion_matrix(y == k, called).ravel()
        assert tp == result.confusion.loc[k, k]
        counts = {"sensitivity": (tp, fn), "specificity": (tn, fp), "ppv": (tp, fp), "npv": (tn, fn)}
        for name, (hits, misses) in counts.items():
            assert line[name] == pytest.approx(hits / (hits + misses))
            assert_allclose(limits(line, name), stats.binomtest(hits, hits + misses).proportion_ci(0.89, "wilson"))
        assert_allclose(line[["lr_positive", "lr_negative"]], metrics.class_likelihood_ratios(y == k, called))
        assert line["auc"] == pytest.approx(metrics.roc_auc_score(y == k, clf.predict_proba(X)[:, k]))


def test_predictive_values_follow_the_stated_prevalence():
    X, y = rows(400, 0, 2)
    line = bd.evaluate(known(0, 2), X, y, loss=SCREENING, class_prior=RARE).rates.loc[1]
    found, false_alarm = (X[y == 1] > 1).mean(), (X[y == 0] > 1).mean()
    assert_allclose(line[["sensitivity", "specificity"]], [found, 1 - false_alarm])
    assert line["ppv"] == pytest.approx(0.01 * found / (0.01 * found + 0.99 * false_alarm))


def test_a_perfect_score_on_a_few_rows_proves_little():
    X, y = rows(40, 0, 12)
    result = bd.evaluate(known(0, 12), X, y, loss=SCREENING, class_prior=RARE)
    line = result.rates.loc[1]
    assert line["ppv"] == line["auc"] == 1 and line["lr_positive"] == np.inf and line["lr_negative"] == 0
    # One control in twenty might yet be a false alarm, and those would outnumber the cases.
    assert line["ppv_lower"] < 0.2 and line["lr_positive_lower"] < 20 and line["auc_lower"] < 0.99
    assert result.risk == 0 < result.risk_se and result.interval("risk")[1] > 0.1


def test_a_rule_that_never_names_a_class():
    result = bd.evaluate(known(0, 1), *rows(100, 0, 1), class_prior=[0.9999, 0.0001])
    line = result.rates.loc[1]
    assert line["sensitivity"] == 0 and np.isnan(line["ppv"]) and line["npv"] == pytest.approx(0.9999)
    assert result.error_se > 0
    assert bd.evaluate(known(0, 1), *rows(100, 0, 1), class_prior=[1, 0]).rates.loc[1, "sensitivity"] == 0


def test_a_class_with_no_rows():
    X, y = rows(60, 0, 2)
    result = bd.evaluate(known(0, 2, 9), X, y)
    assert result.rates.loc[2, ["sensitivity", "ppv", "auc"]].isna().all() and result.rates.loc[2, "specificity"] == 1
    assert set(result.net_benefit["label"]) == set(result.class_calibration["label"]) == {0, 1}


@pytest.mark.parametrize("visits", [1, 6])
def test_intervals_cover_at_a_rare_prevalence(visits):
    clf, rng, repeats = known(0, 2), np.random.default_rng(0), 150
    patients, right = np.arange(80).repeat(visits), stats.norm.cdf(1)
    truth = {
        "sensitivity": right,
        "ppv": 0.01 * right / (0.01 * right + 0.99 * (1 - right)),
        "lr_negative": (1 - right) / right,
        "auc": stats.norm.cdf(2**0.5),
    }
    covered = []
    for _ in range(repeats):
        X = rng.normal(2 * (patients % 2) + rng.normal(0, 0.8, 80)[patients], 0.6)[:, None]
        groups = patients if visits > 1 else None
        line = bd.evaluate(clf, X, patients % 2, groups=groups, loss=SCREENING, class_prior=RARE).rates.loc[1]
        covered.append([line[f"{name}_lower"] < value < line[f"{name}_upper"] for name, value in truth.items()])
    assert_allclose(np.mean(covered, axis=0), 0.89, atol=4 * np.sqrt(0.89 * 0.11 / repeats))


def test_the_interval_of_an_auc_is_delongs_on_many_rows():
    X, y = rows(3000, 0, 1)
    wins = X[y == 1] > X[y == 0].T
    se = np.hypot(stats.sem(wins.mean(axis=0)), stats.sem(wins.mean(axis=1)))
    line = bd.evaluate(known(0, 1), X, y).rates.loc[1]
    assert_allclose(limits(line, "auc"), stats.norm(wins.mean(), se).interval(0.89), atol=se / 10)


def test_differences_of_rates_are_paired():
    X, y = rows(4000, 0, 2)
    difference = bd.evaluate({"low": known(0, 1.6), "high": known(0, 2)}, X, y).rate_differences("low", "high").loc[1]
    between = ((X > 0.8) & (X <= 1))[y == 1, 0]
    assert difference["sensitivity"] == pytest.approx(between.mean())
    expected = stats.norm(between.mean(), stats.sem(between)).interval(0.89)
    assert_allclose(limits(difference, "sensitivity"), expected, atol=stats.sem(between) / 4)
    assert_allclose([difference["auc"], *limits(difference, "auc")], 0, atol=1e-3)


def test_net_benefit():
    clf, (X, y) = known(0, 2), rows(4000, 0, 2)
    curve = bd.evaluate(clf, X, y, class_prior=RARE).net_benefit.query("label == 1").set_index("threshold")
    assert curve.index.min() < 0.001 and (curve["treat_none"] == 0).all()
    assert curve.loc[0.01, "treat_all"] == pytest.approx(0)
    for threshold in (0.002, 0.01, 0.05):
        treated = clf.predict_proba(X, class_prior=RARE)[:, 1] >= threshold
        gains, harms = 0.01 * treated[y == 1], 0.99 * treated[y == 0] * threshold / (1 - threshold)
        benefit, se = gains.mean() - harms.mean(), np.hypot(stats.sem(gains), stats.sem(harms))
        assert curve.loc[threshold, "net_benefit"] == pytest.approx(benefit)
        assert_allclose(curve.loc[threshold, ["lower", "upper"]], stats.norm(benefit, se).interval(0.89), atol=se / 4)


def test_copies_in_a_group_do_not_narrow_the_band():
    (X, y), copies = rows(200, 0, 2), np.arange(200).repeat(5)
    once = bd.evaluate(known(0, 2), X, y).net_benefit.query("0.2 < threshold < 0.6")
    often = bd.evaluate(known(0, 2), X[copies], y[copies], groups=copies).net_benefit.query("0.2 < threshold < 0.6")
    assert_allclose(often["upper"] - often["lower"], once["upper"] - once["lower"], rtol=0.05)


def test_calibration_of_a_rare_class():
    X, y = rows(6000, 0, 2)
    true, overconfident = (
        bd.evaluate(known(0, 2, sd=sd), X, y, class_prior=RARE, ci_prob=0.999).class_calibration.query("label == 1")
        for sd in (1, 0.7)
    )
    assert (true["predicted"] < 0.1).sum() >= 5 and true["share"].max() < 0.5
    assert true["predicted"].between(true["lower"], true["upper"]).all()
    assert overconfident["lower"].iloc[0] > 2 * overconfident["predicted"].iloc[0]


def test_arviz_ranks_classifiers_by_elpd():
    X, y = rows(300, 0, 2)
    named = {"poor": known(0, 0.3), "good": known(0, 2)}
    comparison = bd.evaluate(named, X, y)
    table = az.compare(comparison.elpd, round_to="none")
    logs = {name: clf.predict_log_proba(X)[np.arange(len(y)), y] for name, clf in named.items()}
    assert list(table.index) == ["good", "poor"]
    assert_allclose(
        table.loc["good", ["elpd", "se"]].astype(float), [logs["good"].sum(), 300 * stats.sem(logs["good"])]
    )
    assert table.loc["poor", "dse"] == pytest.approx(300 * stats.sem(logs["good"] - logs["poor"]))
    pyplot.close(az.plot_compare(az.compare(comparison.elpd)).get_viz("figure"))


def test_elpd_counts_a_group_once():
    (X, y), copies = rows(60, 0, 2), np.arange(60).repeat(4)
    result = bd.evaluate(bd.BayesClassifier(bd.Gaussian()), X[copies], y[copies], groups=copies, cv=3)
    assert result.elpd.n_data_points == 60 and "3-fold" in repr(result.elpd)
    assert_allclose(result.elpd.elpd_i, -pd.Series(result.losses["log_loss"].to_numpy()).groupby(copies).sum())
