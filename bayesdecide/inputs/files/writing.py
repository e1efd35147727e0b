"""A table to CSV, TSV, Excel or Parquet, in which text stays text."""

import io
import re
import sys
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from ..atomic import replacing, require_writable

_DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": "\t", "": ","}
_SUFFIXES = (*_DELIMITERS, ".xlsx", ".parquet")
_SHEET_SHAPE = (1_048_575, 16_384)
# What a spreadsheet would compute: a leading = or @, or a sign that starts anything but a number.
_FORMULA = re.compile(r"\s*([=@]|[-+](?!(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\Z|\Z))")


def write_table(frame: pd.DataFrame, path: str | PathLike[str] | None) -> None:
    """Write the columns, not the index, in the format that the suffix names; None is CSV on stdout."""
    if path is None:
        _inert(frame).to_csv(sys.stdout, index=False, lineterminator="\n")
        return
    require_table_path(path)
    suffix = Path(path).suffix.lower()
    with replacing(path) as temporary:
        if suffix == ".xlsx":
            temporary.write_bytes(_workbook(frame))
        elif suffix == ".parquet":
            temporary.write_bytes(_uniform(frame).to_parquet(index=False))
        else:
            _inert(frame).to_csv(temporary, sep=_DELIMITERS[suffix], index=False)


def require_table_path(path: str | PathLike[str]) -> None:
    """Refuse a path that `write_table` could not write."""
    require_writable(path)
    if Path(path).suffix.lower() not in _SUFFIXES:
        raise ValueError(f"Cannot write {path}: end its name in .csv, .tsv, .xlsx or .parquet.")


def _inert(frame: pd.DataFrame) -> pd.DataFrame:
    """CSV has no types, so only an apostrophe keeps a spreadsheet from running text as a formula."""

    def quoted(cell: Any) -> str:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else str(cell)

    frame = frame.copy()
    for name, column in frame.items():
        if column.dtype.kind == "O":
            codes, distinct = pd.factorize(column)
            frame[name] = pd.array(list(map(quoted, distinct)), dtype=object).take(codes, allow_fill=True)
    return frame.rename(columns=quoted)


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
    content = io.BytesIO()
    options = {"in_memory": True, "remove_timezone": True, "default_date_format": "yyyy-mm-dd hh:mm"}
    with xlsxwriter.Workbook(content, options | {"nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet()
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))  # Never a formula.
        sheet.freeze_panes(1, 0)
        for j, (name, column) in enumerate(frame.items()):
            cells = [None if pd.isna(cell) else cell for cell in column.tolist()]
            sheet.write_column(0, j, [str(name), *cells])
    return content.getvalue()
