"""Several models, whose class probabilities are mixed with weights that cross-validation sets."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np

from ..arrays import Floats, Ints
from ..decision import log_sum_exp
from ..inputs.sample import Sample
from .base import NANOSECONDS, Family, Fit, HeldOut, Member, Sampling
from .folds import CrossValidation, folds

if TYPE_CHECKING:
    import xarray as xr

# With the usual 2,000 draws: the mean Monte Carlo error of a probability to aim for, the most states of a member,
# and the nanoseconds that a row may take, as a constant and for each class (about what a random forest takes).
_PRECISION, _MOST_STATES, _ROW_TIME = 0.007, 96, (5000, 3000)
_FEWEST_STATES = 4
# A member with less weight is not worth its time, unless it also saves so much log loss on the mean row.
_LEAST_WEIGHT, _LEAST_GAIN = 0.02, 0.002


class Stack(Family):
    """P(k | x) = Σ_m w_m P_m(k | x, D), with the weights w that best predict held-out labels.

    Parameters
    ----------
    members
        Families, as a list or by name.
    cv
        A number of folds, or a scikit-learn splitter that holds each row out once. Groups stay together.
    fold_states
        The Gibbs states behind a member's predictions in each fold. More make the weights steadier.
    """

    def __init__(self, members: Any, cv: Any = 5, *, fold_states: int = 16) -> None:
        self.members = members
        self.cv = cv
        self.fold_states = fold_states

    def fit(self, sample: Sample, sampling: Sampling) -> Fit:
        families, splits = _by_name(self.members), folds(sample, self.cv)
        log_prior = np.log((sample.counts + 1) / (len(sample) + len(sample.classes)))
        # PyMC runs its own chains side by side, and does not compile safely on several threads.
        serial = sampling.sampler == "nuts" or self.uses_pymc
        validation = CrossValidation([*families.values()], sample, splits, log_prior, max(2, self.fold_states), serial)
        log_probability = _normalised(validation.run(sampling) + log_prior, log_prior)[0]
        known = validation.known_class
        weights = stacking_weights(log_probability[:, np.flatnonzero(known), sample.labels[known]].T)
        kept = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
        typicality, noise, width = map(np.array, zip(*validation.judge(kept), strict=True))
        typical = _mix_typicality(typicality, weights[kept])
        ranks = np.sort(typical[known & ~np.isnan(sample.rows).all(axis=1)])
        stacked = log_sum_exp(log_probability[kept] + np.log(weights[kept])[:, None, None], axis=0)
        members, (allotted, mcse) = [], _allot_states(weights[kept] * noise, width, len(log_prior), sampling)
        for m, states in zip(kept, allotted, strict=True):
            name, family = list(families.items())[m]
            fit = family.fit(sample, replace(sampling.branch(41, m), brief=states))
            members.append(Member(name, float(weights[m]), family, fit))
        held_out = HeldOut(stacked - log_prior, sample.labels, sample.groups, mcse)
        sampling = replace(sampling, sampler="nuts") if serial else sampling
        return StackFit(
            sampling, len(log_prior), tuple(members), log_prior, held_out, ranks, len(families), len(splits)
        )


def _allot_states(noise: Floats, width: Floats, classes: int, sampling: Sampling) -> tuple[list[int], float]:
    """The states for each member, and the Monte Carlo error that they leave, given that of one weighted state.

    States in proportion to noise / √cost give the least error in a given time. There are as many as the time
    allows or, if that is more, as many as the precision needs.
    """
    effort, cost = sampling.total / 2000, width * NANOSECONDS
    burden = float(noise @ np.sqrt(cost))
    affordable = (_ROW_TIME[0] + _ROW_TIME[1] * classes) / max(burden, 1e-9)
    states = effort * np.minimum(max(affordable, burden / _PRECISION**2) * noise / np.sqrt(cost), _MOST_STATES)
    # Where nothing is in doubt a few states do, however cheap more would be.
    states = np.maximum(np.minimum(states, effort * (16 + (2 * noise / _PRECISION) ** 2)), _FEWEST_STATES)
    return states.astype(int).tolist(), float(np.sqrt((noise**2 / states).sum()))


def stacking_weights(log_probability: Floats) -> Floats:
    """The w that maximise Σ_i log Σ_m w_m P_im, by EM, for the true classes' log P over (obs, member)."""
    rows, count = log_probability.shape
    if not rows:
        return np.eye(count)[0]
    chance = np.exp(log_probability.clip(-35))
    weights = np.full(count, 1 / count)
    for least in (_LEAST_WEIGHT / 2, _LEAST_WEIGHT, 0):
        for _ in range(100):
            weights *= (1 / (chance @ weights)) @ chance / rows
        mixed = chance @ weights
        for m in np.flatnonzero(weights < min(least, weights.max())):
            share = np.minimum(weights[m] * chance[:, m] / mixed, 1 - 1e-15)
            gain = np.log1p(-weights[m]) - np.log1p(-share).mean()  # Over the others, scaled up to take its place.
            weights[m] *= gain > _LEAST_GAIN
    return weights / weights.sum()


