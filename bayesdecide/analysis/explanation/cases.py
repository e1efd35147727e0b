"""What the explanations share: the cases, and the probabilities of parts of them."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ... import decision
from ...arrays import Floats
from ...core.class_prior import ClassPrior
from ...inputs.labels import encode_groups
from ...inputs.rows import Rows
from ...inputs.tables import in_memory, is_a
from ...models.model import Model


def read_cases(model: Model, X: Any) -> Rows:
    rows = model.schema.read(X)
    model.schema.refuse_infinite(rows.values)
    return rows


def as_table(X: Any) -> Any:
    """A lone case, such as `X.iloc[0]` or a dict, as a table of one row. Anything else is left as it is."""
    if isinstance(X, pd.Series | Mapping):
        name = getattr(X, "name", None)
        return pd.DataFrame([dict(X)], index=None if name is None else [name])
    return X


def one_case(x: Any) -> Any:
    """A table of one row, in memory."""
    x = as_table(x.compute() if is_a(x, "xarray", "DataArray") else in_memory(x))
    x = np.array(x, dtype=object, ndmin=2) if np.ndim(x) < 2 else x
    if len(x) != 1:
        raise ValueError(f"This call takes one case, but x has {len(x):,} rows. Give one, such as X[:1].")
    return x


def column_names(model: Model, rows: Rows) -> list[str]:
    """Densities that were given as functions take as many columns as the table has."""
    return model.schema.names + [f"x{j}" for j in range(len(model.schema.names), rows.width)]


def in_groups(model: Model, method: Callable[[Model, Rows], Any], rows: Rows, groups: Any) -> Any:
    """`method(model, rows)`, with each row given to its own group's model if there are such models."""
    return method(model, rows) if groups is None else model.by_group(method, rows, *encode_groups(groups, len(rows)))


def require_marginals(model: Model, rows: Rows, call: str) -> None:
    """Refuse, in words that fit `call`, a model that cannot predict from one of these rows' columns alone."""
    if not len(rows) or rows.width == 1:
        return
    case = rows[[rows.measured.sum(axis=1).argmax()]]
    model.log_density(case)  # Any other fault in it keeps its own message.
    columns = np.flatnonzero(case.measured[0])[:, None]
    try:
        model.log_density(case[np.zeros(len(columns), int)].showing(columns == np.arange(rows.width)))
    except ValueError as error:
        raise ValueError(
            f"{call} predicts from some columns without the others, but this model cannot integrate a column out. "
            "Use a built-in family, normal distributions, or a density in which the columns are independent."
        ) from error


def log_marginal(log_density: Floats, prior: ClassPrior) -> Floats:
    """log Σ_k π_k p(x | k), over all but the last axis."""
    return decision.log_sum_exp(log_density + prior.log_mean, axis=-1)
