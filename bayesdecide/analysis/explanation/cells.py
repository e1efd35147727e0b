"""What one cell of a case may hold, given its other cells: a quadrature that needs only densities of whole rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ...arrays import Bools, Floats
from ...core.class_prior import ClassPrior
from ...core.sampling import Stream
from ...costs import CHUNK_FLOATS
from ...inputs.rows import Rows
from ...models.model import Model

# Simulated rows: of each class, and the fewest and most of all classes together.
_REPLICATES, _FEWEST_REPLICATES, _MOST_REPLICATES = 1000, 20, 8000
# Nodes over a column's whole range, and then those that each round adds where a case's own mass lies.
_FIRST_NODES, _ROUNDS = 28, (16, 16, 28)
# Further nodes, so many times that range beyond each end, for a case that is larger or smaller than any class.
_BEYOND = np.array([0.1, 0.3, 1.0, 3.0])
# A class that is nearly ruled out still gets nodes, since a large loss may hang on it.
_TEMPERING = 0.2
# Each gap between nodes is then cut in so many, and the log density bends over it by no more than this.
_FINER, _MOST_BEND = 6, 4.0


class Outcomes(NamedTuple):
    """For each case, nodes in rising order, and the chance of each with each class."""

    nodes: Floats  # (obs, node)
    joint: Floats  # (obs, node, label). It sums to 1, or to 0 for a case that the model finds impossible.


@dataclass(frozen=True, eq=False)
class Cells:
    model: Model
    prior: ClassPrior
    simulated: Floats  # (label, replicate, feature). NaN where a class knows nothing of a column.

    @classmethod
    def of(cls, model: Model, prior: ClassPrior) -> Self:
        """Raises NotImplementedError for densities that give no random rows."""
        n_classes = len(model.classes)
        each = max(min(_REPLICATES, _MOST_REPLICATES // n_classes), _FEWEST_REPLICATES)
        rows = model.fit.simulate(np.arange(n_classes).repeat(each), model.fit.sampling.rng(Stream.MEASUREMENT))
        return cls(model, prior, rows.reshape(n_classes, each, -1))

    @cached_property
    def levels(self) -> list[int]:
        """The number in each column: 0 for a measurement."""
        counts = [len(column.levels or ()) for column in self.model.schema.columns]
        return counts + [0] * (self.simulated.shape[2] - len(counts))

    @cached_property
    def limits(self) -> Floats:
        """Each column's detection limit, or NaN."""
        own = np.array([column.detection_limit for column in self.model.schema.columns], np.float64)
        return np.pad(own, (0, len(self.levels) - len(own)), constant_values=np.nan)

    @cached_property
    def is_whole(self) -> Bools:
        return ~np.nan_to_num(self.simulated % 1).any(axis=(0, 1))

    @cached_property
    def varies(self) -> Bools:
        return np.fmin.reduce(self.simulated, axis=(0, 1)) < np.fmax.reduce(self.simulated, axis=(0, 1))

    def first_nodes(self, j: int) -> Floats:
        """They keep to the positive side if the simulated rows do, since a family may refuse other values."""
        if self.levels[j]:
            return np.arange(self.levels[j], dtype=np.float64)
        shares = (1 - np.cos(np.linspace(0, np.pi, _FIRST_NODES))) / 2
        inner = np.nanquantile(self.simulated[..., j], shares)
        low, high = inner[[0, -1]]
        below, above = low - (high - low) * _BEYOND[::-1], high + (high - low) * _BEYOND
        if low >= 0:
            below = np.maximum(below, low / (1 + 3 * _BEYOND[::-1]) ** 2)
        nodes = np.r_[below, inner, above]
        return nodes.round() if self.is_whole[j] else nodes

    def outcomes(self, rows: Rows, j: int) -> Iterator[Outcomes]:
        """Of cell j in each row, whatever it now holds, in runs of rows. The column must vary."""
        first = self.first_nodes(j)
        rows = rows.showing(np.arange(rows.width) != j)
        run = max(1, CHUNK_FLOATS // ((len(first) + sum(_ROUNDS)) * (rows.width + _FINER * len(self.model.classes))))
        return (self._outcomes(rows[start : start + run], j, first) for start in range(0, len(rows), run))

    def _outcomes(self, rows: Rows, j: int, first: Floats) -> Outcomes:
        nodes = np.tile(first, (len(rows), 1))
        log_joint = self._log_joint(rows, j, nodes)
        if self.levels[j]:
            return Outcomes(nodes, _normalised(log_joint, np.ones(nodes.shape)))
        for count in _ROUNDS:
            more = _more_nodes(nodes, log_joint, count)
            more = more.round() if self.is_whole[j] else more
            nodes, log_joint = np.hstack([nodes, more]), np.hstack([log_joint, self._log_joint(rows, j, more)])
            order = np.argsort(nodes, axis=1, kind="stable")
            nodes, log_joint = np.take_along_axis(nodes, order, 1), np.take_along_axis(log_joint, order[..., None], 1)
        nodes, log_joint = _interpolated(nodes, log_joint, self.is_whole[j])
        return Outcomes(nodes, _normalised(log_joint, _widths(nodes, self.is_whole[j])))

    def _log_joint(self, rows: Rows, j: int, nodes: Floats) -> Floats:
        """Over (obs, node, label)."""
        again = rows[np.arange(len(rows)).repeat(nodes.shape[1])]
        again.values[:, j] = nodes.ravel()
        return (self.model.log_density(again) + self.prior.log_mean).reshape(*nodes.shape, -1)


def _normalised(log_joint: Floats, widths: Floats) -> Floats:
    joint = np.exp(log_joint - log_joint.max(axis=(1, 2), keepdims=True).clip(-1e300)) * widths[..., None]
    return joint / joint.sum(axis=(1, 2), keepdims=True).clip(1e-300)


def _more_nodes(nodes: Floats, log_joint: Floats, count: int) -> Floats:
    """Between the present ones, as densely as the root of the mass there, which leaves the tails their share."""
    peaks = log_joint.max(axis=1, keepdims=True).clip(-1e300)
    heights = np.exp(log_joint - peaks)
    masses = (heights[:, 1:] + heights[:, :-1]) * np.diff(nodes)[..., None]
    totals = masses.sum(axis=1, keepdims=True).clip(1e-300)
    log_shares = peaks + np.log(totals)
    shares = np.exp(_TEMPERING * (log_shares - log_shares.max(axis=2, keepdims=True)))
    need = np.sqrt((masses / totals * shares).sum(axis=2)) + 1e-12
    edges = np.cumsum(np.pad(need, ((0, 0), (1, 0))), axis=1) / need.sum(axis=1, keepdims=True)
    wanted = (np.arange(count) + 0.5) / count
    return np.array([np.interp(wanted, *own) for own in zip(edges, nodes, strict=True)])


def _interpolated(nodes: Floats, log_joint: Floats, is_whole: bool) -> tuple[Floats, Floats]:
    """At finer nodes, along parabolas: that is exact for a Gaussian, and costs no more predictions."""
    gaps, level = np.diff(nodes)[..., None], log_joint.clip(-1e100)
    steps = gaps * (np.arange(_FINER) / _FINER)
    steps = steps.round() if is_whole else steps
    gaps = np.where(gaps > 0, gaps, np.nan)  # Whole numbers repeat.
    rises, beside = np.diff(level, axis=1), ((0, 0), (1, 1), (0, 0))
    with np.errstate(over="ignore", invalid="ignore"):
        bends = np.pad(np.diff(rises / gaps, axis=1) / (gaps[:, 1:] + gaps[:, :-1]), beside, mode="edge")
        left, right = bends[:, :-1] * gaps**2, bends[:, 1:] * gaps**2
        # The gentler of the bends at a gap's two ends, if they agree, so that no edge makes a false peak.
        bend = np.nan_to_num(np.median([left, right, np.zeros(left.shape)], axis=0)).clip(-_MOST_BEND, _MOST_BEND)
    along = np.nan_to_num(steps / gaps)[..., None]
    inner = (1 - along) * level[:, :-1, None] + along * (level[:, 1:, None] - (1 - along) * bend[:, :, None])
    finer = np.hstack([(nodes[:, :-1, None] + steps).reshape(len(nodes), -1), nodes[:, -1:]])
    values = np.hstack([inner.reshape(len(nodes), -1, level.shape[2]), level[:, -1:]])
    return finer, np.where(values > -1e50, values, -np.inf)


def _widths(nodes: Floats, is_whole: bool) -> Floats:
    """The trapezoid rule's, which is the plain sum over whole numbers that follow one another."""
    edges = np.hstack([nodes[:, :1] - is_whole, nodes, nodes[:, -1:] + is_whole])
    return (edges[:, 2:] - edges[:, :-2]) / 2
