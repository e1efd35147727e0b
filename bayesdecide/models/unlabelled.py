"""An unlabelled row may be of a class that training lacks, and would then drag a known class towards it."""

from dataclasses import replace

import numpy as np

from ..components.build import MAX_SAMPLED_FEATURES
from ..core.borrowing import fit_family
from ..core.sampling import Sampling
from ..families.standard import Gaussian
from ..inputs.rows import Rows
from ..inputs.sample import Sample
from ..kernels.threads import map_chunks

_LEAST_TYPICALITY, _STATES = 1e-3, 8


def without_strangers(sample: Sample) -> Sample:
    """With no weight on each unlabelled row that two plain models of the labelled ones find like no class."""
    if (doubtful := sample.doubtful) is None:
        return sample
    labelled, strange = replace(sample.distinct, doubtful=None), doubtful.candidates.all(axis=1)
    for covariance in ("diag", "tied") if len(sample.columns) <= MAX_SAMPLED_FEATURES else ("diag",):
        if strange.any():
            strange[strange] = _typicality(Gaussian(covariance), labelled, doubtful.rows[strange]) < _LEAST_TYPICALITY
    if not strange.any():
        return sample
    return replace(sample, doubtful=replace(doubtful, weights=doubtful.worth * ~strange))


def _typicality(family: Gaussian, sample: Sample, rows: Rows) -> np.ndarray:
    """In the class that each row is most like."""
    fit = fit_family(family, sample, Sampling(states=_STATES, quiet=True))
    return np.concatenate(map_chunks(lambda at: fit.score(rows[at]).typicality.max(axis=1), len(rows), fit.width))
