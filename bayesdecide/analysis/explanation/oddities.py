"""Cells that are odd given the rest of their case, which is how typing errors show."""

from typing import NamedTuple

import numpy as np

from ...arrays import Floats
from ...inputs.rows import Rows
from .cases import log_marginal
from .cells import Cells

# Were the model right, this share of ordinary cases would have a cell marked.
FALSE_ALARM = 0.005
_MOST_ODD, _EXPECTED = 3, (0.05, 0.95)


class Oddity(NamedTuple):
    column: int
    chance: float  # Of a cell at least this far out, on either side, or of a level at least this rare.
    expected: tuple[float, float]  # Where nine in ten such cells lie or, twice, the most probable level.
    surprise: float  # Comparable between columns, even where their chances are all 0.


def odd_cells(cells: Cells, case: Rows) -> list[Oddity]:
    """The oddest first. One slip makes its neighbours look odd too, so each is set aside before the next is sought."""
    shown = ~np.isnan(case.values[0]) & cells.varies
    limit, found = FALSE_ALARM / max(shown.sum(), 1), list[Oddity]()
    suspects = np.flatnonzero(shown).tolist()
    while len(found) < _MOST_ODD:
        odd = [one for j in suspects if (one := _judge(cells, case, j)).chance < limit]
        if not odd:
            break
        found.append(worst := max(odd, key=lambda one: one.surprise))
        case = case.showing(np.arange(case.width) != worst.column)
        suspects = [one.column for one in odd if one is not worst]
    return found


def _judge(cells: Cells, case: Rows, j: int) -> Oddity:
    nodes, joint = (part[0] for part in next(cells.outcomes(case, j)))
    mass, value = joint.sum(axis=1), case.values[0, j]
    others = case.showing(np.arange(case.width) != j)
    # The cell to blame is the one without which the case is most ordinary.
    surprise = float(_level(cells, others))
    if not mass.any():  # The other cells are impossible already.
        return Oddity(j, 1.0, (np.nan, np.nan), -np.inf)
    if cells.levels[j]:
        own, usual = mass[int(value)], float(mass.argmax())
        return Oddity(j, float(mass[mass <= own].sum()), (usual, usual), surprise + np.log(1 / cells.levels[j]))
    below, above = (
        _tail(nodes, mass, value, cells.is_whole[j]),
        _tail(-nodes[::-1], mass[::-1], -value, cells.is_whole[j]),
    )
    low, high = np.quantile(nodes, _EXPECTED, weights=mass, method="inverted_cdf")
    spread = np.subtract(*np.nanquantile(cells.simulated[..., j], [0.95, 0.05])) + cells.is_whole[j]
    return Oddity(j, min(1.0, 2 * below, 2 * above), (low, high), surprise - np.log(max(spread, 1e-300)))


def _tail(nodes: Floats, mass: Floats, value: float, is_whole: bool) -> float:
    """The chance of `value` or less."""
    nodes, first = np.unique(nodes, return_index=True)
    mass = np.add.reduceat(mass, first)
    reached = mass.cumsum() - (0 if is_whole else mass / 2)
    return float(np.exp(np.interp(value, nodes, np.log(reached.clip(1e-300)), left=-np.inf)))


def _level(cells: Cells, case: Rows) -> Floats:
    return log_marginal(cells.model.log_density(case), cells.prior)[0]
