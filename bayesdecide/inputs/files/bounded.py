"""A file's columns in which bounds, such as <0,1 or ND, stand among the numbers."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import pyarrow.compute as pc

from ...arrays import Bools
from ..bounds import SIGNS, UNDETECTED, is_undetected
from ..names import folded
from .cells import FIRST, Cells, is_number
from .characters import replaced
from .request import Request

_SIGNED = re.compile(f"^({'|'.join(SIGNS)})[ \u00a0\u202f\u2009]*([-+−.,0-9０-９].*)$")


class Bounded(NamedTuple):
    """Without their signs the limits are numbers like any other, in the notation of the file."""

    cells: Cells
    numbers: Cells  # Empty where a bound has no number.
    signed: Bools
    undetected: Bools

    @classmethod
    def of(cls, cells: Cells) -> Self | None:
        """None unless every cell is a number, a bound or missing."""
        if not all(cell is None or is_measurement(cell) for cell in cells.written[:FIRST].to_pylist()):
            return None
        signed, undetected = (
            pc.match_substring_regex(cells.text, pattern).to_numpy(zero_copy_only=False)
            for pattern in (_SIGNED.pattern, f"(?i)^({UNDETECTED.pattern})$")
        )
        bounds = cells.text.filter(signed).dictionary_encode()  # Few are different.
        limits = pc.replace_substring_regex(bounds.dictionary, _SIGNED.pattern, r"\2").take(bounds.indices)
        text = pc.replace_with_mask(replaced(cells.text, undetected, ""), signed, limits)
        numbers = replace(cells, text=text)
        return cls(cells, numbers, signed, undetected) if numbers.fits(".") or numbers.fits(",") else None

    @property
    def has_plain_numbers(self) -> bool:
        return not (self.signed | self.numbers.absent).all()

    def values(self, decimal: str) -> np.ndarray:
        """Floats, and the bounds as a frame writes them."""
        values, text = np.array(self.numbers.numbers(decimal), object), self.cells.text
        bounds = text.filter(self.signed).dictionary_encode()
        signs = pc.replace_substring_regex(bounds.dictionary, _SIGNED.pattern, r"\1").to_pylist()
        codes, limits = bounds.indices.to_numpy(), np.empty(len(signs), object)
        limits[codes] = values[self.signed]
        written = [sign + repr(limit).removesuffix(".0") for sign, limit in zip(signs, limits, strict=True)]
        values[self.signed] = np.array(written, object)[codes]
        values[self.undetected] = text.filter(self.undetected).to_pylist()
        return values


def bounded_columns(columns: Mapping[str, Cells], request: Request, decimal: str | None) -> dict[str, Bounded]:
    """Bounds with no plain number beside them may be the names of bands, unless the column must be a measurement."""
    required, categories = set(request.required_among(list(columns))), set(map(folded, request.categories))
    found = {}
    for name, cells in columns.items():
        if any(map(cells.fits, decimal or ".,")) or folded(name) in categories:
            continue
        if (bounded := Bounded.of(cells)) and (name in required or bounded.has_plain_numbers):
            found[name] = bounded
    return found


def is_measurement(cell: str, marks: str = ".,") -> bool:
    """Whether the cell is a number or a bound under one of these decimal marks."""
    return is_number(_SIGNED.sub(r"\2", cell), marks) or is_undetected(cell)
