"""What a check works from, and what it reports."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from ...arrays import Floats
from ...core.class_prior import ClassPrior
from ...core.sampling import Stream
from ...inputs.rows import Rows
from ...inputs.sample import Sample
from ...models.model import Model
from ...models.predictions import Predictions
from .. import held_out

type Verdict = Literal["pass", "warn", "fail", "skipped"]

MOST_LISTED = 100  # Rows, in a check's numbers.
_NO_ROWS = "It needs labelled rows, and this classifier holds none: give X, y."
_CASES = 400


@dataclass(frozen=True)
class Check:
    """One diagnostic. "warn" is worth a look, and after "fail" the results should not be used as they are."""

    name: str
    verdict: Verdict
    numbers: dict[str, Any] = field(default_factory=dict)
    message: str = ""  # One sentence, which says what to do.
    member: str | None = None  # The model of a stack that this is about.

    @property
    def title(self) -> str:
        return self.name if self.member is None else f"{self.name} ({self.member})"

    def __str__(self) -> str:
        return f"{self.verdict:<8}{self.title}: {self.message}"


class Finding(NamedTuple):
    """A `Check` that has yet to be named."""

    verdict: Verdict
    numbers: dict[str, Any]
    message: str


class Advice(NamedTuple):
    """What to do about a fault, which depends on the kind of model."""

    misfit: str
    miscalibration: str
    noise: str


class Skipped(Exception):
    """A check cannot run, for the reason given."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """A model and the labelled rows that the user gave, or else its own."""

    model: Model
    given: Sample | None
    advice: Advice

    @property
    def sample(self) -> Sample:
        if self.given is None:
            raise Skipped(_NO_ROWS)
        return self.given

    @cached_property
    def training(self) -> Sample | None:
        if self.given is not None and self.model.was_trained_on(self.given):
            return self.given
        return self.model.sample

    @cached_property
    def predictions(self) -> Predictions:
        """For the test set if there is one, or else for the training rows."""
        return self.predictions_for(self.given)

    def predictions_for(self, sample: Sample | None) -> Predictions:
        if (found := held_out.out_of_sample(self.model, sample)) is None:
            raise Skipped(_NO_ROWS)
        return found

    def as_counted(self, predictions: Predictions) -> Floats:
        """Probabilities under these rows' own class shares, which tests the densities and not the prior."""
        counts = np.bincount(predictions.labels, minlength=len(self.model.classes))
        return predictions.probabilities(ClassPrior.resolve(None, self.model.classes, counts))

    @property
    def fit_rng(self) -> np.random.Generator:
        return self.model.fit.sampling.rng(Stream.CHECK_FIT)

    @property
    def has_new_rows(self) -> bool:
        return self.given is not None and self.given is not self.training

    @cached_property
    def cases(self) -> Rows:
        """Rows like those to be decided: not the training rows, on which all chains and priors agree."""
        rng = self.model.fit.sampling.rng(Stream.CHECK_CASES)
        if self.has_new_rows:
            return self.sample.rows[rng.permutation(len(self.sample))[:_CASES]]
        return Rows(
            self.model.fit.simulate(rng.choice(len(self.model.classes), _CASES, p=self.model.own_prior.mean), rng)
        )
