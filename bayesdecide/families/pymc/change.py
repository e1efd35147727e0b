"""The user's copy of a classifier's PyMC model, divided into its priors and the likelihood that must be the same."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ...arrays import Floats
from ...core.nuts import forward_draws
from ...core.posterior import Posterior
from ...core.sampling import Sampling
from ...inputs.names import listing
from ...inputs.sample import Sample
from .building import copy_into_context
from .origin import ModelDraws, Origin, redrawn, under_draws

if TYPE_CHECKING:
    import pymc as pm

_COMPARED_DRAWS = 3
_ONLY_PRIORS = (
    "Only priors may change, since predictions use the family's own likelihood. "
    "For another likelihood, write the model as a PyMCFamily."
)


@dataclass(frozen=True, eq=False)
class Change:
    draws: ModelDraws  # Of the user's model.
    sample: Sample
    fit: Posterior  # With those draws.
    parameters: frozenset[str]  # The variables that the fit is read from.
    priors: frozenset[str]  # All that is neither about the rows nor about their labels.
    differences: tuple[str, ...]  # The variables that were added, or are no longer free.

    @classmethod
    def of(cls, origin: Origin, draws: ModelDraws) -> Self:
        """It refuses a model whose draws would not mean what the family takes them to."""
        model, sample, names = draws.model, origin.sample.distinct, set[str]()

        def read(name: str) -> Floats:
            names.add(name)
            return draws[name]

        fit = redrawn(origin.fit, sample, read, draws)
        original = _model_of(fit, sample)
        latent = _latent_cells(original, names)
        of_rows = {*latent, *(term.name for term in _terms(original))}
        _require_same_likelihood(original, of_rows, draws, names | latent)
        _require_effect(fit, draws, names)
        others = of_rows | origin.class_prior_names
        priors = {name for name, variable in model.named_vars.items() if not _names_behind([variable]) & others}
        kept = {rv.name for rv in model.free_RVs} | others
        differences = [rv.name for rv in original.free_RVs if rv.name not in kept]
        differences += sorted(priors - set(original.named_vars))
        return cls(draws, sample, fit, frozenset(names), frozenset(priors), tuple(differences))

    def add_to_pymc(self, sample: Sample) -> None:
        """The user's priors, with the likelihood of any rows."""
        import pymc as pm

        target, original = pm.modelcontext(None), _model_of(self.fit, sample)
        copy_into_context(self.draws.model, only=self.priors)
        of_rows = {*_latent_cells(original, self.parameters), *(term.name for term in _terms(original))}
        copy_into_context(original, {original[name]: target[name] for name in self.parameters}, only=of_rows)

    def fit_to(self, draws: ModelDraws, sample: Sample) -> Posterior:
        return redrawn(self.fit, sample, draws.__getitem__, draws)

    def prior_draws(self, sampling: Sampling) -> ModelDraws | None:
        """None if potentials or observations are part of the prior, since those cannot be drawn forwards."""
        model = self.draws.model
        if any(term.name in self.priors for term in _terms(model)):
            return None
        drawn = forward_draws([rv for rv in model.free_RVs if rv.name in self.priors], sampling)
        flat = {name: values.reshape(sampling.total, *values.shape[2:]) for name, values in drawn.items()}
        return replace(self.draws, values=flat, sampling=sampling, stats={})

    def log_prior(self, draws: ModelDraws) -> dict[str, Floats]:
        model = draws.model
        terms = [term for term in (*model.free_RVs, *_terms(model)) if term.name in self.priors]
        values = draws.evaluate([_log_density(model, term).sum() for term in terms])
        return {term.name: own for term, own in zip(terms, values, strict=True)}


def _model_of(fit: Posterior, sample: Sample) -> "pm.Model":
    import pymc as pm

    with pm.Model(coords={"label": sample.classes}, model=None) as model:
        fit.add_to_pymc(sample)
    return model


def _terms(model: "pm.Model") -> list[Any]:
    return [*model.observed_RVs, *model.potentials]


def _names_behind(variables: Iterable[Any], blockers: Iterable[Any] = ()) -> set[str]:
    from pytensor.graph.traversal import ancestors

    return {variable.name for variable in ancestors(variables, blockers=list(blockers)) if variable.name}


def _latent_cells(model: "pm.Model", parameters: Iterable[str]) -> set[str]:
    """The free variables that the likelihood needs besides the parameters."""
    behind = _names_behind(_terms(model), (model[name] for name in parameters))
    return {rv.name for rv in model.free_RVs if rv.name in behind} - set(parameters)


def _log_density(model: "pm.Model", term: Any, parents: Iterable[Any] = ()) -> Any:
    """In terms of the `parents`, and of the model's random variables."""
    import pymc as pm
    from pytensor.graph import clone_replace, graph_replace

    if term in model.potentials:
        return term
    # With its parents as plain inputs, PyMC does not take them for a part of the distribution.
    inputs = {rv: rv.type() for rv in (*model.basic_RVs, *parents)}
    alone = clone_replace(term, {rv: new for rv, new in inputs.items() if rv is not term})
    values = {new: model.rvs_to_values[rv] if rv in model.observed_RVs else rv for rv, new in inputs.items()}
    return graph_replace(pm.logp(alone, inputs[term]), values, strict=False)


def _require_same_likelihood(original: "pm.Model", of_rows: set[str], draws: ModelDraws, inputs: set[str]) -> None:
    """By value, since a transform rebuilds the graph. `of_rows` names its terms, which are functions of `inputs`."""
    model, count = draws.model, min(_COMPARED_DRAWS, draws.sampling.total)
    present = {term.name: term for term in (*model.free_RVs, *_terms(model))}
    if absent := of_rows - set(present):
        raise ValueError(f"The model's likelihood has lost {listing(sorted(absent))}. {_ONLY_PRIORS}")
    if added := [name for name, term in present.items() if name not in of_rows and _names_behind([term]) & of_rows]:
        raise ValueError(f"{listing(added)} was added to the model's likelihood. {_ONLY_PRIORS}")
    terms, given = [original[name] for name in sorted(of_rows)], {original[name]: draws[name] for name in inputs}
    expected = under_draws([_log_density(original, term, given) for term in terms], given, count)
    found = draws.evaluate([_log_density(model, model[term.name]) for term in terms], count)
    if changed := [term.name for term, *pair in zip(terms, expected, found, strict=True) if not _same(*pair)]:
        raise ValueError(
            f"The likelihood of {listing(changed)} is not that of the classifier: it was changed, or idata is from "
            f"another model. {_ONLY_PRIORS}"
        )


def _require_effect(fit: Posterior, draws: ModelDraws, parameters: set[str]) -> None:
    """A variable such as `cov` only reports, so a prior put there would be ignored."""
    count = min(_COMPARED_DRAWS, draws.sampling.total)
    shown = {name: own for name, (_, own) in fit.draws(np.arange(count)).variables().items()}
    names = [name for name in shown if name in draws.model.named_vars]
    found = draws.evaluate([draws.model[name] for name in names], count)
    if idle := [name for name, own in zip(names, found, strict=True) if not _same(shown[name], own)]:
        raise ValueError(
            f"{listing(idle)} was replaced, but the likelihood does not rest on it, so that had no effect. "
            f"Replace one of {listing(sorted(parameters), 20)} instead, or add a pm.Potential."
        )


def _same(first: Floats, second: Floats) -> bool:
    rounding = 1e-9 * np.abs(first[np.isfinite(first)]).max(initial=0)
    return first.shape == second.shape and np.allclose(first, second, rtol=1e-6, atol=rounding, equal_nan=True)
