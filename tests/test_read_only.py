import os
import shutil
import subprocess
import sys
from pathlib import Path

import bayesdecide


def test_it_works_where_compiled_code_cannot_be_kept(tmp_path):
    """Permissions do not stop root, so a file stands wherever a cache folder would go."""
    package = tmp_path / "bayesdecide"
    compiled = shutil.ignore_patterns("__pycache__", "machine_code")
    shutil.copytree(Path(bayesdecide.__file__).parent, package, ignore=compiled)
    for folder in [package, *(path for path in package.rglob("*") if path.is_dir())]:
        (folder / "__pycache__").touch()
    blocked = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(package / "__pycache__"))
    program = (
        "import bayesdecide as bd; X, y = bd.datasets.ripley('train');"
        "print(bd.__file__, bd.BayesClassifier(bd.Gaussian()).fit(X, y).score(X, y))"
    )
    output = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, env=os.environ | blocked, text=True)
    assert output.startswith(str(package))
    assert float(output.split()[-1]) > 0.8
    assert not list(tmp_path.rglob("*.nbi"))
