"""Compiles the kernels while the package is built, so that the first call after installing does not wait for them.

It needs numba and no C compiler. If it fails, or HATCH_BUILD_NO_HOOKS=true skips it, they compile on first use.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

NEEDED = ("llvmlite", "numba", "numpy", "pandas", "psutil", "scikit-learn", "scipy", "threadpoolctl", "tqdm", "xarray")
# Between them, these calls reach every kernel of the default, on each kind of table.
CALLS = """
import bayesdecide as bd

X, y = bd.datasets.penguins()
numbers = X.select_dtypes("number").dropna()
bounds = numbers.astype(object).mask(numbers < numbers.median(), numbers.median().map("<{}".format), axis=1)
for table in (X, numbers, bounds, X.select_dtypes(exclude="number")):
    clf = bd.BayesClassifier(draws=20, random_state=0).fit(table[::4], y[table.index][::4])
    clf.decide(table[:5], reject_cost=0.1)
    clf.predictive(table[:5])
"""


class CompileKernels(BuildHookInterface):
    def dependencies(self):
        return [line for line in self.metadata.core.dependencies if line.startswith(NEEDED)]

    def initialize(self, version, build_data):
        built = Path(self.root, "bayesdecide", "kernels", "machine_code")
        shutil.rmtree(built, ignore_errors=True)
        self.app.display_info("Compiling bayesdecide's kernels, which takes about a minute.")
        with tempfile.TemporaryDirectory() as cache:
            environment = os.environ | {"NUMBA_CACHE_DIR": cache, "PYTHONDONTWRITEBYTECODE": "1"}
            if subprocess.run([sys.executable, "-c", CALLS], cwd=self.root, env=environment, check=False).returncode:
                self.app.display_warning("That failed, so the kernels will be compiled on first use.")
            built.mkdir()
            for file in Path(cache).rglob("*.nb[ic]"):
                shutil.move(file, built)
