"""The built-in parametric families. In each, category columns are modelled as categories."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np

from ..arrays import Bools
from ..components.build import fit_components
from ..components.prior import Prior
from ..core.columns import column_mask
from ..core.family import Family
from ..core.posterior import Posterior
from ..core.sampling import Sampling
from ..inputs.sample import Sample
from ..records import saved

# Past this many measurements, "auto" means a diagonal covariance.
_MOST_POOLED = 100


@saved("Gaussian", "covariance prior")
class Gaussian(Family):
    """x | k ~ N(μ_k, Σ_k).

    Parameters
    ----------
    covariance
        "full" is one Σ for each class, as in QDA, and "tied" one for all, as in LDA. "pooled" draws each class's
        towards a shared one, by an amount learned from the data. "diag" is naive Bayes, and "spherical" has
        one variance a class, in standardised units.
    prior
        A `Prior`. By default it follows the data's scale.
    """

    def __init__(self, covariance: str = "full", *, prior: Prior | None = None) -> None:
        self.covariance = covariance
        self.prior = prior

    def fit(self, sample: Sample, sampling: Sampling) -> Posterior:
        _check_covariance(self.covariance, ("full", "tied", "pooled", "diag", "spherical"))
        return fit_components(sample, sampling, self.prior, covariance=self.covariance, **_kinds(sample))


@saved("StudentT", "covariance df prior")
class StudentT(Family):
    """x | k ~ t_ν(μ_k, Σ_k): heavy tails, so that outliers in training hardly move the rule.

    Parameters
    ----------
    covariance
        "full", "tied" or "pooled" as for `Gaussian`, or "diag" for an independent t in each column.
        "auto" is pooled up to 100 measurements, and diagonal beyond.
    df
        The degrees of freedom ν, which all classes share. None infers them.
    prior
        A `Prior`.
    """

    def __init__(self, covariance: str = "auto", *, df: float | None = None, prior: Prior | None = None) -> None:
        self.covariance = covariance
        self.df = df
        self.prior = prior

    def fit(self, sample: Sample, sampling: Sampling) -> Posterior:
        kinds = _kinds(sample)
        return fit_components(sample, sampling, self.prior, **kinds, **_shape(self.covariance, self.df, **kinds))


@saved("Mixture", "components covariance df max_components counts prior")
class Mixture(Family):
    """x | k ~ Σ_c w_kc p(x | θ_kc): several components a class, over measurements, categories and counts.

    Parameters
    ----------
    components
        The number in each class. None learns it, by a prior on the weights that empties those not needed.
    covariance, df
        As for `StudentT`, with components in place of classes. By default the components are Gaussian.
    max_components
        The most that a class can use when their number is learned.
    counts
        Names or positions of the columns that are counts.
    prior
        A `Prior`.
    """

    def __init__(
        self,
        components: int | None = None,
        *,
        covariance: str = "auto",
        df: float | None = np.inf,
        max_components: int = 8,
        counts: Any = None,
        prior: Prior | None = None,
    ) -> None:
        self.components = components
        self.covariance = covariance
        self.df = df
        self.max_components = max_components
        self.counts = counts
        self.prior = prior

    def fit(self, sample: Sample, sampling: Sampling) -> Posterior:
        count = self.max_components if self.components is None else self.components
        if not isinstance(count, Integral) or count < 1:
            raise ValueError(f"The number of components must be a positive whole number, but is {count!r}.")
        kinds = _kinds(sample, column_mask(self.counts, sample.columns, "counts"))
        concentration = 0.1 if self.components is None else 2.0
        shape = _shape(self.covariance, self.df, **kinds) | {"per_class": int(count), "concentration": concentration}
        return fit_components(sample, sampling, self.prior, **kinds, **shape)


@saved("Categorical", "prior")
class Categorical(Family):
    """Every column is a category, independent of the others within a class. Each distinct number is a level."""

    def __init__(self, *, prior: Prior | None = None) -> None:
        self.prior = prior

    def fit(self, sample: Sample, sampling: Sampling) -> Posterior:
        every = np.ones(len(sample.columns), bool)
        return fit_components(sample, sampling, self.prior, categories=every, counts=~every)


@saved("Counts", "prior")
class Counts(Family):
    """Every numeric column is a negative binomial count, with a mean and an overdispersion for each class."""

    def __init__(self, *, prior: Prior | None = None) -> None:
        self.prior = prior

    def fit(self, sample: Sample, sampling: Sampling) -> Posterior:
        return fit_components(sample, sampling, self.prior, **_kinds(sample, ~_kinds(sample)["categories"]))


def _kinds(sample: Sample, counts: Bools | None = None) -> dict[str, Any]:
    categories = np.array([column.levels is not None for column in sample.columns], bool)
    counts = np.zeros_like(categories) if counts is None else counts
    if (categories & counts).any():
        name = sample.columns[np.argmax(categories & counts)].name
        raise ValueError(f"Column {name!r} is named in counts, but is a category. Give it a numeric dtype.")
    return {"categories": categories, "counts": counts}


def _shape(covariance: str, df: float | None, categories: Bools, counts: Bools) -> dict[str, Any]:
    _check_covariance(covariance, ("auto", "full", "tied", "pooled", "diag"))
    if df is not None and not df >= 1:
        raise ValueError(f"df must be at least 1, or None to infer it, but is {df!r}.")
    if covariance == "auto":
        covariance = "pooled" if (~(categories | counts)).sum() <= _MOST_POOLED else "diag"
    return {"covariance": covariance, "df": df}


def _check_covariance(covariance: str, allowed: Iterable[str]) -> None:
    if covariance not in allowed:
        raise ValueError(f"covariance must be one of {', '.join(allowed)}, but is {covariance!r}.")
