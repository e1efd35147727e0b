"""Colours, axes and text that all the plots share."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

# Okabe and Ito's colours, which stay apart under every common kind of colour blindness.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442")
INK, GREY = "#222222", "#8C8C8C"
_MARKERS = "o^sDvP"
_LINES = ("-", "--", "-.", ":")

# Given to any text that holds the user's words, so that "$x^$" is not read as a formula.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def colour(k: int) -> str:
    return COLOURS[k % len(COLOURS)]


def marker(k: int) -> str:
    return _MARKERS[k % len(_MARKERS)]


def line(k: int) -> Any:
    return _LINES[k % len(_LINES)]


def axes(ax: Axes | None) -> Axes:
    """The axes given, or those of a new figure."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def panels(figure: Figure, count: int, across: int, height: float) -> list[Axes]:
    """Small axes in lines of `across`, each line so many inches high."""
    lines, across = -(-count // across), max(min(count, across), 2)
    figure.set_figheight(0.2 + lines * height)
    grid = figure.add_gridspec(lines, across, wspace=0.1, hspace=0.08)
    made = [axes(figure.add_subplot(grid[n])) for n in range(count)]
    for ax in made:
        ax.tick_params(labelsize="small")
        ax.locator_params(axis="x", nbins=4)
    return made


def unclipped(ax: Axes, *args: Any, **look: Any) -> Line2D:
    """`ax.plot`, with marks that may overlap the edge. A layout would take an empty one for the figure's corner."""
    return ax.plot(*args, clip_on=False, in_layout=False, **look)[0]


def short(name: Any, most: int = 32) -> str:
    """A name on one line, cut in the middle if it would crowd out the plot."""
    text = "".join(char if char.isprintable() else " " for char in str(name))
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def legend(ax: Axes | Figure, entries: Sequence[tuple[Any, Any]], **place: Any) -> None:
    """(artist, name) pairs, by default above the axes, where they hide nothing."""
    above: Any = (
        {"loc": "lower left", "bbox_to_anchor": (0, 1)} if isinstance(ax, Axes) else {"loc": "outside upper left"}
    )
    handles, names = [handle for handle, _ in entries], [short(name) for _, name in entries]
    widest = max(map(len, names), default=0)
    columns = len(names) if sum(len(name) + 6 for name in names) <= 72 else max(1, 72 // (widest + 6))
    box = ax.legend(
        handles,
        ["-"] * len(handles),  # Matplotlib drops a name that starts with an underscore.
        frameon=False,
        fontsize="small",
        borderaxespad=0.2,
        columnspacing=1.4,
        handletextpad=0.5,
        **above | {"ncols": max(columns, 1)} | place,
    )
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set(text=name, **LITERAL)
