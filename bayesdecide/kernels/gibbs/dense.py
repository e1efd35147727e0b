"""Measurements with a full covariance for each group of components: one group each, or one for all."""

import math
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Floats, Ints
from ...records import saved
from ..compiling import inline, step
from ..elementary import log
from ..triangular import add_gram, cholesky, draw_root, solve_lower, whiten
from .allocation import Allocation, may_move, reassign
from .hyper import (
    POOLING_MEDIAN,
    POOLING_SPREAD,
    PROPOSALS,
    Learned,
    accepts,
    draw_between,
    draw_df,
    draw_mean_strength,
    leap,
)

# Rows are whitened so many at a time.
_BLOCK = 64


@saved("dense states", "mean kappa whitener nu shared mean_strength df pooling")
class DenseStates(NamedTuple):
    """Normal-inverse-Wishart posteriors, given the latent variables."""

    mean: Floats  # (state, component, feature)
    kappa: Floats  # (state, component)
    whitener: Floats  # (state, group, feature, feature), of Ψ.
    nu: Floats  # (state, group)
    shared: Floats  # (state, feature, feature): the lower triangle of Λ. It has no features unless pooled.
    mean_strength: Floats  # (state)
    df: Floats
    pooling: Floats


class DenseChain(NamedTuple):
    x: Floats  # (obs, feature), with the current values of the holes: cells that are missing or bounded.
    holes: Ints  # Their columns, row after row,
    limits: Floats  # (hole, 2) and their bounds.
    hole_starts: Ints  # (obs + 1)
    tail: Floats  # (obs): a Student-t row is Gaussian with its precision multiplied by this.
    prior_mean: Floats  # (label, feature)
    prior_psi: Floats
    prior_nu: float
    hyper: Any  # One `HYPER`.
    learned: Learned
    shared: Floats
    root: Floats  # (group, feature, feature): the current precisions.
    scatter: Floats  # (group, feature, feature)
    centre: Floats  # (component, feature): means, whitened by their group's root.
    strength: Floats  # (component): their κ, which follows the rows as they move.
    work: Floats  # (obs + component, feature): residuals, and later each row whitened by its own root.


@step
def condition(
    chain: DenseChain, states: DenseStates, at: int, allocation: Allocation, rng: np.random.Generator
) -> None:
    """Only the precisions are drawn. The means stay integrated out until the rows have moved."""
    mean, kappa, hyper = states.mean[at], states.kappa[at], chain.hyper[0]
    components, d = mean.shape
    groups, pooled = len(chain.root), len(chain.shared) > 0
    _gather(chain, allocation, mean, kappa)
    psi = np.empty((d, d))
    if chain.learned.pooling:
        _draw_pooling(chain, allocation.sizes, psi, rng)
    nu = d + 1 + hyper.pooling if pooled else chain.prior_nu
    for g in range(groups):
        _add(chain.scatter[g], nu if pooled else 1.0, chain.shared if pooled else chain.prior_psi, psi)
        whiten(psi, states.whitener[at, g])
        states.nu[at, g] = nu
        for c in range(g, components, groups):
            states.nu[at, g] += allocation.sizes[c]
        draw_root(states.whitener[at, g], states.nu[at, g], rng, chain.root[g])
    for c in range(components):
        chain.strength[c], root = kappa[c], chain.root[c % groups]
        for i in range(d):
            total = 0.0
            for j in range(i + 1):
                total += root[i, j] * mean[c, j]
            chain.centre[c, i] = total
    states.mean_strength[at], states.df[at], states.pooling[at] = hyper.mean_strength, hyper.df, hyper.pooling
    _add(chain.shared, 0.0, chain.shared, states.shared[at])


@step
def move(chain: DenseChain, allocation: Allocation, least: float, rng: np.random.Generator) -> int:
    """Move each row in turn with the means integrated out, and leave it whitened in `work`.

    A row then does not hold on to a small component merely because it has pulled that mean towards itself.
    """
    component, scores, centre, strength = allocation.component, allocation.scores, chain.centre, chain.strength
    (n, d), components, moved = chain.x.shape, len(centre), 0
    if len(scores) == n and chain.hyper[0].df == np.inf and not len(chain.holes):
        return 0
    tied = len(chain.root) < components
    chance, squares, log_det = np.empty(components), np.empty(components), np.zeros(components)
    for c in range(len(chain.root)):
        for j in range(0 if tied else d):
            log_det[c] += log(chain.root[c, j, j])
    for segment in range(len(allocation.segments) - 1):
        begin, end = allocation.segments[segment], allocation.segments[segment + 1]
        if begin == end:
            continue
        first, width = allocation.first[begin], allocation.starts[begin + 1] - allocation.starts[begin]
        roots = chain.root[:] if tied else chain.root[first : first + width]
        own_centre, own_strength, own_log_det = centre[first:], strength[first:], log_det[first:]
        block, stride = np.empty((_BLOCK, len(roots) * d)), 0 if tied else d
        for start in range(begin, end, _BLOCK):
            size = min(_BLOCK, end - start)
            np.dot(chain.x[start : start + size], roots.reshape(len(roots) * d, d).T, block[:size])
            for i in range(start, start + size):
                own, tail, row = component[i] - first, chain.tail[i], block[i - start]
                if width > 1 and may_move(allocation, i, least):
                    _shift(own_centre, own_strength, own, row[own * stride :], -tail * allocation.worth[i])
                    for c in range(width):
                        y, total = row[c * stride :], 0.0
                        for j in range(d):
                            total += (y[j] - own_centre[c, j]) ** 2
                        squares[c] = total
                    others = scores[allocation.starts[i] :]
                    for c in range(width):
                        precision = tail * own_strength[c] / (tail + own_strength[c])
                        chance[c] = others[c] + own_log_det[c] + 0.5 * (d * log(precision) - precision * squares[c])
                    moved += reassign(allocation, i, chance, least, rng.random())
                    own = component[i] - first
                    _shift(own_centre, own_strength, own, row[own * stride :], tail * allocation.worth[i])
                y = row[own * stride :]
                for j in range(d):
                    chain.work[i, j] = y[j]
    return moved


