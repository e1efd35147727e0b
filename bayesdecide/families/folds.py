"""The cross-validation on which a stack's weights rest."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import product
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from .. import decision
from ..arrays import Bools, Floats, Ints
from ..inputs.sample import Sample
from ..kernels.threads import map_chunks, parallel_map
from .base import Family, Fit, Sampling
from .components.chains import progress_bar

# A fold's fit that is larger than this is judged at once, rather than kept in case its family gets any weight.
_KEPT_FLOATS = 3_000_000


class Judgement(NamedTuple):
    """What a stack needs to know of the families that it keeps."""

    typicality: Floats  # Of each held-out row in its own class.
    noise: float  # The mean Monte Carlo error of a held-out probability, scaled to one state.
    width: float  # Of one state.


@dataclass
class CrossValidation:
    families: list[Family]
    sample: Sample
    splits: list[tuple[Ints, Ints]]
    log_prior: Floats
    states: int
    serial: bool
    _results: dict[tuple[int, int], Fit | Judgement] = field(default_factory=dict)

    def run(self, sampling: Sampling) -> Floats:
        """Fit every family in every fold, and give the held-out log densities over (family, obs, label)."""
        out = np.zeros((len(self.families), len(self.sample), len(self.sample.classes)))

        def hold_out(m: int, fold: int) -> None:
            train, test = self.splits[fold]
            brief = replace(sampling.branch(40, m, fold), brief=self.states)
            fit = self.families[m].fit(self.sample.take(train), brief)
            if fit.members:
                raise ValueError("A Stack cannot be a member of another. List its members in the outer one.")
            out[m, test] = self._apply(fit.log_density, test, fit.width)
            self._results[m, fold] = fit if fit.draw_size <= _KEPT_FLOATS else self._judge(fit, test)
            bar.update()

        with progress_bar(len(out) * len(self.splits), "Cross-validating", "fit", sampling.brief is None) as bar:
            self._each(hold_out, range(len(out)))
        return out

    def judge(self, chosen: Ints) -> list[Judgement]:
        """The chosen families, over all folds. It follows `run`, and lets go of the fits."""

        def in_fold(m: int, fold: int) -> Judgement:
            result = self._results[m, fold]
            return self._judge(result, self.splits[fold][1]) if isinstance(result, Fit) else result

        parts, count = self._each(in_fold, chosen), len(self.splits)
        self._results.clear()
        order = np.argsort(np.concatenate([test for _, test in self.splits]))
        by_family = (zip(*parts[at : at + count], strict=True) for at in range(0, len(parts), count))
        return [
            Judgement(np.concatenate(own)[order], np.mean(noise), np.mean(width)) for own, noise, width in by_family
        ]

    @property
    def known_class(self) -> Bools:
        """The rows whose class had other rows to learn from. Only they can judge a model."""
        known, labels = np.zeros(len(self.sample), bool), self.sample.labels
        for train, test in self.splits:
            known[test] = np.isin(labels[test], labels[train])
        return known

    def _judge(self, fit: Fit, test: Ints) -> Judgement:
        typical = self._apply(lambda rows: fit.log_density_and_typicality(rows)[1], test, fit.width)
        batches = fit.log_density_batches(self.sample.rows[test[:: 1 + len(test) // 100]])
        noise = decision.mcse(batches + self.log_prior).mean() * np.sqrt(self.states)
        return Judgement(typical[np.arange(len(test)), self.sample.labels[test]], noise, (fit.width + 1) / self.states)

    def _apply(self, function: Callable[[Floats], Floats], rows: Ints, width: int) -> Floats:
        return np.concatenate(map_chunks(lambda at: function(self.sample.rows[rows[at]]), len(rows), width))

    def _each[Result](self, job: Callable[[int, int], Result], families: Any) -> list[Result]:
        pairs = list(product(families, range(len(self.splits))))
        if self.serial:
            return [job(*pair) for pair in pairs]
        # The costly families come last in a list, and should start first.
        return parallel_map(lambda pair: job(*pair), pairs[::-1])[::-1]


def folds(sample: Sample, cv: Any) -> list[tuple[Ints, Ints]]:
    """(training, held-out) positions. Each row is held out once, and a group is never split."""
    if sample.groups is not None and len(np.unique(sample.groups)) < 2:
        raise ValueError("All rows are in one group, so none can be held out. Give several groups, or none.")
    if isinstance(cv, Integral):
        if int(cv) < 2:
            raise ValueError(f"cv must be at least 2, but is {cv}.")
        fold = _deal_rows(sample, int(cv)) if sample.groups is None else _deal_groups(sample, sample.groups, int(cv))
        return [(np.flatnonzero(fold != f), np.flatnonzero(fold == f)) for f in np.unique(fold) if (fold != f).any()]
    splits = list(cv.split(sample.rows, sample.labels, sample.groups))
    if not np.array_equal(np.sort(np.concatenate([test for _, test in splits])), np.arange(len(sample))):
        raise ValueError(f"cv must hold each row out exactly once, as KFold does, but {cv!r} does not.")
    if sample.groups is not None and any(np.isin(sample.groups[a], sample.groups[b]).any() for a, b in splits):
        raise ValueError(f"{cv!r} splits a group between the sides. Give a number, or a splitter such as GroupKFold.")
    return splits


def _deal_rows(sample: Sample, count: int) -> Ints:
    """Deal each class's rows in turn, from the innermost to the outermost.

    So the folds are alike, and do not depend on the seed, the order of rows or columns, or the units.
    """
    low, high = np.fmin.reduce(sample.rows), np.fmax.reduce(sample.rows)
    measured = np.array([column.levels is None for column in sample.columns]) & (low < high)
    unit = (sample.rows[:, measured] - low[measured]) / (high - low)[measured]
    remoteness = np.nansum((unit - np.nanmean(unit, axis=0)) ** 2, axis=1).round(6)
    for column in sample.rows[:, ~measured & (low < high)].T:
        _, level, counts = np.unique(column, return_inverse=True, return_counts=True)
        remoteness += np.log(len(sample) / counts[level])
    # Classes take their turns by their innermost row, so that their names do not matter either.
    innermost = np.full(len(sample.classes), np.inf)
    np.minimum.at(innermost, sample.labels, remoteness)
    return np.argsort(np.lexsort((remoteness, sample.labels, innermost[sample.labels]))) % count


def _deal_groups(sample: Sample, groups: Ints, count: int) -> Ints:
    """Largest group first, each to the fold that has the least of its classes."""
    tallies = np.zeros((groups.max() + 1, len(sample.classes)))
    np.add.at(tallies, (groups, sample.labels), 1 / sample.counts[sample.labels])
    held, fold = np.zeros((count, len(sample.classes))), np.zeros(len(tallies), np.intp)
    for group in np.argsort(-tallies.sum(axis=1), kind="stable"):
        fold[group] = np.argmin(held @ tallies[group] + 1e-9 * held.sum(axis=1))
        held[fold[group]] += tallies[group]
    return fold[groups]
