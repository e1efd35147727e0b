"""Running the user's function to make a PyMC model, and copying one model into another."""

import inspect
import threading
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ...arrays import Floats
from ...inputs.rows import Rows
from ...inputs.sample import Sample

if TYPE_CHECKING:
    import pymc as pm

# PyTensor builds and compiles graphs through global state, so only one thread may do so at a time.
BUILDING = threading.RLock()

SIGNATURE = (
    "build(x, y) is called inside a pm.Model with the dimensions label, feature and obs. The rows x and the "
    "class indices y are pm.Data, so use them as tensors: pm.Normal('x', mu[y], sigma[y], observed=x)."
)


@dataclass(frozen=True, eq=False)
class Built:
    """A model with the pm.Data through which its rows, class indices and group indices enter."""

    model: "pm.Model"
    x: Any
    y: Any
    group: Any

    @property
    def data(self) -> tuple[Any, Any, Any]:
        return self.x, self.y, self.group


def build_model(build: Callable[..., Any], sample: Sample) -> Built:
    """The user's model of the sample. Missing cells hold stand-ins, which the caller must discount."""
    try:
        return _build(build, sample, name_rows=True)
    except ValueError as error:
        if "'obs' conflicts" not in str(error):
            raise
    return _build(build, sample, name_rows=False)  # "obs" is also a favourite name for the likelihood.


def placeholder(sample: Sample) -> Sample:
    """The sample's layout with made-up rows, so that a model can be built without its training data."""
    count = 2 * max(len(sample.classes), len(sample.group_names), len(sample.columns)) + 1
    count += count == len(sample)  # Anything fixed to the number of training rows must come to light.
    index = np.arange(count)
    rows = np.random.default_rng(0).uniform(0.1, 0.9, (count, len(sample.columns)))
    groups = index % len(sample.group_names) if sample.group_names else None
    return Sample(Rows(rows), index % len(sample.classes), sample.columns, sample.classes, groups, sample.group_names)


def copy_into_context(
    source: "pm.Model",
    data: Mapping[Any, Any] | None = None,
    dims: Mapping[str, str] | None = None,
    only: Container[str] | None = None,
) -> None:
    """Add the source's variables, or `only` some, to the model in context, with `data` replaced and `dims` renamed."""
    import pymc as pm
    import pytensor.tensor as pt
    from pytensor.graph import clone_replace, graph_replace

    target, given = pm.modelcontext(None), dict(dims or {})
    named = [*source.basic_RVs, *source.deterministics, *source.potentials]
    if only is not None:
        named = [variable for variable in (*named, *source.data_vars) if variable.name in only]
    used = {dim for variable in named for dim in source.named_vars_to_dims.get(variable.name, ())}
    renamed = {dim: given.get(dim) or _add_dimension(target, source, dim) for dim in source.coords if dim in used}
    swaps = {variable: pt.constant(variable.get_value()) for variable in _shared(source)}
    swaps |= {source.dim_lengths[old]: target.dim_lengths[new] for old, new in given.items()}
    swaps |= data or {}
    originals = [*named, *(source.rvs_to_values[rv] for rv in source.observed_RVs)]
    # In two steps, since cloning would also copy any of the target's variables that are put in.
    gaps = {old: old.type() for old in swaps}
    filling = {gaps[old]: old.type.filter_variable(new.astype(old.dtype)) for old, new in swaps.items()}
    copies = dict(zip(originals, graph_replace(clone_replace(originals, gaps), filling, strict=False), strict=True))
    for variable in sorted(named, key=lambda variable: list(source.named_vars).index(variable.name)):
        name, copy = _unused(target, variable.name), copies[variable]
        own = source.named_vars_to_dims.get(variable.name)
        axes = tuple(renamed[dim] for dim in own) if own and None not in own else None
        if variable in (*source.deterministics, *source.data_vars):
            pm.Deterministic(name, copy, dims=axes)
        elif variable in source.potentials:
            pm.Potential(name, copy, dims=axes)
        elif variable in source.observed_RVs:
            target.register_rv(copy, name, dims=axes, observed=copies[source.rvs_to_values[variable]])
        else:
            transform, start = source.rvs_to_transforms[variable], source.rvs_to_initial_values[variable]
            target.register_rv(copy, name, dims=axes, default_transform=transform, initval=start)


