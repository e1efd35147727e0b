"""The scalars of a trace, and which of them mix worst."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import xarray as xr

from ...arrays import Floats, Ints

FEWEST_DRAWS = 8
# A rough measure screens so many entries of a variable, and ArviZ's diagnostics judge the worst that it finds.
_SCREENED, _JUDGED, _BATCHES_IN_CHAIN = 4000, 32, 4


class Scalars(NamedTuple):
    names: list[str]
    draws: Floats  # (scalar, chain, draw)

    @classmethod
    def of(cls, entries: list[tuple["Entries", int]]) -> Self:
        draws = np.array([variable.flat[..., at] for variable, at in entries], float)
        return cls([variable.name_of(at) for variable, at in entries], draws)

    def diagnostics(self) -> tuple[Floats, Floats]:
        """ArviZ's R-hat and bulk effective sample size."""
        from arviz_stats.base import array_stats

        draws = self.draws
        if draws.shape[1] == 1:  # R-hat needs two chains, which the halves of one can play.
            draws = draws[:, 0, : draws.shape[2] // 2 * 2].reshape(len(draws), 2, -1)
        return np.nan_to_num(array_stats.rhat(draws), nan=np.inf), np.nan_to_num(array_stats.ess(draws, method="bulk"))


class Entries(NamedTuple):
    """One variable, flattened."""

    name: str
    variable: xr.DataArray
    flat: Floats  # (chain, draw, entry)

    @property
    def dims(self) -> list[str]:
        return [str(dim) for dim in self.variable.dims[2:]]

    def name_of(self, at: int) -> str:
        index = np.unravel_index(at, self.variable.shape[2:])
        place = ", ".join(str(self.variable[dim].values[i]) for dim, i in zip(self.dims, index, strict=True))
        return f"{self.name}[{place}]" if self.dims else self.name

    def distinct(self, diagonal: bool = False) -> Ints:
        """All the positions, but of a covariance only the upper triangle, or the diagonal."""
        twin = next((dim for dim in self.dims if f"{dim}_2" in self.dims), None)
        if twin is None:
            return np.arange(self.flat.shape[2])
        index = dict(zip(self.dims, np.indices(self.variable.shape[2:]), strict=True))
        return np.flatnonzero((np.equal if diagonal else np.less_equal)(index[twin], index[f"{twin}_2"]))

    def varying(self, positions: Ints) -> Ints:
        values = self.flat.take(positions, axis=2).astype(float, copy=False)
        low, high = values.min(axis=(0, 1)), values.max(axis=(0, 1))
        with np.errstate(invalid="ignore"):
            return positions[np.isfinite(high - low) & (high - low > 1e-13 * np.maximum(-low, high))]


def comparable(variables: Mapping[Any, Any]) -> Iterator[Entries]:
    """Chains swap a mixture's components, so their parameters are left out."""
    for name, variable in variables.items():
        if not any("component" in str(dim) for dim in variable.dims):
            variable = variable.transpose("chain", "draw", ...)
            yield Entries(str(name), variable, variable.values.reshape(*variable.shape[:2], -1))


def worst_mixing(variables: Mapping[Any, Any]) -> Scalars:
    """The scalars whose variance lies most between long stretches of the chains, the worst first."""
    found = []
    for entries in comparable(variables):
        positions = entries.distinct()
        positions = entries.varying(positions[:: 1 + len(positions) // _SCREENED])
        values = entries.flat.take(positions, axis=2)
        means = np.concatenate([batch.mean(axis=1) for batch in np.array_split(values, _BATCHES_IN_CHAIN, axis=1)])
        shares = means.var(axis=0) / values.var(axis=(0, 1))
        found += [(shares[j], entries, int(positions[j])) for j in np.argsort(-shares)[:_JUDGED]]
    return Scalars.of([(entries, at) for _, entries, at in sorted(found, key=lambda one: -one[0])[:_JUDGED]])
