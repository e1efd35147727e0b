"""What every family promises."""

import pickle

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from catalogue import FAMILIES, classifier, fish
from outside_families import OUTSIDE, by_hand
from scipy import special
from sklearn.base import clone
from sklearn.metrics import log_loss

import bayesdecide as bd
from bayesdecide.families.known.family import KnownDensities
from bayesdecide.inputs.rows import Rows

X, y = fish()
X_new, y_new = fish(900, seed=1)


@pytest.fixture(scope="module", params=[*FAMILIES, *OUTSIDE])
def clf(request):
    with pytest.MonkeyPatch.context() as patch:
        family = FAMILIES[request.param] if request.param in FAMILIES else OUTSIDE[request.param](patch)
        yield classifier(family).fit(X, y)


@pytest.fixture(scope="module")
def single(clf):
    """The classifier itself, or a stack's heaviest member."""
    return next(iter(getattr(clf, "members_", {0: clf}).values()))


def test_every_prediction_derives_from_one_score(clf):
    rows = X_new[:40]
    probability, result, decided = clf.predict_proba(rows), clf.predictive(rows), clf.decide(rows, reject_cost=0.3)
    np.testing.assert_allclose(probability.sum(axis=1), 1)
    np.testing.assert_allclose(np.exp(clf.predict_log_proba(rows)), probability)
    np.testing.assert_allclose(special.softmax(result["log_joint"], axis=1), probability)
    np.testing.assert_allclose(result["probability"], probability)
    np.testing.assert_allclose(decided["typicality"], result["typicality"].max("label"))
    assert list(decided["most_probable"]) == list(clf.predict(rows)) == list(clf.classes_[probability.argmax(axis=1)])
    assert list(decided["rejected"]) == list(probability.max(axis=1) < 0.7)
    assert list(result["obs"].values) == list(decided.index) == list(rows.index)


def test_it_learns_and_is_calibrated(clf):
    probability, right = clf.predict_proba(X_new).max(axis=1), clf.predict(X_new) == y_new
    assert right.mean() > 0.65
    assert right.mean() == pytest.approx(probability.mean(), abs=0.08)


def test_intervals_surround_the_probability_and_nest(clf):
    wide, narrow = (clf.predictive(X_new[:30], ci_prob=share) for share in (0.98, 0.5))
    assert ((wide["lower"] <= narrow["lower"]) & (narrow["upper"] <= wide["upper"])).all()
    assert ((wide["lower"] < wide["probability"]) & (wide["probability"] < wide["upper"])).mean() > 0.95
    assert 0.01 < (narrow["upper"] - narrow["lower"]).mean() < 0.2
    assert wide["mcse"].max() < 0.05


def test_the_centre_of_mass_of_the_interval_draws_is_the_probability(clf):
    model, prior = clf.model_, np.log([0.7, 0.2, 0.1])
    rows = model.schema.read(X_new[:20].assign(length=X_new["length"][5:]))
    draws = model.fit.log_density_draws(rows, np.tile(prior, (20, 1)), 4000) + prior
    expected = special.softmax(model.fit.log_density(rows) + prior, axis=1)
    np.testing.assert_allclose(bd.decision.probabilities(draws), expected, atol=0.02)


def test_typicality_is_uniform_for_the_models_own_rows_with_and_without_holes(single):
    if isinstance(single.family, bd.Indicators):
        pytest.skip("Its densities are not those of its simulated categories.")
    fit, labels = single.model_.fit, np.arange(3000) % 3
    rows = fit.simulate(labels, np.random.default_rng(0))
    # A member ranks among few replicates, since the stack ranks its result again.
    slack = 0.05 if fit.sampling.rough_typicality else 0.02
    for holes in (0, [0, np.nan, 0, 0]):
        own = fit.score(Rows(rows + holes)).typicality[np.arange(3000), labels]
        assert (own < 0.05).mean() == pytest.approx(0.05, abs=slack)
        assert (own < 0.5).mean() == pytest.approx(0.5, abs=3 * slack)


def test_a_stranger_is_rejected_as_atypical(clf):
    rows = X_new[:1].assign(length=4000.0)
    assert clf.predict_proba(rows).sum() == pytest.approx(1)
    assert list(clf.decide(rows, min_typicality=0.01)["reason"]) == ["atypical"]


def test_another_prior_needs_no_refit(clf):
    prior = {"east": 0.9, "north": 0.1, "west": 0.0}
    expected = clf.predict_proba(X_new[:20]) * list(prior.values())
    shifted = clf.predict_proba(X_new[:20], class_prior=prior)
    np.testing.assert_allclose(shifted, expected / expected.sum(axis=1, keepdims=True))
    refitted = clone(clf).set_params(class_prior=prior).fit(X, y)
    assert refitted.predictive(X_new[:5]).equals(clf.predictive(X_new[:5], class_prior=prior))


def test_a_row_does_not_depend_on_its_neighbours(clf):
    rows = X_new[:4].assign(mass=[np.nan, 400, 500, np.nan])
    whole = clf.predictive(rows)
    for i in range(3):
        alone = clf.predictive(rows[i : i + 1])
        np.testing.assert_allclose(alone.to_dataarray(), whole.isel(obs=[i]).to_dataarray(), atol=1e-7)
    assert clf.predict_proba(rows[:0]).shape == clf.predictive(rows[:0])["lower"].shape == (0, 3)
    assert clf.decide(rows[:0]).shape == (0, 7)


