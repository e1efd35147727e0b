"""Time and peak memory on large tables, each in a process of its own, and the command line from start to exit.

uv run python benchmarks/scale.py [STUDY ...]
"""

import resource
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from sklearn.datasets import make_classification
from timing import run, seconds, table

import bayesdecide as bd

MEMORY_CAP, SECONDS_CAP = 5 * 10**9, 300


def _measure(family, shape, call, options):
    rows, features, classes = shape
    X, y = make_classification(rows, features, n_informative=min(features, 10), n_redundant=0, n_classes=classes)
    clf = bd.BayesClassifier(family, random_state=0, **options)
    small = table(1000, features, classes) if call != "fit" else (X[:100, :5], y[:100])
    clf.fit(*small).predictive(small[0][:1])  # Loads the compiled code.
    start = time.perf_counter()
    clf.fit(X, y) if call == "fit" else getattr(clf, call)(X)
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def measure(family, shape, call="fit", **options):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        elapsed, peak = pool.submit(_measure, family, shape, call, options).result()
    print(f"{family or 'default'!s:<32} {call:<12} {shape!s:<20} {elapsed:8.2f} s {peak:8.0f} MB", flush=True)


def default():
    """The default's fit, by (rows, features, classes)."""
    for shape in [(1000, 20, 4), (1000, 100, 10), (1000, 16, 26), (10_000, 20, 4), (100_000, 20, 4), (200, 2000, 2)]:
        measure(None, shape)


def tenfold():
    """Ten times the rows."""
    for family, rows in ((bd.Gaussian("pooled"), 5000), (bd.StudentT(), 5000), (bd.Mixture(), 2000)):
        for factor in (1, 10):
            measure(family, (factor * rows, 10, 3))
    for rows in (4500, 45_000):
        measure(bd.Gaussian(), (rows, 10, 4), "predictive", draws=1000)


def _at_a_limit(family, rows, features, classes, levels):
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    signal.alarm(SECONDS_CAP)
    rng, y = np.random.default_rng(0), np.arange(rows) % classes
    X = rng.normal(size=(rows, features))
    X[:, :10] += rng.normal(size=(classes, 10))[y]
    if levels:
        X[:, -1] = rng.permutation(rows) % levels
    clf, start = bd.BayesClassifier(family, categorical=[features - 1] if levels else None), time.perf_counter()
    clf.fit(X, y)
    fitted = time.perf_counter()
    clf.predictive(X[:100])
    return fitted - start, time.perf_counter() - fitted, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def limits():
    """Each stated limit, under a cap of 5 GB and 5 minutes: `fit`, then `predictive` on 100 rows."""
    for title, *case in [
        ("20,000 features", None, 100, 20_000, 2, 0),
        ("1,000 classes", None, 20_000, 16, 1000, 0),
        ("10,000 levels", None, 20_000, 11, 3, 10_000),
        ("400 sampled features", bd.StudentT("tied"), 1000, 400, 2, 0),
    ]:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            fit, predictive, peak = pool.submit(_at_a_limit, *case).result()
        print(f"{title:<32} {fit:8.1f} s {predictive:8.1f} s {peak:8.0f} MB", flush=True)


def command_line():
    """`bayesdecide decide` on 1,000 rows, from start to exit."""
    X, y = bd.datasets.penguins()
    with tempfile.TemporaryDirectory() as name:
        model, cases, out = (Path(name) / file for file in ("model.nc", "cases.csv", "out.csv"))
        X.iloc[np.arange(1000) % len(X)].to_csv(cases, index=False)
        for family in (bd.Gaussian(), None):
            bd.BayesClassifier(family, random_state=0).fit(X, y).save(model)
            command = [Path(sys.executable).with_name("bayesdecide"), "decide", model, cases, "--out", out]
            elapsed = seconds(partial(subprocess.run, command, check=True, capture_output=True))
            print(f"{family or 'default'!s:<32} {elapsed:8.2f} s, file {model.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    run(default, tenfold, limits, command_line)
