"""Reading a built model: which variables observe which columns, and what their parameters depend on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...inputs.names import listing
from .building import SIGNATURE, Built

ROW_BY_ROW = (
    "A row's density must depend only on the parameters and on that row's x, y and group, so that it can be "
    "worked out for new rows. Use those tensors in place of NumPy arrays of the training rows "
    "(x.mean(axis=0) is fine, x.eval().mean() is not), and sum out a row's latent state, as pm.Mixture does."
)
_LINE_UP = (
    "The parameters do not line up with the observed values. x is always (obs, feature), so give the "
    "parameters dims=('label', 'feature'), or observe one column as x[:, 0]."
)


@dataclass(frozen=True, eq=False)
class Term:
    """One observed variable."""

    rv: Any
    value: Any  # The part of x that it observes.
    columns: Ints  # The column of x in each cell of one row's value.

    @property
    def unit_shape(self) -> tuple[int, ...]:
        """The shape of one row's log density: a multivariate distribution has one number for many cells."""
        return self.columns.shape[: max(self.columns.ndim - (self.rv.owner.op.ndim_supp or 0), 0)]

    def measured(self, rows: Floats) -> Bools:
        """(obs, *unit_shape): which of the log densities have any cell."""
        cells = ~np.isnan(rows[:, self.columns])
        return cells.any(axis=tuple(range(1 + len(self.unit_shape), cells.ndim)))


