"""Averages over held-out rows, with uncertainty that respects groups and reweighted classes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse, special

from ..arrays import Bools, Floats, Ints
from ..core.class_prior import ClassPrior
from ..costs import CHUNK_FLOATS
from ..inputs.names import listing
from ..models.predictions import Predictions

NO_VARIANCE = 1e-24


@dataclass(frozen=True, eq=False)
class Weighting:
    """How much each prediction counts."""

    weights: Floats
    units: Ints  # Predictions in one unit are not independent.
    strata: Ints  # Sets whose total weight was fixed, not sampled.

    @classmethod
    def of(cls, predictions: Predictions, classes: Any, prior: ClassPrior | None = None) -> Self:
        """Equal weights or, given a prior, π_k / n_k for a row of class k."""
        labels = predictions.labels
        if prior is None:
            return cls(np.ones(len(labels)), predictions.units, np.zeros_like(labels))
        counts = np.bincount(labels, minlength=len(classes))
        if (absent := (counts == 0) & (prior.mean > 0)).any():
            raise ValueError(
                f"Rates cannot be reweighted to this class prior, because no row is of the class "
                f"{listing(classes[absent])}. Add such rows, or give it a prior of 0."
            )
        return cls(prior.mean[labels] / counts[labels], predictions.units, labels)

    def among(self, which: Any) -> Self:
        """Some of the predictions."""
        return type(self)(self.weights[which], self.units[which], np.zeros_like(self.strata[which]))

    def only(self, which: Bools) -> Self:
        """With no weight on the other predictions, so that the units and strata stay as they are."""
        return replace(self, weights=self.weights * which)

    @cached_property
    def total(self) -> float:
        return float(self.weights.sum())

    @cached_property
    def is_reweighted(self) -> bool:
        return bool(self.strata.any())

    @property
    def n_units(self) -> int:
        return len(self._unit_weights)

    @cached_property
    def effective_units(self) -> float:
        return _kish(self._unit_weights)

    def mean(self, values: Any) -> float:
        return float((self.weights * values).sum() / self.total) if self.total else np.nan

    def residuals(self, values: Any) -> Floats:
        """What each unit adds to the error of the mean."""
        centres = np.bincount(self.strata, self.weights * values) / self._stratum_weights
        return np.bincount(self.units, self.weights * (values - centres[self.strata])) / self.total

    def standard_error(self, values: Any) -> float:
        """√(G / (G − 1) Σ_g r_g²), over the residuals of the G units."""
        count = self.n_units
        return float(np.sqrt(self._variance(values) * count / (count - 1))) if count > 1 else np.nan

    def rate_error(self, hits: Any, worth: float = 1.0) -> float:
        """The standard error of a rate. With no spread to go by, it is that of Laplace's rule times a hit's worth."""
        if self.n_units < 2 or self._variance(hits) > NO_VARIANCE:
            return self.standard_error(hits)
        size = self.effective_units
        return float(worth * np.sqrt((size + 1) / (size + 3)) / (size + 2))

    def quantile(self, ci_prob: float) -> float:
        """The standard errors that an interval reaches on each side: Student's, if they were estimated from groups."""
        tail = (1 + ci_prob) / 2
        if self._is_independent:
            return float(special.ndtri(tail))
        freedom = max(self.effective_units - 1, 1)
        return float(special.stdtrit(freedom, tail) * np.sqrt(1 + 1 / freedom))

    def interval(self, hits: Any, ci_prob: float) -> tuple[float, float]:
        """Wilson's interval for a rate, at the number of independent rows that these are worth."""
        if self.n_units < 2:
            return 0.0, 1.0
        # With no spread to go by, a unit is worth one row. Weights always cost what Kish's formula says.
        rate, size = self.mean(hits), self.effective_units
        if (variance := self._variance(hits)) > NO_VARIANCE:
            size = min(rate * (1 - rate) / variance, self.effective_rows)
        pull = self.quantile(ci_prob) ** 2 / size
        half = (max(pull * rate * (1 - rate), 0) + pull**2 / 4) ** 0.5
        lower, upper = ((rate + pull / 2 + side) / (1 + pull) for side in (-half, half))
        return min(max(lower, 0.0), rate), max(min(upper, 1.0), rate)

    @cached_property
    def _unit_weights(self) -> Floats:
        totals = np.bincount(self.units, self.weights)
        return totals[totals > 0]

    @cached_property
    def _stratum_weights(self) -> Floats:
        return np.maximum(np.bincount(self.strata, self.weights), 1e-300)

    @cached_property
    def effective_rows(self) -> float:
        return _kish(self.weights)

    @cached_property
    def _is_independent(self) -> bool:
        return self.n_units == np.count_nonzero(self.weights)

    def _variance(self, values: Any) -> float:
        residuals = self.residuals(values)
        return float(residuals @ residuals)


def _kish(weights: Floats) -> float:
    """The number of equal weights that these are worth."""
    return float(weights.sum() ** 2 / (weights @ weights))


def bootstrap_counts(cells: Ints, n_cells: int, units: Ints, draws: int, rng: np.random.Generator) -> Iterator[Floats]:
    """The Bayesian bootstrap of the number of rows in each cell, as runs of (draw, cell).

    Each unit weighs Exp(1), so without groups the shares of the cells are Dirichlet(counts).
    """
    n_units = int(units.max()) + 1
    counts = np.bincount(cells, minlength=n_cells)
    independent = n_units == len(units)
    table = sparse.csr_array((np.full(len(cells), n_units / len(units)), (units, cells)), (n_units, n_cells))
    run = max(1, CHUNK_FLOATS // (n_cells + (0 if independent else n_units)))
    for start in range(0, draws, run):
        size = min(run, draws - start)
        if independent:
            yield rng.gamma(counts, size=(size, n_cells))
        else:
            yield rng.exponential(size=(size, n_units)) @ table
