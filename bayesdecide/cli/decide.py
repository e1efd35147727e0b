"""`bayesdecide decide`: a model file and new cases to a table of decisions."""

import warnings
from argparse import Namespace

import pandas as pd

import bayesdecide as bd

from ..inputs.files import ROW_NAME, require_table_path, write_table
from ..inputs.names import free_name, listing
from ..inputs.schema import Schema
from . import common


def run(options: Namespace) -> None:
    common.check_outputs([options.out], [options.model, options.cases, options.loss])
    if options.out:
        require_table_path(options.out)
    clf = bd.load(options.model)
    X, copied = _cases(clf.model_.schema, options)
    common.refuse_infinite(X, options.cases)
    decisions = clf.decide(
        X,
        reject_cost=options.reject_cost,
        loss=common.loss(options),
        class_prior=options.class_prior,
        min_typicality=options.min_typicality,
    )
    probabilities = clf.predict_proba(X, class_prior=options.class_prior)
    decisions = decisions.join(pd.DataFrame(probabilities, X.index, [f"p_{label}" for label in clf.classes_]))
    copied = copied.rename(columns=lambda name: free_name(name, {*decisions, *copied}) if name in decisions else name)
    write_table(copied.join(decisions), options.out)
    if options.out:
        print(f"Wrote {len(X):,} cases to {options.out}; {decisions['rejected'].sum():,} were rejected.")


def _cases(schema: Schema, options: Namespace) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The features, and the columns to copy to the output, among which is the identifier."""
    identifier = [options.id] if options.id else []
    wanted = {"expected": identifier, "remembered": schema.missing, "row_names": True}
    if schema.named:
        measured = [column.name for column in schema.columns if column.levels is None]
        table = common.table(options.cases, options, features=schema.names, numeric=measured, **wanted)
        _check_absent(schema, table, options)
        X, others = table.reindex(columns=schema.names), table.drop(columns=schema.names, errors="ignore")
    else:
        table = common.table(options.cases, options, text=identifier, **wanted)
        others = table.filter([ROW_NAME])
        X = table.drop(columns=[*identifier, *others])
    copied = table[identifier] if identifier else others
    if copied.empty and len(X) and X.index[-1] - X.index[0] >= len(X):
        message = "Empty rows are skipped, so the output does not line up with the input. Add an identifier."
        warnings.warn(message, stacklevel=1)
    return X, copied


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
