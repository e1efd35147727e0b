"""A table to CSV, TSV, Excel or Parquet, in which text stays text."""

import datetime
import io
import os
import sys
from decimal import Decimal
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from ..atomic import replacing, require_writable
from .formatting import cell_text, write_delimited

_DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": "\t", "": ","}
_SUFFIXES = (*_DELIMITERS, ".xlsx", ".parquet")
_SHEET_SHAPE = (1_048_575, 16_384)
_CELL_CHARACTERS, _CELL_DIGITS = 32_767, 15  # The most that a worksheet's cell holds.


def write_table(frame: pd.DataFrame, path: str | PathLike[str] | None) -> None:
    """Write the columns, not the index, in the format that the suffix names; None is CSV on stdout."""
    if path is None:
        write_delimited(frame, sys.stdout, ",", "\n")
        return
    require_table_path(path)
    suffix = Path(path).suffix.lower()
    with replacing(path) as temporary:
        if suffix == ".xlsx":
            temporary.write_bytes(_workbook(frame))
        elif suffix == ".parquet":
            temporary.write_bytes(_uniform(frame).to_parquet(index=False))
        else:
            with temporary.open("w", encoding="utf-8", newline="") as file:
                write_delimited(frame, file, _DELIMITERS[suffix], os.linesep)


def require_table_path(path: str | PathLike[str]) -> None:
    """Refuse a path that `write_table` could not write."""
    require_writable(path)
    if Path(path).suffix.lower() not in _SUFFIXES:
        raise ValueError(f"Cannot write {path}: end its name in .csv, .tsv, .xlsx or .parquet.")


def _uniform(frame: pd.DataFrame) -> pd.DataFrame:
    """A Parquet column has one type, but numbered classes may stand beside an action such as "retest"."""
    frame = frame.copy()
    for name, column in frame.select_dtypes("category").items():
        if column.cat.categories.inferred_type.startswith("mixed"):
            frame[name] = column.cat.rename_categories(str)
    return frame


def _workbook(frame: pd.DataFrame) -> bytes:
    import xlsxwriter

    if any(size > most for size, most in zip(frame.shape, _SHEET_SHAPE, strict=True)):
        raise ValueError(f"A worksheet cannot hold a table of shape {frame.shape}. Write .csv or .parquet.")
    columns = [_sheet_column(column) for _, column in frame.items()]
    content = io.BytesIO()
    options = {"in_memory": True, "remove_timezone": True, "default_date_format": "yyyy-mm-dd hh:mm"}
    with xlsxwriter.Workbook(content, options | {"nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet()
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))  # Never a formula.
        sheet.freeze_panes(1, 0)
        for j, cells in enumerate(columns):
            sheet.write_column(0, j, cells)
    return content.getvalue()


def _sheet_column(column: pd.Series) -> list[Any]:
    """The name and the cells, with text in place of whatever a worksheet would round or has no type for."""
    values = column.astype(object).where(column.notna(), None).tolist()
    kinds: tuple[type, ...] = (type(None), bool, float, datetime.date, datetime.time, datetime.timedelta)
    if all(len(Decimal(cell).as_tuple().digits) <= _CELL_DIGITS for cell in values if isinstance(cell, int | Decimal)):
        kinds += (int, Decimal)
    cells = [cell if isinstance(cell, kinds) else cell_text(cell, column.name) for cell in [str(column.name), *values]]
    for row, cell in enumerate(cells, 1):
        if isinstance(cell, str) and len(cell) > _CELL_CHARACTERS:
            raise ValueError(
                f"Row {row} of column {column.name!r:.60} has {len(cell):,} characters, and a worksheet's cell "
                f"holds {_CELL_CHARACTERS:,}. Write .csv or .parquet."
            )
    return cells
