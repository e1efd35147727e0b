"""Rates by Monte Carlo, for any number of features."""

from collections.abc import Callable

import numpy as np

from ... import decision
from ...arrays import Floats, Ints
from ...families.base import Draws
from ..rule import Rule


def simulated_rates(
    draws: Draws,
    shares: Floats,
    rule: Rule,
    fitted: Callable[[Floats], Ints] | None,
    per_class: int,
    exact: Floats | None,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """Outcomes over (draw, rule, outcome, label), and their variances with the total as one more label.

    E[outcome(k, a(x)) | k] = E[w_k(x) outcome(k, a(x))] / E[w_k(x)], with w_k = p(x | k) / Σ_j p(x | j) and
    x from every class alike. So a row counts for each class by its density, and its label adds no noise.
    The rules are the Bayes rule and, if given, `fitted`. Where the first is known to be `exact`, only the
    difference between the two is left to chance.
    """
    count, n_classes = shares.shape
    rows = draws.simulate(np.repeat(np.arange(n_classes), per_class), rng)
    log_density = draws.log_density(rows)
    weights = decision.probabilities(log_density.reshape(-1, n_classes)).reshape(log_density.shape)
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
    with np.errstate(divide="ignore"):
        bayes = rule.decide(log_density + np.log(shares)[:, None])
    actions = [bayes] if fitted is None else [bayes, fitted(np.concatenate(rows)).reshape(bayes.shape)]

    rates = np.zeros((count, len(actions), len(rule.outcomes), n_classes))
    variances = np.zeros((*rates.shape[:-1], n_classes + 1))
    for o, table in enumerate(rule.outcomes[: 1 if rule.is_plain else None]):
        for r, action in enumerate(actions):
            values = table.T[action] if exact is None else table.T[action] - table.T[bayes]
            rates[:, r, o] = np.einsum("snk,snk->sk", weights, values)
            residuals = weights * (values - rates[:, r, o, None])
            variances[:, r, o, :-1] = _variance(residuals, per_class)
            variances[:, r, o, -1:] = _variance(residuals @ shares[..., None], per_class)
    if exact is not None:
        rates = np.clip(rates + exact[:, None], rule.outcomes.min(axis=2), rule.outcomes.max(axis=2))
    return rates, variances


def _variance(terms: Floats, per_class: int) -> Floats:
    """Of the sum over rows of terms (draw, obs, column), when each class has its fixed number of rows."""
    by_class = terms.reshape(len(terms), -1, per_class, terms.shape[-1])
    squares = np.einsum("snk,snk->sk", terms, terms)
    between = (np.einsum("sjnk->sjk", by_class) ** 2).sum(axis=1) / per_class
    return np.maximum(squares - between, 0) * per_class / (per_class - 1)
