"""A posterior held as conjugate states: one if it is exact, or those that Gibbs visited."""

from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from operator import iadd
from typing import Self

import numpy as np

from .. import decision
from ..arrays import Floats, Ints
from ..core.draws import Variables
from ..core.predictor import BATCHES
from ..core.sampling import Sampling, Stream
from ..core.traces import Groups, as_dataset
from ..core.typicality import LevelTable
from ..inputs.rows import Rows
from ..inputs.sample import Sample
from ..kernels.tiles import sum_terms
from ..records import saved
from .blocks.block import Piece
from .chains import run_chains
from .densities.ellipsoids import Ellipsoids
from .densities.terms import Terms
from .posterior import ComponentPosterior
from .structure import Structure, Values

# These set which random numbers a draw gets, so a saved model's results depend on them. Interval draws are made
# in pieces, each from one state: of at most so many numbers, and at least so many draws. Parameters are drawn in
# blocks of about so many numbers.
_PIECE_SIZE, _LEAST_PIECE, _BLOCK_SIZE = 2_000_000, 30, 200_000
_WEIGHT_STREAM, _BOUND_STREAM = 9, 10
# A rough interval draws about so many components for a row, over all classes.
_LEADING_COMPONENTS = 10
# The distinct draws of the chance of a row's bounds, within one piece.
_BOUND_DRAWS = 250
# Past this many nanoseconds, an exact trace draws no covariance matrices.
_TRACE_TIME = 1.2e10
# Knots for an error under 1e-6 in a typicality, and under 1e-3 in a rough one.
_KNOTS, _ROUGH_KNOTS = 8192, 256


