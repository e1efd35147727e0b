"""Tails of the normal and Student-t distributions, in forms that vectorise."""

import math

from .compiling import inline, step
from .elementary import exp, log

# Beyond so many degrees of freedom a Student-t is taken for a normal.
NORMAL_DOF = 1e7
# Standard deviations that stand for an infinite limit.
FAR_TAIL = 1e6
_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


@step
def log_t_constant(dof: float, d: float) -> float:
    """The logarithm of what normalises (1 + |x|²)^(−(dof + d)/2) in d dimensions."""
    return math.lgamma((dof + d) / 2) - math.lgamma(dof / 2) - 0.5 * d * math.log(math.pi)


@inline
def log_normal_tail(z: float) -> float:
    """log P(Z > z) for z ≥ 0, within 1.2e-7, from Chebyshev's fit to erfc(x) exp(x²) in t = 2 / (2 + x)."""
    t = 1 / (1 + z * math.sqrt(0.125))
    high = 0.27886807 + t * (-1.13520398 + t * (1.48851587 + t * (-0.82215223 + t * 0.17087277)))
    series = -1.26551223 + t * (1.00002368 + t * (0.37409196 + t * (0.09678418 + t * (-0.18628806 + t * high))))
    return log(0.5 * t) - 0.5 * z * z + series


@inline
def _tail_quantile(log_tail: float) -> float:
    """The z ≥ 0 with that `log_normal_tail`, within 4.5e-4 (Hastings)."""
    t = math.sqrt(-2 * log_tail)
    return t - (2.515517 + t * (0.802853 + t * 0.010328)) / (1 + t * (1.432788 + t * (0.189269 + t * 0.001308)))


@inline
def truncated_normal(low: float, high: float, uniform: float) -> tuple[float, float]:
    """A quantile of the standard normal between two finite limits, and the log of its mass there."""
    # Mirrored, so that the interval lies mostly above 0, where tail areas keep their precision.
    sign = -1.0 if low + high < 0 else 1.0
    near, far = min(sign * low, sign * high), max(sign * low, sign * high)
    uniform = uniform if sign > 0 else 1 - uniform
    beyond_near = log_normal_tail(abs(near))
    above_near = beyond_near if near >= 0 else log(1 - exp(beyond_near))
    inside = 1 - exp(log_normal_tail(far) - above_near)
    # The difference of two tails loses a very narrow interval, over which the density is all but constant.
    narrow = (far - near) * (1 + far) < 1e-2
    flat = log(max(far - near, 1e-300)) - 0.125 * (near + far) ** 2 - _LOG_ROOT_TWO_PI
    log_mass = flat if narrow else above_near + log(max(inside, 1e-300))

    above = above_near + log(max(1 - uniform * inside, 1e-300))
    positive = above < -math.log(2)
    size = _tail_quantile(above if positive else log(max(1 - exp(above), 1e-300)))
    z = near + uniform * (far - near) if narrow else min(max(size if positive else -size, near), far)
    return sign * z, log_mass


@inline
def _normal_score(t: float, dof: float) -> float:
    """Wallace's z² = (ν − ½) log(1 + t²/ν), under which a Student-t is very nearly standard normal."""
    size = math.sqrt((dof - 0.5) * max(log(1 + min(t * t, 1e200) / dof), 0.0)) if abs(t) < math.inf else FAR_TAIL
    return size if t > 0 else -size


@inline
def truncated_t(low: float, high: float, dof: float, uniform: float) -> tuple[float, float]:
    """A draw of a Student-t between two limits, and a log weight whose mean over draws is the mass there.

    The draw is made on the normal score, and the weight makes up for that approximation. It still lacks
    `score_constant(dof)`.
    """
    z, log_mass = truncated_normal(_normal_score(low, dof), _normal_score(high, dof), uniform)
    y = min(max(z * z / (dof - 0.5), 1e-14), 400.0)
    growth = y * (1 + y * (0.5 + y / 6)) if y < 1e-3 else exp(y) - 1
    size = math.sqrt(dof * growth)
    return (size if z > 0 else -size), log_mass + 0.5 * log(y / growth) + 0.25 * y


@step
def score_constant(dof: float) -> float:
    return log_t_constant(dof, 1.0) + _LOG_ROOT_TWO_PI - 0.5 * math.log(dof - 0.5)
