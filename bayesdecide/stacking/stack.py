"""Fitting a stack: cross-validate every candidate, weigh them, and refit those that are worth keeping."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from ..arrays import Bools, Floats, Ints
from ..core.borrowing import fit_family
from ..core.class_prior import ClassPrior
from ..core.family import Family, Settings
from ..core.folds import Fold, split
from ..core.reach import Reach
from ..core.sampling import Sampling, Stream
from ..costs import WIDTH_TIME
from ..families.warps.base import Warped
from ..inputs.dependence import label_evidence
from ..inputs.names import listing
from ..inputs.sample import Sample
from ..kernels.threads import parallel_map
from ..records import saved
from .mixing import Member, Mix
from .validation import CrossValidation
from .weights import Votes

# With the usual number of draws: the mean Monte Carlo error of a probability to aim for, and a member's states.
_USUAL_DRAWS, _PRECISION, _FEWEST_STATES, _USUAL_STATES, _MOST_STATES = 2000, 0.007, 4, 16, 64
# However small their error, the members share at least so many states by weight.
_SHARED_STATES = 24
# The nanoseconds that a row may take, as a constant and for each class: a third of a random forest's time.
_ROW_TIME, _CLASS_TIME = 1000, 400
# An interval's limits are then right to 1% of its mass, and the members' states limit them more than that.
_INTERVAL_DRAWS = 500
CONCENTRATION = 0.1


@saved("validation", "log_density beyond labels units positions n_folds fold_weights weights describers mcse")
@dataclass(frozen=True, eq=False)
class Validation:
    """What a stack learned from its folds."""

    # Each row's prediction by its fold's members, with weights that were set by the other folds alone.
    log_density: Floats  # (obs, label), up to a constant in each row.
    beyond: Bools  # (obs, label): whether the row was out of the class's reach.
    labels: Ints
    units: Ints | None
    positions: Ints
    n_folds: int
    fold_weights: Floats | None  # (fold, candidate). None in a file of format 1, whose weights saw every fold.
    weights: Floats  # (draw, member)
    describers: tuple[str, ...]  # The candidates that might describe the classes, the best first.
    mcse: float  # The mean Monte Carlo error of a probability in the final fit.


@saved("Stack", "members cv fold_states concentration describers")
class Stack(Settings):
    """P(k | x) = Σ_m w_m P_m(k | x, D), with the posterior mean of the weights w given held-out labels.

    Parameters
    ----------
    members
        Families, as a list or by name.
    cv
        A number of folds, or a scikit-learn splitter that holds each row out once. Groups stay together.
    fold_states
        The Gibbs states behind a member's predictions in each fold. More make the weights steadier.
    concentration
        Of the Dirichlet prior on the weights: one number, or one for each member by name.
    describers
        The names of the members whose parameters `idata_` may show. None allows all.
    """

    holds_stack = True

    def __init__(
        self,
        members: Any,
        cv: Any = 5,
        *,
        fold_states: int = 16,
        concentration: Any = CONCENTRATION,
        describers: Any = None,
    ) -> None:
        self.members = members
        self.cv = cv
        self.fold_states = fold_states
        self.concentration = concentration
        self.describers = describers

    @property
    def candidates(self) -> dict[str, Family]:
        entries = self.members.items() if isinstance(self.members, Mapping) else self.members
        pairs = [(" ".join(repr(entry).split()), entry) if isinstance(entry, Settings) else entry for entry in entries]
        if not pairs or not all(isinstance(pair, tuple) and isinstance(pair[1], Settings) for pair in pairs):
            raise ValueError(f"A Stack needs one or more families, as a list or by name, but has {self.members!r}.")
        if any(family.holds_stack for _, family in pairs):
            raise ValueError("A Stack cannot be a member of another. List its members in the outer one.")
        names = [str(name) for name, _ in pairs]
        return {f"{name} #{m}" if names.count(name) > 1 else name: pairs[m][1] for m, name in enumerate(names)}

    def folds(self, sample: Sample) -> list[Fold]:
        folds = split(sample, self.cv)
        if not np.array_equal(np.sort(np.concatenate([fold.test for fold in folds])), np.arange(len(sample))):
            raise ValueError(f"cv must hold each row out exactly once, as KFold does, but {self.cv!r} does not.")
        return folds

    def is_serial(self, sampling: Sampling) -> bool:
        return sampling.sampler == "nuts" or self.uses_pymc

    def fit(self, sample: Sample, sampling: Sampling) -> tuple[Mix, Validation]:
        candidates, folds, serial = self.candidates, self.folds(sample), self.is_serial(sampling)
        names, families, prior = list(candidates), list(candidates.values()), self._prior()
        log_prior = ClassPrior.resolve(None, sample.classes, label_evidence(sample)).log_mean
        validation = CrossValidation(families, sample, folds, log_prior, max(2, self.fold_states), sampling, serial)
        (log_probability, log_density), worth = validation.run(), sample.worth * validation.known_class
        votes = Votes.of(log_probability, worth, prior)
        overall, *by_fold = parallel_map(Votes.choose, [votes, *(votes.among(fold.train) for fold in folds)])

        kept = np.flatnonzero(overall)
        draws = votes.draws(kept, sampling.total)
        order = np.argsort(-draws.mean(axis=0), kind="stable")
        kept, draws, weights = kept[order], draws[:, order], draws.mean(axis=0)[order]
        judgements, held_out = validation.judge(kept, np.array(by_fold))
        typicality, noise, width = map(np.array, zip(*judgements, strict=True))
        ranks = np.sort((weights @ typicality)[(worth > 0) & sample.rows.measured.any(axis=1)])
        states, mcse = _allot_states(weights, noise, width, len(log_prior), sampling)

        def member(at: int) -> Member:
            m = kept[at]
            fit = fit_family(families[m], sample.distinct, sampling.branch(Stream.MEMBER, m).for_member(states[at]))
            return Member(names[m], float(weights[at]), families[m], fit)

        members = tuple(map(member, range(len(kept))))
        beyond = np.zeros(held_out.shape, bool)
        for train, test in [] if np.isnan(typicality).any() else folds:
            beyond[test] = Reach.of(sample.take(train).distinct).beyond(sample.rows[test])
        describers = self._rank_describers(log_density.clip(-1e300) @ worth, validation.in_own_units)
        rows = (sample.labels, sample.units, sample.table_positions)
        interval_draws = min(sampling.total, max(_INTERVAL_DRAWS, sampling.total * _INTERVAL_DRAWS // _USUAL_DRAWS))
        sampled = replace(sampling, sampler="nuts") if serial else sampling
        return (
            Mix(sampled, len(log_prior), members, log_prior, ranks, interval_draws),
            Validation(held_out - log_prior, beyond, *rows, len(folds), np.array(by_fold), draws, describers, mcse),
        )

    def _prior(self) -> Floats:
        names, given = list(self.candidates), self.concentration
        if isinstance(given, Mapping) and (unknown := set(given) - set(names)):
            raise ValueError(f"concentration names {listing(unknown)}, but the members are {listing(names)}.")
        prior = np.array(
            [given.get(name, CONCENTRATION) if isinstance(given, Mapping) else given for name in names], float
        )
        if not ((prior > 0) & np.isfinite(prior)).all():
            raise ValueError(f"concentration must be positive, but is {given!r}.")
        return prior

    def _rank_describers(self, scores: Floats, in_own_units: list[bool]) -> tuple[str, ...]:
        """By how well they predict held-out rows given their class. Other scales serve only if there is no choice."""
        names = list(self.candidates)
        allowed = [
            m for m in np.argsort(-scores, kind="stable") if self.describers is None or names[m] in self.describers
        ]
        if not allowed:
            raise ValueError(f"describers is {self.describers!r}, but the members are {listing(names)}.")
        return tuple(names[m] for m in [m for m in allowed if in_own_units[m]] or allowed)


def as_stack(settings: Settings) -> Stack | None:
    """A stack as it is, and one on another scale as the stack of its members on that scale."""
    if isinstance(settings, Stack):
        return settings
    if not isinstance(settings, Warped) or (inner := as_stack(settings.family or Settings())) is None:
        return None
    members = {name: clone(settings).set_params(family=family) for name, family in inner.candidates.items()}
    return clone(inner).set_params(members=members)


def _allot_states(
    weights: Floats, noise: Floats, width: Floats, classes: int, sampling: Sampling
) -> tuple[list[int], float]:
    """The states for each member, and the Monte Carlo error that they leave, given that of one state of each.

    States in proportion to noise / √cost give the least error in a given time. There are as many as the time
    allows or, if that is more, as many as the precision needs.
    """
    effort, cost, noise = sampling.total / _USUAL_DRAWS, width * WIDTH_TIME, weights * noise
    burden = float(noise @ np.sqrt(cost))
    affordable = (_ROW_TIME + _CLASS_TIME * classes) / max(burden, 1e-9)
    states = effort * np.minimum(max(affordable, burden / _PRECISION**2) * noise / np.sqrt(cost), _MOST_STATES)
    # Where nothing is in doubt a few states do, however cheap more would be.
    states = np.minimum(states, effort * (_USUAL_STATES + (2 * noise / _PRECISION) ** 2))
    # The mean error is small where classes are many, yet a few states would miss a rare row's cluster.
    states = np.maximum(states, np.maximum(effort * _SHARED_STATES * weights, _FEWEST_STATES))
    return states.astype(int).tolist(), float(np.sqrt((noise**2 / states).sum()))
