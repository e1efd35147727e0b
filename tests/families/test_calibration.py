"""Simulation-based calibration of the samplers, and the coverage of credible intervals."""

import numpy as np
import pytest
from prior_simulation import CASES, ranks, uniformity
from scipy import special, stats

import bayesdecide as bd

pytestmark = pytest.mark.filterwarnings("ignore::bayesdecide.ChainsDisagreeWarning", "ignore:.* rows are unlabelled")


@pytest.mark.parametrize("name", CASES)
def test_true_values_rank_uniformly_among_the_draws(name):
    table = ranks(CASES[name], simulations=80, seed=0)
    # About 140 p-values in all, so a right sampler fails once in seventy seeds.
    assert min(min(uniformity(table[variable])) for variable in table) > 1e-4


@pytest.mark.parametrize(
    ("covariance", "d", "df"),
    [("full", 2, np.inf), ("full", 30, np.inf), ("tied", 30, np.inf), ("diag", 30, np.inf), ("full", 10, 5.0)],
)
def test_intervals_cover_the_true_probability(covariance, d, df):
    rng, simulations, covered = np.random.default_rng(d), 300 if df == np.inf else 120, 0
    strength, kappa = 20.0 * d, 3.0 * d  # Classes this alike keep the probabilities off 0 and 1.
    prior = bd.Prior(mean=0, mean_strength=kappa, cov=1, cov_strength=strength)
    for _ in range(simulations):
        if covariance == "diag":
            covs = np.eye(d) * strength / rng.chisquare(2 + strength, (2, 1, d))
        else:
            covs = stats.invwishart(d + 1 + strength, strength * np.eye(d)).rvs(2, random_state=rng)
            covs = covs[[0, 0]] if covariance == "tied" else covs
        truth = [stats.multivariate_t(rng.multivariate_normal(np.zeros(d), c / kappa), c, df) for c in covs]
        shares = rng.dirichlet([1, 1])
        y = rng.choice(2, 41, p=shares)
        y[:2] = y[:2] if len(set(y[:40])) == 2 else -1
        if y[0] < 0:  # Chosen by the data alone, which leaves the coverage as it is.
            simulations -= 1
            continue
        X = np.where(y[:, None], truth[1].rvs(41, random_state=rng), truth[0].rvs(41, random_state=rng))
        family = bd.StudentT(covariance, df=df, prior=prior)
        clf = bd.BayesClassifier(family, draws=100, chains=3, random_state=rng).fit(X[:40], y[:40])
        joint = np.log(shares) + [density.logpdf(X[40]) for density in truth]
        limits = clf.predictive(X[40:], ci_prob=0.8).isel(obs=0, label=0)
        covered += special.logit(limits["lower"].item()) <= joint[0] - joint[1] <= special.logit(limits["upper"].item())
    assert covered / simulations == pytest.approx(0.8, abs=4 * np.sqrt(0.8 * 0.2 / simulations))
