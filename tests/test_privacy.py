"""A file saved without its data gives no training row back, to one who knows the format."""

from functools import partial
from itertools import combinations

import h5py
import numpy as np
import pytest
from catalogue import blobs, classifier, fish
from scipy.spatial.distance import cdist

import bayesdecide as bd
from bayesdecide.components import chains
from bayesdecide.components.blocks import measured

CLUSTERS = bd.Mixture(16, covariance="tied", df=8, prior=bd.Prior(weight_concentration=1))
FAMILIES = {
    "default": None,
    "tied clusters": bd.Stack([CLUSTERS]),
    "diagonal clusters": bd.Stack([bd.Mixture(16, covariance="diag", prior=bd.Prior(weight_concentration=1))]),
    "long chains": CLUSTERS,
}


def lumpy(rows=120, d=12):
    """Training rows and as many held-out ones, with the outliers that would sit in components of their own."""
    rng, y = np.random.default_rng(0), np.arange(2 * rows) % 2
    centres = 2 * rng.normal(size=(2, 12, d))[y, rng.integers(12, size=2 * rows)]
    X = centres + rng.normal(size=(2 * rows, d)) / np.sqrt(rng.chisquare(6, (2 * rows, 1)) / 6)
    return X[:rows], y[:rows], X[rows:]


def found_points(model):
    """Each component with its prior undone, differences of near pairs, and averages of near points."""
    for part in model.parts:
        fit, undo = part.model.fit, lambda points: points
        if isinstance(part.model.family, bd.Screened):  # It models few columns, as the others do all.
            continue
        if isinstance(part.model.family, bd.Unskewed | bd.Indicators):
            fit, undo = fit.inner, partial(fit.warp.undo, rng=np.random.default_rng(0))
        block, states = fit.structure.blocks[-1], fit.states.take(slice(24)).blocks[-1]
        kappa = np.broadcast_to(states.kappa.reshape(*states.mean.shape[:2], -1), states.mean.shape)
        strength = states.mean_strength[:, None, None]
        mass = (kappa - strength).reshape(-1, kappa.shape[2])
        sums = (kappa * states.mean - strength * block.prior_mean.repeat(block.per_class, 0)).reshape(mass.shape)
        sums, mass = sums[mass[:, 0] > 1e-6], mass[mass[:, 0] > 1e-6]
        means = sums / mass
        near = np.argsort(cdist(means, means), axis=1)[:, :6]
        points = [means, means[near].mean(axis=1)]
        for a, b in combinations(near.T, 2):
            differ = np.abs(mass[a] - mass[b]).min(axis=1) > 0.2
            points.append((sums[a] - sums[b])[differ] / (mass[a] - mass[b])[differ])
        yield undo(block.centre + block.scale * np.concatenate(points))


def singled_out(family, path):
    """The rows with a found point at under a quarter of the usual distance from a held-out row to its nearest."""
    X, y, held_out = lumpy()
    classifier(family).fit(X, y).save(path)
    points = np.concatenate(list(found_points(bd.load(path).model_)))
    own, other = (cdist(rows, points).min(axis=1) for rows in (X, held_out))
    return (own < np.median(other) / 4).sum(), (other < np.median(other) / 4).sum()


@pytest.mark.parametrize("name", FAMILIES)
def test_no_training_row_is_singled_out(name, tmp_path):
    own, other = singled_out(FAMILIES[name], tmp_path / "model.nc")
    assert own <= other


def test_the_search_does_find_rows_that_are_not_hidden(tmp_path, monkeypatch):
    monkeypatch.setattr(chains, "FEWEST_ROWS", 1e-9)
    monkeypatch.setattr(chains, "_BLUR_SHAPE", 1e9)
    monkeypatch.setattr(measured, "_BLUR", 0.0)
    monkeypatch.setattr(chains, "_PULL_ROUNDS", 0)
    assert singled_out(FAMILIES["tied clusters"], tmp_path / "model.nc")[0] > 5


@pytest.mark.parametrize("family", [None, bd.Gaussian(), bd.StudentT()], ids=repr)
def test_no_tree_holds_rows_or_their_likelihood(family, tmp_path):
    classifier(family, draws=20).fit(*fish(60)).save(tmp_path / "model.nc")
    paths = [node.path for node in bd.load(tmp_path / "model.nc").idata_.subtree]
    with h5py.File(tmp_path / "model.nc") as file:
        file.visit(paths.append)
    assert not [path for path in paths if "log_likelihood" in path or "observed_data" in path or "constant" in path]


def test_a_class_too_small_to_hide_is_named(tmp_path):
    clf = classifier(bd.Gaussian()).fit(*blobs((30, 30, 2)))
    with pytest.warns(UserWarning, match="class 2 has fewer than 5"):
        clf.save(tmp_path / "model.nc")