@dataclass(frozen=True, eq=False)
class StackFit(Fit):
    """Its log density is log P(k | x) + log q(x) − log π_k, where q mixes the members' p(x).

    So under the inferred prior π the Bayes rule gives the stacked probabilities, and another prior multiplies
    them by its ratio to π.
    """

    kept: tuple[Member, ...]
    log_prior: Floats
    folds: HeldOut
    ranks: Floats  # The held-out rows' mixed typicalities in their own class, sorted.
    n_candidates: int
    n_folds: int

    @property
    def members(self) -> tuple[Member, ...]:
        return self.kept

    @property
    def held_out(self) -> HeldOut:
        return self.folds

    @property
    def width(self) -> int:
        return max(member.fit.width for member in self.kept) + 4 * len(self.kept) * self.n_classes

    @property
    def draw_size(self) -> int:
        return 0

    def log_density(self, rows: Floats) -> Floats:
        return self._mix(self._densities(rows))

    def log_density_and_typicality(self, rows: Floats) -> tuple[Floats, Floats]:
        """The members' weighted typicality, ranked among held-out rows, and falling to 0 below the least."""
        densities, typical = map(
            np.stack, zip(*(m.fit.log_density_and_typicality(rows) for m in self.kept), strict=True)
        )
        mixed = _mix_typicality(typical, self._weights)
        if len(self.ranks):
            values, counts = np.unique(self.ranks[self.ranks > 0], return_counts=True)
            shares = (counts.cumsum() + (self.ranks <= 0).sum()) / (len(self.ranks) + 1)
            inside = values < 1
            mixed = np.interp(mixed, np.r_[0, values[inside], 1], np.r_[0, shares[inside], 1])
        return self._mix(densities), mixed

    def log_density_batches(self, rows: Floats) -> Floats:
        batches = [member.fit.log_density_batches(rows) for member in self.kept]
        count = max(map(len, batches))
        whole = [log_sum_exp(own, axis=0) - np.log(len(own)) for own in batches]
        # Each member's batches keep their sizes relative to its whole, which is what their mean weighs them by.
        evidence = _normalised(np.stack(whole) + self.log_prior, self.log_prior)[1]
        spread = np.stack([own[np.arange(count) % len(own)] for own in batches]) - evidence[:, None]
        return log_sum_exp(spread + self._log_weights[:, None, None, None], axis=0) + self._log_q(evidence)

    def log_density_draws(self, rows: Floats, log_prior: Floats, count: int) -> Floats:
        """Members get draws in proportion to their weights, and each is rescaled from its own p(x) to q(x)."""
        evidence = _normalised(self._densities(rows) + self.log_prior, self.log_prior)[1]
        sizes = np.diff(np.round(np.r_[0, self._weights.cumsum()] * count).astype(int))
        out, log_q = np.empty((len(rows), self.n_classes, count)).transpose(2, 0, 1), self._log_q(evidence)
        for member, size, end, own in zip(self.kept, sizes.tolist(), sizes.cumsum(), evidence, strict=True):
            if size:
                draws = member.fit.log_density_draws(rows, log_prior, size)
                out[end - size : end] = draws + (log_q - own.clip(-1e300) + np.log(member.weight * count / size))
        return out

    def simulate(self, labels: Ints, rng: np.random.Generator) -> Floats:
        """From a member picked by weight. A stack claims no true model, so these only resemble its classes."""
        picked = rng.choice(len(self.kept), len(labels), p=self._weights)
        parts = [member.fit.simulate(labels[picked == m], rng) for m, member in enumerate(self.kept)]
        return np.concatenate(parts)[np.argsort(np.argsort(picked, kind="stable"))]

    def trace(self, sample: Sample | None) -> dict[str, "xr.Dataset"]:
        import xarray as xr

        return {"posterior": xr.Dataset()}

    def draws(self, index: Ints) -> NoReturn:
        self._per_member("parameter draws")

    def prior_trace(self, sample: Sample) -> NoReturn:
        self._per_member("predictive checks")

    def add_to_pymc(self, sample: Sample) -> NoReturn:
        self._per_member("PyMC model")

    def describe(self) -> list[str]:
        folds = f"{self.n_folds}-fold cross-validation" + (" by group" if self.folds.groups is not None else "")
        lines = [f"  {member.weight:4.0%}  {member.name}" for member in self.kept]
        return [f"A stack of {self.n_candidates} models, weighted by {folds}. These carry the weight:", *lines]

    def treatments(self) -> list[str]:
        by_column = zip(*(member.fit.treatments() for member in self.kept), strict=True)
        return [" or ".join(dict.fromkeys(how.split(",")[0] for how in own)) for own in by_column]

    def for_group(self, group: Any) -> Self:
        kept = tuple(replace(member, fit=member.fit.for_group(group)) for member in self.kept)
        same = all(new.fit is old.fit for new, old in zip(kept, self.kept, strict=True))
        return self if same else replace(self, kept=kept)

    @cached_property
    def _weights(self) -> Floats:
        return np.array([member.weight for member in self.kept])

    @property
    def _log_weights(self) -> Floats:
        return np.log(self._weights)

    def _densities(self, rows: Floats) -> Floats:
        # Rows run fastest in memory, so that sums over members and classes vectorise.
        return np.stack([member.fit.log_density(rows).T for member in self.kept]).mT

    def _mix(self, densities: Floats) -> Floats:
        log_probability, evidence = _normalised(densities + self.log_prior, self.log_prior)
        stacked = log_sum_exp(log_probability + self._log_weights[:, None, None], axis=0)
        return stacked + (self._log_q(evidence) - self.log_prior)

    def _log_q(self, evidence: Floats) -> Floats:
        return log_sum_exp(evidence + self._log_weights[:, None, None], axis=0)

    def _per_member(self, what: str) -> NoReturn:
        raise ValueError(
            f"A stack has no {what} of its own, but each of its members has. Take one from `clf.members_`, "
            f"such as clf.members_[{self.kept[0].name!r}]."
        )


def _by_name(members: Any) -> dict[str, Family]:
    entries = members.items() if isinstance(members, Mapping) else members
    pairs = [(" ".join(repr(entry).split()), entry) if isinstance(entry, Family) else entry for entry in entries]
    if not pairs or not all(isinstance(pair, tuple) and isinstance(pair[1], Family) for pair in pairs):
        raise ValueError(f"A Stack needs one or more families, as a list or by name, but has {members!r}.")
    names = [str(name) for name, _ in pairs]
    return {f"{name} #{m}" if names.count(name) > 1 else name: pairs[m][1] for m, name in enumerate(names)}


def _normalised(joint: Floats, log_prior: Floats) -> tuple[Floats, Floats]:
    """log P(k | x) and log p(x). Where a member finds a row impossible, it falls back on the prior."""
    evidence = log_sum_exp(joint, axis=-1)[..., None]
    impossible = np.isneginf(evidence)
    log_probability = joint - np.where(impossible, 0.0, evidence)
    return (np.where(impossible, log_prior, log_probability) if impossible.any() else log_probability), evidence


def _mix_typicality(typical: Floats, weights: Floats) -> Floats:
    return np.tensordot(weights, typical, axes=1)
