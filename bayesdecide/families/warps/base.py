"""A family that is fitted to another view of the rows."""

from abc import abstractmethod

from ...core.family import Family
from ...core.posterior import Posterior
from ...core.sampling import Sampling
from ...core.warped import Warp
from ...inputs.sample import Sample
from ..standard import Gaussian


class Warped(Family):
    family: Family | None

    @abstractmethod
    def warp(self, sample: Sample) -> Warp: ...

    def fit(self, sample: Sample, sampling: Sampling) -> Posterior:
        return self.warp(sample).fit(self.family or Gaussian(), sample, sampling)
