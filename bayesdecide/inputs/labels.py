"""Labels and groups as codes, and whatever is given per class as arrays in class order."""

import warnings
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats, Ints
from .limits import require_classes
from .names import in_order, listing, locate, plain, twins
from .tables import as_table, in_memory, is_a


def encode_labels(y: Any, n_rows: int) -> tuple[np.ndarray, Ints]:
    """The sorted classes, in the dtype given, and each row's position among them."""
    codes, found = _factorize(y, "y", n_rows)
    if found.dtype.kind == "c":
        raise ValueError("Complex data not supported: y must hold class labels.")
    if fractions := [v for v in found.tolist() if isinstance(v, float) and not v.is_integer()]:
        raise ValueError(
            f"Unknown label type: continuous. y holds {listing(fractions, 3)}, but a classifier needs "
            "classes. Cut a measurement into classes first or, if these are labels, give them as text."
        )
    require_classes(len(found))
    if len(found) < 2:
        raise ValueError(f"y has only one class ({listing(found)}), and a classifier needs at least two.")
    try:
        order = np.argsort(found)
    except TypeError as error:
        raise ValueError(
            f"Unknown label type: y mixes kinds of value ({listing(found)}). Use all text or all numbers."
        ) from error
    if alike := twins(found.tolist()):
        warnings.warn(
            f"Some labels differ only in case, spaces or punctuation: {listing(alike)}. They are kept as "
            "separate classes; if they mean the same, spell them the same.",
            stacklevel=3,
        )
    classes = found[order]
    if classes.dtype == object and not isinstance(classes[0], str):
        classes = pd.Series(classes).infer_objects().to_numpy()  # scikit-learn's metrics refuse objects.
    return classes, np.argsort(order)[codes]


def label_codes(y: Any, classes: Sequence[Any] | np.ndarray) -> Ints:
    """The position of each label among classes that are already known."""
    codes, found = _factorize(y, "y")
    return np.array(_positions(list(found), classes, "y"), dtype=np.intp)[codes]


def encode_groups(groups: Any, n_rows: int, optional: Bools | None = None) -> tuple[tuple[Any, ...], Ints]:
    """The sorted names of the groups, and each row's position among them.

    An `optional` row that names no group is one of its own, with a number past the names.
    """
    if optional is not None and optional.any():
        require_length(groups := as_vector(groups, "groups"), "groups", n_rows)
        if (alone := optional & is_blank(groups)).any():
            names, named = encode_groups(groups.take(np.flatnonzero(~alone)), int((~alone).sum()))
            out = len(names) + alone.cumsum() - 1
            out[~alone] = named
            return names, out
    codes, found = _factorize(groups, "groups", n_rows)
    ordered, positions = _sorted(found, codes)
    return tuple(ordered), positions


def encode_individuals(by: Any, X: Any, n_rows: int | None) -> tuple[pd.Index, Ints]:
    """The sorted identifiers, and each row's position among them. `by` has one for each row, or names a column."""
    if isinstance(by, str):
        table = None if X is None else as_table(X)
        if table is None or by not in (table.names or ()):
            raise ValueError(f"by is {by!r}, but X has no such column. Give one, or an identifier for each row.")
        by = table.column((table.names or []).index(by)).rename(by)
    codes, found = _factorize(by, "by", n_rows)
    names, positions = _sorted(found, codes)
    return pd.Index(names, name=getattr(by, "name", None), tupleize_cols=False), positions