class Likelihood:
    """p(x | y, θ) in a built model. Making one refuses a model from which a classifier cannot be made."""

    def __init__(self, built: Built) -> None:
        self.built, self.model, self.names = built, built.model, built.model.coords["feature"]
        observed = [rv for rv in self.model.observed_RVs if built.x in self.reads([self._value(rv)])]
        self.terms = [Term(self._given_observations(rv), self._value(rv), self._columns(rv)) for rv in observed]
        self._check()

    def reads(self, graphs: Iterable[Any], known: Iterable[Any] = ()) -> list[Any]:
        """The variables whose values, and not only shapes, the graphs need, given θ and `known`."""
        from pytensor.graph.traversal import ancestors
        from pytensor.tensor.shape import Shape, Shape_i

        graphs = list(graphs)
        shapes = [v for v in ancestors(graphs) if v.owner and isinstance(v.owner.op, Shape | Shape_i)]
        return list(ancestors(graphs, blockers={*self.model.free_RVs, *shapes, *known}))

    @cached_property
    def summaries(self) -> list[Any]:
        """Statistics of the training rows, such as x.mean(axis=0), which new rows must not change."""
        from pytensor.graph.traversal import ancestors
        from pytensor.tensor.random.type import RandomType

        data, rvs = set(self.built.data), [term.rv for term in self.terms]
        candidates = [
            variable
            for variable in self.reads(rvs)
            if data & set(self.reads([variable]))
            and hasattr(variable, "shape")
            and not any(isinstance(source.type, RandomType) for source in ancestors([variable]))
        ]
        doubled = {variable: np.concatenate([variable.get_value()] * 2) for variable in data}
        if (length := self.model.dim_lengths.get("obs")) is not None:
            doubled[length] = 2 * length.get_value()
        results = zip(candidates, evaluate(candidates), evaluate(candidates, doubled), strict=True)
        fixed = {variable for variable, once, twice in results if once.shape == twice.shape}
        return [variable for variable in self.reads(rvs, fixed) if variable in fixed]

    def uses(self, data: Any) -> bool:
        """Whether a row's distribution depends on its own entry in `data`."""
        return data in self._row_inputs

    @cached_property
    def site_effects(self) -> list[Any]:
        """The parameters that each group has for itself."""
        dims = self.model.named_vars_to_dims
        return [rv for rv in self.model.free_RVs if "group" in dims.get(rv.name, ())]

    def check_rows(self, rows: Floats) -> None:
        """Refuse missing cells that cannot be integrated out, and fractions where counts are due."""
        missing = np.isnan(rows)
        for term in self.terms:
            if term.rv.dtype.startswith("int") and (wrong := np.nan_to_num(rows[:, term.columns]) % 1 != 0).any():
                at = tuple(np.argwhere(wrong)[0])
                raise ValueError(
                    f"Column {self.names[term.columns[at[1:]]]!r} holds {rows[:, term.columns][at]}, but the "
                    f"variable {term.rv.name!r} is discrete. Give whole numbers."
                )
        for unit in self._units if missing.any() else ():
            holes = missing[:, unit]
            if (partial := holes[~holes.all(axis=1)].any(axis=0)).any():
                raise ValueError(
                    f"Column {listing(self.names[j] for j in unit[partial])} has missing cells, which this "
                    "PyMC model cannot integrate out, since it models that column jointly with others. "
                    "Leave those rows out, or use Gaussian, StudentT or Mixture."
                )

    def discount(self, rows: Floats, worth: Floats) -> None:
        """Take the stand-ins for missing cells out of the likelihood, and raise each row's to the power of its worth.

        A model with group effects allows for the groups by itself, so its rows count in full.
        """
        import pymc as pm

        for term in self.terms:
            log_density, measured = self._log_density(term), term.measured(rows)
            if not measured.all():
                pm.Potential(f"{term.rv.name}_missing", -log_density[~measured].sum(), model=self.model)
            if not self.site_effects and (worth != 1).any():
                shortfall = (1 - worth)[np.nonzero(measured)[0]]
                pm.Potential(f"{term.rv.name}_grouped", -log_density[measured] @ shortfall, model=self.model)

    def own_log_density(self, theta: Mapping[str, Any], rows: Floats) -> Floats:
        """PyMC's own log density of each row that the model was built with, under the first draw of θ."""
        logps = [self._log_density(term) for term in self.terms]
        total = np.zeros(len(rows))
        given = {rv: theta[rv.name][0] for rv in self.model.free_RVs}
        try:
            results = evaluate(logps, given)
        except ValueError as error:
            raise ValueError(_LINE_UP) from error
        for term, values in zip(self.terms, results, strict=True):
            if values.shape != (len(rows), *term.unit_shape):
                raise ValueError(f"The log density of {term.rv.name!r} has shape {values.shape}. {_LINE_UP}")
            total += np.where(term.measured(rows), values, 0.0).reshape(len(rows), -1).sum(axis=1)
        return total

    @cached_property
    def _row_inputs(self) -> set[Any]:
        return set(self.reads([term.rv for term in self.terms], self.summaries))

    @cached_property
    def _units(self) -> list[Ints]:
        """The sets of columns that can be missing only as a whole."""
        if self.uses(self.built.x):
            return [np.arange(len(self.names))]
        return [unit for t in self.terms for unit in t.columns.reshape(int(np.prod(t.unit_shape)), -1)]

    def _value(self, rv: Any) -> Any:
        return self.model.rvs_to_values[rv]

    def _given_observations(self, rv: Any) -> Any:
        """A parameter that is another observed variable means that variable's value, as in PyMC's own density."""
        from pytensor.graph import graph_replace

        others = {other: self._value(other) for other in self.model.observed_RVs if other is not rv}
        return graph_replace(rv, others, strict=False) if others else rv

    def _log_density(self, term: Term) -> Any:
        """As a function of the model's own parameters.

        They are hidden meanwhile: where `pm.logp` has to derive a density, as for a censored variable, it
        copies the random variables that it meets, and the copies would be drawn at random.
        """
        import pymc as pm
        from pytensor.graph import graph_replace

        hidden = {rv: rv.type() for rv in self.model.free_RVs}
        log_density = pm.logp(graph_replace(term.rv, hidden, strict=False), term.value)
        return graph_replace(log_density, {stand_in: rv for rv, stand_in in hidden.items()}, strict=False)

    def _columns(self, rv: Any) -> Ints:
        """Found by numbering the cells of x and seeing where they turn up."""
        n, d = self.built.x.get_value().shape
        (cells,) = evaluate([self._value(rv)], {self.built.x: np.arange(n * d).reshape(n, d)})
        if cells.shape[:1] == (n,) and np.isin(cells[0], range(d)).all():
            starts = np.arange(0, n * d, d).reshape(n, *[1] * (cells.ndim - 1))
            if np.array_equal(cells, starts + cells[0]):
                return np.asarray(cells[0], np.intp)
        raise ValueError(
            f"The variable {rv.name!r} must observe x, or some of its columns, unchanged and for every row. "
            "Pick each row's parameters with mu[y], and for a log scale use pm.LogNormal."
        )

    def _check(self) -> None:
        if not self.terms:
            raise ValueError(f"No variable of the model has observed=x. {SIGNATURE}")
        times = np.bincount(np.concatenate([t.columns.ravel() for t in self.terms]), minlength=len(self.names))
        if (times != 1).any():
            wrong = listing(self.names[j] for j in np.flatnonzero(times != 1))
            raise ValueError(f"The model must observe each column exactly once, and does not observe {wrong} so.")
        if self.built.x in self.reads(self.model.potentials):
            raise ValueError("A pm.Potential depends on x. Write that density as a pm.CustomDist with observed=x.")
        if self.built.y not in self.reads(term.rv for term in self.terms):
            raise ValueError(
                "The likelihood does not depend on y, so no row can be tried in another class. If the "
                "labels are baked in as a NumPy array, index the parameters with the tensor instead: mu[y]."
            )
        if self.built.group in self.reads(term.rv for term in self.terms) and not self.site_effects:
            raise ValueError(
                "No parameter has the dimension 'group', so none can be drawn afresh for a new group. "
                "Declare the group effects with dims='group', or dims=('group', ...)."
            )


def evaluate(graphs: Sequence[Any], given: Mapping[Any, Any] | None = None) -> list[Any]:
    """The values of graphs, with some variables set, and without the wait for a compiler."""
    import pymc as pm
    import pytensor.tensor as pt
    from pytensor.graph import clone_replace

    if not graphs:
        return []
    swaps = {old: pt.constant(np.asarray(new, old.dtype)) for old, new in (given or {}).items()}
    return pm.compile([], clone_replace(list(graphs), swaps), mode="FAST_COMPILE")()
