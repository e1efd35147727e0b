"""Log densities of mixtures of multivariate Gaussians and Student-t's, with missing cells integrated out."""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from .compiling import row_kernel, step
from .elementary import log
from .tiles import FAR, TILE, Frame, add_term, finish_sum, load_tile
from .triangular import cholesky, solve_lower


class Shapes(NamedTuple):
    """Terms const − (ν + d)/2 · log(1 + spread |W x − offset|²), or const − |W x − offset|²/2 if ν is infinite.

    Neighbouring terms may share one W. W and the offsets are padded with zeros to a multiple of 4 features.
    """

    whitener: Floats  # (group, feature, feature)
    group: Ints
    offset: Floats  # (term, feature)
    spread: Floats
    dof: Floats
    constant: Floats  # (term, number of missing cells)


@row_kernel
def mixture_log_density(
    rows: Floats,
    frame: Frame,
    shapes: Shapes,
    log_weight: Floats,
    target: Ints,
    extra: Floats,
    unseen: Floats,
    out: Floats,
) -> bool:
    """out[r] = log Σ exp(term + log_weight + extra) over the terms whose target is r.

    `extra` and `unseen` (from `integrate_missing`) are (term, obs), or empty. Returns False, unfinished,
    on meeting a missing cell while `unseen` is empty.
    """
    d, padded, terms = len(frame.columns), shapes.offset.shape[1], len(target)
    tile, white, seen = np.zeros(padded * TILE), np.zeros(padded * TILE), np.zeros(padded * TILE)
    term, observed = np.zeros(TILE), np.full(TILE, float(d))
    summed = terms > len(out)
    peak, total = np.full((len(out) * summed, TILE), -np.inf), np.zeros((len(out) * summed, TILE))
    for start in range(0, len(rows), TILE):
        size = min(TILE, len(rows) - start)
        if load_tile(rows, start, size, frame, tile, seen) and not len(unseen):
            return False
        if len(unseen):
            for b in range(size):
                observed[b] = 0.0
                for j in range(d):
                    observed[b] += seen[j * TILE + b]
        for m in range(terms):
            if m == 0 or shapes.group[m] != shapes.group[m - 1]:
                _whiten_tile(shapes.whitener[shapes.group[m]], d, tile, white)
            _squared_distances(white, shapes.offset[m], term)
            if len(unseen):
                part = unseen[m, start:]
                for b in range(size):
                    term[b] = max(term[b] - part[b], 0.0)
            constant, dof, spread = shapes.constant[m, 0] + log_weight[m], shapes.dof[m], shapes.spread[m]
            if dof == np.inf:
                for b in range(TILE):
                    term[b] = constant - 0.5 * term[b]
            else:
                for b in range(TILE):
                    term[b] = constant - 0.5 * (dof + observed[b]) * log(1.0 + spread * term[b])
            if len(extra):
                part = extra[m, start:]
                for b in range(size):
                    term[b] += part[b]
            if summed:
                add_term(term, peak[target[m]], total[target[m]], TILE)
            else:
                result = out[target[m], start:]
                for b in range(size):
                    result[b] = term[b]
        for r in range(len(peak)):
            finish_sum(peak[r], total[r], size, out[r, start:])
    return True


@step
def _whiten_tile(w: Floats, d: int, tile: Floats, white: Floats) -> None:
    """white = w · tile, by 4 × 4 blocks of w that stay in registers. This outruns BLAS's triangular product."""
    if d <= 2:
        w00, w10, w11 = w[0, 0], w[1, 0], w[1, 1]
        for b in range(TILE):
            white[b], white[b + TILE] = w00 * tile[b], w10 * tile[b] + w11 * tile[b + TILE]
        return
    for i in range(0, d, 4):
        y = white[i * TILE :]
        for j in range(0, i + 1, 4):
            x = tile[j * TILE :]
            w00, w01, w02, w03 = w[i, j], w[i, j + 1], w[i, j + 2], w[i, j + 3]
            w10, w11, w12, w13 = w[i + 1, j], w[i + 1, j + 1], w[i + 1, j + 2], w[i + 1, j + 3]
            w20, w21, w22, w23 = w[i + 2, j], w[i + 2, j + 1], w[i + 2, j + 2], w[i + 2, j + 3]
            w30, w31, w32, w33 = w[i + 3, j], w[i + 3, j + 1], w[i + 3, j + 2], w[i + 3, j + 3]
            if j:
                for b in range(TILE):
                    x0, x1, x2, x3 = x[b], x[b + TILE], x[b + 2 * TILE], x[b + 3 * TILE]
                    y[b] += w00 * x0 + w01 * x1 + w02 * x2 + w03 * x3
                    y[b + TILE] += w10 * x0 + w11 * x1 + w12 * x2 + w13 * x3
                    y[b + 2 * TILE] += w20 * x0 + w21 * x1 + w22 * x2 + w23 * x3
                    y[b + 3 * TILE] += w30 * x0 + w31 * x1 + w32 * x2 + w33 * x3
            else:
                for b in range(TILE):
                    x0, x1, x2, x3 = x[b], x[b + TILE], x[b + 2 * TILE], x[b + 3 * TILE]
                    y[b] = w00 * x0 + w01 * x1 + w02 * x2 + w03 * x3
                    y[b + TILE] = w10 * x0 + w11 * x1 + w12 * x2 + w13 * x3
                    y[b + 2 * TILE] = w20 * x0 + w21 * x1 + w22 * x2 + w23 * x3
                    y[b + 3 * TILE] = w30 * x0 + w31 * x1 + w32 * x2 + w33 * x3


