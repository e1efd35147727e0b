"""`bayesdecide fit`: a labelled table to a model file, and perhaps the report."""

import warnings
from argparse import Namespace
from dataclasses import replace

import pandas as pd

import bayesdecide as bd

from ..inputs.labels import encode_labels, loss_table
from ..inputs.names import folded, listing
from . import common
from .labels import in_one_spelling, read_labels


def run(options: Namespace) -> None:
    common.check_outputs([options.model, options.report], [options.train, options.loss])
    if not options.report and (options.loss or options.reject_cost is not None):
        warnings.warn("Costs are not saved in the model. Give them to `decide`.", stacklevel=1)
    roles = dict.fromkeys(options.ignore, "ignored") | {options.id: "the identifier"}
    roles |= {options.groups: "the groups", options.target: "the target"}
    roles.pop(None, None)
    table = _table(options, roles)
    X = _features(table, options, roles)
    y = read_labels(table[options.target], options.unlabelled, options.keep_labels)
    if options.groups:
        common.refuse_cells(table.loc[y.notna(), [options.groups]].isna(), options.train, "empty")
    if (loss := common.loss(options)) is not None:
        loss_table(loss, encode_labels(y.dropna(), y.count())[0])  # Refuses a bad table before the long part.

    clf = common.classifier(options, class_prior=options.class_prior, categorical=options.categorical or None)
    clf.fit(X, y, groups=table[options.groups] if options.groups else None)
    clf.model_ = replace(clf.model_, schema=replace(clf.model_.schema, missing=tuple(options.missing)))
    clf.save(options.model, include_data=options.include_data)
    print(clf.describe())
    print(f"Not features: {', '.join(f'{name} ({role})' for name, role in roles.items())}.")
    if others := [name for name in table if name not in X and name not in roles]:
        print(f"Not in --columns: {listing(others, 12)}.")
    print(f"Saved the model in {options.model}.")
    if options.report:
        bd.report(clf, options.report, loss=loss, reject_cost=options.reject_cost)
        print(f"Wrote the report to {options.report}.")


def _table(options: Namespace, roles: dict[str, str]) -> pd.DataFrame:
    expected = [*roles, *options.columns, *options.categorical]
    features = options.columns or None
    return common.table(options.train, options, expected=expected, text=list(roles), features=features)


def _features(table: pd.DataFrame, options: Namespace, roles: dict[str, str]) -> pd.DataFrame:
    if taken := [name for name in options.columns if folded(name) in map(folded, roles)]:
        raise ValueError(f"--columns names {listing(taken)}, which another option says is not a feature. Use one.")
    X = table[list(dict.fromkeys(options.columns))] if options.columns else table.drop(columns=list(roles))
    if X.empty:
        raise ValueError(f"{options.train} has no {'feature columns left' if len(X) else 'rows'} to learn from.")
    if empty := X.columns[X.isna().all()].tolist():
        message = f"Column {listing(empty)} is empty, so nothing is learned from it. Leave it out (--ignore)."
        warnings.warn(message, stacklevel=1)
    common.refuse_infinite(X, options.train)
    return pd.DataFrame({name: in_one_spelling(column) for name, column in X.items()})
