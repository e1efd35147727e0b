"""Distributions of one number. With vector parameters, such a distribution is of independent features."""

from functools import cached_property
from typing import Any

import numpy as np

from ...arrays import Floats
from ...core.typicality import MarginalLevels, finite_poles
from .recipes import parts_of

# Where each quantile takes SciPy a search, only this many are asked for.
_COSTLY_QUANTILES = 65
# These have a method of their own for quantiles, but no formula.
_SEARCHING = ("irwinhall", "ksone", "kstwo")
_MOST_ATOMS = 2**20


class Univariate:
    """One face for SciPy's frozen distributions and its newer classes, over (obs, feature)."""

    integrates_missing = True

    def __init__(self, value: Any) -> None:
        self.value, self.quantile = value, getattr(value, "ppf", None) or value.icdf

    @cached_property
    def n_features(self) -> int:
        shape = np.shape(self.quantile(0.5))
        if any(length != 1 for length in shape[:-1]):
            raise ValueError(
                f"A distribution's parameters must be numbers, or vectors with one for each feature, but have "
                f"shape {shape}. Flatten them."
            )
        return shape[-1] if shape else 1

    def log_density(self, rows: Floats) -> Floats:
        return np.where(np.isnan(rows), 0.0, self._log_pdf(np.nan_to_num(rows))).sum(axis=1)

    def simulate(self, count: int, rng: np.random.Generator) -> Floats | None:
        if hasattr(self.value, "sample"):
            return self.value.sample(count, rng=rng)
        return self.value.rvs(size=(count, self.n_features), random_state=rng) if hasattr(self.value, "rvs") else None

    def levels(self, count: int, rng: np.random.Generator) -> MarginalLevels | None:
        """The log densities of `count` typical rows."""
        # Evenly spaced quantiles stand in for random rows, with an error of 1 / n instead of 1 / √n.
        chances = (np.arange(count) + 0.5) / count
        costly, rows = _has_costly_quantiles(self.value), None
        if costly and not self._discrete:
            by_feature = rng.permuted(self._interpolated_levels(chances), axis=0)
            return MarginalLevels([by_feature], lambda levels, _: np.nansum(levels, axis=1))
        if self.n_features == 1:
            rows = self._counted_quantiles(chances) if costly else self.quantile(chances)
        if rows is None and (rows := self.simulate(count, rng)) is None:
            return None
        rows = np.asarray(rows, np.float64).reshape(count, -1)
        return MarginalLevels([rows], lambda rows, _: finite_poles(self.log_density(rows)))

    def _interpolated_levels(self, chances: Floats) -> Floats:
        """Each feature's log density at its quantiles, which is nearly linear in the log odds in any tail."""
        from scipy.interpolate import PchipInterpolator
        from scipy.special import logit

        # Closer together towards the ends, where rejections are decided.
        knots = np.clip(np.sin(np.linspace(0, np.pi / 2, _COSTLY_QUANTILES)) ** 2, chances[0], chances[-1])
        columns = []
        for levels in self._log_pdf(self.quantile(knots[:, None])).T:
            known = np.isfinite(levels)  # A quantile can round to the edge of the support.
            odds = logit(knots[known])
            columns.append(PchipInterpolator(odds, levels[known])(np.clip(logit(chances), odds[0], odds[-1])))
        return np.column_stack(columns)

    def _counted_quantiles(self, chances: Floats) -> Floats | None:
        """By adding up a discrete distribution's masses. None if they are spread too widely."""
        lowest, count = np.ravel(self.quantile(chances[0] / 1000)), 64
        while count <= _MOST_ATOMS:
            atoms = lowest + np.arange(float(count))
            total = np.exp(self._log_pdf(atoms)).cumsum()
            if total[-1] >= chances[-1]:
                return atoms[np.searchsorted(total, chances)]
            count *= 4
        return None

    def _log_pdf(self, values: Floats) -> Floats:
        return self.value.logpmf(values) if self._discrete else self.value.logpdf(values)

    @cached_property
    def _discrete(self) -> bool:
        # SciPy's newer classes have both methods, and `logpmf` of a transformed one never returns.
        kinds = [kind.__name__ for kind in type(self.value).__mro__]
        return "DiscreteDistribution" in kinds or not hasattr(self.value, "logpdf")


def _has_costly_quantiles(value: Any) -> bool:
    """Judged by kind and not by the clock, so that results are the same on every machine."""
    from scipy import stats

    generator = getattr(value, "dist", value)
    for base in (stats.rv_continuous, stats.rv_discrete):
        if isinstance(generator, base):
            return type(generator)._ppf is base._ppf or generator.name in _SEARCHING
    if type(value).__name__ == "CustomDistribution":  # `make_distribution` borrows the original's method, if any.
        lender = getattr(getattr(value, "_icdf_formula", None), "__self__", value)
        return lender is value or _has_costly_quantiles(lender)
    return any(map(_has_costly_quantiles, parts_of(value)))
