"""From log joint densities to probabilities, credible limits and actions."""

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
        block = out[start : start + size]
        for k in range(n_classes):
            share = shares[k]
            for i in range(size):
                share[i] /= totals[i]
            for i in range(size):
                block[i, k] = share[i]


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

    log_joint is (obs, label, draw).
    """
    n, n_classes, draws = log_joint.shape
    peaks, totals, weights = np.empty(draws), np.empty(draws), np.empty(draws)
    shares = np.empty((n_classes, draws))
    bits = shares.view(np.int64)  # Non-negative floats sort as their bits do.
    kept_keys, kept_weights = np.empty(draws, np.int64), np.empty(draws)
    buckets, limit_bits = np.empty(1 << _BUCKET_BITS), limits.view(np.int64)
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
            for side in range(2):
                target = mass * (1 - tail if side else tail)
                limit_bits[side, i, k] = _quantile(bits[k], weights, target, kept_keys, kept_weights, buckets)


@step
def _quantile(
    keys: Ints, weights: Floats, target: float, kept_keys: Ints, kept_weights: Floats, buckets: Floats
) -> int:
    """The least key at which the cumulative weight reaches `target`: a radix search, with no sort."""
    count = len(keys)
    while True:
        low = high = keys[0]
        for s in range(count):
            low, high = min(low, keys[s]), max(high, keys[s])
        if low == high:
            return low
        shift = 0
        while (high - low) >> shift >= len(buckets):
            shift += 1
        for b in range(len(buckets)):
            buckets[b] = 0.0
        for s in range(count):
            buckets[np.uint64((keys[s] - low) >> shift)] += weights[s]
        chosen, below, cumulative = 0, 0.0, 0.0
        for b in range(len(buckets)):
            if buckets[b] > 0:
                chosen, below = b, cumulative
                cumulative += buckets[b]
                if cumulative >= target:
                    break
        target -= below
        kept = 0
        for s in range(count):
            if (keys[s] - low) >> shift == chosen:
                kept_keys[kept], kept_weights[kept] = keys[s], weights[s]
                kept += 1
        keys, weights, count = kept_keys, kept_weights, kept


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
