"""What a saved classifier holds."""

from collections.abc import Mapping
from dataclasses import is_dataclass, replace
from functools import cache, partial
from importlib import import_module
from os import PathLike
from pkgutil import walk_packages
from typing import TYPE_CHECKING, Any

from . import families
from .families.arviz_labels import allow_label_dimension
from .families.base import Family
from .model import Model

if TYPE_CHECKING:
    import xarray as xr

# Groups that hold the training rows, or a number for each of them.
_ROW_GROUPS = ("observed_data", "constant_data", "log_likelihood")
_STORED_FLOATS = 2_000_000


def save(path: str | PathLike[str], settings: Mapping[str, Any], model: Model, include_data: bool) -> None:
    from . import storage

    if not isinstance(settings["random_state"], int | None):
        settings = {**settings, "random_state": model.fit.sampling.seed}  # The seed that a generator gave.
    kept = replace(model, sample=model.sample if include_data else None, stored_idata=None)
    storage.write(path, (dict(settings), kept), _tree(model, include_data), _types())


def load(path: str | PathLike[str], build: Any) -> tuple[dict[str, Any], Model]:
    from . import storage

    (settings, model), load_tree = storage.read(path, _types(), partial(_function, build))
    return settings, replace(model, stored_idata=partial(_stored_idata, load_tree))


def _tree(model: Model, include_data: bool) -> "xr.DataTree":
    """The trace and those of a stack's members, less what is large and can be drawn again."""
    import xarray as xr

    groups = {name: node.to_dataset() for name, node in model.idata.children.items()}
    groups = {name: group for name, group in groups.items() if include_data or name not in _ROW_GROUPS}
    large = [str(name) for name, values in groups["posterior"].items() if values.size > _STORED_FLOATS]
    if large and model.is_exact:
        groups["posterior"] = groups["posterior"].drop_vars(large).assign_attrs(not_stored=", ".join(large))
    members = {
        f"member_{at}": _tree(member, include_data)
        for at, member in enumerate(model.members.values())
        if not member.is_exact
        and member.fit.sampling.total * max(member.fit.draw_size, 3 * int(model.counts.sum())) <= 6 * _STORED_FLOATS
    }
    return xr.DataTree(children={name: xr.DataTree(group) for name, group in groups.items()} | members)


def _stored_idata(load_tree: Any, member: int | None = None) -> "xr.DataTree | None":
    """None if the file does not hold all of it."""
    allow_label_dimension()
    tree = load_tree()
    tree = tree if member is None else tree.children.get(f"member_{member}")
    if tree is None or "not_stored" in tree["posterior"].attrs:
        return None
    return tree.copy().drop_nodes([name for name in tree.children if name.startswith("member_")])


def _function(build: Any, name: str) -> Any:
    function = {str(key): value for key, value in build.items()}.get(name) if isinstance(build, Mapping) else build
    if function is None:
        raise ValueError(
            f"This model needs the code called {name!r}, and a file never holds code. Pass it again: "
            f"load(path, build=...), or build={{{name!r}: ...}} if there are several."
        )
    return function


@cache
def _types() -> dict[str, type]:
    """The only classes that a file may name: this package's families, fits and records."""
    modules = [import_module(found.name) for found in walk_packages(families.__path__, f"{families.__name__}.")]
    modules += [import_module(f"{__package__}.{name}") for name in ("model", "inputs.sample", "inputs.schema")]
    return {
        name: kind
        for module in modules
        for name, kind in vars(module).items()
        if isinstance(kind, type)
        and kind.__module__.startswith(f"{__package__}.")
        and (is_dataclass(kind) or issubclass(kind, Family | tuple))
    }
