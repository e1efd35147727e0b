"""One class's known density: Gaussian or Student-t, any other distribution, or a bare function."""

import warnings
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...arrays import Floats
from ...components.densities.ellipsoids import Ellipsoids
from ...core.typicality import MarginalLevels
from ...inputs.rows import Rows
from ...kernels.tiles import Frame
from ...records import saved
from ..supplied import Supplied
from .multivariate import Multivariate
from .recipes import Recipe, brief, kind_of
from .univariate import Univariate

_REPLICATES = 20_000
_WIDEST_PROBE = 64
_OF_MATRICES = ("invwishart", "matrix_normal", "matrix_t", "random_table", "wishart")


@dataclass(frozen=True, eq=False)
class Density(ABC):
    """p(x) for one class. It is never given a row with nothing measured."""

    label: Any

    @property
    @abstractmethod
    def n_features(self) -> int | None:
        """None if the density does not say."""

    @property
    def integrates_missing(self) -> bool:
        return False

    @abstractmethod
    def log_density(self, rows: Floats) -> Floats:
        """Over obs."""

    @abstractmethod
    def simulate(self, count: int, rng: np.random.Generator) -> Floats:
        """(obs, feature)."""

    @abstractmethod
    def typicality(self, rows: Floats, log_density: Floats) -> Floats:
        """P(p(X) ≤ p(x)) over obs, or NaN if it cannot be known."""

    @abstractmethod
    def describe(self) -> str: ...

    def gaussian(self) -> tuple[Floats, Floats] | None:
        """The mean and covariance, if this is a Gaussian."""
        return None


@saved("elliptical", "label mean shape df")
@dataclass(frozen=True, eq=False)
class Elliptical(Density):
    """A multivariate t, or with infinite `df` a Gaussian. Its marginals and tail areas are in closed form."""

    mean: Floats
    shape: Floats
    df: float

    @property
    def n_features(self) -> int:
        return len(self.mean)

    @property
    def integrates_missing(self) -> bool:
        return True

    def log_density(self, rows: Floats) -> Floats:
        out = np.zeros((1, len(rows)))
        self._ellipsoid.add_log_density(Rows(rows), out)
        return out[0]

    def simulate(self, count: int, rng: np.random.Generator) -> Floats:
        out = np.empty((count, self.n_features))
        self._ellipsoid.simulate(np.zeros(count, np.intp), rng, out)
        return out

    def typicality(self, rows: Floats, log_density: Floats) -> Floats:
        top, seen = self._ellipsoid.tops(rows)
        return self._ellipsoid.chance_beyond(top - log_density, seen)[0]

    def describe(self) -> str:
        if np.isfinite(self.df):
            return f"Student-t with centre {brief(self.mean)}, shape {brief(self.shape)} and df {self.df:g}"
        if self.n_features == 1:
            return f"Gaussian with mean {self.mean[0]:.4g} and standard deviation {self.shape[0, 0] ** 0.5:.4g}"
        return f"Gaussian with mean {brief(self.mean)} and covariance {brief(self.shape)}"

    def gaussian(self) -> tuple[Floats, Floats] | None:
        return (self.mean, self.shape) if np.isinf(self.df) else None

    @cached_property
    def _ellipsoid(self) -> Ellipsoids:
        scale, d, df = np.sqrt(self.shape.diagonal()), self.n_features, np.full((1, 1), self.df)
        whitener = np.tril(np.linalg.inv(np.linalg.cholesky(self.shape) / scale[:, None]))
        return Ellipsoids.of(
            Frame(np.arange(d), self.mean, scale), whitener[None, None], np.zeros((1, 1, d)), 1 / df, df
        )


@saved("distribution", "label source")
@dataclass(frozen=True, eq=False)
class Distribution(Density):
    """An object with SciPy's methods. A univariate one with vector parameters has independent features."""

    source: Any  # A Recipe, or Supplied.

    def __post_init__(self) -> None:
        object.__setattr__(self, "source", _as_source(self.source, self.label))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.label, self.source)

    @property
    def n_features(self) -> int | None:
        return self._rowwise.n_features

    @property
    def integrates_missing(self) -> bool:
        return self._rowwise.integrates_missing

    def log_density(self, rows: Floats) -> Floats:
        return self._rowwise.log_density(rows)

    def simulate(self, count: int, rng: np.random.Generator) -> Floats:
        if (rows := self._rowwise.simulate(count, rng)) is None:
            raise _no_random_rows(self)
        return np.asarray(rows, np.float64).reshape(count, -1)

    def typicality(self, rows: Floats, log_density: Floats) -> Floats:
        if self._levels is None:
            return np.full(len(rows), np.nan)
        return self._levels.chance_below(rows, log_density[:, None])[:, 0]

    def describe(self) -> str:
        return str(self.source)

    @cached_property
    def _levels(self) -> MarginalLevels | None:
        return self._rowwise.levels(_REPLICATES, np.random.default_rng(0))

    @cached_property
    def _rowwise(self) -> Univariate | Multivariate:
        value = self.source.value
        return Univariate(value) if hasattr(value, "ppf") or hasattr(value, "icdf") else Multivariate(value)


