"""The model's own likelihood, at each of its posterior draws."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ... import decision
from ...arrays import Floats, Ints
from ...inputs.rows import Rows
from ...models.model import Model
from .chain import SharePrior, Table

# Log densities that are evaluated in all, which sets how many parameter draws are used.
_DENSITIES, _LEAST_DRAWS = 2_000_000, 25


@dataclass(frozen=True, eq=False)
class Trusting:
    """Each θ comes from the training posterior alone, so that unlabelled rows cannot bend the classes."""

    model: Model
    rows: Rows
    prior: SharePrior

    def draws(self, chain: int, count: int, rng: np.random.Generator) -> Floats:
        chains = self.model.fit.sampling.chains
        wanted = 1 if self.model.is_known else max(_DENSITIES // (self._size * chains), _LEAST_DRAWS)
        repeats = -(-count // wanted)
        return self.prior.draws(self._tables(chain * count + np.arange(0, count, repeats)), repeats, rng)[:count]

    def _tables(self, index: Ints) -> Iterator[Table]:
        posterior, counts = self.model.described.model.posterior, np.ones(len(self.rows))
        run = max(1, _DENSITIES // (self._size + self.rows.values.size + posterior.draw_size))
        for start in range(0, len(index), run):
            for density in posterior.draws(index[start : start + run]).log_density(self.rows):
                yield Table(decision.probabilities(density).T, counts)

    @property
    def _size(self) -> int:
        return max(len(self.rows), 1) * len(self.model.classes)
