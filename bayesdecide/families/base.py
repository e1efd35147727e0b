"""The interface between a family of class-conditional densities and everything that uses one.

A `Family` is settings. Fitting it gives a `Fit`, the posterior, from which come `Draws`, values of the
parameters θ. Rows are float matrices in the user's units, with NaN for a missing cell. A fit is a
dataclass of arrays, plain values and other such dataclasses, which is what lets it be saved.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from ..arrays import Floats, Ints
from ..inputs.sample import Sample
from .typicality import LevelTable

if TYPE_CHECKING:
    import xarray as xr

# The number of separate estimates from which Monte Carlo error is judged.
BATCHES = 8
# Roughly the time that a unit of `Fit.width` stands for.
NANOSECONDS = 4


@dataclass(frozen=True)
class Sampling:
    """How to draw from a posterior."""

    sampler: str = "auto"
    draws: int = 500
    chains: int = 4
    seed: int = 0
    options: Mapping[str, Any] = field(default_factory=dict)  # For `pm.sample`.
    # A stack sets this: predict from so many states of a short run, and leave the long one to `trace`.
    brief: int | None = None

    @property
    def total(self) -> int:
        return self.chains * self.draws

    def rng(self, *purpose: int) -> np.random.Generator:
        """A stream that depends on the seed and on `purpose` alone."""
        return np.random.default_rng([self.seed, *purpose])

    def branch(self, *purpose: int) -> Self:
        """The same settings with an independent seed."""
        return replace(self, seed=int(self.rng(*purpose).integers(2**63)))


class Family(BaseEstimator, ABC):
    """A model of p(x | class, θ) for all classes at once, with its prior."""

    @abstractmethod
    def fit(self, sample: Sample, sampling: Sampling) -> "Fit":
        """The posterior given the sample. The family itself does not change."""

    @property
    def uses_pymc(self) -> bool:
        """Whether it, or a family within it, is fitted by PyMC whatever the sampler."""
        return any(family.uses_pymc for family in _families_within(self.get_params(deep=False)))


def _families_within(setting: Any) -> list[Family]:
    if isinstance(setting, Mapping | list | tuple):
        items = setting.values() if isinstance(setting, Mapping) else setting
        return [family for item in items for family in _families_within(item)]
    return [setting] if isinstance(setting, Family) else []


class Draws(ABC):
    """Values θ_1 … θ_S of a family's parameters."""

    @abstractmethod
    def log_density(self, rows: Floats) -> Floats:
        """log p(x | k, θ_s) over (draw, obs, label). Rows are (obs, feature), or (draw, obs, feature)."""

    @abstractmethod
    def simulate(self, labels: Ints, rng: np.random.Generator) -> Floats:
        """For each draw, a random row from each class in `labels`: (draw, obs, feature)."""

    def gaussians(self) -> tuple[Floats, Floats] | None:
        """Means (draw, label, d) and covariances (draw, label, d, d), if every class is one Gaussian.

        They may be on any scale that is one-to-one with the rows, since no error rate depends on that.
        """
        return None


@dataclass(frozen=True, eq=False)
class Member:
    """One model of a stack."""

    name: str
    weight: float
    family: Family
    fit: "Fit"


@dataclass(frozen=True, eq=False)
class HeldOut:
    """What a fit said about its training rows while it had not seen them, in the sample's order."""

    log_density: Floats  # (obs, label), up to a constant in each row.
    labels: Ints
    groups: Ints | None
    mcse: float  # The mean Monte Carlo error of a probability that they imply for the final fit.


@dataclass(frozen=True, eq=False)
class Fit(ABC):
    """A posterior over class-conditional densities.

    Methods that take rows are given one chunk at a time, from several threads at once. A row's result
    never depends on its neighbours, and a row with nothing measured has log density 0 in every class.
    """

    sampling: Sampling
    n_classes: int

    @property
    @abstractmethod
    def width(self) -> int:
        """Roughly how many numbers `log_density` handles for one row. It sets the size of chunks."""

    @property
    @abstractmethod
    def draw_size(self) -> int:
        """Roughly how many numbers one draw of θ holds."""

    @abstractmethod
    def log_density(self, rows: Floats) -> Floats:
        """The predictive, log E[p(x | k, θ)], over (obs, label)."""

    @abstractmethod
    def log_density_batches(self, rows: Floats) -> Floats:
        """`log_density` from each of `BATCHES` runs of draws, (batch, obs, label); one batch if exact."""

    @abstractmethod
    def log_density_draws(self, rows: Floats, log_prior: Floats, count: int) -> Floats:
        """log [p(x | k, θ_s) p(θ_s | D) / q(θ_s)] over (draw, obs, label), for `count` draws θ_s from q.

        Plain posterior draws have q = p(θ | D). With many features few of those suit a new row, so a fit
        may take q nearer to p(θ | D, x), for which `log_prior` (obs, label) is each row's class prior.
        Either way, the result can be used just as the log densities of plain draws would be.
        """

    @abstractmethod
    def draws(self, index: Ints) -> Draws:
        """The posterior draws at these positions among `sampling.total`, counted chain after chain."""

    @abstractmethod
    def simulate(self, labels: Ints, rng: np.random.Generator) -> Floats:
        """A row from the posterior predictive of each class in `labels`: (obs, feature)."""

    @abstractmethod
    def trace(self, sample: Sample | None) -> dict[str, "xr.Dataset"]:
        """ArviZ groups by name: `posterior`, any `sample_stats` and, given the sample, `log_likelihood`.

        The last has one variable, `x`, over (chain, draw, obs). The `label` dimension has no coordinate.
        """

    @abstractmethod
    def prior_trace(self, sample: Sample) -> dict[str, "xr.Dataset"]:
        """The groups `prior`, `log_prior`, and `prior_predictive` with `x` over (chain, draw, obs, feature)."""

    @abstractmethod
    def add_to_pymc(self, sample: Sample) -> None:
        """Add the priors and the likelihood to the PyMC model in context, which has the `label` coordinate."""

    @abstractmethod
    def describe(self) -> list[str]:
        """The model, then its priors, in plain sentences."""

    @abstractmethod
    def treatments(self) -> list[str]:
        """How each column is modelled, in a few words."""

    def log_density_and_typicality(self, rows: Floats) -> tuple[Floats, Floats]:
        density = self.log_density(rows)
        return density, self.typicality(rows, density)

    def typicality(self, rows: Floats, log_density: Floats) -> Floats:
        """The chance that a member of each class has a lower predictive density: (obs, label)."""
        chance = self._levels.chance_below(log_density)
        chance[np.isnan(rows).all(axis=1)] = 1.0
        return chance

    @cached_property
    def _levels(self) -> LevelTable:
        return self._simulated_levels()

    def _simulated_levels(self) -> LevelTable:
        size = 4000 if self.sampling.brief is None else 200
        rng = self.sampling.rng(1)
        own = [self._class_log_density(self.simulate(np.full(size, k), rng), k) for k in range(self.n_classes)]
        return LevelTable.from_replicates(own)

    def _class_log_density(self, rows: Floats, label: int) -> Floats:
        return self.log_density(rows)[:, label]

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out what is cached."""
        return {entry.name: getattr(self, entry.name) for entry in fields(self)}

    def for_group(self, group: Any) -> Self:
        """The fit for rows of one named group. Most families treat all groups alike."""
        return self

    @property
    def members(self) -> tuple[Member, ...]:
        """The models of a stack, heaviest first. Any other fit has none."""
        return ()

    @property
    def held_out(self) -> HeldOut | None:
        """Cross-validated results, if fitting produced them."""
        return None
