"""The Bayes functions of STPRtool (Franc and Hlaváč), in that toolbox's conventions.

Data are features × cases. Labels run from 1, and 0 is "don't know". A model is a dict, or any object with
the same attributes:

- a Gaussian or a mixture has `Mean` (feature, component), `Cov` (feature, feature, component) and, for
  several components, `Prior`;
- a classifier has `Pclass`, `Prior` and optionally `eps`. Each of `Pclass` is such a model, a SciPy
  distribution, or a function from rows to log densities.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from . import decision
from .analysis.error import bayes_error
from .arrays import Floats, Ints
from .classifier import BayesClassifier
from .inputs.rows import Rows


class Struct(dict[str, Any]):
    """A model whose fields are both keys and attributes."""

    __setattr__ = dict.__setitem__

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"The model has no field {name!r}.")
        return self[name]


def bayescls(X: ArrayLike, model: Any) -> tuple[Ints, Floats]:
    """Labels, 0 where 1 − max P(k | x) > `eps`, and `dfce`: prior × density, as classes × cases.

    The labels come from log densities, so they stay right where `dfce` underflows.
    """
    rows = _rows(X)
    classes = _field(model, "Pclass", None)
    if classes is None:  # One Gaussian a class, as `mlcgmm` gives.
        classes = list(map(stats.multivariate_normal, *_gaussians(model), strict=True))
    densities = {k: _density(given) for k, given in enumerate(classes, start=1)}
    clf = BayesClassifier.from_densities(densities, _prior(model, len(densities)), n_features=rows.shape[1])
    log_joint = clf.model_.log_density(Rows(rows)) + clf.model_.own_prior.log_mean
    eps = _field(model, "eps", None)
    return decision.decide(log_joint, reject_cost=eps).action + 1, np.exp(log_joint).T


def mlcgmm(X: Any, cov_type: Any = "full", y: ArrayLike | None = None) -> Struct:
    """The maximum-likelihood Gaussian, with divisor n. Given labels, one a class, with `Prior`.

    Labels come as `y`, in the place of `cov_type`, or with the data in one model that has `X` and `y`.
    """
    if not isinstance(cov_type, str):
        cov_type, y = "full" if y is None else y, cov_type
    if isinstance(X, Mapping) or hasattr(X, "X"):
        X, y = _field(X, "X"), _field(X, "y", y)
    if cov_type not in ("full", "diag", "spherical"):
        raise ValueError(f"cov_type must be 'full', 'diag' or 'spherical', but is {cov_type!r}.")
    rows = _rows(X)
    if not np.isfinite(rows).all():
        raise ValueError("X holds NaN or an infinity. BayesClassifier integrates missing cells out.")
    if y is None:
        return Struct(Mean=rows.mean(axis=0), Cov=_covariance(rows, cov_type), Prior=np.ones(1), cov_type=cov_type)
    labels = np.ravel(y)
    if len(labels) != len(rows):
        raise ValueError(f"X has {len(rows)} cases, one in each column, but there are {len(labels)} labels.")
    classes, counts = np.unique(labels, return_counts=True)
    if not np.array_equal(classes, np.arange(1, len(classes) + 1)):
        raise ValueError(f"Labels must run from 1 without gaps, but are {classes.tolist()}.")
    return Struct(
        Mean=np.stack([rows[labels == k].mean(axis=0) for k in classes], axis=-1),
        Cov=np.stack([_covariance(rows[labels == k], cov_type) for k in classes], axis=-1),
        Prior=counts / len(rows),
        cov_type=cov_type,
    )


def bayesdf(model: Any) -> Struct:
    """`A`, `B` and `C` in log P(1 | x) − log P(2 | x) = xᵀAx + Bᵀx + C, for two Gaussians."""
    means, covariances = _two_gaussians(model)
    precisions = np.linalg.inv(covariances)
    pulls = np.einsum("kij,kj->ki", precisions, means)
    constants = np.log(_prior(model, 2)) - (np.linalg.slogdet(covariances)[1] + (pulls * means).sum(axis=1)) / 2
    return Struct(A=(precisions[1] - precisions[0]) / 2, B=pulls[0] - pulls[1], C=constants[0] - constants[1])


def bayeserr(model: Any) -> tuple[float, float, float, Floats]:
    """The Bayes risk, the errors of classes 1 and 2, and class 1's region, for two 1-D Gaussians.

    The region is the ends of its intervals in a row: two numbers, or four. `Cov` holds variances.
    """
    means, variances = _two_gaussians(model)
    if means.shape[1] != 1:
        raise ValueError(f"bayeserr needs one feature, not {means.shape[1]}. bayes_error takes any number.")
    densities = dict(enumerate(map(stats.norm, means.ravel(), np.sqrt(variances.ravel()), strict=True), start=1))
    result = bayes_error(BayesClassifier.from_densities(densities, _prior(model, 2), draws=1, chains=1))
    first, second = result["class_bayes_error"].values.ravel().tolist()
    ends = np.column_stack([result["region_lower"], result["region_upper"]])
    return result["bayes_error"].item(), first, second, ends[result["region_decision"].values == 1].ravel()


def cerror(predicted: ArrayLike, true: ArrayLike, label: Any = None) -> float:
    """The share of labels that differ, rejects included. With `label`, among the cases of that class."""
    said, truth = np.ravel(predicted), np.ravel(true)
    if len(said) != len(truth):
        raise ValueError(f"There are {len(said)} predicted labels but {len(truth)} true ones.")
    wrong = (said != truth) if label is None else said[truth == label] != label
    if not len(wrong):
        raise ValueError("There are no cases" + ("." if label is None else f" of class {label!r}."))
    return float(wrong.mean())


def _field(model: Any, name: str, *default: Any) -> Any:
    fields = model if isinstance(model, Mapping) else {name: getattr(model, name)} if hasattr(model, name) else {}
    if name not in fields and not default:
        raise ValueError(f"The model has no field {name!r}.")
    return fields.get(name, *default)


def _rows(X: ArrayLike) -> Floats:
    return np.atleast_2d(np.asarray(X, np.float64)).T


def _prior(model: Any, count: int) -> Floats:
    return np.ravel(_field(model, "Prior", np.full(count, 1 / count)))


def _covariance(rows: Floats, cov_type: str) -> Floats:
    full = np.atleast_2d(np.cov(rows, rowvar=False, bias=True))
    variances = full.diagonal() if cov_type == "diag" else np.full(len(full), full.diagonal().mean())
    return full if cov_type == "full" else np.diag(variances)


def _gaussians(model: Any) -> tuple[Floats, Floats]:
    """Means (component, d) and covariances (component, d, d), from arrays that may lack axes of length 1."""
    mean, cov = (np.asarray(_field(model, name), np.float64) for name in ("Mean", "Cov"))
    d = cov.size // max(mean.size, 1)
    if not d or d * mean.size != cov.size or mean.size % d or (d > 1 and cov.shape[:2] != (d, d)):
        raise ValueError(
            "Mean must be (feature, component) and Cov (feature, feature, component), but their shapes are "
            f"{mean.shape} and {cov.shape}."
        )
    return mean.reshape(d, -1).T, cov.reshape(d, d, -1).transpose(2, 0, 1)


def _two_gaussians(model: Any) -> tuple[Floats, Floats]:
    parts = [_gaussians(part) for part in _field(model, "Pclass", [model])]
    means, covariances = map(np.concatenate, zip(*parts, strict=True))
    if len(means) != 2:
        raise ValueError(f"The model must have two Gaussians, one for each class, but has {len(means)}.")
    return means, covariances


def _density(given: Any) -> Any:
    if not isinstance(given, Mapping) and not hasattr(given, "Mean"):
        return given
    parts = list(map(stats.multivariate_normal, *_gaussians(given), strict=True))
    if len(parts) == 1:
        return parts[0]
    log_weights = np.log(_prior(given, len(parts)))
    return lambda rows: decision.log_sum_exp(np.column_stack([p.logpdf(rows) for p in parts]) + log_weights, 1)
