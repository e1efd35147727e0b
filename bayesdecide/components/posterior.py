"""What every posterior of a component model shares, however it was sampled."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Floats, Ints
from ..core.posterior import Posterior
from ..core.predictor import BATCHES, Scores
from ..core.sampling import Stream
from ..core.traces import Groups, as_dataset
from ..core.treatment import Treatment
from ..core.typicality import LevelTable
from ..costs import TRACE_FLOATS, WIDTH_TIME
from ..inputs.rows import Rows
from ..inputs.sample import Sample
from ..kernels.threads import map_chunks
from . import graph
from .densities.terms import Terms
from .structure import ComponentDraws, Structure, Values

if TYPE_CHECKING:
    import xarray as xr

# The simulated rows of a class among which a row is ranked, and those that give a rough rank.
_REPLICATES, _ROUGH_REPLICATES = 4000, 200


@dataclass(frozen=True, eq=False)
class ComponentPosterior(Posterior):
    structure: Structure

    @property
    @abstractmethod
    def _terms(self) -> Terms:
        """What predictions average over, with a target for each state or draw and each class."""

    @abstractmethod
    def _parameters(self, index: Ints) -> Values: ...

    def draws(self, index: Ints) -> ComponentDraws:
        return ComponentDraws(self.structure, self._parameters(index), self.sampling.total)

    def add_to_pymc(self, sample: Sample) -> None:
        graph.add_to_pymc(self.structure, sample)

    @property
    def width(self) -> int:
        return int(len(self._mean.target) * self.structure.term_time / WIDTH_TIME)

    @property
    def draw_size(self) -> int:
        return 3 * self.structure.size

    def log_density(self, rows: Rows) -> Floats:
        return self._mean.log_density(rows).T

    def log_density_batches(self, rows: Rows) -> Floats:
        terms = self._batches
        return terms.log_density(rows).reshape(terms.targets // self.n_classes, self.n_classes, len(rows)).mT

    def simulate(self, labels: Ints, rng: np.random.Generator) -> Floats:
        return self._mean.simulate(labels, rng)

    def score(self, rows: Rows) -> Scores:
        """Typicality is that of the cells that have a value."""
        density = self.log_density(rows)
        level = self.log_density(rows.without_bounds) if rows.has_bounds else density
        chance = self._levels.chance_below(level)
        if len(incomplete := self._incomplete(rows.values)):
            chance[incomplete] = self._incomplete_typicality(rows.values[incomplete], level[incomplete])
        return Scores(density, chance)

    def coords(self) -> dict[str, Sequence[Any]]:
        return self.structure.coords()

    def trace(self, sample: Sample | None, per_chain: int | None = None) -> Groups:
        groups = super().trace(sample, per_chain)
        if "sd" in groups["posterior"]:
            also = " and log_likelihood" if "left_out" in groups["posterior"].attrs else ""
            groups["posterior"].attrs["left_out"] = (
                f"cov{also}, at over {TRACE_FLOATS:,} numbers. Fewer draws would make room."
            )
        return groups

    def log_likelihood(self, sample: Sample, per_chain: int | None) -> "xr.Dataset":
        return self.over_draws(lambda draws: {"x": (("obs",), draws.own_log_density(sample))}, per_chain)

    def prior_trace(self, sample: Sample) -> Groups:
        rng, prior, rows = self.sampling.rng(Stream.PRIOR_DRAWS), [], []
        single_chain = replace(self.sampling, chains=1, draws=self.prior_draw_count(sample))
        for index in single_chain.runs(self.draw_size + sample.rows.values.size):
            values = self.structure.draw(self.structure.prior_states(len(index), rng), np.arange(len(index)), rng)
            draws = ComponentDraws(self.structure, values, self.sampling.total)
            prior.append(draws.variables())
            rows.append({"x": (("obs", "feature"), draws.simulate(sample.labels, rng))})
        return {
            "prior": as_dataset(prior, 1, self.coords()),
            "prior_predictive": as_dataset(rows, 1, {}),  # type: ignore[arg-type]
            "log_prior": self.over_draws(ComponentDraws.log_prior),
        }

    def describe(self) -> list[str]:
        count, learned = self.structure.per_class, self.structure.concentration < 1
        shape = "one component" if count == 1 else f"a mixture of {'up to ' if learned else ''}{count} components"
        return [f"Each class is {shape}. {self._method}", *(block.describe()[1] for block in self.structure.blocks)]

    def treatments(self, n_columns: int) -> list[Treatment]:
        out = [Treatment("constant")] * n_columns
        for block in self.structure.blocks:
            treatment, _ = block.describe()
            for j in block.columns:
                out[j] = treatment
        return out

    @property
    @abstractmethod
    def _method(self) -> str: ...

    @property
    def _distinct_terms(self) -> Terms:
        return self._terms

    @cached_property
    def _mean(self) -> Terms:
        return self._average(1)

    @cached_property
    def _batches(self) -> Terms:
        return self._average(BATCHES)

    def _average(self, batches: int) -> Terms:
        """With a target for each batch of consecutive states or draws, and each class."""
        terms = self._distinct_terms
        (state, label), count = np.divmod(terms.target, self.n_classes), terms.targets // self.n_classes
        batch = np.arange(count) * min(batches, count) // count
        log_weight = terms.log_weight - np.log(np.bincount(batch))[batch[state]]
        return terms.retarget(batch[state] * self.n_classes + label, log_weight)

    @cached_property
    def _levels(self) -> LevelTable:
        return self._simulated_levels()

    def _simulated_levels(self) -> LevelTable:
        size = _ROUGH_REPLICATES if self.sampling.rough_typicality else _REPLICATES
        rng = self.sampling.rng(Stream.TYPICALITY)

        def levels(label: int) -> Floats:
            terms, rows = self._mean.of_class(label, self.n_classes), Rows(self.simulate(np.full(size, label), rng))
            return np.concatenate(map_chunks(lambda at: terms.log_density(rows[at])[0], size, self.width))

        return LevelTable.from_replicates([levels(k) for k in range(self.n_classes)])

    def _incomplete(self, values: Floats) -> Ints:
        if not np.isnan(values.min(initial=0.0)) and all(block.reads_every_value for block in self.structure.blocks):
            return np.empty(0, np.intp)
        return np.flatnonzero(np.any([block.holes(values).any(axis=1) for block in self.structure.blocks], axis=0))

    def _incomplete_typicality(self, values: Floats, log_density: Floats) -> Floats:
        """That of a complete row whose log density lies as many standard deviations from its mean."""
        terms = self._terms.take(slice(self.structure.components))
        terms = terms.retarget(terms.target, terms.log_weight)
        complete = terms.simulate(np.zeros(1, np.intp), self.sampling.rng(Stream.COMPLETE_ROW))
        mean, spread = (moment.T for moment in terms.level_moments(np.concatenate([complete, values])))
        chance = self._levels.chance_below(mean[0] + (log_density - mean[1:]) * spread[0] / spread[1:])
        chance[np.all([block.holes(values).all(axis=1) for block in self.structure.blocks], axis=0)] = 1.0
        return chance
