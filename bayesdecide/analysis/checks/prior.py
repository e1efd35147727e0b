"""How far the results rest on the prior."""

from typing import Any

import numpy as np
from scipy import special

from ... import decision
from ...arrays import Floats
from ...inputs.sample import Sample
from .record import Evidence, Finding, Skipped
from .sampling import entries

# If the prior counted twice: a parameter's move in standard deviations, and a probability's.
_SHIFT_WARN, _PROBABILITY_WARN = 1.0, 0.0075
_CHANGES_WARN = 0.15
_LARGEST_TRACE = 100_000_000
_CASES, _RUNS = 100, 20


def prior_sensitivity(evidence: Evidence) -> Finding:
    """Power scaling: raising the prior to the power α moves E[f] by Cov(f, log p(θ)) ln α, to first order."""
    model, sample = evidence.model, evidence.training
    if model.members:
        return _member_sensitivity(evidence)
    if not model.counts.any():
        raise Skipped("Nothing was inferred from rows, so there is no prior to vary.")
    if sample is None:
        raise Skipped("It needs the training rows, and this classifier holds none: give them as X, y.")
    if model.fit.draw_size * model.fit.sampling.total > _LARGEST_TRACE:
        raise Skipped("The model has too many parameters for power scaling: refit with another prior instead.")
    parts = model.fit.prior_trace(sample)["log_prior"].data_vars.values()
    log_prior = np.sum([part.values.reshape(model.fit.sampling.total, -1).sum(axis=1) for part in parts], axis=0)
    trace: Any = model.fit.trace(sample) if model.sample is None else model.idata.children
    variables = {name: v for name, v in trace["posterior"].data_vars.items() if name != "class_prior"}
    # A hyperparameter may well follow its prior, so long as the classes' own parameters do not.
    of_classes = {name: v for name, v in variables.items() if "label" in v.dims}
    names, values = entries(of_classes or variables, model.fit.sampling.rng(15))
    # Normal scores, because a variance from a few rows may have no moments.
    ranks = values.reshape(len(values), -1).argsort(axis=1).argsort(axis=1).T
    shifts, errors = _shifts(special.ndtri((ranks + 0.5) / len(ranks)), log_prior)
    worst = (shifts - 3 * errors).argmax()
    numbers = {"shift": float(shifts[worst]), "worst": names[worst]}
    found = f"Counting the prior twice would move {names[worst]} by {shifts[worst]:.2g} standard deviations"
    if shifts[worst] - 3 * errors[worst] <= _SHIFT_WARN:
        return Finding("pass", numbers, f"{found}, so the data outweigh it.")
    likelihood = trace["log_likelihood"]["x"].values[..., 0].ravel() if "log_likelihood" in trace else None
    if (draws := _probability_draws(evidence, sample, likelihood)) is not None:
        moved = numbers["probability_shift"] = float(_shifts(draws, log_prior)[0].mean())
        if moved <= _PROBABILITY_WARN:
            return Finding("pass", numbers, f"{found} but a probability by only {moved:.2g}, so it can stay.")
        found += f" and a probability by {moved:.2g}"
    return Finding("warn", numbers, f"{found}: justify the prior, weaken it, or gather more rows.")


def _shifts(values: Floats, log_prior: Floats) -> tuple[Floats, Floats]:
    """|Cov(value, log prior)| ln 2 for each column of (draw, column), and its Monte Carlo error."""
    terms = np.log(2) * (values - values.mean(axis=0)) * (log_prior - log_prior.mean())[:, None]
    runs = np.stack([run.mean(axis=0) for run in np.array_split(terms, min(_RUNS, len(terms)))])
    return np.abs(runs.mean(axis=0)), runs.std(axis=0) / np.sqrt(len(runs))


def _probability_draws(evidence: Evidence, sample: Sample, likelihood: Floats | None) -> Floats | None:
    """P(likeliest class | x, θ) over (draw, case). None unless the draws are those of the trace.

    A large fit samples its trace afresh. The first row's `likelihood` in the trace shows whether it did.
    """
    model, cases = evidence.model, evidence.cases[:_CASES]
    rows = np.concatenate([sample.rows[:1], cases])
    density = np.concatenate([draws.log_density(rows) for _, draws in model.draws()])
    if likelihood is None or not np.allclose(density[:, 0, sample.labels[0]], likelihood):
        return None
    joint = density[:, 1:] + model.own_prior.log_mean
    probability = decision.probabilities(np.concatenate(joint)).reshape(joint.shape)
    return probability[:, np.arange(len(cases)), probability.mean(axis=0).argmax(axis=1)]


def _member_sensitivity(evidence: Evidence) -> Finding:
    """A stack's members differ in their priors and assumptions, so leaving out the heaviest varies those."""
    model = evidence.model
    if len(model.members) < 2:
        raise Skipped("The stack rests on one member: diagnose that one, from `members_`.")
    weights = np.array([member.weight for member in model.fit.members])
    each = np.stack([m.probabilities(evidence.cases, m.own_prior) for m in model.members.values()], axis=-1)
    ratio = model.own_prior.mean / next(iter(model.members.values())).own_prior.mean
    full, rest = ((each[..., first:] @ weights[first:] * ratio).argmax(axis=1) for first in (0, 1))
    changed = float((full != rest).mean())
    found = f"Leaving out the heaviest member, and its prior, changes {changed:.1%} of decisions"
    if changed > _CHANGES_WARN:
        message = f"{found}: check that member's assumptions, or gather more rows."
        return Finding("warn", {"changed_decisions": changed}, message)
    return Finding("pass", {"changed_decisions": changed}, f"{found}, so no one assumption drives them.")
