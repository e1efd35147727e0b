"""A model whose cases are the individuals of one table, so that whatever is done for rows can be done for them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, NoReturn, Self

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..core.predictor import Predictor, Scores
from ..core.sampling import Sampling
from ..costs import CHUNK_FLOATS
from ..decision import log_sum_exp
from ..inputs.rows import Rows
from ..inputs.sample import Sample
from .individuals import summed, telling, tempered
from .model import Model
from .predictions import Predictions
from .strangeness import Judged
from .wrapping import WrappingModel


@dataclass(frozen=True, eq=False)
class PooledPredictor(Predictor):
    """Each of the `cases` that it is given has one cell: the number of an individual."""

    model: Model
    rows: Rows
    owners: Ints  # The individual of each row.
    rho: float

    @property
    def width(self) -> int:
        return self.model.fit.width * len(self.rows) // max(len(self._sizes), 1)

    def log_density(self, cases: Rows) -> Floats:
        return self._pooled(cases, lambda rows, _: self.model.fit.log_density(rows)[None], 1)[0]

    def log_density_batches(self, cases: Rows) -> Floats:
        # A bound can make an exact density a sampled one.
        count = len(self.model.fit.log_density_batches(self.rows[self._bounded]))

        def batches(rows: Rows, _: Ints) -> Floats:
            found = self.model.fit.log_density_batches(rows)
            return found[np.arange(count) % len(found)]

        return self._pooled(cases, batches, count)

    def log_density_draws(self, cases: Rows, log_prior: Floats, count: int) -> Floats:
        return self._pooled(
            cases, lambda rows, own: self.model.fit.log_density_draws(rows, log_prior[own], count), count
        )

    def score(self, cases: Rows) -> Scores:
        return Scores(*self.judge(cases)[:2])

    def judge(self, cases: Rows) -> Judged:
        """An individual is as typical as its least typical row, since one absurd row can outweigh the rest."""
        typicality, beyond = np.ones((len(cases), self.n_classes)), np.zeros((len(cases), self.n_classes), bool)

        def density(rows: Rows, owners: Ints) -> Floats:
            judged = self.model.judge(rows)
            with np.errstate(invalid="ignore"):
                np.minimum.at(typicality, owners, judged.typicality)
            np.logical_or.at(beyond, owners, judged.beyond)
            return judged.log_density[None]

        return Judged(self._pooled(cases, density, 1)[0], typicality, beyond)

    def simulate(self, labels: Ints, rng: np.random.Generator) -> NoReturn:
        raise NotImplementedError("The individuals of a table cannot be simulated.")

    def _pooled(self, cases: Rows, density: Callable[[Rows, Ints], Floats], count: int) -> Floats:
        """From `density` over (draw, obs, label). The mean over the draws is that of the rows' means, pooled."""
        total, sizes = np.zeros((len(cases), count + 1, self.n_classes)), np.zeros(len(cases))
        for rows, owners in self._chunks(cases, count):
            draws = density(rows, owners)
            mean = _log_mean(draws)
            values, counted = np.concatenate([draws, mean]).swapaxes(0, 1), _counted(rows, mean[0])
            sums, found = summed(values, owners - owners[0], counted)
            total[owners[0] : owners[-1] + 1] += sums
            sizes[owners[0] : owners[-1] + 1] += found
        draws, mean = np.split(tempered(total, sizes, self.rho).swapaxes(0, 1), [count])
        return draws + (mean - _log_mean(draws).clip(-1e300))

    def _chunks(self, cases: Rows, count: int) -> Iterator[tuple[Rows, Ints]]:
        """The rows of these individuals, each with its owner's position among them."""
        numbers = cases.values[:, 0].astype(np.intp)
        sizes = self._sizes[numbers]
        owners = np.repeat(np.arange(len(numbers)), sizes)
        at = self._order[np.arange(len(owners)) + (self._ends[numbers] - sizes.cumsum())[owners]]
        step = max(1, CHUNK_FLOATS // (self.model.fit.width + self.rows.width + count * self.n_classes))
        for start in range(0, len(at), step):
            yield self.rows[at[start : start + step]], owners[start : start + step]

    @cached_property
    def _order(self) -> Ints:
        return np.argsort(self.owners, kind="stable")

    @cached_property
    def _sizes(self) -> Ints:
        return np.bincount(self.owners)

    @cached_property
    def _ends(self) -> Ints:
        return self._sizes.cumsum()

    @cached_property
    def _bounded(self) -> Ints:
        """The row with the most bounds, or no row if there are none."""
        return np.argsort(-self.rows.bounded.sum(axis=1), kind="stable")[: int(self.rows.has_bounds)]


@dataclass(frozen=True, eq=False, kw_only=True)
class CohortModel(WrappingModel):
    """It only predicts. An inferred class prior counts individuals."""

    fit: PooledPredictor

    @classmethod
    def of(cls, fine: Model, rows: Rows, owners: Ints, rho: float) -> Self:
        counts = fine.individuals.counts
        return cls(
            inner=fine,
            schema=fine.schema,
            classes=fine.classes,
            family=fine.family,
            fit=PooledPredictor(fine.fit.sampling, len(fine.classes), fine, rows, owners, rho),
            prior_setting=fine.prior_setting,
            census=fine.census if counts is None else replace(fine.census, evidence=counts.astype(np.float64)),
        )

    def judge(self, rows: Rows) -> Judged:
        return self.fit.judge(rows)

    def for_groups(self, names: Sequence[Any]) -> list[Self] | None:
        models = self.inner.for_groups(names)
        if models is None:
            return None
        return [replace(self, inner=model, fit=replace(self.fit, model=model)) for model in models]

    def refit(self, sample: Sample, sampling: Sampling) -> NoReturn:
        raise NotImplementedError("A model of one table's individuals only predicts.")

    def _fold_models(self, sample: Sample) -> NoReturn:
        self.refit(sample, self.fit.sampling)


def correlation(model: Model, by: Any, stated: Any) -> float | None:
    """The user's ρ, or else the model's. None if the cases are rows."""
    if stated is None:
        return None if by is None else model.finest.individuals.rho
    if by is None:
        raise ValueError("rho is the correlation between an individual's rows. Say whose each row is, with by=.")
    if not (isinstance(stated, Real) and 0 <= float(stated) <= 1):
        raise ValueError(f"rho is a correlation, from 0 for independent rows to 1, but is {stated!r}.")
    return float(stated)


def of_individuals(model: Model, rows: Rows, owners: Ints, rho: float) -> tuple[Model, Rows]:
    """A model and the cases to give it. An individual is of one class throughout, so classes are merged last."""
    model.schema.refuse_infinite(rows.values)
    cohort = CohortModel.of(model.finest, rows, owners, rho)
    cases = Rows(np.arange(owners.max(initial=-1) + 1, dtype=np.float64)[:, None])
    return model.around(cohort), cases


def pooled_predictions(model: Model, of_rows: Predictions, owners: Ints, rho: float) -> Predictions:
    """One line for each of the `owners`, numbered from 0, with the position, label and unit of its first."""
    fine, first = of_rows.fine or of_rows, np.unique(owners, return_index=True)[1]
    sums, sizes = summed(fine.log_density, owners, telling(fine.log_density))
    atypical_rows, _ = summed(1.0 * fine.atypical, owners, np.ones(len(owners), bool))
    cohort = CohortModel.of(model.finest, Rows(np.empty((0, 0))), owners, rho)
    pooled = replace(
        fine,
        is_test_set=of_rows.is_test_set,
        n_folds=of_rows.n_folds,
        method=f"{of_rows.method}, one for each individual with ρ = {rho:.2g}",
        positions=fine.positions[first],
        labels=fine.labels[first],
        units=np.unique(fine.units[first], return_inverse=True)[1],
        log_density=tempered(sums, sizes, rho),
        log_prior=np.broadcast_to(cohort.own_prior.log_mean, sums.shape),
        atypical=atypical_rows > 0,
    )
    return model.around(cohort).from_fine(pooled, of_rows.labels[first])


def _counted(rows: Rows, log_density: Floats) -> Bools:
    """A row says nothing if nothing in it was measured, or if no class could produce it."""
    return rows.measured.any(axis=1) & np.isfinite(log_density).any(axis=1)


def _log_mean(draws: Floats) -> Floats:
    return draws if len(draws) == 1 else log_sum_exp(draws, axis=0)[None] - np.log(len(draws))
