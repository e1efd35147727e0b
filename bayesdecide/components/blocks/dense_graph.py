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
    factor = pt.broadcast_to(_inverse(root), (*shape, d, d))
    prior_mean = block.prior_mean.repeat(block.per_class, axis=0).reshape(*shape, d)
    mu = pm.MvNormal("standard_mu", prior_mean, chol=factor / pt.sqrt(strength), dims=(*dims, "feature"))
    user_factor = block.scale[:, None] * factor
    user_mu, standard = block.show_moments(mu, _outer(user_factor), weights), block.standardise(rows)

    def observe(labels: Ints) -> None:
        for k in np.unique(labels):
            name, values = f"x_{k}", rows.values[labels == k][:, block.columns]
            if block.gaussian:
                pm.MvNormal(name, user_mu[k], chol=user_factor[k], observed=values)
            else:
                pm.MvStudentT(name, nu=df, mu=user_mu[k], chol=user_factor[k], observed=values)

    def log_density(at: Ints, labels: Ints) -> Any:
        x = _with_latent_cells(standard)
        roots = pt.broadcast_to(root, (*shape, d, d)).reshape((block.n_classes, block.per_class, d, d))
        offsets = (roots * mu.reshape((block.n_classes, block.per_class, 1, d))).sum(axis=-1)
        squares = []
        for k in np.unique(labels):
            white = x[at[labels == k]] @ roots[k].reshape((-1, d)).T
            squares.append(((white.reshape((-1, block.per_class, d)) - offsets[k]) ** 2).sum(axis=-1))
        square = pt.concatenate(squares)[np.argsort(np.argsort(labels, kind="stable"))]
        log_det = pt.log(pt.diagonal(roots, axis1=-2, axis2=-1)).sum(axis=-1) - np.log(block.scale).sum()
        if block.gaussian:
            return log_det[labels] - (square + d * np.log(2 * np.pi)) / 2
        constant = pt.gammaln((df + d) / 2) - pt.gammaln(df / 2) - d / 2 * pt.log(df * np.pi)
        return log_det[labels] + constant - (df + d) / 2 * pt.log1p(square / df)

    return Graph(log_density, None if np.isnan(standard.values).any() else observe)


def _with_latent_cells(rows: Rows) -> Any:
    """The rows as a tensor, with a variable that is flat within its bounds in place of each hole."""
    import pymc as pm
    import pytensor.tensor as pt

    x, (lower, upper) = pt.as_tensor(np.nan_to_num(rows.values)), rows.limits
    above, below = np.isfinite(lower), np.isfinite(upper)
    if (cells := ~rows.measured).any():
        x = x[cells.nonzero()].set(pm.Flat("standard_missing", shape=int(cells.sum())))
    if (cells := above != below).any():
        limit, side = np.where(above, lower, upper)[cells], np.where(above, 1.0, -1.0)[cells]
        x = x[cells.nonzero()].set(limit + side * pm.HalfFlat("standard_beyond_limit", shape=len(limit)))
    if (cells := above & below).any():
        x = x[cells.nonzero()].set(pm.Uniform("standard_within_limits", lower[cells], upper[cells]))
    return x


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
