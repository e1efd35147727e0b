"""The posterior of a stack's weights: p(w) ∝ Dirichlet(w) Π_i Σ_m w_m P_im, for held-out P(true class).

On a few rows, the most likely weights would go to one lucky member.
"""

from typing import NamedTuple, Self

import numpy as np

from ..arrays import Floats, Ints
from ..core.sampling import Sampling, Stream
from ..kernels.shares import sample_shares

# A light member is not worth its time, unless it saves so much log loss on the mean row. Few rows cannot show
# which members are idle, so the weight that counts as light rises with the rows, between two limits.
_LEAST_GAIN, _LIGHT_PER_ROW, _LIGHT_LIMITS = 0.002, 1 / 1500, (0.02, 0.1)
# The sweeps that choose members. On a large table, a run has as many as visit so many probabilities.
_CHOOSING_SWEEPS, _FEWEST_SWEEPS, _WORK = 150, 8, 2e7
_LEAST_LOG = -35


class Votes(NamedTuple):
    """What the held-out rows say of the members."""

    chance: Floats  # (member, obs): the probability of the true class.
    worth: Floats  # (obs)
    prior: Floats  # (member)

    @classmethod
    def of(cls, log_probability: Floats, worth: Floats, prior: Floats) -> Self:
        return cls(np.exp(log_probability.clip(_LEAST_LOG)), worth, prior)

    def among(self, rows: Ints) -> Self:
        return self._replace(chance=self.chance[:, rows], worth=self.worth[rows])

    def choose(self) -> Floats:
        """Roughly the mean weights, with 0 for each member that is not worth keeping."""
        if not self.worth.any():
            return np.eye(len(self.prior))[0]
        weights = self.draws(np.arange(len(self.prior)), _CHOOSING_SWEEPS).mean(axis=0)
        light = np.clip(_LIGHT_PER_ROW * self.worth.sum(), *_LIGHT_LIMITS)
        for m in np.argsort(weights)[:-1]:
            if weights[m] < light:
                share = np.minimum(weights[m] * self.chance[m] / (weights @ self.chance), 1 - 1e-15)
                # Over the others, scaled up to take its place.
                if np.log1p(-weights[m]) - np.average(np.log1p(-share), weights=self.worth) < _LEAST_GAIN:
                    weights[m] = 0.0
                    weights /= weights.sum()
        return weights

    def draws(self, members: Ints, count: int) -> Floats:
        """Of these members' weights, over (draw, member). They depend on the table, and not on the user's seed."""
        if len(members) == 1:
            return np.ones((count, 1))
        chance, prior = np.ascontiguousarray(self.chance[members]), self.prior[members]
        weights = prior / prior.sum()
        for _ in range(50):  # EM comes near at little cost.
            weights = weights * (chance @ (self.worth / (weights @ chance))) + prior
            weights /= weights.sum()
        sweeps = int(np.clip(_WORK / max(chance.size, 1), min(_FEWEST_SWEEPS, count), count))
        out, rng = np.empty((1, sweeps, len(members))), Sampling().rng(Stream.WEIGHTS)
        sample_shares(chance[None], np.array(self.worth), prior, np.log(weights), sweeps // 20, out, rng)
        return out[0, np.arange(count) * sweeps // count]
