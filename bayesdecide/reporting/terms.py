"""A family in the words of the statistical literature, for a reader who does not know this library."""

from collections.abc import Mapping
from functools import singledispatch
from typing import Any

import numpy as np

from ..components.prior import Prior
from ..core.family import Settings
from ..families.product import Product
from ..families.standard import Categorical, Counts, Gaussian, Mixture, StudentT
from ..families.warps.base import Warped
from ..families.warps.indicators import Indicators
from ..families.warps.scales import LogScale, Unskewed
from ..families.warps.screening import Screened
from ..families.warps.sparing import Sparing

_ANALYSES = {
    "full": "quadratic discriminant analysis",
    "tied": "linear discriminant analysis",
    "pooled": "hierarchical quadratic discriminant analysis",
    "diag": "naive Bayes",
    "spherical": "spherical discriminant analysis",
    "auto": "discriminant analysis",
}
_COVARIANCES = {
    "full": "separate covariance matrices",
    "tied": "a common covariance matrix",
    "pooled": "partially pooled covariance matrices",
    "diag": "diagonal covariance matrices",
    "spherical": "one variance each",
    "auto": "partially pooled covariance matrices, or diagonal ones beyond 100 measurements",
}


@singledispatch
def in_standard_terms(family: Settings) -> str:
    return (
        "a custom Bayesian model of the class densities"
        if family.uses_pymc
        else f"a model of the kind {type(family).__name__}"
    )


@in_standard_terms.register
def _gaussian(family: Gaussian) -> str:
    return f"Gaussian {_ANALYSES[family.covariance]}{_prior(family.prior)}"


@in_standard_terms.register
def _student(family: StudentT) -> str:
    return f"{_ANALYSES[family.covariance]} with {_density(family.df)} classes{_prior(family.prior)}"


@in_standard_terms.register
def _mixture(family: Mixture) -> str:
    count = family.components or f"up to {family.max_components}"
    counts = "" if family.counts is None else ", with negative binomial counts"
    return (
        f"mixture discriminant analysis with {count} {_density(family.df)} components per class and "
        f"{_COVARIANCES[family.covariance]}{counts}{_prior(family.prior, is_mixture=True)}"
    )


@in_standard_terms.register
def _categorical(family: Categorical) -> str:
    return f"categorical naive Bayes{_prior(family.prior)}"


@in_standard_terms.register
def _counts(family: Counts) -> str:
    return f"negative binomial naive Bayes{_prior(family.prior)}"


@in_standard_terms.register
def _product(family: Product) -> str:
    pairs = family.parts.items() if isinstance(family.parts, Mapping) else family.parts
    parts = [in_standard_terms(one) for pair in pairs for one in pair if isinstance(one, Settings)]
    rest = in_standard_terms(family.remainder or Gaussian())
    return (
        f"a product of conditionally independent models of sets of columns ({'; '.join(parts)}; for any others, {rest})"
    )


@in_standard_terms.register
def _warped(family: Warped) -> str:
    return in_standard_terms(family.family or Gaussian())


@in_standard_terms.register
def _logarithms(family: LogScale) -> str:
    return f"{_warped(family)}, on log-transformed measurements"


@in_standard_terms.register
def _unskewed(family: Unskewed) -> str:
    return f"{_warped(family)}, after a fitted inverse hyperbolic sine transformation"


@in_standard_terms.register
def _indicators(family: Indicators) -> str:
    return f"{_warped(family)}, with any categories as dummy variables"


@in_standard_terms.register
def _screened(family: Screened) -> str:
    return f"{_warped(family)}, on {family.keep} columns selected by Wilks's lambda or mutual information"


@in_standard_terms.register
def _sparing(family: Sparing) -> str:
    used = f"semi-supervised with up to {family.doubtful_rows:,} unlabelled rows"
    return f"{_warped(family)}, {used if family.doubtful_rows else 'on the labelled rows alone'}"


def _density(df: float | None) -> str:
    return "Gaussian" if df == np.inf else f"Student-t ({'estimated' if df is None else f'{df:g}'} df)"


def _prior(prior: Prior | None, is_mixture: bool = False) -> str:
    """Whatever does not follow the data."""
    if prior is None:
        return ""
    centre, weights = "a stated matrix", prior.weight_concentration if is_mixture else None
    if prior.cov is None:
        spread = "" if prior.spread in (None, 1) else f"{prior.spread:g} times "
        centre = f"{spread}the {'total' if prior.between == 1 else 'within-class'} variances"
        centre += f" plus {prior.between:.0%} of those between classes" if 0 < prior.between < 1 else ""
        centre += f" with {prior.correlation:.0%} of the correlations" if prior.correlation else ""
    stated: list[tuple[Any, str]] = [
        (prior.mean, "stated means"),
        (prior.mean_strength, f"means shrunk with the weight of {_rows(prior.mean_strength)}"),
        (prior.cov_strength, f"covariances shrunk with the weight of {_rows(prior.cov_strength)} towards {centre}"),
        (prior.cov if prior.cov_strength is None else None, f"covariances shrunk towards {centre}"),
        (prior.level_concentration, f"a Dirichlet({prior.level_concentration or 0:g}) prior on categories"),
        (weights, f"a Dirichlet({weights or 0:g}) prior on components"),
    ]
    words = [text for value, text in stated if value is not None]
    return f" [{', '.join(words)}]" if words else ""


def _rows(count: float | None) -> str:
    return "1 row" if count == 1 else f"{float(f'{count or 0:.2g}'):,.10g} rows"
