"""A table from CSV, TSV, Excel or Parquet: the clean result, or a message that names the cause."""

import warnings
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..missing import is_spelled, number_in
from ..names import free_name, listing
from .bounded import Bounded, bounded_columns
from .cells import Cells
from .characters import TEXT, trimmed
from .delimited import text_grid
from .formulas import REMEDY, UNCALCULATED
from .grids import Grid
from .layout import table_in
from .numbers import decimal_mark, not_numbers
from .parquet import parquet_table
from .request import Request
from .workbooks import sheet_grid

ROW_NAME = "row_name"  # The name for identifiers that the file gives none.
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_table(
    path: str | PathLike[str],
    *,
    encoding: str = "utf-8-sig",
    decimal: str | None = None,
    sheet: str | None = None,
    **wanted: Any,
) -> pd.DataFrame:
    """The file's table, indexed by line number (by row number, for Parquet). `wanted` makes a `Request`."""
    file, request = Path(path).expanduser(), Request(**wanted)
    used: set[str] = set()  # The spellings of a missing cell that are met.
    try:
        if file.suffix.lower() in (".parquet", ".pq"):
            table, row_names = parquet_table(file)
            table.columns = request.respelled(table.columns.tolist())
            used = _empty_by_value(table, request)
            _read_text_as_measurements(table, request, decimal)
        elif file.suffix.lower() in _WORKBOOKS:
            table, row_names, used = _from_grid(sheet_grid(file, sheet, request.names), request, decimal, None)
        else:
            grid, delimiter = text_grid(file, encoding, request.names)
            # Semicolons are what spreadsheets write in the countries where 1.234 is over a thousand.
            table, row_names, used = _from_grid(grid, request, decimal, None if delimiter == ";" else ".")
    except (ValueError, LookupError) as error:  # The second is an unknown encoding.
        raise ValueError(f"Cannot read {path}: {error}") from error
    used |= _empty_by_value(table, request)
    if unused := [spelling for spelling in request.missing if spelling not in used]:
        warnings.warn(f"No cell of {path} matches --missing {listing(unused)}. Check the spelling.", stacklevel=2)
    _insert_row_names(table, row_names, request.row_names)
    return table


def _from_grid(
    grid: Grid, request: Request, decimal: str | None, usual: str | None
) -> tuple[pd.DataFrame, dict[int, pd.Series], set[str]]:
    """The table, its leading columns with no name, and the spellings of a missing cell that it has."""
    layout = table_in(grid, request.names, request.numeric or (), request.corner)
    columns = dict(zip(request.respelled(layout.names), layout.columns, strict=True))
    features, used = request.features_among(list(columns)), set()
    for name, cells in columns.items():
        cells = _calculated(name, cells, name in features)
        for spelling in request.spellings(name in features):
            if (blank := cells.equal(spelling)).any():
                cells = cells.without(blank)
                used.add(spelling)
        columns[name] = cells
    candidates = {name: columns[name] for name in request.candidates_among(list(columns))}
    typed = _typed(candidates, bounded_columns(candidates, request, decimal), request, decimal, usual)
    lines = pd.Index(layout.lines, name="line")
    table = {name: typed[name] if name in typed else cells.as_text({""}) for name, cells in columns.items()}
    row_names = {number: pd.Series(cells.as_text({""}), lines) for number, cells in layout.row_names.items()}
    return pd.DataFrame(table, lines, copy=False), row_names, used


def _read_text_as_measurements(table: pd.DataFrame, request: Request, decimal: str | None) -> None:
    """A typed file can hold bounds only as text, and so in any notation."""
    columns = {
        name: _as_cells(table[name])
        for name in request.candidates_among(table.columns.tolist())
        if pd.api.types.infer_dtype(table[name]) == "string"
    }
    bounded = bounded_columns(columns, request, decimal)
    chosen = {name: columns[name] for name in [*bounded, *request.required_among(list(columns))]}
    for name, cells in _typed(chosen, bounded, request, decimal, ".").items():
        table[name] = cells


