"""The way back from `pymc_model`: a family's likelihood under priors that the user changed in PyMC."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ...arrays import Floats, Ints
from ...core.borrowing import fit_family
from ...core.draws import Draws, Variables
from ...core.family import Family
from ...core.nuts import PriorSampling, sample_nuts
from ...core.posterior import Posterior
from ...core.predictor import Scores
from ...core.sampling import Sampling, Stream
from ...core.traces import Groups, as_dataset
from ...core.wrapper import Wrapper
from ...inputs.names import listing
from ...inputs.rows import Rows
from ...inputs.sample import Sample
from ...records import saved
from ..supplied import Supplied
from .building import BUILDING
from .change import Change
from .origin import ModelDraws, Origin, Reader, redrawn

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr


@saved("ChangedPrior", "family")
class ChangedPrior(Family):
    """`family` under the priors of the user's PyMC model. Its scales and columns stay as they were first fitted."""

    uses_pymc = True

    def __init__(self, family: Family, change: Supplied | None = None) -> None:
        self.family = family
        self.change = change

    def fit(self, sample: Sample, sampling: Sampling) -> "ChangedPosterior":
        import pymc as pm

        change = _held(self.change)
        if (sample.columns, sample.classes) != (change.sample.columns, change.sample.classes):
            raise ValueError("Priors that were changed in PyMC suit only the columns and classes of the first fit.")
        sampling = replace(sampling, sampler="nuts")
        with BUILDING:
            if sample is change.sample or isinstance(sampling, PriorSampling):
                draws, fit = change.draws, change.fit
            else:
                with pm.Model(coords={"label": sample.classes}, model=None) as model:
                    change.add_to_pymc(sample)
                draws = ModelDraws.of(model, sample_nuts(model, sampling), sampling)
                fit = change.fit_to(draws, sample)
        own = Supplied((change, draws), "model")
        return ChangedPosterior(fit.sampling, fit.n_classes, fit, change.differences, own)

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return f"<{self.family!r} with the user's priors>"


@saved("changed posterior", "sampling n_classes inner differences")
@dataclass(frozen=True, eq=False)
class ChangedPosterior(Wrapper):
    """It predicts with the draws alone, so a file needs no code."""

    differences: tuple[str, ...]
    source: Supplied | None = None  # The `Change`, and the `ModelDraws` behind this fit.

    def draws(self, index: Ints) -> Draws:
        return self.inner.draws(index)

    @property
    def width(self) -> int:
        return self.inner.width

    def log_density(self, rows: Rows) -> Floats:
        return self.inner.log_density(rows)

    def log_density_batches(self, rows: Rows) -> Floats:
        return self.inner.log_density_batches(rows)

    def log_density_draws(self, rows: Rows, log_prior: Floats, count: int) -> Floats:
        return self.inner.log_density_draws(rows, log_prior, count)

    def score(self, rows: Rows) -> Scores:
        return self.inner.score(rows)

    def simulate(self, labels: Ints, rng: np.random.Generator) -> Floats:
        return self.inner.simulate(labels, rng)

    def add_to_pymc(self, sample: Sample) -> None:
        with BUILDING:
            _held(self.source)[0].add_to_pymc(sample)

    def prior_trace(self, sample: Sample) -> Groups:
        """Only `log_prior`, if the prior cannot be drawn from."""
        change, draws = _held(self.source)
        sampling = replace(self.sampling.branch(Stream.PRIOR_DRAWS), chains=1, draws=self.prior_draw_count(sample))
        with BUILDING:
            log_prior: Variables = {name: ((), values) for name, values in change.log_prior(draws).items()}
            groups = {"log_prior": as_dataset([log_prior], self.sampling.chains, {})}
            if (drawn := change.prior_draws(sampling)) is None:
                return groups
            prior = change.fit_to(drawn, sample)
        rng = self.sampling.rng(Stream.PRIOR_DRAWS)
        runs = (prior.draws(index) for index in sampling.runs(self.draw_size + sample.rows.values.size))
        rows = as_dataset([{"x": (("obs", "feature"), run.simulate(sample.labels, rng))} for run in runs], 1, {})
        return groups | {"prior": prior.trace(None)["posterior"], "prior_predictive": rows}

    def describe(self) -> list[str]:
        changes = f", which adds or replaces {listing(self.differences, 20)}" if self.differences else ""
        first = f"The priors are those of the user's PyMC model{changes}. That overrides any prior stated below."
        return [first, *self.inner.describe()]


@redrawn.register
def _changed_again(fit: ChangedPosterior, sample: Sample, read: Reader, draws: ModelDraws) -> Posterior:
    return redrawn(fit.inner, sample, read, draws)


def adopt_changed(
    origin: Origin, model: "pm.Model", idata: "xr.DataTree", sampling: Sampling
) -> tuple[ChangedPrior, Posterior]:
    _require_same_observations(model, idata)
    with BUILDING:
        change = Change.of(origin, ModelDraws.of(model, idata, sampling))
    family = ChangedPrior(origin.family, Supplied(change, "model"))
    return family, fit_family(family, change.sample, sampling)


def _held(supplied: Supplied | None) -> Any:
    if supplied is None:
        raise NotImplementedError(
            "This needs the PyMC model whose priors were changed, which no file holds. Give it to from_pymc again."
        )
    return supplied.value


def _require_same_observations(model: "pm.Model", idata: "xr.DataTree") -> None:
    observed = idata["observed_data"].data_vars if "observed_data" in idata.children else {}
    for rv in model.observed_RVs:
        own = np.ravel(model.rvs_to_values[rv].eval(mode="FAST_COMPILE"))
        if rv.name in observed and not np.array_equal(own, observed[rv.name].values.ravel()):
            raise ValueError(f"idata was sampled with other values of {rv.name!r}. Sample this model, and give that.")
