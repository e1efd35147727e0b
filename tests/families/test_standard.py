"""What each family is for."""

import signal
import threading

import arviz as az
import numpy as np
import pandas as pd
import pytest
from catalogue import blobs, classifier, fish
from scipy import integrate, special, stats

import bayesdecide as bd


def test_pooling_spans_lda_to_qda():
    X, y = blobs((300, 300, 3), d=4)
    alike = classifier(bd.Gaussian("pooled")).fit(X, y).idata_["posterior"]
    X[y == 1] *= [5, 0.2, 3, 0.3]
    unlike = classifier(bd.Gaussian("pooled")).fit(X, y).idata_["posterior"]
    assert alike["pooling"].median() > 50 > 5 > unlike["pooling"].median()
    np.testing.assert_allclose(alike["cov"].sel(label=2).mean(["chain", "draw"]), np.eye(4), atol=0.25)


def test_a_student_t_shrugs_off_gross_outliers():
    (X, y), (new, _), rng = blobs((100, 100, 100)), blobs((1000, 1000, 1000), seed=1), np.random.default_rng(0)
    spoiled = X + (np.arange(300) % 20 == 0)[:, None] * rng.normal(0, 50, X.shape)
    changed = [
        (classifier(family).fit(X, y).predict(new) != classifier(family).fit(spoiled, y).predict(new)).mean()
        for family in (bd.StudentT(), bd.Gaussian())
    ]
    assert changed[0] < 0.035 < 0.1 < changed[1]


def test_a_mixture_finds_ripleys_clusters_with_no_false_alarm():
    clf = bd.BayesClassifier(bd.Mixture(), random_state=0).fit(*bd.datasets.ripley("train"))
    X, y = bd.datasets.ripley("test")
    assert (clf.predict(X) != y).sum() <= 95
    low, high = bd.bayes_error(clf)["bayes_error"].quantile([0.025, 0.975])
    assert low < 0.0893 < high
    assert az.summary(clf.idata_)["r_hat"].astype(float).max() < 1.02
    assert (abs(clf.idata_["posterior"]["effective_components"].median(["chain", "draw"]) - 2.3) < 0.5).all()


def test_categories_have_the_dirichlet_predictive():
    X, y = fish()
    clf = classifier(bd.Categorical(prior=bd.Prior(level_concentration=2)), class_prior="uniform")
    counts = pd.crosstab(X["spots"], y) + 2
    expected = (counts / counts.sum()).loc[X["spots"]].to_numpy()
    result = clf.fit(X[["spots"]], y).predict_proba(X)
    np.testing.assert_allclose(result, expected / expected.sum(axis=1, keepdims=True))


def test_counts_match_integration_over_the_posterior():
    x = np.array([0, 3, 9, 1, 22, 4, 7, 7, 8, 6, 9, 7])
    clf = classifier(bd.Counts(prior=bd.Prior(count_mean=5)), draws=2000).fit(x[:, None], np.repeat([0, 1], 6))
    size, p = np.geomspace(1e-3, 1e5, 300)[:, None], special.expit(np.linspace(-18, 10, 1500))

    def evidence(counts):
        prior = stats.norm.pdf(np.log(size), np.log(10), 2) * stats.beta.pdf(p, 1, 1 + size / 5)
        return integrate.trapezoid(prior * np.prod([stats.nbinom.pmf(n, size, 1 - p) for n in counts], axis=0), p).sum()

    result = clf.predictive([[2], [7], [14]])
    expected = np.array([[evidence([*own, new]) / evidence(own) for own in (x[:6], x[6:])] for new in (2, 7, 14)])
    assert (
        abs(result["probability"] - expected / expected.sum(axis=1, keepdims=True)) < 6 * result["mcse"] + 0.005
    ).all()
    with pytest.raises(ValueError, match=r"'x0' is modelled as a count, but holds 1\.5"):
        clf.predict([[1.5]])


def test_a_product_multiplies_its_parts():
    X, y = fish()
    parts = [(["length", "mass"], bd.LogScale()), (["spots", "colour"], bd.Categorical())]
    expected = np.prod([classifier(family).fit(X[columns], y).predict_proba(X) for columns, family in parts], axis=0)
    result = classifier(bd.Product(parts)).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(result, expected / expected.sum(axis=1, keepdims=True))


def test_the_log_scale_carries_its_jacobian():
    X, y = blobs()
    on_logs = classifier(bd.Gaussian()).fit(X, y).predictive(X)["log_joint"]
    clf = classifier(bd.LogScale()).fit(np.exp(X), y)
    np.testing.assert_allclose(clf.predictive(np.exp(X))["log_joint"], on_logs - X.sum(axis=1, keepdims=True))
    with pytest.raises(ValueError, match="'x1' is on the log scale, but holds 0"):
        clf.predict([[1, 0, 1]])


def test_unskewing_comes_near_the_log_scale():
    (X, y), (new, _) = blobs((200, 200)), blobs((500, 500), seed=1)
    log, unskewed, plain = (
        classifier(family).fit(np.exp(X), y).predict_proba(np.exp(new))
        for family in (bd.LogScale(), bd.Unskewed(), bd.Gaussian())
    )
    assert np.abs(unskewed - log).mean() < np.abs(plain - log).mean() / 2


def test_chains_that_disagree_say_so():
    X, y = blobs((60, 60), d=40, gap=0)
    family = bd.Mixture(4, covariance="full", prior=bd.Prior(cov_strength=1))
    with pytest.warns(bd.ChainsDisagreeWarning, match="Monte Carlo error"):
        classifier(family, draws=20).fit(X, y)


def test_ctrl_c_stops_a_long_fit_and_leaves_the_classifier_as_it_was(request):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    clf = classifier(bd.StudentT()).fit(*blobs())
    before, threads = clf.predict_proba(blobs()[0]), threading.active_count()
    timer = threading.Timer(0.5, signal.pthread_kill, (threading.main_thread().ident, signal.SIGINT))
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        clf.set_params(draws=20_000).fit(*blobs((5000, 5000)))
    timer.join()
    assert not [thread for thread in threading.enumerate()[threads:] if thread.name.startswith("ThreadPool")]
    np.testing.assert_array_equal(clf.predict_proba(blobs()[0]), before)


@pytest.mark.parametrize(
    ("family", "message"),
    [
        (bd.Gaussian("round"), "full, tied, pooled"),
        (bd.StudentT(df=0), "at least 1"),
        (bd.Mixture(0), "positive whole number"),
        (bd.Mixture(counts="colour"), "is a category"),
        (bd.Product([("depth", bd.Gaussian())]), "'depth', which is not among"),
        (bd.Product([("mass", bd.Gaussian()), (1, bd.StudentT())]), "in two parts"),
        (bd.LogScale(columns="colour"), "is a category"),
    ],
)
def test_bad_settings_are_named(family, message):
    with pytest.raises(ValueError, match=message):
        classifier(family).fit(*fish())
