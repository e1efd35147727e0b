"""exp and log as polynomials, good to about 1e-14. They vectorise, where calls to the C library do not."""

import math

import numpy as np

from .compiling import inline

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_ROUNDER = 1.5 * 2.0**52  # Adding it leaves the nearest integer in the low bits.
_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(11, -1, -1))
_ATANH_SERIES = tuple(2 / n for n in range(15, 0, -2))
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))


@inline
def _cubic(c: tuple[float, ...], x: float) -> float:
    """Series are summed four terms at a time (Estrin's scheme), since one long chain would stall the processor."""
    return (c[0] * x + c[1]) * (x * x) + (c[2] * x + c[3])


@inline
def exp(x: float) -> float:
    """e**x for x up to 709. It is 0 below −708, −inf included, and NaN for NaN."""
    shifted = np.float64(x * (1 / math.log(2)) + _ROUNDER)
    power = shifted - _ROUNDER
    remainder = x - power * _LN2_HIGH - power * _LN2_LOW
    fourth = (remainder * remainder) * (remainder * remainder)
    series = _cubic(_EXP_SERIES[:4], remainder) * fourth + _cubic(_EXP_SERIES[4:8], remainder)
    series = series * fourth + _cubic(_EXP_SERIES[8:], remainder)
    scale = np.int64((shifted.view(np.int64) + 1023) << 52).view(np.float64)
    return 0.0 if x < -708.0 else series * scale


@inline
def log(x: float) -> float:
    """ln x for a positive, finite x that is not subnormal."""
    bits = np.float64(x).view(np.int64)
    power = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (power << 52)).view(np.float64)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    square = ratio * ratio
    fourth = (square * square) * (square * square)
    series = _cubic(_ATANH_SERIES[:4], square) * fourth + _cubic(_ATANH_SERIES[4:], square)
    return ratio * series + (np.int64(power + _ROUNDER_BITS).view(np.float64) - _ROUNDER) * math.log(2)
