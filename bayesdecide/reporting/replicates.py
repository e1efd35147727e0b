"""Predictive checks by class and column. They show shares of rows at fixed points, and so no row's own value."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator, PercentFormatter

from ..arrays import Floats, Ints
from ..core.sampling import Stream
from ..inputs.intervals import tails
from ..inputs.rows import Rows
from ..inputs.sample import Column, Sample
from ..models.single import SingleModel
from .style import COLOURS, LITERAL, colour, legend, panels, short
from .views import possible_range

_DRAWS, _CLASS_ROWS, _CELLS = 100, 300, 3_000_000
_POINTS, _LEVELS = 30, 6
_MOST_PANELS, _MOST_COMPARED, _ACROSS = 8, 100, 4
_TAIL = 0.01
# A positive column is on a log axis if its top is so many times its median.
_SKEWED = 10


@dataclass(frozen=True, eq=False)
class ColumnCheck:
    """The share of each class's rows at or under each point or, for a category, at each level."""

    column: Column
    points: Floats
    is_logarithmic: bool
    observed: Floats  # (label, point)
    replicated: Floats  # (draw, label, point)

    @classmethod
    def of(cls, column: Column, cells: Rows, replicates: Floats, labels: Ints, limits: Floats) -> Self:
        """From measured cells, and their replicates over (draw, obs)."""
        values, is_logarithmic = cells.filled, False
        points: Any
        if column.levels is not None:
            points = np.sort(np.argsort(-np.bincount(values.astype(int), minlength=len(column.levels)))[:_LEVELS])
        else:
            # The ends are round numbers, and so say little of any row.
            low, middle, high = np.quantile(values, [_TAIL, 0.5, 1 - _TAIL])
            if is_logarithmic := bool(low >= 0 < middle < high / _SKEWED):
                low = np.quantile(values[values > 0], _TAIL)
                points = np.geomspace(10 ** np.floor(np.log10(low)), 10 ** np.ceil(np.log10(high)), _POINTS)
            else:
                step = 10 ** np.floor(np.log10((high - low) / 3 or 1))
                low, high = np.clip(step * np.array([np.floor(low / step) - 1, np.ceil(high / step) + 1]), *limits)
                points = np.linspace(low, high, _POINTS)
        compare = np.less_equal if column.levels is None else np.equal
        classes = labels[:, None] == np.arange(labels.max() + 1)
        weights = classes / np.where(classes.any(axis=0), classes.sum(axis=0), np.nan)
        observed = weights.T @ compare(values[:, None], points)
        lower, upper = (limit[:, None] for limit in cells.limits)
        # A bounded cell may lie on either side of a point within its bounds.
        observed[classes.T @ (cells.bounded[:, None] & (lower < points) & (points < upper))] = np.nan
        if column.levels is None and not (values % 1).any():
            replicates = replicates.round()
        return cls(column, points, is_logarithmic, observed, weights.T @ compare(replicates[..., None], points))

    @property
    def misfit(self) -> float:
        gaps = np.abs(self.observed - self.replicated.mean(axis=0)) / (self.replicated.std(axis=0) + 0.02)
        return float(np.nan_to_num(gaps).max())

    def draw(self, ax: Axes, ci_prob: float) -> None:
        lower, upper = np.quantile(self.replicated, tails(ci_prob), axis=0)
        for k, observed in enumerate(self.observed):
            if self.column.levels is None:
                ax.fill_between(self.points, lower[k], upper[k], color=colour(k), alpha=0.25, lw=0)
                ax.plot(self.points, observed, color=colour(k), lw=1.2)
            else:
                at = np.arange(len(self.points)) + 0.7 * ((k + 0.5) / len(self.observed) - 0.5)
                ax.vlines(at, lower[k], upper[k], color=colour(k), alpha=0.35, lw=4)
                ax.plot(at, observed, "o", color=colour(k), ms=3)
        if self.column.levels is None:
            ax.set(xlim=self.points[[0, -1]])
            if self.is_logarithmic:
                ax.set_xscale("log")
                ax.xaxis.set_minor_locator(NullLocator())
                ax.xaxis.set_major_formatter("{x:g}")
                ax.locator_params(axis="x", numticks=4)
        else:
            names = [short(self.column.levels[int(level)], max(26 // len(self.points), 4)) for level in self.points]
            ax.set_xticks(range(len(names)), names, **LITERAL)
        ax.set_title(short(self.column.name, 26), size="small", **LITERAL)


@dataclass(frozen=True, eq=False)
class Replicates:
    labels: list[Any]
    checks: list[ColumnCheck]  # The worst fit first.
    is_partial: bool  # Whether classes or columns are left out.

    @classmethod
    def of(cls, model: SingleModel, sample: Sample, allowed: Any) -> Self | None:
        """For the largest of the `allowed` classes. None if the model gives no random rows."""
        sample, rng, width = sample.distinct, model.fit.sampling.rng(Stream.REPLICATES), sample.rows.width
        counts = sample.counts * allowed
        classes = np.sort(np.argsort(-counts, kind="stable")[: min(len(COLOURS), np.count_nonzero(counts))])
        if not len(classes):
            return None
        most = int(np.clip(_CELLS // (_DRAWS * len(classes) * width), 10, _CLASS_ROWS))
        at = np.concatenate([rng.permutation(np.flatnonzero(sample.labels == k))[:most] for k in classes])
        columns, rows, labels = rng.permutation(width)[:_MOST_COMPARED], sample.rows[at], sample.labels[at]
        try:
            runs = model.draws(-(-_DRAWS // model.fit.sampling.chains), rows.values.size)
            replicates = np.concatenate([draws.simulate(labels, rng)[..., columns] for _, draws in runs])
        except NotImplementedError:
            return None
        labels, limits, measured, checks = np.searchsorted(classes, labels), possible_range(model), rows.measured, []
        for n, j in enumerate(columns):
            if len(np.unique(rows.filled[seen := measured[:, j], j])) > 1:
                cells = rows[seen].select(j)
                checks.append(ColumnCheck.of(sample.columns[j], cells, replicates[:, seen, n], labels[seen], limits[j]))
        checks = sorted(checks, key=lambda check: -check.misfit)[:_MOST_PANELS]
        is_partial = len(checks) < width or len(classes) < len(model.classes)
        return cls(model.classes[classes].tolist(), checks, is_partial) if checks else None

    def draw(self, figure: Figure, ci_prob: float) -> None:
        for n, (ax, check) in enumerate(zip(panels(figure, len(self.checks), _ACROSS, 1.9), self.checks, strict=True)):
            check.draw(ax, ci_prob)
            ax.set(ylim=(-0.03, 1.03), yticks=[] if n % _ACROSS else [0, 0.5, 1])
            ax.yaxis.set_major_formatter(PercentFormatter(1))
        legend(figure, [(Line2D([], [], color=colour(k), lw=2), label) for k, label in enumerate(self.labels)])
