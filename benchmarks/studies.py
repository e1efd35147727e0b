"""Two real studies: the shares of salmon stocks in a catch, and the outcome of patients with several visits.

    python benchmarks/studies.py STUDIES_FOLDER [--default]

The folder holds `chinook_baseline.csv.gz` and `chinook_catch.csv.gz`, from the R package rubias, and `pbc_visits.csv`,
from the R package survival. The salmon get `Categorical()` or, with --default, the default stack, which takes minutes.
"""

import argparse
import time
from pathlib import Path

import arviz as az
import pandas as pd

import bayesdecide as bd

# The 95% intervals in rubias's README, for the fishery rec1.
RUBIAS = {
    "CentralValleyfa": (0.790, 0.848),
    "KlamathR": (0.050, 0.087),
    "RogueR": (0.044, 0.081),
    "CaliforniaCoast": (0.019, 0.044),
    "NCaliforniaSOregonCoast": (0.003, 0.018),
}


def salmon(folder: Path, family: object) -> None:
    baseline, catch = (pd.read_csv(folder / f"chinook_{name}.csv.gz") for name in ("baseline", "catch"))
    X = baseline.drop(columns=["collection", "repunit"])
    clf = bd.BayesClassifier(family, random_state=0).fit(X, baseline["collection"])
    units = clf.merged(baseline.groupby("repunit")["collection"].unique())
    for method in ("auto", "model"):
        start = time.process_time()
        result = bd.prevalence(units, catch[catch["fishery"] == "rec1"], method=method)
        seconds, rhat = time.process_time() - start, az.rhat(result)["prevalence"].max().item()
        shares = result.posterior["prevalence"].sel(label=list(RUBIAS))
        table = shares.quantile([0.025, 0.975], ("chain", "draw")).to_pandas().T
        table = table.assign(mean=shares.mean(("chain", "draw")), rubias=list(RUBIAS.values()))
        print(f"{method}: {seconds:.1f} CPU seconds, R-hat up to {rhat:.3f}", table.round(3), sep="\n", end="\n\n")


def patients(folder: Path) -> None:
    visits = pd.read_csv(folder / "pbc_visits.csv")
    X, y, ids = visits.drop(columns=["id", "outcome"]), visits["outcome"], visits["id"]
    clf = bd.BayesClassifier(random_state=0).fit(X, y, groups=ids)
    for rho in (None, 0, 1):
        result = bd.evaluate(clf, by=ids, rho=rho)
        print(f"Log loss {result.log_loss:.3f}, from {result.method}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--default", action="store_true")
    arguments = parser.parse_args()
    salmon(arguments.folder, None if arguments.default else bd.Categorical())
    patients(arguments.folder)


if __name__ == "__main__":
    main()
