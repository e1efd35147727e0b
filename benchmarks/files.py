"""Reading and writing in `bayesdecide decide`, against pandas. Times are CPU seconds, over all threads."""

import csv
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from timing import run, table

import bayesdecide as bd
from bayesdecide.cli import main
from bayesdecide.inputs.files import read_table, write_table
from bayesdecide.inputs.schema import Schema

ROWS, FEATURES = 1_000_000, 8
NAMES = [f"x{j}" for j in range(FEATURES)]


def cpu_seconds(*calls):
    """The least of three runs of each. They take turns, since a machine's speed drifts."""

    def once(call):
        start = time.process_time()
        call()
        return time.process_time() - start

    return np.min([[once(call) for call in calls] for _ in range(3)], axis=0)


def cases():
    X, y = table(ROWS, FEATURES, 3)
    return pd.DataFrame(100 + 10 * X, columns=NAMES), y


def with_text(X):
    rng = np.random.default_rng(0)
    X = X.round(2).mask(rng.random(X.shape) < 0.05)
    return X.assign(id=[f"case-{i}" for i in range(ROWS)], site=rng.choice(["east", "north", "west"], ROWS))


def reading():
    """A million rows of CSV, read as `decide` reads them. The goal is at most twice pandas' time."""
    X, _ = cases()
    forms = {
        "17 digits": (X, {}),
        "1 decimal": (X.round(1), {}),
        "whole numbers": (X.astype(int), {}),
        "identifiers, a category and gaps": (with_text(X), {}),
        "the same as R writes it, with quotes and NA": (with_text(X), {"quoting": csv.QUOTE_NONNUMERIC}),
        "semicolons and decimal commas": (X.round(2), {"sep": ";", "decimal": ","}),
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "cases.csv"
        for title, (frame, form) in forms.items():
            path.write_text(frame.to_csv(index=False, **form).replace('""', "NA"))
            features = [name for name in frame if name != "id"]
            ours, theirs = cpu_seconds(
                lambda features=features: read_table(path, features=features, numeric=NAMES, row_names=True),
                lambda form=form: pd.read_csv(path, **{key: form[key] for key in form.keys() - {"quoting"}}),
            )
            print(f"{title:<46} {ours:6.2f} s, pandas {theirs:6.2f} s: {ours / theirs:4.1f} times", flush=True)


def bounds():
    """A million rows from CSV to the model's numbers, with a fifth of the cells bounded and with none."""
    X = cases()[0].round(2)
    limits = X.quantile(0.2).round(2)
    bounded = X.astype(object).mask(X.lt(limits), "<" + limits.astype(str), axis=1)
    schema = Schema.infer(X)
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder) / name for name in ("plain.csv", "bounded.csv")]
        for frame, path in zip((X, bounded), paths, strict=True):
            frame.to_csv(path, index=False)
        plain, ours, theirs = cpu_seconds(
            *(lambda path=path: schema.read(read_table(path, numeric=NAMES)) for path in paths),
            lambda: pd.read_csv(paths[1]),
        )
    print(f"With bounds {ours:.2f} s, with none {plain:.2f} s. pandas takes {theirs:.2f} s to read the bounds as text.")


def deciding():
    """The whole command on a million rows with a Gaussian model, and the share of it that is writing."""
    X, y = cases()
    X = with_text(X)
    clf = bd.BayesClassifier(bd.Gaussian(), random_state=0).fit(X[:1000].drop(columns="id").fillna(100), y[:1000])
    output = X[["id"]].join(clf.decide(X)).join(pd.DataFrame(clf.predict_proba(X)).add_prefix("p_"))
    with tempfile.TemporaryDirectory() as folder:
        model, given, out = (str(Path(folder) / name) for name in ("model.nc", "cases.csv", "out.csv"))
        clf.save(model)
        X.to_csv(given, index=False)
        whole, ours, theirs = cpu_seconds(
            lambda: main(["decide", model, given, "--out", out]),
            lambda: write_table(output, out),
            lambda: output.to_csv(out, index=False),
        )
    print(f"The command takes {whole:.2f} s. Writing takes {ours:.2f} s of that, where pandas takes {theirs:.2f} s.")


if __name__ == "__main__":
    run(reading, bounds, deciding)
