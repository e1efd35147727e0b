"""What the largest probability of each row is worth: its calibration, and what rejecting by it gains."""

import numpy as np
import pandas as pd

from ..arrays import Floats
from .rates import Weighting

_CALIBRATION_BINS = 10
_REJECT_COSTS = 201


def calibration(weighting: Weighting, confidence: Floats, wrong: Floats, ci_prob: float) -> pd.DataFrame:
    bins = np.minimum((confidence * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
    lines = []
    for position in np.unique(bins[weighting.weights > 0]):
        inside = bins == position
        part, right = weighting.among(inside), 1 - wrong[inside]
        rates = part.mean(confidence[inside]), part.mean(right)
        lines.append((*rates, *part.interval(right, ci_prob), inside.sum(), weighting.mean(inside)))
    return pd.DataFrame(lines, columns=["predicted", "observed", "lower", "upper", "count", "share"])


def error_reject(weighting: Weighting, doubt: Floats, wrong: Floats, n_classes: int) -> pd.DataFrame:
    order = np.argsort(doubt)
    weights = weighting.weights[order] / weighting.total
    costs = np.linspace(0, 1, _REJECT_COSTS).round(6)
    costs = costs[: np.searchsorted(costs, 1 - 1 / n_classes) + 1]
    taken = np.searchsorted(doubt[order], costs * (1 + 1e-12), side="right")
    accepted, error = (np.append(0, np.cumsum(values))[taken] for values in (weights, weights * wrong[order]))
    rejected = np.maximum(1 - accepted / np.cumsum(weights)[-1], 0)
    columns = {
        "reject_cost": costs,
        "reject_rate": rejected,
        "accepted_error": error / np.where(accepted > 0, accepted, np.nan),
        "error": error,
        "risk": error + costs * rejected,
    }
    return pd.DataFrame(columns)
