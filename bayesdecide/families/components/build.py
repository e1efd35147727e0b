"""From a family's settings and a sample to a model with resolved priors, and on to its posterior."""

from collections.abc import Sequence

import numpy as np

from ...arrays import Bools
from ...inputs.limits import require_memory
from ...inputs.sample import Sample
from ..base import Fit, Sampling
from ..prior import Prior
from .block import Block
from .categories import Categories
from .counts import CountColumns
from .dense import Dense
from .diagonal import Diagonal
from .measured import Measured
from .nuts_fit import NutsFit
from .scales import Scales, varying
from .states_fit import StatesFit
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
) -> Fit:
    """`categories` and `counts` mark columns; the rest are measurements. A constant column is left out."""
    if not isinstance(prior, Prior | None):
        raise TypeError(f"prior must be None or a Prior(...), but is {prior!r}.")
    prior, varies, measured = prior or Prior(), varying(sample.rows), ~(categories | counts)
    blocks: list[Block] = []
    if (categories & varies).any():
        blocks.append(Categories.of(sample, np.flatnonzero(categories & varies), per_class, prior))
    if (counts & varies).any():
        blocks.append(CountColumns.of(sample, np.flatnonzero(counts & varies), per_class, prior))
    if (measured & varies).any():
        blocks.append(_measurements(sample, measured, varies, prior, covariance, df, per_class))
    template = np.zeros(len(varies))
    template[~varies] = np.fmin.reduce(sample.rows[:, ~varies])
    concentration = prior.positive("weight_concentration", concentration)
    structure = Structure(tuple(blocks), len(sample.classes), per_class if blocks else 1, concentration, template)
    return (NutsFit if sampling.sampler == "nuts" and blocks else StatesFit).sample(structure, sample, sampling)


def _measurements(
    sample: Sample, measured: Bools, varies: Bools, prior: Prior, covariance: str, df: float | None, per_class: int
) -> Measured:
    columns, n_classes = np.flatnonzero(measured & varies), len(sample.classes)
    rows = sample.rows if len(columns) == len(varies) else sample.rows[:, columns]
    dense = covariance not in ("diag", "spherical")
    if dense:
        _require_room(rows, covariance, df != np.inf or per_class > 1, n_classes * per_class)
    scales = Scales.of(rows, sample.labels, n_classes)
    stated_for, kept = [str(sample.columns[j].name) for j in np.flatnonzero(measured)], varies[measured]

    # One component a class may lie anywhere. Those of a mixture lie around their class, by a learned amount.
    mean = scales.class_centres * (per_class > 1)
    if prior.mean is not None:
        mean = np.tile((prior.by_column("mean", stated_for)[kept] - scales.centre) / scales.scale, (n_classes, 1))
    mean_strength = prior.positive("mean_strength", scales.mean_strength if per_class == 1 else np.nan)

    if not 0 <= prior.correlation < 1:
        raise ValueError(f"The prior's correlation must be from 0 to below 1, but is {prior.correlation!r}.")
    scale, spread = scales.scale, prior.positive("spread", per_class ** (-2 / max(len(columns), 2)))
    cov = spread * (scales.covariance(prior.correlation) if dense else np.ones(len(columns)))
    if prior.cov is not None:
        stated = prior.by_column("cov", stated_for, square=True)[np.ix_(kept, kept)]
        if covariance == "spherical":  # Spherical in the units that the user's variances set.
            mean, scale = mean * scale / np.sqrt(np.diag(stated)), np.sqrt(np.diag(stated))
        cov = stated / np.outer(scale, scale) if dense else np.diag(stated) / scale**2
    strength = prior.positive("cov_strength") or (scales.cov_strength(covariance != "full") if dense else 2.0)

    pooling = prior.positive("pooling", np.nan) if covariance == "pooled" else 1.0
    hyper = np.array([mean_strength, np.nan if df is None else df, pooling])
    common = (columns, _names(stated_for, kept), n_classes, per_class, covariance, scales.centre, scale)
    return (Dense if dense else Diagonal)(*common, mean, strength * cov, strength, hyper)


def _names(names: Sequence[str], kept: Bools) -> tuple[str, ...]:
    return tuple(name for name, keep in zip(names, kept, strict=True) if keep)


def _require_room(rows: np.ndarray, covariance: str, latent: bool, components: int) -> None:
    d = rows.shape[1]
    if d > MAX_SAMPLED_FEATURES and (latent or covariance == "pooled" or np.isnan(rows).any()):
        raise ValueError(
            f"A {covariance} covariance that needs sampling (for pooling, heavy tails, components or missing "
            f"cells) is limited to {MAX_SAMPLED_FEATURES} measurements, and there are {d:,}. "
            "Use covariance='diag', or fewer features."
        )
    matrices = 1 if covariance == "tied" else components
    require_memory(8 * d * d * (4 * matrices + 4), f"{matrices} covariances of {d:,} features", "use covariance='diag'")
