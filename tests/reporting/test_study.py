"""What the report says of a diagnostic study, and of the posterior behind it."""

import re
from dataclasses import replace

import arviz as az
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from pages import drawn, table, words
from scipy import stats

import bayesdecide as bd
from bayesdecide.analysis.checks.sampling import part_convergence
from bayesdecide.models.model import Part
from bayesdecide.reporting.parameters import Parameters
from bayesdecide.reporting.replicates import Replicates
from bayesdecide.reporting.terms import in_standard_terms
from bayesdecide.stacking.default import default_stack

RULE = {
    "loss": {"ill": {"treat": 0, "wait": 60}, "well": {"treat": 1, "wait": 0}},
    "class_prior": {"ill": 0.01, "well": 0.99},
}
rng, ill = np.random.default_rng(0), np.arange(240) % 2
X = pd.DataFrame(
    {"marker": rng.lognormal(2 * ill), "age": rng.normal(50 + 5 * ill, 9), "sex": rng.choice(["F", "M"], 240)}
)
y = np.where(ill, "ill", "well")


def fit(family, rows=X, labels=y):
    return bd.BayesClassifier(family, draws=100, random_state=0).fit(rows, labels)


@pytest.fixture(scope="module")
def stack():
    logs = {"logs": bd.StudentT("full", df=5), "tied logs": bd.Gaussian("tied")}
    return fit(bd.Stack({"plain": bd.Gaussian("tied")} | {k: bd.LogScale(v, ["marker"]) for k, v in logs.items()}))


@pytest.fixture(scope="module")
def page(stack, tmp_path_factory):
    return bd.report(stack, tmp_path_factory.mktemp("study") / "stack.html", **RULE)


@pytest.fixture(scope="module")
def perfect_page(tmp_path_factory):
    """No case is wrong, and one column is on another scale."""
    clf = fit(bd.LogScale(columns=["marker"]), X.assign(marker=X["marker"] * 1e6**ill))
    return bd.report(clf, tmp_path_factory.mktemp("study") / "perfect.html", rank_columns=False)


def test_every_headline_is_about_the_stated_rule(stack, page):
    stated, verdict = bd.evaluate(stack, **RULE), words(page, "verdict")
    assert stated.decision_error > 5 * stated.error
    assert f"wrong answer for {stated.decision_error:.1%}" in verdict and f"{stated.error:.2%}" not in verdict
    assert f"sensitivity is {stated.rates.loc['ill', 'sensitivity']:.1%}" in verdict
    assert next(iter(table(page, "scores"))) == "Wrong answers under the stated rule"


def test_by_class_agrees_with_the_confusion_table(page):
    by_class, confusion, rates = (table(page, name) for name in ("by-class", "confusion", "rates"))
    for label, mistake in (("ill", "wait"), ("well", "treat")):
        wrong, cases = int(confusion[label][mistake]), sum(map(int, confusion[label].values()))
        assert 0 < wrong == int(by_class[label]["Wrong"]) and by_class[label]["Error"] == f"{wrong / cases:.1%}"
        assert rates[label]["Sensitivity"].startswith(f"{1 - wrong / cases:.1%}")


def test_one_error_has_one_interval_and_it_is_never_empty(perfect_page):
    upper = stats.binomtest(0, len(y)).proportion_ci(0.89, "wilson").high
    for section in ("verdict", "performance", "bayes-error"):
        assert re.search(rf"0\.0% \(?(89% interval )?0\.0% to {upper:.1%}", words(perfect_page, section))
    assert "±" not in words(perfect_page) and "0.0% to 0.0%" not in words(perfect_page)


def test_the_class_prior_is_the_one_in_force(page):
    assert table(page, "class-prior")["ill"]["Prior in force"] == "1.0%"
    assert "class_prior[" not in words(page) and "ill: 0.01, well: 0.99" in words(page, "methods")


def test_a_stack_says_what_describes_and_what_decides(stack, page):
    posterior = words(page, "posterior")
    assert "describes the classes, and the stack decides" in posterior and "az.loo scores this model alone" in posterior
    assert set(stack.members_) <= drawn(page, "Weights of the stack")
    assert {"marker", "age", "ill", "well"} <= drawn(page, "Forest plot of the class parameters")
    assert "marker" in re.search("panel within .*? is (.*?) \\.", words(page, "columns"))[1]


