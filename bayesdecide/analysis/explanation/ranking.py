"""Which columns matter: forward selection by held-out log loss, itself cross-validated."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from ...arrays import Bools, Floats, Ints
from ...classifier import BayesClassifier
from ...core import folds
from ...core.class_prior import ClassPrior
from ...costs import CHUNK_FLOATS
from ...inputs.names import warn
from ...inputs.sample import Sample
from ...kernels.threads import parallel_map
from ...models.model import Model
from ...models.predictions import Predictions
from ...models.single import FOLDS
from .. import held_out
from .cases import column_names, require_marginals

# A search has folds of its own, whose fits need few states since they only compare columns.
_SEARCH_FOLDS, _SEARCH_STATES, _SEARCH_ROWS = 3, 4, 3000
# Step t may predict about this many rows, divided by t². The first steps matter most.
_STEP_ROWS, _FEWEST_CANDIDATES = 300_000, 4
_LEAST_PROBABILITY = np.finfo(float).eps  # As in `evaluate`.

type Judges = list[tuple[Ints, Model]]  # Positions in a sample, with a model that has not seen them.


def rank_columns(
    clf: BayesClassifier,
    X: Any = None,
    y: Any = None,
    *,
    groups: Any = None,
    class_prior: Any = None,
    max_columns: int = 100,
) -> pd.DataFrame:
    """The columns in the order in which they lower the held-out log loss, with the scores of each panel so far.

    `log_loss` and `error`, each with its `…_se`, are those of choosing `size` columns in this way: every fold is
    scored on columns that were chosen without it. `in_panel` marks the smallest panel whose log loss is within a
    standard error of the best, and `chosen` is the share of folds that put the column in a panel of that size.

    `attrs` holds `panel` (the names, and empty if no column helps), its `panel_error`, `panel_log_loss` and their
    `…_se`, the `baseline_error` and `baseline_log_loss` of no columns, and the `method`.

    Parameters
    ----------
    X, y, groups, class_prior
        As in `evaluate`. By default, the training rows are cross-validated.
    max_columns
        The search stops after so many columns.
    """
    if not isinstance(max_columns, Integral) or max_columns < 1:
        raise ValueError(f"max_columns must be a positive whole number, but is {max_columns!r}.")
    model = held_out.model_of(clf, class_prior)
    if (sample := held_out.labelled_rows(model, X, y, groups)) is None:
        raise ValueError(
            "This classifier holds no training rows, and columns are ranked on labelled rows. Give its training "
            "rows or a test set as X, y, or save it with include_data=True."
        )
    require_marginals(model, sample.rows, "rank_columns")
    prior, is_training = None if class_prior is None else model.class_prior(class_prior), model.was_trained_on(sample)
    population = prior or (model.own_prior if is_training and model.own_prior.source != "inferred" else None)
    steps = min(int(max_columns), sample.rows.width)

    def search(owner: Model, part: Sample) -> Ints:
        judges = _refitted(owner, part) if is_training else [(np.arange(len(part)), owner)]
        return _forward(judges, part, prior, population, steps)

    if is_training:
        if sample.groups is None and model.census.groups:
            warn("These are the training rows, without their groups, so the errors may be too low. Give groups.")
        outer = model.fold_models(sample)
    else:
        outer = [(fold, model) for fold in folds.split(sample, FOLDS)]
    jobs = [(model, sample), *((part, fold.training(sample)) for fold, part in outer)]
    order, *by_fold = parallel_map(lambda job: search(*job), jobs, model.family.uses_pymc)
    places = np.full((len(outer), sample.rows.width), steps)
    np.put_along_axis(places, np.stack(by_fold), np.arange(steps), axis=1)

    predict = _predictor(model, sample, outer, is_training)
    scores = pd.DataFrame([_scores(predict(places < size), model, prior, population) for size in range(steps + 1)])
    best = scores.iloc[scores["log_loss"].argmin()]
    size = int(np.argmax(scores["log_loss"] <= best["log_loss"] + np.nan_to_num(best["log_loss_se"])))
    names = pd.Index(column_names(model, sample.rows), name="feature")[order]
    table = (
        scores.iloc[1:]
        .set_axis(names)
        .assign(in_panel=np.arange(steps) < size, chosen=(places < size).mean(axis=0)[order])
    )
    table.insert(0, "size", np.arange(1, steps + 1))
    by_group = "" if sample.groups is None else " by group"
    table.attrs = {
        "panel": names[:size].tolist(),
        **{f"panel_{name}": float(value) for name, value in scores.iloc[size].items()},
        **{f"baseline_{name}": float(scores[name][0]) for name in ("log_loss", "error")},
        "method": f"{len(outer)} folds{by_group} of {'the training rows' if is_training else 'a test set'}, each "
        f"scored on columns chosen without it{'' if population is None else ', reweighted to the class prior'}",
    }
    return table


def _forward(
    judges: Judges, sample: Sample, prior: ClassPrior | None, population: ClassPrior | None, steps: int
) -> Ints:
    """Once it cannot afford to try every column, it tries those that did best and those that have waited longest."""
    width, stride = sample.rows.width, -(-len(sample) // _SEARCH_ROWS)
    judges = [(_thinned(at, sample.labels, stride), model) for at, model in judges]
    counts = np.bincount(np.concatenate([sample.labels[at] for at, _ in judges]), minlength=len(sample.classes))
    weights = (sample.counts if population is None else population.mean) / np.maximum(counts, 1)
    shown, lag, tried_at, order = np.zeros(width, bool), np.zeros(width), np.zeros(width, int), []
    for step in range(1, steps + 1):
        rest = np.flatnonzero(~shown)
        if step > 1 and len(rest) > (most := max(_FEWEST_CANDIDATES, _STEP_ROWS // (step**2 * int(counts.sum())))):
            best, others = np.split(rest[np.argsort(lag[rest], kind="stable")], [most - most // 3])
            rest = np.sort(np.r_[best, others[np.argsort(tried_at[others], kind="stable")[: most // 3]]])
        panels = shown | (rest[:, None] == np.arange(width))
        loss = sum(_losses(model, sample.take(at), panels, prior) @ weights[sample.labels[at]] for at, model in judges)
        # Each column's rank among those tried with it, since losses of different steps cannot be compared.
        lag[rest], tried_at[rest] = np.argsort(np.argsort(loss, kind="stable")), step
        order.append(rest[np.argmin(loss)])
        shown[order[-1]] = True
    return np.array(order)


def _thinned(at: Ints, labels: Ints, stride: int) -> Ints:
    """Every so many rows of each class, and more of a class that would be left with few."""
    by_class = (at[labels[at] == k] for k in np.unique(labels[at]))
    return np.concatenate([own[:: min(stride, 1 + len(own) // 50)] for own in by_class])


def _losses(model: Model, sample: Sample, panels: Bools, prior: ClassPrior | None) -> Floats:
    """−log P(true class) over (panel, obs)."""
    count, run, out = len(sample), max(1, CHUNK_FLOATS // sample.rows.values.size), []
    for part in np.split(panels, range(run, len(panels), run)):
        again = np.tile(np.arange(count), len(part))
        found = model.log_probabilities(
            sample.rows[again].showing(part.repeat(count, axis=0)), prior or model.own_prior
        )
        out.append(found[np.arange(len(again)), sample.labels[again]].reshape(len(part), count))
    return -np.maximum(np.concatenate(out), np.log(_LEAST_PROBABILITY))


def _refitted(model: Model, sample: Sample) -> Judges:
    """The model's other folds would not do: they learned from the rows on which this search will be judged."""
    if len(sample if sample.units is None else np.unique(sample.units)) < 2:
        raise ValueError("Ranking columns takes folds within folds, and so at least three groups or rows.")
    sampling = replace(model.fit.sampling, sampler="auto").for_member(_SEARCH_STATES)
    splits = folds.split(sample, _SEARCH_FOLDS)
    return [(fold.test, model.quick_refit(fold.training(sample), sampling)) for fold in splits]


