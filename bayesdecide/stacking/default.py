"""The stack that `BayesClassifier()` uses, chosen from the table's shape and column types alone."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..components.prior import Prior
from ..core.family import Family
from ..families.standard import Gaussian, Mixture, StudentT
from ..families.warps.indicators import Indicators
from ..families.warps.scales import Unskewed
from ..families.warps.screening import Screened
from ..families.warps.sparing import Sparing
from ..inputs.sample import Sample
from .shape import Shape
from .stack import Stack

_MOST_INDICATORS = 200
# Every fold keeps its covariances, so memory limits the measurements that can have one.
_MOST_CORRELATED = 2500
_CONCENTRATION, _DOUBTFUL_CONCENTRATION = 0.03, 0.1
# Over the number of rows, this is a cautious member's: among ten rows, some bold member is right by luck.
_CAUTION = 5.0
# More unlabelled rows would only drown the labelled ones.
_MOST_DOUBTFUL = 3000
# Classes with fewer independent rows than this, on average, get cautious members.
_FEW_ROWS = 50
# More states in a fold cost time in proportion, and gave no better weights.
_FOLD_STATES = 8
# The long chains of a describing model take about ten times as long as its part in the stack.
_DESCRIBING_SECONDS = 0.15
# With more measurements than this for each row, clusters are noise.
_MOST_CLUSTERED = 2


class Candidate(NamedTuple):
    name: str
    family: Family
    seconds: float
    describes: bool = True  # False where the prior pins the parameters down, for the sake of the probabilities.
    concentration: float = _CONCENTRATION


def default_stack(sample: Sample) -> Stack:
    """The candidates in order of merit, as far as they fit in the time that a table of this shape is allowed."""
    shape = Shape.of(sample)
    budget, chosen = shape.budget, list[Candidate]()
    for candidate in _candidates(shape):
        if candidate.seconds <= budget or not chosen:
            chosen.append(candidate)
            budget -= candidate.seconds
    return Stack(
        {candidate.name: candidate.family for candidate in chosen},
        cv=5 if shape.rows <= 20_000 else 3,
        fold_states=_FOLD_STATES,
        concentration={candidate.name: candidate.concentration for candidate in chosen},
        describers=[candidate.name for candidate in chosen if candidate.describes],
    )


def _candidates(shape: Shape) -> Iterator[Candidate]:
    """Together they span pooling, shrinkage, skew, tails, clusters and idle columns."""
    for candidates in (_naive, _linear, _cautious, _quadratic, _with_doubtful_rows, _clusters):
        for candidate in candidates(shape):
            if shape.doubtful and candidates is not _with_doubtful_rows:
                candidate = candidate._replace(family=Sparing(candidate.family))
            yield candidate


def _shared(strength: float, correlation: float, spread: float | None = 1) -> Prior:
    """Covariances drawn towards the pooled one, and components that all stay in use."""
    return Prior(cov_strength=max(strength, 0.01), correlation=correlation, spread=spread, weight_concentration=1)


def _naive(shape: Shape) -> Iterator[Candidate]:
    n, cost = shape.worth, shape.seconds("diag")
    yield Candidate("naive Bayes", Gaussian("diag"), cost)
    # Its weight is a floor under every probability: for wrong labels, and for columns that say little.
    alike = Prior(mean_strength=1e4 * n, cov_strength=1e4 * n, level_concentration=1e4 * n)
    yield Candidate("classes all alike", Gaussian("diag", prior=alike), cost, describes=False)
    if shape.measurements + shape.categories > n / 4:  # Most differences between the classes' means are then noise.
        for name, strength in (("shrunk", 1), ("strongly shrunk", 8)):
            prior = Prior(mean_strength=strength * n / shape.classes, cov_strength=10 * n)
            yield Candidate(f"naive Bayes, {name}", Gaussian("diag", prior=prior), cost, describes=False)


def _linear(shape: Shape) -> Iterator[Candidate]:
    n, d = shape.worth, shape.measurements
    for keep in (3, 10, 40):
        if d + shape.categories > max(20, 3 * keep) and keep < n / 2:
            cost = shape.seconds("tied", d=min(d, keep), screens=keep)
            yield Candidate(f"linear in {keep} columns", Screened(Gaussian("tied"), keep), cost)
    if 0 < shape.levels <= _MOST_INDICATORS:
        family = Indicators(Gaussian("tied", prior=_shared(0.02 * n, 0)))
        yield Candidate("linear in indicators", family, shape.seconds("tied", d=d + shape.levels))
    if 0 < d <= _MOST_CORRELATED:
        yield Candidate("linear", Gaussian("tied"), shape.seconds("tied"))
        shrunk = Unskewed(Gaussian("tied", prior=_shared(0.1 * n, 0, 1.5)))
        yield Candidate("linear, unskewed and shrunk", shrunk, shape.seconds("tied"))


def _cautious(shape: Shape) -> Iterator[Candidate]:
    """Their means are drawn together, and their spreads towards those of the whole table."""
    if shape.worth >= _FEW_ROWS * shape.classes:
        return
    prior = max(_CAUTION / shape.worth, _CONCENTRATION)
    naive = StudentT("diag", df=4, prior=Prior(mean_strength=1, cov_strength=30, between=1, level_concentration=2))
    yield Candidate("cautious naive Bayes", naive, shape.seconds("diag", tails=True), False, prior)
    if shape.levels <= _MOST_INDICATORS:
        linear = Indicators(StudentT("tied", df=4, prior=Prior(mean_strength=5, cov_strength=3, between=1)))
        cost = shape.seconds("tied", tails=True, d=shape.measurements + shape.levels)
        yield Candidate("cautious linear", linear, cost, False, prior)


def _quadratic(shape: Shape) -> Iterator[Candidate]:
    n, cost = shape.worth, shape.seconds("full")
    if not 0 < shape.measurements < min(max(2 * n, 100), _MOST_CORRELATED / 5):
        return
    yield Candidate("quadratic, unskewed and shrunk", Unskewed(Gaussian(prior=_shared(0.03 * n, 0.5))), cost)
    yield Candidate("quadratic, pooled", Gaussian(prior=_shared(0.1 * n, 0.9)), cost)
    yield Candidate("quadratic, smoothed", Gaussian(prior=_shared(0.1 * n, 0.5, 10)), cost, describes=False)
    yield Candidate("quadratic, partly pooled", Gaussian(prior=_shared(0.03 * n, 0.99)), cost)
    yield Candidate("quadratic", Gaussian(), cost)
    heavy = StudentT("full", df=4, prior=_shared(0.1 * n, 0.5, 10))
    yield Candidate("heavy tails, smoothed", heavy, shape.seconds("full", tails=True), describes=False)


def _with_doubtful_rows(shape: Shape) -> Iterator[Candidate]:
    """Only held-out labelled rows can tell whether the doubtful ones help, so these use them fully or a little."""
    if not shape.doubtful:
        return
    d, every = shape.measurements, min(shape.doubtful, _MOST_DOUBTFUL)
    linear, shrunk = StudentT("tied", df=8), Unskewed(StudentT("tied", df=8, prior=_shared(d, 0)))
    clusters = Unskewed(Mixture(8, covariance="tied", df=8, prior=_shared(d, 0, None)))
    members = [
        ("linear, with unlabelled rows", linear, 1, every),
        ("linear, unskewed, with unlabelled rows", shrunk, 1, every),
        ("clusters, with unlabelled rows", clusters, 8, every),
    ]
    if 2 * shape.rows < every:
        members.append(("linear, with some unlabelled rows", linear, 1, 2 * shape.rows))
    for name, family, components, rows in members:
        cost = shape.seconds("tied", components, tails=True, doubtful=rows)
        yield Candidate(name, Sparing(family, rows), cost, concentration=_DOUBTFUL_CONCENTRATION)


def _clusters(shape: Shape) -> Iterator[Candidate]:
    d, cost = shape.measurements, shape.seconds

    def clusters(count: int, covariance: str, df: float, prior: Prior) -> Family:
        return Mixture(count, covariance=covariance, df=df, prior=prior)

    yield Candidate("many small clusters", Unskewed(clusters(32, "tied", 8, _shared(d, 0, None))), cost("tied", 32))
    if (keep := min(round(0.3 * (d + shape.categories)), 30)) > 0:
        family = Screened(Unskewed(clusters(3, "full", 4, _shared(keep, 0.9))), keep)
        yield Candidate("clusters in the telling columns", family, cost("full", 3, d=min(d, keep), screens=keep))
    family, seconds = clusters(2, "tied", np.inf, Prior(weight_concentration=1)), cost("tied", 2)
    yield Candidate("two clusters", family, seconds, describes=seconds < _DESCRIBING_SECONDS)
    if 0 < d <= max(100, _MOST_CLUSTERED * shape.rows):
        family = clusters(16, "diag", np.inf, _shared(4, 0, None))
        yield Candidate("many axis-aligned clusters", family, cost("diag", 16), describes=False)
    yield Candidate("a few clusters", Unskewed(clusters(4, "tied", 8, _shared(d, 0.9, None))), cost("tied", 4))
    if d:
        family, seconds = clusters(3, "full", 4, _shared(d, 0.9)), cost("full", 3)
        yield Candidate("shaped clusters", family, seconds, describes=seconds < _DESCRIBING_SECONDS)