@step
def _squared_distances(white: Floats, offset: Floats, out: Floats) -> None:
    for b in range(TILE):
        out[b] = 0.0
    for i in range(0, len(offset), 4):
        y, o0, o1, o2, o3 = white[i * TILE :], offset[i], offset[i + 1], offset[i + 2], offset[i + 3]
        for b in range(TILE):
            e0, e1, e2, e3 = y[b] - o0, y[b + TILE] - o1, y[b + 2 * TILE] - o2, y[b + 3 * TILE] - o3
            out[b] += e0 * e0 + e1 * e1 + e2 * e2 + e3 * e3


@row_kernel
def integrate_missing(
    rows: Floats, frame: Frame, shapes: Shapes, precision: Floats, pull: Floats, extra: Floats, unseen: Floats
) -> None:
    """What a row's missing cells take from each term: `unseen` from its distance, `extra` from its constant.

    The marginal distance is the least over the missing cells: the full one less gᵀ P_mm⁻¹ g, where
    g = (P (x − μ))_m. `precision` is each group's P, and `pull` each term's P μ.
    """
    d, terms = len(frame.columns), len(shapes.group)
    values, holes = np.empty((TILE, d)), np.empty((TILE, d), np.int64)
    counts, log_units = np.empty(TILE, np.int64), np.empty(TILE)
    factor, push, gradient = np.empty((d, d)), np.empty(d), np.empty(d)
    log_scale = np.log(frame.scale)
    for start in range(0, len(rows), TILE):
        size = min(TILE, len(rows) - start)
        for b in range(size):
            counts[b] = load_row(rows[start + b], frame, values[b], holes[b])
            log_units[b] = 0.0
            for a in range(counts[b]):
                log_units[b] += log_scale[holes[b, a]]
        first = 0
        while first < terms:
            last, p = first + 1, precision[shapes.group[first]]
            while last < terms and shapes.group[last] == shapes.group[first]:
                last += 1
            for b in range(size):
                count = counts[b]
                if not count:
                    continue
                for a in range(count):
                    hole, total = holes[b, a], 0.0
                    for j in range(d):
                        total += p[hole, j] * values[b, j]
                    push[a] = total
                    for c in range(a + 1):
                        factor[a, c] = p[hole, holes[b, c]]
                shift = log_units[b] - 0.5 * cholesky(factor, count)
                for m in range(first, last):
                    for a in range(count):
                        gradient[a] = push[a] - pull[m, holes[b, a]]
                    solve_lower(factor, gradient, count)
                    total = 0.0
                    for a in range(count):
                        total += gradient[a] * gradient[a]
                    unseen[m, start + b] = total
                    extra[m, start + b] += shift + shapes.constant[m, count] - shapes.constant[m, 0]
            first = last


@step
def load_row(row: Floats, frame: Frame, values: Floats, holes: Ints) -> int:
    """Standardise one row with 0 for each missing cell, list those cells in `holes`, and count them."""
    count = 0
    for j in range(len(frame.columns)):
        value = (row[frame.columns[j]] - frame.centre[j]) / frame.scale[j]
        if math.isnan(value):
            value, holes[count] = 0.0, j
            count += 1
        values[j] = max(-FAR, min(value, FAR))
    return count
