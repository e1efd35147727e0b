"""From options to the library's objects, for what more than one command takes."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import bayesdecide as bd

from ..inputs.atomic import require_writable
from ..inputs.files import read_table, require_table_path
from ..inputs.names import free_name
from .arguments import FAMILIES


def classifier(options: Namespace, **settings: Any) -> "bd.BayesClassifier":
    if options.family != "auto":
        name, arguments = FAMILIES[options.family]
        settings["family"] = getattr(bd, name)(**arguments)
    size = {"draws": options.draws, "chains": options.chains}
    return bd.BayesClassifier(sampler=options.sampler, random_state=options.seed, **size, **settings)


def table(path: Path, options: Namespace, **columns: Any) -> pd.DataFrame:
    reading = {name: getattr(options, name) for name in ("sheet", "decimal", "encoding", "missing")}
    return read_table(path, **reading, **columns)


def loss(options: Namespace) -> pd.DataFrame | None:
    """The table of costs, whose first column holds the true classes."""
    if options.loss is None:
        return None
    settings: dict[str, Any] = {"encoding": options.encoding, "decimal": options.decimal, "corner": "class"}
    label, *actions = read_table(options.loss, numeric=(), **settings)
    return read_table(options.loss, numeric=actions, **settings).set_index(label)


def refuse_cells(wrong: pd.DataFrame, path: Path, fault: str) -> None:
    """Name the first wrong cell by its place in the file, which the library's own message cannot know."""
    if len(places := np.argwhere(wrong.to_numpy(bool))):
        i, j = places[0]
        others = f" (and so are {len(places) - 1:,} more)" if len(places) > 1 else ""
        place = f"{path}, {wrong.index.name} {wrong.index[i]}"
        raise ValueError(f"{place}: the cell in column {wrong.columns[j]!r} is {fault}{others}. Correct it.")


def refuse_infinite(features: pd.DataFrame, path: Path) -> None:
    refuse_cells(np.isinf(features.select_dtypes("float")).fillna(False), path, "infinite")


def side_by_side(copied: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    """A column of the input gives up its name if the results need it."""
    taken = {*results, *copied}
    return copied.rename(columns=lambda name: free_name(name, taken) if name in results else name).join(results)


def check_table_output(path: Path | None, inputs: Sequence[Path | None]) -> None:
    check_outputs([path], inputs)
    if path:
        require_table_path(path)


def check_outputs(outputs: Sequence[Path | None], inputs: Sequence[Path | None]) -> None:
    """Before the work starts: each output can be written, and destroys nothing that the command uses."""
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        require_writable(path)
        if path.resolve() in taken:
            raise ValueError(f"Cannot write {path}: this command uses it for something else. Choose another name.")
        taken.add(path.resolve())
