"""The PyMC likelihood of a block whose cells are independent."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...arrays import Floats, Ints
from .block import Block, Graph


def cell_graph(
    block: Block,
    name: str,
    values: Floats,
    labels: Ints,
    density: Any,
    parameters: Mapping[str, Any],
    shared: Mapping[str, Any],
) -> Graph:
    """Each observed cell of `values` follows `density`, whose `parameters` are by component and column."""
    import pymc as pm
    import pytensor.tensor as pt

    row, column = np.nonzero(~np.isnan(values))
    shape = (block.n_classes, block.per_class, values.shape[1])
    by_cell = {key: value.reshape(shape).swapaxes(1, 2)[labels[row], column] for key, value in parameters.items()}

    def observe() -> None:
        density(name, **{key: value[:, 0] for key, value in by_cell.items()}, **shared, observed=values[row, column])

    def log_density() -> Any:
        cells = pm.logp(density.dist(**by_cell, **shared), values[row, column, None])
        return pt.zeros((len(values), block.per_class))[row].inc(cells)

    return Graph(log_density, observe)
