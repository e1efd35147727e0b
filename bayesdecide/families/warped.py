"""A family applied to transformed measurements. Densities carry the Jacobian, so they stay in the user's units."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..arrays import Floats, Ints
from ..inputs.sample import Sample
from ..kernels.warping import arcsinh_columns
from .base import Draws, Family, Fit, HeldOut, Member, Sampling
from .columns import column_mask
from .components.scales import varying
from .standard import Gaussian

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, eq=False)
class Warp(ABC):
    """An increasing function of some columns."""

    columns: Ints
    names: tuple[str, ...]

    @abstractmethod
    def forward(self, values: Floats) -> tuple[Floats, Floats]:
        """The transformed columns, and for each row the log Jacobian of the cells that it has."""

    @abstractmethod
    def backward(self, values: Floats) -> Floats: ...

    @property
    @abstractmethod
    def title(self) -> str: ...

    def apply(self, rows: Floats) -> tuple[Floats, Floats]:
        """Whole rows, and their log Jacobians with a last axis of length 1."""
        out = rows.copy()
        out[..., self.columns], log_jacobian = self.forward(rows[..., self.columns])
        return out, log_jacobian[..., None]

    def undo(self, rows: Floats) -> Floats:
        out = rows.copy()
        out[..., self.columns] = self.backward(rows[..., self.columns].clip(-600, 600))
        return out

    def sample(self, sample: Sample) -> Sample:
        return replace(sample, rows=self.apply(sample.rows)[0])


@dataclass(frozen=True, eq=False)
class Logarithm(Warp):
    title = "the log scale"

    def forward(self, values: Floats) -> tuple[Floats, Floats]:
        if (wrong := values <= 0).any():
            where = tuple(np.argwhere(wrong)[0])
            raise ValueError(
                f"Column {self.names[where[-1]]!r} is on the log scale, but holds {values[where]:g}. Correct the "
                "value, leave the column out of LogScale, or use Unskewed, which takes any number."
            )
        logs = np.log(values)
        return logs, -np.nansum(logs, axis=-1)

    def backward(self, values: Floats) -> Floats:
        return np.exp(values)


@dataclass(frozen=True, eq=False)
class Arcsinh(Warp):
    title = "an unskewed scale"

    origin: Floats
    unit: Floats

    @classmethod
    def fitted(cls, sample: Sample, columns: Ints, names: tuple[str, ...]) -> Self:
        """Each column gets, from a small grid, the origin and unit that make it most Gaussian within classes."""
        every = -(-len(sample) // 2000)
        rows, own = sample.rows[::every, columns], np.eye(len(sample.classes))[sample.labels[::every]]
        rows = np.where(varying(rows), rows, np.linspace(*_range(sample.rows[:, columns]), len(rows)))
        (low, high), seen = _range(rows), ~np.isnan(rows)
        spread = (high - low) * np.nanstd((rows - low) / (high - low), axis=0)
        middle = np.nanmedian(rows, axis=0) if not seen.all() else np.median(rows, axis=0)
        grid = [(middle, 30 * spread)]
        grid += [(end + side * gap * spread, unit * spread) for end, side in ((low, -1), (high, 1)) for gap, unit in _ENDS]
        grid += [(middle, unit * spread) for unit in _MIDDLES]
        counts, scores = own.T @ seen, []
        for origin, unit in grid:
            z = np.nan_to_num((rows - origin) / unit)
            warped = np.arcsinh(z)
            residuals = (warped - own @ (own.T @ warped / np.maximum(counts, 1))) * seen
            scatter = (residuals**2).sum(axis=0) * (unit / spread) ** 2
            scores.append(-seen.sum(axis=0) * np.log(scatter + 1e-12) - np.log1p(z * z).sum(axis=0))
        scores[0] = scores[0] + 4  # Nearly straight, unless the evidence is clear.
        origin, unit = np.array(grid)[np.argmax(scores, axis=0), :, np.arange(len(columns))].T.copy()
        return cls(columns, names, origin, unit)

    def forward(self, values: Floats) -> tuple[Floats, Floats]:
        flat = np.array(values.reshape(np.prod(values.shape[:-1]), -1) if values.size else values, order="C")
        log_jacobian = np.zeros(values.shape[:-1])
        if values.size:
            arcsinh_columns(flat, self.origin, self.unit, log_jacobian.reshape(-1))
        return flat.reshape(values.shape), log_jacobian

    def backward(self, values: Floats) -> Floats:
        return self.origin + self.unit * np.sinh(values)


# Candidates, in standard deviations: (distance of the origin beyond an end, unit), and units about the median.
_ENDS = ((0.0, 0.15), (0.0, 0.5), (0.3, 0.15), (1.0, 0.15), (3.0, 0.15))
_MIDDLES = (0.3, 1.0)


def _range(rows: Floats) -> tuple[Floats, Floats]:
    return np.fmin.reduce(rows), np.fmax.reduce(rows)


class Warped(Family):
    def __init__(self, family: Family | None = None, columns: Any = None) -> None:
        self.family = family
        self.columns = columns

    @abstractmethod
    def warp(self, sample: Sample, columns: Ints, names: tuple[str, ...]) -> Warp: ...

    def fit(self, sample: Sample, sampling: Sampling) -> Fit:
        measured = np.array([column.levels is None for column in sample.columns])
        chosen = measured if self.columns is None else column_mask(self.columns, sample.columns, "columns")
        if (chosen & ~measured).any():
            name = sample.columns[np.argmax(chosen & ~measured)].name
            raise ValueError(f"Column {name!r} is a category, so it has no scale to change. Leave it out of columns.")
        columns = np.flatnonzero(chosen & varying(sample.rows))
        warp = self.warp(sample, columns, tuple(str(sample.columns[j].name) for j in columns))
        inner = (self.family or Gaussian()).fit(warp.sample(sample), sampling)
        return WarpedFit(inner.sampling, inner.n_classes, warp, inner, self)


class LogScale(Warped):
    """`family` (a Gaussian if None) models the logarithms of `columns` (all measurements if None)."""

    def warp(self, sample: Sample, columns: Ints, names: tuple[str, ...]) -> Warp:
        return Logarithm(columns, names)


class Unskewed(Warped):
    """As `LogScale`, with arcsinh((x − origin) / unit) fitted to each column, which takes any number.

    It is near a logarithm for a skewed column and near a straight line for a symmetric one. Like the scale of
    the priors, it is set from the training rows and then held fixed.
    """

    def warp(self, sample: Sample, columns: Ints, names: tuple[str, ...]) -> Warp:
        return Arcsinh.fitted(sample, columns, names)


@dataclass(frozen=True, eq=False)
class WarpedDraws(Draws):
    warp: Warp
    inner: Draws

    def log_density(self, rows: Floats) -> Floats:
        warped, log_jacobian = self.warp.apply(rows)
        return self.inner.log_density(warped) + log_jacobian

    def simulate(self, labels: Ints, rng: np.random.Generator) -> Floats:
        return self.warp.undo(self.inner.simulate(labels, rng))

    def gaussians(self) -> tuple[Floats, Floats] | None:
        return self.inner.gaussians()


@dataclass(frozen=True, eq=False)
class WarpedFit(Fit):
    warp: Warp
    inner: Fit
    family: Warped

    @property
    def width(self) -> int:
        return self.inner.width + 3 * len(self.warp.columns)

    @property
    def draw_size(self) -> int:
        return self.inner.draw_size

    def log_density(self, rows: Floats) -> Floats:
        warped, log_jacobian = self.warp.apply(rows)
        return self.inner.log_density(warped) + log_jacobian

    def log_density_batches(self, rows: Floats) -> Floats:
        warped, log_jacobian = self.warp.apply(rows)
        return self.inner.log_density_batches(warped) + log_jacobian

    def log_density_draws(self, rows: Floats, log_prior: Floats, count: int) -> Floats:
        warped, log_jacobian = self.warp.apply(rows)
        return self.inner.log_density_draws(warped, log_prior, count) + log_jacobian

    def log_density_and_typicality(self, rows: Floats) -> tuple[Floats, Floats]:
        warped, log_jacobian = self.warp.apply(rows)
        density, typical = self.inner.log_density_and_typicality(warped)
        return density + log_jacobian, typical

    def draws(self, index: Ints) -> Draws:
        return WarpedDraws(self.warp, self.inner.draws(index))

    def simulate(self, labels: Ints, rng: np.random.Generator) -> Floats:
        return self.warp.undo(self.inner.simulate(labels, rng))

    def trace(self, sample: Sample | None) -> dict[str, "xr.Dataset"]:
        groups = self.inner.trace(sample and self.warp.sample(sample))
        if sample is not None and "log_likelihood" in groups:
            groups["log_likelihood"] = groups["log_likelihood"] + self.warp.apply(sample.rows)[1][:, 0]
        groups["posterior"].attrs["scale"] = f"On {self.warp.title}: {', '.join(self.warp.names)}"
        return groups

    def prior_trace(self, sample: Sample) -> dict[str, "xr.Dataset"]:
        groups = self.inner.prior_trace(self.warp.sample(sample))
        rows = groups["prior_predictive"]["x"]
        groups["prior_predictive"]["x"] = rows.copy(data=self.warp.undo(rows.values))
        return groups

    def add_to_pymc(self, sample: Sample) -> None:
        self.inner.add_to_pymc(self.warp.sample(sample))

    def describe(self) -> list[str]:
        return self.inner.describe()

    def treatments(self) -> list[str]:
        warped = set(self.warp.columns.tolist())
        return [f"{how}, on {self.warp.title}" if j in warped else how for j, how in enumerate(self.inner.treatments())]

    def for_group(self, group: Any) -> Self:
        inner = self.inner.for_group(group)
        return self if inner is self.inner else replace(self, inner=inner)

    @property
    def members(self) -> tuple[Member, ...]:
        def warped(member: Member) -> Member:
            family = type(self.family)(member.family, self.family.columns)
            fit = replace(self, sampling=member.fit.sampling, inner=member.fit, family=family)
            return replace(member, family=family, fit=fit)

        return tuple(map(warped, self.inner.members))

    @property
    def held_out(self) -> HeldOut | None:
        return self.inner.held_out
