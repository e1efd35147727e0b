"""Held-out rows speak for new ones only if both miss the same cells as often. So each side takes the other's gaps."""

from typing import NamedTuple

import numpy as np

from ...arrays import Bools, Floats
from ...inputs.rows import Rows
from ...inputs.sample import Sample
from ...models.model import Model

# A column's share of gaps differs if it does so by this many standard errors.
_STANDARD_ERRORS = 2.0
# Gaps with less effect than this on the probabilities are not worth the refits.
_LEAST_EFFECT = 0.005
_TRIAL_ROWS, _SIMULATED_ROWS = 500, 2000


class Gaps(NamedTuple):
    """The cells to show on each side, over (obs, feature). None shows all."""

    held_out: Bools | None = None
    new: Bools | None = None


def matching_gaps(model: Model, sample: Sample, rows: Rows, shares: Floats, rng: np.random.Generator) -> Gaps:
    """For the labelled `sample` and the new `rows`, whose class `shares` are roughly known."""
    old, new = ~sample.rows.measured, ~rows.measured
    weights = shares[sample.labels] / sample.counts[sample.labels]
    if not (len(rows) and weights.any() and (old.any() or new.any())):
        return Gaps()
    # Where gaps depend on the class, other shares alone bring more or fewer of them.
    weights /= weights.sum()
    expected, found = (weights @ old).clip(0, 1), new.mean(axis=0)
    variance = expected * (1 - expected) * (weights @ weights + 1 / len(rows))
    differs = np.abs(found - expected) > _STANDARD_ERRORS * np.sqrt(variance) + 1e-9

    def shown(side: Rows, donors: Bools, own: Floats, other: Floats) -> Bools | None:
        """A donor's gaps, each as often as brings its column up to the other side's share."""
        chance = differs * (other - own) / (other * (1 - own)).clip(1e-12)
        mask = ~(donors & (rng.random((len(side), 1)) < chance))
        return mask if not mask.all() and _effect(model, side, mask, rng) > _LEAST_EFFECT else None

    return Gaps(
        shown(sample.rows, new[rng.integers(len(rows), size=len(sample))], expected, found),
        shown(rows, old[rng.choice(len(sample), len(rows), p=weights)], found, expected),
    )


def simulated_sample(model: Model, rng: np.random.Generator) -> Sample:
    """In place of training rows that are gone, with their share of gaps."""
    labels = np.arange(max(_SIMULATED_ROWS, len(model.classes))) % len(model.classes)
    rows = Rows(model.fit.simulate(labels, rng))
    if model.census.gaps is not None:
        rows = rows.showing(rng.random(rows.values.shape) >= model.census.gaps[labels])
    return Sample(rows, labels, model.schema.columns, tuple(model.classes))


def _effect(model: Model, rows: Rows, shown: Bools, rng: np.random.Generator) -> float:
    """The mean fall in the probability of a row's class, were that class drawn by its probabilities before."""
    changed = ~shown.all(axis=1)
    at, prior = rng.permutation(np.flatnonzero(changed))[:_TRIAL_ROWS], model.class_prior("uniform")
    before, after = (model.probabilities(part, prior) for part in (rows[at], rows[at].showing(shown[at])))
    return float(changed.mean() * (before * (before - after)).sum(axis=1).mean())
