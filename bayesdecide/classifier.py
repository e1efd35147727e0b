"""The scikit-learn face of a model: tables and labels in, tables and labels out."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from functools import cached_property, partial
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from . import chunked, decision, storage
from .arrays import Floats, Ints
from .core.arviz_labels import allow_label_dimension
from .core.family import Family, Settings
from .core.posterior import Posterior
from .core.sampling import Sampling
from .inputs.sample import Sample
from .inputs.schema import Schema
from .inputs.tables import in_memory
from .models import answers
from .models.answers import Cases
from .models.census import Census
from .models.intake import read_sampling, read_training
from .models.merged import merge
from .models.model import Model
from .models.single import SingleModel
from .models.training import train

if TYPE_CHECKING:
    import xarray as xr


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
        schema, classes, sample = read_training(X, y, groups, self.categorical, self.detection_limits)
        family = None if self.family is None else clone(self.family)
        model = train(schema, classes, family, self.class_prior, sample, sampling)
        model.warn_if_chains_disagree()
        return self._adopt(model)

    @classmethod
    def from_densities(cls, densities: Mapping[Any, Any], class_prior: Any = "uniform", **options: Any) -> Self:
        """A ready classifier from known densities.

        `densities` maps each label to a SciPy distribution, or to a function from rows to log densities.
        `options` are those of `families.known.adopt_densities`.
        """
        from .families.known import adopt_densities

        schema, classes, counts, family, fit, sample = adopt_densities(densities, **options)
        shares = getattr(class_prior, "counts", class_prior)
        unlabelled = isinstance(shares, list | tuple | np.ndarray) and len(set(shares)) > 1
        if unlabelled and list(densities) != list(classes):
            raise ValueError(
                f"class_prior could follow the order of the densities or that of classes_, {classes.tolist()}. "
                "Key it by label."
            )
        return cls._ready(class_prior, schema, classes, counts, family, fit, sample)

    @classmethod
    def from_pymc(cls, model: Any, idata: Any, *, class_prior: Any = None, **options: Any) -> Self:
        """A ready classifier from a PyMC fit. `options` are those of `families.pymc.adopt_pymc`.

        A model that came from `pymc_model` keeps its classifier's `class_prior`, unless another is given.
        """
        from .families.pymc import Origin, adopt_pymc

        parts = adopt_pymc(model, idata, **options)
        if class_prior is None and (origin := Origin.of(model)) is not None:
            class_prior = deepcopy(origin.prior_setting)
        return cls._ready(class_prior, *parts)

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
        return answers.for_rows(self._model, Model.probabilities, Cases(X, class_prior, groups))

    def predict_log_proba(self, X: Any, *, class_prior: Any = None, groups: Any = None) -> Floats:
        """log P(k | x, D), which stays accurate where the probability underflows."""
        return answers.for_rows(self._model, Model.log_probabilities, Cases(X, class_prior, groups))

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
        if by is None and rho is None and chunked.applies_to(X):
            method = partial(self._for_blocks(groups).predictive, ci_prob=ci_prob, class_prior=class_prior)
            return chunked.predictive(method, X)
        return answers.predictive(self._model, Cases(X, class_prior, groups, by, rho), ci_prob)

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
        return answers.decide(self._model, Cases(X, class_prior, groups, by, rho), loss, reject_cost, min_typicality)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows whose most probable class is right. `y` may hold the labels that were merged."""
        model = self._model
        X, y, sample_weight = map(in_memory, (X, y, sample_weight))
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
    def _ready(
        cls,
        class_prior: Any,
        schema: Schema,
        classes: Any,
        counts: Ints,
        family: Family,
        fit: Posterior,
        sample: Sample | None,
    ) -> Self:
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
        return cls(family, class_prior=class_prior, draws=fit.sampling.draws, chains=fit.sampling.chains)._adopt(model)

    def _adopt(self, model: Model) -> Self:
        for stale in ("members_", "feature_names_in_"):
            self.__dict__.pop(stale, None)
        self.model_ = model
        self.classes_ = model.classes
        self.n_features_in_ = len(model.schema.columns)
        if model.schema.named:
            self.feature_names_in_ = np.array([column.name for column in model.schema.columns], dtype=object)
        return self

    def _for_blocks(self, groups: Any) -> Self:
        """A copy that only predicts, and is light to send to other machines."""
        if groups is not None:
            raise ValueError("groups cannot go with a chunked or gridded X. Predict each group's rows as a table.")
        light = replace(self._model.finest.without_rows(), stored_idata=None)
        return clone(self)._adopt(self._model.around(light))

    def _sampling(self) -> Sampling:
        return read_sampling(self.sampler, self.draws, self.chains, self.random_state, self.sampler_kwargs)


def load(path: str | PathLike[str], *, build: Any = None) -> BayesClassifier:
    """Open a saved classifier. `build` is a `PyMCFamily`'s function, which no file holds."""
    settings, model = storage.load(path, build)
    merger = settings.pop("merger", None)
    return BayesClassifier(**settings)._adopt(model if merger is None else merger(model))
