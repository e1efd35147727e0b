"""Student-t distributions: their constant and tails, and the one that is a component's predictive."""

import numpy as np
from scipy.special import digamma, gammaln, log_ndtr, stdtr, zeta

from ...arrays import Floats, Ints

_NODES = np.linspace(-10, 4, 29)


def log_t_constant(dof: Floats, d: Floats | Ints | int) -> Floats:
    """The logarithm of what normalises (1 + |x|²)^(−(dof + d)/2) in d dimensions."""
    return gammaln((dof + d) / 2) - gammaln(dof / 2) - d / 2 * np.log(np.pi)


def log_t_mass(low: Floats, high: Floats, dof: Floats) -> Floats:
    """log P(low < T < high) for a standard Student-t, or a normal where dof is infinite. It is always finite."""
    mirrored = high > -low  # Areas keep their precision in the lower tail.
    low, high = np.where(mirrored, -high, low), np.where(mirrored, -low, high)
    if np.isinf(dof).all():
        below, whole = log_ndtr(low), log_ndtr(high)
    else:
        below, whole = (np.log(stdtr(dof, limit).clip(1e-300)) for limit in (low, high))
    return whole + np.log((-np.expm1(below - whole)).clip(1e-300))


def predictive_t(dof: Floats, kappa: Floats, df: Floats) -> tuple[Floats, Floats]:
    """(ν, spread) such that the predictive is ∝ (1 + spread δ²)^(−(ν + d)/2), where δ² is measured by Ψ.

    A new row is Gaussian with covariance V Ψ, where V = (1/u + 1/κ) / χ²(dof) and u is its tail weight. With
    u = 1 that is a Student-t. With u ~ Gamma(df/2, df/2) it is replaced by the t whose V has the same mean and
    variance on the log scale.
    """
    if np.isinf(df).all():
        return dof, kappa / (kappa + 1)
    half = df[..., None] / 2
    log_u = digamma(half) - np.log(half) + _NODES * np.sqrt(zeta(2, half))
    mass = np.exp(half * (log_u - np.expm1(log_u)))
    mass /= mass.sum(axis=-1, keepdims=True)
    log_v = np.log(np.exp(-log_u) + 1 / kappa[..., None])
    mean = (mass * log_v).sum(axis=-1)
    variance = (mass * (log_v - mean[..., None]) ** 2).sum(axis=-1) + zeta(2, dof / 2)
    matched = 0.5 + 1 / variance
    for _ in range(2):  # Newton's method on 1 / trigamma, whose slope is near 1.
        matched += 1 / variance - 1 / zeta(2, matched)
    return 2 * matched, np.exp(digamma(dof / 2) - digamma(matched) - mean)


def surprise_moments(dof: Floats, d: Floats | int) -> tuple[Floats, Floats]:
    """The mean and variance of log p(mode) − log p(X) for a Student-t X in d dimensions."""
    half = np.minimum(dof, 1e6) / 2
    power = half + d / 2
    return power * (digamma(power) - digamma(half)), power**2 * (zeta(2, half) - zeta(2, power))
