"""The bytes of a whole column of text. One pass over them is many times quicker than a call for each cell."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...arrays import Bools, Ints

TEXT = pa.large_string()  # A column of the ordinary type holds at most 2 GB.
_SWAP_MARKS = bytes.maketrans(b".,", b",.")
_NARROW = str.maketrans("０１２３４５６７８９．，＋－", "0123456789.,+-")


def holding(text: pa.Array, letter: str) -> Ints:
    """The position of a cell for each time that it has this ASCII letter. A null cell may keep its letters."""
    offsets = _offsets(text)
    return offsets.searchsorted(offsets[0] + np.flatnonzero(_bytes(text) == ord(letter)), side="right") - 1


def may_hold(text: pa.Array, letter: str) -> bool:
    """False if no cell has this ASCII letter."""
    return bool((_bytes(text) == ord(letter)).any())


def has_letters(text: pa.Array) -> bool:
    return bool(_bytes(text).max(initial=0) >= ord("A"))


def trimmed(text: pa.Array) -> pa.Array:
    # As a signed byte, every part of a space or of a letter beyond ASCII is at most that of " ".
    return pc.utf8_trim_whitespace(text) if _bytes(text).min(initial=127) <= ord(" ") else text


def replaced(text: pa.Array, where: Bools, cell: str | None) -> pa.Array:
    if not where.any():
        return text
    # A copy, because the if_else of older pyarrow versions garbles a slice of text.
    return pc.if_else(where, pa.scalar(cell, TEXT), pa.concat_arrays([text]))


def in_ordinary_width(text: pa.Array) -> pa.Array:
    """East Asian keyboards type digits and signs in full width."""
    if _bytes(text).min(initial=0) >= 0 or not pc.any(pc.match_substring_regex(text, "[０-９]")).as_py():
        return text
    return pa.array([cell and cell.translate(_NARROW) for cell in text.to_pylist()], TEXT)


def with_marks_swapped(text: pa.Array) -> pa.Array:
    """Points for commas, and commas for points."""
    validity, offsets, data = text.buffers()
    swapped = pa.py_buffer(data.to_pybytes().translate(_SWAP_MARKS))
    return pa.Array.from_buffers(TEXT, len(text), [validity, offsets, swapped], offset=text.offset)


def as_one_cell(data: pa.Buffer) -> pa.Array:
    """With no copy, for pyarrow's regular expressions, which are far quicker than Python's."""
    offsets = np.array([0, len(data)], np.int64)
    return pa.Array.from_buffers(pa.large_binary(), 1, [None, pa.py_buffer(offsets), data])


def _offsets(text: pa.Array) -> Ints:
    """Where each cell starts among the bytes, and where the last one ends."""
    if not len(text):
        return np.zeros(1, np.int64)
    return np.frombuffer(text.buffers()[1], np.int64)[text.offset : text.offset + len(text) + 1]


def _bytes(text: pa.Array) -> np.ndarray:
    offsets = _offsets(text)
    return np.frombuffer(text.buffers()[2] or b"", np.int8)[offsets[0] : offsets[-1]]
