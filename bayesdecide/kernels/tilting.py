"""Draws of a Gaussian or Student-t log density at a new row, from the posterior with that row added.

Each draw picks a component c with probability `share`, and adds the row to c's conjugate posterior with a
weight u (1 for a Gaussian). So the draws come from q(θ) = p(θ | D) Σ_c share_c N(x | θ_c, u_c) / E N(x | θ_c, u_c),
and every result has log q(θ) / p(θ | D) taken off. The noise is drawn once and serves every row.
"""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from .compiling import row_kernel, step
from .elementary import log
from .ellipsoids import load_row
from .student import log_t_constant
from .tiles import Frame, add_term, finish_sum
from .triangular import cholesky, solve_lower

# Components that share a covariance are drawn jointly along this many directions: the likeliest
# components' own, and one for what is left of the rest. Up to this many components, that is exact.
DIRECTIONS = 8


class DenseNoise(NamedTuple):
    """For rows with d observed cells. The last axis is the draw; `added` is 1 if the row joins the group."""

    bartlett: Floats  # (added, group, direction, direction, draw)
    log_det: Floats  # (added, group, draw): Σ log χ² over the whole Bartlett diagonal.
    along: Floats  # (component, draw): N(0, 1), the mean's error towards the row.
    across: Floats  # (component, draw): χ²(d − 1), the rest of its error.


class DiagonalNoise(NamedTuple):
    """(component, feature, draw); a spherical model reads `chi2` in its first feature alone."""

    chi2: Floats
    normal: Floats
    extra: Floats  # Squared, it is the degree of freedom that the row adds.


@row_kernel
def tilt_dense(
    rows: Floats,
    frame: Frame,
    all_means: Floats,
    all_kappas: Floats,
    whitener: Floats,
    nu: Floats,
    df: float,
    chosen: Ints,
    share: Floats,
    jitter: float,
    noise: DenseNoise,
    out: Floats,
) -> None:
    """out (obs, chosen component, draw), for one state of the normal-inverse-Wishart posterior."""
    _, components, draws = out.shape
    groups, d = min(len(whitener), components), len(frame.columns)
    mean, kappa, group = np.empty((components, d)), np.empty(components), np.empty(components, np.int64)
    members, directions = components // groups, noise.bartlett.shape[2]
    values, holes = np.empty(d), np.empty(d, np.int64)
    coordinates, distance = np.empty((components, directions)), np.empty(components)
    log_scale, weight, level = np.empty(groups), np.empty(components), np.empty(components)
    edges, moved = np.empty(components + 1, np.int64), np.empty(directions)
    following = np.full(components + 1, components)
    square, gaussian, along = np.empty(draws), np.empty(draws), np.empty(draws)
    peak, total = np.full(draws, -np.inf), np.zeros(draws)
    for i in range(len(rows)):
        count = load_row(rows[i], frame, values, holes)
        seen, log_units = d - count, 0.0
        for j in range(d):
            log_units += 0.0 if math.isnan(rows[i, frame.columns[j]]) else math.log(frame.scale[j])
        for c in range(components):
            kappa[c], group[c] = all_kappas[chosen[i, c]], chosen[i, c] % len(whitener)
            for j in range(d):
                mean[c, j] = all_means[chosen[i, c], j]
        for g in range(groups):
            own = slice(g * members, (g + 1) * members)
            log_scale[g] = -log_units + _geometry(
                values, holes[:count], mean[own], whitener[group[g]], share[i, own], coordinates[own], distance[own]
            )
        for c in range(components):
            dof = nu[group[c]] - d + 1
            weight[c] = _weight(distance[c], kappa[c], dof, df, seen)
            level[c] = _log_ratio(share[i, c], _log_t(distance[c], kappa[c], weight[c], dof, seen))
            level[c] += 0.5 * seen * math.log(weight[c] / (2 * math.pi))
        _allot(share[i], jitter, draws, edges)
        constant = _log_constant(df, seen)
        for c in range(components - 1, -1, -1):  # Most get no draws, and are skipped.
            following[c] = c if edges[c + 1] > edges[c] else following[c + 1]
        for c in range(components):
            g, result = c // members, out[i, c]
            # Outside the group, all the draws before and after it are alike.
            pick = g * members - 2
            while pick < (g + 1) * members:
                pick = pick + 1 if pick + 1 < g * members else min(following[pick + 1], (g + 1) * members)
                added = g * members <= pick < (g + 1) * members
                first = 0 if pick < g * members else edges[pick]
                size = (draws if pick == (g + 1) * members else edges[pick + 1]) - first
                if not size:
                    continue
                strength, log_stretch, shrink, pull = kappa[c], 0.0, 1.0, 0.0
                if added:
                    gain = kappa[pick] * weight[pick] / (kappa[pick] + weight[pick])
                    stretch = math.sqrt(1 + gain * distance[pick])
                    log_stretch = math.log(stretch)
                    if pick == c:
                        strength += weight[c]
                        shrink = kappa[c] / strength / stretch
                    else:
                        for a in range(directions):
                            pull += coordinates[pick, a] * coordinates[c, a] * gain / (stretch * (stretch + 1))
                for a in range(directions):
                    moved[a] = shrink * coordinates[c, a] - (pull * coordinates[pick, a] if added else 0.0)
                q, normal, exact = square[first:], gaussian[first:], result[first:]
                for s in range(size):
                    q[s] = 0.0
                for j in range(directions):
                    for s in range(size):
                        along[s] = 0.0
                    for a in range(j, directions):
                        entry, length = noise.bartlett[int(added), group[c], a, j, first:], moved[a]
                        for s in range(size):
                            along[s] += length * entry[s]
                    for s in range(size):
                        q[s] += along[s] * along[s]
                z, rest = noise.along[chosen[i, c], first:], noise.across[chosen[i, c], first:]
                log_det = noise.log_det[int(added), group[c], first:]
                error, tilt, half_weight = 1 / math.sqrt(strength), level[c], 0.5 * weight[c]
                shift = log_scale[g] + constant
                for s in range(size):
                    q[s] = (math.sqrt(q[s]) - z[s] * error) ** 2 + rest[s] * error * error
                    exact[s] = 0.5 * log_det[s] - log_stretch
                for s in range(size):
                    normal[s] = exact[s] - half_weight * q[s] + tilt
                _add_kernel(q, df, seen, shift, size, exact)
            add_term(gaussian, peak, total, draws)
        _take_off(peak, total, gaussian, out[i])


