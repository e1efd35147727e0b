"""Gaussian and Student-t densities that have no correlations."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ...arrays import Floats, Ints
from ...inputs.rows import Rows
from ...kernels.cells import Axes, add_axes
from ...kernels.tiles import Frame
from .base import Densities, add_bounded_cells, take
from .ellipsoids import Ellipsoids
from .tails import log_t_constant, log_t_mass, surprise_moments


@dataclass(frozen=True, eq=False)
class Cells(Densities):
    """A Gaussian or Student-t for each cell."""

    frame: Frame
    axes: Axes

    @classmethod
    def of(cls, frame: Frame, mean: Floats, precision: Floats, dof: Floats) -> Self:
        """From arrays over (term, feature). A cell is ∝ (1 + precision (x − mean)²)^(−(dof + 1)/2)."""
        constant = np.log(precision) / 2 - np.log(frame.scale) + cls._log_constant(dof)
        return cls(frame, Axes(np.array(mean), np.sqrt(precision), np.array(dof), constant))

    def take(self, terms: Ints | slice) -> Self:
        return replace(self, axes=take(self.axes, terms))

    def add_log_density(self, rows: Rows, out: Floats) -> None:
        add_axes(rows.values, self.frame, self.axes, False, out)
        if rows.lower is not None:
            add_bounded_cells(rows.select(self.frame.columns), self._log_mass, out)

    def simulate(self, terms: Ints, rng: np.random.Generator, out: Floats) -> None:
        own = take(self.axes, terms)
        noise = rng.standard_normal(own.mean.shape) / own.factor
        if np.isfinite(own.dof).all():
            noise /= np.sqrt(rng.chisquare(self._independent(own.dof)))
        out[:, self.frame.columns] = self.frame.centre + self.frame.scale * (own.mean + noise)

    def level_moments(self, values: Floats) -> tuple[Floats, Floats]:
        seen, (mean, variance) = self._seen(values), surprise_moments(self.axes.dof, 1)
        return (self.axes.constant - mean) @ seen, variance @ seen

    @staticmethod
    def _log_constant(dof: Floats) -> Floats | float:
        return -np.log(2 * np.pi) / 2 if np.isinf(dof).all() else log_t_constant(dof, 1)

    def _independent(self, dof: Floats) -> Floats:
        """One entry for each tail weight that a row has."""
        return dof

    def _seen(self, values: Floats) -> Floats:
        return (~np.isnan(values[:, self.frame.columns])).T.astype(np.float64)

    def _log_mass(self, j: int, lower: Floats, upper: Floats) -> Floats:
        mean, factor, dof = (array[:, j, None] for array in (self.axes.mean, self.axes.factor, self.axes.dof))
        factor = factor * np.sqrt(np.where(np.isinf(dof), 1, dof))
        low, high = (((limit - self.frame.centre[j]) / self.frame.scale[j] - mean) * factor for limit in (lower, upper))
        return log_t_mass(low, high, dof)


@dataclass(frozen=True, eq=False)
class Spheres(Cells):
    """One Student-t over all the cells, which share a tail weight."""

    part: tuple[int, int] = (0, 1)  # The arguments of `batch`.

    def add_log_density(self, rows: Rows, out: Floats) -> None:
        if rows.has_bounds:
            self._ellipsoids.batch(*self.part).add_log_density(rows, out)
        else:
            add_axes(rows.values, self.frame, self.axes, True, out)

    def level_moments(self, values: Floats) -> tuple[Floats, Floats]:
        seen, dof = self._seen(values), self._independent(self.axes.dof)
        mean, variance = surprise_moments(dof, seen.sum(axis=0))
        return self.axes.constant @ seen + log_t_constant(dof, seen.sum(axis=0)) - mean, variance

    def batch(self, position: int, count: int) -> Self:
        return replace(self, part=(position, count))

    @staticmethod
    def _log_constant(dof: Floats) -> float:
        return 0.0  # It depends on the number of cells that a row has.

    def _independent(self, dof: Floats) -> Floats:
        return dof[:, :1]

    @cached_property
    def _ellipsoids(self) -> Ellipsoids:
        terms, d = self.axes.mean.shape
        whitener = (self.axes.factor[:, None] * np.eye(d))[None]
        return Ellipsoids.of(self.frame, whitener, self.axes.mean[None], np.ones((1, terms)), self.axes.dof[None, :, 0])
