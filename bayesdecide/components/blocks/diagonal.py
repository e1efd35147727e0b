"""Measurements that are independent within a component: diagonal or spherical covariance."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Floats, Ints
from ...costs import Work, diagonal_work
from ...inputs.rows import Rows
from ...inputs.sample import Sample
from ...kernels.gibbs.diagonal import DiagonalChain, DiagonalStates
from ...kernels.threads import map_chunks
from ...kernels.tilting import DiagonalNoise, tilt_diagonal
from ...records import saved
from ..densities.axes import Cells, Spheres
from ..densities.base import take
from ..densities.tails import predictive_t
from .block import Graph, Piece, Reader, flat
from .cell_graph import cell_graph
from .measured import MEASURED_FIELDS, Measured


@saved("diagonal draws", "mu precision mean_strength df")
class DiagonalDraws(NamedTuple):
    mu: Floats  # (draw, component, feature)
    precision: Floats
    mean_strength: Floats
    df: Floats


@saved("diagonal", MEASURED_FIELDS)
@dataclass(frozen=True, eq=False)
class Diagonal(Measured[DiagonalStates, DiagonalDraws]):
    stream = 1

    @property
    def spherical(self) -> bool:
        return self.covariance == "spherical"

    @property
    def prior_nu(self) -> float:
        return 2 + self.cov_strength

    @cached_property
    def work(self) -> Work:
        return diagonal_work(len(self.columns), self.n_classes, self.per_class)

    def exact(self, sample: Sample) -> DiagonalStates | None:
        if not self.gaussian or self.mean_strength is None or self._has_bounds(sample.rows):
            return None

        def sums(at: slice, about: Floats) -> Floats:
            rows, labels = sample.rows.values[at], sample.labels[at]
            gaps = (rows[:, self.columns] - self.centre) / self.scale - about[labels]
            seen, own = ~np.isnan(gaps), (labels == np.arange(self.n_classes)[:, None]).astype(np.float64)
            gaps[~seen] = 0.0
            if sample.weights is not None:
                own *= sample.weights[at]
            return np.stack([own @ seen, own @ gaps, own @ gaps**2])

        def totals(about: Floats) -> Any:
            return sum(map_chunks(lambda at: sums(at, about), len(sample), 4 * len(self.columns) + self.n_classes))

        strength, (counts, linear, _) = self.mean_strength, totals(self.prior_mean)
        mean = self.prior_mean + linear / (strength + counts)
        scatter = totals(mean)[2] + strength * (mean - self.prior_mean) ** 2
        psi, nu = self.prior_psi + self._pool(scatter), self.prior_nu + self._pool(counts)
        return DiagonalStates(
            *(np.asarray(part)[None] for part in (mean, strength + counts, psi, nu, strength, np.inf))
        )

    def chain(self, rows: Rows, labels: Ints, rng: np.random.Generator) -> DiagonalChain:
        own = self.standardise(rows)
        x = self.starting_values(own, labels, rng)
        return DiagonalChain(
            x=x,
            tail=own.measured / (1.0 if self.gaussian else np.maximum(1, x * x / 100)),
            bounded=np.array(np.argwhere(own.bounded), order="C"),
            limits=np.column_stack([limit[own.bounded] for limit in own.limits]),
            spherical=self.spherical,
            prior_mean=self.prior_mean,
            prior_psi=self.prior_psi,
            prior_nu=self.prior_nu,
            hyper=self.starting_hyper(),
            learned=self.learned,
            mu=np.zeros((self.components, x.shape[1])),
            precision=np.zeros((self.components, x.shape[1])),
        )

    def prior_states(self, count: int, rng: np.random.Generator) -> DiagonalStates:
        hyper, shape = self.prior_hyper(count, rng), (count, self.components, len(self.columns))
        parts = (
            self.prior_mean.repeat(self.per_class, 0),
            hyper.mean_strength[:, None, None],
            self.prior_psi,
            self.prior_nu,
        )
        mean, kappa, psi, nu = (np.full(shape, part) for part in parts)
        return DiagonalStates(mean, kappa, psi, nu, hyper.mean_strength, hyper.df)

    def predictive(self, states: DiagonalStates) -> Cells:
        dof, spread = predictive_t(states.nu, states.kappa, states.df[:, None, None])
        return (Spheres if self.spherical else Cells).of(
            self.frame, *map(flat, (states.mean, spread / states.psi, dof))
        )

    def draw(self, states: DiagonalStates, which: Ints, rng: np.random.Generator) -> DiagonalDraws:
        own = take(states, which)
        precision = rng.chisquare(own.nu[..., :1] if self.spherical else own.nu) / own.psi
        mu = own.mean + rng.standard_normal(own.mean.shape) / np.sqrt(own.kappa * precision)
        return DiagonalDraws(mu, precision, own.mean_strength, own.df)

    def densities(self, draws: DiagonalDraws) -> Cells:
        df = np.broadcast_to(draws.df[:, None, None], draws.mu.shape)
        return Cells.of(self.frame, *map(flat, (draws.mu, draws.precision / (1 if self.gaussian else df), df)))

    def log_density_draws(self, states: DiagonalStates, state: int, values: Floats, piece: Piece) -> Floats:
        rng, own, count = np.random.default_rng(piece.seed), take(states, state), piece.draws
        nu = own.nu[:, :1] if self.spherical else own.nu
        chi2 = rng.chisquare(nu[..., None], (*nu.shape, count))
        noise = DiagonalNoise(chi2, *rng.standard_normal((2, *own.mean.shape, count)))
        out = np.empty((*piece.chosen.shape, count))
        posterior = (own.mean, own.kappa, own.psi, own.nu, own.df, self.spherical)
        tilt_diagonal(values, self.frame, *posterior, piece.chosen, piece.share, rng.random(), noise, out)
        return out

    def covariances(self, draws: DiagonalDraws) -> Floats:
        return np.eye(len(self.columns)) / draws.precision[..., None]

    def variances(self, draws: DiagonalDraws) -> Floats:
        return 1 / draws.precision

    def gaussians(self, draws: DiagonalDraws) -> tuple[Floats, Floats] | None:
        # Dense matrices would hold d times more than the draws were sized for.
        return super().gaussians(draws) if len(self.columns) <= 10 else None

    def log_prior(self, draws: DiagonalDraws) -> dict[str, Floats]:
        precision = draws.precision * draws.mean_strength[:, None, None]
        means = np.log(precision) - precision * (draws.mu - self.prior_mean.repeat(self.per_class, 0)) ** 2
        cov = (self.prior_nu + 2) * np.log(draws.precision) - self.prior_psi * draws.precision
        cov = (cov[..., :1] if self.spherical else cov).sum(axis=(1, 2)) / 2
        top = {} if self.mean_strength is None else {"mu": means.sum(axis=(1, 2)) / 2}
        return top | {self.spread_name: cov} | self.hyper_log_prior(draws)

    def graph(self, rows: Rows, weights: Any) -> Graph:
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
        sd = self.scale / pt.sqrt(precision)
        mu = self.show_moments(mu, sd[..., None] ** 2 * np.eye(d), weights)
        density, fixed = (pm.Normal, {}) if self.gaussian else (pm.StudentT, {"nu": df})
        return cell_graph(self, "x", rows.select(self.columns), density, {"mu": mu, "sigma": sd}, fixed)

    def read_draws(self, read: Reader) -> DiagonalDraws:
        mu, precision = (read(name) for name in ("standard_mu", "standard_precision"))
        mu = mu.reshape(len(mu), self.components, -1)
        precision = precision.reshape(len(mu), self.components, -1) * np.ones(mu.shape)
        hyper = self.read_hyper(read, len(mu))
        return DiagonalDraws(mu, precision, hyper.mean_strength, hyper.df)

    def _has_bounds(self, rows: Rows) -> bool:
        return rows.lower is not None and rows.select(self.columns).has_bounds

    def _pool(self, by_feature: Floats) -> Floats:
        return np.full(by_feature.shape, by_feature.sum(axis=1, keepdims=True)) if self.spherical else by_feature
