"""The cross-validation on which a stack's weights rest."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from .. import decision
from ..arrays import Bools, Floats, Ints
from ..core.borrowing import fit_family
from ..core.family import Family
from ..core.folds import Fold
from ..core.posterior import Posterior
from ..core.sampling import Sampling, Stream
from ..costs import KEPT_FLOATS
from ..inputs.rows import Rows
from ..inputs.sample import Sample
from ..kernels.threads import map_chunks, parallel_map

# So many held-out rows of a fold show a member's Monte Carlo error.
_NOISE_ROWS = 100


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
    serial: bool
    in_own_units: list[bool] = field(default_factory=list)  # For each family, after `run`.
    _results: dict[tuple[int, int], Posterior | Judgement] = field(default_factory=dict)

    def run(self, sampling: Sampling) -> Floats:
        """Fit every family in every fold, and give the held-out log densities over (family, obs, label)."""
        out = np.zeros((len(self.families), len(self.sample), len(self.sample.classes)))
        trainings = [fold.training(self.sample).distinct for fold in self.folds]
        self.in_own_units = [True] * len(self.families)

        def hold_out(m: int, fold: int) -> None:
            test = self.folds[fold].test
            fit = fit_in_fold(self.families[m], trainings[fold], sampling, m, fold, self.states)
            out[m, test] = self._apply(fit.log_density, test, fit.width)
            if not all(how.in_own_units for how in fit.treatments(len(self.sample.columns))):
                self.in_own_units[m] = False
            # A large fit is judged at once, rather than kept in case its family gets any weight.
            self._results[m, fold] = fit if fit.draw_size <= KEPT_FLOATS // 3 else self._judge(fit, test)
            bar.update()

        with sampling.progress(len(out) * len(self.folds), "Cross-validating", "fit") as bar:
            self._each(hold_out, range(len(out)))
        return out

    def judge(self, chosen: Ints) -> list[Judgement]:
        """The chosen families, over all folds. It follows `run`, and lets go of the fits."""

        def in_fold(m: int, fold: int) -> Judgement:
            result = self._results[m, fold]
            return self._judge(result, self.folds[fold].test) if isinstance(result, Posterior) else result

        parts, count = self._each(in_fold, chosen), len(self.folds)
        self._results.clear()
        order = np.argsort(np.concatenate([fold.test for fold in self.folds]))
        by_family = (zip(*parts[at : at + count], strict=True) for at in range(0, len(parts), count))
        return [
            Judgement(np.concatenate(own)[order], np.mean(noise), np.mean(width)) for own, noise, width in by_family
        ]

    @property
    def known_class(self) -> Bools:
        """The rows whose class had other rows to learn from. Only they can judge a model."""
        known, labels = np.zeros(len(self.sample), bool), self.sample.labels
        for train, test in self.folds:
            known[test] = np.isin(labels[test], labels[train])
        return known

    def _judge(self, fit: Posterior, test: Ints) -> Judgement:
        typical = self._apply(lambda rows: fit.score(rows).typicality, test, fit.width)
        batches = fit.log_density_batches(self.sample.rows[test[:: 1 + len(test) // _NOISE_ROWS]])
        noise = decision.mcse(batches + self.log_prior).mean() * np.sqrt(self.states)
        return Judgement(typical[np.arange(len(test)), self.sample.labels[test]], noise, (fit.width + 1) / self.states)

    def _apply(self, function: Callable[[Rows], Floats], rows: Ints, width: int) -> Floats:
        return np.concatenate(map_chunks(lambda at: function(self.sample.rows[rows[at]]), len(rows), width))

    def _each[Result](self, job: Callable[[int, int], Result], families: Any) -> list[Result]:
        # The costly families come last in a list, and should start first.
        pairs = list(product(families, range(len(self.folds))))[::-1]
        return parallel_map(lambda pair: job(*pair), pairs, self.serial)[::-1]


def fit_in_fold(family: Family, training: Sample, sampling: Sampling, m: int, fold: int, states: int) -> Posterior:
    """The same arguments give the same fit again, so a stack need not keep its folds' fits."""
    return fit_family(family, training, sampling.branch(Stream.FOLD, m, fold).for_member(states))
