"""Values of a family's parameters."""

from abc import ABC, abstractmethod

import numpy as np

from ..arrays import Floats, Ints
from ..inputs.rows import Rows
from ..inputs.sample import Sample

# For each variable of a trace: its dimensions after `draw`, and its values.
type Variables = dict[str, tuple[tuple[str, ...], Floats]]


class Draws(ABC):
    """θ_1 … θ_S."""

    @abstractmethod
    def log_density(self, rows: Rows) -> Floats:
        """log p(x | k, θ_s) over (draw, obs, label). Rows are (obs, feature), or (draw, obs, feature)."""

    @abstractmethod
    def simulate(self, labels: Ints, rng: np.random.Generator) -> Floats:
        """For each draw, a random row from each class in `labels`: (draw, obs, feature)."""

    @abstractmethod
    def variables(self) -> Variables:
        """What the trace shows."""

    def class_log_density(self, rows: Rows, label: int) -> Floats:
        """`log_density` in one class: (draw, obs)."""
        return self.log_density(rows)[..., label]

    def own_log_density(self, sample: Sample) -> Floats:
        """log p(x_i | y_i, θ) over (draw, obs)."""
        present = np.flatnonzero(sample.counts).tolist()
        parts = [self.class_log_density(sample.rows[sample.labels == k], k) for k in present]
        return np.concatenate(parts, axis=1)[:, np.argsort(np.argsort(sample.labels, kind="stable"))]

    def gaussians(self) -> tuple[Floats, Floats] | None:
        """Means (draw, label, d) and covariances (draw, label, d, d), if every class is one Gaussian.

        They may be on any scale that is one-to-one with the rows, since no error rate depends on that.
        """
        return None
