"""Posteriors of a component model: conjugate states, or parameter draws from NUTS."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ... import decision
from ...arrays import Floats, Ints
from ...inputs.sample import Sample
from ...kernels.threads import parallel_map
from ...kernels.tiles import sum_terms
from ..base import BATCHES, NANOSECONDS, Fit, Sampling
from ..nuts import sample_nuts
from ..traces import TRACE_FLOATS, draw_runs
from ..typicality import LevelTable
from .block import Variables
from .chains import brief_schedule, full_schedule, join, run_chains
from .ellipsoids import Ellipsoids
from .structure import ComponentDraws, Structure, Values
from .terms import Terms

if TYPE_CHECKING:
    import xarray as xr

# A fit keeps the state behind every draw up to this many numbers. A larger one samples again for its trace.
_KEPT_FLOATS = 4_000_000
# Interval draws are made in pieces, each from one state: of at most so many numbers, and at least so many draws.
_PIECE_FLOATS, _LEAST_PIECE = 2_000_000, 30

type Groups = dict[str, Variables]


@dataclass(frozen=True, eq=False)
class ComponentFit(Fit):
    structure: Structure
    values: Values

    @property
    @abstractmethod
    def _terms(self) -> Terms:
        """What predictions average over, with a target for each state or draw and each class."""

    @abstractmethod
    def draws(self, index: Ints) -> ComponentDraws: ...

    @property
    def width(self) -> int:
        return int(len(self._mean.target) * self.structure.term_cost / NANOSECONDS)

    @property
    def draw_size(self) -> int:
        return 3 * self.structure.size

    def log_density(self, rows: Floats) -> Floats:
        return self._mean.log_density(rows).T

    def log_density_batches(self, rows: Floats) -> Floats:
        terms = self._average(BATCHES)
        return terms.log_density(rows).reshape(terms.targets // self.n_classes, self.n_classes, len(rows)).mT

    def simulate(self, labels: Ints, rng: np.random.Generator) -> Floats:
        return self._mean.simulate(labels, rng)

    def typicality(self, rows: Floats, log_density: Floats) -> Floats:
        chance = self._levels.chance_below(log_density)
        if len(incomplete := self._incomplete(rows)):
            chance[incomplete] = self._incomplete_typicality(rows[incomplete], log_density[incomplete])
        return chance

    def trace(self, sample: Sample | None) -> dict[str, "xr.Dataset"]:
        most = TRACE_FLOATS // self.sampling.total
        scored = sample if sample is not None and len(sample) <= most else None

        def summarise(draws: ComponentDraws) -> Groups:
            likelihood = (
                {"log_likelihood": {"x": (("obs",), draws.own_log_density(scored))}} if scored else {}
            )
            return {"posterior": draws.variables(most)} | likelihood

        groups = self._datasets(self._over_draws(summarise, sample))
        left_out = [
            name
            for name, out in (("cov", "sd" in groups["posterior"]), ("log_likelihood", sample and not scored))
            if out
        ]
        if left_out:
            note = f"{' and '.join(left_out)}, at over {TRACE_FLOATS:,} numbers. Fewer draws would make room."
            groups["posterior"].attrs["left_out"] = note
        return groups

    def prior_trace(self, sample: Sample) -> dict[str, "xr.Dataset"]:
        rng, most = self.sampling.rng(4), TRACE_FLOATS // self.sampling.total
        count = int(np.clip(TRACE_FLOATS // 4 // sample.rows.size, 1, self.sampling.draws))
        runs: list[Groups] = []
        for index in draw_runs(
            replace(self.sampling, chains=1, draws=count), self.draw_size + sample.rows.size
        ):
            draws = self.structure.draw(
                self.structure.prior_states(len(index), rng), np.arange(len(index)), rng
            )
            rows = (("obs", "feature"), draws.simulate(sample.labels, rng))
            runs.append({"prior": draws.variables(most), "prior_predictive": {"x": rows}})
        log_prior = self._over_draws(lambda draws: {"log_prior": draws.log_prior()}, sample)
        return self._datasets(runs, chains=1) | self._datasets(log_prior)

    def add_to_pymc(self, sample: Sample) -> None:
        self.structure.add_to_pymc(sample)

    def describe(self) -> list[str]:
        count, concentration = self.structure.per_class, self.structure.concentration
        shape = (
            "one component"
            if count == 1
            else f"a mixture of {'up to ' * (concentration < 1)}{count} components"
        )
        return [
            f"Each class is {shape}. {self._method}",
            *(block.describe()[1] for block in self.structure.blocks),
        ]

    def treatments(self) -> list[str]:
        out = ["left out as constant"] * len(self.structure.template)
        for block in self.structure.blocks:
            treatment = block.describe()[0]
            for j in block.columns:
                out[j] = treatment
        return out

    @property
    @abstractmethod
    def _method(self) -> str: ...

    @cached_property
    def _mean(self) -> Terms:
        return self._average(1)

    @property
    def _distinct_terms(self) -> Terms:
        return self._terms

    def _average(self, batches: int) -> Terms:
        """With a target for each batch of consecutive states or draws, and each class."""
        terms = self._distinct_terms
        (state, label), count = np.divmod(terms.target, self.n_classes), terms.targets // self.n_classes
        batch = np.arange(count) * min(batches, count) // count
        log_weight = terms.log_weight - np.log(np.bincount(batch))[batch[state]]
        return terms.retarget(batch[state] * self.n_classes + label, log_weight)

    def _incomplete(self, rows: Floats) -> Ints:
        if not np.isnan(rows.min(initial=0.0)) and all(
            block.reads_every_value for block in self.structure.blocks
        ):
            return np.empty(0, np.intp)
        return np.flatnonzero(
            np.any([block.holes(rows).any(axis=1) for block in self.structure.blocks], axis=0)
        )

    def _incomplete_typicality(self, rows: Floats, log_density: Floats) -> Floats:
        """That of a complete row whose log density lies as many standard deviations from its mean."""
        terms = self._terms.take(slice(self.structure.components))
        terms = terms.retarget(terms.target, terms.log_weight)
        complete = terms.simulate(np.zeros(1, np.intp), self.sampling.rng(5))
        mean, spread = (moment.T for moment in terms.level_moments(np.concatenate([complete, rows])))
        chance = self._levels.chance_below(mean[0] + (log_density - mean[1:]) * spread[0] / spread[1:])
        chance[np.all([block.holes(rows).all(axis=1) for block in self.structure.blocks], axis=0)] = 1.0
        return chance

    def _over_draws(
        self, function: Callable[[ComponentDraws], Groups], sample: Sample | None
    ) -> list[Groups]:
        return parallel_map(
            lambda index: function(self.draws(index)), draw_runs(self.sampling, self.draw_size)
        )

    def _datasets(self, runs: list[Groups], chains: int | None = None) -> dict[str, "xr.Dataset"]:
        import xarray as xr

        out = {}
        for group, variables in runs[0].items():
            arrays = {}
            for name, (dims, first) in variables.items():
                values = np.concatenate([run[group][name][1] for run in runs]) if len(runs) > 1 else first
                shape = (chains or self.sampling.chains, -1, *first.shape[1:])
                arrays[name] = (("chain", "draw", *dims), values.reshape(shape))
            used = (
                {dim for dims, _ in variables.values() for dim in dims} if group != "prior_predictive" else ()
            )
            coords = {dim: labels for dim, labels in self.structure.coords().items() if dim in used}
            out[group] = xr.Dataset(arrays, coords)
        return out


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
        runs = run_chains(
            structure, sample, sampling, schedule, lambda states, _: states, sampling.brief is None
        )
        return cls(sampling, structure.n_classes, structure, join(runs), False)

    def draws(self, index: Ints) -> ComponentDraws:
        which = index * len(self.values) // self.sampling.total
        return self.structure.draw(self.values, which, self.sampling.rng(6, *index[:1]))

    def log_density_draws(self, rows: Floats, log_prior: Floats, count: int) -> Floats:
        structure, states = self.structure, self._states
        components, label = structure.components, np.arange(structure.components) // structure.per_class
        # The pieces must not depend on the number of rows, or a row's interval would depend on its neighbours.
        size = components * (200 + 3 * rows.shape[1])
        pieces = min(count, max(min(len(states), -(-count // _LEAST_PIECE)), count * size // _PIECE_FLOATS))
        edges, outs = np.arange(pieces + 1) * count // pieces, []
        for piece, size in enumerate(np.diff(edges).tolist()):
            state, seed = piece * len(states) // pieces, [self.sampling.seed, 7, piece]
            if not piece or state != (piece - 1) * len(states) // pieces:
                terms = self._terms.take(slice(state * components, (state + 1) * components))
                joint = terms.retarget(np.arange(components), terms.log_weight).log_density(rows).T
                share = decision.probabilities(joint + log_prior[:, label])
            out = None
            for at, (block, own) in enumerate(zip(structure.blocks, states.blocks, strict=True)):
                part = block.log_density_draws(own, state, rows, share, size, [*seed, at])
                out = part if out is None else np.add(out, part, out=part)
            out = np.zeros((len(rows), components, size)) if out is None else out
            if structure.per_class > 1:
                weights = structure.draw_weights(
                    states.weights[[state] * size], np.random.default_rng([*seed, 9])
                )
                out += np.log(weights).reshape(size, components).T
                terms_by_draw, out = out, np.empty((len(rows), self.n_classes, size))
                sum_terms(terms_by_draw, np.zeros(components), label, out)
            outs.append(out)
        return (np.concatenate(outs, axis=2) if pieces > 1 else outs[0]).transpose(2, 0, 1)

    @property
    def _method(self) -> str:
        return "The posterior is exact." if self.exact else "The posterior is sampled by Gibbs."

    @cached_property
    def _states(self) -> Values:
        count = min(len(self.values), _predicting_states(self.structure))
        return self.values.take(np.arange(count) * len(self.values) // count)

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
        knots = (
            8192 if self.sampling.brief is None else 256
        )  # Errors under 1e-6, or 1e-3 before a stack ranks them.
        return LevelTable.tabulate(
            top.ravel(), reach.ravel(), partial(shapes.chance_beyond, seen=seen), knots
        )

    def _incomplete_typicality(self, rows: Floats, log_density: Floats) -> Floats:
        if (shapes := self._ellipsoids) is None:
            return super()._incomplete_typicality(rows, log_density)
        top, seen = shapes.tops(rows)
        return shapes.chance_beyond(top - log_density.T, seen).T

    def _over_draws(
        self, function: Callable[[ComponentDraws], Groups], sample: Sample | None
    ) -> list[Groups]:
        if self.exact or sample is None or len(self.values) == self.sampling.total:
            return super()._over_draws(function, sample)

        def keep(states: Values, rng: np.random.Generator) -> Groups:
            return function(self.structure.draw(states, np.arange(len(states)), rng))

        schedule = full_schedule(self.structure, len(sample), self.sampling)
        return run_chains(self.structure, sample, self.sampling, schedule, keep)


def _predicting_states(structure: Structure) -> int:
    return 64 if structure.per_class == 1 else 256


@dataclass(frozen=True, eq=False)
class NutsFit(ComponentFit):
    """Predictions are a plain average over PyMC's draws."""

    sample_stats: dict[str, Any]

    @classmethod
    def sample(cls, structure: Structure, sample: Sample, sampling: Sampling) -> Self:
        import pymc as pm

        with pm.Model(coords={"label": range(structure.n_classes)}) as model:
            structure.add_to_pymc(sample)
        idata = sample_nuts(model, sampling)
        posterior = idata["posterior"]
        sampling = replace(sampling, chains=posterior.sizes["chain"], draws=posterior.sizes["draw"])

        def read(name: str) -> Floats:
            return np.array(posterior[name].values.reshape(sampling.total, *posterior[name].shape[2:]))

        weights = (
            read("weight") + 1e-300
            if structure.per_class > 1
            else np.ones((sampling.total, structure.n_classes, 1))
        )
        values = Values(weights, tuple(block.read_draws(read) for block in structure.blocks))
        stats = {
            name: stat.values
            for name, stat in idata["sample_stats"].items()
            if stat.ndim == 2 and stat.dtype != object
        }
        return cls(sampling, structure.n_classes, structure, values, stats)

    def draws(self, index: Ints) -> ComponentDraws:
        return ComponentDraws(self.structure, self.values.take(index))

    def log_density_draws(self, rows: Floats, log_prior: Floats, count: int) -> Floats:
        whole = self._terms.log_density(rows).reshape(len(self.values), self.n_classes, len(rows)).mT
        return whole if count == len(whole) else whole[np.arange(count) * len(whole) // count]

    def trace(self, sample: Sample | None) -> dict[str, "xr.Dataset"]:
        import xarray as xr

        stats = xr.Dataset({name: (("chain", "draw"), values) for name, values in self.sample_stats.items()})
        return super().trace(sample) | {"sample_stats": stats}

    @property
    def _method(self) -> str:
        return "The posterior is sampled by NUTS in PyMC."

    @cached_property
    def _terms(self) -> Terms:
        return ComponentDraws(self.structure, self.values).terms
