"""Delimited text as a grid."""

import csv
import gzip
import io
import zlib
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest
from pathlib import Path
from statistics import mode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from ...arrays import Ints
from .characters import TEXT, as_one_cell, may_hold, trimmed
from .grids import TOP, Grid, as_columns, header_position, hits

# On a tie the earlier wins, since commas also stand inside names and numbers.
_DELIMITERS = "\t;|,"
_TOP_BYTES = 4_000_000
_BLOCK = 1 << 20  # In bytes. So much stays in the processor's cache while it is worked on.
_BYTES_A_CELL = 1000  # A row must fit in a block, so a wide table gets larger ones.


def text_grid(path: Path, encoding: str, expected: Sequence[str]) -> tuple[Grid, str]:
    """The grid, and the delimiter that gives the expected names and the most even rows."""
    data, has_quotes = _as_utf8(path, encoding)
    tops = {delimiter: _top(data[:_TOP_BYTES], delimiter, expected) for delimiter in _DELIMITERS}
    if not any(tops.values()):
        raise ValueError("it is empty.")
    delimiter = max(tops, key=lambda delimiter: _merit(tops[delimiter], expected))
    width = mode(map(len, tops[delimiter] or [[""]]))
    return _parse(_plainly_quoted(data, delimiter) if has_quotes else data, delimiter, width, has_quotes), delimiter


def _as_utf8(path: Path, encoding: str) -> tuple[pa.Buffer, bool]:
    """The text, with every line end a line feed, and whether it has any quotation mark."""
    data, has_quotes, has_nulls = pa.BufferOutputStream(), False, False
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding=encoding) as file:
            while text := file.read(_BLOCK):
                data.write(text.encode())
                has_quotes, has_nulls = has_quotes or '"' in text, has_nulls or "\0" in text
    except UnicodeError as error:
        raise ValueError(
            f'it is not text in the encoding {encoding}. Save it as "CSV UTF-8", or state its encoding '
            "(--encoding cp1252 or utf-16, say)."
        ) from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"it is not a whole gzip file ({error}). Copy or compress it again.") from error
    if has_nulls:
        raise ValueError("it is not plain text. If it is UTF-16, state that (--encoding utf-16-le).")
    return data.getvalue(), has_quotes


def _top(data: pa.Buffer, delimiter: str, expected: Sequence[str]) -> list[list[str]]:
    """The header and the first rows below it."""
    rows = (list(map(str.strip, row)) for row in _rows(data, delimiter, strict=False))
    top = list(islice(filter(any, rows), TOP))
    return top[header_position(top, expected) :] if top else []


def _merit(top: list[list[str]], expected: Sequence[str]) -> tuple[int, bool, float]:
    header, *body = top or [[]]
    found = hits(header, expected)
    even = sum(len(cells) == len(header) for cells in body) / max(len(body), 1)
    return found, found > 0 or len(header) > 1, even


def _rows(data: pa.Buffer | bytes, delimiter: str, strict: bool) -> Iterator[list[str]]:
    lines = io.TextIOWrapper(pa.BufferReader(data), "utf-8", errors="ignore")  # The top may end within a letter.
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for row in reader:
            yield row
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise ValueError(f"line {line} has a stray or unclosed quotation mark ({error}).") from error


def _plainly_quoted(data: pa.Buffer, delimiter: str) -> pa.Buffer:
    """pyarrow would pass over a stray quotation mark, and misread one that follows a space."""
    cell = rf'"([^"]|"")*"| *([^ "{delimiter}\n][^{delimiter}\n]*)?'
    plain = rf"^({cell})([{delimiter}\n]({cell}))*$"
    if pc.match_substring_regex(as_one_cell(data), plain)[0].as_py():
        return data
    rewritten = io.StringIO()
    csv.writer(rewritten, delimiter=delimiter, lineterminator="\n").writerows(_rows(data, delimiter, strict=True))
    return pa.py_buffer(rewritten.getvalue().encode())


def _parse(data: pa.Buffer, delimiter: str, width: int, has_quotes: bool) -> Grid:
    """pyarrow reads the rows of the usual width, and hands back the others, such as titles and notes."""
    others: dict[int, list[str]] = {}

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        others[row.number - 1] = next(_rows(row.text.encode(), delimiter, strict=False), [])
        return "skip"

    names = [str(j) for j in range(width)]
    usual = arrow_csv.read_csv(
        data,
        # On several threads, pyarrow does not number the rows that it hands back.
        arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=max(_BLOCK, _BYTES_A_CELL * width)),
        arrow_csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT), check_utf8=False),
    )
    columns = [
        pa.concat_arrays(list(map(trimmed, column.chunks))) if len(usual) else _blank(0) for column in usual.columns
    ]
    widths, heights = np.full(len(usual), width), _heights(usual) if has_quotes else np.ones(len(usual), int)
    if others:
        rows = list(others.values())
        places = np.array(list(others)) - np.arange(len(rows))  # The number of usual rows above each.
        widths = np.insert(widths, places, list(map(len, rows)))
        heights = np.insert(heights, places, [1 + "".join(row).count("\n") for row in rows])
        columns = _inserted(columns, places, rows)
    lines = heights.cumsum() - heights + 1
    return Grid(columns, lines, widths, np.zeros((len(columns), len(lines)), bool)).without_empty_rows()


def _heights(table: pa.Table) -> Ints:
    """The number of lines in each row, since a quoted cell may run over several."""
    heights = np.ones(len(table), int)
    for column in table.columns:
        if any(may_hold(chunk, "\n") for chunk in column.chunks):
            heights += pc.count_substring(column, "\n").to_numpy()
    return heights


def _inserted(columns: list[pa.Array], places: Ints, rows: list[list[str]]) -> list[pa.Array]:
    """As `np.insert`, with empty cells where the rows are not as wide as the columns, or are wider."""
    n_usual = len(columns[0])
    order = np.insert(np.arange(n_usual), places, n_usual + np.arange(len(rows)))
    pairs = zip_longest(columns, map(trimmed, as_columns(rows)), fillvalue=_blank(len(order)))
    return [pa.concat_arrays([usual[:n_usual], other[: len(rows)]]).take(order) for usual, other in pairs]


def _blank(n_cells: int) -> pa.Array:
    return pa.repeat(pa.scalar("", TEXT), n_cells)
