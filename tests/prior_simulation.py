"""Tables drawn from stated priors with SciPy alone, for calibration studies. Nothing here uses the samplers."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

import bayesdecide as bd

MEAN, COV = np.array([10.0, -2.0]), np.array([[4.0, 0.3], [0.3, 0.25]])
COV_STRENGTH, COUNT_MEAN, LEVELS = 3.0, 5.0, 3


@dataclass
class Case:
    """A model with every kind of prior stated, or left to its documented hyperprior."""

    covariance: str | None = "full"
    heavy: bool = False
    components: int = 1
    missing: float = 0.0
    categories: bool = False
    counts: bool = False

    def family(self):
        prior = bd.Prior(
            mean=MEAN,
            mean_strength=0.5 if self.components == 1 else None,
            cov=COV,
            cov_strength=COV_STRENGTH,
            level_concentration=1.5,
            count_mean=COUNT_MEAN,
            weight_concentration=1.0,
        )
        return bd.Mixture(
            self.components,
            covariance=self.covariance or "auto",
            df=None if self.heavy else np.inf,
            counts="count" if self.counts else None,
            prior=prior,
        )

    def simulate(self, rng, rows=12):
        """X, y, and the true value of one entry of each variable of the posterior, in the first class."""
        y, total = np.repeat([0, 1], rows), 2 * self.components
        weights = rng.dirichlet(np.ones(self.components), 2)
        z = np.array([k * self.components + rng.choice(self.components, p=weights[k]) for k in y])
        first, columns, truth = slice(self.components), {}, {}
        if self.covariance:
            covs = self._covariances(rng, total, truth)
            strength = 0.5
            if self.components > 1:
                strength = truth["mean_strength"] = rng.gamma(2, 1 / 4)
            mus = np.array([rng.multivariate_normal(MEAN, cov / strength) for cov in covs])
            noise = np.array([rng.multivariate_normal([0, 0], covs[c]) for c in z])
            if self.heavy:
                nu = truth["nu"] = 1 + rng.gamma(2, 10)
                noise /= np.sqrt(rng.chisquare(nu, (len(y), 2 if self.covariance == "diag" else 1)) / nu)
            columns["a"], columns["b"] = (mus[z] + noise).T
            truth["mu"] = weights[0] @ mus[first, 0]
            spread = weights[0] @ (covs[first, 0, 0] + (mus[first, 0] - truth["mu"]) ** 2)
            truth["scale" if self.heavy else "cov"] = spread
        if self.categories:
            shares = rng.dirichlet(np.full(LEVELS, 1.5), total)
            columns["kind"] = ["abc"[rng.choice(LEVELS, p=shares[c])] for c in z]
            truth["level_share"] = weights[0] @ shares[first, 0]
        if self.counts:
            size = rng.lognormal(np.log(10), 2, 2).repeat(self.components)
            p = rng.beta(1, 1 + size / COUNT_MEAN)
            columns["count"] = rng.negative_binomial(size[z], 1 - p[z]).astype(float)
            truth |= {"count_size": size[0], "count_mean": weights[0] @ (size * p / (1 - p))[first]}
        if self.components > 1:
            truth["effective_components"] = 1 / (weights[0] ** 2).sum()
        X = pd.DataFrame(columns)
        X = X.mask(rng.random(X.shape) < self.missing)
        # An unseen level or a constant column changes the model. Choosing by the data alone keeps ranks uniform.
        return (X, y, truth) if (X.nunique() >= LEVELS).all() else self.simulate(rng, rows)

    def _covariances(self, rng, total, truth):
        if self.covariance == "diag":
            return np.eye(2) * COV_STRENGTH * np.diag(COV) / rng.chisquare(2 + COV_STRENGTH, (total, 1, 2))
        covs = stats.invwishart(3 + COV_STRENGTH, COV_STRENGTH * COV).rvs(total, random_state=rng)
        if self.covariance == "pooled":
            truth["pooling"] = rng.lognormal(np.log(20), 1.5)
            nu = 3 + truth["pooling"]
            return stats.invwishart(nu, nu * covs[0]).rvs(total, random_state=rng)
        return covs if self.covariance == "full" else covs[[0] * total]


CASES = {
    "full, exact": Case(),
    "diagonal with categories, exact": Case("diag", categories=True, missing=0.2),
    "tied with missing cells": Case("tied", missing=0.25),
    "pooled": Case("pooled"),
    "Student-t, pooled, with missing cells": Case("pooled", heavy=True, missing=0.2),
    "Student-t, diagonal": Case("diag", heavy=True, missing=0.2),
    "counts": Case(None, counts=True, missing=0.2),
    "mixture, pooled": Case("pooled", components=3),
    "mixture of t, tied, with missing cells": Case("tied", heavy=True, components=3, missing=0.15),
    "mixture, full, with categories and counts": Case(components=2, categories=True, counts=True),
    "mixture of t, diagonal": Case("diag", heavy=True, components=2),
}


def ranks(case, simulations, seed):
    """For each variable, where the truth fell among the draws, as a share with ties broken at random."""
    rng, out = np.random.default_rng(seed), []
    for _ in range(simulations):
        X, y, truth = case.simulate(rng)
        clf = bd.BayesClassifier(case.family(), draws=120, chains=1, random_state=rng).fit(X, y)
        posterior = clf.idata_["posterior"]
        draws = {name: posterior[name].values.reshape(120, -1)[::4, 0] for name in truth}
        out.append({name: ((draws[name] < value).sum() + rng.random()) / 31 for name, value in truth.items()})
    return pd.DataFrame(out)


def uniformity(shares):
    """p-values that are sensitive to a shift in the ranks, and to too wide or too narrow a posterior."""
    return [stats.kstest(values, "uniform").pvalue for values in (shares, np.abs(2 * shares - 1))]
