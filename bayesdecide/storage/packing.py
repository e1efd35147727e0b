"""Nested Python values as JSON and one run of bytes for their arrays, and back, running no stored code.

The JSON is a list of records, `[kind, *parts]`, whose last is the whole. A part is a JSON scalar, or `[i]`
for the value of an earlier record. So an object that many others share is stored and rebuilt once. Of the
package's classes, only those declared in `records` can be stored or rebuilt.
"""

import datetime
import json
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from itertools import batched, chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..records import RECORDS

# Kind: (its type, the parts of a value, the value from its parts). Subclasses come before their bases.
_KINDS: dict[str, tuple[Any, Callable[[Any], Any], Callable[..., Any]]] = {
    "scalar": (np.generic, lambda v: [np.asarray(v)], lambda array: array[()]),
    "tuple": (tuple, list, lambda *items: items),
    "list": (list, list, lambda *items: list(items)),
    "set": (set, list, lambda *items: set(items)),
    "dict": (Mapping, lambda v: chain(*v.items()), lambda *items: dict(batched(items, 2, strict=True))),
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


class Stored(NamedTuple):
    """A record as a file holds it, which is what an upgrade works on."""

    tag: str
    fields: dict[str, Any]


class UnknownRecordError(ValueError):
    """A file names a record that is not declared."""


def pack(state: Any) -> tuple[bytes, bytearray]:
    """The records and the arrays' bytes."""
    records: list[list[Any]] = []
    buffer = bytearray()
    seen: dict[int, tuple[int, Any]] = {}  # Holding each value keeps its id from being used again.

    def refer(value: Any) -> Any:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if id(value) not in seen:
            kind, *parts = _take_apart(value, buffer)
            records.append([kind, *map(refer, parts)])
            seen[id(value)] = len(records) - 1, value
        return [seen[id(value)][0]]

    refer([state])
    return json.dumps(records, separators=(",", ":")).encode(), buffer


def unpack(
    text: bytes, buffer: Any, functions: Callable[[str], Any], upgrades: Sequence[Callable[[Stored], Stored]] = ()
) -> Any:
    """What `pack` was given, with `functions(name)` in place of each function, after each of the `upgrades`."""

    def array(dtype: str, order: Any, start: int, stop: int, *shape: int) -> np.ndarray:
        # The copy is aligned and writable, so that compiled code sees the type of array that it had.
        return np.frombuffer(buffer[start:stop], dtype).reshape(shape, order=order).copy(order)

    builders: dict[str, Callable[..., Any]] = {kind: build for kind, (_, _, build) in _KINDS.items()} | {
        "array": array,
        "objects": lambda shape, *items: np.fromiter(items, object, len(items)).reshape(shape),
        "instance": lambda tag, *items: Stored(tag, dict(batched(items, 2, strict=True))),
        "function": functions,
    }
    values: list[Any] = []
    for kind, *parts in json.loads(text):
        values.append(builders[kind](*(values[part[0]] if type(part) is list else part for part in parts)))
    state = values[-1][0]
    for change in (*upgrades, _instance):
        state = _changed(state, change, {})
    return state


def _instance(record: Stored) -> Any:
    if record.tag not in RECORDS:
        raise UnknownRecordError(record.tag)
    return RECORDS[record.tag].kind(**record.fields)


def _changed(value: Any, change: Callable[[Stored], Any], done: dict[int, Any]) -> Any:
    """With `change(record)` in place of every record, from the innermost out. What was shared stays shared."""
    if not isinstance(value, tuple | list | dict) and not (isinstance(value, np.ndarray) and value.dtype.hasobject):
        return value
    if id(value) not in done:
        if isinstance(value, Stored):
            done[id(value)] = change(Stored(value.tag, _changed(value.fields, change, done)))
        elif isinstance(value, dict):
            done[id(value)] = {key: _changed(item, change, done) for key, item in value.items()}
        elif isinstance(value, np.ndarray):
            items = (_changed(item, change, done) for item in value.ravel())
            done[id(value)] = np.fromiter(items, object, value.size).reshape(value.shape)
        else:
            done[id(value)] = type(value)(_changed(item, change, done) for item in value)
    return done[id(value)]


def _take_apart(value: Any, buffer: bytearray) -> list[Any]:
    name = type(value).__name__
    if isinstance(value, np.ndarray) and not value.dtype.names:
        if value.dtype.hasobject:
            return ["objects", value.shape, *value.ravel().tolist()]
        start, order = len(buffer), "F" if value.flags.fnc else "C"
        buffer += value.tobytes(order)  # type: ignore[arg-type]
        return ["array", value.dtype.str, order, start, len(buffer), *value.shape]
    for tag, kind, fields in RECORDS.values():
        if type(value) is kind:
            return ["instance", tag, *chain(*((field, getattr(value, field)) for field in fields))]
    if any(hasattr(type(value), sign) for sign in ("__dataclass_fields__", "_asdict", "get_params")):
        raise TypeError(
            f"Cannot save a {name}: a file may name only this package's own classes, so that loading it "
            "runs no other code. Use pickle or joblib for a model with classes of your own."
        )
    for tag, (base, parts, _) in _KINDS.items():
        if isinstance(value, base) and not isinstance(value, np.void):
            return [tag, *parts(value)]
    if callable(value):
        return ["function", getattr(value, "__name__", name)]
    raise TypeError(
        f"Cannot save a {name} ({value!r:.60}): a file holds numbers, text and arrays, and never code. "
        "Replace it with a plain value, or use pickle or joblib."
    )