def _build(build: Callable[..., Any], sample: Sample, name_rows: bool) -> Built:
    import pymc as pm

    coords = {"label": sample.classes, "feature": [str(column.name) for column in sample.columns]}
    coords |= {"obs": range(len(sample))} if name_rows else {}
    coords |= {} if sample.groups is None else {"group": sample.group_names}
    groups = np.zeros(len(sample), int) if sample.groups is None else sample.groups
    with pm.Model(coords=coords, model=None) as model:
        x = pm.Data("x_data", _filled(sample), shape=(None, len(sample.columns)))
        built = Built(model, x, pm.Data("y_data", sample.labels), pm.Data("group_data", groups))
        arguments, sizes = _arguments(build, built, sample)
        try:
            build(*arguments, **sizes)
        except Exception as error:
            error.add_note(SIGNATURE)
            raise
    return built


def _arguments(build: Callable[..., Any], built: Built, sample: Sample) -> tuple[Any, dict[str, int]]:
    """As many of x, y and group as the function takes, and whichever sizes it asks for by name."""
    signature = inspect.signature(build)
    sizes = {"n_classes": sample.classes, "n_features": sample.columns, "n_groups": sample.group_names}
    wanted = {name: len(items) for name, items in sizes.items() if name in signature.parameters}

    def takes(count: int) -> bool:
        try:
            bound = signature.bind(*built.data[:count], **wanted)
        except TypeError:
            return False
        # A third parameter with a default of its own, such as scale=10, is not for the groups.
        third = [signature.parameters[name] for name in bound.arguments if name not in wanted][2:]
        return all(p.default is None or p.default is p.empty for p in third)

    if sample.groups is not None and takes(3):
        return built.data, wanted
    if takes(2):
        return built.data[:2], wanted
    if takes(3):
        raise ValueError("build takes a third argument, each row's group, so call fit(X, y, groups=...).")
    raise TypeError(f"build must take (x, y) or (x, y, group), but takes {signature}. {SIGNATURE}")


def _filled(sample: Sample) -> Floats:
    """Each missing cell gets a value from its own class, group and column, which the model must find possible."""
    rows = sample.rows.exact.copy()
    groups = 0 if sample.groups is None else sample.groups
    pairs = groups * len(sample.classes) + sample.labels
    for j in np.flatnonzero(np.isnan(rows).any(axis=0)):
        seen = ~np.isnan(rows[:, j])
        rows[~seen, j] = rows[seen, j][0] if seen.any() else 1.0
        for kinds in (sample.labels, pairs):  # The closer match comes last, and wins where there is one.
            donors = np.full(kinds.max() + 1, np.nan)
            donors[kinds[seen]] = rows[seen, j]
            matched = ~seen & ~np.isnan(donors[kinds])
            rows[matched, j] = donors[kinds[matched]]
    return rows


def _shared(model: "pm.Model") -> list[Any]:
    return [value for value in (*model.data_vars, *model.dim_lengths.values()) if hasattr(value, "get_value")]


def _add_dimension(target: "pm.Model", source: "pm.Model", dim: str) -> str:
    """The dimension's name in the target, which may already use that name for something else."""
    values = source.coords[dim]
    if values is not None and list(map(str, target.coords.get(dim) or ())) == list(map(str, values)):
        return dim
    name = _unused(target, dim)
    target.add_coord(name, values, length=int(source.dim_lengths[dim].eval(mode="FAST_COMPILE")))
    return name


def _unused(model: "pm.Model", name: str) -> str:
    while name in model.coords or model.named_vars.tree_contains(model.name_for(name)):
        name += "_"
    return name
