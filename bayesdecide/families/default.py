"""The family that `BayesClassifier()` uses."""

from ..inputs.sample import Sample
from .base import Family


def default_family(sample: Sample) -> Family:
    from .standard import Gaussian

    return Gaussian()
