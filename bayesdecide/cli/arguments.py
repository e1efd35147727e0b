"""The commands' options."""

import argparse
import math
import re
from fractions import Fraction
from pathlib import Path
from typing import Any, NoReturn

from ..inputs.missing import number_in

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
METHODS = ("auto", "held_out", "calibrated", "model")  # Of `prevalence`, which is too slow to import for --help.
_GROUPS = "a FILE of classes and their groups, a FILE and its COLUMN of groups, or as in north=a,b south=c,d"
_TABLE_OUT = ".csv, .tsv, .xlsx or .parquet; else stdout"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"bayesdecide: error: {message}. See `{self.prog} --help`.\n")


def parser() -> argparse.ArgumentParser:
    top = _Parser(prog="bayesdecide", description='Bayesian classification, with a "don\'t know" option.')
    commands = top.add_subparsers(dest="command", required=True)
    _fit(commands.add_parser("fit", help="train a classifier on a labelled table and save it"))
    _decide(commands.add_parser("decide", help="classify new cases with a saved model"))
    _explain(commands.add_parser("explain", help="write a page on each case: the decision and its reasons"))
    _prevalence(commands.add_parser("prevalence", help="estimate the share of each class among new cases"))
    _demo(commands.add_parser("demo", help="classify Ripley's data and write the report"))
    return top


def _fit(fit: argparse.ArgumentParser) -> None:
    fit.add_argument("train", type=Path, metavar="TRAIN", help="a CSV, TSV, Excel or Parquet file")
    fit.add_argument("--target", required=True, metavar="COLUMN", help="the column with the classes")
    fit.add_argument("--model", required=True, type=Path, metavar="MODEL.nc", help="the model file to write")
    fit.add_argument("--report", type=Path, metavar="PAGE.html", help="also write the report")
    fit.add_argument("--id", metavar="COLUMN", help="the column that identifies the cases")
    fit.add_argument("--groups", metavar="COLUMN", help="the patient or site, for rows that belong together")
    fit.add_argument("--columns", **_several("COLUMN"), help="use only these columns as features")
    fit.add_argument("--ignore", **_several("COLUMN"), help="columns to leave out")
    fit.add_argument("--categorical", **_several("COLUMN"), help="columns whose numbers are categories")
    fit.add_argument(
        "--ordinal",
        **_several("COLUMN[=LEVELS]"),
        type=_ordinal,
        help="ordered categories: a column of numbers, or one of words as in pain=low,mid,high",
    )
    fit.add_argument(
        "--detection-limit",
        **_several("COLUMN=LIMIT"),
        type=_column_and_number,
        help="ND, <LOD and values at or under LIMIT lie below it",
    )
    fit.add_argument(
        "--unlabelled",
        nargs="*",
        action="extend",
        metavar="LABEL",
        help="labels that mean unknown; also allows most labels to be blank",
    )
    fit.add_argument(
        "--candidates", **_several("SEPARATOR"), help="what joins the classes that a row may be of, such as '|' or or"
    )
    fit.add_argument("--keep-labels", action="store_true", help="labels that look alike are different classes")
    fit.add_argument("--merge", **_several("GROUPS"), help=f"answer in groups of classes: a COLUMN of TRAIN, {_GROUPS}")
    fit.add_argument("--include-data", action="store_true", help="keep the training rows in the model file")
    _add_model(fit, family="auto")
    _add_rule(fit, "the rule (costs are for the report, and are not saved)")
    _add_reading(fit)


def _decide(decide: argparse.ArgumentParser) -> None:
    _add_cases(decide)
    decide.add_argument("--out", type=Path, metavar="FILE", help=_TABLE_OUT)
    decide.add_argument("--id", metavar="COLUMN", help="copy only this column, not all that the model ignores")
    decide.add_argument("--by", metavar="COLUMN", help="one decision for each individual, from all its rows")
    decide.add_argument(
        "--rho", type=float, metavar="R", help="the correlation of an individual's rows (default: the model's)"
    )
    _add_least_typicality(_add_rule(decide, "the rule"))
    _add_reading(decide)


