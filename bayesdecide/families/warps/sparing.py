"""Fewer of the unlabelled rows, which can do great harm where the model is wrong."""

from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Floats
from ...core.family import Family
from ...core.warped import Warp
from ...inputs.rows import Rows
from ...inputs.sample import Sample
from ...records import saved
from .base import Warped


@saved("Sparing", "family doubtful_rows")
class Sparing(Warped):
    """`family` learns from at most so many of the rows whose class is not known."""

    def __init__(self, family: Family | None = None, doubtful_rows: int = 0) -> None:
        self.family = family
        self.doubtful_rows = doubtful_rows

    def warp(self, sample: Sample) -> Warp:
        return Thinning(self.doubtful_rows)


@saved("thinning", "most")
@dataclass(frozen=True, eq=False)
class Thinning(Warp):
    most: int

    def forward(self, rows: Rows) -> tuple[Rows, Floats]:
        return rows, np.zeros(len(rows))

    def backward(self, values: Floats, rng: np.random.Generator) -> Floats:
        return values

    def sample(self, sample: Sample) -> Sample:
        """It keeps the rows with the fewest candidates, and otherwise a random choice."""
        if sample.doubtful is None or not self.most:
            return replace(sample, doubtful=None)
        candidates = np.where(sample.doubtful.worth > 0, sample.doubtful.candidates.sum(axis=1), np.inf)
        order = np.argsort(candidates + np.random.default_rng(0).random(len(candidates)))
        return replace(sample, doubtful=sample.doubtful.take(np.sort(order[: self.most])))
