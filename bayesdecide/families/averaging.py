"""Prediction by a plain average over posterior draws, for models in which nothing can be integrated."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from ..kernels.averages import add_draws
from .base import BATCHES, Fit

# The numbers that one run of draws may hold in one temporary array.
_RUN_FLOATS = 1_000_000


@dataclass(frozen=True, eq=False)
class PlainAverage(Fit):
    """E[p(x | k, θ)] ≈ Σ_s p(x | k, θ_s) / S, from `draws` alone."""

    @property
    def width(self) -> int:
        return self.sampling.total * self.n_classes

    def log_density(self, rows: Floats) -> Floats:
        return self._log_mean(rows, np.arange(self.sampling.total))

    def log_density_batches(self, rows: Floats) -> Floats:
        batches = np.array_split(np.arange(self.sampling.total), min(BATCHES, self.sampling.total))
        return np.stack([self._log_mean(rows, batch) for batch in batches])

    def log_density_draws(self, rows: Floats, log_prior: Floats, count: int) -> Floats:
        index = np.arange(count) * self.sampling.total // count
        runs = self._runs(index, rows.size * self.n_classes)
        return np.concatenate([self.draws(run).log_density(rows) for run in runs])

    def simulate(self, labels: Ints, rng: np.random.Generator) -> Floats:
        order = np.argsort(labels, kind="stable")
        parts = [self._simulate_class(k, n, rng) for k, n in enumerate(np.bincount(labels).tolist()) if n]
        if not parts:
            return self.draws(np.arange(1)).simulate(labels, rng)[0]
        return np.concatenate(parts)[np.argsort(order)]

    def _simulate_class(self, label: int, count: int, rng: np.random.Generator) -> Floats:
        """Rows from as many different draws as there are."""
        index = rng.permutation(self.sampling.total)[:count]
        labels = np.full(-(-count // len(index)), label)
        rows = np.concatenate([self.draws(run).simulate(labels, rng) for run in self._runs(index, len(labels))])
        return np.concatenate(list(rows.swapaxes(0, 1)))[:count]

    def _log_mean(self, rows: Floats, index: Ints) -> Floats:
        runs = self._runs(index, rows.size * self.n_classes)
        total = log_mean_exp((self.draws(run).log_density(rows).mT for run in runs), (self.n_classes, len(rows))).T
        total[np.isnan(rows).all(axis=1)] = 0.0  # Exactly, whatever the rounding.
        return total

    def _runs(self, index: Ints, floats_per_draw: int) -> Iterator[Ints]:
        size = max(1, _RUN_FLOATS // max(self.draw_size + floats_per_draw, 1))
        return (index[start : start + size] for start in range(0, len(index), size))


def log_mean_exp(runs: Iterable[Floats], shape: tuple[int, ...]) -> Floats:
    """log mean exp over draws that come in runs, each (draw, *shape)."""
    total, count = np.full(shape, -np.inf), 0
    for run in runs:
        add_draws(np.require(run, np.float64, ["C", "W"]).reshape(len(run), total.size), total.ravel())
        count += len(run)
    return total - np.log(count)
