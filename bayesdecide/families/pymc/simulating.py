"""Random rows from the observed variables of a user's model."""

import threading
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from typing import Any

import numpy as np

from ...arrays import Floats, Ints
from .building import BUILDING


class Simulator:
    """Not vectorised over draws, which mixtures and truncated variables cannot be, and so not worth compiling."""

    def __init__(self, inputs: list[Any], rvs: list[Any], columns: Sequence[Ints], dependent: bool) -> None:
        """`inputs` are x, y, group and one θ. Each of `rvs` fills its `columns`, and reads others if `dependent`."""
        from pymc.pytensorf import find_rng_nodes, replace_rng_nodes

        self.inputs, self.rvs, self.columns = inputs, replace_rng_nodes(rvs), columns
        self.streams = find_rng_nodes(self.rvs)
        self.width = sum(at.size for at in columns)
        # Where columns depend on columns, each pass repeats the same noise and settles one more of them.
        self.early_passes = self.width - 1 if dependent else 0
        self._functions: dict[str, list[Any]] = {}
        self._calling = threading.Lock()  # A compiled function keeps its arguments in its own storage.

    def __call__(self, theta: Sequence[np.ndarray], sites: Ints, labels: Ints, seed: int) -> Floats:
        """(draw, obs, feature), with `sites` over (draw, obs)."""
        from pymc.exceptions import TruncationError

        try:
            with suppress(TypeError):  # NumPy refuses a number of trials that is a float, as a column of x is.
                return self._draw("FAST_COMPILE", theta, sites, labels, seed)
            return self._draw("NUMBA", theta, sites, labels, seed)
        except TruncationError as error:
            raise NotImplementedError(
                "This needs random rows, but PyMC found none within the bounds of a truncated variable. "
                "Give pm.Truncated a larger max_n_steps."
            ) from error

    def _draw(self, mode: str, theta: Sequence[np.ndarray], sites: Ints, labels: Ints, seed: int) -> Floats:
        from pymc.pytensorf import reseed_rngs

        rows = np.ones((*sites.shape, self.width))
        functions = self._compiled(mode)
        # Until the columns that a variable reads have settled, its parameters may be impossible in any way.
        passes: list[Any] = [*[suppress(Exception)] * self.early_passes, nullcontext()]
        with self._calling:
            for tolerance in passes if len(labels) else ():
                reseed_rngs(self.streams, seed)
                for function, columns in zip(functions, self.columns, strict=True):
                    with tolerance:
                        for s, table in enumerate(rows):
                            table[:, columns] = function(table, labels, sites[s], *(value[s, ...] for value in theta))
        return rows

    def _compiled(self, mode: str) -> list[Any]:
        import pymc as pm

        if mode not in self._functions:
            with BUILDING, self._calling:  # Compiling reseeds the streams.
                self._functions[mode] = [
                    pm.compile(self.inputs, rv, mode=mode, on_unused_input="ignore") for rv in self.rvs
                ]
        return self._functions[mode]
