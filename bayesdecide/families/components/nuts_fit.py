"""A posterior held as parameter draws from PyMC."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ...arrays import Floats, Ints
from ...inputs.sample import Sample
from ..base import Sampling
from ..nuts import sample_nuts
from .fit import ComponentFit
from .structure import ComponentDraws, Structure, Values
from .terms import Terms

if TYPE_CHECKING:
    import xarray as xr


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
            return np.array(posterior[name], order="C").reshape(sampling.total, *posterior[name].shape[2:])

        weights = (
            read("weight") + 1e-300 if structure.per_class > 1 else np.ones((sampling.total, structure.n_classes, 1))
        )
        values = Values(weights, tuple(block.read_draws(read) for block in structure.blocks))
        stats = {
            name: stat.values for name, stat in idata["sample_stats"].items() if stat.ndim == 2 and stat.dtype != object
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
