"""Columns in which a code such as 0 stands in for "not measured" throughout a class."""

import math
import re
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Floats
from .names import listing, warn
from .sample import Sample

_ROWS_A_CLASS = 500  # So many tell as much as all.
# A few rounded measurements can agree by chance, so a value that is no usual code needs more rows, and all of them.
_USUAL_CODE = re.compile(r"0|-1|-?9+(\.9+)?")
_USUAL_ROWS, _USUAL_SHARE, _OTHER_ROWS = 3, 0.95, 10
# In a sparse column, a few rows are all 0 by chance. It must be less likely than this, over the whole table.
_FALSE_ALARM = 0.01
# Elsewhere the column must be a measurement: not an indicator, a short scale or a sparse count.
_LEAST_VALUES, _MOST_CODED = 5, 0.25
# Far is this many standard deviations within the classes, and this many steps between neighbouring values.
_FAR_DEVIATIONS, _FAR_STEPS = 1.5, 2.0
_STRAYS = 0.02  # The share of the measurements that may lie nearer than that.
_NORMAL_DEVIATION = 0.8  # The mean absolute deviation of a standard normal.
_MOST_NAMED = 3


class StandIn(NamedTuple):
    column: str
    code: float
    classes: list[Any]


def find_stand_ins(sample: Sample) -> list[StandIn]:
    """Where a measurement is one value throughout some classes, and far from that value in the others."""
    members = _members(sample)
    tables = {label: sample.rows.values[at] for label, at in members.items()}
    medians = np.array([_medians(rows) for rows in tables.values()])
    shares = np.array([_shares(rows, median) for rows, median in zip(tables.values(), medians, strict=True)])
    # In most columns no class is flat, and in a sparse one every class has the same median.
    suspects = (shares >= _USUAL_SHARE).any(axis=0) & (medians != medians[0]).any(axis=0)
    found = []
    for j in np.flatnonzero(suspects):
        if sample.columns[j].levels is not None:
            continue
        flat: dict[float, dict[Any, int]] = {}  # The classes that hold each code, with their numbers of cases.
        for (label, at), code, share in zip(members.items(), medians[:, j], shares[:, j], strict=True):
            measured = at[~np.isnan(tables[label][:, j])]
            n_cases = len(measured if sample.groups is None else set(sample.groups[measured]))
            if _is_flat(code, share, n_cases):
                flat.setdefault(float(code), {})[label] = n_cases
        coded = {label for cases in flat.values() for label in cases}
        others = [rows[~np.isnan(rows[:, j]), j] for label, rows in tables.items() if label not in coded]
        for code, cases in flat.items():
            if _is_rare(code, others, max(cases.values()), medians.size) and _is_far(code, others):
                found.append(StandIn(sample.columns[j].name, code, list(cases)))
    return found


def explanation(stand_ins: list[StandIn]) -> str:
    """The columns, the classes and the remedy."""
    named = "; ".join(
        f"{column!r} is {code:.15g} throughout the class {listing(classes)}"
        for column, code, classes in stand_ins[:_MOST_NAMED]
    )
    more = f" (and so in {listing(one.column for one in stand_ins[_MOST_NAMED:])})" if stand_ins[_MOST_NAMED:] else ""
    return (
        f"Column {named}{more}, and far from that elsewhere, so a case in which it is measured will never get that "
        'class: if the value stands for "not measured", make those cells empty (NaN, or '
        f"--missing {stand_ins[0].code:.15g} on the command line), or leave the column out."
    )


def warn_of_stand_ins(sample: Sample) -> None:
    if stand_ins := find_stand_ins(sample):
        warn(explanation(stand_ins))


def _members(sample: Sample) -> dict[Any, np.ndarray]:
    """Some rows of each class that has any."""
    counts = sample.counts
    thinning = counts[counts > 0].min() // _ROWS_A_CLASS  # So that a long table need not be sorted whole.
    n_rows = len(sample)
    chosen = np.random.default_rng(0).choice(n_rows, n_rows // thinning, False) if thinning > 1 else np.arange(n_rows)
    labels = sample.labels[chosen].astype(np.int16)  # Short integers sort in linear time.
    parts = np.split(chosen[np.argsort(labels, kind="stable")], np.bincount(labels).cumsum()[:-1])
    return {sample.classes[k]: at[:: math.ceil(len(at) / _ROWS_A_CLASS)] for k, at in enumerate(parts) if len(at)}


def _medians(rows: Floats) -> Floats:
    """A middle value of each column, or NaN if it has none."""
    present = (~np.isnan(rows)).sum(axis=0)
    return np.sort(rows, axis=0)[present // 2, np.arange(rows.shape[1])]


def _shares(rows: Floats, values: Floats) -> Floats:
    """How much of each column is its value, among the cells that are not missing."""
    return (rows == values).sum(axis=0) / np.maximum((~np.isnan(rows)).sum(axis=0), 1)


def _is_flat(code: float, share: float, n_cases: int) -> bool:
    if _USUAL_CODE.fullmatch(f"{code + 0.0:.7g}"):  # Adding 0 drops the sign of -0.
        return n_cases >= _USUAL_ROWS and share >= _USUAL_SHARE
    return n_cases >= _OTHER_ROWS and share == 1


def _is_rare(code: float, classes: list[Floats], n_cases: int, n_tries: int) -> bool:
    """Whether the other classes have the code too seldom for so many cases to share it by chance."""
    values = np.concatenate([[], *classes])
    share = (values == code).sum() / max(len(values), 1)
    return bool(share <= _MOST_CODED and n_tries * share**n_cases < _FALSE_ALARM)


def _is_far(code: float, classes: list[Floats]) -> bool:
    measured = [values[values != code] for values in classes if (values != code).any()]
    values = np.concatenate([[], *measured])
    if len(distinct := np.unique(values)) < _LEAST_VALUES:
        return False
    # Squares would let one wild value hide the gap.
    deviation = np.concatenate([np.abs(own - np.median(own)) for own in measured]).mean() / _NORMAL_DEVIATION
    gap = np.quantile(np.abs(values - code), _STRAYS, method="lower")
    return bool(gap > max(_FAR_DEVIATIONS * deviation, _FAR_STEPS * np.median(np.diff(distinct))))
