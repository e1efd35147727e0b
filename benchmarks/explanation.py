"""The speed of explanations, and what choosing measurements case by case is worth.

python benchmarks/explanation.py DATA [against_shap] [one_case] [four_measurements] [slips]

DATA is a folder of CSV files with the columns `class` and `fold`. Fold 0 is held out. Times are CPU seconds.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import bayesdecide as bd
from bayesdecide.analysis.explanation.cells import Cells
from bayesdecide.analysis.explanation.oddities import odd_cells


def fitted(path):
    """The default classifier, and the held-out rows in a random order."""
    table = pd.read_csv(path).sample(frac=1, random_state=0)
    X, y, held = table.drop(columns=["class", "fold"]), table["class"], table["fold"] == 0
    return bd.BayesClassifier(random_state=0).fit(X[~held], y[~held]), X[held], y[held]


def tables(folder, least_columns):
    for path in sorted(folder.glob("*.csv")):
        columns = pd.read_csv(path, nrows=1).columns
        if "fold" in columns and len(columns) - 2 >= least_columns:
            yield path


def timed(call, *args, **options):
    start = time.process_time()
    return call(*args, **options), time.process_time() - start


def against_shap(folder, cases=6):
    """Seconds a case on wdbc, and the error of the evidence. Both errors fall as the root of the time."""
    import shap

    clf, X, _ = fitted(folder / "wdbc.csv")
    rows, width = X[:cases].to_numpy(), X.shape[1]

    def log_probabilities(values):
        return clf.predict_log_proba(pd.DataFrame(values, columns=X.columns))

    def by_shap(background, orders, seed):
        explainer = shap.PermutationExplainer(log_probabilities, background, seed=seed)
        return explainer(rows, max_evals=orders // 2 * (2 * width + 1), silent=True).values

    truth = bd.explain(clf, X[:cases], orders=4096)["evidence"].values
    ours, seconds = timed(lambda: [bd.explain(clf, X[i : i + 1])["evidence"].values[0] for i in range(cases)])
    error = np.sqrt(np.mean((ours - truth) ** 2))
    print(f"{'explain':<46} {seconds / cases:6.2f} s  error {error:.4f}")

    holes, others = np.full((1, width), np.nan), X[-100:].to_numpy()
    by_shap(holes, 2, 0)  # Compiles.
    for name, background, orders in (("hidden cells missing", holes, 256), ("100 background rows", others, 32)):
        found, theirs = timed(by_shap, background, orders, 1)
        # With background rows shap aims at other values, so it is judged by its own repeatability.
        gaps = found - truth if background is holes else (found - by_shap(background, orders, 2)) / np.sqrt(2)
        own = np.sqrt(np.mean(gaps**2))
        print(
            f"shap, {name:<40} {theirs / cases:6.2f} s  error {own:.4f}  "
            f"{theirs / seconds * (own / error) ** 2:5.1f} times as long at equal error"
        )


def one_case(folder):
    """Seconds for one case of wdbc, and for ranking its columns."""
    clf, X, _ = fitted(folder / "wdbc.csv")
    bd.explain(clf, X[:1])
    print(f"explain {timed(bd.explain, clf, X[:1])[1]:.2f}")
    for kept in (0, 4, 15, 28):
        case = X[:1].iloc[:, :kept].reindex(columns=X.columns)
        alone, together = (timed(bd.next_measurement, clf, case, together=both)[1] for both in (False, True))
        print(f"next_measurement with {kept} cells measured {alone:.2f}, and together {together:.2f}")
    print(f"rank_columns {timed(bd.rank_columns, clf)[1]:.1f}")


def four_measurements(folder, cases=100):
    """The error with the first four columns of rank_columns, and with four chosen by next_measurement."""
    errors = {}
    for path in tables(folder, 9):
        clf, X, y = fitted(path)
        X, y, shown = X[:cases], y[:cases], np.zeros((min(cases, len(X)), X.shape[1]), bool)
        fixed = X[bd.rank_columns(clf, max_columns=4).index].reindex(columns=X.columns)
        for _ in range(4):
            values = bd.next_measurement(clf, X.where(shown)).to_numpy()
            shown[np.arange(len(X)), np.where(shown, -np.inf, values).argmax(axis=1)] = True
        errors[path.stem] = [np.mean(clf.predict(rows) != y) for rows in (fixed, X.where(shown), X)]
        print(f"{path.stem:<12} {len(X):4} cases: fixed, case by case, all", np.round(errors[path.stem], 3), flush=True)
    print("mean", np.mean(list(errors.values()), axis=0).round(3))


def slips(folder, cases=30):
    """How often a held-out case has an odd cell, and how often a cell that is ten times too large is the one blamed."""
    rng = np.random.default_rng(0)
    for name in ("crabs", "penguins", "pima", "vehicle", "wine"):
        clf, X, _ = fitted(folder / f"{name}.csv")
        model = clf.model_
        cells, rows, marked, blamed = Cells.of(model, model.own_prior), model.schema.read(X[:cases]), [], []
        for i in range(len(rows)):
            case = rows[[i]]
            marked.append(bool(odd_cells(cells, case)))
            if len(numbers := np.flatnonzero((case.values[0] > 0) & (np.array(cells.levels) == 0))):
                case.values[0, j := rng.choice(numbers)] *= 10
                blamed.append([odd.column for odd in odd_cells(cells, case)[:1]] == [j])
        print(f"{name:<10} marked {sum(marked)} of {len(marked)}, blamed {sum(blamed)} of {len(blamed)}", flush=True)


if __name__ == "__main__":
    studies = {study.__name__: study for study in (against_shap, one_case, four_measurements, slips)}
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("studies", nargs="*", choices=list(studies))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # Held-out digits have ink where no training row had any.
    for name in arguments.studies or studies:
        print(f"\n{name}: {studies[name].__doc__}")
        studies[name](arguments.folder)
