"""Each column's evidence, against the definition."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from catalogue import blobs, classifier, fish
from scipy import stats

import bayesdecide as bd


def test_it_is_the_mean_over_every_order_with_categories_bounds_and_holes():
    X, y = fish()
    clf = classifier(bd.Stack([bd.Gaussian("tied"), bd.Unskewed(bd.StudentT("full", df=4))], cv=3)).fit(X, y)
    cases, prior = X[:3].astype(object), [0.7, 0.2, 0.1]
    cases.iloc[1, 0], cases.iloc[2, 1] = "<30", None
    expected = np.zeros((3, 4, 3))
    for order in permutations(range(4)):
        steps = pd.concat([cases.iloc[:, list(order[:size])].reindex(columns=X.columns) for size in range(5)])
        levels = clf.predict_log_proba(steps, class_prior=prior).reshape(5, 3, 3)
        expected[:, order] += np.diff(levels, axis=0).swapaxes(0, 1) / 24
    found = bd.explain(clf, cases, class_prior=prior)
    np.testing.assert_allclose(found["evidence"], expected, atol=1e-10)
    assert not found["mcse"].any()
    assert list(found["obs"]) == list(cases.index) and list(found["feature"]) == list(X.columns)
    np.testing.assert_allclose(
        bd.explain(clf, cases.iloc[1], class_prior=prior)["evidence"][0], expected[1], atol=1e-10
    )


def test_sampled_orders_add_up_and_err_as_they_say():
    X, y = blobs(d=12, gap=1.5)
    clf = classifier(bd.Gaussian()).fit(X, y)
    exact, sampled = bd.explain(clf, X[::10]), bd.explain(clf, X[::10], orders=128)
    assert not exact["mcse"].any()
    np.testing.assert_allclose(
        sampled["evidence"].sum("feature") + sampled["log_prior"], clf.predict_log_proba(X[::10]), atol=1e-10
    )
    scores = (sampled["evidence"] - exact["evidence"]) / sampled["mcse"]
    assert 0.7 < scores.std() < 1.6  # Student's t from 11 blocks has a spread of 1.12.
    np.testing.assert_allclose(bd.explain(clf, X[[20]], orders=128)["evidence"][0], sampled["evidence"][2], atol=1e-10)


@pytest.mark.parametrize("width", [3, 16])
def test_a_cell_that_rules_a_class_out_has_infinite_evidence(width):
    upper = np.r_[2.0, np.ones(width - 1)]
    clf = bd.BayesClassifier.from_densities(
        {"narrow": stats.uniform(0, np.ones(width)), "wide": stats.uniform(0, upper)}
    )
    cases = np.full((3, width), 0.5)
    cases[1:, 0] = 1.5, 9.0
    found = bd.explain(clf, cases)
    np.testing.assert_allclose(found["evidence"][:, 0], [np.log([4 / 3, 2 / 3]), [-np.inf, np.log(2)], [0, 0]])
    np.testing.assert_allclose(found["evidence"][:, 1:], 0, atol=1e-12)
    np.testing.assert_allclose(found["mcse"], 0, atol=1e-12)


@pytest.mark.parametrize("call", [bd.explain, bd.next_measurement, lambda clf, X: bd.rank_columns(clf, X, [0, 1])])
def test_a_density_that_cannot_integrate_a_column_out_is_refused(call):
    clf = bd.BayesClassifier.from_densities({k: lambda x, k=k: -((x - k) ** 2).sum(axis=1) for k in range(2)})
    with pytest.raises(ValueError, match="cannot integrate"):
        call(clf, np.eye(2))
