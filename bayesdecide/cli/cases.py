"""A saved model and a table of new cases, as every command that takes both reads them."""

import warnings
from argparse import Namespace
from pathlib import Path

import pandas as pd

import bayesdecide as bd

from ..inputs.files import ROW_NAME
from ..inputs.names import listing
from ..inputs.schema import Schema
from . import common, merging
from .labels import as_names


def inputs(options: Namespace) -> list[Path | None]:
    """The files that no output may replace."""
    return [options.model, options.cases, getattr(options, "loss", None), merging.file(options)]


def classifier(options: Namespace) -> "bd.BayesClassifier":
    clf = bd.load(options.model)
    return clf.merged(merging.groups(options, clf.classes_)) if options.merge else clf


def read(schema: Schema, options: Namespace, *roles: str | None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The features, and the whole table. `roles` are the columns that options name."""
    named = list(dict.fromkeys(filter(None, roles)))
    wanted = {"expected": named, "remembered": schema.missing, "row_names": True}
    if schema.named:
        measured = [column.name for column in schema.columns if column.levels is None]
        table = common.table(options.cases, options, features=schema.names, numeric=measured, **wanted)
        _check_absent(schema, table, options)
        X = table.reindex(columns=schema.names)
    else:
        table = common.table(options.cases, options, text=named, **wanted)
        X = table.drop(columns=[*named, ROW_NAME], errors="ignore")
    common.refuse_infinite(X, options.cases)
    return X, table


def owners(table: pd.DataFrame, options: Namespace) -> pd.Series:
    """The individual or the sample that --by gives each row."""
    column = as_names(table[options.by])
    common.refuse_cells(column.isna().to_frame(), options.cases, "empty")
    return column


def require_some(X: pd.DataFrame, options: Namespace) -> None:
    if not len(X):
        raise ValueError(f"{options.cases} has no cases.")


def _check_absent(schema: Schema, table: pd.DataFrame, options: Namespace) -> None:
    """An absent column may only be misspelled, so it is never taken as missing in silence."""
    if not (absent := [name for name in schema.names if name not in table]):
        return
    some_left = len(absent) < len(schema.names)
    if not (options.absent_as_missing and some_left):
        raise ValueError(
            f"Cannot read {options.cases}: it has no column {listing(absent)}. Its columns are {listing(table, 12)}."
            + (" If what is absent was not measured, add --absent-as-missing." if some_left else "")
        )
    warnings.warn(f"{options.cases} has no column {listing(absent)}, which is taken as missing.", stacklevel=1)
