"""A file's target column as labels, where a slip of the pen must not become a class."""

import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from ..inputs.files.formatting import cell_text
from ..inputs.missing import MISSING, is_spelled
from ..inputs.names import bare, listing, meaning, twins

_OUTER_SPACE = re.compile(r"^[\s\u200b\ufeff]+|[\s\u200b\ufeff]+$")
# The vowels hid and hId are two classes. A spelling is a slip only if another is this many times as common.
_SLIP_RATIO = 5
_FEW_CLASSES = 20  # Up to so many labels are classes, however few rows each has.
_USUAL_SEPARATORS = ("|", "or", "/")


class Labels(NamedTuple):
    certain: pd.Series  # As written, and missing where the class is not known.
    candidates: pd.Series  # A set of labels, for only the rows that have several.

    @property
    def y(self) -> pd.Series:
        if self.candidates.empty:
            return self.certain
        return self.certain.astype(object).mask(self.certain.index.isin(self.candidates.index), self.candidates)


def read_labels(
    column: pd.Series, unlabelled: Sequence[str] | None, separators: Sequence[str], keep_alike: bool
) -> Labels:
    """The arguments are --unlabelled, --candidates and --keep-labels."""
    if pd.api.types.infer_dtype(column) == "bytes":
        column = column.map(lambda label: cell_text(label, column.name), na_action="ignore")
    labels = in_one_spelling(column)
    if unlabelled is None:
        _refuse_mostly_blank(labels)
    else:
        labels = _without(labels, unlabelled)
    candidates = _candidates(labels, separators)
    if len(candidates):
        labels = labels.astype(object).mask(labels.index.isin(candidates.index))
    counts = labels.value_counts().loc[lambda count: count > 0].to_dict()
    _refuse_measurement(column.name, counts)
    if not keep_alike:
        _refuse_doubtful(labels, counts)
        _warn_of_joined_labels(counts)
    if markers := sorted({*MISSING, "?"}.intersection(counts)):
        message = f"The label {listing(markers)} is taken as a class. If it means unknown, say so (--unlabelled)."
        warnings.warn(message, stacklevel=1)
    # As integers where that loses nothing, so that 2 sorts before 10.
    if all(isinstance(label, str) and re.fullmatch(r"0|-?[1-9][0-9]{0,17}", label) for label in counts):
        labels = labels.astype("string").astype("Int64")
    return Labels(labels, candidates)


def in_one_spelling(column: pd.Series) -> pd.Series:
    """Outer spaces and Unicode forms cannot be seen, so they make no difference of class or category."""
    if column.dtype.kind != "O":
        return column
    forms = defaultdict(list)
    for label in column.value_counts().index:  # The commonest first.
        if isinstance(label, str):
            text = _OUTER_SPACE.sub("", label)
            forms[unicodedata.normalize("NFKC", text)].append((label, text))
    spelling: dict[Any, str | None] = {}
    for alike in forms.values():
        text = alike[0][1] if len(alike) == 1 else unicodedata.normalize("NFC", alike[0][1])
        spelling |= {label: text or None for label, _ in alike}
    if all(label == text for label, text in spelling.items()):
        return column
    return column.astype(object).map(lambda label: spelling.get(label, label), na_action="ignore")


def as_names(column: pd.Series) -> pd.Series:
    """Of groups, individuals or samples, where a slip of the pen makes two of one."""
    names = in_one_spelling(column)
    if alike := twins(names.dropna().unique()):
        warnings.warn(
            f"Column {column.name!r} has names that differ only in case, spaces or punctuation: {listing(alike)}. "
            "They are kept apart; if they mean the same, spell them the same.",
            stacklevel=1,
        )
    return names


def _refuse_mostly_blank(labels: pd.Series) -> None:
    count = labels.isna().sum()
    if 2 * count > len(labels):
        raise ValueError(
            f"The target {labels.name!r} is blank in {count:,} of {len(labels):,} rows. If a label is written only "
            "on the first row of its block, fill it down. If those rows have no known class, add --unlabelled."
        )


def _without(labels: pd.Series, unknown: Sequence[str]) -> pd.Series:
    distinct = labels.dropna().unique().tolist()
    for spelling in unknown:
        wanted = [unicodedata.normalize("NFKC", spelling.strip())]
        found = [label for label in distinct if is_spelled(unicodedata.normalize("NFKC", str(label)), wanted)]
        if found:
            labels = labels.convert_dtypes().mask(labels.isin(found))
        else:
            message = f"No label matches --unlabelled {spelling!r}. The labels are {listing(distinct, 12)}."
            warnings.warn(message, stacklevel=1)
    return labels


def _candidates(labels: pd.Series, separators: Sequence[str]) -> pd.Series:
    distinct = labels.dropna().unique().tolist() if separators else []
    sets = {label: parts for label in distinct if len(parts := _split(label, separators)) > 1}
    if separators and not sets:
        message = f"No label has --candidates {listing(separators)} in it. The labels are {listing(distinct, 12)}."
        warnings.warn(message, stacklevel=1)
    return labels[labels.isin(list(sets))].astype(object).map(sets.__getitem__)


def _split(label: Any, separators: Sequence[str]) -> frozenset[str]:
    """A word separates only between spaces, so that "or" leaves "north" whole."""
    marks = [separator.strip() or " " for separator in separators]
    pattern = "|".join(rf"\s{re.escape(mark)}\s" if mark.isalpha() else re.escape(mark) for mark in marks)
    return frozenset(filter(None, map(str.strip, re.split(pattern, str(label), flags=re.IGNORECASE))))


def _warn_of_joined_labels(counts: dict[Any, int]) -> None:
    """Only a warning, since a hybrid may be written in the same way."""
    for separator in _USUAL_SEPARATORS:
        parts = {label: _split(label, [separator]) for label in counts}
        if joined := [label for label, own in parts.items() if len(own) > 1 and own <= counts.keys()]:
            warnings.warn(
                f"The label {listing(joined)} is taken as a class of its own. If it means one class or the other, "
                f"add --candidates {separator!r}. If not, add --keep-labels.",
                stacklevel=1,
            )


def _refuse_measurement(name: Any, counts: dict[Any, int]) -> None:
    """Labels are read as text, so the library would make a class of every number."""
    n_rows = sum(counts.values())
    if len(counts) > max(_FEW_CLASSES, n_rows / 2):
        raise ValueError(
            f"The target {name!r} has {len(counts):,} different values in {n_rows:,} rows, so it "
            "looks like a measurement or an identifier. Choose a column that holds classes."
        )


def _refuse_doubtful(labels: pd.Series, counts: dict[Any, int]) -> None:
    """`counts` has the commonest label first."""
    usual: dict[Any, str] = {}
    doubtful = {}
    for label in sorted((label for label in counts if isinstance(label, str)), key=lambda label: "?" in label):
        twin = usual.setdefault(meaning(bare(label)), label)
        if twin != label and ("?" in label or counts[label] == 1 or _SLIP_RATIO * counts[label] <= counts[twin]):
            doubtful[label] = twin
    if doubtful:
        pairs = [
            f"{label!r} ({labels.index.name} {labels.index[labels.isin([label])][0]}) beside {twin!r}"
            for label, twin in list(doubtful.items())[:6]
        ]
        raise ValueError(
            f"The target {labels.name!r} has {', '.join(pairs)}. If they are one class, spell them the same. If "
            f"the class is in doubt, add --unlabelled {' '.join(map(repr, doubtful))}. If they are different "
            "classes, add --keep-labels."
        )