def _explain(explain: argparse.ArgumentParser) -> None:
    _add_cases(explain)
    explain.add_argument(
        "--out",
        type=Path,
        default=Path("case-reports"),
        metavar="PATH",
        help="a folder (default: %(default)s), or PAGE.html for one case",
    )
    explain.add_argument("--id", metavar="COLUMN", help="the column that names the cases; else they count from 1")
    explain.add_argument("--case", **_several("NAME"), help="explain only these")
    explain.add_argument("--limit", type=_count, default=20, metavar="N", help="the most pages to write (default: 20)")
    explain.add_argument(
        "--cost", **_several("COLUMN=COST"), type=_column_and_number, help="the cost of taking a measurement"
    )
    explain.add_argument("--include-data", action="store_true", help="draw the training rows, if the model has them")
    _add_interval(explain)
    _add_least_typicality(_add_rule(explain, "the rule"))
    _add_reading(explain)


def _prevalence(prevalence: argparse.ArgumentParser) -> None:
    _add_cases(prevalence)
    prevalence.add_argument("--out", type=Path, metavar="FILE", help=_TABLE_OUT)
    prevalence.add_argument("--by", metavar="COLUMN", help="estimate each sample, such as a site or a year, separately")
    prevalence.add_argument("--method", choices=METHODS, default="auto", help="as in bayesdecide.prevalence")
    _add_interval(prevalence)
    _add_reading(prevalence)


def _demo(demo: argparse.ArgumentParser) -> None:
    demo.add_argument(
        "--report", type=Path, default=Path("report.html"), metavar="PAGE.html", help="default: report.html"
    )
    _add_model(demo, family="mixture")


def _several(metavar: str) -> dict[str, Any]:
    return {"nargs": "+", "action": "extend", "default": [], "metavar": metavar}


def _add_cases(command: argparse.ArgumentParser) -> None:
    command.add_argument("model", type=Path, metavar="MODEL.nc", help="a file written by fit")
    command.add_argument("cases", type=Path, metavar="CASES", help="a CSV, TSV, Excel or Parquet file")
    command.add_argument(
        "--absent-as-missing", action="store_true", help="take a column that CASES lacks as not measured"
    )
    command.add_argument("--merge", **_several("GROUPS"), help=f"answer in groups of classes: {_GROUPS}")


def _add_interval(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--ci-prob", type=_probability, default=0.89, metavar="P", help="of each interval (default: 0.89)"
    )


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


def _add_least_typicality(group: Any) -> None:
    group.add_argument(
        "--min-typicality",
        type=float,
        metavar="T",
        help="reject a case less typical than T of every class; 0 stops --reject-cost from rejecting any as atypical",
    )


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


def _ordinal(text: str) -> tuple[str, list[str] | None]:
    column, stated, order = text.partition("=")
    levels = [level.strip() for level in order.split(",")]
    if stated and not (all(levels) and len(set(levels)) == len(levels) > 1):
        raise argparse.ArgumentTypeError(f"write each level once, in order, as in pain=low,mid,high, not {text!r}")
    return column.strip(), levels if stated else None


def _column_and_number(text: str) -> tuple[str, float]:
    column, _, written = text.rpartition("=")
    number = number_in(written)
    if not column.strip() or number is None or not math.isfinite(number):
        raise argparse.ArgumentTypeError(f"write a column and a number, as in lead=0.05, not {text!r}")
    return column.strip(), number


def _probability(text: str) -> float:
    if not 0 < (number := number_in(text) or 0) < 1:
        raise argparse.ArgumentTypeError(f"write a number between 0 and 1, such as 0.95, not {text!r}")
    return number


def _count(text: str) -> int:
    if not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError(f"write a whole number of 1 or more, not {text!r}")
    return int(text)
