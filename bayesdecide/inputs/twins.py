"""Rows that were entered more than once, as opposed to rows that are identical because few values are possible."""

import numpy as np
import pandas as pd
from scipy import special

from ..arrays import Bools, Floats, Ints

_FALSE_ALARM = 1e-4
# A row is distinctive if fewer twins than this are expected of it by chance.
_DISTINCTIVE = 0.05
# Columns may repeat each other, so only a row's rarest few values are taken for independent.
_INDEPENDENT_COLUMNS = 3
# A larger table is first searched for repeats among the rows near its median.
_SEARCHED_WHOLE = 20_000


def find_twins(values: Floats, labels: Ints) -> tuple[Ints, Bools] | None:
    """A number that rows identical beyond chance share, and which rows are copies. None if there are no such rows.

    Twins with different labels are not copies of each other.
    """
    if not _may_repeat(values):
        return None
    kinds = pd.factorize(row_hashes(values))[0]
    repeats = np.bincount(kinds)
    if repeats.max() == 1:
        return None
    shares = np.sort(_value_shares(values[np.unique(kinds, return_index=True)[1]]), axis=1)
    # How many times each distinct row was entered for each time that it was seen.
    entries = np.ones(len(repeats), int)
    if np.median(len(repeats) * shares.prod(axis=1)) < 2 * _DISTINCTIVE and (times := _commonest_excess(repeats)):
        entries[repeats >= times] = times
    expected = len(repeats) * shares[:, :_INDEPENDENT_COLUMNS].prod(axis=1)
    distinctive = (expected < _DISTINCTIVE) & (repeats > 1)
    by_chance = expected[expected < _DISTINCTIVE].sum()
    if distinctive.any() and special.pdtrc(distinctive.sum() - 1, by_chance) < _FALSE_ALARM:
        entries[distinctive] = repeats[distinctive]
    if entries.max() == 1:
        return None
    turn = pd.Series(labels).groupby([kinds, labels]).cumcount().to_numpy()
    units = np.where(entries[kinds] > 1, kinds, len(repeats) + np.arange(len(kinds)))
    return pd.factorize(units)[0], turn % entries[kinds] > 0


def row_hashes(values: Floats) -> np.ndarray:
    """64 bits that equal rows share."""
    hashes = np.zeros(len(values), np.uint64)
    for column in values.T:
        # Adding 0 makes −0 and 0 one value.
        hashes = pd.util.hash_array(hashes ^ np.where(np.isnan(column), np.nan, column + 0.0).view(np.uint64))
    return hashes


def _may_repeat(values: Floats) -> bool:
    """A quick look at one column, which clears most tables of measurements."""
    column = values[:, 0]
    if len(column) > _SEARCHED_WHOLE:
        low, high = np.quantile(column[:: len(column) // 1000], [0.49, 0.51])
        if np.isnan(low):
            return True
        column = column[(low <= column) & (column <= high)]
    return len(np.unique(column)) < len(column)


def _value_shares(distinct: Floats) -> Floats:
    """For each cell, about the chance that another row has its value."""
    shares = np.ones(distinct.shape)
    for j, column in enumerate(distinct.T):
        found, which, counts = np.unique(column, return_inverse=True, return_counts=True)
        gaps = np.diff(found[~np.isnan(found)])
        if len(gaps):
            resolution = gaps.min() / (gaps.sum() + gaps.min())
            shares[:, j] = np.maximum((counts[which] - 1) / len(column), resolution)
    return shares


def _commonest_excess(repeats: Ints) -> int | None:
    """The number of repeats m that more rows have than independent sampling from any population could give.

    That makes the numbers N_m of rows seen m times a mixture of Poisson's, so N_m² ≤ N_{m−1} N_{m+1} (m + 1) / m.
    """
    seen = np.bincount(repeats, minlength=repeats.max() + 2)
    m = np.arange(2, len(seen) - 1)
    # Each neighbour is allowed what chance may have taken from it.
    below, above = (seen[m + step] + np.sqrt(seen[m + step]) + 1 for step in (-1, 1))
    most = np.sqrt(below * above * (m + 1) / m)
    excess = m[(seen[m] > most) & (special.pdtrc(np.maximum(seen[m] - 1, 0), most) < _FALSE_ALARM)]
    return int(excess[seen[excess].argmax()]) if len(excess) else None
