"""A fitted classifier in PyMC's and ArviZ's terms."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Floats, Ints
from ..classifier import BayesClassifier
from ..families.arviz_labels import allow_label_dimension
from ..families.traces import TRACE_FLOATS, as_tree
from ..inputs.sample import Sample
from ..model import Model
from .held_out import labelled_rows, model_of

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr


def pymc_model(clf: BayesClassifier, X: Any = None, y: Any = None) -> "pm.Model":
    """The classifier's model, priors included, as an ordinary PyMC model with named dimensions.

    `X, y` are the training rows, needed only by a classifier that was loaded without them.
    """
    import pymc as pm

    model, sample = _with_rows(clf, X, y)
    allow_label_dimension()
    with pm.Model(coords={"label": model.classes, "obs": range(len(sample))}) as built:
        model.fit.add_to_pymc(sample)
        model.own_prior.add_to_pymc(sample.labels)
    return built


def sample_predictive(clf: BayesClassifier, X: Any = None, y: Any = None) -> "xr.DataTree":
    """`idata_` with `prior`, `prior_predictive`, `posterior_predictive` and `log_prior`, for ArviZ's checks.

    Replicated rows have the training rows' classes. For a large table there are fewer replicates than draws.
    """
    import xarray as xr

    model, sample = _with_rows(clf, X, y)
    sampling = model.fit.sampling
    groups, rng = model.fit.prior_trace(sample), sampling.rng(30)
    shares = model.own_prior.before_labels().draws(groups["prior"].sizes.get("draw", 1), rng)
    groups["prior"]["class_prior"] = (("chain", "draw", "label"), shares[None])
    per_chain = max(1, TRACE_FLOATS // (sample.rows.size * sampling.chains))

    def replicate(part: Model, positions: Ints) -> Floats:
        runs = part.draws(per_chain, sample.rows.size)
        return np.concatenate([run.simulate(sample.labels[positions], rng) for _, run in runs]).swapaxes(0, 1)

    own = np.zeros(len(sample), np.intp) if sample.groups is None else sample.groups
    rows = model.by_group(replicate, np.arange(len(sample)), sample.group_names, own).swapaxes(0, 1)
    dims = ("chain", "draw", "obs", "feature")
    groups["posterior_predictive"] = xr.Dataset({"x": (dims, rows.reshape(sampling.chains, -1, *sample.rows.shape))})
    features = [str(column.name) for column in sample.columns]
    for name in ("prior_predictive", "posterior_predictive"):
        groups[name] = groups[name].assign_coords(feature=features)
    tree = model.idata.copy()
    tree.update(as_tree(groups, model.classes, sample).children)
    return tree


def _with_rows(clf: BayesClassifier, X: Any, y: Any) -> tuple[Model, Sample]:
    model = model_of(clf)
    if (sample := labelled_rows(model, X, y)) is None:
        raise ValueError("This classifier holds no training rows. Pass them as X, y.")
    return model, sample
