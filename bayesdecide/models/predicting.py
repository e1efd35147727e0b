"""What a model says about new rows, worked out in chunks that fit in memory."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import decision
from ..arrays import Floats
from ..core.class_prior import ClassPrior
from ..core.predictor import BATCHES, Predictor, Scores
from ..core.reach import Reach
from ..core.sampling import Stream
from ..inputs.rows import Rows
from ..inputs.schema import Schema
from ..kernels.decisions import normalise
from ..kernels.threads import map_chunks
from .strangeness import Judged, judge


@dataclass(frozen=True, eq=False, kw_only=True)
class Predicting(ABC):
    """The half of a `Model` that needs no labels. Methods take rows from `schema.read`, in any number."""

    schema: Schema
    classes: Any  # The labels, as an array.
    fit: Predictor

    @property
    @abstractmethod
    def reach(self) -> Reach | None:
        """The limits beyond which a row is a stranger to a class."""

    def class_prior_draws(self, prior: ClassPrior) -> Floats:
        """π over (draw, label), to go with the draws of θ."""
        return prior.draws(self.fit.sampling.total, self.fit.sampling.rng(Stream.CLASS_PRIOR))

    @property
    def is_exact(self) -> bool:
        """Whether the predictive is in closed form, with no draws behind it."""
        return len(self.fit.log_density_batches(Rows(np.empty((0, len(self.schema.columns)))))) == 1

    def judge(self, rows: Rows) -> Judged:
        """For one chunk of rows."""
        return judge(self.fit, self.reach, self.schema.columns, rows)

    def log_density(self, rows: Rows) -> Floats:
        """log E[p(x | k, θ)] over (obs, label)."""
        return np.concatenate(self._map(lambda _, chunk: self.fit.log_density(chunk), rows, self.fit.width))

    def typicality(self, rows: Rows) -> Floats:
        """Over (obs, label)."""
        return self.scores(rows).typicality

    def scores(self, rows: Rows) -> Scores:
        """The log density and the typicality, in one pass."""
        parts = self._map(lambda _, chunk: self.judge(chunk)[:2], rows, self.fit.width)
        return Scores(*map(np.concatenate, zip(*parts, strict=True)))

    def log_probabilities(self, rows: Rows, prior: ClassPrior) -> Floats:
        density = self.log_density(rows)
        # A row that no allowed class could produce says nothing about its class.
        impossible = np.isneginf(density + prior.log_mean).all(axis=1, keepdims=True)
        return decision.log_probabilities(np.where(impossible, 0.0, density) + prior.log_mean)

    def probabilities(self, rows: Rows, prior: ClassPrior) -> Floats:
        out = np.empty((len(rows), len(self.classes)))
        self._map(lambda at, chunk: _normalise(self.fit.log_density(chunk), prior, out[at]), rows, self.fit.width)
        return out

    def decide(
        self, rows: Rows, prior: ClassPrior, loss: Floats | None, reject_cost: float | None, least: float | None
    ) -> dict[str, Any]:
        """For each row: `action`, `risk`, `most_probable`, `max_probability`, `typicality` and `stranger`.

        The last two are about all the classes that the prior allows. `least` is as in `Judged.atypical`.
        """
        out: dict[str, Any] = {name: np.empty(len(rows)) for name in ("risk", "max_probability", "typicality")}
        out |= {name: np.empty(len(rows), np.int16) for name in ("action", "most_probable")}
        out["stranger"] = np.zeros(len(rows), bool)
        allowed = slice(None) if prior.weights.all() else prior.weights > 0

        def fill(at: slice, chunk: Rows) -> None:
            judged = self.judge(chunk)
            probability = _normalise(judged.log_density, prior, np.empty(judged.log_density.shape))
            out["action"][at], out["risk"][at] = decision.choose(probability, loss, reject_cost)
            out["most_probable"][at], error = decision.choose(probability)
            np.subtract(1, error, out=out["max_probability"][at])
            np.max(judged.typicality[:, allowed], axis=1, out=out["typicality"][at])
            if (atypical := judged.atypical(least)).any():
                out["stranger"][at] = atypical[:, allowed].all(axis=1)

        self._map(fill, rows, self.fit.width)
        return out

    def predictive(self, rows: Rows, prior: ClassPrior, ci_prob: float) -> dict[str, Floats]:
        """`probability`, `lower`, `upper`, `mcse`, `log_joint` and `typicality`, each over (obs, label)."""
        names = ("probability", "lower", "upper", "mcse", "log_joint", "typicality")
        out: dict[str, Floats] = {name: np.empty((len(rows), len(self.classes))) for name in names}
        count = self.fit.interval_draws
        with np.errstate(divide="ignore"):
            log_shares = np.asfortranarray(np.log(self.class_prior_draws(prior)[:count]))[:, None]

        def summarise(at: slice, chunk: Rows) -> None:
            density, out["typicality"][at], _ = self.judge(chunk)
            _normalise(density, prior, out["probability"][at])
            out["log_joint"][at] = density + prior.log_mean
            out["mcse"][at] = self.mcse(chunk, prior)

        def bound(at: slice, chunk: Rows) -> None:
            joint = self.fit.log_density_draws(chunk, np.tile(prior.log_mean, (len(chunk), 1)), count)
            joint += log_shares
            out["lower"][at], out["upper"][at] = decision.intervals(joint, ci_prob)

        self._map(summarise, rows, self.fit.width + BATCHES * len(self.classes))
        self._map(bound, rows, self.fit.width + count * len(self.classes))
        return out

    def mcse(self, chunk: Rows, prior: ClassPrior) -> Floats:
        """Between batches or, where that is larger, between whole chains: a stuck chain agrees with itself."""
        joint, chains = self.fit.log_density_batches(chunk) + prior.log_mean, self.fit.sampling.chains
        return np.maximum(decision.mcse(joint), decision.mcse(joint, chains))

    def _map[Result](self, function: Callable[[slice, Rows], Result], rows: Rows, width: int) -> list[Result]:
        def checked(at: slice) -> Result:
            self.schema.refuse_infinite(rows.values[at], at.start)
            return function(at, rows[at])

        return map_chunks(checked, len(rows), width + rows.width, small=True)


def _normalise(log_density: Floats, prior: ClassPrior, out: Floats) -> Floats:
    normalise(np.require(log_density.T, np.float64, ["C", "W"]), prior.log_mean, out)
    return out
