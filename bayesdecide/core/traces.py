"""Draws as ArviZ's groups."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..inputs.sample import Sample
from .arviz_labels import allow_label_dimension
from .draws import Variables

if TYPE_CHECKING:
    import xarray as xr

# By name. The `label` dimension has no coordinate yet.
type Groups = dict[str, "xr.Dataset"]

# So many draws show whether a row's likelihood varies.
COMPARED_DRAWS = 20


def as_dataset(runs: Sequence[Variables], chains: int, coords: Mapping[str, Sequence[Any]]) -> "xr.Dataset":
    """Consecutive runs of draws, over (chain, draw, ...)."""
    import xarray as xr

    arrays = {}
    for name, (dims, first) in runs[0].items():
        values = np.concatenate([run[name][1] for run in runs]) if len(runs) > 1 else first
        arrays[name] = (("chain", "draw", *dims), values.reshape(chains, len(values) // chains, *first.shape[1:]))
    used = {dim for dims, _ in runs[0].values() for dim in dims}
    return xr.Dataset(arrays, {dim: labels for dim, labels in coords.items() if dim in used})


def as_tree(groups: Groups, classes: Any, features: Sequence[str] = (), sample: Sample | None = None) -> "xr.DataTree":
    """Label the groups, and add the training rows as `observed_data` if they are given."""
    import xarray as xr

    allow_label_dimension()
    groups = dict(groups)
    if sample is not None:
        groups["observed_data"] = xr.Dataset({"x": (("obs", "feature"), sample.rows.values)})
        groups["constant_data"] = xr.Dataset({"y": ("obs", np.asarray(classes)[sample.labels])})
    known: dict[str, Any] = {"label": classes, "feature": list(features)}
    if sample is not None and sample.positions is not None:
        known["obs"] = sample.positions
    for name, group in groups.items():
        bare = [dim for dim in ("chain", "draw", "obs", *known) if dim in group.dims and dim not in group.coords]
        coords = {dim: known.get(dim, pd.RangeIndex(group.sizes[dim])) for dim in bare}
        groups[name] = group.assign_coords({dim: at for dim, at in coords.items() if len(at) == group.sizes[dim]})
        groups[name].attrs.setdefault("inference_library", "bayesdecide")
    if "log_likelihood" in groups:
        groups["log_likelihood"] = telling_rows(groups["log_likelihood"])
    return xr.DataTree(children={name: xr.DataTree(group) for name, group in groups.items()})


def telling_rows(log_likelihood: "xr.Dataset") -> "xr.Dataset":
    """A row that says nothing about θ, such as an empty one, is no observation, and ArviZ's LOO refuses it."""
    first = log_likelihood["x"].values[0, :COMPARED_DRAWS]
    telling = (np.ptp(first, axis=0) > 1e-10) | (len(first) < COMPARED_DRAWS)
    return log_likelihood if telling.all() else log_likelihood.isel(obs=telling)
