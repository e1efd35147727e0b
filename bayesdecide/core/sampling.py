"""How to draw from a posterior, and the random streams that a seed gives."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum, unique
from typing import Any, Self

import numpy as np
from tqdm import tqdm

from ..arrays import Ints
from ..costs import CHUNK_FLOATS
from ..kernels.terminal import is_watched
from ..records import saved


@unique
class Stream(IntEnum):
    """Each use of random numbers has its own. A saved model's results depend on these values."""

    TYPICALITY = 1
    CLASS_PRIOR = 2
    DISAGREEMENT = 3
    PRIOR_DRAWS = 4
    COMPLETE_ROW = 5
    DRAWS = 6
    INTERVALS = 7
    MARGINAL_DRAWS = 8
    CHAIN = 10
    BLUR = 11
    NEW_SITE = 12
    REACH = 13
    POSSIBLE_ROWS = 14
    PART = 20
    PART_ORDER = 21
    BORROWED_ORDER = 22
    UNWARPING = 23
    REPLICATES = 30
    FOLD = 40
    MEMBER = 41
    WEIGHTS = 42
    PLOT_RANGE = 50
    SUPPORT = 60
    ERROR_ROWS = 61
    BOOTSTRAP = 62
    PREVALENCE = 63
    CHECK_CASES = 70
    CHECK_ENTRIES = 71
    CHECK_FIT = 72
    EVIDENCE = 80
    MEASUREMENT = 81
    RATES = 82


@saved("sampling", "sampler draws chains seed options states rough_typicality rough_intervals quiet")
@dataclass(frozen=True)
class Sampling:
    sampler: str = "auto"
    draws: int = 500
    chains: int = 4
    seed: int = 0
    options: Mapping[str, Any] = field(default_factory=dict)  # For `pm.sample`.
    states: int | None = None  # If set, Gibbs makes a short run for so many states in place of its long chains.
    rough_typicality: bool = False  # Enough for a stack, which ranks the result again.
    rough_intervals: bool = False  # They draw only the components that are likeliest for a row.
    quiet: bool = False  # No progress bar.

    @property
    def total(self) -> int:
        return self.chains * self.draws

    def rng(self, stream: Stream, *position: int) -> np.random.Generator:
        """Random numbers that depend on the seed and on the arguments alone."""
        return np.random.default_rng([self.seed, stream, *position])

    def branch(self, stream: Stream, *position: int) -> Self:
        """The same settings with an independent seed."""
        return replace(self, seed=int(self.rng(stream, *position).integers(2**63)))

    def for_member(self, states: int) -> Self:
        """For one of the many fits behind a stack."""
        return replace(self, states=states, rough_typicality=True, rough_intervals=True, quiet=True)

    def runs(self, floats_per_draw: int, per_chain: int | None = None) -> Iterator[Ints]:
        """Positions of the first `per_chain` draws of every chain, in runs small enough to hold at once."""
        index = np.arange(self.total).reshape(self.chains, -1)[:, :per_chain].ravel()
        size = max(1, 2 * CHUNK_FLOATS // max(floats_per_draw, 1))
        if len(index) * floats_per_draw > CHUNK_FLOATS // 5:  # Worth sharing between threads.
            size = min(size, len(index) // self.chains)
        return (index[start : start + size] for start in range(0, len(index), size))

    def progress(self, total: int, title: str, unit: str) -> Any:
        """A bar that shows once a job has taken a few seconds: in a terminal or a notebook, and never in a log."""
        hidden = self.quiet or not is_watched()
        return tqdm(total=total, desc=title, unit=unit, delay=5, mininterval=1, leave=False, disable=hidden)
