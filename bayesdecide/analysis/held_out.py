"""What a model says about labelled rows that it has not seen: a test set, or folds of its training rows."""

from dataclasses import replace
from functools import singledispatch
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import LeaveOneGroupOut, LeaveOneOut

from ..arrays import Bools
from ..classifier import BayesClassifier
from ..core import folds
from ..core.class_prior import ClassPrior
from ..inputs.dependence import with_dependence
from ..inputs.labels import as_vector, encode_groups
from ..inputs.names import warn
from ..inputs.sample import Sample
from ..inputs.twins import find_twins
from ..kernels.threads import parallel_map
from ..models.merged import MergedModel
from ..models.model import Model
from ..models.predictions import Predictions
from .rates import Weighting


def model_of(clf: Any, class_prior: Any = None) -> Model:
    """A call's `class_prior` may set the shares within merged classes."""
    if not isinstance(clf, BayesClassifier):
        raise TypeError(f"This call takes a BayesClassifier, but was given a {type(clf).__name__}.")
    return clf._model.under(class_prior)


def labelled_rows(model: Model, X: Any, y: Any, groups: Any = None) -> Sample | None:
    """`X, y` in the model's terms, or else its training rows, if it holds them."""
    if (X is None) != (y is None):
        raise ValueError("X and y go together: give both the rows and their true labels, or neither.")
    if X is None:
        return model.sample if groups is None or model.sample is None else regrouped(model.sample, groups)
    rows, labels = model.schema.read(X), as_vector(y, "y")
    model.schema.refuse_infinite(rows.values)
    if len(rows) != len(labels) or not len(rows):
        raise ValueError(f"X has {len(rows):,} rows and y has {len(labels):,} labels. Give one for each.")
    given = model.read_sample(rows, labels, groups)
    if model.was_trained_on(given):
        return given if groups is not None else model.as_training(given)
    if given.doubtful is not None:
        warn(f"{len(given.doubtful.rows):,} of the {len(rows):,} rows are unlabelled or in doubt, and are not scored.")
    return given


def out_of_sample(
    model: Model, sample: Sample | None, shown: Bools | None = None, least: float | None = None
) -> Predictions | None:
    """Predictions for a test set, or cross-validated ones for the training rows. None without rows.

    `shown` and `least` are as in `Model.predict`.
    """
    if sample is not None and not model.was_trained_on(sample):
        return on_test_set(model, sample, shown, least)
    if sample is not None and sample.groups is None and model.census.groups:
        warn("These are the training rows, without their groups, so the measured error may be too low. Give groups.")
    return model.out_of_fold(sample, shown, least)


@singledispatch
def weighting(model: Model, predictions: Predictions, prior: ClassPrior | None) -> Weighting:
    """The rows as they come or, given a prior, as they would in that population."""
    return Weighting.of(predictions, model.classes, prior)


@weighting.register
def _weighting_within_groups(model: MergedModel, predictions: Predictions, prior: ClassPrior | None) -> Weighting:
    """Stated shares within the groups count too, if the rows' own classes are known and none is absent."""
    fine = predictions.fine
    if prior is not None and fine is not None and model.fit.shares.source != "inferred" and fine.labels.min() >= 0:
        divided = model.divided(prior)
        if np.isin(np.flatnonzero(divided.mean), fine.labels).all():
            return Weighting.of(fine, model.inner.classes, divided)
    return Weighting.of(predictions, model.classes, prior)


def cross_validate(
    model: Model, sample: Sample, splits: list[folds.Fold], method: str, shown: Bools | None, least: float | None
) -> Predictions:
    """Refit without each fold, and predict it. A held-out group is a new one to its model."""
    sampling = replace(model.fit.sampling, sampler="auto")  # Every sampler gives the same posterior.

    def predict(fold: folds.Fold) -> Predictions:
        return model.refit(fold.training(sample), sampling).predict(sample, fold.test, shown, least)

    parts = parallel_map(predict, splits, model.family.uses_pymc)
    return replace(Predictions.join(parts), method=method, is_test_set=False, n_folds=len(parts))


def split(sample: Sample, cv: Any) -> tuple[list[folds.Fold], str]:
    """The folds that `cv` asks for, and the method in words."""
    by_group = "" if sample.groups is None else " by group"
    if isinstance(cv, Integral):
        splits = folds.split(sample, cv)
        return splits, f"{len(splits)}-fold cross-validation{by_group}"
    if not isinstance(cv, str):
        if sample.doubtful is not None and not hasattr(cv, "split"):
            raise ValueError("cv gives positions, but some rows are unlabelled. Give a number of folds, or a splitter.")
        return folds.split(sample, cv), f"cross-validation{by_group}"
    if cv not in ("loo", "group"):
        raise ValueError(f"cv must be a number of folds, 'loo', 'group' or a splitter, but is {cv!r}.")
    if cv == "group" and not by_group:
        raise ValueError("cv='group' leaves out one group at a time. Give groups= here or to fit.")
    splitter = LeaveOneGroupOut() if by_group else LeaveOneOut()
    return folds.split(sample, splitter), f"leave-one-out cross-validation{by_group}"


def regrouped(sample: Sample, groups: Any) -> Sample:
    doubtful = sample.doubtful
    count = len(sample) + (0 if doubtful is None else len(doubtful.rows))
    names, codes = encode_groups(groups, count, ~np.isin(np.arange(count), sample.table_positions))
    doubtful = doubtful and replace(doubtful, groups=np.delete(codes, sample.table_positions), weights=None)
    return with_dependence(replace(sample, groups=codes[sample.table_positions], group_names=names, doubtful=doubtful))


def on_test_set(model: Model, sample: Sample, shown: Bools | None, least: float | None) -> Predictions:
    """A training row among the test rows is predicted by a fold that did not see it."""
    seen, by_group = _training_positions(model, sample), model.for_groups(sample.group_names)
    own = np.zeros(len(sample), int) if sample.groups is None or by_group is None else sample.groups
    parts = [
        part.predict(sample, at, shown, least)
        for code, part in enumerate(by_group or [model])
        if len(at := np.flatnonzero((own == code) & (seen < 0)))
    ]
    if (seen < 0).all():
        return Predictions.join(parts)
    assert model.sample is not None
    for fold, part in model.fold_models(model.sample):
        if len(at := np.flatnonzero(np.isin(seen, fold.test))):
            parts.append(part.predict(sample, at, shown, least))
    method = f"a test set with {(seen >= 0).sum():,} training rows, predicted out of fold"
    return replace(Predictions.join(parts), method=method)


def _training_positions(model: Model, sample: Sample) -> np.ndarray:
    """For each row, the training row that it is identical to beyond chance, or −1."""
    if model.sample is None:
        return np.full(len(sample), -1)
    own = np.flatnonzero(model.sample.worth > 0)
    values = np.concatenate([model.sample.rows.filled[own], sample.rows.filled])
    if (twins := find_twins(values, np.zeros(len(values), int))) is None:
        return np.full(len(sample), -1)
    units, _ = twins
    by_unit = np.full(units.max() + 1, -1)
    by_unit[units[: len(own)]] = own
    return by_unit[units[len(own) :]]
