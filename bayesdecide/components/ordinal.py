"""An ordered level is an interval of a latent measurement, so neighbouring levels share strength."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from ..arrays import Floats, Ints
from ..core.posterior import Posterior
from ..core.treatment import Treatment
from ..core.warped import Warp
from ..inputs.rows import Rows
from ..inputs.sample import Column, Sample
from ..records import saved


@saved("thresholds", "columns cuts")
@dataclass(frozen=True, eq=False)
class Thresholds(Warp):
    columns: Ints
    cuts: tuple[Floats, ...]  # Level l of a column lies between its cuts l and l + 1, of which the outer are infinite.

    @classmethod
    def of(cls, sample: Sample, columns: Ints) -> Self:
        """The cuts give the levels their overall shares under a standard normal. An unused level has half a row."""
        cuts = []
        for j in columns:
            cells, levels = sample.rows.values[:, j], sample.columns[j].levels or ()
            counts = np.bincount(cells[~np.isnan(cells)].astype(int), minlength=len(levels)) + 0.5
            cuts.append(np.concatenate([[-np.inf], ndtri(counts.cumsum()[:-1] / counts.sum()), [np.inf]]))
        return cls(columns, tuple(cuts))

    def forward(self, rows: Rows) -> tuple[Rows, Floats]:
        values, lower, upper = (np.array(cells) for cells in (rows.values, *rows.limits))
        for j, cuts in zip(self.columns, self.cuts, strict=True):
            seen = ~np.isnan(values[:, j])
            level = values[seen, j].astype(int)
            values[:, j], lower[seen, j], upper[seen, j] = np.nan, cuts[level], cuts[level + 1]
        return Rows(values, lower, upper), np.zeros(len(rows))

    def backward(self, values: Floats, rng: np.random.Generator) -> Floats:
        out = values.copy()
        for j, cuts in zip(self.columns, self.cuts, strict=True):
            out[:, j] = np.searchsorted(cuts[1:-1], values[:, j])
        return out

    def new_columns(self, columns: tuple[Column, ...]) -> tuple[Column, ...]:
        return tuple(Column(column.name) if j in self.columns else column for j, column in enumerate(columns))

    def treatments(self, inner: Posterior, n_columns: int) -> list[Treatment]:
        out = inner.treatments(n_columns)
        for j in self.columns:
            out[j] = out[j]._replace(role="ordinal", scale="latent")
        return out
