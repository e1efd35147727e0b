"""Columns of text as numbers, in whichever notation the whole file uses."""

import re
from collections.abc import Mapping, Sequence

import pandas as pd

# The spellings of a missing number that programs write. Those that people type must be declared.
MISSING = frozenset({"NA", "NaN", "nan", "<NA>", "#N/A", "NULL", "null"})

_SPACES = " '’\u00a0\u202f\u2009"
_OTHER = {".": ",", ",": "."}


def _notation(decimal: str, separators: str) -> re.Pattern[str]:
    """Matches lines that each hold one number."""
    whole = rf"[1-9]\d{{0,2}}(?:[{separators}]\d{{3}})+|\d+" if separators else r"\d+"
    number = rf"[-+−]?(?:(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[-+]?\d+)?|inf)"
    return re.compile(rf"(?:{number}\n)*+", re.IGNORECASE | re.ASCII)


_GROUPED = {mark: _notation(mark, other + _SPACES) for mark, other in _OTHER.items()}
_PLAIN = {mark: _notation(mark, "") for mark in _OTHER}


def notations(cells: Sequence[str], grouped: bool = True) -> set[str]:
    """The decimal marks under which every cell is a number or missing."""
    lines = "".join(f"{cell}\n" for cell in cells if cell and cell not in MISSING)
    return {mark for mark, pattern in (_GROUPED if grouped else _PLAIN).items() if pattern.fullmatch(lines)}


def decimal_mark(table: pd.DataFrame, fitting: Mapping[str, set[str]], usual: str | None) -> str:
    """The mark that suits every column in `fitting`. `usual` settles values such as 1.234 that suit both."""
    sure = {mark: name for name, marks in fitting.items() if len(marks) == 1 for mark in marks}
    if len(sure) > 1:
        first, second = (_example(table[name], "[.,]") for name in sure.values())
        raise ValueError(f"it mixes decimal points and decimal commas: {first}, and {second}. Use one kind.")
    if sure:
        return next(iter(sure))
    doubtful = "[.,]" if usual is None else f"[{_OTHER[usual]}]"
    for name in fitting:
        if re.search(doubtful, "".join(table[name].tolist())):
            raise ValueError(
                f"{_example(table[name], doubtful)}, where the mark could be for decimals or for thousands. "
                "State the decimal mark (--decimal . or --decimal ,)."
            )
    return usual or "."


def parse(cells: Sequence[str], decimal: str) -> list[float]:
    plain = str.maketrans({decimal: ".", "−": "-"} | dict.fromkeys(_OTHER[decimal] + _SPACES))  # type: ignore[arg-type]
    return [float(cell.translate(plain) if cell and cell not in MISSING else "nan") for cell in cells]


def _example(column: pd.Series, pattern: str) -> str:
    line, cell = next((line, cell) for line, cell in column.items() if re.search(pattern, cell))
    return f"line {line} has {cell!r} in column {column.name!r}"
