"""Priors that a user states, in the table's own units."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from ..arrays import Floats
from ..inputs.labels import in_class_order
from ..inputs.names import locate
from ..records import saved


@saved(
    "prior",
    "mean mean_strength cov cov_strength spread correlation pooling level_concentration count_mean "
    "weight_concentration between",
)
@dataclass(repr=False, eq=False)
class Prior(BaseEstimator):
    """The prior of a parametric family. Whatever is None follows the data's scale, or is learned.

    A strength is the number of rows that a guess is worth. A value for each column is a scalar, a mapping by
    column name, or a sequence over the columns of that kind.

    Parameters
    ----------
    mean, mean_strength
        μ | Σ ~ N(mean, Σ / mean_strength). For a mean of each class's own, as from a published study, give a
        frame indexed by label, or {label: values}.
    cov, cov_strength
        Σ ~ InverseWishart(d + 1 + cov_strength, cov_strength × cov), whose mean is `cov`: a matrix, or
        variances. In a diagonal or spherical model d is 1; in a pooled one this is the prior of the shared Λ.
    spread, correlation
        Where `cov` is None it is `spread` times the variances within classes, with this share (0 to below 1)
        of the correlations within classes. `spread` is 1, or less for the components of a mixture.
    pooling
        In a pooled model, Σ ~ InverseWishart(ν, νΛ) with ν = d + 1 + pooling.
    level_concentration
        Each category's probabilities are Dirichlet with this parameter for every level.
    count_mean
        The prior mean of a count.
    weight_concentration
        A mixture's weights are Dirichlet with this parameter for every component.
    between
        The share of the variance between classes that is added to those variances within classes.
    """

    mean: Any = None
    mean_strength: float | None = None
    cov: Any = None
    cov_strength: float | None = None
    spread: float | None = None
    correlation: float = 0.0
    pooling: float | None = None
    level_concentration: float | None = None
    count_mean: Any = None
    weight_concentration: float | None = None
    between: float = 0.0

    def positive(self, name: str, default: Any = None) -> Any:
        """The stated value of a positive setting, or the default."""
        value = getattr(self, name)
        if value is not None and not (np.ndim(value) == 0 and 0 < value < np.inf):
            raise ValueError(f"The prior's {name} must be a positive number, but is {value!r}.")
        return default if value is None else float(value)

    def means(self, columns: Sequence[str], classes: Sequence[Any]) -> Floats:
        """The stated `mean` over (label, column)."""
        given: Any = dict(self.mean.iterrows()) if hasattr(self.mean, "iterrows") else self.mean
        if isinstance(given, Mapping) and _is_by_class(given, columns, classes):
            each = in_class_order(list(given.items()), classes, "The prior's mean")
        else:
            each = given if np.ndim(given) == 2 and len(given) == len(classes) else [given] * len(classes)
        return np.stack([replace(self, mean=own).by_column("mean", columns) for own in each])

    def by_column(self, name: str, columns: Sequence[str], square: bool = False) -> Floats:
        """A stated setting as a vector over the columns or, if `square`, as a matrix."""
        value = getattr(self, name)
        if hasattr(value, "columns") and set(map(str, value.columns)) >= set(columns):
            value = value.rename(index=str, columns=str).loc[columns, columns]
        elif isinstance(value, Mapping) or hasattr(value, "to_dict"):
            value = {str(key): entry for key, entry in value.items()}
            if absent := [column for column in columns if column not in value]:
                raise ValueError(f"The prior's {name} has no value for the columns {absent}.")
            value = [value[column] for column in columns]
        array, d = np.asarray(value, dtype=np.float64), len(columns)
        if array.shape not in ((), (d,), *[(d, d)] * square) or not np.isfinite(array).all():
            raise ValueError(
                f"The prior's {name} needs finite values for the {d} columns {list(columns[:8])}, "
                f"but has shape {array.shape}."
            )
        if not square:
            return np.broadcast_to(array, d).copy()
        matrix = array if array.ndim == 2 else np.diag(np.broadcast_to(array, d))
        spread = np.sqrt(np.abs(np.diag(matrix))) + 1e-300
        scaled = matrix / np.outer(spread, spread)
        if not np.allclose(scaled, scaled.T) or np.linalg.eigvalsh(scaled).min() <= 0:
            raise ValueError(f"The prior's {name} must be symmetric and positive definite.")
        return matrix


def _is_by_class(given: Mapping[Any, Any], columns: Sequence[str], classes: Sequence[Any]) -> bool:
    """Single numbers are keyed by column, unless their keys are labels and do not cover the columns."""
    if not all(np.isscalar(value) for value in given.values()):
        return True
    return not set(map(str, given)) >= set(columns) and min(locate(given, classes), default=-1) >= 0
