"""Predictions for inputs that are lazy, or that have more dimensions than rows and features.

Each function takes `method`, which maps an ordinary table to the usual result, and applies it block by block.
"""

from collections.abc import Callable
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .inputs.tables import is_a

if TYPE_CHECKING:
    import xarray as xr

type Method = Callable[[Any], Any]


def applies_to(X: Any) -> bool:
    """Whether X is a Dask frame, or a DataArray that is chunked or has more than two dimensions."""
    if is_a(X, "xarray", "DataArray"):
        return X.ndim > 2 or X.chunks is not None
    return is_a(X, "dask.dataframe", "DataFrame")


def decide(method: Method, X: Any) -> Any:
    """A Dataset over a DataArray's other dimensions, or a Dask frame partitioned like X."""
    if is_a(X, "xarray", "DataArray"):
        return _over_array(method, X)
    return X.map_partitions(_call, _shared(method), meta=method(X._meta))


def predictive(method: Method, X: Any) -> "xr.Dataset":
    """A Dataset over a DataArray's other dimensions, or over a Dask frame's rows, and `label`.

    A Dask frame is read once straight away, because a Dataset must know its length.
    """
    if is_a(X, "xarray", "DataArray"):
        return _over_array(method, X)
    import dask
    import dask.array as da
    import xarray as xr

    empty, shared, partitions = method(X._meta), _shared(method), X.to_delayed()
    first, *others = indexes = dask.compute(*map(dask.delayed(attrgetter("index")), partitions))
    results = [dask.delayed(_arrays)(partition, shared) for partition in partitions]
    variables = {}
    for at, (name, variable) in enumerate(empty.data_vars.items()):
        blocks = [
            da.from_delayed(result[at], (len(index), *variable.shape[1:]), variable.dtype)
            for result, index in zip(results, indexes, strict=True)
        ]
        variables[name] = (variable.dims, da.concatenate(blocks))
    obs = first.append(others).to_flat_index().rename("obs")
    return xr.Dataset(variables, {"obs": obs, "label": empty["label"]}, empty.attrs)


def _over_array(method: Method, X: "xr.DataArray") -> "xr.Dataset":
    import xarray as xr

    if "feature" not in X.dims and X.ndim != 2:
        raise ValueError(
            f"X has the dimensions {X.dims}, and none is called 'feature'. Say which one holds the "
            f"features, as in X.rename({X.dims[-1]}='feature')."
        )
    feature = "feature" if "feature" in X.dims else X.dims[1]
    names = X.indexes.get(feature)
    # No rows are enough to check the columns and the options now, and to learn the form of the result.
    empty = method(_table(np.empty((0, X.sizes[feature])), names))
    labels = {"label": empty["label"]} if isinstance(empty, xr.Dataset) else {}
    if clashes := [name for name in (*empty, *labels) if name in X.coords or name in X.dims]:
        raise ValueError(f"The result needs the name {clashes[0]!r}, which X uses. Rename X's first.")
    carrier = np.asarray(method)  # An array of no dimensions is broadcast to every block.
    if X.chunks is not None:
        import dask.array as da

        X, carrier = X.chunk({feature: -1}), da.from_delayed(_shared(carrier), (), object)
    results = xr.apply_ufunc(
        _on_block,
        X,
        xr.Variable((), carrier),
        kwargs={"names": names},
        input_core_dims=[[feature], []],
        output_core_dims=[list(labels) for _ in empty],
        output_dtypes=[_cells(empty[name]).dtype for name in empty],
        dask="parallelized",
        dask_gufunc_kwargs={"output_sizes": {name: len(values) for name, values in labels.items()}},
        keep_attrs=False,
    )
    coords = {name: coordinate for name, coordinate in X.coords.items() if feature not in coordinate.dims}
    return xr.Dataset(dict(zip(empty, results, strict=True)), attrs=empty.attrs).assign_coords(coords | labels)


def _shared(value: Any) -> Any:
    """A task of its own, which each worker fetches once. As an argument it would travel with every task."""
    import dask

    return dask.delayed(value, pure=False, traverse=False)


def _on_block(block: np.ndarray, carrier: Any, names: pd.Index | None) -> tuple[np.ndarray, ...]:
    arrays = _arrays(_table(block.reshape(-1, block.shape[-1]), names), np.asarray(carrier).item())
    return tuple(array.reshape(block.shape[:-1] + array.shape[1:]) for array in arrays)


def _table(rows: np.ndarray, names: pd.Index | None) -> Any:
    return rows if names is None else pd.DataFrame(rows, columns=names, copy=False)


def _call(table: Any, method: Method) -> Any:
    return method(table)


def _arrays(table: Any, method: Method) -> list[np.ndarray]:
    result = method(table)
    return [_cells(result[name]) for name in result]


def _cells(column: Any) -> np.ndarray:
    """Labels as objects, so that every block has one dtype whether or not it rejects a row."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return np.append(column.cat.categories.to_numpy(object), np.nan)[column.cat.codes]
    return column.to_numpy()
