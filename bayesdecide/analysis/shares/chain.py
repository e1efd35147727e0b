"""The prior of the shares, and their draws under a likelihood that is itself drawn again and again."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...arrays import Bools, Floats
from ...kernels.allocation import redraw_shares
from ...kernels.shares import sample_shares
from ...kernels.threads import map_chunks, stop_if_interrupted

# Sweeps for the shares to settle at the start, and after each new draw of the likelihood.
_FIRST_BURN, _BURN = 50, 6
# A learned concentration α has log α ~ Normal(0, this × log(K / 2)), so that 1 / K is plausible for any K.
_SPREAD = 0.6
_SCORES = np.linspace(-4, 4, 41)
_EM_STEPS, _EM_TOLERANCE, _EM_ROWS = 200, 1e-4, 2000


class Table(NamedTuple):
    """One draw of the likelihood. A cell is a row, or several that are alike."""

    likelihood: Floats  # (label, cell)
    counts: Floats


@dataclass(frozen=True, eq=False)
class SharePrior:
    """Dirichlet(α weights), where α is 1 unless it is learned."""

    weights: Floats
    learned: bool

    @cached_property
    def allowed(self) -> Bools:
        return self.weights > 0

    @cached_property
    def concentrations(self) -> Floats:
        """The values that α may take, and their log chances."""
        scores = _SCORES[: None if self.learned else 0]
        return np.stack([np.exp(_SPREAD * np.log(len(self.weights) / 2) * scores), -(scores**2) / 2])

    def start(self) -> tuple[Floats, Floats]:
        """The state of a chain: the allowed classes' counts in the Dirichlet, and their log shares."""
        counts = self.weights[self.allowed]
        return counts, np.full(len(counts), -np.log(len(counts)))

    def of_all_classes(self, log_shares: list[Floats]) -> Floats:
        shares = np.zeros((len(log_shares), len(self.weights)))
        shares[:, self.allowed] = np.exp(log_shares)
        return shares

    def draws(self, tables: Iterable[Table], repeats: int, rng: np.random.Generator) -> Floats:
        """Over (draw, label): `repeats` for each table. The shares do not feed back into the tables."""
        (prior, state), draws = self.start(), list[Floats]()
        unused = np.empty((1, 0, len(state)))
        for likelihood, counts in tables:
            stop_if_interrupted()
            table = np.ascontiguousarray(likelihood[None, self.allowed])
            members = np.empty(table.shape[1:])
            for sweep in range(-_BURN if draws else -_FIRST_BURN, repeats):
                if self.learned:
                    redraw_shares(table[0], counts, self.concentrations, prior, state, members, rng)
                sample_shares(table, counts, prior, state, int(len(state) > 1), unused, rng)
                if sweep >= 0:
                    draws.append(state.copy())
        return self.of_all_classes(draws)

    def rough_shares(self, likelihood: Floats, counts: Floats | None = None) -> Floats:
        """By EM, from a likelihood over (cell, label)."""
        if counts is None:
            likelihood = likelihood[:: 1 + len(likelihood) // _EM_ROWS]
            counts = np.ones(len(likelihood))
        shares = self.allowed / self.allowed.sum()
        for _ in range(_EM_STEPS):
            before = shares
            shares = shares * ((counts / (likelihood @ shares).clip(1e-300)) @ likelihood) + self.allowed / len(shares)
            shares /= shares.sum()
            if np.abs(shares - before).max() < _EM_TOLERANCE:
                break
        return shares


def case_probabilities(likelihood: Floats, shares: Floats) -> Floats:
    """The mean over draws of π_k p(x | k) / Σ_j π_j p(x | j)."""
    shares = np.where(shares.any(axis=0), shares.clip(1e-150), 0.0)

    def average(at: slice) -> Floats:
        return likelihood[at] * (1 / (likelihood[at] @ shares.T) @ shares) / len(shares)

    return np.concatenate(map_chunks(average, len(likelihood), len(shares)))
