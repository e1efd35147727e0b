"""Every check of a fitted classifier, in one call."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from ..classifier import BayesClassifier
from ..inputs.unlabelled import labelled_part
from ..model import Model
from . import held_out
from .checks import fit, predictions, prior, sampling, table
from .checks.record import Check, Evidence, Finding, Skipped

_CHECKS: dict[str, Callable[[Evidence], Finding]] = {
    "Monte Carlo error": sampling.monte_carlo_error,
    "predictive fit": fit.predictive_fit,
    "prior sensitivity": prior.prior_sensitivity,
    "mislabelled rows": predictions.mislabelled_rows,
    "atypical rows": fit.atypical_rows,
    "calibration": predictions.calibration,
    "expected error": predictions.expected_error,
    "codes for unmeasured": table.codes_for_unmeasured,
    "missing by class": table.missing_by_class,
}
# A stack's members run their long chains only when asked. So many are, heaviest first, within so much work.
_MOST_TRACES, _TRACE_WORK = 3, 10_000_000_000


class Diagnosis(list[Check]):
    """A list of checks that prints a line for each."""

    def named(self, name: str, member: str | None = None) -> Check:
        """The check of this name. For a stack's convergence, that of `member`, or else of the heaviest."""
        for check in self:
            if check.name == name and member in (None, check.member):
                return check
        raise KeyError(f"There is no such check. There are {[check.title for check in self]}.")

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(map(vars, self))

    def __repr__(self) -> str:
        return "\n".join(map(str, self))


def diagnose(clf: BayesClassifier, X: Any = None, y: Any = None) -> Diagnosis:
    """A list of `Check`s, each with a name, a verdict, numbers and a sentence that says what to do.

    `X, y` are a test set, on which calibration and error are then measured, or else the training rows of a
    classifier that does not hold them. Rows are named by their positions, never by their values.
    """
    model = held_out.model_of(clf)
    X, y, _ = labelled_part(X, y)
    evidence = Evidence(clf, X, y, held_out.labelled_rows(model, X, y))
    return Diagnosis([*_convergence(model), *(_run(name, check, evidence) for name, check in _CHECKS.items())])


def _convergence(model: Model) -> Iterator[Check]:
    if not model.members:
        yield _run("convergence", sampling.convergence, model)
    traces, work, left_out = _MOST_TRACES, _TRACE_WORK, []
    for name, member in model.members.items():
        if not member.is_exact:
            cost = int(model.counts.sum()) * member.fit.draw_size * member.fit.sampling.total
            if not traces or cost > work:
                left_out.append(name)
                continue
            traces, work = traces - 1, work - cost
        check = _run("convergence", sampling.convergence, member, name)
        if check.verdict in ("warn", "fail"):
            # The stack's own claims were measured out of fold, with whatever its members' chains did.
            advice = "the stack's measured results stand, but do not quote this member's parameters"
            check = replace(check, verdict="warn", message=f"{check.message.rpartition(': ')[0]}: {advice}.")
        yield check
    if left_out:
        note = "To save time, some members' long chains were not run: call diagnose on those in `members_`."
        yield Check("convergence", "skipped", {"members": left_out}, note, f"{len(left_out)} not run")


def _run[Subject](name: str, check: Callable[[Subject], Finding], subject: Subject, member: str | None = None) -> Check:
    try:
        return Check(name, *check(subject), member)
    except (Skipped, NotImplementedError) as reason:
        return Check(name, "skipped", {}, str(reason), member)
