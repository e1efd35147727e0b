"""The robust location and scale of each measurement, from which the default priors follow."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import gammaln

from ..arrays import Bools, Floats, Ints

# Enough rows to set a prior. Beyond them the prior hardly matters.
_MOST_ROWS = 20_000
# A residual counts as at most this many typical ones.
_CLIP = 6.0


@dataclass(frozen=True, eq=False)
class Scales:
    centre: Floats
    scale: Floats  # The spread within classes.
    class_centres: Floats  # (label, feature), standardised.
    residuals: list[Floats]  # For each class: standardised, clipped, centred, and 0 where missing.

    @classmethod
    def of(cls, rows: Floats, labels: Ints, n_classes: int) -> Self:
        """For columns that vary."""
        every = -(-len(rows) // _MOST_ROWS)
        some, their_labels = rows[::every], labels[::every]
        centre = median(some)
        centre = np.where(np.isnan(centre), np.fmin.reduce(rows), centre) if np.isnan(centre).any() else centre
        parts = [some[their_labels == k] - centre for k in range(n_classes)]
        centres = np.stack([median(part) for part in parts])
        gaps = np.concatenate([part - middle for part, middle in zip(parts, centres, strict=True)])
        freedom = np.maximum((~np.isnan(gaps)).sum(axis=0) - (~np.isnan(centres)).sum(axis=0), 1)
        gaps = _clipped(gaps)
        largest = np.abs(gaps).max(axis=0) + 1e-300  # Dividing first keeps squares of 1e200 finite.
        # Ties do not count, so that a column of mostly zeros is not surprised by its next other value.
        untied = np.clip((gaps != 0).sum(axis=0), 1, freedom)
        scale = largest * np.sqrt(((gaps / largest) ** 2).sum(axis=0) / untied)
        if (tied := scale == 0).any():  # No class varies in these, so only the classes' gaps give a unit.
            scale[tied] = np.nanstd(rows[:, tied] - centre[tied], axis=0)
        residuals = np.split(gaps / scale, np.cumsum([len(part) for part in parts])[:-1])
        residuals = [part - part.mean(axis=0) if len(part) else part for part in residuals]
        return cls(centre, scale, np.nan_to_num(centres / scale), residuals)

    @property
    def mean_strength(self) -> float:
        """A prior on the means that reaches every class with room to spare."""
        return 1 / (100 + float(np.abs(self.class_centres).max()) ** 2)

    @property
    def between(self) -> Floats:
        """The variance between the classes' centres."""
        return self.class_centres[[len(part) > 0 for part in self.residuals]].var(axis=0)

    def covariance(self, correlation: float) -> Floats:
        """From the identity at 0 to the pooled covariance within classes at 1."""
        blend = (1 - correlation) * np.eye(len(self.scale))
        if correlation:
            residuals = np.concatenate(self.residuals)
            blend += correlation * residuals.T @ residuals / max(len(residuals) - len(self.residuals), 1)
        return blend

    def cov_strength(self, tied: bool, worth: float) -> float:
        """The strength of a diagonal prior covariance that has the highest marginal likelihood.

        It is small where features are nearly collinear, as sizes of one animal are, and a stronger prior
        would swamp the narrow directions that tell the classes apart. `worth` is that of the mean row.
        """
        d = len(self.scale)
        strength = np.geomspace(0.01, d + 1 + d * d / 4, 30)
        nu, evidence = (d + 1 + strength[:, None] - np.arange(d)) / 2, np.zeros(len(strength))
        for part in [np.concatenate(self.residuals)] if tied else self.residuals:
            n = worth * (len(part) - (len(self.residuals) if tied else 1))
            if n > 0:
                roots = worth * np.linalg.eigvalsh(part.T @ part if len(part) > d else part @ part.T).clip(0)
                evidence += (gammaln(nu + n / 2) - gammaln(nu)).sum(axis=1) - n * d / 2 * np.log(strength)
                evidence -= (nu[:, 0] + n / 2) * np.log1p(roots / strength[:, None]).sum(axis=1)
        return float(strength[evidence.argmax()]) if evidence.any() else 1.0


def varying(rows: Floats) -> Bools:
    """Which columns hold at least two values."""
    varies = np.fmin.reduce(rows[:1000]) < np.fmax.reduce(rows[:1000])
    if len(rows) > 1000 and not varies.all():
        varies[~varies] = np.fmin.reduce(rows[:, ~varies]) < np.fmax.reduce(rows[:, ~varies])
    return varies


def median(rows: Floats) -> Floats:
    """Of each column, ignoring NaN. NumPy's own is many times slower, and warns of empty columns."""
    if not len(rows):
        return np.full(rows.shape[1], np.nan)
    ordered, count, columns = np.sort(rows, axis=0), (~np.isnan(rows)).sum(axis=0), np.arange(rows.shape[1])
    return ordered[(count - 1) // 2, columns] / 2 + ordered[count // 2, columns] / 2


def _clipped(gaps: Floats) -> Floats:
    limit = _CLIP * median(np.where(gaps == 0, np.nan, np.abs(gaps)))
    return np.nan_to_num(np.clip(gaps, -limit, limit))
