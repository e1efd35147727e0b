"""A tree whose draws are made only when they are read, as those of a file are."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing


def lazy_tree(outline: xr.DataTree, build: Callable[[], xr.DataTree], draws: int) -> xr.DataTree:
    """The tree that `build` gives, which differs from `outline` only in having so many draws a chain."""
    groups = {}
    for name, node in outline.children.items():
        group = node.to_dataset()
        if group.sizes.get("draw", draws) != draws:
            variables = {}
            for key, variable in group.data_vars.items():
                shape = tuple(draws if dim == "draw" else size for dim, size in variable.sizes.items())
                values = indexing.LazilyIndexedArray(_Unread(build, f"{name}/{key}", shape, variable.dtype))
                variables[key] = xr.Variable(variable.dims, values, variable.attrs)
            group = xr.Dataset(variables, {**group.drop_dims("draw").coords, "draw": np.arange(draws)}, group.attrs)
        groups[name] = xr.DataTree(group)
    return xr.DataTree(xr.Dataset(attrs=outline.attrs), groups)


@dataclass(eq=False)
class _Unread(BackendArray):
    build: Callable[[], xr.DataTree]
    path: str
    shape: tuple[int, ...]
    dtype: np.dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        values = np.asarray(self.build()[self.path])
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.BASIC, values.__getitem__)

    def __deepcopy__(self, memo: object) -> "_Unread":
        return self
