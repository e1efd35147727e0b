"""The stack that `BayesClassifier()` uses, chosen from the table's shape and column types alone."""

from collections.abc import Iterator

import numpy as np

from ..inputs.sample import Sample
from .base import Family
from .prior import Prior
from .shape import Shape
from .stack import Stack
from .standard import Gaussian, Mixture, StudentT
from .warps.indicators import Indicators
from .warps.scales import Unskewed
from .warps.screening import Screened

_MOST_INDICATORS = 200
# Every fold keeps its covariances, so memory limits the measurements that can have one.
_MOST_CORRELATED = 2500


def default_family(sample: Sample) -> Family:
    """The candidates in order of merit, as far as they fit in the time that a table of this shape is allowed."""
    shape = Shape.of(sample)
    budget, members = shape.budget, dict[str, Family]()
    for name, family, seconds in _candidates(shape):
        if seconds <= budget or not members:
            members[name], budget = family, budget - seconds
    spare = budget / shape.budget  # The costs are for 8 states.
    fold_states = 24 if spare > 0.6 else 16 if spare > 0.4 else 8
    return Stack(members, cv=5 if shape.rows <= 20_000 else 3, fold_states=fold_states)


def _candidates(shape: Shape) -> Iterator[tuple[str, Family, float]]:
    """Each with its cost. Together they span pooling, shrinkage, skew, tails, clusters and idle columns."""
    n, d, cost = shape.rows, shape.measurements, shape.seconds
    columns = d + shape.categories

    def shared(strength: float, correlation: float, spread: float | None = 1) -> Prior:
        """Covariances drawn towards the pooled one, and components that all stay in use."""
        return Prior(cov_strength=max(strength, 0.01), correlation=correlation, spread=spread, weight_concentration=1)

    def clusters(count: int, covariance: str, df: float, prior: Prior) -> Family:
        return Mixture(count, covariance=covariance, df=df, prior=prior)

    yield "naive Bayes", Gaussian("diag"), cost("diag")
    # Its weight is a floor under every probability: for wrong labels, and for columns that say little.
    alike = Prior(mean_strength=1e4 * n, cov_strength=1e4 * n, level_concentration=1e4 * n)
    yield "classes all alike", Gaussian("diag", prior=alike), cost("diag")
    if columns > n / 4:  # Most differences between the classes' means are then noise.
        for name, strength in (("shrunk", 1), ("strongly shrunk", 8)):
            prior = Prior(mean_strength=strength * n / shape.classes, cov_strength=10 * n)
            yield f"naive Bayes, {name}", Gaussian("diag", prior=prior), cost("diag")
    for keep in (3, 10, 40):
        if columns > max(20, 3 * keep) and keep < n / 2:
            yield (
                f"linear in {keep} columns",
                Screened(Gaussian("tied"), keep),
                cost("tied", d=min(d, keep), screens=keep),
            )
    if shape.categories and shape.levels <= _MOST_INDICATORS:
        family: Family = Indicators(Gaussian("tied", prior=shared(0.02 * n, 0)))
        yield "linear in indicators", family, cost("tied", d=d + shape.levels)
    if 0 < d <= _MOST_CORRELATED:
        yield "linear", Gaussian("tied"), cost("tied")
        yield "linear, unskewed and shrunk", Unskewed(Gaussian("tied", prior=shared(0.1 * n, 0, 1.5))), cost("tied")
    if 0 < d < min(max(2 * n, 100), _MOST_CORRELATED / 5):
        yield "quadratic, unskewed and shrunk", Unskewed(Gaussian(prior=shared(0.03 * n, 0.5))), cost("full")
        yield "quadratic, pooled", Gaussian(prior=shared(0.1 * n, 0.9)), cost("full")
        yield "quadratic, smoothed", Gaussian(prior=shared(0.1 * n, 0.5, 10)), cost("full")
        yield "quadratic, partly pooled", Gaussian(prior=shared(0.03 * n, 0.99)), cost("full")
        yield "quadratic", Gaussian(), cost("full")
        yield (
            "heavy tails, smoothed",
            StudentT("full", df=4, prior=shared(0.1 * n, 0.5, 10)),
            cost("full", tails=True),
        )
    yield "many small clusters", Unskewed(clusters(32, "tied", 8, shared(d, 0, None))), cost("tied", 32)
    if (keep := min(round(0.3 * columns), 30)) > 0:
        family = Screened(Unskewed(clusters(3, "full", 4, shared(keep, 0.9))), keep)
        yield "clusters in the telling columns", family, cost("full", 3, d=min(d, keep), screens=keep)
    yield "two clusters", clusters(2, "tied", np.inf, Prior(weight_concentration=1)), cost("tied", 2)
    if d:
        yield "many axis-aligned clusters", clusters(16, "diag", np.inf, shared(4, 0, None)), cost("diag", 16)
    yield "a few clusters", Unskewed(clusters(4, "tied", 8, shared(d, 0.9, None))), cost("tied", 4)
    if d:
        yield "shaped clusters", clusters(3, "full", 4, shared(d, 0.9)), cost("full", 3)
