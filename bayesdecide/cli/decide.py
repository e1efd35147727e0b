"""`bayesdecide decide`: a model file and new cases to a table of decisions."""

import warnings
from argparse import Namespace

import pandas as pd

import bayesdecide as bd

from ..inputs.files import require_table_path, write_table
from ..inputs.names import listing, locate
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
    copied = copied.rename(columns=lambda name: _free(name, {*decisions, *copied}) if name in decisions else name)
    write_table(copied.join(decisions), options.out)
    if options.out:
        print(f"Wrote {len(X):,} cases to {options.out}; {decisions['rejected'].sum():,} were rejected.")


def _cases(schema: Schema, options: Namespace) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The features, and the columns to copy to the output, among which is the identifier."""
    identifier = [options.id] if options.id else []
    if schema.named:
        measured = [column.name for column in schema.columns if column.levels is None]
        table = common.table(options.cases, options, expected=[*schema.names, *identifier], numeric=measured)
        X, others = table[schema.names], table.drop(columns=schema.names)
    else:
        table = common.table(options.cases, options, expected=identifier, text=identifier)
        X, others = table.drop(columns=identifier), table[[]]
    copied = table[identifier] if identifier else others
    if copied.empty and len(X) and X.index[-1] - X.index[0] >= len(X):
        message = "Empty rows are skipped, so the output does not line up with the input. Add an identifier."
        warnings.warn(message, stacklevel=1)
    _warn_of_new_categories(schema, X)
    return X, copied


def _warn_of_new_categories(schema: Schema, X: pd.DataFrame) -> None:
    """In a spreadsheet a new category is more often a slip of the pen than a discovery."""
    for column in schema.columns:
        if column.levels is not None and column.name in X:
            values = X[column.name].dropna().unique().tolist()
            if new := [v for v, at in zip(values, locate(values, column.levels), strict=True) if at < 0]:
                message = f"Column {column.name!r} has {listing(new)}, not seen in training and taken as missing."
                warnings.warn(message, stacklevel=1)


def _free(name: str, taken: set[str]) -> str:
    return _free(f"input_{name}", taken) if name in taken else name
