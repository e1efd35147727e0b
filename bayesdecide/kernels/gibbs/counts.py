"""Counts: negative binomials that are independent within a component."""

import math
from typing import NamedTuple

import numpy as np

from ...arrays import Floats, Ints
from ...records import saved
from ..compiling import step
from .allocation import Allocation
from .hyper import accepts, leap

# Median and log standard deviation of a negative binomial's size r. The variance is μ + μ² / r.
SIZE_MEDIAN, SIZE_SPREAD = 10.0, 2.0
# The Beta prior's first parameter. At 1, a Poisson-like count has an exponential prior on its mean.
SHAPE = 1.0
# Counts below this are tallied, which saves a log gamma function for each.
_TALLIED = 256
_PROPOSALS = 4


@saved("count states", "a b size")
class CountStates(NamedTuple):
    """Beta posteriors of p over (state, component, column), where P(x) ∝ pˣ (1 − p)ʳ."""

    a: Floats
    b: Floats
    size: Floats  # r, which a class's components share.


class CountChain(NamedTuple):
    x: Floats  # (column, obs): −1 for a missing cell, and the current value of a bounded one.
    bounded: Ints  # (cell, 2): the row and column of each bounded cell,
    limits: Floats  # and the least and the greatest count that it may be.
    prior_mean: Floats  # (column)
    size: Floats  # (label, column)
    log_p: Floats  # (component, column)


@step
def condition(
    chain: CountChain, states: CountStates, at: int, allocation: Allocation, rng: np.random.Generator
) -> None:
    """Each size takes Metropolis steps first, with p integrated out."""
    a, b, component, per_class = states.a[at], states.b[at], allocation.component, allocation.per_class
    components, (columns, n) = len(a), chain.x.shape
    seen, log_zero, large = np.empty(components), np.empty(components), np.empty(n, np.int64)
    worth, label = allocation.worth, np.empty(components, np.int64)
    for c in range(components):
        label[c] = c // per_class
    for j in range(columns):
        x, repeats, n_large = chain.x[j], np.zeros((len(chain.size), _TALLIED)), 0
        for c in range(components):
            a[c, j], seen[c] = SHAPE, 0.0
        for i in range(n):
            c, count, weight = component[i], x[i], worth[i]
            if count < 0:
                continue
            a[c, j] += weight * count
            seen[c] += weight
            if count < _TALLIED:
                repeats[label[c], int(count)] += weight
            else:
                large[n_large] = i
                n_large += 1
        for k in range(len(chain.size)):
            size, current = chain.size[k, j], -np.inf
            for attempt in range(1 + _PROPOSALS):
                r = leap(size, 4.0, rng) if attempt else size
                prior_b, log_gamma = 1 + SHAPE * r / chain.prior_mean[j], math.lgamma(r)
                value = -0.5 * (math.log(r / SIZE_MEDIAN) / SIZE_SPREAD) ** 2
                for small in range(1, _TALLIED):
                    if repeats[k, small]:
                        value += repeats[k, small] * (math.lgamma(small + r) - log_gamma)
                for i in large[:n_large]:
                    if component[i] // per_class == k:
                        value += allocation.worth[i] * (math.lgamma(x[i] + r) - log_gamma)
                for c in range(k * per_class, (k + 1) * per_class):
                    value += math.lgamma(prior_b + seen[c] * r) - math.lgamma(a[c, j] + prior_b + seen[c] * r)
                    value -= math.lgamma(prior_b) - math.lgamma(SHAPE + prior_b)
                if accepts(value - current, rng):
                    size, current = r, value
            chain.size[k, j] = size
            for c in range(k * per_class, (k + 1) * per_class):
                b[c, j], states.size[at, c, j] = 1 + (SHAPE / chain.prior_mean[j] + seen[c]) * size, size
                odds = (rng.standard_gamma(a[c, j]) + 1e-300) / rng.standard_gamma(b[c, j])
                chain.log_p[c, j], log_zero[c] = -math.log1p(1 / odds), -size * math.log1p(odds)
        if len(allocation.scores) == n:  # No row has a choice.
            continue
        for i in range(n):
            start, first = allocation.starts[i], allocation.first[i]
            for c in range(first, first + allocation.starts[i + 1] - start if x[i] >= 0 else first):
                allocation.scores[start + c - first] += x[i] * chain.log_p[c, j] + log_zero[c]
                if i >= allocation.segments[-2]:  # Classes differ in size, so this part no longer cancels.
                    size = chain.size[c // per_class, j]
                    allocation.scores[start + c - first] += math.lgamma(x[i] + size) - math.lgamma(size)


@step
def complete(chain: CountChain, allocation: Allocation, rng: np.random.Generator) -> None:
    """Each bounded count takes Metropolis steps of random lengths within its bounds."""
    for cell in range(len(chain.bounded)):
        i, j = chain.bounded[cell, 0], chain.bounded[cell, 1]
        c, low, high = allocation.component[i], chain.limits[cell, 0], chain.limits[cell, 1]
        size, log_p = chain.size[c // allocation.per_class, j], chain.log_p[c, j]
        reach = min(high - low, 3 * math.sqrt(size) / -math.expm1(log_p))
        x, current = chain.x[j, i], -np.inf
        for attempt in range(1 + 2 * _PROPOSALS):
            stride = np.floor(1 + reach * rng.random() ** 2) if attempt else 0.0
            proposal = x + (stride if rng.random() < 0.5 else -stride)
            if low <= proposal <= high:
                value = math.lgamma(proposal + size) - math.lgamma(proposal + 1) + proposal * log_p
                if accepts(value - current, rng):
                    x, current = proposal, value
        chain.x[j, i] = x
