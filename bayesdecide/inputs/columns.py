"""One column that is not plainly numbers: whether it is a measurement or a category, and its codes."""

import datetime
import re
from collections.abc import Collection, Sequence
from decimal import Decimal
from itertools import compress
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Bools, Ints
from .bounds import HOW_TO_WRITE, has_sign, is_undetected, parse_bound
from .limits import require_levels
from .missing import MISSING, is_spelled
from .names import in_order, listing, locate, meaning, plain, twins, warn
from .novelty import warn_of_new_levels
from .rows import Rows
from .sample import Column

CODE = re.compile(r"0\d+|\d{16,}")  # Digits that a float would not give back: 007, or more than it holds.
_TAG = re.compile(r"(?=.*\d)[\w#/-]+")
_NUMBER = re.compile(r"[-+−]?[$€£]?\s?[.,]?\d[\d.,'’\s]*(e[-+]?\d+)?\s?[%$€£]?", re.IGNORECASE)
_WITH_UNIT = re.compile(r"[-+−]?\d+([.,]\d+)?\s?[^\d\s]{1,6}")
_DATE = re.compile(r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d{4}|\d\d))([T ]\d\d?:.*)?")
_PLAIN_NUMBER = r"-?[0-9]+\.?[0-9]*"
_NOTHING = (np.nan, -np.inf, np.inf)
_DOSES = 12  # Up to this many values such as "10 mg" are taken for an experiment's levels.
# An identifier has so many cells, of which this share differ: a repeat or two does not make a category of it.
_IDENTIFIER_CELLS, _IDENTIFIER_SHARE = 6, 0.9


def infer_column(name: str, values: pd.Series, categorical: bool) -> Column:
    """Text, bool and categorical values make a category, and so does anything declared `categorical`.

    Bounds make a measurement only beside plain numbers, since "<40" may as well be the name of an age band.
    """
    if isinstance(values.dtype, pd.IntervalDtype) and not categorical:
        return Column(name)
    codes, distinct = _factorize(name, values)
    declared = categorical or isinstance(values.dtype, pd.CategoricalDtype)
    untyped = not distinct and values.dtype == object
    values_written = [value for value in distinct if not _is_marker(value)]
    others = [value for value in values_written if not _is_number(value)]
    has_numbers = not declared and len(others) < len(values_written)
    if has_numbers and others and all(map(_is_bound, others)):
        return Column(name)
    numeric = has_numbers and not others
    padded = _first_code(values_written) if numeric else None
    if (untyped and not declared) or (numeric and not padded):
        return Column(name)
    n_cells = int((codes >= 0).sum())
    if numeric:
        distinct = values_written
    elif not declared:
        _refuse_spoiled_numbers(name, distinct, n_cells)
    if not categorical:
        _refuse_identifier(name, len(distinct), n_cells)
    require_levels(len(distinct), name)
    if padded:
        warn(
            f"Column {name!r} holds codes such as {padded!r}, so it is taken as categories. Name it in "
            "`categorical` to confirm that or, if it is a measurement, write it as plain numbers."
        )
    if alike := twins(distinct):
        warn(
            f"Column {name!r} has categories that differ only in case, spaces or punctuation: "
            f"{listing(alike)}. They are kept apart; if they mean the same, spell them the same."
        )
    if isinstance(values.dtype, pd.CategoricalDtype) and values.dtype.ordered and not categorical:
        return Column(name, tuple(map(plain, values.dtype.categories.tolist())), ordered=True)
    return Column(name, tuple(in_order(distinct)))


def encode_column(column: Column, values: pd.Series, missing: Collection[str] = ()) -> Rows:
    """One column's numbers, or positions in its levels. Unseen categories, and the spellings in `missing`, are NaN."""
    if column.levels is None:
        return _measurements(column, values, missing)
    codes, distinct = _factorize(column.name, values)
    positions = locate(distinct, column.levels, key=_as_written)
    numbers = np.array([*(np.nan if at < 0 else at for at in positions), np.nan])[codes]
    unseen = [
        at < 0 and not (_is_marker(value) or is_spelled(value, missing))
        for value, at in zip(distinct, positions, strict=True)
    ]
    if not any(unseen):
        return Rows(numbers)
    warn_of_new_levels(column, list(compress(distinct, unseen)))
    return Rows(numbers, unseen=np.array([*unseen, False])[codes])


def _measurements(column: Column, values: pd.Series, missing: Collection[str]) -> Rows:
    """Most cells are plain numbers, all different, so only the others are looked at one by one."""
    is_plain = _are_plain_numbers(values)
    others, codes = np.flatnonzero(~is_plain), np.full(len(values), -1)
    codes[others], distinct = _factorize(column.name, values.take(others))
    cells = np.array([*(_measurement(column, value, missing) for value in distinct), _NOTHING])
    numbers = cells[codes, 0]
    if is_plain.any():
        numbers[is_plain] = values[is_plain].astype(np.float64)
    return Rows(numbers, cells[codes, 1], cells[codes, 2]) if np.isfinite(cells[:, 1:]).any() else Rows(numbers)


def _are_plain_numbers(values: pd.Series) -> Bools:
    if isinstance(values.dtype, pd.StringDtype):
        return values.str.fullmatch(_PLAIN_NUMBER, na=False).to_numpy(bool)
    if values.dtype == object:
        return np.array([isinstance(cell, float) for cell in values.tolist()], bool)
    return np.zeros(len(values), bool)