@saved("function", "label source")
@dataclass(frozen=True, eq=False)
class Function(Density):
    """A function from rows, (obs, feature), to their log densities."""

    source: Any  # Supplied.

    def __post_init__(self) -> None:
        object.__setattr__(self, "source", _as_source(self.source, self.label))

    @property
    def n_features(self) -> None:
        return None

    def log_density(self, rows: Floats) -> Floats:
        return self.source(np.array(rows))  # A copy, in case the function writes to it.

    def simulate(self, count: int, rng: np.random.Generator) -> Floats:
        raise _no_random_rows(self)

    def typicality(self, rows: Floats, log_density: Floats) -> Floats:
        return np.full(len(rows), np.nan)

    def describe(self) -> str:
        return str(self.source)


def as_density(label: Any, given: Any) -> Density:
    if isinstance(given, Density):
        return given
    if (elliptical := _as_elliptical(label, given)) is not None:
        return elliptical
    if kind_of(given) in _OF_MATRICES:
        raise TypeError(
            f"The distribution of class {label!r}, {kind_of(given)}, is of matrices, but a case is a row. Give a "
            "function that reshapes each row and returns the log densities."
        )
    if hasattr(given, "logpdf") or hasattr(given, "logpmf"):
        if callable(given) and getattr(given, "numargs", not hasattr(given, "resample")):
            raise TypeError(f"Give the distribution of class {label!r} its parameters, as in gamma(2).")
        return Distribution(label, Recipe.of(given) or given)
    if callable(given):
        return Function(label, given)
    raise TypeError(
        f"The density of class {label!r} must be a SciPy distribution with a log density, such as "
        f"scipy.stats.norm(0, 1), or a function that gives the log densities of rows, but is {given!r}."
    )


def guess_width(density: Density) -> int | None:
    """The number of columns that a function reads, found by trying it. None if it takes any number."""
    results = {}
    for width in range(1, _WIDEST_PROBE + 1):
        if (values := probe(density, width)) is not None:
            results[width] = values
    if not results:
        return None
    if _WIDEST_PROBE not in results:
        return max(results)  # Narrower rows may have worked only by broadcasting.
    least = min(results)
    return least if np.array_equal(results[least], results[_WIDEST_PROBE], equal_nan=True) else None


def probe(density: Density, width: int) -> Floats | None:
    """Log densities at a few fixed rows, or None if the density does not take rows this wide."""
    rows = np.array([0.0, 0.3, 1.0, 2.0, 50.0])[:, None] * np.arange(1, width + 1)
    with warnings.catch_warnings(action="ignore"), suppress(Exception):  # A function may fail in any way.
        return np.asarray(density.log_density(rows), np.float64).reshape(len(rows))
    return None


def _as_elliptical(label: Any, given: Any) -> Elliptical | None:
    kind, recipe = type(given).__name__, Recipe.of(given)
    if kind == "multivariate_normal_frozen":
        mean, shape, df = given.mean, given.cov, np.inf
    elif kind == "multivariate_t_frozen":
        mean, shape, df = given.loc, given.shape, given.df
    elif recipe is not None and recipe.name in ("norm", "Normal"):
        variance = given.var() if recipe.name == "norm" else given.variance()
        mean, shape, df = given.mean(), np.diag(np.ravel(variance)), np.inf
    else:
        return None
    if not (np.isfinite(mean).all() and np.isfinite(shape).all()):
        raise ValueError(f"The distribution of class {label!r} has invalid parameters, such as a scale of 0.")
    elliptical = Elliptical(label, np.array(mean, np.float64).ravel(), np.array(shape, np.float64), float(df))
    try:
        steps = np.linalg.cholesky(shape).T
    except np.linalg.LinAlgError:
        return None  # SciPy evaluates a singular one on its subspace.
    if kind.startswith("multivariate"):  # It may count a nearly singular one as singular, or hold a better factor.
        rows = elliptical.mean + np.vstack([np.zeros(len(steps)), steps])
        if not np.allclose(elliptical.log_density(rows), given.logpdf(rows), rtol=0, atol=1e-5):
            return None
    return elliptical


def _as_source(source: Any, label: Any) -> Recipe | Supplied:
    """Named after its class, since several functions may share a name, as lambdas do."""
    return source if isinstance(source, Recipe | Supplied) else Supplied(source, str(label))


def _no_random_rows(density: Density) -> NotImplementedError:
    return NotImplementedError(
        f"This needs random rows from class {density.label!r}, but its density, {density.describe()}, gives "
        "only log densities. Give a SciPy distribution instead, or any object with logpdf and rvs methods."
    )
