"""The measured performance of one classifier."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats, Ints
from . import confidence
from .clinical import OneClass, rates_table
from .comparison import Comparison, as_text
from .elpd import as_elpd
from .estimates import share, total
from .rates import Weighting
from .rule import ERROR, REJECT_RATE, RISK, Rule

if TYPE_CHECKING:
    from arviz_stats.utils import ELPDDataLOOKFold

__all__ = ["Comparison", "Evaluation"]

_RATES = ("error", "decision_error", "reject_rate")
_MOST_COSTS = 20


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """How a classifier did on rows with known labels. Every rate follows the class prior named in `method`.

    `error`, `class_error` and `calibration` are about the most probable class. `decision_error`,
    `class_decision_error`, `accepted_error`, `risk`, `reject_rate`, `rates` and `confusion` are about the stated rule.
    """

    method: str
    probabilities: pd.DataFrame  # Over (row, label).
    ci_prob: float
    _labels: Ints
    _weighting: Weighting
    _rule: Rule
    _strangers: Bools  # The rows that are like no class,
    _rejects_strangers: bool  # and whether the stated rule rejects them.
    _n_folds: int

    @property
    def n(self) -> int:
        return len(self._labels)

    @property
    def error(self) -> float:
        """How often the most probable class is wrong."""
        return self._mean("error")

    @property
    def error_se(self) -> float:
        return self._standard_error("error")

    @property
    def error_interval(self) -> tuple[float, float]:
        return self.interval("error")

    @property
    def log_loss(self) -> float:
        """The mean of −ln P(true class), with P floored at 2e-16 as in scikit-learn."""
        return self._mean("log_loss")

    @property
    def log_loss_se(self) -> float:
        return self._standard_error("log_loss")

    @property
    def brier(self) -> float:
        """The mean of Σ_k (P(k) − [k is true])², halved for two classes as in scikit-learn."""
        return self._mean("brier")

    @property
    def brier_se(self) -> float:
        return self._standard_error("brier")

    @property
    def risk(self) -> float:
        """The mean loss of the decisions, rejects included."""
        return self._mean("risk")

    @property
    def risk_se(self) -> float:
        return self._standard_error("risk")

    @property
    def reject_rate(self) -> float:
        return self._mean("reject_rate")

    @property
    def decision_error(self) -> float:
        """How often the stated rule gives a wrong answer, among all cases."""
        return self._mean("decision_error")

    @property
    def decision_error_interval(self) -> tuple[float, float]:
        return self.interval("decision_error")

    @property
    def accepted_error(self) -> float:
        """How often a case that is given an answer is given a wrong one. NaN if none is."""
        return self._weighting.among(self._answered).mean(self._outcomes[ERROR, self._answered])

    @property
    def accepted_error_interval(self) -> tuple[float, float]:
        return self._weighting.among(self._answered).interval(self._outcomes[ERROR, self._answered], self.ci_prob)

    @property
    def unanswered_rate(self) -> float:
        """How often a case is rejected, or gets an action that is right for no class, such as a retest."""
        return self._weighting.mean(~self._answered)

    @cached_property
    def losses(self) -> pd.DataFrame:
        """What each row adds to each score."""
        probability = self.probabilities.to_numpy()
        own = probability[np.arange(self.n), self._labels]
        squares = (probability**2).sum(axis=1) - 2 * own + 1
        columns = {
            "error": (probability.argmax(axis=1) != self._labels).astype(float),
            "log_loss": -np.log(np.maximum(own, np.finfo(float).eps)),
            "brier": squares / 2 if probability.shape[1] == 2 else squares,
            "decision_error": self._outcomes[ERROR],
            "risk": self._outcomes[RISK],
            "reject_rate": self._outcomes[REJECT_RATE],
        }
        return pd.DataFrame(columns, self.probabilities.index)

    @cached_property
    def class_error(self) -> pd.Series:
        """The error among the rows of each true class: NaN for a class with none."""
        return self._by_class("error")

    @cached_property
    def class_decision_error(self) -> pd.Series:
        """The same for the stated rule, as `confusion` counts it."""
        return self._by_class("decision_error")

    @cached_property
    def confusion(self) -> pd.DataFrame:
        """Counts of rows, never reweighted, by true class and decision."""
        counts = np.zeros((len(self._classes), len(self._rule.names)), dtype=int)
        np.add.at(counts, (self._labels, self._actions), 1)
        decisions = pd.Index(self._rule.names, name="decision", tupleize_cols=False)
        return pd.DataFrame(counts, self._classes.rename("true class"), decisions)

    @cached_property
    def calibration(self) -> pd.DataFrame:
        """In bins of the largest probability: its mean, and how often that class was right, with limits."""
        return confidence.calibration(self._weighting, self._confidence, self.losses["error"].to_numpy(), self.ci_prob)

    @property
    def calibration_error(self) -> float:
        """The mean gap between `predicted` and `observed` in `calibration`."""
        table = self.calibration
        return float(table["share"] @ (table["predicted"] - table["observed"]).abs())

    @cached_property
    def error_reject(self) -> pd.DataFrame:
        """What each reject cost gives under the 0/1 loss. `error` counts wrong answers among all cases."""
        doubt = np.where(self._strangers, np.inf, 1 - self._confidence)
        return confidence.error_reject(self._weighting, doubt, self.losses["error"].to_numpy(), len(self._classes))

    @cached_property
    def prevalence(self) -> pd.Series:
        """The share of each class at which every rate holds."""
        weights = np.bincount(self._labels, self._weighting.weights, len(self._classes))
        return pd.Series(weights / weights.sum(), self._classes, name="prevalence")

    @cached_property
    def rates(self) -> pd.DataFrame:
        """Each class against the rest. A case is positive if the stated rule gives it that class's answer."""
        return rates_table((self._one_class(k).rates() for k in range(len(self._classes))), self._classes)

    @cached_property
    def auc(self) -> pd.Series:
        """The area under each class's ROC curve."""
        areas = [self._one_class(k).auc().value for k in range(len(self._classes))]
        return pd.Series(areas, self._classes, name="auc")

    @cached_property
    def roc(self) -> pd.DataFrame:
        """The ROC curve of each class against the rest, where there are rows on both sides."""
        return self._for_each_class(OneClass.roc, "false_positive_rate true_positive_rate threshold")

    @cached_property
    def net_benefit(self) -> pd.DataFrame:
        """Each class's decision curve: the gain for each case, in true positives, from treating at P ≥ threshold."""
        return self._for_each_class(OneClass.net_benefit, "threshold net_benefit lower upper treat_all treat_none")

    @cached_property
    def class_calibration(self) -> pd.DataFrame:
        """`calibration` of each class's own probability, in bins that are even in log odds."""
        return self._for_each_class(OneClass.calibration, "predicted observed lower upper count share")

    @cached_property
    def elpd(self) -> "ELPDDataLOOKFold":
        """The sum of held-out ln P(true class), which `az.compare` takes. Its points are rows, or else groups."""
        return as_elpd(self._weighting, -self.losses["log_loss"].to_numpy(), self._labels, self._n_folds)

    def interval(self, score: str) -> tuple[float, float]:
        """The limits of any score in `losses` or `summary`, at `ci_prob`."""
        if score == "accepted_error":
            return self.accepted_error_interval
        if score not in self.losses:
            raise ValueError(f"score must be one of {[*self.losses, 'accepted_error']}, but is {score!r}.")
        if score in _RATES:
            return self._weighting.interval(self.losses[score].to_numpy(), self.ci_prob)
        if score == "risk" and (limits := self._risk_interval()) is not None:
            return limits
        middle, half = self._mean(score), self._weighting.quantile(self.ci_prob) * self._standard_error(score)
        return (middle - half if score == "risk" else max(middle - half, 0.0)), middle + half

    def summary(self) -> pd.DataFrame:
        """Each score with its standard error."""
        names = ["error", "log_loss", "brier"]
        names = names if self._rule.is_plain else ["decision_error", "risk", "reject_rate", *names]
        lines = {name: (self._mean(name), self._standard_error(name)) for name in names}
        if not self._answered.all() or self._rule.reject_cost is not None:
            spread = self._weighting.among(self._answered).rate_error(self._outcomes[ERROR, self._answered])
            lines = {"accepted_error": (self.accepted_error, spread)} | lines
        return pd.DataFrame.from_dict(lines, orient="index", columns=["estimate", "se"])

    def __repr__(self) -> str:
        lower, upper = self.decision_error_interval
        title = "Error" if self._rule.is_plain else "Wrong answers under the stated rule"
        return (
            f"{self.n:,} predictions from {self.method}.\n"
            f"{title} {self.decision_error:.3g} ({self.ci_prob:.0%} interval {lower:.3g} to {upper:.3g}); "
            f"calibration error {self.calibration_error:.2g}.\n\n{as_text(self.summary())}\n\n{self.confusion}"
        )

    @property
    def _classes(self) -> pd.Index:
        return self.probabilities.columns

    @cached_property
    def _confidence(self) -> Floats:
        return self.probabilities.to_numpy().max(axis=1)

    @cached_property
    def _actions(self) -> Ints:
        return self._rule.choose(self.probabilities.to_numpy(), self._strangers & self._rejects_strangers)

    @cached_property
    def _answered(self) -> Bools:
        return self._rule.answers[self._actions]

    @cached_property
    def _outcomes(self) -> Floats:
        return self._rule.outcomes[:, self._labels, self._actions]

    def _one_class(self, k: int) -> OneClass:
        called, probability = self._rule.own[k, self._actions], self.probabilities.iloc[:, k].to_numpy()
        return OneClass(self._weighting, self._labels == k, called, np.ascontiguousarray(probability), self.ci_prob)

    def _for_each_class(self, table: Callable[[OneClass], pd.DataFrame], columns: str) -> pd.DataFrame:
        each: Any = zip(self._classes, map(self._one_class, range(len(self._classes))), strict=True)
        tables = [table(own).assign(label=label) for label, own in each if own.has_both_sides]
        joined = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
        return joined.reindex(columns=["label", *columns.split()])

    def _risk_interval(self) -> tuple[float, float] | None:
        """From the rate of each cost, with the dearest mistake among them even if it was never made."""
        table, incurred, whole = self._rule.outcomes[RISK], self._outcomes[RISK], self._weighting
        costs = np.setdiff1d(np.append(incurred, table.max()), 0)
        if not 0 < len(costs) <= _MOST_COSTS:
            return None
        exposed = [whole.only((table == cost).any(axis=1)[self._labels]) for cost in costs]
        terms = [share(whole, e, incurred == c, self.ci_prob).times(c) for c, e in zip(costs, exposed, strict=True)]
        _, lower, upper = total(terms)
        return float(max(lower, table.min())), float(min(upper, table.max()))

    def _mean(self, score: str) -> float:
        return self._weighting.mean(self.losses[score].to_numpy())

    def _standard_error(self, score: str) -> float:
        values = self.losses[score].to_numpy()
        if score == "risk":
            return self._weighting.rate_error(values, float(np.ptp(self._rule.outcomes[RISK])))
        return (self._weighting.rate_error if score in _RATES else self._weighting.standard_error)(values)

    def _by_class(self, score: str) -> pd.Series:
        means = self.losses[score].groupby(self._labels).mean().reindex(range(len(self._classes)))
        return means.set_axis(self._classes)
