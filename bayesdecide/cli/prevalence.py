"""`bayesdecide prevalence`: a model file and an unlabelled sample to the share of each class."""

import warnings
from argparse import Namespace
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

import bayesdecide as bd

from ..inputs.files import write_table
from ..inputs.intervals import tails
from ..inputs.names import listing
from . import cases, common


def run(options: Namespace) -> None:
    common.check_table_output(options.out, cases.inputs(options))
    clf = cases.classifier(options)
    X, table = cases.read(clf.model_.schema, options, options.by)
    cases.require_some(X, options)
    shares = _by_sample(clf, X, cases.owners(table, options), options) if options.by else _shares(clf, X, options)
    write_table(shares, options.out)
    if options.out:
        samples = f" in {len(shares) // len(clf.classes_):,} samples" if options.by else ""
        print(
            f"Wrote the shares of {len(clf.classes_):,} classes among {len(X):,} cases{samples} to {options.out}, "
            f"with {100 * options.ci_prob:g}% intervals."
        )


def _by_sample(clf: "bd.BayesClassifier", X: pd.DataFrame, samples: pd.Series, options: Namespace) -> pd.DataFrame:
    """A warning names the samples that it is about, unless it is about all."""
    parts, warned = {}, defaultdict[str, list[Any]](list)
    for name, rows in X.groupby(samples, sort=False, observed=True):
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            parts[name] = _shares(clf, rows, options)
        for message in dict.fromkeys(str(warning.message) for warning in caught):
            warned[message].append(name)
    for message, names in warned.items():
        where = "" if len(names) == len(parts) else f"In {options.by} {listing(names)}: "
        warnings.warn(where + message, stacklevel=1)
    names_column = pd.DataFrame({options.by: [name for name, part in parts.items() for _ in part.index]})
    return common.side_by_side(names_column, pd.concat(parts.values(), ignore_index=True))


def _shares(clf: "bd.BayesClassifier", X: pd.DataFrame, options: Namespace) -> pd.DataFrame:
    """The largest first."""
    posterior = bd.prevalence(clf, X, method=options.method).posterior
    columns: dict[str, Any] = {"label": pd.Categorical(clf.classes_, pd.Index(list(clf.classes_), tupleize_cols=False))}
    for name, prefix in (("prevalence", ""), ("unknown_share", "unknown_share_")):
        draws = posterior[name].values
        lower, upper = np.quantile(draws, tails(options.ci_prob), axis=(0, 1))
        columns |= {name: draws.mean(axis=(0, 1)), f"{prefix}lower": lower, f"{prefix}upper": upper}
    return pd.DataFrame(columns).assign(n_rows=len(X)).sort_values("prevalence", ascending=False, kind="stable")
