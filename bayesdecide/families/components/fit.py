"""What every posterior of a component model shares, however it was sampled."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ...arrays import Floats, Ints
from ...inputs.sample import Sample
from ...kernels.threads import map_chunks, parallel_map
from ..base import BATCHES, NANOSECONDS, Fit
from ..traces import TRACE_FLOATS, draw_runs
from .block import Variables
from .structure import ComponentDraws, Structure, Values
from .terms import Terms

if TYPE_CHECKING:
    import xarray as xr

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
            groups = {"posterior": draws.variables(most)}
            if scored is not None:
                groups["log_likelihood"] = {"x": (("obs",), draws.own_log_density(scored))}
            return groups

        groups = self._datasets(self._over_draws(summarise, sample))
        left_out = ["cov"] * ("sd" in groups["posterior"]) + ["log_likelihood"] * (scored is not sample)
        if left_out:
            note = f"{' and '.join(left_out)}, at over {TRACE_FLOATS:,} numbers. Fewer draws would make room."
            groups["posterior"].attrs["left_out"] = note
        return groups

    def prior_trace(self, sample: Sample) -> dict[str, "xr.Dataset"]:
        rng, most = self.sampling.rng(4), TRACE_FLOATS // self.sampling.total
        count = int(np.clip(TRACE_FLOATS // 4 // sample.rows.size, 1, self.sampling.draws))
        runs: list[Groups] = []
        for index in draw_runs(replace(self.sampling, chains=1, draws=count), self.draw_size + sample.rows.size):
            draws = self.structure.draw(self.structure.prior_states(len(index), rng), np.arange(len(index)), rng)
            rows = (("obs", "feature"), draws.simulate(sample.labels, rng))
            runs.append({"prior": draws.variables(most), "prior_predictive": {"x": rows}})
        log_prior = self._over_draws(lambda draws: {"log_prior": draws.log_prior()}, sample)
        return self._datasets(runs, chains=1) | self._datasets(log_prior)

    def add_to_pymc(self, sample: Sample) -> None:
        self.structure.add_to_pymc(sample)

    def describe(self) -> list[str]:
        count, concentration = self.structure.per_class, self.structure.concentration
        shape = "one component" if count == 1 else f"a mixture of {'up to ' * (concentration < 1)}{count} components"
        return [f"Each class is {shape}. {self._method}", *(block.describe()[1] for block in self.structure.blocks)]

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

    def _class_log_density(self, rows: Floats, label: int) -> Floats:
        terms = self._mean.of_class(label, self.n_classes)
        return np.concatenate(map_chunks(lambda at: terms.log_density(rows[at])[0], len(rows), self.width))

    def _incomplete(self, rows: Floats) -> Ints:
        if not np.isnan(rows.min(initial=0.0)) and all(block.reads_every_value for block in self.structure.blocks):
            return np.empty(0, np.intp)
        return np.flatnonzero(np.any([block.holes(rows).any(axis=1) for block in self.structure.blocks], axis=0))

    def _incomplete_typicality(self, rows: Floats, log_density: Floats) -> Floats:
        """That of a complete row whose log density lies as many standard deviations from its mean."""
        terms = self._terms.take(slice(self.structure.components))
        terms = terms.retarget(terms.target, terms.log_weight)
        complete = terms.simulate(np.zeros(1, np.intp), self.sampling.rng(5))
        mean, spread = (moment.T for moment in terms.level_moments(np.concatenate([complete, rows])))
        chance = self._levels.chance_below(mean[0] + (log_density - mean[1:]) * spread[0] / spread[1:])
        chance[np.all([block.holes(rows).all(axis=1) for block in self.structure.blocks], axis=0)] = 1.0
        return chance

    def _over_draws(self, function: Callable[[ComponentDraws], Groups], sample: Sample | None) -> list[Groups]:
        return parallel_map(lambda index: function(self.draws(index)), draw_runs(self.sampling, self.draw_size))

    def _datasets(self, runs: list[Groups], chains: int | None = None) -> dict[str, "xr.Dataset"]:
        import xarray as xr

        out = {}
        for group, variables in runs[0].items():
            arrays = {}
            for name, (dims, first) in variables.items():
                values = np.concatenate([run[group][name][1] for run in runs]) if len(runs) > 1 else first
                shape = (chains or self.sampling.chains, -1, *first.shape[1:])
                arrays[name] = (("chain", "draw", *dims), values.reshape(shape))
            used = {dim for dims, _ in variables.values() for dim in dims} if group != "prior_predictive" else ()
            coords = {dim: labels for dim, labels in self.structure.coords().items() if dim in used}
            out[group] = xr.Dataset(arrays, coords)
        return out
