import cloudpickle
import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client, LocalCluster

import bayesdecide as bd
from bayesdecide import chunked


@pytest.fixture(scope="module")
def clf():
    X, y = bd.datasets.ripley("train")
    return bd.BayesClassifier(bd.Gaussian(), draws=50, random_state=0).fit(X, y.map({0: "sea", 1: "land"}))


@pytest.fixture(scope="module")
def cases():
    return bd.datasets.ripley("test")[0][::20].rename_axis("case")


@pytest.fixture(scope="module")
def image(cases):
    """The cases as 5 x 10 pixels, with the features first and in another order."""
    coords = {"feature": ["ys", "xs"], "lat": np.arange(5.0), "depth": (("lat", "lon"), np.ones((5, 10)))}
    return xr.DataArray(cases[["ys", "xs"]].to_numpy().T.reshape(2, 5, 10), coords, ("feature", "lat", "lon"))


def refuse_to_compute(*args, **kwargs):
    raise AssertionError("The input was computed.")


def assert_same_pixels(result, expected):
    for name in expected:
        flat, wanted = result[name].to_numpy().reshape(expected[name].shape), np.asarray(expected[name])
        if wanted.dtype == float:
            np.testing.assert_allclose(flat, wanted, rtol=1e-6)
        else:
            assert list(map(str, flat)) == list(map(str, wanted))


def test_ordinary_tables_take_the_ordinary_route(cases, image):
    assert not any(map(chunked.applies_to, [cases, cases.to_numpy(), image.isel(lat=0)]))
    assert all(map(chunked.applies_to, [image, image.isel(lat=0).chunk(), dd.from_pandas(cases)]))


@pytest.mark.parametrize("chunks", [None, {"feature": 1, "lat": 2, "lon": 7}])
def test_an_image_keeps_its_dimensions_and_coordinates(clf, cases, image, chunks):
    X = image.chunk(chunks) if chunks else image
    with dask.config.set(scheduler=refuse_to_compute):
        decisions, predictive = clf.decide(X, reject_cost=0.2), clf.predictive(X, ci_prob=0.5)
    assert bool(decisions.chunks) == bool(predictive.chunks) == bool(chunks)
    assert decisions["decision"].dims == ("lat", "lon")
    assert predictive["lower"].dims == ("lat", "lon", "label")
    assert set(decisions.coords) == {"lat", "depth"}
    assert predictive["label"].values.tolist() == ["land", "sea"]
    assert predictive.attrs["ci_prob"] == 0.5
    assert decisions["rejected"].any()
    assert_same_pixels(decisions.compute(), clf.decide(cases, reject_cost=0.2))
    assert_same_pixels(predictive.compute(), clf.predictive(cases, ci_prob=0.5))


def test_a_dask_frame_comes_out_lazy(clf, cases):
    X = dd.from_pandas(cases, npartitions=3)
    with dask.config.set(scheduler=refuse_to_compute):
        decisions = clf.decide(X, reject_cost=0.2)
    pd.testing.assert_frame_equal(decisions.compute(), clf.decide(cases, reject_cost=0.2))
    predictive = clf.predictive(X.query("case > 400"))  # Leaves the first partition empty.
    assert predictive["probability"].chunks
    xr.testing.assert_allclose(predictive.compute(), clf.predictive(cases[cases.index > 400]))


def test_mistakes_are_refused_before_anything_is_computed(clf, image):
    with pytest.raises(ValueError, match=r"missing columns.*'ys'"):
        clf.decide(image.assign_coords(feature=["xs", "zs"]).chunk())
    with pytest.raises(ValueError, match="none is called 'feature'"):
        clf.decide(image.rename(feature="band"))
    with pytest.raises(ValueError, match="needs the name 'label'"):
        clf.predictive(image.rename(depth="label"))


def test_a_cluster_classifies_more_than_a_worker_can_hold(clf, cases, tmp_path):
    limit = 700e6
    options = {"threads_per_worker": 1, "memory_limit": limit, "local_directory": tmp_path}
    with (
        LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address=None, **options) as cluster,
        Client(cluster) as client,
    ):
        decisions = clf.decide(dd.from_pandas(cases, npartitions=4), reject_cost=0.2).compute()
        pd.testing.assert_frame_equal(decisions, clf.decide(cases, reject_cost=0.2))

        # Many features, because rows cost more time than columns do.
        tile = np.random.default_rng(0).normal(size=(100, 100))
        wide = bd.BayesClassifier(bd.Gaussian(covariance="diag"), draws=50).fit(tile, tile[:, 0] > 0)
        rows = da.concatenate(
            [da.from_delayed(dask.delayed(np.tile)(tile, (100, 1)), (10_000, 100), float) for _ in range(100)]
        )
        assert rows.nbytes > limit
        rejected = wide.decide(xr.DataArray(rows, dims=("pixel", "feature")), reject_cost=0.2)["rejected"]
        assert rejected.sum().compute() == 10_000 * wide.decide(tile, reject_cost=0.2)["rejected"].sum() > 0
        assert len(client.nthreads()) == 2


class Counted:
    """A method that counts how often it is pickled."""

    pickled = 0

    def __call__(self, X):
        return pd.DataFrame({"a": np.zeros(len(X)), "b": 1.0}, getattr(X, "index", None))

    def __reduce__(self):
        Counted.pickled += 1
        return Counted, ()


@pytest.mark.parametrize("lazy", [lambda X: dd.from_pandas(X, chunksize=1), lambda X: xr.DataArray(X).chunk(1)])
def test_the_classifier_is_one_task_that_the_others_share(cases, lazy):
    (result,) = dask.optimize(chunked.decide(Counted(), lazy(cases)))
    tasks = dict(result.__dask_graph__())
    Counted.pickled = 0
    for task in tasks.values():  # As a scheduler sends them: one at a time.
        cloudpickle.dumps(task)
    assert len(tasks) > len(cases)
    assert Counted.pickled == 1


@pytest.mark.parametrize("as_array", [False, True])
def test_calls_with_no_lazy_result_compute_their_rows_and_labels(as_array):
    ids = np.arange(120) // 3
    frame = pd.DataFrame(np.random.default_rng(0).normal(ids[:, None] % 2, size=(120, 2)), columns=["u", "v"])
    frame = frame.assign(y=ids % 2, id=ids).set_axis(range(1000, 1120))

    def parts(table):
        X, y, groups = table[["u", "v"]], table["y"], table["id"]
        return (X.values, y.values, groups.values) if as_array else (X, y, groups)

    def results(X, y, groups):
        clf = bd.BayesClassifier(bd.Gaussian(), draws=20, random_state=0).fit(X, y, groups=groups)
        yield from (clf.predict(X), clf.predict_proba(X), clf.predict_log_proba(X, groups=groups))
        yield clf.decide(X, by=groups)["risk"]
        yield bd.evaluate(clf, X, y, groups=groups).probabilities.reset_index()
        yield bd.prevalence(clf, X, train=(X, y)).predictions["probability"].to_pandas().reset_index()

    for lazy, eager in zip(results(*parts(dd.from_pandas(frame, npartitions=3))), results(*parts(frame)), strict=True):
        np.testing.assert_allclose(lazy, eager)
