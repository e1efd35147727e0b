"""A posterior over class densities: its draws, and its model in PyMC. All else follows from those."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Floats, Ints
from ..costs import CHUNK_FLOATS, TRACE_FLOATS
from ..inputs.rows import Rows
from ..inputs.sample import Sample
from ..kernels.averages import add_draws
from ..kernels.threads import parallel_map
from .draws import Draws, Variables
from .nuts import forward_draws
from .predictor import BATCHES, Predictor, Scores
from .sampling import Stream
from .traces import Groups, as_dataset
from .typicality import MarginalLevels

if TYPE_CHECKING:
    import xarray as xr

# Typicality ranks a row among this many simulated rows of each class, from each of this many draws.
_REPLICATES, _REPLICATE_DRAWS = 8, 250


@dataclass(frozen=True, eq=False)
class Posterior(Predictor):
    """It predicts by a plain average over its draws, unless a subclass can integrate θ out.

    It is the one owner of those draws: a position names the same θ in the trace and in every analysis.
    """

    @abstractmethod
    def draws(self, index: Ints) -> Draws:
        """The draws at these positions among `sampling.total`, counted chain after chain."""

    @abstractmethod
    def add_to_pymc(self, sample: Sample) -> None:
        """Add the priors and the likelihood to the PyMC model in context, which has the `label` coordinate."""

    @cached_property
    def draw_size(self) -> int:
        """Roughly how many numbers one draw of θ holds."""
        return sum(values.size for _, values in self.draws(np.arange(1)).variables().values())

    @property
    def is_complete(self) -> bool:
        """False if the draws rest on the few states that it predicts with, as after a short run or after loading."""
        return True

    @property
    def width(self) -> int:
        return self.sampling.total * self.n_classes

    def log_density(self, rows: Rows) -> Floats:
        return self._log_mean(rows, np.arange(self.sampling.total))

    def log_density_batches(self, rows: Rows) -> Floats:
        batches = np.array_split(np.arange(self.sampling.total), min(BATCHES, self.sampling.total))
        return np.stack([self._log_mean(rows, batch) for batch in batches])

    def log_density_draws(self, rows: Rows, log_prior: Floats, count: int) -> Floats:
        runs = self._runs(np.arange(count) * self.sampling.total // count, rows.values.size * self.n_classes)
        return np.concatenate([self.draws(run).log_density(rows) for run in runs])

    def score(self, rows: Rows) -> Scores:
        density, levels = self.log_density(rows), self._replicate_levels
        unknown = np.full(density.shape, np.nan)
        return Scores(density, unknown if levels is None else levels.chance_below(rows.values, density))

    def simulate(self, labels: Ints, rng: np.random.Generator) -> Floats:
        if not len(labels):
            return self.draws(np.arange(1)).simulate(labels, rng)[0]
        parts = [self._simulate_class(k, n, rng) for k, n in enumerate(np.bincount(labels).tolist()) if n]
        return np.concatenate(parts)[np.argsort(np.argsort(labels, kind="stable"))]

    def coords(self) -> dict[str, Sequence[Any]]:
        """The labels of its own dimensions. `label` and `feature` are known."""
        return {}

    def trace(self, sample: Sample | None, per_chain: int | None = None) -> Groups:
        """`posterior`, any `sample_stats` and, given the sample, `log_likelihood` with `x` over `obs`.

        It may stop after `per_chain` draws of each chain.
        """
        groups = {"posterior": self.over_draws(lambda draws: draws.variables(), per_chain)}
        if sample is not None and len(sample) * self.sampling.total <= TRACE_FLOATS:
            groups["log_likelihood"] = self.log_likelihood(sample, per_chain)
        elif sample is not None:
            groups["posterior"].attrs["left_out"] = f"log_likelihood, at over {TRACE_FLOATS:,} numbers."
        return groups

    def log_likelihood(self, sample: Sample, per_chain: int | None) -> "xr.Dataset":
        size = sample.rows.values.size * self.n_classes
        return self.over_draws(lambda draws: {"x": (("obs",), draws.own_log_density(sample))}, per_chain, size)

    def prior_trace(self, sample: Sample) -> Groups:
        """The groups `prior`, `log_prior`, and `prior_predictive` with `x` over (chain, draw, obs, feature).

        Here they come from the PyMC model, which must have the trace's variables, and observe the rows as `x`.
        """
        import pymc as pm

        sampling = replace(self.sampling.branch(Stream.PRIOR_DRAWS), chains=1, draws=self.prior_draw_count(sample))
        # Only their classes matter, and PyMC would make variables of any missing cells.
        whole_rows = Rows(self.simulate(sample.labels, sampling.rng(Stream.REPLICATES)))
        with pm.Model(coords={"label": range(self.n_classes)}, model=None) as model:
            self.add_to_pymc(replace(sample, rows=whole_rows))
        dims = {name: own for name, (own, _) in self.draws(np.arange(1)).variables().items()}
        drawn = forward_draws([model[name] for name in (*dims, "x")], sampling)
        return {
            "prior": as_dataset([{name: (own, drawn[name][0]) for name, own in dims.items()}], 1, self.coords()),
            "prior_predictive": as_dataset([{"x": (("obs", "feature"), drawn["x"][0])}], 1, {}),
            "log_prior": self.pymc_log_prior(model),
        }

    def prior_draw_count(self, sample: Sample) -> int:
        return int(np.clip(TRACE_FLOATS // 4 // max(sample.rows.values.size, 1), 1, self.sampling.draws))

    def pymc_log_prior(self, model: Any) -> "xr.Dataset":
        import pymc as pm
        import xarray as xr

        tree = xr.DataTree(children={"posterior": xr.DataTree(self.trace(None)["posterior"])})
        # Compiling would take far longer than one evaluation for each draw does.
        options = {"extend_inferencedata": False, "progressbar": False, "compile_kwargs": {"mode": "FAST_COMPILE"}}
        return pm.stats.compute_log_prior(tree, model=model, **options).drop_vars("label", errors="ignore")

    def over_draws(
        self, function: Callable[[Any], Variables], per_chain: int | None = None, floats_per_draw: int = 0
    ) -> "xr.Dataset":
        """`function(draws)` for all the draws, over (chain, draw, ...)."""
        runs = self.sampling.runs(self.draw_size + floats_per_draw, per_chain)
        parts = parallel_map(lambda index: function(self.draws(index)), runs)
        return as_dataset(parts, self.sampling.chains, self.coords())

    @cached_property
    def _replicate_levels(self) -> MarginalLevels | None:
        index = np.arange(_REPLICATE_DRAWS) * self.sampling.total // _REPLICATE_DRAWS
        labels = np.repeat(np.arange(self.n_classes), _REPLICATES)
        try:
            rows = self.draws(index).simulate(labels, self.sampling.rng(Stream.TYPICALITY))
        except NotImplementedError:  # The user's density may give no random rows.
            return None
        return MarginalLevels([np.concatenate(rows[:, labels == k]) for k in range(self.n_classes)], self._class_level)

    def _class_level(self, values: Floats, label: int) -> Floats:
        runs = self.sampling.runs(self.draw_size + values.size * self.n_classes)
        return _log_mean_exp((self.draws(run).class_log_density(Rows(values), label) for run in runs), (len(values),))

    def _simulate_class(self, label: int, count: int, rng: np.random.Generator) -> Floats:
        """Rows from as many different draws as there are."""
        index = rng.permutation(self.sampling.total)[:count]
        labels = np.full(-(-count // len(index)), label)
        rows = np.concatenate([self.draws(run).simulate(labels, rng) for run in self._runs(index, len(labels))])
        return np.concatenate(list(rows.swapaxes(0, 1)))[:count]

    def _log_mean(self, rows: Rows, index: Ints) -> Floats:
        runs = self._runs(index, rows.values.size * self.n_classes)
        total = _log_mean_exp((self.draws(run).log_density(rows).mT for run in runs), (self.n_classes, len(rows))).T
        total[~rows.measured.any(axis=1)] = 0.0  # Exactly, whatever the rounding.
        return total

    def _runs(self, index: Ints, floats_per_draw: int) -> Iterator[Ints]:
        size = max(1, CHUNK_FLOATS // 2 // max(self.draw_size + floats_per_draw, 1))
        return (index[start : start + size] for start in range(0, len(index), size))


def _log_mean_exp(runs: Iterable[Floats], shape: tuple[int, ...]) -> Floats:
    """Over draws that come in runs, each (draw, *shape)."""
    total, count = np.full(shape, -np.inf), 0
    for run in runs:
        add_draws(np.require(run, np.float64, ["C", "W"]).reshape(len(run), total.size), total.ravel())
        count += len(run)
    return total - np.log(count)
