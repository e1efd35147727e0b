"""The predictive checks of one column, in the shapes that ArviZ's pointwise checks need."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Floats
from ..core.columns import column_mask
from ..inputs.rows import Rows
from ..inputs.sample import Sample
from ..inputs.schema import Schema
from ..models.single import SingleModel

if TYPE_CHECKING:
    import xarray as xr

_PREDICTIVE = ("prior_predictive", "posterior_predictive")
_OF_POSTERIOR_DRAWS = ("posterior", "sample_stats", "log_likelihood", "log_prior")


def column_position(feature: Any, schema: Schema) -> int:
    chosen = np.flatnonzero(column_mask(feature, schema.columns, "feature"))
    if len(chosen) != 1:
        raise ValueError(f"feature must be the name or position of one column, but is {feature!r}.")
    return int(chosen[0])


def one_column(
    tree: "xr.DataTree", model: SingleModel, sample: Sample, column: int, rng: np.random.Generator
) -> "xr.DataTree":
    """Every group has the same rows and draws. `log_likelihood` stays that of the whole row, which LOO leaves out."""
    import xarray as xr

    name, cells = str(model.schema.names[column]), sample.rows.select(column)
    if (role := model.fit.treatments(len(sample.columns))[column].role) == "constant":
        raise ValueError(f"Column {name!r} is constant, so it is not modelled. Choose another feature.")
    groups = {key: node.to_dataset() for key, node in tree.children.items() if node.has_data}
    predictive = [key for key in _PREDICTIVE if key in groups]
    groups |= {key: groups[key].sel(feature=name, drop=True) for key in predictive}
    replicates = groups[predictive[-1]]["x"].values.reshape(-1, len(sample))
    observed = groups["observed_data"].sel(feature=name, drop=True)
    groups["observed_data"] = observed.copy(data={"x": _within_bounds(cells, replicates, rng)})
    if cells.has_bounds:
        groups["constant_data"] = groups["constant_data"].assign(bounded=("obs", cells.bounded))

    kept = observed["obs"].values[cells.measured & ~np.isnan(replicates[0])]  # A class may lack the column.
    if "log_likelihood" in groups:
        kept = kept[np.isin(kept, groups["log_likelihood"]["obs"])]
    if not len(kept):
        raise ValueError(f"No row has a value of {name!r} to check. Choose another feature.")
    for key in {*predictive, "observed_data", "constant_data", "log_likelihood"} & set(groups):
        groups[key] = groups[key].sel(obs=kept)
    for key in set(_OF_POSTERIOR_DRAWS) & set(groups):
        groups[key] = groups[key].isel(draw=slice(len(replicates) // model.fit.sampling.chains))

    levels = sample.columns[column].levels
    notes = {"feature": name} | ({} if levels is None else {"levels": [str(level) for level in levels]})
    # ArviZ knows a discrete variable by its type, and then breaks its ties at random.
    discrete = role != "measurement" and all(_is_whole(groups[key]["x"]) for key in (*predictive, "observed_data"))
    for key in (*predictive, "observed_data"):
        groups[key]["x"] = groups[key]["x"].astype(np.int64 if discrete else np.float64).assign_attrs(notes)
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs=tree.attrs | notes)} | groups)


def _within_bounds(cells: Rows, replicates: Floats, rng: np.random.Generator) -> Floats:
    """A bounded cell gets one of its replicates that obey the bound, or its limit if none does.

    Leaving such cells out would set the values that were detected against replicates of all values.
    """
    values, (lower, upper) = cells.filled.copy(), cells.limits
    for i in np.flatnonzero(cells.bounded):
        if len(within := replicates[(lower[i] <= replicates[:, i]) & (replicates[:, i] <= upper[i]), i]):
            values[i] = rng.choice(within)
    return values


def _is_whole(values: "xr.DataArray") -> bool:
    return bool((np.abs(values.values) < 2**62).all() and (values.values % 1 == 0).all())
