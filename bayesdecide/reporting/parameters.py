"""ArviZ's summary and plots, for a readable number of parameters."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from ..models.model import Model
from ..storage.archive import small_classes
from .style import COLOURS, LITERAL, short

_SUMMARISED, _PLOTTED = 36, 4
_MOST_CHAINS = 7


@dataclass(frozen=True, eq=False)
class Parameters:
    """Scalar parameters. ArviZ knows them as p0, p1, …, so that it never interprets the user's words."""

    names: list[str]
    variables: list[str]  # The variable that each is an entry of.
    tree: xr.DataTree
    total: int  # How many the posterior has.
    note: str

    @classmethod
    def of(cls, model: Model, include_data: bool) -> Self | None:
        """None if nothing varies. Chains swap a mixture's components, so their parameters are left out."""
        posterior = model.idata["posterior"].to_dataset()
        total = sum(variable[0, 0].size for variable in posterior.data_vars.values())
        hidden = ("component",) if include_data else ("component", "group", "obs")
        shown = {
            str(name): v
            for name, v in posterior.data_vars.items()
            if not any(word in str(dim) for dim in v.dims for word in hidden)
        }
        if not include_data and (small := small_classes(model)).any():
            # A variable with no named dimension may be of one class too.
            shown = {
                name: v if name == "class_prior" else v.isel(label=~small)
                for name, v in shown.items()
                if "label" in v.dims
            }
        first = ("mu", "class_prior")
        order = sorted(shown, key=lambda name: first.index(name) if name in first else len(first))
        found = {name: list(islice(_entries(name, shown[name]), _SUMMARISED)) for name in order}
        # Round robin, so that a large variable leaves room for the others.
        places = sorted((at, n) for n, name in enumerate(order) for at in range(len(found[name])))
        chosen = [(order[n], *found[order[n]][at]) for at, n in sorted(places[:_SUMMARISED], key=lambda p: p[::-1])]
        if not chosen:
            return None
        groups = {"posterior": xr.Dataset({f"p{j}": draws for j, (_, _, draws) in enumerate(chosen)})}
        if "sample_stats" in model.idata.children and "diverging" in model.idata["sample_stats"]:
            groups["sample_stats"] = model.idata["sample_stats"].to_dataset()[["diverging"]].astype(bool)
        variables, names, _ = map(list, zip(*chosen, strict=True))
        return cls(names, variables, xr.DataTree.from_dict(groups), total, posterior.attrs.get("scale", ""))

    def summary(self, ci_prob: float) -> pd.DataFrame:
        from arviz_stats import summary

        table = summary(self.tree, ci_prob=ci_prob, ci_kind="eti", round_to="none")
        table = table.rename(columns=dict(zip(table.columns[2:4], ("lower", "upper"), strict=True)))
        return pd.DataFrame(table).set_axis(self.names)

    def plot(self, figure: Figure) -> None:
        """`plot_trace_dist` for an entry of each of the first variables, drawn without pyplot."""
        from arviz_plots import PlotCollection, plot_trace_dist

        rank = [self.variables[:j].count(variable) for j, variable in enumerate(self.variables)]
        picked = sorted(np.argsort(rank, kind="stable")[:_PLOTTED].tolist())
        names = [f"p{j}" for j in picked]
        tree = self.tree.isel(chain=slice(_MOST_CHAINS))
        figure.set_figheight(0.4 + 1.35 * len(picked))
        grid = figure.subplots(len(picked), 2, squeeze=False, width_ratios=[1, 2])
        columns = {"column": ["dist", "trace"]}
        plots = xr.Dataset({name: ("column", row) for name, row in zip(names, grid, strict=True)}, columns)
        collection = PlotCollection(
            tree["posterior"].to_dataset()[names].expand_dims(columns),
            xr.DataTree.from_dict({"/": xr.Dataset({"figure": np.array(figure, dtype=object)}), "plot": plots}),
            backend="matplotlib",
            aes={"color": ["chain"], "overlay": ["chain"]},
            color=list(COLOURS),
        )
        visuals: Any = {
            "label": False,
            "ticklabels": False,
            "xlabel_trace": False,
            "trace": {"width": 0.4, "alpha": 0.7},
        }
        plot_trace_dist(tree, var_names=names, plot_collection=collection, compact=False, visuals=visuals)
        for j, (left, right) in zip(picked, grid, strict=True):
            right.set_title(short(self.names[j], 60), loc="left", size="small", **LITERAL)
            left.spines[["top", "right", "left"]].set_visible(False)
            left.set_yticks([])
            left.locator_params(axis="x", nbins=4)
            right.spines[["top", "right"]].set_visible(False)
        grid[-1, 1].set_xlabel("Draw")


def _entries(name: str, variable: xr.DataArray) -> Iterator[tuple[str, xr.DataArray]]:
    """The name and draws of each entry that varies: for a covariance, of its diagonal."""
    variable = variable.transpose("chain", "draw", ...)
    dims = [str(dim) for dim in variable.dims[2:]]
    twin = next((dim for dim in dims if f"{dim}_2" in dims), None)
    free = [dim for dim in dims if dim != f"{twin}_2"]
    for index in np.ndindex(*(variable.sizes[dim] for dim in free)):
        place = dict(zip(free, index, strict=True))
        place |= {} if twin is None else {f"{twin}_2": place[twin]}
        draws = variable.isel(place, drop=True).astype(float)
        if np.isfinite(draws).all() and np.ptp(draws.values) > 1e-13 * np.abs(draws.values).max():
            where = ", ".join(str(variable[dim].values[place[dim]]) for dim in dims)
            yield (f"{name}[{where}]" if dims else name), draws
