"""Whether rows that were given as independent come in sets, such as the visits of one patient."""

import numpy as np
import pandas as pd
from scipy import spatial

from ...inputs.names import listing
from .record import MOST_LISTED, Evidence, Finding, Skipped

_MOST_ROWS, _MOST_COLUMNS, _LEAST_VALUES, _LEAST_ROWS = 5000, 100, 10, 20
# The neighbours among which the last twin is looked for, and how much further off the next one lies.
_NEIGHBOURS, _LEAP = 30, 4.0
# The share of rows with twins that matters, beyond what chance gives.
_SHARE_WARN = 0.1


def near_twins(evidence: Evidence) -> Finding:
    """A row has twins if its distances to the others leap: a few are very near, and the rest much further off.

    Among independent rows in m dimensions, the chance of such a leap after the k-th neighbour is leap^(−k m).
    """
    sample = (evidence.training or evidence.sample).distinct
    if sample.groups is not None:
        return Finding("pass", {}, "The rows' groups were given, so they are kept together.")
    values = sample.rows.values[:_MOST_ROWS]
    fine = [
        j
        for j, column in enumerate(sample.columns)
        if column.levels is None and len(np.unique(values[:, j])) > _LEAST_VALUES
    ]
    if len(fine) < 2 or len(values) < _LEAST_ROWS:
        return Finding("pass", {}, "There are too few rows or measurements for any to be suspiciously alike.")
    # Ranks, so that neither units nor long tails matter.
    ranks = pd.DataFrame(values[:, fine[:_MOST_COLUMNS]]).rank(pct=True)
    ranks = ranks[ranks.notna().mean(axis=1) > 0.5].fillna(0.5)
    if len(ranks) < _LEAST_ROWS:
        raise Skipped("Too few rows have most of their measurements.")
    count = min(_NEIGHBOURS, len(ranks) // 4)
    distances = spatial.KDTree(ranks).query(ranks, count + 1)[0][:, 1:].clip(1 / len(values))
    twinned = np.flatnonzero((distances[:, 1:] > _LEAP * distances[:, :-1]).any(axis=1))
    share, chance = len(twinned) / len(ranks), 1 / (_LEAP ** min(len(fine), 2) - 1)
    rows = sample.table_positions[ranks.index[twinned]].tolist()
    numbers = {"share": share, "rows": rows[:MOST_LISTED]}
    if share < _SHARE_WARN + chance + 4 * np.sqrt(2 * chance / len(ranks)):
        return Finding("pass", numbers, "Rows are no more alike than independent cases would be.")
    message = (
        f"{share:.0%} of rows have near-twins (positions {listing(rows)}, counting from 0), so every measured error "
        "may be too low: if they are repeats of one patient, specimen or site, give `groups` to fit."
    )
    return Finding("warn", numbers, message)
