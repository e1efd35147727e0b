"""A fitted family joined with a class prior: the statistics of a classifier, on encoded rows."""

import warnings
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from . import decision
from .arrays import Floats, Ints
from .families.base import BATCHES, Draws, Family, Fit, Sampling
from .families.class_prior import ClassPrior
from .families.traces import as_tree, draw_runs
from .inputs.sample import Sample
from .inputs.schema import Schema
from .kernels.decisions import normalise
from .kernels.threads import map_chunks

if TYPE_CHECKING:
    import xarray as xr

# With this mean Monte Carlo error in the largest probability, another seed would change decisions.
DISAGREEMENT = 0.05


class ChainsDisagreeWarning(UserWarning):
    """The chains of a fit give clearly different class probabilities."""


@dataclass(frozen=True, eq=False)
class Model:
    """Everything that a fitted classifier knows. Methods take rows from `schema.encode`, in any number."""

    schema: Schema
    classes: Any  # The labels, as an array.
    counts: Ints  # Training rows in each class.
    family: Family
    fit: Fit
    prior_setting: Any  # `class_prior`, as the user gave it.
    sample: Sample | None = None  # None if loaded without its data, or never trained on rows.
    # A loaded model reads its trace from the file; the argument, if any, is a position among `members`.
    stored_idata: Callable[..., "xr.DataTree | None"] | None = field(default=None, repr=False)

    @classmethod
    def train(
        cls, schema: Schema, classes: Any, family: Family, prior_setting: Any, sample: Sample, sampling: Sampling
    ) -> Self:
        ClassPrior.resolve(prior_setting, classes, sample.counts)  # Refuses a bad prior before the long part.
        fit = family.fit(sample, sampling)
        return cls(schema, classes, sample.counts, family, fit, deepcopy(prior_setting), sample)

    def refit(self, sample: Sample) -> Self:
        """The same model, trained on other rows."""
        return self.train(self.schema, self.classes, self.family, self.prior_setting, sample, self.fit.sampling)

    @cached_property
    def members(self) -> dict[str, Self]:
        """The models of a stack by name, heaviest first, each under the inferred class prior."""
        return {
            member.name: replace(
                self,
                family=member.family,
                fit=member.fit,
                prior_setting=None,
                stored_idata=self.stored_idata and partial(self.stored_idata, position),
            )
            for position, member in enumerate(self.fit.members)
        }

    def by_group(self, method: Callable[[Self, Any], Any], rows: Any, names: Any, groups: Ints) -> Any:
        """`method(model, rows)` with each row given to its own group's model. It returns arrays, or a dict of them."""
        fits = [self.fit.for_group(name) for name in names]
        if all(fit is self.fit for fit in fits):
            return method(self, rows)
        parts = [method(replace(self, fit=fit), rows[groups == code]) for code, fit in enumerate(fits)]
        back = np.argsort(np.argsort(groups, kind="stable"))
        if isinstance(parts[0], dict):
            return {name: np.concatenate([part[name] for part in parts])[back] for name in parts[0]}
        return np.concatenate(parts)[back]

    @cached_property
    def own_prior(self) -> ClassPrior:
        return ClassPrior.resolve(self.prior_setting, self.classes, self.counts)

    @property
    def is_exact(self) -> bool:
        """Whether the predictive is in closed form, with no draws behind it."""
        return len(self.fit.log_density_batches(np.empty((0, len(self.schema.columns))))) == 1

    def class_prior(self, setting: Any = None) -> ClassPrior:
        """The prior that a predicting call asks for; None is the model's own."""
        return self.own_prior if setting is None else ClassPrior.resolve(setting, self.classes, self.counts)

    def log_density(self, rows: Floats) -> Floats:
        """log E[p(x | k, θ)] over (obs, label)."""
        return np.concatenate(self._map(lambda _, chunk: self.fit.log_density(chunk), rows, self.fit.width))

    def log_probabilities(self, rows: Floats, prior: ClassPrior) -> Floats:
        density = self.log_density(rows)
        return decision.log_probabilities(_possible(density, prior) + prior.log_mean)

    def probabilities(self, rows: Floats, prior: ClassPrior) -> Floats:
        out = np.empty((len(rows), len(self.classes)))
        self._map(lambda at, chunk: _normalise(self.fit.log_density(chunk), prior, out[at]), rows, self.fit.width)
        return out

    def decide(self, rows: Floats, prior: ClassPrior, loss: Floats | None, reject_cost: float | None) -> dict[str, Any]:
        """For each row: `action`, `risk`, `most_probable`, `max_probability` and `typicality`.

        The last is the highest among the classes that the prior allows.
        """
        out = {name: np.empty(len(rows), np.int16) for name in ("action", "most_probable")} | {
            name: np.empty(len(rows)) for name in ("risk", "max_probability", "typicality")
        }
        allowed = slice(None) if prior.weights.all() else prior.weights > 0

        def fill(at: slice, chunk: Floats) -> None:
            density, typical = self.fit.log_density_and_typicality(chunk)
            probability = _normalise(density, prior, np.empty(density.shape))
            out["action"][at], out["risk"][at] = decision.choose(probability, loss, reject_cost)
            out["most_probable"][at], error = decision.choose(probability)
            np.subtract(1, error, out=out["max_probability"][at])
            np.max(typical[:, allowed], axis=1, out=out["typicality"][at])

        self._map(fill, rows, self.fit.width)
        return out

    def predictive(self, rows: Floats, prior: ClassPrior, ci_prob: float) -> dict[str, Floats]:
        """`probability`, `lower`, `upper`, `mcse`, `log_joint` and `typicality`, each over (obs, label)."""
        names = ("probability", "lower", "upper", "mcse", "log_joint", "typicality")
        out: dict[str, Floats] = {name: np.empty((len(rows), len(self.classes))) for name in names}
        count = self.fit.sampling.total
        with np.errstate(divide="ignore"):
            log_shares = np.log(self.class_prior_draws(prior)).T.copy().T[:, None]

        def summarise(at: slice, chunk: Floats) -> None:
            density, out["typicality"][at] = self.fit.log_density_and_typicality(chunk)
            _normalise(density, prior, out["probability"][at])
            out["log_joint"][at] = density + prior.log_mean
            out["mcse"][at] = self._mcse(chunk, prior)

        def bound(at: slice, chunk: Floats) -> None:
            joint = self.fit.log_density_draws(chunk, np.tile(prior.log_mean, (len(chunk), 1)), count)
            joint += log_shares
            out["lower"][at], out["upper"][at] = decision.intervals(joint, ci_prob)

        self._map(summarise, rows, self.fit.width + BATCHES * len(self.classes))
        self._map(bound, rows, self.fit.width + count * len(self.classes))
        return out

    def class_prior_draws(self, prior: ClassPrior) -> Floats:
        """π over (draw, label), to go with `fit.draws`."""
        return prior.draws(self.fit.sampling.total, self.fit.sampling.rng(2))

    def draws(self, per_chain: int | None = None, floats_per_draw: int = 0) -> Iterator[tuple[Ints, Draws]]:
        """The first draws of each chain, or all, as (positions, draws) in runs that fit in memory."""
        for index in draw_runs(self.fit.sampling, self.fit.draw_size + floats_per_draw, per_chain):
            yield index, self.fit.draws(index)

    @cached_property
    def idata(self) -> "xr.DataTree":
        """The posterior, for ArviZ."""
        if self.stored_idata is not None and (stored := self.stored_idata()) is not None:
            return stored
        groups = self.fit.trace(self.sample)
        shares = self.class_prior_draws(self.own_prior).reshape(self.fit.sampling.chains, -1, len(self.classes))
        groups["posterior"]["class_prior"] = (("chain", "draw", "label"), shares)
        return as_tree(groups, self.classes, self.sample)

    def disagreement(self) -> float:
        """The mean Monte Carlo error of the probabilities of rows like the training rows."""
        if self.fit.held_out is not None:
            return self.fit.held_out.mcse
        rng = self.fit.sampling.rng(3)
        if self.is_exact:
            return 0.0
        try:  # Simulated rows, because every chain agrees about the rows that it has learned by heart.
            rows = self.fit.simulate(rng.choice(len(self.classes), 100, p=self.own_prior.mean), rng)
        except NotImplementedError:
            if self.sample is None:
                return 0.0
            rows = self.sample.rows[rng.integers(len(self.sample), size=100)]
        errors = self._map(lambda _, chunk: self._mcse(chunk, self.own_prior), rows, self.fit.width)
        return float(np.concatenate(errors).max(axis=1).mean())

    def warn_if_chains_disagree(self) -> None:
        if (error := self.disagreement()) > DISAGREEMENT:
            message = (
                f"The chains disagree about the predictions: a class probability has a Monte Carlo error of "
                f"{error:.2f} on average. Raise `chains` and `draws`, or choose a simpler family."
            )
            warnings.warn(message, ChainsDisagreeWarning, stacklevel=3)

    def describe(self) -> list[str]:
        """The model, each column's treatment and the class prior, in plain sentences."""
        columns: dict[str, list[str]] = {}
        for column, treatment in zip(self.schema.columns, self.fit.treatments(), strict=True):
            columns.setdefault(treatment, []).append(str(column.name))
        trained = f", trained on {self.counts.sum():,} rows" if self.counts.any() else ""
        return [
            f"A Bayes classifier for {len(self.classes)} classes{trained}.",
            *self.fit.describe(),
            *(f"{treatment[0].upper()}{treatment[1:]}: {_listing(names)}." for treatment, names in columns.items()),
            self.own_prior.describe(self.classes),
        ]

    def _mcse(self, chunk: Floats, prior: ClassPrior) -> Floats:
        """Between batches or, where that is larger, between whole chains: a stuck chain agrees with itself."""
        joint, chains = self.fit.log_density_batches(chunk) + prior.log_mean, self.fit.sampling.chains
        return np.maximum(decision.mcse(joint), decision.mcse(joint, chains))

    def _map[Result](self, function: Callable[[slice, Floats], Result], rows: Floats, width: int) -> list[Result]:
        def checked(at: slice) -> Result:
            self.schema.refuse_infinite(rows[at], at.start)
            return function(at, rows[at])

        return map_chunks(checked, len(rows), width + rows.shape[1], small=True)


def _normalise(log_density: Floats, prior: ClassPrior, out: Floats) -> Floats:
    normalise(np.require(log_density.T, np.float64, ["C", "W"]), prior.log_mean, out)
    return out


def _possible(log_density: Floats, prior: ClassPrior) -> Floats:
    """A row that no allowed class could produce says nothing about its class."""
    return np.where(np.isneginf(log_density + prior.log_mean).all(axis=1, keepdims=True), 0.0, log_density)


def _listing(names: list[str], most: int = 40) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
