"""A sample's labelled and doubtful rows as one table."""

from typing import NamedTuple, Self

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..inputs.rows import Rows
from ..inputs.sample import Sample


class TrainingRows(NamedTuple):
    """The doubtful rows come last."""

    rows: Rows
    labels: Ints  # −1 for those.
    worth: Floats
    candidates: Bools  # (doubtful row, label)

    @classmethod
    def of(cls, sample: Sample) -> Self:
        if (doubtful := sample.doubtful) is None:
            return cls(sample.rows, sample.labels, sample.worth, np.empty((0, len(sample.classes)), bool))
        count = len(doubtful.rows)
        labels = np.concatenate([sample.labels, np.full(count, -1)])
        worth = np.concatenate([sample.worth, doubtful.worth])
        return cls(Rows.join([sample.rows, doubtful.rows]), labels, worth, np.ascontiguousarray(doubtful.candidates))
