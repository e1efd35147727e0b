"""The stack that `BayesClassifier()` uses, chosen from the table's shape and column types alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..inputs.sample import Sample
from .base import Family
from .components.scales import varying
from .prior import Prior
from .stack import Stack
from .standard import Gaussian, Mixture, StudentT
from .warps.indicators import Indicators
from .warps.scales import Unskewed
from .warps.screening import Screened

# Seconds of one core that the members' fits may take: for up to 1,000 rows, and at most.
_SMALL_BUDGET, _LARGEST_BUDGET = 3.0, 100.0
_MOST_INDICATORS = 200


@dataclass(frozen=True)
class Shape:
    rows: int
    classes: int
    measurements: int
    categories: int
    levels: int
    missing: float  # The share of cells.

    @classmethod
    def of(cls, sample: Sample) -> Self:
        varies = varying(sample.rows)
        columns = [column for column, counts in zip(sample.columns, varies, strict=True) if counts]
        levels = [len(column.levels) for column in columns if column.levels is not None]
        missing = np.isnan(sample.rows).sum(axis=0)[varies].sum() / max(len(sample) * len(columns), 1)
        return cls(len(sample), len(sample.classes), len(columns) - len(levels), len(levels), sum(levels), missing)

    def seconds(self, covariance: str, components: int = 1, tails: bool = False, d: int | None = None) -> float:
        """Roughly what one member takes, in its folds and in the end."""
        d = self.measurements if d is None else d
        groups = 1 if covariance == "tied" else self.classes * components
        if covariance == "diag":
            sweep = self.rows * d * (8 + 40 * tails + components) + 60 * groups * d
        else:
            whitenings = 1 if covariance == "tied" else components
            sweep = self.rows * (60 + (1 + whitenings) * d * d / 16 + (d * self.missing) ** 2 * d / 2)
            sweep += groups * (d**3 / 6 + 12 * d * d + 300) * (2.5 if covariance == "pooled" else 1)
            sweep += self.classes * components * d * d / 2
        sweep += self.rows * components * (10 + d / 3 + self.categories) + 50 * self.classes * components * self.levels
        sampled = tails or components > 1 or (self.missing > 0 and covariance != "diag")
        return 1e-9 * sweep * (1000 if components > 1 else 200 if sampled else 10) + 0.02


def default_family(sample: Sample) -> Family:
    """The candidates in order of merit, for as long as they fit in the time allowed."""
    shape = Shape.of(sample)
    budget, members = float(np.clip(_SMALL_BUDGET * shape.rows / 1000, _SMALL_BUDGET, _LARGEST_BUDGET)), {}
    budget *= max(1, shape.measurements / 100) ** 0.8
    for name, family, seconds in _candidates(shape):
        if seconds <= budget or not members:
            members[name], budget = family, budget - seconds
    return Stack(members, cv=5 if shape.rows <= 20_000 else 3)


def _candidates(shape: Shape) -> Iterator[tuple[str, Family, float]]:
    n, d, cost = shape.rows, shape.measurements, shape.seconds
    columns = d + shape.categories

    def near_shared(strength: float, correlation: float, spread: float = 1) -> Prior:
        return Prior(cov_strength=strength, correlation=correlation, spread=spread, weight_concentration=1)

    yield "linear", Gaussian("tied"), cost("tied")
    yield "linear, unskewed and shrunk", Unskewed(Gaussian("tied", prior=near_shared(0.1 * n, 0, 1.5))), cost("tied")
    if shape.categories and shape.levels <= _MOST_INDICATORS:
        yield "linear in indicators", Indicators(Gaussian("tied", prior=near_shared(0.02 * n, 0))), cost("tied", d=d + shape.levels)
    yield "quadratic", Gaussian(), cost("full")
    yield "quadratic, partly pooled", Gaussian(prior=near_shared(0.03 * n, 0.99)), cost("full")
    yield "quadratic, pooled", Gaussian(prior=near_shared(0.1 * n, 0.9)), cost("full")
    yield "quadratic, unskewed and shrunk", Unskewed(Gaussian(prior=near_shared(0.03 * n, 0.5))), cost("full")
    yield "quadratic, smoothed", Gaussian(prior=near_shared(0.1 * n, 0.5, 10)), cost("full")
    many = 32
    yield "many small clusters", Unskewed(Mixture(many, covariance="tied", df=8, prior=Prior(cov_strength=max(d, 1), weight_concentration=1))), cost("tied", many, True)
    keep = max(1, round(0.3 * columns))
    yield "clusters in the telling columns", Screened(Unskewed(Mixture(3, covariance="full", df=4, prior=near_shared(keep, 0.9))), keep), cost("full", 3, True, min(d, keep))
    yield "two clusters", Mixture(2, covariance="tied", prior=Prior(weight_concentration=1)), cost("tied", 2)
    yield "many axis-aligned clusters", Mixture(16, covariance="diag", prior=Prior(cov_strength=4, weight_concentration=1)), cost("diag", 16)
    yield "few clusters", Unskewed(Mixture(4, covariance="tied", df=8, prior=Prior(cov_strength=max(d, 1), correlation=.9, weight_concentration=1))), cost("tied", 4, True)
    yield "shaped clusters", Mixture(3, covariance="full", df=4, prior=near_shared(max(d, 1), 0.9)), cost("full", 3, True)
    yield "heavy tails, smoothed", StudentT("full", df=4, prior=near_shared(0.1 * n, 0.5, 10)), cost("full", 1, True)
