"""Log densities of mixtures of multivariate Gaussians and Student-t's, with missing cells integrated out."""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from .compiling import row_kernel, step
from .elementary import log
from .lanes import LANES, load, multiply_add, spread, store
from .tiles import FAR, TILE, Frame, add_term, aligned, finish_sum, load_tile, mark_missing
from .triangular import cholesky, solve_lower


class Shapes(NamedTuple):
    """Terms const − (ν + d)/2 · log(1 + spread |W x − offset|²), or const − |W x − offset|²/2 if ν is infinite.

    Neighbouring terms may share one W. W's rows and the offsets are padded with zeros to a multiple of 4.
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
    shared = len(shapes.whitener) < terms  # Only then are whitened rows needed again.
    tile, white, seen = aligned(d * TILE), aligned(padded * TILE if shared else 0), aligned(d * TILE)
    term, observed = np.zeros(TILE), np.full(TILE, float(d))
    summed = terms > len(out)
    peak, total = np.full((len(out) * summed, TILE), -np.inf), np.zeros((len(out) * summed, TILE))
    for start in range(0, len(rows), TILE):
        size = min(TILE, len(rows) - start)
        incomplete = load_tile(rows, start, size, frame, tile)
        if len(unseen):
            mark_missing(tile, d, seen, observed)
        elif incomplete:
            return False
        first = 0
        for m in range(terms):
            if m == 0 or shapes.group[m] != shapes.group[first]:
                first = m
                _whiten_tile(shapes.whitener[shapes.group[m]], d, tile, shapes.offset[m], white, term)
            else:
                _squared_distances(white, d, shapes.offset[first], shapes.offset[m], term)
            if len(unseen):
                part = unseen[m, start:]
                for b in range(size):
                    term[b] = max(term[b] - part[b], 0.0)
            constant, dof, factor = shapes.constant[m, 0] + log_weight[m], shapes.dof[m], shapes.spread[m]
            if dof == np.inf:
                for b in range(TILE):
                    term[b] = constant - 0.5 * term[b]
            else:
                for b in range(TILE):
                    term[b] = constant - 0.5 * (dof + observed[b]) * log(1.0 + factor * term[b])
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
def _whiten_tile(w: Floats, d: int, tile: Floats, offset: Floats, white: Floats, squares: Floats) -> None:
    """The sums of squares of w · tile − offset, which goes in `white` unless that is empty. This outruns BLAS."""
    for b in range(0, TILE, LANES):
        total = spread(0.0)
        for i in range(0, d, 4):
            y0, y1 = spread(-offset[i]), spread(-offset[i + 1])
            y2, y3 = spread(-offset[i + 2]), spread(-offset[i + 3])
            for j in range(i + 1):
                x = load(tile, j * TILE + b)
                y0, y1 = multiply_add(spread(w[i, j]), x, y0), multiply_add(spread(w[i + 1, j]), x, y1)
                y2, y3 = multiply_add(spread(w[i + 2, j]), x, y2), multiply_add(spread(w[i + 3, j]), x, y3)
            if i + 1 < d:  # The rest of the triangle.
                x = load(tile, (i + 1) * TILE + b)
                y1, y2 = multiply_add(spread(w[i + 1, i + 1]), x, y1), multiply_add(spread(w[i + 2, i + 1]), x, y2)
                y3 = multiply_add(spread(w[i + 3, i + 1]), x, y3)
            if i + 2 < d:
                x = load(tile, (i + 2) * TILE + b)
                y2, y3 = multiply_add(spread(w[i + 2, i + 2]), x, y2), multiply_add(spread(w[i + 3, i + 2]), x, y3)
            if i + 3 < d:
                y3 = multiply_add(spread(w[i + 3, i + 3]), load(tile, (i + 3) * TILE + b), y3)
            for at, y in enumerate((y0, y1, y2, y3)):
                if len(white):
                    store(white, (i + at) * TILE + b, y)
                total = multiply_add(y, y, total)
        store(squares, b, total)


@step
def _squared_distances(white: Floats, d: int, taken: Floats, offset: Floats, out: Floats) -> None:
    """From rows that were whitened with another term's offset `taken` off."""
    one, zero = spread(1.0), spread(0.0)
    for b in range(0, TILE, 4 * LANES):
        t0 = t1 = t2 = t3 = zero
        for j in range(d):
            gap, at = spread(taken[j] - offset[j]), j * TILE + b
            e0, e1 = multiply_add(one, load(white, at), gap), multiply_add(one, load(white, at + LANES), gap)
            e2 = multiply_add(one, load(white, at + 2 * LANES), gap)
            e3 = multiply_add(one, load(white, at + 3 * LANES), gap)
            t0, t1 = multiply_add(e0, e0, t0), multiply_add(e1, e1, t1)
            t2, t3 = multiply_add(e2, e2, t2), multiply_add(e3, e3, t3)
        for at, total in enumerate((t0, t1, t2, t3)):
            store(out, b + at * LANES, total)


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
