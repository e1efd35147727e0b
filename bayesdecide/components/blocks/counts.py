"""Counts: independent negative binomials, P(x) ∝ pˣ (1 − p)ʳ, with a Beta prior on p given the size r."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import betaln

from ...arrays import Floats, Ints
from ...core.draws import Variables
from ...core.treatment import Treatment
from ...costs import Work, count_work
from ...inputs.limits import require_memory
from ...inputs.rows import Rows
from ...inputs.sample import Sample
from ...kernels.gibbs.counts import SHAPE, SIZE_MEDIAN, SIZE_SPREAD, CountChain, CountStates
from ...records import saved
from ..densities.base import Densities, add_bounded_cells, take
from ..prior import Prior
from .block import Block, Graph, Reader, by_class, class_mean, flat
from .cell_graph import cell_graph


@saved("count draws", "odds size")
class CountDraws(NamedTuple):
    odds: Floats  # (draw, component, column): p / (1 − p), which is the mean over the size.
    size: Floats


@dataclass(frozen=True, eq=False)
class NegativeBinomials(Densities):
    """With p ~ Beta(a, b) if `uncertain`, else with odds a / b. The arrays are (term, column)."""

    block: "CountColumns"
    parameters: CountStates
    uncertain: bool

    def take(self, terms: Ints | slice) -> Self:
        return replace(self, parameters=take(self.parameters, terms))

    def add_log_density(self, rows: Rows, out: Floats) -> None:
        for j, cells in enumerate(self.block.checked(rows.values).T):
            values, position = np.unique(cells, return_inverse=True)
            out += np.nan_to_num(self._log_mass(values, *(part[:, j, None] for part in self.parameters)))[:, position]
        if rows.lower is not None:
            add_bounded_cells(self.block.whole(rows), self._log_mass_between, out)

    def simulate(self, terms: Ints, rng: np.random.Generator, out: Floats) -> None:
        out[:, self.block.columns] = self._random(*take(self.parameters, terms), rng)

    def level_moments(self, values: Floats) -> tuple[Floats, Floats]:
        a, b, size = (np.broadcast_to(part, (200, *part.shape)) for part in self.parameters)
        levels = self._log_mass(self._random(a, b, size, np.random.default_rng(0)), a, b, size)
        seen = ~np.isnan(values[:, self.block.columns]).T
        return levels.mean(axis=0) @ seen, levels.var(axis=0) @ seen

    def _random(self, a: Floats, b: Floats, size: Floats, rng: np.random.Generator) -> Floats:
        odds = rng.standard_gamma(a) / rng.standard_gamma(b) if self.uncertain else a / b
        return rng.poisson(np.minimum(rng.standard_gamma(size) * odds, 1e15)).astype(np.float64)

    def _log_mass_between(self, j: int, lower: Floats, upper: Floats) -> Floats:
        """By adding up the counts below each limit, since a beta negative binomial has no closed form for that."""
        ends = np.stack([lower, upper + 1])
        count, own = int(ends[np.isfinite(ends)].max()), [part[:, j, None] for part in self.parameters]
        require_memory(40 * count * len(own[0]), f"a bound of {count:,} on a count", "model it as a measurement")
        below = np.pad(np.exp(self._log_mass(np.arange(float(count)), *own)).cumsum(axis=1), ((0, 0), (1, 0)))
        low, high = (np.where(np.isinf(end), 1.0, below[:, end.clip(max=count).astype(int)]) for end in ends)
        return np.log((high - low).clip(1e-300))

    def _log_mass(self, x: Floats, a: Floats, b: Floats, size: Floats) -> Floats:
        ways = -np.log(x + size) - betaln(size, x + 1)
        if self.uncertain:
            return ways + betaln(a + x, b + size) - betaln(a, b)
        return ways - x * np.log1p(b / a) - size * np.log1p(a / b)


@saved("counts", "columns names n_classes per_class prior_mean")
@dataclass(frozen=True, eq=False)
class CountColumns(Block[CountStates, CountDraws]):
    stream = 3

    prior_mean: Floats

    @classmethod
    def of(cls, sample: Sample, columns: Ints, per_class: int, prior: Prior) -> Self:
        names = tuple(str(sample.columns[j].name) for j in columns)
        block = cls(columns, names, len(sample.classes), per_class, np.empty(0))
        block.checked(sample.rows.values)
        counts = block.whole(sample.rows).filled
        mean = np.nanmean(counts, axis=0) if prior.count_mean is None else prior.by_column("count_mean", names)
        if not (mean > 0).all():
            raise ValueError(f"The prior's count_mean must be positive, but is {mean}.")
        return replace(block, prior_mean=mean)

    @cached_property
    def work(self) -> Work:
        return count_work(len(self.columns), self.n_classes, self.per_class)

    def checked(self, values: Floats) -> Floats:
        counts = values[:, self.columns]
        if (wrong := (counts < 0) | (counts > np.floor(counts))).any():
            i, j = np.argwhere(wrong)[0]
            raise ValueError(
                f"Column {self.names[j]!r} is modelled as a count, but holds {counts[i, j]:g}. Counts are whole "
                "numbers from 0 up: correct the value, or give the column another family."
            )
        return counts

    def whole(self, rows: Rows) -> Rows:
        """Its own columns, where the limits of a bound are the least and the greatest count within it."""
        own = rows.select(self.columns)
        if own.lower is None:
            return own
        lower, upper = np.where(own.bounded, np.ceil(own.limits[0]).clip(0), -np.inf), np.floor(own.limits[1])
        if (empty := lower > upper).any():
            name = self.names[np.argwhere(empty)[0, 1]]
            raise ValueError(f"Column {name!r} is modelled as a count, but has a bound that holds none. Correct it.")
        return Rows(own.values, lower, upper)

    def chain(self, rows: Rows, labels: Ints, rng: np.random.Generator) -> CountChain:
        own = self.whole(rows)
        x = np.array(np.nan_to_num(np.floor(own.filled), nan=-1.0).T, order="C")
        bounded, limits = np.array(np.argwhere(own.bounded), order="C"), np.stack(own.limits, axis=-1)[own.bounded]
        size = SIZE_MEDIAN * rng.uniform(0.2, 2, (self.n_classes, len(self.columns)))
        return CountChain(x, bounded, limits, self.prior_mean, size, np.zeros((self.components, len(self.columns))))

    def prior_states(self, count: int, rng: np.random.Generator) -> CountStates:
        size = rng.lognormal(np.log(SIZE_MEDIAN), SIZE_SPREAD, (count, self.n_classes, len(self.columns)))
        size = size.repeat(self.per_class, axis=1)
        return CountStates(np.full(size.shape, SHAPE), self._prior_b(size), size)

    def predictive(self, states: CountStates) -> NegativeBinomials:
        return NegativeBinomials(self, CountStates(*map(flat, states)), True)

    def draw(self, states: CountStates, which: Ints, rng: np.random.Generator) -> CountDraws:
        a, b, size = take(states, which)
        return CountDraws((rng.standard_gamma(a) + 1e-300) / rng.standard_gamma(b), size)

    def densities(self, draws: CountDraws) -> NegativeBinomials:
        odds = flat(draws.odds)
        return NegativeBinomials(self, CountStates(odds, np.ones(odds.shape), flat(draws.size)), False)

    def variables(self, draws: CountDraws, weights: Floats, most: int) -> Variables:
        dims = ("label", "count_feature")
        size = by_class(draws.size, weights)[:, :, 0]
        return {"count_mean": (dims, class_mean(draws.odds * draws.size, weights)), "count_size": (dims, size)}

    def coords(self) -> dict[str, list[str]]:
        return {"count_feature": list(self.names)}

    def log_prior(self, draws: CountDraws) -> dict[str, Floats]:
        b, log_size = self._prior_b(draws.size), np.log(draws.size[:, :: self.per_class])
        odds = (SHAPE - 1) * np.log(draws.odds) - (SHAPE + b) * np.log1p(draws.odds) - betaln(SHAPE, b)
        size = -log_size - ((log_size - np.log(SIZE_MEDIAN)) / SIZE_SPREAD) ** 2 / 2
        return {"count_mean": (odds - np.log(draws.size)).sum(axis=(1, 2)), "count_size": size.sum(axis=(1, 2))}

    def graph(self, rows: Rows, weights: Any) -> Graph:
        import pymc as pm

        size = pm.LogNormal("count_size", np.log(SIZE_MEDIAN), SIZE_SPREAD, dims=("label", "count_feature"))
        size = size if self.per_class == 1 else size[:, None].repeat(self.per_class, axis=1)
        p = pm.Beta("count_p", SHAPE, self._prior_b(size), dims=(*self.component_dims, "count_feature"))
        parameters = {"mu": self.show("count_mean", size * p / (1 - p), weights, "count_feature"), "alpha": size}
        own = self.whole(rows)
        # A distribution function counts its limit in, so the mass starts above the count before the least.
        cells = Rows(own.values, np.where(own.limits[0] > 0, own.limits[0] - 1, -np.inf), own.limits[1])
        return cell_graph(self, "count", cells, pm.NegativeBinomial, parameters, {})

    def read_draws(self, read: Reader) -> CountDraws:
        p = read("count_p").reshape(-1, self.components, len(self.columns))
        return CountDraws(p / (1 - p), read("count_size").repeat(self.per_class, axis=1))

    def describe(self) -> tuple[Treatment, str]:
        return Treatment("count", "negative binomial"), "Each count's overdispersion is inferred in each class."

    def _prior_b(self, size: Any) -> Any:
        """Makes `prior_mean` the mean of a count, whatever its size."""
        return 1 + SHAPE * size / self.prior_mean
