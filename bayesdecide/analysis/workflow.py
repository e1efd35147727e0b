"""A fitted classifier in PyMC's and ArviZ's terms."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Floats, Ints
from ..classifier import BayesClassifier
from ..core.arviz_labels import allow_label_dimension
from ..core.sampling import Stream
from ..core.traces import as_tree
from ..costs import TRACE_FLOATS
from ..inputs.names import listing
from ..inputs.sample import Sample
from ..models.model import Model
from ..models.single import SingleModel
from .held_out import labelled_rows, model_of

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr


def pymc_model(clf: BayesClassifier, X: Any = None, y: Any = None, *, member: str | None = None) -> "pm.Model":
    """The classifier's model, priors included, as an ordinary PyMC model with named dimensions.

    A stack gives its describing model, or the `member` named. `X, y` are the training rows, needed only by a
    classifier that was loaded without them.
    """
    import pymc as pm

    whole, sample = _with_rows(clf, X, y)
    if member is not None and member not in whole.members:
        raise ValueError(
            f"There is no member {member!r}. There are {listing(whole.members, 30) or 'none: this is no stack'}."
        )
    model = whole.described.model if member is None else whole.members[member]
    allow_label_dimension()
    with pm.Model(coords={"label": model.classes, "obs": range(len(sample))}) as built:
        model.fit.add_to_pymc(sample)
        (whole if member is None else model).own_prior.add_to_pymc(sample.labels)
    return built


def sample_predictive(clf: BayesClassifier, X: Any = None, y: Any = None) -> "xr.DataTree":
    """`idata_` with `prior`, `prior_predictive`, `posterior_predictive` and `log_prior`, for ArviZ's checks.

    Replicated rows have the training rows' classes. For a large table there are fewer replicates than draws.
    """
    import xarray as xr

    whole, sample = _with_rows(clf, X, y)
    model = whole.described.model
    sampling = model.fit.sampling
    groups, rng = model.posterior.prior_trace(sample), sampling.rng(Stream.REPLICATES)
    shares = whole.own_prior.before_labels().draws(groups["prior"].sizes.get("draw", 1), rng)
    groups["prior"]["class_prior"] = (("chain", "draw", "label"), shares[None])
    per_chain = max(1, TRACE_FLOATS // (sample.rows.values.size * sampling.chains))

    def replicate(part: SingleModel, positions: Ints) -> Floats:
        runs = part.draws(per_chain, sample.rows.values.size)
        return np.concatenate([run.simulate(sample.labels[positions], rng) for _, run in runs]).swapaxes(0, 1)

    own = np.zeros(len(sample), np.intp) if sample.groups is None else sample.groups
    rows = model.by_group(replicate, np.arange(len(sample)), sample.group_names, own).swapaxes(0, 1)
    dims = ("chain", "draw", "obs", "feature")
    groups["posterior_predictive"] = xr.Dataset(
        {"x": (dims, rows.reshape(sampling.chains, -1, *sample.rows.values.shape))}
    )
    tree = whole.idata.copy()
    tree.update(as_tree(groups, model.classes, list(map(str, model.schema.names)), sample).children)
    return tree


def _with_rows(clf: BayesClassifier, X: Any, y: Any) -> tuple[Model, Sample]:
    model = model_of(clf)
    if (sample := labelled_rows(model, X, y)) is None:
        raise ValueError("This classifier holds no training rows. Pass them as X, y.")
    return model, sample.distinct
