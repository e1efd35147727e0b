"""Log densities in which each cell of a row contributes on its own, so that a missing one is just left out."""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from .compiling import kernel, row_kernel
from .elementary import log
from .tiles import TILE, Frame, aligned, load_tile, mark_missing

# Factors with one exponent are multiplied before the logarithm, as many as cannot overflow.
_FACTORS = 4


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
    tile, seen = aligned(d * TILE), aligned(d * TILE)
    total, pending, observed = np.zeros(TILE), np.zeros(TILE), np.zeros(TILE)
    for start in range(0, len(rows), TILE):
        size = min(TILE, len(rows) - start)
        incomplete = load_tile(rows, start, size, frame, tile)
        mark_missing(tile, d, seen, observed)
        for m in range(len(out)):
            summing = spherical or axes.dof[m, 0] == np.inf
            for b in range(TILE):
                total[b], pending[b] = 0.0, 0.0 if summing else 1.0
            for j in range(d):
                x, flag = tile[j * TILE :], seen[j * TILE :]
                mean, factor, dof, constant = (
                    axes.mean[m, j],
                    axes.factor[m, j],
                    axes.dof[m, j],
                    axes.constant[m, j],
                )
                if summing:
                    for b in range(TILE):
                        z = (x[b] - mean) * factor * flag[b]
                        total[b] += constant * flag[b]
                        pending[b] += z * z
                    continue
                for b in range(TILE):
                    z = (x[b] - mean) * factor * flag[b]
                    total[b] += constant * flag[b]
                    pending[b] *= 1.0 + z * z
                if j % _FACTORS == _FACTORS - 1 or j == d - 1 or axes.dof[m, j + 1] != dof:
                    for b in range(TILE):
                        total[b] -= 0.5 * (dof + 1) * log(pending[b])
                        pending[b] = 1.0
            dof, result = axes.dof[m, 0], out[m, start:]
            if dof == np.inf:
                for b in range(TILE):
                    total[b] -= 0.5 * pending[b]
            elif spherical:
                complete = math.lgamma((dof + d) / 2)
                for b in range(TILE):
                    total[b] += complete - 0.5 * (dof + observed[b]) * log(1.0 + pending[b])
                total -= math.lgamma(dof / 2)
                for b in range(size if incomplete else 0):
                    total[b] += math.lgamma((dof + observed[b]) / 2) - complete
            for b in range(size):
                result[b] += total[b]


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
