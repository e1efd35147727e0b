"""Correlated measurements: a normal-inverse-Wishart prior with full, tied or pooled covariance."""

from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from operator import iadd
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import cholesky, lapack, solve_triangular

from ...arrays import Floats, Ints
from ...core.draws import Variables
from ...costs import Work, dense_work
from ...inputs.rows import Rows
from ...inputs.sample import Sample
from ...kernels.gibbs.dense import DenseChain, DenseStates
from ...kernels.threads import map_chunks
from ...kernels.tilting import DIRECTIONS, DenseNoise, tilt_dense
from ...kernels.triangular import covariances, draw_normal_wishart
from ...records import saved
from ..densities.base import take
from ..densities.ellipsoids import EXACT_POINTS, Ellipsoids
from ..densities.tails import predictive_t
from .block import Graph, Piece, Reader, flat
from .dense_graph import dense_graph
from .measured import MEASURED_FIELDS, Measured


@saved("dense draws", "mu root shared mean_strength df pooling")
class DenseDraws(NamedTuple):
    mu: Floats  # (draw, component, feature)
    root: Floats  # (draw, group, feature, feature): lower triangular, and rootᵀ root is the precision.
    shared: Floats
    mean_strength: Floats
    df: Floats
    pooling: Floats


@saved("dense", MEASURED_FIELDS)
@dataclass(frozen=True, eq=False)
class Dense(Measured[DenseStates, DenseDraws]):
    stream = 0

    @property
    def groups(self) -> int:
        return 1 if self.covariance == "tied" else self.components

    @property
    def prior_nu(self) -> float:
        return len(self.columns) + 1 + self.cov_strength

    @cached_property
    def work(self) -> Work:
        return dense_work(len(self.columns), self.n_classes, self.per_class, self.covariance == "tied")

    def marginal_variables(self, state: DenseStates, count: int, rng: np.random.Generator) -> Variables:
        """Each class's mean, from its marginal Student-t."""
        own, d, means = take(state, 0), len(self.columns), []
        for k in range(self.n_classes):
            noise = solve_triangular(own.whitener[k % self.groups], rng.standard_normal((d, count)), lower=True)
            precision = own.kappa[k] * rng.chisquare(own.nu[k % self.groups] - d + 1, count)
            means.append(own.mean[k] + (noise / np.sqrt(precision)).T)
        return {"mu": (("label", "feature"), self.centre + self.scale * np.stack(means, axis=1))}

    def exact(self, sample: Sample) -> DenseStates | None:
        if self.covariance == "pooled" or not self.gaussian or self.mean_strength is None:
            return None
        d, strength, counts = len(self.columns), self.mean_strength, sample.class_worth
        # Sums are taken about a row of each class, which is near enough to its mean that they do not cancel.
        first = np.zeros(self.n_classes, np.intp)
        first[sample.labels] = np.arange(len(sample))
        origins = sample.rows.values[first][:, self.columns]

        def sums(at: slice) -> tuple[Floats, Floats]:
            rows, labels = sample.rows.values[at], sample.labels[at]
            linear, square = np.zeros((self.n_classes, d)), np.zeros((self.groups, d, d))
            for k in np.flatnonzero(counts):
                own = np.flatnonzero(labels == k)
                gaps = rows.take(own, axis=0)
                gaps = gaps if d == rows.shape[1] else gaps[:, self.columns]
                gaps -= origins[k]
                gaps /= self.scale
                worth = np.ones(len(own)) if sample.weights is None else sample.weights[at][own]
                linear[k] = worth @ gaps
                if sample.weights is not None:
                    gaps *= np.sqrt(worth)[:, None]
                square[k % self.groups] += gaps.T @ gaps
            return linear, square

        linear, psi = (reduce(iadd, parts) for parts in zip(*map_chunks(sums, len(sample), 4 * d), strict=True))
        if np.isnan(linear).any() or np.isnan(origins).any():
            return None
        prior_gap, kappa = self.prior_mean - (origins - self.centre) / self.scale, strength + counts
        shift = (linear + strength * prior_gap) / kappa[:, None]
        for k in range(self.n_classes):
            psi[k % self.groups] += strength * np.outer(prior_gap[k], prior_gap[k])
            psi[k % self.groups] -= kappa[k] * np.outer(shift[k], shift[k])
        whitener = np.stack([_whitener(scatter + self.prior_psi) for scatter in psi])
        nu = self.prior_nu + (counts if self.groups > 1 else counts.sum(keepdims=True))
        parts = (
            self.prior_mean - prior_gap + shift,
            kappa,
            whitener,
            nu,
            np.empty((0, 0)),
            strength,
            np.inf,
            self.pooling,
        )
        return DenseStates(*(np.asarray(part, np.float64)[None] for part in parts))

    def chain(self, rows: Rows, labels: Ints, rng: np.random.Generator) -> DenseChain:
        own = self.standardise(rows)
        x, holes = self.starting_values(own, labels, rng), np.isnan(own.values)
        (n, d), shared = x.shape, np.empty((0, 0))
        if self.covariance == "pooled":
            residuals = np.concatenate(
                [part - part.mean(axis=0) for k in np.unique(labels) if len(part := x[labels == k])]
            )
            residuals = residuals.clip(-10, 10)
            shared = (residuals.T @ residuals + self.prior_psi) / (n + self.cov_strength)
        return DenseChain(
            x=x,
            holes=np.ascontiguousarray(np.nonzero(holes)[1]),
            limits=np.column_stack([limit[holes] for limit in own.limits]),
            hole_starts=np.concatenate([[0], holes.sum(axis=1).cumsum()]),
            tail=np.ones(n) if self.gaussian else 1 / np.maximum(1, (x * x).mean(axis=1) / 100),
            prior_mean=self.prior_mean,
            prior_psi=self.prior_psi,
            prior_nu=self.prior_nu,
            hyper=self.starting_hyper(),
            learned=self.learned,
            shared=shared,
            root=np.zeros((self.groups, d, d)),
            scatter=np.zeros((self.groups, d, d)),
            centre=np.zeros((self.components, d)),
            strength=np.ones(self.components),
            work=np.zeros((n + self.components, d)),
        )

    def prior_states(self, count: int, rng: np.random.Generator) -> DenseStates:
        hyper, d = self.prior_hyper(count, rng), len(self.columns)
        states = DenseStates(
            np.tile(self.prior_mean.repeat(self.per_class, 0), (count, 1, 1)),
            hyper.mean_strength[:, None].repeat(self.components, 1),
            np.tile(_whitener(self.prior_psi), (count, self.groups, 1, 1)),
            np.full((count, self.groups), self.prior_nu),
            np.empty((count, 0, 0)),
            *hyper,
        )
        if self.covariance != "pooled":
            return states
        root, nu = (
            self.draw(states, np.arange(count), rng).root[:, :1],
            d + 1 + hyper.pooling[:, None].repeat(self.groups, 1),
        )
        return states._replace(shared=_covariances(flat(root)), nu=nu, whitener=root / np.sqrt(nu)[..., None, None])

    def predictive(self, states: DenseStates) -> Ellipsoids:
        dof = np.broadcast_to(states.nu - len(self.columns) + 1, states.kappa.shape)
        dof, spread = predictive_t(dof, states.kappa, states.df[:, None])
        return Ellipsoids.of(self.frame, states.whitener, states.mean, spread, dof)

    def draw(self, states: DenseStates, which: Ints, rng: np.random.Generator) -> DenseDraws:
        mu, root = (np.empty((len(which), *array.shape[1:])) for array in (states.mean, states.whitener))
        draw_normal_wishart(which, states.mean, states.kappa, states.whitener, states.nu, rng, mu, root)
        return DenseDraws(
            mu, root, *(array[which] for array in (states.shared, states.mean_strength, states.df, states.pooling))
        )

    def densities(self, draws: DenseDraws) -> Ellipsoids:
        df = np.broadcast_to(draws.df[:, None], draws.mu.shape[:2])
        return Ellipsoids.of(self.frame, draws.root, draws.mu, 1 / df, df, EXACT_POINTS)

    def log_density_draws(self, states: DenseStates, state: int, values: Floats, piece: Piece) -> Floats:
        posterior = (states.mean[state], states.kappa[state], states.whitener[state], states.nu[state])
        seen = (~np.isnan(values[:, self.columns])).sum(axis=1)
        out = np.empty((*piece.chosen.shape, piece.draws))
        out[seen == 0] = 0.0
        directions = DIRECTIONS if out.shape[1] == self.components else DIRECTIONS // 2
        for d in np.unique(seen[seen > 0]).tolist():
            which, nu = np.flatnonzero(seen == d), tuple(states.nu[state] - len(self.columns) + d)
            part = out if len(which) == len(values) else out[which]
            noise = _noise(nu, d, self.components, directions, piece.draws, (*piece.seed, d))
            rows = (piece.chosen[which], piece.share[which])
            tilt_dense(values[which], self.frame, *posterior, states.df[state], *rows, *noise, part)
            if part is not out:
                out[which] = part
        return out

    def covariances(self, draws: DenseDraws) -> Floats:
        shape = (*draws.mu.shape, len(self.columns))
        return np.broadcast_to(_covariances(flat(draws.root)).reshape(draws.root.shape), shape)

    def variances(self, draws: DenseDraws) -> Floats:
        inverses = [(lapack.dtrtri(root, lower=True)[0] ** 2).sum(axis=1) for root in flat(draws.root)]
        return np.broadcast_to(np.reshape(inverses, draws.root.shape[:3]), draws.mu.shape)

    def log_prior(self, draws: DenseDraws) -> dict[str, Floats]:
        d, strength = len(self.columns), draws.mean_strength[:, None]
        gaps = (draws.root @ (draws.mu - self.prior_mean.repeat(self.per_class, 0))[..., None])[..., 0]
        log_root = np.log(np.einsum("sgii->sgi", draws.root)).sum(axis=2)
        means = d / 2 * np.log(strength) + log_root - strength * (gaps**2).sum(axis=2) / 2
        root = draws.root
        if self.covariance == "pooled":
            root = np.linalg.inv(np.linalg.cholesky(draws.shared))[:, None]
            log_root = np.log(np.einsum("sgii->sgi", root)).sum(axis=2)
        cov = (self.prior_nu + d + 1) * log_root - (root @ self.prior_psi * root).sum(axis=(2, 3)) / 2
        # The means of a mixture's components have a learned prior, which is not at the top level.
        top = {} if self.mean_strength is None else {"mu": means.sum(axis=1)}
        return top | {self.spread_name: cov.sum(axis=1)} | self.hyper_log_prior(draws)

    def graph(self, rows: Rows, weights: Any) -> Graph:
        return dense_graph(self, rows, weights, _whitener(self.prior_psi), self.prior_nu)

    def read_draws(self, read: Reader) -> DenseDraws:
        d, mu = len(self.columns), read("standard_mu")
        shared = read("standard_shared_cov") if self.covariance == "pooled" else np.empty((len(mu), 0, 0))
        root = read("standard_root").reshape(len(mu), -1, d, d)
        return DenseDraws(mu.reshape(len(mu), -1, d), root, shared, *self.read_hyper(read, len(mu)))


