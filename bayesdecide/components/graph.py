"""A component model in PyMC, and its parameters from PyMC's draws."""

from typing import Any

import numpy as np

from ..arrays import Floats
from ..inputs.sample import Sample
from ..kernels.gibbs.allocation import SHARE_PRIOR
from .blocks.block import Reader
from .structure import Structure, Values
from .training_rows import TrainingRows


def add_to_pymc(structure: Structure, sample: Sample) -> None:
    """Rows are ordinary observed variables where they can be, and otherwise a potential."""
    import pymc as pm
    import pytensor.tensor as pt

    table, weights = TrainingRows.of(sample), None
    pm.modelcontext(None).add_coords(structure.coords())
    if structure.per_class > 1:
        pm.modelcontext(None).add_coord("component", range(structure.per_class))
        concentration = np.full(structure.per_class, structure.concentration)
        weights = pm.Dirichlet("component_weight", concentration, dims=("label", "component"))
        pm.Deterministic("effective_components", 1 / (weights**2).sum(axis=1), dims="label")
    graphs = [block.graph(table.rows, weights) for block in structure.blocks]
    if weights is None and not structure.has_doubtful and sample.weights is None:
        for graph in graphs:
            if graph.observe is not None:
                graph.observe(sample.labels)
        graphs = [graph for graph in graphs if graph.observe is None]
    if not graphs:
        return

    # A labelled row stands once, in its class, and a doubtful one in every class.
    known, doubtful = len(sample), np.arange(len(sample), len(table.labels))
    at = np.concatenate([np.arange(known), doubtful.repeat(structure.n_classes)])
    labels = np.concatenate([sample.labels, np.tile(np.arange(structure.n_classes), len(doubtful))])
    joint: Any = sum(graph.log_density(at, labels) for graph in graphs)
    density = joint[:, 0] if weights is None else pt.logsumexp(pt.log(weights)[labels] + joint, axis=1)
    pm.Potential("likelihood", table.worth[:known] * density[:known])
    if structure.has_doubtful:
        shares = pm.Dirichlet("unlabelled_share", np.full(structure.n_classes, SHARE_PRIOR), dims="label")
        by_class = (
            density[known:].reshape(table.candidates.shape) + pt.log(shares) + np.where(table.candidates, 0, -1e30)
        )
        pm.Potential("unlabelled_likelihood", table.worth[known:] * pt.logsumexp(by_class, axis=1))


def read_draws(structure: Structure, read: Reader, count: int) -> Values:
    mixed = structure.per_class > 1
    weights = read("component_weight") + 1e-300 if mixed else np.ones((count, structure.n_classes, 1))
    shares = read("unlabelled_share") if structure.has_doubtful else np.empty((count, 0))
    return Values(weights, shares, tuple(block.read_draws(_as_shown(block, read)) for block in structure.blocks))


def _as_shown(block: Any, read: Reader) -> Reader:
    """Works back from the variables in the user's units, on which the likelihood rests: a user may replace those."""
    prefix = "component_" if block.per_class > 1 else ""

    def count_p() -> Floats:
        mean, size = read(f"{prefix}count_mean"), read("count_size")
        return mean / (mean + (size[:, :, None] if prefix else size))

    derived = {
        "standard_mu": lambda: (read(f"{prefix}mu") - block.centre) / block.scale,
        "level_mass": lambda: read(f"{prefix}level_share"),
        "count_p": count_p,
    }
    return lambda name: derived[name]() if name in derived else read(name)
