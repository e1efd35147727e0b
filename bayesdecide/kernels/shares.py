"""Draws of the shares of a mixture whose components' likelihoods are given: of classes, or of a stack's members."""

import math

import numpy as np

from ..arrays import Floats
from .compiling import kernel, step
from .elementary import log

_TINY = 1e-300


@kernel
def sample_shares(
    likelihood: Floats,
    counts: Floats,
    prior: Floats,
    log_shares: Floats,
    burn: int,
    out: Floats,
    rng: np.random.Generator,
) -> None:
    """out (table, draw, share) from p(π) ∝ Dirichlet(π | prior) Π_i (Σ_k π_k likelihood[t, k, i])^counts_i.

    The chain starts at `log_shares`, leaves its last state there, and makes `burn` extra sweeps at each table t.
    A move slice-samples how two components divide their joint share. Unlike Gibbs sampling of the labels, that
    does not slow down when they overlap.
    """
    tables, size, n = likelihood.shape
    mixed, shares = np.empty(n), np.empty(size)
    for t in range(tables):
        table = likelihood[t]
        for sweep in range(-burn, out.shape[1]):
            for i in range(n):
                mixed[i] = 0.0
            for k in range(size):
                shares[k] = math.exp(log_shares[k])
                for i in range(n):
                    mixed[i] += shares[k] * table[k, i]
            current = _log_likelihood(mixed, table[0], table[0], 0.0, counts)
            for _ in range(size):
                j, k = _pair(shares, rng)
                if j == k:
                    continue
                total = max(log_shares[j], log_shares[k]) + math.log1p(math.exp(-abs(log_shares[j] - log_shares[k])))
                start = _place(log_shares[j] - total, log_shares[k] - total, prior[j], prior[k])
                level = current + _split(start, prior[j], prior[k])[2] + math.log(1.0 - rng.random())
                low, high = 0.0, 1.0
                for _ in range(100):
                    place = max(low + (high - low) * rng.random(), _TINY)
                    first, second, log_prior = _split(place, prior[j], prior[k])
                    move = math.exp(total + first) - shares[j]
                    proposed = _log_likelihood(mixed, table[j], table[k], move, counts)
                    if proposed + log_prior >= level:
                        log_shares[j], log_shares[k], current = total + first, total + second, proposed
                        shares[j], shares[k] = math.exp(log_shares[j]), math.exp(log_shares[k])
                        for i in range(n):
                            mixed[i] += move * (table[j, i] - table[k, i])
                        break
                    low, high = (place, high) if place < start else (low, place)
            for k in range(size if sweep >= 0 else 0):
                out[t, sweep, k] = shares[k]


@step
def _pair(shares: Floats, rng: np.random.Generator) -> tuple[int, int]:
    """Any two or, half of the time, any one with one chosen by its share. Neither chance changes as they trade."""
    j, k, rest = int(rng.random() * len(shares)), 0, rng.random()
    if rng.random() < 0.5:
        return j, (j + 1 + int(rest * (len(shares) - 1))) % len(shares)
    while k < len(shares) - 1 and rest > shares[k]:
        k, rest = k + 1, rest - shares[k]
    return j, k


@step
def _split(place: float, first: float, second: float) -> tuple[float, float, float]:
    """The logs of two fractions that add up to 1, and their Beta(first, second) log density, at a place in (0, 1).

    Near each end a fraction is a power of the place, so that even a very sparse prior is about flat over the places.
    """
    a, b = min(first, 1.0), min(second, 1.0)
    middle = b / (a + b)
    if place < middle:
        log_first = math.log(place / middle) / a - math.log(2)
        log_second, log_slope = math.log1p(-math.exp(log_first)), log_first - math.log(a * place)
    else:
        log_second = math.log(max(1 - place, _TINY) / (1 - middle)) / b - math.log(2)
        log_first, log_slope = math.log1p(-math.exp(log_second)), log_second - math.log(b * max(1 - place, _TINY))
    return log_first, log_second, (first - 1) * log_first + (second - 1) * log_second + log_slope


@step
def _place(log_first: float, log_second: float, first: float, second: float) -> float:
    """The inverse of `_split`."""
    a, b = min(first, 1.0), min(second, 1.0)
    if log_first < log_second:
        return max(b / (a + b) * math.exp(a * (log_first + math.log(2))), _TINY)
    return 1 - a / (a + b) * math.exp(b * (log_second + math.log(2)))


@step
def _log_likelihood(mixed: Floats, first: Floats, second: Floats, move: float, counts: Floats) -> float:
    """After so much share has gone from the second component to the first."""
    total = 0.0
    for i in range(len(mixed)):
        total += counts[i] * log(max(mixed[i] + move * (first[i] - second[i]), _TINY))
    return total
