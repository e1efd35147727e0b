"""A labelled table as the families see it: numbers only."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Column:
    """A measurement or, if it has `levels`, a category whose cells hold positions in `levels`."""

    name: str
    levels: tuple[Any, ...] | None = None
    constant: float | None = None  # A measurement's only value in training, if it had just one.


@dataclass(frozen=True, eq=False)
class Sample:
    """Training rows. A missing cell is NaN, and a class may have no rows, as in a fold."""

    rows: Floats  # (obs, feature)
    labels: Ints  # Positions in `classes`.
    columns: tuple[Column, ...]
    classes: tuple[Any, ...]
    groups: Ints | None = None  # Positions in `group_names`.
    group_names: tuple[Any, ...] = ()

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def counts(self) -> Ints:
        """The number of rows in each class."""
        return np.bincount(self.labels, minlength=len(self.classes))

    def take(self, which: Ints | Bools) -> Self:
        """Some of the rows."""
        groups = None if self.groups is None else self.groups[which]
        return replace(self, rows=self.rows[which], labels=self.labels[which], groups=groups)

    def select(self, positions: Sequence[int] | Ints) -> Self:
        """Some of the columns."""
        return replace(self, rows=self.rows[:, positions], columns=tuple(self.columns[j] for j in positions))
