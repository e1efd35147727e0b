"""What to measure next: how far each missing cell is expected to lower the risk."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ...arrays import Floats
from ...classifier import BayesClassifier
from ...inputs import tables
from ...inputs.names import folded, free_name, listing, locate
from ...inputs.rows import Rows
from ...inputs.schema import row_index
from ...models.model import Model
from ..held_out import model_of
from ..rule import Rule
from .cases import as_table, column_names, in_groups, read_cases, require_marginals
from .cells import Cells, Outcomes
from .completion import completions

TOGETHER = "all_missing"


def next_measurement(
    clf: BayesClassifier,
    X: Any,
    *,
    loss: Any = None,
    reject_cost: float | None = None,
    class_prior: Any = None,
    costs: Any = None,
    together: bool = False,
    groups: Any = None,
) -> pd.DataFrame:
    """The expected fall in risk from measuring each missing cell, less its cost, shaped like X; NaN where measured.

    A cell is worth nothing if no result of it could change the decision. That looks one step ahead: under a rare
    prior, two cells can matter where neither does alone, which `together` shows.

    Parameters
    ----------
    loss, reject_cost, class_prior, groups
        As in `decide`.
    costs
        In the units of the loss: `{column: cost}`, where other columns are free, or one cost for all, or a
        sequence. An infinite cost marks a column that cannot be measured.
    together
        Add the column "all_missing": the value of measuring all of a case's missing cells that can be measured,
        less all their costs. It is simulated, so it takes longer and is less precise.
    """
    model, X = model_of(clf, class_prior), as_table(X)
    rows, prior, rule = read_cases(model, X), model.class_prior(class_prior), Rule.of(model.classes, loss, reject_cost)
    rule.choose(prior.mean[None])  # Refuses a bad reject cost, even if no cell is missing.
    names = column_names(model, rows)
    prices = read_costs(costs, names)
    require_marginals(model, rows, "next_measurement")

    def for_group(part: Model, own: Rows) -> Floats:
        return net_values(Cells.of(part, prior), own, rule, prices, together)

    values = in_groups(model, for_group, rows, groups)
    table = _shaped_like(X, pd.DataFrame(values[:, :-1], row_index(X), names))
    if together:
        table[free_name(TOGETHER, table.columns)] = values[:, -1]
    return table


def net_values(cells: Cells, rows: Rows, rule: Rule, prices: Floats, together: bool) -> Floats:
    """Over (obs, feature), with one more column for all the missing cells together."""
    missing = ~rows.measured
    useful, out = missing & cells.varies & np.isfinite(prices), np.zeros((len(rows), rows.width + 1))
    for j in np.flatnonzero(useful.any(axis=0)).tolist():
        parts = cells.outcomes(rows[useful[:, j]], j)
        out[useful[:, j], j] = np.concatenate([_fall(_as_read(part, cells.limits[j]), rule) for part in parts])
    out[:, -1] = out.max(axis=1, initial=0.0)  # More cells are never worth less.
    for i in np.flatnonzero(together & (useful.sum(axis=1) > 1)).tolist():
        joint = completions(cells, rows[[i]], np.flatnonzero(useful[i]))
        out[i, -1] = max(out[i, -1], _fall(joint[None], rule)[0])
    # A stack's probabilities now are not quite the mean of its later ones, but nothing beats learning the class.
    now = cells.model.probabilities(rows, cells.prior)
    regrets = _losses(rule) - _losses(rule).min(axis=1, keepdims=True)
    out = np.minimum(out, (now @ regrets).min(axis=1, keepdims=True))
    out -= np.column_stack([np.broadcast_to(prices, missing.shape), missing @ np.where(np.isinf(prices), 0, prices)])
    return np.where(np.column_stack([missing, missing.any(axis=1)]), out, np.nan)


def _as_read(outcomes: Outcomes, limit: float) -> Floats:
    """All results under a detection limit read the same, so they are one outcome."""
    below = (outcomes.nodes <= limit)[..., None]
    return np.hstack([(outcomes.joint * below).sum(axis=1, keepdims=True), outcomes.joint * ~below])


def _fall(joint: Floats, rule: Rule) -> Floats:
    """From chances over (obs, outcome, label). Both risks come from them, so no fall is negative."""
    risks = joint @ _losses(rule)
    return (risks - risks.min(axis=2, keepdims=True)).sum(axis=1).min(axis=1)


def _losses(rule: Rule) -> Floats:
    """Over (label, action), with "don't know" if it may be said."""
    if rule.reject_cost is None or np.isinf(rule.reject_cost):
        return rule.loss
    return np.pad(rule.loss, ((0, 0), (0, 1)), constant_values=rule.reject_cost)


def read_costs(costs: Any, names: list[str]) -> Floats:
    prices = np.zeros(len(names))
    if isinstance(costs, Mapping | pd.Series):
        given = dict(costs)
        found = locate(map(str, given), names, key=folded)
        found = [key if at < 0 and key in range(len(names)) else at for key, at in zip(given, found, strict=True)]
        if unknown := [key for key, at in zip(given, found, strict=True) if at < 0]:
            raise ValueError(f"costs names {listing(unknown)}, but the columns are {listing(names)}.")
        costs = [dict(zip(found, given.values(), strict=True)).get(j, 0.0) for j in range(len(names))]
    if costs is not None:
        listed = [costs] * len(names) if np.ndim(costs) == 0 else list(costs)
        if len(listed) != len(names):
            raise ValueError(f"costs has {len(listed)} entries for {len(names)} columns. Key it by column.")
        if wrong := [cost for cost in listed if not (isinstance(cost, Real) and float(cost) >= 0)]:
            raise ValueError(f"costs must be numbers of 0 or more, but has {listing(wrong[:1])}.")
        prices[:] = listed
    return prices


def _shaped_like(X: Any, table: pd.DataFrame) -> pd.DataFrame:
    """With X's own columns in X's order. One that the model does not use has nothing to measure."""
    given = tables.as_table(X).names
    labels = X.columns if isinstance(X, pd.DataFrame) else given
    if given is not None and min(at := locate(table.columns, given, key=folded)) >= 0:
        table = table.set_axis(at, axis=1).reindex(columns=range(len(given)))
    return table if labels is None else table.set_axis(labels, axis=1)
