"""Cross-validated log loss of the default classifier beside its peers.

    uv run python benchmarks/quality.py FOLDER [--peers] [--seeds] [--only NAME ...]

FOLDER holds CSV files with the columns `class` and `fold`. scikit-learn's peers are run here with --peers, or if
FOLDER has no peer_scores.csv; that file may add peers from other languages (columns data, peer, log_loss).
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bayesdecide as bd

GENERATIVE = {
    "sklearn LDA": LinearDiscriminantAnalysis(),
    "sklearn LDA shrunk": LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"),
    "sklearn QDA": QuadraticDiscriminantAnalysis(),
    "sklearn QDA shrunk": QuadraticDiscriminantAnalysis(solver="eigen", shrinkage="auto"),
    "sklearn GaussianNB": GaussianNB(),
}
DISCRIMINATIVE = {
    "logistic regression": LogisticRegression(max_iter=1000),
    "random forest": RandomForestClassifier(300, random_state=0),
}


def log_loss(probability, y):
    return -np.log(probability[np.arange(len(y)), y].clip(1e-15)).mean()


def peer_losses(X, y, fold):
    encoded, losses = pd.get_dummies(X).astype(float), {}
    for name, peer in (GENERATIVE | DISCRIMINATIVE).items():
        pipeline = make_pipeline(SimpleImputer(), StandardScaler(), peer)
        try:
            with warnings.catch_warnings(action="ignore"):
                probability = cross_val_predict(pipeline, encoded, y, cv=PredefinedSplit(fold), method="predict_proba")
            losses[name] = log_loss(probability, y)
        except ValueError:  # The peer refuses the table.
            losses[name] = np.nan
    return pd.Series(losses)


def held_out(X, y, fold, seed):
    """Probabilities, typicalities in the true class, and the longest fit."""
    probability, typicality, longest = np.zeros((len(y), y.max() + 1)), np.zeros(len(y)), 0
    for test in (fold == f for f in np.unique(fold)):
        start = time.perf_counter()
        clf = bd.BayesClassifier(random_state=seed).fit(X[~test], y[~test])
        longest = max(longest, time.perf_counter() - start)
        probability[test] = clf.predict_proba(X[test])
        # `predictive` gives the same, along with intervals that are not needed here.
        typical = clf.model_.typicality(clf.model_.schema.read(X[test]))
        typicality[test] = typical[np.arange(test.sum()), y[test]]
    return probability, typicality, longest


def measure(table, recorded, options):
    X, y, fold = table.drop(columns=["class", "fold"]), pd.factorize(table["class"])[0], table["fold"].to_numpy()
    peers = peer_losses(X, y, fold) if options.peers or recorded.empty else pd.Series()
    peers = pd.concat([peers, recorded.drop(peers.index, errors="ignore")]).astype(float)
    with warnings.catch_warnings(record=True, action="always") as caught:
        probability, typicality, longest = held_out(X, y, fold, seed=0)
    accepted = probability.max(axis=1) >= 0.9
    row = {
        "ours": log_loss(probability, y),
        "best generative": peers.drop(list(DISCRIMINATIVE), errors="ignore").min(),
        **{name: peers.get(name) for name in DISCRIMINATIVE},
        "accepted": accepted.sum(),
        "their error": (probability.argmax(axis=1) != y)[accepted].sum() / max(accepted.sum(), 1),
        "typicality < 0.05": (typicality < 0.05).mean(),
        "fit, s": longest,
        "warnings": len(caught),
    }
    if options.seeds:
        row["two seeds"] = np.abs(held_out(X, y, fold, seed=1)[0] - probability).mean()
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peers", action="store_true", help="run scikit-learn's classifiers")
    parser.add_argument("--seeds", action="store_true", help="also compare two seeds")
    parser.add_argument("--only", nargs="+")
    options = parser.parse_args()
    scores = options.folder / "peer_scores.csv"
    recorded = pd.read_csv(scores) if scores.exists() else pd.DataFrame(columns=["data", "peer", "log_loss"])
    bd.BayesClassifier().fit(*bd.datasets.penguins())  # Compiles, or loads the compiled code.
    rows = {}
    for path in sorted(options.folder.glob("*.csv")):
        table = pd.read_csv(path)
        if "fold" in table and (not options.only or path.stem in options.only):
            own = recorded[recorded["data"] == path.stem].set_index("peer")["log_loss"]
            rows[path.stem] = measure(table, own, options)
    results = pd.DataFrame(rows).T.astype(float)
    print(results.round(4).to_string())
    for name in ("ours", *DISCRIMINATIVE):
        ratios = (results[name] + 0.01) / (results["best generative"] + 0.01)
        print(f"score, {name}: {np.exp(np.log(ratios).mean()):.3f}")


if __name__ == "__main__":
    main()
