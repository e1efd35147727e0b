"""What densities that the user supplies have in common: patterns of missing cells, poles and typicality."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ..arrays import Bools, Floats, Ints
from .typicality import LevelTable

# A table takes 64 kB a class, and wide rows have any number of patterns.
_KEPT_TABLES = 256


def patterns(rows: Floats) -> Iterator[tuple[Bools, Ints | slice]]:
    """Each pattern of measured cells, with the rows that have it."""
    measured = ~np.isnan(rows)
    if measured.all():
        yield np.ones(rows.shape[1], bool), slice(None)
        return
    found, codes, counts = np.unique(measured, axis=0, return_inverse=True, return_counts=True)
    yield from zip(found, np.split(np.argsort(codes.ravel()), counts.cumsum()[:-1]), strict=True)


def finite_poles(log_density: Floats) -> Floats:
    """A pole, such as a gamma density may have at 0, as a finite number that still outweighs any other."""
    return np.where(np.isposinf(log_density), 700.0, log_density)


class MarginalLevels:
    """Typicality from simulated rows, where a row is compared with replicates that miss the same cells."""

    def __init__(self, replicates: Sequence[Floats], level: Callable[[Floats, int], Floats]) -> None:
        """`replicates[k]` are rows of class k, and `level(rows, k)` is their log density in it."""
        self.replicates, self.level = replicates, level
        self.tables: dict[bytes, LevelTable] = {}

    def chance_below(self, rows: Floats, log_density: Floats) -> Floats:
        """P(log p(X | k) ≤ log_density) over (obs, label), with X measured where the row is."""
        chance = np.ones(log_density.shape)
        for measured, at in patterns(rows):
            if measured.any():
                chance[at] = self._table(measured).chance_below(log_density[at])
        return chance

    def _table(self, measured: Bools) -> LevelTable:
        if (table := self.tables.get(measured.tobytes())) is None:
            levels = [self.level(np.where(measured, rows, np.nan), k) for k, rows in enumerate(self.replicates)]
            # A simulated value can round to the edge of the support.
            table = LevelTable.from_replicates([level[np.isfinite(level)] for level in levels])
            if len(self.tables) < _KEPT_TABLES:
                self.tables[measured.tobytes()] = table
        return table
