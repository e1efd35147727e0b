"""Multivariate Gaussian and Student-t densities."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from scipy.special import betainc, gammaincc

from ...arrays import Floats, Ints
from ...inputs.rows import Rows
from ...kernels.boxes import Forms, add_boxes
from ...kernels.ellipsoids import Shapes, integrate_missing, mixture_log_density
from ...kernels.tiles import FAR, Frame
from ...kernels.triangular import colour
from .base import Densities
from .marginals import Marginals
from .tails import log_t_constant, log_t_mass, surprise_moments

_NONE = np.empty((0, 0))
# The points by which the chance of several bounds is estimated: among all states, and in the table of them.
POINTS, _TABLE = 64, 1024
# A term with so many points has time for the exact chance of a single bound.
EXACT_POINTS = 8


@dataclass(frozen=True, eq=False)
class Ellipsoids(Densities):
    """∝ (1 + spread |W (x − mean)|²)^(−(dof + d)/2) or, where dof is infinite, exp(−|W (x − mean)|²/2)."""

    frame: Frame
    whitener: Floats  # (group, feature, feature)
    points: int
    group: Ints  # The rest are by term.
    mean: Floats
    spread: Floats
    dof: Floats
    first_point: Ints

    @classmethod
    def of(
        cls, frame: Frame, whitener: Floats, mean: Floats, spread: Floats, dof: Floats, least_points: int = 1
    ) -> Self:
        """From arrays over (state, component), or (state, group) for the whitener. Each state has its own points."""
        (states, components), d = spread.shape, len(frame.columns)
        points, term = max(least_points, 2 ** int(np.log2(max(POINTS / states, 1)))), np.arange(spread.size)
        group, first_point = term // (components // whitener.shape[1]), term // components * points % _TABLE
        by_term = (group, mean.reshape(-1, d), spread.flatten(), dof.flatten(), first_point)
        return cls(frame, whitener.reshape(-1, d, d), points, *by_term)

    def take(self, terms: Ints | slice) -> Self:
        used, group = np.unique(self.group[terms], return_inverse=True)
        own = {name: getattr(self, name)[terms] for name in ("mean", "spread", "dof", "first_point")}
        return replace(self, whitener=self.whitener[used], group=group, **own)

    def batch(self, position: int, count: int) -> Self:
        points = self.points // count
        return self if count == 1 else replace(self, points=points, first_point=self.first_point + position * points)

    def log_sum(self, rows: Rows, extra: Floats | None, log_weight: Floats, target: Ints, out: Floats) -> None:
        common = (rows.values, self.frame, self._shapes, log_weight, target)
        if mixture_log_density(*common, _NONE if extra is None else extra, _NONE, out):
            return
        if rows.lower is not None:
            extra = np.zeros((len(target), len(rows))) if extra is None else extra
            self._add_boxes(rows.select(self.frame.columns), extra)
        if not self._marginals.log_sum(rows.values, _NONE if extra is None else extra, log_weight, target, out):
            extra = np.zeros((len(target), len(rows))) if extra is None else extra
            mixture_log_density(*common, extra, self._integrate_missing(rows.values, extra), out)

    def add_log_density(self, rows: Rows, out: Floats) -> None:
        self.log_sum(rows, out.copy(), np.zeros(len(out)), np.arange(len(out)), out)

    def simulate(self, terms: Ints, rng: np.random.Generator, out: Floats) -> None:
        noise = rng.standard_normal((len(terms), self.mean.shape[1]))
        if np.isfinite(self.dof).all():
            noise /= np.sqrt(self.spread[terms] * rng.chisquare(self.dof[terms]))[:, None]
        colour(self.whitener, self.group[terms], noise)
        out[:, self.frame.columns] = self.frame.centre + self.frame.scale * (self.mean[terms] + noise)

    def level_moments(self, values: Floats) -> tuple[Floats, Floats]:
        top, seen = self.tops(values)
        mean, variance = surprise_moments(self.dof[:, None], np.arange(self.mean.shape[1] + 1.0))
        return top - mean[:, seen], variance[:, seen]

    def tops(self, values: Floats) -> tuple[Floats, Ints]:
        """The highest log density, over (term, obs), of a row with the same holes, and the cells that it has."""
        top = np.repeat(self._shapes.constant, len(values), axis=1)
        seen = (~np.isnan(values[:, self.frame.columns])).sum(axis=1)
        if (seen < len(self.frame.columns)).any():
            self._integrate_missing(values, top)
        return top, seen

    def chance_beyond(self, drop: Floats, seen: Ints) -> Floats:
        """The chance that a row lies more than `drop` (term, obs) below the top: a χ² or an F tail."""
        half, drop = self.dof[:, None] / 2, drop.clip(0)
        if np.isinf(half).all():
            chance = gammaincc(np.maximum(seen, 1) / 2, drop)
        else:
            chance = betainc(half, np.maximum(seen, 1) / 2, np.exp(-drop / (half + seen / 2)))
        return np.where(seen > 0, chance, 1.0)

    def _integrate_missing(self, values: Floats, extra: Floats) -> Floats:
        unseen = np.zeros(extra.shape)
        integrate_missing(
            values, self.frame, self._shapes_by_holes, self._forms.precision, self._forms.pull, extra, unseen
        )
        return unseen

    def _add_boxes(self, rows: Rows, out: Floats) -> None:
        """Add the log chance of the bounded cells given the measured ones."""
        counts = rows.bounded.sum(axis=1)
        if not len(at := np.flatnonzero(counts)):
            return
        values, lower, upper = (
            np.array((cells[at] - self.frame.centre) / self.frame.scale, order="C")
            for cells in (rows.values, *rows.limits)
        )
        lower, upper = (np.where(np.isinf(limit), limit, limit.clip(-FAR, FAR)) for limit in (lower, upper))
        chance, is_lone = np.zeros((len(out), len(at))), (counts[at] == 1) & (self.points >= EXACT_POINTS)
        lone = np.empty((3 if is_lone.any() else 0, *chance.shape))
        add_boxes(
            values.clip(-FAR, FAR), lower, upper, self._forms, _uniforms(int(counts.max())), self.points, lone, chance
        )
        if len(lone):
            chance[:, is_lone] = log_t_mass(*lone[..., is_lone])
        out[:, at] += chance

    @cached_property
    def _shapes(self) -> Shapes:
        d, whitener = self.mean.shape[1], np.ascontiguousarray(self.whitener)
        if d % 4:
            whitener = np.concatenate([whitener, np.zeros((len(whitener), -d % 4, d))], axis=1)
        offset = self._times_mean(whitener)
        return Shapes(whitener, self.group, offset, self.spread, self.dof, self._constants(np.array([d])))

    @cached_property
    def _shapes_by_holes(self) -> Shapes:
        return self._shapes._replace(constant=self._constants(np.arange(self.mean.shape[1], -1, -1)))

    @cached_property
    def _marginals(self) -> Marginals:
        constant = self._shapes_by_holes.constant
        constant = constant[:, ::-1] - constant[:, -1:]  # With no cell measured, only the determinant is left.
        return Marginals(self.frame, self.whitener, self.group, self.mean, self.spread, self.dof, constant)

    @cached_property
    def _forms(self) -> Forms:
        precision = self.whitener.mT @ self.whitener
        base = np.where(np.isinf(self.dof), 0, 1 / self.spread.clip(1e-300)) + (self._shapes.offset**2).sum(axis=1)
        return Forms(precision, self.group, self._times_mean(precision), base, self.dof, self.first_point)

    def _times_mean(self, matrices: Floats) -> Floats:
        """Each term's mean times its group's matrix, without a copy of the matrix for each term."""
        first = np.searchsorted(self.group, np.arange(len(matrices)))
        place = np.arange(len(self.group)) - first[self.group]
        means = np.zeros((len(matrices), place.max() + 1, self.mean.shape[1]))
        means[self.group, place] = self.mean
        return (means @ matrices.mT)[self.group, place]

    def _constants(self, seen: Ints) -> Floats:
        log_det = np.log(np.einsum("gii->gi", self.whitener)).sum(axis=1) - np.log(self.frame.scale).sum()
        if np.isinf(self.dof).all():
            return log_det[self.group, None] - seen / 2 * np.log(2 * np.pi)
        constant = log_t_constant(self.dof[:, None], seen) + seen / 2 * np.log(self.spread)[:, None]
        return constant + log_det[self.group, None]


@lru_cache(maxsize=8)
def _uniforms(d: int) -> Floats:
    """Sobol's points with a fixed digital shift. More columns leave the first ones as they are."""
    from scipy.stats import qmc

    digits = (qmc.Sobol(d, scramble=False).random(_TABLE) * _TABLE).astype(int)
    return ((digits ^ (np.random.default_rng(0).random(d) * _TABLE).astype(int)) + 0.5) / _TABLE
