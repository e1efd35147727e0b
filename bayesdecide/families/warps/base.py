"""A family fitted to transformed rows. The transformation is set from the training rows, then held fixed."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import clone

from ...arrays import Floats, Ints
from ...inputs.sample import Column, Sample
from ..base import Draws, Family, Fit, HeldOut, Member, Sampling
from ..standard import Gaussian

if TYPE_CHECKING:
    import xarray as xr


class Warp(ABC):
    @abstractmethod
    def forward(self, rows: Floats) -> tuple[Floats, Floats]:
        """The transformed rows, and for each the log density that it adds in every class: a Jacobian, say."""

    @abstractmethod
    def backward(self, rows: Floats, rng: np.random.Generator) -> Floats:
        """Rows in the user's terms, from simulated ones."""

    @abstractmethod
    def treatments(self, inner: list[str]) -> list[str]:
        """`Fit.treatments`, given those of the transformed columns."""

    def new_columns(self, columns: tuple[Column, ...]) -> tuple[Column, ...]:
        return columns

    def typicality(self, rows: Floats, inner: Floats) -> Floats:
        return inner

    def apply(self, rows: Floats) -> tuple[Floats, Floats]:
        """`forward` with any leading dimensions. What the rows add gets a last axis of length 1."""
        warped, added = self.forward(rows.reshape(-1, rows.shape[-1]))
        return warped.reshape(*rows.shape[:-1], warped.shape[1]), added.reshape(*rows.shape[:-1], 1)

    def undo(self, rows: Floats, rng: np.random.Generator) -> Floats:
        restored = self.backward(rows.reshape(-1, rows.shape[-1]), rng)
        return restored.reshape(*rows.shape[:-1], restored.shape[1])

    def sample(self, sample: Sample) -> Sample:
        return replace(sample, rows=self.forward(sample.rows)[0], columns=self.new_columns(sample.columns))


class Warped(Family):
    family: Family | None

    @abstractmethod
    def warp(self, sample: Sample) -> Warp: ...

    def fit(self, sample: Sample, sampling: Sampling) -> Fit:
        warp = self.warp(sample)
        inner = (self.family or Gaussian()).fit(warp.sample(sample), sampling)
        return WarpedFit(inner.sampling, inner.n_classes, warp, inner, self)


@dataclass(frozen=True, eq=False)
class WarpedDraws(Draws):
    warp: Warp
    inner: Draws

    def log_density(self, rows: Floats) -> Floats:
        warped, added = self.warp.apply(rows)
        return self.inner.log_density(warped) + added

    def simulate(self, labels: Ints, rng: np.random.Generator) -> Floats:
        return self.warp.undo(self.inner.simulate(labels, rng), rng)

    def gaussians(self) -> tuple[Floats, Floats] | None:
        return self.inner.gaussians()


@dataclass(frozen=True, eq=False)
class WarpedFit(Fit):
    warp: Warp
    inner: Fit
    family: Warped

    @property
    def width(self) -> int:
        return self.inner.width + 20

    @property
    def draw_size(self) -> int:
        return self.inner.draw_size

    def log_density(self, rows: Floats) -> Floats:
        warped, added = self.warp.apply(rows)
        return self.inner.log_density(warped) + added

    def log_density_batches(self, rows: Floats) -> Floats:
        warped, added = self.warp.apply(rows)
        return self.inner.log_density_batches(warped) + added

    def log_density_draws(self, rows: Floats, log_prior: Floats, count: int) -> Floats:
        warped, added = self.warp.apply(rows)
        return self.inner.log_density_draws(warped, log_prior, count) + added

    def log_density_and_typicality(self, rows: Floats) -> tuple[Floats, Floats]:
        warped, added = self.warp.apply(rows)
        density, typical = self.inner.log_density_and_typicality(warped)
        return density + added, self.warp.typicality(rows, typical)

    def draws(self, index: Ints) -> Draws:
        return WarpedDraws(self.warp, self.inner.draws(index))

    def simulate(self, labels: Ints, rng: np.random.Generator) -> Floats:
        return self.warp.undo(self.inner.simulate(labels, rng), rng)

    def trace(self, sample: Sample | None) -> dict[str, "xr.Dataset"]:
        groups = self.inner.trace(sample and self.warp.sample(sample))
        if sample is not None and "log_likelihood" in groups:
            groups["log_likelihood"] = groups["log_likelihood"] + self.warp.apply(sample.rows)[1][:, 0]
        groups["posterior"].attrs["transformed_by"] = type(self.family).__name__
        return groups

    def prior_trace(self, sample: Sample) -> dict[str, "xr.Dataset"]:
        groups = self.inner.prior_trace(self.warp.sample(sample))
        rows = groups["prior_predictive"]["x"]
        restored = (rows.dims, self.warp.undo(rows.values, self.sampling.rng(50)))
        groups["prior_predictive"] = groups["prior_predictive"].drop_dims("feature").assign(x=restored)
        return groups

    def add_to_pymc(self, sample: Sample) -> None:
        self.inner.add_to_pymc(self.warp.sample(sample))

    def describe(self) -> list[str]:
        return self.inner.describe()

    def treatments(self) -> list[str]:
        return self.warp.treatments(self.inner.treatments())

    def for_group(self, group: Any) -> Self:
        inner = self.inner.for_group(group)
        return self if inner is self.inner else replace(self, inner=inner)

    @property
    def members(self) -> tuple[Member, ...]:
        def warped(member: Member) -> Member:
            family = clone(self.family).set_params(family=member.family)
            fit = replace(self, sampling=member.fit.sampling, inner=member.fit, family=family)
            return replace(member, family=family, fit=fit)

        return tuple(map(warped, self.inner.members))

    @property
    def held_out(self) -> HeldOut | None:
        return self.inner.held_out
