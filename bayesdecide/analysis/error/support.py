"""Where on the line one feature's densities have their mass: at points, or spread over panels."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from ...arrays import Floats
from ...core.sampling import Stream
from ...inputs.rows import Rows
from ...kernels.threads import map_chunks
from ...models.model import Model
from .quadrature import MASS_TOLERANCE, NODES, Panels, Unresolved, integrate, nodes_of

# Ever harder searches: random rows a class, and a grid's furthest power of ten and points a decade.
_SEARCHES = ((200, 15, 100), (5_000, 150, 3_000), (20_000, 150, 100_000))
_MOST_PEAKS = 200
_MOST_ATOMS = 1_000_000


def log_density_at(model: Model, x: Floats) -> Floats:
    """The predictive over (..., label)."""
    rows = Rows(x.reshape(-1, 1))

    # A search goes where a user's formula overflows. The setting must be made in each thread.
    @np.errstate(all="ignore")
    def part(at: slice) -> Floats:
        return model.fit.log_density(rows[at])

    return np.concatenate(map_chunks(part, len(rows), model.fit.width)).reshape(*x.shape, len(model.classes))


def find_support(model: Model, hints: Floats, discrete: bool | None) -> Floats | Panels:
    """The values that a discrete feature takes, or else panels on which the predictive is resolved."""
    if (levels := model.schema.columns[0].levels) is not None:
        return np.arange(float(len(levels)))
    seen = _random_values(model, 2_000)
    if discrete is None and len(seen):
        discrete = len(np.unique(seen)) < 0.9 * len(seen) or bool((seen == seen.round()).all())
    failure, floor = None, _floor(model)
    for count, reach, per_decade in _SEARCHES:
        known = np.concatenate([hints, _random_values(model, count)])
        grid = _grid(reach, per_decade, floor)
        try:
            if not discrete:
                return _panels(model, np.concatenate([known, _grid(reach, 2, floor), _peaks(model, grid)]))
        except Unresolved as error:
            failure = error
        try:
            if discrete is not False:
                known = np.concatenate([known, _peaks(model, np.unique(np.ceil(grid)), zoom=0)])
                return _atoms(model, known, floor, surely=bool(discrete))
        except Unresolved as error:
            failure = failure or error
    raise Unresolved(
        f"{failure}. Check that each is normalised, and that all are continuous or all discrete. If one has "
        "a narrow peak far from the rest, give its place in points=."
    )


def _panels(model: Model, edges: Floats) -> Panels:
    panels = integrate(
        lambda _, x: log_density_at(model, x), lambda _, d: np.zeros(d.shape[:2], int), [np.unique(edges)]
    )
    order = np.argsort(panels.low)
    return Panels._make(values[order] for values in panels)


def _atoms(model: Model, known: Floats, floor: float, surely: bool) -> Floats:
    """The known values and ever more of the whole numbers around them, until they hold all the mass."""
    for values in _widening(np.unique(known)):
        atoms = values[values >= floor]
        mass = np.exp(log_density_at(model, atoms))
        total = mass.sum(axis=0)
        if (total > 1 - MASS_TOLERANCE / 100).all():
            break
    # What is left of a tail too heavy to sum lies beyond the last value, and is counted there.
    # A continuous density could pass for that, so its kind must be beyond doubt.
    surely = surely or np.isneginf(log_density_at(model, known + 0.5)).all().item()
    tails = mass[[0, -1]].max(axis=0) * len(atoms) * surely
    if (np.abs(1 - total) > MASS_TOLERANCE + 10 * tails * (total < 1)).any():
        raise Unresolved(f"A density sums to {total[np.abs(1 - total).argmax()]:.7g} instead of 1")
    return atoms[mass.any(axis=1)]


def _widening(known: Floats) -> Iterator[Floats]:
    yield known if len(known) else np.ones(1)
    for reach in 8 ** np.arange(1, 8):
        # Whole blocks, so that values near each other share their neighbours.
        blocks = np.unique(np.floor(known / reach)[:, None] + [-1, 0, 1])
        if not 0 < len(blocks) * reach <= _MOST_ATOMS:
            return
        yield np.union1d(known, blocks[:, None] * reach + np.arange(reach))


def _floor(model: Model) -> float:
    """The least value to try: a model of counts, or of logs, refuses those outside its domain."""
    for value, floor in ((-1.0, -np.inf), (0.0, 0.0)):
        with suppress(ValueError):
            log_density_at(model, np.array([value]))
            return floor
    return 1e-300


def _random_values(model: Model, count: int) -> Floats:
    with suppress(NotImplementedError):
        labels = np.repeat(np.arange(len(model.classes)), count)
        values = model.fit.simulate(labels, model.fit.sampling.rng(Stream.SUPPORT, count))[:, 0]
        return values[np.abs(values) < 1e150]
    return np.empty(0)


def _grid(reach: int, per_decade: int, floor: float) -> Floats:
    """Points at every scale, closest together at the scales of ordinary units."""
    powers = np.union1d(
        np.linspace(-reach, reach, 2 * reach * min(per_decade, 100) + 1), np.linspace(-3, 7, 10 * per_decade + 1)
    )
    side = 10 ** np.unique(powers.round(9))
    grid = np.concatenate([-side[::-1], [0.0], side])
    return grid[grid >= floor]


def _peaks(model: Model, grid: Floats, zoom: int = 12) -> Floats:
    """The local maxima of each log density. In logs, a narrow peak shows from far outside its own width."""
    heights = np.pad(log_density_at(model, grid), ((1, 1), (0, 0)), constant_values=np.inf)
    found = []
    for k, height in enumerate(heights.T):
        at = np.flatnonzero((height[1:-1] > height[:-2]) & (height[1:-1] >= height[2:]))
        at = at[np.argsort(-height[1:-1][at])[:_MOST_PEAKS]]
        best, low, high = grid[at], grid[at - 1], grid[at + 1]
        found.append(best)
        for _ in range(zoom if len(at) else 0):
            x = nodes_of(low, high)
            top, line = log_density_at(model, x)[..., k].argmax(axis=1), np.arange(len(at))
            best, low, high = (x[line, np.clip(top + step, 0, len(NODES) - 1)] for step in (0, -1, 1))
        found.append(best)
    return np.concatenate(found)
