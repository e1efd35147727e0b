"""How often the intervals of `Evaluation.rates` and its kin cover, where the true rates are known.

    python benchmarks/rates.py [REPEATS]

Cases are N(gap, 1) and controls N(0, 1). Part of that variance is shared within a patient or a site. A second
classifier sees the same measurement with noise added.
"""

import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special, stats

import bayesdecide as bd
from bayesdecide.analysis.clinical import RATES
from bayesdecide.analysis.rates import Weighting
from bayesdecide.analysis.rule import Rule
from bayesdecide.analysis.scores import Comparison, Evaluation

NOISE, LEVEL = 0.5, 0.89


class Study(NamedTuple):
    units: int
    rows: int = 1  # In each unit.
    gap: float = 2.0
    shared: float = 0.0  # The share of the variance.
    mixed: bool = False  # Whether a unit has rows of both classes.
    sampled: float = 0.5  # The share of cases among the rows,
    stated: float | None = None  # and in the population, if that differs.


STUDIES = {
    "200 rows": Study(200, sampled=0.3),
    "40 rows": Study(40),
    "100 rows, AUC 0.98": Study(100, gap=3.0),
    "200 rows, read at 1%": Study(200, stated=0.01),
    "60 patients of 6 visits": Study(60, 6, shared=0.7),
    "the same, read at 1%": Study(60, 6, shared=0.7, stated=0.01),
    "12 sites of 40 rows": Study(12, 40, shared=0.2, mixed=True),
}


def true_rates(gap, prevalence):
    """Of the rule that calls a case where its probability exceeds the prevalence."""
    right = stats.norm.cdf(gap / 2)
    true, false = prevalence * right, (1 - prevalence) * (1 - right)
    npv = (1 - prevalence) * right / (1 - true - false)
    values = right, right, true / (true + false), npv, right / (1 - right), 1 / right - 1, stats.norm.cdf(gap / 2**0.5)
    return pd.Series(values, RATES), true - false * prevalence / (1 - prevalence), (1 - right)


def coverage(study, repeats, rng):
    prevalence, units = study.stated or study.sampled, np.arange(study.units).repeat(study.rows)
    rule = Rule.of(np.arange(2), [[0, prevalence], [1 - prevalence, 0]])
    gaps = {"clean": study.gap, "noisy": study.gap / np.hypot(1, NOISE)}
    (rates, benefit, error), (noisy_rates, *_) = (true_rates(gap, prevalence) for gap in gaps.values())
    lines = []
    for _ in range(repeats):
        y = (rng.random(len(units)) < study.sampled).astype(int)
        y = y if study.mixed else y[:: study.rows][units]
        x = study.gap * y + rng.normal(0, study.shared**0.5, study.units)[units]
        x += rng.normal(0, (1 - study.shared) ** 0.5, len(y))
        seen = {"clean": x, "noisy": (x + rng.normal(0, NOISE, len(y))) / np.hypot(1, NOISE)}
        weighting = Weighting(np.ones(len(y)), units, 0 * y)
        if study.stated:
            weighting = Weighting((np.array([1 - prevalence, prevalence]) / np.bincount(y))[y], units, y)
        found = {}
        for name, gap in gaps.items():
            p = special.expit(gap * (seen[name] - gap / 2) + special.logit(prevalence))
            table = pd.DataFrame({0: 1 - p, 1: p})
            found[name] = Evaluation("", table, LEVEL, y, weighting, rule, np.zeros(len(y), bool), False)
        clean, differences = found["clean"], Comparison(found).rate_differences("clean", "noisy").loc[1]
        curve = clean._one_class(1).net_benefit().set_index("threshold").loc[prevalence]
        lower, upper = clean.interval("risk")
        lines.append(
            {name: covers(clean.rates.loc[1], name, rates[name]) for name in RATES}
            | {"net benefit": curve["lower"] <= benefit <= curve["upper"]}
            | {"risk": lower <= 2 * prevalence * (1 - prevalence) * error <= upper}
            | {f"{name} difference": covers(differences, name, rates[name] - noisy_rates[name]) for name in RATES}
        )
    return pd.DataFrame(lines).mean()


def cross_validated_coverage(repeats, rng):
    """Of the fitted classifier's true rates, by the intervals from 5 folds of its 120 training rows."""
    shift, y, y_new = np.array([1.2, 0.8, 0, 0]), np.arange(120) % 2, np.arange(20_000) % 2
    X_new, lines = rng.normal(shift * y_new[:, None]), []
    for _ in range(repeats):
        clf = bd.BayesClassifier(bd.Gaussian(), draws=10).fit(rng.normal(shift * y[:, None]), y)
        measured, truth = bd.evaluate(clf).rates.loc[1], bd.evaluate(clf, X_new, y_new).rates.loc[1]
        lines.append({name: covers(measured, name, truth[name]) for name in RATES})
    return pd.DataFrame(lines).mean()


def covers(line, name, truth):
    """NaN where no interval is given."""
    lower, upper = line[f"{name}_lower"], line[f"{name}_upper"]
    return np.nan if np.isnan(lower) else float(lower <= truth <= upper)


if __name__ == "__main__":
    repeats, rng = int(sys.argv[1]) if len(sys.argv) > 1 else 400, np.random.default_rng(0)
    table = pd.DataFrame({name: coverage(study, repeats, rng) for name, study in STUDIES.items()})
    table["cross-validated"] = cross_validated_coverage(repeats, np.random.default_rng(0))
    print(table.to_string(na_rep="", float_format="{:.0%}".format))
