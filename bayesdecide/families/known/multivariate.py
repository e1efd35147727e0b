"""Distributions of a whole row, which in SciPy differ in how they take rows and give them."""

from functools import cached_property
from typing import Any

import numpy as np

from ...arrays import Floats
from ...core.typicality import MarginalLevels, finite_poles
from .recipes import kind_of

_OF_COUNTS = ("dirichlet_multinomial", "multinomial", "multivariate_hypergeom")
_LARGEST_COUNT = 2**53


class Multivariate:
    """One face for them, and for any object with `logpdf` or `logpmf`, over (obs, feature)."""

    integrates_missing = False

    def __init__(self, value: Any) -> None:
        self.value, self.kind = value, kind_of(value)

    @cached_property
    def n_features(self) -> int | None:
        rows = self.simulate(2, np.random.default_rng(0))
        return None if rows is None else np.size(rows) // 2

    def log_density(self, rows: Floats) -> Floats:
        if self.kind in ("dirichlet", "gaussian_kde"):
            return self.value.logpdf(rows.T)
        if self.kind == "normal_inverse_gamma":
            return self.value.logpdf(*rows.T)
        if self.kind in _OF_COUNTS:  # Some of these refuse floats, or a whole table for one impossible row.
            are_counts = ((rows >= 0) & (rows <= _LARGEST_COUNT) & (rows == rows.round())).all(axis=1)
            counts = np.where(are_counts[:, None], rows, 0).astype(np.int64)
            return np.where(are_counts, self.value.logpmf(counts), -np.inf)
        return (getattr(self.value, "logpdf", None) or self.value.logpmf)(rows)

    def simulate(self, count: int, rng: np.random.Generator) -> Floats | None:
        if self.kind == "dirichlet_multinomial":
            return rng.multinomial(int(self.value.n), rng.dirichlet(self.value.alpha, count)).astype(np.float64)
        if hasattr(self.value, "resample"):
            return self.value.resample(count, rng).T
        if not hasattr(self.value, "rvs"):
            return None
        rows = self.value.rvs(size=count, random_state=rng)
        if self.kind == "dirichlet":  # A share may round to just beyond where SciPy gives a density.
            return rows.clip(np.finfo(np.float64).tiny, 1)
        return np.column_stack(rows) if self.kind == "normal_inverse_gamma" else rows

    def levels(self, count: int, rng: np.random.Generator) -> MarginalLevels | None:
        """The log densities of `count` typical rows."""
        if (rows := self.simulate(count, rng)) is None:
            return None
        rows = np.asarray(rows, np.float64).reshape(count, -1)
        return MarginalLevels([rows], lambda rows, _: finite_poles(self.log_density(rows)))
