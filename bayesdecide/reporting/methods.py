"""A Methods paragraph for a paper."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..analysis.rule import Rule
from ..analysis.scores import Evaluation
from ..arrays import Floats
from ..core.class_prior import ClassPrior
from ..inputs.intervals import tails
from ..inputs.names import listing
from ..models.model import Model
from ..models.single import SingleModel
from ..stacking.stack import CONCENTRATION, as_stack
from .rendering import versions
from .terms import in_standard_terms

_ROLES = {"measurement": "continuous", "category": "categorical", "ordinal": "ordinal", "count": "count"}
_MOST_LISTED = 12


def methods(
    model: Model, prior: ClassPrior, rule: Rule, least: float | None, evaluation: Evaluation | None, ci_prob: float
) -> str:
    sentences = [
        *_data(model),
        *(_single(model.described.model) if model.described.name is None else _stack(model.finest, ci_prob)),
        *_priors_and_sampler(model),
        _class_prior(model, prior),
        _rule(rule, least),
        *([] if evaluation is None else _evaluation(evaluation)),
        f"The analysis used {_joined([f'{name} {number}' for name, number in versions().items()])}, "
        f"with the seed {model.fit.sampling.seed}.",
    ]
    return " ".join(sentences)


def weight_draws(model: Any) -> Floats:
    """Of a stack, over (draw, member). They are those of `idata_`, whose other variables may take seconds to draw."""
    return model.finest.validation.weights


def censored_columns(model: Model) -> list[str]:
    """Those with a detection limit or, if the model holds its training rows, with a bounded cell."""
    columns, sample = model.schema.columns, model.finest.sample
    bounded = np.zeros(len(columns), bool) if sample is None else sample.rows.bounded.any(axis=0)
    return [
        column.name for column, seen in zip(columns, bounded, strict=True) if seen or column.detection_limit is not None
    ]


def _data(model: Model) -> Iterator[str]:
    fine, width = model.finest, len(model.schema.columns)
    roles = Counter(_ROLES[how.role] for how in model.fit.treatments(width) if how.role in _ROLES)
    kinds = f" ({_joined([f'{count:,} {role}' for role, count in roles.items()])})" if roles else ""
    trained = f", trained on {model.counts.sum():,} labelled rows" if model.counts.any() else ""
    yield (
        f"Cases were assigned to one of {len(model.classes)} classes from {width:,} "
        f"{'variable' if width == 1 else 'variables'}{kinds} by a Bayesian generative classifier{trained}."
    )
    if fine is not model:
        yield f"It was fitted to {len(fine.classes)} finer classes, whose probabilities were summed."
    yield from fine.census.describe(fine.classes, fine.schema.names)
    if censored := censored_columns(model):
        yield f"Values of {listing(censored, _MOST_LISTED)} that were known only as bounds were modelled as censored."


def _single(model: SingleModel) -> Iterator[str]:
    if not model.is_known:
        yield f"The model was {in_standard_terms(model.family)}."
    yield from model.fit.describe()[:_MOST_LISTED]


def _stack(model: Model, ci_prob: float) -> Iterator[str]:
    stack, draws = as_stack(model.family), weight_draws(model)
    assert stack is not None
    given = stack.concentration
    each = [given.get(name, CONCENTRATION) if hasattr(given, "get") else given for name in stack.candidates]
    concentration = " to ".join(f"{value:g}" for value in sorted({min(each), max(each)}))
    folds = f"{stack.cv}-fold " if isinstance(stack.cv, int) else ""
    yield (
        f"Class probabilities were a weighted average (stacking) of the posterior predictive class probabilities of "
        f"{len(each)} candidate models. The weights had a Dirichlet prior (concentration {concentration}), and their "
        f"posterior was sampled given the held-out probabilities of the true class in {folds}cross-validation"
        f"{' by group' if model.census.groups else ''}; candidates of negligible weight were dropped."
    )
    limits = np.quantile(draws, tails(ci_prob), axis=0).T
    members = [
        f"({n}) {in_standard_terms(part.model.family)}: {part.weight:.2f} ({lower:.2f} to {upper:.2f})"
        for n, (part, (lower, upper)) in enumerate(zip(model.parts, limits, strict=True), 1)
    ]
    yield f"The models kept, with their mean weights and {ci_prob:.0%} credible intervals, were {'; '.join(members)}."
    names, described = list(model.members), model.described
    which = f"number ({names.index(described.name) + 1})" if described.name in names else ""
    yield (
        f"Class parameters are reported from one model alone, {which or in_standard_terms(described.model.family)}, "
        "chosen among the candidates for its held-out density. It describes the classes; the stack makes the decisions."
    )


def _priors_and_sampler(model: Model) -> Iterator[str]:
    if model.is_known:
        return
    parts = [part.model for part in model.parts]
    built_in = [part for part in parts if not part.family.uses_pymc]  # The others have the user's own priors.
    roles = {how.role for part in built_in for how in part.fit.treatments(len(model.schema.columns))}
    priors = {
        "normal–inverse-Wishart on means and covariances": roles & {"measurement", "ordinal"},
        "Dirichlet on the probabilities of (conditionally independent) categories": roles & {"category"},
        "beta–lognormal on the parameters of counts": roles & {"count"},
    }
    if used := [words for words, columns in priors.items() if columns]:
        yield (
            f"Priors were {_joined(used)}. Unless stated otherwise they were weak, and centred and scaled on the "
            "training data (empirical Bayes). Missing values were taken to be missing at random, and integrated out."
        )
    how = {_sampler(part) for part in parts}
    yield f"{'Posteriors were' if len(parts) > 1 else 'The posterior was'} obtained {' or '.join(sorted(how))}."
    if (described := model.described).name is not None and not described.model.is_exact:
        yield f"The class parameters come from {_chains(described.model)}."


def _sampler(model: SingleModel) -> str:
    if model.is_exact:
        return "in closed form"
    if model.family.uses_pymc or model.fit.sampling.sampler == "nuts":
        return f"by {'MCMC' if model.family.uses_pymc else 'the No-U-Turn sampler'} in PyMC ({_chains(model)})"
    return f"by Gibbs sampling ({_chains(model) if model.fit.sampling.states is None else 'short runs'})"


def _chains(model: SingleModel) -> str:
    chains, draws = model.fit.sampling.chains, model.fit.sampling.draws
    return f"{chains} {'chain' if chains == 1 else 'chains'} of {draws:,} draws after warm-up"


def _class_prior(model: Model, prior: ClassPrior) -> str:
    source = {
        "inferred": "estimated from the training counts under a uniform Dirichlet prior",
        "fixed": "fixed in advance",
        "stated": f"given a Dirichlet distribution worth {prior.weights.sum():g} cases",
    }[prior.source]
    shares = ", ".join(f"{label}: {share:.3g}" for label, share in zip(model.classes, prior.mean, strict=True))
    return f"The class prior probabilities were {source}{f' ({shares})' if len(prior.mean) <= _MOST_LISTED else ''}."


def _rule(rule: Rule, least: float | None) -> str:
    choice = (
        "its most probable class" if rule.zero_one else "the action of least expected loss under a stated loss table"
    )
    reasons = [] if rule.reject_cost is None else [f"its expected loss exceeded {rule.reject_cost:g}"]
    if least:
        reasons.append(f"its typicality (posterior predictive tail probability) was under {least:g} for every class")
    elif least is None and reasons:
        reasons.append("it lay far outside every class")
    unless = f", unless {' or '.join(reasons)}, in which case it was left unclassified" if reasons else ""
    return f"Each case was given {choice}{unless}."


def _evaluation(evaluation: Evaluation) -> Iterator[str]:
    yield f"Performance was measured on {evaluation.n:,} held-out predictions, from {evaluation.method}."
    yield (
        f"Its {evaluation.ci_prob:.0%} confidence intervals are Wilson's for proportions, score intervals with "
        "DeLong's variance for areas under the ROC curve, and by the method of variance estimates recovery for "
        "likelihood ratios, net benefit and reweighted predictive values, with cluster-robust variances for any groups."
    )


def _joined(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
