"""Measurements that are independent within a component: diagonal or spherical covariance."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import gammaln

from ...arrays import Floats, Ints
from ...inputs.sample import Sample
from ...kernels.cells import Axes, add_axes
from ...kernels.gibbs.diagonal import DiagonalChain, DiagonalStates
from ...kernels.gibbs.hyper import DF, MEAN_STRENGTH
from ...kernels.threads import map_chunks
from ...kernels.tiles import Frame
from ...kernels.tilting import DiagonalNoise, tilt_diagonal
from .block import Densities, Graph, flat, take
from .cell_graph import cell_graph
from .measured import Measured
from .tails import predictive_t, surprise_moments


class DiagonalDraws(NamedTuple):
    mu: Floats  # (draw, component, feature)
    precision: Floats
    hyper: Floats


@dataclass(frozen=True, eq=False)
class Cells(Densities):
    """A Gaussian or Student-t for each cell or, if `joined`, one Student-t over all of them."""

    frame: Frame
    axes: Axes
    joined: bool

    def take(self, terms: Ints | slice) -> Self:
        return replace(self, axes=take(self.axes, terms))

    def add_log_density(self, rows: Floats, out: Floats) -> None:
        add_axes(rows, self.frame, self.axes, self.joined, out)

    def simulate(self, terms: Ints, rng: np.random.Generator, out: Floats) -> None:
        mean, factor, dof, _ = take(self.axes, terms)
        noise = rng.standard_normal(mean.shape) / factor
        if np.isfinite(dof).all():
            noise /= np.sqrt(rng.chisquare(dof[:, :1] if self.joined else dof))
        out[:, self.frame.columns] = self.frame.centre + self.frame.scale * (mean + noise)

    def level_moments(self, rows: Floats) -> tuple[Floats, Floats]:
        seen = (~np.isnan(rows[:, self.frame.columns])).T.astype(np.float64)
        if not self.joined:
            mean, variance = surprise_moments(self.axes.dof, 1)
            return (self.axes.constant - mean) @ seen, variance @ seen
        dof, d = self.axes.dof[:, :1], seen.sum(axis=0)
        mean, variance = surprise_moments(dof, d)
        return self.axes.constant @ seen + gammaln((dof + d) / 2) - gammaln(dof / 2) - mean, variance


@dataclass(frozen=True, eq=False)
class Diagonal(Measured):
    part = 1

    @property
    def spherical(self) -> bool:
        return self.covariance == "spherical"

    @property
    def prior_nu(self) -> float:
        return 2 + self.cov_strength

    @property
    def size(self) -> int:
        return 4 * self.components * len(self.columns)

    @property
    def term_cost(self) -> float:
        return len(self.columns) / 4

    def exact(self, sample: Sample) -> DiagonalStates | None:
        if not self.gaussian:
            return None

        def sums(at: slice, about: Floats) -> Floats:
            rows, labels = sample.rows[at], sample.labels[at]
            gaps = (rows[:, self.columns] - self.centre) / self.scale - about[labels]
            seen, own = ~np.isnan(gaps), (labels == np.arange(self.n_classes)[:, None]).astype(np.float64)
            gaps[~seen] = 0.0
            return np.stack([own @ seen, own @ gaps, own @ gaps**2])

        def totals(about: Floats) -> Any:
            return sum(map_chunks(lambda at: sums(at, about), len(sample), 4 * len(self.columns) + self.n_classes))

        strength, (counts, linear, _) = self.hyper[MEAN_STRENGTH], totals(self.prior_mean)
        mean = self.prior_mean + linear / (strength + counts)
        scatter = totals(mean)[2] + strength * (mean - self.prior_mean) ** 2
        psi, nu = self.prior_psi + self._pool(scatter), self.prior_nu + self._pool(counts)
        return DiagonalStates(*(array[None] for array in (mean, strength + counts, psi, nu, self.hyper)))

    def chain(self, sample: Sample, rng: np.random.Generator) -> DiagonalChain:
        x = self.standardise(sample)
        priors = (self.prior_mean, self.prior_psi, self.prior_nu, self.starting_hyper(rng), self.learn)
        weight = ~np.isnan(x) / (1.0 if self.gaussian else np.fmax(1, x * x / 100))
        return DiagonalChain(np.nan_to_num(x), weight, *priors, *np.zeros((2, self.components, x.shape[1])))

    def blank_states(self, count: int) -> DiagonalStates:
        mean, kappa, psi, nu = np.zeros((4, count, self.components, len(self.columns)))
        return DiagonalStates(mean, kappa, psi, nu, np.zeros((count, 3)))

    def prior_states(self, count: int, rng: np.random.Generator) -> DiagonalStates:
        states = self.blank_states(count)
        states.hyper[:], states.mean[:] = self.prior_hyper(count, rng), self.prior_mean.repeat(self.per_class, 0)
        states.kappa[:] = states.hyper[:, MEAN_STRENGTH, None, None]
        states.psi[:], states.nu[:] = self.prior_psi, self.prior_nu
        return states

    def predictive(self, states: DiagonalStates) -> Cells:
        dof, spread = predictive_t(states.nu, states.kappa, states.hyper[:, DF, None, None])
        return self._cells(states.mean, spread / states.psi, dof, self.spherical)

    def draw(self, states: DiagonalStates, which: Ints, rng: np.random.Generator) -> DiagonalDraws:
        mean, kappa, psi, nu, hyper = take(states, which)
        precision = rng.chisquare(nu[..., :1] if self.spherical else nu) / psi
        return DiagonalDraws(mean + rng.standard_normal(mean.shape) / np.sqrt(kappa * precision), precision, hyper)

    def densities(self, draws: DiagonalDraws) -> Cells:
        df = np.broadcast_to(draws.hyper[:, DF, None, None], draws.mu.shape)
        return self._cells(draws.mu, draws.precision / (1 if self.gaussian else df), df, False)

    def log_density_draws(
        self, states: DiagonalStates, state: int, rows: Floats, share: Floats, count: int, seed: list[int]
    ) -> Floats:
        rng, (mean, kappa, psi, nu, hyper) = np.random.default_rng(seed), take(states, state)
        nu_used = nu[:, :1] if self.spherical else nu
        chi2 = rng.chisquare(nu_used[..., None], (*nu_used.shape, count))
        noise = DiagonalNoise(chi2, *rng.standard_normal((2, *mean.shape, count)))
        out = np.empty((len(rows), self.components, count))
        posterior = (mean, kappa, psi, nu, hyper[DF], self.spherical)
        tilt_diagonal(rows, self.frame, *posterior, share, rng.random(), noise, out)
        return out

    def covariances(self, draws: DiagonalDraws) -> Floats:
        return np.eye(len(self.columns)) / draws.precision[..., None]

    def variances(self, draws: DiagonalDraws) -> Floats:
        return 1 / draws.precision

    def gaussians(self, draws: DiagonalDraws) -> tuple[Floats, Floats] | None:
        # Dense matrices would hold d times more than the draws were sized for.
        return super().gaussians(draws) if len(self.columns) <= 10 else None

    def log_prior(self, draws: DiagonalDraws) -> dict[str, Floats]:
        precision = draws.precision * draws.hyper[:, MEAN_STRENGTH, None, None]
        means = np.log(precision) - precision * (draws.mu - self.prior_mean.repeat(self.per_class, 0)) ** 2
        cov = (self.prior_nu + 2) * np.log(draws.precision) - self.prior_psi * draws.precision
        cov = (cov[..., :1] if self.spherical else cov).sum(axis=(1, 2)) / 2
        top = {} if self.learn[MEAN_STRENGTH] else {"mu": means.sum(axis=(1, 2)) / 2}
        return top | {"cov" if self.gaussian else "scale": cov} | self.hyper_log_prior(draws.hyper)

    def graph(self, sample: Sample) -> Graph:
        import pymc as pm
        import pytensor.tensor as pt

        d, dims = len(self.columns), (*self.component_dims, "feature")
        strength, df, _ = self.hyper_graph()
        if self.spherical:
            precision = pm.Gamma("standard_precision", self.prior_nu / 2, self.prior_psi[0] / 2, dims=dims[:-1])
            precision = precision[..., None] * np.ones(d)
        else:
            precision = pm.Gamma("standard_precision", self.prior_nu / 2, self.prior_psi / 2, dims=dims)
        prior_mean = self.prior_mean if self.per_class == 1 else self.prior_mean[:, None]
        mu = pm.Normal("standard_mu", prior_mean, tau=strength * precision, dims=dims)
        mu, sd = pm.Deterministic("mu", self.centre + self.scale * mu, dims=dims), self.scale / pt.sqrt(precision)
        pm.Deterministic("cov" if self.gaussian else "scale", sd[..., None] ** 2 * np.eye(d), dims=(*dims, "feature_2"))
        density, fixed = (pm.Normal, {}) if self.gaussian else (pm.StudentT, {"nu": df})
        return cell_graph(
            self, "x", sample.rows[:, self.columns], sample.labels, density, {"mu": mu, "sigma": sd}, fixed
        )

    def read_draws(self, posterior: Callable[[str], Floats]) -> DiagonalDraws:
        mu, precision = (posterior(name) for name in ("standard_mu", "standard_precision"))
        mu = mu.reshape(len(mu), self.components, -1)
        precision = precision.reshape(len(mu), self.components, -1) * np.ones(mu.shape)
        return DiagonalDraws(mu, precision, self.read_hyper(posterior, len(mu)))

    def _pool(self, by_feature: Floats) -> Floats:
        return by_feature.sum(axis=1, keepdims=True) + 0 * by_feature if self.spherical else by_feature

    def _cells(self, mean: Floats, precision: Floats, dof: Floats, joined: bool) -> Cells:
        constant = np.log(precision / np.pi) / 2 - np.log(self.scale)
        if np.isinf(dof).all():
            constant -= np.log(2) / 2
        elif not joined:
            constant += gammaln((dof + 1) / 2) - gammaln(dof / 2)
        arrays = (mean, np.sqrt(precision), dof, constant)
        return Cells(self.frame, Axes(*(flat(array).copy() for array in arrays)), joined)