@lru_cache(maxsize=16)  # Every chunk of rows needs the same noise.
def _noise(
    nu: tuple[float, ...], d: int, components: int, directions: int, count: int, seed: tuple[int, ...]
) -> tuple[float, DenseNoise]:
    """For Wisharts in d dimensions with `nu` degrees of freedom, and with one more."""
    rng, groups = np.random.default_rng(seed), len(nu)
    directions = min(directions, d, components // groups)
    chi2 = rng.chisquare((np.array(nu)[:, None] + 1 - np.arange(d + 1))[..., None], (groups, d + 1, count))
    bartlett = np.stack([rng.standard_normal((groups, directions, directions, count))] * 2)
    for added in (0, 1):
        bartlett[added][:, range(directions), range(directions)] = np.sqrt(chi2[:, 1 - added :][:, :directions])
    logs, along = np.log(chi2), rng.standard_normal((components, count))
    log_det = logs.sum(axis=1) - np.stack([logs[:, 0], logs[:, -1]])
    return rng.random(), DenseNoise(bartlett, log_det, along, 2 * rng.standard_gamma((d - 1) / 2, along.shape))


def _whitener(psi: Floats) -> Floats:
    # The relative ridge keeps Ψ positive definite beside an outlier that is 1e8 spreads away.
    factor = cholesky(psi + np.diag(1e-14 * np.diag(psi)), lower=True)
    return np.ascontiguousarray(lapack.dtrtri(factor, lower=True)[0])


def _covariances(roots: Floats) -> Floats:
    out = np.empty(roots.shape)
    covariances(np.ascontiguousarray(roots), out)
    return out
