"""Running the Gibbs sampler: starts, schedules, threads and progress."""

import threading
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from ...arrays import Floats, Ints
from ...inputs.limits import require_memory
from ...inputs.sample import Column, Sample
from ...kernels.gibbs.sweep import Allocation, sweep
from ...kernels.threads import parallel_map, stop_if_interrupted
from ..base import Sampling
from ..prior import Prior
from .categories import Categories
from .counts import CountColumns
from .dense import Dense
from .diagonal import Diagonal
from .structure import Structure, Values

# The kernel returns to Python about this often, in nanoseconds, so that Ctrl-C and the progress bar work.
_CALL_TIME = 1e8
_CALL_FLOATS = 2_000_000


class Schedule(NamedTuple):
    """Each chain discards `warmup` sweeps, then keeps `kept` states that lie `spacing` sweeps apart."""

    chains: int
    warmup: int
    kept: int
    spacing: int


def sweep_time(structure: Structure, rows: int) -> float:
    """Roughly the nanoseconds that one sweep takes."""
    widest = max((len(block.columns) for block in structure.blocks), default=0)
    return rows * (40 + 2 * (structure.per_class + 1) * structure.term_cost + 4 * widest) + structure.size * (
        20 + widest / 2
    )


def full_schedule(structure: Structure, rows: int, sampling: Sampling) -> Schedule:
    """Where sweeps are cheap, several lie between a mixture's draws: most where components are born and die."""
    most = 12 if structure.per_class > 1 and structure.concentration < 1 else min(structure.per_class, 3)
    spacing = int(np.clip(1e6 / sweep_time(structure, rows), 1, most))
    return Schedule(sampling.chains, max(100, sampling.draws * spacing // 4), sampling.draws, spacing)


def brief_schedule(structure: Structure, states: int) -> Schedule:
    """For a stack's members. A mixture's chain keeps to one clustering for long, so each state gets its own.

    On public tables that gave a lower log loss, and a third of the Monte Carlo error, than four long chains.
    """
    return Schedule(1, 20, states // 2, 2) if structure.per_class == 1 else Schedule(states, 12, 1, 1)


def run_chains[Kept](
    structure: Structure,
    sample: Sample,
    sampling: Sampling,
    schedule: Schedule,
    keep: Callable[[Values, np.random.Generator], Kept],
    progress: bool = True,
) -> list[Kept]:
    """`keep(states, rng)` for each run of consecutive kept states, chain after chain."""
    needed = 8 * (4 * sample.rows.size + len(sample) * structure.per_class + 6 * structure.size)
    require_memory(2 * needed, "the Gibbs sampler", "use fewer components or a diagonal covariance")
    sample = sample.take(np.argsort(sample.labels, kind="stable"))
    per_call = max(1, int(_CALL_TIME / sweep_time(structure, len(sample))))
    per_run = max(1, _CALL_FLOATS // structure.size)
    total, lock = schedule.chains * (schedule.warmup + schedule.kept * schedule.spacing), threading.Lock()

    def run(chain: int) -> list[Kept]:
        rng, own_rng, results = sampling.rng(10, chain), sampling.rng(11, chain), []
        allocation, chains = _start(structure, sample, rng)
        for first in range(0, schedule.kept, per_run):
            count = min(per_run, schedule.kept - first)
            sizes, states = np.empty((count, structure.components)), list(_absent()[1])
            for block in structure.blocks:
                states[block.part] = block.blank_states(count)
            slots = np.arange(count).repeat(schedule.spacing)
            slots = slots if first else np.concatenate([np.zeros(schedule.warmup, slots.dtype), slots])
            for start in range(0, len(slots), per_call):
                stop_if_interrupted()
                sweep(slots[start : start + per_call], allocation, chains, sizes, tuple(states), rng)
                with lock:
                    bar.update(len(slots[start : start + per_call]))
            blocks = tuple(states[block.part] for block in structure.blocks)
            results.append(keep(Values(sizes.reshape(count, structure.n_classes, -1), blocks), own_rng))
        return results

    with progress_bar(total, "Sampling", "sweep", progress) as bar:
        return [result for results in parallel_map(run, range(schedule.chains)) for result in results]


def progress_bar(total: int, title: str, unit: str, wanted: bool = True) -> Any:
    """Shown only once a job has taken a few seconds."""
    return tqdm(total=total, desc=title, unit=unit, delay=5, mininterval=1, leave=False, disable=not wanted)


def join(runs: list[Values]) -> Values:
    if len(runs) == 1:
        return runs[0]
    blocks = zip(*(run.blocks for run in runs), strict=True)
    joined = tuple(type(parts[0])(*map(np.concatenate, zip(*parts, strict=True))) for parts in blocks)
    return Values(np.concatenate([run.weights for run in runs]), joined)


def _start(structure: Structure, sample: Sample, rng: np.random.Generator) -> tuple[Allocation, tuple[Any, ...]]:
    chains = list(_absent()[0])
    chains[0] = chains[0]._replace(x=np.empty((len(sample), 0)), weight=np.ones(len(sample)))
    chains[0] = chains[0]._replace(centre=np.empty((structure.components, 0)), work=chains[0].x)
    chains[0] = chains[0]._replace(strength=np.full(structure.components, 1e9), root=np.empty((1, 0, 0)))
    for block in structure.blocks:
        chains[block.part] = block.chain(sample, rng)
    starts, per_class = np.concatenate([[0], sample.counts.cumsum()]), structure.per_class
    component = sample.labels.astype(np.int64) * per_class
    if per_class > 1:
        measured = np.hstack([chains[0].x, chains[1].x.reshape(len(sample), -1)])
        for own in map(slice, starts[:-1], starts[1:]):
            component[own] += _nearest_seed(measured[own], per_class, rng)
    sizes = np.bincount(component, minlength=structure.components)
    scores = np.zeros((len(sample), per_class))
    return Allocation(component, sizes, starts, structure.concentration, scores), tuple(chains)


def _nearest_seed(x: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Split rows around random ones. Gibbs merges components far more readily than it splits them."""
    if not x.size:
        return rng.integers(count, size=len(x))
    seeds = x[rng.permutation(len(x))[:count]]
    return ((seeds**2).sum(axis=1) - 2 * x @ seeds.T).argmin(axis=1)


@cache
def _absent() -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """Chains and states with no columns, so that one compiled sweep serves every model."""
    rng, none = np.random.default_rng(0), np.empty(0, np.int64)
    sample = Sample(np.empty((1, 0)), np.zeros(1, np.int64), tuple[Column, ...](), (0,))
    measured = (none, (), 1, 1, "full", np.empty(0), np.empty(0), np.empty((1, 0)))
    hyper = np.array([1.0, np.inf, 1.0])
    blocks = (
        Dense(*measured, np.empty((0, 0)), 1.0, hyper),
        Diagonal(*measured, np.empty(0), 1.0, hyper),
        Categories.of(sample, none, 1, Prior()),
        CountColumns.of(sample, none, 1, Prior()),
    )
    return tuple(block.chain(sample, rng) for block in blocks), tuple(block.blank_states(0) for block in blocks)
