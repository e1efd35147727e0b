"""The report's plots of a posterior. ArviZ's own take seconds each, and would read the user's words as formulas."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ..arrays import Floats
from .parameters import Influence, Parameters
from .style import COLOURS, GREY, INK, LITERAL, axes, colour, legend, panels, short
from .views import possible_range

_MOST_PANELS, _MOST_LINES, _ACROSS = 12, 60, 4
_TRACED_DRAWS, _RANK_BINS = 500, 10


def weights(names: list[str], draws: Floats, ci_prob: float, *, ax: Axes) -> None:
    """Of a stack's members, from draws over (draw, member)."""
    _forest(axes(ax), draws, ci_prob, [colour(0)], [short(name, 44) for name in names])
    ax.set(xlim=(0, min(ax.get_xlim()[1], 1)), xlabel="Weight")
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def class_means(figure: Figure, parameters: Parameters, ci_prob: float) -> None:
    labels, limits = parameters.labels, possible_range(parameters.model)
    shown = parameters.class_values(min(_MOST_PANELS, _ACROSS * max(_MOST_LINES // len(labels), 1)))
    colours = list(COLOURS[: len(labels)]) if len(labels) <= len(COLOURS) else [colour(0)]
    for n, ax in enumerate(panels(figure, len(shown), _ACROSS, 0.85 + 0.19 * len(labels))):
        title, column, draws = shown[n]
        _forest(ax, draws, ci_prob, colours, [] if n % _ACROSS else [short(label, 20) for label in labels])
        if column is not None:
            ax.set_xlim(*np.clip(ax.get_xlim(), *limits[column]))
        elif draws.min() >= 0:
            ax.set_xlim(*np.clip(ax.get_xlim(), 0, 1 if draws.max() <= 1 else None))
        ax.set_title("\n".join(short(part, 26) for part in title.split("\n")), size="small", **LITERAL)


def traces(figure: Figure, worst: pd.DataFrame) -> None:
    """Each quantity's chains and, beside them, how each chain's draws rank among all."""
    figure.set_figheight(0.4 + 1.2 * len(worst))
    grid = figure.subplots(len(worst), 2, squeeze=False, width_ratios=[3, 1])
    for (left, right), (name, (draws, r_hat, ess)) in zip(grid, worst.iterrows(), strict=True):
        bins = draws.ravel().argsort().argsort().reshape(draws.shape) * _RANK_BINS // draws.size
        at = np.arange(0, draws.shape[1], -(-draws.shape[1] // _TRACED_DRAWS))
        for chain in range(min(len(draws), len(COLOURS))):
            left.plot(at, draws[chain, at], color=colour(chain), lw=0.4, alpha=0.7)
            right.stairs(np.bincount(bins[chain], minlength=_RANK_BINS), color=colour(chain), baseline=None)
        title = f"{short(name, 60)}: R-hat {r_hat:.2f}, ESS {ess:,.0f}"
        axes(left).set_title(title, loc="left", size="small", **LITERAL)
        left.set(xlim=(0, at[-1]), **({} if left is grid[-1, 0] else {"xticks": []}))
        left.locator_params(axis="y", nbins=3)
        axes(right).axhline(draws.shape[1] / _RANK_BINS, color=INK, lw=0.7, ls="--")
        right.set(xticks=[], yticks=[], ylim=(0, 1.3 * right.get_ylim()[1]))
    grid[-1, 0].set_xlabel("Draw")
    grid[-1, 1].set_xlabel("Rank among all chains")


def pareto_k(influence: Influence, *, ax: Axes) -> None:
    k = np.minimum(influence.k, 5)
    axes(ax).vlines(influence.positions, 0, k, colors=[colour(5 * int(high)) for high in k > influence.limit], lw=1)
    legend(ax, [(ax.axhline(influence.limit, color=GREY, ls="--", lw=1), f"reliable below {influence.limit:.2g}")])
    ax.set(xlim=(0, None), xlabel="Position of the training row", ylabel="Pareto k")


def _forest(ax: Axes, draws: Floats, ci_prob: float, colours: Any, names: list[str]) -> None:
    """The mean of each column of `draws`, with its central half and its interval."""
    lower, first, third, upper = np.quantile(draws, [(1 - ci_prob) / 2, 0.25, 0.75, (1 + ci_prob) / 2], axis=0)
    lines = np.arange(draws.shape[1])
    ax.hlines(lines, lower, upper, colors=colours, lw=1.2)
    ax.hlines(lines, first, third, colors=colours, lw=3.5)
    ax.plot(draws.mean(axis=0), lines, "|", color=INK, mew=0.9, ms=7)
    ax.set_yticks(lines[: len(names)], names, size="small", **LITERAL)
    ax.set_ylim(len(lines) - 0.5, -0.5)
    ax.grid(axis="x", alpha=0.25)
