"""The classes, and any cases, on the first two canonical axes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Ellipse
from scipy.special import chdtri

from ..analysis.explanation.canonical import Canonical
from ..analysis.explanation.cases import as_table, read_cases
from ..analysis.explanation.cells import Cells
from ..analysis.held_out import labelled_rows, model_of
from ..arrays import Floats
from ..classifier import BayesClassifier
from ..core.columns import column_mask
from ..inputs.rows import Rows
from ..inputs.sample import Sample
from .style import GREY, INK, LITERAL, axes, colour, legend, marker, short

_SHARES = (0.5, 0.9)
_MOST_CLASSES, _MOST_ROWS = 12, 3000


def canonical(
    clf: BayesClassifier,
    X: Any = None,
    y: Any = None,
    *,
    cases: Any = None,
    columns: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """The classes on Fisher's first two discriminant axes, as ellipses that would hold 50% and 90% of each.

    Rows `X` with labels `y` are drawn in their classes' colours, and `cases`, or `X` without `y`, as stars. The
    axes use the `columns` given, or else those in which the cases have values, and rows that lack one are left
    out. Two classes have one such axis; the second is then that along which their spreads differ most.
    """
    model = model_of(clf)
    if y is None and cases is None:
        X, cases = None, X
    rows = None if cases is None else read_cases(model, as_table(cases))
    cells = Cells.of(model, model.own_prior)
    shown = np.ones(len(cells.levels), bool) if rows is None else ~np.isnan(rows.values).all(axis=0)
    shown = shown if columns is None else column_mask(columns, model.schema.columns, "columns")
    sample = None if X is None and y is None else labelled_rows(model, X, y)
    return draw_canonical(Canonical.of(cells, shown), model.classes, rows, sample, ax=ax)


def draw_canonical(
    view: Canonical, classes: Any, cases: Rows | None, sample: Sample | None, ax: Axes | None = None
) -> Axes:
    ax, entries, is_line = axes(ax), [], view.loadings.shape[1] == 1
    stars = np.empty((0, view.loadings.shape[1])) if cases is None else view.project(cases)
    stars, centres = stars[~np.isnan(stars).any(axis=1)], view.by_class.mean(axis=1)
    # Of many classes, those nearest to the cases.
    remoteness = np.linalg.norm(centres - stars.mean(axis=0), axis=1) if len(stars) else np.zeros(len(centres))
    drawn = np.sort(np.argsort(remoteness, kind="stable")[:_MOST_CLASSES]).tolist()
    for row, k in enumerate(drawn):
        if is_line:
            _draw_ranges(ax, view.by_class[k, :, 0], row, k)
        else:
            entries.append((_draw_ellipses(ax, view.by_class[k], k), classes[k]))
        if sample is not None:
            own = view.project(sample.rows[np.flatnonzero(sample.labels == k)[:: 1 + len(sample) // _MOST_ROWS]])
            heights = np.full(len(own), row + 0.25) if is_line else own[:, 1]
            ax.scatter(own[:, 0], heights, 9, colour(k), marker=marker(k), alpha=0.55, lw=0)
    entries.append((ax.fill([], [], color=GREY, alpha=0.35)[0], "50% and 90%"))
    if len(stars):
        heights = np.full(len(stars), -0.7) if is_line else stars[:, 1]
        (star,) = ax.plot(
            stars[:, 0], heights, "*", color=INK, mec="white", mew=0.6, ms=17 if len(stars) == 1 else 8, zorder=5
        )
        entries.append((star, "this case" if cases is not None and len(cases) == 1 else f"{len(stars):,} cases"))
    titles = [f"Canonical axis {n} ({share:.0%} of the separation)" for n, share in enumerate(view.shares, 1)]
    hidden = f"; {len(classes) - len(drawn):,} more classes are not shown" if len(classes) > len(drawn) else ""
    ax.set_xlabel(titles[0] + hidden)
    if is_line:
        ax.set_yticks(range(len(drawn)), [short(classes[k]) for k in drawn], **LITERAL)
        ax.set_ylim(len(drawn) - 0.4, -1.2)
        ax.vlines(stars[:1, 0], -0.7, len(drawn), color=INK, lw=0.8, ls=":")
    else:
        ax.set_ylabel(titles[1] if len(titles) > 1 else "Greatest difference in spread")
        ax.autoscale_view()
        ax.set_aspect("equal", "datalim")
    legend(ax, entries)
    return ax


def _draw_ellipses(ax: Axes, points: Floats, k: int) -> Any:
    """Returns the mark at their centre."""
    centre, (variances, directions) = points.mean(axis=0), np.linalg.eigh(np.cov(points.T))
    angle = np.degrees(np.arctan2(directions[1, 0], directions[0, 0]))
    for share in _SHARES:
        width, height = 2 * np.sqrt(variances.clip(0) * chdtri(2, 1 - share))
        ax.add_patch(
            Ellipse((centre[0], centre[1]), width, height, angle=angle, fc=(colour(k), 0.12), ec=colour(k), lw=1)
        )
    return ax.plot(*centre, marker(k), color=colour(k), mec=INK, mew=0.6, ms=7, zorder=3)[0]


def _draw_ranges(ax: Axes, points: Floats, row: int, k: int) -> None:
    for share in _SHARES:
        ax.hlines(row, *np.quantile(points, [0.5 - share / 2, 0.5 + share / 2]), color=colour(k), lw=12, alpha=0.35)
    ax.plot(np.median(points), row, marker=marker(k), color=colour(k), mec=INK, mew=0.6, ms=6)