def _factorize(name: str, values: pd.Series) -> tuple[Ints, list[Any]]:
    """The distinct values that are present, and each cell's position among them, or -1."""
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: give the parts of column {name!r} as two columns.")
    try:
        codes, found = pd.factorize(values)
    except TypeError as error:
        raise TypeError(
            f"Column {name!r} has a cell with several values ({error}). "
            "Each cell of the X argument must be a string, a number or missing."
        ) from error
    distinct = [plain(value) for value in found.tolist()]
    for value in distinct:
        if isinstance(value, datetime.date | datetime.time | datetime.timedelta | pd.Period | np.datetime64):
            raise _dates(name, value)
    present = np.array([not isinstance(value, str) or bool(value.strip()) for value in distinct], bool)
    if not present.all():
        codes = np.append(np.where(present, present.cumsum() - 1, -1), -1)[codes]
        distinct = [value for value, kept in zip(distinct, present, strict=True) if kept]
    return codes, distinct


def _is_number(value: Any) -> bool:
    if not isinstance(value, str):
        return isinstance(value, Real | Decimal) and not isinstance(value, bool)
    try:
        float(value)
    except ValueError:
        return False
    return "_" not in value  # Python reads the code "1_2" as twelve.


def _as_written(level: Any) -> Any:
    """A band from `pd.cut` comes back from a file as its text."""
    return meaning(str(level) if isinstance(level, pd.Interval) else level)


def _is_bound(value: Any) -> bool:
    return parse_bound(value) is not None or is_undetected(value)


def _is_marker(value: Any) -> bool:
    return isinstance(value, str) and value.strip() in MISSING


def _first_code(numbers: Sequence[Any]) -> str | None:
    """One such as 02139, if all are whole numbers."""
    texts = [str(number).strip() for number in numbers]
    codes = (text for text, number in zip(texts, numbers, strict=True) if isinstance(number, str))
    return next(filter(CODE.fullmatch, codes), None) if all(map(str.isdigit, texts)) else None


def _measurement(column: Column, value: Any, missing: Collection[str]) -> tuple[float, float, float]:
    """The cell's value, and its lower and upper bounds."""
    if isinstance(value, bool) or _is_number(value):
        return float(value), -np.inf, np.inf
    if _is_marker(value) or is_spelled(value, missing):
        return _NOTHING
    if (bound := parse_bound(value)) is not None:
        return (np.nan, *bound) if bound[0] < bound[1] else (bound[0], -np.inf, np.inf)
    if is_undetected(value) and column.detection_limit is not None:
        return column.detection_limit, -np.inf, np.inf
    if is_undetected(value):
        raise ValueError(
            f"Column {column.name!r} holds {value!r}, a bound with no number. If it means below the detection limit, "
            "give that limit in `detection_limits` when fitting, or write it as in '<0.1'."
        )
    remedy = HOW_TO_WRITE if has_sign(value) else "Correct that value, or leave the cell empty if it is missing."
    raise ValueError(f"Column {column.name!r} is a measurement, but it holds {value!r}. {remedy}")


def _refuse_spoiled_numbers(name: str, distinct: Sequence[Any], n_cells: int) -> None:
    """One "?" makes a reader keep a whole column as text, and every number would become a category."""
    # Bounds count for neither side: "<0.01" stands among numbers, and "<18" among age bands.
    texts = [str(value).strip() for value in distinct if not has_sign(value)]
    dates = [text for text in texts if _DATE.fullmatch(text)]
    if 2 * len(dates) > len(texts):
        raise _dates(name, dates[0])
    patterns = [_NUMBER, _WITH_UNIT] if len(texts) > _DOSES else [_NUMBER]
    numbers = sum(any(pattern.fullmatch(text) for pattern in patterns) for text in texts)
    if numbers > _DOSES or (numbers and 2 * numbers >= len(texts)):
        spoiled = [value for value in distinct if not (_is_number(value) or _is_marker(value) or _is_bound(value))]
        # Such as 1A beside 2.
        tags = all(_TAG.fullmatch(str(value).strip()) for value in distinct if not _is_marker(value))
        if tags:
            _refuse_identifier(name, len(distinct), n_cells)
        spoiled.sort(key=lambda value: (bool(_NUMBER.fullmatch(str(value))), has_sign(value)))  # Words before "1,5".
        if spoiled and has_sign(spoiled[0]):
            raise ValueError(f"Column {name!r} looks numeric, but holds {spoiled[0]!r}. {HOW_TO_WRITE}")
        raise ValueError(
            f"Column {name!r} looks numeric, but holds text: {listing(spoiled, 3)}. Write numbers plainly "
            "and leave missing cells empty (or use --missing on the command line) or, if these are categories, "
            "name the column in `categorical`."
            + (" If they are identifiers, leave it out (--id on the command line)." if tags else "")
        )


def _refuse_identifier(name: str, n_levels: int, n_cells: int) -> None:
    if n_cells >= _IDENTIFIER_CELLS and n_levels > _IDENTIFIER_SHARE * n_cells:
        raise ValueError(
            f"Column {name!r} has {n_levels:,} different values in {n_cells:,} rows, so it looks like an "
            f"identifier. Leave it out: X.drop(columns={name!r}), or --id or --ignore on the command line."
        )


def _dates(name: str, value: Any) -> ValueError:
    return ValueError(
        f"Column {name!r} holds dates or times, such as {str(value)!r}. Turn them into a number (days "
        "since the start, say) or a category (the month), or leave the column out."
    )
