"""The groups of classes that --merge gives: written out, or as two columns of a table."""

import warnings
from argparse import Namespace
from collections import defaultdict
from pathlib import Path
from typing import Any

import pandas as pd

from ..inputs.files import read_table
from ..inputs.names import folded, listing, locate, plain
from .labels import as_names

type Groups = dict[Any, list[Any]]

_FORMS = "Give --merge a FILE, a FILE and its COLUMN of groups, or groups as in north=a,b south=c,d."


def file(options: Namespace) -> Path | None:
    """The file that --merge names, if any."""
    if options.merge and (path := Path(options.merge[0]).expanduser()).is_file():
        return path
    return None


def training_column(options: Namespace) -> str | None:
    """The column of groups in the table that `fit` reads. As a feature it would give the classes away."""
    if (path := file(options)) is None:
        return options.merge[0] if len(options.merge) == 1 and "=" not in options.merge[0] else None
    if not path.samefile(options.train.expanduser()):
        return None
    if len(options.merge) != 2:
        raise ValueError(f"Say which column of {path} holds the groups: --merge COLUMN.")
    return options.merge[1]


def groups(options: Namespace, classes: Any) -> Groups:
    if (path := file(options)) is None:
        return _written_out(options.merge)
    if len(options.merge) > 2:
        raise ValueError(_FORMS)
    table = read_table(path, encoding=options.encoding, numeric=(), expected=options.merge[1:])
    return _from_table(table, path, [plain(label) for label in classes], *options.merge[1:])


def from_columns(labels: pd.Series, names: pd.Series, path: Path) -> Groups:
    """A class whose group is never given stays a class."""
    pairs = pd.DataFrame({"label": labels, "name": as_names(names)}).dropna().drop_duplicates()
    if len(clashes := pairs[pairs["label"].duplicated(keep=False)]):
        label = plain(clashes["label"].iloc[0])
        own = clashes.loc[clashes["label"] == label, "name"].iloc[:2]
        places = " and in ".join(f"{plain(name)!r} ({own.index.name} {line})" for line, name in own.items())
        raise ValueError(f"{path}: column {names.name!r} puts the class {label!r} in {places}. Give it one group.")
    if pairs.empty:
        raise ValueError(f"{path}: column {names.name!r} gives no class a group.")
    return {name: members.tolist() for name, members in pairs.groupby("name", observed=True)["label"]}


def _written_out(entries: list[str]) -> Groups:
    found = defaultdict[str, list[str]](list)
    for entry in entries:
        name, stated, members = entry.partition("=")
        if not stated:
            raise ValueError(f"There is no file {entry!r}. {_FORMS}")
        found[name.strip()] += [label.strip() for label in members.split(",") if label.strip()]
    return dict(found)


def _from_table(table: pd.DataFrame, path: Path, classes: list[Any], column: str | None = None) -> Groups:
    """The classes are in the column that has most of them."""
    matched = {name: _as_classes(table[name], classes) for name in table if name != column}
    source = max(matched, key=lambda name: matched[name].nunique(), default=None)
    if source is None or matched[source].isna().all():
        raise ValueError(f"{path} has no column of the classes, {listing(classes)}, beside a column of their groups.")
    labels = matched[source]
    if folded(source) in {folded(label) for label in set(classes).difference(labels.dropna())}:
        raise ValueError(f"{path} starts with the class {source!r}. Add a header, such as class,group.")
    column = column or _column_of_groups(table.drop(columns=source), labels, path)
    found = from_columns(labels, table[column], path)
    if strangers := table[source][labels.isna()].dropna().unique().tolist():
        warnings.warn(f"{path} has {listing(strangers)}, which is no class of the model.", stacklevel=1)
    grouped = {label for members in found.values() for label in members}
    if alone := [label for label in classes if label not in grouped]:
        warnings.warn(f"{path} gives no group for {listing(alone)}, which stays a class.", stacklevel=1)
    return found


def _as_classes(column: pd.Series, classes: list[Any]) -> pd.Series:
    """Missing where a cell is no class."""
    codes, distinct = pd.factorize(column)
    found = [None if at < 0 else classes[at] for at in locate(map(plain, distinct), classes)]
    return pd.Series([*found, None], dtype=object).take(codes).set_axis(column.index)


def _column_of_groups(others: pd.DataFrame, labels: pd.Series, path: Path) -> str:
    """The only other column, or else the only one that divides the classes into groups."""
    names = others.columns.tolist()
    if len(names) > 1:
        is_fixed = others.groupby(labels).nunique().max() <= 1
        names = [name for name in names if is_fixed[name] and others[name].nunique() > 1]
    if len(names) != 1:
        which = f"It could be {listing(names)}" if names else "No column has one value for each class"
        raise ValueError(f"Say which column of {path} holds the groups: --merge {path} COLUMN. {which}.")
    return names[0]
