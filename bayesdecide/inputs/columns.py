"""One column that is not plainly numbers: whether it is a measurement or a category, and its codes."""

import datetime
import re
import warnings
from collections.abc import Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints
from .limits import require_levels
from .names import in_order, listing, locate, plain, twins
from .sample import Column

_NUMBER = re.compile(r"[-+−]?[$€£]?\s?[.,]?\d[\d.,'’\s]*(e[-+]?\d+)?\s?[%$€£]?", re.IGNORECASE)
_WITH_UNIT = re.compile(r"[-+−]?\d+([.,]\d+)?\s?[^\d\s]{1,6}")
_DATE = re.compile(r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d{4}|\d\d))([T ]\d\d?:.*)?")
_BOUND = tuple("<>≤≥")
_DOSES = 12  # Up to this many values such as "10 mg" are taken for an experiment's levels.


def infer_column(name: str, values: pd.Series, categorical: bool) -> Column:
    """Text, bool and categorical values make a category, and so does anything declared `categorical`."""
    codes, distinct = _factorize(name, values)
    declared = categorical or isinstance(values.dtype, pd.CategoricalDtype)
    untyped = not distinct and values.dtype == object
    if not declared and (untyped or (distinct and all(_is_number(value) for value in distinct))):
        return Column(name)
    if not declared:
        _refuse_spoiled_numbers(name, distinct)
    if not categorical:
        _refuse_identifier(name, len(distinct), int((codes >= 0).sum()))
    require_levels(len(distinct), name)
    if alike := twins(distinct):
        warnings.warn(
            f"Column {name!r} has categories that differ only in case, spaces or punctuation: "
            f"{listing(alike)}. They are kept apart; if they mean the same, spell them the same.",
            stacklevel=2,
        )
    return Column(name, tuple(in_order(distinct)))


def encode_column(column: Column, values: pd.Series) -> Floats:
    """Numbers, or positions in the column's levels. Missing cells and unseen categories are NaN."""
    codes, distinct = _factorize(column.name, values)
    if column.levels is None:
        numbers = [_number(column.name, value) for value in distinct]
    else:
        numbers = [np.nan if at < 0 else at for at in locate(distinct, column.levels)]
    return np.array([*numbers, np.nan])[codes]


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


def _number(name: str, value: Any) -> float:
    if isinstance(value, bool) or _is_number(value):
        return float(value)
    raise ValueError(
        f"Column {name!r} is a measurement, but it holds {value!r}. Correct that value, or leave the cell "
        "empty if it is missing."
    )


def _refuse_spoiled_numbers(name: str, distinct: Sequence[Any]) -> None:
    """One "?" makes a reader keep a whole column as text, and every number would become a category."""
    # Bounds count for neither side: "<0.01" stands among numbers, and "<18" among age bands.
    texts = [text for value in distinct if not (text := str(value).strip()).startswith(_BOUND)]
    dates = [text for text in texts if _DATE.fullmatch(text)]
    if 2 * len(dates) > len(texts):
        raise _dates(name, dates[0])
    patterns = [_NUMBER, _WITH_UNIT] if len(texts) > _DOSES else [_NUMBER]
    numbers = sum(any(pattern.fullmatch(text) for pattern in patterns) for text in texts)
    if numbers > _DOSES or (numbers and 2 * numbers >= len(texts)):
        spoiled = [value for value in distinct if not _is_number(value)]
        spoiled.sort(key=lambda value: bool(_NUMBER.fullmatch(str(value))))  # Words before "1,5".
        raise ValueError(
            f"Column {name!r} looks numeric, but holds text: {listing(spoiled, 3)}. Write numbers plainly "
            "and leave missing cells empty or, if these are categories, name the column in `categorical`."
        )


def _refuse_identifier(name: str, n_levels: int, n_cells: int) -> None:
    # A repeated measurement or two does not make a category of an identifier.
    if n_cells >= 6 and n_levels > 0.9 * n_cells:
        raise ValueError(
            f"Column {name!r} has {n_levels:,} different values in {n_cells:,} rows, so it looks like an "
            f"identifier. Leave it out: X.drop(columns={name!r}), or --id or --ignore on the command line."
        )


def _dates(name: str, value: Any) -> ValueError:
    return ValueError(
        f"Column {name!r} holds dates or times, such as {str(value)!r}. Turn them into a number (days "
        "since the start, say) or a category (the month), or leave the column out."
    )
