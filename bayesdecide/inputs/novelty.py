"""Warnings of what new rows show and the training rows never did."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ..arrays import Floats, Ints
from .names import listing, warn
from .sample import Column

_FIRST_ROWS = 50  # Most columns vary within so many, and need no pass over the rest.
_TOLERANCE = 1e-6  # Relative. A trip through float32 is no change.
_MOST_NAMED = 3


def constant_values(rows: Floats) -> dict[int, float]:
    """The one value of each column that never varies, by position. A lone cell is a case's own, and is not kept."""
    first = rows[:_FIRST_ROWS]
    found = {}
    for j in np.flatnonzero(~(np.fmin.reduce(first) < np.fmax.reduce(first))):
        values = rows[~np.isnan(rows[:, j]), j]
        if len(values) > 1 and values.min() == values.max():
            found[int(j)] = float(values[0])
    return found


class Constants(NamedTuple):
    """The columns that were constant in training, laid out so that checking one row takes microseconds."""

    names: list[str]
    positions: Ints
    values: Floats
    lower: Floats
    upper: Floats

    @classmethod
    def of(cls, columns: Sequence[Column]) -> Self | None:
        positions = [j for j, column in enumerate(columns) if column.constant is not None]
        if not positions:
            return None
        values = np.array([columns[j].constant for j in positions])
        slack = _TOLERANCE * np.abs(values)
        return cls([columns[j].name for j in positions], np.array(positions), values, values - slack, values + slack)

    def warn_of_changes(self, rows: Floats) -> None:
        cells = rows[:, self.positions]
        changed = (cells < self.lower) | (cells > self.upper)
        if not changed.any():
            return
        which = np.flatnonzero(changed.any(axis=0))
        named = "; ".join(
            f"{self.names[j]!r} has {listing(np.unique(cells[changed[:, j], j]), 3)}, but was always "
            f"{self.values[j]:.15g} in training"
            for j in which[:_MOST_NAMED]
        )
        more = f"; so do {listing(self.names[j] for j in which[_MOST_NAMED:])}" if len(which) > _MOST_NAMED else ""
        warn(f"Column {named}{more}. The model has learned nothing about other values: check these cases, or refit.")


def warn_of_new_levels(column: Column, values: Sequence[Any]) -> None:
    """A new category is more often another spelling than a discovery."""
    warn(
        f"Column {column.name!r} has {listing(values)}, not seen in training and taken as missing. Its "
        f"categories are {listing(column.levels or ())}: if one of those is meant, spell it the same."
    )
