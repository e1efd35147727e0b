"""Measurements on another scale. Densities carry the Jacobian, so they stay in the user's units."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from ...arrays import Floats, Ints
from ...components.scales import median, varying
from ...core.columns import column_mask
from ...core.family import Family
from ...core.posterior import Posterior
from ...core.treatment import Scale, Treatment
from ...core.warped import Warp
from ...inputs.rows import Rows
from ...inputs.sample import Sample
from ...kernels.warping import arcsinh_columns, arcsinh_misfit
from ...records import saved
from .base import Warped

_MOST_ROWS = 3000  # On which a scale is chosen.
# Candidates for `Unskewed`, in standard deviations: (distance of the origin beyond an end, unit) for skewed
# columns, and units about the median for long-tailed ones. The first of those is as good as straight.
_ENDS = ((0.0, 0.15), (0.0, 0.5), (0.3, 0.15), (1.0, 0.15), (3.0, 0.15))
_MIDDLES = (30.0, 1.0, 0.3)
# The log likelihood by which a curve must beat the straight line.
_CLEAR_GAIN = 2.0


@dataclass(frozen=True, eq=False)
class Rescaling(Warp):
    """An increasing function of each of some columns. It moves a bound, whose chance needs no Jacobian."""

    scale: ClassVar[Scale]

    columns: Ints

    @abstractmethod
    def rescale(self, values: Floats) -> tuple[Floats, Floats]:
        """Whole rows on the new scale, and their log Jacobians."""

    @abstractmethod
    def inverse(self, values: Floats) -> Floats: ...

    def forward(self, rows: Rows) -> tuple[Rows, Floats]:
        values, log_jacobian = self.rescale(rows.values)
        if rows.lower is None:
            return Rows(values), log_jacobian
        limits = (
            np.where(np.isinf(at), at, self.rescale(np.where(np.isinf(at), np.nan, at))[0]) for at in self._limits(rows)
        )
        return Rows(values, *limits), log_jacobian

    def backward(self, values: Floats, rng: np.random.Generator) -> Floats:
        out = values.copy()
        out[:, self.columns] = self.inverse(values[:, self.columns].clip(-600, 600))
        return out

    def treatments(self, inner: Posterior, n_columns: int) -> list[Treatment]:
        out = inner.treatments(n_columns)
        for j in self.columns:
            out[j] = out[j]._replace(scale=self.scale)
        return out

    def _limits(self, rows: Rows) -> tuple[Floats, Floats]:
        return rows.limits


@saved("logarithm", "columns names")
@dataclass(frozen=True, eq=False)
class Logarithm(Rescaling):
    scale = "log"

    names: tuple[str, ...]

    def rescale(self, values: Floats) -> tuple[Floats, Floats]:
        out, own = values.copy(), values[:, self.columns]
        if (wrong := own <= 0).any():
            i, j = np.argwhere(wrong)[0]
            raise ValueError(
                f"Column {self.names[j]!r} is on the log scale, but holds {own[i, j]:g}. Correct the value, "
                "leave the column out of LogScale, or use Unskewed, which takes any number."
            )
        out[:, self.columns] = logs = np.log(own)
        return out, -np.nansum(logs, axis=1)

    def inverse(self, values: Floats) -> Floats:
        return np.exp(values)

    def _limits(self, rows: Rows) -> tuple[Floats, Floats]:
        """A lower limit of 0 is no limit."""
        lower, upper = rows.limits
        return np.where((lower <= 0) & np.isin(np.arange(rows.width), self.columns), -np.inf, lower), upper


@saved("arcsinh", "columns origin unit")
@dataclass(frozen=True, eq=False)
class Arcsinh(Rescaling):
    scale = "unskewed"

    origin: Floats
    unit: Floats

    @classmethod
    def fitted(cls, sample: Sample, columns: Ints) -> Self:
        """Each column gets, from a small grid, the origin and unit that make it most Gaussian within classes."""
        every = math.ceil(len(sample) / _MOST_ROWS)
        rows, labels = sample.rows.filled[:, columns], np.array(sample.labels[::every], np.int64)
        low, high = np.fmin.reduce(rows), np.fmax.reduce(rows)
        spread = (high - low) * np.nanstd((rows - low) / (high - low), axis=0)
        middle = np.fmax(median(rows[::every]), low)
        grid = [(middle, unit * spread) for unit in _MIDDLES]
        for end, side in ((low, -1), (high, 1)):
            grid += [(end + side * gap * spread, unit * spread) for gap, unit in _ENDS]
        candidates, misfit = np.array(grid), np.empty((len(grid), len(columns)))
        exact = np.array(sample.rows.values[::every, columns].T, order="C")  # A heap of equal limits has no density.
        arcsinh_misfit(exact, labels, len(sample.classes), candidates, misfit)
        misfit[0] -= _CLEAR_GAIN
        return cls(
            columns, *candidates[np.nan_to_num(misfit).round(6).argmin(axis=0), :, np.arange(len(columns))].T.copy()
        )

    def rescale(self, values: Floats) -> tuple[Floats, Floats]:
        out, log_jacobian = np.array(values.T, order="C"), np.zeros(len(values))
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
        return np.flatnonzero(chosen & varying(sample.rows.filled))


@saved("LogScale", "family columns")
class LogScale(Rescaled):
    """`family` (a Gaussian if None) models the logarithms of `columns` (all measurements if None)."""

    def warp(self, sample: Sample) -> Warp:
        columns = self._positions(sample)
        return Logarithm(columns, tuple(str(sample.columns[j].name) for j in columns))


@saved("Unskewed", "family columns")
class Unskewed(Rescaled):
    """As `LogScale`, with arcsinh((x − origin) / unit) fitted to each column, which takes any number.

    That is near a logarithm for a skewed column, and near a straight line for a symmetric one.
    """

    def warp(self, sample: Sample) -> Warp:
        return Arcsinh.fitted(sample, self._positions(sample))
