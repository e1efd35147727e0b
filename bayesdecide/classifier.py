"""The scikit-learn face of a model: tables and labels in, tables and labels out."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from numbers import Integral
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_random_state

from . import chunked, decision, storage
from .arrays import Floats, Ints
from .core.arviz_labels import allow_label_dimension
from .core.family import Settings
from .core.sampling import Sampling
from .inputs.labels import encode_groups, encode_individuals, loss_table
from .inputs.names import warn
from .inputs.rows import Rows
from .inputs.sample import Sample
from .inputs.samples import labelled_sample
from .inputs.schema import Schema, row_index
from .inputs.stand_ins import warn_of_stand_ins
from .inputs.tables import in_memory
from .kernels.threads import map_chunks
from .models.census import Census
from .models.cohort import correlation, of_individuals
from .models.merged import merge
from .models.model import Model
from .models.single import SingleModel
from .models.training import train

if TYPE_CHECKING:
    import xarray as xr

REASONS = ("ambiguous", "atypical")


class BayesClassifier(ClassifierMixin, BaseEstimator):
    """P(k | x, D) ∝ E[π_k p(x | k, θ)], with the expectation over the posterior of π and θ.

    Parameters
    ----------
    family
        The model of each class's density. None is a stack of models chosen to suit the table.
    class_prior
        None infers π from the training counts. "uniform" or probabilities fix it, and `Dirichlet(counts)`
        states an uncertain one. Every predicting call takes another, with no refit.
    categorical
        Names or positions of numeric columns that are categories.
    detection_limits
        `{column: limit}`. Cells such as ND and <LOD, and values at or under the limit, lie below it.
    sampler
        "auto" is the fastest correct sampler for the family; "nuts" is PyMC.
    sampler_kwargs
        Passed to `pm.sample`.
    draws, chains
        The size of the posterior sample.
    random_state
        A seed, a NumPy Generator or a RandomState.
    """

    model_: Model

    def __init__(
        self,
        family: Settings | None = None,
        *,
        class_prior: Any = None,
        categorical: Any = None,
        detection_limits: Any = None,
        sampler: str = "auto",
        sampler_kwargs: Mapping[str, Any] | None = None,
        draws: int = 500,
        chains: int = 4,
        random_state: Any = None,
    ) -> None:
        self.family = family
        self.class_prior = class_prior
        self.categorical = categorical
        self.detection_limits = detection_limits
        self.sampler = sampler
        self.sampler_kwargs = sampler_kwargs
        self.draws = draws
        self.chains = chains
        self.random_state = random_state

    def fit(self, X: Any, y: Any, *, groups: Any = None) -> Self:
        """Infer the posterior. A label may be missing, or a set of candidates.

        Rows of one of `groups` (a patient, a site) stay together in every split, and count as fewer cases.
        """
        sampling = self._sampling()
        if not isinstance(self.family, Settings | None):
            raise TypeError(f"family must be None or a family such as Gaussian(), but is {self.family!r}.")
        schema = Schema.infer(X := in_memory(X), self.categorical, self.detection_limits)
        classes, sample = labelled_sample(_checked_copy(schema, schema.read(X)), y, groups, schema.columns)
        schema = schema.with_constants(sample.rows.filled)
        warn_of_stand_ins(sample)
        _warn_of_unlabelled_rows(sample)
        model = train(schema, classes, self.family and clone(self.family), self.class_prior, sample, sampling)
        model.warn_if_chains_disagree()
        return self._adopt(model)

    @classmethod
    def from_densities(cls, densities: Mapping[Any, Any], class_prior: Any = "uniform", **options: Any) -> Self:
        """A ready classifier from known densities.

        `densities` maps each label to a SciPy distribution, or to a function from rows to log densities.
        `options` are those of `families.known.adopt_densities`.
        """
        from .families.known import adopt_densities

        parts = adopt_densities(densities, **options)
        shares = getattr(class_prior, "counts", class_prior)
        unlabelled = isinstance(shares, list | tuple | np.ndarray) and len(set(shares)) > 1
        if unlabelled and list(densities) != list(parts[1]):
            raise ValueError(
                f"class_prior could follow the order of the densities or that of classes_, {parts[1].tolist()}. "
                "Key it by label."
            )
        return cls._ready(class_prior, *parts)

    @classmethod
    def from_pymc(cls, model: Any, idata: Any, *, class_prior: Any = None, **options: Any) -> Self:
        """A ready classifier from a PyMC fit. `options` are those of `families.pymc.adopt_pymc`."""
        from .families.pymc import adopt_pymc

        return cls._ready(class_prior, *adopt_pymc(model, idata, **options))

    def merged(self, groups: Mapping[Any, Any], *, class_prior: Any = None) -> Self:
        """A classifier of groups of classes, `{name: [labels]}`, with no refit. Labels left out stay classes.

        A group's probability is the sum of its classes'. A `class_prior`, here or in any call, is keyed either by
        the groups, which keeps the shares within each, or by the classes. None sums this classifier's own.
        """
        return clone(self)._adopt(merge(self._model, groups, class_prior))

    def predict(self, X: Any, *, class_prior: Any = None, groups: Any = None) -> Any:
        """The most probable class. It never rejects: `decide` does."""
        probability = self.predict_proba(X, class_prior=class_prior, groups=groups)
        return self.classes_[decision.choose(probability).action]

    def predict_proba(self, X: Any, *, class_prior: Any = None, groups: Any = None) -> Floats:
        """P(k | x, D) over (obs, label). `groups` matters only to a hierarchical `PyMCFamily`."""
        return self._apply(Model.probabilities, X, class_prior, groups)

    def predict_log_proba(self, X: Any, *, class_prior: Any = None, groups: Any = None) -> Floats:
        """log P(k | x, D), which stays accurate where the probability underflows."""
        return self._apply(Model.log_probabilities, X, class_prior, groups)

    def predictive(
        self,
        X: Any,
        *,
        ci_prob: float = 0.89,
        class_prior: Any = None,
        groups: Any = None,
        by: Any = None,
        rho: float | None = None,
    ) -> "xr.Dataset":
        """`probability`, `lower`, `upper`, `mcse`, `log_joint` and `typicality` over (obs, label).

        With many features the draws are so skewed that the probability, their mean, can lie outside the limits.
        `by` and `rho` are as in `decide`.
        """
        import xarray as xr

        if by is None and rho is None and chunked.applies_to(X):
            method = partial(self._for_blocks(groups).predictive, ci_prob=ci_prob, class_prior=class_prior)
            return chunked.predictive(method, X)
        result, index, notes = self._for_cases(
            partial(Model.predictive, ci_prob=ci_prob), X, class_prior, groups, by, rho
        )
        coords = {"obs": index.to_flat_index().rename("obs"), "label": self.classes_}
        variables = {name: (("obs", "label"), values) for name, values in result.items()}
        return xr.Dataset(variables, coords, {"ci_prob": ci_prob} | notes)

    def decide(
        self,
        X: Any,
        *,
        reject_cost: float | None = None,
        loss: Any = None,
        class_prior: Any = None,
        min_typicality: float | None = None,
        groups: Any = None,
        by: Any = None,
        rho: float | None = None,
    ) -> Any:
        """The action of least risk for each row, or none, as a DataFrame with the input's index.

        `loss` is `{true class: {action: cost}}` or a frame indexed by true class, and `reject_cost` is the
        cost of "don't know" in its units. `risk` is the expected loss of what was done.

        With a `reject_cost`, a row that lies far beyond the range of every class is rejected as atypical. A
        `min_typicality` rejects instead any row that is less typical than that of every class; 0 rejects none.

        With `by`, an identifier for each row or the name of a column, there is one result for each individual.
        Its m rows count as m / (1 + (m − 1) `rho`). By default `rho` is fitted to the training `groups` if those are
        individuals, and is otherwise 1. `attrs["rho"]` holds the value used.
        """
        if min_typicality is not None and not 0 <= min_typicality <= 1:
            raise ValueError(f"min_typicality is a probability, such as 0.01, but is {min_typicality}.")
        if by is None and rho is None and chunked.applies_to(X):
            options = {"reject_cost": reject_cost, "loss": loss, "class_prior": class_prior}
            return chunked.decide(partial(self._for_blocks(groups).decide, min_typicality=min_typicality, **options), X)
        actions, matrix = (self._model.classes, None) if loss is None else loss_table(loss, self._model.classes)
        method = partial(Model.decide, loss=matrix, reject_cost=reject_cost, least=min_typicality)
        result, index, notes = self._for_cases(method, X, class_prior, groups, by, rho)
        action, strangers = result["action"], np.flatnonzero(result["stranger"])
        reason = (action == decision.REJECT).view(np.int8) - 1
        if reject_cost is not None or min_typicality is not None:
            action[strangers], reason[strangers] = decision.REJECT, REASONS.index("atypical")
            if reject_cost is not None:
                result["risk"][strangers] = reject_cost
        elif len(strangers):
            cases = "rows" if by is None else "individuals"
            warn(
                f"{len(strangers):,} of the {len(action):,} {cases} ({len(strangers) / len(action):.0%}) "
                "lie far beyond the range of every class, so their decisions mean little. Check their units, or give a "
                "reject_cost."
            )
        columns = {
            "decision": _categorical(action, actions),
            "rejected": reason >= 0,
            "reason": _categorical(reason, REASONS),
            "risk": result["risk"],
            "most_probable": _categorical(result["most_probable"], self.classes_),
            "max_probability": result["max_probability"],
            "typicality": result["typicality"],
        }
        frame = pd.DataFrame(columns, index=index, copy=False)
        frame.attrs = notes
        return frame

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows whose most probable class is right. `y` may hold the labels that were merged."""
        model, X, y, sample_weight = self._model, *map(in_memory, (X, y, sample_weight))
        if model.merger is None:
            return super().score(X, y, sample_weight)
        sample = model.read_sample(model.schema.read(X), y, None)
        right = model.probabilities(sample.rows, model.own_prior).argmax(axis=1) == sample.labels
        weights = None if sample_weight is None else np.asarray(sample_weight)[sample.table_positions]
        return float(np.average(right, weights=weights))

    def describe(self) -> str:
        """The model, each column's treatment, and the class prior with its source, in plain lines."""
        return "\n".join(self._model.describe())

    def save(self, path: str | PathLike[str], *, include_data: bool = False) -> None:
        """Write one netCDF file, which `load`, xarray and ArviZ open. It holds training rows only if asked."""
        settings = self.get_params(deep=False) | {"merger": self._model.merger}
        storage.save(path, settings, self._model.finest, include_data)

    @property
    def idata_(self) -> "xr.DataTree":
        """The posterior, as ArviZ's DataTree. It is built on first use."""
        allow_label_dimension()  # An unpickled classifier may be the first in its process.
        return self._model.idata

    @cached_property
    def members_(self) -> dict[str, Self]:
        """A stack's fitted classifiers by name, heaviest first."""
        if not self._model.members:
            raise AttributeError("Only a stack has members_ and weights_.")
        settings = self.get_params(deep=False) | {"class_prior": None}
        return {
            name: type(self)(**settings | {"family": member.family})._adopt(self._model.around(member))
            for name, member in self._model.members.items()
        }

    @property
    def weights_(self) -> pd.Series:
        """The weights of `members_`."""
        return pd.Series([part.weight for part in self._model.parts], list(self.members_), name="weight")

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __dir__(self) -> list[str]:
        """Hides `idata_` until it is built: scikit-learn's display reads every attribute that is listed."""
        built = "own_idata" in vars(getattr(self, "model_", self))
        return [name for name in object.__dir__(self) if (built or name != "idata_") and hasattr(self, name)]

    @property
    def _model(self) -> Model:
        if not hasattr(self, "model_"):
            raise NotFittedError("This BayesClassifier is not fitted yet. Call fit(X, y) first.")
        return self.model_

    @classmethod
    def _ready(cls, class_prior: Any, *parts: Any) -> Self:
        schema, classes, counts, family, fit, sample = parts
        census = Census.of_counts(counts) if sample is None else Census.of(sample)
        model = SingleModel(
            schema=schema,
            classes=classes,
            family=family,
            fit=fit,
            prior_setting=class_prior,
            census=census,
            sample=sample,
        )
        model.class_prior()  # Refuses a bad prior now.
        size = {"draws": fit.sampling.draws, "chains": fit.sampling.chains}
        return cls(family, class_prior=class_prior, **size)._adopt(model)

    def _adopt(self, model: Model) -> Self:
        for stale in ("members_", "feature_names_in_"):
            self.__dict__.pop(stale, None)
        self.model_, self.classes_, self.n_features_in_ = model, model.classes, len(model.schema.columns)
        if model.schema.named:
            self.feature_names_in_ = np.array([column.name for column in model.schema.columns], dtype=object)
        return self

    def _for_blocks(self, groups: Any) -> Self:
        """A copy that only predicts, and is light to send to other machines."""
        if groups is not None:
            raise ValueError("groups cannot go with a chunked or gridded X. Predict each group's rows as a table.")
        return clone(self)._adopt(self._model.around(replace(self._model.finest.without_rows(), stored_idata=None)))

    def _sampling(self) -> Sampling:
        if self.sampler not in ("auto", "nuts"):
            raise ValueError(f"sampler must be 'auto' or 'nuts', but is {self.sampler!r}.")
        for name, value in (("draws", self.draws), ("chains", self.chains)):
            if not isinstance(value, Integral) or value < 1:
                raise ValueError(f"{name} must be a positive whole number, but is {value!r}.")
        source = self.random_state
        if isinstance(source, Integral) and int(source) >= 0:
            seed = int(source)
        else:
            source = source if isinstance(source, np.random.Generator) else check_random_state(source)
            seed = int.from_bytes(source.bytes(4))
        return Sampling(self.sampler, int(self.draws), int(self.chains), seed, dict(self.sampler_kwargs or {}))

    def _apply(self, method: Callable[..., Any], X: Any, class_prior: Any, groups: Any) -> Any:
        model = self._model.under(class_prior)
        rows = model.schema.read(X)
        return _run(method, model, rows, class_prior, None if groups is None else encode_groups(groups, len(rows)))

    def _for_cases(
        self, method: Callable[..., Any], X: Any, class_prior: Any, groups: Any, by: Any, rho: float | None
    ) -> tuple[Any, pd.Index, dict[Any, Any]]:
        """For each row or, with `by`, each individual: the result, the cases' names, and what it should state."""
        X = in_memory(X)
        if (rho := correlation(self._model, by, rho)) is None:
            return self._apply(method, X, class_prior, groups), row_index(X), {}
        model = self._model.under(class_prior)
        rows = model.schema.read(X)
        index, owners = encode_individuals(by, X, len(rows))
        model, cases = of_individuals(model, rows, owners, rho)
        return _run(method, model, cases, class_prior, _groups_of(owners, groups, model)), index, {"rho": rho}


