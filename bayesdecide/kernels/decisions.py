"""From log joint densities to probabilities, credible limits and actions."""

import math

import numpy as np

from ..arrays import Floats, Ints
from .compiling import kernel, step
from .elementary import exp

_TILE = 256
_BUCKET_BITS = 8


@kernel
def normalise(log_density: Floats, log_prior: Floats, out: Floats) -> None:
    """out (obs, label) ∝ exp(log_density (label, obs) + log_prior). An impossible row gets the prior."""
    n_classes, n = log_density.shape
    peaks, totals, shares = np.empty(_TILE), np.empty(_TILE), np.empty((n_classes, _TILE))
    for start in range(0, n, _TILE):
        size = min(_TILE, n - start)
        for i in range(size):
            peaks[i], totals[i] = -np.inf, 0.0
        for k in range(n_classes):
            source, prior = log_density[k, start : start + size], log_prior[k]
            for i in range(size):
                peaks[i] = max(source[i] + prior, peaks[i])
        for k in range(n_classes):
            source, prior, share = log_density[k, start : start + size], log_prior[k], shares[k]
            for i in range(size):
                impossible = peaks[i] == -np.inf
                share[i] = exp(prior if impossible else min(source[i] - peaks[i] + prior, 700.0))
                totals[i] += share[i]
        for i in range(size):
            totals[i] = 1 / totals[i]
        block = out[start : start + size]
        for k in range(0, n_classes, 2):
            other = min(k + 1, n_classes - 1)
            for i in range(size):
                block[i, k], block[i, other] = shares[k, i] * totals[i], shares[other, i] * totals[i]


@kernel
def first_least(values: Floats, sign: float, position: Ints, least: Floats) -> None:
    """In each row, the first smallest of sign × values and where it stands."""
    for i in range(len(values)):
        best, where = sign * values[i, 0], 0
        for a in range(1, values.shape[1]):
            value = sign * values[i, a]
            where = a if value < best else where
            best = min(best, value)
        position[i], least[i] = where, sign * best


@kernel
def credible_limits(log_joint: Floats, tail: float, limits: Floats) -> None:
    """limits (2, obs, label): quantiles of each draw's probability, weighted by its total joint density.

    log_joint is (obs, label, draw). A radix search finds them, several times faster than a sort.
    """
    n, n_classes, draws = log_joint.shape
    peaks, totals, weights = np.empty(draws), np.empty(draws), np.empty(draws)
    shares = np.empty((n_classes, draws))
    bits = shares.view(np.int64)  # Non-negative floats sort as their bits do.
    keys, kept, limit_bits = np.empty(draws, np.int64), np.empty(draws), limits.view(np.int64)
    first_buckets, buckets = np.empty((1 << _BUCKET_BITS) + 1), np.empty((1 << _BUCKET_BITS) + 1)
    for i in range(n):
        for s in range(draws):
            peaks[s], totals[s] = -1e300, 0.0
        for k in range(n_classes):
            source = log_joint[i, k]
            for s in range(draws):
                peaks[s] = max(source[s], peaks[s])
        for k in range(n_classes):
            source, share = log_joint[i, k], shares[k]
            for s in range(draws):
                share[s] = exp(source[s] - peaks[s])
                totals[s] += share[s]
        highest, mass = -np.inf, 0.0
        for s in range(draws):
            highest = max(highest, peaks[s])
        for s in range(draws):
            weights[s] = exp(peaks[s] - highest) * totals[s]
            mass += weights[s]
        for k in range(n_classes):
            share = shares[k]
            for s in range(draws):
                share[s] /= max(totals[s], 1.0)
            low, shift = _histogram(bits[k], weights, draws, first_buckets)
            for side in range(2):
                target = mass * (1 - tail if side else tail)
                count, target = _narrow(bits[k], weights, draws, low, shift, first_buckets, target, keys, kept)
                while count > 1:
                    inner_low, inner_shift = _histogram(keys, kept, count, buckets)
                    count, target = _narrow(keys, kept, count, inner_low, inner_shift, buckets, target, keys, kept)
                    count = count if inner_shift else 1  # Unshifted, a bucket holds equal keys.
                limit_bits[side, i, k] = keys[0]


@step
def _histogram(keys: Ints, weights: Floats, count: int, buckets: Floats) -> tuple[int, int]:
    """Sum the weights in buckets (key − low) >> shift, and return low and shift."""
    low = high = keys[0]
    for s in range(count):
        low, high = min(low, keys[s]), max(high, keys[s])
    shift = max(0, math.frexp(float(high - low))[1] - (_BUCKET_BITS if count > 64 else 4))
    for b in range(((high - low) >> shift) + 1):
        buckets[b] = 0.0
    for s in range(count):
        buckets[np.uint64((keys[s] - low) >> shift)] += weights[s]
    buckets[((high - low) >> shift) + 1] = -1.0  # Marks the end.
    return low, shift


@step
def _narrow(
    keys: Ints,
    weights: Floats,
    count: int,
    low: int,
    shift: int,
    buckets: Floats,
    target: float,
    kept_keys: Ints,
    kept_weights: Floats,
) -> tuple[int, float]:
    """Keep the bucket in which the cumulative weight reaches `target`. Return its size, and the target in it."""
    b = chosen = kept = 0
    below = cumulative = 0.0
    while buckets[b] >= 0 and (cumulative < target or not cumulative):
        if buckets[b] > 0:
            chosen, below, cumulative = b, cumulative, cumulative + buckets[b]
        b += 1
    start, width = low + (chosen << shift), np.uint64(1 << shift)
    for s in range(count):
        if np.uint64(keys[s] - start) < width:
            kept_keys[kept], kept_weights[kept] = keys[s], weights[s]
            kept += 1
    return kept, target - below


@kernel
def read_levels(log_density: Floats, tops: Floats, reaches: Floats, tables: Floats, out: Floats) -> None:
    """Interpolate each class's table at t = r / (r + reach), r = √(top − log density). Both are (label, obs)."""
    last = tables.shape[1] - 1
    for k in range(len(tables)):
        source, table, chance, top, reach = log_density[k], tables[k], out[k], tops[k], reaches[k]
        for i in range(len(source)):
            chance[i] = last - last * reach / (np.sqrt(max(top - source[i], 0.0)) + reach)
        for i in range(len(source)):
            cell = np.uint64(max(0, min(int(chance[i]), last - 1)))
            low = table[cell]
            chance[i] = low + (chance[i] - cell) * (table[cell + np.uint64(1)] - low)
