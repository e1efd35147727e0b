"""Only the columns that tell most about the class differ between classes."""

import math
from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np

from ...arrays import Floats, Ints
from ...components.scales import varying
from ...core.family import Family
from ...core.posterior import Posterior
from ...core.sampling import Sampling
from ...core.treatment import Treatment
from ...core.warped import Warp
from ...inputs.rows import Rows
from ...inputs.sample import Column, Sample
from ...records import saved
from ..standard import Gaussian
from .base import Warped

_MOST_ROWS, _BACKGROUND_STATES = 5000, 8
# The other columns lower a row's typicality only where they are this much further out.
_ALLOWANCE = 1e3


@saved("Screened", "family keep")
class Screened(Warped):
    """`family` (a Gaussian if None) models the `keep` most telling columns. The rest are alike in every class.

    The columns are chosen from the training rows, and intervals do not reflect that choice. In a `Stack`, or
    under `evaluate`, each fold chooses afresh.
    """

    def __init__(self, family: Family | None = None, keep: int = 10) -> None:
        self.family = family
        self.keep = keep

    def warp(self, sample: Sample) -> Warp:
        if not isinstance(self.keep, Integral) or self.keep < 1:
            raise ValueError(f"keep must be a positive whole number, but is {self.keep!r}.")
        every = math.ceil(len(sample) / _MOST_ROWS)
        chosen = _most_telling(sample.take(np.arange(0, len(sample), every)), self.keep)
        rest = np.setdiff1d(np.arange(len(sample.columns)), chosen)
        one_class = replace(sample.select(rest), labels=np.zeros_like(sample.labels), classes=(None,), doubtful=None)
        return Selection(chosen, rest, Gaussian("diag").fit(one_class, Sampling().for_member(_BACKGROUND_STATES)))


@saved("selection", "chosen rest background")
@dataclass(frozen=True, eq=False)
class Selection(Warp):
    chosen: Ints
    rest: Ints
    background: Posterior  # Of the rest, with one class.

    def forward(self, rows: Rows) -> tuple[Rows, Floats]:
        return rows.select(self.chosen), self.background.log_density(rows.select(self.rest))[:, 0]

    def backward(self, values: Floats, rng: np.random.Generator) -> Floats:
        out = np.empty((len(values), len(self.chosen) + len(self.rest)))
        out[:, self.chosen], out[:, self.rest] = values, self.background.simulate(np.zeros(len(values), np.intp), rng)
        return out

    def new_columns(self, columns: tuple[Column, ...]) -> tuple[Column, ...]:
        return tuple(columns[j] for j in self.chosen)

    def typicality(self, rows: Rows, inner: Floats) -> Floats:
        return np.minimum(inner, _ALLOWANCE * self.background.score(rows.select(self.rest)).typicality)

    def treatments(self, inner: Posterior, n_columns: int) -> list[Treatment]:
        rest = [
            how if how.role == "constant" else Treatment("screened")
            for how in self.background.treatments(len(self.rest))
        ]
        both = [*inner.treatments(len(self.chosen)), *rest]
        return [both[at] for at in np.argsort(np.concatenate([self.chosen, self.rest]))]


def _most_telling(sample: Sample, keep: int) -> Ints:
    """Forward selection by the information about the class: Wilks's lambda, or a category's mutual information.

    With more columns than rows each is judged alone, since allowing for those already chosen would fit noise.
    """
    filled = sample.rows.filled
    own, varies = np.eye(len(sample.classes))[sample.labels], np.flatnonzero(varying(filled))
    if not len(varies):
        return np.zeros(1, np.intp)
    rows, measured = filled[:, varies], np.array([sample.columns[j].levels is None for j in varies])
    total = np.nan_to_num(rows - np.nanmean(rows, axis=0)) * measured
    total /= np.abs(total).max(axis=0) + ~measured
    total /= total.std(axis=0) + ~measured
    within = total - own @ (own.T @ total / np.maximum(sample.counts, 1)[:, None])
    fixed = np.array([0.0 if kind else _information(cells, own) for kind, cells in zip(measured, rows.T, strict=True)])
    chosen: list[int] = []
    for _ in range(min(keep, len(varies))):
        if not chosen or len(varies) < len(sample):
            spreads = [np.einsum("ij,ij->j", part, part) + 0.01 * len(sample) for part in (total, within)]
            gain = fixed + np.log(spreads[0] / spreads[1]) / 2
        gain[chosen] = -np.inf
        chosen.append(int(gain.argmax()))
        for part in (total, within) if len(varies) < len(sample) else ():
            column = part[:, chosen[-1]].copy()
            part -= np.outer(column, column @ part / (column @ column + 1e-9))
    return np.sort(varies[chosen])


def _information(cells: Floats, own: Floats) -> float:
    """Mutual information, less what chance alone would give."""
    seen = ~np.isnan(cells)
    levels, codes = np.unique(cells[seen], return_inverse=True)
    table = np.zeros((len(levels), own.shape[1]))
    np.add.at(table, codes, own[seen])
    expected = np.outer(table.sum(axis=1), table.sum(axis=0))[table > 0] / table.sum()
    chance = (len(levels) - 1) * (own.shape[1] - 1) / 2
    return float((table[table > 0] * np.log(table[table > 0] / expected)).sum() - chance) / len(cells)
