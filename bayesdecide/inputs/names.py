"""Matching names and values as people spell them, and listing them in messages."""

import os
import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

_PACKAGE = f"{Path(__file__).parents[1]}{os.sep}"
# Marks of doubt and stray punctuation. Signs are not among them, since A+ is not A-.
_MARKS = re.compile(r"""\?|^[\s*(\["']+|[\s?*!.,;:()\[\]"']+$""")


def warn(message: str) -> None:
    """A warning that points at the caller's own line, however deep in this package it arises."""
    warnings.warn(message, stacklevel=2, skip_file_prefixes=(_PACKAGE,))


def plain(value: Any) -> Any:
    """A NumPy scalar as the Python value that it holds."""
    return value.item() if isinstance(value, np.generic) and value.dtype.kind not in "mM" else value


def listing(values: Iterable[Any], limit: int = 6) -> str:
    """The first few values, for a message."""
    values = list(values)
    shown = ", ".join(repr(plain(value)) for value in islice(values, limit))
    return shown + (f" and {len(values) - limit:,} more" if len(values) > limit else "")


def folded(name: Any) -> str:
    """A name without what typing varies: letter case and width, spaces or underscores, a full stop."""
    words = unicodedata.normalize("NFKC", str(name)).replace("_", " ").split()
    return " ".join(words).casefold().removesuffix(".")


def bare(name: str) -> str:
    """A folded name without the punctuation around it, so that "East?" and "(east)" are "east"."""
    return _MARKS.sub("", folded(name)).strip() or folded(name)


def free_name(name: str, taken: Container[str]) -> str:
    """The name, with the prefix "input_" if it is needed for something else."""
    return free_name(f"input_{name}", taken) if name in taken else name


def meaning(value: Any) -> Any:
    """One key for the spellings that a trip through a file gives a value: 1, 1.0, "1", True, "TRUE"."""
    if not isinstance(value, str):
        return value
    text = folded(value)
    if text in ("true", "false"):
        return text == "true"
    for number in (int, float):
        try:
            return number(text)
        except ValueError:
            continue
    return text


def locate(wanted: Iterable[Any], among: Sequence[Any], key: Any = meaning) -> list[int]:
    """Each wanted value's position: of its equal, else of the only value with the same `key`, else -1."""
    wanted = list(wanted)
    exact = {value: position for position, value in enumerate(among)}
    if all(value in exact for value in wanted):
        return [exact[value] for value in wanted]
    alike: dict[Any, int] = {}
    for position, value in enumerate(among):
        alike[key(value)] = -1 if key(value) in alike else position
    return [exact[value] if value in exact else alike.get(key(value), -1) for value in wanted]


def twins(values: Iterable[Any]) -> list[list[str]]:
    """The sets of texts that differ only in letter case, spaces and the like."""
    spellings = defaultdict(list)
    for value in values:
        if isinstance(value, str):
            spellings[bare(value)].append(value)
    return [group for group in spellings.values() if len(group) > 1]


def in_order(values: Iterable[Any]) -> list[Any]:
    """Sorted, with numbers before text where the two are mixed."""
    values = list(values)
    try:
        return sorted(values)
    except TypeError:
        return sorted(values, key=lambda value: (isinstance(value, str), str(value)))
