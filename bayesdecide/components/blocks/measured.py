"""What the dense and the diagonal blocks of measurements share."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...core.draws import Variables
from ...core.treatment import Treatment
from ...inputs.rows import Rows
from ...kernels.gibbs.hyper import (
    DF_RATE,
    DF_SHAPE,
    HYPER,
    POOLING_MEDIAN,
    POOLING_SPREAD,
    STRENGTH_RATE,
    STRENGTH_SHAPE,
    Learned,
)
from ...kernels.tiles import Frame
from .block import Block, Reader, by_class, class_mean

MEASURED_FIELDS = (
    "columns names n_classes per_class covariance centre scale "
    "prior_mean prior_psi cov_strength mean_strength df pooling"
)
# A stored mean is moved by this share of its own uncertainty, which hides a row's part in it.
_BLUR = 0.5
_LARGEST_ROUNDED = 1000.0


class Hyper(NamedTuple):
    """Something about each of the single numbers that a block's components share."""

    mean_strength: Any
    df: Any
    pooling: Any


_TRACE_NAMES = Hyper("mean_strength", "nu", "pooling")
_STARTS = Hyper(0.5, 8.0, POOLING_MEDIAN)


@dataclass(frozen=True, eq=False)
class Measured[States: tuple[Any, ...], Parameters: tuple[Any, ...]](Block[States, Parameters]):
    """Measurements, modelled in the units (x − centre) / scale. Their states have `mean`, and their draws `mu`."""

    covariance: str
    centre: Floats
    scale: Floats
    prior_mean: Floats  # (label, feature)
    prior_psi: Floats
    cov_strength: float
    mean_strength: float | None  # None wherever it is learned.
    df: float | None
    pooling: float | None

    @abstractmethod
    def covariances(self, draws: Any) -> Floats:
        """Standardised, over (draw, component, feature, feature)."""

    @abstractmethod
    def variances(self, draws: Any) -> Floats:
        """Standardised, over (draw, component, feature)."""

    @property
    def frame(self) -> Frame:
        return Frame(self.columns, self.centre, self.scale)

    @property
    def gaussian(self) -> bool:
        return self.df == np.inf

    @property
    def spread_name(self) -> str:
        return "cov" if self.gaussian else "scale"

    @property
    def learned(self) -> Learned:
        return Learned(self.mean_strength is None, self.df is None, self.pooling is None)

    def standardise(self, rows: Rows) -> Rows:
        own = rows.select(self.columns)
        values, lower, upper = (np.ascontiguousarray((x - self.centre) / self.scale) for x in (own.values, *own.limits))
        return Rows(values, lower, upper)

    def starting_values(self, rows: Rows, labels: Ints, rng: np.random.Generator) -> Floats:
        """Standardised rows with each hole near its class's mean, and within its bounds."""
        if not (holes := np.isnan(rows.values)).any():
            return rows.values
        own = (labels[:, None] == np.arange(self.n_classes)).astype(np.float64)
        means = own @ (own.T @ np.nan_to_num(rows.filled) / np.maximum(own.T @ rows.measured, 1))
        return np.where(holes, (means + rng.standard_normal(holes.shape)).clip(*rows.limits), rows.values)

    def starting_hyper(self) -> Any:
        return np.array([tuple(self._stated_or(_STARTS))], HYPER)

    def prior_hyper(self, count: int, rng: np.random.Generator) -> Hyper:
        drawn = Hyper(
            rng.gamma(STRENGTH_SHAPE, 1 / STRENGTH_RATE, count),
            1 + rng.gamma(DF_SHAPE, 1 / DF_RATE, count),
            rng.lognormal(np.log(POOLING_MEDIAN), POOLING_SPREAD, count),
        )
        return Hyper(*(np.full(count, value) for value in self._stated_or(drawn)))

    def hyper_log_prior(self, draws: Any) -> dict[str, Floats]:
        out = {}
        if self.mean_strength is None:
            strength = draws.mean_strength
            out["mean_strength"] = (STRENGTH_SHAPE - 1) * np.log(strength) - STRENGTH_RATE * strength
        if self.df is None:
            out["nu"] = (DF_SHAPE - 1) * np.log(draws.df - 1) - DF_RATE * draws.df
        if self.pooling is None:
            out["pooling"] = -np.log(draws.pooling) - (np.log(draws.pooling / POOLING_MEDIAN) / POOLING_SPREAD) ** 2 / 2
        return out

    def hyper_graph(self) -> Hyper:
        """As PyMC variables, or as numbers."""
        import pymc as pm

        return Hyper(
            self.mean_strength or pm.Gamma("mean_strength", STRENGTH_SHAPE, STRENGTH_RATE),
            self.df or pm.Deterministic("nu", 1 + pm.Gamma("nu_less_one", DF_SHAPE, DF_RATE)),
            self.pooling or pm.LogNormal("pooling", np.log(POOLING_MEDIAN), POOLING_SPREAD),
        )

    def read_hyper(self, read: Reader, count: int) -> Hyper:
        drawn = Hyper(
            *(read(name) if learned else None for name, learned in zip(_TRACE_NAMES, self.learned, strict=True))
        )
        return Hyper(*(np.full(count, value) for value in self._stated_or(drawn)))

    def show_moments(self, standard_mu: Any, spread: Any, weights: Any) -> Any:
        """Name `mu` and the covariances `spread` in a PyMC model, as `variables` does. It gives the components' mu."""
        import pymc as pm

        mu = self.show("mu", self.centre + self.scale * standard_mu, weights, "feature")
        if weights is not None:
            gaps = mu - (weights[..., None] * mu).sum(axis=1, keepdims=True)
            spread = (weights[..., None, None] * (spread + gaps[..., None] * gaps[..., None, :])).sum(axis=1)
        pm.Deterministic(self.spread_name, spread, dims=("label", "feature", "feature_2"))
        return mu

    def positions(self, chain: Any, count: int) -> Floats:
        return chain.x

    def tail_weights(self, chain: Any) -> Floats:
        return chain.tail.reshape(len(chain.tail), -1).mean(axis=1)

    def blur(self, states: Any, occupied: Bools, rng: np.random.Generator) -> Any:
        draws: Any = self.draw(states, np.arange(len(occupied)), rng)
        blurred = states._replace(mean=states.mean + _BLUR * occupied[..., None] * (draws.mu - states.mean))
        return type(states)(*(_rounded(array) if array.ndim > 2 else array for array in blurred))

    def variables(self, draws: Any, weights: Floats, most: int) -> Variables:
        """A mixture's `mu` and `cov` are those of the whole class. A Student-t has `scale` in place of `cov`."""
        d, mu = len(self.columns), class_mean(draws.mu, weights)
        gaps = by_class(draws.mu, weights) - mu[:, :, None] if self.per_class > 1 else None
        out: Variables = {"mu": (("label", "feature"), self.centre + self.scale * mu)}
        if self.n_classes * d * d <= most:
            cov = class_mean(self.covariances(draws), weights)
            cov = cov if gaps is None else cov + (weights[..., None] * gaps).mT @ gaps
            dims = ("label", "feature", "feature_2")
            out[self.spread_name] = (dims, cov * np.outer(self.scale, self.scale))
        else:
            variance = class_mean(self.variances(draws), weights)
            variance = variance if gaps is None else variance + (weights[..., None] * gaps**2).sum(axis=2)
            out["sd"] = (("label", "feature"), np.sqrt(variance) * self.scale)
        for field, name, learned in zip(Hyper._fields, _TRACE_NAMES, self.learned, strict=True):
            if learned:
                out[name] = ((), getattr(draws, field))
        return out

    def coords(self) -> dict[str, list[str]]:
        return {"feature": list(self.names), "feature_2": list(self.names)}

    def gaussians(self, draws: Any) -> tuple[Floats, Floats] | None:
        return (draws.mu, self.covariances(draws)) if self.gaussian and self.per_class == 1 else None

    def describe(self) -> tuple[Treatment, str]:
        tails = "inferred" if self.df is None else f"{self.df:g}"
        density = "Gaussian" if self.gaussian else f"Student-t ({tails} degrees of freedom)"
        mean = "a learned number of" if self.mean_strength is None else f"{self.mean_strength:.2g}"
        prior = f"The prior on means is worth {mean} rows, and that on covariances {self.cov_strength:.2g}"
        if self.covariance == "pooled":
            amount = "by a learned amount" if self.pooling is None else f"with the weight of {self.pooling:g} rows"
            prior += f"; each covariance is drawn towards a shared one {amount}"
        return Treatment("measurement", f"{density} with {self.covariance} covariance"), f"{prior}."

    def _stated_or(self, others: Hyper) -> Hyper:
        stated = (self.mean_strength, self.df, self.pooling)
        return Hyper(*(other if value is None else value for value, other in zip(stated, others, strict=True)))


def _rounded(array: Floats) -> Floats:
    """To six digits. More say nothing after the blur, and without them a file is half the size."""
    rounded = ((np.ascontiguousarray(array).view(np.int64) + 2**31) >> 32 << 32).view(np.float64)
    return np.where(np.abs(array) < _LARGEST_ROUNDED, rounded, array)
