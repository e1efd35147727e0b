"""Running the Gibbs sampler: starts, schedules, and the states that a model may keep."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ..arrays import Floats, Ints
from ..core.sampling import Sampling, Stream
from ..costs import KEPT_FLOATS, sweep_time
from ..inputs.limits import require_memory
from ..inputs.sample import Sample
from ..kernels.gibbs.allocation import Allocation
from ..kernels.gibbs.sweep import Kept, sweep
from ..kernels.threads import parallel_map, stop_if_interrupted
from .structure import Structure, Values
from .training_rows import TrainingRows

# The kernel returns to Python about this often, in nanoseconds, so that Ctrl-C and the progress bar work.
_CALL_TIME = 1e8
# The time that the sweeps between two draws may take, and their most where components are born and die.
_SPACING_TIME, _WIDEST_SPACING = 1e6, 12
# A component that is worth fewer rows would give them away, so in a predicting state they join other components.
FEWEST_ROWS = 3.0
# Each row weighs Gamma(a, a) in a predicting state, so that no two states differ by just one row.
_BLUR_SHAPE = 10.0
# No row may make up more of its component's mean, as one could beside others that heavy tails play down.
_LARGEST_PULL, _PULL_ROUNDS = 0.45, 4


class Schedule(NamedTuple):
    """Each chain discards `warmup` sweeps, then keeps `kept` states that lie `spacing` sweeps apart."""

    chains: int
    warmup: int
    kept: int
    spacing: int

    @classmethod
    def of(cls, structure: Structure, rows: int, sampling: Sampling) -> Self:
        if sampling.states is not None:
            # A mixture's chain keeps to one clustering for long, so each state gets its own. On public tables
            # that gave a lower log loss, and a third of the Monte Carlo error, than four long chains.
            if structure.per_class > 1:
                return cls(sampling.states, 10, 1, 1)
            if structure.has_doubtful:  # So does a chain keep to one guess at the classes.
                return cls(max(1, sampling.states // 4), 20, 2, 2)
            return cls(1, 20, sampling.states // 2, 2)
        learns_number = structure.per_class > 1 and structure.concentration < 1
        widest = _WIDEST_SPACING if learns_number else min(structure.per_class, 3)
        sweeps = sampling.draws * int(np.clip(_SPACING_TIME / _sweep_time(structure, rows), 1, widest))
        affordable = max(KEPT_FLOATS // structure.size, structure.predicting_states)
        kept = min(sampling.draws, -(-affordable // sampling.chains))
        return cls(sampling.chains, max(100, sweeps // 4), kept, sweeps // kept)

    @property
    def sweeps(self) -> int:
        return self.chains * (self.warmup + self.kept * self.spacing)


def run_chains(structure: Structure, sample: Sample, sampling: Sampling) -> tuple[Values, Values]:
    """The states that were visited, chain after chain, and the few to predict with, which give no row away."""
    table = TrainingRows.of(sample.take(np.argsort(sample.labels, kind="stable")))
    choices = len(table.candidates) * structure.components + len(sample) * structure.per_class
    needed = 8 * (8 * table.rows.values.size + choices + 6 * structure.size)
    require_memory(2 * needed, "the Gibbs sampler", "use fewer components or a diagonal covariance")
    schedule = Schedule.of(structure, len(table.labels), sampling)
    start = Chain.start(structure, table, sampling.rng(Stream.CHAIN))
    # Where only tail weights and hyperparameters are latent, a state mixes all rows alike.
    singles_out = choices > len(sample) or np.isnan(table.rows.values).any()
    hidden = min(schedule.kept, -(-structure.predicting_states // schedule.chains)) if singles_out else 1
    per_call, lock = max(1, int(_CALL_TIME / _sweep_time(structure, len(table.labels)))), threading.Lock()

    def report(sweeps: int) -> None:
        stop_if_interrupted()
        with lock:
            bar.update(sweeps)

    def run(position: int) -> tuple[Values, Values]:
        chain = start.fresh(sampling.rng(Stream.CHAIN, position + 1))
        visited, predicting = chain.room(schedule.kept), chain.room(hidden)
        for slot in range(hidden):
            slots = np.arange(slot * schedule.kept // hidden, (slot + 1) * schedule.kept // hidden).repeat(
                schedule.spacing
            )
            chain.advance(
                slots if slot else np.concatenate([np.zeros(schedule.warmup, int), slots]), visited, per_call, report
            )
            if singles_out:
                (chain.copy() if slot + 1 < hidden else chain).hide_rows(slot, predicting)
        return chain.values(visited), chain.values(predicting)

    with sampling.progress(schedule.sweeps, "Sampling", "sweep") as bar:
        visited, predicting = (
            Values.join(list(runs)) for runs in zip(*parallel_map(run, range(schedule.chains)), strict=True)
        )
    if not singles_out:
        return visited, visited.thinned(structure.predicting_states)
    occupied, rng = predicting.weights.reshape(len(predicting), -1) > 0, sampling.rng(Stream.BLUR)
    blocks = tuple(
        block.blur(own, occupied, rng) for block, own in zip(structure.blocks, predicting.blocks, strict=True)
    )
    return visited, replace(predicting, blocks=blocks)


@dataclass(frozen=True, eq=False)
class Chain:
    structure: Structure
    allocation: Allocation
    blocks: tuple[Any, ...]
    rng: np.random.Generator

    @classmethod
    def start(cls, structure: Structure, table: TrainingRows, rng: np.random.Generator) -> Self:
        """For labelled rows that are sorted by class. Each row is in the first component that it may join."""
        known, per_class = table.labels[table.labels >= 0], structure.per_class
        sizes = np.append(np.bincount(known, minlength=structure.n_classes), len(table.candidates))
        widths = np.where(table.labels >= 0, per_class, structure.components)
        allocation = Allocation(
            component=np.concatenate([known, table.candidates.argmax(axis=1)]).astype(np.int64) * per_class,
            worth=np.array(table.worth),
            segments=np.append(0, sizes.cumsum()),
            candidates=table.candidates,
            per_class=per_class,
            concentration=structure.concentration,
            scores=np.zeros(widths.sum()),
            starts=np.append(0, widths.cumsum()),
            first=table.labels.clip(0).astype(np.int64) * per_class,
            members=np.zeros(structure.components, np.int64),
            sizes=np.zeros(structure.components),
            class_sizes=np.zeros(structure.n_classes),
            guessed=np.zeros(structure.n_classes),
        )
        return cls(
            structure, allocation, tuple(block.chain(table.rows, table.labels, rng) for block in structure.blocks), rng
        )

    def fresh(self, rng: np.random.Generator) -> Self:
        """A copy of the start with its own random numbers and its own first clustering."""
        chain, segments = replace(self.copy(), rng=rng), self.allocation.segments
        if self.structure.per_class > 1:
            positions = self.structure.blocks[-1].positions(self.blocks[-1], len(self.allocation.component))
            for own in map(slice, segments[:-2], segments[1:-1], strict=True):
                chain.allocation.component[own] += _nearest_seed(positions[own], self.structure.per_class, rng)
        if self.structure.has_doubtful:  # They find their first classes by the labelled rows alone.
            chain.allocation.worth[segments[-2] :] = 0.0
            chain._sweep(np.zeros(2, int), 0.0, chain.room(1))
            chain.allocation.worth[:] = self.allocation.worth
        return chain

    def copy(self) -> Self:
        return replace(self, allocation=_copied(self.allocation), blocks=tuple(map(_copied, self.blocks)))

    def room(self, count: int) -> Kept:
        blocks = tuple(block.blank_states(count) for block in self.structure.blocks)
        return Kept(np.zeros((count, self.structure.components)), np.zeros((count, self.structure.n_classes)), blocks)

    def values(self, kept: Kept) -> Values:
        guessed = kept.guessed if self.structure.has_doubtful else kept.guessed[:, :0]
        return Values(kept.sizes.reshape(len(kept.sizes), self.structure.n_classes, -1), guessed, kept.blocks)

    def advance(self, slots: Ints, kept: Kept, per_call: int, report: Callable[[int], None]) -> None:
        for start in range(0, len(slots), per_call):
            self._sweep(slots[start : start + per_call], 0.0, kept)
            report(len(slots[start : start + per_call]))

    def hide_rows(self, slot: int, kept: Kept) -> None:
        """Write a state with no small component, and with random weights on the rows. That ends the chain."""
        if self.structure.per_class > 1:
            self._sweep(np.array([slot]), FEWEST_ROWS, kept)
        self.allocation.worth[:] *= self.rng.gamma(_BLUR_SHAPE, 1 / _BLUR_SHAPE, len(self.allocation.worth))
        if self.structure.per_class > 1:
            self._limit_pulls()
        self._sweep(np.array([slot]), 0.0, kept)

    def _limit_pulls(self) -> None:
        component, worth = self.allocation.component, self.allocation.worth
        tails = self.structure.blocks[-1].tail_weights(self.blocks[-1])
        for _ in range(_PULL_ROUNDS):
            pull = worth * tails + 1e-300
            others = np.bincount(component, pull)[component] - pull
            # A class's only rows cannot be hidden, and must still count.
            worth *= np.where(
                self.allocation.members[component] >= FEWEST_ROWS,
                np.minimum(others / pull * _LARGEST_PULL / (1 - _LARGEST_PULL), 1),
                1,
            )

    def _sweep(self, slots: Ints, least: float, kept: Kept) -> None:
        sweep(slots, least, self.allocation, self.blocks, kept, self.rng)


def _sweep_time(structure: Structure, rows: int) -> float:
    return sweep_time([block.work for block in structure.blocks], rows, structure.per_class)


def _copied(arrays: Any) -> Any:
    return type(arrays)(*(part.copy() if isinstance(part, np.ndarray) else part for part in arrays))


def _nearest_seed(x: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Split rows around random ones. Gibbs merges components far more readily than it splits them."""
    if not x.size:
        return rng.integers(count, size=len(x))
    seeds = x[rng.permutation(len(x))[:count]]
    return ((seeds**2).sum(axis=1) - 2 * x @ seeds.T).argmin(axis=1)
