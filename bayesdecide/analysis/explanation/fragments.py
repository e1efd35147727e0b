"""How often a rule errs on cases that have only some of the columns."""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ...arrays import Bools
from ...classifier import BayesClassifier
from ...inputs.rows import Rows
from ...models.model import Model
from ..evaluation import evaluate
from ..held_out import model_of
from ..rule import Rule
from .cells import Cells

_SIMULATED_ROWS = 4000


class Record(NamedTuple):
    method: str | None  # None for rates that are only simulated.
    error: float  # Of the most probable class.
    interval: tuple[float, float] | None
    unanswered: float  # Under the stated rule,
    accepted_error: float  # and among the rest.


# A file of cases asks for the same few records again and again.
_known: WeakKeyDictionary[Model, dict[Any, Record]] = WeakKeyDictionary()


def measured_record(clf: BayesClassifier, shown: Bools, X: Any, y: Any, ci_prob: float, **rule: Any) -> Record | None:
    """From `evaluate`, given the arguments that state its `rule`. None without rows to measure it on."""
    model = model_of(clf, rule["class_prior"])
    if X is None and y is None and model.sample is None and not (shown.all() and model.out_of_fold(None)):
        return None
    stated, prior = Rule.of(model.classes, rule["loss"], rule["reject_cost"]), model.class_prior(rule["class_prior"])
    key = (
        shown.tobytes(),
        stated.names,
        stated.loss.tobytes(),
        stated.reject_cost,
        prior.source,
        prior.mean.tobytes(),
        rule["min_typicality"],
        ci_prob,
    )
    records = _known.setdefault(model, {}) if X is None and y is None else {}
    if key not in records:
        columns = None if shown.all() else [slice(j, j + 1) for j in np.flatnonzero(shown).tolist()]
        found = evaluate(clf, X, y, columns=columns, ci_prob=ci_prob, **rule)
        records[key] = Record(
            found.method, found.error, found.error_interval, found.unanswered_rate, found.accepted_error
        )
    return records[key]


def simulated_record(cells: Cells, shown: Bools, rule: Rule) -> Record:
    """What the model expects of rows like its own."""
    by_class = cells.simulated[:, : max(_SIMULATED_ROWS // len(cells.simulated), 1)]
    labels = np.arange(len(by_class)).repeat(by_class.shape[1])
    probability = cells.model.probabilities(Rows(np.concatenate(by_class)).showing(shown), cells.prior)
    weights, action = cells.prior.mean[labels] / by_class.shape[1], rule.choose(probability)
    answered, wrong = weights @ rule.answers[action], weights @ rule.outcomes[0, labels, action]
    error = weights @ (probability.argmax(axis=1) != labels)
    return Record(None, error, None, max(1 - answered, 0.0), wrong / answered if answered else np.nan)
