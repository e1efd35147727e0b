"""The posterior of a user's PyMC model: draws as plain arrays, with the function that gives them meaning."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ...arrays import Floats, Ints
from ...core.draws import Draws, Variables
from ...core.nuts import forward_draws
from ...core.posterior import Posterior
from ...core.predictor import Scores
from ...core.sampling import Stream
from ...core.traces import Groups
from ...core.treatment import Treatment
from ...costs import TRACE_FLOATS
from ...inputs.names import locate
from ...inputs.rows import Rows
from ...inputs.sample import Sample
from ...records import saved
from .building import BUILDING, build_model, copy_into_context, placeholder
from .likelihood import Likelihood
from .program import Program, Values
from .stored import StoredDraws


@saved(
    "pymc posterior",
    "sampling n_classes build layout summaries posterior statistics "
    "new_site formulas fingerprint site fingerprint_rows",
)
@dataclass(frozen=True, eq=False)
class PyMCPosterior(Posterior):
    build: Callable[..., Any]
    layout: Sample  # With no rows.
    summaries: tuple[np.ndarray, ...]
    posterior: StoredDraws
    statistics: StoredDraws | None
    new_site: dict[str, np.ndarray]  # Group effects for groups not seen in training, over (draw, ...).
    formulas: tuple[str, ...]
    fingerprint: Floats  # A few log densities, by which the wrong function is noticed after loading.
    site: int | None = None  # None is a new group.
    fingerprint_rows: Floats | None = None  # Simulated, since fixed rows may all be impossible.

    def with_program(self, program: Program) -> Self:
        """Spares compiling it again."""
        vars(self)["program"] = program
        return self

    @cached_property
    def program(self) -> Program:
        with BUILDING:
            likelihood = Likelihood(build_model(self.build, placeholder(self.layout)))
            names = {rv.name for rv in likelihood.model.free_RVs}
            if names <= set(self.posterior.flat) and len(likelihood.summaries) == len(self.summaries):
                program = Program(likelihood, self.posterior.flat, self.summaries)
                found = program.fingerprint(self.posterior.flat, self.fingerprint_rows)
                if np.allclose(found, self.fingerprint, equal_nan=True):
                    return program
        raise ValueError(
            "This is not the model that was fitted, which was: "
            f"{'; '.join(self.formulas)}. Give load the same `build`, or fit again."
        )

    @cached_property
    def draw_size(self) -> int:
        return sum(values[0].size for values in self.posterior.flat.values())

    def draws(self, index: Ints) -> "PyMCDraws":
        theta = {**self.posterior.flat, **(self.new_site if self.site is None else {})}
        # Each place in `new_site` is a new group. Taking them in turn averages over any group covariates.
        places = len(self.layout.group_names) or 1
        sites = index % places if self.site is None else np.full(len(index), self.site)
        chosen = {rv.name: theta[rv.name][index] for rv in self.program.shapes}
        return PyMCDraws(self.program, chosen, sites, np.arange(self.n_classes), self.posterior)

    def for_group(self, group: Any) -> Self:
        (site,) = locate([group], self.layout.group_names)
        if not self.new_site or site < 0:
            return self
        if site not in self._at_site:
            self._at_site[site] = replace(self, site=site).with_program(self.program)
        return self._at_site[site]

    def score(self, rows: Rows) -> Scores:
        with BUILDING:  # The first thread to ask does the simulating for all.
            _ = self._replicate_levels
        return super().score(rows)

    def trace(self, sample: Sample | None, per_chain: int | None = None) -> Groups:
        import xarray as xr

        groups = {"posterior": self.posterior.dataset()}
        if self.statistics is not None:
            groups["sample_stats"] = self.statistics.dataset()
        if sample is not None and self.sampling.total * len(sample) <= TRACE_FLOATS:
            values = self._log_likelihood(sample).reshape(self.sampling.chains, -1, len(sample))
            groups["log_likelihood"] = xr.Dataset({"x": (("chain", "draw", "obs"), values)})
        elif sample is not None:
            groups["posterior"].attrs["left_out"] = "log_likelihood, which would be too large"
        return groups

    def prior_trace(self, sample: Sample) -> Groups:
        import xarray as xr

        count = self.prior_draw_count(sample)
        names, rng = list(self.posterior.variables), self.sampling.rng(Stream.REPLICATES)
        with BUILDING:
            model = build_model(self.build, sample).model
            sampling = replace(self.sampling.branch(Stream.PRIOR_DRAWS), chains=1, draws=count)
            drawn = forward_draws([model[name] for name in names], sampling)
            theta = {name: values[0] for name, values in drawn.items()}
            log_prior = self.pymc_log_prior(model)
        sites = np.zeros(len(sample), int) if sample.groups is None else sample.groups
        rows = self.program.simulate(theta, np.tile(sites, (count, 1)), sample.labels, rng)
        prior = {name: (self.posterior.variables[name][0], values[None]) for name, values in theta.items()}
        features = {"feature": [str(column.name) for column in sample.columns]}
        return {
            "prior": xr.Dataset(prior, self.posterior.coords),
            "log_prior": log_prior,
            "prior_predictive": xr.Dataset({"x": (("chain", "draw", "obs", "feature"), rows[None])}, features),
        }

    def add_to_pymc(self, sample: Sample) -> None:
        with BUILDING:
            copy_into_context(training_likelihood(self.build, sample).model)

    def describe(self) -> list[str]:
        sites = f" It has effects for {len(self.layout.group_names)} groups, and draws those of a new group."
        sites = sites if self.new_site else ""
        return [
            f"The user's own PyMC model, averaged over {self.sampling.total:,} draws.{sites}",
            f"Its likelihood and priors: {'; '.join(self.formulas)}.",
        ]

    def treatments(self, n_columns: int) -> list[Treatment]:
        return [Treatment("other", "modelled in PyMC")] * n_columns

    @cached_property
    def _at_site(self) -> dict[int, Self]:
        return {}

    def _log_likelihood(self, sample: Sample) -> Floats:
        """(draw, obs), each row in its own class and group."""
        out = np.empty((self.sampling.total, len(sample)))
        sites = sample.groups if self.new_site and sample.groups is not None else np.zeros(len(sample), int)
        for site, label in np.unique(np.column_stack([sites, sample.labels]), axis=0):
            at = np.flatnonzero((sites == site) & (sample.labels == label))
            fit = self.for_group(sample.group_names[site]) if self.new_site else self
            for run in self.sampling.runs(self.draw_size + sample.rows[at].values.size):
                out[np.ix_(run, at)] = fit.draws(run).class_log_density(sample.rows[at], label)
        return out


@dataclass(frozen=True, eq=False)
class PyMCDraws(Draws):
    program: Program
    theta: Values
    sites: Ints
    classes: Ints
    stored: StoredDraws

    def log_density(self, rows: Rows) -> Floats:
        if rows.values.ndim == 2:
            return self.program.log_density(self.theta, self.sites, rows.exact, self.classes)
        out = np.empty((*rows.values.shape[:2], len(self.classes)))
        for s, own in enumerate(rows.exact):
            theta = {name: values[s : s + 1] for name, values in self.theta.items()}
            out[s] = self.program.log_density(theta, self.sites[s : s + 1], own, self.classes)[0]
        return out

    def class_log_density(self, rows: Rows, label: int) -> Floats:
        return self.program.log_density(self.theta, self.sites, rows.exact, np.array([label]))[..., 0]

    def variables(self) -> Variables:
        return {name: (self.stored.variables[name][0][2:], values) for name, values in self.theta.items()}

    def simulate(self, labels: Ints, rng: np.random.Generator) -> Floats:
        return self.program.simulate(self.theta, self.sites[:, None], labels, rng)


def training_likelihood(build: Callable[..., Any], sample: Sample) -> Likelihood:
    """The model that is sampled, with missing cells integrated out."""
    likelihood = Likelihood(build_model(build, sample))
    likelihood.check_rows(sample.rows.exact)
    likelihood.discount(sample.rows.values, sample.worth)
    return likelihood
