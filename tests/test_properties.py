"""Seeded property tests."""

import numpy as np
import pytest
from catalogue import FOR_MEASUREMENTS, blobs, classifier
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesdecide as bd

pytestmark = [
    pytest.mark.parametrize("name", ["full", "tied", "diag", "spherical", "student", "mixture", "default"]),
    pytest.mark.filterwarnings("ignore::bayesdecide.ChainsDisagreeWarning"),
]
EXACT = ("full", "tied", "diag", "spherical")
quick = settings(max_examples=5, derandomize=True, deadline=None, database=None)
tables = st.builds(
    blobs, sizes=st.lists(st.integers(12, 40), min_size=2, max_size=4), d=st.integers(1, 5), seed=st.integers(0, 99)
)


@quick
@given(table=tables, seed=st.integers(0, 99))
def test_units_order_and_names_change_nothing(name, table, seed):
    (X, y), rng = table, np.random.default_rng(seed)
    rows, columns, names = rng.permutation(len(X)), rng.permutation(X.shape[1]), rng.permutation(y.max() + 1)
    scale, offset = 10.0 ** rng.uniform(-6, 6, X.shape[1]), rng.normal(0, 100, X.shape[1])
    changed = ((X + offset) * scale)[:, columns]
    expected = classifier(FOR_MEASUREMENTS[name], draws=250).fit(X, y).predict_proba(X)
    other = classifier(FOR_MEASUREMENTS[name], draws=250).fit(changed[rows], names[y[rows]].astype(str))
    np.testing.assert_allclose(expected.sum(axis=1), 1)
    assert np.abs(other.predict_proba(changed)[:, names] - expected).mean() < (1e-9 if name in EXACT else 0.02)


@quick
@given(table=tables, costs=st.lists(st.floats(0, 1), min_size=2, max_size=2))
def test_a_dearer_reject_is_never_taken_more_and_saving_changes_nothing(name, table, costs, tmp_path_factory):
    clf, path = classifier(FOR_MEASUREMENTS[name], draws=20).fit(*table), tmp_path_factory.mktemp("saved") / "m.nc"
    cheap, dear = (clf.decide(table[0], reject_cost=cost) for cost in sorted(costs))
    assert (dear["rejected"] <= cheap["rejected"]).all()
    clf.save(path)
    assert bd.load(path).decide(table[0], reject_cost=max(costs)).equals(dear)
