"""Groups of columns that are independent within a class, each with its own family."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import gammaincc

from ..arrays import Floats, Ints
from ..core.columns import column_mask
from ..core.draws import Draws, Variables
from ..core.family import Family, Settings
from ..core.posterior import Posterior
from ..core.predictor import Scores
from ..core.sampling import Sampling, Stream
from ..core.traces import Groups
from ..core.treatment import Treatment
from ..inputs.rows import Rows
from ..inputs.sample import Sample
from ..records import saved
from .standard import Gaussian

_SHARED_DIMS = ("chain", "draw", "label", "obs")


@saved("Product", "parts remainder")
class Product(Family):
    """p(x | k) = Π_g p_g(x_g | k).

    Parameters
    ----------
    parts
        Pairs (columns, family), or a mapping of them. Columns are a name, a position or several of those.
    remainder
        The family of all other columns. None is a `Gaussian`, which models categories as categories.
    """

    def __init__(self, parts: Any = (), *, remainder: Family | None = None) -> None:
        self.parts = parts
        self.remainder = remainder

    def fit(self, sample: Sample, sampling: Sampling) -> Posterior:
        pairs = [
            pair[::-1] if isinstance(pair[0], Settings) else pair
            for pair in (self.parts.items() if hasattr(self.parts, "items") else self.parts)
        ]
        masks = [column_mask(columns, sample.columns, "Product") for columns, _ in pairs]
        uses = sum(masks, np.zeros(len(sample.columns), int))
        if (uses > 1).any():
            name = sample.columns[np.argmax(uses > 1)].name
            raise ValueError(f"Column {name!r} is in two parts of the Product. Give it to one.")
        families = [*(family for _, family in pairs), self.remainder or Gaussian()]
        if any(family.holds_stack for family in families):
            raise ValueError("A Stack mixes probabilities, so it cannot be a part. Stack several Products instead.")
        chosen = [
            (np.flatnonzero(m), family) for m, family in zip([*masks, uses == 0], families, strict=True) if m.any()
        ]
        fits = [family.fit(sample.select(at), sampling.branch(Stream.PART, n)) for n, (at, family) in enumerate(chosen)]
        if len({(fit.sampling.chains, fit.sampling.draws) for fit in fits}) > 1:
            raise ValueError("The parts have different numbers of draws. Set draws and chains outside sampler_kwargs.")
        sampler = max(fit.sampling.sampler for fit in fits)  # "nuts", if any part needed it.
        sampling = replace(sampling, sampler=sampler, chains=fits[0].sampling.chains, draws=fits[0].sampling.draws)
        return ProductPosterior(sampling, len(sample.classes), tuple(at for at, _ in chosen), tuple(fits))


@dataclass(frozen=True, eq=False)
class ProductDraws(Draws):
    columns: tuple[Ints, ...]
    parts: tuple[Draws, ...]

    def log_density(self, rows: Rows) -> Floats:
        return _total(part.log_density(rows.select(at)) for at, part in zip(self.columns, self.parts, strict=True))

    def simulate(self, labels: Ints, rng: np.random.Generator) -> Floats:
        return _side_by_side(self.columns, [part.simulate(labels, rng) for part in self.parts])

    def variables(self) -> Variables:
        return {f"part{n}::{name}": own for n, part in enumerate(self.parts) for name, own in part.variables().items()}


@saved("product posterior", "sampling n_classes columns parts")
@dataclass(frozen=True, eq=False)
class ProductPosterior(Posterior):
    columns: tuple[Ints, ...]
    parts: tuple[Posterior, ...]

    @property
    def width(self) -> int:
        return sum(part.width for part in self.parts)

    @property
    def draw_size(self) -> int:
        return sum(part.draw_size for part in self.parts)

    @property
    def is_complete(self) -> bool:
        return all(part.is_complete for part in self.parts)

    def log_density(self, rows: Rows) -> Floats:
        return _total(part.log_density(own) for part, own in self._split(rows))

    def log_density_batches(self, rows: Rows) -> Floats:
        return _total(part.log_density_batches(own) for part, own in self._split(rows))

    def log_density_draws(self, rows: Rows, log_prior: Floats, count: int) -> Floats:
        """To each part, the others' evidence is part of the prior. Shuffling unties the parts' draws."""
        densities = [part.log_density(own) for part, own in self._split(rows)]
        return _total(
            part.log_density_draws(own, _total([log_prior, *densities[:n], *densities[n + 1 :]]), count)[
                self.sampling.rng(Stream.PART_ORDER, n).permutation(count)
            ]
            for n, (part, own) in enumerate(self._split(rows))
        )

    def score(self, rows: Rows) -> Scores:
        """Fisher's method combines the typicalities of the parts that have anything measured."""
        scores = [part.score(own) for part, own in self._split(rows)]
        measured = _total(~np.isnan(own.values).all(axis=1, keepdims=True) for _, own in self._split(rows))
        with np.errstate(divide="ignore"):
            surprise = _total(-np.log(own.typicality) for own in scores)
        return Scores(_total(own.log_density for own in scores), gammaincc(np.maximum(measured, 1), surprise))

    def draws(self, index: Ints) -> Draws:
        return ProductDraws(self.columns, tuple(part.draws(index) for part in self.parts))

    def simulate(self, labels: Ints, rng: np.random.Generator) -> Floats:
        return _side_by_side(self.columns, [part.simulate(labels, rng) for part in self.parts])

    def trace(self, sample: Sample | None, per_chain: int | None = None) -> Groups:
        pairs = zip(self.columns, self.parts, strict=True)
        return _merge(
            [part.trace(sample and sample.select(at), per_chain) for at, part in pairs], "log_likelihood", _total
        )

    def prior_trace(self, sample: Sample) -> Groups:
        traces = [part.prior_trace(sample.select(at)) for at, part in zip(self.columns, self.parts, strict=True)]
        return _merge(traces, "prior_predictive", lambda rows: _side_by_side(self.columns, rows))

    def add_to_pymc(self, sample: Sample) -> None:
        """Each part is a nested model, whose variables and own dimensions carry its number."""
        import pymc as pm

        model = pm.modelcontext(None)
        for n, (at, part) in enumerate(zip(self.columns, self.parts, strict=True)):
            with pm.Model(f"part{n}"):
                part.add_to_pymc(sample.select(at))
            for dim in [dim for dim in model.coords if dim not in _SHARED_DIMS and not dim.startswith("part")]:
                _rename_dim(model, dim, f"part{n}::{dim}")

    def describe(self) -> list[str]:
        lines = [f"Part {n}: {' '.join(part.describe())}" for n, part in enumerate(self.parts)]
        return [f"The columns fall in {len(self.parts)} parts, independent within a class.", *lines]

    def treatments(self, n_columns: int) -> list[Treatment]:
        by_part = (part.treatments(len(at)) for at, part in zip(self.columns, self.parts, strict=True))
        every = [how._replace(part=n) for n, own in enumerate(by_part) for how in own]
        return [every[at] for at in np.argsort(np.concatenate(self.columns))]

    def for_group(self, group: Any) -> Self:
        parts = tuple(part.for_group(group) for part in self.parts)
        return self if parts == self.parts else replace(self, parts=parts)

    def _split(self, rows: Rows) -> Iterator[tuple[Posterior, Rows]]:
        return ((part, rows.select(at)) for at, part in zip(self.columns, self.parts, strict=True))


