"""Intervals for what is made of several rates: their sums, differences and ratios.

Each rate brings its own limits, which stay right where few cases or none are hits. They are combined by the method
of variance estimates recovery (MOVER), with correlations between the independent units.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats
from .rates import NO_VARIANCE, Weighting


class Estimate(NamedTuple):
    value: float
    lower: float
    upper: float
    residuals: Floats  # How each independent unit moves the value, up to a common positive factor,
    step: float = 0.0  # and, on that scale, how far it jumps when one row changes sides.

    def times(self, factor: float) -> "Estimate":
        lower, upper = (self.lower, self.upper) if factor >= 0 else (self.upper, self.lower)
        return Estimate(
            factor * self.value, factor * lower, factor * upper, factor * self.residuals, abs(factor) * self.step
        )

    def complement(self) -> "Estimate":
        return Estimate(1 - self.value, 1 - self.upper, 1 - self.lower, -self.residuals, self.step)


UNKNOWN = Estimate(np.nan, np.nan, np.nan, np.zeros(1))


def rate(weighting: Weighting, hits: Bools, ci_prob: float) -> Estimate:
    if not weighting.total:
        return UNKNOWN
    limits = weighting.interval(hits, ci_prob)
    return Estimate(weighting.mean(hits), *limits, weighting.residuals(hits), 1 / weighting.effective_rows)


def share(whole: Weighting, classes: Weighting, hits: Bools, ci_prob: float) -> Estimate:
    """The rate among all cases of hits that only some `classes` can have. If their weight is fixed, it bounds it."""
    if not whole.is_reweighted or not classes.total:
        return rate(whole, hits, ci_prob)
    return rate(classes, hits, ci_prob).times(classes.total / whole.total)


def total(terms: Sequence[Estimate]) -> tuple[float, float, float]:
    """The sum, and its limits."""
    value = sum(term.value for term in terms)
    if not np.isfinite(value):
        return value, np.nan, np.nan
    correlations = np.array([[1.0 if a is b else _correlation(a, b) for a in terms] for b in terms])
    gaps = np.array([[term.value - term.lower, term.upper - term.value] for term in terms]).T
    below, above = (np.sqrt(max(gap @ correlations @ gap, 0)) if np.isfinite(gap).all() else np.inf for gap in gaps)
    return value, value - below, value + above


def ratio(top: Estimate, bottom: Estimate) -> Estimate:
    """Of two rates. It is infinite if only the second is 0, and NaN with limits of 0 and ∞ if both are."""
    if np.isnan(top.value + bottom.value):
        return UNKNOWN
    with np.errstate(divide="ignore", invalid="ignore"):
        value, upper = np.divide([top.value, 1], [bottom.value, _least_ratio(bottom, top)]).tolist()
    residuals = top.residuals * bottom.value - bottom.residuals * top.value
    return Estimate(
        value, _least_ratio(top, bottom), upper, residuals, max(top.step * bottom.value, bottom.step * top.value)
    )


def _least_ratio(top: Estimate, bottom: Estimate) -> float:
    """The R at which the lower limit of top − R × bottom is 0, as in Fieller's method."""
    down, up = top.value - top.lower, bottom.upper - bottom.value
    a, c = bottom.value**2 - up**2, top.value**2 - down**2
    b = top.value * bottom.value - _correlation(top, bottom) * down * up
    return float(c / (b + np.sqrt(max(b**2 - a * c, 0)))) if c > 0 else 0.0


def _correlation(first: Estimate, second: Estimate) -> float:
    """Less half a row's part in it, as Newcombe advises: two tests that agreed on a few cases may yet differ."""
    a, b = first.residuals, second.residuals
    if not (spread := np.sqrt((a @ a) * (b @ b))) > NO_VARIANCE:
        return 0.0
    product = a @ b
    return float(np.sign(product) * max(abs(product) - first.step * second.step / 2, 0) / spread)
