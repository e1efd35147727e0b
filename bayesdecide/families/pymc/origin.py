"""What a PyMC model remembers of the classifier that it came from, and that classifier's fit with other draws."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import singledispatch
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ...arrays import Floats
from ...components.nuts import NutsPosterior
from ...components.posterior import ComponentPosterior
from ...core.borrowing import BorrowingPosterior
from ...core.family import Family
from ...core.nuts import statistics
from ...core.posterior import Posterior
from ...core.sampling import Sampling
from ...core.warped import WarpedPosterior
from ...inputs.names import listing
from ...inputs.sample import Sample
from ...inputs.schema import Schema
from ..product import ProductPosterior
from .family import PyMCFamily
from .posterior import PyMCPosterior

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr


@dataclass(frozen=True, eq=False)
class Origin:
    schema: Schema
    classes: Any
    family: Family
    fit: Posterior
    sample: Sample
    prior_setting: Any  # The classifier's `class_prior`.
    class_prior_names: frozenset[str]  # The model's variables that are about the labels alone.

    def mark(self, model: "pm.Model") -> None:
        """`pm.do` and the other transforms make a new model, but they keep the tags of its graph's nodes."""
        for variable in (*model.basic_RVs, *model.potentials):
            if variable.owner is not None:
                variable.owner.tag.bayesdecide_origin = self

    @classmethod
    def of(cls, model: "pm.Model") -> Self | None:
        from pytensor.graph.traversal import ancestors

        nodes = (variable.owner for variable in ancestors([*model.basic_RVs, *model.potentials]) if variable.owner)
        return next((node.tag.bayesdecide_origin for node in nodes if hasattr(node.tag, "bayesdecide_origin")), None)


@dataclass(frozen=True, eq=False)
class ModelDraws:
    """Draws of any named variable of a PyMC model, over (draw, ...)."""

    model: "pm.Model"
    values: dict[str, Floats]
    sampling: Sampling
    stats: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, model: "pm.Model", idata: "xr.DataTree", sampling: Sampling) -> Self:
        posterior = idata["posterior"].to_dataset().transpose("chain", "draw", ...)
        if absent := [rv.name for rv in model.free_RVs if rv.name not in posterior]:
            raise ValueError(f"idata has no draws of {listing(absent)}. Give what pm.sample returned for this model.")
        sampling = replace(sampling, chains=posterior.sizes["chain"], draws=posterior.sizes["draw"])
        values = {
            rv.name: np.array(posterior[rv.name], order="C").reshape(sampling.total, *posterior[rv.name].shape[2:])
            for rv in (*model.free_RVs, *model.deterministics)
            if rv.name in posterior
        }
        return cls(model, values, sampling, statistics(idata))

    def __getitem__(self, name: str) -> Floats:
        """One that was fixed, or was not stored, is worked out."""
        if name not in self.model.named_vars:
            raise ValueError(f"The model has lost its variable {name!r}. Replace it with pm.do, and do not prune it.")
        if name not in self.values:
            (self.values[name],) = self.evaluate([self.model[name]])
        return self.values[name]

    def evaluate(self, graphs: Sequence[Any], count: int | None = None) -> list[Floats]:
        """Under all the draws of the free variables, or the first few."""
        given = {rv: self.values[rv.name] for rv in self.model.free_RVs if rv.name in self.values}
        return under_draws(graphs, given, count or self.sampling.total)


def under_draws(graphs: Sequence[Any], given: dict[Any, Floats], count: int) -> list[Floats]:
    """Each graph's value over (draw, ...), with draws in place of the `given` variables. Nothing is compiled."""
    import pymc as pm
    from pytensor.graph import clone_replace

    inputs = {variable: variable.type() for variable in given}
    function = pm.compile(
        list(inputs.values()), clone_replace(list(graphs), inputs), mode="FAST_COMPILE", on_unused_input="ignore"
    )
    results = [function(*(np.asarray(values[s], v.dtype) for v, values in given.items())) for s in range(count)]
    return [np.stack(values) for values in zip(*results, strict=True)]


type Reader = Callable[[str], Floats]


@singledispatch
def redrawn(fit: Posterior, sample: Sample, read: Reader, draws: ModelDraws) -> Posterior:
    """The fit with the draws of its PyMC model in place of its own. `read` gives those of one variable."""
    raise ValueError(f"A {type(fit).__name__} has no parameters that could be taken from draws of its PyMC model.")


@redrawn.register
def _components(fit: ComponentPosterior, sample: Sample, read: Reader, draws: ModelDraws) -> Posterior:
    return NutsPosterior.of(fit.structure, read, draws.sampling, draws.stats)


@redrawn.register
def _warped(fit: WarpedPosterior, sample: Sample, read: Reader, draws: ModelDraws) -> Posterior:
    return replace(fit, sampling=draws.sampling, inner=redrawn(fit.inner, fit.warp.sample(sample), read, draws))


@redrawn.register
def _borrowing(fit: BorrowingPosterior, sample: Sample, read: Reader, draws: ModelDraws) -> Posterior:
    """What a class lacks depends on the rows, so `fit_family` adds that again."""
    return redrawn(fit.inner, sample, read, draws)


@redrawn.register
def _product(fit: ProductPosterior, sample: Sample, read: Reader, draws: ModelDraws) -> Posterior:
    def part(n: int) -> Posterior:
        return redrawn(fit.parts[n], sample.select(fit.columns[n]), lambda name: read(f"part{n}::{name}"), draws)

    return replace(fit, sampling=draws.sampling, parts=tuple(map(part, range(len(fit.parts)))))


@redrawn.register
def _own_model(fit: PyMCPosterior, sample: Sample, read: Reader, draws: ModelDraws) -> Posterior:
    import xarray as xr

    if fit.new_site:
        raise ValueError("A new group's effects are drawn from the prior in `build`. Change it there, and fit again.")
    size, variables = (draws.sampling.chains, draws.sampling.draws), {}
    for rv, shape in fit.program.shapes.items():
        variables[rv.name] = (fit.posterior.variables[rv.name][0], read(rv.name).reshape(*size, *shape))
    stats = xr.Dataset({name: (("chain", "draw"), values) for name, values in draws.stats.items()})
    groups = {"posterior": xr.Dataset(variables, fit.posterior.coords)} | ({"sample_stats": stats} if stats else {})
    return PyMCFamily(fit.build).fit(sample, draws.sampling, xr.DataTree.from_dict(groups))
