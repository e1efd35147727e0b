"""What a caller wants of a file's table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ..missing import number_in
from ..names import folded, listing, locate


@dataclass(frozen=True)
class Request:
    """The names in `expected` and `features` show where the header is, and come back spelled as given."""

    expected: Sequence[str] = ()  # Columns that must be there.
    features: Sequence[str] | None = None  # All others stay as written. The default is all but those in `text`.
    text: Sequence[str] = ()
    numeric: Sequence[str] | None = None  # If given, these must be numbers or bounds, and no others are.
    measured: Sequence[str] = ()  # These must be numbers or bounds, whatever the others are.
    categories: Sequence[str] = ()  # In these, a cell such as <40 is a name, and no bound.
    missing: Sequence[str] = ()  # Further spellings of a missing cell. One that matches nothing is reported.
    remembered: Sequence[str] = ()  # More of them, for the features alone, which this file need not use.
    corner: str = ""  # The name of a first column that has none.
    row_names: bool = False  # Whether to keep identifiers that have no name.

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.expected, *(self.features or ())]))

    def spellings(self, is_feature: bool) -> list[str]:
        """A label or an identifier may well be 0 or 999, so numbers stand for missing only among the features."""
        if is_feature:
            return [*self.missing, *self.remembered]
        return [spelling for spelling in self.missing if number_in(spelling) is None]

    def features_among(self, names: Sequence[str]) -> set[str]:
        if self.features is not None:
            return set(self.features).intersection(names)
        as_written = set(map(folded, self.text))
        return {name for name in names if folded(name) not in as_written}

    def required_among(self, names: Sequence[str]) -> list[str]:
        """The columns that must be measurements."""
        required = set(map(folded, [*(self.numeric or ()), *self.measured])).difference(map(folded, self.categories))
        return [name for name in names if folded(name) in required]

    def candidates_among(self, names: Sequence[str]) -> list[str]:
        """The columns that may be measurements."""
        chosen = self.features_among(names) if self.numeric is None else set(self.required_among(names))
        return [name for name in names if name in chosen]

    def respelled(self, names: Sequence[str]) -> list[str]:
        """The file's column names, with those that are asked for in the spelling asked for."""
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise ValueError(f"more than one column is called {listing(repeated)}. Give each its own name.")
        positions = locate(self.names, names, key=folded)
        spelling = {names[at]: name for name, at in zip(self.names, positions, strict=True) if at >= 0}
        spelling |= {name: name for name in self.names}
        names = [spelling.get(name, name) for name in names]
        present = set(names)
        if absent := [name for name in self.expected if name not in present]:
            raise ValueError(f"it has no column {listing(absent)}. Its columns are {listing(names, 12)}.")
        return names
