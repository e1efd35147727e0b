"""One class against the rest, as a diagnostic test is judged."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize
from sklearn import metrics

from ..arrays import Bools, Floats
from .estimates import UNKNOWN, Estimate, rate, ratio, share, total
from .rates import NO_VARIANCE, Weighting

RATES = ("sensitivity", "specificity", "ppv", "npv", "lr_positive", "lr_negative", "auc")
# Nearly even in log odds. Below 0.01 they go on in the same steps, as far as the class's rarity calls for.
_BIN_EDGES, _BIN_STEPS = (0.01, 0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 0.99), (1, 3)
_THRESHOLDS, _THRESHOLD_STEPS = np.arange(1, 100) / 100, (1, 1.5, 2, 3, 4, 5, 6, 7, 8, 9)
_BELOW_PREVALENCE, _MOST_DECADES = 30, 12
_LEAST_IN_BIN = 10
# The units that the usual variance of an AUC is worth, beside those that show its actual variance.
_USUAL_VARIANCE_WORTH = 2.0


@dataclass(frozen=True, eq=False)
class OneClass:
    weighting: Weighting
    present: Bools  # The rows that are of the class,
    called: Bools  # those to which the stated rule gives its answer,
    probability: Floats  # and each row's probability of it.
    ci_prob: float

    @property
    def prevalence(self) -> float:
        return self._cases.total / self.weighting.total

    @property
    def has_both_sides(self) -> bool:
        return bool(self._cases.total and self._others.total)

    def rates(self) -> dict[str, Estimate]:
        # A class that the prior rules out has no weight, and a sensitivity all the same.
        cases = self._cases if self._cases.total else replace(self.weighting, weights=1.0 * self.present)
        found, false_alarm = (rate(side, self.called, self.ci_prob) for side in (cases, self._others))
        estimates = (
            found,
            false_alarm.complement(),
            self._share_among(self.called),
            self._share_among(~self.called).complement(),
            ratio(found, false_alarm),
            ratio(found.complement(), false_alarm.complement()),
            self.auc(),
        )
        return dict(zip(RATES, estimates, strict=True))

    def auc(self) -> Estimate:
        """Mann and Whitney's statistic, with a score interval.

        The variance is DeLong's, by unit. How it would change with the true area, which matters near 1, follows
        Hanley and McNeil's formula in Newcombe's symmetric form.
        """
        if not self.has_both_sides:
            return UNKNOWN
        ranks = np.unique(self.probability, return_inverse=True)[1]
        by_rank = (np.bincount(ranks, side.weights) / side.total for side in (self._cases, self._others))
        cases_below, others_below = ((own.cumsum() - own / 2)[ranks] for own in by_rank)
        area = float(np.clip(self._cases.mean(others_below), 0, 1))
        residuals = self._cases.residuals(others_below) - self._others.residuals(cases_below)
        if min(self._cases.n_units, self._others.n_units) < 2:
            return Estimate(area, 0.0, 1.0, residuals)
        sides, squares = (self._cases, self._others), residuals**2
        # What a site adds to all its rows cancels between its cases and its controls. A patient's part does not.
        by_row = squares.sum() > NO_VARIANCE and self._cases.n_units + self._others.n_units > self.weighting.n_units
        m, n = (side.effective_rows if by_row else side.effective_units for side in sides)

        def variance_over_binomial(a: float) -> float:
            return (1 + ((m + n) / 2 - 1) * ((1 - a) / (2 - a) + a / (1 + a))) / (m * n)

        inflation = 1.0
        if squares.sum() > NO_VARIANCE:
            showing = squares.sum() ** 2 / (squares @ squares)
            actual = squares.sum() / (area * (1 - area) * variance_over_binomial(area))
            inflation = float((showing * actual + _USUAL_VARIANCE_WORTH) / (showing + _USUAL_VARIANCE_WORTH))
        reach = inflation * max(side.quantile(self.ci_prob) for side in sides) ** 2

        def excess(a: Any) -> float:
            return (a - area) ** 2 - reach * a * (1 - a) * variance_over_binomial(a)

        inside = float(np.clip(area, 1e-15, 1 - 1e-15))
        lower, upper = (
            optimize.brentq(excess, end, inside) if excess(inside) < 0 < excess(end) else end for end in (0.0, 1.0)
        )
        return Estimate(area, min(lower, area), max(upper, area), residuals)

    def roc(self) -> pd.DataFrame:
        curve = metrics.roc_curve(self.present, self.probability, sample_weight=self.weighting.weights)
        return pd.DataFrame(dict(zip(("false_positive_rate", "true_positive_rate", "threshold"), curve, strict=True)))

    def net_benefit(self) -> pd.DataFrame:
        """Of treating at P ≥ t: true positives less t / (1 − t) times false positives, as shares of all cases."""
        thresholds = self._down_to_prevalence(_THRESHOLDS, _THRESHOLD_STEPS)
        lines, last_count = [], None
        odds = thresholds / (1 - thresholds)
        for threshold, harm in zip(thresholds, odds, strict=True):
            treated = self.probability >= threshold
            if (count := np.count_nonzero(treated)) != last_count:  # Or else the same rows are treated.
                last_count = count
                true = share(self.weighting, self._cases, treated & self.present, self.ci_prob)
                false = share(self.weighting, self._others, treated & ~self.present, self.ci_prob)
            lines.append((threshold, *total([true, false.times(-harm)])))
        table = pd.DataFrame(lines, columns=["threshold", "net_benefit", "lower", "upper"])
        return table.assign(treat_all=self.prevalence - (1 - self.prevalence) * odds, treat_none=0.0)

    def calibration(self) -> pd.DataFrame:
        """In bins of the class's probability: its mean, and how often a case is of the class, with limits."""
        edges = self._down_to_prevalence(np.array(_BIN_EDGES), _BIN_STEPS)
        ordered = np.sort(self.probability[self.weighting.weights > 0])
        kept: list[Any] = [-np.inf]
        taken: Any = 0
        for edge, below in zip(edges, np.searchsorted(ordered, edges), strict=True):
            if min(below - taken, len(ordered) - below) >= _LEAST_IN_BIN:
                kept.append(edge)
                taken = below
        lines = []
        for low, high in pairwise([*kept, np.inf]):
            inside = (self.probability >= low) & (self.probability < high)
            predicted = self.weighting.only(inside).mean(self.probability)
            lines.append((predicted, *self._share_among(inside)[:3], inside.sum(), self.weighting.mean(inside)))
        return pd.DataFrame(lines, columns=["predicted", "observed", "lower", "upper", "count", "share"])

    @cached_property
    def _cases(self) -> Weighting:
        return self.weighting.only(self.present)

    @cached_property
    def _others(self) -> Weighting:
        return self.weighting.only(~self.present)

    def _share_among(self, chosen: Bools) -> Estimate:
        """P(the class | chosen). At a stated prevalence it comes from Bayes's rule, and not from the chosen rows
        alone: one more false positive, of a class that weighs a hundred times as much, would change everything.
        """
        if not self.weighting.is_reweighted or not self.has_both_sides:
            return rate(self.weighting.only(chosen), self.present, self.ci_prob)
        evidence = ratio(*(rate(side, chosen, self.ci_prob) for side in (self._cases, self._others)))
        if np.isnan(evidence.value):
            return UNKNOWN
        with np.errstate(divide="ignore"):
            value, lower, upper = (1 / (1 + self._others.total / self._cases.total / np.array(evidence[:3]))).tolist()
        return evidence._replace(value=value, lower=lower, upper=upper)

    def _down_to_prevalence(self, usual: Floats, steps: tuple[float, ...]) -> Floats:
        small = np.array([float(f"{step}e-{power}") for power in range(_MOST_DECADES, 2, -1) for step in steps])
        return np.append(small[small >= self.prevalence / _BELOW_PREVALENCE], usual)


def rates_table(by_class: Iterable[Mapping[str, tuple[Any, ...]]], labels: pd.Index) -> pd.DataFrame:
    """From each rate's value and limits."""
    columns = [name + suffix for name in RATES for suffix in ("", "_lower", "_upper")]
    return pd.DataFrame([[value for name in RATES for value in own[name][:3]] for own in by_class], labels, columns)