def test_missing_cells_are_integrated_out(single):
    masses = np.geomspace(30, 8000, 1500)
    grid = X_new.iloc[[0] * len(masses)].assign(mass=masses)
    joint = np.exp(single.model_.log_density(single.model_.schema.read(grid)))
    marginal = np.exp(single.model_.log_density(single.model_.schema.read(grid[:1].assign(mass=np.nan))))
    np.testing.assert_allclose(np.trapezoid(joint, masses, axis=0), marginal[0], rtol=5e-3)


def test_holes_in_training_and_an_empty_row(clf):
    holed = X.mask(np.random.default_rng(0).random(X.shape) < 0.1)
    holed.iloc[0] = np.nan
    refitted = clone(clf).fit(holed, y)
    whole, with_holes = clf.predict_proba(X_new), refitted.predict_proba(X_new)
    assert log_loss(y_new, with_holes) < 1.1 * log_loss(y_new, whole)
    if not isinstance(clf.family, bd.Screened):  # Holes can tip its choice between columns that tell about as much.
        assert np.abs(with_holes - whole).mean() < 0.05
    empty = refitted.predictive(holed[:1])
    np.testing.assert_allclose(empty["probability"], 1 / 3, atol=1e-9)
    np.testing.assert_allclose(empty["typicality"], 1)


def test_an_unseen_category_counts_as_missing(clf):
    unseen, missing = X_new[:5].assign(colour="striped"), X_new[:5].assign(colour=None)
    np.testing.assert_allclose(clf.predict_proba(unseen), clf.predict_proba(missing))


def test_arviz_reads_the_posterior(clf, single):
    assert clf.idata_["posterior"]["class_prior"].dims == ("chain", "draw", "label")
    assert list(single.idata_["posterior"]["label"].values) == ["east", "north", "west"]
    assert np.isfinite(az.summary(single.idata_, kind="stats")["mean"].astype(float)).all()
    # LOO estimates how well new rows are predicted, so it checks the log likelihood's units too.
    model = single.model_
    held_out = model.log_density(model.schema.read(X_new))[np.arange(900), np.searchsorted(clf.classes_, y_new)]
    if not isinstance(single.family, KnownDensities):  # They learn nothing from a row that could be left out.
        assert az.loo(single.idata_).elpd / len(X) == pytest.approx(held_out.mean(), abs=0.5)


def test_predictive_checks_have_their_groups(single):
    tree = bd.sample_predictive(single)
    assert {"prior", "prior_predictive", "posterior_predictive"} <= set(tree.children)
    assert "log_prior" in tree.children or isinstance(single.family, KnownDensities)
    replicated = tree["posterior_predictive"]["x"].sel(feature="length")
    assert replicated.median() == pytest.approx(X["length"].median(), rel=0.05)
    assert set(tree["prior"].data_vars) == set(tree["posterior"].data_vars)
    unfitted = bd.sample_predictive(clone(single), X, y, feature="length")
    assert set(unfitted["prior"].data_vars) == set(tree["prior"].data_vars)
    assert unfitted["prior_predictive"]["x"].dims == ("chain", "draw", "obs")


def test_arviz_draws_its_checks():
    tree = bd.sample_predictive(classifier(bd.Gaussian(), draws=250).fit(*bd.datasets.ripley("train")))
    for plot in (az.plot_trace, az.plot_ppc_dist, az.plot_prior_posterior):
        assert plot(tree, backend="matplotlib").get_viz("figure").axes
    plt.close("all")
    assert (az.psense_summary(tree, var_names="mu")["prior"].astype(float) < 0.05).all()


def test_it_has_a_pymc_model(single):
    model = bd.pymc_model(single)
    assert "class_prior" in model.named_vars
    assert model.observed_RVs
    assert list(model.coords["label"]) == ["east", "north", "west"]


def test_the_rules_error_is_its_share_of_errors_among_the_models_own_rows(clf):
    expected = bd.bayes_error(clf, draws=25, rows=200, measure=hasattr(clf, "members_"))
    draws, model = expected["rule_error"].values, clf.model_
    if "cv_error" in expected:  # A stack's is a bootstrap of its folds' errors, with half an error more a class.
        found, variance = (expected["cv_error"].item() * 50 + 0.5) / 50.5, 0.0
    else:
        labels = np.arange(6000) % 3
        rows = Rows(model.fit.simulate(labels, np.random.default_rng(0)))
        found = (model.probabilities(rows, model.own_prior).argmax(axis=1) != labels).mean()
        variance = found * (1 - found) / len(labels)
    error = np.sqrt(variance + draws.var() / az.ess(draws, method="mean"))
    assert draws.mean() == pytest.approx(found, abs=4 * error)
    assert 4 * error < 0.035


def test_it_survives_saving_and_pickling(clf, single, tmp_path):
    clf.save(tmp_path / "model.nc")
    for copy in (bd.load(tmp_path / "model.nc", build=by_hand), pickle.loads(pickle.dumps(clf))):
        assert copy.predictive(X_new[:5]).identical(clf.predictive(X_new[:5]))
        assert copy.describe() == clf.describe()
        member = next(iter(getattr(copy, "members_", {0: copy}).values()))
        assert member.idata_["posterior"].dataset.equals(single.idata_["posterior"].dataset)


def test_the_description_names_every_column(clf):
    text = clf.describe()
    assert all(column in text for column in X.columns)
    assert "inferred from the training counts" in text


def test_a_constant_column_changes_nothing(clf):
    if isinstance(clf.family, bd.PyMCFamily | KnownDensities):
        pytest.skip("The user's model says which columns there are.")
    padded = clone(clf).fit(X.assign(tank=7.0), y)
    pd.testing.assert_frame_equal(padded.decide(X_new[:50].assign(tank=-1.0)), clf.decide(X_new[:50]), atol=1e-7)
