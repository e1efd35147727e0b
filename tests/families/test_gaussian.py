"""The conjugate Gaussians and the Student-t predictive, against SciPy and brute force."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import bayesdecide as bd
from bayesdecide.components.densities.tails import predictive_t

KAPPA, STRENGTH = 0.3, 2.5


def table(d, sizes=(12, 7, 20), seed=0):
    rng = np.random.default_rng(seed)
    y = np.repeat(range(len(sizes)), sizes)
    X = rng.normal(size=(len(y), d)) @ (np.eye(d) + rng.normal(size=(d, d)) / d) + 0.7 * y[:, None] + 5
    return X, y, rng.normal(5.7, 1.2, size=(70, d))


def fitted(covariance, X, y, **options):
    prior = bd.Prior(mean=5.0, mean_strength=KAPPA, cov=2.0, cov_strength=STRENGTH)
    return bd.BayesClassifier(bd.Gaussian(covariance, prior=prior), random_state=0, **options).fit(X, y)


def posterior(covariance, X, y):
    """(m, κ, ν, Ψ) of each class, from the textbook update."""
    d, parts = X.shape[1], []
    for rows in (X[y == k] for k in np.unique(y)):
        n, gap = len(rows), rows.mean(axis=0) - 5.0
        scatter = (n - 1) * np.cov(rows.T).reshape(d, d) + KAPPA * n / (KAPPA + n) * np.outer(gap, gap)
        parts.append((5.0 + n * gap / (KAPPA + n), KAPPA + n, n, scatter))
    if covariance == "tied":
        parts = [(m, kappa, len(X), sum(part[3] for part in parts)) for m, kappa, _, _ in parts]
    if covariance == "spherical":
        return [(m, k, d + 1 + STRENGTH + n * d, (2 * STRENGTH + np.trace(s)) * np.eye(d)) for m, k, n, s in parts]
    return [(m, kappa, d + 1 + STRENGTH + n, 2 * STRENGTH * np.eye(d) + s) for m, kappa, n, s in parts]


def student(m, kappa, nu, psi, seen=slice(None)):
    dof = nu - len(m) + 1
    return stats.multivariate_t(m[seen], psi[seen][:, seen] * (kappa + 1) / (kappa * dof), dof)


def log_shares(y):
    return np.log((np.bincount(y) + 1) / (len(y) + y.max() + 1))


@pytest.mark.parametrize("covariance", ["full", "tied", "spherical"])
@pytest.mark.parametrize("d", [1, 2, 5, 9])
def test_predictive_is_the_multivariate_t(covariance, d):
    X, y, new = table(d)
    expected = np.stack([student(*part).logpdf(new) for part in posterior(covariance, X, y)], axis=1) + log_shares(y)
    clf = fitted(covariance, X, y)
    np.testing.assert_allclose(clf.predictive(new)["log_joint"], expected, atol=1e-9)
    np.testing.assert_allclose(clf.predict_proba(new), special.softmax(expected, axis=1), atol=1e-10)


def test_diagonal_predictive_skips_missing_cells_in_training_and_prediction():
    X, y, new = table(7)
    rng = np.random.default_rng(1)
    X[rng.random(X.shape) < 0.1], new[rng.random(new.shape) < 0.3] = np.nan, np.nan
    expected = np.tile(log_shares(y), (len(new), 1))
    for column, cells in zip(X.T, new.T, strict=True):
        seen = ~np.isnan(column)
        for k, part in enumerate(posterior("full", column[seen, None], y[seen])):
            expected[:, k] += np.where(np.isnan(cells), 0, student(*part).logpdf(np.nan_to_num(cells)[:, None]))
    np.testing.assert_allclose(fitted("diag", X, y).predictive(new)["log_joint"], expected, atol=1e-9)


def test_diagonal_predictive_of_many_columns_and_of_far_rows():
    X, y, new = table(150)
    new[0], new[1, :70] = 1e8, -1e20
    expected = np.tile(log_shares(y), (len(new), 1))
    for column, cells in zip(X.T, new.T, strict=True):
        expected += np.transpose(
            [student(*part).logpdf(cells[:, None]) for part in posterior("full", column[:, None], y)]
        )
    np.testing.assert_allclose(fitted("diag", X, y).predictive(new)["log_joint"], expected, rtol=1e-11)


@pytest.mark.parametrize("covariance", ["full", "tied", "spherical"])
def test_missing_cells_give_the_marginal_t(covariance):
    X, y, new = table(6)
    new[:, 1:][np.random.default_rng(2).random((len(new), 5)) < 0.4] = np.nan
    result = fitted(covariance, X, y).predictive(new)
    for i, row in enumerate(new):
        seen = ~np.isnan(row)
        expected = [student(*part, seen).logpdf(row[seen]) for part in posterior(covariance, X, y)]
        np.testing.assert_allclose(result["log_joint"][i], expected + log_shares(y), atol=1e-9)


def test_typicality_is_the_tail_of_the_f_distribution():
    X, y, new = table(4)
    new[:20, 2] = np.nan
    typicality = fitted("full", X, y).predictive(new)["typicality"].values
    for i, row in enumerate(new):
        seen = ~np.isnan(row)
        for k, part in enumerate(posterior("full", X, y)):
            t = student(*part, seen)
            gap = row[seen] - t.loc
            expected = stats.f.sf(gap @ np.linalg.solve(t.shape, gap) / t.dim, t.dim, t.df)
            assert typicality[i, k] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("covariance", ["full", "tied", "diag", "spherical"])
def test_intervals_match_weighted_matrix_draws(covariance):
    X, y, new = table(3)
    new, count = new[:6], 40_000
    new[:2, 1] = np.nan
    clf = fitted(covariance, X, y, draws=count // 4)
    mu, cov, shares = (clf.idata_["posterior"][name].values for name in ("mu", "cov", "class_prior"))
    result = clf.predictive(new, ci_prob=0.8)
    for i, row in enumerate(new):
        seen = ~np.isnan(row)
        gap, part = (row - mu)[..., seen, None], cov[..., seen, :][..., seen]
        square = (gap * np.linalg.solve(part, gap)).sum(axis=(-1, -2))
        joint = (shares * np.exp(-square / 2) / np.sqrt(np.linalg.det(part))).reshape(count, 3)
        weights = joint.sum(axis=1) / joint.sum()
        error = np.sqrt(0.1 * 0.9 * ((weights**2).sum() + 1 / count))
        np.testing.assert_allclose(result["probability"][i], joint.sum(axis=0) / joint.sum(), atol=8 * error)
        for limit, tail in (("lower", 0.1), ("upper", 0.9)):
            below = weights @ (joint / joint.sum(axis=1, keepdims=True) < result[limit].values[i])
            np.testing.assert_allclose(below, tail, atol=5 * error)


def test_averaging_comes_before_normalising():
    rng = np.random.default_rng(0)
    a, b = (stats.zscore(rng.normal(size=n), ddof=1) for n in (4, 40))
    draws = []
    for rows in (a, b + 2):
        variance = (len(rows) - 1) / rng.chisquare(len(rows) - 1, 400_000)
        draws.append(stats.norm(rng.normal(rows.mean(), np.sqrt(variance / len(rows))), np.sqrt(variance)).logpdf(6))
    joint = np.stack(draws, axis=1)[:, None]
    assert bd.decision.probabilities(joint)[0, 0] == pytest.approx(0.8625, abs=4 * bd.decision.mcse(joint)[0, 0])
    assert special.softmax(joint, axis=2)[:, 0, 0].mean() == pytest.approx(0.263, abs=0.004)


@pytest.mark.parametrize(("df", "dof", "d"), [(4, 50, 2), (4, 50, 20), (15, 15, 4), (2, 200, 5), (30, 8, 3)])
def test_the_matched_t_is_near_the_integral_over_tail_weights(df, dof, d):
    kappa = float(dof)
    nu, spread = (value.item() for value in predictive_t(*np.array([[dof], [kappa], [df]], float)))
    matched = stats.multivariate_t(np.zeros(d), np.eye(d) / (spread * nu), nu)
    for share in (0.05, 0.5, 0.9, 0.99):
        row = np.sqrt(stats.f.ppf(share, d, nu) * d / (spread * nu)) * np.eye(d)[0]

        def given(u, row=row):
            t = stats.multivariate_t(np.zeros(d), np.eye(d) * (1 / u + 1 / kappa) / dof, dof)
            return np.exp(t.logpdf(row) - matched.logpdf(row)) * stats.gamma.pdf(u, df / 2, scale=2 / df)

        assert np.log(integrate.quad(given, 0, 15, points=[0.01, 0.1, 1])[0]) == pytest.approx(0, abs=0.08)


def test_the_trace_says_what_it_leaves_out():
    X, y, _ = table(120)
    posterior = bd.BayesClassifier(bd.Gaussian("diag")).fit(X, y).idata_["posterior"]
    assert "cov" not in posterior
    assert "cov" in posterior.attrs["left_out"]
    assert posterior["sd"].shape == (4, 500, 3, 120)


def test_the_means_of_a_wide_model_are_drawn_without_matrices():
    X, y, _ = table(400)
    trace = fitted("tied", X, y).idata_
    assert set(trace["posterior"].data_vars) == {"mu", "class_prior"}
    assert "log_likelihood" not in trace.children
    m, kappa, nu, psi = posterior("tied", X, y)[1]
    expected = stats.t(nu - 399, m[-1], np.sqrt(psi[-1, -1] / (kappa * (nu - 399))))
    assert stats.kstest(trace["posterior"]["mu"][:, :, 1, -1].values.ravel(), expected.cdf).pvalue > 1e-4


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        (bd.Prior(mean=[1, 2, 3]), "2 columns"),
        (bd.Prior(cov=[[1, 2], [2, 1]]), "positive definite"),
        (bd.Prior(cov_strength=-1), "positive number"),
        (bd.Prior(mean={"x0": 1}), "x1"),
    ],
)
def test_a_bad_prior_is_named(prior, message):
    X, y, _ = table(2)
    with pytest.raises(ValueError, match=message):
        bd.BayesClassifier(bd.Gaussian(prior=prior)).fit(X, y)
