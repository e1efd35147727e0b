"""A family's typicality, lowered by what the family cannot see: an absurd cell, or a category that is new."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats
from ..core.predictor import Predictor
from ..core.reach import Reach
from ..inputs.rows import Rows
from ..inputs.sample import Column

# What multiplies the typicality of a row that is out of a class's reach. Such rows keep their order.
_OUT_OF_REACH = 1e-12
_MOST_LEVELS_TRIED = 50


class Judged(NamedTuple):
    """All over (obs, label)."""

    log_density: Floats
    typicality: Floats
    beyond: Bools  # Never where there is no typicality.

    def atypical(self, least: float | None) -> Bools:
        """By a least typicality or, if there is none, by the reach."""
        if least and np.isnan(self.typicality).any():
            raise ValueError("min_typicality needs random rows from each class, which these densities cannot give.")
        return self.beyond if least is None else self.typicality < least


def judge(fit: Predictor, reach: Reach | None, columns: Sequence[Column], rows: Rows) -> Judged:
    density, typicality = fit.score(rows)
    if rows.unseen is not None and len(at := np.flatnonzero(rows.unseen.any(axis=1))):
        typicality[at] = np.minimum(typicality[at], _with_rarest_levels(fit, columns, rows[at]))
    beyond = np.zeros(density.shape, bool) if reach is None else reach.beyond(rows)
    if beyond.any():
        beyond &= ~np.isnan(typicality)
        typicality = np.where(beyond, _OUT_OF_REACH * typicality, typicality)
    return Judged(density, typicality, beyond)


def _with_rarest_levels(fit: Predictor, columns: Sequence[Column], rows: Rows) -> Floats:
    """The least typicality that any known level would give, so that an unseen one never makes a row more typical."""
    assert rows.unseen is not None
    values, least = rows.values.copy(), np.ones((len(rows), fit.n_classes))
    for j in np.flatnonzero(rows.unseen.any(axis=0)).tolist():
        at, count, by_level = np.flatnonzero(rows.unseen[:, j]), len(columns[j].levels or ()), []
        levels = np.arange(0, count, 1 + count // _MOST_LEVELS_TRIED)
        for level in levels:
            values[at, j] = level
            by_level.append(fit.score(replace(rows[at], values=values[at])).typicality)
        if by_level:
            least[at] = np.minimum(least[at], np.min(by_level, axis=0))
            values[at, j] = levels[np.max(by_level, axis=2).argmin(axis=0)]
    return least
