"""Categories: independent within a component, each with a Dirichlet prior."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...core.draws import Variables
from ...core.treatment import Treatment
from ...costs import Work, category_work
from ...inputs.limits import require_levels
from ...inputs.rows import Rows
from ...inputs.sample import Sample
from ...kernels.cells import add_lookups
from ...kernels.gibbs.categories import CategoryChain, CategoryStates
from ...records import saved
from ..densities.base import Densities, add_bounded_cells
from ..prior import Prior
from .block import Block, Graph, Reader, class_mean, flat


@saved("category draws", "share")
class CategoryDraws(NamedTuple):
    share: Floats  # (draw, component, level)


@dataclass(frozen=True, eq=False)
class Tables(Densities):
    block: "Categories"
    log_share: Floats  # (term, level), and a last 0 for a missing cell.

    def take(self, terms: Ints | slice) -> Self:
        return replace(self, log_share=self.log_share[terms])

    def add_log_density(self, rows: Rows, out: Floats) -> None:
        add_lookups(self.log_share, self.block.encode(rows.values), out)
        if rows.lower is not None:
            add_bounded_cells(rows.select(self.block.columns), self._log_mass, out)

    def simulate(self, terms: Ints, rng: np.random.Generator, out: Floats) -> None:
        for column, own in zip(self.block.columns, self.block.spans, strict=True):
            below = np.exp(self.log_share[:, own]).cumsum(axis=1)[terms, :-1] < rng.random((len(terms), 1))
            out[:, column] = self.block.values[own][below.sum(axis=1)]

    def level_moments(self, values: Floats) -> tuple[Floats, Floats]:
        level, seen = self.log_share[:, :-1], ~self.block.holes(values).T
        mean, square = (self.block.column_sums(np.exp(level) * level**power) for power in (1, 2))
        return mean @ seen, (square - mean**2) @ seen

    def _log_mass(self, j: int, lower: Floats, upper: Floats) -> Floats:
        """That of the levels within each bound. A bound that holds none is missing, as an unseen level is."""
        own = self.block.spans[j]
        within = (lower <= self.block.values[own, None]) & (self.block.values[own, None] <= upper)
        return np.log(np.exp(self.log_share[:, own]) @ within + ~within.any(axis=0))


@saved("categories", "columns names n_classes per_class values level_names starts alpha")
@dataclass(frozen=True, eq=False)
class Categories(Block[CategoryStates, CategoryDraws]):
    """All columns' levels stand side by side. A value that training did not show counts as missing.

    Among numbers that are levels, a bound in training is one more level.
    """

    stream = 2
    reads_every_value = False

    values: Floats  # Each level's value in the rows.
    level_names: tuple[str, ...]
    starts: Ints  # (column + 1)
    alpha: Floats

    @classmethod
    def of(cls, sample: Sample, columns: Ints, per_class: int, prior: Prior) -> Self:
        """By default a column's prior is centred on its overall frequencies, so a rare level favours no class."""
        values: list[Floats] = [np.empty(0)]
        names, alpha = [], [np.empty(0)]
        filled = sample.rows.filled
        for j in columns:
            cells, column = filled[:, j], sample.columns[j]
            seen, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
            require_levels(len(seen), column.name)
            values.append(seen)
            names += [f"{column.name}={f'{x:g}' if column.levels is None else column.levels[int(x)]}" for x in seen]
            overall = len(seen) * (counts + 1) / (counts + 1).sum()
            alpha.append(prior.positive("level_concentration", overall) * np.ones(len(seen)))
        common = (columns, tuple(str(sample.columns[j].name) for j in columns), len(sample.classes), per_class)
        starts = np.cumsum([len(part) for part in values])
        return cls(*common, np.concatenate(values), tuple(names), starts, np.concatenate(alpha))

    @cached_property
    def work(self) -> Work:
        return category_work(len(self.columns), len(self.values), self.n_classes, self.per_class)

    @cached_property
    def spans(self) -> list[slice]:
        return [slice(*ends) for ends in zip(self.starts[:-1], self.starts[1:], strict=True)]

    def encode(self, values: Floats) -> Ints:
        """Each cell's position among all levels, or their number if it is missing."""
        codes = np.empty((len(values), len(self.columns)), np.int64)
        for j, (column, own) in enumerate(zip(self.columns, self.spans, strict=True)):
            at = own.start + np.searchsorted(self.values[own][:-1], values[:, column])
            codes[:, j] = np.where(self.values[at] == values[:, column], at, len(self.values))
        return codes

    def holes(self, values: Floats) -> Bools:
        return self.encode(values) == len(self.values)

    def column_sums(self, by_level: Floats) -> Floats:
        return np.add.reduceat(by_level, self.starts[:-1], axis=-1)

    def exact(self, sample: Sample) -> CategoryStates:
        width = len(self.values) + 1
        cells = self.encode(sample.rows.filled) + width * sample.labels[:, None]
        worth = None if sample.weights is None else sample.weights.repeat(len(self.columns))
        counts = np.bincount(cells.ravel(), worth, self.n_classes * width).reshape(1, -1, width)
        return CategoryStates(self.alpha + counts[..., :-1])

    def chain(self, rows: Rows, labels: Ints, rng: np.random.Generator) -> CategoryChain:
        return CategoryChain(self.encode(rows.filled), self.starts, self.alpha)

    def prior_states(self, count: int, rng: np.random.Generator) -> CategoryStates:
        return CategoryStates(np.tile(self.alpha, (count, self.components, 1)))

    def predictive(self, states: CategoryStates) -> Tables:
        return self.densities(CategoryDraws(self._normalise(states.alpha)))

    def draw(self, states: CategoryStates, which: Ints, rng: np.random.Generator) -> CategoryDraws:
        return CategoryDraws(self._normalise(rng.standard_gamma(states.alpha[which]) + 1e-300))

    def densities(self, draws: CategoryDraws) -> Tables:
        return Tables(self, np.pad(np.log(flat(draws.share)), ((0, 0), (0, 1))))

    def variables(self, draws: CategoryDraws, weights: Floats, most: int) -> Variables:
        fits = self.n_classes * len(self.values) <= most
        return {"level_share": (("label", "level"), class_mean(draws.share, weights))} if fits else {}

    def coords(self) -> dict[str, list[str]]:
        return {"level": list(self.level_names)}

    def log_prior(self, draws: CategoryDraws) -> dict[str, Floats]:
        return {"level_share": (np.log(draws.share) @ (self.alpha - 1)).sum(axis=1)}

    def graph(self, rows: Rows, weights: Any) -> Graph:
        import pymc as pm
        import pytensor.tensor as pt

        # Normalised gammas are Dirichlet, and one variable then serves columns with any numbers of levels.
        mass = pm.Gamma("level_mass", self.alpha, 1, dims=(*self.component_dims, "level"))
        column = np.repeat(np.arange(len(self.columns)), np.diff(self.starts))
        share = self.show("level_share", mass / (mass @ (column[:, None] == column)), weights, "level")
        codes = self.encode(rows.filled)

        def observe(labels: Ints) -> None:
            for j, own in enumerate(self.spans):
                seen = codes[:, j] < len(self.values)
                pm.Categorical(f"level_{j}", share[labels[seen], own], observed=codes[seen, j] - own.start)

        def log_density(at: Ints, labels: Ints) -> Any:
            table = pt.concatenate([pt.log(share), pt.zeros_like(share[..., :1])], axis=-1)
            table = table.reshape((self.n_classes, self.per_class, -1)).swapaxes(1, 2)
            return table[labels[:, None], codes[at]].sum(axis=1)

        return Graph(log_density, observe)

    def read_draws(self, read: Reader) -> CategoryDraws:
        return CategoryDraws(self._normalise(read("level_mass").reshape(-1, self.components, len(self.values))))

    def describe(self) -> tuple[Treatment, str]:
        worth = self.column_sums(self.alpha).mean()
        return Treatment("category"), f"Each category has a Dirichlet prior, worth {worth:.2g} rows on average."

    def _normalise(self, mass: Floats) -> Floats:
        return mass / np.repeat(self.column_sums(mass), np.diff(self.starts), axis=-1)
