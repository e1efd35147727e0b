"""Splitting a sample for cross-validation. A unit, a group or a row with its copies, is never split."""

from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import check_cv

from ..arrays import Ints
from ..inputs.sample import Sample


class Fold(NamedTuple):
    """Positions in a sample."""

    train: Ints
    test: Ints

    def training(self, sample: Sample) -> Sample:
        """What may be learned from: that leaves out the doubtful rows of a held-out group."""
        part, doubtful = sample.take(self.train), sample.doubtful
        if doubtful is None or doubtful.groups is None or sample.groups is None:
            return part
        kept = ~np.isin(doubtful.groups, sample.groups[self.test])
        return replace(part, doubtful=doubtful.take(kept) if kept.any() else None)


def split(sample: Sample, cv: Any) -> list[Fold]:
    """For a number of folds, a scikit-learn splitter, or pairs of positions."""
    if sample.units is not None and len(np.unique(sample.units)) < 2:
        raise ValueError("All rows are in one group, so none can be held out. Give several groups, or none.")
    if isinstance(cv, Integral):
        if int(cv) < 2:
            raise ValueError(f"cv must be at least 2, but is {cv}.")
        fold = _deal(sample, int(cv))
        return [
            Fold(np.flatnonzero(fold != f), np.flatnonzero(fold == f)) for f in np.unique(fold) if (fold != f).any()
        ]
    every, given = np.arange(len(sample)), check_cv(cv).split(sample.rows.values, sample.labels, sample.groups)
    folds = [Fold(every[train], every[test]) for train, test in given if len(test)]
    if sample.groups is not None and any(np.isin(sample.groups[b], sample.groups[a]).any() for a, b in folds):
        raise ValueError(
            "cv splits a group, with rows on both sides, which rewards memorising it. Give a number of folds, "
            "or a splitter that respects groups, such as StratifiedGroupKFold."
        )
    if sample.units is None:
        return folds
    # A splitter cannot know of copies, so those of a held-out row are kept out of its training rows.
    return [Fold(train[~np.isin(sample.units[train], sample.units[test])], test) for train, test in folds]


def _deal(sample: Sample, count: int) -> Ints:
    if sample.units is None:
        return _deal_rows(sample, count)
    _, first, units = np.unique(sample.units, return_index=True, return_inverse=True)
    if sample.groups is None:
        return _deal_rows(sample.take(first), count)[units]
    return _deal_groups(sample, units, count)[units]


def _deal_rows(sample: Sample, count: int) -> Ints:
    """Deal each class's rows in turn, from the innermost to the outermost.

    So the folds are alike, and do not depend on the seed, the order of rows or columns, or the units.
    """
    values = sample.rows.filled
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    measured = np.array([column.levels is None for column in sample.columns]) & (low < high)
    unit = (values[:, measured] - low[measured]) / (high - low)[measured]
    remoteness = np.nansum((unit - np.nanmean(unit, axis=0)) ** 2, axis=1).round(6)
    for column in values[:, ~measured & (low < high)].T:
        _, level, counts = np.unique(column, return_inverse=True, return_counts=True)
        remoteness += np.log(len(sample) / counts[level])
    # Classes take their turns by their innermost row, so that their names do not matter either.
    innermost = np.full(len(sample.classes), np.inf)
    np.minimum.at(innermost, sample.labels, remoteness)
    return np.argsort(np.lexsort((remoteness, sample.labels, innermost[sample.labels]))) % count


def _deal_groups(sample: Sample, groups: Ints, count: int) -> Ints:
    """The fold of each group: largest first, each to the fold that has the least of its classes."""
    tallies = np.zeros((groups.max() + 1, len(sample.classes)))
    np.add.at(tallies, (groups, sample.labels), 1 / sample.counts[sample.labels])
    held, fold = np.zeros((count, len(sample.classes))), np.zeros(len(tallies), np.intp)
    for group in np.argsort(-tallies.sum(axis=1), kind="stable"):
        fold[group] = np.argmin(held @ tallies[group] + 1e-9 * held.sum(axis=1))
        held[fold[group]] += tallies[group]
    return fold
