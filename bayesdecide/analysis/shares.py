"""The class shares of an unlabelled sample."""

import warnings
from collections.abc import Iterable, Iterator
from numbers import Real
from typing import Any

import numpy as np
import xarray as xr

from .. import decision
from ..arrays import Floats, Ints
from ..classifier import BayesClassifier
from ..core.class_prior import ClassPrior, Dirichlet
from ..core.sampling import Stream
from ..core.traces import as_tree
from ..inputs.rows import Rows
from ..inputs.schema import row_index
from ..kernels.shares import sample_shares
from ..kernels.threads import map_chunks, parallel_map
from ..models.model import Model
from ..models.predictions import Predictions
from . import held_out
from .rates import bootstrap_counts

METHODS = ("auto", "held_out", "model")
# Sweeps for the shares to settle at the start, and after each new draw of the likelihood.
_FIRST_BURN, _BURN = 50, 6
# A class's bin is halved if it has so many held-out rows. Finer bins covered worse and were no sharper.
_LEAST_TO_HALVE = 40
# The Dirichlet prior of a class's bin shares is worth this many rows in all.
_BIN_PRIOR = 2.0
# Log densities that the model's method evaluates, which sets how many parameter draws it uses.
_DENSITIES, _LEAST_DRAWS = 2_000_000, 25


def prevalence(
    clf: BayesClassifier, X: Any, *, prior: Any = 1.0, method: str = "auto", train: Any = None
) -> xr.DataTree:
    """The posterior of the shares π behind unlabelled rows: p(π | X) ∝ Dirichlet(π) Π_i Σ_k π_k p(x_i | k).

    `posterior["prevalence"]` is π over (chain, draw, label). `predictions["probability"]` is each row's
    P(k | x) averaged over it. Only the shares may differ from training: each class must look as it did.

    Parameters
    ----------
    prior
        The Dirichlet's counts: one for all classes, or one for each. A zero rules a class out.
    method
        "held_out" reduces a row to a bin of its probabilities, and draws each class's bin shares from their
        posterior given the out-of-fold predictions, so it holds even if the model is wrong. "model" takes
        p(x | k, θ) at each posterior draw. "auto" is the first wherever there are labelled rows.
    train
        Labelled rows `(X, y)` for "held_out": a test set, or the training rows if `clf` does not hold them.
    """
    if method not in METHODS:
        raise ValueError(f"method must be one of {METHODS}, but is {method!r}.")
    model = held_out.model_of(clf)
    rows, weights = model.schema.read(X), _dirichlet_counts(model, prior)
    density, measured = model.log_density(rows), rows.measured.any(axis=1)
    sample = held_out.labelled_rows(model, *((None, None) if train is None else train))
    predictions = None if method == "model" else held_out.out_of_sample(model, sample)
    if method == "held_out" and predictions is None:
        raise ValueError("method='held_out' needs labelled rows, and this classifier holds none. Give train=(X, y).")
    if method == "auto" and predictions is None and not model.is_known:
        warnings.warn(
            "This classifier holds no training rows, so the intervals assume that its model is true, and on "
            "real tables are often too narrow. Give train=(X, y), or method='model' to accept that.",
            stacklevel=2,
        )

    chains = range(model.fit.sampling.chains)
    if predictions is None:
        shares = _from_model(model, rows[measured], weights)
    else:
        cells, counts = _binned(predictions, density[measured])
        shares = parallel_map(lambda c: _from_bins(model, predictions, cells, counts, weights, c), chains)
    draws = np.array(shares)

    posterior = xr.Dataset({"prevalence": (("chain", "draw", "label"), draws)})
    posterior.attrs["method"] = "model" if predictions is None else "held_out"
    probability = _probabilities(density, np.concatenate(draws))
    index = row_index(X).to_flat_index().rename("obs")
    cases = xr.Dataset({"probability": (("obs", "label"), probability)}, {"obs": index})
    return as_tree({"posterior": posterior, "predictions": cases}, model.classes)


def _dirichlet_counts(model: Model, prior: Any) -> Floats:
    if isinstance(prior, Real):
        prior = [prior] * len(model.classes)
    stated = prior if isinstance(prior, Dirichlet) else Dirichlet(prior)
    return ClassPrior.resolve(stated, model.classes, model.counts).weights


