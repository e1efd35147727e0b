"""One result for each individual, against the true model of correlated rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.model_selection import GroupShuffleSplit

import bayesdecide as bd

MEANS = np.array([[0, 0], [0.8, 0.5]])


def visits(count, rho, seed, sizes=(1, 9)):
    """Rows, labels, identifiers, and each individual's true P(class 1)."""
    rng = np.random.default_rng(seed)
    labels, ids = rng.integers(2, size=count), rng.permutation(np.repeat(np.arange(count), rng.integers(*sizes, count)))
    own = MEANS[labels] + np.sqrt(rho) * rng.normal(size=(count, 2))
    X = own[ids] + np.sqrt(1 - rho) * rng.normal(size=(len(ids), 2))
    centres = pd.DataFrame(X).groupby(ids).mean().to_numpy()
    spread = np.sqrt(rho + (1 - rho) / np.bincount(ids))[:, None]
    first, second = (stats.norm.logpdf(centres, mean, spread).sum(axis=1) for mean in MEANS)
    return X, labels[ids], ids, special.expit(second - first)


@pytest.mark.parametrize("rho", [0.0, 0.4, 0.95])
def test_log_loss_is_near_the_true_models(rho):
    X, y, ids, _ = visits(500, rho, 0)
    clf = bd.BayesClassifier(bd.Gaussian("tied"), draws=20, random_state=0).fit(X, y, groups=ids)
    X, y, ids, truth = visits(2000, rho, 1)
    result = bd.evaluate(clf, X, y, by=ids)
    fitted = result.probabilities[1].to_numpy()
    assert (special.rel_entr(truth, fitted) + special.rel_entr(1 - truth, 1 - fitted)).mean() < 0.02
    decided = clf.decide(X, by=ids)
    assert decided["max_probability"].to_numpy() == pytest.approx(np.maximum(fitted, 1 - fitted))
    assert f"ρ = {decided.attrs['rho']:.2g}" in result.method
    assert result.n == 2000


def test_known_densities_with_a_stated_rho_are_exact():
    X, _, ids, truth = visits(50, 0.3, 0)
    clf = bd.BayesClassifier.from_densities({k: stats.multivariate_normal(mean) for k, mean in enumerate(MEANS)})
    # Rows with nothing measured do not dilute the others.
    X, ids = np.vstack([X, np.full((3, 2), np.nan)]), np.append(ids, [0, 0, 50])
    result = clf.predictive(X, by=ids, rho=0.3).sel(label=1)
    for name in ("probability", "lower", "upper"):
        assert result[name].values == pytest.approx([*truth, 0.5])
    assert clf.predictive(X, by=ids).attrs["rho"] == 1


def test_intervals_cover_those_of_shared_parameters():
    X, y, ids, _ = visits(60, 0.3, 0)
    clf = bd.BayesClassifier(bd.Gaussian("tied"), class_prior="uniform", random_state=0).fit(X, y, groups=ids)
    X, _, ids, _ = visits(20, 0.3, 1, sizes=(6, 7))
    result = clf.predictive(X, by=ids, rho=0.3).sel(label=1)
    posterior = clf.idata_["posterior"]
    mu, cov = posterior["mu"].values.reshape(-1, 2, 2), posterior["cov"].values.reshape(2000, -1, 2, 2)[:, 0]
    slope = np.linalg.solve(cov, (mu[:, 1] - mu[:, 0])[..., None])[..., 0]
    centres = pd.DataFrame(X).groupby(ids).mean().to_numpy()
    odds = (centres @ slope.T - (slope * mu.mean(axis=1)).sum(axis=1)) * 6 / (1 + 5 * 0.3)
    lower, upper = np.quantile(special.expit(odds), [0.055, 0.945], axis=1)
    # The rows' errors are taken to go together, which is exact for identical rows and otherwise errs on the safe side.
    assert (result["lower"] < lower + 0.02).all() and (result["upper"] > upper - 0.02).all()
    assert (result["upper"] - result["lower"]).mean() < 1.5 * (upper - lower).mean()
    copies = clf.predictive(X[:1].repeat(5, axis=0), by=[0] * 5, rho=1)
    assert copies["upper"].values == pytest.approx(clf.predictive(X[:1])["upper"].values)