def test_the_methods_name_each_member_in_standard_terms(stack, page):
    methods = words(page, "methods")
    terms = {
        "plain": "Gaussian linear discriminant analysis",
        "logs": "quadratic discriminant analysis with Student-t (5 df) classes, on log-transformed measurements",
        "tied logs": "Gaussian linear discriminant analysis, on log-transformed measurements",
    }
    for name in stack.members_:
        weight = stack.idata_["posterior"]["weight"].sel(member=name)
        lower, upper = weight.quantile([0.055, 0.945]).values
        assert f"{terms[name]}: {weight.mean().item():.2f} ({lower:.2f} to {upper:.2f})" in methods
    assert all(part in methods for part in ("5-fold", "obtained", "inverse-Wishart", f"bayesdecide {bd.__version__}"))
    for family in default_stack(stack.model_.sample).candidates.values():
        assert re.search("discriminant analysis|naive Bayes", in_standard_terms(family))


def test_a_transformed_scale_is_named(perfect_page):
    assert "those of 'marker' are on the log scale" in words(perfect_page, "posterior")
    assert "on the log scale" in drawn(perfect_page, "Forest plot of the class parameters")


def test_no_axis_runs_where_a_column_cannot_go():
    clf = fit(bd.Gaussian(), X.assign(share=np.random.default_rng(0).beta(0.5, 0.5, len(X))))
    first, second = Figure().subplots(2)
    assert bd.plots.densities(clf, "marker", ax=first).get_xlim()[0] == 0
    assert bd.plots.densities(clf, "share", ax=second).get_xlim() == (0, 1)
    skewed = fit(bd.LogScale(columns=["marker"]), X.assign(marker=X["marker"] ** 2))
    ax = bd.plots.decision_regions(skewed, ci_prob=None, ax=second)
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "linear")
    clf.model_ = clf.model_.without_rows()
    assert bd.plots.densities(clf, "marker", ax=first).get_xlim()[0] == 0


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_the_summary_and_pareto_k_are_arvizs():
    clf = fit(bd.Gaussian())
    parameters, name = Parameters.of(clf.model_, False), "mu[ill, age]"
    expected = az.summary(clf.idata_, var_names="mu", ci_prob=0.89, round_to="none").loc[name]
    columns = ["mean", "ess_bulk", "ess_tail", "r_hat"]
    assert_allclose(parameters.summary(0.89).loc[name, columns], expected[columns].astype(float))
    assert_allclose(parameters.influence.k, az.loo(clf.idata_, pointwise=True, reff=1).pareto_k, atol=1e-6)


def test_the_worst_mixing_quantity_is_traced_and_stops_nothing_that_it_does_not_predict():
    clf = fit(bd.StudentT())
    idata = clf.idata_.copy(deep=True)
    idata["posterior"]["scale"].values[0, :, 1, 1, 1] *= 3
    model = replace(clf.model_, stored_idata=lambda: idata)
    assert Parameters.of(model, False).worst.index[0] == "scale[well, age, age]"
    assert part_convergence(Part(None, 1.0, model), None).verdict == "fail"
    idle = part_convergence(Part("describer", 0.0, model), None)
    assert idle.verdict == "warn" and "No prediction rests" in idle.message


def test_the_column_that_fits_worst_is_checked_first():
    model = fit(bd.Gaussian()).model_
    marker, *others = Replicates.of(model, model.sample, True).checks
    assert marker.column.name == "marker" and marker.misfit > 3 > max(check.misfit for check in others)
    assert_allclose(marker.observed[0], stats.ecdf(X["marker"][y == "ill"]).cdf.evaluate(marker.points))


def test_merged_classes(tmp_path):
    rows, species = bd.datasets.penguins()
    merged = fit(bd.Stack([bd.Gaussian(), bd.Gaussian("tied")]), rows, species).merged(
        {"small": ["Adelie", "Chinstrap"]}
    )
    page = bd.report(merged, tmp_path / "merged.html", class_prior={"small": 0.9, "Gentoo": 0.1})
    assert set(table(page, "rates")) == {"small", "Gentoo"} and "mu[Adelie" in words(page, "posterior")
    assert "cannot be ranked" not in words(page, "columns")


def test_the_page_states_a_least_typicality_and_the_censored_columns(page, tmp_path):
    rows = X[["age"]].assign(marker=X["marker"].astype(object).where(X["marker"] > 0.5, "<0.5"))
    clf = fit(bd.Gaussian("diag"), rows)
    strict = bd.report(clf, tmp_path / "strict.html", min_typicality=0.05, rank_columns=False)
    rejected = bd.evaluate(clf, min_typicality=0.05).reject_rate
    assert rejected > 0 and f"{rejected:.1%} of cases are rejected" in words(strict, "verdict")
    assert "was under 0.05 for every class" in words(strict, "methods")
    assert "Values of 'marker' that were known only as bounds" in words(strict, "methods")
    assert "only bounds, in marker" in words(strict, "posterior") and "bounds" not in words(page)
