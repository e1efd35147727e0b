"""A labelled table as the families see it: numbers only."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..records import saved
from .rows import Rows


@saved("column", "name levels constant ordered detection_limit")
@dataclass(frozen=True)
class Column:
    """A measurement or, if it has `levels`, a category whose cells hold positions in `levels`."""

    name: str
    levels: tuple[Any, ...] | None = None
    constant: float | None = None  # A measurement's only value in training, if it had just one.
    ordered: bool = False
    detection_limit: float | None = None

    @property
    def is_ordinal(self) -> bool:
        """Two levels have no order that could matter."""
        return self.ordered and len(self.levels or ()) > 2


@saved("doubtful rows", "rows candidates groups weights")
@dataclass(frozen=True, eq=False)
class Doubtful:
    """Rows whose class is not known. They stand apart, so that no measured error can rest on them."""

    rows: Rows
    candidates: Bools  # (obs, label): the classes that each may be of.
    groups: Ints | None = None
    weights: Floats | None = None

    @property
    def worth(self) -> Floats:
        return np.ones(len(self.rows)) if self.weights is None else self.weights

    def take(self, which: Ints | Bools) -> Self:
        return type(self)(self.rows[which], self.candidates[which], *_taken(which, self.groups, self.weights))


@saved("sample", "rows labels columns classes groups group_names weights units positions doubtful")
@dataclass(frozen=True, eq=False)
class Sample:
    """Training rows. A class may have none, as in a fold."""

    rows: Rows
    labels: Ints  # Positions in `classes`.
    columns: tuple[Column, ...]
    classes: tuple[Any, ...]
    groups: Ints | None = None  # Positions in `group_names`.
    group_names: tuple[Any, ...] = ()
    # How much of an independent row each is worth, if not all of one. A copy of an earlier row is worth nothing.
    weights: Floats | None = None
    units: Ints | None = None  # Rows of one unit, a group or a row with its copies, are never split.
    positions: Ints | None = None  # In the user's table, if some of its rows are not here.
    doubtful: Doubtful | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def counts(self) -> Ints:
        """The number of rows in each class."""
        return np.bincount(self.labels, minlength=len(self.classes))

    @property
    def worth(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def class_worth(self) -> Floats:
        """The number of independent rows that each class's are worth."""
        if self.weights is None:
            return self.counts.astype(np.float64)
        return np.bincount(self.labels, self.weights, len(self.classes))

    @property
    def table_positions(self) -> Ints:
        return np.arange(len(self)) if self.positions is None else self.positions

    @cached_property
    def distinct(self) -> Self:
        """Without the copies."""
        if self.weights is None or self.weights.all():
            return self
        kept = self.take(self.weights > 0)
        return replace(kept, weights=None) if (kept.worth == 1).all() else kept

    def is_same(self, other: Self) -> bool:
        """Whether it has the same labelled rows, in the same order and groups."""
        pairs = ((self.labels, other.labels), (self.groups, other.groups))
        if self is other or not all(np.array_equal(*pair) for pair in pairs):  # type: ignore[arg-type]
            return self is other
        return np.array_equal(self.rows.filled, other.rows.filled, equal_nan=True)

    def take(self, which: Ints | Bools) -> Self:
        """Some of the labelled rows."""
        groups, weights, units, positions = _taken(which, self.groups, self.weights, self.units, self.table_positions)
        parts = {"groups": groups, "weights": weights, "units": units, "positions": positions}
        return replace(self, rows=self.rows[which], labels=self.labels[which], **parts)

    def select(self, positions: Sequence[int] | Ints) -> Self:
        """Some of the columns."""
        return self.changed(lambda rows: rows.select(positions), tuple(self.columns[j] for j in positions))

    def changed(self, change: Any, columns: tuple[Column, ...]) -> Self:
        """With `change(rows)` in place of the rows, doubtful or not."""
        doubtful = self.doubtful and replace(self.doubtful, rows=change(self.doubtful.rows))
        return replace(self, rows=change(self.rows), columns=columns, doubtful=doubtful)


def _taken(which: Ints | Bools, *arrays: Any) -> list[Any]:
    return [None if array is None else array[which] for array in arrays]
