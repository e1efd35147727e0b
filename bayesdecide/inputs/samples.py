"""From the user's rows, labels and groups to a sample."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Bools, Ints
from .dependence import with_dependence
from .labels import as_vector, encode_groups, encode_labels, is_blank, label_codes, require_length
from .names import listing, locate, plain
from .rows import Rows
from .sample import Column, Doubtful, Sample


def labelled_sample(
    rows: Rows, y: Any, groups: Any, columns: tuple[Column, ...], classes: Any = None
) -> tuple[Any, Sample]:
    """The classes, unless they are given, and the sample. A missing label, or a set of labels, makes a doubtful row."""
    labels = as_vector(y, "y")
    require_length(labels, "y", len(rows))
    labels, sets = _without_sets(labels)
    if (doubtful := is_blank(labels)).all():
        raise ValueError("y is missing (NaN or empty) in every row. At least some rows need one label.")
    known = labels.take(np.flatnonzero(~doubtful)) if doubtful.any() else labels
    if classes is None:
        classes, codes = encode_labels(known, len(known))
    else:
        codes = label_codes(known, classes)
    names, group_codes = ((), None) if groups is None else encode_groups(groups, len(rows), doubtful)
    sample = Sample(rows, codes, columns, tuple(classes.tolist()), group_codes, names)
    if doubtful.any():
        own, other = (None if group_codes is None else group_codes[which] for which in (~doubtful, doubtful))
        rest = Doubtful(rows[doubtful], _candidates(np.flatnonzero(doubtful), sets, classes), other)
        sample = replace(sample, rows=rows[~doubtful], groups=own, positions=np.flatnonzero(~doubtful), doubtful=rest)
    return classes, with_dependence(sample)


def _without_sets(labels: np.ndarray | pd.Series) -> tuple[np.ndarray | pd.Series, dict[int, Any]]:
    """The labels with None in place of each set of several, and those sets by position."""
    if labels.dtype != object or not pd.api.types.infer_dtype(labels).startswith("mixed"):
        return labels, {}
    labels = np.array(labels)
    sets = {at: label for at, label in enumerate(labels) if isinstance(label, set | frozenset)}
    for at, candidates in sets.items():
        labels[at] = next(iter(candidates)) if len(candidates) == 1 else None
    return labels, {at: candidates for at, candidates in sets.items() if len(candidates) > 1}


def _candidates(positions: Ints, sets: dict[int, Any], classes: Any) -> Bools:
    known, named = [plain(label) for label in classes], list({plain(label) for own in sets.values() for label in own})
    code = dict(zip(named, locate(named, known), strict=True))
    if unknown := sorted((label for label in named if code[label] < 0), key=str):
        raise ValueError(
            f"{listing(unknown)} is among a row's candidate labels, but is no row's only label. The classes are "
            f"{listing(known)}: check its spelling, or give it at least one row of its own."
        )
    out = np.ones((len(positions), len(known)), bool)
    for at, own in sets.items():
        out[np.searchsorted(positions, at)] = np.isin(np.arange(len(known)), [code[plain(label)] for label in own])
    return out
