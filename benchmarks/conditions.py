"""The default on tables that are cut down, holed or repeated, beside a reference that gets the same rows.

    uv run python benchmarks/conditions.py FOLDER [CONDITION ...]

FOLDER is as for quality.py. Each split tests on two of a table's five folds. Every class weighs the same, and every
classifier predicts under equal priors.
"""

import sys
import warnings
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier

import bayesdecide as bd

MOST_ROWS, MOST_COLUMNS, FEWEST_ACCEPTED = 1000, 200, 50
SUPERVISED = [
    LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"),
    GaussianNB(var_smoothing=1e-2),
    *(LogisticRegression(C=C, max_iter=500) for C in (0.1, 1, 10)),
    ExtraTreesClassifier(100, random_state=0),
]
SEMI_SUPERVISED = {
    "self-training": SelfTrainingClassifier(LogisticRegression(max_iter=500)),
    "label spreading": LabelSpreading(kernel="knn"),
}


class Split(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    new: pd.DataFrame
    rng: np.random.Generator

    def ours(self, **changes):
        X, y, new, _ = self._replace(**changes)
        return bd.BayesClassifier(random_state=0).fit(X, y).predict_proba(new, class_prior="uniform")

    def peer(self, estimator, y):
        """On standardised columns and indicators, with the mean for a missing cell, and a floor of 1e-4."""
        encoded = pd.get_dummies(pd.concat([self.X, self.new]), dtype=float)
        centre, spread = encoded[: len(self.X)].mean(), encoded[: len(self.X)].std().replace(0, 1)
        train, test = np.split(((encoded - centre) / spread).fillna(0).to_numpy(), [len(self.X)])
        chance = (np.nan_to_num(estimator.fit(train, y).predict_proba(test)) + 1e-4) / np.bincount(y[y >= 0])
        return chance / chance.sum(axis=1, keepdims=True)

    def pick_rows(self, each):
        return np.concatenate([self.rng.permutation(np.flatnonzero(self.y == k))[:each] for k in np.unique(self.y)])

    def pick_quarter(self, least):
        return list(self.rng.permutation(self.X.columns)[: max(least, self.X.shape[1] // 4)])


# Each gives our probabilities, those of the references, and any others to show by name.


def few_rows(each, split):
    picked = split.pick_rows(each)
    split = split._replace(X=split.X.iloc[picked], y=split.y[picked])
    return split.ours(), [split.peer(estimator, split.y) for estimator in SUPERVISED], {}


def blind_class(split):
    columns = split.pick_quarter(1)
    holed = split.X.mask(np.outer(split.y == split.rng.choice(split.y), split.X.columns.isin(columns)))
    return split.ours(X=holed), [split.ours(X=split.X.drop(columns=columns), new=split.new.drop(columns=columns))], {}


def twice(split):
    return split.ours(X=pd.concat([split.X] * 2), y=np.tile(split.y, 2)), [split.ours()], {}


def fragments(split):
    columns = split.pick_quarter(2)
    holed = split.new[columns].reindex(columns=split.X.columns)
    return split.ours(new=holed), [split.ours(X=split.X[columns], new=split.new[columns])], {}


def unlabelled(split):
    known = np.isin(np.arange(len(split.y)), split.pick_rows(5))
    others = {name: split.peer(peer, np.where(known, split.y, -1)) for name, peer in SEMI_SUPERVISED.items()}
    return split.ours(y=np.where(known, split.y, None)), [split.ours(X=split.X[known], y=split.y[known])], others


def detection_limits(split):
    numbers = split.X.select_dtypes("number")
    assayed = numbers.loc[:, (numbers.min() >= 0) & (numbers.nunique() > 10)]

    def below(table, centile, stand_in):
        limits = assayed.quantile(centile)
        cells = {name: table[name].astype(object).mask(table[name] < at, stand_in(at)) for name, at in limits.items()}
        return table.assign(**cells).infer_objects()

    def written_as(stand_in):
        return split.ours(X=below(split.X, 0.25, stand_in), new=below(split.new, 0.5, stand_in))

    return written_as("<{}".format), [written_as(lambda limit: limit / 2), written_as(float)], {}


CONDITIONS = {
    "5-rows": (partial(few_rows, 5), 5),
    "15-rows": (partial(few_rows, 15), 5),
    "blind-class": (blind_class, 3),
    "twice": (twice, 3),
    "fragments": (fragments, 3),
    "unlabelled": (unlabelled, 3),
    "detection-limits": (detection_limits, 3),
}


def on_table(table, condition, splits):
    X, y = table.drop(columns=["class", "fold"]), np.unique(table["class"].astype(str), return_inverse=True)[1]
    tests = [table["fold"].isin([n, (n + 1) % 5]).to_numpy() for n in range(splits)]
    results = [condition(Split(X[~test], y[~test], X[test], np.random.default_rng(n))) for n, test in enumerate(tests)]
    ours, references, others = zip(*results, strict=True)
    truth = np.concatenate([y[test] for test in tests])
    weights = 1 / np.bincount(truth)[truth]

    def log_loss(parts):
        return np.average(-np.log(np.vstack(parts)[np.arange(len(truth)), truth].clip(1e-15)), weights=weights)

    accepted, wrong = np.vstack(ours).max(axis=1) >= 0.9, np.vstack(ours).argmax(axis=1) != truth
    return {
        "ours": log_loss(ours),
        **{name: log_loss([split[name] for split in others]) for name in others[0]},
        "reference": min(map(log_loss, zip(*references, strict=True))),
        "error": np.average(wrong, weights=weights * accepted) if accepted.sum() >= FEWEST_ACCEPTED else np.nan,
    }


def main(folder, *names):
    warnings.simplefilter("ignore")
    tables = {path.stem: pd.read_csv(path) for path in sorted(Path(folder).glob("*.csv"))}
    tables = {n: t for n, t in tables.items() if "fold" in t and len(t) <= MOST_ROWS and t.shape[1] <= MOST_COLUMNS}
    for name in names or CONDITIONS:
        found = pd.DataFrame({title: on_table(table, *CONDITIONS[name]) for title, table in tables.items()}).T
        print(found.round(3).to_string())
        for who in found.columns[:-2]:
            score = np.exp(np.log((found[who] + 0.01) / (found["reference"] + 0.01)).mean())
            print(f"{name}, {who}: score {score:.3f}, worst excess {(found[who] - found['reference']).max():.3f}")
        print(f"{name}: worst error among accepted cases {found['error'].max():.3f}\n", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
