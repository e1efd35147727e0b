"""Measurements with a full covariance for each group of components: one group each, or one for all."""

import math
from typing import NamedTuple

import numpy as np

from ...arrays import Bools, Floats, Ints
from ..compiling import step
from ..triangular import add_gram, cholesky, draw_root, solve_lower, whiten
from .hyper import DF, MEAN_STRENGTH, POOLING, POOLING_PRIOR, accepts, draw_df, draw_mean_strength, leap


class DenseStates(NamedTuple):
    """Normal-inverse-Wishart posteriors, given the latent variables."""

    mean: Floats  # (state, component, feature)
    kappa: Floats  # (state, component)
    whitener: Floats  # (state, group, feature, feature), of Ψ.
    nu: Floats  # (state, group)
    hyper: Floats  # (state, 3)
    shared: Floats  # (state, feature, feature): the lower triangle of Λ. It has no features unless pooled.


class DenseChain(NamedTuple):
    x: Floats  # (obs, feature), with the missing cells' current values.
    holes: Ints  # The columns of the missing cells, row after row.
    hole_starts: Ints  # (obs + 1)
    weight: Floats  # (obs): a Student-t row is Gaussian with its precision multiplied by this.
    prior_mean: Floats  # (label, feature)
    prior_psi: Floats
    prior_nu: float
    hyper: Floats
    learn: Bools
    shared: Floats
    root: Floats  # (group, feature, feature): the current precisions.
    scatter: Floats  # (group, feature, feature)
    centre: Floats  # (component, feature): means, whitened by their group's root.
    strength: Floats  # (component): their κ, which follows the rows as they move.
    work: Floats  # (obs + component, feature): residuals, and later each row whitened by its own root.


@step
def draw_precisions(
    chain: DenseChain, states: DenseStates, at: int, component: Ints, sizes: Ints, rng: np.random.Generator
) -> None:
    """Write the conjugate posterior into state `at`, and draw the precisions with the means integrated out."""
    mean, kappa = states.mean[at], states.kappa[at]
    components, d = mean.shape
    groups, pooled = len(chain.root), len(chain.shared) > 0
    _gather(chain, component, sizes, mean, kappa)
    psi = np.empty((d, d))
    if chain.learn[POOLING]:
        _draw_pooling(chain, sizes, psi, rng)
    nu = d + 1 + chain.hyper[POOLING] if pooled else chain.prior_nu
    for g in range(groups):
        _add(chain.scatter[g], nu if pooled else 1.0, chain.shared if pooled else chain.prior_psi, psi)
        whiten(psi, states.whitener[at, g])
        states.nu[at, g] = nu + (sizes[g] if groups == components else len(component))
        draw_root(states.whitener[at, g], states.nu[at, g], rng, chain.root[g])
    for c in range(components):
        chain.strength[c], root = kappa[c], chain.root[c % groups]
        for i in range(d):
            total = 0.0
            for j in range(i + 1):
                total += root[i, j] * mean[c, j]
            chain.centre[c, i] = total
    for i in range(3):
        states.hyper[at, i] = chain.hyper[i]
    _add(chain.shared, 0.0, chain.shared, states.shared[at])


