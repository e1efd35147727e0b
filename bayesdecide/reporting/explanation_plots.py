"""Plots that defend an answer. Each takes a call's result, or a classifier and that call's other arguments."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from ..analysis.explanation.evidence import explain
from ..analysis.explanation.measurement import TOGETHER, next_measurement
from ..analysis.explanation.ranking import rank_columns
from ..analysis.explanation.ratios import RatioValidation, likelihood_ratio, validate_ratios
from ..arrays import Floats
from ..inputs.names import listing, locate
from .canonical import canonical
from .style import GREY, INK, LITERAL, axes, colour, legend, short

__all__ = ["canonical", "column_ranking", "evidence", "likelihood_ratios", "measurement_values", "tippett"]

MOST_LINES = 15
_MOST_CASES, _MOST_NAMED = 40, 30
# A Tippett plot shows this many powers of ten beyond the ratios that are supported.
_BEYOND_SUPPORT = 4


def evidence(
    source: Any, *args: Any, label: Any = None, against: Any = None, ax: Axes | None = None, **options: Any
) -> Axes:
    """From `explain`: by what factor each column moves the odds of `label` against another class.

    By default those are the two most probable classes. One case gets bars, and several get a dot each.
    """
    found = _result(source, xr.Dataset, explain, args, options)
    found = found if "obs" in found.dims else found.expand_dims("obs")
    labels = found["label"].values.tolist()
    ranked = np.argsort(-np.logaddexp.reduce(found["log_probability"].values, axis=0), kind="stable").tolist()
    first, second = (None if name is None else _position(name, labels) for name in (label, against))
    first = next(k for k in ranked if k != second) if first is None else first
    second = next(k for k in ranked if k != first) if second is None else second
    shifts, names = log10_shifts(found["evidence"].values, first, second), found["feature"].values.tolist()
    reach = 1.5 * max(np.abs(shifts[np.isfinite(shifts)]).max(initial=0.0), 0.5)  # Where infinite evidence is drawn.
    order = np.argsort(-np.abs(shifts).mean(axis=0), kind="stable")
    order = order[found["measured"].values.any(axis=0)[order]]
    lines = {names[j]: shifts[:, j] for j in order[: MOST_LINES - (len(order) > MOST_LINES)]}
    if len(rest := order[len(lines) :]):
        lines[f"{len(rest):,} other columns"] = shifts[:, rest].clip(-reach, reach).sum(axis=1)
    ax = axes(ax)
    for row, values in enumerate(lines.values()):
        colours, drawn = (
            [colour(int(value < 0)) for value in values],
            np.nan_to_num(values, posinf=reach, neginf=-reach),
        )
        if len(values) > 1:
            ax.scatter(drawn, row + np.linspace(-0.25, 0.25, len(values)), 10, colours, alpha=0.6, lw=0)
        else:
            ax.barh(row, drawn, 0.7, color=colours, hatch="//" if np.isinf(values[0]) else None)
    _name_lines(ax, list(lines))
    _powers_of_ten(ax)
    ax.set_xlabel(f"Factor on the odds of {short(labels[first])} against {short(labels[second])}", **LITERAL)
    keys = [ax.fill([], [], color=colour(side))[0] for side in (1, 0)]
    legend(ax, [(key, f"for {labels[k]}") for key, k in zip(keys, (second, first), strict=True)])
    return ax


def log10_shifts(evidence: Floats, first: int, second: int) -> Floats:
    """From evidence over (..., label), the change in the log₁₀ odds of one class against another."""
    one, other = evidence[..., first], evidence[..., second]
    return np.subtract(one, other, out=np.zeros(one.shape), where=one != other) / np.log(10)


def column_ranking(source: Any, *args: Any, score: str = "log_loss", ax: Axes | None = None, **options: Any) -> Axes:
    """From `rank_columns`: the held-out `score`, "log_loss" or "error", as each column is added."""
    if score not in ("log_loss", "error"):
        raise ValueError(f"score must be 'log_loss' or 'error', but is {score!r}.")
    table, ax = _result(source, pd.DataFrame, rank_columns, args, options), axes(ax)
    values, errors, rows = table[score].to_numpy(), table[f"{score}_se"].to_numpy(), table["size"].to_numpy()
    ax.plot([table.attrs[f"baseline_{score}"], *values], [0, *rows], color=GREY, lw=1, marker="o", ms=4, markevery=[0])
    entries: list[tuple[Any, str]] = []
    for inside, shade, name in ((True, colour(0), "in the panel, ± one s.e."), (False, GREY, "not needed")):
        if (at := table["in_panel"].to_numpy() == inside).any():
            entries.append(
                (ax.errorbar(values[at], rows[at], xerr=errors[at], fmt="o", color=shade, ms=4, lw=1.2), name)
            )
    if score == "log_loss":
        limit = (values + errors)[values.argmin()]
        entries.append((ax.axvline(limit, color=INK, ls=":", lw=1), "the best, plus one s.e."))
    else:
        ax.xaxis.set_major_formatter(PercentFormatter(1))
    if len(table) <= _MOST_NAMED:
        _name_lines(ax, ["no columns", *(f"+ {name}" for name in table.index)])
    else:
        ax.set(ylabel="Number of columns", ylim=(len(table) + 1, -1))
    ax.set(xlim=(0, None), xlabel=f"Held-out {score.replace('_', ' ')}")
    legend(ax, entries)
    return ax


def measurement_values(source: Any, *args: Any, ax: Axes | None = None, **options: Any) -> Axes:
    """From `next_measurement`: what each missing cell is worth or, for several cases, its mean where it is missing."""
    table = _result(source, pd.DataFrame, next_measurement, args, options)
    values = table.mean().replace(-np.inf, np.nan).dropna().sort_values(ascending=False, kind="stable")
    if values.empty:
        raise ValueError("No cell is missing that could be measured, so there is nothing to plot.")
    ax, left_out, values = axes(ax), len(values) - MOST_LINES, values.iloc[:MOST_LINES]
    shades = [GREY if name == TOGETHER else colour(int(value < 0)) for name, value in values.items()]
    ax.barh(range(len(values)), values, 0.7, color=shades)
    ax.axvline(0, color=INK, lw=0.8)
    _name_lines(ax, ["all of them together" if name == TOGETHER else name for name in values.index])
    others = f" ({left_out:,} more columns are worth less)" if left_out > 0 else ""
    ax.set_xlabel(f"Expected fall in risk, less any cost{others}")
    return ax


def likelihood_ratios(source: Any, *args: Any, ax: Axes | None = None, **options: Any) -> Axes:
    """From `likelihood_ratio`: each case's ratio with its interval, and how far the training rows could support one."""
    table, ax = _result(source, pd.DataFrame, likelihood_ratio, args, options), axes(ax)
    table = table.sort_values("log10_ratio", ascending=False)
    # An interval may run to a hundred powers of ten, which would flatten all else.
    finite = np.r_[table["log10_ratio"], table.attrs["log10_supported"], 0.0]
    low, high = finite[np.isfinite(finite)].min() - 2, finite[np.isfinite(finite)].max() + 2
    rows, table, few = np.arange(len(table)), table.clip(low, high), len(table) <= _MOST_CASES
    bars = ax.hlines(rows, table["lower"], table["upper"], color=colour(0), lw=4 if few else 1, alpha=0.45)
    ax.plot(table["log10_ratio"], rows, "o", color=colour(0), mec=INK, mew=0.5 * few, ms=6 if few else 2, clip_on=False)
    if few:
        _name_lines(ax, list(table.index))
    else:
        ax.set(yticks=[], ylabel=f"{len(table):,} cases", ylim=(len(table), -1))
    beyond = _shade_beyond(ax, table.attrs["log10_supported"], (low, high))
    _label_ratio(ax, table.attrs["label"], table.attrs["against"])
    legend(ax, [(bars, f"{table.attrs['ci_prob']:.0%} interval"), *beyond])
    return ax


