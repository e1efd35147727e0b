"""A component model with its priors resolved against a sample, and draws of its parameters."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Floats, Ints
from ..core.draws import Draws, Variables
from ..costs import TRACE_FLOATS, term_time
from ..inputs.rows import Rows
from ..inputs.sample import Sample
from ..kernels.gibbs.allocation import SHARE_PRIOR
from ..records import saved
from .blocks.block import Block
from .densities.base import Densities, take
from .densities.terms import Terms


@saved("values", "weights guessed blocks")
@dataclass(frozen=True, eq=False)
class Values:
    """States or draws of a whole model. A state counts rows, where a draw has shares."""

    weights: Floats  # (state or draw, label, component)
    guessed: Floats  # (state or draw, label): the classes of the doubtful rows. It has no labels if there are none.
    blocks: tuple[Any, ...]

    @classmethod
    def join(cls, runs: list["Values"]) -> "Values":
        if len(runs) == 1:
            return runs[0]
        by_block = zip(*(run.blocks for run in runs), strict=True)
        blocks = tuple(type(parts[0])(*map(np.concatenate, zip(*parts, strict=True))) for parts in by_block)
        return cls(np.concatenate([run.weights for run in runs]), np.concatenate([run.guessed for run in runs]), blocks)

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, which: Ints | slice) -> "Values":
        return Values(self.weights[which], self.guessed[which], tuple(take(block, which) for block in self.blocks))

    def thinned(self, count: int) -> "Values":
        """At most so many, evenly spaced."""
        return self.take(np.arange(count) * len(self) // count) if count < len(self) else self


@saved("structure", "blocks n_classes per_class concentration template has_doubtful")
@dataclass(frozen=True, eq=False)
class Structure:
    blocks: tuple[Block[Any, Any], ...]  # Measurements come last.
    n_classes: int
    per_class: int
    concentration: float  # Of the symmetric Dirichlet prior on a class's weights.
    template: Floats  # The value of each column that is in no block, else 0.
    has_doubtful: bool  # Whether there are rows of unknown class, with shares of their own.

    @property
    def components(self) -> int:
        return self.n_classes * self.per_class

    @property
    def size(self) -> int:
        """Roughly how many numbers one state holds."""
        return self.components + sum(block.work.size for block in self.blocks)

    @property
    def term_time(self) -> float:
        return term_time([block.work for block in self.blocks])

    @property
    def predicting_states(self) -> int:
        """Predictions integrate the parameters out within each state, so this many are enough."""
        return 64 if self.per_class == 1 else 256

    def exact(self, sample: Sample) -> Values | None:
        """The one state that is the posterior, if nothing is latent."""
        if self.per_class > 1 or self.has_doubtful:
            return None
        states = tuple(block.exact(sample) for block in self.blocks)
        if any(state is None for state in states):
            return None
        return Values(sample.class_worth[None, :, None], np.empty((1, 0)), states)

    def prior_states(self, count: int, rng: np.random.Generator) -> Values:
        sizes = np.zeros((count, self.n_classes, self.per_class))
        guessed = np.zeros((count, self.n_classes if self.has_doubtful else 0))
        return Values(sizes, guessed, tuple(block.prior_states(count, rng) for block in self.blocks))

    def predictive(self, states: Values) -> Terms:
        """With a target for each state and class."""
        weights = states.weights + self.concentration
        parts = [block.predictive(own) for block, own in zip(self.blocks, states.blocks, strict=True)]
        return self.terms(parts, weights / weights.sum(axis=2, keepdims=True))

    def draw(self, states: Values, which: Ints, rng: np.random.Generator) -> Values:
        blocks = tuple(block.draw(own, which, rng) for block, own in zip(self.blocks, states.blocks, strict=True))
        weights = self.draw_weights(states.weights[which], rng)
        return Values(weights, _dirichlet(states.guessed[which] + SHARE_PRIOR, rng), blocks)

    def draw_weights(self, sizes: Floats, rng: np.random.Generator) -> Floats:
        return _dirichlet(sizes + self.concentration, rng) if self.per_class > 1 else np.ones(sizes.shape)

    def terms(self, parts: list[Densities], weights: Floats) -> Terms:
        target = np.arange(weights.size) // self.per_class
        return Terms(tuple(parts), np.log(weights).ravel(), target, weights.size // self.per_class, self.template)

    def coords(self) -> dict[str, Any]:
        return {dim: labels for block in self.blocks for dim, labels in block.coords().items()}


@dataclass(frozen=True, eq=False)
class ComponentDraws(Draws):
    structure: Structure
    values: Values
    traced: int  # The number of draws in the trace, which limits the size of a variable.

    @cached_property
    def terms(self) -> Terms:
        """With a target for each draw and class."""
        return self.structure.terms([block.densities(own) for block, own in self._blocks], self.values.weights)

    def log_density(self, rows: Rows) -> Floats:
        if rows.values.ndim == 2:
            return self.terms.log_density(rows).reshape(len(self.values), self.structure.n_classes, len(rows)).mT
        size, target = self.structure.components, self.terms.target[: self.structure.components]
        each = (self.terms.take(slice(s * size, (s + 1) * size)) for s in range(len(self.values)))
        return np.stack(
            [terms.retarget(target, terms.log_weight).log_density(rows[s]) for s, terms in enumerate(each)]
        ).mT

    def class_log_density(self, rows: Rows, label: int) -> Floats:
        return self.terms.of_class(label, self.structure.n_classes).log_density(rows)

    def simulate(self, labels: Ints, rng: np.random.Generator) -> Floats:
        targets = np.arange(len(self.values))[:, None] * self.structure.n_classes + labels
        return self.terms.simulate(targets.ravel(), rng).reshape(*targets.shape, len(self.structure.template))

    def variables(self) -> Variables:
        weights = self.values.weights
        out: Variables = {}
        for block, own in self._blocks:
            out |= block.variables(own, weights, TRACE_FLOATS // self.traced)
        if self.structure.per_class > 1:
            out["effective_components"] = (("label",), 1 / (weights**2).sum(axis=2))
        if self.structure.has_doubtful:
            out["unlabelled_share"] = (("label",), self.values.guessed)
        return out

    def gaussians(self) -> tuple[Floats, Floats] | None:
        if len(self._blocks) != 1:
            return None
        ((block, own),) = self._blocks
        return block.gaussians(own)

    def log_prior(self) -> Variables:
        return {name: ((), value) for block, own in self._blocks for name, value in block.log_prior(own).items()}

    @property
    def _blocks(self) -> list[tuple[Block[Any, Any], Any]]:
        return list(zip(self.structure.blocks, self.values.blocks, strict=True))


def _dirichlet(counts: Floats, rng: np.random.Generator) -> Floats:
    mass = rng.standard_gamma(counts) + 1e-300
    return mass / mass.sum(axis=-1, keepdims=True)
