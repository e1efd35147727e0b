"""The class shares of an unlabelled sample."""

from dataclasses import dataclass, replace
from functools import cached_property, singledispatch
from numbers import Real
from typing import Any

import numpy as np
import xarray as xr

from ... import decision
from ...arrays import Bools, Floats, Ints
from ...classifier import BayesClassifier
from ...core.class_prior import ClassPrior, Dirichlet
from ...core.sampling import Stream
from ...core.traces import as_tree
from ...inputs.names import listing, warn
from ...inputs.rows import Rows
from ...inputs.sample import Sample
from ...inputs.tables import in_memory, row_index
from ...kernels.threads import parallel_map
from ...models.merged import MergedModel
from ...models.model import Model
from ...models.predictions import Predictions
from .. import held_out
from .bins import Bins
from .calibration import Calibration
from .chain import SharePrior, case_probabilities
from .gaps import Gaps, matching_gaps, simulated_sample
from .trusting import Trusting
from .unknown import LIMITS, Strangers, Usual, bands_of

METHODS = ("auto", "held_out", "calibrated", "model")
# With more classes, held-out rows are too few to fill a table of which is taken for which.
_MOST_BINNED = 8
# An unknown share is worth checking against held-out rows from the first of these, and a warning from the second.
_SUSPECTED, _MATERIAL_UNKNOWN = 0.005, 0.02
_SURE = 0.8


def prevalence(
    clf: BayesClassifier, X: Any, *, prior: Any = None, method: str = "auto", train: Any = None
) -> xr.DataTree:
    """The posterior of the shares π behind unlabelled rows: p(π | X) ∝ Dirichlet(π) Π_i Σ_k π_k p(x_i | k).

    `posterior["unknown_share"]` is the share of rows unlike every class, and `posterior["prevalence"]` is π among
    the rest, over (chain, draw, label). `predictions` holds each row's chance of being `unknown`, and its
    `probability` of each class if it is not. Only the shares may differ from training: each class must look as it did.

    Parameters
    ----------
    prior
        The Dirichlet's counts: one for all classes, or one for each. A zero rules a class out. None learns one
        count for all from X, so that a few classes may hold every row, or all may hold a like number.
    method
        "held_out" reduces a row to a bin of its probabilities, and draws each class's bin shares from their
        posterior given the out-of-fold predictions, so it holds even if the model is wrong. "calibrated" corrects
        the model's likelihood by those predictions, which suits many classes. "model" takes p(x | k, θ) at each
        posterior draw. "auto" is one of the first two wherever there are labelled rows.
    train
        Labelled rows `(X, y)`: a test set, or the training rows if `clf` does not hold them.
    """
    if method not in METHODS:
        raise ValueError(f"method must be one of {METHODS}, but is {method!r}.")
    whole, X = held_out.model_of(clf), in_memory(X)
    given = held_out.labelled_rows(whole, *((None, None) if train is None else train))
    if (sample := whole.fine_sample(given)) is None and given is not None:
        raise ValueError(f"train needs the labels that were merged, {listing(whole.finest.classes)}.")
    model, prior = whole.finest, _share_prior(whole, prior)
    predictions = None if method == "model" else held_out.out_of_sample(model, sample)
    if predictions is None and method in ("held_out", "calibrated"):
        raise ValueError(f"method={method!r} needs labelled rows, and this classifier holds none. Give train=(X, y).")
    if predictions is None and method == "auto" and not model.is_known:
        warn(
            "This classifier holds no training rows, so the intervals assume that its model is true, and on "
            "real tables are often too narrow. Give train=(X, y), or method='model' to accept that."
        )

    survey = _Survey(model, model.schema.read(X), prior, method, sample, predictions)
    draws, strangers = survey.draws(), survey.strangers
    if np.quantile(strangers.share, 1 - _SURE) > _MATERIAL_UNKNOWN:
        warn(
            f"About {strangers.share.mean():.0%} of the rows are unlike every known class: they are of a class that "
            "training lacked, or were measured differently. prevalence is the shares among the rest, and may still "
            "count such rows where they resemble a known class."
        )
    probability = case_probabilities(survey.likelihood, np.concatenate(draws))
    if whole.merger is not None:
        draws, probability = map(whole.merger.grouping.sum, (draws, probability))
    posterior = {
        "prevalence": (("chain", "draw", "label"), draws),
        "unknown_share": (("chain", "draw"), strangers.share.reshape(draws.shape[:2])),
    }
    cases = {"probability": (("obs", "label"), probability), "unknown": ("obs", strangers.chance[survey.bands])}
    groups = {
        "posterior": xr.Dataset(posterior, attrs={"method": survey.method}),
        "predictions": xr.Dataset(cases, {"obs": row_index(X).to_flat_index().rename("obs")}),
    }
    return as_tree(groups, whole.classes)


