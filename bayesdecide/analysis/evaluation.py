"""Measured performance, on a test set or by cross-validation."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from ..arrays import Bools, Ints
from ..classifier import BayesClassifier
from ..core.class_prior import ClassPrior
from ..core.columns import column_mask
from ..inputs.intervals import require_ci_prob
from ..inputs.labels import encode_individuals, require_length
from ..inputs.names import listing
from ..inputs.sample import Sample
from ..inputs.schema import row_index
from ..inputs.tables import in_memory
from ..models.cohort import correlation, pooled_predictions
from ..models.model import Model
from ..models.predictions import Predictions
from ..models.single import FOLDS
from . import held_out
from .rule import Rule
from .scores import Comparison, Evaluation

_NO_ROWS = (
    "This classifier holds no training rows to cross-validate. Give a test set as X, y, or the training "
    "rows as X, y with cv=5, or save it with include_data=True."
)


def evaluate(
    clf: BayesClassifier | Sequence[BayesClassifier] | Mapping[Any, BayesClassifier],
    X: Any = None,
    y: Any = None,
    *,
    cv: Any = None,
    groups: Any = None,
    loss: Any = None,
    reject_cost: float | None = None,
    class_prior: Any = None,
    min_typicality: float | None = None,
    columns: Any = None,
    by: Any = None,
    rho: float | None = None,
    ci_prob: float = 0.89,
) -> Any:
    """An `Evaluation` of a classifier or, for a list or dict of them, a `Comparison` on the same folds.

    Parameters
    ----------
    X, y
        A test set or, if `cv` is given, the rows to cross-validate. Left out, they are the training rows.
        Training rows are always predicted out of fold, however they are given.
    cv
        A number of folds, "loo", "group" (leave one group out), or a scikit-learn splitter. The default is
        5 folds, except that a lone stack reuses its own, which takes no time.
    groups
        Rows of one group stay on one side of every split, and count as one case in standard errors. The
        default is the groups given to `fit`.
    loss, reject_cost, min_typicality
        As in `decide`.
    class_prior
        Predict under this prior, and reweight every rate to it. Cross-validation defaults to the
        classifier's own prior if that was stated; a test set is otherwise taken as it comes.
    columns
        Score the cases as if only these columns had been measured.
    by, rho
        Score one decision for each individual, as in `decide`. Where rows have no groups, `by` serves for them.
    """
    require_ci_prob(ci_prob)
    several = isinstance(clf, Mapping | list | tuple)
    named = _by_name(clf) if several else {None: clf}
    X, y, groups, by = map(in_memory, (X, y, groups, by))
    n_rows = None if X is None or by is None else len(row_index(X))
    ids, owners = (None, None) if by is None else encode_individuals(by, X, n_rows)
    fitted = [_fitted(one, X, y, owners if groups is None else groups, cv) for one in named.values()]
    models = [held_out.model_of(one, class_prior) for one in fitted]
    rhos = [correlation(model, by, rho) for model in models]
    samples = [held_out.labelled_rows(model, X, y, groups) for model in models]
    if owners is not None:
        samples = [_kept_together(model, sample, owners, cv) for model, sample in zip(models, samples, strict=True)]
    first = models[0]
    rule = Rule.of(first.classes, loss, reject_cost)
    prior = None if class_prior is None else first.class_prior(class_prior)
    shown = [None if columns is None else column_mask(columns, model.schema.columns, "columns") for model in models]
    if several or cv is not None:
        results = _predict(models, _comparable(models, samples), cv, shown, min_typicality)
    elif found := held_out.out_of_sample(first, samples[0], shown[0], min_typicality):
        results = [found]
    else:
        raise ValueError(_NO_ROWS)

    if ids is not None and owners is not None:
        _require_individuals(first, results[0], ids, owners)
        results = [_pooled(*each, owners) for each in zip(models, results, rhos, strict=True)]
        index = ids[owners[results[0].positions]]
    else:
        index = pd.Index(results[0].positions) if X is None else row_index(X)[results[0].positions]

    population = prior or (None if results[0].is_test_set else _stated_prior(models))
    weighting = held_out.weighting(first, results[0], population)
    labels = pd.Index(first.classes, name="label")
    rejects = reject_cost is not None or min_typicality is not None
    evaluations = {}
    for name, result, own_rho in zip(named, results, rhos, strict=True):
        method = result.method + ("" if population is None else ", reweighted to the class prior")
        table = pd.DataFrame(result.probabilities(prior), index, labels)
        table.attrs = {} if own_rho is None else {"rho": own_rho}
        evaluations[name] = Evaluation(
            method, table, ci_prob, result.labels, weighting, rule, result.strangers(prior), rejects, result.n_folds
        )
    return Comparison(evaluations) if several else evaluations[None]


def _by_name(classifiers: Any) -> dict[Any, Any]:
    if not classifiers:
        raise ValueError("There are no classifiers to compare. Give at least one.")
    if isinstance(classifiers, Mapping):
        return dict(classifiers)
    names = [repr(getattr(clf, "family", None) or "default").strip("'") for clf in classifiers]
    names = [name if names.count(name) == 1 else f"{name} [{at}]" for at, name in enumerate(names)]
    return dict(zip(names, classifiers, strict=True))


def _fitted(clf: Any, X: Any, y: Any, groups: Any, cv: Any) -> Any:
    """Cross-validation needs only the settings, so it takes a classifier that is not fitted yet."""
    if cv is not None and X is not None and isinstance(clf, BayesClassifier) and not hasattr(clf, "model_"):
        return clone(clf).fit(X, y, groups=groups)
    return clf


def _comparable(models: list[Model], samples: list[Sample | None]) -> list[Sample]:
    held = [sample for sample in samples if sample is not None]
    if len(held) < len(samples):
        raise ValueError(_NO_ROWS)
    for model, sample in zip(models, held, strict=True):
        if not np.array_equal(model.classes, models[0].classes):
            raise ValueError("The classifiers have different classes, so their scores cannot be compared.")
        if not np.array_equal(sample.labels, held[0].labels):
            raise ValueError("The classifiers were trained on different rows. Give the rows to use as X, y.")
        if not np.array_equal(sample.groups, held[0].groups):  # type: ignore[arg-type]
            raise ValueError("The classifiers were fitted with different groups. Give those to use as groups=.")
    return held


def _predict(
    models: list[Model], samples: list[Sample], cv: Any, shown: list[Bools | None], least: float | None
) -> list[Predictions]:
    """On the same folds or, if the rows are new to every model and no folds are asked for, on them as a test set."""
    each = list(zip(models, samples, shown, strict=True))
    if cv is None and not any(model.was_trained_on(sample) for model, sample, _ in each):
        return [held_out.on_test_set(model, sample, own, least) for model, sample, own in each]
    if cv is not None and not isinstance(cv, Integral | str):  # A splitter counts rows in the order given.
        each = [(model, sample.take(np.argsort(sample.table_positions)), own) for model, sample, own in each]
    model, sample, _ = each[0]  # Every class that is fitted should be in every fold.
    splits, method = held_out.split(model.fine_sample(sample) or sample, FOLDS if cv is None else cv)
    return [held_out.cross_validate(model, sample, splits, method, own, least) for model, sample, own in each]


def _kept_together(model: Model, sample: Sample | None, owners: Ints, cv: Any) -> Sample | None:
    """Rows that will be split, in groups."""
    if sample is None:
        return None
    doubtful = 0 if sample.doubtful is None else len(sample.doubtful.rows)
    if len(owners) == len(sample) == sample.table_positions.max() + 1:  # Only the labelled rows were given again.
        owners = np.append(owners, owners.max() + 1 + np.arange(doubtful))
    require_length(owners, "by", len(sample) + doubtful)
    split = cv is not None or model.was_trained_on(sample)
    return held_out.regrouped(sample, owners) if split and sample.groups is None else sample


def _require_individuals(model: Model, of_rows: Predictions, ids: pd.Index, owners: Ints) -> None:
    if not of_rows.is_test_set and len(owners) <= of_rows.positions.max():
        require_length(owners, "by", int(model.counts.sum()) + model.census.doubtful)
    own = owners[of_rows.positions]

    def varying(values: Ints) -> pd.Index:
        counts = pd.Series(values).groupby(own).nunique()
        return ids[counts.index[counts > 1]]

    if len(mixed := varying(of_rows.labels)):
        raise ValueError(f"An individual has one true class, but the rows of {listing(mixed)} have several labels.")
    if not of_rows.is_test_set and len(split := varying(of_rows.units)):
        raise ValueError(
            f"The rows of {listing(split)} may lie in different folds, which rewards memorising them. "
            "Give X, y, and groups that keep each individual's rows together."
        )


def _pooled(model: Model, of_rows: Predictions, rho: Any, owners: Ints) -> Predictions:
    """An individual has a line for each time that it was held out."""
    turn = np.arange(len(of_rows.positions)) - np.searchsorted(of_rows.positions, of_rows.positions)
    lines = np.unique(owners[of_rows.positions] * (turn.max() + 1) + turn, return_inverse=True)[1]
    return pooled_predictions(model, of_rows, lines, rho)


def _stated_prior(models: list[Model]) -> ClassPrior | None:
    """A prior that the user gave to all the models, in place of the training counts."""
    prior = models[0].own_prior
    shared = all(m.own_prior.source != "inferred" and np.allclose(m.own_prior.mean, prior.mean) for m in models)
    return prior if shared else None
