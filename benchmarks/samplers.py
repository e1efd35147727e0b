"""Effective draws a second beside nutpie, with compile time left out of both.

    uv run python benchmarks/samplers.py [STUDY ...]

The effective size is the median bulk ESS over the entries of `mu` and the covariances, from 4 × 1,000 draws.
Our time runs from `fit` to a finished `idata_`.
"""

import time
import warnings

import arviz as az
import numpy as np
import nutpie
import pymc as pm
from scipy import stats
from sklearn import datasets
from timing import run, seconds

import bayesdecide as bd

TABLES = {
    "ripley": tuple(map(np.asarray, bd.datasets.ripley("train"))),
    "iris": datasets.load_iris(return_X_y=True),
    "wine": datasets.load_wine(return_X_y=True),
}


def effective(*arrays):
    entries = np.concatenate([np.reshape(array, (*array.shape[:2], -1)) for array in arrays], axis=2)
    return np.median([az.ess(entries[..., j]) for j in range(0, entries.shape[2], 1 + entries.shape[2] // 100)])


def compare(title, family, X, y, model=None):
    clf = bd.BayesClassifier(family, draws=1000, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        elapsed = seconds(lambda: clf.fit(X, y).idata_)
    spread = "cov" if "cov" in clf.idata_["posterior"] else "scale"
    ours = effective(*(clf.idata_["posterior"][name].values for name in ("mu", spread))) / elapsed
    compiled, start = nutpie.compile_pymc_model(model or bd.pymc_model(clf)), time.perf_counter()
    posterior = nutpie.sample(compiled, draws=1000, chains=4, seed=0, progress_bar=False)["posterior"]
    elapsed, mu, cov = time.perf_counter() - start, posterior["mu"].values, posterior[spread].values
    theirs = effective(mu, cov) / elapsed
    print(f"{title:<50} {ours:12,.0f} /s {theirs:10,.1f} /s {ours / theirs:9,.0f}×", flush=True)


def by_hand(X, y):
    """The usual way to write the model in PyMC."""
    classes, d = y.max() + 1, X.shape[1]
    with pm.Model() as model:
        mu = pm.Normal("mu", 0, 5, shape=(classes, d))
        factor = pm.HalfNormal("sd", 2, shape=(classes, d, 1)) * pm.LKJCorr("corr", n=d, eta=2, size=(classes,))
        pm.Deterministic("cov", factor @ factor.mT)
        for k in range(classes):
            pm.MvNormal(f"x{k}", mu[k], chol=factor[k], observed=stats.zscore(X)[y == k])
    return model


def gaussian():
    """Exact draws, against a hand-written model."""
    for name in ("iris", "wine"):
        compare(name, bd.Gaussian(), *TABLES[name], by_hand(*TABLES[name]))


def gibbs():
    """The Gibbs sampler, against the same model."""
    for family in (bd.Gaussian("pooled"), bd.StudentT(), bd.Mixture(2)):
        for name, table in TABLES.items():
            compare(f"{family}, {name}", family, *table)


if __name__ == "__main__":
    run(gaussian, gibbs)