@inline
def _shift(centre: Floats, strength: Floats, c: int, row: Floats, weight: float) -> None:
    """Add a row to a component's running mean or, with a negative weight, take it out."""
    strength[c] += weight
    gain = weight / strength[c]
    for j in range(centre.shape[1]):
        centre[c, j] += gain * (row[j] - centre[c, j])


@step
def complete(chain: DenseChain, allocation: Allocation, rng: np.random.Generator) -> None:
    """The means, and then all that depends on them. Empty components are integrated out."""
    components, d = chain.centre.shape
    centre, white, hyper, component = chain.centre, chain.work, chain.hyper[0], allocation.component
    count, deviations = 0, 0.0
    for c in range(components):
        if not allocation.members[c]:
            continue
        root, prior = chain.root[c % len(chain.root)], chain.prior_mean[c // allocation.per_class]
        for i in range(d):
            centre[c, i] += rng.standard_normal() / math.sqrt(chain.strength[c])
            if chain.learned.mean_strength:
                gap = centre[c, i]
                for j in range(i + 1):
                    gap -= root[i, j] * prior[j]
                count, deviations = count + 1, deviations + gap * gap
    if chain.learned.mean_strength:
        hyper.mean_strength = draw_mean_strength(count, deviations, rng)
    if len(chain.shared):
        _draw_shared(chain, allocation.members, rng)
    if hyper.df < np.inf:
        squares = chain.tail
        for i in range(len(component)):
            c, total = component[i], 0.0
            for j in range(d):
                total += (white[i, j] - centre[c, j]) ** 2
            squares[i] = total
        if chain.learned.df:
            hyper.df = draw_df(hyper.df, squares, allocation.worth, float(d), rng)
        for i in range(len(component)):
            chain.tail[i] = 2 * rng.standard_gamma((hyper.df + d) / 2) / (hyper.df + squares[i])
    if len(chain.holes):
        _draw_holes(chain, component, rng)


@step
def _add(first: Floats, weight: float, second: Floats, out: Floats) -> None:
    """out = first + weight × second, in the lower triangle."""
    for i in range(len(out)):
        for j in range(i + 1):
            out[i, j] = first[i, j] + weight * second[i, j]


@step
def _gather(chain: DenseChain, allocation: Allocation, mean: Floats, kappa: Floats) -> None:
    """Each component's posterior mean and each group's scatter about those. The prior mean is one more row."""
    components, d = mean.shape
    x, residual, strength = chain.x, chain.work, chain.hyper[0].mean_strength
    component, members, per_class = allocation.component, allocation.members, allocation.per_class
    for c in range(components):
        kappa[c] = strength
        for j in range(d):
            mean[c, j] = strength * chain.prior_mean[c // per_class, j]
    for i in range(len(x)):
        c, weight = component[i], chain.tail[i] * allocation.worth[i]
        kappa[c] += weight
        for j in range(d):
            mean[c, j] += weight * x[i, j]
    free, start = np.empty(components, np.int64), 0
    for c in range(components):
        for j in range(d):
            mean[c, j] /= kappa[c]
            residual[start, j] = math.sqrt(strength) * (chain.prior_mean[c // per_class, j] - mean[c, j])
        free[c], start = start + 1, start + 1 + members[c]
    for i in range(len(x)):
        c, root = component[i], math.sqrt(chain.tail[i] * allocation.worth[i])
        row = free[c]
        for j in range(d):
            residual[row, j] = root * (x[i, j] - mean[c, j])
        free[c] = row + 1
    for g in range(len(chain.scatter)):
        own = residual[free[g] - members[g] - 1 : free[g]] if len(chain.scatter) == components else residual[:]
        np.dot(own.T, own, chain.scatter[g])


@step
def _draw_pooling(chain: DenseChain, sizes: Floats, psi: Floats, rng: np.random.Generator) -> None:
    """Metropolis steps with the precisions integrated out: given those, the pooling could hardly move."""
    d, pooling, current = len(psi), chain.hyper[0].pooling, -np.inf
    _add(chain.shared, 0.0, chain.shared, psi)
    log_det = cholesky(psi, d)
    for attempt in range(1 + PROPOSALS):
        proposal = leap(pooling, min(3.0, 15 / d), rng) if attempt else pooling
        nu, value = d + 1 + proposal, -0.5 * (math.log(proposal / POOLING_MEDIAN) / POOLING_SPREAD) ** 2
        empty = nu / 2 * (d * math.log(nu) + log_det)
        for j in range(d):
            empty -= math.lgamma((nu - j) / 2)
        for g in range(len(sizes)):
            if sizes[g]:
                _add(chain.scatter[g], nu, chain.shared, psi)
                value += empty - (nu + sizes[g]) / 2 * cholesky(psi, d)
                for j in range(d):
                    value += math.lgamma((nu + sizes[g] - j) / 2)
        if accepts(value - current, rng):
            pooling, current = proposal, value
    chain.hyper[0].pooling = pooling


@step
def _draw_shared(chain: DenseChain, members: Ints, rng: np.random.Generator) -> None:
    """Λ has the matrix GIG density |Λ|^((p − d − 1)/2) exp(−tr(AΛ + Ψ₀Λ⁻¹)/2), with A = ν Σ P.

    By the Matsumoto–Yor property, Λ ← W(p, A⁻¹) + (W(p, Ψ₀⁻¹) + Λ⁻¹)⁻¹ leaves it invariant. That needs
    p ≥ d; where it falls short, an imaginary component drawn from the prior makes up the difference.
    """
    shared = chain.shared
    d = len(shared)
    nu, dof = d + 1 + chain.hyper[0].pooling, -chain.prior_nu
    outer, inner, whitener, root = np.zeros((d, d)), np.zeros((d, d)), np.empty((d, d)), np.empty((d, d))
    for g in range(len(members)):
        if members[g]:
            add_gram(chain.root[g], nu, outer)
            dof += nu
    whiten(shared, whitener)
    add_gram(whitener, 1.0, inner)
    if dof < d:
        imaginary = max(d, d - dof)
        draw_root(whitener, imaginary, rng, root)
        add_gram(root, 1.0, outer)
        dof += imaginary
    _add(chain.prior_psi, 0.0, chain.prior_psi, shared)
    whiten(shared, whitener)
    draw_root(whitener, dof, rng, root)
    add_gram(root, 1.0, inner)
    shared.fill(0.0)
    whiten(inner, whitener)
    add_gram(whitener, 1.0, shared)
    whiten(outer, whitener)
    draw_root(whitener, dof, rng, root)
    add_gram(root, 1.0, shared)


@step
def _draw_holes(chain: DenseChain, component: Ints, rng: np.random.Generator) -> None:
    """x_m ~ N(x_m − P_mm⁻¹ (P (x − μ))_m, P_mm⁻¹ / tail): at once or, if any is bounded, a cell at a time."""
    d = chain.x.shape[1]
    factor, pull = np.empty((d, d)), np.empty(d)
    x, white, centre, holes, roots, limits = chain.x, chain.work, chain.centre, chain.holes, chain.root, chain.limits
    for i in range(len(x)):
        first, c = chain.hole_starts[i], component[i]
        count, g, bounded = chain.hole_starts[i + 1] - first, c % len(roots), False
        for a in range(count):
            hole, total = holes[first + a], 0.0
            bounded |= limits[first + a, 0] > -np.inf or limits[first + a, 1] < np.inf
            for k in range(hole, d):
                total -= roots[g, k, hole] * (white[i, k] - centre[c, k])
            pull[a] = total
            for b in range(a + 1):
                other, total = holes[first + b], 0.0
                for k in range(hole, d):
                    total += roots[g, k, hole] * roots[g, k, other]
                factor[a, b] = factor[b, a] = total
        if bounded:
            for a in range(count):
                old, sd = x[i, holes[first + a]], 1 / math.sqrt(factor[a, a] * chain.tail[i])
                new = draw_between(old + pull[a] / factor[a, a], sd, limits[first + a, 0], limits[first + a, 1], rng)
                x[i, holes[first + a]] = new
                for b in range(count):
                    pull[b] -= factor[a, b] * (new - old)
        elif count:
            cholesky(factor, count)
            solve_lower(factor, pull, count)
            for a in range(count - 1, -1, -1):
                total = pull[a] + rng.standard_normal() / math.sqrt(chain.tail[i])
                for b in range(a + 1, count):
                    total -= factor[b, a] * pull[b]
                pull[a] = total / factor[a, a]
                x[i, holes[first + a]] += pull[a]
