"""What a model says about labelled rows that it has not seen: a test set, or folds of its training rows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.model_selection import LeaveOneGroupOut, LeaveOneOut, check_cv

from .. import decision
from ..arrays import Floats, Ints
from ..classifier import BayesClassifier
from ..families.class_prior import ClassPrior
from ..families.folds import folds
from ..inputs.labels import encode_groups, label_codes
from ..inputs.sample import Sample
from ..kernels.threads import parallel_map
from ..model import Model

FOLDS = 5
# Gibbs predictions integrate the parameters out, so a fold that is only scored needs few draws a chain.
_QUICK_DRAWS = 64

type Splits = list[tuple[Ints, Ints]]

# A report asks for the same cross-validation several times.
_CROSS_VALIDATED: WeakKeyDictionary[Model, tuple[Sample, "Predictions"]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Predictions:
    """One line for each time that a row was held out, in the order of the rows."""

    method: str  # In words.
    is_test_set: bool
    positions: Ints
    labels: Ints
    units: Ints  # What is independent, numbered from 0: a group if there are groups, or else a row.
    log_density: Floats  # (obs, label), up to a constant in each row.
    log_prior: Floats  # The class prior of the model that made each prediction.

    def probabilities(self, prior: ClassPrior | None = None) -> Floats:
        """P(k | x), under `prior` or else the model's own."""
        log_prior = self.log_prior if prior is None else prior.log_mean
        joint = self.log_density + log_prior
        return decision.probabilities(np.where(np.isneginf(joint).all(axis=1)[:, None], log_prior, joint))


def model_of(clf: Any) -> Model:
    if not isinstance(clf, BayesClassifier):
        raise TypeError(f"This call takes a BayesClassifier, but was given a {type(clf).__name__}.")
    return clf._model


def is_known(model: Model) -> bool:
    """Whether the densities were given, so that every draw of them is the same."""
    return not model.counts.any() and model.is_exact


