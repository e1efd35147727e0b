"""The time that `report` takes on the default, once the library is loaded and compiled.

python benchmarks/report.py DATA_FOLDER [TABLE ...]
"""

import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

import bayesdecide as bd


def seconds(call, *arguments):
    """Of processor time, and by the clock."""
    start = time.process_time(), time.perf_counter()
    call(*arguments)
    return f"{time.process_time() - start[0]:.1f} s of CPU, {time.perf_counter() - start[1]:.1f} s elapsed"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder) / "report.html"
        bd.report(bd.BayesClassifier(draws=50).fit(*bd.datasets.penguins()), page)
        for name in sys.argv[2:] or ("penguins", "sonar", "satellite"):
            table = pd.read_csv(Path(sys.argv[1]) / f"{name}.csv")
            clf = bd.BayesClassifier(random_state=0).fit(table.drop(columns=["class", "fold"]), table["class"])
            print(f"{name}: choosing the describing model takes {seconds(clf.describe)};", end=" ")
            print(f"the rest of the report {seconds(bd.report, clf, page)}", flush=True)