def _predictor(
    model: Model, sample: Sample, outer: list[tuple[folds.Fold, Model]], is_training: bool
) -> Callable[[Bools], Predictions]:
    """From the columns that each fold shows, over (fold, feature), to the predictions of all the folds."""

    def out_of_fold(shown: Bools) -> Predictions:
        pairs = zip(outer, shown, strict=True)
        return Predictions.join([part.predict(sample, fold.test, own, 0.0) for (fold, part), own in pairs])

    def on_test_set(shown: Bools) -> Predictions:
        by_row = np.zeros(sample.rows.values.shape, bool)
        for (fold, _), own in zip(outer, shown, strict=True):
            by_row[fold.test] = own
        return held_out.on_test_set(model, sample, by_row, 0.0)

    return out_of_fold if is_training else on_test_set


def _scores(
    found: Predictions, model: Model, prior: ClassPrior | None, population: ClassPrior | None
) -> dict[str, float]:
    probability, weighting = found.probabilities(prior), held_out.weighting(model, found, population)
    loss = -np.log(np.maximum(probability[np.arange(len(probability)), found.labels], _LEAST_PROBABILITY))
    wrong = 1.0 * (probability.argmax(axis=1) != found.labels)
    return {
        "log_loss": weighting.mean(loss),
        "log_loss_se": weighting.standard_error(loss),
        "error": weighting.mean(wrong),
        "error_se": weighting.rate_error(wrong),
    }
