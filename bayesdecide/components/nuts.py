"""A posterior held as parameter draws from PyMC."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..arrays import Floats, Ints
from ..core.nuts import PriorSampling, sample_nuts, statistics
from ..core.sampling import Sampling, Stream
from ..core.traces import Groups
from ..inputs.rows import Rows
from ..inputs.sample import Sample
from ..records import saved
from . import graph
from .blocks.block import Reader
from .densities.terms import Terms
from .posterior import ComponentPosterior
from .structure import Structure, Values


@saved("nuts posterior", "sampling n_classes structure values sample_stats")
@dataclass(frozen=True, eq=False)
class NutsPosterior(ComponentPosterior):
    """Predictions are a plain average over PyMC's draws."""

    values: Values
    sample_stats: dict[str, Any]

    @classmethod
    def sample(cls, structure: Structure, sample: Sample, sampling: Sampling) -> Self:
        if isinstance(sampling, PriorSampling):
            rng = sampling.rng(Stream.PRIOR_DRAWS)
            values = structure.draw(structure.prior_states(sampling.total, rng), np.arange(sampling.total), rng)
            return cls(sampling, structure.n_classes, structure, values, {})
        import pymc as pm

        # Every parameter is valid by construction, and the checks would be a tenth of the graph to compile.
        with pm.Model(coords={"label": range(structure.n_classes)}, check_bounds=False, model=None) as model:
            graph.add_to_pymc(structure, sample)
        idata = sample_nuts(model, sampling)
        posterior = idata["posterior"]
        sampling = replace(sampling, chains=posterior.sizes["chain"], draws=posterior.sizes["draw"])

        def read(name: str) -> Floats:
            return np.array(posterior[name], order="C").reshape(sampling.total, *posterior[name].shape[2:])

        return cls.of(structure, read, sampling, statistics(idata))

    @classmethod
    def of(cls, structure: Structure, read: Reader, sampling: Sampling, stats: dict[str, Any]) -> Self:
        """From draws of the structure's PyMC model."""
        return cls(sampling, structure.n_classes, structure, graph.read_draws(structure, read, sampling.total), stats)

    def log_density_draws(self, rows: Rows, log_prior: Floats, count: int) -> Floats:
        whole = self._terms.log_density(rows).reshape(len(self.values), self.n_classes, len(rows)).mT
        return whole if count == len(whole) else whole[np.arange(count) * len(whole) // count]

    def trace(self, sample: Sample | None, per_chain: int | None = None) -> Groups:
        import xarray as xr

        stats = xr.Dataset({name: (("chain", "draw"), values) for name, values in self.sample_stats.items()})
        return super().trace(sample, per_chain) | ({"sample_stats": stats} if self.sample_stats else {})

    def _parameters(self, index: Ints) -> Values:
        return self.values.take(index)

    @property
    def _method(self) -> str:
        return "The posterior is sampled by NUTS in PyMC."

    @cached_property
    def _terms(self) -> Terms:
        return self.draws(np.arange(len(self.values))).terms
