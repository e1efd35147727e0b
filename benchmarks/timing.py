"""What the speed benchmarks share."""

import argparse
import time

import numpy as np


def table(rows, features, classes, seed=0):
    """Correlated Gaussian classes that overlap."""
    rng = np.random.default_rng(seed)
    y = rng.integers(classes, size=rows)
    mixing = np.eye(features) + np.random.default_rng(1).normal(size=(features, features)) / (2 * features**0.5)
    means = np.random.default_rng(2).normal(size=(classes, features)) * 2 / features**0.5
    return rng.normal(size=(rows, features)) @ mixing * (1 + 0.1 * y[:, None] / classes) + means[y], y


def seconds(call, budget=1.0):
    """The median of repeated calls, after one that warms up."""
    call()
    time.sleep(0.1)  # BLAS threads spin for a while after a call, which would slow whatever is timed next.
    times = []
    while len(times) < 3 or (sum(times) < budget and len(times) < 200):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def race(title, ours, peer, turns=3):
    """Print both times and how many times faster ours is. They take turns, since a machine's speed drifts."""
    mine, theirs = np.median([(seconds(ours, 0.3), seconds(peer, 0.3)) for _ in range(turns)], axis=0)
    print(f"{title:<62} {1e3 * mine:10.3f} ms {1e3 * theirs:10.3f} ms {theirs / mine:7.1f}×", flush=True)
    return theirs / mine


def run(*studies):
    """Run the studies that the command line names, or all."""
    by_name = {study.__name__: study for study in studies}
    parser = argparse.ArgumentParser()
    parser.add_argument("studies", nargs="*", choices=list(by_name))
    for name in parser.parse_args().studies or by_name:
        print(f"\n{name}: {by_name[name].__doc__}")
        by_name[name]()
