"""Why this class: each column's Shapley share of log P(k | x) − log P(k)."""

from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import comb

from ...arrays import Bools, Floats, Ints
from ...classifier import BayesClassifier
from ...core.class_prior import ClassPrior
from ...core.sampling import Stream
from ...costs import CHUNK_FLOATS
from ...inputs.rows import Rows
from ...inputs.schema import row_index
from ...models.model import Model
from ..held_out import model_of
from .cases import as_table, column_names, in_groups, log_marginal, read_cases, require_marginals

ORDERS = 256
# Monte Carlo error is judged from at least so many independent blocks of orders.
_BLOCKS = 8
# In place of −inf, so that differences stay finite.
_IMPOSSIBLE = -1e200


def explain(
    clf: BayesClassifier, X: Any, *, class_prior: Any = None, orders: int = ORDERS, groups: Any = None
) -> xr.Dataset:
    """Each column's `evidence` for each class, over (obs, feature, label), and its `mcse`.

    Evidence is the mean change in ln P(k | the columns so far) as a column is revealed, over all orders of the
    measured columns. It sums exactly to `log_probability` − `log_prior`. A missing cell has none, and a cell that
    rules a class out has −inf.

    Parameters
    ----------
    orders
        About how many orders to sample. Where it costs little more (by default, up to 12 measured columns), the
        sum runs over every order and `mcse` is 0.
    class_prior, groups
        As in `predict_proba`.
    """
    if not isinstance(orders, Integral) or orders < _BLOCKS:
        raise ValueError(f"orders must be a whole number of at least {_BLOCKS}, but is {orders!r}.")
    model, X = model_of(clf, class_prior), as_table(X)
    rows, prior = read_cases(model, X), model.class_prior(class_prior)
    require_marginals(model, rows, "explain")
    found = in_groups(model, partial(evidence, prior=prior, orders=int(orders)), rows, groups)
    by_cell = ("obs", "feature", "label")
    return xr.Dataset(
        {
            "evidence": (by_cell, found["evidence"]),
            "mcse": (by_cell, found["mcse"]),
            "log_prior": ("label", prior.log_mean),
            "log_probability": (("obs", "label"), found["log_probability"]),
            "measured": (("obs", "feature"), rows.measured),
        },
        {
            "obs": row_index(X).to_flat_index().rename("obs"),
            "feature": column_names(model, rows),
            "label": model.classes,
        },
    )


def evidence(model: Model, rows: Rows, prior: ClassPrior, orders: int) -> dict[str, Floats]:
    """Cases with equally many measured cells share their orders, so none depends on its neighbours."""
    mean, error = np.zeros((2, len(rows), rows.width, len(model.classes)))
    measured, log_probability = rows.measured, model.log_probabilities(rows, prior)
    # A row that no allowed class could produce says nothing about its class.
    counts = measured.sum(axis=1) * np.isfinite(log_marginal(model.log_density(rows), prior))
    for count in np.unique(counts[counts > 0]).tolist():
        is_exact = 2**count <= 2 * orders * count
        size = 2**count if is_exact else orders * count
        cases, run = np.flatnonzero(counts == count), max(1, CHUNK_FLOATS // (size * (rows.width + len(model.classes))))
        for at in np.split(cases, range(run, len(cases), run)):
            cells = (at[:, None], np.nonzero(measured[at])[1].reshape(len(at), count))
            if is_exact:
                mean[cells] = _enumerated(model, rows[at], prior, count)
            else:
                mean[cells], error[cells] = _sampled(model, rows[at], prior, count, orders)
    ruled_out = mean < _IMPOSSIBLE * 1e-50
    mean[ruled_out], error[ruled_out] = -np.inf, 0.0
    return {"evidence": mean, "mcse": error, "log_probability": log_probability}


def _enumerated(model: Model, rows: Rows, prior: ClassPrior, count: int) -> Floats:
    """Over (obs, cell, label), from every subset."""
    subsets, bits = np.arange(2**count), 1 << np.arange(count)[::-1]
    shown = (subsets[:, None] & bits) > 0
    worth, sizes, out = _worth(model, rows, prior, shown), shown.sum(axis=1), []
    for bit in bits:
        without = subsets[subsets & bit == 0]
        weights = 1 / (count * comb(count - 1, sizes[without]))
        out.append(weights @ (worth[:, without | bit] - worth[:, without]))
    return np.stack(out, axis=1)


def _sampled(model: Model, rows: Rows, prior: ClassPrior, count: int, orders: int) -> tuple[Floats, Floats]:
    """The mean and its error, each over (obs, cell, label).

    A block of orders is a random Latin square, or part of one: no cell takes a place twice. What a cell adds
    depends most on its place, so this halves the variance of independent orders.
    """
    rng, size, blocks = model.fit.sampling.rng(Stream.EVIDENCE, count), min(count, orders // _BLOCKS), []
    run = max(1, CHUNK_FLOATS // (count * rows.width))
    for _ in range(round(orders / size)):
        places = rng.permutation(count)[(rng.permutation(count) + np.arange(size)[:, None]) % count]
        parts = np.split(places, range(run, size, run))
        blocks.append(np.sum([_gains(model, rows, prior, part) for part in parts], axis=0) / size)
    return np.mean(blocks, axis=0), np.std(np.maximum(blocks, -1e100), axis=0, ddof=1) / np.sqrt(len(blocks))


def _gains(model: Model, rows: Rows, prior: ClassPrior, places: Ints) -> Floats:
    """What each cell adds, over (obs, cell, label), summed over orders that give the cells these `places`."""
    orders, count = places.shape
    # Each subset is the one before and one more cell, which is the sequence that dense families predict fastest.
    shown = (places[:, None] <= np.arange(count)[:, None]).reshape(-1, count)
    worth = _worth(model, rows, prior, shown).reshape(len(rows), orders, count, -1)
    return np.take_along_axis(np.diff(worth, axis=2, prepend=0.0), places[None, :, :, None], axis=2).sum(axis=1)


def _worth(model: Model, rows: Rows, prior: ClassPrior, subsets: Bools) -> Floats:
    """log P(k | a subset of the measured cells) − log P(k), over (obs, subset, label)."""
    shown = subsets[:, rows.measured.cumsum(axis=1) - 1].swapaxes(0, 1).reshape(-1, rows.width)
    density = model.log_density(rows[np.arange(len(rows)).repeat(len(subsets))].showing(shown))
    worth = np.maximum(density - log_marginal(density, prior)[:, None], _IMPOSSIBLE)
    return worth.reshape(len(rows), len(subsets), -1)
