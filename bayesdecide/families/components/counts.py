"""Counts: independent negative binomials, P(x) ∝ pˣ (1 − p)ʳ, with a Beta prior on p given the size r."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import betaln

from ...arrays import Floats, Ints
from ...inputs.sample import Sample
from ...kernels.gibbs.discrete import SIZE_PRIOR, CountChain, CountStates
from ..prior import Prior
from .block import Block, Densities, Graph, Variables, by_class, class_mean, flat, take
from .cell_graph import cell_graph

# The Beta prior's first parameter. At 1, a Poisson-like count has an exponential prior on its mean.
_SHAPE = 1.0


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

    def add_log_density(self, rows: Floats, out: Floats) -> None:
        for j, cells in enumerate(self.block.checked(rows).T):
            values, position = np.unique(cells, return_inverse=True)
            out += np.nan_to_num(self._log_mass(values, *(part[:, j, None] for part in self.parameters)))[:, position]

    def simulate(self, terms: Ints, rng: np.random.Generator, out: Floats) -> None:
        out[:, self.block.columns] = self._random(*take(self.parameters, terms), rng)

    def level_moments(self, rows: Floats) -> tuple[Floats, Floats]:
        a, b, size = (np.broadcast_to(part, (200, *part.shape)) for part in self.parameters)
        levels = self._log_mass(self._random(a, b, size, np.random.default_rng(0)), a, b, size)
        seen = ~np.isnan(rows[:, self.block.columns]).T
        return levels.mean(axis=0) @ seen, levels.var(axis=0) @ seen

    def _random(self, a: Floats, b: Floats, size: Floats, rng: np.random.Generator) -> Floats:
        odds = rng.standard_gamma(a) / rng.standard_gamma(b) if self.uncertain else a / b
        return rng.poisson(np.minimum(rng.standard_gamma(size) * odds, 1e15)).astype(np.float64)

    def _log_mass(self, x: Floats, a: Floats, b: Floats, size: Floats) -> Floats:
        ways = -np.log(x + size) - betaln(size, x + 1)
        if self.uncertain:
            return ways + betaln(a + x, b + size) - betaln(a, b)
        return ways - x * np.log1p(b / a) - size * np.log1p(a / b)


@dataclass(frozen=True, eq=False)
class CountColumns(Block):
    part = 3

    prior_mean: Floats

    @classmethod
    def of(cls, sample: Sample, columns: Ints, per_class: int, prior: Prior) -> Self:
        names = tuple(str(sample.columns[j].name) for j in columns)
        block = cls(columns, names, len(sample.classes), per_class, np.empty(0))
        counts = block.checked(sample.rows)
        mean = np.nanmean(counts, axis=0) if prior.count_mean is None else prior.by_column("count_mean", names)
        if not (mean > 0).all():
            raise ValueError(f"The prior's count_mean must be positive, but is {mean}.")
        return replace(block, prior_mean=mean)

    @property
    def size(self) -> int:
        return 3 * self.components * len(self.columns)

    @property
    def term_cost(self) -> float:
        return 5.0 * len(self.columns)

    def checked(self, rows: Floats) -> Floats:
        counts = rows[:, self.columns]
        if (wrong := (counts < 0) | (counts > np.floor(counts))).any():
            i, j = np.argwhere(wrong)[0]
            raise ValueError(
                f"Column {self.names[j]!r} is modelled as a count, but holds {counts[i, j]:g}. Counts are whole "
                "numbers from 0 up: correct the value, or give the column another family."
            )
        return counts

    def exact(self, sample: Sample) -> None:
        return None

    def chain(self, sample: Sample, rng: np.random.Generator) -> CountChain:
        x = np.ascontiguousarray(np.nan_to_num(sample.rows[:, self.columns], nan=-1.0))
        cells = [column[column >= 0] for k in range(self.n_classes) for column in x[sample.labels == k].T]
        tallies = [(np.empty(0), np.empty(0)), *(np.unique(part, return_counts=True) for part in cells)]
        values, repeats = (np.concatenate(parts) for parts in zip(*tallies, strict=True))
        starts = np.cumsum([len(distinct) for distinct, _ in tallies])
        size = SIZE_PRIOR[0] * rng.uniform(0.2, 2, (self.n_classes, len(self.columns)))
        return CountChain(x, values, repeats, starts, self.prior_mean, _SHAPE, size)

    def blank_states(self, count: int) -> CountStates:
        return CountStates(*np.zeros((3, count, self.components, len(self.columns))))

    def prior_states(self, count: int, rng: np.random.Generator) -> CountStates:
        size = rng.lognormal(np.log(SIZE_PRIOR[0]), SIZE_PRIOR[1], (count, self.n_classes, len(self.columns)))
        size = size.repeat(self.per_class, axis=1)
        return CountStates(np.full(size.shape, _SHAPE), self._prior_b(size), size)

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
        odds = (_SHAPE - 1) * np.log(draws.odds) - (_SHAPE + b) * np.log1p(draws.odds) - betaln(_SHAPE, b)
        size = -log_size - ((log_size - np.log(SIZE_PRIOR[0])) / SIZE_PRIOR[1]) ** 2 / 2
        return {"count_mean": (odds - np.log(draws.size)).sum(axis=(1, 2)), "count_size": size.sum(axis=(1, 2))}

    def graph(self, sample: Sample) -> Graph:
        import pymc as pm

        dims = ("label", "count_feature") if self.per_class == 1 else ("label", "component", "count_feature")
        size = pm.LogNormal("count_size", np.log(SIZE_PRIOR[0]), SIZE_PRIOR[1], dims=("label", "count_feature"))
        size = size if self.per_class == 1 else size[:, None].repeat(self.per_class, axis=1)
        p = pm.Beta("count_p", _SHAPE, self._prior_b(size), dims=dims)
        parameters = {"mu": pm.Deterministic("count_mean", size * p / (1 - p), dims=dims), "alpha": size}
        counts = sample.rows[:, self.columns]
        return cell_graph(self, "count", counts, sample.labels, pm.NegativeBinomial, parameters, {})

    def read_draws(self, posterior: Callable[[str], Floats]) -> CountDraws:
        p = posterior("count_p").reshape(-1, self.components, len(self.columns))
        return CountDraws(p / (1 - p), posterior("count_size").repeat(self.per_class, axis=1))

    def describe(self) -> tuple[str, str]:
        return "counts, negative binomial", "Each count's overdispersion is inferred in each class."

    def _prior_b(self, size: Any) -> Any:
        """Makes `prior_mean` the mean of a count, whatever its size."""
        return 1 + _SHAPE * size / self.prior_mean
