"""The two axes that best show the classes. They come from simulated rows, so they need no training rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...inputs.rows import Rows
from .cells import Cells

# Simulated tails may be too heavy to have a variance, so each class is clipped to these quantiles.
_TAILS = (0.0025, 0.9975)
_MOST_LEVELS, _MOST_TERMS, _RIDGE = 30, 200, 1e-4


@dataclass(frozen=True, eq=False)
class Canonical:
    """Fisher's discriminant axes, in units of the spread within classes.

    Two classes have only one, and the second is then the axis along which their spreads differ most.
    """

    source: Ints  # Each term is a column or,
    level: Floats  # unless this is NaN, whether the column has this level.
    centre: Floats
    loadings: Floats  # (term, axis). With one term there is one axis.
    shares: Floats  # Of the variance between classes, for each axis that has any.
    by_class: Floats  # Simulated rows on the axes, over (label, replicate, axis).

    @classmethod
    def of(cls, cells: Cells, shown: Bools) -> Self:
        """From those of the columns `shown` that vary, and that every class has."""
        usable = shown & cells.varies & ~np.isnan(cells.simulated).any(axis=(0, 1))
        terms = [(j, at) for j in np.flatnonzero(usable) for at in _levels(cells.simulated[..., j], cells.levels[j])]
        if not terms:
            raise ValueError("Canonical axes need a column that has a value in the case, and varies in every class.")
        source, level = map(np.array, zip(*terms, strict=True))
        values = _terms(cells.simulated, source, level)
        values = values.clip(*np.quantile(values, _TAILS, axis=1, keepdims=True))
        spread = values.std(axis=(0, 1)).clip(1e-300)
        kept = np.sort(np.argsort(-values.mean(axis=1).std(axis=0) / spread, kind="stable")[:_MOST_TERMS])
        centre = values.mean(axis=(0, 1))[kept]
        centred, spread = values[..., kept] - centre, spread[kept]
        loadings, shares = _axes(centred / spread)
        loadings /= spread[:, None]
        return cls(source[kept], level[kept], centre, loadings, shares, centred @ loadings)

    def project(self, rows: Rows) -> Floats:
        """Over (obs, axis). NaN for a row that lacks one of the cells."""
        return (_terms(rows.values, self.source, self.level) - self.centre) @ self.loadings


def _levels(values: Floats, count: int) -> list[float]:
    """The commonest but one, which the others imply. A measurement has NaN."""
    if not count:
        return [np.nan]
    counts = np.bincount(values.ravel().astype(int))
    return np.argsort(-counts, kind="stable")[1 : min(np.count_nonzero(counts), _MOST_LEVELS)].astype(float).tolist()


def _terms(values: Floats, source: Ints, level: Floats) -> Floats:
    cells = values[..., source]
    return np.where(np.isnan(level) | np.isnan(cells), cells, cells == level)


def _axes(values: Floats) -> tuple[Floats, Floats]:
    """From standardised values over (label, replicate, term)."""
    n_classes, count, terms = values.shape
    means = values.mean(axis=1)
    gaps = values - means[:, None]
    flat = gaps.reshape(-1, terms)
    variances, directions = np.linalg.eigh(flat.T @ flat / len(flat))
    whitener = directions / np.sqrt(variances.clip(0) + _RIDGE)
    _, lengths, turned = np.linalg.svd(means @ whitener)
    axes, real = turned[:2], min(n_classes - 1, terms, 2)
    if real == 1 and terms > 1:
        white = gaps @ whitener @ turned[1:].T
        differences, among = np.linalg.eigh((white[0].T @ white[0] - white[-1].T @ white[-1]) / count)
        axes = np.stack([turned[0], among[:, np.abs(differences).argmax()] @ turned[1:]])
    loadings = whitener @ axes.T
    # The first class lies to the left, and below.
    return loadings * np.where(means[0] @ loadings > 0, -1, 1), lengths[:real] ** 2 / max(lengths @ lengths, 1e-300)
