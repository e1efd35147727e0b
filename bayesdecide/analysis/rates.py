"""Averages over held-out rows, with uncertainty that respects groups and reweighted classes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse, special

from ..arrays import Floats, Ints
from ..core.class_prior import ClassPrior
from ..costs import CHUNK_FLOATS
from ..inputs.names import listing
from ..models.predictions import Predictions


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

    def mean(self, values: Any) -> float:
        return float(self.weights @ values / self.weights.sum()) if self.weights.any() else np.nan

    def standard_error(self, values: Any) -> float:
        """√(G / (G − 1) Σ_g r_g²), where r_g sums the weighted residuals in each of the G units."""
        count = len(self._unit_weights())
        return float(np.sqrt(self._variance(values) * count / (count - 1))) if count > 1 else np.nan

    def rate_error(self, hits: Any) -> float:
        """The standard error of a rate. Where no case or every case is a hit, it is that of Laplace's rule."""
        units = self._unit_weights()
        if len(units) < 2 or 0 < self.mean(hits) < 1 - 1e-12:
            return self.standard_error(hits)
        size = float(units.sum() ** 2 / (units @ units))
        return float(np.sqrt((size + 1) / (size + 3)) / (size + 2))

    def interval(self, hits: Any, ci_prob: float) -> tuple[float, float]:
        """Wilson's interval for a rate, at the number of independent rows that these are worth."""
        rate, units = self.mean(hits), self._unit_weights()
        if len(units) < 2:
            return 0.0, 1.0
        # With no spread to go by, a unit is worth one row. Weights always cost what Kish's formula says.
        size = float(units.sum() ** 2 / (units @ units))
        if (variance := self._variance(hits)) > 1e-24:
            kish = float(self.weights.sum() ** 2 / (self.weights @ self.weights))
            size = min(rate * (1 - rate) / variance, kish)
        tail, independent = (1 + ci_prob) / 2, len(units) == np.count_nonzero(self.weights)
        pull = (special.ndtri(tail) if independent else special.stdtrit(len(units) - 1, tail)) ** 2 / size
        half = np.sqrt(max(pull * rate * (1 - rate), 0) + pull**2 / 4)
        lower, upper = np.clip((rate + pull / 2 + np.array([-half, half])) / (1 + pull), 0, 1)
        return float(min(lower, rate)), float(max(upper, rate))

    def _unit_weights(self) -> Floats:
        totals = np.bincount(self.units, self.weights)
        return totals[totals > 0]

    def _variance(self, values: Any) -> float:
        totals = np.maximum(np.bincount(self.strata, self.weights), 1e-300)
        centres = np.bincount(self.strata, self.weights * values) / totals
        residuals = np.bincount(self.units, self.weights * (values - centres[self.strata]))
        return float(residuals @ residuals / self.weights.sum() ** 2)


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
        yield (
            rng.gamma(counts, size=(size, n_cells)) if independent else (rng.exponential(size=(size, n_units)) @ table)
        )
