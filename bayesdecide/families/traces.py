"""Draws as ArviZ's groups."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..arrays import Ints
from ..inputs.sample import Sample
from .arviz_labels import allow_label_dimension
from .base import Sampling

if TYPE_CHECKING:
    import xarray as xr

# One variable of a trace holds at most this many numbers (200 MB); a larger one is left out.
TRACE_FLOATS = 25_000_000
_RUN_FLOATS = 4_000_000


def draw_runs(sampling: Sampling, floats_per_draw: int, per_chain: int | None = None) -> Iterator[Ints]:
    """Positions of the first `per_chain` draws of every chain, in runs small enough to hold at once."""
    index = np.arange(sampling.total).reshape(sampling.chains, -1)[:, :per_chain].ravel()
    size = max(1, _RUN_FLOATS // max(floats_per_draw, 1))
    if len(index) * floats_per_draw > _RUN_FLOATS // 10:  # Worth sharing between threads.
        size = min(size, len(index) // sampling.chains)
    return (index[start : start + size] for start in range(0, len(index), size))


def as_tree(groups: Mapping[str, "xr.Dataset"], classes: Any, sample: Sample | None) -> "xr.DataTree":
    """Label the groups, and add the training rows as `observed_data` if they are given."""
    import xarray as xr

    allow_label_dimension()
    groups = dict(groups)
    if sample is not None:
        features = [str(column.name) for column in sample.columns]
        groups["observed_data"] = xr.Dataset({"x": (("obs", "feature"), sample.rows)}, {"feature": features})
        groups["constant_data"] = xr.Dataset({"y": ("obs", np.asarray(classes)[sample.labels])})
    if "log_likelihood" in groups:
        # A row that says nothing about θ, such as an empty one, is no observation, and ArviZ's LOO refuses it.
        first = groups["log_likelihood"]["x"].values[0, :20]
        telling = np.flatnonzero((np.ptp(first, axis=0) > 1e-10) | (len(first) < 20))
        if len(telling) < first.shape[1]:
            groups["log_likelihood"] = groups["log_likelihood"].isel(obs=telling).assign_coords(obs=telling)
    for name, group in groups.items():
        bare = [dim for dim in ("chain", "draw", "obs", "label") if dim in group.dims and dim not in group.coords]
        coords = {dim: classes if dim == "label" else pd.RangeIndex(group.sizes[dim]) for dim in bare}
        groups[name] = group.assign_coords(coords)
        groups[name].attrs.setdefault("inference_library", "bayesdecide")
    return xr.DataTree(children={name: xr.DataTree(group) for name, group in groups.items()})
