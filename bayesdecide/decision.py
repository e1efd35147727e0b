"""The Bayes rule as pure functions of log joint densities, for draws from any model.

`log_joint` holds log π_k + log p(x | k, θ). It is an array over (..., obs, label), whose leading dimensions,
if any, are posterior draws, or an xarray.DataArray with the dimension `label` and any of `chain`, `draw`
and `sample`. Results are NumPy arrays without the draw dimensions.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Floats, Ints
from .inputs.intervals import require_ci_prob
from .kernels import decisions

REJECT = -1


class Decision(NamedTuple):
    """For each case, the column of the loss table to take, or `REJECT`, and its expected loss."""

    action: Ints
    risk: Floats


def average_draws(log_joint: ArrayLike) -> Floats:
    """log E[π_k p(x | k, θ)] over (obs, label). Averaging comes before normalising, since x tells about θ."""
    draws = _by_draw(log_joint)
    return draws[0] if len(draws) == 1 else log_sum_exp(draws, axis=0) - np.log(len(draws))


def log_probabilities(log_joint: ArrayLike) -> Floats:
    """log P(k | x, D) over (obs, label). A row that is impossible in every class favours none."""
    joint = average_draws(log_joint)
    joint = np.where(np.isneginf(joint).all(axis=-1, keepdims=True), 0.0, joint)
    joint -= joint.max(axis=-1, keepdims=True)
    return joint - log_sum_exp(joint, axis=-1)[:, None]


def probabilities(log_joint: ArrayLike) -> Floats:
    """P(k | x, D) = E[π_k p(x | k, θ)] / Σ_j E[π_j p(x | j, θ)] over (obs, label)."""
    joint = average_draws(log_joint)
    out = np.empty(joint.shape)
    decisions.normalise(_contiguous(joint.T), np.zeros(joint.shape[1]), out)
    return out


def intervals(log_joint: ArrayLike, ci_prob: float = 0.89) -> tuple[Floats, Floats]:
    """Equal-tailed limits of P(k | x, θ) under p(θ | D, x), where each draw weighs p(x | θ)."""
    require_ci_prob(ci_prob)
    draws = _contiguous(_by_draw(log_joint).transpose(1, 2, 0))
    limits = np.empty((2, *draws.shape[:2]))
    decisions.credible_limits(draws, (1 - ci_prob) / 2, limits)
    impossible = ~limits[1].any(axis=1) & np.isneginf(draws[:, :, 0]).all(axis=1)
    limits[1, impossible] = 1.0
    return limits[0], np.minimum(limits[1], 1.0)


def mcse(log_joint: ArrayLike, batches: int = 20) -> Floats:
    """The Monte Carlo error of `probabilities`, by the jackknife over runs of consecutive draws.

    Unlike the delta method, the jackknife stays large when a single draw carries all the weight.
    """
    draws = _by_draw(log_joint)
    count = min(batches, len(draws))
    if count == 1:
        return np.zeros(draws.shape[1:])
    runs = np.stack([log_sum_exp(run, axis=0) for run in np.array_split(draws, count)])
    without = np.stack([probabilities(np.delete(runs, b, axis=0)) for b in range(count)])
    return np.sqrt((count - 1) * without.var(axis=0))


def risks(log_joint: ArrayLike, loss: ArrayLike | None = None) -> Floats:
    """Σ_k loss[k, a] P(k | x, D) over (obs, action). Rows of `loss` are true classes; None is the 0/1 loss."""
    probability = probabilities(log_joint)
    return 1 - probability if loss is None else probability @ _loss_matrix(loss, probability.shape[1])


def decide(log_joint: ArrayLike, loss: ArrayLike | None = None, reject_cost: float | None = None) -> Decision:
    """The action of least risk, or `REJECT` where that is strictly cheaper. Other ties go to the first."""
    return choose(probabilities(log_joint), loss, reject_cost)


def choose(probability: ArrayLike, loss: ArrayLike | None = None, reject_cost: float | None = None) -> Decision:
    """`decide`, for class probabilities over (obs, label) that are already at hand."""
    if reject_cost is not None and not reject_cost >= 0:
        raise ValueError(f"reject_cost is a cost, so it must be 0 or more, but is {reject_cost}.")
    values = _contiguous(probability)
    if loss is not None:
        values = values @ _loss_matrix(loss, values.shape[1])
    action, risk = np.empty(len(values), np.intp), np.empty(len(values))
    decisions.first_least(values, -1.0 if loss is None else 1.0, action, risk)
    if loss is None:
        risk = 1 - risk
    if reject_cost is None:
        return Decision(action, risk)
    # A tie that is exact on paper must not become a reject through rounding.
    action |= -(risk > reject_cost * (1 + 1e-12)).view(np.int8)
    return Decision(action, np.minimum(risk, reject_cost))


def log_sum_exp(values: Floats, axis: int) -> Floats:
    """log Σ exp along an axis: SciPy's `logsumexp`, at a fifth of its cost."""
    peak = np.maximum(values.max(axis=axis, keepdims=True), -1e300)
    with np.errstate(divide="ignore"):
        return np.log(np.exp(values - peak).sum(axis=axis)) + peak.squeeze(axis)


def _by_draw(log_joint: Any) -> Floats:
    """As (draw, obs, label)."""
    if "label" in getattr(log_joint, "dims", ()):
        draw_dims = [dim for dim in ("chain", "draw", "sample") if dim in log_joint.dims]
        case_dims = [dim for dim in log_joint.dims if dim not in (*draw_dims, "label")]
        if len(case_dims) > 1:
            raise ValueError(f"Cases must run along one dimension, not {case_dims}: stack them first.")
        ordered = log_joint.transpose(*draw_dims, *case_dims, "label").values
        log_joint = ordered if case_dims else ordered[..., None, :]
    values = np.atleast_2d(np.asarray(log_joint, dtype=np.float64))
    if values.size and not values.max() < np.inf:
        raise ValueError("log_joint holds NaN or +inf. Give −inf for a class that is impossible.")
    return values.reshape(int(np.prod(values.shape[:-2])), *values.shape[-2:])


def _loss_matrix(loss: ArrayLike, n_classes: int) -> Floats:
    matrix = np.asarray(loss, dtype=np.float64)
    if matrix.ndim != 2 or len(matrix) != n_classes or not matrix.size:
        raise ValueError(
            f"loss needs a row for each of the {n_classes} true classes and a column for each action, "
            f"but its shape is {matrix.shape}."
        )
    if not np.isfinite(matrix).all():
        raise ValueError("loss holds NaN or an infinity. Give a large finite cost instead.")
    return matrix


def _contiguous(values: ArrayLike) -> Floats:
    """In the one memory layout that the kernels are compiled for."""
    return np.require(values, np.float64, ["C", "W", "E"])
