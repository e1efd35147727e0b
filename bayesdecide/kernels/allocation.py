"""Gibbs steps for class shares, which first allocate the rows to classes. Rows that are alike share a cell."""

import math

import numpy as np

from ..arrays import Floats
from .compiling import kernel, step
from .shares import sample_shares

_TINY = 1e-300


@kernel
def redraw_shares(
    table: Floats,
    counts: Floats,
    concentrations: Floats,
    prior: Floats,
    log_shares: Floats,
    members: Floats,
    rng: np.random.Generator,
) -> None:
    """Draws `members` (label, cell), then the `prior`, then `log_shares`, given a likelihood over (label, cell).

    `concentrations` (2, value) are the values that the prior's one count may take, and their log chances. With none,
    the prior stays as it is.
    """
    size, cells = table.shape
    shares, totals = np.empty(size), np.zeros(size)
    for k in range(size):
        shares[k] = math.exp(log_shares[k])
    for i in range(cells):
        left, mass = math.ceil(counts[i]), 0.0
        worth = counts[i] / max(left, 1)
        for k in range(size):
            mass += shares[k] * table[k, i] + _TINY
        for k in range(size):
            own, taken = shares[k] * table[k, i] + _TINY, 0
            if left > 0:
                chance = 1.0 if own >= mass or k == size - 1 else own / mass
                taken = int(rng.random() < chance) if left == 1 else rng.binomial(left, chance)
            members[k, i], left, mass = taken * worth, left - taken, mass - own
            totals[k] += members[k, i]
    if concentrations.shape[1]:
        count = _concentration(totals, concentrations, rng)
        for k in range(size):
            prior[k] = count
    top, total = -math.inf, 0.0
    for k in range(size):  # Gamma(a) is Gamma(a + 1) U^(1 / a), whose log cannot underflow.
        shape = prior[k] + totals[k]
        log_shares[k] = math.log(rng.standard_gamma(shape + 1)) + math.log(1 - rng.random()) / shape
        top = max(top, log_shares[k])
    for k in range(size):
        total += math.exp(log_shares[k] - top)
    for k in range(size):
        log_shares[k] -= top + math.log(total)


@kernel
def sample_with_bins(
    seen: Floats,
    counts: Floats,
    concentrations: Floats,
    prior: Floats,
    log_shares: Floats,
    table: Floats,
    steps: int,
    rng: np.random.Generator,
) -> None:
    """Advances the shares together with `table` (1, label, bin), each class's shares of the bins.

    Those have a Dirichlet posterior, with the counts `seen` (label, bin + 1) and those of the rows allocated.
    The extra bin holds no new row.
    """
    _, size, bins = table.shape
    members, unused = np.empty((size, bins)), np.empty((1, 0, size))
    for _ in range(steps):
        redraw_shares(table[0], counts, concentrations, prior, log_shares, members, rng)
        for k in range(size):
            total = rng.standard_gamma(seen[k, bins]) + _TINY
            for i in range(bins):
                table[0, k, i] = rng.standard_gamma(seen[k, i] + members[k, i])
                total += table[0, k, i]
            for i in range(bins):
                table[0, k, i] /= total
        sample_shares(table, counts, prior, log_shares, int(size > 1), unused, rng)


@step
def _concentration(totals: Floats, concentrations: Floats, rng: np.random.Generator) -> float:
    """Given the classes' numbers of rows, with the shares integrated out."""
    rows, best, chosen = 0.0, -math.inf, 1.0
    for total in totals:
        rows += total
    for at in range(concentrations.shape[1]):
        count, score = concentrations[0, at], concentrations[1, at] - math.log(_TINY - math.log(1 - rng.random()))
        score += math.lgamma(len(totals) * count) - math.lgamma(len(totals) * count + rows)
        empty = math.lgamma(count)
        for total in totals:
            score += math.lgamma(count + total) - empty if total > 0 else 0.0
        if score > best:
            best, chosen = score, count
    return chosen
