"""The ranking of columns, as far as a report can afford it."""

from typing import Any, NamedTuple

import pandas as pd
from sklearn.base import clone

from ..analysis.explanation.ranking import rank_columns
from ..classifier import BayesClassifier
from ..inputs.sample import Sample
from ..models.model import Model, Part
from ..stacking.stack import as_stack

# Its folds within folds take a few seconds of one core at so many rows times the work of predicting one,
_AFFORDABLE_WORK = 2e6
# and so many columns to try make that work twice as much.
_DOUBLING_COLUMNS = 60
_MOST_COLUMNS, _STEPS = 200, 10


class Ranking(NamedTuple):
    table: pd.DataFrame | None = None
    member: str | None = None  # The model of a stack that stood in for it.
    excuse: str = ""


def rank_for_page(
    clf: BayesClassifier, sample: Sample | None, wanted: bool | None, X: Any, y: Any, groups: Any
) -> Ranking:
    """In full if it is `wanted`. Otherwise the first few columns, and for a stack by just one of its models."""
    model, name, effort = clf.model_, None, {}
    if not wanted:
        if wanted is not None or sample is None or sample.rows.width < 2:
            return Ranking()
        if (part := next((part for part in _stand_ins(model) if _is_quick(part.model, sample)), None)) is None:
            return Ranking(excuse="Ranking this model's columns would take a while: rank_columns=True includes it.")
        name, effort = part.name, {"max_columns": _STEPS}
        clf = clf if name is None else clone(clf)._adopt(model.around(part.model))
    try:
        return Ranking(rank_columns(clf, X, y, groups=groups, **effort), name)
    except (NotImplementedError, ValueError) as reason:  # No way to leave a column out, or too few rows.
        return Ranking(excuse=f"The columns cannot be ranked. {reason}")


def _stand_ins(model: Model) -> list[Part]:
    """The heaviest first, of those that use every column and whose priors leave the classes free to differ."""
    free, width = getattr(as_stack(model.family), "describers", None), len(model.schema.columns)
    return [
        part
        for part in (*model.parts, model.described)
        if (free is None or part.name in free)
        and not any(how.role == "screened" for how in part.model.fit.treatments(width) if part.name is not None)
    ]


def _is_quick(model: Model, sample: Sample) -> bool:
    work = len(sample) * model.fit.width * (1 + sample.rows.width / _DOUBLING_COLUMNS)
    return not model.family.uses_pymc and sample.rows.width <= _MOST_COLUMNS and work <= _AFFORDABLE_WORK