def _total(arrays: Any) -> Any:
    return sum(arrays)


def _side_by_side(columns: tuple[Ints, ...], parts: list[Any]) -> Any:
    return np.concatenate(parts, axis=-1)[..., np.argsort(np.concatenate(columns))]


def _merge(traces: list[Groups], by_row: str, combine: Callable[[list[Any]], Floats]) -> Groups:
    """One trace. A name that two parts use gets the part's number; the rows of group `by_row` are combined."""
    import xarray as xr

    names = [
        {name for group in trace if group != by_row for name in (*trace[group].variables, *trace[group].dims)}
        for trace in traces
    ]
    clashing = {name for name in set().union(*names) if sum(name in own for own in names) > 1} - set(_SHARED_DIMS)
    out = {}
    for group in {group: None for trace in traces for group in trace}:
        parts = {n: trace[group] for n, trace in enumerate(traces) if group in trace}
        draws = {"draw": slice(min(part.sizes.get("draw", 0) for part in parts.values()))}
        parts = {n: part.isel(draws, missing_dims="ignore") for n, part in parts.items()}
        if group == by_row and len(parts) == len(traces):
            out[group] = xr.Dataset({"x": (parts[0]["x"].dims, combine([part["x"].values for part in parts.values()]))})
        elif group == "sample_stats":  # ArviZ looks these up by name.
            out[group] = xr.concat(parts.values(), "part", data_vars="all", join="outer").max("part")
        elif group != by_row:
            renamed = [
                part.rename(
                    {name: f"part{n}::{name}" for name in clashing if name in part.variables or name in part.dims}
                )
                for n, part in parts.items()
            ]
            out[group] = xr.merge(renamed, compat="override", join="override", combine_attrs="drop_conflicts")
    return out


def _rename_dim(model: Any, old: str, new: str) -> None:
    """PyMC prefixes a nested model's variables but not its dimensions, which would clash between parts."""
    model.coords[new], model.dim_lengths[new] = model.coords.pop(old), model.dim_lengths.pop(old)
    for variable, dims in model.named_vars_to_dims.items():
        model.named_vars_to_dims[variable] = tuple(new if dim == old else dim for dim in dims)
