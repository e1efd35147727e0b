import datetime
import pickle
import signal
import subprocess
import sys
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.base import BaseEstimator

from bayesdecide.records import RECORDS, saved
from bayesdecide.storage import netcdf
from bayesdecide.storage.packing import pack, unpack


@dataclass(frozen=True)
class Record:
    value: Any
    derived: int = field(default=3, init=False)


class Pair(NamedTuple):
    left: Any
    right: Any


class Settings(BaseEstimator):
    def __init__(self, inner=None):
        self.inner = inner


@pytest.fixture(autouse=True)
def declared():
    tags = {"test record": (Record, "value"), "test pair": (Pair, "left right"), "test settings": (Settings, "inner")}
    for tag, (kind, fields) in tags.items():
        saved(tag, fields)(kind)
    yield
    for tag in tags:
        RECORDS.pop(tag, None)


def again(state, functions=None):
    return unpack(*pack(state), functions, [])


@pytest.fixture
def tree():
    mu = xr.DataArray(np.arange(12.0).reshape(2, 3, 2), {"label": ["a", "é"]}, ("chain", "draw", "label"))
    return xr.DataTree.from_dict({"posterior": xr.Dataset({"mu": mu}), "member/posterior": xr.Dataset({"mu": -mu})})


@pytest.fixture
def path(tmp_path, tree):
    netcdf.write(tmp_path / "model.nc", {"weights": np.arange(500.0)}, tree)
    return tmp_path / "model.nc"


@pytest.mark.parametrize(
    "value",
    [
        None,
        [True, 2**64 - 1, 2**127, -0.0, 0.1, np.inf, np.nan, "", "é\n\0"],
        (np.float32(0.1), np.float64(2), np.uint64(2**63), np.bool_(True), np.str_("a"), np.str_("")),
        {1: (), "1": [], (1, None): {}, False: [[0]], 2.5: range(3), b"x": {1}},
        [pd.Timestamp("2020-01-02 03:04"), datetime.date(2020, 1, 2), pd.Interval(0, 1.5)],
        Record(Pair(Settings(Settings((1, 2))), [Record(None)])),
    ],
    ids=lambda value: type(value).__name__,
)
def test_values_come_back_with_their_types(value):
    assert repr(again(value)) == repr(value)


@pytest.mark.parametrize(
    "array",
    [
        np.arange(6.0).reshape(2, 3),
        np.arange(6, dtype=np.int16).reshape(2, 3).T,
        np.arange(10, dtype=np.float32)[::3],
        np.array(2.5),
        np.empty((0, 3)),
        np.array([True, False]),
        np.array(["a", "größer"]),
        np.array(["2020-01-01"], "M8[D]"),
        np.array([["a", 1], [None, 2.5]], object),
        np.empty(0, object),
    ],
    ids=lambda array: f"{array.dtype}{array.shape}",
)
def test_arrays_keep_dtype_shape_and_layout(array):
    _, back = again([np.zeros(1, np.uint8), array])
    np.testing.assert_array_equal(back, array, strict=True)
    assert back.flags.writeable and back.flags.aligned
    assert back.flags.fnc == array.flags.fnc


def test_pandas_objects_keep_their_labels():
    series = pd.Series({"a": 0.2, "b": 0.8}, name="prior")
    frame = pd.DataFrame([[0.0, 1], [5, 0]], index=[3, 4], columns=["keep", "treat"])
    pd.testing.assert_series_equal(again(series), series)
    pd.testing.assert_frame_equal(again(frame), frame)


def test_a_shared_array_is_stored_once():
    shared = np.zeros(100)
    _, arrays = pack([Record(shared), Record(shared)])
    assert len(arrays) == shared.nbytes


def test_a_function_is_stored_as_its_name():
    assert again(Settings(np.mean), lambda name: f"asked for {name}").inner == "asked for mean"


@pytest.mark.parametrize("value", [object(), np.random.default_rng(0), BaseEstimator()])
def test_what_cannot_be_saved_is_refused_before_the_file_is_touched(path, tree, value):
    before = path.read_bytes()
    with pytest.raises(TypeError, match=f"Cannot save a {type(value).__name__}"):
        netcdf.write(path, [value], tree)
    assert path.read_bytes() == before


