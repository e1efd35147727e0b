"""The transformation behind `Unskewed`: arcsinh((x − origin) / unit). Values are (feature, obs)."""

import math

import numpy as np

from ..arrays import Floats, Ints
from .compiling import kernel, step
from .elementary import log


@kernel
def arcsinh_columns(values: Floats, columns: Ints, origin: Floats, unit: Floats, log_jacobian: Floats) -> None:
    """Transform the columns in place, and add to each row's log Jacobian."""
    for j in range(len(columns)):
        _arcsinh(values[columns[j]], origin[j], unit[j], log_jacobian)


@kernel
def arcsinh_misfit(values: Floats, labels: Ints, n_classes: int, candidates: Floats, out: Floats) -> None:
    """Minus the log likelihood, over (candidate, feature), of Gaussians with one variance on the new scale."""
    n = len(labels)
    warped, log_jacobian, sums, counts = np.empty(n), np.empty(n), np.empty(n_classes), np.empty(n_classes)
    for j in range(len(values)):
        for c in range(len(candidates)):
            for i in range(n):
                warped[i], log_jacobian[i] = values[j, i], 0.0
            _arcsinh(warped, candidates[c, 0, j], candidates[c, 1, j], log_jacobian)
            sums.fill(0.0)
            counts.fill(0.0)
            seen, scatter, slope = 0, 1e-12, 0.0
            for i in range(n):
                if not math.isnan(warped[i]):
                    sums[labels[i]] += warped[i]
                    counts[labels[i]] += 1
            for i in range(n):
                if not math.isnan(warped[i]):
                    scatter += (warped[i] - sums[labels[i]] / counts[labels[i]]) ** 2
                    seen, slope = seen + 1, slope + log_jacobian[i]
            out[c, j] = seen / 2 * math.log(scatter) - slope


@step
def _arcsinh(cells: Floats, origin: float, unit: float, log_jacobian: Floats) -> None:
    """NaN stays, and adds nothing."""
    log_unit = math.log(unit)
    for i in range(len(cells)):
        z = (cells[i] - origin) / unit
        size = min(abs(z), 1e150)
        root = math.sqrt(1.0 + size * size)
        log_jacobian[i] -= log(root) + log_unit if z == z else 0.0
        cells[i] = math.copysign(log(size + root), z) if z == z else z
