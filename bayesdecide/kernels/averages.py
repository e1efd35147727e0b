"""Sums over draws, in log space."""

import numpy as np

from ..arrays import Floats
from .compiling import kernel
from .elementary import exp


@kernel
def add_draws(values: Floats, log_total: Floats) -> None:
    """log_total (cell) becomes log(exp(log_total) + Σ_s exp(values (draw, cell)))."""
    cells = len(log_total)
    peaks, sums = np.empty(cells), np.empty(cells)
    for i in range(cells):
        peaks[i] = max(log_total[i], -1e300)
    for s in range(len(values)):
        source = values[s]
        for i in range(cells):
            peaks[i] = max(source[i], peaks[i])
    for i in range(cells):
        sums[i] = exp(log_total[i] - peaks[i])
    for s in range(len(values)):
        source = values[s]
        for i in range(cells):
            sums[i] += exp(source[i] - peaks[i])
    for i in range(cells):
        log_total[i] = peaks[i] + np.log(sums[i])
