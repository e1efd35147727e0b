"""The columns that --ordinal names, as ordered categories."""

from pathlib import Path

import numpy as np
import pandas as pd

from ..inputs.names import listing, locate, plain


def ordered(column: pd.Series, levels: list[str] | None, path: Path) -> pd.Series:
    """Numbers have an order of their own, and words need one stated."""
    if levels is None:
        is_ordered = isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered
        return column if is_ordered else _by_value(column)
    codes, distinct = pd.factorize(column)
    positions = np.array([*locate(map(plain, distinct), levels), -1])[codes]
    if len(unknown := column[(positions < 0) & (codes >= 0)]):
        raise ValueError(
            f"{path}, {column.index.name} {unknown.index[0]}: column {column.name!r} has {listing(unknown.unique())}, "
            f"but --ordinal gives it the levels {listing(levels, 12)}. Add that level, correct the cell or, if it "
            "means a missing value, say so (--missing)."
        )
    return pd.Series(pd.Categorical.from_codes(positions, pd.Index(levels), ordered=True), column.index)


def _by_value(column: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(column.astype(object), errors="coerce")
    if len(words := column[numbers.isna() & column.notna()].unique()):
        raise ValueError(
            f"Column {column.name!r} holds {listing(words)}, whose order is not known. State all its levels from the "
            f"lowest to the highest, as in --ordinal '{column.name}=low,mid,high'."
        )
    return numbers.convert_dtypes().astype(pd.CategoricalDtype(ordered=True))