@pytest.mark.parametrize("family", [bd.Gaussian(), bd.Stack([bd.Gaussian(), bd.Gaussian("tied")])])
def test_rho_and_a_prior_that_counts_individuals_survive_saving(family, tmp_path):
    rng, labels = np.random.default_rng(0), 1 * (np.arange(60) < 20)
    ids = np.repeat(np.arange(60), np.where(labels, 10, 2))
    X = rng.normal(rng.normal(MEANS[labels])[ids])
    clf = bd.BayesClassifier(family, draws=20, random_state=0).fit(X, labels[ids], groups=ids)
    clf.save(tmp_path / "model.nc")
    assert clf.predictive([[np.nan, np.nan]], by=["x"])["probability"][0].values == pytest.approx([41 / 62, 21 / 62])
    loaded = bd.load(tmp_path / "model.nc")
    assert loaded.predictive(X, by=ids).identical(clf.predictive(X, by=ids))
    assert 0 < loaded.decide(X, by=ids).attrs["rho"] < 1
    assert bd.evaluate(loaded, X, labels[ids], groups=ids, by=ids).log_loss == pytest.approx(
        bd.evaluate(clf, by=ids).log_loss
    )
    for sites in (None, ids % 5):
        assert clf.fit(X, labels[ids], groups=sites).decide(X, by=ids).attrs["rho"] == 1


def test_one_row_each_changes_nothing_and_one_absurd_row_rejects():
    X, y, *_ = visits(100, 0.5, 0)
    clf = bd.BayesClassifier(bd.Mixture(2), draws=50, random_state=0).fit(pd.DataFrame(X, columns=["u", "v"]), y)
    cases = pd.DataFrame({"u": [0, 1, "<0.5"], "v": [1, np.nan, 2], "id": ["c", "a", "b"]})
    by_row, by_id = clf.predictive(cases), clf.predictive(cases, by="id").sel(obs=["c", "a", "b"])
    for name in by_row:
        assert by_id[name].values == pytest.approx(by_row[name].values)
    cases = pd.DataFrame({"u": [0, 0, 1e4, 0], "v": 0, "id": [7, 7, 7, 3]})
    decided = clf.decide(cases, by=cases["id"], reject_cost=0.6)
    assert decided["rejected"].to_dict() == {3: False, 7: True}
    assert decided.index.name == "id"
    assert bd.evaluate(clf, cases, [0] * 4, by="id", reject_cost=0.6).reject_rate == 0.5
    assert clf.decide(cases[:0], by="id").empty


def test_an_individual_is_of_one_class_within_its_group():
    fine = bd.BayesClassifier.from_densities({"a": stats.norm(-2), "b": stats.norm(0, 2), "d": stats.norm(2)})
    X, options = [[-2], [2]], {"by": [0, 0], "rho": 0}
    expected = fine.predictive(X, **options)["probability"].sel(label="b").item()
    merged = fine.merged({"outer": ["a", "d"]})
    assert merged.predictive(X, **options)["probability"].sel(label="b").item() == pytest.approx(expected)
    assert bd.evaluate(merged, X, ["outer"] * 2, **options).probabilities["b"].item() == pytest.approx(expected)


def test_cross_validation_never_splits_an_individual():
    rng, ids = np.random.default_rng(0), np.repeat(np.arange(40), 5)
    X, y = rng.normal(rng.normal(size=(40, 30))[ids], 0.1), ids % 2
    clf = bd.BayesClassifier(bd.Gaussian("tied"), draws=20).fit(X, y)
    assert bd.evaluate(clf).error < 0.1 < 0.2 < bd.evaluate(clf, by=ids).error
    assert bd.evaluate(clf, by=ids, cv=GroupShuffleSplit(6, test_size=10, random_state=0)).n == 60
    with pytest.raises(ValueError, match="different folds"):
        bd.evaluate(clf, by=ids, groups=np.arange(200) % 7)
    with pytest.raises(ValueError, match="several labels"):
        bd.evaluate(clf, by=ids // 2)
    for options, message in (({"by": ids[1:]}, "inconsistent"), ({"rho": 0.5}, "by="), ({"by": ids, "rho": 2}, "rho")):
        with pytest.raises(ValueError, match=message):
            clf.decide(X, **options)


@pytest.mark.filterwarnings("ignore:.*unlabelled")
@pytest.mark.parametrize("grouped", [True, False])
def test_the_labelled_part_of_the_training_table_can_be_evaluated(grouped):
    X, y = bd.datasets.ripley("train")
    ids = np.arange(250) // 5
    clf = bd.BayesClassifier(bd.Gaussian(), draws=20, random_state=0)
    clf.fit(X, [None] * 10 + list(y[10:]), groups=ids if grouped else None)
    assert bd.evaluate(clf, X[10:], y[10:], by=ids[10:]).n == 48
