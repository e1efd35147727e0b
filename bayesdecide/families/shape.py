"""What a table's shape says about the time that a stack's members will take.

These are estimates from counts alone, never from a clock, so the same table gets the same model on any machine.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..inputs.sample import Sample
from .components.build import MAX_SAMPLED_FEATURES
from .components.scales import varying

# Sweeps of a sampled member, over its folds and its likely share of the final fit.
_MIXTURE_SWEEPS, _SINGLE_SWEEPS = 650, 170


@dataclass(frozen=True)
class Shape:
    """Constant columns are not counted."""

    rows: int
    classes: int
    measurements: int
    categories: int
    levels: int
    missing: float  # The share of cells.

    @classmethod
    def of(cls, sample: Sample) -> Self:
        varies = varying(sample.rows)
        columns = [column for column, counts in zip(sample.columns, varies, strict=True) if counts]
        levels = [len(column.levels) for column in columns if column.levels is not None]
        missing = np.isnan(sample.rows).sum(axis=0)[varies].sum() / max(len(sample) * len(columns), 1)
        return cls(len(sample), len(sample.classes), len(columns) - len(levels), len(levels), sum(levels), missing)

    @property
    def budget(self) -> float:
        """Seconds of one core for all members: 4 up to 1,000 rows of 100 columns, and 120 at most."""
        by_rows = min(4 + max(self.rows - 1000, 0) / 100, 25 + self.rows / 1200)
        return min(by_rows * max(1, (self.measurements + self.categories) / 100) ** 0.8, 120)

    def seconds(
        self, covariance: str, components: int = 1, tails: bool = False, d: int | None = None, screens: int = 0
    ) -> float:
        """What one member over d measurements takes, after choosing `screens` columns."""
        n, d = self.rows, self.measurements if d is None else d
        groups, whitenings = (1, 1) if covariance == "tied" else (self.classes * components, components)
        dense = covariance != "diag"
        start = 6e6 + 500 * n * self.measurements + 12 * min(n, 5000) * self.measurements * screens
        start += dense * (n * d * d / 2 + groups * (d**3 / 5 + 200 * d * d) + 60 * self.classes * d * d)
        if components == 1 and not tails and not (self.missing and dense):
            return 1e-9 * start
        if dense and d > MAX_SAMPLED_FEATURES:
            return np.inf
        row = 60 + components * (8 + d / 4 + self.categories)
        if dense:
            row += 3 * d + (1 + whitenings) * d * d / 16 + (d * self.missing) ** 2 * d / 2 + 40 * d * self.missing
            rest = groups * (d**3 / 8 + 12 * d * d + 300) + self.classes * components * d * d / 2
        else:
            row, rest = row + 4 * d, 50 * groups * d
        sweep = n * row + rest + 50 * self.classes * components * self.levels
        # Every row is held out once, and meets every term of about ten states.
        start += 10 * (n + 1000) * self.classes * (components * (5 + d / 8) + whitenings * dense * d * d / 28)
        return 1e-9 * (start + sweep * (_MIXTURE_SWEEPS if components > 1 else _SINGLE_SWEEPS) + 3e7)
