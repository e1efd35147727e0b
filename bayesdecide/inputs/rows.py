"""Cases as the models see them: numbers, of which some may be missing or known only to lie within bounds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..arrays import Bools, Floats
from ..records import saved


@saved("rows", "values lower upper")
@dataclass(frozen=True, eq=False)
class Rows:
    """Arrays over (obs, feature), perhaps with a leading dimension. Indexing picks rows."""

    values: Floats  # NaN where a cell is missing or bounded.
    # Both None, or −inf and inf wherever a cell is not bounded: a missing cell is the widest bound.
    lower: Floats | None = None
    upper: Floats | None = None
    unseen: Bools | None = None  # The cells that are missing because training did not show their category.

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """One after another."""
        values = np.concatenate([part.values for part in parts])
        if all(part.lower is None for part in parts):
            return cls(values)
        lower, upper = zip(*(part.limits for part in parts), strict=True)
        return cls(values, np.concatenate(lower), np.concatenate(upper))

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, key: Any) -> Self:
        optional = (None if array is None else array[key] for array in (self.lower, self.upper, self.unseen))
        return type(self)(self.values[key], *optional)

    @property
    def width(self) -> int:
        return self.values.shape[-1]

    def select(self, columns: Any) -> Self:
        return self[..., columns]

    def with_column(self, position: int, column: "Rows") -> Self:
        """Writes one column in place, adding the arrays for bounds or unseen cells when they are first needed."""
        rows = self
        rows.values[:, position] = column.values
        if column.lower is not None:
            lower, upper = rows.limits
            lower[:, position], upper[:, position] = column.limits
            rows = replace(rows, lower=lower, upper=upper)
        if column.unseen is not None:
            unseen = np.zeros(rows.values.shape, bool) if rows.unseen is None else rows.unseen
            unseen[:, position] = column.unseen
            rows = replace(rows, unseen=unseen)
        return rows

    def reshaped(self, *leading: int) -> Self:
        """With other dimensions before `feature`."""
        shape = (*leading, self.width)
        lower, upper = (None if limit is None else limit.reshape(shape) for limit in (self.lower, self.upper))
        return type(self)(self.values.reshape(shape), lower, upper)

    def showing(self, shown: Bools) -> Self:
        """With all cells missing but those marked, for every row or for each."""
        values = np.where(shown, self.values, np.nan)
        if self.lower is None:
            return type(self)(values)
        lower, upper = self.limits
        return type(self)(values, np.where(shown, lower, -np.inf), np.where(shown, upper, np.inf))

    @property
    def limits(self) -> tuple[Floats, Floats]:
        if self.lower is None or self.upper is None:
            return np.full(self.values.shape, -np.inf), np.full(self.values.shape, np.inf)
        return self.lower, self.upper

    @property
    def bounded(self) -> Bools:
        if self.lower is None or self.upper is None:
            return np.zeros(self.values.shape, bool)
        return np.isfinite(self.lower) | np.isfinite(self.upper)

    @property
    def has_bounds(self) -> bool:
        return self.lower is not None and bool(self.bounded.any())

    @property
    def measured(self) -> Bools:
        """The cells that have a value or a bound."""
        exact = ~np.isnan(self.values)
        return exact if self.lower is None else exact | self.bounded

    @property
    def without_bounds(self) -> Self:
        """With the bounded cells missing."""
        return replace(self, lower=None, upper=None)

    @property
    def exact(self) -> Floats:
        """The values, for a model that has no way to use a bound and must not ignore one."""
        if self.has_bounds:
            raise ValueError(
                "Some cells are bounds, such as '<0.1', which only the built-in families can read. Use one of "
                "those, or give numbers and model the limit yourself, as pm.Censored does."
            )
        return self.values

    @property
    def filled(self) -> Floats:
        """The values, with a number within each bound: its middle, or just inside its one limit."""
        if self.lower is None:
            return self.values
        lower, upper = self.limits
        with np.errstate(invalid="ignore"):
            inside = np.where(np.isinf(upper), np.nextafter(lower, np.inf), lower / 2 + upper / 2)
        inside = np.where(np.isinf(lower), np.nextafter(upper, -np.inf), inside)
        return np.where(self.bounded, inside, self.values)
