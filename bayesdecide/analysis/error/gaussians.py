"""The closed form for two Gaussians with one covariance."""

import numpy as np
from scipy.special import logit, ndtr

from ...arrays import Floats
from ...core.draws import Draws
from ..rule import RISK, Rule


def closed_form(draws: Draws, shares: Floats, rule: Rule) -> Floats | None:
    """The Bayes rule's outcomes over (draw, outcome, label), or None for any other pair of densities.

    The log likelihood ratio is N(∓Δ² / 2, Δ²) in the two classes, where Δ is the Mahalanobis distance
    between the means, and each action takes an interval of it.
    """
    if (moments := draws.gaussians()) is None or not np.array_equal(*moments[1].swapaxes(0, 1)):
        return None
    gap = (moments[0][:, 1] - moments[0][:, 0])[..., None]
    distance = np.sqrt(np.maximum((gap * np.linalg.solve(moments[1][:, 0], gap)).sum(axis=1), 1e-300))
    edges = _turning_points(rule)
    middles = (edges[:-1] + edges[1:]) / 2
    actions = rule.choose(np.column_stack([1 - middles, middles]))
    cuts = logit(edges[1:-1]) - logit(shares[:, 1:])
    below = np.stack([ndtr(cuts / distance + side * distance / 2) for side in (1, -1)], axis=1)
    chance = np.diff(below, axis=2, prepend=0.0, append=1.0)
    return np.einsum("ska,oka->sok", chance, rule.outcomes[:, :, actions])


def _turning_points(rule: Rule) -> Floats:
    """0, 1, and every probability of the second class at which two actions have the same risk."""
    first, second = rule.outcomes[RISK]
    with np.errstate(divide="ignore", invalid="ignore"):
        crossings = (first[:, None] - first) / ((first - second)[:, None] - (first - second))
    return np.union1d(crossings[(crossings > 0) & (crossings < 1)], [0.0, 1.0])
