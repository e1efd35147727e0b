"""Figures from STPRtool 2.13 under Octave, and from the Computational Statistics Handbook."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayesdecide as bd
from bayesdecide.stprtool import bayescls, bayesdf, bayeserr, cerror, mlcgmm


def ripley(part):
    X, y = bd.datasets.ripley(part)
    return X.to_numpy().T, y.to_numpy() + 1


X, y = ripley("train")
X_TEST, Y_TEST = ripley("test")
HANDBOOK = {"Mean": [-1, 1], "Cov": [1, 1], "Prior": [0.6, 0.4]}


def classifier(cov_type="full", **more):
    return {"Pclass": [mlcgmm(X[:, y == k], cov_type) for k in (1, 2)], "Prior": [0.5, 0.5], **more}


@pytest.mark.parametrize(("cov_type", "error"), [("full", 0.102), ("diag", 0.101), ("spherical", 0.269)])
def test_errors_on_ripley(cov_type, error):
    for model in (
        classifier(cov_type),
        SimpleNamespace(**classifier(cov_type)),
        mlcgmm(X, cov_type, y),
        mlcgmm(X, y, cov_type),
        mlcgmm({"X": X, "y": y}, cov_type),
    ):
        assert cerror(bayescls(X_TEST, model)[0], Y_TEST) == pytest.approx(error)


def test_dfce_is_prior_times_density():
    dfce = bayescls(X_TEST, classifier())[1]
    assert dfce.shape == (2, 1000)
    assert_allclose(dfce[:, 0], [0.225160236, 0.003983525093], rtol=1e-8)
    assert_allclose(bayescls([-0.75], HANDBOOK)[1], [[0.232001], [0.034511]], atol=1e-6)


@pytest.mark.parametrize(("eps", "rejected", "wrong"), [(0.1, 430, 12), (0.2, 257, 31), (0.3, 160, 49)])
def test_rejects(eps, rejected, wrong):
    said, _ = bayescls(X_TEST, classifier(eps=eps))
    assert ((said == 0).sum(), ((said != 0) & (said != Y_TEST)).sum()) == (rejected, wrong)
    assert cerror(said, Y_TEST) == pytest.approx((rejected + wrong) / 1000)


def test_labels_survive_underflow():
    model = classifier()
    f = bayesdf(model)
    for x in np.array([[50.0, 50.0], [50.0, -32.0]]):
        for order in (1, -1):
            said, dfce = bayescls(x[:, None], model | {"Pclass": model["Pclass"][::order]})
            assert not dfce.any()
            assert said[0] == (1 if order * (x @ f.A @ x + f.B @ x + f.C) > 0 else 2)


def test_classes_of_any_kind():
    mixture = {"Mean": [[-2, 2]], "Cov": [1, 4], "Prior": [0.25, 0.75]}
    model = {"Pclass": [mixture, stats.laplace(), lambda rows: stats.t.logpdf(rows[:, 0], 3)], "Prior": [0.2, 0.3, 0.5]}
    x = np.array([-1.0, 0.5])
    first = 0.25 * stats.norm(-2).pdf(x) + 0.75 * stats.norm(2, 2).pdf(x)
    assert_allclose(bayescls(x, model)[1], [0.2 * first, 0.3 * stats.laplace.pdf(x), 0.5 * stats.t.pdf(x, 3)])


def test_bayesdf():
    f = bayesdf(mlcgmm(X, y))
    assert_allclose(f["A"], [[1.479523, 2.3012178], [2.3012178, 3.5897505]], atol=1e-6)
    assert_allclose([*f.B, f.C], [-4.055465, -15.008914, 6.4041989], atol=1e-6)


def test_bayeserr():
    *errors, region = bayeserr({"Mean": [0, 0], "Cov": [1, 0.4], "Prior": [0.4, 0.6]})
    assert_allclose(errors, [0.34055926, 0.71676058, 0.089758371], atol=1e-7)
    assert_allclose(region, [-np.inf, -1.0730707, 1.0730707, np.inf], atol=1e-7)


def test_bayeserr_of_the_handbooks_example():
    *errors, region = bayeserr(HANDBOOK)
    assert_allclose(errors, [0.153783, 0.114540, 0.212648], atol=1e-6)
    assert_allclose(region, [-np.inf, np.log(1.5) / 2], atol=1e-7)


def test_cerror_within_a_class():
    assert cerror([1, 0, 2, 2], [1, 1, 1, 2], label=1) == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mlcgmm(X, y - 1), "run from 1"),
        (lambda: mlcgmm(X.T, y), "one in each column"),
        (lambda: mlcgmm(X, "tied"), "cov_type"),
        (lambda: bayescls(X.T, classifier()), "same features"),
        (lambda: bayescls(X, {"Prior": [0.5, 0.5]}), "no field 'Mean'"),
        (lambda: bayesdf(mlcgmm(X)), "two Gaussians"),
        (lambda: bayeserr(classifier()), "one feature"),
        (lambda: cerror([1], [1, 2]), "1 predicted labels but 2"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
