"""The cross-validation on which a stack's weights rest."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import product
from typing import NamedTuple

import numpy as np

from .. import decision
from ..arrays import Bools, Floats, Ints
from ..core.borrowing import fit_family
from ..core.family import Family
from ..core.folds import Fold
from ..core.posterior import Posterior
from ..core.sampling import Sampling, Stream
from ..costs import KEPT_FLOATS
from ..inputs.sample import Sample
from ..kernels.threads import map_chunks, parallel_map
from .mixing import normalised

# So many held-out rows of a fold show a member's Monte Carlo error.
_NOISE_ROWS = 100
# A family's fits are kept if one draw from each takes no more than one part in so many of the memory for that.
_KEPT_SHARE = 3


class Judgement(NamedTuple):
    """What a stack needs to know of the families that it keeps."""

    typicality: Floats  # Of each held-out row in its own class.
    noise: float  # The mean Monte Carlo error of a held-out probability, scaled to one state.
    width: float  # Of one state.


@dataclass
class CrossValidation:
    families: list[Family]
    sample: Sample
    folds: list[Fold]
    log_prior: Floats
    states: int
    sampling: Sampling
    serial: bool
    in_own_units: list[bool] = field(default_factory=list)  # For each family, after `run`.
    _fits: dict[tuple[int, int], Posterior] = field(default_factory=dict)

    def run(self) -> tuple[Floats, Floats]:
        """Fit every family in every fold. Over (family, obs): the held-out log P(label | x), and log p(x | label)."""
        log_probability, log_density = np.zeros((2, len(self.families), len(self.sample)))
        self.in_own_units = [True] * len(self.families)

        def hold_out(m: int, fold: int) -> None:
            fit, test = self._fit(m, fold), self.folds[fold].test

            def fill(rows: Ints) -> None:
                density, own = fit.log_density(self.sample.rows[rows]), (np.arange(len(rows)), self.sample.labels[rows])
                log_probability[m, rows] = normalised(density, self.log_prior)[0][own]
                log_density[m, rows] = density[own]

            self._in_chunks(fill, test, fit)
            if not all(how.in_own_units for how in fit.treatments(len(self.sample.columns))):
                self.in_own_units[m] = False
            # A large fit is made again if its family gets any weight, rather than kept in case it does.
            if self.serial or fit.draw_size * len(self.folds) <= KEPT_FLOATS // _KEPT_SHARE:
                self._fits[m, fold] = fit
            bar.update()

        # The costly families come last in a list, and should start first.
        pairs = list(product(range(len(self.families)), range(len(self.folds))))[::-1]
        with self.sampling.progress(len(pairs), "Cross-validating", "fit") as bar:
            parallel_map(lambda pair: hold_out(*pair), pairs, self.serial)
        return log_probability, log_density

    def judge(self, chosen: Ints, by_fold: Floats) -> tuple[list[Judgement], Floats]:
        """The chosen families over all folds, and each row's log P(k | x) under its fold's weights of all families."""
        mixed = np.full((len(self.sample), len(self.sample.classes)), -np.inf)

        def in_fold(fold: int) -> list[Judgement]:
            test, judgements = self.folds[fold].test, {}
            for m in np.union1d(chosen, np.flatnonzero(by_fold[fold])).tolist():
                fit = self._fits.pop((m, fold), None) or self._fit(m, fold)
                if by_fold[fold, m]:
                    parts = self._in_chunks(partial(self._log_probability, fit), test, fit)
                    mixed[test] = np.logaddexp(mixed[test], np.concatenate(parts) + np.log(by_fold[fold, m]))
                if m in chosen:
                    judgements[m] = self._judge(fit, test)
            return [judgements[m] for m in chosen]

        order, judgements = np.argsort(np.concatenate([fold.test for fold in self.folds])), []
        for parts in zip(*parallel_map(in_fold, range(len(self.folds)), self.serial), strict=True):
            typicality, noise, width = zip(*parts, strict=True)
            judgements.append(Judgement(np.concatenate(typicality)[order], np.mean(noise), np.mean(width)))
        self._fits.clear()
        return judgements, mixed

    @property
    def known_class(self) -> Bools:
        """The rows whose class had other rows to learn from. Only they can judge a model."""
        known, labels = np.zeros(len(self.sample), bool), self.sample.labels
        for train, test in self.folds:
            known[test] = np.isin(labels[test], labels[train])
        return known

    @cached_property
    def _trainings(self) -> list[Sample]:
        return [fold.training(self.sample).distinct for fold in self.folds]

    def _fit(self, m: int, fold: int) -> Posterior:
        return fit_in_fold(self.families[m], self._trainings[fold], self.sampling, m, fold, self.states)

    def _log_probability(self, fit: Posterior, rows: Ints) -> Floats:
        return normalised(fit.log_density(self.sample.rows[rows]), self.log_prior)[0]

    def _judge(self, fit: Posterior, test: Ints) -> Judgement:
        def typicality(rows: Ints) -> Floats:
            return fit.score(self.sample.rows[rows]).typicality[np.arange(len(rows)), self.sample.labels[rows]]

        batches = fit.log_density_batches(self.sample.rows[test[:: 1 + len(test) // _NOISE_ROWS]])
        noise = decision.mcse(batches + self.log_prior).mean() * np.sqrt(self.states)
        return Judgement(np.concatenate(self._in_chunks(typicality, test, fit)), noise, (fit.width + 1) / self.states)

    def _in_chunks[Result](self, function: Callable[[Ints], Result], rows: Ints, fit: Posterior) -> list[Result]:
        return map_chunks(lambda at: function(rows[at]), len(rows), fit.width)


def fit_in_fold(family: Family, training: Sample, sampling: Sampling, m: int, fold: int, states: int) -> Posterior:
    """The same arguments give the same fit again, so a stack need not keep its folds' fits."""
    return fit_family(family, training, sampling.branch(Stream.FOLD, m, fold).for_member(states))
