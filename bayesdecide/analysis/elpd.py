"""Held-out log P(label | x) in the form that ArviZ compares."""

from typing import TYPE_CHECKING

import numpy as np

from ..arrays import Floats, Ints
from .rates import Weighting

if TYPE_CHECKING:
    from arviz_stats.utils import ELPDDataLOOKFold


def as_elpd(weighting: Weighting, log_probability: Floats, labels: Ints, n_folds: int) -> "ELPDDataLOOKFold":
    """ArviZ takes its points to be independent, so each is the sum over one unit."""
    import xarray as xr
    from arviz_stats.utils import ELPDDataLOOKFold

    count = len(labels)
    points = np.bincount(weighting.units, weighting.weights * log_probability) * count / weighting.total
    return ELPDDataLOOKFold(
        elpd=float(points.sum()),
        se=count * weighting.standard_error(log_probability),
        p=np.nan,  # It would need each row's probability from a fit that saw it.
        n_samples=0,
        n_data_points=len(points),
        scale="log",
        warning=False,
        good_k=None,  # type: ignore[arg-type]
        elpd_i=xr.DataArray(points, dims="obs", name="elpd_i"),
        observed=xr.DataArray(labels, dims="obs", name="y"),
        n_folds=n_folds,
    )