@step
def draw_the_rest(chain: DenseChain, component: Ints, sizes: Ints, rng: np.random.Generator) -> None:
    """The means, and then all that depends on them. Empty components are integrated out."""
    components, d = chain.centre.shape
    centre, white, hyper = chain.centre, chain.work, chain.hyper
    count, deviations = 0, 0.0
    for c in range(components):
        if not sizes[c]:
            continue
        root, prior = chain.root[c % len(chain.root)], chain.prior_mean[c * len(chain.prior_mean) // components]
        for i in range(d):
            centre[c, i] += rng.standard_normal() / math.sqrt(chain.strength[c])
            if chain.learn[MEAN_STRENGTH]:
                gap = centre[c, i]
                for j in range(i + 1):
                    gap -= root[i, j] * prior[j]
                count, deviations = count + 1, deviations + gap * gap
    if chain.learn[MEAN_STRENGTH]:
        hyper[MEAN_STRENGTH] = draw_mean_strength(count, deviations, rng)
    if len(chain.shared):
        _draw_shared(chain, sizes, rng)
    if hyper[DF] < np.inf:
        squares = chain.weight
        for i in range(len(component)):
            c, total = component[i], 0.0
            for j in range(d):
                total += (white[i, j] - centre[c, j]) ** 2
            squares[i] = total
        if chain.learn[DF]:
            hyper[DF] = draw_df(hyper[DF], squares, d, rng)
        for i in range(len(component)):
            chain.weight[i] = 2 * rng.standard_gamma((hyper[DF] + d) / 2) / (hyper[DF] + squares[i])
    if len(chain.holes):
        _draw_missing(chain, component, rng)


@step
def _add(first: Floats, weight: float, second: Floats, out: Floats) -> None:
    """out = first + weight × second, in the lower triangle."""
    for i in range(len(out)):
        for j in range(i + 1):
            out[i, j] = first[i, j] + weight * second[i, j]


@step
def _gather(chain: DenseChain, component: Ints, sizes: Ints, mean: Floats, kappa: Floats) -> None:
    """Each component's posterior mean and each group's scatter about those. The prior mean is one more row."""
    components, d = mean.shape
    x, weight, residual, strength = chain.x, chain.weight, chain.work, chain.hyper[MEAN_STRENGTH]
    per_class = components // len(chain.prior_mean)
    for c in range(components):
        kappa[c] = strength
        for j in range(d):
            mean[c, j] = strength * chain.prior_mean[c // per_class, j]
    for i in range(len(x)):
        c, u = component[i], weight[i]
        kappa[c] += u
        for j in range(d):
            mean[c, j] += u * x[i, j]
    free, start = np.empty(components, np.int64), 0
    for c in range(components):
        for j in range(d):
            mean[c, j] /= kappa[c]
            residual[start, j] = math.sqrt(strength) * (chain.prior_mean[c // per_class, j] - mean[c, j])
        free[c], start = start + 1, start + 1 + sizes[c]
    for i in range(len(x)):
        c, root = component[i], math.sqrt(weight[i])
        row = free[c]
        for j in range(d):
            residual[row, j] = root * (x[i, j] - mean[c, j])
        free[c] = row + 1
    for g in range(len(chain.scatter)):
        own = residual[free[g] - sizes[g] - 1 : free[g]] if len(chain.scatter) == components else residual[:]
        np.dot(own.T, own, chain.scatter[g])


@step
def _draw_pooling(chain: DenseChain, sizes: Ints, psi: Floats, rng: np.random.Generator) -> None:
    """Metropolis steps with the precisions integrated out: given those, the pooling could hardly move."""
    d, pooling, current = len(psi), chain.hyper[POOLING], -np.inf
    _add(chain.shared, 0.0, chain.shared, psi)
    log_det = cholesky(psi, d)
    for attempt in range(6):
        proposal = leap(pooling, min(3.0, 15 / d), rng) if attempt else pooling
        nu, value = d + 1 + proposal, -0.5 * (math.log(proposal / POOLING_PRIOR[0]) / POOLING_PRIOR[1]) ** 2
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
    chain.hyper[POOLING] = pooling


@step
def _draw_shared(chain: DenseChain, sizes: Ints, rng: np.random.Generator) -> None:
    """Λ has the matrix GIG density |Λ|^((p − d − 1)/2) exp(−tr(AΛ + Ψ₀Λ⁻¹)/2), with A = ν Σ P.

    By the Matsumoto–Yor property, Λ ← W(p, A⁻¹) + (W(p, Ψ₀⁻¹) + Λ⁻¹)⁻¹ leaves it invariant. That needs
    p ≥ d; where it falls short, an imaginary component drawn from the prior makes up the difference.
    """
    shared = chain.shared
    d = len(shared)
    nu, dof = d + 1 + chain.hyper[POOLING], -chain.prior_nu
    outer, inner, whitener, root = np.zeros((d, d)), np.zeros((d, d)), np.empty((d, d)), np.empty((d, d))
    for g in range(len(sizes)):
        if sizes[g]:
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
def _draw_missing(chain: DenseChain, component: Ints, rng: np.random.Generator) -> None:
    """x_m ~ N(x_m − P_mm⁻¹ (P (x − μ))_m, P_mm⁻¹ / weight)."""
    d = chain.x.shape[1]
    factor, move = np.empty((d, d)), np.empty(d)
    x, white, centre, holes, roots = chain.x, chain.work, chain.centre, chain.holes, chain.root
    for i in range(len(x)):
        first, c = chain.hole_starts[i], component[i]
        count, g = chain.hole_starts[i + 1] - first, c % len(roots)
        if not count:
            continue
        for a in range(count):
            hole, total = holes[first + a], 0.0
            for k in range(hole, d):
                total -= roots[g, k, hole] * (white[i, k] - centre[c, k])
            move[a] = total
            for b in range(a + 1):
                other, total = holes[first + b], 0.0
                for k in range(hole, d):
                    total += roots[g, k, hole] * roots[g, k, other]
                factor[a, b] = total
        cholesky(factor, count)
        solve_lower(factor, move, count)
        for a in range(count - 1, -1, -1):
            total = move[a] + rng.standard_normal() / math.sqrt(chain.weight[i])
            for b in range(a + 1, count):
                total -= factor[b, a] * move[b]
            move[a] = total / factor[a, a]
            x[i, holes[first + a]] += move[a]
