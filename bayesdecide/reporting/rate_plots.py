"""Plots of one class against the rest, as a diagnostic study reports them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, NullLocator, PercentFormatter
from scipy import special

from ..analysis.evaluation import evaluate
from ..analysis.scores import Evaluation
from ..inputs.names import listing, locate
from .style import COLOURS, GREY, INK, LITERAL, axes, colour, legend, line, marker, short, unclipped

# Thresholds go on a log axis for a class that is rarer than this.
_RARE = 0.05
_MOST_TICKS = 7

type Curve = tuple[Any, Evaluation, Any]  # Its name in the legend, its source and its class.


def roc(
    source: Any, X: Any = None, y: Any = None, *, label: Any = None, ax: Axes | None = None, **options: Any
) -> Axes:
    """ROC curves, each with a mark and intervals where the stated rule operates.

    `source` is what `evaluate` returned, or a classifier to evaluate with `X, y` and the `options`. `label` is the
    class to detect: by default the rarest or, for one classifier of more than two classes, the hardest seven.
    """
    found = evaluations(source, X, y, options)
    curves, ax, entries = _curves(found, label), axes(ax), []
    if label is None and len(found) == 1 and len((only := curves[0][1]).auc) > 2:
        hardest = only.auc[only.auc.index.isin(only.auc.dropna().nsmallest(len(COLOURS)).index)]
        curves = [(own, only, own) for own in hardest.index.tolist()]
    for k, (name, evaluation, own) in enumerate(curves):
        table, rates = _of_class(evaluation.roc, own), evaluation.rates.loc[own]
        (curve,) = ax.plot(table["false_positive_rate"], table["true_positive_rate"], color=colour(k), ls=line(k))
        ax.vlines(1 - rates["specificity"], rates["sensitivity_lower"], rates["sensitivity_upper"], color=INK, lw=0.8)
        ax.hlines(rates["sensitivity"], 1 - rates["specificity_upper"], 1 - rates["specificity_lower"], INK, lw=0.8)
        ax.plot(1 - rates["specificity"], rates["sensitivity"], marker(k), color=colour(k), mec=INK, mew=0.6, zorder=3)
        entries.append((curve, f"{short(own if name is None else name, 18)}: AUC {rates['auc']:.3f}"))
    ax.plot([0, 1], [0, 1], color=GREY, ls="--", lw=1)
    ax.set(xlim=(-0.02, 1), ylim=(0, 1.02), xlabel="1 − specificity")
    ax.set_ylabel(f"Sensitivity for {short(curves[0][2], 24)}" if len(found) > 1 else "Sensitivity", **LITERAL)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    legend(ax, entries, loc="lower right", bbox_to_anchor=None, ncols=1)
    return ax


def decision_curve(
    source: Any, X: Any = None, y: Any = None, *, label: Any = None, ax: Axes | None = None, **options: Any
) -> Axes:
    """The net benefit of treating a case whose probability reaches a threshold, beside treating all and none.

    `source` is as in `roc`. `label` is the class to treat, by default the rarest.
    """
    curves, ax, entries = _curves(evaluations(source, X, y, options), label), axes(ax), []
    for k, (name, evaluation, own) in enumerate(curves):
        table = _of_class(evaluation.net_benefit, own)
        ax.fill_between(table["threshold"], table["lower"], table["upper"], color=colour(k), alpha=0.2, lw=0)
        (curve,) = ax.plot(table["threshold"], table["net_benefit"], color=colour(k), ls=line(k), lw=1.8)
        entries.append((curve, "classifier" if name is None else name))
    (every,) = ax.plot(table["threshold"], table["treat_all"], color=GREY, ls="--", lw=1.2)
    (none,) = ax.plot(table["threshold"], table["treat_none"], color=INK, lw=0.8)
    prevalence = evaluation.prevalence.loc[own]
    if prevalence < _RARE:
        ax.set(xscale="log", xlim=(table["threshold"].min(), min(1, 100 * prevalence)))
        ax.xaxis.set_minor_locator(NullLocator())
    else:
        ax.set(xscale="linear", xlim=(0, 1))
    ax.set(ylim=(-0.2 * prevalence, 1.05 * max(table["upper"].max(), prevalence)), ylabel="Net benefit")
    ax.set_xlabel(f"Threshold for {short(own, 24)}", **LITERAL)
    ax.xaxis.set_major_formatter(FuncFormatter(_as_percent))
    legend(ax, [*entries, (every, "treat all"), (none, "treat none")])
    return ax


def class_calibration(
    source: Any, X: Any = None, y: Any = None, *, label: Any = None, ax: Axes | None = None, **options: Any
) -> Axes:
    """How often a case is of one class, against its probability of that class. Both axes are in log odds.

    `source` is as in `roc`, and `label` is by default the rarest class. A triangle at the edge is a bin in which no
    case, or every case, was of the class.
    """
    curves, ax, entries = _curves(evaluations(source, X, y, options), label), axes(ax), []
    tables = [_of_class(evaluation.class_calibration, own) for _, evaluation, own in curves]
    every, (_, first, own) = pd.concat(tables), curves[0]
    least, most = min(first.prevalence.loc[own] / 1000, 1e-4), 1 - 1e-4
    odds = special.logit(
        np.clip(np.append(every["predicted"], every["observed"][every["observed"] % 1 > 0]), least, most)
    )
    ends = special.expit([min(odds.min(), -2) - 1, max(odds.max(), 0) + 1])
    ax.set(xscale="logit", yscale="logit", xlim=ends, ylim=ends)
    for k, ((name, evaluation, _), table) in enumerate(zip(curves, tables, strict=True)):
        x, (middle, lower, upper) = table["predicted"].clip(least, most), table.iloc[:, 2:5].clip(*ends).to_numpy().T
        ax.vlines(x, lower, upper, color=colour(k), lw=1.2, alpha=0.7)
        inside = (middle > ends[0]) & (middle < ends[1])
        look: Any = {"color": colour(k), "ls": "", "ms": 5}
        dots = unclipped(ax, x[inside], middle[inside], marker=marker(k), **look)
        for end, shape in zip(ends, "v^", strict=True):
            unclipped(ax, x[middle == end], middle[middle == end], marker=shape, mfc="white", **look)
        entries.append((dots, f"measured, {evaluation.ci_prob:.0%} interval" if name is None else name))
    (diagonal,) = ax.plot(ends, ends, color=GREY, ls="--", lw=1)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_minor_locator(NullLocator())
        axis.set_ticks(ticks := _decades(*ends), [_as_percent(tick) for tick in ticks], size="small")
    ax.set_xlabel(f"Probability of {short(own, 24)}", **LITERAL)
    ax.set_ylabel("Observed share")
    legend(ax, [*entries, (diagonal, "calibrated")])
    return ax


def evaluations(source: Any, X: Any, y: Any, options: dict[str, Any]) -> Mapping[Any, Evaluation]:
    """By name, which is None if there is just one."""
    if not all(isinstance(one, Evaluation) for one in (source.values() if isinstance(source, Mapping) else [source])):
        source = evaluate(source, X, y, **options)
    elif X is not None or options:
        raise TypeError("This is already evaluated, so give X, y and any options to `evaluate` instead.")
    return source if isinstance(source, Mapping) else {None: source}


def rarest_first(evaluation: Evaluation) -> list[Any]:
    """The classes that have curves. Of two that are equally rare, the later comes first, as 1 is the positive one."""
    shares = evaluation.prevalence[evaluation.auc.notna()]
    return shares.iloc[::-1].round(12).sort_values(kind="stable").index.tolist()


def _curves(found: Mapping[Any, Evaluation], label: Any) -> list[Curve]:
    labels = rarest_first(next(iter(found.values())))
    if not labels:
        raise ValueError("This plot needs rows of at least two classes.")
    if (at := 0 if label is None else locate([label], labels)[0]) < 0:
        raise ValueError(f"label must be a class that has rows, {listing(labels)}, but is {label!r}.")
    return [(name, evaluation, labels[at]) for name, evaluation in found.items()]


def _of_class(table: pd.DataFrame, label: Any) -> pd.DataFrame:
    return table[table["label"] == label]


def _decades(low: float, high: float) -> list[float]:
    """Powers of ten on both sides of a half, or every other one if they would crowd."""
    for stride in (1, 2, 3, 4):
        small = 10.0 ** -np.arange(stride, 16, stride)
        ticks = [tick for tick in (*small[::-1], 0.5, *(1 - small)) if low <= tick <= high]
        if len(ticks) <= _MOST_TICKS:
            break
    return ticks


def _as_percent(share: float, _: Any = None) -> str:
    return f"{np.format_float_positional(100 * share, 10, trim='-')}%"
