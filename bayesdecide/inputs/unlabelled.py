"""Leaving out the rows that have no label."""

from typing import Any

import numpy as np
import pandas as pd

from .labels import as_vector, is_blank, require_length
from .names import warn
from .tables import as_table, row_index


def labelled_part(X: Any, y: Any, groups: Any = None) -> tuple[Any, Any, Any]:
    """The rows that have a label, with their index. Whatever else is wrong is left for the caller to refuse."""
    if X is None or y is None:
        return X, y, groups
    labels = as_vector(y, "y")
    if not (blank := is_blank(labels)).any():
        return X, labels, groups
    table = as_table(X)
    groups = None if groups is None else as_vector(groups, "groups")
    for what, values in (("y", labels), ("groups", groups)):
        if values is not None:
            require_length(values, what, len(table.cells))
    if blank.all():
        raise ValueError("y is missing (NaN or empty) in every row. At least some rows need a label.")
    warn(
        f"{blank.sum():,} of the {len(blank):,} rows are unlabelled, and are left out. Wherever rows are given "
        "by position, only the others are counted."
    )
    keep = np.flatnonzero(~blank)
    frame = pd.DataFrame(table.cells, copy=False).set_axis(row_index(X))
    frame = frame if table.names is None else frame.set_axis(table.names, axis=1)
    return frame.take(keep), labels.take(keep), None if groups is None else groups.take(keep)
