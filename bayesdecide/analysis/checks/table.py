"""Faults of the training table itself, which no cross-validation can see."""

import numpy as np

from ...inputs.names import listing
from ...inputs.sample import Sample
from ...inputs.stand_ins import explanation, find_stand_ins
from .record import Evidence, Finding

_FALSE_ALARM = 0.005  # Over all columns and classes together.
_LEAST_DIFFERENCE = 0.05  # In the share of missing cells. In a large table, less is significant but harmless.


def codes_for_unmeasured(evidence: Evidence) -> Finding:
    """A column that is 0, or another code, throughout one class and far from it elsewhere."""
    stand_ins = find_stand_ins(evidence.training or evidence.sample)
    numbers = {"columns": [one.column for one in stand_ins], "classes": [one.classes for one in stand_ins]}
    if stand_ins:
        return Finding("fail", numbers, explanation(stand_ins))
    return Finding("pass", numbers, "No class has a constant in place of a measurement, so the values can stand.")


def missing_by_class(evidence: Evidence) -> Finding:
    """Fisher's exact test of each class against the rest, in each column that has missing cells."""
    from scipy import stats

    sample = _independent_rows(evidence.training or evidence.sample)
    missing = ~sample.rows.measured
    columns = np.flatnonzero(missing.any(axis=0) & ~missing.all(axis=0))
    classes = np.flatnonzero((sample.counts > 0) & (sample.counts < len(sample)))
    passed = Finding("pass", {"columns": []}, "No column is missing more in some classes, so gaps can be ignored.")
    if not len(columns) or not len(classes):
        return passed
    inside = np.array([missing[sample.labels == k].sum(axis=0)[columns] for k in classes])  # (class, column)
    total, sizes = inside.sum(axis=0), sample.counts[classes, None]
    own, rest = inside / sizes, (total - inside) / (len(sample) - sizes)
    chance = stats.hypergeom(len(sample), total, sizes)
    p_values = 2 * inside.size * np.minimum(chance.cdf(inside), chance.sf(inside - 1))
    differences = np.where(p_values < _FALSE_ALARM, np.abs(own - rest), 0)
    order = np.argsort(-differences.max(axis=0), kind="stable")
    names = [sample.columns[columns[j]].name for j in order if differences[:, j].max() >= _LEAST_DIFFERENCE]
    if not names:
        return passed
    k, j = differences[:, order[0]].argmax(), order[0]
    message = (
        f"Whether {listing(names)} is missing depends on the class ({names[0]!r}: {own[k, j]:.0%} of "
        f"{sample.classes[classes[k]]!r} and {rest[k, j]:.0%} of the other rows), which the model ignores: find out "
        "why and, if new cases will have gaps for the same reason, add a column that says whether it was measured."
    )
    return Finding("warn", {"columns": names, "p_value": float(p_values.min())}, message)


def _independent_rows(sample: Sample) -> Sample:
    """One row of each patient, whose visits tend to share their gaps. Groups that mix classes keep all theirs."""
    if sample.groups is None:
        return sample
    _, first, group = np.unique(sample.groups, return_index=True, return_inverse=True)
    return sample.take(first) if (sample.labels[first][group] == sample.labels).all() else sample
