"""`bayes_error` for fitted models, against brute force on the same posterior draws."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesdecide as bd
from bayesdecide.inputs.rows import Rows


def two_classes(n=100, d=2, gap=1.5, seed=0):
    y = np.arange(n) % 2
    X = np.random.default_rng(seed).normal(size=(n, d))
    X[:, 0] += gap * y
    return X, y


def fit(family, X, y, groups=None, **options):
    options = {"draws": 100, "random_state": 0} | options
    return bd.BayesClassifier(family, **options).fit(X, y, groups=groups)


def on_a_grid(clf, points, cell):
    """Each draw's error for the two rules, as a Riemann sum."""
    model, points = clf.model_, Rows(points)
    density = np.concatenate([draws.log_density(points) for _, draws in model.draws()])
    joint = np.exp(density) * model.class_prior_draws(model.own_prior)[:, None] * cell
    chosen = joint[:, np.arange(len(points)), model.probabilities(points, model.own_prior).argmax(axis=1)]
    total = joint.sum(axis=(1, 2))
    return total - joint.max(axis=2).sum(axis=1), total - chosen.sum(axis=1)


@pytest.mark.parametrize("family", [bd.Gaussian(), bd.StudentT(df=8), bd.Mixture(2)], ids=repr)
def test_one_feature_is_exact_for_every_draw(family):
    clf = fit(family, *two_classes(d=1), draws=4)
    result = bd.bayes_error(clf, measure=False)
    x, step = np.linspace(-30, 30, 200_001, retstep=True)
    bayes, rule = on_a_grid(clf, x[:, None], step)
    assert result.method == "quadrature"
    assert result.bayes_error.values.ravel() == pytest.approx(bayes, abs=1e-6)
    assert result.rule_error.values.ravel() == pytest.approx(rule, abs=2e-5)  # The grid misplaces the boundary.
    inside = (result.region_lower.values.clip(-6, 6) + result.region_upper.values.clip(-6, 6)) / 2
    visible = np.abs(inside) < 6  # Regions are not followed to where no class has any mass.
    assert list(clf.predict(inside[visible, None])) == list(result.region_decision.values[visible])


@pytest.mark.parametrize(("family", "top"), [(bd.Categorical(), 4), (bd.Counts(), 2000)], ids=repr)
def test_one_discrete_feature_is_summed(family, top):
    y = np.arange(80) % 2
    X = np.random.default_rng(0).binomial(3, 0.3 + 0.4 * y)[:, None]
    clf = fit(family, X, y, draws=4, categorical=[0] if top == 4 else None)
    result = bd.bayes_error(clf, measure=False)
    bayes, rule = on_a_grid(clf, np.arange(float(top))[:, None], 1)
    assert result.method == "summation"
    assert result.bayes_error.values.ravel() == pytest.approx(bayes, abs=1e-6)
    assert result.rule_error.values.ravel() == pytest.approx(rule, abs=1e-6)


@pytest.mark.parametrize(("covariance", "method"), [("full", "Monte Carlo"), ("tied", "closed form")])
def test_two_features_agree_with_a_grid(covariance, method):
    clf = fit(bd.Gaussian(covariance), *two_classes(n=40), draws=5)
    result = bd.bayes_error(clf, rows=5000)
    x, step = np.linspace(-8, 9, 400, retstep=True)
    truths = on_a_grid(clf, np.stack(np.meshgrid(x, x), -1).reshape(-1, 2), step**2)
    assert result.method == method
    for name, truth in zip(("bayes_error", "rule_error"), truths, strict=True):
        assert (np.abs(result[name].values.ravel() - truth) < 4.5 * result[f"{name}_mcse"].values.ravel() + 2e-4).all()


def test_each_figure_belongs_to_the_same_draw_of_idata():
    clf = fit(bd.Gaussian("tied"), *two_classes(), draws=500, class_prior="uniform")
    errors = bd.bayes_error(clf, measure=False).bayes_error
    posterior = clf.idata_["posterior"].sel(draw=errors.draw)
    gap, cov = np.diff(posterior["mu"].values, axis=2), posterior["cov"].values[:, :, 0]
    distance = np.sqrt(gap @ np.linalg.solve(cov, gap.mT))[..., 0, 0]
    np.testing.assert_allclose(errors, stats.norm.cdf(-distance / 2), atol=1e-9)


def test_a_true_model_holds_the_truth_and_agrees_with_measurement():
    result = bd.bayes_error(fit(bd.Gaussian(), *two_classes(n=600)))
    assert abs(result.bayes_error.mean() - stats.norm.cdf(-0.75)) < 4 * result.bayes_error.std()
    assert not result.contradicted


def test_the_measured_error_is_that_of_evaluate():
    X, y = two_classes()
    clf, options = fit(bd.Gaussian(), X, y), {"reject_cost": 0.2, "class_prior": [0.8, 0.2]}
    assert bd.bayes_error(clf, draws=2).cv_error == pytest.approx(bd.evaluate(clf).error)
    result, measured = bd.bayes_error(clf, draws=2, **options), bd.evaluate(clf, **options)
    assert result.cv_risk == pytest.approx(measured.risk)
    assert result.cv_reject_rate == pytest.approx(measured.reject_rate)
    assert result.risk.values == pytest.approx((result.bayes_error + 0.2 * result.reject_rate).values)
    X_new, y_new = two_classes(n=500, seed=1)
    assert bd.bayes_error(clf, X_new, y_new, draws=2).cv_error == pytest.approx(1 - clf.score(X_new, y_new))


def test_training_rows_given_again_are_cross_validated():
    X, y = two_classes(n=60, d=15)
    clf = fit(bd.Gaussian(), X, y)
    expected = bd.bayes_error(clf, draws=2).cv_error
    clf.model_ = replace(clf.model_, sample=None)
    assert "cv_error" not in bd.bayes_error(clf, draws=2)
    assert bd.bayes_error(clf, X, y, draws=2).cv_error == expected > 1 - clf.score(X, y)


def test_a_stack_bootstraps_its_out_of_fold_losses():
    X, y = two_classes(n=200)
    frame = pd.DataFrame(X, columns=["a", "b"])
    stack = bd.Stack({"full": bd.Gaussian(), "tied": bd.Gaussian("tied")})
    clf = fit(stack, frame, y)
    result, error = bd.bayes_error(clf), bd.evaluate(clf).error
    assert result.bayes_error.dims == ("chain", "draw", "member")
    assert list(result.member.values) == list(clf.members_)
    posterior = stats.beta(200 * error, 200 * (1 - error))
    assert float(result.rule_error.mean()) == pytest.approx(error, abs=4 * posterior.std() / 20)
    assert float(result.rule_error.std()) == pytest.approx(posterior.std(), rel=0.15)

    # Eight copies of each case are no more evidence than one.
    copies = np.repeat(np.arange(200), 8)
    grouped = bd.bayes_error(fit(stack, frame.iloc[copies], y[copies], groups=copies))
    assert float(grouped.rule_error.std()) == pytest.approx(posterior.std(), rel=0.25)
