"""A PyMC model that the user has already fitted, recast as the `build` function of a family."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ...arrays import Ints
from ...core.posterior import Posterior
from ...core.sampling import Sampling
from ...inputs.names import listing, plain
from ...inputs.rows import Rows
from ...inputs.sample import Column, Sample
from ...inputs.schema import Schema
from ...records import saved
from ..supplied import Supplied
from .building import copy_into_context
from .changed import ChangedPrior, adopt_changed
from .family import PyMCFamily
from .origin import Origin

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

_NEEDS_DATA = (
    "from_pymc needs the rows and the class indices in pm.Data, so that it can put new ones in their place: "
    "x, y = pm.Data('x', X), pm.Data('y', codes), then mu[y] and observed=x. Write the model again in that "
    "way and pass it with the same idata; there is no need to sample again."
)


@saved("replay", "model x y group dims")
@dataclass(frozen=True, eq=False)
class Replay:
    """Builds the user's model again, around other rows."""

    model: Any  # Supplied.
    x: tuple[str, ...]  # The names of its pm.Data.
    y: str
    group: str | None
    dims: dict[str, str]  # Its dimensions of rows and groups, with our names for them.

    def __post_init__(self) -> None:
        if not isinstance(self.model, Supplied):
            object.__setattr__(self, "model", Supplied(self.model, "model"))

    def __call__(self, x: Any, y: Any, group: Any = None) -> None:
        import pymc as pm

        model = self.model.value
        if not isinstance(model, pm.Model) or not {*self.x, self.y} <= set(model.named_vars):
            raise ValueError("This classifier came from from_pymc, so `build` must be the same pm.Model.")
        data, start = {model[self.y]: y} | ({model[self.group]: group} if self.group else {}), 0
        for variable in (model[name] for name in self.x):
            width = variable.get_value()[0].size
            data[variable] = x[:, start] if variable.ndim == 1 else x[:, start : start + width]
            start += width
        copy_into_context(model, data, self.dims)

    def __repr__(self) -> str:
        return "<the user's model>"


def adopt_pymc(
    model: "pm.Model",
    idata: "xr.DataTree",
    *,
    x: str | Sequence[str] | None = None,
    y: str | None = None,
    group: str | None = None,
    classes: str | Sequence[Any] | None = None,
    features: Sequence[str] | None = None,
    group_dim: str | None = None,
    random_state: int = 0,
) -> tuple[Schema, Any, Ints, PyMCFamily | ChangedPrior, Posterior, Sample]:
    """The parts of a classifier: schema, classes, counts, family, fit and sample.

    `x`, `y` and `group` name the `pm.Data` of the rows, class indices and group indices. `classes` are the
    labels of the indices, or the dimension that holds them, `features` the names of the columns, and
    `group_dim` the dimension of the group effects. All but `group` are read from the model if it is clear.
    A model that came from `pymc_model` needs none of them.
    """
    if "posterior" not in getattr(idata, "children", ()):
        raise TypeError("idata must be the DataTree that pm.sample returned, with a posterior group.")
    if (origin := Origin.of(model)) is not None:
        if any(option is not None for option in (x, y, group, classes, features, group_dim)):
            raise ValueError("This model came from pymc_model and knows its rows and classes. Leave those options out.")
        changed = adopt_changed(origin, model, idata, Sampling("nuts", seed=random_state))
        return origin.schema, origin.classes, origin.sample.counts, *changed, origin.sample
    x_names, y = _roles(model, x, y, group)
    tables = [_training_values(model, idata, name) for name in x_names]
    rows, labels = np.column_stack(tables).astype(np.float64), _indices(model, idata, y)
    schema = _schema(rows.shape[1], _feature_names(model, x_names, tables) if features is None else features)
    dims = dict.fromkeys(_row_dimensions(model, y), "obs")
    groups: Ints | None = None
    group_names: tuple[Any, ...] = ()
    if group is not None:
        groups = _indices(model, idata, group)
        group_dim = group_dim or _dimension(model, groups, "group_dim", exclude=classes)
        if group_dim is None:
            raise ValueError("Name the model's dimension of the group effects with group_dim=.")
        dims[group_dim], group_names = "group", _coordinate(model, group_dim)
    if classes is None:
        classes = _dimension(model, labels, "classes", exclude=group_dim) or range(labels.max() + 1)
    names = _coordinate(model, classes) if isinstance(classes, str) else tuple(map(plain, classes))
    if len(set(names)) < max(len(names), labels.max() + 1, 2):
        raise ValueError(
            f"{y!r} runs from 0 to {labels.max()}, so it needs a different label for each, and at least two, "
            f"but `classes` is {listing(names)}."
        )
    sample = Sample(Rows(rows), labels, schema.columns, names, groups, group_names, units=groups)
    family = PyMCFamily(Replay(model, x_names, y, group, dims))
    fit = family.fit(sample, Sampling(seed=random_state), idata)
    return schema, np.array(names), sample.counts, family, fit, sample


