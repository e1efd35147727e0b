"""Typicality as a function of the predictive density: the lower it is, the further out a row lies."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..kernels.decisions import read_levels

# Replicates this close in log density are ties, as the rows of a discrete family are.
_TIE = 1e-9
# A table takes 64 kB a class, and wide rows have any number of patterns.
_KEPT_TABLES = 256


@dataclass(frozen=True, eq=False)
class LevelTable:
    """P(log p(X | k) ≤ level) for each class k, tabulated so that reading it costs a few nanoseconds."""

    tops: Floats  # The level at and above which the chance is 1.
    reaches: Floats  # √(top − level) for an ordinary row: the middle of the table.
    chances: Floats  # (label, knot)

    @classmethod
    def tabulate(
        cls, tops: Floats, reaches: Floats, chance_below: Callable[[Floats], Floats], knots: int = 1024
    ) -> Self:
        """From a function of the drops in log density below the top, given as (label, knot)."""
        position = np.arange(knots) / knots
        drops = (reaches[:, None] * position / (1 - position)) ** 2
        return cls(tops, reaches, np.pad(chance_below(drops), ((0, 0), (0, 1))))

    @classmethod
    def from_replicates(cls, levels: Sequence[Floats]) -> Self:
        """From the log densities of rows simulated in each class."""
        tops = np.array([level.max() for level in levels])
        drops = [np.sort(top - level) for top, level in zip(tops, levels, strict=True)]
        reaches = np.sqrt([max(np.median(drop), 0.1) for drop in drops])
        return cls.tabulate(tops, reaches, lambda knots: np.stack(list(map(_share_beyond, drops, knots, strict=True))))

    def chance_below(self, log_density: Floats) -> Floats:
        """Over (obs, label), as `log_density` is."""
        by_class = np.require(log_density.T, np.float64, ["C", "W"])
        out = np.empty(by_class.shape)
        read_levels(by_class, self.tops, self.reaches, self.chances, out)
        return out.T


def _share_beyond(drops: Floats, knots: Floats) -> Floats:
    """The share of the sorted drops at or beyond each knot, with an exponential tail past the last."""
    # Looking one knot back keeps a tie whole on both sides of the cell that is interpolated.
    behind = np.concatenate([knots[:1], knots[:-1]])
    share = 1 - np.searchsorted(drops, behind - _TIE) / len(drops)
    furthest = drops[-max(2, len(drops) // 20) :]
    scale = max(furthest.mean() - furthest[0], 0.5)
    return np.maximum(share, np.exp(-np.maximum(knots - drops[-1], 0) / scale) / len(drops))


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
