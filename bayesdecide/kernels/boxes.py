"""The chance that a row's bounded cells lie within their bounds, given its measured ones.

Each cell in turn is drawn within its bounds given those before it, and the masses multiply (the GHK estimate).
That is unbiased at any number of points. All the terms and points of one row run side by side, which vectorises.
"""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from .compiling import kernel, step
from .elementary import exp
from .student import NORMAL_DOF, score_constant, truncated_t
from .triangular import cholesky, solve_lower

_LANES = 256


class Forms(NamedTuple):
    """Student-t terms ∝ (base + xᵀ P x − 2 pullᵀ x)^(−(dof + d)/2), or Gaussians where dof is infinite."""

    precision: Floats  # P: (group, feature, feature)
    group: Ints
    pull: Floats  # (term, feature)
    base: Floats
    dof: Floats
    first_point: Ints  # Each term's first row in the table of uniforms.


@kernel
def add_boxes(
    values: Floats, lower: Floats, upper: Floats, forms: Forms, uniforms: Floats, points: int, lone: Floats, out: Floats
) -> None:
    """Add the log chance to out (term, obs). The rows are standardised, and each has a bounded cell.

    `uniforms` has a column for each bounded cell of a row, and a term uses so many `points` of it.

    If `lone` (3, term, obs) is not empty, a row with one bounded cell adds nothing, and leaves there that cell's
    limits and degrees of freedom as a standard Student-t, for an exact answer.
    """
    d, terms, per_run = values.shape[1], len(out), max(1, _LANES // points)
    x, holes, lanes = np.empty(d), np.empty(d, np.int64), per_run * points
    factor, push, gradient = np.empty((d, d)), np.empty(d), np.empty(d)
    most = uniforms.shape[1]
    roots, shifts = np.empty((most * (most + 1) // 2, lanes)), np.empty((most, lanes))
    radius, dof, drawn, noise = np.empty(lanes), np.empty(lanes), np.empty((most, lanes)), np.empty((most, lanes))
    log_weight, constants, known = np.empty(lanes), np.zeros(d + 1), np.full(d + 1, -1.0)
    for i in range(len(values)):
        missing, count = _list_holes(values[i], lower[i], upper[i], x, holes)
        boxed, square = count - missing, 0.0
        for start in range(0, terms, per_run):
            size = min(per_run, terms - start)
            for m in range(start, start + size):
                if m == 0 or forms.group[m] != forms.group[m - 1]:
                    square = _condition(forms.precision[forms.group[m]], x, holes, count, factor, push)
                rest = forms.base[m] + square
                for j in range(d):
                    rest -= 2 * forms.pull[m, j] * x[j]
                for a in range(count):
                    gradient[a] = push[a] - forms.pull[m, holes[a]]
                solve_lower(factor, gradient, count)
                for a in range(count):
                    rest -= gradient[a] * gradient[a]
                gaussian = forms.dof[m] == np.inf
                own_dof = NORMAL_DOF if gaussian else forms.dof[m] + d - count
                if known[boxed] != own_dof:
                    known[boxed], constants[boxed] = own_dof, 0.0
                    for a in range(0 if gaussian else boxed):
                        constants[boxed] += score_constant(own_dof + a)
                for p in range(points):
                    lane, entry = (m - start) * points + p, 0
                    radius[lane], dof[lane] = NORMAL_DOF if gaussian else max(rest, 1e-300), own_dof
                    log_weight[lane] = constants[boxed]
                    # The factor is triangular, so the last cell depends on none of the others and comes first.
                    for a in range(boxed):
                        cell = count - 1 - a
                        shifts[a, lane], noise[a, lane] = gradient[cell], uniforms[forms.first_point[m] + p, a]
                        for b in range(a + 1):
                            roots[entry, lane] = factor[count - 1 - b, cell]
                            entry += 1
            if boxed == 1 and len(lone):
                for m in range(size):
                    lane, j = m * points, holes[count - 1]
                    unit = math.sqrt(radius[lane] / dof[lane])
                    lone[0, start + m, i] = (roots[0, lane] * lower[i, j] + shifts[0, lane]) / unit
                    lone[1, start + m, i] = (roots[0, lane] * upper[i, j] + shifts[0, lane]) / unit
                    lone[2, start + m, i] = forms.dof[start + m] + d - count
                continue
            for a in range(boxed):
                j, own = holes[count - 1 - a], roots[a * (a + 1) // 2 :]
                _draw_cell(
                    lower[i, j], upper[i, j], own, a, shifts[a], noise[a], radius, dof, drawn, log_weight, size * points
                )
            for m in range(size):
                out[start + m, i] += _log_mean(log_weight[m * points : (m + 1) * points])


@step
def _list_holes(values: Floats, lower: Floats, upper: Floats, x: Floats, holes: Ints) -> tuple[int, int]:
    """Put the missing cells in `holes`, then the bounded ones, and 0 for both in x. Count the first, and all."""
    missing = 0
    for j in range(len(values)):
        x[j] = 0.0 if math.isnan(values[j]) else values[j]
        if math.isnan(values[j]) and lower[j] == -np.inf and upper[j] == np.inf:
            holes[missing] = j
            missing += 1
    count = missing
    for j in range(len(values)):
        if lower[j] > -np.inf or upper[j] < np.inf:
            holes[count] = j
            count += 1
    return missing, count


@step
def _condition(precision: Floats, x: Floats, holes: Ints, count: int, factor: Floats, push: Floats) -> float:
    """The Cholesky factor of the holes' precision, and their entries of P x. It returns xᵀ P x."""
    square = 0.0
    for i in range(len(x)):
        total = 0.0
        for j in range(len(x)):
            total += precision[i, j] * x[j]
        square += total * x[i]
    for a in range(count):
        total = 0.0
        for j in range(len(x)):
            total += precision[holes[a], j] * x[j]
        push[a] = total
        for b in range(a + 1):
            factor[a, b] = precision[holes[a], holes[b]]
    cholesky(factor, count)
    return square


@step
def _draw_cell(
    low: float,
    high: float,
    roots: Floats,
    a: int,
    shift: Floats,
    noise: Floats,
    radius: Floats,
    dof: Floats,
    drawn: Floats,
    log_weight: Floats,
    size: int,
) -> None:
    """Cell a in every lane, where Σ_b roots[b] drawn[b] + shift is a Student-t of scale √(radius / dof)."""
    for b in range(a):
        for lane in range(size):
            shift[lane] += roots[b, lane] * drawn[b, lane]
    root, result = roots[a], drawn[a]
    for lane in range(size):
        unit = math.sqrt(radius[lane] / dof[lane])
        limits = (root[lane] * low + shift[lane]) / unit, (root[lane] * high + shift[lane]) / unit
        t, gain = truncated_t(limits[0], limits[1], dof[lane], noise[lane])
        result[lane] = (t * unit - shift[lane]) / root[lane]
        log_weight[lane] += gain
        radius[lane] += (t * unit) ** 2
        dof[lane] += 1


@step
def _log_mean(values: Floats) -> float:
    if len(values) == 1:
        return values[0]
    peak, total = -np.inf, 0.0
    for value in values:
        peak = max(peak, value)
    for value in values:
        total += exp(value - peak)
    return peak + math.log(total / len(values))
