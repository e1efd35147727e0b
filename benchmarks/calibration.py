"""Simulation-based calibration of every sampler, its agreement with NUTS, and the Student-t's resistance to outliers.

uv run python benchmarks/calibration.py [STUDY ...]
"""

import sys
import warnings
from pathlib import Path

import numpy as np
from sklearn import datasets
from timing import run

import bayesdecide as bd

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from families.test_nuts import compare_samplers
from prior_simulation import CASES, ranks, uniformity


def calibration():
    """1,000 tables from each prior: the least of the p-values that the true values' ranks are uniform."""
    for name, case in CASES.items():
        table = ranks(case, simulations=1000, seed=1)
        values = [p for variable in table for p in uniformity(table[variable])]
        print(f"{name:<45} least of {len(values):2}: {min(values):.4f}", flush=True)


def nuts():
    """Each of those models against NUTS. The tests take fewer, since PyMC compiles each for about a minute."""
    for name, case in CASES.items():
        compare_samplers(case)
        print(f"{name:<45} agrees", flush=True)


def outliers():
    """The share of decisions that change when 5% of the training rows are spoiled, and when they are deleted."""
    tables = {name: getattr(datasets, f"load_{name}")(return_X_y=True) for name in ("iris", "wine", "breast_cancer")}
    for name, (X, y) in (tables | {"ripley": map(np.asarray, bd.datasets.ripley("train"))}).items():
        for family in (bd.StudentT(), bd.Gaussian()):
            clf, changes = bd.BayesClassifier(family, draws=100, random_state=0), []
            for rng in map(np.random.default_rng, range(5)):
                test, bad = rng.random(len(y)) < 0.4, rng.random(len(y)) < 0.05
                spoiled = X + bad[:, None] * 20 * X.std(axis=0) * rng.normal(size=X.shape)
                fits = ((X, ~test), (spoiled, ~test), (X, ~test & ~bad))
                clean, *others = (clf.fit(rows[kept], y[kept]).predict(X[test]) for rows, kept in fits)
                changes.append([(other != clean).mean() for other in others])
            print(
                f"{name:<14} {family!s:<12} spoiled {np.mean(changes, 0)[0]:.3f}, deleted {np.mean(changes, 0)[1]:.3f}"
            )


if __name__ == "__main__":
    warnings.simplefilter("ignore", bd.ChainsDisagreeWarning)
    warnings.simplefilter("ignore", bd.DivergenceWarning)
    warnings.filterwarnings("ignore", ".* rows are unlabelled")
    run(calibration, nuts, outliers)
