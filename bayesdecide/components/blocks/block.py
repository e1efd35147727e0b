"""The interface of one kind of column within a component."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...core.draws import Variables
from ...core.treatment import Treatment
from ...costs import Work
from ...inputs.rows import Rows
from ...inputs.sample import Sample
from ..densities.base import Densities

# The draws of a PyMC model's variable, by name, with the chains joined.
type Reader = Callable[[str], Floats]


class Graph(NamedTuple):
    """A block within a PyMC model."""

    # For row positions, each with a class: the tensor of log densities over (position, component of that class).
    log_density: Callable[[Ints, Ints], Any]
    # Given every row's class, adds ordinary observed variables instead. None if its cells do not allow that.
    observe: Callable[[Ints], None] | None


class Piece(NamedTuple):
    """A run of interval draws from one state."""

    chosen: Ints  # (obs, chosen component): the components that are drawn for each row,
    share: Floats  # and the chance that it belongs to each.
    draws: int
    seed: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Block[States: tuple[Any, ...], Parameters: tuple[Any, ...]](ABC):
    """The prior of some columns. States and parameters are named tuples of arrays, with one of each on axis 0."""

    stream: ClassVar[int]  # Keeps its random numbers apart from other kinds'.
    reads_every_value: ClassVar[bool] = True  # Whether only NaN counts as missing.

    columns: Ints  # Positions in the table.
    names: tuple[str, ...]
    n_classes: int
    per_class: int  # Components.

    @property
    @abstractmethod
    def work(self) -> Work: ...

    @abstractmethod
    def prior_states(self, count: int, rng: np.random.Generator) -> States:
        """States without data, their hyperparameters drawn from the prior."""

    @abstractmethod
    def chain(self, rows: Rows, labels: Ints, rng: np.random.Generator) -> tuple[Any, ...]:
        """The start of a Gibbs chain. A label is −1 where it is not known."""

    @abstractmethod
    def predictive(self, states: States) -> Densities:
        """With the parameters integrated out, for every state and component."""

    @abstractmethod
    def draw(self, states: States, which: Ints, rng: np.random.Generator) -> Parameters:
        """From each of the chosen states."""

    @abstractmethod
    def densities(self, draws: Parameters) -> Densities:
        """For every draw and component."""

    @abstractmethod
    def variables(self, draws: Parameters, weights: Floats, most: int) -> Variables:
        """What the trace shows, in the user's units: nothing that depends on the order of components.

        `weights` is (draw, label, component). A variable of over `most` numbers a draw is left out.
        """

    @abstractmethod
    def log_prior(self, draws: Parameters) -> dict[str, Floats]:
        """For each draw, the log density of each top-level prior, up to a constant."""

    @abstractmethod
    def graph(self, rows: Rows, weights: Any) -> Graph:
        """Add its priors and `variables` to the PyMC model in context. `weights` is None for one component."""

    @abstractmethod
    def read_draws(self, read: Reader) -> Parameters:
        """From the draws of that model."""

    @abstractmethod
    def describe(self) -> tuple[Treatment, str]:
        """How its columns are treated, and a sentence on its prior."""

    @property
    def components(self) -> int:
        return self.n_classes * self.per_class

    @property
    def component_dims(self) -> tuple[str, ...]:
        return ("label",) if self.per_class == 1 else ("label", "component")

    def coords(self) -> dict[str, list[str]]:
        """The labels of the dimensions that `variables` uses."""
        return {}

    def exact(self, sample: Sample) -> States | None:
        """With one component a class, the single state that is the posterior; None if anything is latent."""
        return None

    def blank_states(self, count: int) -> States:
        """Room for the sweep to write in."""
        return type(self._one_state)(*(np.zeros((count, *array.shape[1:])) for array in self._one_state))

    def positions(self, chain: Any, count: int) -> Floats:
        """Where a chain's rows lie, (obs, dimension), for a first clustering. With no dimensions, it is random."""
        return np.empty((count, 0))

    def tail_weights(self, chain: Any) -> Floats | float:
        """What multiplies each row's part in its component's mean."""
        return 1.0

    def blur(self, states: States, occupied: Bools, rng: np.random.Generator) -> States:
        """With noise wherever the states could be combined to give a row. `occupied` is (state, component)."""
        return states

    def marginal_variables(self, state: States, count: int, rng: np.random.Generator) -> Variables:
        """Those `variables` of an exact posterior that are quick to draw."""
        draws = self.draw(state, np.zeros(count, np.intp), rng)
        return self.variables(draws, np.ones((count, self.n_classes, 1)), self.work.size)

    def holes(self, values: Floats) -> Bools:
        """Which of its cells count as missing."""
        return np.isnan(values[:, self.columns])

    def log_density_draws(self, states: States, state: int, values: Floats, piece: Piece) -> Floats:
        """`Predictor.log_density_draws` within one state, over (obs, chosen component, draw), with no bounds."""
        return self.plain_draws(states, state, piece, Rows(values))[0]

    def plain_draws(self, states: States, state: int, piece: Piece, *tables: Rows) -> list[Floats]:
        """The log densities of each table under the same draws from one state, which ignore the shares."""
        densities = self.densities(self.draw(states, np.full(piece.draws, state), np.random.default_rng(piece.seed)))
        results: list[Floats] = []
        for rows in tables:
            out = np.zeros((piece.draws * self.components, len(rows)))
            densities.add_log_density(rows, out)
            results.append(out.reshape(piece.draws, self.components, -1).T[np.arange(len(rows))[:, None], piece.chosen])
        return results

    def gaussians(self, draws: Parameters) -> tuple[Floats, Floats] | None:
        """`Draws.gaussians`, were this the only block."""
        return None

    def show(self, name: str, value: Any, weights: Any, *dims: str) -> Any:
        """Name a PyMC tensor that is over the components: as it is or, in a mixture, also as each class's mean."""
        import pymc as pm

        if weights is None:
            return pm.Deterministic(name, value, dims=("label", *dims))
        pm.Deterministic(name, (weights[..., *[None] * len(dims)] * value).sum(axis=1), dims=("label", *dims))
        return pm.Deterministic(f"component_{name}", value, dims=("label", "component", *dims))

    @cached_property
    def _one_state(self) -> States:
        return self.prior_states(1, np.random.default_rng(0))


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
