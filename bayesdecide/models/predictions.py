"""What models said about labelled rows that they had not seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .. import decision
from ..arrays import Bools, Floats, Ints
from ..core.class_prior import ClassPrior

_LINES = ("positions", "labels", "units", "log_density", "log_prior", "atypical")


@dataclass(frozen=True, eq=False)
class Predictions:
    """One line for each time that a row was held out."""

    method: str  # In words.
    is_test_set: bool
    positions: Ints  # In the user's table.
    labels: Ints
    units: Ints  # What is independent: a group, or a row with its copies.
    log_density: Floats  # (obs, label), up to a constant in each row.
    log_prior: Floats  # (obs, label): the class prior of the model that made each prediction.
    atypical: Bools  # (obs, label): whether the row is too unlike the class to be accepted.
    n_folds: int = 1  # A test set is one fold.
    fine: "Predictions | None" = None  # Of the classes within merged ones. A label that is not known is −1.

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """In the order of the table, with the units numbered from 0."""
        joined: dict[str, Any] = {name: np.concatenate([getattr(part, name) for part in parts]) for name in _LINES}
        fine = parts[0].fine and Predictions.join([part.fine for part in parts if part.fine])
        ordered = replace(parts[0], **joined).take(np.argsort(joined["positions"], kind="stable"))
        return replace(ordered, fine=fine)

    def take(self, which: Ints | Bools) -> Self:
        """Some of the lines, without `fine`."""
        taken: dict[str, Any] = {name: getattr(self, name)[which] for name in _LINES}
        taken["units"] = np.unique(taken["units"], return_inverse=True)[1]
        return replace(self, fine=None, **taken)

    def probabilities(self, prior: ClassPrior | None = None) -> Floats:
        """P(k | x), under `prior` or else the model's own."""
        log_prior = self.log_prior if prior is None else prior.log_mean
        joint = self.log_density + log_prior
        return decision.probabilities(np.where(np.isneginf(joint).all(axis=1)[:, None], log_prior, joint))

    def strangers(self, prior: ClassPrior | None = None) -> Bools:
        """The rows that are atypical of every class that the prior allows."""
        return (self.atypical | np.isneginf(self.log_prior if prior is None else prior.log_mean)).all(axis=1)
