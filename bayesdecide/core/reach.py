"""How far from its class an ordinary measurement may lie. Past that, a row is like no class.

The limits come from the training rows and not from the model, whose tails may be too light or too heavy.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ..arrays import Bools, Floats
from ..inputs.rows import Rows
from ..inputs.sample import Sample
from ..kernels.cells import mark_beyond
from ..records import saved

# The share of ordinary rows that may lie beyond the limits, were every column's tail a power law.
_FALSE_ALARM = 0.002
# The limits lie at least so many times as far out as the furthest training row: more with few rows.
_LEAST_MARGIN, _FEW_ROWS = 4.0, 30
# With fewer degrees of freedom a column's spread is all but unknown, and its limits lie so much further out.
_LEAST_FREEDOM, _BLIND_MARGIN = 4, 25.0
_MOST_MARGIN = 200.0
# The furthest rows, which show how heavy a tail is, and the rows of a class that are enough to find them.
_TAIL_ROWS, _CLASS_ROWS = 10, 5000


@saved("reach", "low high")
@dataclass(frozen=True, eq=False)
class Reach:
    low: Floats  # (label, feature)
    high: Floats

    @classmethod
    def of(cls, sample: Sample) -> Self:
        low, high = (np.full((len(sample.classes), len(sample.columns)), limit) for limit in (-np.inf, np.inf))
        measured = np.flatnonzero([column.levels is None for column in sample.columns])
        by_class = (np.flatnonzero(sample.labels == k) for k in range(len(sample.classes)))
        parts = [sample.rows[at[:: 1 + len(at) // _CLASS_ROWS]].filled[:, measured] for at in by_class]
        centres, values = np.stack([_mean(part) for part in parts]), np.concatenate(parts)
        gaps = np.concatenate([part - centre for part, centre in zip(parts, centres, strict=True)])
        freedom = (~np.isnan(gaps)).sum(axis=0) - (~np.isnan(centres)).sum(axis=0)
        # Where the classes show too little spread of their own, that of the whole column stands in.
        varies = np.stack(
            [np.fmin.reduce(part, initial=np.inf) < np.fmax.reduce(part, initial=-np.inf) for part in parts]
        )
        gaps = np.where(varies.any(axis=0) & (freedom >= _LEAST_FREEDOM), gaps, values - _mean(values))
        radius = _radius(np.nan_to_num(np.abs(gaps)), freedom * np.mean(sample.worth))
        radius *= np.where(freedom < _LEAST_FREEDOM, _BLIND_MARGIN, 1.0)
        limited = ~np.isnan(centres) & (np.fmin.reduce(values) < np.fmax.reduce(values))
        low[:, measured], high[:, measured] = (
            np.where(limited, centres + side * radius, side * np.inf) for side in (-1, 1)
        )
        return cls(low, high)

    def beyond(self, rows: Rows) -> Bools:
        """Over (obs, label): whether any cell lies outside the class's limits."""
        out = np.zeros((len(rows), len(self.low)), bool)
        if rows.width == self.low.shape[1]:
            mark_beyond(rows.values, *self._limits, out)
        if rows.lower is not None:
            lower, upper = rows.limits
            for k, (low, high) in enumerate(zip(self.low, self.high, strict=True)):
                out[:, k] |= ((lower > high) | (upper < low)).any(axis=1)
        return out

    @cached_property
    def _limits(self) -> tuple[Floats, Floats]:
        return np.vstack([self.low, self.low.max(axis=0)]), np.vstack([self.high, self.high.min(axis=0)])


def _mean(values: Floats) -> Floats:
    """NaN, with no warning, for an empty column."""
    counts = (~np.isnan(values)).sum(axis=0)
    return np.nansum(values, axis=0) / np.where(counts, counts, np.nan)


def _radius(gaps: Floats, rows: Floats) -> Floats:
    """The furthest gap times a margin, which Hill's estimate of each column's tail sets."""
    furthest = -np.sort(-gaps, axis=0)[: int(np.clip(len(gaps) // 3, 2, _TAIL_ROWS)) + 1].clip(max=-1e-300)
    heaviness = (np.log(furthest[:-1]) - np.log(furthest[-1])).mean(axis=0) if len(gaps) > 1 else 0.0
    rows = np.maximum(rows, 0.1)
    log_margin = heaviness * np.log(np.maximum(gaps.shape[1] / (rows * _FALSE_ALARM), 1))
    margin = np.exp(np.minimum(log_margin, np.log(_MOST_MARGIN)))
    return furthest[0] * np.maximum(margin, _LEAST_MARGIN * np.sqrt(1 + _FEW_ROWS / rows))