@saved("states posterior", "sampling n_classes structure states exact")
@dataclass(frozen=True, eq=False)
class StatesPosterior(ComponentPosterior):
    """Predictions integrate the parameters out within each of a few states."""

    states: Values
    exact: bool
    visited: Values | None = None  # The long chains' states. They would give rows away, and are never saved.

    @classmethod
    def sample(cls, structure: Structure, sample: Sample, sampling: Sampling) -> Self:
        if (state := structure.exact(sample)) is not None:
            return cls(sampling, structure.n_classes, structure, state, True)
        visited, states = run_chains(structure, sample, sampling)
        return cls(
            sampling, structure.n_classes, structure, states, False, visited if sampling.states is None else None
        )

    @property
    def is_complete(self) -> bool:
        return self.exact or self.visited is not None

    def log_density_batches(self, rows: Rows) -> Floats:
        if self.exact and rows.has_bounds:  # The only Monte Carlo error is then in the chance of the bounds.
            return np.stack([self._mean.batch(b, BATCHES).log_density(rows).T for b in range(BATCHES)])
        return super().log_density_batches(rows)

    def log_density_draws(self, rows: Rows, log_prior: Floats, count: int) -> Floats:
        # The pieces must not depend on the number of rows, or a row's interval would depend on its neighbours.
        floats = count * self._drawn_per_class * self.n_classes * (200 + 3 * rows.width)
        pieces = min(count, max(min(len(self.states), -(-count // _LEAST_PIECE)), floats // _PIECE_SIZE))
        outs = []
        for piece, size in enumerate(np.diff(np.arange(pieces + 1) * count // pieces).tolist()):
            seed = (self.sampling.seed, Stream.INTERVALS, piece)
            outs.append(self._piece(rows, log_prior, piece * len(self.states) // pieces, size, seed))
        return (np.concatenate(outs, axis=2) if pieces > 1 else outs[0]).transpose(2, 0, 1)

    def trace(self, sample: Sample | None, per_chain: int | None = None) -> Groups:
        if (
            not self.exact
            or sum(block.work.state for block in self.structure.blocks) * self.sampling.total <= _TRACE_TIME
        ):
            return super().trace(sample, per_chain)
        rng = self.sampling.rng(Stream.MARGINAL_DRAWS)
        count = self.sampling.chains * min(per_chain or self.sampling.draws, self.sampling.draws)
        variables: Variables = {}
        for block, state in zip(self.structure.blocks, self.states.blocks, strict=True):
            variables |= block.marginal_variables(state, count, rng)
        posterior = as_dataset([variables], self.sampling.chains, self.coords())
        return {
            "posterior": posterior.assign_attrs(
                left_out="cov and log_likelihood: such large matrices take too long to draw."
            )
        }

    def _parameters(self, index: Ints) -> Values:
        """Made in fixed blocks, so that the draw at a position does not depend on which others are asked for."""
        source, total = self.states if self.visited is None else self.visited, self.sampling.total
        size = int(np.clip(_BLOCK_SIZE // self.draw_size, 1, self.sampling.draws))
        blocks, place = np.unique(index // size, return_inverse=True)
        runs = []
        for block in blocks.tolist():
            states = np.arange(block * size, min((block + 1) * size, total)) * len(source) // total
            runs.append(self.structure.draw(source, states, self.sampling.rng(Stream.DRAWS, block)))
        values, wanted = Values.join(runs), place * size + index % size
        return values if np.array_equal(wanted, np.arange(len(values))) else values.take(wanted)

    @property
    def _drawn_per_class(self) -> int:
        most = max(2, _LEADING_COMPONENTS // self.n_classes) if self.sampling.rough_intervals else np.inf
        return int(min(self.structure.per_class, most))

    def _piece(self, rows: Rows, log_prior: Floats, state: int, count: int, seed: tuple[int, ...]) -> Floats:
        """`log_density_draws` within one state, over (obs, label, draw)."""
        structure, components = self.structure, self.structure.components
        terms = self._terms if self.exact else self._terms.take(slice(state * components, (state + 1) * components))
        joint = terms.retarget(np.arange(components), terms.log_weight).log_density(rows).T
        chosen, make_up = _leading(joint.reshape(len(rows), self.n_classes, structure.per_class), self._drawn_per_class)
        label = np.arange(chosen.shape[1]) // self._drawn_per_class
        share = decision.probabilities(np.take_along_axis(joint, chosen, 1) + (log_prior + make_up)[:, label])
        piece = Piece(chosen, share, count, seed)
        parts = [
            block.log_density_draws(own, state, rows.values, piece._replace(seed=(*seed, block.stream)))
            for block, own in zip(structure.blocks, self.states.blocks, strict=True)
        ]
        total = reduce(iadd, parts) if parts else np.zeros((*chosen.shape, count))
        if rows.has_bounds:
            self._add_bounds(rows, state, piece, total)
        if structure.per_class == 1:
            return total
        rng = np.random.default_rng([*seed, _WEIGHT_STREAM])
        weights = structure.draw_weights(self.states.weights[[state] * count], rng)
        total += np.ascontiguousarray(np.log(weights).reshape(count, components).T)[chosen]
        out = np.empty((len(rows), self.n_classes, count))
        sum_terms(total, np.zeros(len(label)), label, out)
        out += make_up[..., None]
        return out

    def _add_bounds(self, rows: Rows, state: int, piece: Piece, total: Floats) -> None:
        """The chance of the bounds given the other cells, from plain draws: those cells say nothing about it."""
        at, count = np.flatnonzero(rows.bounded.any(axis=1)), min(piece.draws, _BOUND_DRAWS)
        for block, own in zip(self.structure.blocks, self.states.blocks, strict=True):
            if rows.bounded[:, block.columns].any():
                plain = Piece(piece.chosen[at], piece.share[at], count, (*piece.seed, _BOUND_STREAM, block.stream))
                whole, others = block.plain_draws(own, state, plain, rows[at], rows[at].without_bounds)
                total[at] += (whole - others)[..., np.arange(piece.draws) % count]

    @property
    def _method(self) -> str:
        return "The posterior is exact." if self.exact else "The posterior is sampled by Gibbs."

    @cached_property
    def _terms(self) -> Terms:
        return self.structure.predictive(self.states)

    @cached_property
    def _distinct_terms(self) -> Terms:
        """The empty components of a class are all alike, so one of them stands for the rest."""
        empty = self.states.weights == 0
        copies = np.where(empty, (empty.cumsum(axis=2) == 1) * empty.sum(axis=2, keepdims=True), 1).ravel()
        if copies.all():
            return self._terms
        terms = self._terms.take(np.flatnonzero(copies))
        return replace(terms, log_weight=terms.log_weight + np.log(copies[copies > 0]))

    @property
    def _ellipsoids(self) -> Ellipsoids | None:
        """The predictive, if it is one Student-t for each class, whose typicality has a closed form."""
        parts = self._terms.parts
        return parts[0] if self.exact and len(parts) == 1 and isinstance(parts[0], Ellipsoids) else None

    @cached_property
    def _levels(self) -> LevelTable:
        if (shapes := self._ellipsoids) is None:
            return self._simulated_levels()
        top, seen = shapes.tops(self.structure.template[None])
        reach = np.sqrt(top - shapes.level_moments(self.structure.template[None])[0])
        knots = _ROUGH_KNOTS if self.sampling.rough_typicality else _KNOTS
        return LevelTable.tabulate(top.ravel(), reach.ravel(), partial(shapes.chance_beyond, seen=seen), knots)

    def _incomplete_typicality(self, values: Floats, log_density: Floats) -> Floats:
        if (shapes := self._ellipsoids) is None:
            return super()._incomplete_typicality(values, log_density)
        top, seen = shapes.tops(values)
        return shapes.chance_beyond(top - log_density.T, seen).T


def _leading(joint: Floats, count: int) -> tuple[Ints, Floats]:
    """Each class's likeliest components, from `joint` over (obs, label, component of the class).

    Also the log factor, over (obs, label), by which they stand for the rest.
    """
    n, classes, per_class = joint.shape
    if count == per_class:
        return np.tile(np.arange(classes * per_class), (n, 1)), np.zeros((n, classes))
    best = np.argpartition(-joint, count - 1, axis=2)[..., :count]
    make_up = decision.log_sum_exp(joint, axis=2) - decision.log_sum_exp(np.take_along_axis(joint, best, 2), axis=2)
    return (best + per_class * np.arange(classes)[:, None]).reshape(n, classes * count), make_up
