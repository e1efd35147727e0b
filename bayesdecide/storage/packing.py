"""Nested Python values as JSON and one run of bytes for their arrays, and back, running no stored code.

The JSON is a list of records, `[kind, *parts]`, whose last is the whole. A part is a JSON scalar, or `[i]`
for the value of an earlier record. So an object that many others share is stored and rebuilt once.
"""

import datetime
import json
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from decimal import Decimal
from itertools import batched, chain
from typing import Any

import numpy as np
import pandas as pd

# Kind: (its type, the parts of a value, the value from its parts). Subclasses come before their bases.
_KINDS: dict[str, tuple[Any, Callable[[Any], Any], Callable[..., Any]]] = {
    "scalar": (np.generic, lambda v: [np.asarray(v)], lambda array: array[()]),
    "tuple": (tuple, list, lambda *items: items),
    "list": (list, list, lambda *items: list(items)),
    "set": (set, list, lambda *items: set(items)),
    "dict": (Mapping, lambda v: chain(*v.items()), lambda *items: dict(batched(items, 2))),
    "range": (range, lambda v: [v.start, v.stop, v.step], range),
    "bytes": (bytes, lambda v: [v.hex()], bytes.fromhex),
    "decimal": (Decimal, lambda v: [str(v)], Decimal),
    "timestamp": (pd.Timestamp, lambda v: [v.isoformat()], pd.Timestamp),
    "datetime": (datetime.datetime, lambda v: [v.isoformat()], datetime.datetime.fromisoformat),
    "date": (datetime.date, lambda v: [v.isoformat()], datetime.date.fromisoformat),
    "interval": (pd.Interval, lambda v: [v.left, v.right, v.closed], pd.Interval),
    "index": (pd.Index, lambda v: [v.to_numpy(), v.name], lambda cells, name: pd.Index(cells, name=name)),
    "series": (
        pd.Series,
        lambda v: [v.to_numpy(), v.index, v.name],
        lambda cells, index, name: pd.Series(cells, index, name=name),
    ),
    "frame": (
        pd.DataFrame,
        lambda v: [v.index, v.columns, *(column.to_numpy() for _, column in v.items())],
        lambda index, names, *columns: pd.DataFrame(dict(enumerate(columns)), index).set_axis(names, axis=1),
    ),
}


class UnknownClassError(ValueError):
    """The records name a class that is not on the allow-list."""


def pack(state: Any, types: Mapping[str, type]) -> tuple[bytes, bytearray]:
    """The records and the arrays' bytes. Classes that are not in `types` are refused."""
    records: list[list[Any]] = []
    buffer = bytearray()
    seen: dict[int, tuple[int, Any]] = {}  # Holding each value keeps its id from being used again.

    def refer(value: Any) -> Any:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if id(value) not in seen:
            kind, *parts = _take_apart(value, types, buffer)
            records.append([kind, *map(refer, parts)])
            seen[id(value)] = len(records) - 1, value
        return [seen[id(value)][0]]

    refer([state])
    return json.dumps(records, separators=(",", ":")).encode(), buffer


def unpack(text: bytes, buffer: Any, types: Mapping[str, type], functions: Callable[[str], Any]) -> Any:
    """What `pack` was given, with `functions(name)` in place of each function."""

    def array(dtype: str, order: Any, start: int, stop: int, *shape: int) -> np.ndarray:
        # The copy is aligned and writable, so that compiled code sees the type of array that it had.
        return np.frombuffer(buffer[start:stop], dtype).reshape(shape, order=order).copy(order)

    def instance(name: str, *items: Any) -> Any:
        if name not in types:
            raise UnknownClassError(name)
        return types[name](**dict(batched(items, 2)))

    builders: dict[str, Callable[..., Any]] = {kind: build for kind, (_, _, build) in _KINDS.items()} | {
        "array": array,
        "objects": lambda shape, *items: np.fromiter(items, object, len(items)).reshape(shape),
        "instance": instance,
        "function": functions,
    }
    values: list[Any] = []
    for kind, *parts in json.loads(text):
        values.append(builders[kind](*(values[part[0]] if type(part) is list else part for part in parts)))
    return values[-1][0]


def _take_apart(value: Any, types: Mapping[str, type], buffer: bytearray) -> list[Any]:
    name = type(value).__name__
    if isinstance(value, np.ndarray) and not value.dtype.names:
        if value.dtype.hasobject:
            return ["objects", value.shape, *value.ravel().tolist()]
        start, order = len(buffer), "F" if value.flags.fnc else "C"
        buffer += value.tobytes(order)  # type: ignore[arg-type]
        return ["array", value.dtype.str, order, start, len(buffer), *value.shape]
    if (arguments := _arguments(value)) is not None:
        if types.get(name) is not type(value):
            raise TypeError(
                f"Cannot save a {name}: a file may name only this package's own classes, so that loading it "
                "runs no other code. Use pickle or joblib for a model with classes of your own."
            )
        return ["instance", name, *chain(*arguments.items())]
    for kind, (base, parts, _) in _KINDS.items():
        if isinstance(value, base) and not isinstance(value, np.void):
            return [kind, *parts(value)]
    if callable(value):
        return ["function", getattr(value, "__name__", name)]
    raise TypeError(
        f"Cannot save a {name} ({value!r:.60}): a file holds numbers, text and arrays, and never code. "
        "Replace it with a plain value, or use pickle or joblib."
    )


def _arguments(value: Any) -> dict[str, Any] | None:
    """What a record's or an estimator's class must be called with to make it again."""
    if isinstance(value, type):
        return None
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value) if field.init}
    if hasattr(type(value), "_asdict"):
        return value._asdict()
    return value.get_params(deep=False) if hasattr(type(value), "get_params") else None
