"""Categories and counts, which are independent within a component."""

import math
from typing import NamedTuple

import numpy as np

from ...arrays import Floats, Ints
from ..compiling import step
from .hyper import accepts, leap

# Median and log standard deviation of a negative binomial's size r. The variance is μ + μ² / r.
SIZE_PRIOR = (10.0, 2.0)


class CategoryStates(NamedTuple):
    alpha: Floats  # (state, component, level): Dirichlet posteriors, with all columns' levels side by side.


class CategoryChain(NamedTuple):
    codes: Ints  # (obs, column): positions among all levels, or their number for a missing cell.
    starts: Ints  # (column + 1): where each column's levels begin.
    prior: Floats  # (level)


class CountStates(NamedTuple):
    """Beta posteriors of p over (state, component, column), where P(x) ∝ pˣ (1 − p)ʳ."""

    a: Floats
    b: Floats
    size: Floats  # r, which a class's components share.


class CountChain(NamedTuple):
    x: Floats  # (obs, column): −1 for a missing cell.
    values: Floats  # The distinct counts of each class and column in turn,
    repeats: Floats  # how often each occurs,
    starts: Ints  # and where each class and column begins.
    prior_mean: Floats  # (column)
    prior_shape: float
    size: Floats  # (label, column)


@step
def draw_categories(
    chain: CategoryChain, states: CategoryStates, at: int, component: Ints, scores: Floats, rng: np.random.Generator
) -> None:
    """Write the posterior into state `at`, and add the rows' log densities under a draw to `scores`."""
    alpha, codes, starts = states.alpha[at], chain.codes, chain.starts
    (components, levels), per_class = alpha.shape, scores.shape[1]
    for c in range(components):
        for level in range(levels):
            alpha[c, level] = chain.prior[level]
    for i in range(len(codes)):
        for j in range(codes.shape[1]):
            if codes[i, j] < levels:
                alpha[component[i], codes[i, j]] += 1
    if per_class == 1:
        return
    log_share = np.zeros((components // per_class, levels + 1, per_class))
    for c in range(components):
        own = log_share[c // per_class, :, c % per_class]
        for j in range(codes.shape[1]):
            total = 0.0
            for level in range(starts[j], starts[j + 1]):
                own[level] = rng.standard_gamma(alpha[c, level]) + 1e-300
                total += own[level]
            for level in range(starts[j], starts[j + 1]):
                own[level] = math.log(own[level] / total)
    for i in range(len(codes)):
        k = component[i] // per_class
        for j in range(codes.shape[1]):
            level = codes[i, j]
            for c in range(per_class):
                scores[i, c] += log_share[k, level, c]


@step
def draw_counts(
    chain: CountChain, states: CountStates, at: int, component: Ints, scores: Floats, rng: np.random.Generator
) -> None:
    """As `draw_categories`, after a Metropolis step for each size with p integrated out."""
    a, b, x = states.a[at], states.b[at], chain.x
    (components, columns), per_class = a.shape, scores.shape[1]
    seen = np.zeros((components, columns))
    a.fill(chain.prior_shape)
    for i in range(len(x)):
        for j in range(columns):
            if x[i, j] >= 0:
                a[component[i], j] += x[i, j]
                seen[component[i], j] += 1
    log_p, log_zero = np.zeros((components, columns)), np.zeros((components, columns))
    for k in range(len(chain.size)):
        own = range(k * per_class, (k + 1) * per_class)
        for j in range(columns):
            size, current, shape = chain.size[k, j], -np.inf, chain.prior_shape
            for attempt in range(5):
                r = leap(size, 4.0, rng) if attempt else size
                prior_b = 1 + shape * r / chain.prior_mean[j]
                value = -0.5 * (math.log(r / SIZE_PRIOR[0]) / SIZE_PRIOR[1]) ** 2
                for v in range(chain.starts[k * columns + j], chain.starts[k * columns + j + 1]):
                    value += chain.repeats[v] * (math.lgamma(chain.values[v] + r) - math.lgamma(r))
                for c in own:
                    value += math.lgamma(prior_b + seen[c, j] * r) - math.lgamma(a[c, j] + prior_b + seen[c, j] * r)
                    value -= math.lgamma(prior_b) - math.lgamma(shape + prior_b)
                if accepts(value - current, rng):
                    size, current = r, value
            chain.size[k, j] = size
            for c in own:
                b[c, j], states.size[at, c, j] = 1 + (shape / chain.prior_mean[j] + seen[c, j]) * size, size
                odds = (rng.standard_gamma(a[c, j]) + 1e-300) / rng.standard_gamma(b[c, j])
                log_p[c, j], log_zero[c, j] = -math.log1p(1 / odds), -size * math.log1p(odds)
    for i in range(len(x) if per_class > 1 else 0):
        first = component[i] - component[i] % per_class
        for j in range(columns):
            for c in range(per_class if x[i, j] >= 0 else 0):
                scores[i, c] += x[i, j] * log_p[first + c, j] + log_zero[first + c, j]
