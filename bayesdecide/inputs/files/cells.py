"""One column of a file's table, as text and as numbers in either notation."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...arrays import Bools, Floats, Ints
from ..columns import CODE
from ..missing import MISSING
from .characters import TEXT, has_letters, holding, in_ordinary_width, may_hold, replaced, with_marks_swapped

OTHER_MARK = {".": ",", ",": "."}
_SPACES = " '’\u00a0\u202f\u2009"
FIRST = 20  # So many cells show most columns of words to be no numbers, with no pass over the rest.


def _notation(decimal: str) -> str:
    whole = rf"[1-9]\d{{0,2}}(?:[{OTHER_MARK[decimal]}{_SPACES}]\d{{3}})+|\d+"
    return rf"(?i)^[-+−]?(?:(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[-+]?\d+)?|inf(?:inity)?)$"


_NOTATIONS = {mark: re.compile(_notation(mark), re.ASCII) for mark in OTHER_MARK}


@dataclass(frozen=True, eq=False)
class Cells:
    """A column with its places in the file. An empty cell is ""."""

    text: pa.Array
    lines: Ints
    exact: Bools  # As in `Grid`.
    counted_in: str = "line"  # What `lines` numbers. A Parquet file has only rows.
    _numbers: dict[str, Floats | None] = field(default_factory=dict, init=False)

    def among(self, spellings: Collection[str]) -> Bools:
        return pc.is_in(self.text, pa.array(list(spellings), TEXT)).to_numpy(zero_copy_only=False)

    def equal(self, spelling: str) -> Bools:
        return pc.equal(self.text, pa.scalar(spelling, TEXT)).to_numpy(zero_copy_only=False)

    def without(self, blank: Bools) -> "Cells":
        return replace(self, text=replaced(self.text, blank, ""), exact=self.exact & ~blank)

    @cached_property
    def absent(self) -> Bools:
        """The cells that, among numbers, are missing."""
        absent = pc.binary_length(self.text).to_numpy() == 0
        if has_letters(self.text):
            suspects = np.concatenate([holding(self.text, letter) for letter in "Nn"])  # Every marker has one.
            absent[suspects] = pc.is_in(self.text.take(suspects), pa.array(MISSING, TEXT))
        return absent

    @cached_property
    def markers(self) -> set[str]:
        """The spellings of a missing number that the column has."""
        return set(self.text.filter(self.absent).unique().to_pylist()) - {""} if self.absent.any() else set()

    @cached_property
    def written(self) -> pa.Array:
        """The cells whose value depends on a notation, and null for the others."""
        return in_ordinary_width(replaced(self.text, self.absent | self.exact, None))

    @property
    def are_codes(self) -> bool:
        """Whether these are digits that a float would not give back: 007, or more than it holds."""
        present = self.text.filter(~self.absent)
        digits = pc.all(pc.ascii_is_decimal(present)).as_py()
        return bool(digits and pc.any(pc.match_substring_regex(present, f"^({CODE.pattern})$")).as_py())

    def as_text(self, blanks: Collection[str]) -> Any:
        """For a frame: in pandas' own type for text, with these spellings missing."""
        return replaced(self.text, self.among(blanks), None).to_pandas().array

    def items(self) -> Iterator[tuple[int, str]]:
        """The line and the text of each of `written`."""
        pairs = zip(self.lines.tolist(), self.written.to_pylist(), strict=True)
        return ((line, cell) for line, cell in pairs if cell is not None)

    def numbers(self, decimal: str) -> Floats | None:
        """The values under this decimal mark, or None unless every cell is a number or missing."""
        if decimal not in self._numbers:
            values = _parse(self.written, decimal)
            if values is not None and self.exact.any():
                values = values.copy()
                values[self.exact] = self.text.filter(self.exact).cast(pa.float64())
            self._numbers[decimal] = values
        return self._numbers[decimal]

    def fits(self, decimal: str) -> bool:
        return self.numbers(decimal) is not None

    def first_with(self, marks: str) -> tuple[int, str] | None:
        """The line and the text of the first of `written` that has one of these marks."""
        if not any(may_hold(self.written, mark) for mark in marks):
            return None
        at = pc.index(pc.match_substring_regex(self.written, f"[{marks}]"), True).as_py()
        return None if at < 0 else (int(self.lines[at]), self.text[at].as_py())


def is_number(cell: str, marks: str = ".,") -> bool:
    """Whether the cell is a number under one of these decimal marks."""
    return any(_NOTATIONS[mark].fullmatch(cell) for mark in marks)


def _parse(text: pa.Array, decimal: str) -> Floats | None:
    if not all(cell is None or is_number(cell, decimal) for cell in text[:FIRST].to_pylist()):
        return None
    text = text if decimal == "." else with_marks_swapped(text)
    with suppress(pa.ArrowInvalid):  # Most files have no thousands separators and no typographic signs.
        values = text.cast(pa.float64())
        if not pc.any(pc.is_nan(values)).as_py():  # pyarrow also takes the name Nan for a number.
            return values.to_numpy(zero_copy_only=False)
    if not pc.all(pc.match_substring_regex(text, _NOTATIONS["."].pattern)).as_py():
        return None
    plain = pc.replace_substring(pc.replace_substring_regex(text, f"[,{_SPACES}]", ""), "−", "-")
    return plain.cast(pa.float64()).to_numpy(zero_copy_only=False)