def _roles(model: "pm.Model", x: Any, y: str | None, group: str | None) -> tuple[tuple[str, ...], str]:
    """The rows are the data that are observed, and the class indices the data that pick parameters."""
    from pytensor.graph.traversal import ancestors

    data = {variable.name: variable for variable in model.data_vars}
    given = [x] if isinstance(x, str) else list(x or ())
    if unknown := [name for name in (*given, y, group) if name is not None and name not in data]:
        raise ValueError(f"The model has no pm.Data called {listing(unknown)}. {_NEEDS_DATA}")
    observed = set(ancestors([model.rvs_to_values[rv] for rv in model.observed_RVs]))
    if y is None:
        indexing = {
            source
            for variable in ancestors(model.observed_RVs, blockers=model.free_RVs)
            if variable.owner and "AdvancedSubtensor" in type(variable.owner.op).__name__
            for source in ancestors(variable.owner.inputs[1:])
        }
        found = [name for name, variable in data.items() if variable in indexing and name not in (group, *given)]
        if len(found) > 1:
            raise ValueError(f"Say which of {listing(found)} is the class, with y=, and which the group=.")
        y = found[0] if found else None
    given = given or [name for name, variable in data.items() if variable in observed and name not in (y, group)]
    if y is None or not given:
        raise ValueError(f"The {'labels' if given else 'rows'} are baked into the model. {_NEEDS_DATA}")
    if wrong := [name for name in given if data[name].ndim not in (1, 2)]:
        raise ValueError(f"The rows must be (obs,) or (obs, feature), but {listing(wrong)} is neither.")
    return tuple(given), y


def _training_values(model: "pm.Model", idata: "xr.DataTree", name: str) -> np.ndarray:
    """From the trace if possible, since `pm.set_data` may have changed the model after it was sampled."""
    from pytensor.scalar import Cast

    if "constant_data" in idata.children and name in idata["constant_data"]:
        return np.asarray(idata["constant_data"][name])
    for rv in model.observed_RVs if "observed_data" in idata.children else ():
        value = model.rvs_to_values[rv]
        if value.owner and isinstance(getattr(value.owner.op, "scalar_op", None), Cast):
            value = value.owner.inputs[0]
        if value is model[name] and rv.name in idata["observed_data"]:
            return np.asarray(idata["observed_data"][rv.name])
    return model[name].get_value()


def _indices(model: "pm.Model", idata: "xr.DataTree", name: str) -> Ints:
    values = _training_values(model, idata, name)
    if values.ndim != 1 or (values < 0).any() or (values % 1).any():
        raise ValueError(f"{name!r} must hold one index for each row, counting from 0.")
    return values.astype(np.intp)


def _schema(width: int, features: Sequence[Any] | None) -> Schema:
    if features is None:
        return Schema.numbered(width)
    if len(features) != width:
        raise ValueError(f"The model has {width} features, but `features` names {len(features)}.")
    return Schema(tuple(Column(str(name)) for name in features), named=True)


def _row_dimensions(model: "pm.Model", y: str) -> list[str]:
    first = [
        dim for v in (*model.data_vars, *model.observed_RVs) for dim in model.named_vars_to_dims.get(v.name, ())[:1]
    ]
    return [dim for dim in first if dim and _length(model, dim) == len(model[y].get_value())]


def _feature_names(model: "pm.Model", names: Sequence[str], tables: Sequence[np.ndarray]) -> list[Any] | None:
    if all(table.ndim == 1 for table in tables):
        return list(names) if len(names) > 1 else None
    holders = [*names, *(rv.name for rv in model.observed_RVs if rv.ndim == 2)]
    coords = (model.coords.get(dim) for name in holders for dim in model.named_vars_to_dims.get(name, ())[1:])
    width = sum(table[0].size for table in tables)
    return next((list(at) for at in coords if at and len(at) == width and list(at) != [*range(width)]), None)


def _dimension(model: "pm.Model", index: Ints, option: str, exclude: Any) -> str | None:
    """The dimension of the parameters that the index runs along, judged by its length."""
    axes = [model.named_vars_to_dims.get(rv.name, ()) for rv in model.free_RVs]
    of_data = {dim for v in (*model.data_vars, *model.observed_RVs) for dim in model.named_vars_to_dims.get(v.name, ())}
    for candidates in ({dim for own in axes for dim in own[:1]}, {dim for own in axes for dim in own}):
        found = [
            dim
            for dim in candidates - of_data - {None}
            if _length(model, dim) == index.max() + 1 and not (isinstance(exclude, str) and dim == exclude)
        ]
        if len(found) > 1:
            raise ValueError(f"Say which of the dimensions {listing(sorted(found))} is meant, with {option}=.")
        if found:
            return found[0]
    return None


def _coordinate(model: "pm.Model", dim: str) -> tuple[Any, ...]:
    if dim not in model.coords:
        raise ValueError(f"The model has no dimension {dim!r}. It has {listing(model.coords)}.")
    return tuple(map(plain, model.coords[dim] or range(_length(model, dim))))


def _length(model: "pm.Model", dim: str) -> int:
    return int(model.dim_lengths[dim].eval(mode="FAST_COMPILE"))
