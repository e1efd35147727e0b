"""The classes that a file may hold, each under a tag that never changes and with the fields that are stored."""

from collections.abc import Callable
from typing import NamedTuple


class Record(NamedTuple):
    tag: str
    kind: type
    fields: tuple[str, ...]  # Attributes, which are also the arguments that make the object again.


RECORDS: dict[str, Record] = {}


def saved[Kind: type](tag: str, fields: str) -> Callable[[Kind], Kind]:
    """Lets a class be saved. It may be renamed or moved freely, but another tag or field is another file format."""

    def register(kind: Kind) -> Kind:
        RECORDS[tag] = Record(tag, kind, tuple(fields.split()))
        return kind

    return register
