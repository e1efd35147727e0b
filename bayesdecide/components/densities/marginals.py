"""Ellipsoids for rows that lack many cells, or that differ little from their neighbours, as explanations' rows do."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Floats, Ints
from ...kernels.lanes import LANES
from ...kernels.marginals import Batch, Plan, Sums, add_marginals, plan_stacks
from ...kernels.tiles import FAR, Frame

# Nanoseconds: a multiplication that integrates missing cells out, and one that fills all the lanes here,
_SCALAR_TIME, _LANES_TIME = 1.0, 1.5
# the rest of the work on one term at one row, and the least saving that is worth a second kernel.
_TERM_TIME, _LEAST_SAVING = 4.0, 5e5
# Rounding in a covariance grows with the square of this ratio of a column's spread to its spread given the others.
_MOST_COLLINEAR = 1e4


@dataclass(frozen=True, eq=False)
class Marginals:
    """The fields are those of `Ellipsoids`."""

    frame: Frame
    whitener: Floats
    group: Ints
    mean: Floats
    spread: Floats
    dof: Floats
    constant: Floats  # (term, number of measured cells), without the determinant.

    def log_sum(self, rows: Floats, extra: Floats, log_weight: Floats, target: Ints, out: Floats) -> bool:
        """As in `Densities`, but `extra` may be empty. Returns False, unfinished, if the usual way is as quick."""
        values = rows[:, self.frame.columns]
        seen = ~np.isnan(values)
        counts = seen.sum(axis=1)
        if (usual := self._usual_time(values.shape[1] - counts)) < _LEAST_SAVING:
            return False
        values = np.ascontiguousarray(((values - self.frame.centre) / self.frame.scale).clip(-FAR, FAR))
        plan = Plan(np.empty((len(rows), counts.max()), np.intp), *np.empty((3, len(rows)), np.intp))
        plan_stacks(values, plan)
        if usual - self._time(plan) < _LEAST_SAVING or self._covariance is None:
            return False
        sums = Sums(target, log_weight, extra, np.full(out.shape, -np.inf), np.zeros(out.shape))
        for batch in self._batches:
            add_marginals(values, plan, self._covariance, batch, sums)
        with np.errstate(divide="ignore"):
            out[:] = sums.peak + np.log(sums.total) - seen @ np.log(self.frame.scale)
        return True

    def _usual_time(self, holes: Ints) -> float:
        by_group = holes**3 / 6 + holes**2 + holes * self.mean.shape[1]
        return _SCALAR_TIME * float(
            len(self.whitener) * by_group.sum() + len(self.group) * (holes * (holes + 8)).sum() / 2
        )

    def _time(self, plan: Plan) -> float:
        count, columns, values = (1.0 * counts for counts in plan[1:])
        members = np.bincount(self.group).max()
        lines = (count**3 - columns**3) / 6 + (count**2 - columns**2) * (members + LANES) / 2
        distances = (count**2 - values**2) / 2 + (count - values) * members
        batches = -(-len(self.whitener) // LANES)
        return batches * float((_LANES_TIME * (lines + distances) + _TERM_TIME * members * LANES).sum())

    @cached_property
    def _covariance(self) -> Floats | None:
        """None if it is too near to singular."""
        root = np.linalg.inv(self.whitener)
        inflation = (root**2).sum(axis=2) * (self.whitener**2).sum(axis=1)
        return root @ root.mT if inflation.max() < _MOST_COLLINEAR**2 else None

    @cached_property
    def _batches(self) -> list[Batch]:
        sizes, batches = np.bincount(self.group), []
        for first in range(0, len(sizes), LANES):
            lanes = np.arange(first, first + LANES)
            group = lanes.clip(max=len(sizes) - 1)
            place = np.arange(sizes[group].max())[:, None]
            is_real = (place < sizes[group]) & (lanes == group)
            term = np.where(is_real, np.searchsorted(self.group, group) + place, -1).ravel()
            mean, constant = (array[term].T.ravel() for array in (self.mean, self.constant))
            batches.append(Batch(group, term, mean, self.spread[term], self.dof[term], constant))
        return batches
