"""Small public tables for trying the library, each as `(X, y)`."""

from importlib.resources import files

import pandas as pd

__all__ = ["penguins", "ripley"]


def ripley(part: str = "train") -> tuple[pd.DataFrame, pd.Series]:
    """Two classes in two features, each a mixture of two Gaussians: 250 rows in "train", 1,000 in "test".

    Synthetic data by Ripley (1994), from the R package MASS.
    """
    if part not in ("train", "test"):
        raise ValueError(f"part must be 'train' or 'test', but is {part!r}.")
    return _read(f"ripley_{part}.csv", "class")


def penguins() -> tuple[pd.DataFrame, pd.Series]:
    """344 penguins of three species: four measurements, island and sex, with some cells missing.

    Collected by Gorman, Williams and Fraser (2014), CC0, from the R package palmerpenguins.
    """
    return _read("penguins.csv", "species")


def _read(name: str, target: str) -> tuple[pd.DataFrame, pd.Series]:
    with (files(__name__) / name).open("rb") as file:
        table = pd.read_csv(file)
    return table.drop(columns=target), table[target]
