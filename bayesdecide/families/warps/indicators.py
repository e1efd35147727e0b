"""Categories as columns of 0 and 1."""

from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Floats, Ints
from ...core.family import Family
from ...core.posterior import Posterior
from ...core.treatment import Treatment
from ...core.warped import Warp
from ...inputs.rows import Rows
from ...inputs.sample import Column, Sample
from ...records import saved
from .base import Warped


@saved("Indicators", "family")
class Indicators(Warped):
    """`family` (a Gaussian if None) models each level of each category as a measurement that is 0 or 1.

    With a tied covariance this is LDA on dummy variables, which allows for categories that repeat each other's
    evidence. It is a working model: judge it by its probabilities, since its densities are not those of categories.
    """

    def __init__(self, family: Family | None = None) -> None:
        self.family = family

    def warp(self, sample: Sample) -> Warp:
        source, level = [], []
        for j, (column, cells) in enumerate(zip(sample.columns, sample.rows.values.T, strict=True)):
            seen = np.unique(cells[~np.isnan(cells)]) if column.levels is not None else np.empty(0)
            own = [np.nan] if not len(seen) else seen
            source += [j] * len(own)
            level += list(own)
        return Indication(np.array(source), np.array(level))


@saved("indication", "source level")
@dataclass(frozen=True, eq=False)
class Indication(Warp):
    """Each new column is `source == level` or, where `level` is NaN, the source itself."""

    source: Ints
    level: Floats

    def forward(self, rows: Rows) -> tuple[Rows, Floats]:
        values = rows.values[:, self.source]
        matches = values == self.level
        known = np.logical_or.reduceat(matches, self._starts, axis=1)[:, self.source]
        out = np.where(np.isnan(self.level), values, np.where(known, matches, np.nan))
        return replace(rows.select(self.source[self._needed]), values=out[:, self._needed]), np.zeros(len(rows))

    def backward(self, values: Floats, rng: np.random.Generator) -> Floats:
        whole = np.full((len(values), len(self.source)), 0.5)
        whole[:, self._needed] = values
        out = whole[:, self._starts]
        for j in np.unique(self.source[~np.isnan(self.level)]):
            out[:, j] = self.level[self.source == j][whole[:, self.source == j].argmax(axis=1)]
        return out

    def new_columns(self, columns: tuple[Column, ...]) -> tuple[Column, ...]:
        pairs = zip((columns[j] for j in self.source[self._needed]), self.level[self._needed], strict=True)
        return tuple(old if np.isnan(at) else Column(f"{old.name}={(old.levels or ())[int(at)]}") for old, at in pairs)

    def treatments(self, inner: Posterior, n_columns: int) -> list[Treatment]:
        own = dict(zip(self.source[self._needed].tolist(), inner.treatments(len(self._needed)), strict=True))
        return [
            how if plain or how.role == "constant" else how._replace(role="category", scale="indicators")
            for how, plain in zip(own.values(), np.isnan(self.level[self._starts]), strict=True)
        ]

    @property
    def _starts(self) -> Ints:
        return np.flatnonzero(np.diff(self.source, prepend=-1))

    @property
    def _needed(self) -> Ints:
        """Of two levels, the second says all."""
        return np.delete(np.arange(len(self.source)), self._starts[np.bincount(self.source) == 2])
