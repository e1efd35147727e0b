"""The interface of one kind of column within a component."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...inputs.sample import Sample
from ...kernels.tiles import sum_terms

# A variable of the trace: its dimensions after `draw`, and its values.
type Variables = dict[str, tuple[tuple[str, ...], Floats]]


class Densities(ABC):
    """One density over a block's columns for each *term*: a component in one state or one draw."""

    @abstractmethod
    def take(self, terms: Ints | slice) -> Self: ...

    @abstractmethod
    def add_log_density(self, rows: Floats, out: Floats) -> None:
        """Add to `out`, which is (term, obs)."""

    @abstractmethod
    def simulate(self, terms: Ints, rng: np.random.Generator, out: Floats) -> None:
        """Fill this block's columns of `out`, each row from its own term."""

    @abstractmethod
    def level_moments(self, rows: Floats) -> tuple[Floats, Floats]:
        """The mean and variance, over (term, obs), of the log density of a random row with the same holes."""

    def log_sum(self, rows: Floats, extra: Floats | None, log_weight: Floats, target: Ints, out: Floats) -> None:
        """out[r] = log Σ exp(log density + extra + log_weight) over the terms whose target is r."""
        terms = np.zeros((len(target), len(rows))) if extra is None else extra
        self.add_log_density(rows, terms)
        if len(target) == len(out):
            np.add(terms, log_weight[:, None], out=out)
        else:
            sum_terms(terms[None], log_weight, target, out[None])


class Graph(NamedTuple):
    """A block within a PyMC model."""

    log_density: Callable[[], Any]  # Builds the tensor over (obs, component of the row's class).
    observe: Callable[[], None] | None  # Adds ordinary observed variables instead, if one component allows it.


@dataclass(frozen=True, eq=False)
class Block(ABC):
    """The prior of some columns. States and draws are named tuples of arrays with that as their first axis."""

    part: ClassVar[int]  # Its place among the parts of the Gibbs sweep.
    reads_every_value: ClassVar[bool] = True  # Whether only NaN counts as missing.

    columns: Ints  # Positions in the table.
    names: tuple[str, ...]
    n_classes: int
    per_class: int  # Components.

    @property
    def components(self) -> int:
        return self.n_classes * self.per_class

    @property
    @abstractmethod
    def size(self) -> int:
        """Roughly how many numbers one state holds."""

    @property
    def term_cost(self) -> float:
        """Roughly the nanoseconds that one term takes on one row."""
        return len(self.columns) / 2

    @abstractmethod
    def exact(self, sample: Sample) -> Any | None:
        """With one component a class, the single state that is the posterior; None if anything is latent."""

    @abstractmethod
    def chain(self, sample: Sample, rng: np.random.Generator) -> Any:
        """The start of a Gibbs chain, for rows sorted by class."""

    @abstractmethod
    def blank_states(self, count: int) -> Any:
        """Room for the sweep to write in."""

    @abstractmethod
    def prior_states(self, count: int, rng: np.random.Generator) -> Any:
        """States without data, their hyperparameters drawn from the prior."""

    @abstractmethod
    def predictive(self, states: Any) -> Densities:
        """With the parameters integrated out, for every state and component."""

    @abstractmethod
    def draw(self, states: Any, which: Ints, rng: np.random.Generator) -> Any:
        """Parameters from each of the chosen states."""

    @abstractmethod
    def densities(self, draws: Any) -> Densities:
        """For every draw and component."""

    @abstractmethod
    def variables(self, draws: Any, weights: Floats, most: int) -> Variables:
        """What the trace shows, in the user's units: nothing that depends on the order of components.

        `weights` is (draw, label, component). A variable of over `most` numbers a draw is left out.
        """

    @abstractmethod
    def coords(self) -> dict[str, list[str]]:
        """The labels of the dimensions that `variables` uses."""

    @abstractmethod
    def log_prior(self, draws: Any) -> dict[str, Floats]:
        """For each draw, the log density of each top-level prior, up to a constant."""

    @abstractmethod
    def graph(self, sample: Sample) -> Graph:
        """Add this block's priors to the PyMC model in context."""

    @abstractmethod
    def read_draws(self, posterior: Callable[[str], Floats]) -> Any:
        """The draws of that model's variables, given by name with chains joined."""

    @abstractmethod
    def describe(self) -> tuple[str, str]:
        """How its columns are treated, and a sentence on its prior."""

    @property
    def draw_work(self) -> float:
        """Roughly the operations that one draw of the parameters takes."""
        return self.size

    def marginal_variables(self, state: Any, count: int, rng: np.random.Generator) -> Variables:
        """Those `variables` of an exact posterior that are quick to draw."""
        draws = self.draw(state, np.zeros(count, np.intp), rng)
        return self.variables(draws, np.ones((count, self.n_classes, 1)), self.size)

    def holes(self, rows: Floats) -> Bools:
        """Which of its cells count as missing."""
        return np.isnan(rows[:, self.columns])

    def log_density_draws(
        self, states: Any, state: int, rows: Floats, share: Floats, count: int, seed: list[int]
    ) -> Floats:
        """`Fit.log_density_draws` within one state, over (obs, component, draw).

        `share` (obs, component) is the chance that the row belongs to each component. Plain draws ignore it.
        """
        draws = self.draw(states, np.full(count, state), np.random.default_rng(seed))
        out = np.zeros((count * self.components, len(rows)))
        self.densities(draws).add_log_density(rows, out)
        return np.ascontiguousarray(out.reshape(count, self.components, len(rows)).T)

    def gaussians(self, draws: Any) -> tuple[Floats, Floats] | None:
        """`Draws.gaussians`, were this the only block."""
        return None


def take[Arrays: tuple[Any, ...]](arrays: Arrays, which: Any) -> Arrays:
    """Index every array of a named tuple along its first axis."""
    return type(arrays)(*(array[which] for array in arrays))


def flat(array: Floats) -> Floats:
    """Join (state or draw, component) into one axis of terms."""
    return array.reshape(array.shape[0] * array.shape[1], *array.shape[2:])


def by_class(array: Floats, weights: Floats) -> Floats:
    """(draw, component, ...) as (draw, label, component of the class, ...)."""
    return array.reshape(*weights.shape, *array.shape[2:])


def class_mean(array: Floats, weights: Floats) -> Floats:
    """The weighted mean of (draw, component, ...) over each class's components."""
    if weights.shape[2] == 1:
        return array
    return np.einsum("skc,skc...->sk...", weights, by_class(array, weights))
