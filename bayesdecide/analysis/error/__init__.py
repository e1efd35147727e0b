"""The probability of error that a model implies, beside the error that was measured."""

from dataclasses import replace
from functools import singledispatch
from numbers import Integral
from typing import Any

import numpy as np
import xarray as xr

from ...arrays import Floats, Ints
from ...classifier import BayesClassifier
from ...core.class_prior import ClassPrior
from ...core.sampling import Stream
from ...inputs.sample import Sample
from ...models.merged import MergedModel
from ...models.model import Model
from ...models.predictions import Predictions
from ...models.stacked import StackedModel
from .. import held_out
from ..rates import bootstrap_counts
from ..rule import OUTCOMES, Rule
from .line import QUADRATURE_POINTS
from .posterior import Question, Rates, posterior_rates, row_work

__all__ = ["bayes_error", "error_rates"]

# What `OUTCOMES` are called for the rule that knows θ, and for the fitted one.
_NAMES = (("bayes_error", "risk", "reject_rate"), ("rule_error", "rule_risk", "rule_reject_rate"))
_DRAW_DIMS = ("chain", "draw")
# Expected and measured error contradict each other if they differ by both of these.
STANDARD_ERRORS, LEAST_GAP = 3.0, 0.01
_MEMBER_ROWS = 400


def bayes_error(
    clf: BayesClassifier,
    X: Any = None,
    y: Any = None,
    *,
    loss: Any = None,
    reject_cost: float | None = None,
    class_prior: Any = None,
    measure: bool = True,
    draws: int | None = None,
    rows: int | None = None,
    points: Any = (),
    discrete: bool | None = None,
) -> xr.Dataset:
    """The posterior of Σ_k π_k ∫ p(x | k, θ) dx over where a rule names a class other than k.

    `bayes_error` is for the rule that knows θ and `rule_error` for the fitted one. Both hold only if the
    model is true, so the measured `cv_error` stands beside them, and `contradicted` says if it disagrees.
    With `loss` or `reject_cost` there are also `risk`, `reject_rate`, `rule_risk` and `rule_reject_rate`.
    Each has a `class_` version over `label`, and each of those its Monte Carlo error, `_mcse`. With one
    feature, `region_lower`, `region_upper` and `region_decision` are the fitted rule's regions.

    A stack's `rule_error` is a Bayesian bootstrap of its out-of-fold losses, and its `bayes_error` is each
    `member`'s own.

    Parameters
    ----------
    X, y
        Rows on which to measure the error: a test set, or the training rows if `clf` does not hold them.
    loss, reject_cost, class_prior
        As in `decide`. A reject, or an action that is right for no class, is no error.
    measure
        False leaves out `cv_error`, and with it five refits.
    draws, rows
        The draws to use from each chain, and the rows to simulate for each. The defaults bound the time.
    points, discrete
        For one feature and bare functions: places where a density has mass that a search would miss, and
        whether the feature takes whole numbers only.
    """
    for name, value in (("draws", draws), ("rows", rows)):
        if value is not None and not (isinstance(value, Integral) and value > 0):
            raise ValueError(f"{name} must be a positive whole number, but is {value!r}.")
    model = held_out.model_of(clf)
    options = {"loss": loss, "reject_cost": reject_cost, "class_prior": class_prior, "measure": measure}
    effort = {"draws": draws, "rows": rows, "points": points, "discrete": discrete}
    return error_rates(model, held_out.labelled_rows(model, X, y), **options, **effort)


def error_rates(
    model: Model,
    sample: Sample | None,
    *,
    loss: Any = None,
    reject_cost: float | None = None,
    class_prior: Any = None,
    measure: bool = True,
    **effort: Any,
) -> xr.Dataset:
    """`bayes_error`, for rows that are already read. `effort` is the rest of a `Question`."""
    model = model.under(class_prior)
    question = Question(Rule.of(model.classes, loss, reject_cost), model.class_prior(class_prior), **effort)
    result = _expected(model, question)
    if measure and (predictions := held_out.out_of_sample(model, sample)):
        result = result.assign(_measured(model, predictions, question, own=class_prior is None))
        result.attrs["measured_on"] = predictions.method
        result["contradicted"] = _contradicted(result, predictions)
    return result.assign_coords(label=model.classes)


@singledispatch
def _expected(model: Any, question: Question) -> xr.Dataset:
    rates = posterior_rates(model, question)
    result = _labelled(rates, question.rule, _NAMES).assign_attrs(method=rates.method)
    if rates.regions is not None and model.schema.columns[0].levels is None:
        cuts, actions = rates.regions
        result["region_lower"] = "region", np.append(-np.inf, cuts)
        result["region_upper"] = "region", np.append(cuts, np.inf)
        result["region_decision"] = "region", np.array([question.rule.names[a] for a in actions], object)
    return result


