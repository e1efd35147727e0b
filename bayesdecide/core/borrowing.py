"""A class is not judged on columns that were never measured in it.

Its density there would be the prior's, and would lose to any class that was measured. So it borrows the other
classes' density of those columns given the rest, and they neither favour it nor count against it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..decision import log_sum_exp
from ..inputs.rows import Rows
from ..inputs.sample import Sample
from ..records import saved
from .draws import Draws, Variables
from .family import Family
from .posterior import Posterior
from .predictor import Scores
from .sampling import Sampling, Stream
from .wrapper import Wrapper

# A class lacks a column if fewer of its rows than this have it, and those are at most this share of them.
_FEWEST_CELLS, _LEAST_SHARE = 5, 0.2
# In place of −inf, so that differences stay finite.
_IMPOSSIBLE = -1e200


def fit_family(family: Family, sample: Sample, sampling: Sampling) -> Posterior:
    """The family's posterior, with borrowing for any class that lacks a column."""
    posterior = family.fit(sample, sampling)
    if not (lacking := lacking_columns(sample)).any():
        return posterior
    loans = Loans(lacking, np.log(sample.class_worth + 1e-9))
    return BorrowingPosterior(posterior.sampling, posterior.n_classes, posterior, loans)


def lacking_columns(sample: Sample) -> Bools:
    """Over (label, feature): where nearly all of a class's rows lack a column that another class has."""
    if not np.isnan(sample.rows.values.min(initial=0.0)):
        return np.zeros((len(sample.classes), len(sample.columns)), bool)
    measured, counts = sample.rows.measured, sample.counts[:, None]
    cells = np.stack([measured[sample.labels == k].sum(axis=0) for k in range(len(counts))])
    lacking = (cells < _FEWEST_CELLS) & (cells <= _LEAST_SHARE * counts) & (counts > 0)
    return lacking & (~lacking & (cells > 0)).any(axis=0)


@saved("loans", "lacking log_share")
@dataclass(frozen=True, eq=False)
class Loans:
    lacking: Bools  # (label, feature)
    log_share: Floats  # What each class weighs as a lender, before any row is seen.

    def steps(self) -> Iterator[tuple[Bools, Bools]]:
        """The columns so far, and the classes that have the latest. It starts with those that every class has."""
        shown = ~self.lacking.any(axis=0)
        yield shown, np.ones(len(self.lacking), bool)
        for pattern in self._patterns:
            shown = shown | (self.lacking == pattern[:, None]).all(axis=0)
            yield shown, ~pattern

    def log_densities(self, density: Callable[[Rows], Floats], rows: Rows) -> Iterator[Floats]:
        """At each of the `steps`, from a `density` over (..., obs, label) that knows nothing of them."""
        found: dict[bytes, Floats] = {}

        def cached(shown: Bools) -> Floats:
            if shown.tobytes() not in found:
                found[shown.tobytes()] = np.maximum(density(rows.showing(shown)), _IMPOSSIBLE)
            return found[shown.tobytes()]

        (common, _), *later = self.steps()
        total = before = self.by_class(cached, common)
        yield total
        for shown, lenders in later:
            own = self.by_class(cached, shown)
            gain, weight = own - before, total[..., lenders] + self.log_share[lenders]
            lent = log_sum_exp(weight + gain[..., lenders], axis=-1) - log_sum_exp(weight, axis=-1)
            total, before = total + np.where(lenders, gain, lent[..., None]), own
            yield total

    def log_density(self, density: Callable[[Rows], Floats], rows: Rows) -> Floats:
        *_, total = self.log_densities(density, rows)
        return np.where(total > _IMPOSSIBLE / 2, total, -np.inf)

    def by_class(self, function: Callable[[Bools], Floats], shown: Bools) -> Floats:
        """`function(columns)` over (..., label), where each class gets those of the columns that it has."""
        patterns, which = np.unique(shown & ~self.lacking, axis=0, return_inverse=True)
        out = function(patterns[0]).copy()
        for position, pattern in enumerate(patterns[1:], 1):
            out[..., which == position] = function(pattern)[..., which == position]
        return out

    def hide(self, values: Floats, labels: Ints) -> Floats:
        """Simulated rows without the cells of which their class knows nothing."""
        return np.where(self.lacking[labels], np.nan, values)

    @cached_property
    def _patterns(self) -> Bools:
        """Each set of classes that lack some column, smallest first."""
        patterns = np.unique(self.lacking.T[self.lacking.any(axis=0)], axis=0)
        return patterns[np.argsort(patterns.sum(axis=1), kind="stable")]


@dataclass(frozen=True, eq=False)
class BorrowingDraws(Draws):
    inner: Draws
    loans: Loans

    def log_density(self, rows: Rows) -> Floats:
        return self.loans.log_density(self.inner.log_density, rows)

    def simulate(self, labels: Ints, rng: np.random.Generator) -> Floats:
        return self.loans.hide(self.inner.simulate(labels, rng), labels)

    def variables(self) -> Variables:
        return self.inner.variables()


@saved("borrowing posterior", "sampling n_classes inner loans")
@dataclass(frozen=True, eq=False)
class BorrowingPosterior(Wrapper):
    loans: Loans

    def draws(self, index: Ints) -> Draws:
        return BorrowingDraws(self.inner.draws(index), self.loans)

    @property
    def width(self) -> int:
        return 2 * self.inner.width

    def log_density(self, rows: Rows) -> Floats:
        return self.loans.log_density(self.inner.log_density, rows)

    def log_density_batches(self, rows: Rows) -> Floats:
        count = len(self.inner.log_density_batches(rows[rows.bounded.any(axis=1)][:1]))

        def batches(shown: Rows) -> Floats:
            found = self.inner.log_density_batches(shown)  # Without its bounds, a row may have an exact density.
            return found[np.arange(count) % len(found)]

        return self.loans.log_density(batches, rows)

    def log_density_draws(self, rows: Rows, log_prior: Floats, count: int) -> Floats:
        """At each step the lenders divide their joint share anew, by draws that use the columns so far."""
        totals, joint = self.loans.log_densities(self.inner.log_density, rows), None
        allowed = np.maximum(log_prior, _IMPOSSIBLE)
        for step, ((shown, lenders), total) in enumerate(zip(self.loans.steps(), totals, strict=True)):
            draws = self.inner.log_density_draws(
                rows.showing(shown), np.where(lenders, allowed, 2 * _IMPOSSIBLE), count
            )
            draws = np.maximum(draws[self.sampling.rng(Stream.BORROWED_ORDER, step).permutation(count)], _IMPOSSIBLE)
            if joint is not None:
                draws = _centred(draws, total)
                earlier, overall = (log_sum_exp((part + allowed)[..., lenders], axis=-1) for part in (joint, total))
                draws = np.where(lenders, draws + (earlier - overall)[..., None], joint)
            joint = _centred(draws, total)
        assert joint is not None
        return joint

    def score(self, rows: Rows) -> Scores:
        every = np.ones(rows.width, bool)
        typicality = self.loans.by_class(lambda shown: self.inner.score(rows.showing(shown)).typicality, every)
        return Scores(self.log_density(rows), typicality)

    def simulate(self, labels: Ints, rng: np.random.Generator) -> Floats:
        return self.loans.hide(self.inner.simulate(labels, rng), labels)


def _centred(draws: Floats, log_mean: Floats) -> Floats:
    return draws + (log_mean - log_sum_exp(draws, axis=0) + np.log(len(draws)))
