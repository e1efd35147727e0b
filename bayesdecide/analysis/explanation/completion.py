"""Whole rows that a case with missing cells may turn out to be."""

import numpy as np

from ... import decision
from ...arrays import Bools, Floats, Ints
from ...core.sampling import Stream
from ...inputs.bounds import below_limits
from ...inputs.rows import Rows
from .cells import Cells

_PARTICLES, _FEWEST_PARTICLES, _MOVES = 1000, 8, 24
_LEAST_PROBABILITY, _TEMPERING = 1e-9, 0.2
# Simulated rows are clipped to these quantiles for a regression, since their tails may be very heavy.
_TAILS = (0.005, 0.995)


def completions(cells: Cells, case: Rows, wanted: Ints) -> Floats:
    """The chance of each of many completions of the `wanted` cells with each class, over (completion, label).

    Each class's simulated rows are moved by regression to where the case lies, which is right for a Gaussian
    class, and Metropolis steps then bring them nearer to what is right for any other.
    """
    model, rng = cells.model, cells.model.fit.sampling.rng(Stream.MEASUREMENT, 1)
    now = model.probabilities(case, cells.prior)[0]
    shares = np.where(now > _LEAST_PROBABILITY, now**_TEMPERING, 0.0)
    sizes = (shares / shares.sum() * _PARTICLES).astype(int).clip(_FEWEST_PARTICLES, cells.simulated.shape[1])
    sizes *= shares > 0
    labels = np.arange(len(now)).repeat(sizes)
    # A bounded cell moves too, within its bounds: a value is far quicker to predict from.
    moved = np.r_[wanted, np.flatnonzero(case.bounded[0] & cells.varies)]
    lower, upper = (limit[0, moved] for limit in case.limits)
    levels, is_whole = np.array(cells.levels)[moved], cells.is_whole[moved]
    lower, upper = np.where(is_whole, np.ceil(lower), lower), np.where(is_whole, np.floor(upper), upper)
    low, high = np.array([cells.first_nodes(j)[[0, -1]] for j in moved]).T.clip(lower, upper)

    def completed(values: Floats) -> Rows:
        rows = case[np.zeros(len(values), int)].without_bounds
        rows.values[:, moved] = values
        return rows

    values = np.concatenate([_start(cells, case, k)[:size, moved] for k, size in enumerate(sizes) if size])
    values = np.where(is_whole, values.round(), values).clip(low, high)
    density, own = model.log_density(completed(values)), (np.arange(len(labels)), labels)
    first = (sizes.cumsum() - sizes)[labels]
    for move in range(_MOVES if case.measured.any() else 0):
        proposed = values.copy()
        if levels.all() or (levels.any() and move % 2):
            which = rng.choice(np.flatnonzero(levels), len(values))
            proposed[own[0], which] = rng.integers(levels[which])
        else:  # The gap between two others of the class has the shape of the target.
            one, other = first + rng.integers(sizes[labels], size=(2, len(values)))
            scale = rng.uniform(0.3, 2.0, (len(values), 1)) / np.sqrt((levels == 0).sum())
            step = scale * (values[one] - values[other])
            step = np.where(is_whole, np.floor(step + rng.random(step.shape)), step) * (levels == 0)
            proposed += np.where(((values + step < low) | (values + step > high)).any(axis=1)[:, None], 0.0, step)
        found = model.log_density(completed(proposed))
        accepted = found[own] > density[own] - rng.exponential(size=len(values))
        values[accepted], density[accepted] = proposed[accepted], found[accepted]

    possible = np.isfinite(density[own])
    as_read = case[np.zeros(len(values), int)]
    as_read.values[:, wanted] = values[:, : len(wanted)]
    density = model.log_density(below_limits(as_read, cells.limits))
    probability = decision.probabilities(density[possible] + cells.prior.log_mean)
    # Every completion counts for every class, by how likely the mixed sample was to hold it.
    joint = probability / (probability @ (sizes / np.maximum(now, _LEAST_PROBABILITY))).clip(1e-300)[:, None]
    return joint / joint.sum().clip(1e-300)


def _start(cells: Cells, case: Rows, label: int) -> Floats:
    """The class's simulated rows, as they would be beside the case's values and within its bounds."""
    rows, everyone = cells.simulated[label].copy(), cells.simulated.reshape(-1, case.width)
    lacking = np.isnan(rows).any(axis=0)
    for j in np.flatnonzero(lacking & cells.varies):  # A class borrows the columns that it lacks.
        rows[:, j] = np.resize(everyone[~np.isnan(everyone[:, j]), j], len(rows))
    numbers = np.flatnonzero((np.array(cells.levels) == 0) & cells.varies & ~lacking)
    values, exact, bounded = rows[:, numbers], case.values[0, numbers], case.bounded[0, numbers]
    moved = _shifted(values, ~np.isnan(exact), exact)
    if bounded.any():
        moved = _shifted(values, ~np.isnan(exact) | bounded, moved.clip(*(limit[0, numbers] for limit in case.limits)))
    rows[:, numbers] = moved
    return rows


def _shifted(values: Floats, given: Bools, targets: Floats) -> Floats:
    """With the `given` columns at their targets, and the others following by regression."""
    if not 0 < given.sum() <= len(values) / 2:
        return values
    centred = values.clip(*np.quantile(values, _TAILS, axis=0))
    centred -= centred.mean(axis=0)
    spread = centred[:, given].std(axis=0).clip(1e-300)
    slopes = np.linalg.lstsq(centred[:, given] / spread, centred, rcond=1e-8)[0]
    return values + (targets - values)[:, given] / spread @ slopes
