"""Measurements that are independent within a component. With heavy tails, each cell has its own weight."""

import math
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Floats, Ints
from ...records import saved
from ..compiling import step
from ..elementary import log
from .allocation import Allocation
from .hyper import Learned, draw_between, draw_df, draw_mean_strength


@saved("diagonal states", "mean kappa psi nu mean_strength df")
class DiagonalStates(NamedTuple):
    """Normal-inverse-χ² posteriors over (state, component, feature), given the latent variables."""

    mean: Floats
    kappa: Floats
    psi: Floats
    nu: Floats
    mean_strength: Floats  # (state)
    df: Floats


class DiagonalChain(NamedTuple):
    x: Floats  # (obs, feature), with the bounded cells' current values.
    tail: Floats  # (obs, feature): what multiplies a cell's precision. It is 0 for a missing cell.
    bounded: Ints  # (cell, 2): the row and column of each bounded cell,
    limits: Floats  # and its bounds.
    spherical: bool
    prior_mean: Floats  # (label, feature)
    prior_psi: Floats  # (feature)
    prior_nu: float
    hyper: Any  # One `HYPER`.
    learned: Learned
    mu: Floats  # (component, feature)
    precision: Floats


@step
def condition(
    chain: DiagonalChain, states: DiagonalStates, at: int, allocation: Allocation, rng: np.random.Generator
) -> None:
    mean, kappa, psi, nu = states.mean[at], states.kappa[at], states.psi[at], states.nu[at]
    x, tail, mu, precision, hyper = chain.x, chain.tail, chain.mu, chain.precision, chain.hyper[0]
    components, d = mean.shape
    for c in range(components):
        for j in range(d):
            mean[c, j], kappa[c, j] = chain.prior_mean[c // allocation.per_class, j], hyper.mean_strength
            psi[c, j], nu[c, j] = 0.0, 0.0
    for i in range(len(x)):
        c, worth = allocation.component[i], allocation.worth[i]
        for j in range(d):
            gap, weight = x[i, j] - mean[c, j], worth * tail[i, j]
            gain = weight / (kappa[c, j] + weight)
            psi[c, j] += kappa[c, j] * gain * gap * gap
            mean[c, j] += gain * gap
            kappa[c, j] += weight
            nu[c, j] += worth * (tail[i, j] > 0)
    log_precision = np.empty((components, d))
    for c in range(components):
        all_psi = all_nu = 0.0
        for j in range(d):
            all_psi, all_nu = all_psi + psi[c, j], all_nu + nu[c, j]
        for j in range(d):
            psi[c, j] = chain.prior_psi[j] + (all_psi if chain.spherical else psi[c, j])
            nu[c, j] = chain.prior_nu + (all_nu if chain.spherical else nu[c, j])
            if chain.spherical and j:
                precision[c, j] = precision[c, 0]
            else:
                precision[c, j] = 2 * rng.standard_gamma(nu[c, j] / 2) / psi[c, j]
            log_precision[c, j] = log(precision[c, j])
            mu[c, j] = mean[c, j] + rng.standard_normal() / math.sqrt(kappa[c, j] * precision[c, j])
    states.mean_strength[at], states.df[at] = hyper.mean_strength, hyper.df
    for i in range(len(x)):
        start, first = allocation.starts[i], allocation.first[i]
        width = allocation.starts[i + 1] - start
        if width == 1:
            continue
        for c in range(first, first + width):
            total = 0.0
            for j in range(d):
                total += (tail[i, j] > 0) * log_precision[c, j]
                total -= tail[i, j] * precision[c, j] * (x[i, j] - mu[c, j]) ** 2
            allocation.scores[start + c - first] += 0.5 * total


@step
def complete(chain: DiagonalChain, allocation: Allocation, rng: np.random.Generator) -> None:
    x, tail, mu, precision, hyper = chain.x, chain.tail, chain.mu, chain.precision, chain.hyper[0]
    (components, d), component = mu.shape, allocation.component
    if chain.learned.mean_strength:
        count, deviations = 0, 0.0
        for c in range(components):
            if allocation.members[c]:
                for j in range(d):
                    gap = mu[c, j] - chain.prior_mean[c // allocation.per_class, j]
                    count, deviations = count + 1, deviations + precision[c, j] * gap * gap
        hyper.mean_strength = draw_mean_strength(count, deviations, rng)
    for cell in range(len(chain.bounded)):
        i, j = chain.bounded[cell, 0], chain.bounded[cell, 1]
        sd = 1 / math.sqrt(precision[component[i], j] * tail[i, j])
        x[i, j] = draw_between(mu[component[i], j], sd, chain.limits[cell, 0], chain.limits[cell, 1], rng)
    if hyper.df == np.inf:
        return
    squares, worth, count = np.empty(x.size), np.empty(x.size), 0
    for i in range(len(x)):
        for j in range(d):
            squares[count] = precision[component[i], j] * (x[i, j] - mu[component[i], j]) ** 2
            worth[count] = allocation.worth[i]
            count += tail[i, j] > 0
    if chain.learned.df:
        hyper.df = draw_df(hyper.df, squares[:count], worth[:count], 1.0, rng)
    count = 0
    for i in range(len(x)):
        for j in range(d):
            if tail[i, j] > 0:
                tail[i, j] = 2 * rng.standard_gamma((hyper.df + 1) / 2) / (hyper.df + squares[count])
                count += 1
