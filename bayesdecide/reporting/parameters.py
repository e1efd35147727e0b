"""What the report says of the posterior: a readable number of its parameters, with ArviZ's diagnostics."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import xarray as xr

from ..analysis.checks.mixing import FEWEST_DRAWS, Scalars, comparable, worst_mixing
from ..arrays import Floats, Ints
from ..core.traces import COMPARED_DRAWS
from ..core.treatment import SCALES
from ..inputs.sample import Sample
from ..models.single import SingleModel
from ..storage.archive import small_classes

_SUMMARISED, _TRACED = 24, 4
_MEANS = ("mu", "count_mean", "level_share")
# Smoothing a row's weights takes ArviZ a while, and a high k shows in the rows whose likelihood varies most.
_PARETO_ROWS, _FEWEST_PARETO_DRAWS = 400, 100
_MOST_PARETO_FLOATS = 4e8


class ClassValues(NamedTuple):
    """One parameter of every class."""

    title: str
    column: int | None  # The column in whose units it is.
    draws: Floats  # (draw, label)


class Influence(NamedTuple):
    """Pareto k of some training rows."""

    positions: Ints
    k: Floats
    limit: float
    rows: int  # How many there are in all.

    @property
    def high(self) -> Ints:
        """The positions of the rows over the limit, the worst first."""
        return self.positions[np.argsort(-self.k)[: np.count_nonzero(self.k > self.limit)]]


@dataclass(frozen=True, eq=False)
class Parameters:
    model: SingleModel
    variables: dict[str, xr.DataArray]  # Those that may be shown.
    total: int  # How many scalars the posterior has.

    @classmethod
    def of(cls, model: SingleModel, include_data: bool) -> Self | None:
        """None if nothing varies. The class prior is left out, since the report may be under another."""
        if model.is_known:
            return None
        # An exact posterior's tree may not be made yet, and most of that work is a likelihood for every row.
        afresh = model.is_exact and model.sample is not None
        tree = model.tree(model.posterior.trace(None), with_rows=False) if afresh else model.own_idata
        posterior = tree["posterior"].to_dataset().drop_vars("class_prior")
        total = sum(variable[0, 0].size for variable in posterior.data_vars.values())
        hidden = () if include_data else ("group", "obs")
        shown = {
            str(name): v
            for name, v in sorted(posterior.data_vars.items(), key=lambda item: _place(item[0]))
            if not any(word in str(dim) for dim in v.dims for word in hidden)
        }
        if not include_data and (small := small_classes(model)).any():
            # A variable with no named dimension may be of one class too.
            shown = {name: v.isel(label=~small) for name, v in shown.items() if "label" in v.dims}
        parameters = cls(model, shown, total)
        return parameters if parameters._summarised.names else None

    def summary(self, ci_prob: float) -> pd.DataFrame:
        from arviz_stats.base import array_stats

        names, draws = self._summarised
        flat = draws.reshape(len(draws), -1)
        tails = (1 - ci_prob) / 2, (1 + ci_prob) / 2
        lower, upper = np.quantile(flat, tails, axis=1)
        table = pd.DataFrame(
            {
                "mean": flat.mean(axis=1),
                "sd": flat.std(axis=1, ddof=min(flat.shape[1] - 1, 1)),
                "lower": lower,
                "upper": upper,
            },
            names,
        )
        if draws.shape[2] < FEWEST_DRAWS:
            return table.assign(r_hat=np.nan, ess_bulk=np.nan, ess_tail=np.nan)
        r_hat, bulk = self._summarised.diagnostics()
        return table.assign(r_hat=r_hat, ess_bulk=bulk, ess_tail=array_stats.ess(draws, method="tail", prob=tails))

    @cached_property
    def worst(self) -> pd.DataFrame | None:
        """The `draws`, `r_hat` and `ess` of the scalars that mix worst. None where there are no chains to judge."""
        if self.model.is_exact or self._summarised.draws.shape[2] < FEWEST_DRAWS:
            return None
        scalars = worst_mixing(self.variables)
        r_hat, ess = scalars.diagnostics()
        picked = pd.unique(np.column_stack([np.argsort(-r_hat), np.argsort(ess)]).ravel())[:_TRACED]
        return pd.DataFrame({"draws": list(scalars.draws), "r_hat": r_hat, "ess": ess}, scalars.names).iloc[picked]

    @cached_property
    def labels(self) -> list[str]:
        """The classes whose parameters may be shown."""
        return next((v["label"].values.tolist() for v in self.variables.values() if "label" in v.dims), [])

    @property
    def has_means(self) -> bool:
        """Whether its means are known to be those of the columns, which a user's own `mu` need not be."""
        return not self.model.family.uses_pymc and any(_stem(name) in _MEANS for name in self.variables)

    def class_values(self, most: int) -> list[ClassValues]:
        """The means that differ most between classes, then shares of levels. Without those, any class parameters."""
        own = [one for one in comparable(self.variables) if "label" in one.dims and len(one.dims) <= 2]
        found: list[ClassValues] = []
        for entries in [one for one in own if _stem(one.name) in _MEANS] or own:
            variable = entries.variable.transpose("chain", "draw", "label", ...)
            draws = variable.values.reshape(np.prod(variable.shape[:2]), len(self.labels), -1)
            names = [None] if variable.ndim == 3 else variable[variable.dims[3]].values.tolist()
            contrast = draws.mean(axis=0).std(axis=0) / (draws.std(axis=0).mean(axis=0) + 1e-300)
            for j in np.sort(np.argsort(-contrast)[: most - len(found)]):
                found.append(ClassValues(*self._titled(entries.name, names[j]), draws[..., j]))
        return found

    @cached_property
    def influence(self) -> Influence | None:
        from arviz_stats.base import array_stats

        if self.model.sample is None or self.model.fit.sampling.total < _FEWEST_PARETO_DRAWS:
            return None
        if self.model.fit.draw_size * self.model.fit.sampling.total > _MOST_PARETO_FLOATS:
            return None
        sample = self.model.sample.distinct
        spread = self._log_likelihood(sample, -(-COMPARED_DRAWS // self.model.fit.sampling.chains)).var(axis=0)
        # A row that says nothing about the parameters, such as an empty one, is no observation.
        if not len(telling := np.flatnonzero(spread > 1e-20)):
            return None
        chosen = sample.take(np.sort(telling[np.argsort(-spread[telling])[:_PARETO_ROWS]]))
        values = self._log_likelihood(chosen, None)
        try:
            k = array_stats.psislw(np.ascontiguousarray(values.T))[1]
        except ValueError:  # A row's likelihood takes too few values to have a tail.
            return None
        return Influence(chosen.table_positions, k, min(1 - 1 / np.log10(len(values)), 0.7), len(telling))

    def _log_likelihood(self, sample: Sample, per_chain: int | None) -> Floats:
        """Over (draw, obs), with each row in its own group."""
        sampling = self.model.fit.sampling

        def of_rows(part: SingleModel, at: Ints) -> Floats:
            if not len(at):
                return np.empty((0, sampling.chains * min(per_chain or sampling.draws, sampling.draws)))
            runs = part.draws(per_chain, sample.rows[at].values.size)
            return np.concatenate([draws.own_log_density(sample.take(at)) for _, draws in runs]).T

        groups = np.zeros(len(sample), np.intp) if sample.groups is None else sample.groups
        return self.model.by_group(of_rows, np.arange(len(sample)), sample.group_names, groups).T

    @cached_property
    def _summarised(self) -> Scalars:
        """Entries of each variable in turn, so that a large one leaves room for the others."""
        each = [
            (one, one.varying(one.distinct(diagonal=True)[: 4 * _SUMMARISED])) for one in comparable(self.variables)
        ]
        places = sorted((turn, n) for n, (_, positions) in enumerate(each) for turn in range(len(positions)))
        chosen = sorted(places[:_SUMMARISED], key=lambda place: place[::-1])
        return Scalars.of([(each[n][0], int(each[n][1][turn])) for turn, n in chosen])

    def _titled(self, variable: str, entry: object) -> tuple[str, int | None]:
        names = list(map(str, self.model.schema.names))
        if _stem(variable) == "level_share":
            return f"Share of {entry}", None
        if _stem(variable) in _MEANS and str(entry) in names:
            how = self.model.fit.treatments(len(names))[column := names.index(str(entry))]
            if how.role != "other":
                return (str(entry), column) if how.scale == "own" else (f"{entry}\n{SCALES[how.scale]}", None)
        return (variable if entry is None else f"{variable}[{entry}]"), None


def _place(name: object) -> int:
    return _MEANS.index(_stem(name)) if _stem(name) in _MEANS else len(_MEANS)


def _stem(name: object) -> str:
    """Without the part of a product that it belongs to."""
    return str(name).rpartition("::")[2]
