"""Families that are not built in, for the contract suite's table of fish. Each maker takes a `MonkeyPatch`."""

import re
import sys
from pathlib import Path
from types import ModuleType

import arviz as az
import numpy as np
import pymc as pm
from catalogue import fish
from scipy import stats

import bayesdecide as bd

SPREADS = np.array([0.12, 0.15])


def by_hand(x, y):
    pm.modelcontext(None).add_coord("size", ["length", "mass"])
    pm.LogNormal("sizes", pm.Normal("mu", 0, 10, dims=("label", "size"))[y], SPREADS, observed=x[:, :2])
    pm.Poisson("spots", pm.Gamma("rate", 1, 0.1, dims="label")[y], observed=x[:, 2])
    pm.Bernoulli("colour", pm.Beta("pale", 1, 1, dims="label")[y], observed=x[:, 3])


def in_pymc(patch):
    """The model is conjugate, so exact draws stand in for NUTS, which would compile it again for every refit."""
    fit = bd.PyMCFamily.fit

    def with_exact_draws(self, sample, sampling):
        own, cells = np.eye(len(sample.classes))[sample.labels].T, sample.rows.values
        counts, sums = (
            own @ ~np.isnan(cells),
            own @ np.nan_to_num(np.column_stack([np.log(cells[:, :2]), cells[:, 2:]])),
        )
        rng, size = np.random.default_rng(sampling.seed), (sampling.chains, sampling.draws, len(own))
        precision = 0.01 + counts[:, :2] / SPREADS**2
        posterior = {
            "mu": rng.normal(sums[:, :2] / SPREADS**2 / precision, precision**-0.5, (*size, 2)),
            "rate": rng.gamma(1 + sums[:, 2], 1 / (0.1 + counts[:, 2]), size),
            "pale": rng.beta(1 + sums[:, 3], 1 + counts[:, 3] - sums[:, 3], size),
        }
        dims = {"mu": ["label", "size"], "rate": ["label"], "pale": ["label"]}
        return fit(self, sample, sampling, az.from_dict({"posterior": posterior}, dims=dims))

    patch.setattr(bd.PyMCFamily, "fit", with_exact_draws)
    return bd.PyMCFamily(by_hand)


def known(patch):
    X, y = fish(3000, seed=2)
    by_class = X.assign(colour=X["colour"] == "pale").astype(float).groupby(y)
    densities = {label: stats.multivariate_normal(rows.mean(), rows.cov()) for label, rows in by_class}
    return bd.BayesClassifier.from_densities(densities).family


def from_the_docs(patch):
    page = (Path(__file__).parents[1] / "docs/development.md").read_text()
    patch.setitem(sys.modules, "assay", module := ModuleType("assay"))
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], vars(module))
    return bd.Product([(["length", "mass"], module.Assay(0.135))])


OUTSIDE = {"pymc": in_pymc, "known": known, "from the docs": from_the_docs}
