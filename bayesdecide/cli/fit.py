"""`bayesdecide fit`: a labelled table to a model file, and perhaps the report."""

import warnings
from argparse import Namespace
from dataclasses import replace

import numpy as np
import pandas as pd

import bayesdecide as bd

from ..inputs.labels import encode_labels, loss_table
from ..inputs.names import folded, listing
from ..models.grouping import Grouping
from . import common, merging
from .labels import in_one_spelling, read_labels
from .ordinal import ordered


def run(options: Namespace) -> None:
    common.check_outputs([options.model, options.report], [options.train, options.loss, merging.file(options)])
    if not options.report and (options.loss or options.reject_cost is not None):
        warnings.warn("Costs are not saved in the model. Give them to `decide`.", stacklevel=1)
    roles = dict.fromkeys(options.ignore, "ignored") | {options.id: "the identifier"}
    roles |= {merging.training_column(options): "the merged classes"}
    roles |= {options.groups: "the groups", options.target: "the target"}
    roles.pop(None, None)
    table = _table(options, roles)
    X = _features(table, options, roles)
    labels = read_labels(table[options.target], options.unlabelled, options.candidates, options.keep_labels)
    if options.groups:
        common.refuse_cells(table.loc[labels.certain.notna(), [options.groups]].isna(), options.train, "empty")
    merged, loss = _merged(table, labels.certain, options), common.loss(options)
    if merged or loss is not None:  # Refuses bad groups or a bad table before the long part.
        classes = _classes(labels.certain)
        loss_table(loss, Grouping.read(merged, classes).names if merged else classes)

    clf = common.classifier(
        options,
        class_prior=None if merged else options.class_prior,
        categorical=options.categorical or None,
        detection_limits=dict(options.detection_limit) or None,
    )
    clf.fit(X, labels.y, groups=table[options.groups] if options.groups else None)
    clf.model_ = replace(clf.model_, schema=replace(clf.model_.schema, missing=tuple(options.missing)))
    if merged:
        clf = clf.merged(merged, class_prior=options.class_prior)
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
    ordinal, measured = ([name for name, _ in given] for given in (options.ordinal, options.detection_limit))
    kinds = {"--categorical": options.categorical, "--ordinal": ordinal, "--detection-limit": measured}
    _refuse_conflicts(kinds, roles, options)
    return common.table(
        options.train,
        options,
        expected=[*roles, *options.columns, *options.categorical, *ordinal, *measured],
        text=list(roles),
        features=options.columns or None,
        measured=measured,
        categories=[*options.categorical, *ordinal],
    )


def _refuse_conflicts(kinds: dict[str, list[str]], roles: dict[str, str], options: Namespace) -> None:
    """--categorical wins over a detection limit, as it does over bounds."""
    for option in ("--ordinal", "--detection-limit"):
        names = list(map(folded, kinds[option]))
        for name, key in zip(kinds[option], names, strict=True):
            if key in map(folded, roles) or (options.columns and key not in map(folded, options.columns)):
                raise ValueError(f"{option} names {name!r}, which another option says is not a feature. Use one.")
            if names.count(key) > 1:
                raise ValueError(f"{option} names {name!r} more than once.")
    for option in ("--categorical", "--detection-limit"):
        if both := [name for name in kinds["--ordinal"] if folded(name) in map(folded, kinds[option])]:
            raise ValueError(f"Both --ordinal and {option} name {listing(both)}. Use one.")


def _merged(table: pd.DataFrame, labels: pd.Series, options: Namespace) -> merging.Groups:
    if column := merging.training_column(options):
        return merging.from_columns(labels, table[column], options.train)
    return merging.groups(options, _classes(labels)) if options.merge else {}


def _classes(labels: pd.Series) -> np.ndarray:
    return encode_labels(labels.dropna(), labels.count())[0]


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
    columns = {name: in_one_spelling(column) for name, column in X.items()}
    orders = {folded(name): levels for name, levels in options.ordinal}
    for name, column in columns.items():
        if folded(name) in orders:
            columns[name] = ordered(column, orders[folded(name)], options.train)
    return pd.DataFrame(columns)
