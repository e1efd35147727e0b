"""A model of groups of classes. It predicts through the model of the classes, which stays as it was fitted."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats, Ints
from ..core.class_prior import ClassPrior, Dirichlet
from ..core.folds import Fold
from ..core.reach import Reach
from ..core.sampling import Sampling
from ..inputs.labels import as_vector, is_blank
from ..inputs.names import listing, locate, plain
from ..inputs.rows import Rows
from ..inputs.sample import Sample
from ..records import saved
from .census import Fingerprint
from .grouping import Grouping, MergedPredictor
from .model import Model
from .predictions import Predictions
from .strangeness import Judged
from .wrapping import WrappingModel

if TYPE_CHECKING:
    import xarray as xr


@saved("merger", "grouping prior fine_prior")
@dataclass(frozen=True, eq=False)
class Merger:
    """What makes a merged model of a fine one."""

    grouping: Grouping
    prior: Any = None  # A `class_prior` of the groups. None sums that of the classes,
    fine_prior: Any = None  # for which None is the fine model's own.

    def __call__(self, fine: Model) -> "MergedModel":
        grouping, shares, census = self.grouping, fine.class_prior(self.fine_prior), fine.census
        # Another prior may yet allow a group that this one rules out.
        ruled_out = (grouping.sum(shares.weights) == 0)[grouping.of_class]
        shares = replace(shares, weights=np.where(ruled_out, census.evidence + 1, shares.weights))
        counts, evidence = grouping.sum(census.counts), grouping.sum(census.evidence)
        # A group hides its rows no better than its smallest class does.
        worth = grouping.reduce(np.minimum, census.worth)
        return MergedModel(
            inner=fine,
            merger=self,
            schema=fine.schema,
            classes=grouping.names,
            family=fine.family,
            fit=MergedPredictor(fine.fit.sampling, len(grouping.names), fine.fit, grouping, shares),
            prior_setting=self.prior,
            census=replace(census, counts=counts, evidence=evidence, worth=worth, lacking=(), gaps=None),
            sample=fine.sample and MergedSample.of(fine.sample, grouping),
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class MergedSample(Sample):
    """Rows labelled by group, whose classes are known too. The candidates of doubtful rows are still classes."""

    fine_labels: Ints
    fine_classes: tuple[Any, ...]

    @classmethod
    def of(cls, fine: Sample, grouping: Grouping) -> Self:
        merged: dict[str, Any] = {"labels": grouping.of_class[fine.labels], "classes": tuple(grouping.names.tolist())}
        return cls(**_contents(fine) | merged, fine_labels=fine.labels, fine_classes=fine.classes)

    @cached_property
    def fine(self) -> Sample:
        return replace(Sample(**_contents(self)), labels=self.fine_labels, classes=self.fine_classes)

    def take(self, which: Ints | Bools) -> Self:
        return replace(super().take(which), fine_labels=self.fine_labels[which])


@dataclass(frozen=True, eq=False)
class DividedPrior(ClassPrior):
    """The classes' shares, when a prior of the groups is divided by the shares within them."""

    of_groups: ClassPrior
    fit: MergedPredictor = field(repr=False)

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        groups = self.of_groups.draws(count, rng)
        return groups[:, self.fit.grouping.of_class] * np.exp(self.fit.log_within_draws(count))


