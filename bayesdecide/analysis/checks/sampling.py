"""Whether the posterior was sampled well enough."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special

from ... import decision
from ...inputs.rows import Rows
from ...kernels.threads import map_chunks
from ...models.model import DISAGREEMENT, Model, Part
from .mixing import FEWEST_DRAWS, Scalars, comparable, worst_mixing
from .record import Evidence, Finding, Skipped

# R-hat is the worst of hundreds, some of which pass the usual 1.01 by chance alone.
_RHAT_WARN, _RHAT_FAIL = 1.05, 1.2
_ESS_WARN, _DIVERGENT_FAIL = 100, 0.02
_MOST_ENTRIES = 200
_FLIPS_WARN = 0.02
# The error that a stack foresees from the few states of its folds can be half of the real one.
_FOLD_MARGIN = 2.0


def part_convergence(part: Part, evidence: Evidence) -> Finding:
    """Of what the predictions rest on: a part's chains or, for a stack's member, the states of its short runs."""
    model = part.model
    if not part.weight:
        return _describer_convergence(model)
    if model.fit.is_complete or model.fit.sampling.states is None:
        return convergence(model)
    error = part.weight * _noise(model, evidence.cases)[0]
    found = f"Its short runs leave a Monte Carlo error of {error:.2g} in the stack's probabilities"
    if error > DISAGREEMENT / 2:
        return Finding("warn", {"mcse": error}, f"{found}: raise `draws`, which adds runs.")
    return Finding("pass", {"mcse": error}, f"{found}, so they agree well enough.")


def _describer_convergence(model: Model) -> Finding:
    """No prediction rests on its chains, so they matter only as far as its class parameters are quoted."""
    verdict, numbers, message = convergence(model, of_parameters_alone=True)
    if verdict == "pass":
        return Finding(verdict, numbers, message)
    found = f"{message.rpartition(':')[0]}. No prediction rests on these chains"
    if verdict == "warn":
        return Finding("pass", numbers, f"{found}, so only the last figures of the class parameters are in doubt.")
    return Finding("warn", numbers, f"{found}, but quote no class parameter until more `draws` make them agree.")


def convergence(model: Model, of_parameters_alone: bool = False) -> Finding:
    """R-hat and effective sample size of whatever does not depend on the order of components."""
    if model.is_exact:
        return Finding("pass", {}, "The posterior is exact, so there is no chain to converge.")
    if model.fit.sampling.draws < FEWEST_DRAWS:
        raise Skipped("The chains are too short to judge: raise `draws`.")
    idata = model.own_idata
    variables = dict(idata["posterior"].data_vars)
    variables.pop("class_prior", None)
    if "log_likelihood" in idata.children and not of_parameters_alone:
        variables["log_likelihood"] = idata["log_likelihood"]["x"].sum("obs", skipna=False)
    scalars = _some(worst_mixing(variables))
    names, (rhat, ess) = scalars.names, scalars.diagnostics()
    stats: Any = idata["sample_stats"] if "sample_stats" in idata.children else {}
    divergences = int(stats["diverging"].sum()) if "diverging" in stats else 0
    worst = names[rhat.argmax() if rhat.max() > _RHAT_WARN else ess.argmin()]
    numbers = {"r_hat": float(rhat.max()), "ess": float(ess.min()), "divergences": divergences, "worst": worst}
    found = f"R-hat is up to {rhat.max():.2f} and the effective sample size down to {ess.min():.0f}"
    severe = rhat.max() > _RHAT_FAIL or divergences > _DIVERGENT_FAIL * model.fit.sampling.total
    if divergences:
        advice = "raise target_accept in `sampler_kwargs`, or reparametrise the model"
        return Finding("fail" if severe else "warn", numbers, f"{divergences:,} draws diverged: {advice}.")
    if rhat.max() > _RHAT_WARN or ess.min() < _ESS_WARN:
        message = f"{found} (worst for {worst}): raise `draws`, or choose a simpler family."
        return Finding("fail" if severe else "warn", numbers, message)
    return Finding("pass", numbers, f"The chains agree: {found}.")


def monte_carlo_error(evidence: Evidence) -> Finding:
    """The share of decisions that endless draws would change: the mean of Φ(−lead / its error)."""
    model = evidence.model
    if model.is_exact:
        message = "The probabilities are exact, so another seed changes no decision."
        return Finding("pass", {"mcse": 0.0, "changed_decisions": 0.0}, message)
    mcse, changed = _noise(model, evidence.cases)
    if not evidence.has_new_rows and model.members and mcse > (most := _FOLD_MARGIN * model.disagreement()):
        # One member's simulated rows are strange to the others, and so noisier than the real rows of the folds.
        mcse, changed = most, changed * most / mcse
    numbers = {"mcse": mcse, "changed_decisions": changed}
    found = f"Monte Carlo error is {mcse:.2g} in a probability and may sway {changed:.1%} of decisions"
    if changed > _FLIPS_WARN or mcse > DISAGREEMENT / 2:
        verdict: Any = "fail" if mcse > DISAGREEMENT else "warn"
        return Finding(verdict, numbers, f"{found}: {evidence.advice.noise}, or choose a simpler family.")
    return Finding("pass", numbers, f"{found}, so the draws are enough.")


def _noise(model: Model, rows: Rows) -> tuple[float, float]:
    """The mean Monte Carlo error of the largest probability, and the share of decisions that it may sway."""
    parts = map_chunks(lambda at: model.fit.log_density_batches(rows[at]), len(rows), model.fit.width)
    batches = max(map(len, parts))
    joint = np.concatenate([part[np.arange(batches) % len(part)] for part in parts], axis=1) + model.own_prior.log_mean
    probability = decision.probabilities(joint)
    top = np.argsort(probability, axis=1)[:, -2:]
    lead = np.diff(np.take_along_axis(probability, top, axis=1))[:, 0]
    errors = np.take_along_axis(decision.mcse(joint), top, axis=1)
    return float(errors[:, 1].mean()), float(special.ndtr(-(lead + 1e-12) / (errors.sum(axis=1) + 1e-15)).mean())


def entries(variables: Mapping[Any, Any], rng: np.random.Generator) -> Scalars:
    """A bounded choice of scalars, constants left out."""
    each = list(comparable(variables))
    most = max(1, _MOST_ENTRIES // max(len(each), 1))
    return _some(
        Scalars.of([(one, at) for one in each for at in one.varying(rng.permutation(one.flat.shape[2])[:most])])
    )


def _some(scalars: Scalars) -> Scalars:
    if not scalars.names:
        raise Skipped("No parameter varies between the draws, so there is nothing to judge.")
    return scalars
