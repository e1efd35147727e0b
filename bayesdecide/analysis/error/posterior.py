"""The posterior of a model's rates: one exact or simulated figure for each parameter draw."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...core.class_prior import ClassPrior
from ...core.sampling import Stream
from ...costs import CHUNK_FLOATS, draw_row_time
from ...inputs.rows import Rows
from ...kernels.threads import parallel_map
from ...models.model import Model
from ...models.single import SingleModel
from ..rule import Rule
from .gaussians import closed_form
from .line import Line
from .quadrature import Unresolved
from .simulation import simulated_rates
from .support import find_support

# The default effort: draws in all, rows for each, and the operations beyond which both are cut.
_DRAWS, _LEAST_DRAWS = 400, 20
_ROWS, _LEAST_ROWS = 600, 200
_WORK = 800_000_000
# Rows for densities that are known, which need only one draw.
_KNOWN_ROWS = 500_000
# Operations for each unit of a fit's `width`.
_PREDICTIVE_WORK = 2
_WIDEST_CLOSED_FORM = 200


class Rates(NamedTuple):
    method: str
    shares: Floats  # π over (draw, label).
    by_class: Floats  # (draw, rule, outcome, label), where the rules are the Bayes rule and the fitted one.
    variances: Floats  # Of Monte Carlo error, with the total as one more label.
    positions: Ints  # Of those draws in the posterior, over (chain, draw).
    regions: tuple[Floats, Ints] | None = None


@dataclass(frozen=True, eq=False)
class Question:
    """What `bayes_error` was asked."""

    rule: Rule
    prior: ClassPrior
    draws: int | None = None
    rows: int | None = None
    points: Any = ()
    discrete: bool | None = None
    of_members: bool = True  # Whether a stack's members are asked too.

    def per_chain(self, model: Model, work_per_draw: float) -> int:
        """How many draws of each chain to use."""
        sampling = model.fit.sampling
        affordable = np.clip(_WORK / work_per_draw, _LEAST_DRAWS, _DRAWS) / sampling.chains
        return min(self.draws or int(np.ceil(affordable)), sampling.draws)


def row_work(model: SingleModel) -> int:
    """Roughly the operations that one row costs under one draw."""
    return draw_row_time(model.fit.draw_size, len(model.classes), len(model.schema.columns))


def posterior_rates(model: SingleModel, question: Question, fitted: bool = True) -> Rates:
    """By the most exact method that the model allows. `fitted` asks for the fitted rule's rates too."""
    if len(model.schema.columns) > 1:
        return _by_simulation(model, question, fitted)
    try:
        return _on_line(model, question)
    except Unresolved:
        if model.is_known:
            raise  # The user's own densities may be at fault.
        return _by_simulation(model, question, fitted)


def _on_line(model: SingleModel, question: Question) -> Rates:
    support = find_support(model, np.ravel(question.points).astype(float), question.discrete)
    line = Line(model, question.rule, question.prior.log_mean, support)
    shares, posterior = model.class_prior_draws(question.prior), model.posterior

    def rates(index: Ints) -> Floats:
        return line.rates(posterior.draws(index), shares[index], model.fit.sampling.rng(Stream.ERROR_ROWS, index[0]))

    per_chain = question.per_chain(model, line.rows * row_work(model))
    runs, index = _runs(model, question, per_chain, 20 * line.rows * len(model.classes))
    regions = line.regions
    by_class = np.concatenate(parallel_map(rates, runs, model.family.uses_pymc))
    variances = np.zeros((*by_class.shape[:-1], len(model.classes) + 1))
    return Rates(line.method, shares[index.ravel()], by_class, variances, index, regions)


def _by_simulation(model: SingleModel, question: Question, fitted: bool) -> Rates:
    n_classes, n_features, rule = len(model.classes), len(model.schema.columns), question.rule
    shares, work, posterior = model.class_prior_draws(question.prior), row_work(model), model.posterior
    fitted_work = work + _PREDICTIVE_WORK * model.fit.width
    rows, fitted_rows = (_rows(model, question, cost) for cost in (work, fitted_work))
    batch = max(2 * n_classes, CHUNK_FLOATS // 4 // (n_classes + n_features))
    may_be_closed = n_classes == 2 and n_features <= _WIDEST_CLOSED_FORM and question.prior.weights.all()

    def decide(points: Floats) -> Ints:
        return rule.decide(model.log_density(Rows(points)) + question.prior.log_mean)

    def rates(index: Ints) -> tuple[Floats, Floats, Bools]:
        draws, rng = posterior.draws(index), model.fit.sampling.rng(Stream.ERROR_ROWS, index[0])

        def simulate(count: int, other: Any = None) -> tuple[Floats, Floats]:
            batches = math.ceil(count / batch)
            parts = [simulated_rates(draws, shares[index], rule, count // batches, rng, other) for _ in range(batches)]
            mean, variance = (np.mean(part, axis=0) for part in zip(*parts, strict=True))
            return mean, variance / batches

        exact = closed_form(draws, shares[index], rule) if may_be_closed else None
        bayes, variance = simulate(rows) if exact is None else (exact, np.zeros((*exact.shape[:2], 3)))
        excess, more = simulate(fitted_rows, decide) if fitted else (0.0, 0.0)
        own = np.clip(bayes + excess, rule.outcomes.min(axis=2), rule.outcomes.max(axis=2))
        both = np.stack([bayes, own], axis=1), np.stack([variance, variance + more], axis=1)
        return *both, np.array([exact is not None])

    per_chain = question.per_chain(model, rows * work + fitted * fitted_rows * fitted_work)
    floats = 8 * min(rows, batch) * (n_classes + n_features) + (2 * n_features**2 if may_be_closed else 0)
    runs, index = _runs(model, question, per_chain, floats)
    by_class, variances, closed = map(
        np.concatenate, zip(*parallel_map(rates, runs, model.family.uses_pymc), strict=True)
    )
    method = "closed form" if closed.all() else "Monte Carlo"
    return Rates(method, shares[index.ravel()], by_class, variances, index)


def _rows(model: SingleModel, question: Question, work: int) -> int:
    """How many rows to simulate for each draw, at so much work a row."""
    if _is_certain(model, question):
        return question.rows or int(np.clip(_WORK // work, _ROWS, _KNOWN_ROWS))
    return question.rows or int(np.clip(_WORK // (2 * _DRAWS * work), _LEAST_ROWS, _ROWS))


def _is_certain(model: SingleModel, question: Question) -> bool:
    """Whether every draw is the same: the densities are known, and the class prior is fixed."""
    return question.prior.source == "fixed" and model.is_known


def _runs(model: SingleModel, question: Question, per_chain: int, floats: int) -> tuple[list[Ints], Ints]:
    """Positions of the draws to use, in runs that fit in memory, and all together over (chain, draw)."""
    if _is_certain(model, question):
        return [np.zeros(1, int)], np.zeros((1, 1), int)
    sampling = model.fit.sampling
    # Spread along each chain, where neighbours are alike.
    step = sampling.draws // per_chain
    runs = sampling.runs(model.fit.draw_size + floats, per_chain)
    spread: list[Ints] = [run + run % sampling.draws * (step - 1) for run in runs]
    return spread, np.concatenate(spread).reshape(sampling.chains, -1)
