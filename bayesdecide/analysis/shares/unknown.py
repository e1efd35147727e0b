"""The share of rows that are unlike every known class: those that are atypical, beyond the usual number."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...decision import log_sum_exp

# Bands of typicality end here. The last band is of ordinary rows, among which no stranger can be told.
LIMITS = np.array([1e-4, 0.01, 0.05])
_PROMISED = np.diff([0, *LIMITS, 1])
# The strangers in a band for each ordinary row. Its log is about uniform, so most of the prior is on next to none.
_ODDS = (1e-10, 1e4)
_GRID, _ZOOMS, _USUAL_DRAWS = 120, 2, 100
# A class's own share of a band is known no better than so many rows in it would show, unless it was measured.
_MOST_PROMISED_ROWS = 4.0
_PRIOR_ROWS = 0.5
# A band is crowded if, with this probability, strangers make up at least so much of it.
SURE, _CROWDED = 0.9, 0.2
# The shares are rough, so this much of the variance between the classes' rates adds to the doubt about their mean.
_SHARE_DOUBT = 0.02


@dataclass(frozen=True, eq=False)
class Strangers:
    share: Floats  # Draws.
    chance: Floats  # For each band, that a row in it is a stranger.
    crowded: Bools  # The bands that surely hold strangers. Their rows are left out.
    kept: Floats  # The share of each class's own rows that is not.

    @classmethod
    def among(cls, bands: Ints, usual: Floats, shares: Floats, count: int, rng: np.random.Generator) -> Self:
        """`usual` are the Dirichlet counts of each class's bands, and `shares` roughly the classes' own."""
        found, rates = np.bincount(bands, minlength=len(_PROMISED)), usual / usual.sum(axis=1, keepdims=True)
        mean = shares @ rates
        variance = shares**2 @ (rates * (1 - rates) / usual.sum(axis=1, keepdims=True))
        variance += _SHARE_DOUBT * (shares + 1 / len(shares)) @ (rates - mean) ** 2
        size = (mean**2 / variance.clip(1e-300))[:-1]
        known = rng.gamma(size, mean[:-1] / mean[-1] / size, (_USUAL_DRAWS, len(size)))
        odds = np.column_stack([_excess(own, found[band], found[-1], count, rng) for band, own in enumerate(known.T)])
        usually = mean[:-1] / mean[-1]
        chance = odds / (odds + usually)
        crowded = np.append(np.quantile(chance, 1 - SURE, axis=0) > _CROWDED, False)
        total = odds.sum(axis=1)
        share = total / (1 + usually.sum() + total)
        return cls(share, np.append(chance.mean(axis=0), 0), crowded, rates @ ~crowded)


def bands_of(typicality: Floats, log_density: Floats, allowed: Bools) -> Ints:
    """By the class that each row is most like. Where there is no typicality, only an impossible row stands out."""
    most = np.where(np.isneginf(log_density), 0, np.nan_to_num(typicality, nan=1.0))[:, allowed].max(axis=1)
    return np.searchsorted(LIMITS, most, side="right")


def promised_bands(worth: Floats, exact: bool) -> Floats:
    """Dirichlet counts over (label, band), were typicality uniform in every class. Overlap only makes it higher."""
    rows = np.full(len(worth), 1e9) if exact else (worth + 1).clip(max=_MOST_PROMISED_ROWS / _PROMISED[-2])
    return rows[:, None] * _PROMISED + (0 if exact else _PRIOR_ROWS / len(worth) / len(LIMITS))


def measured_bands(strangers_under: Callable[[float], Bools], labels: Ints, units: Ints, n_classes: int) -> Floats:
    """The same from held-out rows, for a model whose typicality may promise too much."""
    bands = np.sum([~strangers_under(float(limit)) for limit in LIMITS], axis=0)
    counts = np.zeros((n_classes, len(_PROMISED)))
    np.add.at(counts, (labels, bands), (units.max() + 1) / len(units))
    return counts + _PROMISED + _PRIOR_ROWS / len(LIMITS)


def _excess(known: Floats, found: int, ordinary: int, count: int, rng: np.random.Generator) -> Floats:
    """Draws of a band's strangers for each ordinary row, given draws of the known classes' rows in it."""
    low, high = np.log(_ODDS)
    for _ in range(_ZOOMS):
        grid, step = np.linspace(low, high, _GRID, retstep=True)
        odds = known[:, None] + np.exp(grid)
        score = log_sum_exp(found * np.log(odds) - (found + ordinary) * np.log1p(odds), axis=0) - np.logaddexp(0, grid)
        mass = np.exp(score - score.max())
        likely = grid[mass > 1e-6]
        low, high = max(likely[0] - step, low), min(likely[-1] + step, high)
    return np.exp(rng.choice(grid, count, p=mass / mass.sum()) + step * rng.uniform(-0.5, 0.5, count))
