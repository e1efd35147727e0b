"""Typicality as a function of the predictive density: the lower it is, the further out a row lies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..arrays import Floats
from ..kernels.decisions import read_levels

# Replicates this close in log density are ties, as the rows of a discrete family are.
_TIE = 1e-9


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
        return cls.tabulate(tops, reaches, lambda knots: np.stack(list(map(_share_beyond, drops, knots))))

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
