"""Rows are evaluated a tile at a time, transposed, so that every inner loop runs along rows and vectorises."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from .compiling import kernel, step
from .elementary import exp, log

TILE = 64
# Standardised values are clipped here, so that no square or short product of squares overflows.
FAR = 1e30


class Frame(NamedTuple):
    """Some columns of the table, and the units (x − centre) / scale in which they are modelled."""

    columns: Ints
    centre: Floats
    scale: Floats


@step
def aligned(size: int) -> Floats:
    """Zeros that start on a cache line, so that no vector straddles two."""
    room = np.zeros(size + 8)
    skip = 8 - np.int64(room.ctypes.data) // 8 % 8
    return room[skip : skip + size]


@step
def load_tile(rows: Floats, start: int, size: int, frame: Frame, tile: Floats) -> bool:
    """Standardise rows into the flat (feature, TILE) array `tile`, and say whether any cell is missing."""
    missing, block, d = False, rows[start : start + size], len(frame.columns)
    for j in range(0, d, 2):  # Two columns at a time halve the passes over rows that lie far apart.
        other = min(j + 1, d - 1)
        left, right = block[:, frame.columns[j]], block[:, frame.columns[other]]
        first, second = tile[j * TILE :], tile[other * TILE :]
        for b in range(size):
            first[b], second[b] = left[b], right[b]
    for j in range(d):
        values, centre, factor = tile[j * TILE :], frame.centre[j], 1 / frame.scale[j]
        for b in range(size):
            value = (values[b] - centre) * factor
            missing |= value != value
            value = FAR if value > FAR else value
            values[b] = -FAR if value < -FAR else value
    return missing


@step
def mark_missing(tile: Floats, d: int, seen: Floats, observed: Floats) -> None:
    """Put 0 for each missing cell in the tile and in `seen`, and count each row's other cells."""
    for b in range(TILE):
        observed[b] = 0.0
    for j in range(d):
        values, flags = tile[j * TILE :], seen[j * TILE :]
        for b in range(TILE):
            flags[b] = values[b] == values[b]
            values[b] = values[b] if flags[b] else 0.0
            observed[b] += flags[b]


@step
def add_term(term: Floats, peak: Floats, total: Floats, size: int) -> None:
    """One step of a running log-sum-exp, whose value is peak + log(total). Terms are finite."""
    for b in range(size):
        gap = term[b] - peak[b]
        ratio = exp(-abs(gap))
        total[b] = total[b] * ratio + 1.0 if gap > 0 else total[b] + ratio
        peak[b] = max(peak[b], term[b])


@step
def finish_sum(peak: Floats, total: Floats, size: int, out: Floats) -> None:
    """Write the running log-sum-exp, and clear it."""
    for b in range(size):
        out[b] = peak[b] + log(total[b])
        peak[b], total[b] = -np.inf, 0.0


@kernel
def sum_terms(terms: Floats, log_weight: Floats, target: Ints, out: Floats) -> None:
    """out[i, r] = log Σ exp(terms[i, m] + log_weight[m]) over the m whose target is r, along the last axis."""
    size = terms.shape[2]
    peak, total, term = np.full(out.shape[1:], -np.inf), np.zeros(out.shape[1:]), np.empty(size)
    for i in range(len(terms)):
        for m in range(len(target)):
            source, weight = terms[i, m], log_weight[m]
            for b in range(size):
                term[b] = source[b] + weight
            add_term(term, peak[target[m]], total[target[m]], size)
        for r in range(len(peak)):
            finish_sum(peak[r], total[r], size, out[i, r])
