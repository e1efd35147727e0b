"""The settings of a model, before it has seen any rows."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from sklearn.base import BaseEstimator

from ..inputs.sample import Sample
from .posterior import Posterior
from .sampling import Sampling


class Settings(BaseEstimator):
    """A family, or a stack of them."""

    @property
    def uses_pymc(self) -> bool:
        """Whether it, or a family within it, is fitted by PyMC whatever the sampler."""
        return any(inner.uses_pymc for inner in _within(self.get_params(deep=False)))

    @property
    def holds_stack(self) -> bool:
        """Whether it is a stack, or has one within it."""
        return any(inner.holds_stack for inner in _within(self.get_params(deep=False)))


class Family(Settings, ABC):
    """A model of p(x | class, θ) for all classes at once, with its prior."""

    @abstractmethod
    def fit(self, sample: Sample, sampling: Sampling) -> Posterior:
        """The posterior given the sample. The family itself does not change."""


def _within(setting: Any) -> list[Settings]:
    if isinstance(setting, Mapping | list | tuple):
        items = setting.values() if isinstance(setting, Mapping) else setting
        return [inner for item in items for inner in _within(item)]
    return [setting] if isinstance(setting, Settings) else []
