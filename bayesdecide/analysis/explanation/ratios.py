"""How strong the evidence is: likelihood ratios, and their validation on held-out rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression

from ... import decision
from ...arrays import Bools, Floats, Ints
from ...classifier import BayesClassifier
from ...core.columns import column_mask
from ...inputs.intervals import require_ci_prob, tails
from ...inputs.names import listing, locate, warn
from ...inputs.rows import Rows
from ...inputs.schema import row_index
from ...kernels.threads import map_chunks
from ...models.model import Model
from .. import held_out
from .cases import as_table, in_groups, read_cases

_LN10 = np.log(10)


class Hypotheses(NamedTuple):
    """Two sets of classes, each mixed by the prior."""

    shares: Floats  # (2, label). Each line sums to 1.
    names: tuple[str, str]

    @classmethod
    def of(cls, model: Model, label: Any, against: Any, class_prior: Any) -> Self:
        first = _named(model, label, "label")
        second = ~first if against is None else _named(model, against, "against")
        if (first & second).any() or not second.any():
            raise ValueError("label and against must be different classes, with at least one on each side.")
        prior, sides = model.class_prior(class_prior).mean, (first, second)
        shares = np.array([side * (prior if side.sum() > 1 else 1.0) for side in sides])
        if not shares.any(axis=1).all():
            raise ValueError("The class prior rules out every class on one side of the ratio, so it cannot mix them.")
        names = [" or ".join(map(str, model.classes[side])) for side in sides]
        other = "any other class" if against is None and second.sum() > 1 else names[1]
        return cls(shares / shares.sum(axis=1, keepdims=True), (names[0], other))

    def log_likelihoods(self, log_density: Floats) -> list[Floats]:
        """Of each hypothesis, from log densities over (..., label)."""
        return [decision.log_sum_exp(log_density[..., own > 0] + np.log(own[own > 0]), axis=-1) for own in self.shares]

    def log10_ratio(self, log_density: Floats) -> Floats:
        """0 for a row that is impossible under both."""
        first, second = self.log_likelihoods(log_density)
        return np.subtract(first, second, out=np.zeros(first.shape), where=first != second) / _LN10

    def limits(self, model: Model) -> tuple[float, float]:
        """n cases cannot show that misleading evidence is rarer than 1 in n + 1. Given densities have no limits."""
        if not model.counts.any():
            return -np.inf, np.inf
        first, second = (1 / (own**2 / model.census.worth.clip(1e-9)).sum() for own in self.shares)
        return float(-np.log10(first + 1)), float(np.log10(second + 1))


def likelihood_ratio(
    clf: BayesClassifier,
    X: Any,
    label: Any,
    against: Any = None,
    *,
    ci_prob: float = 0.89,
    class_prior: Any = None,
    groups: Any = None,
) -> pd.DataFrame:
    """log₁₀ [p(x | label) / p(x | against)] for each row, as `log10_ratio`, with its credible `lower` and `upper`.

    Either side is a class, or a list of classes that the prior mixes. `against=None` is all the other classes.

    `attrs["log10_supported"]` holds the least and the largest ratio that so many training rows could support. A
    ratio beyond them rests on the model's tails alone, and warns. `validate_ratios` measures what they do support.
    """
    require_ci_prob(ci_prob)
    model, X = held_out.model_of(clf, class_prior), as_table(X)
    sides = Hypotheses.of(model, label, against, class_prior)
    found = in_groups(model, lambda part, rows: ratios(part, rows, sides, ci_prob), read_cases(model, X), groups)
    table = pd.DataFrame(found, row_index(X), ["log10_ratio", "lower", "upper"])
    low, high = sides.limits(model)
    table.attrs = {
        "label": sides.names[0],
        "against": sides.names[1],
        "ci_prob": ci_prob,
        "log10_supported": (low, high),
    }
    if beyond := int((~table["log10_ratio"].between(low, high)).sum()):
        warn(
            f"{beyond:,} of the {len(table):,} ratios lie outside 1/{10**-low:,.0f} to {10**high:,.0f}, which is all "
            "that so many training rows can support. Beyond it they rest on the model's tails: state the limit."
        )
    return table


def ratios(model: Model, rows: Rows, sides: Hypotheses, ci_prob: float) -> Floats:
    """Over (obs, 3). The interval is that of the posterior given the row too, at even odds between the two sides."""
    count = model.fit.sampling.total
    with np.errstate(divide="ignore"):
        log_prior = np.log(sides.shares.mean(axis=0))

    def limits(at: slice) -> Floats:
        draws = model.fit.log_density_draws(rows[at], np.tile(log_prior, (len(rows[at]), 1)), count)
        log_weight = np.logaddexp(*sides.log_likelihoods(draws)).clip(-1e300)
        weights = np.exp(log_weight - log_weight.max(axis=0))
        return np.quantile(sides.log10_ratio(draws), tails(ci_prob), axis=0, weights=weights, method="inverted_cdf").T

    if not len(rows):
        return np.empty((0, 3))
    parts = map_chunks(limits, len(rows), model.fit.width + count * len(model.classes))
    return np.column_stack([sides.log10_ratio(model.log_density(rows)), np.concatenate(parts)])


@dataclass(frozen=True, eq=False, repr=False)
class RatioValidation:
    """Likelihood ratios of held-out rows whose class is known."""

    label: str
    against: str
    method: str
    ratios: pd.DataFrame  # By row: `log10_ratio`, `is_label`, and a `weight` that sums to 1 on each side.
    _units: Ints

    @property
    def cllr(self) -> float:
        """The log-likelihood-ratio cost, in bits: 0 is perfect, and a ratio that is always 1 costs 1."""
        log10_ratio, is_label, weights = self._columns
        return float(weights @ np.logaddexp(0, np.where(is_label, -_LN10, _LN10) * log10_ratio) / np.log(4))

    @property
    def cllr_min(self) -> float:
        """What it would cost after the best recalibration that keeps the order. The rest is miscalibration."""
        _, first, second = self._masses
        share = isotonic_regression(first / (first + second), weights=first + second).x
        return float(-(first @ np.log2(share.clip(1e-300)) + second @ np.log2((1 - share).clip(1e-300))) / 2) + 0.0

    @property
    def misleading(self) -> tuple[float, float]:
        """How often a ratio points the wrong way: for rows of `label`, and for rows of `against`."""
        log10_ratio, is_label, weights = self._columns
        return float(weights @ (is_label & (log10_ratio < 0))), float(weights @ (~is_label & (log10_ratio > 0)))

    @property
    def log10_supported(self) -> tuple[float, float]:
        """The least and the largest ratio that these rows support: the empirical lower and upper bounds.

        Past them, acting on the ratios would do worse than ignoring them, had just one more case been misleading.
        """
        values, first, second = self._masses
        _, is_label, weights = self._columns
        one_more = [(np.bincount(self._units[side], weights[side]) ** 2).sum() for side in (is_label, ~is_label)]
        return -_bound(-values[::-1], second[::-1], first[::-1], one_more[0]) + 0.0, _bound(
            values, first, second, one_more[1]
        )

    def __repr__(self) -> str:
        (low, high), wrong, is_label = self.log10_supported, self.misleading, self._columns[1]
        return (
            f"Likelihood ratios for {self.label} ({is_label.sum():,} rows) against {self.against} "
            f"({(~is_label).sum():,} rows), from {self.method}.\n"
            f"Cllr {self.cllr:.3f}, of which {self.cllr - self.cllr_min:.3f} is miscalibration.\n"
            f"Misleading for {wrong[0]:.1%} of the first and {wrong[1]:.1%} of the second.\n"
            f"The rows support ratios from 1/{10**-low:,.3g} to {10**high:,.3g}."
        )

    @cached_property
    def _columns(self) -> tuple[Floats, Bools, Floats]:
        return (
            self.ratios["log10_ratio"].to_numpy(),
            self.ratios["is_label"].to_numpy(),
            self.ratios["weight"].to_numpy(),
        )

    @cached_property
    def _masses(self) -> tuple[Floats, Floats, Floats]:
        """The distinct ratios in rising order, and each side's share of rows at each."""
        log10_ratio, is_label, weights = self._columns
        values, which = np.unique(log10_ratio, return_inverse=True)
        return values, np.bincount(which, weights * is_label), np.bincount(which, weights * ~is_label)


