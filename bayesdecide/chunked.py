"""Predictions for inputs that are lazy, or that have more dimensions than rows and features."""

from typing import Any

from .inputs.tables import is_a


def applies_to(X: Any) -> bool:
    """Whether X is a Dask frame, or a DataArray that is chunked or has more than two dimensions."""
    if is_a(X, "xarray", "DataArray"):
        return X.ndim > 2 or X.chunks is not None
    return is_a(X, "dask.dataframe", "DataFrame")
