"""How many independent cases a table is worth, when its rows come in groups or were entered twice.

A group of m rows whose correlation is ρ is worth m / (1 + (m − 1) ρ) rows: Kish's design effect.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from ..arrays import Floats, Ints
from .sample import Sample
from .twins import find_twins

# Enough to estimate a correlation.
_MOST_CELLS, _MOST_LEVELS = 2_000_000, 10


def with_dependence(sample: Sample) -> Sample:
    """The sample with its `units` and `weights`."""
    units, weights = sample.groups, None
    if (twins := find_twins(sample.rows.filled, sample.labels)) is not None:
        alike, is_copy = twins
        units = alike if units is None else _joined(units, alike)
        weights = 1.0 - is_copy
    sample = replace(sample, units=units, weights=weights)
    if sample.groups is None or not (correlation := _correlation(sample.distinct)):
        return sample
    sizes = np.bincount(sample.groups, sample.worth, len(sample.group_names))
    weights = sample.worth / (1 + (sizes[sample.groups].clip(1) - 1) * correlation)
    if (doubtful := sample.doubtful) is not None and doubtful.groups is not None:
        own = np.bincount(doubtful.groups)[doubtful.groups]
        doubtful = replace(doubtful, weights=1 / (1 + (own - 1) * correlation))
    return replace(sample, weights=weights, doubtful=doubtful)


def label_evidence(sample: Sample) -> Floats:
    """The class counts, scaled down to the number of independent labels."""
    sample = sample.distinct
    if sample.groups is None:
        return sample.counts.astype(np.float64)
    groups = np.unique(sample.groups, return_inverse=True)[1]
    common = np.argsort(-sample.counts, kind="stable")[:_MOST_LEVELS]
    own = (sample.labels[:, None] == common).astype(np.float64)
    between, total = _variance_components(own - own.mean(axis=0), groups)
    sizes = np.bincount(groups)
    correlation = np.clip(between.sum() / np.maximum(total.sum(), 1e-300), 0, 1)
    return sample.counts / (1 + (sizes @ sizes / len(groups) - 1) * correlation)


def _joined(groups: Ints, twins: Ints) -> Ints:
    """Groups that share a row are one unit."""
    from scipy.sparse.csgraph import connected_components

    count = groups.max() + 1
    links = sparse.coo_array((np.ones(len(groups)), (groups, count + twins)), (count + twins.max() + 1,) * 2)
    return connected_components(links, directed=False)[1][groups].astype(np.intp)


def _correlation(sample: Sample) -> float:
    """Within groups, of the rows' departures from their class. Columns count as far as they tell classes apart."""
    assert sample.groups is not None
    cells, labels = _comparable_cells(sample), sample.labels
    seen = ~np.isnan(cells)
    own = sparse.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))), (len(sample.classes), len(labels)))
    means = own @ np.nan_to_num(cells) / np.maximum(own @ seen, 1)
    residuals = np.nan_to_num(cells - means[labels])
    between, total = _variance_components(residuals, np.unique(sample.groups, return_inverse=True)[1])
    varies = total > 1e-12
    if not varies.any():
        return 0.0
    # The mean of a rank-like cell is 0, so this is the share of its variance that lies between the classes.
    signal = (means[labels] ** 2 * seen).sum(axis=0)[varies] / np.nansum(cells**2, axis=0)[varies]
    return float(np.clip(np.average(between[varies] / total[varies], weights=signal + 1e-9), 0, 1))


def _comparable_cells(sample: Sample) -> Floats:
    """Standardised measurements with their outliers drawn in, and indicators of the commonest levels."""
    values, parts = sample.rows.filled, [np.empty((len(sample), 0))]
    for j in range(0, len(sample.columns), 1 + values.size // _MOST_CELLS):
        column = values[:, j, None]
        found, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        if len(found) < 2:
            continue
        if sample.columns[j].levels is not None and not sample.columns[j].ordered:
            levels = found[np.argsort(-counts, kind="stable")[: min(len(found) - 1, _MOST_LEVELS)]]
            column = np.where(np.isnan(column), np.nan, column == levels)
        elif len(found) > _MOST_LEVELS:
            low, high = np.nanquantile(column, [0.05, 0.95])
            column = column.clip(2 * low - high, 2 * high - low) if low < high else column
        column = (column - np.nanmean(column, axis=0)) / np.ptp(found)
        parts.append(column / np.nanstd(column, axis=0))
    return np.hstack(parts)


def _variance_components(residuals: Floats, groups: Ints) -> tuple[Floats, Floats]:
    """Each column's variance between groups, and its total, by the analysis of variance."""
    n, sizes = len(groups), np.bincount(groups)
    if len(sizes) in (1, n):
        return np.zeros(residuals.shape[1]), residuals.var(axis=0)
    sums = sparse.csr_array((np.ones(n), (groups, np.arange(n)))) @ residuals
    explained = (sums**2 / sizes[:, None]).sum(axis=0)
    within = ((residuals**2).sum(axis=0) - explained).clip(0) / (n - len(sizes))
    usual_size = (n - sizes @ sizes / n) / (len(sizes) - 1)
    between = (explained / (len(sizes) - 1) - within) / usual_size
    return between, between + within
