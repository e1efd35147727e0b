"""Small positive definite matrices, in place. At these sizes a call to LAPACK costs more than the work.

A whitener of Ψ is the lower triangular W with WᵀW = Ψ⁻¹; a root of a precision P is the same for P⁻¹.
"""

import math

import numpy as np

from ..arrays import Floats, Ints
from .compiling import kernel, step


@step
def cholesky(matrix: Floats, d: int) -> float:
    """Overwrite the leading d × d lower triangle with its Cholesky factor, and return the log determinant."""
    log_det, product = 0.0, 1.0
    for i in range(d):
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(j):
                rest -= matrix[i, k] * matrix[j, k]
            if j < i:
                matrix[i, j] = rest / matrix[j, j]
            else:
                # Rounding can turn a pivot negative beside an outlier that is 1e8 spreads away.
                rest = max(rest, 1e-14 * matrix[i, i])
                matrix[i, i] = math.sqrt(rest)
                product *= rest
        if not 1e-100 < product < 1e100:
            log_det, product = log_det + math.log(product), 1.0
    return log_det + math.log(product)


@step
def solve_lower(factor: Floats, vector: Floats, d: int) -> None:
    """vector ← factor⁻¹ vector, in the first d entries."""
    for i in range(d):
        rest = vector[i]
        for j in range(i):
            rest -= factor[i, j] * vector[j]
        vector[i] = rest / factor[i, i]


@step
def invert_lower(factor: Floats, out: Floats) -> None:
    for i in range(len(factor)):
        for j in range(len(factor)):
            out[i, j] = 0.0
        for k in range(i):
            weight = -factor[i, k] / factor[i, i]
            for j in range(k + 1):
                out[i, j] += weight * out[k, j]
        out[i, i] = 1 / factor[i, i]


@step
def whiten(matrix: Floats, out: Floats) -> None:
    """The whitener of `matrix`, which is overwritten."""
    cholesky(matrix, len(matrix))
    invert_lower(matrix, out)


@step
def draw_root(whitener: Floats, nu: float, rng: np.random.Generator, out: Floats) -> None:
    """The root of a precision drawn from Wishart(ν, Ψ⁻¹), by Bartlett's decomposition."""
    d = len(whitener)
    for i in range(d):
        diagonal = math.sqrt(2 * rng.standard_gamma((nu - d + 1 + i) / 2))
        for j in range(d):
            out[i, j] = diagonal * whitener[i, j]
        for k in range(i):
            weight = rng.standard_normal()
            for j in range(k + 1):
                out[i, j] += weight * whitener[k, j]


@step
def add_gram(root: Floats, weight: float, out: Floats) -> None:
    """out += weight × rootᵀ root, in the lower triangle."""
    for k in range(len(root)):
        for i in range(k + 1):
            scaled = weight * root[k, i]
            for j in range(i + 1):
                out[i, j] += scaled * root[k, j]


@kernel
def draw_normal_wishart(
    state: Ints,
    mean: Floats,
    kappa: Floats,
    whitener: Floats,
    nu: Floats,
    rng: np.random.Generator,
    mu: Floats,
    root: Floats,
) -> None:
    """From each chosen state, means (draw, component, d) and precision roots (draw, group, d, d)."""
    _, components, d = mu.shape
    groups = root.shape[1]
    for s in range(len(state)):
        at = state[s]
        for g in range(groups):
            draw_root(whitener[at, g], nu[at, g], rng, root[s, g])
        for c in range(components):
            noise = mu[s, c]
            for j in range(d):
                noise[j] = rng.standard_normal() / math.sqrt(kappa[at, c])
            solve_lower(root[s, c % groups], noise, d)
            for j in range(d):
                noise[j] += mean[at, c, j]


@kernel
def covariances(root: Floats, out: Floats) -> None:
    """(rootᵀ root)⁻¹ for a stack of roots."""
    d = root.shape[1]
    factor = np.empty((d, d))
    for s in range(len(root)):
        invert_lower(root[s], factor)
        for i in range(d):
            for j in range(i + 1):
                total = 0.0
                for k in range(j + 1):
                    total += factor[i, k] * factor[j, k]
                out[s, i, j] = out[s, j, i] = total


@kernel
def colour(whitener: Floats, group: Ints, noise: Floats) -> None:
    """Give each row of white noise the covariance of its group."""
    for i in range(len(noise)):
        solve_lower(whitener[group[i]], noise[i], noise.shape[1])
