"""The commands' options."""

import argparse
import re
from fractions import Fraction
from pathlib import Path
from typing import Any, NoReturn

_COVARIANCES = ("tied", "pooled", "diag", "spherical")
# Each name is a public family and its settings.
FAMILIES: dict[str, tuple[str, dict[str, Any]]] = {
    "gaussian": ("Gaussian", {}),
    **{f"gaussian-{kind}": ("Gaussian", {"covariance": kind}) for kind in _COVARIANCES},
    "student-t": ("StudentT", {}),
    "mixture": ("Mixture", {}),
    "categorical": ("Categorical", {}),
    "counts": ("Counts", {}),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"bayesdecide: error: {message}. See `{self.prog} --help`.\n")


def parser() -> argparse.ArgumentParser:
    top = _Parser(prog="bayesdecide", description='Bayesian classification, with a "don\'t know" option.')
    commands = top.add_subparsers(dest="command", required=True)

    fit = commands.add_parser("fit", help="train a classifier on a labelled table and save it")
    fit.add_argument("train", type=Path, metavar="TRAIN", help="a CSV, TSV, Excel or Parquet file")
    fit.add_argument("--target", required=True, metavar="COLUMN", help="the column with the classes")
    fit.add_argument("--model", required=True, type=Path, metavar="MODEL.nc", help="the model file to write")
    fit.add_argument("--report", type=Path, metavar="PAGE.html", help="also write the report")
    fit.add_argument("--id", metavar="COLUMN", help="the column that identifies the cases")
    fit.add_argument("--groups", metavar="COLUMN", help="the patient or site, for rows that belong together")
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "metavar": "COLUMN"}
    fit.add_argument("--columns", **several, help="use only these columns as features")
    fit.add_argument("--ignore", **several, help="columns to leave out")
    fit.add_argument("--categorical", **several, help="columns whose numbers are categories")
    fit.add_argument(
        "--unlabelled",
        nargs="*",
        action="extend",
        metavar="LABEL",
        help="labels that mean unknown; also allows most labels to be blank",
    )
    fit.add_argument("--keep-labels", action="store_true", help="labels that look alike are different classes")
    fit.add_argument("--include-data", action="store_true", help="keep the training rows in the model file")
    _add_model(fit, family="auto")
    _add_rule(fit, "the rule (costs are for the report, and are not saved)")
    _add_reading(fit)

    decide = commands.add_parser("decide", help="classify new cases with a saved model")
    decide.add_argument("model", type=Path, metavar="MODEL.nc", help="a file written by fit")
    decide.add_argument("cases", type=Path, metavar="CASES", help="a CSV, TSV, Excel or Parquet file")
    decide.add_argument("--out", type=Path, metavar="FILE", help=".csv, .tsv, .xlsx or .parquet; else stdout")
    decide.add_argument("--id", metavar="COLUMN", help="copy only this column, not all that the model ignores")
    decide.add_argument(
        "--absent-as-missing", action="store_true", help="take a column that CASES lacks as not measured"
    )
    _add_rule(decide, "the rule").add_argument(
        "--min-typicality", type=float, metavar="T", help="reject a case less typical than T of every class"
    )
    _add_reading(decide)

    demo = commands.add_parser("demo", help="classify Ripley's data and write the report")
    demo.add_argument(
        "--report", type=Path, default=Path("report.html"), metavar="PAGE.html", help="default: report.html"
    )
    _add_model(demo, family="mixture")
    return top


def _add_model(command: argparse.ArgumentParser, family: str) -> None:
    group = command.add_argument_group("the model")
    group.add_argument(
        "--family",
        type=str.lower,
        choices=["auto", *FAMILIES],
        default=family,
        metavar="NAME",
        help="one of %(choices)s (default: %(default)s)",
    )
    group.add_argument("--sampler", choices=["auto", "nuts"], default="auto", help="nuts is PyMC")
    group.add_argument("--draws", type=int, default=500, metavar="N", help="per chain (default: 500)")
    group.add_argument("--chains", type=int, default=4, metavar="N", help="default: 4")
    group.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")


def _add_rule(command: argparse.ArgumentParser, title: str) -> Any:
    group = command.add_argument_group(title)
    group.add_argument(
        "--class-prior", type=_class_prior, metavar="PRIOR", help="uniform, or such as ill=0.01,well=0.99"
    )
    group.add_argument("--reject-cost", type=float, metavar="C", help='the cost of "don\'t know"; an error is 1')
    group.add_argument(
        "--loss", type=Path, metavar="FILE", help="a table of costs: true classes in rows, actions in columns"
    )
    return group


def _add_reading(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("reading the table")
    group.add_argument("--sheet", metavar="NAME", help="the worksheet, if several could be meant")
    group.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="if the file leaves it in doubt")
    group.add_argument("--encoding", default="utf-8-sig", metavar="NAME", help="default: UTF-8")
    group.add_argument(
        "--missing",
        nargs="+",
        action="extend",
        default=[],
        type=str.strip,
        metavar="TEXT",
        help="what stands for no value; a model remembers those given to fit",
    )


def _class_prior(text: str) -> str | dict[str, float]:
    if text == "uniform":
        return text
    entry = r"(.+?)=\s*(\d+/[1-9]\d*|\d*\.?\d+(?:[eE]-?\d+)?)\s*(?:,|\Z)"
    pairs = re.findall(entry, text)
    shares = {label.strip(): float(Fraction(share)) for label, share in pairs}
    if not re.fullmatch(f"(?:{entry})++", text) or len(shares) < len(pairs):
        raise argparse.ArgumentTypeError(f"write uniform, or each class once as in a=0.2,b=0.8, not {text!r}")
    return shares