def tippett(source: Any, *args: Any, ax: Axes | None = None, **options: Any) -> Axes:
    """From `validate_ratios`: the share of each side's held-out rows whose ratio is at least each value."""
    found, ax, entries = _result(source, RatioValidation, validate_ratios, args, options), axes(ax), []
    supported, every = found.log10_supported, found.ratios["log10_ratio"]
    low = max(min(every.min(), supported[0]) - 0.5, supported[0] - _BEYOND_SUPPORT)
    high = min(max(every.max(), supported[1]) + 0.5, supported[1] + _BEYOND_SUPPORT)
    for side, name in enumerate((found.label, found.against)):
        own = found.ratios[found.ratios["is_label"] != bool(side)].sort_values("log10_ratio")
        at, shares = np.r_[low - 1, own["log10_ratio"].clip(low - 1, high + 1), high + 1], 1 - own["weight"].cumsum()
        (curve,) = ax.step(at, np.r_[1, shares, 0], where="post", color=colour(side), ls=("-", "--")[side], lw=1.8)
        entries.append((curve, f"truly {name}"))
    entries += _shade_beyond(ax, supported, (low, high))
    _label_ratio(ax, found.label, found.against)
    ax.set(ylim=(-0.01, 1.01), ylabel="Rows with at least this ratio")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.text(0.02, 0.04, f"Cllr {found.cllr:.3f}", transform=ax.transAxes, size="small")
    legend(ax, entries)
    return ax


