"""The likelihood of a few bins of the probabilities, which held-out rows give whether or not the model is right."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from ... import decision
from ...arrays import Floats, Ints
from ...kernels.allocation import sample_with_bins
from ...kernels.threads import stop_if_interrupted
from ...models.predictions import Predictions
from .chain import SharePrior

# A class's bin is halved if it has so many held-out rows. Finer bins covered worse and were no sharper.
_LEAST_TO_HALVE = 40
# Mistakes that were not seen count as so many rows of a class: spread evenly, and where the model expects them.
_EVEN_ROWS, _EXPECTED_ROWS = 1.0, 1.0
# The chain crawls if the new rows outnumber a class's held-out ones by much more than this.
_MOST_RATIO = 3.0
# Steps at the start, between draws, and from a draw that counted the new rows in part to one that counts them all.
_BURN, _STEPS, _REFINING = 200, (2, 8), 4
_WORK = 15_000


@dataclass(frozen=True, eq=False)
class Bins:
    """Each class's shares of the bins are learned from the held-out rows and the new rows together.

    Were they drawn from the held-out rows alone, absent classes would have to make up for every error in them.
    """

    seen: Floats  # Dirichlet counts over (label, bin). The last bin stands for all that hold no new row.
    counts: Floats  # The new rows in each of the others.
    prior: SharePrior

    @classmethod
    def of(cls, held_out: Predictions, density: Floats, prior: SharePrior, shares: Floats) -> Self:
        """A bin is the likeliest class, and whether its lead over the next is above the held-out rows' median.

        Likeliest is under a prior that leans to the rough `shares`, so that absent classes draw few rows away. Leaning
        further would leave them no bins in which to show that they are absent.
        """
        both = np.concatenate([held_out.log_density, density]) + np.log(shares + 1 / len(shares)) / 2
        best, lead = best_and_lead(decision.log_probabilities(both))
        known, bins, n_bins = len(held_out.labels), np.empty(len(best), int), 0
        for k in range(len(shares)):
            own = best[:known] == k
            cuts = [np.median(lead[:known][own])] if len(set(held_out.units[own])) >= _LEAST_TO_HALVE else []
            bins[best == k] = n_bins + np.searchsorted(cuts, lead[best == k])
            n_bins += len(cuts) + 1
        counts, seen = np.bincount(bins[known:], minlength=n_bins), _seen(held_out, bins[:known], n_bins)
        used = counts > 0
        return cls(np.column_stack([seen[:, used], seen[:, ~used].sum(axis=1)]), counts[used].astype(float), prior)

    @property
    def rough_shares(self) -> Floats:
        return self.prior.rough_shares(self._mean.T, self.counts)

    def draws(self, chain: int, count: int, rng: np.random.Generator) -> Floats:
        """Over (draw, label). Many new rows count in part in the chain, and in full in a short run from each draw."""
        seen, table = (np.ascontiguousarray(part[self.prior.allowed]) for part in (self.seen, self._mean))
        ratio = (self.counts.sum() * self.rough_shares / self.seen.sum(axis=1)).max()
        part, draws = min(1.0, _MOST_RATIO / max(ratio, 1.0)), list[Floats]()
        state: tuple[Floats, ...] = (*self.prior.start(), table[None])
        steps = int(np.clip(_WORK / max(seen.size, 1), *_STEPS))

        def advance(state: tuple[Floats, ...], counts: Floats, steps: int) -> tuple[Floats, ...]:
            state = tuple(array.copy() for array in state)
            sample_with_bins(seen, counts, self.prior.concentrations, *state, steps, rng)
            return state

        for _ in range(count):
            stop_if_interrupted()
            state = advance(state, part * self.counts, steps if draws else _BURN)
            draws.append((state if part == 1 else advance(state, self.counts, _REFINING))[1])
        return self.prior.of_all_classes(draws)

    @property
    def _mean(self) -> Floats:
        return self.seen[:, :-1] / self.seen.sum(axis=1, keepdims=True)


def _seen(held_out: Predictions, bins: Ints, n_bins: int) -> Floats:
    """Each class's rows in each bin, scaled down to as many as they are worth if groups share their bins."""
    labels, size = held_out.labels, held_out.log_density.shape[1]
    in_bin = indicators(bins, n_bins)
    counts = (indicators(labels, size).T @ in_bin).toarray()
    totals = counts.sum(axis=1, keepdims=True)
    if held_out.units.max() + 1 < len(labels):
        pairs, units = np.unique(held_out.units * size + labels, return_inverse=True)
        by_unit, own = indicators(units, len(pairs)).T @ in_bin, pairs % size
        rates, rows = counts / totals.clip(1), by_unit.sum(axis=1)
        cross = (by_unit @ rates.T)[np.arange(len(own)), own]
        spread = by_unit.multiply(by_unit).sum(axis=1) - 2 * rows * cross + rows**2 * (rates**2).sum(axis=1)[own]
        # One more unit, whose rows all go together, speaks for a class that shows no spread at all.
        found = np.bincount(own, spread, size) + np.bincount(own, rows**3.0, size) / totals[:, 0].clip(1)
        independent = totals[:, 0] * (1 - (rates**2).sum(axis=1)) + np.bincount(own, rows**2.0, size) / totals[
            :, 0
        ].clip(1)
        counts = counts / np.maximum(found / independent.clip(1e-300), 1)[:, None]
    expected = (in_bin.T @ (decision.probabilities(held_out.log_density) / totals[labels])).T + 1e-12
    return counts + _EVEN_ROWS / n_bins + _EXPECTED_ROWS * expected / expected.sum(axis=1, keepdims=True)


def indicators(codes: Ints, count: int) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)), (len(codes), count))


def best_and_lead(logs: Floats) -> tuple[Ints, Floats]:
    return logs.argmax(axis=1), np.minimum(np.diff(np.sort(logs, axis=1)[:, -2:])[:, 0], 1e300)
