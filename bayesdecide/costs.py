"""How much memory a job may take at once, and how long it is expected to take.

Times are nanoseconds of one core. They come from counts alone, never from a clock, so the same table gets the
same model on any machine.
"""

from typing import NamedTuple

# Memory, in numbers of 8 bytes.
CACHE_FLOATS = 250_000  # Stays in the processor's cache.
CHUNK_FLOATS = 2_000_000  # One temporary array.
KEPT_FLOATS = 8_000_000  # What a fit may hold on to.
TRACE_FLOATS = 25_000_000  # One variable of a trace. A larger one is left out.
STORED_FLOATS = 2_000_000  # One variable of a file's trace, if it can be drawn again,
STORED_STACK_FLOATS = 300_000  # and one of a stack's describing model.

# The time that one unit of a predictor's `width` stands for.
WIDTH_TIME = 4
# One term of a sum of densities, and one row of a sweep, whatever their columns.
_TERM_TIME, _ROW_TIME, _CHOICE_TIME = 4, 60, 8
# One cell of a term, by the kind of its column.
_DIAGONAL_CELL, _DENSE_CELL, _CATEGORY_CELL, _COUNT_CELL = 1 / 4, 1 / 14, 1 / 2, 5
# One entry of a triangular product: in the vectorised prediction, and in the sweep.
_WHITENING, _SWEEP_WHITENING = 1 / 28, 1 / 16
# Drawing one scalar parameter, imputing one cell, and one multiplication in a factorisation.
_DRAW, _IMPUTATION, _FACTORING = 50, 40, 1 / 8
# Over all the fits of a stack's member: Python's own share, that of its chains, and a cell's scaling and screening.
_FIT_TIME, CHAIN_SETUP_TIME, _CELL_SETUP, _SCREENING, _SCREENED_ROWS = 6e6, 3e7, 500, 12, 5000


class Work(NamedTuple):
    """What a block of columns costs."""

    size: int  # Numbers in one state.
    term: float  # One component's density at one row.
    row: float  # One row in a sweep.
    state: float  # Drawing all parameters once.


def dense_work(d: int, classes: int, per_class: int, tied: bool, missing: float = 0.0) -> Work:
    """`missing` is the share of cells that are imputed."""
    components = classes * per_class
    groups, whitenings, holes = (1, 1, d * missing) if tied else (components, per_class, d * missing)
    row = (3 + per_class * _DIAGONAL_CELL) * d + (1 + whitenings) * d * d * _SWEEP_WHITENING
    return Work(
        size=(groups * d + components) * d,
        term=d * _DENSE_CELL + d * d * _WHITENING * groups / components,
        row=row + holes * (holes * d / 2 + _IMPUTATION),
        state=groups * (d**3 * _FACTORING + d * d * _DRAW / 4 + 6 * _DRAW) + components * d * d / 2,
    )


def diagonal_work(d: int, classes: int, per_class: int) -> Work:
    cells = classes * per_class * d
    return Work(4 * cells, d * _DIAGONAL_CELL, (4 + per_class * _DIAGONAL_CELL) * d, cells * _DRAW)


def category_work(d: int, levels: int, classes: int, per_class: int) -> Work:
    shares = classes * per_class * levels
    return Work(shares, d * _CATEGORY_CELL, per_class * d, shares * _DRAW)


def count_work(d: int, classes: int, per_class: int) -> Work:
    cells = classes * per_class * d
    return Work(3 * cells, d * _COUNT_CELL, (4 + per_class) * d, cells * 20 * _DRAW)


def term_time(blocks: list[Work]) -> float:
    return _TERM_TIME + sum(work.term for work in blocks)


def sweep_time(blocks: list[Work], rows: float, per_class: int) -> float:
    row = _ROW_TIME + per_class * _CHOICE_TIME + sum(work.row for work in blocks)
    return rows * row + sum(work.state for work in blocks)


def draw_row_time(draw_size: int, classes: int, columns: int) -> int:
    """Simulating one row under one draw of the parameters, and finding its densities."""
    return draw_size // 3 + _IMPUTATION * (classes + columns)


def setup_time(rows: int, columns: int, screens: int) -> float:
    """A stack's member, over all its fits: scales, checks, and the choice of `screens` columns."""
    return _FIT_TIME + rows * columns * _CELL_SETUP + min(rows, _SCREENED_ROWS) * columns * screens * _SCREENING


def covariance_time(rows: int, d: int, classes: int, groups: int) -> float:
    """The same member's scatter matrices, their factors, and the choice of their prior."""
    return rows * d * d / 2 + groups * d * d * (d / 5 + 4 * _DRAW) + classes * d * d * _DRAW
