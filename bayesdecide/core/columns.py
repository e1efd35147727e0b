"""Columns that a family's settings refer to."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from ..arrays import Bools
from ..inputs.sample import Column


def column_mask(chosen: Any, columns: Sequence[Column], setting: str) -> Bools:
    """Marks the columns given as a name, a position, a slice, or several of those. None marks none."""
    mask, positions = np.zeros(len(columns), bool), {str(column.name): j for j, column in enumerate(columns)}
    for item in [] if chosen is None else [chosen] if isinstance(chosen, str | Integral | slice) else chosen:
        if str(item) in positions:
            mask[positions[str(item)]] = True
        elif isinstance(item, slice) or (isinstance(item, Integral) and -len(columns) <= int(item) < len(columns)):
            mask[item if isinstance(item, slice) else int(item)] = True
        else:
            raise ValueError(f"{setting} names {item!r}, which is not among the columns {list(positions)[:20]}.")
    return mask