def _as_cells(column: pd.Series) -> Cells:
    text = pa.chunked_array([pa.array(column, TEXT)]).combine_chunks().fill_null("")
    return Cells(trimmed(text), column.index.to_numpy(), np.zeros(len(column), bool), counted_in="row")


def _calculated(name: str, cells: Cells, is_feature: bool) -> Cells:
    """A formula with no result must not pass for a missing value."""
    if not (blank := cells.equal(UNCALCULATED)).any():
        return cells
    fault = f"line {cells.lines[blank][0]} has a formula in column {name!r} that was never calculated"
    if is_feature:
        raise ValueError(f"{fault}. {REMEDY}")
    warnings.warn(f"{fault[0].upper()}{fault[1:]}, and is read as empty. {REMEDY}", stacklevel=4)
    return cells.without(blank)


def _typed(
    columns: dict[str, Cells], bounded: dict[str, Bounded], request: Request, decimal: str | None, usual: str | None
) -> dict[str, Any]:
    """Numbers as floats and all else as text, with missing cells as NaN. Bounds stand among the floats."""
    unsigned = columns | {name: found.numbers for name, found in bounded.items()}
    decimal = decimal or decimal_mark(unsigned, usual)
    numbers = {name: cells for name, cells in unsigned.items() if cells.fits(decimal)}
    required = set(request.required_among(list(columns)))
    if wrong := [name for name in columns if name in required and name not in numbers]:
        raise not_numbers(wrong[0], columns[wrong[0]], decimal)
    # "NA" may be North America. It means missing among words only if the file uses it so among numbers.
    in_use = {marker for cells in numbers.values() for marker in cells.markers}
    typed: dict[str, Any] = {}
    for name, cells in columns.items():
        if kept := sorted(cells.markers - in_use):
            message = f"Column {name!r} holds {listing(kept)}, which is read as a category."
            warnings.warn(f"{message} If it means a missing value, say so (--missing).", stacklevel=4)
        if name in numbers and name in bounded:
            typed[name] = bounded[name].values(decimal)
        elif name in numbers and (name in required or not cells.are_codes):
            typed[name] = cells.numbers(decimal)
        else:
            typed[name] = cells.as_text({"", *in_use})
    return typed


def _empty_by_value(table: pd.DataFrame, request: Request) -> set[str]:
    """Empty the cells of a typed table that are declared missing, and return the spellings that it has."""
    features, used = request.features_among(table.columns.tolist()), set()
    for name in table.columns:
        for spelling in request.spellings(name in features):
            if (blank := _matches(table[name], spelling)).any():
                table[name] = table[name].mask(blank)
                used.add(spelling)
    return used


def _matches(column: pd.Series, spelling: str) -> np.ndarray:
    number = number_in(spelling)
    if column.dtype.kind in "fiu" and number is not None:
        return (column == number).to_numpy(bool, na_value=False)
    if (kind := pd.api.types.infer_dtype(column)) == "mixed" and number is not None:  # Numbers beside bounds.
        return column.isin([number]).to_numpy()
    if kind not in ("string", "categorical"):
        return np.zeros(len(column), bool)
    alike = [spelling] if number is None else [cell for cell in column.unique() if is_spelled(cell, [spelling])]
    return column.isin(alike).to_numpy()


def _insert_row_names(table: pd.DataFrame, row_names: dict[int, pd.Series], wanted: bool) -> None:
    at = 0
    for number, column in row_names.items():
        counts = _counts_rows(column)
        if wanted and not counts:
            table.insert(at, free_name(ROW_NAME, set(table.columns)), column)
            at += 1
        else:
            kind = "row numbers" if counts else "identifiers"
            warnings.warn(f"Column {number} has no name, and is left out as {kind}.", stacklevel=3)


def _counts_rows(column: pd.Series) -> bool:
    """From 0 as pandas does, or from 1 as R does."""
    text = column.astype(str)
    starts = (start for start in (0, 1) if text.iloc[:1].tolist() == [str(start)])
    return any(text.tolist() == list(map(str, range(start, start + len(text)))) for start in starts)
