"""What a table's shape says about the time that a stack's members will take."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .. import costs
from ..components.build import MAX_SAMPLED_FEATURES
from ..components.scales import varying
from ..inputs.sample import Sample

# Sweeps of a sampled member, over its folds and its likely share of the final fit.
_MIXTURE_SWEEPS, _SINGLE_SWEEPS = 650, 170
# Each row is held out once, and meets the terms of about so many states. Typicality adds some rows.
_HELD_OUT_STATES, _SIMULATED_ROWS = 10, 1000


@dataclass(frozen=True)
class Shape:
    """Constant columns are not counted, and ordinal ones are measurements."""

    rows: int
    worth: float  # The number of independent rows.
    doubtful: int
    classes: int
    measurements: int
    categories: int
    levels: int
    has_ordinals: bool
    missing: float  # The share of measured cells that are missing,
    bounded: float  # and that are bounded.

    @classmethod
    def of(cls, sample: Sample) -> Self:
        varies = varying(sample.rows.filled)
        ordinal = varies & np.array([column.is_ordinal for column in sample.columns])
        measured = varies & np.array([column.levels is None for column in sample.columns])
        levels = [
            len(column.levels or ()) for column, kind in zip(sample.columns, varies & ~measured, strict=True) if kind
        ]
        count, bounded = int((measured | ordinal).sum()), sample.rows.bounded.sum() + len(sample) * ordinal.sum()
        return cls(
            rows=len(sample),
            worth=float(sample.class_worth.sum()),
            doubtful=0 if sample.doubtful is None else len(sample.doubtful.rows),
            classes=len(sample.classes),
            measurements=count,
            categories=len(levels) - int(ordinal.sum()),
            levels=sum(levels),
            has_ordinals=bool(ordinal.any()),
            missing=(~sample.rows.measured).sum(axis=0)[measured].sum() / max(len(sample) * count, 1),
            bounded=bounded / max(len(sample) * count, 1),
        )

    @property
    def budget(self) -> float:
        """Seconds of one core for all members: 4 up to 1,000 rows of 100 columns, and 120 at most."""
        rows = self.rows + self.doubtful
        by_rows = min(4 + max(rows - 1000, 0) / 100, 25 + rows / 1200)
        return min(by_rows * max(1, (self.measurements + self.categories) / 100) ** 0.8, 120)

    def seconds(
        self,
        covariance: str,
        components: int = 1,
        tails: bool = False,
        d: int | None = None,
        screens: int = 0,
        doubtful: int = 0,
    ) -> float:
        """What one member over d measurements takes, after choosing `screens` columns."""
        d, dense, holes = self.measurements if d is None else d, covariance != "diag", self.missing + self.bounded
        groups = 1 if covariance == "tied" else self.classes * components
        time = costs.setup_time(self.rows, self.measurements, screens)
        if dense:
            time += costs.covariance_time(self.rows, d, self.classes, groups)
        if components == 1 and not (tails or doubtful or (holes if dense else self.bounded)):
            return time / 1e9
        if dense and d > MAX_SAMPLED_FEATURES:
            return np.inf
        measured = (
            costs.dense_work(d, self.classes, components, groups == 1, holes)
            if dense
            else costs.diagonal_work(d, self.classes, components)
        )
        blocks = [measured, costs.category_work(self.categories, self.levels, self.classes, components)]
        sweep = costs.sweep_time(blocks, self.rows + doubtful * self.classes, components)
        terms = _HELD_OUT_STATES * (self.rows + _SIMULATED_ROWS) * self.classes * components
        time += terms * costs.term_time(blocks) + sweep * (_MIXTURE_SWEEPS if components > 1 else _SINGLE_SWEEPS)
        return (time + costs.CHAIN_SETUP_TIME) / 1e9
