"""Multivariate Gaussian and Student-t densities."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import betainc, gammaln

from ...arrays import Floats, Ints
from ...kernels.ellipsoids import Shapes, integrate_missing, mixture_log_density
from ...kernels.tiles import Frame
from ...kernels.triangular import colour
from .block import Densities
from .tails import surprise_moments

_NONE = np.empty((0, 0))


@dataclass(frozen=True, eq=False)
class Ellipsoids(Densities):
    """∝ (1 + spread |W (x − mean)|²)^(−(dof + d)/2) or, where dof is infinite, exp(−|W (x − mean)|²/2)."""

    frame: Frame
    whitener: Floats  # (group, feature, feature)
    group: Ints  # The rest are by term.
    mean: Floats
    spread: Floats
    dof: Floats

    def take(self, terms: Ints | slice) -> Self:
        used, group = np.unique(self.group[terms], return_inverse=True)
        own = {name: getattr(self, name)[terms] for name in ("mean", "spread", "dof")}
        return replace(self, whitener=self.whitener[used], group=group, **own)

    def log_sum(self, rows: Floats, extra: Floats | None, log_weight: Floats, target: Ints, out: Floats) -> None:
        common = (rows, self.frame, self._shapes, log_weight, target)
        if not mixture_log_density(*common, _NONE if extra is None else extra, _NONE, out):
            extra = np.zeros((len(target), len(rows))) if extra is None else extra
            mixture_log_density(*common, extra, self._integrate_missing(rows, extra), out)

    def add_log_density(self, rows: Floats, out: Floats) -> None:
        self.log_sum(rows, out.copy(), np.zeros(len(out)), np.arange(len(out)), out)

    def simulate(self, terms: Ints, rng: np.random.Generator, out: Floats) -> None:
        noise = rng.standard_normal((len(terms), self.mean.shape[1]))
        if np.isfinite(self.dof).all():
            noise /= np.sqrt(self.spread[terms] * rng.chisquare(self.dof[terms]))[:, None]
        colour(self.whitener, self.group[terms], noise)
        out[:, self.frame.columns] = self.frame.centre + self.frame.scale * (self.mean[terms] + noise)

    def level_moments(self, rows: Floats) -> tuple[Floats, Floats]:
        top, seen = self.tops(rows)
        mean, variance = surprise_moments(self.dof[:, None], np.arange(self.mean.shape[1] + 1.0))
        return top - mean[:, seen], variance[:, seen]

    def tops(self, rows: Floats) -> tuple[Floats, Ints]:
        """The highest log density, over (term, obs), of a row with the same holes, and the cells that it has."""
        top = np.repeat(self._shapes.constant, len(rows), axis=1)
        seen = (~np.isnan(rows[:, self.frame.columns])).sum(axis=1)
        if (seen < len(self.frame.columns)).any():
            self._integrate_missing(rows, top)
        return top, seen

    def chance_beyond(self, drop: Floats, seen: Ints) -> Floats:
        """The chance that a Student-t row lies more than `drop` (term, obs) below the top: an F tail."""
        half = self.dof[:, None] / 2
        chance = betainc(half, np.maximum(seen, 1) / 2, np.exp(-drop.clip(0) / (half + seen / 2)))
        return np.where(seen > 0, chance, 1.0)

    def _integrate_missing(self, rows: Floats, extra: Floats) -> Floats:
        unseen = np.zeros(extra.shape)
        integrate_missing(rows, self.frame, *self._for_missing, extra, unseen)
        return unseen

    @cached_property
    def _shapes(self) -> Shapes:
        d, whitener = self.mean.shape[1], np.ascontiguousarray(self.whitener)
        if d % 4:
            whitener = np.concatenate([whitener, np.zeros((len(whitener), -d % 4, d))], axis=1)
        offset = self._times_mean(whitener)
        return Shapes(whitener, self.group, offset, self.spread, self.dof, self._constants(np.array([d])))

    @cached_property
    def _for_missing(self) -> tuple[Shapes, Floats, Floats]:
        precision = self.whitener.mT @ self.whitener
        constant = self._constants(np.arange(self.mean.shape[1], -1, -1))
        return self._shapes._replace(constant=constant), precision, self._times_mean(precision)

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
        half = self.dof[:, None] / 2
        constant = gammaln(half + seen / 2) - gammaln(half) + seen / 2 * np.log(self.spread / np.pi)[:, None]
        return constant + log_det[self.group, None]
