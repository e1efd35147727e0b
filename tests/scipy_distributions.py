"""Every distribution in SciPy that describes a row, with SciPy's own way to its log density."""

import numpy as np
from scipy import stats
from scipy.stats._distr_params import distcont, distdiscrete

# The parameters that SciPy's own tests use.
SHAPES = {name: shapes for name, shapes in [*distcont, *distdiscrete] if isinstance(name, str)}
FROZEN = {name: getattr(stats, name)(*shapes) for name, shapes in SHAPES.items()}

NORMAL, UNIFORM = stats.Normal(mu=1, sigma=2), stats.Uniform(a=1, b=3)
CLASSES = {
    "Normal": NORMAL,
    "Uniform": UNIFORM,
    "Logistic": stats.Logistic(),
    "Binomial": stats.Binomial(n=5, p=0.3),
    "Mixture": stats.Mixture([stats.Normal(), stats.truncate(NORMAL, 2, 5)], weights=[0.3, 0.7]),
    "truncate": stats.truncate(NORMAL, lb=0),
    "exp": stats.exp(NORMAL),
    "log": stats.log(UNIFORM),
    "abs": stats.abs(NORMAL),
    "order_statistic": stats.order_statistic(NORMAL, r=2, n=5),
    "shifted and scaled": 1 - 2 * stats.exp(stats.Logistic()),
}

FLAT = [[1, 1], [1, 1 + 1e-12]]  # Singular to SciPy, though it has a Cholesky factor.
MULTIVARIATE = {
    "multivariate_normal": stats.multivariate_normal([0, 1], [[2, 0.6], [0.6, 1]]),
    "nearly singular normal": stats.multivariate_normal([0, 1], FLAT, allow_singular=True),
    "singular normal": stats.multivariate_normal([0, 1], np.ones((2, 2)), allow_singular=True),
    "multivariate_t": stats.multivariate_t([0, 1], [[2, 0.6], [0.6, 1]], df=3),
    "nearly singular t": stats.multivariate_t([0, 1], FLAT, df=3, allow_singular=True),
    "dirichlet": stats.dirichlet([2, 3, 4]),
    "multinomial": stats.multinomial(10, [0.2, 0.3, 0.5]),
    "dirichlet_multinomial": stats.dirichlet_multinomial([1, 2, 3], 10),
    "multivariate_hypergeom": stats.multivariate_hypergeom([6, 9, 12], 10),
    "normal_inverse_gamma": stats.normal_inverse_gamma(1, 2, 3, 4),
    "vonmises_fisher": stats.vonmises_fisher([0, 0.6, 0.8], 4),
}

# These hold code or data, so `load` asks for them again.
SUPPLIED = {
    "power": UNIFORM**2,
    "reciprocal of a class": 1 / UNIFORM,
    "make_distribution": stats.make_distribution(stats.gamma)(a=2),
    "rv_histogram": stats.rv_histogram(([1, 5, 2], [0, 1, 2, 3])),
    "rv_discrete": stats.rv_discrete(values=([0, 1.5, 4], [0.2, 0.7, 0.1])),
    "gaussian_kde": stats.gaussian_kde(np.random.default_rng(0).normal(size=(2, 30))),
    "Covariance": stats.multivariate_normal(cov=stats.Covariance.from_cholesky([[1, 0], [1, 2e-8]])),
}


def random_rows(distribution, count, seed=1):
    rng, kind = np.random.default_rng(seed), type(distribution).__name__
    if kind == "dirichlet_multinomial_frozen":
        shares = stats.dirichlet.rvs(distribution.alpha, count, rng)
        return np.array([stats.multinomial.rvs(int(distribution.n), p, random_state=rng) for p in shares])
    if kind == "normal_inverse_gamma_frozen":
        return np.column_stack(distribution.rvs(count, rng))
    if kind == "gaussian_kde":
        return distribution.resample(count, rng).T
    if hasattr(distribution, "sample"):
        return distribution.sample(count, rng=rng)[:, None]
    return distribution.rvs(size=count, random_state=rng).reshape(count, -1)


def own_log_density(distribution, rows):
    kind = type(distribution).__name__
    if kind == "normal_inverse_gamma_frozen":
        return distribution.logpdf(rows[:, 0], rows[:, 1])
    if kind in ("dirichlet_frozen", "gaussian_kde"):
        return distribution.logpdf(rows.T)
    discrete = not hasattr(distribution, "logpdf") or any("Discrete" in k.__name__ for k in type(distribution).__mro__)
    return np.ravel(distribution.logpmf(rows) if discrete else distribution.logpdf(rows))