def _binned(predictions: Predictions, density: Floats) -> tuple[Ints, Floats]:
    """The bin of each held-out row, and the number of new rows in each.

    A bin is the likeliest class, and whether its lead over the next is above the held-out rows' median.
    """
    both = decision.log_probabilities(np.concatenate([predictions.log_density, density]))
    best, lead = both.argmax(axis=1), np.minimum(np.diff(np.sort(both, axis=1)[:, -2:])[:, 0], 1e300)
    known, bins, n_bins = len(predictions.labels), np.empty(len(both), int), 0
    for k in range(both.shape[1]):
        seen = best[:known] == k
        cuts = [np.median(lead[:known][seen])] if len(set(predictions.units[seen])) >= _LEAST_TO_HALVE else []
        bins[best == k] = n_bins + np.searchsorted(cuts, lead[best == k])
        n_bins += len(cuts) + 1
    return bins[:known], np.bincount(bins[known:], minlength=n_bins).astype(float)


def _from_bins(
    model: Model, predictions: Predictions, bins: Ints, counts: Floats, weights: Floats, chain: int
) -> Floats:
    sampling, shape = model.fit.sampling, (len(weights), len(counts))
    rng, cells = sampling.rng(Stream.PREVALENCE, chain), np.ravel_multi_index((predictions.labels, bins), shape)

    def tables() -> Iterator[Floats]:
        for run in bootstrap_counts(cells, shape[0] * shape[1], predictions.units, sampling.draws, rng):
            seen = (run + rng.gamma(_BIN_PRIOR / len(counts), size=run.shape)).reshape(-1, *shape)
            yield seen / seen.sum(axis=2, keepdims=True)

    return _chain(tables(), counts, weights, 1, rng)


def _from_model(model: Model, rows: Rows, weights: Floats) -> list[Floats]:
    """Each θ comes from the training posterior alone, so that unlabelled rows cannot bend the classes."""
    sampling, size = model.fit.sampling, max(len(rows), 1) * len(weights)
    posterior = model.described.model.posterior
    certain = model.is_known
    wanted = 1 if certain else max(_DENSITIES // (size * sampling.chains), _LEAST_DRAWS)
    repeats = -(-sampling.draws // wanted)
    run = max(1, _DENSITIES // (size + rows.values.size + posterior.draw_size))

    def tables(chain: int) -> Iterator[Floats]:
        index = chain * sampling.draws + np.arange(0, sampling.draws, repeats)
        for start in range(0, len(index), run):
            density = posterior.draws(index[start : start + run]).log_density(rows)
            yield decision.probabilities(np.concatenate(density)).reshape(density.shape).swapaxes(1, 2)

    def sample(chain: int) -> Floats:
        draws = _chain(tables(chain), np.ones(len(rows)), weights, repeats, sampling.rng(Stream.PREVALENCE, chain))
        return draws[: sampling.draws]

    return parallel_map(sample, range(sampling.chains), model.family.uses_pymc)


def _chain(tables: Iterable[Floats], counts: Floats, weights: Floats, repeats: int, rng: np.random.Generator) -> Floats:
    """Shares over (draw, label): `repeats` draws for each likelihood (label, cell) in each run of them."""
    allowed = weights > 0
    prior, state = weights[allowed], np.full(allowed.sum(), -np.log(allowed.sum()))
    parts: list[Floats] = []
    for run in tables:
        table, out = np.ascontiguousarray(run[:, allowed]), np.ones((len(run), repeats, len(state)))
        if len(state) > 1:
            if not parts:
                sample_shares(table[:1], counts, prior, state, _FIRST_BURN, out[:1, :0].copy(), rng)
            sample_shares(table, counts, prior, state, _BURN, out, rng)
        parts.append(np.concatenate(out))
    shares = np.zeros((sum(map(len, parts)), len(weights)))
    shares[:, allowed] = np.concatenate(parts)
    return shares


def _probabilities(density: Floats, shares: Floats) -> Floats:
    """The mean over draws of π_k p(x | k) / Σ_j π_j p(x | j)."""
    possible = np.where(shares.any(axis=0), density, -np.inf)
    likelihood = decision.probabilities(possible)

    def average(at: slice) -> Floats:
        return likelihood[at] * (1 / (likelihood[at] @ shares.T) @ shares) / len(shares)

    return np.concatenate(map_chunks(average, len(density), len(shares)))
