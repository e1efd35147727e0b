"""Weighted sums of components: how every density of a component family is evaluated."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...arrays import Floats, Ints
from ...inputs.rows import Rows
from .base import Densities


@dataclass(frozen=True, eq=False)
class Terms:
    """Each term is a product of one density from every part, with a weight. Sums run over those of one target."""

    parts: tuple[Densities, ...]  # Measurements come last, because they fuse the sum into their own loop.
    log_weight: Floats
    target: Ints
    targets: int
    template: Floats  # A row that holds the values of the columns that are left out.

    def take(self, terms: Ints | slice) -> Self:
        parts = tuple(part.take(terms) for part in self.parts)
        return replace(self, parts=parts, log_weight=self.log_weight[terms], target=self.target[terms])

    def retarget(self, target: Ints, log_weight: Floats) -> Self:
        return replace(self, target=target, targets=int(target.max()) + 1, log_weight=log_weight)

    def batch(self, position: int, count: int) -> Self:
        return replace(self, parts=tuple(part.batch(position, count) for part in self.parts))

    def of_class(self, label: int, n_classes: int) -> Self:
        """The sums of one class alone, where targets run through the classes again and again."""
        terms = self.take(np.flatnonzero(self.target % n_classes == label))
        return terms.retarget(terms.target // n_classes, terms.log_weight)

    def log_density(self, rows: Rows) -> Floats:
        """(target, obs)."""
        if not self.parts:
            return np.log(np.bincount(self.target, np.exp(self.log_weight)))[:, None] + np.zeros(len(rows))
        extra = np.zeros((len(self.target), len(rows))) if len(self.parts) > 1 else None
        for part in self.parts[:-1]:
            part.add_log_density(rows, extra)  # type: ignore[arg-type]
        out = np.empty((self.targets, len(rows)))
        self.parts[-1].log_sum(rows, extra, self.log_weight, self.target, out)
        return out

    def simulate(self, targets: Ints, rng: np.random.Generator) -> Floats:
        """A row from each of these sums, whose weights must add up to 1."""
        order = np.argsort(self.target, kind="stable")
        position = np.searchsorted(np.exp(self.log_weight[order]).cumsum(), targets + rng.random(len(targets)))
        terms, out = order[position.clip(max=len(order) - 1)], np.tile(self.template, (len(targets), 1))
        for part in self.parts:
            part.simulate(terms, rng, out)
        return out

    def level_moments(self, values: Floats) -> tuple[Floats, Floats]:
        """The mean and spread, over (target, obs), of a random row's log density, as if no terms overlapped."""
        mean, variance = np.zeros((2, len(self.target), len(values)))
        for part in self.parts:
            own = part.level_moments(values)
            mean, variance = mean + own[0], variance + own[1]
        weights = (self.target == np.arange(self.targets)[:, None]) * np.exp(self.log_weight)
        mean += self.log_weight[:, None]
        overall = weights @ mean
        return overall, np.sqrt(weights @ (variance + (mean - overall[self.target]) ** 2) + 1e-12)
