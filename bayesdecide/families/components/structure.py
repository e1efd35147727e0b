"""A component model with its priors resolved against a sample, and draws of its parameters."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...arrays import Floats, Ints
from ...inputs.sample import Sample
from ..base import Draws
from .block import Block, Densities, Variables, take
from .terms import Terms


@dataclass(frozen=True, eq=False)
class Values:
    """States or draws of a whole model."""

    weights: Floats  # (state or draw, label, component): rows in each for a state, shares for a draw.
    blocks: tuple[Any, ...]

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, which: Ints | slice) -> "Values":
        return Values(self.weights[which], tuple(take(block, which) for block in self.blocks))


@dataclass(frozen=True, eq=False)
class Structure:
    blocks: tuple[Block, ...]  # Measurements come last.
    n_classes: int
    per_class: int
    concentration: float  # Of the symmetric Dirichlet prior on a class's weights.
    template: Floats  # The first value seen in each column that is in no block, else 0.

    @property
    def components(self) -> int:
        return self.n_classes * self.per_class

    @property
    def size(self) -> int:
        return self.components + sum(block.size for block in self.blocks)

    @property
    def term_cost(self) -> float:
        return 4 + sum(block.term_cost for block in self.blocks)

    def exact(self, sample: Sample) -> Values | None:
        """The one state that is the posterior, if nothing is latent."""
        states = tuple(block.exact(sample) for block in self.blocks) if self.per_class == 1 else (None,)
        return None if any(state is None for state in states) else Values(1.0 * sample.counts[None, :, None], states)

    def prior_states(self, count: int, rng: np.random.Generator) -> Values:
        sizes = np.zeros((count, self.n_classes, self.per_class))
        return Values(sizes, tuple(block.prior_states(count, rng) for block in self.blocks))

    def predictive(self, states: Values) -> Terms:
        """With a target for each state and class."""
        weights = states.weights + self.concentration
        parts = [block.predictive(own) for block, own in zip(self.blocks, states.blocks, strict=True)]
        return self.terms(parts, weights / weights.sum(axis=2, keepdims=True))

    def draw(self, states: Values, which: Ints, rng: np.random.Generator) -> "ComponentDraws":
        blocks = tuple(block.draw(own, which, rng) for block, own in zip(self.blocks, states.blocks, strict=True))
        return ComponentDraws(self, Values(self.draw_weights(states.weights[which], rng), blocks))

    def draw_weights(self, sizes: Floats, rng: np.random.Generator) -> Floats:
        mass = rng.standard_gamma(sizes + self.concentration) + 1e-300 if self.per_class > 1 else 1 + 0 * sizes
        return mass / mass.sum(axis=-1, keepdims=True)

    def terms(self, parts: list[Densities], weights: Floats) -> Terms:
        target = np.arange(weights.size) // self.per_class
        return Terms(tuple(parts), np.log(weights).ravel(), target, weights.size // self.per_class, self.template)

    def coords(self) -> dict[str, list[str]]:
        return {dim: labels for block in self.blocks for dim, labels in block.coords().items()}

    def add_to_pymc(self, sample: Sample) -> None:
        import pymc as pm
        import pytensor.tensor as pt

        model = pm.modelcontext(None)
        model.add_coords(self.coords() | ({"component": range(self.per_class)} if self.per_class > 1 else {}))
        graphs = [block.graph(sample) for block in self.blocks]
        if self.per_class > 1:
            weights = pm.Dirichlet("weight", np.full(self.per_class, self.concentration), dims=("label", "component"))
            joint = pt.log(weights)[sample.labels] + sum(graph.log_density() for graph in graphs)
            pm.Potential("likelihood", pt.logsumexp(joint, axis=1))
            return
        for graph in graphs:
            if graph.observe is None:
                pm.Potential("likelihood", graph.log_density())
            else:
                graph.observe()


@dataclass(frozen=True, eq=False)
class ComponentDraws(Draws):
    structure: Structure
    values: Values

    @cached_property
    def terms(self) -> Terms:
        """With a target for each draw and class."""
        return self.structure.terms([block.densities(own) for block, own in self._blocks], self.values.weights)

    def log_density(self, rows: Floats) -> Floats:
        count, n_classes = self.values.weights.shape[:2]
        if rows.ndim == 2:
            return self.terms.log_density(rows).reshape(count, n_classes, len(rows)).mT
        size, target = self.structure.components, self.terms.target[: self.structure.components]
        each = (self.terms.take(slice(s * size, (s + 1) * size)) for s in range(count))
        pairs = zip(each, rows, strict=True)
        return np.stack([terms.retarget(target, terms.log_weight).log_density(own) for terms, own in pairs]).mT

    def own_log_density(self, sample: Sample) -> Floats:
        """log p(x_i | y_i, θ) over (draw, obs)."""
        out, n_classes = np.empty((len(self.values), len(sample))), self.structure.n_classes
        for k in np.flatnonzero(sample.counts).tolist():
            out[:, sample.labels == k] = self.terms.of_class(k, n_classes).log_density(sample.rows[sample.labels == k])
        return out

    def simulate(self, labels: Ints, rng: np.random.Generator) -> Floats:
        targets = np.arange(len(self.values))[:, None] * self.structure.n_classes + labels
        return self.terms.simulate(targets.ravel(), rng).reshape(*targets.shape, len(self.structure.template))

    def gaussians(self) -> tuple[Floats, Floats] | None:
        return self._blocks[0][0].gaussians(self._blocks[0][1]) if len(self._blocks) == 1 else None

    def variables(self, most: int) -> Variables:
        weights = self.values.weights
        out: Variables = {}
        for block, own in self._blocks:
            out |= block.variables(own, weights, most)
        if self.structure.per_class > 1:
            out["effective_components"] = (("label",), 1 / (weights**2).sum(axis=2))
        return out

    def log_prior(self) -> Variables:
        return {name: ((), value) for block, own in self._blocks for name, value in block.log_prior(own).items()}

    @property
    def _blocks(self) -> list[tuple[Block, Any]]:
        return list(zip(self.structure.blocks, self.values.blocks, strict=True))
