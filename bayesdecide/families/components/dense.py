"""Correlated measurements: a normal-inverse-Wishart prior with full, tied or pooled covariance."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, reduce
from operator import iadd
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, lapack, solve_triangular

from ...arrays import Floats, Ints
from ...inputs.sample import Sample
from ...kernels.gibbs.dense import DenseChain, DenseStates
from ...kernels.gibbs.hyper import DF, MEAN_STRENGTH, POOLING
from ...kernels.threads import map_chunks
from ...kernels.tilting import DIRECTIONS, DenseNoise, tilt_dense
from ...kernels.triangular import covariances, draw_normal_wishart
from .block import Graph, Variables, flat
from .ellipsoids import Ellipsoids
from .measured import Measured
from .tails import predictive_t


class DenseDraws(NamedTuple):
    mu: Floats  # (draw, component, feature)
    root: Floats  # (draw, group, feature, feature): lower triangular, and rootᵀ root is the precision.
    hyper: Floats
    shared: Floats


@dataclass(frozen=True, eq=False)
class Dense(Measured):
    part = 0

    @property
    def groups(self) -> int:
        return 1 if self.covariance == "tied" else self.components

    @property
    def prior_nu(self) -> float:
        return len(self.columns) + 1 + self.cov_strength

    @property
    def size(self) -> int:
        return (self.groups * len(self.columns) + self.components) * len(self.columns)

    @property
    def term_cost(self) -> float:
        return len(self.columns) / 14 + len(self.columns) ** 2 / 28 * self.groups / self.components

    @property
    def draw_work(self) -> float:
        return self.groups * len(self.columns) ** 3 / 3

    def marginal_variables(self, state: DenseStates, count: int, rng: np.random.Generator) -> Variables:
        """Each class's mean, from its marginal Student-t."""
        mean, kappa, whitener, nu = (array[0] for array in state[:4])
        d, means = len(self.columns), []
        for k in range(self.n_classes):
            noise = solve_triangular(whitener[k % self.groups], rng.standard_normal((d, count)), lower=True)
            means.append(mean[k] + (noise / np.sqrt(kappa[k] * rng.chisquare(nu[k % self.groups] - d + 1, count))).T)
        return {"mu": (("label", "feature"), self.centre + self.scale * np.stack(means, axis=1))}

    def exact(self, sample: Sample) -> DenseStates | None:
        if self.covariance == "pooled" or not self.gaussian:
            return None
        d, strength, counts = len(self.columns), self.hyper[MEAN_STRENGTH], sample.counts
        # Sums are taken about a row of each class, which is near enough to its mean that they do not cancel.
        first = np.zeros(self.n_classes, np.intp)
        first[sample.labels] = np.arange(len(sample))
        origins = sample.rows[first][:, self.columns]

        def sums(at: slice) -> tuple[Floats, Floats]:
            rows, labels = sample.rows[at], sample.labels[at]
            linear, square = np.zeros((self.n_classes, d)), np.zeros((self.groups, d, d))
            for k in np.flatnonzero(counts):
                gaps = rows.take(np.flatnonzero(labels == k), axis=0)
                gaps = gaps if d == rows.shape[1] else gaps[:, self.columns]
                gaps -= origins[k]
                gaps /= self.scale
                linear[k] = np.ones(len(gaps)) @ gaps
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
        nu = self.prior_nu + (counts if self.groups > 1 else np.array([len(sample)]))
        arrays = (self.prior_mean - prior_gap + shift, kappa, whitener, nu, self.hyper, np.empty((0, 0)))
        return DenseStates(*(array[None] for array in arrays))

    def chain(self, sample: Sample, rng: np.random.Generator) -> DenseChain:
        x = self.standardise(sample)
        (n, d), missing = x.shape, np.isnan(x)
        shared = np.empty((0, 0))
        if missing.any() or self.covariance == "pooled":
            own = np.eye(self.n_classes)[sample.labels]
            means = own @ (own.T @ np.nan_to_num(x) / np.maximum(own.T @ ~missing, 1))
            x = np.where(missing, means + rng.standard_normal(x.shape), x)
            if self.covariance == "pooled":
                residuals = (x - means).clip(-10, 10)
                shared = (residuals.T @ residuals + self.prior_psi) / (n + self.cov_strength)
        return DenseChain(
            x=x,
            holes=np.ascontiguousarray(np.nonzero(missing)[1]),
            hole_starts=np.concatenate([[0], missing.sum(axis=1).cumsum()]),
            weight=np.ones(n) if self.gaussian else 1 / np.maximum(1, (x * x).mean(axis=1) / 100),
            prior_mean=self.prior_mean,
            prior_psi=self.prior_psi,
            prior_nu=self.prior_nu,
            hyper=self.starting_hyper(rng),
            learn=self.learn,
            shared=shared,
            root=np.zeros((self.groups, d, d)),
            scatter=np.zeros((self.groups, d, d)),
            centre=np.zeros((self.components, d)),
            strength=np.ones(self.components),
            work=np.zeros((n + self.components, d)),
        )

    def blank_states(self, count: int) -> DenseStates:
        d, pooled = len(self.columns), self.covariance == "pooled"
        shapes = [(self.components, d), (self.components,), (self.groups, d, d), (self.groups,), (3,)]
        return DenseStates(*(np.zeros((count, *shape)) for shape in (*shapes, (d * pooled, d * pooled))))

    def prior_states(self, count: int, rng: np.random.Generator) -> DenseStates:
        states, d = self.blank_states(count), len(self.columns)
        states.hyper[:], states.mean[:] = self.prior_hyper(count, rng), self.prior_mean.repeat(self.per_class, 0)
        states.kappa[:] = states.hyper[:, MEAN_STRENGTH, None]
        states.whitener[:], states.nu[:] = _whitener(self.prior_psi), self.prior_nu
        if self.covariance == "pooled":
            root = self.draw(states, np.arange(count), rng).root[:, 0]
            states.shared[:], states.nu[:] = _covariances(root), d + 1 + states.hyper[:, POOLING, None]
            states.whitener[:] = root[:, None] / np.sqrt(states.nu)[..., None, None]
        return states

    def predictive(self, states: DenseStates) -> Ellipsoids:
        dof = np.broadcast_to(states.nu - len(self.columns) + 1, states.kappa.shape)
        dof, spread = predictive_t(dof, states.kappa, states.hyper[:, DF, None])
        return self._ellipsoids(states.whitener, states.mean, spread, dof)

    def draw(self, states: DenseStates, which: Ints, rng: np.random.Generator) -> DenseDraws:
        mu, root = (np.empty((len(which), *array.shape[1:])) for array in (states.mean, states.whitener))
        draw_normal_wishart(which, states.mean, states.kappa, states.whitener, states.nu, rng, mu, root)
        return DenseDraws(mu, root, states.hyper[which], states.shared[which])

    def densities(self, draws: DenseDraws) -> Ellipsoids:
        df = np.broadcast_to(draws.hyper[:, DF, None], draws.mu.shape[:2])
        return self._ellipsoids(draws.root, draws.mu, 1 / df, df)

    def log_density_draws(
        self, states: DenseStates, state: int, rows: Floats, share: Floats, count: int, seed: list[int]
    ) -> Floats:
        posterior = (states.mean[state], states.kappa[state], states.whitener[state], states.nu[state])
        seen = (~np.isnan(rows[:, self.columns])).sum(axis=1)
        out = np.empty((len(rows), self.components, count))
        out[seen == 0] = 0.0
        for d in np.unique(seen[seen > 0]).tolist():
            which, nu = np.flatnonzero(seen == d), tuple(states.nu[state] - len(self.columns) + d)
            part = out if len(which) == len(rows) else out[which]
            noise = _noise(nu, d, self.components, count, (*seed, d))
            tilt_dense(rows[which], self.frame, *posterior, states.hyper[state, DF], share[which], *noise, part)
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
        d, strength = len(self.columns), draws.hyper[:, MEAN_STRENGTH, None]
        gaps = (draws.root @ (draws.mu - self.prior_mean.repeat(self.per_class, 0))[..., None])[..., 0]
        log_root = np.log(np.einsum("sgii->sgi", draws.root)).sum(axis=2)
        means = d / 2 * np.log(strength) + log_root - strength * (gaps**2).sum(axis=2) / 2
        root = draws.root
        if self.covariance == "pooled":
            root = np.linalg.inv(np.linalg.cholesky(draws.shared))[:, None]
            log_root = np.log(np.einsum("sgii->sgi", root)).sum(axis=2)
        cov = (self.prior_nu + d + 1) * log_root - (root @ self.prior_psi * root).sum(axis=(2, 3)) / 2
        # The means of a mixture's components have a learned prior, which is not at the top level.
        top = {} if self.learn[MEAN_STRENGTH] else {"mu": means.sum(axis=1)}
        return top | {"cov" if self.gaussian else "scale": cov.sum(axis=1)} | self.hyper_log_prior(draws.hyper)

    def graph(self, sample: Sample) -> Graph:
        from .dense_graph import dense_graph

        return dense_graph(self, sample, _whitener(self.prior_psi))

    def read_draws(self, posterior: Callable[[str], Floats]) -> DenseDraws:
        d, mu = len(self.columns), posterior("standard_mu")
        shared = posterior("standard_shared_cov") if self.covariance == "pooled" else np.empty((len(mu), 0, 0))
        root = posterior("standard_root").reshape(len(mu), -1, d, d)
        return DenseDraws(mu.reshape(len(mu), -1, d), root, self.read_hyper(posterior, len(mu)), shared)

    def _ellipsoids(self, whitener: Floats, mean: Floats, spread: Floats, dof: Floats) -> Ellipsoids:
        group = np.arange(spread.size) // (self.components // self.groups)
        return Ellipsoids(self.frame, flat(whitener), group, flat(mean), spread.flatten(), dof.flatten())


@lru_cache(maxsize=16)  # Every chunk of rows needs the same noise.
def _noise(
    nu: tuple[float, ...], d: int, components: int, count: int, seed: tuple[int, ...]
) -> tuple[float, DenseNoise]:
    """For Wisharts in d dimensions with `nu` degrees of freedom, and with one more."""
    rng, groups = np.random.default_rng(seed), len(nu)
    directions = min(DIRECTIONS, d, components // groups)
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
