"""How far the results rest on the prior."""

from dataclasses import replace

import numpy as np
from scipy import special

from ... import decision
from ...arrays import Floats
from ...core.sampling import Stream
from ...costs import TRACE_FLOATS
from ...models.single import SingleModel
from .record import Evidence, Finding, Skipped
from .sampling import entries

# If the prior counted twice: a parameter's move in standard deviations, and a probability's.
_SHIFT_WARN, _PROBABILITY_WARN = 1.0, 0.0075
_CHANGES_WARN = 0.15
_CASES, _MEMBER_CASES, _RUNS = 100, 400, 20


def prior_sensitivity(evidence: Evidence) -> Finding:
    """Power scaling: raising the prior to the power α moves E[f] by Cov(f, log p(θ)) ln α, to first order."""
    model, sample = evidence.model.described.model, evidence.training
    if not model.counts.any():
        raise Skipped("Nothing was inferred from rows, so there is no prior to vary.")
    if sample is None:
        raise Skipped("It needs the training rows, and this classifier holds none: give them as X, y.")
    if model.fit.draw_size * model.fit.sampling.total > 4 * TRACE_FLOATS:
        raise Skipped("The model has too many parameters for power scaling: refit with another prior instead.")
    model = replace(model, sample=sample) if model.sample is None else model
    parts = model.posterior.prior_trace(sample.distinct)["log_prior"].data_vars.values()
    log_prior = np.sum([part.values.reshape(model.fit.sampling.total, -1).sum(axis=1) for part in parts], axis=0)
    variables = dict(model.tree(model.posterior.trace(None), with_rows=False)["posterior"].data_vars)
    del variables["class_prior"]
    # A hyperparameter may well follow its prior, so long as the classes' own parameters do not.
    of_classes = {name: v for name, v in variables.items() if "label" in v.dims}
    names, values = entries(of_classes or variables, model.fit.sampling.rng(Stream.CHECK_ENTRIES))
    # Normal scores, because a variance from a few rows may have no moments.
    ranks = values.reshape(len(values), -1).argsort(axis=1).argsort(axis=1).T
    shifts, errors = _shifts(special.ndtri((ranks + 0.5) / len(ranks)), log_prior)
    worst = (shifts - 3 * errors).argmax()
    numbers = {"shift": float(shifts[worst]), "worst": names[worst]}
    found = f"Counting the prior twice would move {names[worst]} by {shifts[worst]:.2g} standard deviations"
    if shifts[worst] - 3 * errors[worst] <= _SHIFT_WARN:
        return Finding("pass", numbers, f"{found}, so the data outweigh it.")
    moved = numbers["probability_shift"] = float(_shifts(_probability_draws(evidence, model), log_prior)[0].mean())
    if moved <= _PROBABILITY_WARN:
        return Finding("pass", numbers, f"{found} but a probability by only {moved:.2g}, so it can stay.")
    found += f" and a probability by {moved:.2g}"
    return Finding("warn", numbers, f"{found}: justify the prior, weaken it, or gather more rows.")


def _shifts(values: Floats, log_prior: Floats) -> tuple[Floats, Floats]:
    """|Cov(value, log prior)| ln 2 for each column of (draw, column), and its Monte Carlo error."""
    terms = np.log(2) * (values - values.mean(axis=0)) * (log_prior - log_prior.mean())[:, None]
    runs = np.stack([run.mean(axis=0) for run in np.array_split(terms, min(_RUNS, len(terms)))])
    return np.abs(runs.mean(axis=0)), runs.std(axis=0) / np.sqrt(len(runs))


def _probability_draws(evidence: Evidence, model: SingleModel) -> Floats:
    """P(likeliest class | x, θ) over (draw, case)."""
    cases = evidence.cases[:_CASES]
    joint = np.concatenate([draws.log_density(cases) for _, draws in model.draws()]) + model.own_prior.log_mean
    probability = decision.probabilities(np.concatenate(joint)).reshape(joint.shape)
    return probability[:, np.arange(len(cases)), probability.mean(axis=0).argmax(axis=1)]


def member_sensitivity(evidence: Evidence) -> Finding:
    """A stack's members differ in their priors and assumptions, so leaving out the heaviest varies those."""
    model, parts = evidence.model, evidence.model.parts
    if len(parts) < 2:
        raise Skipped("The stack rests on one member: diagnose that one, from `members_`.")
    weights = np.array([part.weight for part in parts])
    # Not simulated rows: one member's are strange to the others, which then differ far more than on real ones.
    rows = evidence.sample.rows[:: 1 + len(evidence.sample) // _MEMBER_CASES]
    each = np.stack([part.model.probabilities(rows, part.model.own_prior) for part in parts], axis=-1)
    ratio = model.own_prior.mean / parts[0].model.own_prior.mean
    full, rest = ((each[..., first:] @ weights[first:] * ratio).argmax(axis=1) for first in (0, 1))
    changed = float((full != rest).mean())
    found = f"Leaving out the heaviest member, and its prior, changes {changed:.1%} of decisions"
    if changed > _CHANGES_WARN:
        message = f"{found}: check that member's assumptions, or gather more rows."
        return Finding("warn", {"changed_decisions": changed}, message)
    return Finding("pass", {"changed_decisions": changed}, f"{found}, so no one assumption drives them.")