@_expected.register
def _expected_of_a_stack(model: StackedModel, question: Question) -> xr.Dataset:
    rows, result = question.rows or _MEMBER_ROWS, xr.Dataset()
    points = rows if len(model.schema.columns) > 1 else QUADRATURE_POINTS
    # Each member answers for the states that it predicts with, which spares its long chains.
    members = [part.model.without_rows() for part in model.parts] if question.of_members else []
    per_chain = question.per_chain(model, max(points * sum(map(row_work, members)), 1))
    question, sampling = replace(question, draws=per_chain, rows=rows), model.fit.sampling
    positions = np.arange(sampling.total).reshape(sampling.chains, -1)[:, :: sampling.draws // per_chain][:, :per_chain]
    if members:
        each = [
            _labelled(posterior_rates(member, question, fitted=False), question.rule, _NAMES[:1]) for member in members
        ]
        result = xr.concat(each, "member", join="override").assign_coords(member=list(model.members))
        result = result.transpose(*_DRAW_DIMS, ...).assign(weight=("member", [part.weight for part in model.parts]))
        positions = positions[: result.sizes["chain"], : result.sizes["draw"]]

    shares = model.class_prior_draws(question.prior)[positions.ravel()]
    by_class = _bootstrap(model, question, len(shares))[:, None]
    no_error = np.zeros((*by_class.shape[:-1], len(model.classes) + 1))
    own = _labelled(Rates("", shares, by_class, no_error, positions), question.rule, _NAMES[1:])
    return result.assign(own).assign_attrs(method="Bayesian bootstrap of the out-of-fold losses")


@_expected.register
def _expected_of_groups(model: MergedModel, question: Question) -> xr.Dataset:
    """The fine model's, for a rule under which each class has its group's costs."""
    rule, groups, sampling = question.rule, model.grouping, model.fit.sampling
    fine_rule = replace(rule, loss=rule.loss[groups.of_class], wrong=rule.wrong[groups.of_class], zero_one=False)
    result = _expected(model.inner, replace(question, rule=fine_rule, prior=model.divided(question.prior)))
    if rule.is_plain:
        result = result.drop_vars([name for name in map(str, result) if "risk" in name or "reject_rate" in name])
    positions = result["chain"].values[:, None] * sampling.draws + result["draw"].values
    within = xr.DataArray(np.exp(model.fit.log_within_draws(sampling.total))[positions], dims=(*_DRAW_DIMS, "label"))
    by_class = {name: values * within for name, values in result.items() if "label" in values.dims}
    # Adding the classes' Monte Carlo errors can only overstate that of their sum.
    return result.drop_dims("label").assign({name: (v.dims, groups.sum(v.values)) for name, v in by_class.items()})


def _bootstrap(model: Model, question: Question, count: int) -> Floats:
    """Each class's outcomes over (draw, outcome, label)."""
    predictions, table = held_out.out_of_sample(model, None), question.rule.outcomes
    assert predictions is not None
    actions = _actions(predictions, question.rule, question.prior)
    # Half a wrong case, shared among the wrong answers as under Jeffreys's prior: none seen is not none at all.
    unseen = table[0] / (2 * max(table[0].sum(), 1)) + 1e-12
    rng = model.fit.sampling.rng(Stream.BOOTSTRAP)
    cells = np.ravel_multi_index((predictions.labels, actions), table.shape[1:])
    parts = []
    for run in bootstrap_counts(cells, table[0].size, predictions.units, count, rng):
        counts = run.reshape(-1, *table.shape[1:]) + rng.gamma(unseen, size=(len(run), *unseen.shape)) + 1e-300
        parts.append(np.einsum("ska,oka->sok", counts / counts.sum(axis=2, keepdims=True), table))
    return np.concatenate(parts)


def _labelled(rates: Rates, rule: Rule, names: tuple[tuple[str, ...], ...]) -> xr.Dataset:
    variables: dict[str, Floats] = {}
    for r, of_rule in enumerate(names):
        for o, name in enumerate(of_rule[: 1 if rule.is_plain else None]):
            by_class, mcse = rates.by_class[:, r, o], np.sqrt(rates.variances[:, r, o])
            variables |= {
                name: (by_class * rates.shares).sum(axis=1),
                f"{name}_mcse": mcse[:, -1],
                f"class_{name}": by_class,
                f"class_{name}_mcse": mcse[:, :-1],
            }
    shaped = {name: v.reshape(*rates.positions.shape, *v.shape[1:]) for name, v in variables.items()}
    coords = {"chain": np.arange(len(rates.positions)), "draw": rates.positions[0]}
    return xr.Dataset({name: ((*_DRAW_DIMS, "label")[: v.ndim], v) for name, v in shaped.items()}, coords)


def _measured(model: Model, predictions: Predictions, question: Question, own: bool) -> dict[str, float]:
    """The fitted rule's outcomes out of sample, under the same class prior as the model's figures."""
    prior = question.prior
    as_counted = prior.source == "inferred" and not predictions.is_test_set
    absent = np.bincount(predictions.labels, minlength=len(model.classes)) == 0
    weighting = held_out.weighting(model, predictions, None if as_counted or prior.mean[absent].any() else prior)
    actions = _actions(predictions, question.rule, None if own else prior)
    outcomes = question.rule.outcomes[: 1 if question.rule.is_plain else None, predictions.labels, actions]
    measured: dict[str, float] = {}
    for name, values in zip(OUTCOMES, outcomes, strict=False):
        spread = weighting.standard_error if name == "risk" else weighting.rate_error
        measured |= {f"cv_{name}": weighting.mean(values), f"cv_{name}_se": spread(values)}
    return measured


def _actions(predictions: Predictions, rule: Rule, prior: ClassPrior | None) -> Ints:
    return rule.choose(
        predictions.probabilities(prior), None if rule.reject_cost is None else predictions.strangers(prior)
    )


def _contradicted(result: xr.Dataset, predictions: Predictions) -> bool:
    expected, gap = float(result["rule_error"].mean()), float(result["cv_error"] - result["rule_error"].mean())
    # A sample with few errors understates its standard error, so the model's own binomial one is the floor.
    sampling = np.fmax(float(result["cv_error_se"]) ** 2, expected * (1 - expected) / len(predictions.labels))
    return bool(abs(gap) > max(LEAST_GAP, STANDARD_ERRORS * np.sqrt(sampling + float(result["rule_error"].var()))))
