"""One density over a block's columns for each *term*: a component in one state or one draw."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from ...arrays import Floats, Ints
from ...inputs.rows import Rows
from ...kernels.tiles import sum_terms


class Densities(ABC):
    @abstractmethod
    def take(self, terms: Ints | slice) -> Self: ...

    @abstractmethod
    def add_log_density(self, rows: Rows, out: Floats) -> None:
        """Add to `out`, which is (term, obs)."""

    @abstractmethod
    def simulate(self, terms: Ints, rng: np.random.Generator, out: Floats) -> None:
        """Fill this block's columns of `out`, each row from its own term."""

    @abstractmethod
    def level_moments(self, values: Floats) -> tuple[Floats, Floats]:
        """The mean and variance, over (term, obs), of the log density of a random row with the same holes."""

    def log_sum(self, rows: Rows, extra: Floats | None, log_weight: Floats, target: Ints, out: Floats) -> None:
        """out[r] = log Σ exp(log density + extra + log_weight) over the terms whose target is r."""
        terms = np.zeros((len(target), len(rows))) if extra is None else extra
        self.add_log_density(rows, terms)
        if len(target) == len(out):
            np.add(terms, log_weight[:, None], out=out)
        else:
            sum_terms(terms[None], log_weight, target, out[None])

    def batch(self, position: int, count: int) -> Self:
        """With one of `count` parts of any random points by which it estimates the chance of bounds."""
        return self


def add_bounded_cells(rows: Rows, log_mass: Callable[[int, Floats, Floats], Floats], out: Floats) -> None:
    """For independent columns. `log_mass(column, lower, upper)` is over (term, bound), and rows share few bounds."""
    if rows.lower is None:
        return
    (lower, upper), bounded = rows.limits, rows.bounded
    for j in np.flatnonzero(bounded.any(axis=0)).tolist():
        at = np.flatnonzero(bounded[:, j])
        limits, which = np.unique(np.column_stack([lower[at, j], upper[at, j]]), axis=0, return_inverse=True)
        out[:, at] += log_mass(j, limits[:, 0], limits[:, 1])[:, which]


def take[Arrays: tuple[Any, ...]](arrays: Arrays, which: Any) -> Arrays:
    """Index every array of a named tuple along its first axis."""
    return type(arrays)(*(array[which] for array in arrays))
