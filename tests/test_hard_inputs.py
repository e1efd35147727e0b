"""Tables that trouble other classifiers, in every family that takes measurements."""

import numpy as np
import pandas as pd
import pytest
from catalogue import FOR_MEASUREMENTS, blobs, classifier

import bayesdecide as bd

pytestmark = pytest.mark.filterwarnings("ignore::bayesdecide.ChainsDisagreeWarning", "error::RuntimeWarning")


@pytest.fixture(params=FOR_MEASUREMENTS)
def clf(request):
    return classifier(FOR_MEASUREMENTS[request.param], draws=50)


def sound(probability):
    return np.isfinite(probability).all() and np.allclose(probability.sum(axis=1), 1)


def on_a_line(X, y):
    X[y == 0, 1:] = X[y == 0, :1] * [0.5, -0.25]
    return X


def constant_in_one_class(X, y):
    X[y == 1, 2] = 0.0
    return X


DEGENERATE = {
    "line": on_a_line,
    "duplicate": lambda X, y: np.c_[X, X[:, 0]],
    "constant in one class": constant_in_one_class,
    "constant in every class": lambda X, y: np.c_[X, y > 0],
    "never measured": lambda X, y: np.c_[X, np.full(len(X), np.nan)],
    "never measured in one class": lambda X, y: np.c_[X, np.where(y == 0, np.nan, np.sin(50 * X[:, 0]))],
}


@pytest.mark.parametrize("kind", DEGENERATE)
def test_degenerate_columns(clf, kind):
    (X, y), (new, truth) = blobs(gap=4), blobs(gap=4, seed=1)
    clf.fit(DEGENERATE[kind](X, y), y)
    new = DEGENERATE[kind](new, truth)
    assert sound(clf.predict_proba(new))
    assert (clf.predict(new) == truth).mean() > 0.85
    assert np.isfinite(clf.predictive(new[:2]).to_dataarray()).all()


def test_units_and_offsets_change_nothing(clf):
    (X, y), (new, _) = blobs(), blobs(seed=1)
    expected = clf.fit(X, y).predict_proba(new)
    for scale, offset in (([1e4, 1e-3, 1], 0), (1e-7, 0), (1, 1e9), (1e150, 0)):
        result = clf.fit(X * scale + offset, y).predict_proba(new * scale + offset)
        # Rounding can turn one step of a mixture's chain, which then differs by Monte Carlo error.
        sampled_mixture = clf.family is None or isinstance(clf.family, bd.Mixture)
        assert np.abs(result - expected).mean() < (0.01 if sampled_mixture else 1e-5)


def test_a_class_of_one_row_gets_wide_intervals(clf):
    X, y = blobs((20, 20, 1))
    result = clf.fit(X, y).predictive(blobs((0, 0, 10), seed=1)[0])
    assert sound(result["probability"].values)
    assert (result["upper"] - result["lower"]).sel(label=2).max() > 0.3


def test_one_row_a_class_and_nothing_that_varies(clf):
    assert sound(clf.fit([[0.0, 1.0], [1.0, 3.0]], ["a", "b"]).predict_proba([[0.2, 1.0]]))
    clf.fit(np.ones((6, 2)), [0, 0, 0, 0, 1, 1])
    np.testing.assert_allclose(clf.predictive([[1.0, 5.0]])["probability"], [[5 / 8, 3 / 8]])


def test_more_features_than_rows(clf):
    (X, y), (new, truth) = blobs((8, 8), d=30, gap=8), blobs((20, 20), d=30, gap=8, seed=1)
    X[y == 1, 15:] += 2
    new[truth == 1, 15:] += 2
    assert (clf.fit(X, y).predict(new) == truth).mean() > 0.8


def test_far_rows(clf):
    far = np.array([[1e3, 0, 0], [-1e12, 1e12, 0], [1e300, np.nan, -1e300]])
    result = clf.fit(*blobs()).predictive(far)
    assert sound(result["probability"].values)
    assert np.isfinite(result.to_dataarray()).all()
    assert result["typicality"].max() < 1e-3


def test_a_wild_training_value(clf):
    X, y = blobs()
    X[0] = [9.99e12, -9.99e12, 0]
    assert sound(clf.fit(X, y).predict_proba(blobs(seed=1)[0]))


@pytest.mark.parametrize("family", [bd.Gaussian("tied"), bd.Gaussian("diag"), bd.StudentT(), None], ids=repr)
def test_two_thousand_features(family):
    (X, y), (new, truth) = blobs((15, 15), d=2000), blobs((10, 10), d=2000, seed=1)
    clf = classifier(family, draws=10).fit(X + 0.5 * y[:, None], y)
    assert sound(clf.predict_proba(new))
    assert (clf.predict(new + 0.5 * truth[:, None]) == truth).all()


def test_dense_sampling_past_its_limit_is_refused():
    with pytest.raises(ValueError, match=r"limited to 400.*covariance='diag'"):
        classifier(bd.Gaussian("pooled")).fit(*blobs((5, 5), d=401))


def test_a_frame_of_every_dtype_is_matched_by_name(clf):
    X, y = blobs()
    frame = pd.DataFrame(
        {
            "float": X[:, 0],
            "integer": (10 * X[:, 1]).astype(int),
            "nullable": pd.array((10 * X[:, 2]).astype(int), "Int64"),
            "flag": X[:, 0] > 1,
            "text": np.where(X[:, 1] > 1, "high", "low"),
            "level": pd.Categorical(np.where(X[:, 2] > 1, "x", "y"), ["x", "y", "unused"]),
        }
    )
    frame.loc[3, "nullable"] = pd.NA
    expected = clf.fit(frame, y).predict_proba(frame)
    assert (expected.argmax(axis=1) == y).mean() > 0.75
    np.testing.assert_array_equal(clf.predict_proba(frame.iloc[:, ::-1].assign(note="hi")), expected)
    with pytest.raises(ValueError, match="flag"):
        clf.predict(frame.drop(columns="flag"))


def test_infinities_are_named(clf):
    X, y = blobs()
    clf.fit(X, y)
    X[5, 1] = np.inf
    for call in (clf.predict_proba, clf.predictive, clf.decide, lambda rows: clf.fit(rows, y)):
        with pytest.raises(ValueError, match=r"(?i)inf"):
            call(X)
