"""How often the 89% intervals of `prevalence` hold the true class shares, on resampled real tables.

    python benchmarks/prevalence.py DATA_FOLDER [--fits 20] [--tables pima sonar] [--families Gaussian] [--sparse]

Each fit is trained on a random half of a table. Unlabelled samples come from the other half, without
replacement, at shares drawn from the uniform Dirichlet or, with --sparse, from one of 1.5 / K a class. Coverage is of
the classes with a share over 0.001. "count" is Wilson's interval on the predicted labels.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.model_selection import train_test_split

import bayesdecide as bd

TABLES = ("ionosphere", "pima", "satellite", "sonar", "vehicle", "votes", "vowel", "wdbc")
FAMILIES = {"Gaussian": bd.Gaussian(), "naive": bd.Gaussian(covariance="diag"), "default": None}
MOST_TRAINING_ROWS, SAMPLES_PER_FIT, LEVEL = 500, 2, 0.89


def unlabelled_sample(pools: list[np.ndarray], sparse: bool, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Random shares, and as many rows at those shares as the pools can safely give."""
    shares = rng.dirichlet(np.full(len(pools), 1.5 / len(pools) if sparse else 1.0))
    sizes = np.array([len(pool) for pool in pools])
    counts = rng.multinomial(int(((sizes - 2 * np.sqrt(sizes)) / shares.clip(1e-9)).min()), shares)
    return shares, np.concatenate([rng.permutation(pool)[:n] for pool, n in zip(pools, counts, strict=True)])


def intervals(clf: bd.BayesClassifier, X: pd.DataFrame) -> Iterator[tuple[str, np.ndarray]]:
    """Each method's lower limits, estimates and upper limits."""
    for method in ["auto"] + ["model"] * (not hasattr(clf, "members_")):
        draws = bd.prevalence(clf, X, method=method).posterior["prevalence"]
        yield method, draws.quantile([(1 - LEVEL) / 2, 0.5, (1 + LEVEL) / 2], ("chain", "draw")).values
    predicted = clf.predict(X)
    tests = [stats.binomtest(int((predicted == label).sum()), len(X)) for label in clf.classes_]
    lower, upper = np.transpose([test.proportion_ci(LEVEL, "wilson") for test in tests])
    yield "count", np.array([lower, [test.statistic for test in tests], upper])


def study(table: pd.DataFrame, family: object, fits: int, sparse: bool) -> Iterator[dict]:
    X, y = table.drop(columns=["class", "fold"]), table["class"]
    # A stack is slow to fit, so it gets fewer fits and more samples from each.
    fewer = 5 if family is None else 1
    for seed in range(-(-fits // fewer)):
        # Each table has its own shares, so that the tables' results are independent.
        size, rng = min(len(X) // 2, MOST_TRAINING_ROWS), np.random.default_rng([seed, len(X)])
        X_train, X_pool, y_train, y_pool = train_test_split(X, y, train_size=size, stratify=y, random_state=seed)
        clf = bd.BayesClassifier(family, draws=100, random_state=seed).fit(X_train, y_train)
        pools = [np.flatnonzero(y_pool == label) for label in clf.classes_]
        for _ in range(SAMPLES_PER_FIT * fewer):
            shares, rows = unlabelled_sample(pools, sparse, rng)
            for method, (lower, estimate, upper) in intervals(clf, X_pool.iloc[rows]):
                yield {
                    "method": method,
                    "coverage": np.mean(((lower <= shares) & (shares <= upper))[shares > 0.001]),
                    "width": np.mean(upper - lower),
                    "error": np.mean(np.abs(estimate - shares)),
                }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="CSV files with the columns `class` and `fold`")
    parser.add_argument("--fits", type=int, default=20)
    parser.add_argument("--tables", nargs="+", default=TABLES)
    parser.add_argument("--families", nargs="+", default=list(FAMILIES), choices=FAMILIES)
    parser.add_argument("--sparse", action="store_true")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", ".*(unlike every known class|but was always)")
    results = pd.DataFrame(
        line | {"table": name, "family": family}
        for name in arguments.tables
        for family in arguments.families
        for line in study(
            pd.read_csv(arguments.data / f"{name}.csv"), FAMILIES[family], arguments.fits, arguments.sparse
        )
    )
    print(results.pivot_table("coverage", "table", ["family", "method"]).round(2).to_string(), end="\n\n")
    print(results.groupby(["family", "method"])[["coverage", "width", "error"]].mean().round(3))


if __name__ == "__main__":
    main()
