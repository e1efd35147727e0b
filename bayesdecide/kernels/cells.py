"""Log densities in which each cell of a row contributes on its own, so that a missing one is just left out."""

from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints
from .compiling import kernel, row_kernel, step
from .elementary import log
from .lanes import LANES, load, multiply_add, spread, store
from .student import log_t_constant
from .tiles import TILE, Frame, aligned, load_tile, mark_missing

# A product of so many factors overflows only for a row that lies very far out.
_MANY_FACTORS = 64


class Axes(NamedTuple):
    """Terms made of z = (x − mean) × factor in each feature. All are (term, feature)."""

    mean: Floats
    factor: Floats
    dof: Floats  # A cell adds constant − (ν + 1)/2 · log(1 + z²), or constant − z²/2 if ν is infinite.
    constant: Floats


@row_kernel
def add_axes(rows: Floats, frame: Frame, axes: Axes, spherical: bool, out: Floats) -> None:
    """Add each term's log density to out (term, obs). A spherical term is one multivariate t over its cells."""
    d = len(frame.columns)
    tile, flags, run = aligned(d * TILE), aligned(d * TILE), aligned(TILE)
    total, observed, constants = np.zeros(TILE), np.zeros(TILE), axes.constant.sum(axis=1)
    for start in range(0, len(rows), TILE):
        size = min(TILE, len(rows) - start)
        seen = flags if load_tile(rows, start, size, frame, tile) else flags[:0]
        if len(seen):
            mark_missing(tile, d, seen, observed)
        for m in range(len(out)):
            mean, factor, dof = axes.mean[m], axes.factor[m], axes.dof[m, 0]
            for b in range(TILE):
                total[b] = 0.0 if len(seen) else constants[m]
            for j in range(len(seen) // TILE):
                flag, constant = seen[j * TILE :], axes.constant[m, j]
                for b in range(TILE):
                    total[b] += constant * flag[b]
            if dof == np.inf:
                _combine(tile, seen, mean, factor, 0, d, False, run)
                for b in range(TILE):
                    total[b] -= 0.5 * run[b]
            elif spherical:
                _combine(tile, seen, mean, factor, 0, d, False, run)
                complete = log_t_constant(dof, float(d))
                for b in range(TILE):
                    total[b] += complete - 0.5 * (dof + (observed[b] if len(seen) else d)) * log(1.0 + run[b])
                for b in range(size if len(seen) else 0):
                    total[b] += log_t_constant(dof, observed[b]) - complete
            else:
                _add_tails(tile, seen, mean, factor, axes.dof[m], run, total)
            result = out[m, start:]
            for b in range(size):
                result[b] += total[b]


@step
def _add_tails(
    tile: Floats, seen: Floats, mean: Floats, factor: Floats, dof: Floats, run: Floats, total: Floats
) -> None:
    """total −= Σ (ν + 1)/2 · log(1 + z²). Factors with one ν are multiplied first, which saves logarithms."""
    first, most = 0, _MANY_FACTORS
    while first < len(dof):
        last = first + 1
        while last < min(first + most, len(dof)) and dof[last] == dof[first]:
            last += 1
        _combine(tile, seen, mean, factor, first, last, True, run)
        overflow = False
        for b in range(TILE):
            overflow |= run[b] == np.inf
        if overflow and most > 1:
            most = 1
            continue
        power = 0.5 * (dof[first] + 1)
        for b in range(TILE):
            total[b] -= power * log(run[b])
        first = last


@step
def _combine(
    tile: Floats, seen: Floats, mean: Floats, factor: Floats, first: int, last: int, product: bool, out: Floats
) -> None:
    """Π (1 + z²) or Σ z², over the features from `first` to before `last`. `seen` is empty if no cell is missing."""
    zero = spread(0.0)
    for b in range(0, TILE, LANES):
        result = spread(1.0 if product else 0.0)
        for j in range(np.uint64(first), np.uint64(last)):
            at = np.int64(j) * TILE + b
            z = multiply_add(load(tile, at), spread(factor[j]), spread(-mean[j] * factor[j]))
            if len(seen):
                z = multiply_add(z, load(seen, at), zero)
            result = multiply_add(multiply_add(z, z, zero), result, result) if product else multiply_add(z, z, result)
        store(out, b, result)


@kernel
def add_lookups(table: Floats, codes: Ints, out: Floats) -> None:
    """out[m, i] += Σ_j table[m, codes[i, j]]."""
    for m in range(len(out)):
        values = table[m]
        for i in range(len(codes)):
            total = 0.0
            for j in range(codes.shape[1]):
                total += values[np.uint64(codes[i, j])]
            out[m, i] += total


@row_kernel
def mark_beyond(rows: Floats, low: Floats, high: Floats, out: Bools) -> None:
    """out[i, k]: whether any cell of the row lies outside class k's limits. Their last row lies within them all."""
    for i in range(len(rows)):
        outside = False
        for j in range(rows.shape[1]):
            outside |= (rows[i, j] < low[-1, j]) | (rows[i, j] > high[-1, j])
        if outside:
            for k in range(len(low) - 1):
                for j in range(rows.shape[1]):
                    out[i, k] |= (rows[i, j] < low[k, j]) | (rows[i, j] > high[k, j])
