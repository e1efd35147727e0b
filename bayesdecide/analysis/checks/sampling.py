"""Whether the posterior was sampled well enough."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special

from ... import decision
from ...arrays import Floats
from ...core.sampling import Stream
from ...inputs.rows import Rows
from ...kernels.threads import map_chunks
from ...models.model import DISAGREEMENT, Model, Part
from .record import Evidence, Finding, Skipped

# R-hat is the worst of hundreds, some of which pass the usual 1.01 by chance alone.
_RHAT_WARN, _RHAT_FAIL = 1.05, 1.2
_ESS_WARN, _DIVERGENT_FAIL = 100, 0.02
_MOST_ENTRIES = 200
_FLIPS_WARN = 0.02


def part_convergence(part: Part, evidence: Evidence) -> Finding:
    """Of what the predictions rest on: a part's chains or, for a stack's member, the states of its short runs."""
    model = part.model
    if model.fit.is_complete or model.fit.sampling.states is None or not part.weight:
        return convergence(model)
    error = part.weight * _noise(model, evidence.cases)[0]
    found = f"Its short runs leave a Monte Carlo error of {error:.2g} in the stack's probabilities"
    if error > DISAGREEMENT / 2:
        return Finding("warn", {"mcse": error}, f"{found}: raise `draws`, which adds runs.")
    return Finding("pass", {"mcse": error}, f"{found}, so they agree well enough.")


def convergence(model: Model) -> Finding:
    """R-hat and effective sample size of whatever does not depend on the order of components."""
    from arviz_stats.base import array_stats

    if model.is_exact:
        return Finding("pass", {}, "The posterior is exact, so there is no chain to converge.")
    if model.fit.sampling.draws < 8:
        raise Skipped("The chains are too short to judge: raise `draws`.")
    idata = model.own_idata
    variables = dict(idata["posterior"].data_vars)
    variables.pop("class_prior", None)
    if "log_likelihood" in idata.children:
        variables["log_likelihood"] = idata["log_likelihood"]["x"].sum("obs")
    names, values = entries(variables, model.fit.sampling.rng(Stream.CHECK_ENTRIES))
    if len(values[0]) == 1:  # R-hat needs two chains, which the halves of one can play.
        values = values[:, 0, : values.shape[2] // 2 * 2].reshape(len(values), 2, -1)
    rhat = np.nan_to_num(array_stats.rhat(values), nan=np.inf)
    ess = np.nan_to_num(array_stats.ess(values, method="bulk"))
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


def entries(variables: Mapping[Any, Any], rng: np.random.Generator) -> tuple[list[str], Floats]:
    """Names and draws (entry, chain, draw) of a bounded choice of scalars, constants left out."""
    names, draws = [], []
    ordered = {name: v for name, v in variables.items() if not any("component" in str(d) for d in v.dims)}
    for name, variable in ordered.items():
        variable = variable.transpose("chain", "draw", ...)
        dims, shape = variable.dims[2:], variable.shape[2:]
        flat = variable.values.reshape(*variable.shape[:2], -1)
        for at in rng.permutation(flat.shape[2])[: max(1, _MOST_ENTRIES // len(ordered))]:
            values = flat[..., at].astype(float)
            if np.isfinite(values).all() and np.ptp(values) > 1e-13 * np.abs(values).max():
                place = [str(variable[d].values[i]) for d, i in zip(dims, np.unravel_index(at, shape), strict=True)]
                names.append(f"{name}[{', '.join(place)}]" if place else str(name))
                draws.append(values)
    if not draws:
        raise Skipped("No parameter varies between the draws, so there is nothing to judge.")
    return names, np.stack(draws)
