"""Every check of a fitted classifier, in one call."""

from collections.abc import Callable
from functools import partial, singledispatch
from typing import Any

import pandas as pd

from ..classifier import BayesClassifier
from ..models.model import Model
from ..models.stacked import StackedModel
from . import held_out
from .checks import fit, predictions, prior, sampling, table, twins
from .checks.record import Advice, Check, Evidence, Finding, Skipped

type Checks = dict[str, Callable[[Evidence], Finding]]

_CHECKS: Checks = {
    "Monte Carlo error": sampling.monte_carlo_error,
    "predictive fit": fit.predictive_fit,
    "prior sensitivity": prior.prior_sensitivity,
    "mislabelled rows": predictions.mislabelled_rows,
    "atypical rows": fit.atypical_rows,
    "calibration": predictions.calibration,
    "expected error": predictions.expected_error,
    "codes for unmeasured": table.codes_for_unmeasured,
    "missing by class": table.missing_by_class,
    "near-twins": twins.near_twins,
}
# Where classes are merged, these checks are about the groups, and the others about the classes that were fitted.
_OF_ANSWERS = ("Monte Carlo error", "mislabelled rows", "calibration", "expected error")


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


def diagnose(clf: BayesClassifier, X: Any = None, y: Any = None, *, groups: Any = None) -> Diagnosis:
    """A list of `Check`s, each with a name, a verdict, numbers and a sentence that says what to do.

    `X, y` are a test set, on which calibration and error are then measured, or else the training rows of a
    classifier that does not hold them. `groups` is as in `evaluate`. Rows are named by their positions, never by
    their values.
    """
    model = held_out.model_of(clf)
    sample = held_out.labelled_rows(model, X, y, groups)
    checks, advice = _suited_to(model.finest)
    evidence = of_fit = Evidence(model, sample, advice)
    if (fine := model.finest) is not model:
        of_fit = Evidence(fine, model.fine_sample(sample) or fine.sample, advice)
    # A stack's describing model may have no weight, and its parameters are quoted all the same.
    parts = {part.name: part for part in (*model.parts, model.described)}
    of_parts = [
        _run("convergence", partial(sampling.part_convergence, part), of_fit, name) for name, part in parts.items()
    ]
    others = [_run(name, check, evidence if name in _OF_ANSWERS else of_fit) for name, check in checks.items()]
    return Diagnosis([*of_parts, *others])


@singledispatch
def _suited_to(model: Model) -> tuple[Checks, Advice]:
    return _CHECKS, Advice(
        misfit="try StudentT, Mixture, a log scale or the default stack",
        miscalibration="try a more flexible family or the default stack",
        noise="raise `draws` and `chains`",
    )


@_suited_to.register
def _suited_to_a_stack(model: StackedModel) -> tuple[Checks, Advice]:
    """It claims its probabilities, and no densities."""
    checks: Checks = {
        "predictive fit": fit.typical_in_number,
        "prior sensitivity": prior.member_sensitivity,
        "expected error": predictions.doubt_against_error,
    }
    return _CHECKS | checks, Advice("check how they were measured", "gather more rows", "raise `draws`")


def _run(name: str, check: Callable[[Evidence], Finding], evidence: Evidence, member: str | None = None) -> Check:
    try:
        return Check(name, *check(evidence), member)
    except (Skipped, NotImplementedError) as reason:
        return Check(name, "skipped", {}, str(reason), member)