def validate_ratios(
    clf: BayesClassifier,
    label: Any,
    against: Any = None,
    *,
    X: Any = None,
    y: Any = None,
    groups: Any = None,
    class_prior: Any = None,
    columns: Any = None,
) -> RatioValidation:
    """How well `likelihood_ratio` does on held-out rows: `cllr`, `cllr_min`, `misleading` and `log10_supported`.

    `X`, `y`, `groups` and `columns` are as in `evaluate`. `plots.tippett` draws the result.
    """
    model = held_out.model_of(clf, class_prior)
    sides, sample = Hypotheses.of(model, label, against, class_prior), held_out.labelled_rows(model, X, y, groups)
    shown = None if columns is None else column_mask(columns, model.schema.columns, "columns")
    if (found := held_out.out_of_sample(model, sample, shown)) is None:
        raise ValueError(
            "This classifier holds no training rows to validate its ratios on. Give its training rows or a test set "
            "as X, y, or save it with include_data=True."
        )
    shares, counts = sides.shares.sum(axis=0), np.bincount(found.labels, minlength=len(model.classes))
    if (absent := (shares > 0) & (counts == 0)).any():
        raise ValueError(f"No row is of the class {listing(model.classes[absent])}. Add some, or leave that class out.")
    kept = shares[found.labels] > 0
    labels, positions = found.labels[kept], found.positions[kept]
    table = {
        "log10_ratio": sides.log10_ratio(found.log_density[kept]),
        "is_label": sides.shares[0, labels] > 0,
        "weight": shares[labels] / counts[labels],
    }
    index = pd.Index(positions) if X is None else row_index(X)[positions]
    return RatioValidation(*sides.names, found.method, pd.DataFrame(table, index), found.units[kept])


def _bound(values: Floats, hits: Floats, false_alarms: Floats, one_more: float) -> float:
    """The first threshold above 1 that exceeds the ratio of the two sides' shares of rows at or above it."""
    hit, false_alarm = (np.r_[mass[::-1].cumsum()[::-1], 0.0] for mass in (hits, false_alarms))
    with np.errstate(divide="ignore"):
        earned = np.log10(hit * (1 + one_more) / (false_alarm + one_more))
    # The shares are the same for every threshold between one value and the next.
    starts, ends = np.maximum(np.r_[-np.inf, values], 0.0), np.r_[values, np.inf]
    first = np.argmax((ends > 0) & (earned < ends))
    return float(max(starts[first], earned[first]))


def _named(model: Model, labels: Any, argument: str) -> Bools:
    classes = model.classes.tolist()
    wanted = list(labels) if pd.api.types.is_list_like(labels) else [labels]
    found = locate(wanted, classes)
    if not wanted or -1 in found:
        raise ValueError(f"{argument} is {labels!r}, but the classes are {listing(classes, 20)}.")
    return np.isin(np.arange(len(classes)), found)
