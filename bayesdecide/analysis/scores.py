"""The measured performance of one classifier, and of several on the same rows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics

from ..arrays import Bools, Floats, Ints
from .rates import Weighting
from .rule import Rule

_CALIBRATION_BINS = 10
_REJECT_COSTS = 201


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """How a classifier did on rows with known labels. Every rate follows the class prior named in `method`.

    `error`, `class_error` and `calibration` are about the most probable class. `decision_error`,
    `class_decision_error`, `accepted_error`, `risk`, `reject_rate` and `confusion` are about the stated rule.
    """

    method: str
    probabilities: pd.DataFrame  # Over (row, label).
    ci_prob: float
    _labels: Ints
    _weighting: Weighting
    _rule: Rule
    _strangers: Bools  # The rows that are like no class,
    _rejects_strangers: bool  # and whether the stated rule rejects them.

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
        return self._weighting.interval(self.losses["error"].to_numpy(), self.ci_prob)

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
        return self._weighting.interval(self._outcomes[0], self.ci_prob)

    @property
    def accepted_error(self) -> float:
        """How often a case that is given an answer is given a wrong one. NaN if none is."""
        return self._weighting.among(self._answered).mean(self._outcomes[0, self._answered])

    @property
    def accepted_error_interval(self) -> tuple[float, float]:
        return self._weighting.among(self._answered).interval(self._outcomes[0, self._answered], self.ci_prob)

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
            "decision_error": self._outcomes[0],
            "risk": self._outcomes[1],
            "reject_rate": self._outcomes[2],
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
        confidence, right = self._confidence, 1 - self.losses["error"].to_numpy()
        bins = np.minimum((confidence * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
        lines = []
        for position in np.unique(bins[self._weighting.weights > 0]):
            inside = bins == position
            part = self._weighting.among(inside)
            rates = part.mean(confidence[inside]), part.mean(right[inside])
            limits = part.interval(right[inside], self.ci_prob)
            lines.append((*rates, *limits, inside.sum(), self._weighting.mean(inside)))
        return pd.DataFrame(lines, columns=["predicted", "observed", "lower", "upper", "count", "share"])

    @property
    def calibration_error(self) -> float:
        """The mean gap between `predicted` and `observed` in `calibration`."""
        table = self.calibration
        return float(table["share"] @ (table["predicted"] - table["observed"]).abs())

    @cached_property
    def error_reject(self) -> pd.DataFrame:
        """What each reject cost gives under the 0/1 loss. `error` counts wrong answers among all cases."""
        doubt = np.where(self._strangers, np.inf, 1 - self._confidence)
        order = np.argsort(doubt)
        weights = self._weighting.weights[order] / self._weighting.weights.sum()
        wrong = self.losses["error"].to_numpy()[order]
        costs = np.linspace(0, 1, _REJECT_COSTS).round(6)
        costs = costs[: np.searchsorted(costs, 1 - 1 / len(self._classes)) + 1]
        taken = np.searchsorted(doubt[order], costs * (1 + 1e-12), side="right")
        accepted, error = (np.append(0, np.cumsum(values))[taken] for values in (weights, weights * wrong))
        rejected = np.maximum(1 - accepted / np.cumsum(weights)[-1], 0)
        columns = {
            "reject_cost": costs,
            "reject_rate": rejected,
            "accepted_error": error / np.where(accepted > 0, accepted, np.nan),
            "error": error,
            "risk": error + costs * rejected,
        }
        return pd.DataFrame(columns)

    @cached_property
    def roc(self) -> pd.DataFrame:
        """The ROC curve of each class against the rest, where there are rows on both sides."""
        names = ["false_positive_rate", "true_positive_rate", "threshold"]
        curves = [
            pd.DataFrame(dict(zip(names, curve, strict=True))).assign(label=label)
            for label, curve in self._curves.items()
        ]
        table = pd.concat(curves, ignore_index=True) if curves else pd.DataFrame()
        return table.reindex(columns=["label", *names])

    @cached_property
    def auc(self) -> pd.Series:
        """The area under each class's ROC curve."""
        areas = {label: metrics.auc(*curve[:2]) for label, curve in self._curves.items()}
        return pd.Series([areas.get(label, np.nan) for label in self._classes], self._classes, name="auc")

    def summary(self) -> pd.DataFrame:
        """Each score with its standard error."""
        names = ["error", "log_loss", "brier"]
        names = names if self._rule.is_plain else ["decision_error", "risk", "reject_rate", *names]
        lines = {name: (self._mean(name), self._standard_error(name)) for name in names}
        if not self._answered.all() or self._rule.reject_cost is not None:
            spread = self._weighting.among(self._answered).rate_error(self._outcomes[0, self._answered])
            lines = {"accepted_error": (self.accepted_error, spread)} | lines
        return pd.DataFrame.from_dict(lines, orient="index", columns=["estimate", "se"])

    def __repr__(self) -> str:
        lower, upper = self.decision_error_interval
        title = "Error" if self._rule.is_plain else "Wrong answers under the stated rule"
        return (
            f"{self.n:,} predictions from {self.method}.\n"
            f"{title} {self.decision_error:.3g} ({self.ci_prob:.0%} interval {lower:.3g} to {upper:.3g}); "
            f"calibration error {self.calibration_error:.2g}.\n\n{_text(self.summary())}\n\n{self.confusion}"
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

    @cached_property
    def _curves(self) -> dict[Any, tuple[Floats, Floats, Floats]]:
        weights, probability = self._weighting.weights, self.probabilities.to_numpy()
        return {
            label: metrics.roc_curve(self._labels == k, probability[:, k], sample_weight=weights)
            for k, label in enumerate(self._classes)
            if weights[self._labels == k].any() and weights[self._labels != k].any()
        }

    def _mean(self, score: str) -> float:
        return self._weighting.mean(self.losses[score].to_numpy())

    def _standard_error(self, score: str) -> float:
        is_rate = score in ("error", "decision_error", "reject_rate")
        return (self._weighting.rate_error if is_rate else self._weighting.standard_error)(
            self.losses[score].to_numpy()
        )

    def _by_class(self, score: str) -> pd.Series:
        means = self.losses[score].groupby(self._labels).mean().reindex(range(len(self._classes)))
        return means.set_axis(self._classes)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Mapping[Any, Evaluation]):
    """The evaluations of several classifiers on the same rows and folds, by name."""

    evaluations: dict[Any, Evaluation]

    def difference(self, first: Any, second: Any, score: str = "log_loss") -> tuple[float, float]:
        """The first classifier's score less the second's, and the standard error of that, paired by row."""
        if score not in self[first].losses:
            raise ValueError(f"score must be one of {list(self[first].losses)}, but is {score!r}.")
        gaps = self[first].losses[score].to_numpy() - self[second].losses[score].to_numpy()
        return self[first]._weighting.mean(gaps), self[first]._weighting.standard_error(gaps)

    def summary(self) -> pd.DataFrame:
        """Scores, lowest log loss first. `_diff` is the excess over that classifier; `_dse`, its error."""
        names = sorted(self, key=lambda name: self[name].log_loss)
        scores = ["log_loss", "error", "brier"] + ([] if self[names[0]]._rule.is_plain else ["decision_error", "risk"])
        lines = [
            [value for s in scores for value in (self[name]._mean(s), *self.difference(name, names[0], s))]
            for name in names
        ]
        columns = [score + suffix for score in scores for suffix in ("", "_diff", "_dse")]
        return pd.DataFrame(lines, pd.Index(names, tupleize_cols=False), columns)

    def __getitem__(self, name: Any) -> Evaluation:
        return self.evaluations[name]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.evaluations)

    def __len__(self) -> int:
        return len(self.evaluations)

    def __repr__(self) -> str:
        first = next(iter(self.values()))
        return f"{first.n:,} predictions each from {first.method}.\n\n{_text(self.summary())}"


def _text(table: pd.DataFrame) -> str:
    return table.to_string(float_format="{:.3g}".format)
