"""The posterior of a model's rates: one exact or simulated figure for each parameter draw."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...arrays import Floats, Ints
from ...families.class_prior import ClassPrior
from ...families.traces import draw_runs
from ...kernels.threads import parallel_map
from ...model import Model
from ..held_out import is_exact
from ..rule import Rule
from .gaussians import closed_form
from .line import Line
from .quadrature import Unresolved
from .simulation import simulated_rates
from .support import find_support

# The default effort: draws in all, rows for each, and the operations beyond which both are cut.
_DRAWS, _LEAST_DRAWS = 400, 20
_ROWS, _LEAST_ROWS = 1_000, 200
_WORK = 400_000_000
# Rows for densities that are known, which need only one draw.
_KNOWN_ROWS = 500_000
_BATCH_FLOATS = 2_000_000
_WIDEST_CLOSED_FORM = 200


class Rates(NamedTuple):
    method: str
    shares: Floats  # π over (draw, label).
    by_class: Floats  # (draw, rule, outcome, label), where the rules are the Bayes rule and the fitted one.
    variances: Floats  # Of Monte Carlo error, with the total as one more label.
    chains: int
    regions: tuple[Floats, Ints] | None = None


@dataclass(frozen=True, eq=False)
class Question:
    """What `bayes_error` was asked."""

    rule: Rule
    prior: ClassPrior
    draws: int | None
    rows: int | None
    points: Floats
    discrete: bool | None

    def per_chain(self, model: Model, work_per_draw: float) -> int:
        """How many draws of each chain to use."""
        sampling = model.fit.sampling
        affordable = np.clip(_WORK / work_per_draw, _LEAST_DRAWS, _DRAWS) / sampling.chains
        return min(self.draws or int(np.ceil(affordable)), sampling.draws)


def row_work(model: Model, fitted: bool) -> int:
    """Roughly the operations that one row costs."""
    per_draw = 2 * model.fit.draw_size + 20 * (len(model.classes) + len(model.schema.columns))
    return per_draw + (4 * model.fit.width if fitted else 0)


def posterior_rates(model: Model, question: Question, fitted: bool = True) -> Rates:
    """By the most exact method that the model allows. `fitted` asks for the fitted rule's rates too."""
    if len(model.schema.columns) > 1:
        return _by_simulation(model, question, fitted)
    try:
        return _on_line(model, question)
    except Unresolved:
        if not model.counts.any():
            raise  # The user's own densities may be at fault.
        return _by_simulation(model, question, fitted)


def _on_line(model: Model, question: Question) -> Rates:
    support = find_support(model, question.points, question.discrete)
    line = Line(model, question.rule, question.prior.log_mean, support)
    shares = model.class_prior_draws(question.prior)

    def rates(index: Ints) -> Floats:
        return line.rates(model.fit.draws(index), shares[index], model.fit.sampling.rng(11, index[0]))

    per_chain = question.per_chain(model, line.rows * row_work(model, fitted=False))
    runs, chains = _runs(model, question, per_chain, 20 * line.rows * len(model.classes))
    regions = line.regions
    by_class = np.concatenate(_map(model, rates, runs))
    variances = np.zeros((*by_class.shape[:-1], len(model.classes) + 1))
    return Rates(line.method, shares[np.concatenate(runs)], by_class, variances, chains, regions)


def _by_simulation(model: Model, question: Question, fitted: bool) -> Rates:
    n_classes, n_features, rule = len(model.classes), len(model.schema.columns), question.rule
    work, shares = row_work(model, fitted), model.class_prior_draws(question.prior)
    usual = _KNOWN_ROWS if _is_certain(model, question) else _ROWS
    rows = question.rows or int(np.clip(_WORK / _LEAST_DRAWS / work, _LEAST_ROWS, usual))
    if _is_certain(model, question) and question.rows is None:
        rows = min(_KNOWN_ROWS, _LEAST_DRAWS * rows)
    width = 4 * (n_classes + n_features)
    batches = -(-rows * width // _BATCH_FLOATS)
    per_class = max(2, -(-rows // (batches * n_classes)))
    may_be_closed = n_classes == 2 and n_features <= _WIDEST_CLOSED_FORM and question.prior.weights.all()

    def decide(points: Floats) -> Ints:
        return rule.decide(model.log_density(points) + question.prior.log_mean)

    def rates(index: Ints) -> tuple[Floats, Floats, Floats]:
        draws, rng = model.fit.draws(index), model.fit.sampling.rng(11, index[0])
        exact = closed_form(draws, shares[index], rule) if may_be_closed else None
        parts = [
            simulated_rates(draws, shares[index], rule, decide if fitted else None, per_class, exact, rng)
            for _ in range(batches)
        ]
        by_class, variances = (np.mean(part, axis=0) for part in zip(*parts, strict=True))
        return by_class, variances / batches, np.array([exact is not None])

    floats = 2 * per_class * n_classes * width + (2 * n_features**2 if may_be_closed else 0)
    runs, chains = _runs(model, question, question.per_chain(model, rows * work), floats)
    by_class, variances, closed = map(np.concatenate, zip(*_map(model, rates, runs), strict=True))
    method = "closed form" if closed.all() else "Monte Carlo"
    return Rates(method, shares[np.concatenate(runs)], by_class, variances, chains)


def _is_certain(model: Model, question: Question) -> bool:
    """Whether every draw is the same: nothing was learned from rows, and the class prior is fixed."""
    return not model.counts.any() and question.prior.source == "fixed" and is_exact(model)


def _runs(model: Model, question: Question, per_chain: int, floats: int) -> tuple[list[Ints], int]:
    """Positions of the draws to use, in runs that fit in memory, and the number of chains that they form."""
    if _is_certain(model, question):
        return [np.zeros(1, int)], 1
    sampling = model.fit.sampling
    # Spread along each chain, where neighbours are alike.
    step = sampling.draws // per_chain
    runs = draw_runs(sampling, model.fit.draw_size + floats, per_chain)
    return [run + run % sampling.draws * (step - 1) for run in runs], sampling.chains


def _map[Result](model: Model, function: Callable[[Ints], Result], runs: list[Ints]) -> list[Result]:
    """The first run goes alone, because a fit may do its long sampling when first asked for draws."""
    rest = map if model.fit.sampling.sampler == "nuts" else parallel_map
    return [function(runs[0]), *rest(function, runs[1:])]
