"""Cells that say only that a measurement lies within bounds, such as "<0.1"."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from .rows import Rows

_BELOW, _ABOVE = ("<=", "=<", "≤", "≦", "⩽", "<", "＜"), (">=", "=>", "≥", "≧", "⩾", ">", "＞")
_STRICT = ("<", "＜", ">", "＞")
SIGNS = (*_BELOW, *_ABOVE)
_BOUND = re.compile(rf"({'|'.join(SIGNS)})\s*([-+−]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)", re.IGNORECASE)
UNDETECTED = re.compile(
    r"n\.?d\.?|b[dq]l|bl[dq]|blo[dq]|(not |non-?|un)detect(ed|able)?|(<|below)\s*(l?lo[dq]|m?dl|rl|detection( limit)?)",
    re.IGNORECASE,
)
HOW_TO_WRITE = "Write a bound as a sign and a plain number, as in '<0.1' or '>500'."
# A value that went through single precision is still the limit itself.
_TOLERANCE = 1e-7


def parse_bound(value: Any) -> tuple[float, float] | None:
    """Its limits, if it is a bound. A limit that is not included moves in by the least amount, for counts' sake."""
    if isinstance(value, pd.Interval):
        if not all(isinstance(end, int | float | np.number) for end in (value.left, value.right)):
            return None
        lower, upper, closed = float(value.left), float(value.right), (value.closed_left, value.closed_right)
    elif isinstance(value, str) and (match := _BOUND.fullmatch(value.strip())):
        sign, limit = match[1], float(match[2].replace("−", "-"))
        lower, upper = (-np.inf, limit) if sign in _BELOW else (limit, np.inf)
        closed = (sign not in _STRICT,) * 2
    else:
        return None
    if lower == upper:
        return lower, upper
    moved_lower, moved_upper = np.nextafter(lower, upper), np.nextafter(upper, lower)
    return (
        lower if closed[0] or np.isinf(lower) else moved_lower,
        upper if closed[1] or np.isinf(upper) else moved_upper,
    )


def is_undetected(value: Any) -> bool:
    """Whether it is a bound with no number, such as ND or <LOD."""
    return isinstance(value, str) and bool(UNDETECTED.fullmatch(value.strip()))


def has_sign(value: Any) -> bool:
    """Whether it starts as a bound does, whatever follows."""
    return isinstance(value, str) and value.strip().startswith(SIGNS)


def below_limits(rows: Rows, limits: Floats) -> Rows:
    """With each value that is at or under its column's detection limit as a bound. NaN is no limit."""
    under = np.isfinite(rows.values) & (rows.values <= limits + _TOLERANCE * np.abs(limits))
    if not under.any():
        return rows
    lower, upper = rows.limits
    upper = np.where(under, np.nextafter(limits, -np.inf), upper)
    return Rows(np.where(under, np.nan, rows.values), lower, upper, rows.unseen)
