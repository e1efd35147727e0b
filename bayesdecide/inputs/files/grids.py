"""A text file or a worksheet as a grid of text cells, and where in it the table lies."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..names import folded, listing
from .numbers import Exact

type Grid = list[tuple[int, list[str]]]  # The rows that are not empty, each with its line number.

# On a tie the earlier wins, since commas also stand inside names and numbers.
_DELIMITERS = "\t;|,"
_TOP = 100  # The header is looked for in this many rows.
_SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|mean|average):?", re.IGNORECASE)


def text_grid(path: Path, encoding: str, expected: Sequence[str]) -> tuple[Grid, str]:
    """The grid, and the delimiter that gives the expected names and the most even rows."""
    try:
        content = path.read_text(encoding)
    except UnicodeError as error:
        raise ValueError(
            f'it is not text in the encoding {encoding}. Save it as "CSV UTF-8", or state its encoding '
            "(--encoding cp1252 or utf-16, say)."
        ) from error
    if "\0" in content:
        raise ValueError("it is not plain text. If it is UTF-16, state that (--encoding utf-16-le).")

    def merit(delimiter: str) -> tuple[int, bool, float]:
        grid = list(islice(_rows(content[:4_000_000], delimiter, strict=False), _TOP))
        if not grid:
            return 0, False, 0.0
        header, *body = (cells for _, cells in grid[_header(grid, expected) :])
        hits = _hits(header, expected)
        even = sum(len(cells) == len(header) for cells in body) / max(len(body), 1)
        return hits, hits > 0 or len(header) > 1, even

    delimiter = max(_DELIMITERS, key=merit)
    return list(_rows(content, delimiter, strict=True)), delimiter


def sheet_grid(path: Path, sheet: str | None, expected: Sequence[str]) -> Grid:
    """The named worksheet, or the only one that could be meant."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = [name for name in book.sheet_names if sheet is None or folded(name) == folded(sheet)]
            if not names:
                raise ValueError(f"it has no sheet {sheet!r}. Its sheets are {listing(book.sheet_names)}.")
            sheets = {name: _sheet_rows(book, name, path.suffix.lower() != ".ods") for name in names}
    except CalamineError as error:
        raise ValueError(f"it is not a readable workbook ({error}). Open it and save it again.") from error
    grids = {}
    for name, rows in sheets.items():
        texts = (list(map(_cell_text, row)) for row in rows)
        if grid := [(line, cells) for line, cells in enumerate(texts, 1) if any(cells)]:
            grids[name] = grid
    hits = {name: _hits(grid[_header(grid, expected)][1], expected) for name, grid in grids.items()}
    best = [name for name in grids if hits[name] == max(hits.values())]
    if len(best) > 1:
        raise ValueError(f"it has several sheets that may hold the table: {listing(best)}. Use --sheet.")
    return grids[best[0]] if best else []


def table_in(grid: Grid, expected: Sequence[str], corner: str) -> pd.DataFrame:
    """The cells under the header, indexed by line number, without titles, notes and empty margins."""
    if not grid:
        raise ValueError("it is empty.")
    (header_line, header), *body = grid[_header(grid, expected) :]
    header[0] = header[0] or corner
    if not _hits(header, expected) and all(re.fullmatch(r"[-+.,\d]*", name) for name in header):
        raise ValueError(f"line {header_line} holds numbers, not names. Add a header that names the columns.")
    named = np.flatnonzero([bool(name) for name in header])
    body = _without_notes(body, header)
    _refuse_ragged(body, named[-1] + 1)
    lines = pd.Index([line for line, _ in body], name="line", dtype=int)
    cells = np.array([row for _, row in body], object) if body else np.empty((0, len(header)), object)
    for j in sorted(set(range(cells.shape[1])).difference(named)):
        filled = np.flatnonzero(cells[:, j] != "")
        if filled.size and j < named[0]:
            warnings.warn(f"Column {j + 1} has no name, and is left out as row numbers.", stacklevel=3)
        elif filled.size:
            raise ValueError(
                f"line {lines[filled[0]]} has {cells[filled[0], j]!r} in column {j + 1}, which has no name "
                f"in the header (line {header_line}). Name the column, or delete it."
            )
    return pd.DataFrame(cells[:, named], lines, [str(header[j]) for j in named], dtype=object)


def _rows(content: str, delimiter: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(content), delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for row in reader:
            if any(cells := list(map(str.strip, row))):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise ValueError(f"line {line} has a stray or unclosed quotation mark ({error}).") from error


def _sheet_rows(book: Any, name: str, knows_merges: bool) -> list[list[Any]]:
    """A cell merged down several rows stands for each of them, though only the first holds its value."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=knows_merges)
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if knows_merges else ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _cell_text(cell: Any) -> str:
    if isinstance(cell, float):
        return Exact(repr(cell).removesuffix(".0"))
    return str(getattr(cell, "value", cell)).strip()  # An error's value is its text, such as #DIV/0!.


def _hits(cells: list[str], expected: Sequence[str]) -> int:
    return len(set(map(folded, expected)).intersection(map(folded, cells)))


def _header(grid: Grid, expected: Sequence[str]) -> int:
    """The first of the fullest rows among those with most expected names: a title is shorter."""

    def merit(at: int) -> tuple[int, int]:
        cells = grid[at][1]
        # The first cell is left out of the count, because R and pandas give their row names no header.
        return _hits(cells, expected), sum(map(bool, cells[1:]))

    return max(range(min(len(grid), _TOP)), key=merit)


def _without_notes(body: Grid, header: list[str]) -> Grid:
    """The rows that are cases: not comments, repeats of the header, or a note set apart at the foot."""
    wide = sum(map(bool, header)) > 1
    body = [
        (line, cells)
        for line, cells in body
        if cells != header and not (wide and cells[0].startswith("# ") and len(cells) != len(header))
    ]
    end = len(body)
    while wide and end and sum(map(bool, body[end - 1][1])) == 1 and not _is_word(body[end - 1][1]):
        end -= 1
    if notes := body[end:]:
        warnings.warn(f"The text from line {notes[0][0]} on is left out as a note.", stacklevel=4)
    title = _first(body[end - 1][1]) if end > 1 else ""
    if _SUMMARY.fullmatch(title) and sum(_first(cells) == title for _, cells in body) == 1:
        raise ValueError(f"line {body[end - 1][0]} looks like a summary ({title!r}). Delete that row.")
    return body[:end]


def _first(cells: list[str]) -> str:
    return next(filter(None, cells))


def _is_word(cells: list[str]) -> bool:
    """Whether a row's one cell could be the identifier of a case with nothing measured."""
    return len(cells) > 1 and len(_first(cells).split()) < 3 and ": " not in _first(cells)


def _refuse_ragged(body: Grid, n_names: int) -> None:
    widths = Counter(len(cells) for _, cells in body)
    # Rows may all end in a spare delimiter, but one row unlike the others has had its cells shifted.
    width = max(n_names, *(width for width, _ in widths.most_common(1)), 0)
    for line, cells in body:
        if len(cells) != width:
            raise ValueError(
                f"line {line} has {len(cells)} cells where {width} are expected. Give every row a cell for "
                "each column, and put quotation marks around a cell that holds the delimiter."
            )
