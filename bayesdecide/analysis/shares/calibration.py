"""The model's likelihood, recalibrated on held-out rows. It suits many classes, and carries over to rows with gaps.

The log likelihood of class k is b_k − f(d_k), where d_k is how far its log density falls below the best class's, and
f tempers an overconfident model. With the held-out rows weighted to the shares in hand, the offsets b make each class's
mean probability equal its share. That is the equation that the new rows' shares solve, so even a wrong model leaves it
unbiased.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ... import decision
from ...arrays import Floats, Ints
from ...models.predictions import Predictions
from .bins import best_and_lead, indicators
from .chain import SharePrior, Table

# f is a line up to this drop, plus a logarithm, under which an overconfident model's large drops count for little.
_LARGEST_DROP = 30.0
# Their slopes in the model as it is.
_SLOPES = np.array([1.0, 0.0])
# What the offsets' standard deviation may be. The held-out rows choose, so a sound model is left nearly as it is.
_OFFSET_SDS = np.geomspace(0.05, 2, 9)
# This much of the held-out rows' weight is spread evenly, so that a class that seems absent is calibrated too.
_EVEN = 0.1
_NEWTON_STEPS, _TOLERANCE = 50, 1e-4
# Rounds of fitting and of finding the shares anew, and the draws of the shares for each one of the offsets.
_ROUNDS, _REPEATS = 2, 6
# Past this many entries in a table, rows that are alike stand for each other. Each class keeps at least some.
_TABLE_SIZE, _LEAST_ROWS = 40_000, 30
_MOST_HELD_OUT = 2_000_000


@dataclass(frozen=True, eq=False)
class Calibration:
    offsets: Floats
    root: Floats  # Of their covariance.
    tempered: Floats  # −f(d) of the new rows, in order of likeliest class and then of its lead.
    sizes: Ints  # How many have each likeliest class.
    prior: SharePrior

    @classmethod
    def of(cls, held_out: Predictions, density: Floats, prior: SharePrior, shares: Floats) -> Self:
        at = np.argsort(held_out.labels, kind="stable")[:: 1 + held_out.log_density.size // _MOST_HELD_OUT]
        features, labels = _features(held_out.log_density[at]), held_out.labels[at]
        slopes = _slopes(features, labels)
        known, new = (np.tensordot(slopes, own, axes=1) for own in (features, _features(density)))
        for _ in range(_ROUNDS):
            offsets, covariance = _offsets(
                known, labels, held_out.units[at], (1 - _EVEN) * shares + _EVEN / len(shares)
            )
            shares = prior.rough_shares(decision.probabilities(new + offsets))
        best, lead = best_and_lead(new + offsets + np.log(shares + 1 / len(shares)))
        sizes = np.bincount(best, minlength=len(shares))
        return cls(offsets, np.linalg.cholesky(covariance), new[np.lexsort((lead, best))], sizes, prior)

    def draws(self, chain: int, count: int, rng: np.random.Generator) -> Floats:
        return self.prior.draws((self._table(rng) for _ in range(0, count, _REPEATS)), _REPEATS, rng)[:count]

    def _table(self, rng: np.random.Generator) -> Table:
        at, counts = self._representatives(rng)
        offsets = self.offsets + self.root @ rng.standard_normal(len(self.offsets))
        return Table(decision.probabilities(self.tempered[at] + offsets).T, counts)

    def _representatives(self, rng: np.random.Generator) -> tuple[Ints, Floats]:
        """One row from each run of neighbours, and the runs' lengths."""
        step = max(1.0, self.tempered.size / _TABLE_SIZE)
        runs = np.minimum(self.sizes, np.maximum(self.sizes // step, _LEAST_ROWS)).astype(int)
        own = np.repeat(np.arange(len(runs)), runs)
        place = np.arange(len(own)) - (runs.cumsum() - runs)[own]
        starts = (self.sizes.cumsum() - self.sizes)[own] + place * self.sizes[own] // runs[own]
        lengths = np.diff(starts, append=len(self.tempered))
        return starts + rng.integers(lengths), lengths.astype(np.float64)


class _Regression(NamedTuple):
    """A logistic regression at its mode. The parameters are the slopes, then the classes' offsets."""

    mode: Floats
    gradients: Floats  # Of each row's weighted log likelihood.
    curvature: Floats  # Of their sum.
    weights: Floats  # Of a row of each class.

    @classmethod
    def fit(cls, features: Floats, base: Floats, labels: Ints, shares: Floats) -> Self:
        """With rows weighted to the `shares`, a fixed `base` in the logits, and a standard normal prior."""
        size, count, own = len(shares), len(features), (np.arange(len(labels)), labels)
        counts = np.bincount(labels, minlength=size)
        by_class = np.where(counts, shares, 0) / counts.clip(1)
        by_class *= counts @ by_class / (counts @ by_class**2)
        weights, base = by_class[labels], base + np.log(np.where(counts, shares, 1e-300))

        def log_chance(at: Floats) -> Floats:
            return decision.log_probabilities(np.tensordot(at[:count], features, axes=1) + at[count:] + base)

        def loss(at: Floats) -> float:
            return float(at @ at / 2 - weights @ log_chance(at)[own])

        mode = np.zeros(count + size)
        for _ in range(_NEWTON_STEPS):
            chance = np.exp(log_chance(mode))
            centred, weighted = features - (features * chance).sum(axis=2, keepdims=True), weights[:, None] * chance
            gradients = np.column_stack([centred[:, *own].T, (labels[:, None] == np.arange(size)) - chance])
            gradients *= weights[:, None]
            across, slopes = (centred * weighted).sum(axis=1), np.tensordot(centred * weighted, centred, ([1, 2],) * 2)
            curvature = np.block([[slopes, across], [across.T, np.diag(weighted.sum(axis=0)) - weighted.T @ chance]])
            step = np.linalg.solve(curvature + np.eye(len(mode)), ascent := gradients.sum(axis=0) - mode)
            if step @ ascent < _TOLERANCE:
                break
            before = loss(mode)
            while loss(mode + step) > before:
                step /= 2
            mode = mode + step
        return cls(mode, gradients, curvature, by_class)


def _features(log_density: Floats) -> Floats:
    """The two terms of −f, over (term, obs, label)."""
    logs = decision.log_probabilities(log_density)
    drop = (logs.max(axis=1, keepdims=True) - logs).clip(max=1e6)
    return -np.stack([drop.clip(max=_LARGEST_DROP), np.log1p(drop)])


def _slopes(features: Floats, labels: Ints) -> Floats:
    """From all classes alike. Neither may be negative, or a larger drop could count for less."""
    even = np.full(features.shape[2], 1 / features.shape[2])
    free = np.ones(len(_SLOPES), bool)
    while True:
        start = _SLOPES * free
        slopes = start.copy()
        slopes[free] += _Regression.fit(features[free], np.tensordot(start, features, 1), labels, even).mode[
            : free.sum()
        ]
        if (slopes >= 0).all():
            return slopes
        free[slopes.argmin()] = False


def _offsets(tempered: Floats, labels: Ints, units: Ints, shares: Floats) -> tuple[Floats, Floats]:
    """Their posterior mean and covariance, from the gradient at 0: it is curvature × offsets, plus noise."""
    size = len(shares)
    mode, gradients, curvature, weights = _Regression.fit(np.empty((0, *tempered.shape)), tempered, labels, shares)
    # The classes' sizes were fixed, a unit's rows go together, and each class may have a mistake that was not seen.
    means = indicators(labels, size).T @ gradients / np.bincount(labels, minlength=size).clip(1)[:, None]
    by_unit = indicators(units, units.max() + 1).T @ (gradients - means[labels])
    noise = by_unit.T @ by_unit + np.diag(weights**2 / 4 + 1e-9)
    at_zero, signal = gradients.sum(axis=0) + curvature @ mode, curvature @ curvature

    def log_evidence(sd: float) -> float:
        total = sd**2 * signal + noise
        return -float(at_zero @ np.linalg.solve(total, at_zero) + np.linalg.slogdet(total)[1]) / 2

    variance = decision.probabilities([log_evidence(sd) for sd in _OFFSET_SDS])[0] @ _OFFSET_SDS**2
    gain = np.linalg.solve(noise, curvature).T
    covariance = np.linalg.inv(gain @ curvature + np.eye(size) / variance)
    return covariance @ gain @ at_zero, (covariance + covariance.T) / 2