def _result(source: Any, kind: type, call: Callable[..., Any], args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    if not isinstance(source, kind):
        return call(source, *args, **options)
    if args or options:
        raise TypeError(f"This is already worked out, so give any other arguments to `{call.__name__}` instead.")
    return source


def _position(name: Any, labels: list[Any]) -> int:
    if (found := locate([name], labels)[0]) < 0:
        raise ValueError(f"There is no class {name!r}. There are {listing(labels, 20)}.")
    return found


def _name_lines(ax: Axes, names: list[Any]) -> None:
    ax.set_yticks(
        range(len(names)), [short(name) for name in names], size="small" if len(names) > MOST_LINES else None, **LITERAL
    )
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    ax.grid(axis="x", alpha=0.25)
    ax.set_axisbelow(True)


def _powers_of_ten(ax: Axes) -> None:
    """For an axis of log₁₀ ratios."""

    def ratio(power: float, _: Any) -> str:
        if abs(power) > 3:
            return f"$10^{{{power:g}}}$"
        return f"{round(10**power):,}" if power >= 0 else f"1/{round(10**-power):,}"

    ax.axvline(0, color=INK, lw=0.8)
    low, high = ax.get_xlim()
    if high - low < 2.5:
        factors = np.log10([2, 5, 10, 20, 50, 100])
        ax.set_xticks([*-factors, 0, *factors])
        ax.set_xlim(min(low, -0.35), max(high, 0.35))
    else:
        ax.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    ax.xaxis.set_major_formatter(FuncFormatter(ratio))


def _label_ratio(ax: Axes, label: str, against: str) -> None:
    _powers_of_ten(ax)
    ax.set_xlabel(f"Likelihood ratio for {short(label)} against {short(against)}", **LITERAL)


def _shade_beyond(ax: Axes, supported: tuple[float, float], limits: tuple[float, float]) -> list[tuple[Any, str]]:
    ax.set_xlim(limits)
    spans = [
        ax.axvspan(*span, color=GREY, alpha=0.15, lw=0)
        for span in zip(supported, limits, strict=True)
        if np.isfinite(span[0])
    ]
    return [(span, "beyond what the rows support") for span in spans[:1]]
