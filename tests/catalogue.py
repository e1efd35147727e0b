"""Every family, and a small table that all of them can model, for the suites that run over them all."""

import numpy as np
import pandas as pd

import bayesdecide as bd

FAMILIES = {
    "full": bd.Gaussian(),
    "tied": bd.Gaussian("tied"),
    "diag": bd.Gaussian("diag"),
    "spherical": bd.Gaussian("spherical"),
    "pooled": bd.Gaussian("pooled"),
    "student": bd.StudentT(),
    "student-diag": bd.StudentT("diag"),
    "mixture": bd.Mixture(max_components=3, counts="spots"),
    "categorical": bd.Product([(["colour", "spots"], bd.Categorical())]),
    "counts": bd.Product([("spots", bd.Counts()), ("length", bd.StudentT(df=5))]),
    "log": bd.LogScale(columns=["length", "mass"]),
    "unskewed": bd.Unskewed(bd.Gaussian("tied")),
    "screened": bd.Screened(keep=3),
    "indicators": bd.Indicators(),
    "stack": bd.Stack([bd.Gaussian("tied"), bd.Gaussian(), bd.Unskewed(bd.StudentT("full", df=4))], cv=3),
    "default": None,
}
# These take any measurements, so they also run on plain matrices of either sign.
FOR_MEASUREMENTS = {
    name: family
    for name, family in FAMILIES.items()
    if name not in ("categorical", "counts", "log", "screened", "indicators")
} | {"mixture": bd.Mixture(max_components=3)}


def fish(rows=150, seed=0):
    """Three stocks that overlap, with two measurements, a count and a category."""
    rng = np.random.default_rng(seed)
    stock = np.arange(rows) % 3
    X = pd.DataFrame(
        {
            "length": rng.lognormal(3.4 + 0.15 * stock, 0.12),
            "mass": rng.lognormal(6 + 0.25 * (stock == 1), 0.15),
            "spots": rng.poisson(6 + 2 * stock),
            "colour": np.where(rng.random(rows) < 0.3 + 0.2 * stock, "dark", "pale"),
        },
        index=pd.Index([f"fish {i}" for i in range(rows)], name="tag"),
    )
    return X, pd.Series(np.array(["east", "north", "west"])[stock], X.index)


def blobs(sizes=(30, 30, 30), d=3, seed=0, gap=2.0):
    rng = np.random.default_rng(seed)
    y = np.repeat(range(len(sizes)), sizes)
    return rng.normal(size=(len(y), d)) + gap * np.eye(d)[y % d], y


def classifier(family, **options):
    return bd.BayesClassifier(family, **{"draws": 100, "random_state": 0} | options)
