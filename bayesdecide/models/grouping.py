"""Groups of classes, and each group's density: the mixture of its classes'."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats, Ints
from ..core.class_prior import ClassPrior
from ..core.predictor import Predictor, Scores
from ..core.sampling import Stream
from ..core.treatment import Treatment
from ..decision import log_sum_exp
from ..inputs.labels import is_blank
from ..inputs.names import in_order, listing, locate, plain
from ..inputs.rows import Rows
from ..kernels.threads import map_chunks
from ..records import saved


@saved("grouping", "names of_class")
@dataclass(frozen=True, eq=False)
class Grouping:
    """Its methods turn a last dimension of classes into one of groups."""

    names: Any  # Sorted, as an array.
    of_class: Ints  # Positions in `names`.

    @classmethod
    def read(cls, given: Any, classes: Any) -> Self:
        """From `{name: [labels]}`. A class that is left out is a group of its own."""
        if not isinstance(given, Mapping | pd.Series):
            raise TypeError(f"merged takes {{name: [labels]}}, but was given {given!r:.100}.")
        labels, owners = [plain(label) for label in classes], dict[int, Any]()
        for name, members in given.items():
            for at in _positions(name, members, labels):
                if owners.setdefault(at, plain(name)) != plain(name):
                    raise ValueError(f"The class {labels[at]!r} is in both {owners[at]!r} and {name!r}. Choose one.")
        named = set(owners.values())
        if clashes := [label for at, label in enumerate(labels) if at not in owners and label in named]:
            raise ValueError(
                f"{listing(clashes)} names both a group and a class that is in no group. Add the class to the "
                "group, or give the group another name."
            )
        each = [owners.get(at, label) for at, label in enumerate(labels)]
        if len(names := in_order(set(each))) < 2:
            raise ValueError(f"All classes are in the group {listing(names)}, and a classifier needs at least two.")
        array = pd.Series(names, dtype=object).infer_objects()
        array = array.to_numpy() if len(set(map(type, names))) == 1 else np.fromiter(names, object)
        return cls(array, np.array(locate(each, names), np.intp))

    @cached_property
    def members(self) -> list[Ints]:
        return [np.flatnonzero(self.of_class == g) for g in range(len(self.names))]

    def reduce(self, how: np.ufunc, values: Any) -> Any:
        starts = np.cumsum([0, *map(len, self.members[:-1])])
        return how.reduceat(values[..., np.concatenate(self.members)], starts, axis=-1)

    def sum(self, values: Any) -> Any:
        return self.reduce(np.add, values)

    def log_sum(self, logs: Floats) -> Floats:
        parts = [logs[..., at[0]] if len(at) == 1 else log_sum_exp(logs[..., at], axis=-1) for at in self.members]
        return np.stack(parts, axis=-1)

    def log_within(self, logs: Floats) -> Floats:
        """Each class's part of its group's total: NaN if that is 0. The classes stay."""
        with np.errstate(invalid="ignore"):
            return logs - self.log_sum(logs)[..., self.of_class]


@dataclass(frozen=True, eq=False)
class MergedPredictor(Predictor):
    """p(x | g) = Σ_k w_k p(x | k), where the shares w within a group are parameters like any other."""

    inner: Predictor
    grouping: Grouping
    shares: ClassPrior  # Of the classes. Only the ratios within a group matter, and no group is ruled out.

    @cached_property
    def log_within(self) -> Floats:
        return self.grouping.log_within(self.shares.log_mean)

    def log_within_draws(self, count: int) -> Floats:
        """Over (draw, class). Under a Dirichlet they are independent of the groups' own shares."""
        if self.shares.source == "fixed":
            return np.tile(self.log_within, (count, 1))
        rng, weights = self.sampling.rng(Stream.CLASS_PRIOR, 1), self.shares.weights
        return self.grouping.log_within(log_gamma_draws(weights, (count, len(weights)), rng))

    @property
    def width(self) -> int:
        return self.inner.width + self.inner.n_classes

    def log_density(self, rows: Rows) -> Floats:
        return self.mixed(self.inner.log_density(rows))

    def log_density_batches(self, rows: Rows) -> Floats:
        return self.mixed(self.inner.log_density_batches(rows))

    def log_density_draws(self, rows: Rows, log_prior: Floats, count: int) -> Floats:
        within = self.log_within_draws(count)[:, None]
        of_classes = log_prior[:, self.grouping.of_class] + self.log_within

        def part(at: slice) -> Floats:
            return self.grouping.log_sum(self.inner.log_density_draws(rows[at], of_classes[at], count) + within)

        return np.concatenate(map_chunks(part, len(rows), within.size), axis=1)

    def score(self, rows: Rows) -> Scores:
        density, typicality = self.inner.score(rows)
        return Scores(self.mixed(density), self.most_typical(typicality))

    def simulate(self, labels: Ints, rng: np.random.Generator) -> Floats:
        chosen = np.empty_like(labels)
        for g, members in enumerate(self.grouping.members):
            chosen[labels == g] = rng.choice(members, (labels == g).sum(), p=np.exp(self.log_within[members]))
        return self.inner.simulate(chosen, rng)

    def mixed(self, log_density: Floats) -> Floats:
        return self.grouping.log_sum(log_density + self.log_within)

    def most_typical(self, typicality: Floats) -> Floats:
        """A row is as typical of a group as of the class in it that it is most like."""
        return self.grouping.reduce(np.maximum, typicality * (self.shares.weights > 0))

    def throughout(self, atypical: Bools) -> Bools:
        return self.grouping.reduce(np.logical_and, atypical | (self.shares.weights == 0))

    def describe(self) -> list[str]:
        return self.inner.describe()

    def treatments(self, n_columns: int) -> list[Treatment]:
        return self.inner.treatments(n_columns)

    def for_group(self, group: Any) -> Self:
        return self if (inner := self.inner.for_group(group)) is self.inner else replace(self, inner=inner)


def log_gamma_draws(shape: Floats, size: Any, rng: np.random.Generator) -> Floats:
    """Gamma(a) is Gamma(a + 1) U^(1 / a), whose log cannot underflow however small a is."""
    with np.errstate(divide="ignore"):
        return np.log(rng.gamma(shape + 1, size=size)) - rng.exponential(size=size) / shape


def _positions(name: Any, members: Any, labels: list[Any]) -> list[int]:
    if is_blank(np.fromiter([name], object))[0]:
        raise ValueError(f"Every group needs a name, but one is called {name!r}.")
    several = isinstance(members, Iterable) and not isinstance(members, str | bytes)
    if not (members := [plain(label) for label in (members if several else [members])]):
        raise ValueError(f"The group {name!r} has no classes. List some, or leave it out.")
    positions = locate(members, labels)
    if unknown := [label for label, at in zip(members, positions, strict=True) if at < 0]:
        raise ValueError(
            f"The group {name!r} has unknown labels: {listing(unknown)}. The classes are {listing(labels)}."
        )
    return positions
