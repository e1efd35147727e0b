"""The class probabilities π: inferred from the labels, fixed, or the user's own Dirichlet."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from ..arrays import Floats, Ints
from ..inputs.labels import per_class
from ..records import saved


@saved("dirichlet", "counts")
@dataclass(frozen=True)
class Dirichlet:
    """An uncertain class prior, such as the counts from a survey. The training labels do not update it.

    `counts` is keyed by label, or is a sequence in the order of `classes_`. A zero rules a class out.
    """

    counts: Any


@dataclass(frozen=True, eq=False)
class ClassPrior:
    """The posterior of π: a point, or a Dirichlet whose parameters are `weights`."""

    source: Literal["inferred", "fixed", "stated"]
    weights: Floats

    @classmethod
    def resolve(cls, setting: Any, classes: Any, counts: Floats | Ints) -> Self:
        """From a user's `class_prior`, and the number of independent training labels of each class."""
        if setting is None:
            return cls("inferred", counts + 1.0)
        if isinstance(setting, str):
            if setting != "uniform":
                raise ValueError(
                    f"class_prior {setting!r} is unknown. Give None, 'uniform', probabilities or a Dirichlet."
                )
            return cls("fixed", np.ones(len(classes)))
        stated = isinstance(setting, Dirichlet)
        weights = per_class(setting.counts if stated else setting, classes, "class_prior")
        if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any()):
            raise ValueError(f"class_prior must be finite, not negative and not all zero, but is {weights}.")
        if not stated and abs(weights.sum() - 1) > 1e-6:
            raise ValueError(
                f"class_prior must sum to 1, but sums to {weights.sum():.8g}. Divide it by its sum or, "
                "if these are counts, give Dirichlet(counts)."
            )
        return cls("stated" if stated else "fixed", weights)

    @cached_property
    def mean(self) -> Floats:
        return self.weights / self.weights.sum()

    @cached_property
    def log_mean(self) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.mean)

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        """(draw, label)."""
        if self.source == "fixed":
            return np.tile(self.mean, (count, 1))
        out = np.zeros((count, len(self.weights)))
        out[:, self.weights > 0] = rng.dirichlet(self.weights[self.weights > 0], count)
        return out

    def before_labels(self) -> "ClassPrior":
        """The prior that the training labels updated, if they did."""
        return ClassPrior("stated", np.ones(len(self.weights))) if self.source == "inferred" else self

    def add_to_pymc(self, labels: Ints) -> None:
        """Add `class_prior` to the PyMC model in context."""
        import pymc as pm
        import pytensor.tensor as pt

        possible = self.weights > 0
        if self.source == "fixed" or possible.sum() == 1:
            pm.Deterministic("class_prior", pt.as_tensor(self.mean), dims="label")
        elif possible.all():
            shares = pm.Dirichlet("class_prior", self.before_labels().weights, dims="label")
            counted = np.bincount(labels, minlength=len(self.weights))
            if self.source == "inferred" and np.array_equal(self.weights - 1, counted):
                pm.Categorical("y", shares, observed=labels, dims="obs")
            elif self.source == "inferred":  # Labels that come in groups are worth less than their number.
                pm.Potential("y", pt.log(shares) @ (self.weights - 1))
        else:
            shares = pm.Dirichlet("possible_class_prior", self.weights[possible])
            pm.Deterministic("class_prior", pt.zeros(len(possible))[possible].set(shares), dims="label")

    def describe(self, classes: Any) -> str:
        shares = ", ".join(f"P({label}) = {share:.3g}" for label, share in zip(classes, self.mean, strict=True))
        source = {
            "inferred": "inferred from the training counts",
            "fixed": "fixed by the user",
            "stated": f"the user's Dirichlet, worth {self.weights.sum():g} cases",
        }[self.source]
        return f"Class prior, {source}: {shares}."
