"""From settings and a sample to the right kind of model."""

from typing import Any

from ..core.class_prior import ClassPrior
from ..core.family import Family, Settings
from ..core.sampling import Sampling
from ..inputs.sample import Sample
from ..inputs.schema import Schema
from ..stacking.default import default_stack
from ..stacking.stack import as_stack
from .model import Model
from .single import SingleModel
from .stacked import StackedModel
from .unlabelled import without_strangers


def train(
    schema: Schema, classes: Any, family: Settings | None, prior_setting: Any, sample: Sample, sampling: Sampling
) -> Model:
    """With no family, the default stack for the sample."""
    ClassPrior.resolve(prior_setting, classes, sample.counts)  # Refuses a bad prior before the long part.
    sample = without_strangers(sample)
    family = default_stack(sample.distinct) if family is None else family
    if isinstance(family, Family) and as_stack(family) is None:
        return SingleModel.train(schema, classes, family, prior_setting, sample, sampling)
    return StackedModel.train(schema, classes, family, prior_setting, sample, sampling)
