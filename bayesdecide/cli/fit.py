"""`bayesdecide fit`: a labelled table to a model file, and perhaps the report."""

import re
import warnings
from argparse import Namespace

import pandas as pd

import bayesdecide as bd

from ..inputs.files.numbers import MISSING
from ..inputs.labels import encode_labels, loss_table
from ..inputs.names import listing
from . import common


def run(options: Namespace) -> None:
    common.check_outputs([options.model, options.report], [options.train, options.loss])
    if not options.report and (options.loss or options.reject_cost is not None):
        warnings.warn("Costs are not saved in the model. Give them to `decide`.", stacklevel=1)
    roles = dict.fromkeys(options.ignore, "ignored") | {options.id: "the identifier"}
    roles |= {options.groups: "the groups", options.target: "the target"}
    roles.pop(None, None)
    table = common.table(options.train, options, expected=[*roles, *options.categorical], text=list(roles))
    X = table.drop(columns=list(roles))
    if X.empty:
        raise ValueError(f"{options.train} has no {'feature columns left' if len(X) else 'rows'} to learn from.")
    common.refuse_infinite(X, options.train)
    required = [name for name in (options.target, options.groups) if name]
    _refuse_measurement(table[options.target])
    common.refuse_cells(table[required].isna(), options.train, "empty")
    y = _labels(table[options.target])
    if (loss := common.loss(options)) is not None:
        loss_table(loss, encode_labels(y, len(y))[0])  # Refuses a bad table before the long part.

    clf = common.classifier(options, class_prior=options.class_prior, categorical=options.categorical or None)
    clf.fit(X, y, groups=table[options.groups] if options.groups else None)
    clf.save(options.model, include_data=options.include_data)
    print(clf.describe())
    print(f"Not features: {', '.join(f'{name} ({role})' for name, role in roles.items())}.")
    print(f"Saved the model in {options.model}.")
    if options.report:
        bd.report(clf, options.report, loss=loss, reject_cost=options.reject_cost)
        print(f"Wrote the report to {options.report}.")


def _refuse_measurement(column: pd.Series) -> None:
    """Labels are read as text, so the library would make a class of every number."""
    if (count := column.nunique()) > max(20, len(column) / 2):
        raise ValueError(
            f"The target {column.name!r} has {count:,} different values in {len(column):,} rows, so it "
            "looks like a measurement or an identifier. Choose a column that holds classes."
        )


def _labels(column: pd.Series) -> pd.Series:
    """The labels as written, but as integers where that loses nothing, so that 2 sorts before 10."""
    labels = column.unique().tolist()
    if markers := sorted(MISSING.intersection(labels)):
        message = f"The label {listing(markers)} is taken as a class. If it means unknown, delete those rows."
        warnings.warn(message, stacklevel=1)
    whole = all(isinstance(label, str) and re.fullmatch(r"0|-?[1-9][0-9]{0,17}", label) for label in labels)
    return column.astype(int) if whole else column
