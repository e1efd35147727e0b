"""The worksheet that holds the table, as a grid."""

import warnings
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from ..names import folded, listing
from .formulas import UNCALCULATED, uncalculated_cells
from .grids import Grid, as_columns, header_position, hits


def sheet_grid(path: Path, sheet: str | None, expected: Sequence[str]) -> Grid:
    """The named worksheet, or the only one that could be meant."""
    try:
        with _open(path) as book:
            grids = {name: _grid(_rows(book, name, path)) for name in _worksheets(book, sheet)}
            visible = {found.name for found in book.sheets_metadata if found.visible == SheetVisibleEnum.Visible}
    except PasswordError as error:
        raise ValueError("it is protected by a password. Save a copy without one.") from error
    except CalamineError as error:
        raise ValueError(f"it is not a readable workbook ({error}). Open it and save it again.") from error
    tops = {name: grid.top() for name, grid in grids.items() if len(grid)}
    if not tops:
        raise ValueError("it is empty.")
    merits = {
        name: (hits(top[header_position(top, expected)], expected), name in visible) for name, top in tops.items()
    }
    best, *rivals = (name for name in merits if merits[name] == max(merits.values()))
    if rivals:
        raise ValueError(f"it has several sheets that may hold the table: {listing([best, *rivals])}. Use --sheet.")
    if best not in visible and sheet is None:
        warnings.warn(f"The table is read from the hidden sheet {best!r}. For another, use --sheet.", stacklevel=3)
    return grids[best]


def _open(path: Path) -> CalamineWorkbook:
    try:
        with path.open("rb") as file:
            return CalamineWorkbook.from_filelike(file)  # By its content, since the suffix may be wrong.
    except CalamineError:
        return CalamineWorkbook.from_path(path)  # Only by its suffix does the reader learn what is amiss.


def _worksheets(book: CalamineWorkbook, sheet: str | None) -> list[str]:
    named = [found for found in book.sheets_metadata if sheet is None or folded(found.name) == folded(sheet)]
    if not named:
        raise ValueError(f"it has no sheet {sheet!r}. Its sheets are {listing(book.sheet_names)}.")
    if not (names := [found.name for found in named if found.typ == SheetTypeEnum.WorkSheet]):
        raise ValueError(
            f"the sheet {named[0].name!r} holds a chart or a macro, not cells. Its sheets are "
            f"{listing(book.sheet_names)}."
        )
    return names


def _rows(book: CalamineWorkbook, name: str, path: Path) -> list[list[Any]]:
    knows_merges = path.suffix.lower() != ".ods"
    sheet = book.get_sheet_by_name(name, load_merged_cells=knows_merges)
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for i, j in uncalculated_cells(path, name):
        rows += [[] for _ in range(i + 1 - len(rows))]
        rows[i] += [""] * (j + 1 - len(rows[i]))
        rows[i][j] = UNCALCULATED
    # A cell merged down several rows stands for each of them, though only the first holds its value.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if knows_merges else ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _grid(rows: list[list[Any]]) -> Grid:
    columns = as_columns([list(map(_text, row)) for row in rows])
    exact = np.array([[isinstance(cell, float) for cell in column] for column in zip_longest(*rows)], bool)
    lines, widths = np.arange(1, len(rows) + 1), np.full(len(rows), len(columns))
    return Grid(columns, lines, widths, exact.reshape(len(columns), len(rows))).without_empty_rows()


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return str(getattr(cell, "value", cell)).strip()  # An error's value is its text, such as #DIV/0!.
