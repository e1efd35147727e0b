"""The default and the single families, as a user of ArviZ meets them."""

import pickle
import subprocess
import sys

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from catalogue import classifier, fish
from scipy import stats

import bayesdecide as bd

pytestmark = pytest.mark.filterwarnings("ignore:Estimated shape parameter")

X, y = fish()
X.iloc[0], X.iloc[1, 0] = np.nan, np.nan


@pytest.fixture(scope="module")
def default():
    return classifier(None).fit(X, y)


def test_the_default_shows_its_weights_and_the_classes_in_the_tables_units(default):
    tree = default.idata_
    posterior, name = tree["posterior"], tree.attrs["describing_model"]
    np.testing.assert_allclose(posterior["weight"].mean(("chain", "draw")), default.weights_)
    assert list(posterior["member"].values) == list(default.members_)
    mu = posterior["mu"].sel(feature=["length", "mass"])
    assert (abs(mu.mean(("chain", "draw")) - X[["length", "mass"]].groupby(y).mean().values) < mu.std("draw")).all()
    assert "scale" not in tree.attrs
    assert repr(name) in tree.attrs["note"]
    assert tree.attrs["note"] in default.describe()


def test_arviz_works_on_the_default(default):
    tree = default.idata_
    assert "mu[east, length]" in az.summary(tree, var_names=["mu", "weight"]).index
    assert az.loo(tree).n_data_points == len(X) - 1
    assert (az.psense_summary(tree, var_names="mu")["likelihood"].astype(float) > 0).all()
    for plot, names in ((az.plot_forest, "mu"), (az.plot_trace, "class_prior")):
        assert plot(tree, var_names=names, backend="matplotlib").get_viz("figure").axes
    plt.close("all")


def test_a_member_is_a_child_that_is_drawn_when_read_and_names_its_scale():
    members = {"plain": bd.Gaussian(), "prior": bd.LogScale(bd.StudentT("diag"), ["mass"])}
    clf = classifier(bd.Stack(members, cv=3, concentration=5)).fit(X, y)
    child, member = clf.idata_["prior (member)"], clf.members_["prior"]
    assert "posterior" not in vars(member.model_)
    assert child["posterior"]["mu"].equals(member.idata_["posterior"]["mu"])
    for holder in (child, child["posterior"], child["posterior"]["mu"], bd.sample_predictive(member)["prior"]):
        assert "'mass' are on the log scale" in holder.attrs["scale"]
    assert "nu" in bd.pymc_model(clf, member="prior").named_vars
    assert "nu" not in bd.pymc_model(clf).named_vars
    with pytest.raises(ValueError, match="no member 'other'"):
        bd.pymc_model(clf, member="other")


def test_plain_arviz_reads_a_file_and_an_unpickled_classifier(default, tmp_path):
    default.save(tmp_path / "model.nc")
    (tmp_path / "model.pickle").write_bytes(pickle.dumps(classifier(bd.Gaussian("diag")).fit(X, y)))
    script = """
import pickle, sys, arviz as az
print(az.summary(az.from_netcdf("model.nc"), var_names="mu").index[0], "bayesdecide" in sys.modules)
print(az.summary(pickle.load(open("model.pickle", "rb")).idata_, var_names="mu").index[0])
"""
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert result.stdout.splitlines() == ["mu[east, length] False", "mu[east, length]"]


def test_pointwise_checks_work_on_one_column(default):
    tree = bd.sample_predictive(default, feature="length")
    np.testing.assert_array_equal(tree["observed_data"]["x"], X["length"][2:])
    assert az.loo_pit(tree)["x"].shape == (len(X) - 2,)
    for plot in (az.plot_loo_pit, az.plot_ppc_pit, az.plot_ppc_interval):
        assert plot(tree, backend="matplotlib").get_viz("figure").axes
    plt.close("all")
    colour = bd.sample_predictive(default, feature="colour")
    assert colour["posterior_predictive"]["x"].dtype == np.int64
    assert colour.attrs["levels"] == ["dark", "pale"]
    assert stats.kstest(az.loo_pit(colour)["x"], "uniform").pvalue > 1e-3
    with pytest.raises(ValueError, match="feature names 'width'"):
        bd.sample_predictive(default, feature="width")


def test_loo_pit_is_that_of_the_exact_leave_one_out_predictive():
    rng = np.random.default_rng(0)
    labels = np.arange(60) % 2
    x, prior = rng.normal(labels), bd.Prior(mean=0, mean_strength=1, cov=1, cov_strength=2)
    clf = classifier(bd.Gaussian("diag", prior=prior), draws=1000).fit(x[:, None], labels)
    expected = []
    for i in range(60):
        others = x[(labels == labels[i]) & (np.arange(60) != i)]
        mean, nu = others.sum() / 30, 4 + 29
        scatter = 2 + ((others - mean) ** 2).sum() + mean**2
        expected.append(stats.t(nu, mean, np.sqrt(scatter / nu * 31 / 30)).cdf(x[i]))
    # Four errors of a share among 4,000 draws.
    np.testing.assert_allclose(az.loo_pit(bd.sample_predictive(clf, feature=0))["x"], expected, atol=0.032)


