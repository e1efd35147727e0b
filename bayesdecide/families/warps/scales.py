"""Measurements on another scale. Densities carry the Jacobian, so they stay in the user's units."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from ...arrays import Floats, Ints
from ...inputs.sample import Sample
from ...kernels.warping import arcsinh_columns, arcsinh_misfit
from ..base import Family
from ..columns import column_mask
from ..components.scales import median, varying
from .base import Warp, Warped

# Candidates for `Unskewed`, in standard deviations: (distance of the origin beyond an end, unit) for skewed
# columns, and units about the median for long-tailed ones. The first of those is as good as straight.
_ENDS = ((0.0, 0.15), (0.0, 0.5), (0.3, 0.15), (1.0, 0.15), (3.0, 0.15))
_MIDDLES = (30.0, 1.0, 0.3)
# The log likelihood by which a curve must beat the straight line.
_CLEAR_GAIN = 2.0


@dataclass(frozen=True, eq=False)
class Rescaling(Warp):
    title: ClassVar[str]

    columns: Ints

    @abstractmethod
    def inverse(self, values: Floats) -> Floats: ...

    def backward(self, rows: Floats, rng: np.random.Generator) -> Floats:
        out = rows.copy()
        out[:, self.columns] = self.inverse(rows[:, self.columns].clip(-600, 600))
        return out

    def treatments(self, inner: list[str]) -> list[str]:
        rescaled = set(self.columns.tolist())
        return [f"{how}, on {self.title}" if j in rescaled else how for j, how in enumerate(inner)]


@dataclass(frozen=True, eq=False)
class Logarithm(Rescaling):
    title = "the log scale"

    names: tuple[str, ...]

    def forward(self, rows: Floats) -> tuple[Floats, Floats]:
        out, values = rows.copy(), rows[:, self.columns]
        if (wrong := values <= 0).any():
            i, j = np.argwhere(wrong)[0]
            raise ValueError(
                f"Column {self.names[j]!r} is on the log scale, but holds {values[i, j]:g}. Correct the value, "
                "leave the column out of LogScale, or use Unskewed, which takes any number."
            )
        out[:, self.columns] = logs = np.log(values)
        return out, -np.nansum(logs, axis=1)

    def inverse(self, values: Floats) -> Floats:
        return np.exp(values)


@dataclass(frozen=True, eq=False)
class Arcsinh(Rescaling):
    title = "an unskewed scale"

    origin: Floats
    unit: Floats

    @classmethod
    def fitted(cls, sample: Sample, columns: Ints) -> Self:
        """Each column gets, from a small grid, the origin and unit that make it most Gaussian within classes."""
        every = -(-len(sample) // 3000)
        rows, labels = sample.rows[:, columns], np.array(sample.labels[::every], np.int64)
        low, high = np.fmin.reduce(rows), np.fmax.reduce(rows)
        spread = (high - low) * np.nanstd((rows - low) / (high - low), axis=0)
        middle = np.fmax(median(rows[::every]), low)
        grid = [(middle, unit * spread) for unit in _MIDDLES]
        for end, side in ((low, -1), (high, 1)):
            grid += [(end + side * gap * spread, unit * spread) for gap, unit in _ENDS]
        candidates, misfit = np.array(grid), np.empty((len(grid), len(columns)))
        arcsinh_misfit(np.array(rows[::every].T, order="C"), labels, len(sample.classes), candidates, misfit)
        misfit[0] -= _CLEAR_GAIN
        return cls(columns, *candidates[misfit.round(6).argmin(axis=0), :, np.arange(len(columns))].T.copy())

    def forward(self, rows: Floats) -> tuple[Floats, Floats]:
        out, log_jacobian = np.array(rows.T, order="C"), np.zeros(len(rows))
        arcsinh_columns(out, self.columns, self.origin, self.unit, log_jacobian)
        return out.T, log_jacobian

    def inverse(self, values: Floats) -> Floats:
        return self.origin + self.unit * np.sinh(values)


class Rescaled(Warped):
    def __init__(self, family: Family | None = None, columns: Any = None) -> None:
        self.family = family
        self.columns = columns

    def _positions(self, sample: Sample) -> Ints:
        measured = np.array([column.levels is None for column in sample.columns])
        chosen = measured if self.columns is None else column_mask(self.columns, sample.columns, "columns")
        if (chosen & ~measured).any():
            name = sample.columns[np.argmax(chosen & ~measured)].name
            raise ValueError(f"Column {name!r} is a category, so it has no scale. Leave it out of columns.")
        return np.flatnonzero(chosen & varying(sample.rows))


class LogScale(Rescaled):
    """`family` (a Gaussian if None) models the logarithms of `columns` (all measurements if None)."""

    def warp(self, sample: Sample) -> Warp:
        columns = self._positions(sample)
        return Logarithm(columns, tuple(str(sample.columns[j].name) for j in columns))


class Unskewed(Rescaled):
    """As `LogScale`, with arcsinh((x − origin) / unit) fitted to each column, which takes any number.

    That is near a logarithm for a skewed column, and near a straight line for a symmetric one.
    """

    def warp(self, sample: Sample) -> Warp:
        return Arcsinh.fitted(sample, self._positions(sample))
