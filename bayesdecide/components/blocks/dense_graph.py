"""The dense block as PyMC variables."""

from typing import Any

import numpy as np

from ...arrays import Floats, Ints
from ...inputs.rows import Rows
from .block import Graph
from .measured import Measured


def dense_graph(block: Measured[Any, Any], rows: Rows, weights: Any, whitener: Floats, nu: float) -> Graph:
    """NUTS works on the `standard_` variables; `mu` and `cov` are in the user's units."""
    import pymc as pm
    import pytensor.tensor as pt

    d, dims = len(block.columns), block.component_dims
    shape = (block.n_classes, block.per_class)[: len(dims)]
    strength, df, pooling = block.hyper_graph()
    if block.covariance == "pooled":
        shared_root, nu = _wishart_root("shared", whitener, nu, (), ()), d + 1 + pooling
        pm.Deterministic("standard_shared_cov", _outer(_inverse(shared_root)), dims=("feature", "feature_2"))
        whitener = shared_root / pt.sqrt(nu)
    group_dims, group_shape = ((), ()) if block.covariance == "tied" else (dims, shape)
    root = _wishart_root("precision", whitener, nu, group_dims, group_shape)
    root = pm.Deterministic("standard_root", root, dims=(*group_dims, "feature", "feature_2"))
    factor = _inverse(root)
    prior_mean = block.prior_mean.repeat(block.per_class, axis=0).reshape(*shape, d)
    mu = pm.MvNormal("standard_mu", prior_mean, chol=factor / pt.sqrt(strength), dims=(*dims, "feature"))
    user_factor = block.scale[:, None] * factor
    user_mu = block.show_moments(mu, pt.broadcast_to(_outer(user_factor), (*shape, d, d)), weights)
    standard = block.standardise(rows)

    def observe(labels: Ints) -> None:
        for k in np.unique(labels):
            name, values = f"x_{k}", rows.values[labels == k][:, block.columns]
            chol = user_factor if block.covariance == "tied" else user_factor[k]
            if block.gaussian:
                pm.MvNormal(name, user_mu[k], chol=chol, observed=values)
            else:
                pm.MvStudentT(name, nu=df, mu=user_mu[k], chol=chol, observed=values)

    def log_density(at: Ints, labels: Ints) -> Any:
        # With each class's rows padded to one length, the graph is no larger for many classes than for two.
        place = np.empty(len(labels), np.intp)
        for k, count in enumerate(np.bincount(labels)):
            place[labels == k] = np.arange(count)
        padded = np.zeros((block.n_classes, 1, place.max() + 1), np.intp)
        padded[labels, 0, place] = at
        each = (block.n_classes, block.per_class)
        gaps = _with_latent_cells(standard, padded) - ((user_mu - block.centre) / block.scale).reshape((*each, 1, d))
        roots = root if block.covariance == "tied" else root.reshape((*each, d, d))
        square = ((gaps @ roots.mT) ** 2).sum(axis=-1)[labels, :, place]
        log_det = pt.log(pt.diagonal(roots, axis1=-2, axis2=-1)).sum(axis=-1) - np.log(block.scale).sum()
        log_det = log_det if block.covariance == "tied" else log_det[labels]
        if block.gaussian:
            return log_det - (square + d * np.log(2 * np.pi)) / 2
        constant = pt.gammaln((df + d) / 2) - pt.gammaln(df / 2) - d / 2 * pt.log(df * np.pi)
        return log_det + constant - (df + d) / 2 * pt.log1p(square / df)

    return Graph(log_density, None if np.isnan(standard.values).any() else observe)


def _with_latent_cells(rows: Rows, at: Ints) -> Any:
    """Some rows as a tensor, with a variable that is flat within its bounds in place of each hole."""
    import pymc as pm
    import pytensor.tensor as pt

    holes, (lower, upper) = np.isnan(rows.values), rows.limits
    above, below = np.isfinite(lower), np.isfinite(upper)
    kinds = []
    if (cells := ~rows.measured).any():
        kinds.append((cells, pm.Flat("standard_missing", shape=int(cells.sum()))))
    if (cells := above != below).any():
        limit, side = np.where(above, lower, upper)[cells], np.where(above, 1.0, -1.0)[cells]
        kinds.append((cells, limit + side * pm.HalfFlat("standard_beyond_limit", shape=len(limit))))
    if (cells := above & below).any():
        share = pm.Uniform("share_of_limits", shape=int(cells.sum()))
        kinds.append((cells, lower[cells] + share * (upper[cells] - lower[cells])))
    if not kinds:
        return pt.as_tensor(rows.values[at])
    # One look-up compiles sooner than an assignment for each kind.
    position = np.zeros(holes.size, np.intp)
    position[np.concatenate([np.flatnonzero(cells) for cells, _ in kinds])] = np.arange(holes.sum())
    latent = pt.concatenate([values for _, values in kinds])[position.reshape(holes.shape)[at].ravel()]
    return np.nan_to_num(rows.values[at]) + holes[at] * latent.reshape(holes[at].shape)


def _wishart_root(name: str, whitener: Any, nu: Any, dims: tuple[str, ...], shape: tuple[int, ...]) -> Any:
    """Bartlett's decomposition, because `pm.Wishart` rounds ν down to a whole number."""
    import pymc as pm
    import pytensor.tensor as pt

    d = len(pm.modelcontext(None).coords["feature"])
    half = (nu - d + 1 + np.arange(d)) / 2
    if isinstance(nu, pt.TensorVariable):
        # A χ² that had to move in step with a learned ν would leave NUTS a narrow ridge.
        excess = pm.CustomDist(f"{name}_diagonal", half, dist=_standard_log_gamma, dims=(*dims, "feature"))
        diagonal = 2 * half * pt.exp(excess / pt.sqrt(half))
    else:
        diagonal = pm.Gamma(f"{name}_diagonal", half, 0.5, dims=(*dims, "feature"))
    bartlett = pt.sqrt(diagonal)[..., None] * np.eye(d)
    if d > 1:
        below = np.tril_indices(d, -1)
        bartlett = bartlett[..., *below].set(pm.Normal(f"{name}_below", shape=(*shape, len(below[0]))))
    return bartlett @ whitener


def _standard_log_gamma(shape: Any, size: Any) -> Any:
    """√a · log Gamma(a, a), which is near N(0, 1) whatever a is."""
    import pymc as pm

    return pm.math.sqrt(shape) * pm.math.log(pm.Gamma.dist(shape, shape, size=size))


def _inverse(root: Any) -> Any:
    import pytensor.tensor as pt

    return pt.linalg.solve_triangular(root, pt.identity_like(root[(0,) * (root.ndim - 2)]), lower=True, b_ndim=2)


def _outer(factor: Any) -> Any:
    return factor @ factor.mT
