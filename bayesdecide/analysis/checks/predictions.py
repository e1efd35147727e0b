"""Whether the model's claims hold for rows that it has not seen."""

import math

import numpy as np
from scipy import special

from ...arrays import Bools, Floats, Ints
from ...inputs.names import listing
from ..error import LEAST_GAP, STANDARD_ERRORS, error_rates
from ..rates import Weighting
from .record import MOST_LISTED, Evidence, Finding

# The most probable that a suspect's label may be, and the share of suspects that chance may explain.
_SUSPECT, _FALSE_DISCOVERY = 0.2, 0.2
_CONFIDENCE_BINS = (0.6, 0.75, 0.9, 0.99)
_FALSE_ALARM = 0.005
# Stricter, because the rows are tested at many thresholds.
_ROW_ALARM = 0.001
_CALIBRATION_WARN, _CALIBRATION_FAIL = 0.02, 0.1
_ERROR_DRAWS, _ERROR_RATIO_FAIL = 100, 1.5
_LARGE_DRAW = 10_000


def mislabelled_rows(evidence: Evidence) -> Finding:
    """Rows whose label is improbable out of fold, in greater numbers than chance allows."""
    predictions = evidence.predictions_for(evidence.training or evidence.given)
    probability = evidence.as_counted(predictions)
    own = probability[np.arange(len(probability)), predictions.labels]
    # The only row of a class cannot be predicted from the others.
    own[np.bincount(predictions.labels)[predictions.labels] < 3] = 1.0
    order = np.argsort(own)[: np.count_nonzero(own <= _SUSPECT)]
    surprising = _too_many(own[order], probability, own)
    rows = predictions.positions[order[: np.flatnonzero(surprising).max(initial=-1) + 1]].tolist()
    numbers = {"count": len(rows), "rows": rows[:MOST_LISTED], "least_probability": float(own.min())}
    if not rows:
        return Finding("pass", numbers, "No label is more surprising than chance allows, so keep them all.")
    message = (
        f"{len(rows):,} row(s) clearly resemble another class (positions {listing(rows)}, counting from 0): "
        "check their labels and, if those are right, distrust the most extreme probabilities."
    )
    return Finding("warn", numbers, message)


def _too_many(lowest: Floats, probability: Floats, own: Floats) -> Bools:
    """For each t among the `lowest` of the labels' probabilities `own`, whether too many are t or less.

    Calibrated probabilities expect Σ_ik P_ik [P_ik ≤ t] such labels. That finds a few wrong ones; to many,
    a flexible model adapts. So they are also set against the close calls. Where classes truly overlap, the
    density of the log odds m rises no faster than e^(m / 2), which ties m < −L to |m| < L / 2.
    """
    count, small = np.arange(1, len(lowest) + 1), np.sort(probability[probability <= _SUSPECT])
    expected = np.append(0, small.cumsum())[np.searchsorted(small, lowest, side="right")]
    unexpected = (special.pdtrc(count - 1, expected) < _ROW_ALARM) & (expected < _FALSE_DISCOVERY * count)
    unexpected &= count <= max(3, len(own) // 100)  # More are a sign of overconfidence, not of the labels.
    depth = -special.logit(lowest.clip(1e-100))
    close = np.searchsorted(np.sort(np.abs(special.logit(own.clip(0, 1)))), depth / 2)
    odds = np.exp(-depth / 2) / (2 * np.sinh(depth / 4))
    chance = special.bdtrc(count - 1, count + close, odds / (1 + odds))
    return unexpected | (chance < _ROW_ALARM) & (odds * close < _FALSE_DISCOVERY * count)


def calibration(evidence: Evidence) -> Finding:
    """Whether a class with the largest probability p is right that often: in bins of p, and by class."""
    predictions = evidence.predictions
    probability = evidence.as_counted(predictions)
    confidence, best = probability.max(axis=1), probability.argmax(axis=1)
    right, bins = best == predictions.labels, np.searchsorted(_CONFIDENCE_BINS, confidence)
    sets = [bins == b for b in np.unique(bins)] + [best == k for k in np.unique(best)] + [bins >= 0]
    score = max(_z(right[at], confidence[at], predictions.units[at]) for at in sets)
    p_value = min(1.0, float(2 * len(sets) * special.ndtr(-score)))
    gap = max(float(np.abs(np.bincount(by, right - confidence)).sum() / len(right)) for by in (bins, best))
    numbers = {"calibration_error": gap, "p_value": p_value}
    found = f"The largest probability is off by {gap:.2g} on average"
    if p_value < _FALSE_ALARM and gap > _CALIBRATION_WARN:
        message = f"{found}, so reject costs will not keep their promise: {evidence.advice.miscalibration}."
        return Finding("fail" if gap > _CALIBRATION_FAIL else "warn", numbers, message)
    return Finding("pass", numbers, f"{found}, which is small or within chance, so the probabilities can be used.")


def expected_error(evidence: Evidence) -> Finding:
    """The error that the model's densities expect of its own rule, against the error measured out of sample."""
    _ = evidence.predictions  # Skips the check if there are no rows.
    model = evidence.model.described.model
    draws = None if model.fit.draw_size > _LARGE_DRAW else math.ceil(_ERROR_DRAWS / model.fit.sampling.chains)
    try:
        result = error_rates(evidence.model, evidence.given, draws=draws)
    except NotImplementedError:  # There are no random rows.
        return doubt_against_error(evidence)
    expected, measured, se = (float(result[name].mean()) for name in ("rule_error", "cv_error", "cv_error_se"))
    return _error_finding(expected, measured, se, bool(result["contradicted"]), "its own class prior")


def doubt_against_error(evidence: Evidence) -> Finding:
    """By its probabilities alone, a model expects to err 1 − max P of the time."""
    predictions = evidence.predictions
    probability = evidence.as_counted(predictions)
    doubt, wrong = 1 - probability.max(axis=1), probability.argmax(axis=1) != predictions.labels
    differ = abs(wrong.mean() - doubt.mean()) > LEAST_GAP and _z(wrong, doubt, predictions.units) > STANDARD_ERRORS
    se = Weighting.of(predictions, evidence.model.classes).rate_error(wrong)
    return _error_finding(float(doubt.mean()), float(wrong.mean()), se, bool(differ), "these rows' class shares")


def _error_finding(expected: float, measured: float, se: float, contradicted: bool, shares: str) -> Finding:
    numbers = {"expected": expected, "measured": measured, "measured_se": se}
    found = (
        f"At {shares}, the model expects its most probable class to be wrong for {expected:.3f} of cases, "
        f"and {measured:.3f} is measured"
    )
    if contradicted:
        message = f"{found}: quote the measured error, and no Bayes error from this model."
        return Finding("fail" if measured > _ERROR_RATIO_FAIL * expected else "warn", numbers, message)
    return Finding("pass", numbers, f"{found}, which agree, so quote them together.")


def _z(events: Floats, chances: Floats, units: Ints) -> float:
    """|Σ (event − chance)| in standard errors: the binomial one or, if larger, that between units."""
    residuals = np.bincount(units, events - chances)
    variance = max(float(chances @ (1 - chances)), float(residuals @ residuals), 1e-12)
    return float(abs(residuals.sum()) / np.sqrt(variance))
