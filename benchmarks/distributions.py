"""Every SciPy distribution in `from_densities`: agreement with SciPy, and the time to decide, save and load.

uv run python benchmarks/distributions.py [STUDY ...]
"""

import pickle
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from scipy import stats
from timing import run

import bayesdecide as bd

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from scipy_distributions import CLASSES, FROZEN, MULTIVARIATE, SHAPES, SUPPLIED, own_log_density, random_rows

# SciPy takes milliseconds over one random value or one density of these.
SLOW = ("gausshyper", "ksone", "kstwo", "levy_stable", "rel_breitwigner", "studentized_range")


def measure(name, distribution, rows, expected):
    """Seconds for the first decision and for saving and loading, and how far the typicalities are from ranks."""
    rows, expected = rows[expected > -np.inf], expected[expected > -np.inf]  # Rounding can leave the support.
    densities = {"a": distribution, "b": stats.multivariate_normal(np.ones(rows.shape[1]))}
    start = time.perf_counter()
    clf = bd.BayesClassifier.from_densities(densities, [1.0, 0.0])
    clf.decide(rows[:1])
    decided = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        clf.save(Path(folder) / "model.nc")
        loaded = bd.load(Path(folder) / "model.nc", build=densities if "the user's" in clf.describe() else None)
    stored = time.perf_counter()
    decisions = clf.decide(rows)
    for copy in (loaded, pickle.loads(pickle.dumps(clf))):
        np.testing.assert_allclose(
            copy.model_.log_density(copy.model_.schema.read(rows[:20]))[:, 0], expected[:20], atol=1e-9, err_msg=name
        )
    np.testing.assert_allclose(loaded.decide(rows[:20]).typicality, decisions.typicality[:20], err_msg=name)
    ranks = np.searchsorted(np.sort(expected), expected + 1e-9) / len(rows)
    gap = np.abs(decisions.typicality - ranks).max()
    # Random rows alone exceed this gap once in a thousand times.
    allowed = stats.kstwo.isf(1e-3, len(rows)) + 0.01
    return decided - start, stored - decided, gap, gap <= allowed


def survey(cases):
    """`cases` are a name, a distribution, random rows from it and their log densities."""
    results = {}
    for name, *case in cases:
        results[name] = first, stored, gap, agrees = measure(name, *case)
        if first > 0.5 or not agrees:
            verdict = "" if agrees else ", which is beyond chance"
            print(f"{name:<24} first decision {first:5.2f} s, file {stored:4.2f} s, gap {gap:.3f}{verdict}", flush=True)
    first, stored, _, agrees = np.transpose(list(results.values()))
    print(
        f"{len(results)} distributions, of which {agrees.sum():.0f} agree in typicality. First decision: median "
        f"{np.median(first):.3f} s, longest {first.max():.2f} s. Save and load: median {np.median(stored):.3f} s."
    )


def one_at_a_time(distributions):
    for name, distribution in distributions.items():
        rows = random_rows(distribution, 200 if name in SLOW else 5_000)
        yield name, distribution, rows, own_log_density(distribution, rows)


def every():
    """The frozen distributions, the newer classes, and the multivariate ones."""
    survey(one_at_a_time(FROZEN | CLASSES | MULTIVARIATE | SUPPLIED))


def independent():
    """Each frozen distribution with vector parameters, as two independent features."""

    def cases():
        for name, shapes in SHAPES.items():
            distribution = getattr(stats, name)(*shapes, loc=[0, 3])
            rows = np.hstack([random_rows(FROZEN[name], 100 if name in SLOW else 5_000, seed) for seed in (1, 2)])
            rows = np.add(rows, [0, 3])
            yield name, distribution, rows, own_log_density(distribution, rows).reshape(rows.shape).sum(axis=1)

    survey(cases())


def made():
    """Each frozen distribution again, as `stats.make_distribution` turns it into one of the newer classes."""

    def cases():
        for name, shapes in SHAPES.items():
            generator = getattr(stats, name)
            try:
                kind = stats.make_distribution(generator)
            except NotImplementedError:
                continue
            distribution = kind(**dict(zip((generator.shapes or "").replace(",", " ").split(), shapes, strict=True)))
            rows = random_rows(FROZEN[name], 200 if name in SLOW else 5_000)
            yield name, distribution, rows, own_log_density(distribution, rows)

    survey(cases())


if __name__ == "__main__":
    warnings.simplefilter("ignore", RuntimeWarning)
    run(every, independent, made)
