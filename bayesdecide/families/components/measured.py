"""What the dense and the diagonal blocks of measurements share."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...arrays import Bools, Floats
from ...inputs.sample import Sample
from ...kernels.gibbs.hyper import DF, DF_PRIOR, MEAN_STRENGTH, MEAN_STRENGTH_PRIOR, POOLING, POOLING_PRIOR
from ...kernels.tiles import Frame
from .block import Block, Variables, by_class, class_mean

_HYPER_NAMES = {MEAN_STRENGTH: "mean_strength", DF: "nu", POOLING: "pooling"}


@dataclass(frozen=True, eq=False)
class Measured(Block):
    """Measurements, modelled in the units (x − centre) / scale. Their draws have `mu` and `hyper`."""

    covariance: str
    centre: Floats
    scale: Floats
    prior_mean: Floats  # (label, feature)
    prior_psi: Floats
    cov_strength: float
    hyper: Floats  # The mean strength, degrees of freedom and pooling; NaN where learned.

    @property
    def frame(self) -> Frame:
        return Frame(self.columns, self.centre, self.scale)

    @property
    def learn(self) -> Bools:
        return np.isnan(self.hyper)

    @property
    def gaussian(self) -> bool:
        return bool(self.hyper[DF] == np.inf)

    @abstractmethod
    def covariances(self, draws: Any) -> Floats:
        """Standardised, over (draw, component, feature, feature)."""

    @abstractmethod
    def variances(self, draws: Any) -> Floats:
        """Standardised, over (draw, component, feature)."""

    def standardise(self, sample: Sample) -> Floats:
        return np.ascontiguousarray((sample.rows[:, self.columns] - self.centre) / self.scale)

    def starting_hyper(self, rng: np.random.Generator) -> Floats:
        return np.where(self.learn, np.array([0.5, 8.0, POOLING_PRIOR[0]]) * rng.uniform(0.5, 2, 3), self.hyper)

    def prior_hyper(self, count: int, rng: np.random.Generator) -> Floats:
        drawn = [
            rng.gamma(MEAN_STRENGTH_PRIOR[0], 1 / MEAN_STRENGTH_PRIOR[1], count),
            1 + rng.gamma(DF_PRIOR[0], 1 / DF_PRIOR[1], count),
            rng.lognormal(np.log(POOLING_PRIOR[0]), POOLING_PRIOR[1], count),
        ]
        return np.where(self.learn, np.stack(drawn, axis=1), self.hyper)

    def hyper_log_prior(self, hyper: Floats) -> dict[str, Floats]:
        strength, df, pooling = np.where(self.learn, hyper, 2.0).T
        densities = {
            MEAN_STRENGTH: (MEAN_STRENGTH_PRIOR[0] - 1) * np.log(strength) - MEAN_STRENGTH_PRIOR[1] * strength,
            DF: (DF_PRIOR[0] - 1) * np.log(df - 1) - DF_PRIOR[1] * df,
            POOLING: -np.log(pooling) - (np.log(pooling / POOLING_PRIOR[0]) / POOLING_PRIOR[1]) ** 2 / 2,
        }
        return {_HYPER_NAMES[at]: value for at, value in densities.items() if self.learn[at]}

    def hyper_graph(self) -> list[Any]:
        """The three hyperparameters, as PyMC variables or as numbers."""
        import pymc as pm

        priors = {
            MEAN_STRENGTH: lambda name: pm.Gamma(name, *MEAN_STRENGTH_PRIOR),
            DF: lambda name: pm.Deterministic(name, 1 + pm.Gamma("nu_less_one", *DF_PRIOR)),
            POOLING: lambda name: pm.LogNormal(name, np.log(POOLING_PRIOR[0]), POOLING_PRIOR[1]),
        }
        return [priors[at](name) if self.learn[at] else self.hyper[at] for at, name in _HYPER_NAMES.items()]

    def read_hyper(self, posterior: Any, count: int) -> Floats:
        values = [posterior(name) if self.learn[at] else self.hyper[at] for at, name in _HYPER_NAMES.items()]
        return np.stack([np.broadcast_to(value, count) for value in values], axis=1)

    @property
    def component_dims(self) -> tuple[str, ...]:
        return ("label",) if self.per_class == 1 else ("label", "component")

    def variables(self, draws: Any, weights: Floats, most: int) -> Variables:
        """A mixture's `mu` and `cov` are those of the whole class. A Student-t has `scale` in place of `cov`."""
        d, mu = len(self.columns), class_mean(draws.mu, weights)
        gaps = by_class(draws.mu, weights) - mu[:, :, None] if self.per_class > 1 else None
        out: Variables = {"mu": (("label", "feature"), self.centre + self.scale * mu)}
        if self.n_classes * d * d <= most:
            cov = class_mean(self.covariances(draws), weights)
            cov = cov if gaps is None else cov + (weights[..., None] * gaps).mT @ gaps
            dims = ("label", "feature", "feature_2")
            out["cov" if self.gaussian else "scale"] = (dims, cov * np.outer(self.scale, self.scale))
        else:
            variance = class_mean(self.variances(draws), weights)
            variance = variance if gaps is None else variance + (weights[..., None] * gaps**2).sum(axis=2)
            out["sd"] = (("label", "feature"), np.sqrt(variance) * self.scale)
        return out | {name: ((), draws.hyper[:, at]) for at, name in _HYPER_NAMES.items() if self.learn[at]}

    def coords(self) -> dict[str, list[str]]:
        return {"feature": list(self.names), "feature_2": list(self.names)}

    def gaussians(self, draws: Any) -> tuple[Floats, Floats] | None:
        return (draws.mu, self.covariances(draws)) if self.gaussian and self.per_class == 1 else None

    def describe(self) -> tuple[str, str]:
        strength, df, pooling = self.hyper
        tails = "inferred" if self.learn[DF] else f"{df:g}"
        density = "Gaussian" if self.gaussian else f"Student-t ({tails} degrees of freedom)"
        mean = "a learned number of" if self.learn[MEAN_STRENGTH] else f"{strength:.2g}"
        prior = f"The prior on means is worth {mean} rows, and that on covariances {self.cov_strength:.2g}"
        if self.covariance == "pooled":
            amount = "by a learned amount" if self.learn[POOLING] else f"with the weight of {pooling:g} rows"
            prior += f"; each covariance is drawn towards a shared one {amount}"
        return f"measurements, {density} with {self.covariance} covariance", f"{prior}."
