"""Categories, which are independent within a component."""

import math
from typing import NamedTuple

import numpy as np

from ...arrays import Floats, Ints
from ...records import saved
from ..compiling import step
from .allocation import Allocation


@saved("category states", "alpha")
class CategoryStates(NamedTuple):
    alpha: Floats  # (state, component, level): Dirichlet posteriors, with all columns' levels side by side.


class CategoryChain(NamedTuple):
    codes: Ints  # (obs, column): positions among all levels, or their number for a missing cell.
    starts: Ints  # (column + 1): where each column's levels begin.
    prior: Floats  # (level)


@step
def condition(
    chain: CategoryChain, states: CategoryStates, at: int, allocation: Allocation, rng: np.random.Generator
) -> None:
    alpha, codes, starts, scores = states.alpha[at], chain.codes, chain.starts, allocation.scores
    components, levels = alpha.shape
    for c in range(components):
        for level in range(levels):
            alpha[c, level] = chain.prior[level]
    for i in range(len(codes)):
        for j in range(codes.shape[1]):
            if codes[i, j] < levels:
                alpha[allocation.component[i], codes[i, j]] += allocation.worth[i]
    if len(scores) == len(codes):  # No row has a choice.
        return
    log_share = np.zeros((levels + 1, components))
    for c in range(components):
        for j in range(codes.shape[1]):
            total = 0.0
            for level in range(starts[j], starts[j + 1]):
                log_share[level, c] = rng.standard_gamma(alpha[c, level]) + 1e-300
                total += log_share[level, c]
            for level in range(starts[j], starts[j + 1]):
                log_share[level, c] = math.log(log_share[level, c] / total)
    for i in range(len(codes)):
        start, first = allocation.starts[i], allocation.first[i]
        for j in range(codes.shape[1]):
            level = codes[i, j]
            for c in range(allocation.starts[i + 1] - start):
                scores[start + c] += log_share[level, first + c]


@step
def complete(chain: CategoryChain, allocation: Allocation, rng: np.random.Generator) -> None:
    """A category has no latent variable."""