def test_bounded_cells_do_not_make_a_right_model_look_wrong():
    labels = np.arange(400) % 2
    rows = pd.DataFrame({"marker": np.random.default_rng(0).normal(labels)})
    clf = classifier(bd.Gaussian("diag"), detection_limits={"marker": 0.5}).fit(rows, labels)
    tree = bd.sample_predictive(clf, feature="marker")
    np.testing.assert_array_equal(tree["constant_data"]["bounded"], rows["marker"] < 0.5)
    np.testing.assert_array_equal(tree["observed_data"]["x"] < 0.5, rows["marker"] < 0.5)
    assert stats.kstest(az.loo_pit(tree)["x"], "uniform").pvalue > 1e-3


def test_a_loaded_model_has_the_same_checks_given_its_rows(default, tmp_path):
    default.save(tmp_path / "model.nc")
    own, loaded = (bd.sample_predictive(clf, X, y, feature="mass") for clf in (default, bd.load(tmp_path / "model.nc")))
    for group in ("log_likelihood", "posterior_predictive"):
        np.testing.assert_allclose(loaded[group]["x"], own[group]["x"])
    assert "log_likelihood" not in bd.sample_predictive(default, *fish(30, seed=5), feature="mass").children


def test_a_large_table_has_fewer_draws_in_every_group(monkeypatch):
    for module in ("analysis.workflow", "core.posterior"):
        monkeypatch.setattr(f"bayesdecide.{module}.TRACE_FLOATS", 150 * 4 * 50)
    tree = bd.sample_predictive(classifier(bd.LogScale(columns="mass")).fit(X, y), feature="mass")
    assert tree["log_likelihood"]["x"].shape == tree["posterior_predictive"]["x"].shape == (4, 50, 149)
    assert stats.kstest(az.loo_pit(tree)["x"], "uniform").pvalue > 1e-3


def test_merged_classes_are_checked_at_the_level_of_the_model(default):
    merged = default.merged({"coast": ["east", "west"]})
    assert bd.pymc_model(merged).coords["label"] == ("east", "north", "west")
    assert bd.sample_predictive(merged)["prior"]["class_prior"].sizes["label"] == 3


PUBLISHED = pd.DataFrame({"mass": [300.0, 900.0, 500.0], "length": [20.0, 60.0, 40.0]}, ["west", "east", "north"])


@pytest.mark.parametrize("mean", [PUBLISHED, PUBLISHED.to_dict("index")], ids=["frame", "mapping"])
def test_each_class_has_its_own_prior_mean(mean):
    rows = X[["length", "mass"]][2:]
    clf = classifier(bd.Gaussian(prior=bd.Prior(mean=mean, mean_strength=50)), draws=500).fit(rows, y[2:])
    by_class = rows.groupby(y[2:])
    expected = (by_class.sum() + 50 * PUBLISHED).div(by_class.size() + 50, axis=0)[rows.columns]
    mu = clf.idata_["posterior"]["mu"]
    assert (abs(mu.mean(("chain", "draw")) - expected.values) < 4.5 * mu.std(("chain", "draw")) / 2000**0.5).all()
    with pytest.raises(ValueError, match="north"):
        classifier(bd.Gaussian(prior=bd.Prior(mean=PUBLISHED[:2]))).fit(rows, y[2:])


def test_a_prior_is_checked_before_any_fit(monkeypatch):
    for sampler in ("components.states.run_chains", "components.nuts.sample_nuts"):
        monkeypatch.setattr(f"bayesdecide.{sampler}", None)
    prior = bd.Prior(mean=PUBLISHED, mean_strength=4, cov={"length": 9, "mass": 100}, cov_strength=6)
    clf = classifier(bd.StudentT("diag", df=7, prior=prior), draws=1000)
    tree = bd.sample_predictive(clf, X.drop(columns="spots"), y)
    assert set(tree.children) == {"prior", "prior_predictive", "observed_data", "constant_data"}
    assert not hasattr(clf, "classes_")
    expected = stats.t(8, 60, np.sqrt(6 * 9 / 8 / 4))
    assert stats.kstest(tree["prior"]["mu"].sel(label="east", feature="length")[0], expected.cdf).pvalue > 1e-3
    column = bd.sample_predictive(clf, X.drop(columns="spots"), y, feature="mass")
    rows = column["prior_predictive"]["x"].where(column["constant_data"]["y"] == "west")
    assert rows.median() == pytest.approx(300, abs=2)
    assert az.plot_ppc_dist(column, group="prior_predictive", backend="matplotlib").get_viz("figure").axes
    plt.close("all")
    with pytest.raises(ValueError, match="Pass X, y"):
        bd.sample_predictive(clf)


def test_an_unfitted_stack_gives_the_prior_of_its_describing_model():
    clf = classifier(bd.Stack([bd.Gaussian("diag"), bd.Gaussian()], cv=2))
    assert set(bd.sample_predictive(clf, X, y)["prior"].data_vars) == {"mu", "cov", "level_share", "class_prior"}
    assert not hasattr(clf, "classes_")