def load(path: str | PathLike[str], *, build: Any = None) -> BayesClassifier:
    """Open a saved classifier. `build` is a `PyMCFamily`'s function, which no file holds."""
    settings, model = storage.load(path, build)
    merger = settings.pop("merger", None)
    return BayesClassifier(**settings)._adopt(model if merger is None else merger(model))


def _run(
    method: Callable[..., Any], model: Model, rows: Rows, class_prior: Any, groups: tuple[Any, Ints] | None
) -> Any:
    prior = model.class_prior(class_prior)
    if groups is None:
        return method(model, rows, prior)
    return model.by_group(lambda part, chunk: method(part, chunk, prior), rows, *groups)


def _groups_of(owners: Ints, groups: Any, model: Model) -> tuple[Any, Ints] | None:
    """The groups' names and each individual's group, if the model treats groups differently."""
    if groups is None:
        return None
    names, codes = encode_groups(groups, len(owners))
    if model.for_groups(names) is None:
        return None
    own = codes[np.unique(owners, return_index=True)[1]]
    if (own[owners] != codes).any():
        raise ValueError("An individual has rows in several groups. Give each one group, or leave groups out.")
    return names, own


def _checked_copy(schema: Schema, rows: Rows) -> Rows:
    """A copy, so that later edits to X leave the model alone."""
    out = np.empty_like(rows.values)

    def fill(at: slice) -> None:
        out[at] = rows.values[at]
        schema.refuse_infinite(out[at], at.start)

    map_chunks(fill, len(rows), rows.width, small=True)
    return replace(rows, values=out)


def _warn_of_unlabelled_rows(sample: Sample) -> None:
    """A blank label is as often a slip as an unknown case."""
    if sample.doubtful is not None and (count := int(sample.doubtful.candidates.all(axis=1).sum())):
        warn(
            f"{count:,} of the {len(sample) + len(sample.doubtful.rows):,} rows are unlabelled. The built-in families "
            "learn from them, and no measured error rests on them. If their labels were lost, restore them."
        )


def _categorical(codes: Any, categories: Any) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, pd.Index(list(categories), tupleize_cols=False), validate=False)
