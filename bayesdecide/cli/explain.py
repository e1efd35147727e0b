"""`bayesdecide explain`: a model file and new cases to a page on each."""

import re
import unicodedata
import warnings
from argparse import Namespace
from pathlib import Path

import pandas as pd

import bayesdecide as bd

from ..inputs.files import ROW_NAME
from ..inputs.files.formatting import cell_text
from ..inputs.names import listing, locate
from . import cases, common

_LONGEST_NAME = 50  # Characters, of up to 4 bytes each, where a file's name may have 255.


def run(options: Namespace) -> None:
    clf = cases.classifier(options)
    X, table = cases.read(clf.model_.schema, options, options.id)
    cases.require_some(X, options)
    names = _names(table, options.id)
    chosen = _chosen(names, options)
    rule = {name: getattr(options, name) for name in ("reject_cost", "class_prior", "min_typicality")}
    rule["loss"] = common.loss(options)
    settings = rule | {"ci_prob": options.ci_prob, "include_data": options.include_data}
    settings["costs"] = dict(options.cost) or None
    clf.decide(X.loc[chosen], **rule)  # Refuses a bad cell or rule before any page is written.
    paths = _paths(names, chosen, options.out)
    common.check_outputs(paths, cases.inputs(options))
    for line, path in zip(chosen, paths, strict=True):
        bd.case_report(clf, X.loc[[line]], path, title=f"Case {names[line]}", **settings)
        print(f"Wrote {path}.", flush=True)


def _names(table: pd.DataFrame, identifier: str | None) -> pd.Series:
    """A case with no identifier goes by its number."""
    numbers = pd.Series(range(1, len(table) + 1), table.index).astype(str)
    if (column := identifier or ROW_NAME) not in table:
        return numbers
    written = table[column].astype(object).map(lambda cell: cell_text(cell, column), na_action="ignore")
    return written.where(written.notna(), "number " + numbers)


def _chosen(names: pd.Series, options: Namespace) -> pd.Index:
    if options.case:
        distinct = names.unique().tolist()
        positions = locate([name.strip() for name in options.case], distinct)
        if unknown := [name for name, at in zip(options.case, positions, strict=True) if at < 0]:
            raise ValueError(
                f"{options.cases} has no case {listing(unknown)}. Its cases are {listing(distinct)}."
                + ("" if options.id else " To call them by a column, add --id.")
            )
        names = names[names.isin([distinct[at] for at in positions])]
    if len(names) > options.limit and not _is_page(options.out):
        warnings.warn(
            f"Only the first {options.limit:,} of the {len(names):,} cases are explained. Choose cases with --case, "
            "or raise --limit.",
            stacklevel=1,
        )
        return names.index[: options.limit]
    return names.index


def _paths(names: pd.Series, chosen: pd.Index, out: Path) -> list[Path]:
    """Whichever cases are chosen, each has the same file, and no other case has that file."""
    if _is_page(out):
        if len(chosen) > 1:
            raise ValueError(
                f"{out} holds one case, not {len(chosen):,}. Choose one with --case, or give --out a folder."
            )
        return [out]
    stems = names.map(_safe)
    shared = stems.str.casefold().duplicated(keep=False)  # Many file systems ignore the case of letters.
    out.mkdir(parents=True, exist_ok=True)
    places = {line: f".{names.index.name}-{line}" if shared[line] else "" for line in chosen}
    return [out / f"case-{stems[line]}{places[line]}.html" for line in chosen]


def _safe(name: str) -> str:
    return re.sub(r"[^\w-]+", "_", unicodedata.normalize("NFKC", name))[:_LONGEST_NAME]


def _is_page(out: Path) -> bool:
    return out.suffix.lower() in (".html", ".htm")