@dataclass(frozen=True, eq=False, kw_only=True)
class MergedModel(WrappingModel):
    fit: MergedPredictor
    merger: Merger

    @property
    def grouping(self) -> Grouping:
        return self.merger.grouping

    @property
    def finest(self) -> Model:
        return self.inner

    @cached_property
    def own_idata(self) -> "xr.DataTree":
        return self._with_shares(self.inner.own_idata)

    @cached_property
    def idata(self) -> "xr.DataTree":
        return self._with_shares(self.inner.idata)

    @cached_property
    def own_prior(self) -> ClassPrior:
        if self.prior_setting is not None:
            return self.class_prior(self.prior_setting)
        fine = self.inner.class_prior(self.merger.fine_prior)
        return ClassPrior(fine.source, self.grouping.sum(fine.weights))

    def under(self, setting: Any) -> Model:
        return replace(self.merger, prior=None, fine_prior=setting)(self.inner) if self.is_fine(setting) else self

    def class_prior(self, setting: Any = None) -> ClassPrior:
        if not self.is_fine(setting):
            return super().class_prior(setting)
        if setting is not self.merger.fine_prior:
            raise ValueError(
                f"Here class_prior must be keyed by the groups, {listing(self.classes)}. Give one that is keyed by "
                "the classes within them to merged(..., class_prior=)."
            )
        return self.own_prior

    def divided(self, prior: ClassPrior) -> ClassPrior:
        """A prior of the groups as one of the classes."""
        mean = prior.mean[self.grouping.of_class] * np.exp(self.fit.log_within)
        source = self.fit.shares.source if prior.source == "fixed" else prior.source
        return DividedPrior(source, mean, prior, self.fit)

    @property
    def prior_of_classes(self) -> Any:
        """A `class_prior` of the fine model whose sums are this model's own."""
        mean = self.divided(self.own_prior).mean
        return mean if self.own_prior.source == "fixed" else Dirichlet(mean * self.own_prior.weights.sum())

    @cached_property
    def reach(self) -> Reach | None:
        """Around all of a group's classes. `judge` goes by each one's own."""
        if (fine := self.inner.reach) is None:
            return None
        low, high = self.grouping.reduce(np.minimum, fine.low.T), self.grouping.reduce(np.maximum, fine.high.T)
        return Reach(np.ascontiguousarray(low.T), np.ascontiguousarray(high.T))

    @property
    def fingerprint(self) -> Fingerprint:  # type: ignore[override]
        return self.inner.fingerprint

    def around(self, fine: Model) -> Any:
        return self.merger(fine)

    def without_rows(self) -> Self:
        return self.around(self.inner.without_rows())

    def for_groups(self, names: Sequence[Any]) -> list[Self] | None:
        models = self.inner.for_groups(names)
        return None if models is None else [self.around(model) for model in models]

    def judge(self, rows: Rows) -> Judged:
        density, typicality, beyond = self.inner.judge(rows)
        return Judged(self.fit.mixed(density), self.fit.most_typical(typicality), self.fit.throughout(beyond))

    def read_sample(self, rows: Rows, y: Any, groups: Any) -> Sample:
        """Labels are the groups' if they all can be, or else the classes' if they all can be, or else either."""
        values = [plain(value) for value in np.asarray(as_vector(y, "y"), object)]
        each = (value if isinstance(value, set | frozenset) else [value] for value in values)
        found = np.fromiter(dict.fromkeys(label for labels in each for label in labels), object)
        found = found[~is_blank(found)].tolist()
        merged, fine = self._locate(found)
        if -1 in merged and -1 not in fine:
            return MergedSample.of(self.inner.read_sample(rows, y, groups), self.grouping)
        names = self.classes[self.grouping.of_class]
        group = {label: names[k] for label, g, k in zip(found, merged, fine, strict=True) if g < 0 <= k}

        def renamed(value: Any) -> Any:
            return set(map(renamed, value)) if isinstance(value, set | frozenset) else group.get(value, value)

        return super().read_sample(rows, np.fromiter(map(renamed, values), object, len(values)), groups)

    def fine_sample(self, sample: Sample | None) -> Sample | None:
        if sample is self.sample:
            return self.inner.sample
        return sample.fine if isinstance(sample, MergedSample) else None

    def was_trained_on(self, sample: Sample) -> bool:
        fine = self.fine_sample(sample)
        return super().was_trained_on(sample) if fine is None else self.inner.was_trained_on(fine)

    def as_training(self, given: Sample) -> Sample:
        if (fine := self.fine_sample(given)) is None:
            return super().as_training(given)
        return MergedSample.of(self.inner.as_training(fine), self.grouping)

    def refit(self, sample: Sample, sampling: Sampling) -> Self:
        return self.around(self.inner.refit(self._for_training(sample), sampling))

    def quick_refit(self, sample: Sample, sampling: Sampling) -> Self:
        return self.around(self.inner.quick_refit(self._for_training(sample), sampling))

    def _fold_models(self, sample: Sample) -> list[tuple[Fold, Model]]:
        return [(fold, self.around(model)) for fold, model in self.inner.fold_models(self._for_training(sample))]

    def out_of_fold(
        self, sample: Sample | None, shown: Bools | None = None, least: float | None = None
    ) -> Predictions | None:
        fine = self.inner.out_of_fold(sample and self._for_training(sample), shown, least)
        return fine and self.from_fine(fine, self.grouping.of_class[fine.labels])

    def predict(self, sample: Sample, at: Ints, shown: Bools | None = None, least: float | None = None) -> Predictions:
        known = self.fine_sample(sample) or replace(sample, labels=np.full(len(sample), -1))
        return self.from_fine(self.inner.predict(known, at, shown, least), sample.labels[at])

    def from_fine(self, fine: Predictions, labels: Ints) -> Predictions:
        log_prior = fine.log_prior
        if self.merger.fine_prior is not None:
            log_prior = np.broadcast_to(self.inner.class_prior(self.merger.fine_prior).log_mean, log_prior.shape)
        within, log_prior = self.grouping.log_within(log_prior), self.grouping.log_sum(log_prior)
        density = self.grouping.log_sum(fine.log_density + np.where(np.isnan(within), self.fit.log_within, within))
        if self.prior_setting is not None:
            log_prior = np.broadcast_to(self.own_prior.log_mean, density.shape)
        atypical = self.fit.throughout(fine.atypical)
        return replace(fine, labels=labels, log_density=density, log_prior=log_prior, atypical=atypical, fine=fine)

    def describe(self, prior: ClassPrior | None = None) -> list[str]:
        shares, lines = np.exp(self.fit.log_within), []
        for name, members in zip(self.classes, self.grouping.members, strict=True):
            if len(members) > 1 or self.inner.classes[members[0]] != name:
                lines.append(f"  {name}: {', '.join(f'{self.inner.classes[k]} ({shares[k]:.0%})' for k in members)}")
        first, *of_the_fit, _ = self.inner.describe()
        return [
            first,
            f"They are merged into {len(self.classes)}, each a mixture of its classes in these shares:",
            *lines,
            *of_the_fit,
            (prior or self.own_prior).describe(self.classes),
        ]

    def _for_training(self, sample: Sample) -> Sample:
        if (fine := self.fine_sample(sample)) is None:
            raise ValueError(
                "Cross-validation refits the model, which needs each row's class and not only its group. "
                f"Give y as the labels that were merged: {listing(self.inner.classes)}."
            )
        return fine

    def _locate(self, labels: list[Any]) -> list[list[int]]:
        """Among the groups, and among the classes."""
        return [locate(labels, [plain(label) for label in model.classes]) for model in (self, self.inner)]

    def is_fine(self, setting: Any) -> bool:
        """Whether a prior is of the classes. One that could be either is of the groups."""
        shares = setting.counts if isinstance(setting, Dirichlet) else setting
        if isinstance(shares, Mapping | pd.Series):
            merged, fine = self._locate([plain(key) for key, _ in shares.items()])
            return merged.count(-1) > fine.count(-1)
        return np.ndim(shares) == 1 and len(self.classes) != len(shares) == len(self.inner.classes)

    def _with_shares(self, fine: "xr.DataTree") -> "xr.DataTree":
        """The tree with the groups' shares, which the classes' add up to."""
        tree, sampling = fine.copy(), self.fit.sampling
        posterior = tree["posterior"].to_dataset()
        shape = posterior["class_prior"].shape
        shares = self.class_prior_draws(self.divided(self.own_prior))
        shares = shares[np.arange(shape[0] * shape[1]) % sampling.total].reshape(shape)
        tree["posterior"] = posterior.assign(
            class_prior=(("chain", "draw", "label"), shares),
            merged_prior=(("chain", "draw", "merged_label"), self.grouping.sum(shares)),
        ).assign_coords(merged_label=self.classes)
        return tree


def merge(model: Model, given: Any, class_prior: Any = None) -> Model:
    """The model of the groups `{name: [labels]}`, whose labels may themselves be groups."""
    merger, class_prior = Merger(Grouping.read(given, model.classes)), deepcopy(class_prior)
    if (earlier := model.merger) is not None:
        # An earlier prior of groups lives on as one of the classes.
        fine_prior = earlier.fine_prior if earlier.prior is None else earlier(model.finest).prior_of_classes
        of_class = merger.grouping.of_class[earlier.grouping.of_class]
        merger = Merger(Grouping(merger.grouping.names, of_class), None, fine_prior)
    merged = merger(model.finest)
    if (within := merged.under(class_prior)) is not merged:
        return within
    merged = replace(merger, prior=class_prior)(model.finest)
    merged.class_prior()  # Refuses a bad prior now.
    return merged


def _contents(sample: Sample) -> dict[str, Any]:
    return {entry.name: getattr(sample, entry.name) for entry in fields(Sample)}
