"""A posterior that adds something to another."""

from dataclasses import dataclass, replace
from typing import Any, Self

from ..inputs.sample import Sample
from .posterior import Posterior
from .traces import Groups
from .treatment import Treatment


@dataclass(frozen=True, eq=False)
class Wrapper(Posterior):
    """The parameters, and all that is said of them, are those of `inner`."""

    inner: Posterior

    def add_to_pymc(self, sample: Sample) -> None:
        self.inner.add_to_pymc(sample)

    @property
    def draw_size(self) -> int:
        return self.inner.draw_size

    @property
    def is_complete(self) -> bool:
        return self.inner.is_complete

    def trace(self, sample: Sample | None, per_chain: int | None = None) -> Groups:
        return self.inner.trace(sample, per_chain)

    def prior_trace(self, sample: Sample) -> Groups:
        return self.inner.prior_trace(sample)

    def describe(self) -> list[str]:
        return self.inner.describe()

    def treatments(self, n_columns: int) -> list[Treatment]:
        return self.inner.treatments(n_columns)

    def for_group(self, group: Any) -> Self:
        inner = self.inner.for_group(group)
        return self if inner is self.inner else replace(self, inner=inner)
