"""The single numbers that components of measurements share, with their priors."""

import math

import numpy as np

from ...arrays import Floats
from ..compiling import step
from ..elementary import log

# Positions in a chain's `hyper` and `learn`.
MEAN_STRENGTH, DF, POOLING = range(3)
# Shape and rate of the Gamma priors of df − 1 (Juárez and Steel) and of a mixture's mean strength.
DF_PRIOR = (2.0, 0.1)
MEAN_STRENGTH_PRIOR = (2.0, 4.0)
# Median and log standard deviation of the pooling, in rows.
POOLING_PRIOR = (20.0, 1.5)


@step
def leap(value: float, widest: float, rng: np.random.Generator) -> float:
    """A Metropolis proposal on the log scale. Its size is random, so that it needs no tuning."""
    return value * math.exp(widest * math.exp(-2.0 * rng.random()) * rng.standard_normal())


@step
def accepts(log_ratio: float, rng: np.random.Generator) -> bool:
    return math.log(rng.random()) < log_ratio


@step
def draw_df(df: float, squares: Floats, d: int, rng: np.random.Generator) -> float:
    """Given squared distances in d dimensions, with the rows' weights integrated out."""
    widest, current = min(2.0, 30 / math.sqrt(len(squares) + 1.0)), -np.inf
    for attempt in range(6):
        proposal = 1 + leap(df - 1, widest, rng) if attempt else df
        total = 0.0
        for square in squares:
            total += log(1.0 + square / proposal)
        constant = math.lgamma((proposal + d) / 2) - math.lgamma(proposal / 2) - d / 2 * math.log(proposal)
        prior = DF_PRIOR[0] * math.log(proposal - 1) - DF_PRIOR[1] * proposal
        value = prior + len(squares) * constant - (proposal + d) / 2 * total
        if accepts(value - current, rng):
            df, current = proposal, value
    return df


@step
def draw_mean_strength(count: int, squares: float, rng: np.random.Generator) -> float:
    """Given `count` standardised deviations of the components' means, and the sum of their squares."""
    return rng.standard_gamma(MEAN_STRENGTH_PRIOR[0] + count / 2) / (MEAN_STRENGTH_PRIOR[1] + squares / 2)
