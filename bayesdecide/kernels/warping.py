"""The transformation behind `Unskewed`."""

import math

import numpy as np

from ..arrays import Floats
from .compiling import kernel
from .elementary import log


@kernel
def arcsinh_columns(values: Floats, origin: Floats, unit: Floats, log_jacobian: Floats) -> None:
    """values ← arcsinh((values − origin) / unit), with each row's log Jacobian. NaN stays, and adds nothing."""
    slopes = np.empty(len(origin))
    for i in range(len(values)):
        row = values[i]
        for j in range(len(origin)):
            z = (row[j] - origin[j]) / unit[j]
            size = min(abs(z), 1e150)
            root = math.sqrt(1.0 + size * size)
            slopes[j] = log(root * unit[j]) if z == z else 0.0
            row[j] = math.copysign(log(size + root), z) if z == z else z
        total = 0.0
        for slope in slopes:
            total -= slope
        log_jacobian[i] = total
