"""A text file or a worksheet as a grid of text cells, and which of its rows is the header."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...arrays import Bools, Ints
from ..names import folded
from .characters import TEXT

TOP = 100  # The header is looked for in this many rows.


@dataclass(frozen=True, eq=False)
class Grid:
    """Cells with no outer spaces. Short rows are padded with empty cells."""

    columns: list[pa.Array]
    lines: Ints  # Each row's line number in the file.
    widths: Ints  # The number of cells that each row had there.
    exact: Bools  # (column, row). A worksheet holds the cell as a number, so that no notation applies to it.

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def filled(self) -> Bools:
        """Which cells are not empty, over (column, row)."""
        filled = np.empty((len(self.columns), len(self)), bool)
        for j, column in enumerate(self.columns):
            filled[j] = pc.binary_length(column).to_numpy()
        return filled

    def row(self, at: int) -> list[str]:
        return [column[at].as_py() for column in self.columns[: self.widths[at]]]

    def top(self) -> list[list[str]]:
        rows = zip(*(column[:TOP].to_pylist() for column in self.columns), strict=True)
        return [list(row[:width]) for row, width in zip(rows, self.widths, strict=False)]

    def rows(self, which: slice | Ints) -> Self:
        positions = None if isinstance(which, slice) else pa.array(which)
        columns = [column[which] if positions is None else column.take(positions) for column in self.columns]
        return type(self)(columns, self.lines[which], self.widths[which], self.exact[:, which])

    def where(self, keep: Bools) -> Self:
        return self if keep.all() else self.rows(np.flatnonzero(keep))

    def without_empty_rows(self) -> Self:
        return self.where(self.filled.any(axis=0))


def as_columns(rows: Sequence[Sequence[str]]) -> list[pa.Array]:
    return [pa.array(column, TEXT) for column in zip_longest(*rows, fillvalue="")]


def hits(cells: Sequence[str], expected: Sequence[str]) -> int:
    """How many of the expected names a row has."""
    return len(set(map(folded, expected)).intersection(map(folded, cells)))


def header_position(top: Sequence[Sequence[str]], expected: Sequence[str]) -> int:
    """The first of the fullest rows among those with most expected names: a title is shorter."""
    wanted, found = set(map(folded, expected)), {}
    # The first cell is left out of the count, because R and pandas give their row names no header.
    for at in sorted(range(len(top)), key=lambda at: -sum(map(bool, top[at][1:]))):
        found[at] = len(wanted.intersection(map(folded, top[at])))
        if found[at] == len(wanted):
            break
    return max(found, key=found.__getitem__)
