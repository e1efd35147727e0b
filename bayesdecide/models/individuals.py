"""One result for an individual, from all its rows.

They are not independent, so the sum of m rows' log densities is divided by 1 + (m − 1) ρ. For Gaussian classes with
one covariance, of which a share ρ lies between individuals, that gives the exact probabilities.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from ..arrays import Bools, Floats, Ints
from ..decision import log_sum_exp
from ..records import saved
from .predictions import Predictions

# Groups are individuals if no more than this share of the rows are in groups that mix classes.
_MOST_MIXED = 0.1
# The values of ρ that are tried, each as likely as the next. They crowd near 0, where many rows make it matter most.
_GRID = np.linspace(0, 1, 101) ** 2


@saved("individuals", "rho counts")
@dataclass(frozen=True, eq=False)
class Individuals:
    """What the training groups say of individuals: nothing, if they are not individuals."""

    rho: float = 1.0
    counts: Ints | None = None  # In each class.

    @classmethod
    def of(cls, held_out: Predictions) -> Self:
        """ρ is its posterior median, given the labels of individuals that were held out."""
        if (labels := individual_labels(held_out.labels, held_out.units)) is None:
            return cls()
        counts = np.bincount(labels[labels >= 0], minlength=held_out.log_density.shape[1])
        sums, sizes = summed(held_out.log_density, held_out.units, telling(held_out.log_density))
        # The only individual of its class could not be predicted.
        judges = (labels >= 0) & (sizes > 1) & (counts[labels] > 1) & np.isfinite(sums[np.arange(len(sums)), labels])
        if not judges.any():
            return cls(counts=counts)
        sums, sizes, own = sums[judges], sizes[judges], (np.arange(judges.sum()), labels[judges])

        def score(rho: float) -> float:
            joint = tempered(sums, sizes, rho) + np.log(counts + 1)
            return float((joint[own] - log_sum_exp(joint, axis=1)).sum())

        scores = np.array([score(rho) for rho in _GRID])
        mass = np.exp(scores - scores.max())
        return cls(float(np.interp(0.5, (mass.cumsum() - mass / 2) / mass.sum(), _GRID).round(4)), counts)


def individual_labels(labels: Ints, groups: Ints) -> Ints | None:
    """Each group's class, or −1 if it has several. None if the groups mix classes, as sites do."""
    _, first, groups = np.unique(groups, return_index=True, return_inverse=True)
    mixed = np.bincount(groups, labels != labels[first][groups]) > 0
    return None if mixed[groups].mean() > _MOST_MIXED else np.where(mixed, -1, labels[first])


def telling(log_density: Floats) -> Bools:
    """The rows that favour some class, unlike one with nothing measured."""
    return log_density.max(axis=-1) > log_density.min(axis=-1) + 1e-9


def summed(values: Floats, owners: Ints, counted: Bools) -> tuple[Floats, Floats]:
    """Each individual's sum over its counted rows, which run along the first dimension, and their number."""
    count, at = owners.max(initial=-1) + 1, np.flatnonzero(counted)
    table = sparse.csr_array((np.ones(len(at)), (owners[at], at)), (count, len(owners)))
    flat = values.reshape(len(values), int(np.prod(values.shape[1:])))
    return (table @ flat).reshape(count, *values.shape[1:]), table.sum(axis=1)


def tempered(sums: Floats, sizes: Floats, rho: float) -> Floats:
    return (sums.T / (1 + (sizes.clip(1) - 1) * rho)).T
