"""The sweep: every part's parameters, then the rows' components, then the latent variables."""

from typing import NamedTuple

import numpy as np

from ...arrays import Floats, Ints
from ..compiling import kernel, step
from ..elementary import exp, log
from . import dense, diagonal, discrete
from .dense import DenseChain, DenseStates
from .diagonal import DiagonalChain, DiagonalStates
from .discrete import CategoryChain, CategoryStates, CountChain, CountStates
from .hyper import DF

_BLOCK = 64


class Allocation(NamedTuple):
    component: Ints  # (obs)
    sizes: Ints  # (component): rows in each.
    class_starts: Ints  # (label + 1)
    concentration: float  # Of the symmetric Dirichlet prior on a class's weights.
    scores: Floats  # (obs, components a class): log densities from all parts but the dense one.


@kernel
def sweep(
    slots: Ints,
    allocation: Allocation,
    chains: tuple[DenseChain, DiagonalChain, CategoryChain, CountChain],
    sizes_kept: Floats,
    states: tuple[DenseStates, DiagonalStates, CategoryStates, CountStates],
    rng: np.random.Generator,
) -> None:
    """One sweep for each entry of `slots`, which names the state that it writes."""
    full, separate, categories, counts = chains
    component, sizes, scores = allocation.component, allocation.sizes, allocation.scores
    for at in slots:
        for c in range(len(sizes)):
            sizes_kept[at, c] = sizes[c]
        scores.fill(0.0)
        if full.x.shape[1]:
            dense.draw_precisions(full, states[0], at, component, sizes, rng)
        if separate.x.shape[1]:
            diagonal.draw_parameters(separate, states[1], at, component, scores, rng)
        if categories.codes.shape[1]:
            discrete.draw_categories(categories, states[2], at, component, scores, rng)
        if counts.x.shape[1]:
            discrete.draw_counts(counts, states[3], at, component, scores, rng)
        if scores.shape[1] > 1 or full.hyper[DF] < np.inf or len(full.holes):
            _reallocate(allocation, full, rng)
        if full.x.shape[1]:
            dense.draw_the_rest(full, component, sizes, rng)
        if separate.x.shape[1]:
            diagonal.draw_the_rest(separate, component, sizes, rng)


@step
def _reallocate(allocation: Allocation, full: DenseChain, rng: np.random.Generator) -> None:
    """Move each row in turn, with the weights and the dense means integrated out, and leave it whitened.

    A row then does not hold on to a small component merely because it has pulled that mean towards itself.
    """
    component, sizes, scores = allocation.component, allocation.sizes, allocation.scores
    centre, strength, white = full.centre, full.strength, full.work
    per_class, d = scores.shape[1], full.x.shape[1]
    tied = len(full.root) < len(sizes)
    groups, stride = (1, 0) if tied else (per_class, d)
    block, log_det = np.empty((_BLOCK, groups * d)), np.zeros(per_class)
    chance, squares = np.empty(per_class), np.empty(per_class)
    for k in range(len(allocation.class_starts) - 1):
        first, end = k * per_class, allocation.class_starts[k + 1]
        roots = full.root[:] if tied else full.root[first : first + per_class]
        own_centre, own_strength, own_sizes = centre[first:], strength[first:], sizes[first:]
        for c in range(0 if tied else per_class):
            log_det[c] = 0.0
            for j in range(d):
                log_det[c] += log(roots[c, j, j])
        for start in range(allocation.class_starts[k], end, _BLOCK):
            size = min(_BLOCK, end - start)
            if d:
                np.dot(full.x[start : start + size], roots.reshape(groups * d, d).T, block[:size])
            for i in range(start, start + size):
                new, u, row = component[i] - first, full.weight[i], block[i - start]
                if per_class > 1:
                    own_sizes[new] -= 1
                    _shift(own_centre, own_strength, new, row[new * stride :], -u)
                    for c in range(per_class):
                        y, total = row[c * stride :], 0.0
                        for j in range(d):
                            total += (y[j] - own_centre[c, j]) ** 2
                        squares[c] = total
                    peak, total = -np.inf, 0.0
                    for c in range(per_class):
                        precision = u * own_strength[c] / (u + own_strength[c])
                        chance[c] = scores[i, c] + log_det[c] + 0.5 * (d * log(precision) - precision * squares[c])
                    for c in range(per_class):
                        peak = max(peak, chance[c])
                    for c in range(per_class):
                        chance[c] = exp(chance[c] - peak) * (own_sizes[c] + allocation.concentration)
                        total += chance[c]
                    new, total = 0, total * rng.random() - chance[0]
                    while total > 0 and new < per_class - 1:
                        new += 1
                        total -= chance[new]
                    component[i] = first + new
                    own_sizes[new] += 1
                    _shift(own_centre, own_strength, new, row[new * stride :], u)
                y = row[new * stride :]
                for j in range(d):
                    white[i, j] = y[j]


@step
def _shift(centre: Floats, strength: Floats, c: int, row: Floats, weight: float) -> None:
    """Add a row to a component's running mean or, with a negative weight, take it out."""
    strength[c] += weight
    gain = weight / strength[c]
    for j in range(centre.shape[1]):
        centre[c, j] += gain * (row[j] - centre[c, j])
