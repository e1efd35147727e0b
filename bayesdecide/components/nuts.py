"""A posterior held as parameter draws from PyMC."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..arrays import Floats, Ints
from ..core.nuts import sample_nuts
from ..core.sampling import Sampling
from ..core.traces import Groups
from ..inputs.rows import Rows
from ..inputs.sample import Sample
from ..records import saved
from . import graph
from .densities.terms import Terms
from .posterior import ComponentPosterior
from .structure import Structure, Values

if TYPE_CHECKING:
    import xarray as xr


@saved("nuts posterior", "sampling n_classes structure values sample_stats")
@dataclass(frozen=True, eq=False)
class NutsPosterior(ComponentPosterior):
    """Predictions are a plain average over PyMC's draws."""

    values: Values
    sample_stats: dict[str, Any]

    @classmethod
    def sample(cls, structure: Structure, sample: Sample, sampling: Sampling) -> Self:
        import pymc as pm

        with pm.Model(coords={"label": range(structure.n_classes)}) as model:
            graph.add_to_pymc(structure, sample)
        return cls.of(structure, sample_nuts(model, sampling), sampling)

    @classmethod
    def of(cls, structure: Structure, idata: "xr.DataTree", sampling: Sampling) -> Self:
        """From draws of the structure's PyMC model."""
        posterior = idata["posterior"]
        sampling = replace(sampling, chains=posterior.sizes["chain"], draws=posterior.sizes["draw"])

        def read(name: str) -> Floats:
            return np.array(posterior[name], order="C").reshape(sampling.total, *posterior[name].shape[2:])

        stats = {
            name: stat.values for name, stat in idata["sample_stats"].items() if stat.ndim == 2 and stat.dtype != object
        }
        return cls(sampling, structure.n_classes, structure, graph.read_draws(structure, read, sampling.total), stats)

    def log_density_draws(self, rows: Rows, log_prior: Floats, count: int) -> Floats:
        whole = self._terms.log_density(rows).reshape(len(self.values), self.n_classes, len(rows)).mT
        return whole if count == len(whole) else whole[np.arange(count) * len(whole) // count]

    def trace(self, sample: Sample | None, per_chain: int | None = None) -> Groups:
        import xarray as xr

        stats = xr.Dataset({name: (("chain", "draw"), values) for name, values in self.sample_stats.items()})
        return super().trace(sample, per_chain) | {"sample_stats": stats}

    def _parameters(self, index: Ints) -> Values:
        return self.values.take(index)

    @property
    def _method(self) -> str:
        return "The posterior is sampled by NUTS in PyMC."

    @cached_property
    def _terms(self) -> Terms:
        return self.draws(np.arange(len(self.values))).terms