@step
def _geometry(
    values: Floats, holes: Ints, mean: Floats, whitener: Floats, share: Floats, coordinates: Floats, distance: Floats
) -> float:
    """The whitened x − mean of each component in a basis of few directions, and −log |Ψ_observed| / 2."""
    members, d = mean.shape
    count, directions = len(holes), coordinates.shape[1]
    residual, gradient, factor = np.empty((members, d)), np.empty((members, count)), np.empty((count, count))
    log_scale = 0.0
    for i in range(d):
        log_scale += math.log(whitener[i, i])
        for c in range(members):
            total = 0.0
            for j in range(i + 1):
                total += whitener[i, j] * (values[j] - mean[c, j])
            residual[c, i] = total
    for a in range(count):
        for b in range(a + 1):
            factor[a, b] = 0.0
            for i in range(d):
                factor[a, b] += whitener[i, holes[a]] * whitener[i, holes[b]]
        for c in range(members):
            gradient[c, a] = 0.0
            for i in range(d):
                gradient[c, a] += whitener[i, holes[a]] * residual[c, i]
    log_scale -= 0.5 * cholesky(factor, count)
    left = np.empty(members)
    for c in range(members):
        solve_lower(factor, gradient[c], count)
        distance[c] = left[c] = max(_inner(residual, gradient, c, c), 0.0)
    for a in range(directions - 1):
        pivot = -1
        for c in range(members):
            if left[c] > 1e-12 * distance[c] and (pivot < 0 or share[c] > share[pivot]):
                pivot = c
        length = math.sqrt(left[pivot])
        for c in range(members):
            total = _inner(residual, gradient, c, pivot) if pivot >= 0 else 0.0
            for b in range(a):
                total -= coordinates[c, b] * coordinates[pivot, b]
            coordinates[c, a] = total / length if pivot >= 0 else 0.0
            left[c] = max(left[c] - coordinates[c, a] ** 2, 0.0)
    # The last direction keeps the sign of what is left, which makes it exact when it is the only one left.
    pivot = int(np.argmax(left))
    for c in range(members):
        total = _inner(residual, gradient, c, pivot)
        for b in range(directions - 1):
            total -= coordinates[c, b] * coordinates[pivot, b]
        coordinates[c, directions - 1] = math.copysign(math.sqrt(left[c]), total)
    return log_scale


@step
def _inner(residual: Floats, gradient: Floats, c: int, other: int) -> float:
    """The inner product of two residuals, with the missing cells' directions projected out."""
    total = 0.0
    for j in range(residual.shape[1]):
        total += residual[c, j] * residual[other, j]
    for j in range(gradient.shape[1]):
        total -= gradient[c, j] * gradient[other, j]
    return total


