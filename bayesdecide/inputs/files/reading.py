"""A table from CSV, TSV, Excel or Parquet: the clean result, or a message that names the cause."""

import re
import warnings
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from ..names import folded, listing, locate
from .grids import sheet_grid, table_in, text_grid
from .numbers import MISSING, decimal_mark, notations, parse

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# Digits that a float would not give back: 007, or more than it holds.
_CODE = re.compile(r"^(0\d+|\d{16,})$", re.MULTILINE)


def read_table(
    path: str | PathLike[str],
    *,
    expected: Sequence[str] = (),
    text: Sequence[str] = (),
    numeric: Sequence[str] | None = None,
    missing: Sequence[str] = (),
    encoding: str = "utf-8-sig",
    decimal: str | None = None,
    sheet: str | None = None,
    corner: str = "",
) -> pd.DataFrame:
    """The file's table, indexed by line number (by row number, for Parquet).

    The columns in `expected` must be there; they show where the header is, and come back spelled as given.
    Those in `text` stay exactly as written. If `numeric` is given, those must be numbers and all others stay
    as written. `missing` lists further spellings of a missing cell, and `corner` names a first column
    that has no name.
    """
    file = Path(path).expanduser()
    try:
        if file.suffix.lower() in (".parquet", ".pq"):
            return _named(_parquet(file), expected)
        if file.suffix.lower() in _WORKBOOKS:
            grid, usual = sheet_grid(file, sheet, expected), None
        else:
            grid, delimiter = text_grid(file, encoding, expected)
            # Semicolons are what spreadsheets write in the countries where 1.234 is over a thousand.
            usual = None if delimiter == ";" else "."
        table = _named(table_in(grid, expected, corner), expected)
        table = table.mask(table.isin(missing), "") if missing else table
        chosen = {folded(name) for name in (text if numeric is None else numeric)}
        candidates = [name for name in table if (folded(name) in chosen) == (numeric is not None)]
        marks = {name: notations(table[name].tolist()) for name in candidates}
        fitting = {name: found for name, found in marks.items() if (decimal in found if decimal else found)}
        others = [name for name in candidates if name not in fitting]
        decimal = decimal or decimal_mark(table, fitting, usual)
        if numeric is not None and others:
            raise _not_numbers(table[others[0]], decimal)
        return _typed(table, list(fitting), others, decimal)
    except (ValueError, LookupError) as error:  # The second is an unknown encoding.
        raise ValueError(f"Cannot read {path}: {error}") from error


def _parquet(file: Path) -> pd.DataFrame:
    with file.open("rb") as content:
        table = pd.read_parquet(content)
    # A named index is a column to everyone but pandas.
    table = table.reset_index(drop=None in table.index.names)
    return table.rename(columns=str).set_axis(pd.RangeIndex(1, len(table) + 1, name="row"))


def _named(table: pd.DataFrame, expected: Sequence[str]) -> pd.DataFrame:
    names = table.columns.tolist()
    if repeated := table.columns[table.columns.duplicated()].unique().tolist():
        raise ValueError(f"more than one column is called {listing(repeated)}. Give each its own name.")
    positions = locate(expected, names, key=folded)
    spelling = {names[at]: name for name, at in zip(expected, positions, strict=True) if at >= 0}
    spelling |= {name: name for name in expected}
    table = table.rename(columns=spelling)
    if absent := [name for name in expected if name not in table]:
        raise ValueError(f"it has no column {listing(absent)}. Its columns are {listing(names, 12)}.")
    return table


def _not_numbers(column: pd.Series, decimal: str) -> ValueError:
    wrong = ((line, cell) for line, cell in column.items() if decimal not in notations([cell]))
    line, cell = max(wrong, key=lambda item: not notations([item[1]]))  # Words before separators.
    return ValueError(
        f"line {line} has {cell!r} in column {column.name!r}, which must hold numbers. Correct it or, if it "
        "means a missing value, say so (--missing)."
    )


def _typed(table: pd.DataFrame, numbers: list[str], categories: list[str], decimal: str) -> pd.DataFrame:
    """Numbers as floats and all else as text, with missing cells as NaN."""
    cells = dict(zip(table.columns, table.to_numpy().T.tolist(), strict=True))
    # "NA" may be North America. It means missing among words only if the file uses it so among numbers.
    in_use = {marker for name in numbers for marker in MISSING.intersection(cells[name])}
    for name in categories:
        if kept := sorted(MISSING.intersection(cells[name]) - in_use):
            message = f"Column {name!r} holds {listing(kept)}, which is read as a category."
            warnings.warn(f"{message} If it means a missing value, say so (--missing).", stacklevel=3)
    columns: dict[str, Any] = {}
    numeric, interpreted = set(numbers), {*numbers, *categories}
    for name, column in cells.items():
        if name in numeric and not _are_codes(column):
            columns[name] = parse(column, decimal)
        else:
            blanks = {"", *in_use} if name in interpreted else {""}
            columns[name] = pd.array([None if cell in blanks else str(cell) for cell in column], dtype="str")
    return pd.DataFrame(columns, table.index)


def _are_codes(cells: list[str]) -> bool:
    digits = all(cell.isdigit() or not cell or cell in MISSING for cell in cells)
    return digits and bool(_CODE.search("\n".join(cells)))
