"""What every kind of model does."""

import warnings
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from ..arrays import Bools, Ints
from ..core.class_prior import ClassPrior
from ..core.family import Settings
from ..core.folds import Fold
from ..core.reach import Reach
from ..core.sampling import Sampling, Stream
from ..inputs.rows import Rows
from ..inputs.sample import Sample
from ..inputs.samples import labelled_sample
from .census import Census, Fingerprint, canonical_order
from .individuals import Individuals, individual_labels
from .predicting import Predicting
from .predictions import Predictions

if TYPE_CHECKING:
    import xarray as xr

    from .merged import Merger
    from .single import SingleModel

MODEL_FIELDS = "schema classes family fit prior_setting census sample saved_reach saved_fingerprint saved_individuals"
# With this mean Monte Carlo error in the largest probability, another seed would change decisions.
DISAGREEMENT = 0.05
_REACH_ROWS = 200
_LISTED_COLUMNS = 40


class ChainsDisagreeWarning(UserWarning):
    """The chains of a fit give clearly different class probabilities."""


class Part(NamedTuple):
    """One of the posteriors on which a model's predictions rest."""

    name: str | None  # None if it is the only one.
    weight: float
    model: "SingleModel"


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(Predicting):
    """Everything that a fitted classifier knows: how to predict, what it was trained on, and how to train again."""

    family: Settings
    prior_setting: Any  # `class_prior`, as the user gave it.
    census: Census
    sample: Sample | None = None  # None if loaded without its data, or never trained on rows.
    saved_reach: Reach | None = None  # These three stand in for it then.
    saved_fingerprint: Fingerprint | None = None
    saved_individuals: Individuals | None = None
    merger: "Merger | None" = None  # If its classes are groups of those that it was fitted to.
    # A loaded model reads its trace from the file: its own or, given a name, that of a stack's candidate.
    stored_idata: Callable[..., "xr.DataTree | None"] | None = field(default=None, repr=False)

    @property
    @abstractmethod
    def parts(self) -> list[Part]:
        """Heaviest first."""

    @property
    @abstractmethod
    def described(self) -> Part:
        """The model whose parameters stand in `idata`."""

    @property
    @abstractmethod
    def own_idata(self) -> "xr.DataTree":
        """The posterior, for ArviZ, without the trees of any members."""

    @abstractmethod
    def refit(self, sample: Sample, sampling: Sampling) -> "Model":
        """The same model, trained on other rows."""

    def quick_refit(self, sample: Sample, sampling: Sampling) -> "Model":
        """As `refit`, but it may keep whatever took a cross-validation to choose."""
        return self.refit(sample, sampling)

    @abstractmethod
    def _fold_models(self, sample: Sample) -> list[tuple[Fold, "Model"]]: ...

    @abstractmethod
    def disagreement(self) -> float:
        """The mean Monte Carlo error of the probabilities of rows like the training rows."""

    @property
    def idata(self) -> "xr.DataTree":
        return self.own_idata

    @property
    def members(self) -> dict[str, "SingleModel"]:
        """A stack's models by name."""
        return {part.name: part.model for part in self.parts if part.name is not None}

    @property
    def finest(self) -> "Model":
        """The model of the classes as they were fitted, before any were merged."""
        return self

    def around(self, fine: "Model") -> Any:
        """Another model of those classes, merged as this one's are."""
        return fine

    def fine_sample(self, sample: Sample | None) -> Sample | None:
        """Labelled by those classes, if they are known."""
        return sample

    def from_fine(self, fine: Predictions, labels: Ints) -> Predictions:
        """Predictions of those classes, as predictions of its own with these true labels."""
        return fine

    def under(self, setting: Any) -> "Model":
        """The model to use with a call's `class_prior`, which may change the shares within a merged class."""
        return self

    @property
    def counts(self) -> Ints:
        return self.census.counts

    @cached_property
    def own_prior(self) -> ClassPrior:
        return ClassPrior.resolve(self.prior_setting, self.classes, self.census.evidence)

    def class_prior(self, setting: Any = None) -> ClassPrior:
        """The prior that a predicting call asks for; None is the model's own."""
        return self.own_prior if setting is None else ClassPrior.resolve(setting, self.classes, self.census.evidence)

    @property
    def is_known(self) -> bool:
        """Whether the densities were given, so that every draw of them is the same."""
        return not self.counts.any() and self.is_exact

    @cached_property
    def reach(self) -> Reach | None:
        """None for densities that were given, which keep the textbook's rule."""
        if self.sample is not None:
            return Reach.of(self.sample.distinct)
        if self.saved_reach is not None or not self.counts.any():
            return self.saved_reach
        labels = np.arange(len(self.classes)).repeat(_REACH_ROWS)
        try:  # A file of format 1 holds no limits.
            rows = self.fit.simulate(labels, self.fit.sampling.rng(Stream.REACH))
        except NotImplementedError:
            return None
        return Reach.of(Sample(Rows(rows), labels, self.schema.columns, tuple(self.classes)))

    @cached_property
    def fingerprint(self) -> Fingerprint:
        if self.sample is not None:
            return Fingerprint.of(self.sample)
        return self.saved_fingerprint or Fingerprint(None)

    @cached_property
    def individuals(self) -> Individuals:
        """From the training groups. It takes a cross-validation, unless the model has one already."""
        sample = self.sample
        if self.saved_individuals is not None or not self.census.groups:
            return self.saved_individuals or Individuals()
        if (held_out := self.out_of_fold(None)) is not None:
            return Individuals.of(held_out)
        if sample is None or sample.units is None or individual_labels(sample.labels, sample.units) is None:
            return Individuals()
        # Five more runs of NUTS would be too dear for one number, which single rows do not bear on.
        if self.family.uses_pymc or self.census.groups == len(sample):
            return Individuals.of(Predictions.join([self.predict(sample, np.arange(len(sample)))]))
        return Individuals.of(Predictions.join(self._by_fold(sample, None, 0.0)))

    def without_rows(self) -> Self:
        """It predicts just as this model does."""
        return replace(self, sample=None, saved_reach=self.reach, saved_fingerprint=self.fingerprint)

    @property
    @abstractmethod
    def stored_floats(self) -> float:
        """The size of the largest variable of its trace that a file holds."""

    def for_file(self) -> Self:
        """With anything worked out that a loaded model could not work out alone."""
        return replace(self, saved_individuals=self.individuals) if self.census.groups else self

    def read_sample(self, rows: Rows, y: Any, groups: Any) -> Sample:
        return labelled_sample(rows, y, groups, self.schema.columns, self.classes)[1]

    def was_trained_on(self, sample: Sample) -> bool:
        return sample is self.sample or self.fingerprint.matches(sample, self.counts)

    def as_training(self, given: Sample) -> Sample:
        """The training rows, which the user gave again in some order, with what the model knows of them."""
        own = self.sample
        if own is None:
            return given
        own_order, given_order = canonical_order(own), canonical_order(given)
        if not np.array_equal(own.labels[own_order], given.labels[given_order]):
            return given
        positions = np.empty(len(own), np.intp)
        positions[own_order] = given.table_positions[given_order]
        return own if np.array_equal(positions, own.table_positions) else replace(own, positions=positions)

    def fold_models(self, sample: Sample) -> list[tuple[Fold, "Model"]]:
        """The model refitted without each fold of its training rows. A report asks for the same ones many times."""
        known, models = self._latest_folds
        if known is None or not known.is_same(sample):
            models = self._fold_models(sample)
            self._latest_folds[:] = sample, models
        return models

    def out_of_fold(
        self, sample: Sample | None, shown: Bools | None = None, least: float | None = None
    ) -> Predictions | None:
        """Cross-validated predictions of the training rows, or None without them. See `predict` for the rest."""
        if sample is None:
            return None
        parts = self._by_fold(sample, shown, least)
        method = f"{len(parts)}-fold cross-validation{'' if sample.groups is None else ' by group'}"
        return replace(Predictions.join(parts), method=method, is_test_set=False, n_folds=len(parts))

    def predict(self, sample: Sample, at: Ints, shown: Bools | None = None, least: float | None = None) -> Predictions:
        """Of some labelled rows, from the cells that are `shown`: over feature, or (obs, feature).

        A row is atypical of a class if its typicality is under `least` or, by default, if it is out of reach.
        """
        rows = sample.rows[at]
        if shown is not None:
            rows = rows.showing(shown if shown.ndim == 1 else shown[at])
        density = self.log_density(rows)
        atypical = np.zeros(density.shape, bool) if self.reach is None or least is not None else self.reach.beyond(rows)
        # Typicality takes time, so by default it is worked out only for rows that may be rejected by it.
        doubted = np.arange(len(rows)) if least else np.flatnonzero(atypical.all(axis=1))
        if len(doubted):
            parts = self._map(lambda _, chunk: self.judge(chunk).atypical(least), rows[doubted], self.fit.width)
            atypical[doubted] = np.concatenate(parts)
        units = at if sample.units is None else sample.units[at]
        log_prior = np.broadcast_to(self.own_prior.log_mean, density.shape)
        return Predictions(
            "a test set", True, sample.table_positions[at], sample.labels[at], units, density, log_prior, atypical
        )

    def for_groups(self, names: Sequence[Any]) -> list[Self] | None:
        """The model for each named group's rows. None if it treats all groups alike."""
        fits = [self.fit.for_group(name) for name in names]
        if all(fit is self.fit for fit in fits):
            return None
        return [replace(self, fit=fit, sample=None, saved_reach=self.reach) for fit in fits]

    def by_group(self, method: Callable[[Self, Any], Any], rows: Any, names: Any, groups: Ints) -> Any:
        """`method(model, rows)` with each row given to its own group's model. It returns arrays, or a dict of them."""
        if (models := self.for_groups(names)) is None:
            return method(self, rows)
        parts = [method(model, rows[groups == code]) for code, model in enumerate(models)]
        back = np.argsort(np.argsort(groups, kind="stable"))
        if isinstance(parts[0], dict):
            return {name: np.concatenate([part[name] for part in parts])[back] for name in parts[0]}
        return np.concatenate(parts)[back]

    def warn_if_chains_disagree(self) -> None:
        if (error := self.disagreement()) > DISAGREEMENT:
            message = (
                f"The chains disagree about the predictions: a class probability has a Monte Carlo error of "
                f"{error:.2f} on average. Raise `chains` and `draws`, or choose a simpler family."
            )
            warnings.warn(message, ChainsDisagreeWarning, stacklevel=3)

    def describe(self, prior: ClassPrior | None = None) -> list[str]:
        """The model, each column's treatment and the class prior, in plain sentences."""
        columns: dict[str, list[str]] = {}
        for name, treatment in zip(self.schema.names, self.fit.treatments(len(self.schema.columns)), strict=True):
            columns.setdefault(str(treatment), []).append(str(name))
        trained = f", trained on {self.counts.sum():,} rows" if self.counts.any() else ""
        return [
            f"A Bayes classifier for {len(self.classes)} classes{trained}.",
            *self.census.describe(self.classes, self.schema.names),
            *self._describe_fit(),
            *(f"{treatment[0].upper()}{treatment[1:]}: {_listing(names)}." for treatment, names in columns.items()),
            (prior or self.own_prior).describe(self.classes),
        ]

    def _by_fold(self, sample: Sample, shown: Bools | None, least: float | None) -> list[Predictions]:
        return [model.predict(sample, fold.test, shown, least) for fold, model in self.fold_models(sample)]

    def _describe_fit(self) -> list[str]:
        return self.fit.describe()

    @cached_property
    def _latest_folds(self) -> list[Any]:
        """A sample and its `fold_models`, in a list because the model is frozen."""
        return [None, None]

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out what is cached, which includes trees whose parts have yet to be worked out."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__}


def _listing(names: list[str]) -> str:
    more = len(names) - _LISTED_COLUMNS
    return ", ".join(names[:_LISTED_COLUMNS]) + (f" and {more:,} more" if more > 0 else "")
