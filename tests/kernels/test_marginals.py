"""The kernel for rows that lack many cells, against SciPy."""

import numpy as np
import pytest
from scipy import stats

from bayesdecide.components.densities.ellipsoids import Ellipsoids
from bayesdecide.inputs.rows import Rows
from bayesdecide.kernels.tiles import Frame

D = 12


@pytest.mark.parametrize("dof", [np.inf, 5.0])
@pytest.mark.parametrize("groups", [1, 3], ids=["tied", "full"])
def test_any_sequence_of_patterns_gives_the_marginal_densities(dof, groups):
    rng = np.random.default_rng(0)
    frame = Frame(np.arange(D), rng.normal(size=D), rng.uniform(0.5, 3, D))
    whitener = np.tril(rng.normal(0, 0.3, (11, groups, D, D)), -1) + np.eye(D) * rng.uniform(0.5, 2, D)
    whole = Ellipsoids.of(frame, whitener, rng.normal(size=(11, 3, D)), np.full((11, 3), 0.2), np.full((11, 3), dof))
    shapes = whole.take(np.delete(np.arange(33), [1, 9, 10, 11, 30]))  # Groups of unequal size.
    growing = np.concatenate([rng.permutation(D) < np.arange(D + 1)[:, None] for _ in range(30)])
    shown = np.concatenate([growing, np.tile(np.arange(D) % 3 == 0, (200, 1)), rng.random((200, D)) < 0.3])
    values = rng.normal(0, 3, shown.shape)
    values[: len(growing)] = values[0]
    values[-300:-200, :9] = values[1, :9]  # Only the last cell changes.
    rows, found = Rows(values).showing(shown), np.zeros((len(shapes.group), len(shown)))

    assert shapes._marginals.log_sum(rows.values, found.copy(), np.zeros(len(found)), np.arange(len(found)), found)
    for i, term in zip(rng.integers(len(rows), size=150), rng.integers(len(found), size=150), strict=True):
        root = np.linalg.inv(shapes.whitener[shapes.group[term]]) * frame.scale[:, None]
        at = shown[i]
        mean, covariance = (frame.centre + frame.scale * shapes.mean[term])[at], root[at] @ root[at].T
        if not at.any():
            expected = 0.0
        elif np.isinf(dof):
            expected = stats.multivariate_normal(mean, covariance).logpdf(values[i, at])
        else:
            expected = stats.multivariate_t(mean, covariance / (0.2 * dof), dof).logpdf(values[i, at])
        assert found[term, i] == pytest.approx(expected, abs=1e-9)

    alone = np.zeros((len(found), 1))
    shapes.add_log_density(rows[[-1]], alone)
    np.testing.assert_allclose(alone[:, 0], found[:, -1], atol=1e-10)
