"""What predicts: all that a classifier needs of its class densities."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

import numpy as np

from ..arrays import Floats, Ints
from ..inputs.rows import Rows
from .sampling import Sampling
from .treatment import Treatment

# The number of separate estimates from which Monte Carlo error is judged.
BATCHES = 8


class Scores(NamedTuple):
    """Both over (obs, label)."""

    log_density: Floats
    typicality: Floats  # The chance that a member of the class has a lower predictive density. NaN if unknown.


@dataclass(frozen=True, eq=False)
class Predictor(ABC):
    """Methods that take rows are given one chunk at a time, from several threads at once.

    A row's result never depends on its neighbours, and a row with nothing measured has log density 0 in every class.
    """

    sampling: Sampling
    n_classes: int

    @abstractmethod
    def log_density(self, rows: Rows) -> Floats:
        """The predictive, log E[p(x | k, θ)], over (obs, label). A bounded cell gives its probability."""

    @abstractmethod
    def log_density_batches(self, rows: Rows) -> Floats:
        """`log_density` from each of `BATCHES` runs of draws, (batch, obs, label); one batch if it is exact."""

    @abstractmethod
    def log_density_draws(self, rows: Rows, log_prior: Floats, count: int) -> Floats:
        """log [p(x | k, θ_s) p(θ_s | D) / q(θ_s)] over (draw, obs, label), for `count` draws θ_s from q.

        Plain posterior draws have q = p(θ | D). With many features few of those suit a new row, so q may be
        nearer to p(θ | D, x), for which `log_prior` (obs, label) is each row's class prior. Either way, the
        result can be used just as the log densities of plain draws would be.
        """

    @abstractmethod
    def score(self, rows: Rows) -> Scores:
        """The predictive with its typicality."""

    @abstractmethod
    def simulate(self, labels: Ints, rng: np.random.Generator) -> Floats:
        """A row from the predictive of each class in `labels`: (obs, feature)."""

    @property
    @abstractmethod
    def width(self) -> int:
        """Roughly how many numbers `log_density` handles for one row. It sets the size of chunks."""

    @property
    def interval_draws(self) -> int:
        """The draws behind a credible interval."""
        return self.sampling.total

    def describe(self) -> list[str]:
        """The model, then its priors, in plain sentences."""
        return [f"The model is a {type(self).__name__}."]

    def treatments(self, n_columns: int) -> list[Treatment]:
        return [Treatment("other")] * n_columns

    def for_group(self, group: Any) -> Self:
        """For the rows of one named group. Most families treat all groups alike."""
        return self

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out what is cached."""
        return {entry.name: getattr(self, entry.name) for entry in fields(self)}