def per_class(values: Any, classes: Sequence[Any] | np.ndarray, what: str) -> Floats:
    """Numbers keyed by label, or listed in class order, as an array in class order."""
    if isinstance(values, Mapping | pd.Series):
        values = in_class_order(list(values.items()), classes, what)
    try:
        numbers = np.array(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{what} must hold a number for each class, not {values!r}.") from error
    if numbers.ndim > 1:
        raise ValueError(f"{what} must hold a number for each class, but has shape {numbers.shape}.")
    if numbers.ndim == 0 or len(numbers) != len(classes):
        raise ValueError(
            f"{what} needs a value for each of the {len(classes)} classes ({listing(classes)}), but it has "
            f"{len(np.atleast_1d(numbers))}."
        )
    return numbers


def loss_table(loss: Any, classes: Sequence[Any] | np.ndarray) -> tuple[tuple[Any, ...], Floats]:
    """The actions, classes first, and their costs: a row for each true class, a column for each action."""
    labels = tuple(plain(label) for label in classes)
    if loss is None:
        return labels, 1 - np.eye(len(labels))
    if isinstance(loss, pd.DataFrame):
        if not loss.columns.is_unique:
            raise ValueError(f"loss repeats the action {listing(loss.columns[loss.columns.duplicated()])}.")
        rows = [(label, row.dropna()) for label, row in loss.iterrows()]
    elif isinstance(loss, Mapping):
        rows = list(loss.items())
    else:
        cells = np.asarray(loss, dtype=object)
        if cells.shape != (len(labels), len(labels)):
            raise ValueError(
                f"loss has shape {cells.shape}, but an array must be {len(labels)} x {len(labels)}, in the "
                f"order {listing(labels)}. For other actions, use {{true class: {{action: cost}}}}."
            )
        rows = [(label, dict(zip(labels, row, strict=True))) for label, row in zip(labels, cells, strict=True)]
    table = in_class_order(rows, labels, "loss")
    costs = [_costs(row, label, labels) for row, label in zip(table, labels, strict=True)]
    named = dict.fromkeys(action for label, row in rows for action in _costs(row, label, labels))
    if not named:
        raise ValueError("loss names no actions. Write it as {true class: {action: cost}}.")
    actions = (*(label for label in labels if label in named), *(a for a in named if a not in labels))
    for label, row in zip(labels, costs, strict=True):
        row.setdefault(label, 0.0)
        if absent := [action for action in actions if action not in row]:
            raise ValueError(
                f"loss gives no cost for the action {listing(absent)} when the true class is {label!r}. "
                "Every action needs a cost under every class; check the spelling too."
            )
    return actions, np.array([[row[action] for action in actions] for row in costs])


def _costs(row: Any, label: Any, labels: tuple[Any, ...]) -> dict[Any, float]:
    """One true class's costs by action, with actions that are classes spelled as the classes are."""
    if not isinstance(row, Mapping | pd.Series):
        raise ValueError(f"loss[{label!r}] must map each action to its cost, but it is {row!r}.")
    costs = {}
    for (action, cost), at in zip(row.items(), locate(row.keys(), labels), strict=True):
        number = pd.to_numeric(cost, errors="coerce") if np.ndim(cost) == 0 else np.nan
        if pd.isna(number) or not np.isfinite(number):
            raise ValueError(f"loss[{label!r}][{action!r}] is {plain(cost)!r}, but costs must be finite numbers.")
        costs[plain(action) if at < 0 else labels[at]] = float(number)
    return costs


def in_class_order(items: list[tuple[Any, Any]], classes: Sequence[Any] | np.ndarray, what: str) -> list[Any]:
    positions = _positions([label for label, _ in items], classes, what)
    counts = np.bincount(np.array(positions, dtype=int), minlength=len(classes))
    for wrong, fault in ((counts == 0, "has no entry"), (counts > 1, "has more than one entry")):
        if wrong.any():
            raise ValueError(f"{what} {fault} for the class {listing(compress(classes, wrong))}.")
    return [items[i][1] for i in np.argsort(positions)]


def _positions(labels: list[Any], classes: Sequence[Any] | np.ndarray, what: str) -> list[int]:
    positions = locate(map(plain, labels), [plain(label) for label in classes])
    if unknown := [label for label, at in zip(labels, positions, strict=True) if at < 0]:
        raise ValueError(f"{what} has unknown labels: {listing(unknown)}. The classes are {listing(classes)}.")
    return positions


def _factorize(given: Any, what: str, n_rows: int | None = None) -> tuple[Ints, np.ndarray]:
    """Each row's position among the distinct values, and those values, none of them missing."""
    values = as_vector(given, what)
    if n_rows is not None:
        require_length(values, what, n_rows)
    codes, distinct = pd.factorize(values)
    found = np.asarray(distinct, dtype=values.dtype if isinstance(values, np.ndarray) else None)
    if len(rows := np.flatnonzero(_blank(codes, found))):
        raise ValueError(
            f"{what} is missing (NaN or empty) in {len(rows):,} of its rows: {listing(rows)}, counting from "
            "0. Fill those in, or leave the rows out."
        )
    return codes, found


def _sorted(found: np.ndarray, codes: Ints) -> tuple[list[Any], Ints]:
    given = [plain(name) for name in found]
    names = in_order(given)
    return names, np.array(locate(given, names), dtype=np.intp)[codes]


def _blank(codes: Ints, distinct: Any) -> Bools:
    empty = [k for k, value in enumerate(distinct.tolist()) if isinstance(value, str | bytes) and not value.strip()]
    return np.isin(codes, [-1, *empty]) if empty else codes < 0


def is_blank(values: np.ndarray | pd.Series) -> Bools:
    """Which values are missing, or are text with nothing in it."""
    return np.asarray(pd.isna(values)) if values.dtype.kind in "biuf" else _blank(*pd.factorize(values))


def require_length(values: np.ndarray | pd.Series, what: str, n_rows: int) -> None:
    if len(values) != n_rows:
        raise ValueError(
            f"X and {what} have inconsistent numbers of samples: {n_rows:,} rows and {len(values):,} values."
        )


def as_vector(given: Any, what: str) -> np.ndarray | pd.Series:
    """One value for each row, in which whatever the given type marks as missing is None or NaN."""
    if given is None:
        raise ValueError(f"This call requires {what} to be passed, but the target {what} is None.")
    if isinstance(given := in_memory(given), pd.Series):
        return given  # Text and categories are factorised fastest in pandas' own storage.
    if isinstance(given, np.ma.MaskedArray) and np.ma.is_masked(given):
        given = np.where(given.mask, np.array(None), given.data.astype(object))
    elif isinstance(given, list | tuple):
        given = [None if value is np.ma.masked else value for value in given]
    elif is_a(given, "polars", "Series") and given.null_count():
        given = given.to_list()  # As an array, whole numbers would turn into floats.
    values = np.asarray(given)
    if values.dtype.kind == "U" and isinstance(given, list | tuple):
        objects = np.asarray(given, dtype=object)
        if pd.api.types.infer_dtype(objects.ravel(), skipna=False) != "string":
            values = objects  # NumPy would make a class called "nan".
    if values.ndim == 2 and values.shape[1] == 1:
        from sklearn.exceptions import DataConversionWarning

        message = f"A column-vector {what} was passed when a 1d array was expected. Use {what}.ravel()."
        warnings.warn(message, DataConversionWarning, stacklevel=5)
        values = values.ravel()
    if values.ndim != 1:
        raise ValueError(f"{what} should be a 1d array, one value for each row, but has shape {values.shape}.")
    return values
