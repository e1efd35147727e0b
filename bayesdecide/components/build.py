"""From a family's settings and a sample to a model with resolved priors, and on to its posterior."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import Bools
from ..core.posterior import Posterior
from ..core.sampling import Sampling
from ..core.warped import WarpedPosterior
from ..inputs.limits import require_memory
from ..inputs.sample import Sample
from .blocks.block import Block
from .blocks.categories import Categories
from .blocks.counts import CountColumns
from .blocks.dense import Dense
from .blocks.diagonal import Diagonal
from .blocks.measured import Measured
from .nuts import NutsPosterior
from .ordinal import Thresholds
from .prior import Prior
from .scales import Scales, varying
from .states import StatesPosterior
from .structure import Structure

# A Gibbs sweep over dense covariances costs the cube of this.
MAX_SAMPLED_FEATURES = 400


def fit_components(
    sample: Sample,
    sampling: Sampling,
    prior: Prior | None,
    *,
    categories: Bools,
    counts: Bools,
    covariance: str = "diag",
    df: float | None = np.inf,
    per_class: int = 1,
    concentration: float = 1.0,
) -> Posterior:
    """`categories` and `counts` mark columns; the rest are measurements. A constant column is left out.

    A category with three or more ordered levels joins the measurements.
    """
    if not isinstance(prior, Prior | None):
        raise TypeError(f"prior must be None or a Prior(...), but is {prior!r}.")
    filled = sample.rows.filled
    prior, varies, stated = prior or Prior(), varying(filled), ~(categories | counts)
    ordinal = varies & np.array([column.is_ordinal for column in sample.columns], bool)
    thresholds = Thresholds.of(sample, np.flatnonzero(ordinal)) if ordinal.any() else None
    sample, categories = thresholds.sample(sample) if thresholds else sample, categories & ~ordinal
    blocks: list[Block[Any, Any]] = []
    if (categories & varies).any():
        blocks.append(Categories.of(sample, np.flatnonzero(categories & varies), per_class, prior))
    if (counts & varies).any():
        blocks.append(CountColumns.of(sample, np.flatnonzero(counts & varies), per_class, prior))
    if ((stated | ordinal) & varies).any():
        blocks.append(_measurements(sample, stated, (stated | ordinal) & varies, prior, covariance, df, per_class))
    template = np.zeros(len(varies))
    template[~varies] = np.fmin.reduce(filled[:, ~varies])
    concentration = prior.positive("weight_concentration", concentration)
    has_doubtful = sample.doubtful is not None and bool(blocks)
    structure = Structure(
        tuple(blocks), len(sample.classes), per_class if blocks else 1, concentration, template, has_doubtful
    )
    kind = NutsPosterior if sampling.sampler == "nuts" and blocks else StatesPosterior
    posterior = kind.sample(structure, sample, sampling)
    return WarpedPosterior(posterior.sampling, posterior.n_classes, posterior, thresholds) if thresholds else posterior


def _measurements(
    sample: Sample, stated: Bools, modelled: Bools, prior: Prior, covariance: str, df: float | None, per_class: int
) -> Measured[Any, Any]:
    """The user's prior is for the `stated` columns, which leave out the latent ones and include any constant."""
    columns, n_classes = np.flatnonzero(modelled), len(sample.classes)
    rows = sample.rows if modelled.all() else sample.rows.select(columns)
    dense = covariance not in ("diag", "spherical")
    if dense:
        latent = df != np.inf or per_class > 1 or sample.doubtful is not None
        _require_room(rows.values, covariance, latent, n_classes * per_class)
    scales = Scales.of(rows.filled, sample.labels, n_classes)
    names = [str(column.name) for column in sample.columns]
    stated_for, kept, own = _names(names, stated), modelled[stated], stated[modelled]

    # One component a class may lie anywhere. Those of a mixture lie around their class, by a learned amount.
    mean = scales.class_centres.copy() if per_class > 1 else np.zeros(scales.class_centres.shape)
    if prior.mean is not None:
        mean[:, own] = (prior.means(stated_for, sample.classes)[:, kept] - scales.centre[own]) / scales.scale[own]
    mean_strength = prior.positive("mean_strength", scales.mean_strength if per_class == 1 else None)

    if not 0 <= prior.correlation < 1:
        raise ValueError(f"The prior's correlation must be from 0 to below 1, but is {prior.correlation!r}.")
    if not prior.between >= 0:
        raise ValueError(f"The prior's between must be 0 or more, but is {prior.between!r}.")
    scale, spread = scales.scale, prior.positive("spread", per_class ** (-2 / max(len(columns), 2)))
    between = prior.between * scales.between
    cov = spread * (scales.covariance(prior.correlation) + np.diag(between) if dense else 1 + between)
    if prior.cov is not None:
        matrix = np.diag(spread * scale**2)
        matrix[np.ix_(own, own)] = prior.by_column("cov", stated_for, square=True)[np.ix_(kept, kept)]
        if covariance == "spherical":  # Spherical in the units that the user's variances set.
            mean, scale = mean * scale / np.sqrt(np.diag(matrix)), np.sqrt(np.diag(matrix))
        cov = matrix / np.outer(scale, scale) if dense else np.diag(matrix) / scale**2
    worth = float(sample.class_worth.sum()) / len(sample)
    strength = prior.positive("cov_strength") or (scales.cov_strength(covariance != "full", worth) if dense else 2.0)

    pooling = prior.positive("pooling") if covariance == "pooled" else 1.0
    common = (columns, _names(names, modelled), n_classes, per_class, covariance, scales.centre, scale)
    tails = None if df is None else float(df)
    return (Dense if dense else Diagonal)(*common, mean, strength * cov, strength, mean_strength, tails, pooling)


def _names(names: Sequence[str], kept: Bools) -> tuple[str, ...]:
    return tuple(name for name, keep in zip(names, kept, strict=True) if keep)


def _require_room(rows: np.ndarray, covariance: str, latent: bool, components: int) -> None:
    d = rows.shape[1]
    if d > MAX_SAMPLED_FEATURES and (latent or covariance == "pooled" or np.isnan(rows).any()):
        raise ValueError(
            f"A {covariance} covariance that needs sampling (for pooling, heavy tails, components, or cells or "
            f"labels that are not known) is limited to {MAX_SAMPLED_FEATURES} measurements, and there are {d:,}. "
            "Use covariance='diag', or fewer features."
        )
    matrices = 1 if covariance == "tied" else components
    require_memory(8 * d * d * (4 * matrices + 4), f"{matrices} covariances of {d:,} features", "use covariance='diag'")
