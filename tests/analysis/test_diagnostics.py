"""Each check fires on the fault that it is for, and stays quiet without it."""

import re
import warnings
from dataclasses import replace

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import bayesdecide as bd
from bayesdecide.analysis.checks.sampling import convergence

NAMES = [
    "convergence",
    "Monte Carlo error",
    "predictive fit",
    "prior sensitivity",
    "mislabelled rows",
    "atypical rows",
    "calibration",
    "expected error",
    "codes for unmeasured",
    "missing by class",
    "near-twins",
]
STACK = bd.Stack({"full": bd.Gaussian(), "heavy": bd.StudentT(df=4)})


def clean(n=300, d=2, gap=2.0, seed=0):
    y = np.arange(n) % 2
    X = np.random.default_rng(seed).normal(size=(n, d))
    X[:, 0] += gap * y
    return X, y


def fit(X, y, family=None, groups=None, **options):
    options = {"draws": 200, "random_state": 0} | options
    return bd.BayesClassifier(family or bd.Gaussian(), **options).fit(X, y, groups=groups)


def fired(check):
    return check.verdict in ("warn", "fail")


def test_false_alarms_are_rare_for_a_true_model():
    runs = [bd.diagnose(fit(*clean(n=120, seed=seed), draws=100)) for seed in range(20)]
    assert [check.name for check in runs[0]] == NAMES
    for name in NAMES:
        # At a rate of 1%, more than 3 in 20 has a chance of 4 in 100,000.
        assert sum(run.named(name).verdict != "pass" for run in runs) <= 3, name


@pytest.mark.parametrize("family", [bd.Gaussian("diag"), bd.StudentT(), bd.Mixture(), STACK], ids=repr)
def test_constants_holes_and_swapped_components_raise_no_alarm(family):
    X, y = clean(n=160)
    X = np.column_stack([X, np.ones(len(X))])
    X[::9, 1], X[5] = np.nan, np.nan
    checks = bd.diagnose(fit(X, y, family))
    assert [check for check in checks if fired(check)] == []
    for check in checks:
        assert all(np.isfinite(value) for value in check.numbers.values() if isinstance(value, float))
        assert check.message.endswith(".")


def with_trace(clf, change):
    """The model as if loaded with an edited trace."""
    idata = clf.idata_.copy(deep=True)
    change(idata)
    return replace(clf.model_, stored_idata=lambda: idata)


def test_convergence():
    X, y = clean()
    clf = fit(X, y, bd.StudentT())

    def stick(idata):
        idata["posterior"]["mu"].values[0] += 1

    def diverge(idata):
        idata["sample_stats"] = xr.Dataset({"diverging": (("chain", "draw"), np.eye(4, 200, dtype=bool))})

    assert convergence(clf.model_).verdict == "pass"
    stuck = convergence(with_trace(clf, stick))
    assert stuck.verdict == "fail" and stuck.numbers["worst"].startswith("mu[")
    diverged = convergence(with_trace(clf, diverge))
    assert diverged.verdict == "warn" and diverged.numbers["divergences"] == 4
    assert fired(convergence(fit(X, y, bd.StudentT(), draws=10).model_))
    assert np.isfinite(convergence(fit(X, y, bd.StudentT(), chains=1).model_).numbers["r_hat"])


@pytest.mark.filterwarnings("ignore::bayesdecide.ChainsDisagreeWarning")
def test_monte_carlo_error():
    X, y = clean(n=60, d=12, gap=0.5)
    X[np.random.default_rng(0).random(X.shape) < 0.5] = np.nan
    assert fired(bd.diagnose(fit(X, y, draws=2)).named("Monte Carlo error"))


def test_predictive_fit_names_the_class_and_column():
    X, y = clean(n=400)
    X[y == 1, 1] += 6 * (np.arange(200) % 2)
    check = bd.diagnose(fit(X, y)).named("predictive fit")
    assert fired(check) and check.numbers["misfits"] == [1] and "'x1'" in check.message
    assert not fired(bd.diagnose(fit(X, y, bd.Mixture(2), draws=50)).named("predictive fit"))


def test_a_stack_is_judged_by_its_typicality():
    clf, (X, y) = fit(*clean(), STACK, draws=20), clean(seed=1)
    assert bd.diagnose(clf, X, y).named("predictive fit").verdict == "pass"
    assert fired(bd.diagnose(clf, X * [1, 3], y).named("predictive fit"))


