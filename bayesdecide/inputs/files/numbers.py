"""Columns of text as numbers, in whichever notation the whole file uses."""

import re
from collections.abc import Mapping, Sequence

import pandas as pd

# The spellings of a missing number that programs write. Those that people type must be declared.
MISSING = frozenset({"NA", "NaN", "nan", "<NA>", "#N/A", "NULL", "null"})

_SPACES = " '’\u00a0\u202f\u2009"
_OTHER = {".": ",", ",": "."}


class Exact(str):
    """A number that a worksheet holds as a number, so that no notation applies to it."""


def _notation(decimal: str) -> re.Pattern[str]:
    """Matches lines that each hold one number."""
    whole = rf"[1-9]\d{{0,2}}(?:[{_OTHER[decimal]}{_SPACES}]\d{{3}})+|\d+"
    number = rf"[-+−]?(?:(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[-+]?\d+)?|inf(?:inity)?)"
    return re.compile(rf"(?:{number}\n)*+", re.IGNORECASE | re.ASCII)


_NOTATIONS = {mark: _notation(mark) for mark in _OTHER}


def notations(cells: Sequence[str]) -> set[str]:
    """The decimal marks under which every cell is a number or missing."""
    lines = _written(cells)
    return {mark for mark, pattern in _NOTATIONS.items() if pattern.fullmatch(lines)}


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
        if re.search(doubtful, _written(table[name].tolist())):
            raise ValueError(
                f"{_example(table[name], doubtful)}, where the mark could be for decimals or for thousands. "
                "State the decimal mark (--decimal . or --decimal ,)."
            )
    return usual or "."


def parse(cells: Sequence[str], decimal: str) -> list[float]:
    plain = str.maketrans(decimal + "−", ".-", _OTHER[decimal] + _SPACES)
    present = (cell if cell and cell not in MISSING else "nan" for cell in cells)
    lines = "\n".join(cell.replace(".", decimal) if type(cell) is Exact else cell for cell in present)
    return list(map(float, lines.translate(plain).split()))


def _written(cells: Sequence[str]) -> str:
    """The cells that depend on a notation, one a line."""
    written = (cell for cell in cells if cell and cell not in MISSING and type(cell) is not Exact)
    return "".join(cell.replace("\n", "?") + "\n" for cell in written)


def _example(column: pd.Series, pattern: str) -> str:
    line, cell = next((line, cell) for line, cell in column.items() if re.search(pattern, _written([cell])))
    return f"line {line} has {cell!r} in column {column.name!r}"
