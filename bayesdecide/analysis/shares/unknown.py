"""The share of rows that are unlike every known class: those that are atypical, beyond the usual number."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...decision import log_sum_exp

# Bands of typicality end here. The last band is of ordinary rows, among which no stranger can be told.
LIMITS = np.array([1e-4, 0.01, 0.05, 0.2])
# The strangers under a limit for each row above it. Its log is about uniform, so most of the prior is on next to none.
_ODDS = (1e-6, 1e4)
_GRID, _ZOOMS, _USUAL_DRAWS = 120, 2, 100
# Rows under a limit are left out if strangers make up so much of them, by the lower quartile, and there are so many.
_CROWDED, _LEAST_CROWD = 0.5, 3
# A wider limit must find so many times as much as a narrower one.
_MORE = 1.1
# Typicality's promise holds on average, and for one class or a wrong model only to about this fraction of itself.
_PROMISE_DOUBT = 0.3
# The same for rates measured in folds, whose models are not quite the final one.
_FOLD_DOUBT = 0.15
# The shares are rough, so this much of the variance between the classes' rates adds to the doubt about their mean.
_SHARE_DOUBT = 0.02


class Usual(NamedTuple):
    """How often the known classes' own rows lie under each limit."""

    by_class: Floats  # (label, limit)
    mean: Floats
    variance: Floats

    @classmethod
    def promised(cls, worth: Floats, exact: bool) -> Self:
        """Were typicality uniform in every class. Overlap only makes rows more typical."""
        mean = LIMITS if exact else LIMITS + 0.5 / (worth.sum() + 5)
        variance = 1e-9 * mean**2 if exact else mean / (worth.sum() + 5) + (_PROMISE_DOUBT * mean) ** 2
        return cls(np.tile(mean, (len(worth), 1)), mean, variance)

    @classmethod
    def measured(cls, bands: Ints, labels: Ints, units: Ints, shares: Floats) -> Self:
        """From held-out rows, for a population with roughly these `shares`."""
        worth = (units.max() + 1) / len(units)
        under = np.column_stack([np.bincount(labels, bands <= b, len(shares)) for b in range(len(LIMITS))])
        rows = worth * np.bincount(labels, minlength=len(shares))[:, None] + 2
        rates = (worth * under + LIMITS + 0.5 * shares[:, None]) / rows
        mean = shares @ rates
        between = (shares + 1 / len(shares)) @ (rates - mean) ** 2
        sampling = shares**2 @ (rates * (1 - rates) / rows)
        return cls(rates, mean, sampling + _SHARE_DOUBT * between + (_FOLD_DOUBT * mean) ** 2)


@dataclass(frozen=True, eq=False)
class Strangers:
    share: Floats  # Draws.
    chance: Floats  # For each band, that a row in it is a stranger.
    first_kept: int  # The rows of lower bands are left out.
    kept: Floats  # The share of each class's own rows that is not.
    most: float  # The largest median share under any limit.

    @classmethod
    def among(cls, bands: Ints, usual: Usual, count: int, rng: np.random.Generator) -> Self:
        """Every limit gives a lower bound. A wider one is noisier, and is taken only if it clearly finds more."""
        found = np.bincount(bands, minlength=len(LIMITS) + 1)
        size, odds = usual.mean**2 / usual.variance, usual.mean / (1 - usual.mean)
        known = rng.gamma(size, odds / size, (_USUAL_DRAWS, len(LIMITS))).T
        excess = np.array(
            [
                _excess(own, n, len(bands) - n, count, rng)
                for own, n in zip(known, found.cumsum().tolist(), strict=False)
            ]
        )
        shares, limit = excess / (1 + odds[:, None] + excess), 0
        low, high = np.quantile(shares, [0.25, 0.75], axis=1)
        for wider in range(1, len(LIMITS)):
            limit = wider if low[wider] > max(_MORE * high[limit], LIMITS[wider] / 10) else limit
        crowding = excess[limit] / (excess[limit] + odds[limit])
        crowded = np.quantile(crowding, 0.25) > _CROWDED and found[: limit + 1].sum() >= _LEAST_CROWD

        share, chance = shares[limit], np.zeros(len(found))
        expected = np.diff(usual.mean, prepend=0)[: limit + 1] * len(bands) * (1 - share.mean())
        surplus = (found[: limit + 1] - expected).clip(1e-12)
        chance[: limit + 1] = surplus / surplus.sum() * crowding.mean() * found[: limit + 1].sum()
        kept = 1 - usual.by_class[:, limit] * crowded
        return cls(
            share,
            (chance / found.clip(1)).clip(max=1),
            limit + 1 if crowded else 0,
            kept,
            np.median(shares, axis=1).max(),
        )


def bands_of(typicality: Floats, log_density: Floats, allowed: Bools) -> Ints:
    """By the class that each row is most like. Where there is no typicality, only an impossible row stands out."""
    most = np.where(np.isneginf(log_density), 0, np.nan_to_num(typicality, nan=1.0))[:, allowed].max(axis=1)
    return np.searchsorted(LIMITS, most, side="right")


def _excess(known: Floats, found: int, ordinary: int, count: int, rng: np.random.Generator) -> Floats:
    """Draws of the strangers under a limit for each row above it, given draws of the same for the known classes."""
    low, high = np.log(_ODDS)
    for _ in range(_ZOOMS):
        grid, step = np.linspace(low, high, _GRID, retstep=True)
        odds = known[:, None] + np.exp(grid)
        score = log_sum_exp(found * np.log(odds) - (found + ordinary) * np.log1p(odds), axis=0) - np.logaddexp(0, grid)
        mass = np.exp(score - score.max())
        likely = grid[mass > 1e-6]
        low, high = max(likely[0] - step, low), min(likely[-1] + step, high)
    return np.exp(rng.choice(grid, count, p=mass / mass.sum()) + step * rng.uniform(-0.5, 0.5, count))
