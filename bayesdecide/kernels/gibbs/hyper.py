"""The single numbers that components of measurements share, with their priors, and single random steps."""

import math
from typing import NamedTuple

import numpy as np

from ...arrays import Floats
from ..compiling import step
from ..elementary import log
from ..student import FAR_TAIL, log_t_constant, truncated_normal

# Shape and rate of the Gamma priors of df − 1 (Juárez and Steel) and of a mixture's mean strength.
DF_SHAPE, DF_RATE = 2.0, 0.1
STRENGTH_SHAPE, STRENGTH_RATE = 2.0, 4.0
# Median and log standard deviation of the pooling, in rows.
POOLING_MEDIAN, POOLING_SPREAD = 20.0, 1.5
PROPOSALS = 5


class Learned(NamedTuple):
    """Which of them a chain draws."""

    mean_strength: bool
    df: bool
    pooling: bool


# Their current values, as an array of one record that a kernel can change.
HYPER = np.dtype([(name, np.float64) for name in Learned._fields])


@step
def leap(value: float, widest: float, rng: np.random.Generator) -> float:
    """A Metropolis proposal on the log scale. Its size is random, so that it needs no tuning."""
    return value * math.exp(widest * math.exp(-2.0 * rng.random()) * rng.standard_normal())


@step
def accepts(log_ratio: float, rng: np.random.Generator) -> bool:
    return math.log(rng.random()) < log_ratio


@step
def draw_df(df: float, squares: Floats, worth: Floats, d: float, rng: np.random.Generator) -> float:
    """Given squared distances in d dimensions, with the rows' weights integrated out."""
    count, current = 0.0, -np.inf
    for i in range(len(squares)):
        count += worth[i]
    widest = min(2.0, 30 / math.sqrt(count + 1))
    for attempt in range(1 + PROPOSALS):
        proposal = 1 + leap(df - 1, widest, rng) if attempt else df
        total = 0.0
        for i in range(len(squares)):
            total += worth[i] * log(1.0 + squares[i] / proposal)
        constant = log_t_constant(proposal, d) - d / 2 * math.log(proposal)
        prior = DF_SHAPE * math.log(proposal - 1) - DF_RATE * proposal
        value = prior + count * constant - (proposal + d) / 2 * total
        if accepts(value - current, rng):
            df, current = proposal, value
    return df


@step
def draw_mean_strength(count: int, squares: float, rng: np.random.Generator) -> float:
    """Given `count` standardised deviations of the components' means, and the sum of their squares."""
    return rng.standard_gamma(STRENGTH_SHAPE + count / 2) / (STRENGTH_RATE + squares / 2)


@step
def draw_between(mean: float, sd: float, low: float, high: float, rng: np.random.Generator) -> float:
    """From a normal distribution, within limits that may be infinite."""
    near, far = max((low - mean) / sd, -FAR_TAIL), min((high - mean) / sd, FAR_TAIL)
    return min(max(mean + sd * truncated_normal(near, far, rng.random())[0], low), high)
