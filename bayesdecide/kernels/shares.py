"""Draws of the class shares in a sample whose likelihood in each class is given."""

import math

import numpy as np

from ..arrays import Floats
from .compiling import kernel, step
from .elementary import log

_TINY = 1e-300


@kernel
def sample_shares(
    likelihood: Floats, counts: Floats, prior: Floats, shares: Floats, burn: int, out: Floats, rng: np.random.Generator
) -> None:
    """out (table, draw, label) from p(π) ∝ Dirichlet(π | prior) Π_i (Σ_k π_k likelihood[t, k, i])^counts_i.

    The chain starts at `shares`, leaves its last state there, and makes `burn` extra sweeps at each table t.
    A move slice-samples how two classes divide their joint share. Unlike Gibbs sampling of the labels, that
    does not slow down when the classes overlap.
    """
    tables, n_classes, n = likelihood.shape
    mixed = np.empty(n)
    for t in range(tables):
        table = likelihood[t]
        for sweep in range(-burn, out.shape[1]):
            mixed[:] = 0.0
            for k in range(n_classes):
                for i in range(n):
                    mixed[i] += shares[k] * table[k, i]
            current = _log_likelihood(mixed, table[0], table[0], 0.0, counts)
            for j in range(n_classes):
                k = (j + 1 + int(rng.random() * (n_classes - 1))) % n_classes
                level = current + math.log(1.0 - rng.random())
                low, high = -shares[j], shares[k]
                for _ in range(100):
                    move = low + (high - low) * rng.random()
                    first, second = shares[j] + move, shares[k] - move
                    if first > 0 and second > 0:
                        proposed = _log_likelihood(mixed, table[j], table[k], move, counts)
                        gain = (prior[j] - 1) * math.log(first / shares[j])
                        gain += (prior[k] - 1) * math.log(second / shares[k])
                        if proposed + gain >= level:
                            shares[j], shares[k], current = first, second, proposed
                            for i in range(n):
                                mixed[i] += move * (table[j, i] - table[k, i])
                            break
                    low, high = (move, high) if move < 0 else (low, move)
            if sweep >= 0:
                for k in range(n_classes):
                    out[t, sweep, k] = shares[k]


@step
def _log_likelihood(mixed: Floats, first: Floats, second: Floats, move: float, counts: Floats) -> float:
    """After so much share has gone from the second class to the first."""
    total = 0.0
    for i in range(len(mixed)):
        total += counts[i] * log(max(mixed[i] + move * (first[i] - second[i]), _TINY))
    return total
