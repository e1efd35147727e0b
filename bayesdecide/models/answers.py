"""From the user's table of cases to a model's answers, labelled by case and class."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .. import decision
from ..arrays import Ints
from ..inputs.labels import encode_groups, encode_individuals, loss_table
from ..inputs.names import warn
from ..inputs.rows import Rows
from ..inputs.schema import row_index
from ..inputs.tables import in_memory
from .cohort import correlation, of_individuals
from .model import Model

if TYPE_CHECKING:
    import xarray as xr

type Method = Callable[..., Any]  # Of a `Model`. It takes rows and a class prior.

_REASONS = ("ambiguous", "atypical")
_NO_REASON = -1


@dataclass(frozen=True, eq=False)
class Cases:
    """The arguments that predicting calls share. The cases are the rows of X or, with `by`, its individuals."""

    X: Any
    class_prior: Any
    groups: Any
    by: Any = None
    rho: float | None = None


def for_rows(model: Model, method: Method, cases: Cases) -> Any:
    model = model.under(cases.class_prior)
    rows = model.schema.read(cases.X)
    groups = None if cases.groups is None else encode_groups(cases.groups, len(rows))
    return _run(model, method, rows, cases.class_prior, groups)


def predictive(model: Model, cases: Cases, ci_prob: float) -> "xr.Dataset":
    import xarray as xr

    result, index, notes = _for_cases(model, partial(Model.predictive, ci_prob=ci_prob), cases)
    coords = {"obs": index.to_flat_index().rename("obs"), "label": model.classes}
    variables = {name: (("obs", "label"), values) for name, values in result.items()}
    return xr.Dataset(variables, coords, {"ci_prob": ci_prob} | notes)


def decide(model: Model, cases: Cases, loss: Any, reject_cost: float | None, least: float | None) -> pd.DataFrame:
    """Strangers are rejected if anything may be, and otherwise warned of."""
    actions, matrix = (model.classes, None) if loss is None else loss_table(loss, model.classes)
    method = partial(Model.decide, loss=matrix, reject_cost=reject_cost, least=least)
    result, index, notes = _for_cases(model, method, cases)
    action, strangers = result["action"], np.flatnonzero(result["stranger"])
    reason = np.where(action == decision.REJECT, np.int8(_REASONS.index("ambiguous")), np.int8(_NO_REASON))
    if reject_cost is not None or least is not None:
        action[strangers] = decision.REJECT
        reason[strangers] = _REASONS.index("atypical")
        if reject_cost is not None:
            result["risk"][strangers] = reject_cost
    elif len(strangers):
        kind = "rows" if cases.by is None else "individuals"
        warn(
            f"{len(strangers):,} of the {len(action):,} {kind} ({len(strangers) / len(action):.0%}) "
            "lie far beyond the range of every class, so their decisions mean little. Check their units, or give a "
            "reject_cost."
        )
    columns = {
        "decision": _categorical(action, actions),
        "rejected": reason != _NO_REASON,
        "reason": _categorical(reason, _REASONS),
        "risk": result["risk"],
        "most_probable": _categorical(result["most_probable"], model.classes),
        "max_probability": result["max_probability"],
        "typicality": result["typicality"],
    }
    frame = pd.DataFrame(columns, index=index, copy=False)
    frame.attrs = notes
    return frame


def _for_cases(model: Model, method: Method, cases: Cases) -> tuple[Any, pd.Index, dict[Any, Any]]:
    """The result, the cases' names, and what the result should state."""
    X = in_memory(cases.X)
    if (rho := correlation(model, cases.by, cases.rho)) is None:
        return for_rows(model, method, Cases(X, cases.class_prior, cases.groups)), row_index(X), {}
    model = model.under(cases.class_prior)
    rows = model.schema.read(X)
    index, owners = encode_individuals(cases.by, X, len(rows))
    model, individuals = of_individuals(model, rows, owners, rho)
    groups = _groups_of(owners, cases.groups, model)
    return _run(model, method, individuals, cases.class_prior, groups), index, {"rho": rho}


def _run(model: Model, method: Method, rows: Rows, class_prior: Any, groups: tuple[Any, Ints] | None) -> Any:
    prior = model.class_prior(class_prior)
    if groups is None:
        return method(model, rows, prior)
    return model.by_group(lambda part, chunk: method(part, chunk, prior), rows, *groups)


def _groups_of(owners: Ints, groups: Any, model: Model) -> tuple[Any, Ints] | None:
    """The groups' names and each individual's group, if the model treats groups differently."""
    if groups is None:
        return None
    names, codes = encode_groups(groups, len(owners))
    if model.for_groups(names) is None:
        return None
    own = codes[np.unique(owners, return_index=True)[1]]
    if (own[owners] != codes).any():
        raise ValueError("An individual has rows in several groups. Give each one group, or leave groups out.")
    return names, own


def _categorical(codes: Any, categories: Any) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, pd.Index(list(categories), tupleize_cols=False), validate=False)
