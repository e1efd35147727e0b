"""`PyMCFamily` prediction beside `pm.set_data` with `pm.compute_log_likelihood`. The target is 5 times.

Both sides average the same draws over the same rows. Each is run once first, so that compiled code is cached.
The draws come from the prior, since their values do not change the work.

    python benchmarks/custom_model.py [--rows 2000] [--draws 2000]
"""

import argparse
import time
import tracemalloc

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from scipy import special

import bayesdecide as bd

CLASSES, FEATURES = 3, 4


def gamma(x, y):
    shape = pm.LogNormal("shape", 1, 1, dims=("label", "feature"))
    rate = pm.LogNormal("rate", 0, 1, dims=("label", "feature"))
    pm.Gamma("x", shape[y], rate[y], observed=x)


def normal(x, y):
    mu = pm.Normal("mu", 0, 10, dims=("label", "feature"))
    sigma = pm.HalfNormal("sigma", 5, dims=("label", "feature"))
    pm.Normal("x", mu[y], sigma[y], observed=x)


def multivariate_t(x, y):
    mu = pm.Normal("mu", 0, 10, dims=("label", "feature"))
    scale = pm.HalfNormal.dist(5)
    roots = [pm.LKJCholeskyCov(f"L{k}", n=FEATURES, eta=2, sd_dist=scale)[0] for k in range(CLASSES)]
    pm.MvStudentT("x", nu=pm.Gamma("nu", 2, 0.1), mu=mu[y], chol=pt.stack(roots)[y], observed=x)


def table(count, seed):
    y = np.arange(count) % CLASSES
    return np.random.default_rng(seed).gamma(2 + 2 * y[:, None], size=(count, FEATURES)), y


def through_pymc(model, idata, rows):
    data = {"rows": np.repeat(rows, CLASSES, axis=0), "labels": np.tile(range(CLASSES), len(rows))}
    pm.set_data(data, model=model)
    logp = pm.compute_log_likelihood(idata, model=model, extend_inferencedata=False, progressbar=False)["x"]
    logp = logp.values.reshape(logp.sizes["chain"] * logp.sizes["draw"], len(rows), CLASSES, -1).sum(axis=-1)
    return special.softmax(special.logsumexp(logp, axis=0), axis=1)


def timed(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def peak_megabytes(function, *arguments):
    tracemalloc.start()
    function(*arguments)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--draws", type=int, default=2000)
    options = parser.parse_args()
    (X, y), (new, _) = table(90, 0), table(options.rows, 1)
    print("| Model | PyMC (s) | bayesdecide (s) | Ratio | Peak MB | Peak MB, 10 times the rows |")
    print("|---|---|---|---|---|---|")
    for build in (gamma, normal, multivariate_t):
        with pm.Model(coords={"label": range(CLASSES), "feature": range(FEATURES)}) as model:
            build(pm.Data("rows", X), pm.Data("labels", y))
            names = [rv.name for rv in model.free_RVs]
            prior = pm.sample_prior_predictive(options.draws, var_names=names, random_seed=0)["prior"]
        idata = xr.DataTree(children={"posterior": prior})
        clf = bd.BayesClassifier.from_pymc(model, idata, class_prior="uniform")
        through_pymc(model, idata, new[:2]), clf.predict_proba(new[:2])
        expected, theirs = timed(through_pymc, model, idata, new)
        found, ours = timed(clf.predict_proba, new)
        np.testing.assert_allclose(found, expected, atol=1e-9)
        few, many = (peak_megabytes(clf.predict_proba, np.tile(new, (times, 1))) for times in (1, 10))
        print(f"| {build.__name__} | {theirs:.2f} | {ours:.2f} | {theirs / ours:.1f} | {few:.0f} | {many:.0f} |")


if __name__ == "__main__":
    main()
