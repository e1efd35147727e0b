"""Tables drawn from stated priors with SciPy alone, for calibration studies. Nothing here uses the samplers."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

import bayesdecide as bd
from bayesdecide.components.ordinal import Thresholds
from bayesdecide.families.warps.base import Warped

MEAN, COV = np.array([10.0, -2.0]), np.array([[4.0, 0.3], [0.3, 0.25]])
COV_STRENGTH, COUNT_MEAN, LEVELS = 3.0, 5.0, 3
CUTS = np.array([-np.inf, 8.0, 10.0, 11.0, np.inf])
# For each column: two ranges, of which a row has one. A value within it is known only to be so.
LIMITS = {
    "a": [(-np.inf, 10.0), (9.0, 13.0)],
    "b": [(-2.0, np.inf), (-np.inf, -2.3)],
    "count": [(-np.inf, 2.5), (5.5, np.inf)],
}


class StatedCuts(Warped):
    """The first column is ordinal. A fit sets the cuts by the data, but calibration needs them known beforehand."""

    def __init__(self, family):
        self.family = family

    def warp(self, sample):
        return Thresholds(np.array([0]), (CUTS,))


@dataclass
class Case:
    """A model with every kind of prior stated, or left to its documented hyperprior."""

    covariance: str | None = "full"
    heavy: bool = False
    components: int = 1
    missing: float = 0.0
    categories: bool = False
    counts: bool = False
    bounds: bool = False
    ordinal: bool = False
    doubtful: bool = False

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
        family = bd.Mixture(
            self.components,
            covariance=self.covariance or "auto",
            df=None if self.heavy else np.inf,
            counts="count" if self.counts else None,
            prior=prior,
        )
        return StatedCuts(family) if self.ordinal else family

    def draw(self, rng, rows):
        """Whole columns, labels, and the true value of one entry of each variable of the posterior."""
        classes, first, columns, truth = 2 + self.doubtful, slice(self.components), {}, {}
        y = labels = np.repeat(range(classes), rows // 3 if self.doubtful else rows)
        if self.doubtful:
            shares = rng.dirichlet(np.ones(classes))
            truth["unlabelled_share"], unknown = shares[0], rng.choice(classes, 2 * rows, p=shares)
            # Either of a row's two candidates is as likely to have been added to the other.
            given = [None if rng.random() < 0.5 else {k, (k + rng.integers(1, 3)) % 3} for k in unknown]
            y, labels = np.concatenate([y, unknown]), [*y, *given]
        total, weights = classes * self.components, rng.dirichlet(np.ones(self.components), classes)
        z = np.array([k * self.components + rng.choice(self.components, p=weights[k]) for k in y])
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
            size = rng.lognormal(np.log(10), 2, classes).repeat(self.components)
            p = rng.beta(1, 1 + size / COUNT_MEAN)
            columns["count"] = rng.negative_binomial(size[z], 1 - p[z]).astype(float)
            truth |= {"count_size": size[0], "count_mean": weights[0] @ (size * p / (1 - p))[first]}
        if self.components > 1:
            truth["effective_components"] = 1 / (weights[0] ** 2).sum()
        return columns, labels, truth

    def simulate(self, rng, rows=12):
        """X, y and the true values, which are those of the first class."""
        columns, labels, truth = self.draw(rng, rows)
        X = pd.DataFrame(columns)
        X = X.mask(rng.random(X.shape) < self.missing)
        if self.ordinal:
            X["a"] = pd.cut(X["a"], CUTS, labels=["none", "mild", "clear", "severe"])
        for name in X.columns.intersection(LIMITS).drop(["a"] * self.ordinal) if self.bounds else ():
            X[name] = [_coarsened(value, *LIMITS[name][rng.integers(2)]) for value in X[name]]
        # An unseen level or a constant column changes the model. Choosing by the data alone keeps ranks uniform.
        plain = X[: len(X) - 2 * rows * self.doubtful].map(lambda cell: None if _is_bound(cell) else cell)
        return (X, labels, truth) if (plain.nunique() >= LEVELS).all() else self.simulate(rng, rows)

    def _covariances(self, rng, total, truth):
        if self.covariance == "diag":
            return np.eye(2) * COV_STRENGTH * np.diag(COV) / rng.chisquare(2 + COV_STRENGTH, (total, 1, 2))
        covs = stats.invwishart(3 + COV_STRENGTH, COV_STRENGTH * COV).rvs(total, random_state=rng)
        if self.covariance == "pooled":
            truth["pooling"] = rng.lognormal(np.log(20), 1.5)
            nu = 3 + truth["pooling"]
            return stats.invwishart(nu, nu * covs[0]).rvs(total, random_state=rng)
        return covs if self.covariance == "full" else covs[[0] * total]


def _coarsened(value, lower, upper):
    if not lower < value < upper:
        return value
    return f"<{upper}" if np.isinf(lower) else f">{lower}" if np.isinf(upper) else pd.Interval(lower, upper)


def _is_bound(cell):
    return isinstance(cell, pd.Interval) or str(cell)[0] in "<>"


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
    "full with bounds": Case(bounds=True, missing=0.1),
    "Student-t, diagonal, with bounds and counts": Case("diag", heavy=True, counts=True, bounds=True, missing=0.1),
    "Student-t, tied, with an ordinal column and bounds": Case("tied", heavy=True, ordinal=True, bounds=True),
    "diagonal with an ordinal column": Case("diag", ordinal=True, missing=0.1),
    "full with doubtful labels": Case(doubtful=True, missing=0.1),
    "diagonal with categories, counts and doubtful labels": Case("diag", categories=True, counts=True, doubtful=True),
    "mixture, pooled, with bounds and doubtful labels": Case("pooled", components=2, bounds=True, doubtful=True),
}


def ranks(case, simulations, seed):
    """For each variable, where the truth fell among the draws, as a share with ties broken at random."""
    rng, out = np.random.default_rng(seed), []
    for _ in range(simulations):
        X, y, truth = case.simulate(rng)
        clf = bd.BayesClassifier(case.family(), draws=120, chains=1, random_state=rng).fit(X, y)
        variables = clf.model_.posterior.draws(np.arange(0, 120, 4)).variables()  # Those of idata_, sooner.
        draws = {name: variables[name][1].reshape(30, -1)[:, 0] for name in truth}
        out.append({name: ((draws[name] < value).sum() + rng.random()) / 31 for name, value in truth.items()})
    return pd.DataFrame(out)


def uniformity(shares):
    """p-values that are sensitive to a shift in the ranks, and to too wide or too narrow a posterior."""
    return [stats.kstest(values, "uniform").pvalue for values in (shares, np.abs(2 * shares - 1))]
