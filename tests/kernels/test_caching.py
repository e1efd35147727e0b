import errno
import importlib
import os
import shutil
import sys
from pathlib import Path

import grimp
import numba
import pytest
from numba.core.caching import IndexDataCacheFile

import bayesdecide
from bayesdecide.kernels.sources import dependencies

MODULES = {
    "numbers": "FACTOR = 2\n",
    "parts": """
from .compiling import step
from .numbers import FACTOR

@step
def scale(x):
    return FACTOR * x
""",
    "caller": """
from . import (
    parts as pieces,
)
from .compiling import kernel

@kernel
def run(x):
    return pieces.scale(x) + 1
""",
    "unrelated": "VALUE = 1\n",
}


class Toy:
    """A package that compiles as ours does. Importing it afresh stands for starting a new process."""

    def __init__(self, folder):
        self.kernels = folder / "toy" / "kernels"
        self.kernels.mkdir(parents=True)
        (folder / "toy" / "__init__.py").touch()
        for name in ("__init__", "caching", "compiling", "sources", "terminal"):
            shutil.copy(Path(bayesdecide.__file__).parent / "kernels" / f"{name}.py", self.kernels)
        for name, text in MODULES.items():
            (self.kernels / f"{name}.py").write_text(text)

    def forget(self):
        for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
            del sys.modules[name]

    def start(self, module="caller"):
        self.forget()
        return importlib.import_module(f"toy.kernels.{module}")

    def answer(self):
        """The result in a new process, and whether it came from the cache."""
        run = self.start().run
        return run(10), bool(run.stats.cache_hits)

    def edit(self, module, old, new):
        """Keeps the time of modification, as some installers do."""
        file = self.kernels / f"{module}.py"
        before = file.stat()
        file.write_text(file.read_text().replace(old, new))
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))

    def cached(self, suffix):
        [file] = self.kernels.glob(f"__pycache__/*.{suffix}")
        return file


@pytest.fixture
def toy(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    package = Toy(tmp_path)
    assert package.answer() == (21, False)
    yield package
    package.forget()


@pytest.mark.parametrize(
    ("module", "old", "new", "expected"),
    [("caller", "+ 1", "+ 2", 22), ("parts", "* x", "+ x", 13), ("numbers", "2", "3", 31)],
)
def test_a_change_to_anything_that_a_kernel_imports_reaches_it(toy, module, old, new, expected):
    toy.edit(module, old, new)
    assert toy.answer() == (expected, False)
    assert toy.answer() == (expected, True)


def test_other_changes_and_new_times_keep_the_cache(toy):
    toy.edit("unrelated", "1", "2")
    for file in toy.kernels.glob("*.py"):
        os.utime(file, (1e9, 1e9))
    assert toy.answer() == (21, True)


def test_a_process_that_outlives_an_upgrade_does_not_pass_old_code_for_new(toy):
    toy.start("parts")
    toy.edit("parts", "* x", "+ x")
    assert importlib.import_module("toy.kernels.caller").run(10) == 21
    assert toy.answer() == (13, False)


def test_a_disk_that_fills_up_stops_no_call_and_revives_no_old_code(toy, monkeypatch):
    def no_space(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    toy.edit("numbers", "2", "3")
    monkeypatch.setattr(IndexDataCacheFile, "_save_data", no_space)  # The index is smaller, and still fits.
    assert toy.answer() == (31, False)
    assert toy.answer() == (31, False)


def test_a_folder_that_is_lost_after_the_start_stops_no_call(toy):
    run = toy.start().run
    shutil.rmtree(toy.kernels / "__pycache__")
    (toy.kernels / "__pycache__").touch()  # Permissions do not stop root.
    assert run(10) == 21


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[: len(data) // 2], lambda data: data[:200] + bytes(100) + data[300:]],
    ids=["emptied", "cut short", "overwritten"],
)
def test_a_damaged_file_is_replaced(toy, suffix, damage):
    toy.cached(suffix).write_bytes(damage(toy.cached(suffix).read_bytes()))
    assert toy.answer() == (21, False)
    assert toy.answer() == (21, True)


def test_code_for_other_types_is_not_run(toy):
    """Two processes that compile at once may write to the same file."""
    for_integers = toy.cached("nbc")
    toy.start().run(0.5)
    [for_floats] = set(for_integers.parent.glob("*.nbc")) - {for_integers}
    shutil.copy(for_integers, for_floats)
    assert toy.start().run(0.25) == 1.5


def test_the_imports_found_for_our_kernels_are_those_that_a_parser_finds():
    graph = grimp.build_graph("bayesdecide", cache_dir=None)
    for module in graph.find_descendants("bayesdecide.kernels"):
        assert dependencies(module) == {module} | graph.find_upstream_modules(module)


def test_code_that_was_built_with_the_package_serves_until_its_source_changes(toy):
    (toy.kernels / "machine_code").mkdir()
    for suffix in ("nbi", "nbc"):
        toy.cached(suffix).move_into(toy.kernels / "machine_code")
    assert toy.answer() == (21, True)
    toy.edit("numbers", "2", "3")
    assert toy.answer() == (31, False)