def test_only_allowed_classes_are_rebuilt(path, tree):
    netcdf.write(path, Record(1), tree)
    del RECORDS["test record"]
    with pytest.raises(ValueError, match=r"names the record .?test record"):
        netcdf.read(path, None)


def test_xarray_opens_the_file(path, tree):
    opened = xr.load_datatree(path, engine="h5netcdf")
    assert opened.attrs["format_version"] == netcdf.FORMAT_VERSION
    xr.testing.assert_equal(opened["posterior"].to_dataset(), tree["posterior"].to_dataset())


def test_the_tree_outlives_the_file_and_a_pickle(path, tree):
    state, load_tree = netcdf.read(path, None)
    path.unlink()
    assert state["weights"][-1] == 499
    xr.testing.assert_identical(pickle.loads(pickle.dumps(load_tree))(), tree)


def test_labels_and_attributes_that_netcdf_lacks_become_text(path):
    group = xr.Dataset(
        coords={"level": np.array([1, "a"], object), "band": pd.cut([1, 9], [0, 5, 10]).categories},
        attrs={"tuned": True, "options": {"a": None}, "draws": 4},
    )
    netcdf.write(path, None, xr.DataTree.from_dict({"posterior": group}))
    back = netcdf.read(path, None)[1]()["posterior"]
    assert back["level"].values.tolist() == ["1", "a"]
    assert back["band"].values.tolist() == ["(0, 5]", "(5, 10]"]
    assert back.attrs == {"tuned": "True", "options": "{'a': None}", "draws": 4}
    assert group.attrs["tuned"] is True


def test_truncated_files_are_named(path):
    content = path.read_bytes()
    for size in (8, 100, len(content) // 2, len(content) - 1):
        path.write_bytes(content[:size])
        with pytest.raises(ValueError, match=r"model\.nc is truncated or damaged"):
            netcdf.read(path, None)


def test_a_changed_byte_anywhere_is_noticed(path):
    content = path.read_bytes()
    for at in range(8, len(content), 97):
        path.write_bytes(content[:at] + bytes([content[at] ^ 0x10]) + content[at + 1 :])
        with pytest.raises(ValueError, match=r"model\.nc is truncated or damaged"):
            netcdf.read(path, None)


def test_foreign_files_are_named(path, tree):
    for content in (b"", b"a,b\n1,2\n", pickle.dumps([1]), bytes(tree.to_netcdf(engine="h5netcdf"))):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a bayesdecide model"):
            netcdf.read(path, None)


def test_a_newer_format_asks_for_an_upgrade(path):
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(ValueError, match=r"version 99.*Upgrade"):
        netcdf.read(path, None)


def run(code, path):
    return subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True)


def test_reading_the_state_does_not_import_xarray(path):
    code = "import sys, bayesdecide.storage.netcdf as s; s.read(sys.argv[1], None); print('xarray' in sys.modules)"
    assert run(code, path).stdout == "False\n"


SAVE_PAST_A_SIZE_LIMIT = """
import resource, signal, sys, numpy, xarray, h5netcdf
from bayesdecide.storage import netcdf
signal.signal(signal.SIGXFSZ, signal.{})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
netcdf.write(sys.argv[1], numpy.random.default_rng(0).random(100_000), xarray.DataTree())
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs resource limits")
def test_a_full_disk_leaves_the_old_file_and_nothing_else(path):
    before = path.read_bytes()
    result = run(SAVE_PAST_A_SIZE_LIMIT.format("SIG_IGN"), path)
    assert f"File too large: '{path}'" in result.stderr
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == before


@pytest.mark.skipif(sys.platform == "win32", reason="needs resource limits")
def test_a_save_killed_halfway_leaves_the_old_file(path):
    before = path.read_bytes()
    # Left to its default, the signal ends the process in the middle of the write, with no clean-up.
    assert run(SAVE_PAST_A_SIZE_LIMIT.format("SIG_DFL"), path).returncode == -signal.SIGXFSZ
    assert path.read_bytes() == before
