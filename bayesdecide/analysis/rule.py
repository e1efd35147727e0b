"""A decision rule, and what each of its actions comes to for each true class."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from .. import decision
from ..arrays import Bools, Floats, Ints
from ..inputs.labels import loss_table

DONT_KNOW = "don't know"
OUTCOMES = ("error", "risk", "reject_rate")
ERROR, RISK, REJECT_RATE = range(len(OUTCOMES))
_TIE_DIGITS = 13


@dataclass(frozen=True, eq=False)
class Rule:
    """Take the action of least risk. Actions are positions in `names`, whose last is "don't know".

    An action is an *answer* if it names a class, or is the best one for some class, as "treat" is for "ill". Any
    other, such as "retest", is a hedge, which is never wrong.
    """

    names: tuple[Any, ...]
    loss: Floats  # (label, action), without "don't know".
    wrong: Floats  # The same shape: 1 for an answer that is not the class's own.
    answers: Bools  # Over all the actions.
    reject_cost: float | None
    zero_one: bool

    @classmethod
    def of(cls, classes: Any, loss: Any = None, reject_cost: float | None = None) -> Self:
        labels, _ = loss_table(None, classes)
        actions, costs = loss_table(loss, classes)
        named = np.array([[action == label for action in actions] for label in labels])
        # A class that is an action has that as its own, and any other class its cheapest actions.
        own = np.where(named.any(axis=1, keepdims=True), named, costs == costs.min(axis=1, keepdims=True))
        answers = own.any(axis=0)
        wrong = 1.0 * (answers & ~own)
        return cls((*actions, DONT_KNOW), costs, wrong, np.append(answers, False), reject_cost, zero_one=loss is None)

    @property
    def is_plain(self) -> bool:
        """Whether this is the argmax, whose risk is its error."""
        return self.zero_one and self.reject_cost is None

    @cached_property
    def own(self) -> Bools:
        """Over (label, action): whether the action is the right answer for the class."""
        return self.answers & (self.outcomes[ERROR] == 0)

    @cached_property
    def outcomes(self) -> Floats:
        """`OUTCOMES` over (outcome, label, action). Only a wrong answer is an error."""
        table = np.zeros((len(OUTCOMES), len(self.loss), len(self.names)))
        table[ERROR, :, :-1] = self.wrong
        table[RISK, :, :-1] = self.loss
        table[RISK, :, -1] = self.reject_cost if np.isfinite(self.reject_cost or np.inf) else 0.0
        table[REJECT_RATE, :, -1] = 1.0
        return table

    def choose(self, probability: Floats, strangers: Bools | None = None) -> Ints:
        """The action for class probabilities over (..., label). Strangers are rejected."""
        flat = probability.reshape(-1, probability.shape[-1])
        action = decision.choose(flat, None if self.zero_one else self.loss, self.reject_cost).action
        if strangers is not None:
            action[strangers] = decision.REJECT
        return (action % len(self.names)).reshape(probability.shape[:-1])

    def decide(self, log_joint: Floats) -> Ints:
        """The action for log joint densities over (..., label)."""
        probability = decision.probabilities(log_joint.reshape(-1, log_joint.shape[-1]))
        # Rounded, so that a tie on paper goes to the first action everywhere and does not flicker.
        return self.choose(probability.round(_TIE_DIGITS).reshape(log_joint.shape))
