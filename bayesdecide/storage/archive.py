"""What a saved classifier holds."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.arviz_labels import allow_label_dimension
from ..costs import STORED_FLOATS
from ..inputs.names import listing, warn
from ..models.model import Model

if TYPE_CHECKING:
    import xarray as xr

# The mean and spread of a class with fewer independent rows than this come close to being those rows' values.
FEWEST_ROWS = 5
# Groups that hold the training rows, or a number for each of them.
_ROW_GROUPS = ("observed_data", "constant_data", "log_likelihood")


def save(path: str | PathLike[str], settings: Mapping[str, Any], model: Model, include_data: bool) -> None:
    from . import netcdf

    if not isinstance(settings["random_state"], int | None):
        settings = {**settings, "random_state": model.fit.sampling.seed}  # The seed that a generator gave.
    if not include_data:
        _warn_of_rows_that_show(model)
    kept = model.for_file() if include_data else model.for_file().without_rows()
    # Exact draws are the same without the rows, whose likelihood takes longer than all the rest.
    source = kept if kept.described.model.is_exact else model
    netcdf.write(path, (dict(settings), kept), _tree(source, include_data))


def load(path: str | PathLike[str], build: Any) -> tuple[dict[str, Any], Model]:
    # Importing a module declares its records.
    from ..families import known, product, pymc  # noqa: F401
    from ..families.warps import indicators, scales, screening, sparing  # noqa: F401
    from ..models import merged, single, stacked  # noqa: F401
    from . import netcdf

    (settings, model), load_tree = netcdf.read(path, partial(_function, build))
    return settings, replace(model, stored_idata=partial(_stored_idata, load_tree, list(model.members)))


def small_classes(model: Model) -> np.ndarray:
    """A group's rows are one individual's, as far as they are alike."""
    return (model.counts > 0) & (model.census.worth < FEWEST_ROWS)


def _warn_of_rows_that_show(model: Model) -> None:
    if (small := small_classes(model)).any():
        warn(
            f"The class {listing(model.classes[small])} has fewer than {FEWEST_ROWS} independent rows, which is too "
            "few to hide: its parameters in the file come close to their values. "
            "Share the file as you would those rows."
        )
    if model.counts.any() and model.fingerprint.digest is None and not model.is_exact:
        warn(
            "This model is from a file of format 1, whose mixtures can give training rows away. "
            "Fit it again to hide them."
        )


def _tree(model: Model, include_data: bool) -> "xr.DataTree":
    """The trace, less what is large and can be drawn again. Plain ArviZ cannot tabulate a dimension called `label`."""
    import xarray as xr

    tree = model.own_idata
    groups = {
        name: node.to_dataset() for name, node in tree.children.items() if include_data or name not in _ROW_GROUPS
    }
    limit = model.stored_floats
    if large := [str(name) for name, values in groups["posterior"].items() if values.size > limit and name != "weight"]:
        groups["posterior"] = groups["posterior"].drop_vars(large).assign_attrs(not_stored=", ".join(large))
    if "log_likelihood" in groups and groups["log_likelihood"]["x"].size > STORED_FLOATS:
        del groups["log_likelihood"]
        groups["posterior"] = groups["posterior"].assign_attrs(not_stored=", ".join([*large, "log_likelihood"]))
    dimension = "class"
    while any(dimension in group.variables or dimension in group.dims for group in groups.values()):
        dimension += "_"
    children = {name: xr.DataTree(_renamed(group, "label", dimension)) for name, group in groups.items()}
    return xr.DataTree(xr.Dataset(attrs=tree.attrs | {"class_dimension": dimension}), children)


def _stored_idata(
    load_tree: Callable[[], "xr.DataTree"], members: list[str], name: str | None = None
) -> "xr.DataTree | None":
    """The parameters of the model, or of a stack's candidate. None if the file does not hold them."""
    import xarray as xr

    allow_label_dimension()
    tree: Any = load_tree()
    dimension = tree.attrs.get("class_dimension", "label")
    if name is not None and name != tree.attrs.get("describing_model"):
        # Format 1 stored the trees of some members.
        tree = tree.children.get(f"member_{members.index(name)}") if name in members else None
    if tree is None:
        return None
    groups = {key: _renamed(node.to_dataset(), dimension, "label") for key, node in tree.children.items()}
    if name is not None:
        groups["posterior"] = groups["posterior"].drop_dims("member", errors="ignore")
        groups["posterior"].attrs = {
            k: v for k, v in groups["posterior"].attrs.items() if k not in ("describing_model", "note")
        }
    return xr.DataTree(children={key: xr.DataTree(group) for key, group in groups.items()})


def _renamed(group: "xr.Dataset", old: str, new: str) -> "xr.Dataset":
    return group.rename({old: new}) if old in group.dims and old != new else group


def _function(build: Any, name: str) -> Any:
    function = {str(key): value for key, value in build.items()}.get(name) if isinstance(build, Mapping) else build
    if function is None:
        raise ValueError(
            f"This model needs the code called {name!r}, and a file never holds code. Pass it again: "
            f"load(path, build=...), or build={{{name!r}: ...}} if there are several."
        )
    return function
