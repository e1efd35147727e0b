"""The report: one HTML page that needs no other file."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..analysis.diagnostics import diagnose
from ..analysis.evaluation import evaluate
from ..analysis.held_out import labelled_rows, model_of, out_of_sample
from ..analysis.rule import Rule
from ..analysis.scores import Evaluation
from ..classifier import BayesClassifier
from ..inputs.atomic import require_writable
from ..inputs.intervals import require_ci_prob, tails
from ..inputs.sample import Sample
from ..models.model import Model
from ..storage.archive import FEWEST_ROWS, small_classes
from . import figures
from .expected import ExpectedErrors
from .methods import censored_columns, methods
from .parameters import Parameters
from .ranking import rank_for_page
from .rate_plots import rarest_first
from .rendering import write_page
from .replicates import Replicates


def report(
    clf: BayesClassifier,
    path: str | PathLike[str],
    X: Any = None,
    y: Any = None,
    *,
    loss: Any = None,
    reject_cost: float | None = None,
    class_prior: Any = None,
    min_typicality: float | None = None,
    groups: Any = None,
    rank_columns: bool | None = None,
    ci_prob: float = 0.89,
    title: str = "Classifier report",
    include_data: bool = False,
) -> Path:
    """Write the verdict, the measured performance, the checks, the model and a Methods paragraph to `path`.

    Parameters
    ----------
    X, y
        A test set, or the training rows if `clf` does not hold them. By default, it is cross-validated.
    loss, reject_cost, class_prior, min_typicality
        As in `decide`.
    groups
        Of the rows `X`, as in `evaluate`.
    rank_columns
        True ranks them all, and False none. By default the first ten are ranked if that is quick, and for a stack
        by one of its models.
    include_data
        Whether to draw the rows, and to show what could give one away, such as the mean of a tiny class.
    """
    model = model_of(clf, class_prior)
    require_writable(path)
    require_ci_prob(ci_prob)
    stated = {"loss": loss, "reject_cost": reject_cost, "class_prior": class_prior}
    prior, rule = model.class_prior(class_prior), Rule.of(model.classes, loss, reject_cost)
    sample = labelled_rows(model, X, y, groups)
    has_rows = sample is not None or out_of_sample(model, None) is not None
    options = {"groups": groups, "min_typicality": min_typicality, "ci_prob": ci_prob}
    evaluation = evaluate(clf, X, y, **options, **stated) if has_rows else None
    checks = diagnose(clf, X, y, groups=groups)
    expected = ExpectedErrors.of(model, sample, checks, stated)
    ranking = rank_for_page(clf, sample, rank_columns, X, y, groups)
    parameters = Parameters.of(model.described.model, include_data)
    replicates = _replicates(model, sample, include_data)

    images, not_drawn = figures.of_features(clf, X, y, stated, ci_prob, include_data)
    images |= figures.of_posterior(model, parameters, replicates, ci_prob)
    images |= figures.of_performance(evaluation, rule, ranking.table)
    images |= figures.of_errors(model, expected, evaluation, ci_prob)
    return write_page(
        "page.html",
        path,
        title=title,
        model=model,
        member=model.described.name,
        prior=prior,
        prior_limits=np.quantile(model.class_prior_draws(prior), tails(ci_prob), axis=0).T,
        rule=rule,
        min_typicality=min_typicality,
        evaluation=evaluation,
        by_class=evaluation and _by_class(evaluation, rule),
        positive=evaluation and len(model.classes) == 2 and rarest_first(evaluation)[:1],
        rates_follow_prior=evaluation and np.allclose(evaluation.prevalence, prior.mean, rtol=0.1, atol=0),
        checks=checks,
        expected=expected,
        ranking=ranking,
        parameters=parameters,
        replicates=replicates,
        methods=methods(model, prior, rule, min_typicality, evaluation, ci_prob),
        censored=censored_columns(model),
        figures=images,
        not_drawn=not_drawn,
        withheld=not include_data and small_classes(model).any(),
        fewest_rows=FEWEST_ROWS,
        include_data=include_data,
        ci_prob=ci_prob,
    )


def _by_class(evaluation: Evaluation, rule: Rule) -> pd.DataFrame:
    """The lines of the confusion table, summed."""
    counts = evaluation.confusion.to_numpy()
    columns = {
        "cases": counts.sum(axis=1),
        "wrong": (counts * (rule.outcomes[0] > 0)).sum(axis=1),
        "unanswered": counts[:, ~rule.answers].sum(axis=1),
        "error": evaluation.class_decision_error.to_numpy(),
        "prevalence": evaluation.prevalence.to_numpy(),
    }
    return pd.DataFrame(columns)


def _replicates(model: Model, given: Sample | None, include_data: bool) -> Replicates | None:
    """Of the training rows or, without those, of a test set."""
    described = model.described.model
    if (sample := described.sample or model.fine_sample(given)) is None:
        return None
    hidden = small_classes(described) | (sample.class_worth < FEWEST_ROWS)
    return Replicates.of(described, sample, include_data | ~hidden)
