"""Where in a grid the table lies, among titles, notes and empty margins."""

import re
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...arrays import Bools, Ints
from ..names import folded
from .cells import Cells, is_number
from .formulas import REMEDY, UNCALCULATED
from .grids import TOP, Grid, header_position, hits

_SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|mean|average):?", re.IGNORECASE)
_LONGEST_KEY = 10  # Rows, of a note or a key to the codes that starts beside the header.


class Layout(NamedTuple):
    names: list[str]
    columns: list[Cells]
    row_names: dict[int, Cells]  # The columns with no name before the first that has one, by their number.
    lines: Ints


def table_in(grid: Grid, expected: Sequence[str], measured: Sequence[str], corner: str) -> Layout:
    """The cells under the header. `measured` are names that are known to stand over numbers."""
    if not len(grid):
        raise ValueError("it is empty.")
    at = header_position(grid.top(), expected)
    header_line, header, body = grid.lines[at], grid.row(at), grid.rows(slice(at + 1, None))
    header[0] = header[0] or corner
    if UNCALCULATED in header:
        raise ValueError(f"the header (line {header_line}) has a formula that was never calculated. {REMEDY}")
    if not hits(header, expected) and all(re.fullmatch(r"[-+.,\d]*", name) for name in header):
        raise ValueError(f"line {header_line} holds numbers, not names. Add a header that names the columns.")
    body = _without_comments(body, header)
    body = body.rows(slice(_end_of_cases(body, header)))
    _refuse_ragged(body, max(j for j, name in enumerate(header) if name) + 1)
    if _lacks_corner(body, header, measured):
        header.insert(0, "")
    edge = _right_edge(body, header, expected)
    named = [j for j, name in enumerate(header[:edge]) if name]
    row_names = [j for j in range(named[0]) if 2 * body.filled[j].sum() > len(body)]
    for j in sorted(set(range(len(body.columns))).difference(named, row_names)):
        _leave_out(body, j, header, header_line)
    body = body.where(body.filled[[*row_names, *named]].any(axis=0))
    cells = [Cells(text, body.lines, exact) for text, exact in zip(body.columns, body.exact, strict=True)]
    return Layout(
        [header[j] for j in named], [cells[j] for j in named], {j + 1: cells[j] for j in row_names}, body.lines
    )


def _without_comments(body: Grid, header: list[str]) -> Grid:
    """Nor with repeats of the header."""
    first, as_wide = body.columns[0], body.widths == len(header)
    skipped = np.zeros(len(body), bool)
    if _is_wide(header) and not as_wide.all():
        skipped = _flags(pc.starts_with(first, "# ")) & ~as_wide
    j = next(j for j, name in enumerate(header) if name)
    for at in np.flatnonzero(_flags(pc.equal(body.columns[j], header[j])) & as_wide).tolist():
        skipped[at] |= body.row(at) == header
    return body.where(~skipped)


def _end_of_cases(body: Grid, header: list[str]) -> int:
    """The number of rows above any note that is set apart at the foot."""
    end = len(body)
    while _is_wide(header) and end and sum(map(bool, cells := body.row(end - 1))) == 1 and not _is_word(cells):
        end -= 1
    if end < len(body):
        warnings.warn(f"The text from line {body.lines[end]} on is left out as a note.", stacklevel=4)
    title = _first(body.row(end - 1)) if end > 1 else ""
    if _SUMMARY.fullmatch(title) and any(header[body.row(end - 1).index(title) :]):  # Not to the table's right.
        starts = body.filled.argmax(axis=0)
        alike = sum((_flags(pc.equal(body.columns[j], title)) & (starts == j)).sum() for j in np.unique(starts))
        if alike == 1:
            raise ValueError(f"line {body.lines[end - 1]} looks like a summary ({title!r}). Delete that row.")
    return end


def _refuse_ragged(body: Grid, n_names: int) -> None:
    # Rows may all end in a spare delimiter, but one row unlike the others has had its cells shifted.
    counts = np.bincount(body.widths)
    width = max(n_names, body.widths[counts[body.widths].argmax()] if len(body) else 0)
    if len(ragged := np.flatnonzero(body.widths != width)):
        raise ValueError(
            f"line {body.lines[ragged[0]]} has {body.widths[ragged[0]]} cells where {width} are expected. Give "
            "every row a cell for each column, and put quotation marks around a cell that holds the delimiter."
        )


def _lacks_corner(body: Grid, header: list[str], measured: Sequence[str]) -> bool:
    """R's write.table leaves no cell above the row names, so that a measurement's name stands over words."""
    if not len(body) or body.widths[0] != len(header) + 1 or folded(header[0]) not in map(folded, measured):
        return False
    first = body.columns[0][:TOP].to_pylist()
    distinct_words = len(set(first)) == len(first) and all(cell and not is_number(cell) for cell in first)
    return distinct_words and bool(body.filled[len(header)].any())


def _right_edge(body: Grid, header: list[str], expected: Sequence[str]) -> int:
    """Past an empty column, a few lines that start beside the header are a note, and no more columns."""
    depth = min(_LONGEST_KEY, len(body) // 2)
    for j in range(1, len(header)):
        is_gap = header[j - 1] and not header[j] and not body.filled[j].any()
        if is_gap and not hits(header[j:], expected) and not body.filled[j:, depth:].any():
            return j
    return len(header)


def _leave_out(body: Grid, j: int, header: list[str], header_line: int) -> None:
    """Announce what stands beside the table, or refuse it if it may be cells that have lost their name."""
    filled = np.flatnonzero(body.filled[j])
    if j < len(header) and header[j]:
        line, cell = header_line, header[j]
    elif len(filled):
        line, cell = body.lines[filled[0]], body.columns[j][int(filled[0])].as_py()
        numbers = 2 * len(filled) > len(body) and is_number(cell)
        if j >= len(header) or (numbers and header[j - 1]):
            raise ValueError(
                f"line {line} has {cell!r} in column {j + 1}, which has no name in the header "
                f"(line {header_line}). Name the column, or delete it."
            )
    else:
        return
    message = f"Column {j + 1} is left out as a note beside the table: line {line} has {cell[:60]!r}."
    warnings.warn(f"{message} If it holds data, give it a name, next to the other columns.", stacklevel=4)


def _is_wide(header: list[str]) -> bool:
    return sum(map(bool, header)) > 1


def _first(cells: list[str]) -> str:
    return next(filter(None, cells))


def _is_word(cells: list[str]) -> bool:
    """Whether a row's one cell could be the identifier of a case with nothing measured."""
    return len(cells) > 1 and len(_first(cells).split()) < 3 and ": " not in _first(cells)


def _flags(mask: pa.Array) -> Bools:
    return mask.to_numpy(zero_copy_only=False)
