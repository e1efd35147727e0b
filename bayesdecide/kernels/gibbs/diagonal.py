"""Measurements that are independent within a component. With heavy tails, each cell has its own weight."""

import math
from typing import NamedTuple

import numpy as np

from ...arrays import Bools, Floats, Ints
from ..compiling import step
from ..elementary import log
from .hyper import DF, MEAN_STRENGTH, draw_df, draw_mean_strength


class DiagonalStates(NamedTuple):
    """Normal-inverse-χ² posteriors over (state, component, feature), given the latent variables."""

    mean: Floats
    kappa: Floats
    psi: Floats
    nu: Floats
    hyper: Floats  # (state, 3)


class DiagonalChain(NamedTuple):
    x: Floats  # (obs, feature)
    weight: Floats  # (obs, feature): 0 for a missing cell.
    prior_mean: Floats  # (label, feature)
    prior_psi: Floats  # (feature)
    prior_nu: float
    hyper: Floats
    learn: Bools
    mu: Floats  # (component, feature)
    precision: Floats


@step
def draw_parameters(
    chain: DiagonalChain, states: DiagonalStates, at: int, component: Ints, scores: Floats, rng: np.random.Generator
) -> None:
    """Write the conjugate posterior into state `at`, draw from it, and add the rows' log densities to `scores`."""
    mean, kappa, psi, nu = states.mean[at], states.kappa[at], states.psi[at], states.nu[at]
    x, weight, mu, precision, strength = chain.x, chain.weight, chain.mu, chain.precision, chain.hyper[MEAN_STRENGTH]
    (components, d), per_class = mean.shape, scores.shape[1]
    for c in range(components):
        for j in range(d):
            mean[c, j], kappa[c, j] = chain.prior_mean[c // per_class, j], strength
            psi[c, j], nu[c, j] = chain.prior_psi[j], chain.prior_nu
    for i in range(len(x)):
        c = component[i]
        for j in range(d):
            gap, gain = x[i, j] - mean[c, j], weight[i, j] / (kappa[c, j] + weight[i, j])
            psi[c, j] += kappa[c, j] * gain * gap * gap
            mean[c, j] += gain * gap
            kappa[c, j] += weight[i, j]
            nu[c, j] += weight[i, j] > 0
    log_precision = np.empty((components, d))
    for c in range(components):
        for j in range(d):
            precision[c, j] = 2 * rng.standard_gamma(nu[c, j] / 2) / psi[c, j]
            log_precision[c, j] = log(precision[c, j])
            mu[c, j] = mean[c, j] + rng.standard_normal() / math.sqrt(kappa[c, j] * precision[c, j])
    for i in range(3):
        states.hyper[at, i] = chain.hyper[i]
    for i in range(len(x) if per_class > 1 else 0):
        first = component[i] - component[i] % per_class
        for c in range(first, first + per_class):
            total = 0.0
            for j in range(d):
                total += (weight[i, j] > 0) * log_precision[c, j]
                total -= weight[i, j] * precision[c, j] * (x[i, j] - mu[c, j]) ** 2
            scores[i, c - first] += 0.5 * total


@step
def draw_the_rest(chain: DiagonalChain, component: Ints, sizes: Ints, rng: np.random.Generator) -> None:
    x, weight, mu, precision, hyper = chain.x, chain.weight, chain.mu, chain.precision, chain.hyper
    components, d = mu.shape
    if chain.learn[MEAN_STRENGTH]:
        count, deviations = 0, 0.0
        for c in range(components):
            for j in range(d if sizes[c] else 0):
                gap = mu[c, j] - chain.prior_mean[c * len(chain.prior_mean) // components, j]
                count, deviations = count + 1, deviations + precision[c, j] * gap * gap
        hyper[MEAN_STRENGTH] = draw_mean_strength(count, deviations, rng)
    if hyper[DF] == np.inf:
        return
    squares, count = np.empty(x.size), 0
    for i in range(len(x)):
        for j in range(d):
            squares[count] = precision[component[i], j] * (x[i, j] - mu[component[i], j]) ** 2
            count += weight[i, j] > 0
    if chain.learn[DF]:
        hyper[DF] = draw_df(hyper[DF], squares[:count], 1, rng)
    count = 0
    for i in range(len(x)):
        for j in range(d):
            if weight[i, j] > 0:
                weight[i, j] = 2 * rng.standard_gamma((hyper[DF] + 1) / 2) / (hyper[DF] + squares[count])
                count += 1
