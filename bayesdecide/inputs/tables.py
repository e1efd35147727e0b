"""Every library's table in one form: column names, and cells in a NumPy array or a pandas frame."""

import sys
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .names import listing


class Table(NamedTuple):
    names: list[str] | None  # None where the columns have only positions.
    cells: np.ndarray | pd.DataFrame

    def column(self, position: int) -> pd.Series:
        if isinstance(self.cells, pd.DataFrame):
            return self.cells.iloc[:, position]
        return pd.Series(self.cells[:, position], copy=False)

    def numeric(self) -> list[bool]:
        """Which columns have a dtype of real numbers."""
        if isinstance(self.cells, pd.DataFrame):
            return [dtype.kind in "fiu" for dtype in self.cells.dtypes.tolist()]
        return [self.cells.dtype.kind in "fiu"] * self.cells.shape[1]

    def numbers(self, positions: list[int]) -> np.ndarray:
        """Numeric columns as float64, without a copy where they already are one such array."""
        everything = positions == list(range(self.cells.shape[1]))
        if isinstance(self.cells, pd.DataFrame):
            frame = self.cells if everything else self.cells.take(positions, axis=1)
            return frame.to_numpy(np.float64, na_value=np.nan)
        return np.asarray(self.cells if everything else self.cells[:, positions], np.float64)


def is_a(X: Any, module: str, *classes: str) -> bool:
    """`isinstance` without the import: nobody holds a table from a library that is not loaded."""
    return any(isinstance(X, getattr(sys.modules.get(module), name, ())) for name in classes)


def in_memory(given: Any) -> Any:
    """A lazy table, array or column computed, and anything else as it is."""
    if is_a(given, "polars", "LazyFrame"):
        return given.collect()
    lazy = is_a(given, "dask.dataframe", "DataFrame", "Series", "Index") or is_a(given, "dask.array", "Array")
    return given.compute() if lazy else given


def as_table(X: Any) -> Table:
    if type(X) is np.ndarray and X.ndim == 2:  # First, since predicting one row takes only microseconds.
        return Table(None, X)
    if isinstance(X, pd.DataFrame):
        return Table(_names(X.columns.tolist()), X)
    if is_a(X, "polars", "DataFrame"):
        if X.width and all(dtype.is_float() or dtype.is_integer() for dtype in X.dtypes):
            return Table(X.columns, X.to_numpy())
        return as_table(X.to_pandas())
    if is_a(X, "pyarrow", "Table", "RecordBatch"):
        return as_table(X.to_pandas())
    if is_a(X, "xarray", "Dataset"):
        _row_dimension(X)
        return as_table(pd.DataFrame({name: variable.values for name, variable in X.data_vars.items()}))
    if is_a(X, "xarray", "DataArray") and X.ndim == 2:
        X = X.transpose(_row_dimension(X), ...)
        names = _names(X[X.dims[1]].values.tolist())
        return Table(names, _as_array(X.values))
    if (computed := in_memory(X)) is not X:
        return as_table(computed)
    if isinstance(X, np.ndarray) and X.dtype.names:
        return as_table(pd.DataFrame(X))
    return Table(None, _as_array(X))


def row_index(X: Any) -> pd.Index:
    """What the rows are called: pandas' index, xarray's coordinate, or else their positions."""
    if isinstance(X := in_memory(X), pd.DataFrame):
        return X.index
    if is_a(X, "xarray", "DataArray", "Dataset"):
        dimension = _row_dimension(X)
        return X.indexes[dimension] if dimension in X.indexes else pd.RangeIndex(X.sizes[dimension])
    return pd.RangeIndex(len(X) if hasattr(X, "__len__") else len(np.asarray(X)))


def _names(labels: list[Any]) -> list[str] | None:
    """Numbers, such as wavelengths, are names too, unless they merely count the columns."""
    return None if labels == list(range(len(labels))) else [str(label) for label in labels]


def _row_dimension(X: Any) -> Any:
    if is_a(X, "xarray", "DataArray"):
        return next((dimension for dimension in X.dims if dimension != "feature"), "feature")
    shapes = {variable.dims for variable in X.data_vars.values()}
    if len(shapes) != 1 or len(dimensions := shapes.pop()) != 1:
        raise ValueError(
            f"A Dataset's variables must all lie along one dimension, but X has {listing(X.dims)}. "
            "Use X.to_dataarray('feature') instead."
        )
    return dimensions[0]


def _as_array(X: Any) -> np.ndarray:
    if "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X):
        raise TypeError("Sparse data was passed for X, but dense data is required. Use X.toarray().")
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(float if X.dtype.kind in "fiu" else object), np.nan)
    try:
        cells = np.asarray(X)
    except ValueError as error:
        raise ValueError("The rows of X differ in length. Write a missing cell as NaN or None.") from error
    if cells.dtype.kind in "US" and not isinstance(X, np.ndarray):
        cells = np.asarray(X, dtype=object)  # NumPy would turn the numbers and NaN into text as well.
    if cells.ndim == 0:
        raise ValueError(f"X must be a table with a row for each case, not a {type(X).__name__}.")
    if cells.ndim == 1:
        raise ValueError(
            f"Expected 2D array, got 1D array of {len(cells):,} values instead. Reshape your data: "
            "X.reshape(-1, 1) for a single feature, X.reshape(1, -1) for a single case, or pass a frame."
        )
    if cells.ndim > 2:
        raise ValueError(f"X must have two dimensions, cases and features, but its shape is {cells.shape}.")
    return cells