@dataclass(frozen=True, eq=False)
class _Survey:
    """New rows, with what is known of the classes before any were merged."""

    model: Model
    rows: Rows
    prior: SharePrior
    asked: str
    sample: Sample | None
    predictions: Predictions | None

    def draws(self) -> Floats:
        """Over (chain, draw, label)."""
        sampling, source = self.model.fit.sampling, self._source()

        def run(chain: int) -> Floats:
            return source.draws(chain, sampling.draws, sampling.rng(Stream.PREVALENCE, chain))

        serial = self.method == "model" and self.model.family.uses_pymc
        draws = np.array(parallel_map(run, range(sampling.chains), serial)) / self.strangers.kept
        return draws / draws.sum(axis=2, keepdims=True)

    @cached_property
    def method(self) -> str:
        if self.predictions is None or self.asked == "calibrated":
            return "model" if self.predictions is None else self.asked
        if self.asked == "auto" and self.prior.allowed.sum() > _MOST_BINNED:
            return "calibrated"
        if self.sample is not None or self._gaps.held_out is None:
            return "held_out"
        if self.asked == "held_out":
            raise ValueError(
                "X has more missing cells than the training rows had. Give train=(X, y) to allow for that."
            )
        return "calibrated"

    @cached_property
    def likelihood(self) -> Floats:
        """Over (obs, label), up to a factor in each row."""
        possible = np.where(self.prior.allowed, self._judged[0], -np.inf)
        return decision.probabilities(np.where(np.isneginf(possible).all(axis=1)[:, None], 0.0, possible))

    @cached_property
    def bands(self) -> Ints:
        density, typicality = self._judged
        return bands_of(typicality, density, self.prior.allowed)

    @cached_property
    def strangers(self) -> Strangers:
        if self._is_confirmed:
            known = self._held_out()
            return self._strangers(Usual.measured(self._held_out_bands, known.labels, known.units, self._rough))
        return self._as_promised

    @cached_property
    def _as_promised(self) -> Strangers:
        return self._strangers(Usual.promised(self.model.census.worth, self.model.is_known))

    @property
    def _is_confirmed(self) -> bool:
        """Typicality is taken at its word unless that shows strangers. Then held-out rows, if any, must confirm it."""
        can = self.predictions is not None and self.sample is not None and not np.isnan(self._judged[1]).any()
        return can and self._as_promised.most > _SUSPECTED

    @cached_property
    def _held_out_bands(self) -> Ints:
        allowed = ClassPrior("stated", self.prior.weights)
        return np.sum([~self._held_out(least).strangers(allowed) for least in LIMITS.tolist()], axis=0)

    def _strangers(self, usual: Usual) -> Strangers:
        sampling = self.model.fit.sampling
        return Strangers.among(self.bands[self._measured], usual, sampling.total, sampling.rng(Stream.PREVALENCE, 0, 1))

    def _source(self) -> Bins | Calibration | Trusting:
        counted = self._measured & (self.bands >= self.strangers.first_kept)
        if self.method == "model":
            return Trusting(self.model, self.rows[counted], self.prior)
        density, shown = self._judged[0], self._gaps.new
        if shown is not None:
            density = self.model.log_density(self.rows.showing(shown))
        kind = Bins if self.method == "held_out" else Calibration
        known = self._held_out()
        if self._is_confirmed and (like_counted := self._held_out_bands >= self.strangers.first_kept).any():
            known = known.take(like_counted)
        return kind.of(known, density[counted], self.prior, self._rough_shares(counted))

    def _held_out(self, least: float | None = None) -> Predictions:
        found = self.predictions
        if self.sample is not None and (least is not None or self._gaps.held_out is not None):
            found = held_out.out_of_sample(self.model, self.sample, self._gaps.held_out, least)
        assert found is not None
        return found

    @cached_property
    def _gaps(self) -> Gaps:
        rng = self.model.fit.sampling.rng(Stream.PREVALENCE, 0, 2)
        if self.model.census.gaps is None and self.sample is None and self.rows.measured.all():
            return Gaps()
        return matching_gaps(self.model, self.sample or simulated_sample(self.model, rng), self.rows, self._rough, rng)

    @cached_property
    def _judged(self) -> tuple[Floats, Floats]:
        return self.model.scores(self.rows)

    @cached_property
    def _measured(self) -> Bools:
        return self.rows.measured.any(axis=1)

    @cached_property
    def _rough(self) -> Floats:
        """Of the rows that are not plainly strangers."""
        return self._rough_shares(self._measured & (self.bands > 0))

    def _rough_shares(self, counted: Bools) -> Floats:
        shares = self.prior.rough_shares(self.likelihood[counted])
        if self.predictions is None:
            return shares
        return Bins.of(self.predictions, self._judged[0][counted], self.prior, shares).rough_shares


@singledispatch
def _share_prior(model: Model, prior: Any) -> SharePrior:
    if prior is None:
        return SharePrior(np.ones(len(model.classes)), learned=len(model.classes) > 2)
    counts = [prior] * len(model.classes) if isinstance(prior, Real) else prior
    stated = counts if isinstance(counts, Dirichlet) else Dirichlet(counts)
    return SharePrior(ClassPrior.resolve(stated, model.classes, model.counts).weights, learned=False)


@_share_prior.register
def _share_prior_within_groups(model: MergedModel, prior: Any) -> SharePrior:
    """A group's count is divided evenly among its classes, which leaves the groups that Dirichlet."""
    if prior is None or model.is_fine(prior):
        return _share_prior(model.inner, prior)
    of_groups, group = _share_prior.dispatch(Model)(model, prior), model.grouping.of_class
    return replace(of_groups, weights=(of_groups.weights / np.bincount(group))[group])
