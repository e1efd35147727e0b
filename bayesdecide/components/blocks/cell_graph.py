"""The PyMC likelihood of a block whose cells are independent."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...arrays import Bools, Ints
from ...inputs.rows import Rows
from .block import Block, Graph


def cell_graph(
    block: Block[Any, Any],
    name: str,
    rows: Rows,
    density: Any,
    parameters: Mapping[str, Any],
    shared: Mapping[str, Any],
) -> Graph:
    """Each cell of `rows` follows `density`, whose `parameters` are by component and column."""
    import pymc as pm
    import pytensor.tensor as pt

    shape, (lower, upper) = (block.n_classes, block.per_class, rows.width), rows.limits
    tables = {key: value.reshape(shape).swapaxes(1, 2) for key, value in parameters.items()}
    exact, above, below = ~np.isnan(rows.values), np.isfinite(lower), np.isfinite(upper)

    def observe(labels: Ints) -> None:
        row, column = np.nonzero(exact)
        by_cell = {key: table[labels[row], column, 0] for key, table in tables.items()}
        density(name, **by_cell, **shared, observed=rows.values[row, column])

    def log_density(at: Ints, labels: Ints) -> Any:
        def total(cells: Bools, formula: Any) -> Any:
            """Of `formula(distribution, value, lower, upper)` over the marked cells of each row."""
            place, column = np.nonzero(cells[at])
            own = density.dist(**{key: table[labels[place], column] for key, table in tables.items()}, **shared)
            numbers = (array[at[place], column, None] for array in (rows.values, lower, upper))
            return pt.zeros((len(at), block.per_class))[place].inc(formula(own, *numbers))

        kinds = [
            (exact, lambda own, value, low, high: pm.logp(own, value)),
            (below & ~above, lambda own, value, low, high: pm.logcdf(own, high)),
            (above & ~below, lambda own, value, low, high: pm.logccdf(own, low)),
            (
                above & below,
                lambda own, value, low, high: pm.math.logdiffexp(pm.logcdf(own, high), pm.logcdf(own, low)),
            ),
        ]
        return sum(total(cells, formula) for cells, formula in kinds if cells.any())

    return Graph(log_density, None if rows.has_bounds else observe)
