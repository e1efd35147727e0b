"""`bayesdecide demo`: the whole job on Ripley's data."""

from argparse import Namespace

import arviz as az
import pandas as pd

import bayesdecide as bd

from . import common

_REJECT_COSTS = (0.05, 0.1, 0.2, 0.3, 0.4)
_TRUE_BAYES_ERROR = 0.0893  # Of the densities that Ripley drew the rows from.
_SUMMARY_ROWS = 24


def run(options: Namespace) -> None:
    common.check_outputs([options.report], [])
    X, y = bd.datasets.ripley("train")
    test = bd.datasets.ripley("test")
    print("Fitting Ripley's synthetic data. The first run also compiles the code.\n", flush=True)
    clf = common.classifier(options).fit(X, y)
    print(clf.describe())

    measured = bd.evaluate(clf, *test)
    lower, upper = measured.error_interval
    print(f"\nTest error on {measured.n:,} new rows: {measured.error:.3f} {_interval(lower, upper)}.")
    # A stack has a Bayes error for each member, and its first member is the heaviest.
    draws = bd.bayes_error(clf, measure=False)["bayes_error"].isel(member=0, missing_dims="ignore")
    limits = _interval(*draws.quantile([0.055, 0.945]).values)
    print(f"Bayes error, if the model is true: {draws.mean():.3f} {limits}. The truth is {_TRUE_BAYES_ERROR}.")

    rules = {cost: bd.evaluate(clf, *test, reject_cost=cost) for cost in _REJECT_COSTS}
    rates = pd.DataFrame(
        [(cost, rule.reject_rate, rule.accepted_error, rule.risk) for cost, rule in rules.items()],
        columns=["reject cost", "rejected", "error among accepted", "risk"],
    )
    print('\nThe test rows again, when "don\'t know" is allowed and an error costs 1:')
    print(rates.to_string(index=False, float_format="{:.3f}".format))

    print("\nArviZ's summary of the posterior:")
    print(az.summary(clf.idata_).to_string(max_rows=_SUMMARY_ROWS), flush=True)
    bd.report(clf, options.report, *test)
    print(f"\nWrote the report to {options.report}.")


def _interval(lower: float, upper: float) -> str:
    return f"(89% interval {lower:.3f} to {upper:.3f})"
