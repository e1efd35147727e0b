"""`bayesdecide decide`: a model file and new cases to a table of decisions."""

import warnings
from argparse import Namespace
from typing import Any

import pandas as pd

import bayesdecide as bd

from ..inputs.files import write_table
from . import cases, common


def run(options: Namespace) -> None:
    common.check_table_output(options.out, cases.inputs(options))
    clf = cases.classifier(options)
    X, table = cases.read(clf.model_.schema, options, options.id, options.by)
    copied = table[[options.id]] if options.id else table.drop(columns=X.columns, errors="ignore")
    rule = {name: getattr(options, name) for name in ("reject_cost", "class_prior", "min_typicality", "rho")}
    rule["loss"] = common.loss(options)
    if options.by:
        cases.require_some(X, options)
        owners = cases.owners(table, options)
        decisions, copied = _of_individuals(clf, X, owners, rule), _shared(copied, owners, options)
    else:
        _warn_of_skipped_rows(copied)
        decisions = _beside(clf.decide(X, **rule), clf.predict_proba(X, class_prior=options.class_prior), clf)
    write_table(common.side_by_side(copied, decisions), options.out)
    if options.out:
        what = f"individuals, from {len(X):,} rows," if options.by else "cases"
        print(f"Wrote {len(decisions):,} {what} to {options.out}; {decisions['rejected'].sum():,} were rejected.")


def _of_individuals(clf: "bd.BayesClassifier", X: pd.DataFrame, owners: pd.Series, rule: Any) -> pd.DataFrame:
    """Numbered from 0, in the order in which the file first names them."""
    by = pd.factorize(owners)[0]
    decisions = clf.decide(X, by=by, **rule)
    probabilities = clf.predictive(X, by=by, rho=rule["rho"], class_prior=rule["class_prior"])["probability"].values
    return _beside(decisions, probabilities, clf).assign(n_rows=pd.Series(by).value_counts(), **decisions.attrs)


def _beside(decisions: pd.DataFrame, probabilities: Any, clf: "bd.BayesClassifier") -> pd.DataFrame:
    return decisions.join(pd.DataFrame(probabilities, decisions.index, [f"p_{label}" for label in clf.classes_]))


def _shared(copied: pd.DataFrame, owners: pd.Series, options: Namespace) -> pd.DataFrame:
    """Each individual's name, and the columns that have one value for each."""
    others = copied.drop(columns=options.by, errors="ignore")
    individuals = others.groupby(pd.factorize(owners)[0])
    shared = [name for name in others if individuals[name].nunique().max() <= 1]
    if options.id in others and not shared:
        raise ValueError(
            f"--id {options.id!r} differs between the rows of one individual. Leave it out: --by names them."
        )
    return owners.drop_duplicates().to_frame().reset_index(drop=True).join(individuals[shared].first())


def _warn_of_skipped_rows(copied: pd.DataFrame) -> None:
    lines = copied.index
    if copied.empty and len(lines) and lines[-1] - lines[0] >= len(lines):
        message = "Empty rows are skipped, so the output does not line up with the input. Add an identifier."
        warnings.warn(message, stacklevel=1)
