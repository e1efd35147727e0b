"""Which features a plot shows, and over what range. Neither gives a training row away."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np

from ..arrays import Bools, Floats
from ..core.sampling import Stream
from ..inputs.names import folded, listing, locate
from ..inputs.rows import Rows
from ..models.model import Model

_REPLICATES, _TAIL, _MARGIN = 400, 0.01, 0.12
_COMPARED_CLASSES = 40
# A map's axis is logarithmic if it ends so many times beyond the lowest median of a class.
_SKEWED = 30


@dataclass(frozen=True, eq=False)
class View:
    """Some of a model's features. The others are missing from its rows, and so are integrated out."""

    model: Model
    positions: list[int]
    limits: Floats  # (feature, 2)
    whole: bool  # Whether the features take whole numbers only.
    logarithmic: Bools  # For each, whether a linear map would squeeze most cases into one edge.

    @classmethod
    def of(cls, model: Model, count: int, features: Any, limits: Any, rows: Floats | None = None) -> Self:
        """By default, the features that best tell the classes apart, over the range of simulated rows."""
        if (by_class := _simulated(model)) is None and limits is None and rows is None:
            raise NotImplementedError("Give limits= for this plot, since the model gives no random rows to go by.")
        positions = _best(model, by_class, count) if features is None else _named(model, features)
        if len(positions) != count or len(set(positions)) != count:
            raise ValueError(
                f"This plot needs {count} different feature(s), but has "
                f"{listing(model.schema.names[j] for j in positions) or 'no measurement'}. "
                "`densities` shows one, and `decision_regions` two."
            )
        whole = by_class is not None and not np.nan_to_num(by_class[..., positions] % 1).any()
        logarithmic = np.zeros(count, bool)
        if limits is None:
            source = by_class if rows is None else rows[None]
            assert source is not None
            limits = _range(source[..., positions], _TAIL if rows is None else 0.0)
            if rows is None:
                within = limits.clip(*possible_range(model)[positions].T[..., None])
                limits = np.where(within[:, :1] < within[:, 1:], within, limits)
            if rows is None and count > 1:
                least = np.median(source[..., positions], axis=1).min(axis=0)
                logarithmic = (limits[:, 0] >= 0) & (least > 0) & (limits[:, 1] > _SKEWED * least)
                limits[logarithmic, 0] = np.maximum(limits[:, 0], least / _SKEWED)[logarithmic]
        limits = np.array(limits, np.float64)
        if limits.size != 2 * count or not (np.diff(limits := limits.reshape(count, 2)) > 0).all():
            raise ValueError(f"limits must be (lowest, highest) for each feature, but is {limits.tolist()}.")
        return cls(model, positions, limits, whole, logarithmic)

    @property
    def names(self) -> list[str]:
        return [self.model.schema.names[j] for j in self.positions]

    def grid(self, points: int) -> tuple[Floats, ...]:
        spaces = (np.geomspace if logarithmic else np.linspace for logarithmic in self.logarithmic)
        return np.meshgrid(*(space(low, high, points) for space, (low, high) in zip(spaces, self.limits, strict=True)))

    def rows(self, *values: Floats) -> Rows:
        """Whole rows, from an array of each feature's values."""
        rows = np.full((values[0].size, len(self.model.schema.columns)), np.nan)
        rows[:, self.positions] = np.column_stack([own.ravel() for own in values])
        return Rows(rows)


def measurements(model: Model) -> list[int]:
    return [j for j, column in enumerate(model.schema.columns) if column.levels is None]


def possible_range(model: Model) -> Floats:
    """Where each column can go, over (feature, 2). A Gaussian's tails reach ages below 0, and an axis should not.

    The limits are round numbers beyond the training rows, and never across 0, 1 or 100 if no row is.
    """
    limits = np.tile([-np.inf, np.inf], (len(model.schema.columns), 1))
    if model.sample is None:
        if model.counts.any() and (by_class := _simulated(model)) is not None:
            limits[(np.median(by_class, axis=1) > 0).all(axis=0), 0] = 0.0  # All that is left to go by.
        return limits
    values = model.sample.rows.filled
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    varies = low < high
    low, high = low[varies], high[varies]
    step = 10 ** np.floor(np.log10((high - low) / 2))
    bottom, top = step * (np.floor(low / step) - 1), step * (np.ceil(high / step) + 1)
    ceiling = np.select([high <= 0, (low >= -1) & (high <= 1), (low >= 0) & (high <= 100)], [0, 1, 100], np.inf)
    limits[varies] = np.column_stack([np.where(low >= 0, bottom.clip(0), bottom), np.minimum(top, ceiling)])
    return limits


def _simulated(model: Model) -> Floats | None:
    """Over (label, obs, feature). None if the model gives no random rows."""
    labels = np.repeat(np.arange(len(model.classes)), _REPLICATES)
    try:
        flat = model.fit.simulate(labels, model.fit.sampling.rng(Stream.PLOT_RANGE))
    except NotImplementedError:
        return None
    return flat.reshape(len(model.classes), _REPLICATES, -1)


def _named(model: Model, features: Any) -> list[int]:
    names = model.schema.names
    wanted: Sequence[Any] = [features] if isinstance(features, str | Integral) else list(features)
    found = locate(map(str, wanted), names, key=folded)
    positions = [
        int(item) if at < 0 and item in range(len(names)) else at for item, at in zip(wanted, found, strict=True)
    ]
    if -1 in positions:
        raise ValueError(f"There is no feature {wanted[positions.index(-1)]!r}. There are {listing(names)}.")
    if categories := [names[j] for j in positions if j not in measurements(model)]:
        raise ValueError(f"{listing(categories)} is a category, and this plot needs measurements.")
    return positions


def _best(model: Model, by_class: Floats | None, count: int) -> list[int]:
    """One at a time, the feature that most lessens the overlap between pairs of classes, with counts last."""
    candidates = measurements(model)
    if by_class is None or len(candidates) <= count:
        return candidates[:count]
    values = np.nan_to_num(by_class[:_COMPARED_CLASSES, :, candidates])
    low, middle, high = np.quantile(values, [0.25, 0.5, 0.75], axis=1)
    first, second = np.triu_indices(len(middle), 1)
    gaps = (middle[first] - middle[second]) / np.maximum((high - low).mean(axis=0), 1e-100)
    overlap, penalty = np.exp(-(gaps**2) / 4), 1.0 * ~(values % 1).any(axis=(0, 1))
    chosen: list[int] = []
    for _ in range(count):
        chosen.append(int((penalty + (overlap * overlap[:, chosen].prod(axis=1)[:, None]).mean(axis=0)).argmin()))
        penalty[chosen] = np.inf
    return sorted(candidates[j] for j in chosen)


def _range(by_class: Floats, tail: float) -> Floats:
    """A little beyond the bulk of every class, but not across 0 where nothing is negative."""
    low, high = np.nanquantile(by_class, [tail, 1 - tail], axis=1)
    low, high = low.min(axis=0), high.max(axis=0)
    margin = np.where(high > low, (high - low) * (_MARGIN if tail else _MARGIN / 3), 0.5)
    floor = np.where(np.nanmin(by_class, axis=(0, 1)) >= 0, np.minimum(low, margin) / 100, -np.inf)
    return np.column_stack([np.maximum(low - margin, floor), high + margin])
