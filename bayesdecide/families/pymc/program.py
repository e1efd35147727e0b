"""A likelihood as compiled functions of any rows and any draws."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from ...arrays import Floats, Ints
from ...core.typicality import finite_poles
from .building import BUILDING
from .likelihood import Likelihood
from .simulating import Simulator

type Values = Mapping[str, np.ndarray]  # Each parameter by name, over (draw, ...).


class Program:
    """log p(x | k, θ) and random rows. Summaries of the training rows stay at the values given."""

    def __init__(self, likelihood: Likelihood, theta: Values, summaries: Sequence[np.ndarray]) -> None:
        self.likelihood, self.terms, self.summaries = likelihood, likelihood.terms, summaries
        self.shapes = {rv: theta[rv.name].shape[1:] for rv in likelihood.model.free_RVs}
        self.dependent = likelihood.uses(likelihood.built.x)
        self._calling = threading.Lock()  # A compiled function keeps its arguments in its own storage.
        self._log_density = self._compile_log_density()

    def log_density(self, theta: Values, sites: Ints, rows: Floats, classes: Ints) -> Floats:
        """Over (draw, obs, class). `sites` is each draw's group."""
        self.likelihood.check_rows(rows)
        out = self._evaluate(theta, sites, rows, classes)
        if not out.max(initial=0) < np.inf:
            if (undefined := np.isnan(out).any(axis=(0, 1))).any():
                raise ValueError(
                    f"The PyMC model's log density is NaN at the row {rows[undefined.argmax()].tolist()}. "
                    "Check that row, and that the model's parameters are defined there."
                )
            out = finite_poles(out)
        return out.mT

    def simulate(self, theta: Values, sites: Ints, labels: Ints, rng: np.random.Generator) -> Floats:
        """(draw, obs, feature). `sites` is over (draw, obs), or broadcasts to that."""
        sites = np.broadcast_to(sites, (len(sites), len(labels)))
        return self._simulator(self._ordered(theta), sites, labels, int(rng.integers(2**63)))

    def possible_rows(self, theta: Values, rng: np.random.Generator) -> Floats | None:
        """A few rows in the support under the first draw, or None if the model gives no random rows."""
        first = {name: values[:1] for name, values in theta.items()}
        labels = np.arange(5) % len(self.likelihood.model.coords["label"])
        with suppress(NotImplementedError):
            return self.simulate(first, np.zeros((1, 1), int), labels, rng)[0]
        return None

    def fingerprint(self, theta: Values, rows: Floats | None) -> Floats:
        """Log densities under the first draw, at `rows` or else at a few fixed ones."""
        if rows is None:
            rows = np.array([0.0, 0.3, 1.0, 2.0, 50.0])[:, None].repeat(len(self.likelihood.names), axis=1)
            for term in self.terms:
                rows[:, term.columns] = rows[:, term.columns].astype(term.rv.dtype)
        first = {name: values[:1] for name, values in theta.items()}
        return self._evaluate(first, np.zeros(1, int), rows, np.arange(len(self.likelihood.model.coords["label"])))

    def _evaluate(self, theta: Values, sites: Ints, rows: Floats, classes: Ints) -> Floats:
        """Over (draw, class, obs)."""
        filled, shape = np.nan_to_num(rows), (len(sites), len(classes), len(rows))
        if not len(rows):
            return np.empty(shape)
        cells = [np.ascontiguousarray(filled[:, t.columns], t.rv.dtype) for t in self.terms]
        measured = [term.measured(rows) for term in self.terms]
        with self._calling:
            out = self._log_density(filled, classes, sites, *cells, *measured, *self._ordered(theta))
        return out if out.shape == shape else np.broadcast_to(out, shape).copy()

    def _ordered(self, theta: Values) -> list[np.ndarray]:
        return [theta[rv.name] for rv in self.shapes]

    def _graph(self, n_rows: int | None) -> tuple[list[Any], list[Any], list[Any]]:
        """Inputs for x, y and group, inputs for one θ, and the observed variables in terms of those."""
        import pytensor.tensor as pt
        from pymc.distributions.shape_utils import change_dist_size
        from pytensor.graph import clone_replace

        built, model = self.likelihood.built, self.likelihood.model
        x = pt.tensor(dtype="float64", shape=(n_rows, len(self.likelihood.names)))
        y, group = (pt.tensor(dtype="int64", shape=(n_rows,)) for _ in range(2))
        theta = [pt.tensor(dtype=rv.dtype, shape=shape) for rv, shape in self.shapes.items()]
        count = y.shape[0] if n_rows is None else pt.constant(n_rows, dtype="int64")
        lengths = {name: length for name, length in model.dim_lengths.items() if hasattr(length, "get_value")}
        swaps = {length: count if name == "obs" else length.get_value() for name, length in lengths.items()}
        swaps |= zip(built.data, (x, y, group), strict=True)
        swaps |= zip(self.shapes, theta, strict=True)
        swaps |= zip(self.likelihood.summaries, self.summaries, strict=True)
        # Resizing frees a variable whose shape the user fixed to that of the training rows.
        rvs = [change_dist_size(term.rv, (count, *term.unit_shape)) for term in self.terms]
        swaps = {old: pt.as_tensor(new).astype(old.dtype) for old, new in swaps.items()}
        return [x, y, group], theta, clone_replace(rvs, swaps, rebuild_strict=False)

    def _compile_log_density(self) -> Any:
        """The graph for one row, class and draw, vectorised so that no term is worked out twice."""
        import pymc as pm
        import pytensor.tensor as pt
        from pymc.logprob.utils import local_check_parameter_to_ninf_switch
        from pytensor.graph import rewrite_graph, vectorize_graph
        from pytensor.graph.rewriting.basic import in2out

        (x, y, group), theta, rvs = self._graph(n_rows=1)
        cells = [pt.tensor(dtype=term.rv.dtype, shape=(1, *term.columns.shape)) for term in self.terms]
        measured = [pt.tensor(dtype="bool", shape=(1, *term.unit_shape)) for term in self.terms]
        logps = [pm.logp(rv, value) for rv, value in zip(rvs, cells, strict=True)]
        total: Any = sum(pt.switch(keep, logp, 0.0).sum() for keep, logp in zip(measured, logps, strict=True))
        # Impossible parameters must rule out their own draw and class, not the whole batch.
        total = rewrite_graph(total, include=(), custom_rewrite=in2out(local_check_parameter_to_ninf_switch))
        total = rewrite_graph(total, include=("ShapeOpt", "canonicalize"))

        by_row = {one: pt.tensor(dtype=one.dtype, shape=(None, *one.type.shape[1:])) for one in (x, *cells, *measured)}
        by_draw = {one: pt.tensor(dtype=one.dtype, shape=(None, *one.type.shape)) for one in theta}
        classes, sites = pt.lvector(), pt.lvector()
        batched = {one: many[None, None, :, None] for one, many in by_row.items()}
        batched |= {one: many[:, None, None] for one, many in by_draw.items()}
        batched |= {y: classes[None, :, None, None], group: sites[:, None, None, None]}
        rows, *rest = by_row.values()
        inputs = [rows, classes, sites, *rest, *by_draw.values()]
        total = _solve_rows_together(vectorize_graph(total, batched))
        return pm.compile(inputs, total, on_unused_input="ignore")

    @cached_property
    def _simulator(self) -> Simulator:
        with BUILDING:
            data, theta, rvs = self._graph(n_rows=None)
            return Simulator([*data, *theta], rvs, [term.columns for term in self.terms], self.dependent)


def _solve_rows_together(graph: Any) -> Any:
    """Multiply all rows (axis 2) by a triangular matrix's inverse, in place of a call to LAPACK for each."""
    import pytensor.tensor as pt
    from pytensor.graph import node_rewriter, rewrite_graph
    from pytensor.graph.rewriting.basic import in2out
    from pytensor.tensor.blockwise import Blockwise

    @node_rewriter([Blockwise])
    def together(_: Any, node: Any) -> list[Any] | None:
        solve = node.op.core_op
        if type(solve).__name__ != "SolveTriangular" or solve.b_ndim != 1 or node.inputs[0].ndim < 5:
            return None
        matrix, vectors = node.inputs
        if not matrix.type.broadcastable[2] or vectors.type.broadcastable[2]:
            return None
        options = {"lower": solve.lower, "unit_diagonal": solve.unit_diagonal, "b_ndim": 2}
        size = matrix.type.shape[-1] or matrix.shape[-1]
        inverse = pt.linalg.solve_triangular(matrix.squeeze(2), pt.eye(size), **options)
        return [pt.moveaxis(pt.moveaxis(vectors, 2, -2) @ inverse.mT, -2, 2)]

    return rewrite_graph(graph, include=(), custom_rewrite=in2out(together))
