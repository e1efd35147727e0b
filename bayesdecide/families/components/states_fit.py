"""A posterior held as conjugate states: one if it is exact, or those that Gibbs visited."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import repeat
from operator import iadd
from typing import TYPE_CHECKING, Self

import numpy as np

from ... import decision
from ...arrays import Floats, Ints
from ...inputs.sample import Sample
from ...kernels.tiles import sum_terms
from ..base import Sampling
from ..typicality import LevelTable
from .block import Variables
from .chains import brief_schedule, full_schedule, join, run_chains
from .ellipsoids import Ellipsoids
from .fit import ComponentFit, Groups
from .structure import ComponentDraws, Structure, Values
from .terms import Terms

if TYPE_CHECKING:
    import xarray as xr

# A fit keeps the state behind every draw up to this many numbers. A larger one samples again for its trace.
_KEPT_FLOATS = 4_000_000
# Interval draws are made in pieces, each from one state: of at most so many numbers, and at least so many draws.
_PIECE_FLOATS, _LEAST_PIECE = 2_000_000, 30
# Parameter draws are made in blocks of about so many numbers.
_BLOCK_FLOATS = 200_000
# Past this many operations, an exact fit's trace draws no covariance matrices.
_TRACE_WORK = 2e10


@dataclass(frozen=True, eq=False)
class StatesFit(ComponentFit):
    """Predictions integrate the parameters out within each state, so a few dozen states are enough."""

    exact: bool

    @classmethod
    def sample(cls, structure: Structure, sample: Sample, sampling: Sampling) -> Self:
        if (state := structure.exact(sample)) is not None:
            return cls(sampling, structure.n_classes, structure, state, True)
        if sampling.brief is not None:
            schedule = brief_schedule(structure, sampling.brief)
        else:
            schedule = full_schedule(structure, len(sample), sampling)
            if sampling.total * structure.size > _KEPT_FLOATS:
                kept = min(schedule.kept, -(-_predicting_states(structure) // schedule.chains))
                schedule = schedule._replace(kept=kept, spacing=schedule.kept * schedule.spacing // kept)
        runs = run_chains(structure, sample, sampling, schedule, lambda states, _: states, sampling.brief is None)
        return cls(sampling, structure.n_classes, structure, join(runs), False)

    def draws(self, index: Ints) -> ComponentDraws:
        """Made in fixed blocks, so that the draw at a position does not depend on which others are asked for."""
        total, size = self.sampling.total, int(np.clip(_BLOCK_FLOATS // self.draw_size, 1, self.sampling.draws))
        blocks, place = np.unique(index // size, return_inverse=True)
        states = [np.arange(b * size, min((b + 1) * size, total)) * len(self.values) // total for b in blocks]
        runs = map(self.structure.draw, repeat(self.values), states, (self.sampling.rng(6, b) for b in blocks))
        values, wanted = join([run.values for run in runs]), place * size + index % size
        whole = np.array_equal(wanted, np.arange(len(values)))
        return ComponentDraws(self.structure, values if whole else values.take(wanted))

    def log_density_draws(self, rows: Floats, log_prior: Floats, count: int) -> Floats:
        # The pieces must not depend on the number of rows, or a row's interval would depend on its neighbours.
        floats = count * self.structure.components * (200 + 3 * rows.shape[1])
        pieces = min(count, max(min(len(self._states), -(-count // _LEAST_PIECE)), floats // _PIECE_FLOATS))
        sizes = np.diff(np.arange(pieces + 1) * count // pieces).tolist()
        outs = [
            self._piece(rows, log_prior, piece * len(self._states) // pieces, size, [self.sampling.seed, 7, piece])
            for piece, size in enumerate(sizes)
        ]
        return (np.concatenate(outs, axis=2) if pieces > 1 else outs[0]).transpose(2, 0, 1)

    def trace(self, sample: Sample | None) -> dict[str, "xr.Dataset"]:
        pairs = list(zip(self.structure.blocks, self.values.blocks, strict=True))
        if not self.exact or sum(block.draw_work for block, _ in pairs) * self.sampling.total <= _TRACE_WORK:
            return super().trace(sample)
        rng = self.sampling.rng(8)
        variables: Variables = {}
        for block, state in pairs:
            variables |= block.marginal_variables(state, self.sampling.total, rng)
        groups = self._datasets([{"posterior": variables}])
        groups["posterior"].attrs["left_out"] = "cov and log_likelihood: such large matrices take too long to draw."
        return groups

    def _piece(self, rows: Floats, log_prior: Floats, state: int, count: int, seed: list[int]) -> Floats:
        """`log_density_draws` within one state, over (obs, label, draw)."""
        structure, components = self.structure, self.structure.components
        label = np.arange(components) // structure.per_class
        terms = self._terms if self.exact else self._terms.take(slice(state * components, (state + 1) * components))
        joint = terms.retarget(np.arange(components), terms.log_weight).log_density(rows).T
        share = decision.probabilities(joint + log_prior[:, label])
        pairs = zip(structure.blocks, self._states.blocks, strict=True)
        parts = [block.log_density_draws(own, state, rows, share, count, [*seed, block.part]) for block, own in pairs]
        total = reduce(iadd, parts) if parts else np.zeros((len(rows), components, count))
        if structure.per_class == 1:
            return total
        weights = structure.draw_weights(self._states.weights[[state] * count], np.random.default_rng([*seed, 9]))
        total += np.log(weights).reshape(count, components).T
        out = np.empty((len(rows), self.n_classes, count))
        sum_terms(total, np.zeros(components), label, out)
        return out

    @property
    def _method(self) -> str:
        return "The posterior is exact." if self.exact else "The posterior is sampled by Gibbs."

    @cached_property
    def _states(self) -> Values:
        count, held = _predicting_states(self.structure), len(self.values)
        return self.values.take(np.arange(count) * held // count) if count < held else self.values

    @cached_property
    def _terms(self) -> Terms:
        return self.structure.predictive(self._states)

    @cached_property
    def _distinct_terms(self) -> Terms:
        """The empty components of a class are all alike, so one of them stands for the rest."""
        empty = self._states.weights == 0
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
        # Errors under 1e-6, or under 1e-3 where a stack will rank the result.
        knots = 8192 if self.sampling.brief is None else 256
        return LevelTable.tabulate(top.ravel(), reach.ravel(), partial(shapes.chance_beyond, seen=seen), knots)

    def _incomplete_typicality(self, rows: Floats, log_density: Floats) -> Floats:
        if (shapes := self._ellipsoids) is None:
            return super()._incomplete_typicality(rows, log_density)
        top, seen = shapes.tops(rows)
        return shapes.chance_beyond(top - log_density.T, seen).T

    def _over_draws(self, function: Callable[[ComponentDraws], Groups], sample: Sample | None) -> list[Groups]:
        if self.exact or sample is None or len(self.values) == self.sampling.total:
            return super()._over_draws(function, sample)

        def keep(states: Values, rng: np.random.Generator) -> Groups:
            return function(self.structure.draw(states, np.arange(len(states)), rng))

        schedule = full_schedule(self.structure, len(sample), self.sampling)
        return run_chains(self.structure, sample, self.sampling, schedule, keep)


def _predicting_states(structure: Structure) -> int:
    return 64 if structure.per_class == 1 else 256
