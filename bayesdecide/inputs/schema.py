"""The columns that a classifier was fitted on, and any later table as numbers in that layout."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..records import saved
from .bounds import below_limits
from .columns import encode_column, infer_column
from .limits import require_features
from .missing import numbers_in
from .names import folded, listing, locate, warn
from .novelty import Constants, constant_values
from .rows import Rows
from .sample import Column
from .tables import Table, as_table, row_index

__all__ = ["Schema", "row_index"]


@saved("schema", "columns named missing")
@dataclass(frozen=True)
class Schema:
    """Columns in order. If `named`, a frame is matched to them by name; otherwise by position."""

    columns: tuple[Column, ...]
    named: bool
    missing: tuple[str, ...] = ()  # Spellings of a missing cell that were declared, such as "?" or "-999".

    @classmethod
    def numbered(cls, n_columns: int) -> Self:
        """Measurements called x0, x1, ..."""
        return cls(tuple(Column(f"x{j}") for j in range(n_columns)), named=False)

    @classmethod
    def infer(cls, X: Any, categorical: Any = None, detection_limits: Any = None) -> Self:
        """Numbers are measurements unless `categorical` has their name or position; the rest, categories."""
        table = as_table(X)
        shape = table.cells.shape
        for count, what in zip(shape, ("sample", "feature"), strict=True):
            if count == 0:
                raise ValueError(f"X has 0 {what}(s) (shape={shape}) while a minimum of 1 is required.")
        require_features(shape[1])
        names = table.names or cls.numbered(shape[1]).names
        _refuse_repeats(names, names)
        declared = _declared(categorical, names)
        limits, columns = _detection_limits(detection_limits, names), []
        for j, (name, numeric) in enumerate(zip(names, table.numeric(), strict=True)):
            if j not in declared and (numeric or j in limits):
                columns.append(Column(name, detection_limit=limits.get(j)))
            else:
                columns.append(infer_column(name, table.column(j), j in declared))
        return cls(tuple(columns), named=table.names is not None)

    def with_constants(self, rows: Floats) -> Self:
        """Note the measurements that never vary in these training rows, so that `read` can tell when they do."""
        columns = list(self.columns)
        for j, value in constant_values(rows).items():
            if columns[j].levels is None:
                columns[j] = replace(columns[j], constant=value)
        return replace(self, columns=tuple(columns))

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def _all_measured(self) -> bool:
        return all(column.levels is None for column in self.columns)

    @cached_property
    def _constants(self) -> Constants | None:
        return Constants.of(self.columns)

    @cached_property
    def _missing_numbers(self) -> list[float]:
        """Each also as it comes out of a column of float32."""
        numbers = numbers_in(self.missing)
        with np.errstate(over="ignore"):
            single = np.array(numbers, np.float32)
        return list({*numbers, *single[np.isfinite(single)].tolist()})

    @cached_property
    def _detection_limits(self) -> Floats | None:
        limits = np.array([column.detection_limit for column in self.columns], np.float64)
        return None if np.isnan(limits).all() else limits

    def read(self, X: Any) -> Rows:
        """Rows of float64, perhaps a read-only view of X. Missing cells and unseen categories are NaN.

        It warns of unseen categories, and of other values in a column that was constant.
        """
        rows = self._as_numbers(as_table(X))
        if self.missing:
            measured = np.array([column.levels is None for column in self.columns])
            is_missing = np.isin(rows.values, self._missing_numbers) & measured
            rows = replace(rows, values=np.where(is_missing, np.nan, rows.values))
        if self._detection_limits is not None:
            rows = below_limits(rows, self._detection_limits)
        if self._constants is not None:
            self._constants.warn_of_changes(rows.values)
        return rows

    def encode(self, X: Any) -> Floats:
        """The values alone."""
        return self.read(X).values

    def decode(self, rows: Floats) -> pd.DataFrame:
        """The table that `encode` turns into these rows."""
        frame = pd.DataFrame(rows, columns=self.names, dtype=np.float64)
        for j, column in enumerate(self.columns):
            if column.levels is not None:
                codes = np.nan_to_num(rows[:, j], nan=-1).astype(int)
                frame[column.name] = pd.Categorical.from_codes(codes, pd.Index(list(column.levels)))
        return frame

    def refuse_infinite(self, rows: Floats, first_row: int = 0) -> None:
        """Apart from `read`, so that a caller can check each chunk while it is in the cache."""
        if np.isinf(rows).any():
            i, j = np.argwhere(np.isinf(rows))[0]
            raise ValueError(
                f"X contains infinity: column {self.names[j]!r} is {rows[i, j]} in row {first_row + i} "
                "(counting from 0). Correct the value, or make it NaN if it is missing."
            )

    def _as_numbers(self, table: Table) -> Rows:
        positions = self._positions(table)
        numeric = table.numeric()
        if self._all_measured and all(numeric):
            return Rows(table.numbers(positions))
        ready = [j for j, at in enumerate(positions) if numeric[at] and self.columns[j].levels is None]
        numbers = table.numbers([positions[j] for j in ready]) if ready else 0.0
        rows = Rows(np.empty((len(table.cells), len(positions)), order="F"))
        rows.values[:, ready] = numbers
        for j in sorted(set(range(len(positions))).difference(ready)):
            rows = rows.with_column(j, encode_column(self.columns[j], table.column(positions[j]), self.missing))
        return rows

    def _positions(self, table: Table) -> list[int]:
        """Where each of the columns is in the table."""
        given, width = table.names, table.cells.shape[1]
        if given == self.names:
            return list(range(width))
        if given is not None and (self.named or set(self.names) <= set(given)):
            return self._by_name(given)
        if width != len(self.columns):
            raise ValueError(
                f"X has {width} features, but BayesClassifier is expecting {len(self.columns)} features as "
                f"input{': ' + listing(self.names) if self.named else ''}."
            )
        if self.named:
            warn(
                "X does not have valid feature names, but BayesClassifier was fitted with feature names. "
                f"Its columns are taken to be {listing(self.names)}."
            )
        elif given is not None and width > 1:
            warn(
                "X has feature names, but BayesClassifier was fitted without feature names. "
                "Its columns are matched by position."
            )
        return list(range(width))

    def _by_name(self, given: list[str]) -> list[int]:
        positions = locate(self.names, given, key=folded)
        # A column that is one name's exact match cannot also be another's loose one.
        uses = Counter(positions)
        absent = [
            name
            for name, at in zip(self.names, positions, strict=True)
            if at < 0 or (uses[at] > 1 and given[at] != name)
        ]
        if absent:
            raise ValueError(
                f"The table is missing columns that the classifier was fitted on: {listing(absent)}. It has "
                f"{listing(given)}. If a column was not measured, add it with empty cells: "
                "X.reindex(columns=clf.feature_names_in_)."
            )
        _refuse_repeats([given[at] for at in positions], given)
        return positions


def _refuse_repeats(used: Sequence[str], names: Sequence[str]) -> None:
    counts = Counter(names)
    if repeated := [name for name in dict.fromkeys(used) if counts[name] > 1]:
        raise ValueError(f"X has more than one column called {listing(repeated)}. Give each its own name.")


def _declared(categorical: Any, names: list[str], setting: str = "categorical") -> set[int]:
    """The positions of the columns in `categorical`: names, positions or a mask."""
    if categorical is None:
        return set()
    items = [categorical] if isinstance(categorical, str | Integral) else list(categorical)
    if len(items) == len(names) and all(isinstance(item, bool | np.bool_) for item in items):
        return {j for j, item in enumerate(items) if item}
    positions = locate(map(str, items), names, key=folded)
    for i, item in enumerate(items):
        if positions[i] < 0 and type(item) is not bool and item in range(-len(names), len(names)):
            positions[i] = int(item) % len(names)
    if unknown := [item for item, at in zip(items, positions, strict=True) if at < 0]:
        raise ValueError(f"`{setting}` names {listing(unknown)}, but the columns are {listing(names)}.")
    return set(positions)


def _detection_limits(given: Any, names: list[str]) -> dict[int, float]:
    """By position, from limits that are keyed by name or position."""
    if given is None:
        return {}
    if not isinstance(given, Mapping | pd.Series):
        raise TypeError(f"`detection_limits` must map each column to its limit, but is {given!r}.")
    limits = {}
    for column, limit in given.items():
        if not (isinstance(limit, Real) and np.isfinite(float(limit))):
            raise ValueError(f"`detection_limits` must be finite numbers, but that of {column!r} is {limit!r}.")
        limits[_declared([column], names, "detection_limits").pop()] = float(limit)
    return limits