@row_kernel
def tilt_diagonal(
    rows: Floats,
    frame: Frame,
    mean: Floats,
    kappa: Floats,
    psi: Floats,
    nu: Floats,
    df: float,
    spherical: bool,
    chosen: Ints,
    share: Floats,
    jitter: float,
    noise: DiagonalNoise,
    out: Floats,
) -> None:
    """out (obs, chosen component, draw), for one state of independent normal-inverse-χ² posteriors."""
    _, components, draws = out.shape
    d = len(frame.columns)
    values, holes, edges = np.empty(d), np.empty(d, np.int64), np.empty(components + 1, np.int64)
    precision, log_root, square, gaussian = np.empty(draws), np.empty(draws), np.empty(draws), np.empty(draws)
    peak, total = np.full(draws, -np.inf), np.zeros(draws)
    constant = _log_constant(df, 1)
    for i in range(len(rows)):
        load_row(rows[i], frame, values, holes)
        _allot(share[i], jitter, draws, edges)
        for slot in range(components):
            c, exact, first, last = chosen[i, slot], out[i, slot], edges[slot], edges[slot + 1]
            for s in range(draws):
                exact[s] = gaussian[s] = 0.0
            level = _log_ratio(share[i, slot], 0.0)
            # Cells that share a variance form one run: all of them, or each alone.
            for begin in range(0, d, d if spherical else 1):
                end = d if spherical else begin + 1
                dof, scale, chi2 = nu[c, begin], psi[c, begin], noise.chi2[c, begin]
                weight = _weight((values[begin] - mean[c, begin]) ** 2 / scale, kappa[c, begin], dof, df, 1)
                seen, grown = 0, scale
                for s in range(draws):
                    precision[s] = chi2[s]
                for j in range(begin, end):
                    if not math.isnan(rows[i, frame.columns[j]]):
                        gain = kappa[c, j] * weight / (kappa[c, j] + weight)
                        seen, grown = seen + 1, grown + gain * (values[j] - mean[c, j]) ** 2
                        level += 0.5 * math.log(weight / (2 * math.pi * gain))
                        for s in range(first, last):
                            precision[s] += noise.extra[c, j, s] ** 2
                if not seen:
                    continue
                level -= log_t_constant(dof, float(seen))
                level += 0.5 * ((dof + seen) * math.log(grown) - dof * math.log(scale))
                for s in range(draws):
                    precision[s] /= grown if first <= s < last else scale
                    log_root[s] = 0.5 * seen * log(precision[s])
                    precision[s] = math.sqrt(precision[s])
                for s in range(draws):
                    exact[s] += log_root[s]
                    gaussian[s] += log_root[s]
                for j in range(begin, end):
                    if math.isnan(rows[i, frame.columns[j]]):
                        continue
                    gap, z, before = values[j] - mean[c, j], noise.normal[c, j], kappa[c, j]
                    near, error = gap * before / (before + weight), 1 / math.sqrt(before)
                    error_near = 1 / math.sqrt(before + weight)
                    for s in range(draws):
                        added = first <= s < last
                        square[s] = (
                            (near if added else gap) * precision[s] - z[s] * (error_near if added else error)
                        ) ** 2
                        gaussian[s] -= 0.5 * weight * square[s]
                    _add_kernel(square, df, 1, constant - math.log(frame.scale[j]), draws, exact)
            for s in range(draws):
                gaussian[s] += level
            add_term(gaussian, peak, total, draws)
        _take_off(peak, total, gaussian, out[i])


@step
def _weight(distance: float, kappa: float, dof: float, df: float, d: int) -> float:
    """About the mean of a Student-t row's latent weight. Any value is valid; this one evens the draws' weights."""
    if df == np.inf:
        return 1.0
    weight = (df + d) / (df + dof * distance)
    for _ in range(3):
        shrink = kappa / (kappa + weight)
        square = (dof + d) * shrink**2 * distance / (1 + shrink * weight * distance) + d / (kappa + weight)
        weight = (df + d) / (df + square)
    return weight


@step
def _log_t(distance: float, kappa: float, weight: float, dof: float, d: int) -> float:
    """log E N(x | θ, u), without the −log |Ψ| / 2 that the draws of N(x | θ, u) also leave out."""
    gain = kappa * weight / (kappa + weight)
    return log_t_constant(dof, float(d)) + 0.5 * d * math.log(gain) - 0.5 * (dof + d) * math.log1p(gain * distance)


@step
def _log_ratio(share: float, log_value: float) -> float:
    return math.log(share) - log_value if share > 0 else -1e300


@step
def _log_constant(df: float, d: int) -> float:
    if df == np.inf:
        return -0.5 * d * math.log(2 * math.pi)
    return log_t_constant(df, float(d)) - 0.5 * d * math.log(df)


@step
def _add_kernel(square: Floats, df: float, d: int, shift: float, size: int, out: Floats) -> None:
    """Add `shift` and the part of a log density that depends on the squared distance."""
    if df == np.inf:
        for s in range(size):
            out[s] += shift - 0.5 * square[s]
    else:
        for s in range(size):
            out[s] += shift - 0.5 * (df + d) * log(1.0 + square[s] / df)


@step
def _allot(share: Floats, jitter: float, draws: int, edges: Ints) -> None:
    """Systematic sampling: component c gets the draws from edges[c] up to edges[c + 1]."""
    edges[0], cumulative = 0, 0.0
    for c in range(len(share)):
        cumulative += share[c]
        edges[c + 1] = min(int(cumulative * draws + jitter), draws)
    edges[len(share)] = draws


@step
def _take_off(peak: Floats, total: Floats, scratch: Floats, out: Floats) -> None:
    finish_sum(peak, total, len(peak), scratch)
    for c in range(len(out)):
        result = out[c]
        for s in range(len(peak)):
            result[s] -= scratch[s]