def map_jobs[Job, Result](model: Model, function: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
    """On several threads, unless the jobs go through PyMC, which does not compile safely on them."""
    return list(map(function, jobs)) if model.family.uses_pymc else parallel_map(function, jobs)


def labelled_rows(model: Model, X: Any, y: Any, groups: Any = None) -> Sample | None:
    """`X, y` in the model's terms, or else its training rows, if it holds them."""
    if (X is None) != (y is None):
        raise ValueError("X and y go together: give both the rows and their true labels, or neither.")
    sample = model.sample
    if X is not None:
        rows, labels = model.schema.encode(X), label_codes(y, model.classes)
        model.schema.refuse_infinite(rows)
        if len(rows) != len(labels) or not len(rows):
            raise ValueError(f"X has {len(rows):,} rows and y has {len(labels):,} labels. Give one for each.")
        given = Sample(rows, labels, model.schema.columns, tuple(model.classes.tolist()))
        sample = sample if sample is not None and _same_rows(sample, given) else given
    if groups is not None and sample is not None:
        names, codes = encode_groups(groups, len(sample))
        return replace(sample, groups=codes, group_names=names)
    return sample


def is_training(model: Model, sample: Sample) -> bool:
    """Whether the model was fitted on these rows. One that holds none can only compare the class counts."""
    if model.sample is None:
        return np.array_equal(sample.counts, model.counts)
    return _same_rows(sample, model.sample)


def out_of_sample(model: Model, sample: Sample | None) -> Predictions | None:
    """Predictions for a test set, or cross-validated ones for the training rows. None without rows."""
    if sample is not None and not is_training(model, sample):
        return on_test_set(model, sample)
    own = model.fit.held_out
    if own is not None and (sample is None or sample.groups is None or _same(sample.groups, own.groups)):
        positions = np.arange(len(own.labels))
        return Predictions(
            "the stack's own folds, to which its weights were fitted",
            False,
            positions,
            own.labels,
            _units(own.groups, positions),
            own.log_density,
            model.own_prior.log_mean,
        )
    if sample is None:
        return None
    known = _CROSS_VALIDATED.get(model)
    if known is None or not (_same_rows(known[0], sample) and _same(known[0].groups, sample.groups)):
        known = (sample, cross_validate(model, sample, *split(sample, FOLDS), quick=True))
        _CROSS_VALIDATED[model] = known
    return known[1]


def on_test_set(model: Model, sample: Sample) -> Predictions:
    if sample.groups is None:
        density = model.log_density(sample.rows)
    else:
        density = model.by_group(Model.log_density, sample.rows, sample.group_names, sample.groups)
    seen = model.sample is not None and _same_rows(sample, model.sample)
    positions = np.arange(len(sample))
    return Predictions(
        "the training rows, which flatter the model" if seen else "a test set",
        True,
        positions,
        sample.labels,
        _units(sample.groups, positions),
        density,
        model.own_prior.log_mean,
    )


def cross_validate(model: Model, sample: Sample, splits: Splits, method: str, quick: bool = False) -> Predictions:
    """Refit without each fold, and predict it. A held-out group is a new one to its model."""
    # Every sampler gives the same posterior, so the folds take the fastest.
    sampling = replace(model.fit.sampling, sampler="auto")
    if quick and not model.family.uses_pymc:
        sampling = replace(sampling, draws=min(sampling.draws, _QUICK_DRAWS))

    def predict(fold: tuple[Ints, Ints]) -> tuple[Floats, Floats]:
        train, test = fold
        part = Model.train(model.schema, model.classes, model.family, model.prior_setting, sample.take(train), sampling)
        return part.log_density(sample.rows[test]), np.tile(part.own_prior.log_mean, (len(test), 1))

    results = map_jobs(model, predict, splits)
    positions = np.concatenate([test for _, test in splits])
    order = np.argsort(positions, kind="stable")
    density, log_prior = (np.concatenate(parts)[order] for parts in zip(*results, strict=True))
    positions = positions[order]
    units = _units(sample.groups, positions)
    return Predictions(method, False, positions, sample.labels[positions], units, density, log_prior)


def split(sample: Sample, cv: Any) -> tuple[Splits, str]:
    """The (train, test) positions that `cv` asks for, and the method in words."""
    by_group = "" if sample.groups is None else " by group"
    if isinstance(cv, Integral):
        splits = folds(sample, cv)
        return splits, f"{len(splits)}-fold cross-validation{by_group}"
    method = f"cross-validation{by_group}"
    if isinstance(cv, str):
        if cv not in ("loo", "group"):
            raise ValueError(f"cv must be a number of folds, 'loo', 'group' or a splitter, but is {cv!r}.")
        if cv == "group" and not by_group:
            raise ValueError("cv='group' leaves out one group at a time. Give groups= here or to fit.")
        cv, method = LeaveOneGroupOut() if by_group else LeaveOneOut(), f"leave-one-out {method}"
    every = np.arange(len(sample))
    given = check_cv(cv).split(sample.rows, sample.labels, sample.groups)
    splits = [(every[train], every[test]) for train, test in given if len(test)]
    groups = sample.groups
    if groups is not None and any(np.isin(groups[test], groups[train]).any() for train, test in splits):
        raise ValueError(
            "cv puts rows of one group on both sides of a split, which rewards memorising it. Give a number "
            "of folds, or a splitter that respects groups, such as StratifiedGroupKFold."
        )
    return splits, method


def _units(groups: Ints | None, positions: Ints) -> Ints:
    return np.unique(positions if groups is None else groups[positions], return_inverse=True)[1]


def _same(first: Any, second: Any) -> bool:
    if first is None or second is None or first is second:
        return first is second
    return np.array_equal(first, second, equal_nan=True)


def _same_rows(first: Sample, second: Sample) -> bool:
    return _same(first.labels, second.labels) and _same(first.rows, second.rows)
