"""Rates by Monte Carlo, for any number of features."""

import math
from collections.abc import Callable

import numpy as np

from ... import decision
from ...arrays import Floats, Ints
from ...core.draws import Draws
from ...inputs.rows import Rows
from ..rule import Rule


def simulated_rates(
    draws: Draws,
    shares: Floats,
    rule: Rule,
    rows: int,
    rng: np.random.Generator,
    fitted: Callable[[Floats], Ints] | None = None,
) -> tuple[Floats, Floats]:
    """The Bayes rule's outcomes over (draw, outcome, label), and variances with the total as a last label.

    E[outcome(k, a(x)) | k] = E[w_k(x) outcome(k, a(x))] / E[w_k(x)], with w_k = p(x | k) / Σ_j p(x | j) and
    x from every class alike. So a row counts for each class by its density, and its label adds no noise.
    Given `fitted`, the result is that rule's excess over the Bayes rule. Fewer rows suffice for that, since
    the two mostly agree.
    """
    count, n_classes = shares.shape
    per_class = max(2, math.ceil(rows / n_classes))
    points = draws.simulate(np.repeat(np.arange(n_classes), per_class), rng)
    log_density = draws.log_density(Rows(points))
    weights = decision.probabilities(log_density.reshape(-1, n_classes)).reshape(log_density.shape)
    weights /= np.maximum(np.einsum("snk->sk", weights), 1e-300)[:, None]
    with np.errstate(divide="ignore"):
        bayes = rule.decide(log_density + np.log(shares)[:, None])
    other = None if fitted is None else fitted(np.concatenate(points)).reshape(bayes.shape)

    rates, variances = (np.zeros((count, len(rule.outcomes), n_classes + extra)) for extra in (0, 1))
    for o, table in enumerate(rule.outcomes[: 1 if rule.is_plain else None]):
        values = table.T[bayes] if other is None else table.T[other] - table.T[bayes]
        rates[:, o] = np.einsum("snk,snk->sk", weights, values)
        residuals = weights * (values - rates[:, o, None])
        variances[:, o, :-1] = _variance(residuals, per_class)
        variances[:, o, -1:] = _variance(residuals @ shares[..., None], per_class)
    return rates, variances


def _variance(terms: Floats, per_class: int) -> Floats:
    """Of the sum over rows of terms (draw, obs, column), when each class has its fixed number of rows."""
    by_class = terms.reshape(len(terms), -1, per_class, terms.shape[-1])
    squares = np.einsum("snk,snk->sk", terms, terms)
    between = (np.einsum("sjnk->sjk", by_class) ** 2).sum(axis=1) / per_class
    return np.maximum(squares - between, 0) * per_class / (per_class - 1)
