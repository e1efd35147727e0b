"""Measured performance, on a test set or by cross-validation."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from ..classifier import BayesClassifier
from ..families.class_prior import ClassPrior
from ..inputs.sample import Sample
from ..inputs.schema import row_index
from ..inputs.unlabelled import labelled_part
from ..model import Model
from . import held_out
from .held_out import Predictions
from .rates import Weighting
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
    ci_prob: float = 0.89,
) -> Any:
    """An `Evaluation` of a classifier or, for a list or dict of them, a `Comparison` on the same folds.

    Parameters
    ----------
    X, y
        A test set or, if `cv` is given, the rows to cross-validate. Left out, they are the training rows.
    cv
        A number of folds, "loo", "group" (leave one group out), or a scikit-learn splitter. The default is
        5 folds, except that a lone stack reuses its own, which is quick and slightly optimistic.
    groups
        Rows of one group stay on one side of every split, and count as one case in standard errors. The
        default is the groups given to `fit`.
    loss, reject_cost
        As in `decide`.
    class_prior
        Predict under this prior, and reweight every rate to it. Cross-validation defaults to the
        classifier's own prior if that was stated; a test set is otherwise taken as it comes.
    """
    if not 0 < ci_prob < 1:
        raise ValueError(f"ci_prob must lie strictly between 0 and 1, such as 0.89, but is {ci_prob}.")
    if isinstance(cv, Integral | str | None):  # A splitter may refer to rows by their positions.
        X, y, groups = labelled_part(X, y, groups)
    several = isinstance(clf, Mapping | list | tuple)
    named = _by_name(clf) if several else {None: clf}
    models = [held_out.model_of(_fitted(one, X, y, groups, cv)) for one in named.values()]
    samples = [held_out.labelled_rows(model, X, y, groups) for model in models]
    first, rule = models[0], Rule.of(models[0].classes, loss, reject_cost)
    prior = None if class_prior is None else first.class_prior(class_prior)
    if several or cv is not None or X is not None:
        results = _predict(models, _comparable(models, samples), cv, is_test_set=X is not None and cv is None)
    elif found := held_out.out_of_sample(first, samples[0]):
        results = [found]
    else:
        raise ValueError(_NO_ROWS)

    population = prior or (None if results[0].is_test_set else _stated_prior(models))
    weighting = Weighting.of(results[0], first.classes, population)
    method = results[0].method + ("" if population is None else ", reweighted to the class prior")
    index = pd.Index(results[0].positions) if X is None else row_index(X)[results[0].positions]
    columns = pd.Index(first.classes, name="label")
    evaluations = {
        name: Evaluation(
            method, pd.DataFrame(result.probabilities(prior), index, columns), ci_prob, result.labels, weighting, rule
        )
        for name, result in zip(named, results, strict=True)
    }
    return Comparison(evaluations) if several else evaluations[None]


def evaluate_out_of_sample(clf: BayesClassifier, X: Any = None, y: Any = None, **options: Any) -> Evaluation:
    """`evaluate`, but cross-validated if `X, y` turn out to be the rows that `clf` was trained on."""
    model = held_out.model_of(clf)
    sample = held_out.labelled_rows(model, X, y)
    if sample is None or not held_out.is_training(model, sample):
        return evaluate(clf, X, y, **options)
    if model.sample is None and model.fit.held_out is None:
        return evaluate(clf, X, y, **{"cv": held_out.FOLDS} | options)
    return evaluate(clf, **options)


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


def _predict(models: list[Model], samples: list[Sample], cv: Any, is_test_set: bool) -> list[Predictions]:
    if is_test_set:
        return list(map(held_out.on_test_set, models, samples))
    folds = held_out.split(samples[0], held_out.FOLDS if cv is None else cv)
    return [held_out.cross_validate(*pair, *folds) for pair in zip(models, samples, strict=True)]


def _stated_prior(models: list[Model]) -> ClassPrior | None:
    """A prior that the user gave to all the models, in place of the training counts."""
    prior = models[0].own_prior
    shared = all(m.own_prior.source != "inferred" and np.allclose(m.own_prior.mean, prior.mean) for m in models)
    return prior if shared else None
