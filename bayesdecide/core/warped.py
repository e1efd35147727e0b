"""A posterior fitted to transformed rows. The transformation is set from the training rows, then held fixed."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from ..inputs.rows import Rows
from ..inputs.sample import Column, Sample
from ..records import saved
from .draws import Draws, Variables
from .family import Family
from .posterior import Posterior
from .predictor import Scores
from .sampling import Sampling, Stream
from .traces import Groups
from .treatment import Treatment
from .wrapper import Wrapper


class Warp(ABC):
    @abstractmethod
    def forward(self, rows: Rows) -> tuple[Rows, Floats]:
        """The transformed rows, and for each the log density that it adds in every class: a Jacobian, say."""

    @abstractmethod
    def backward(self, values: Floats, rng: np.random.Generator) -> Floats:
        """Rows in the user's terms, from simulated ones."""

    def treatments(self, inner: Posterior, n_columns: int) -> list[Treatment]:
        """`Predictor.treatments`, given the posterior of the transformed columns."""
        return inner.treatments(n_columns)

    def new_columns(self, columns: tuple[Column, ...]) -> tuple[Column, ...]:
        return columns

    def typicality(self, rows: Rows, inner: Floats) -> Floats:
        return inner

    def fit(self, family: Family, sample: Sample, sampling: Sampling) -> "WarpedPosterior":
        inner = family.fit(self.sample(sample), sampling)
        return WarpedPosterior(inner.sampling, inner.n_classes, inner, self)

    def apply(self, rows: Rows) -> tuple[Rows, Floats]:
        """`forward` with any leading dimension. What the rows add gets a last axis of length 1."""
        if rows.values.ndim == 2:
            warped, added = self.forward(rows)
            return warped, added[:, None]
        warped, added = self.forward(rows.reshaped(-1))
        return warped.reshaped(*rows.values.shape[:-1]), added.reshape(*rows.values.shape[:-1], 1)

    def undo(self, values: Floats, rng: np.random.Generator) -> Floats:
        restored = self.backward(values.reshape(-1, values.shape[-1]), rng)
        return restored.reshape(*values.shape[:-1], restored.shape[1])

    def sample(self, sample: Sample) -> Sample:
        return sample.changed(lambda rows: self.forward(rows)[0], self.new_columns(sample.columns))


@dataclass(frozen=True, eq=False)
class WarpedDraws(Draws):
    warp: Warp
    inner: Draws

    def log_density(self, rows: Rows) -> Floats:
        warped, added = self.warp.apply(rows)
        return self.inner.log_density(warped) + added

    def simulate(self, labels: Ints, rng: np.random.Generator) -> Floats:
        return self.warp.undo(self.inner.simulate(labels, rng), rng)

    def variables(self) -> Variables:
        return self.inner.variables()

    def gaussians(self) -> tuple[Floats, Floats] | None:
        return self.inner.gaussians()


@saved("warped posterior", "sampling n_classes inner warp")
@dataclass(frozen=True, eq=False)
class WarpedPosterior(Wrapper):
    warp: Warp

    def draws(self, index: Ints) -> Draws:
        return WarpedDraws(self.warp, self.inner.draws(index))

    def add_to_pymc(self, sample: Sample) -> None:
        self.inner.add_to_pymc(self.warp.sample(sample))

    @property
    def width(self) -> int:
        return self.inner.width + 20

    def log_density(self, rows: Rows) -> Floats:
        warped, added = self.warp.apply(rows)
        return self.inner.log_density(warped) + added

    def log_density_batches(self, rows: Rows) -> Floats:
        warped, added = self.warp.apply(rows)
        return self.inner.log_density_batches(warped) + added

    def log_density_draws(self, rows: Rows, log_prior: Floats, count: int) -> Floats:
        warped, added = self.warp.apply(rows)
        return self.inner.log_density_draws(warped, log_prior, count) + added

    def score(self, rows: Rows) -> Scores:
        warped, added = self.warp.apply(rows)
        density, typicality = self.inner.score(warped)
        return Scores(density + added, self.warp.typicality(rows, typicality))

    def simulate(self, labels: Ints, rng: np.random.Generator) -> Floats:
        return self.warp.undo(self.inner.simulate(labels, rng), rng)

    def trace(self, sample: Sample | None, per_chain: int | None = None) -> Groups:
        groups = self.inner.trace(sample and self.warp.sample(sample), per_chain)
        if sample is not None and "log_likelihood" in groups:
            groups["log_likelihood"] = groups["log_likelihood"] + self.warp.forward(sample.rows)[1]
        return groups

    def prior_trace(self, sample: Sample) -> Groups:
        groups = self.inner.prior_trace(self.warp.sample(sample))
        rows = groups["prior_predictive"]["x"]
        restored = (rows.dims, self.warp.undo(rows.values, self.sampling.rng(Stream.UNWARPING)))
        groups["prior_predictive"] = groups["prior_predictive"].drop_dims("feature").assign(x=restored)
        return groups

    def treatments(self, n_columns: int) -> list[Treatment]:
        return self.warp.treatments(self.inner, n_columns)
