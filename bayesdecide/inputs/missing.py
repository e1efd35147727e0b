"""The ways in which a table says that a cell has no value."""

import re
from collections.abc import Iterable

# Among numbers these can mean nothing else. Others, such as "?" or -999, must be declared.
MISSING = frozenset({"NA", "NaN", "nan", "<NA>", "#N/A", "NULL", "null", "n/a", "N/A", "N/a", "n.a.", "N.A."})

# A comma before three digits may be for thousands, so such a spelling matches only as it is written.
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*|,(?!\d{3}$)\d+)?|\.\d+)(e[-+]?\d+)?|[-+]?inf", re.IGNORECASE | re.ASCII)


def number_in(spelling: str) -> float | None:
    """The value by which a spelling matches, so that -999 also stands for -999.0. None for a word."""
    text = spelling.strip().replace("−", "-")
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def numbers_in(spellings: Iterable[str]) -> list[float]:
    return [number for spelling in spellings if (number := number_in(spelling)) is not None]


def is_spelled(value: object, spellings: Iterable[str]) -> bool:
    """Whether a cell is one of the spellings, letter for letter or as a number."""
    text = str(value).strip()
    return text in spellings or number_in(text) in numbers_in(spellings)
