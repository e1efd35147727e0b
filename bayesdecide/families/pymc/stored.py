"""PyMC's draws in a form that can be saved."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ...records import saved
from .program import Values

if TYPE_CHECKING:
    import xarray as xr


@saved("stored draws", "variables coords attrs")
@dataclass(frozen=True, eq=False)
class StoredDraws:
    """One group of a trace, as plain arrays."""

    variables: dict[str, tuple[tuple[str, ...], np.ndarray]]  # Dimensions, from chain and draw on, and values.
    coords: dict[str, np.ndarray]
    attrs: dict[str, Any]

    @classmethod
    def of(cls, group: "xr.Dataset") -> Self:
        numeric = [name for name, variable in group.data_vars.items() if variable.dtype.kind in "biuf"]
        group = group[numeric].transpose("chain", "draw", ...)
        variables = {str(name): (tuple(map(str, v.dims)), np.array(v, order="C")) for name, v in group.items()}
        dims = [dim for dim in group.indexes if dim in group.dims and dim not in ("chain", "draw", "label")]
        coords = {str(dim): np.array(group[dim].values.tolist()) for dim in dims}
        attrs = {name: value for name, value in group.attrs.items() if isinstance(value, str | int | float)}
        return cls(variables, {dim: at for dim, at in coords.items() if at.ndim == 1}, attrs)

    @cached_property
    def flat(self) -> Values:
        """Over (draw, ...), chain after chain."""
        return {name: values.reshape(-1, *values.shape[2:]) for name, (_, values) in self.variables.items()}

    def dataset(self) -> "xr.Dataset":
        import xarray as xr

        return xr.Dataset(self.variables, self.coords, self.attrs).copy(deep=True)
