"""The notation that the numbers of a whole file are in."""

from collections.abc import Mapping

from ..bounds import HOW_TO_WRITE, has_sign
from .bounded import is_measurement
from .cells import OTHER_MARK, Cells


def decimal_mark(columns: Mapping[str, Cells], usual: str | None) -> str:
    """The mark that suits every column of numbers. `usual` settles values such as 1.234 that suit both."""
    numeric = {name: cells for name, cells in columns.items() if cells.fits(".") or cells.fits(",")}
    if usual and all(cells.fits(usual) and not cells.first_with(OTHER_MARK[usual]) for cells in numeric.values()):
        return usual
    sure: dict[str, str] = {}
    for name, cells in numeric.items():
        for mark, other in OTHER_MARK.items():
            if mark not in sure and not cells.fits(other):
                sure[mark] = name
    if len(sure) > 1:
        first, second = (_example(name, numeric[name], ".,") for name in sure.values())
        raise ValueError(f"it mixes decimal points and decimal commas: {first}, and {second}. Use one kind.")
    if sure:
        return next(iter(sure))
    for name, cells in numeric.items():
        if example := _example(name, cells, ".," if usual is None else OTHER_MARK[usual]):
            raise ValueError(
                f"{example}, where the mark could be for decimals or for thousands. "
                "State the decimal mark (--decimal . or --decimal ,)."
            )
    return usual or "."


def not_numbers(name: str, cells: Cells, decimal: str) -> ValueError:
    wrong = ((line, cell) for line, cell in cells.items() if not is_measurement(cell, decimal))
    line, cell = max(wrong, key=lambda item: not is_measurement(item[1]))  # Words before separators.
    remedy = HOW_TO_WRITE if has_sign(cell) else "Correct it or, if it means a missing value, say so (--missing)."
    return ValueError(f"{_place(name, cells, line, cell)}, which must hold numbers. {remedy}")


def _example(name: str, cells: Cells, marks: str) -> str | None:
    found = cells.first_with(marks)
    return found and _place(name, cells, *found)


def _place(name: str, cells: Cells, line: int, cell: str) -> str:
    return f"{cells.counted_in} {line} has {cell!r} in column {name!r}"
