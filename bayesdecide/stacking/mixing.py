"""What a stack predicts: P(k | x) = Σ_m w_m P_m(k | x, D)."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..arrays import Floats, Ints
from ..core.family import Family
from ..core.posterior import Posterior
from ..core.predictor import Predictor, Scores
from ..core.treatment import Treatment
from ..decision import log_sum_exp
from ..inputs.rows import Rows
from ..records import saved


@saved("member", "name weight family fit")
@dataclass(frozen=True, eq=False)
class Member:
    name: str
    weight: float
    family: Family
    fit: Posterior


@saved("mix", "sampling n_classes members log_prior ranks draws_per_interval")
@dataclass(frozen=True, eq=False)
class Mix(Predictor):
    """Its log density is log P(k | x) + log q(x) − log π_k, where q mixes the members' p(x).

    So under the inferred prior π the Bayes rule gives the stacked probabilities, and another prior multiplies
    them by its ratio to π.
    """

    members: tuple[Member, ...]  # Heaviest first.
    log_prior: Floats
    ranks: Floats  # The held-out rows' mixed typicalities in their own class, sorted.
    draws_per_interval: int | None = None  # None is all of them.

    @property
    def interval_draws(self) -> int:
        return self.draws_per_interval or self.sampling.total

    @property
    def width(self) -> int:
        return max(member.fit.width for member in self.members) + 4 * len(self.members) * self.n_classes

    def log_density(self, rows: Rows) -> Floats:
        return self._mix(self._densities(rows))

    def score(self, rows: Rows) -> Scores:
        """The members' weighted typicality, ranked among held-out rows, and falling to 0 below the least."""
        densities, typical = map(np.stack, zip(*(member.fit.score(rows) for member in self.members), strict=True))
        mixed = np.tensordot(self.weights, typical, axes=1)
        if len(self.ranks):
            values, counts = np.unique(self.ranks[self.ranks > 0], return_counts=True)
            shares = (counts.cumsum() + (self.ranks <= 0).sum()) / (len(self.ranks) + 1)
            inside = values < 1
            mixed = np.interp(mixed, np.r_[0, values[inside], 1], np.r_[0, shares[inside], 1])
        return Scores(self._mix(densities), mixed)

    def log_density_batches(self, rows: Rows) -> Floats:
        batches = [member.fit.log_density_batches(rows) for member in self.members]
        count = max(map(len, batches))
        whole = [log_sum_exp(own, axis=0) - np.log(len(own)) for own in batches]
        # Each member's batches keep their sizes relative to its whole, which is what their mean weighs them by.
        evidence = normalised(np.stack(whole), self.log_prior)[1]
        spread = np.stack([own[np.arange(count) % len(own)] for own in batches]) - evidence[:, None]
        return log_sum_exp(spread + np.log(self.weights)[:, None, None, None], axis=0) + self._mean(evidence)

    def log_density_draws(self, rows: Rows, log_prior: Floats, count: int) -> Floats:
        """Members get draws in proportion to their weights, and each is rescaled from its own p(x) to q(x)."""
        evidence = normalised(self._densities(rows), self.log_prior)[1]
        sizes = np.diff(np.round(np.r_[0, self.weights.cumsum()] * count).astype(int))
        out, log_q = np.empty((len(rows), self.n_classes, count)).transpose(2, 0, 1), self._mean(evidence)
        for member, size, end, own in zip(self.members, sizes.tolist(), sizes.cumsum(), evidence, strict=True):
            if size:
                draws = member.fit.log_density_draws(rows, log_prior, size)
                out[end - size : end] = draws + (log_q - own.clip(-1e300) + np.log(member.weight * count / size))
        return out

    def simulate(self, labels: Ints, rng: np.random.Generator) -> Floats:
        """From a member picked by weight. A stack claims no true model, so these only resemble its classes."""
        picked = rng.choice(len(self.members), len(labels), p=self.weights)
        parts = [member.fit.simulate(labels[picked == m], rng) for m, member in enumerate(self.members)]
        return np.concatenate(parts)[np.argsort(np.argsort(picked, kind="stable"))]

    def describe(self) -> list[str]:
        return [f"  {member.weight:4.0%}  {member.name}" for member in self.members]

    def treatments(self, n_columns: int) -> list[Treatment]:
        """Each column's role in the heaviest member that uses it."""
        by_column = zip(*(member.fit.treatments(n_columns) for member in self.members), strict=True)
        return [
            Treatment(min(own, key=lambda how: (how.role == "screened", how.scale == "indicators")).role)
            for own in by_column
        ]

    def for_group(self, group: Any) -> Self:
        members = tuple(replace(member, fit=member.fit.for_group(group)) for member in self.members)
        same = all(new.fit is old.fit for new, old in zip(members, self.members, strict=True))
        return self if same else replace(self, members=members)

    @cached_property
    def weights(self) -> Floats:
        return np.array([member.weight for member in self.members])

    def _densities(self, rows: Rows) -> Floats:
        # Rows run fastest in memory, so that sums over members and classes vectorise.
        return np.stack([member.fit.log_density(rows).T for member in self.members]).mT

    def _mix(self, densities: Floats) -> Floats:
        log_probability, evidence = normalised(densities, self.log_prior)
        return self._mean(log_probability) + (self._mean(evidence) - self.log_prior)

    def _mean(self, logs: Floats) -> Floats:
        return log_sum_exp(logs + np.log(self.weights)[:, None, None], axis=0)


def normalised(log_density: Floats, log_prior: Floats) -> tuple[Floats, Floats]:
    """log P(k | x) and log p(x). Where a member finds a row impossible, it falls back on the prior."""
    joint = log_density + log_prior
    evidence = log_sum_exp(joint, axis=-1)[..., None]
    impossible = np.isneginf(evidence)
    log_probability = joint - np.where(impossible, 0.0, evidence)
    return (np.where(impossible, log_prior, log_probability) if impossible.any() else log_probability), evidence