def test_repeated_measures_are_not_a_misfit():
    X, y = clean(n=60)
    patients = np.repeat(np.arange(60), 8)
    assert not any(map(fired, bd.diagnose(fit(X[patients], y[patients], groups=patients))))


def test_prior_sensitivity():
    dogmatic = bd.Gaussian(prior=bd.Prior(cov=20, cov_strength=50))
    check = bd.diagnose(fit(*clean(n=100), dogmatic)).named("prior sensitivity")
    assert fired(check) and check.numbers["worst"].startswith("cov[")


@pytest.mark.parametrize("family", [None, STACK], ids=["Gaussian", "stack"])
def test_a_wrong_label_and_a_wild_value_are_found(family):
    X, y = clean(gap=9)
    y[[10, 51]], X[200, 1] = 1 - y[[10, 51]], 98765.0
    checks = bd.diagnose(fit(X, y, family, draws=20))
    assert {10, 51} <= set(checks.named("mislabelled rows").numbers["rows"]) <= {10, 51, 200}
    assert checks.named("atypical rows").numbers["rows"][0] == 200
    # At the start of a number, since the same digits can turn up inside a p-value.
    assert not re.search(r"(?<![\d.])9876", repr(checks) + repr(checks.to_frame().to_dict()))


def test_copied_columns_make_a_naive_model_overconfident():
    X, y = clean(n=400, d=1, gap=1)
    X = X + np.random.default_rng(1).normal(0, 0.1, (400, 12))
    clf = fit(X, y, bd.Gaussian("diag"))
    checks = bd.diagnose(clf)
    assert checks.named("calibration").verdict == checks.named("expected error").verdict == "fail"
    assert bd.bayes_error(clf).contradicted
    checks = bd.diagnose(fit(X, y, bd.Gaussian("tied")))
    assert checks.named("calibration").verdict == checks.named("expected error").verdict == "pass"


def test_a_stack_that_is_wrong_on_a_test_set():
    checks = bd.diagnose(fit(*clean(gap=4), STACK, draws=20), *clean(gap=1, seed=1))
    assert fired(checks.named("calibration")) and fired(checks.named("expected error"))


def test_a_check_that_cannot_run_says_why():
    X, y = clean()
    clf = fit(X, y)
    expected = bd.diagnose(clf)
    clf.model_ = clf.model_.without_rows()
    skipped = [check for check in bd.diagnose(clf) if check.verdict == "skipped"]
    assert len(skipped) == 9 and all("X, y" in check.message for check in skipped)
    assert bd.diagnose(clf, X, y) == expected


def test_known_densities():
    X, y = clean()
    densities = {k: stats.multivariate_normal([2 * k, 0]) for k in (0, 1)}
    checks = bd.diagnose(bd.BayesClassifier.from_densities(densities), X, y)
    assert [check.name for check in checks if check.verdict == "skipped"] == ["prior sensitivity"]
    functions = {k: density.logpdf for k, density in densities.items()}
    checks = bd.diagnose(bd.BayesClassifier.from_densities(functions, n_features=2), X, y)
    assert "random rows" in checks.named("predictive fit").message
    assert checks.named("expected error").verdict == "pass"


def test_groups_may_be_given_after_the_fit(tmp_path):
    X, y = clean(n=60, d=4)
    patients = np.arange(60).repeat(3)
    X, y = X[patients] + np.random.default_rng(1).normal(0, 0.01, (180, 4)), y[patients]
    clf = bd.BayesClassifier(bd.Gaussian(), draws=50, random_state=0).fit(X, y)
    assert bd.diagnose(clf).named("near-twins").verdict == "warn"
    checks = bd.diagnose(clf, groups=patients)
    assert checks.named("near-twins").verdict == "pass"
    by_patient = bd.evaluate(clf, groups=patients)
    assert checks.named("expected error").numbers["measured_se"] == pytest.approx(by_patient.error_se)

    clf.fit(X, y, groups=patients).save(tmp_path / "model.nc")
    with warnings.catch_warnings(action="error", category=UserWarning):
        bd.diagnose(bd.load(tmp_path / "model.nc"), X, y, groups=patients)
