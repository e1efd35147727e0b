"""Plots of a classifier. Each draws on the matplotlib axes `ax`, or on a new figure, and returns the axes."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from ..analysis.explanation.cases import one_case
from ..analysis.scores import Evaluation
from ..classifier import BayesClassifier
from .explanation_plots import canonical, column_ranking, evidence, likelihood_ratios, measurement_values, tippett
from .maps import decision_regions, densities
from .rate_plots import class_calibration, decision_curve, evaluations, roc
from .style import GREY, INK, LITERAL, axes, colour, legend, line, marker, short, unclipped

__all__ = [
    "calibration",
    "canonical",
    "case",
    "class_calibration",
    "column_ranking",
    "decision_curve",
    "decision_regions",
    "densities",
    "error_posterior",
    "error_reject",
    "evidence",
    "likelihood_ratios",
    "measurement_values",
    "roc",
    "tippett",
]

_MOST_CLASSES = 15
_MARKED_COSTS = (0.01, 0.05, 0.1, 0.2, 0.3)


def case(
    clf: BayesClassifier, x: Any, *, ci_prob: float = 0.89, class_prior: Any = None, ax: Axes | None = None
) -> Axes:
    """One case's class probabilities with their credible intervals, the most probable first."""
    result = clf.predictive(one_case(x), ci_prob=ci_prob, class_prior=class_prior).isel(obs=0)
    order = np.argsort(-result["probability"].values, kind="stable")[:_MOST_CLASSES]
    ax = axes(ax)
    for row, k in enumerate(order):
        # Not an error bar, which cannot show a probability that lies outside its interval.
        ax.hlines(row, result["lower"][k], result["upper"][k], color=colour(k), lw=5, alpha=0.5)
        ax.plot(result["probability"][k], row, marker=marker(k), color=colour(k), mec=INK, mew=0.6, ms=8)
        ax.text(
            1.03,
            row,
            f"{float(result['probability'][k]):.3f}",
            va="center",
            size="small",
            transform=ax.get_yaxis_transform(),
        )
    ax.set_yticks(range(len(order)), [short(label) for label in clf.classes_[order]], **LITERAL)
    rest = len(clf.classes_) - len(order)
    others = f" ({rest} less probable classes are not shown)" if rest else ""
    ax.set(
        xlim=(-0.02, 1.02),
        ylim=(len(order) - 0.5, -0.5),
        xlabel=f"Probability, with its {ci_prob:.0%} interval{others}",
    )
    ax.grid(axis="x", alpha=0.25)
    return ax


def calibration(source: Any, X: Any = None, y: Any = None, *, ax: Axes | None = None, **options: Any) -> Axes:
    """How often the most probable class is right, against its probability, with intervals.

    `source` is what `evaluate` returned, or a classifier to evaluate with `X, y` and the `options`.
    """
    found, ax, entries = evaluations(source, X, y, options), axes(ax), []
    for k, (name, evaluation) in enumerate(found.items()):
        table = evaluation.calibration
        ax.vlines(table["predicted"], table["lower"], table["upper"], color=colour(k), lw=1.2, alpha=0.7)
        size = 15 + 120 * np.sqrt(table["share"])
        dots = ax.scatter(
            table["predicted"],
            table["observed"],
            size,
            color=colour(k),
            marker=marker(k),
            zorder=3,
            edgecolors="white",
            clip_on=False,
        )
        entries.append((dots, f"measured, {evaluation.ci_prob:.0%} interval" if name is None else name))
    least = min(evaluation.calibration["predicted"].min() for evaluation in found.values())
    (diagonal,) = ax.plot([0, 1], [0, 1], color=GREY, ls="--", lw=1)
    ax.set(
        xlim=(np.clip(least - 0.05, 0, 0.5), 1.01),
        ylim=(0, 1.02),
        xlabel="Probability of the most probable class",
        ylabel="How often it is right",
    )
    legend(ax, [*entries, (diagonal, "calibrated")])
    return ax


def error_reject(source: Any, X: Any = None, y: Any = None, *, ax: Axes | None = None, **options: Any) -> Axes:
    """The error among accepted cases against the share rejected, as the reject cost falls.

    `source` is what `evaluate` returned, or a classifier to evaluate with `X, y` and the `options`.
    """
    found, ax, entries = evaluations(source, X, y, options), axes(ax), []
    for k, (name, evaluation) in enumerate(found.items()):
        table = evaluation.error_reject.dropna()
        if len(table) > 1 and table["reject_rate"].iloc[1] < 1:
            table = table[table["reject_cost"] > 0]  # A free reject takes every case, and flattens the rest.
        curve = unclipped(ax, table["reject_rate"], table["accepted_error"], color=colour(k), ls=line(k), lw=1.8)
        entries.append((curve, name))
    if len(found) == 1:
        marked = table[table["reject_cost"].isin(_MARKED_COSTS)]
        # Costs that come to nearly the same point share the lowest one's mark.
        marked = marked[~(marked["reject_rate"].diff().abs() <= table["reject_rate"].max() / 15)]
        dots = unclipped(ax, marked["reject_rate"], marked["accepted_error"], "o", color=INK, ms=4)
        for point in marked.itertuples():
            at = point.reject_rate, point.accepted_error
            ax.annotate(f"{point.reject_cost:g}", at, (4, 5), textcoords="offset points", size="small")
        entries = [(dots, "reject cost")]
    ax.set(
        xlim=(0, np.clip(ax.get_xlim()[1], 0.01, 1)),
        ylim=(0, np.clip(ax.get_ylim()[1], 0.01, 1)),
        xlabel="Cases rejected",
        ylabel="Error among accepted cases",
    )
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    legend(ax, entries)
    return ax


def error_posterior(
    result: xr.Dataset, *, ci_prob: float = 0.89, measured: Evaluation | None = None, ax: Axes | None = None
) -> Axes:
    """What `bayes_error` returned: the errors that the model expects, beside the one that was measured.

    `measured` is what `evaluate` returned, whose error and interval then stand for the measured one.
    """
    from scipy.special import ndtri

    names = {"rule_error": "Fitted rule"}
    if "bayes_error" in result and "member" not in result.dims:
        names = {"bayes_error": "Bayes error"} | names
    tails = np.array([1 - ci_prob, 1 + ci_prob]) / 2
    rows = {title: (float(result[name].mean()), *np.quantile(result[name], tails)) for name, title in names.items()}
    if measured is not None:
        rows["Measured"] = (measured.error, *measured.error_interval)
    elif "cv_error" in result:
        middle = float(result["cv_error"])
        rows["Measured"] = (middle, *(middle + ndtri(tails) * float(result["cv_error_se"])).clip(0, 1))
    ax = axes(ax)
    for row, (title, (middle, lower, upper)) in enumerate(rows.items()):
        k = int(title == "Measured")
        ax.hlines(row, lower, upper, color=colour(k), lw=5, alpha=0.5)
        ax.plot(middle, row, marker=marker(k), color=colour(k), mec=INK, mew=0.6, ms=8, clip_on=False)
    ax.set_yticks(range(len(rows)), list(rows))
    ax.set(
        xlim=(0, min(ax.get_xlim()[1], 1)),
        ylim=(len(rows) - 0.5, -0.5),
        xlabel=f"Probability of error, with its {ci_prob:.0%} interval",
    )
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(axis="x", alpha=0.25)
    return ax
