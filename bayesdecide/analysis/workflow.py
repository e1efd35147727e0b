"""A classifier in PyMC's and ArviZ's terms."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import clone

from ..arrays import Floats, Ints
from ..classifier import BayesClassifier
from ..core.arviz_labels import allow_label_dimension
from ..core.family import Family
from ..core.nuts import PriorSampling
from ..core.posterior import Posterior
from ..core.sampling import Stream
from ..core.traces import Groups, as_tree
from ..costs import TRACE_FLOATS
from ..families.pymc import Origin
from ..inputs.names import listing, warn
from ..inputs.sample import Sample
from ..inputs.samples import labelled_sample
from ..inputs.schema import Schema
from ..inputs.tables import in_memory
from ..models.model import Model
from ..models.single import SingleModel
from .held_out import labelled_rows, model_of
from .one_column import column_position, one_column

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

_OF_ROWS = ("chain", "draw", "obs", "feature")


def pymc_model(
    clf: BayesClassifier, X: Any = None, y: Any = None, *, member: str | None = None, groups: Any = None
) -> "pm.Model":
    """The classifier's model, priors included, as an ordinary PyMC model with named dimensions.

    A stack gives its describing model, or the `member` named. `X, y` and `groups` are the training rows, needed
    only by a classifier that was loaded without them. `from_pymc` takes the model back, with any priors changed.
    """
    import pymc as pm

    whole = model_of(clf)
    sample = _rows(whole, X, y, groups)
    if member is not None and member not in whole.members:
        raise ValueError(
            f"There is no member {member!r}. There are {listing(whole.members, 30) or 'none: this is no stack'}."
        )
    model = whole.described.model if member is None else whole.members[member]
    allow_label_dimension()
    with pm.Model(coords={"label": model.classes, "obs": range(len(sample.distinct))}, model=None) as built:
        model.fit.add_to_pymc(sample.distinct)
        of_rows = set(built.named_vars)
        (whole.finest if member is None else model).own_prior.add_to_pymc(sample.distinct.labels)
    of_labels = frozenset(built.named_vars) - of_rows
    Origin(model.schema, model.classes, model.family, model.fit, sample, whole.finest.prior_setting, of_labels).mark(
        built
    )
    return built


def sample_predictive(
    clf: BayesClassifier, X: Any = None, y: Any = None, *, feature: Any = None, groups: Any = None
) -> "xr.DataTree":
    """`idata_` with `prior`, `prior_predictive`, `posterior_predictive` and `log_prior`, for ArviZ's checks.

    Replicated rows have the training rows' classes. For a large table there are fewer replicates than draws.
    With `feature`, a column's name or position, `x` is that column in the rows that have it, as ArviZ's pointwise
    checks need. A classifier that is not fitted gives only the prior's groups, for the rows `X, y`.
    """
    unfitted = isinstance(clf, BayesClassifier) and not hasattr(clf, "model_")
    whole = _before_fitting(clf, X, y, groups) if unfitted else model_of(clf)
    given = _rows(whole, None, None) if unfitted else _rows(whole, X, y, groups)
    column = None if feature is None else column_position(feature, whole.schema)
    sample = given.distinct
    if unfitted:
        model = whole.described.model
        prior = {name: own for name, own in _prior_groups(whole, model.fit, sample).items() if name != "log_prior"}
        tree = _labelled(prior, model, sample)
    else:
        model, tree = _after_fitting(whole, given, column)
    if column is None:
        return tree
    return one_column(tree, model, sample, column, model.fit.sampling.rng(Stream.REPLICATES, column))


def _rows(whole: Model, X: Any, y: Any, groups: Any = None) -> Sample:
    """Labelled by the classes that were fitted, even if those have since been merged."""
    if (sample := labelled_rows(whole.finest, X, y, groups)) is None:
        raise ValueError("This classifier holds no training rows. Pass them as X, y.")
    return sample


def _after_fitting(whole: Model, given: Sample, column: int | None) -> tuple[SingleModel, "xr.DataTree"]:
    """With a `column`, only that is replicated, which leaves room for more draws."""
    import xarray as xr

    model, sample, tree = whole.described.model, given.distinct, whole.idata.copy()
    if not (is_training := whole.finest.was_trained_on(given)):
        tree = tree.drop_nodes("log_likelihood", errors="ignore")  # It is of other rows.
    elif model.sample is None:  # A file holds neither the rows' log likelihood, nor the chains behind its draws.
        model = replace(model, sample=given, stored_idata=None)
        own = model.own_idata["posterior"].to_dataset().drop_vars("class_prior")
        tree["posterior"] = tree["posterior"].to_dataset().assign(own.data_vars)
        tree.update({name: node for name, node in model.own_idata.children.items() if name != "posterior"})
    groups = _prior_groups(whole, model.posterior, sample)
    columns = slice(None) if column is None else slice(column, column + 1)
    groups["posterior_predictive"] = replicates = _replicates(model, sample, columns)
    if column is not None and is_training and "log_likelihood" not in tree.children:
        trace = model.posterior.log_likelihood(sample, replicates.sizes["draw"])
        groups["log_likelihood"] = xr.Dataset({"x": trace["x"]})
    tree.update(_labelled(groups, model, sample).children)
    return model, tree


def _before_fitting(clf: BayesClassifier, X: Any, y: Any, groups: Any) -> Model:
    """A model that knows its prior, with no posterior sampled if that can be helped."""
    if X is None or y is None:
        raise ValueError("This classifier is not fitted. Pass X, y: default priors follow the scales of their columns.")
    if not isinstance(clf.family, Family) or clf.family.holds_stack:
        # Only cross-validation can tell which model will describe the classes.
        return model_of(clone(clf).fit(X, y, groups=groups))
    X = in_memory(X)
    schema = Schema.infer(X, clf.categorical, clf.detection_limits)
    rows = schema.read(X)
    schema.refuse_infinite(rows.values)
    classes, sample = labelled_sample(rows, y, groups, schema.columns)
    settings = clf._sampling()
    sampling = PriorSampling("nuts", draws=settings.draws, chains=1, seed=settings.seed)
    return SingleModel.train(schema, classes, clone(clf.family), clf.class_prior, sample, sampling)


def _prior_groups(whole: Model, fit: Posterior, sample: Sample) -> Groups:
    groups = fit.prior_trace(sample)
    if "prior" not in groups:
        warn("The prior has potentials or observations in it, so it cannot be drawn from. Its groups are left out.")
        return groups
    rng = fit.sampling.rng(Stream.CLASS_PRIOR, 1)
    shares = whole.finest.own_prior.before_labels().draws(groups["prior_predictive"].sizes["draw"], rng)
    groups["prior"]["class_prior"] = (("chain", "draw", "label"), shares[None])
    whole.described.model.note_scale(groups["prior"])
    return groups


def _replicates(model: SingleModel, sample: Sample, columns: slice) -> "xr.Dataset":
    """Of some columns, from the first draws of each chain."""
    import xarray as xr

    sampling, shape = model.fit.sampling, sample.rows.values[:, columns].shape
    per_chain = max(1, TRACE_FLOATS // (shape[0] * shape[1] * sampling.chains))
    rng = sampling.rng(Stream.REPLICATES)

    def replicate(part: SingleModel, positions: Ints) -> Floats:
        runs = part.draws(per_chain, sample.rows.values.size)
        rows = [run.simulate(sample.labels[positions], rng)[..., columns].copy() for _, run in runs]
        return np.concatenate(rows).swapaxes(0, 1)

    own = np.zeros(len(sample), np.intp) if sample.groups is None else sample.groups
    rows = model.by_group(replicate, np.arange(len(sample)), sample.group_names, own).swapaxes(0, 1)
    features = {"feature": list(map(str, model.schema.names))[columns]}
    return xr.Dataset({"x": (_OF_ROWS, rows.reshape(sampling.chains, -1, *shape))}, features)


def _labelled(groups: Groups, model: SingleModel, sample: Sample) -> "xr.DataTree":
    return as_tree(groups, model.classes, list(map(str, model.schema.names)), sample)
