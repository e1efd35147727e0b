"""Whether the rows look like what the model would produce."""

from dataclasses import replace

import numpy as np
from scipy import special

from ...arrays import Floats, Ints
from ...core.draws import Draws
from ...core.posterior import Posterior
from ...inputs.names import listing, plain
from ...inputs.rows import Rows
from ...inputs.sample import Sample
from ...models.model import Model
from .record import MOST_LISTED, Evidence, Finding, Skipped

# The chance that a check fires on a true model.
_FALSE_ALARM = 0.01
_DRAWS = 9
# Enough to show a misfit that matters. With more rows, every model of real data would be rejected.
_CLASS_ROWS, _CELLS = 300, 200_000
_LEAST_ROWS, _REPLICATES = 10, 4
_TAIL = 0.05


def predictive_fit(evidence: Evidence) -> Finding:
    """For each class, a test of its rows against replicates, corrected for the number of tests."""
    model, rng = evidence.model.described.model, evidence.fit_rng
    if evidence.training is None and model.counts.any():
        # Parameter draws are a fair yardstick only for the rows behind them.
        return typical_in_number(evidence)
    sample = (evidence.training or evidence.sample).distinct
    posterior = replace(model, sample=evidence.training).posterior if model.sample is None else model.posterior
    # A hierarchical model has parameters for each group, given which its rows are independent.
    by_group = [posterior.for_group(name) for name in sample.group_names]
    if all(own is posterior for own in by_group):
        by_group, owners, chosen = [posterior], np.zeros(len(sample), int), _independent_rows(sample, rng)
    else:
        owners, chosen = np.asarray(sample.groups), _independent_rows(replace(sample, units=None), rng)
    results = _against_draws(by_group, owners, sample, chosen, rng)
    return _misfits(evidence, results, "look like the model's replicates")


def typical_in_number(evidence: Evidence) -> Finding:
    """A binomial test that a typicality under 0.05 is at most twice as common in a class as it should be."""
    sample, results = evidence.sample, {}
    for k, at in _independent_rows(sample, evidence.fit_rng).items():
        outside = int((_own_typicality(evidence.model, sample.take(at)) < _TAIL).sum())
        results[k] = float(special.bdtrc(outside - 1, len(at), 2 * _TAIL)), "how many lie far out"
    return _misfits(evidence, results, "are as typical of it as they should be")


def _misfits(evidence: Evidence, results: dict[int, tuple[float, str]], passing: str) -> Finding:
    """From each class's p-value, and where it is worst."""
    p_values = {plain(evidence.model.classes[k]): min(1.0, p * len(results)) for k, (p, _) in results.items()}
    misfits = [label for label, p in p_values.items() if p < _FALSE_ALARM]
    numbers = {"p_value": min(p_values.values()), "p_values": p_values, "misfits": misfits}
    if not misfits:
        return Finding("pass", numbers, f"Each class's rows {passing}, so keep the family.")
    found = f"The rows of {'class' if len(misfits) == 1 else 'classes'} {listing(misfits)} differ from the model's"
    return Finding("warn", numbers, f"{found}, most of all in {min(results.values())[1]}: {evidence.advice.misfit}.")


def atypical_rows(evidence: Evidence) -> Finding:
    """Rows so far out in their own class that a table of this size should hold none."""
    model, sample = evidence.model, evidence.training or evidence.sample
    # A stack ranks its typicality among these very rows, so its members are asked instead.
    weights = [part.weight for part in model.parts]
    each = [_own_typicality(part.model, sample) for part in model.parts]
    typicality = np.average(each, axis=0, weights=weights)
    found = np.flatnonzero(typicality < _FALSE_ALARM / len(sample))
    rows = sample.table_positions[found[np.argsort(typicality[found])]].tolist()
    numbers = {"count": len(rows), "rows": rows[:MOST_LISTED], "least_typicality": float(typicality.min())}
    if not rows:
        return Finding("pass", numbers, "No row is further from its class than chance allows, so keep them all.")
    message = (
        f"{len(rows):,} row(s) lie far from their class (positions {listing(rows)}, counting from 0): check "
        "their values, and allow for heavy tails if they are right."
    )
    return Finding("warn", numbers, message)


def _independent_rows(sample: Sample, rng: np.random.Generator) -> dict[int, Ints]:
    """A bounded choice of each class's rows, at most one from a unit."""
    most = int(np.clip(_CELLS // (len(sample.classes) * len(sample.columns)), 3 * _LEAST_ROWS, _CLASS_ROWS))
    chosen = {}
    for k in range(len(sample.classes)):
        at = rng.permutation(np.flatnonzero(sample.labels == k))
        if sample.units is not None:
            at = rng.permutation(at[np.unique(sample.units[at], return_index=True)[1]])
        if len(at) >= _LEAST_ROWS:
            chosen[k] = at[:most]
    if not chosen:
        raise Skipped(f"No class has the {_LEAST_ROWS} independent rows that it needs.")
    return chosen


def _against_draws(
    by_group: list[Posterior], owners: Ints, sample: Sample, chosen: dict[int, Ints], rng: np.random.Generator
) -> dict[int, tuple[float, str]]:
    """A p-value for each class, and where it is worst: in a column, or in the log density.

    If the model is true, a posterior draw θ could as well be the θ behind the rows. So they are a plain
    sample of p(x | k, θ), and an ordinary test applies. Twice the median p-value over draws is a p-value.
    """
    p_values: dict[int, list[Floats]] = {k: [] for k in chosen}
    for index in np.linspace(0, by_group[0].sampling.total - 1, _DRAWS).astype(int):
        draws = [posterior.draws(np.array([index])) for posterior in by_group]
        for k, at in chosen.items():
            parts = [_replicated(draws[g], sample.rows[at[owners[at] == g]], k, rng) for g in np.unique(owners[at])]
            p_values[k].append(_homogeneity(np.concatenate(np.concatenate(parts, axis=1)), len(at), rng))
    names = [f"column {column.name!r}" for column in sample.columns] + ["how far they lie from the centre"]
    medians = {k: 2 * np.median(values, axis=0) for k, values in p_values.items()}
    return {k: (float(p.min() * len(p)), names[p.argmin()]) for k, p in medians.items()}


def _replicated(draw: Draws, rows: Rows, label: int, rng: np.random.Generator) -> Floats:
    """The rows and then their replicates, with the log density as a last column: (copy, obs, column)."""
    replicates = draw.simulate(np.full(_REPLICATES * len(rows), label), rng)[0]
    # Which cells are bounded depends on their values, so what is left of such a column is no fair sample of it.
    values = np.where(rows.bounded.any(axis=0) | np.isnan(replicates[: len(rows)]), np.nan, rows.values)
    # Replicates take the rows' holes, so that their log densities are of the same cells.
    both = np.concatenate([values, np.where(np.tile(np.isnan(values), (_REPLICATES, 1)), np.nan, replicates)])
    return np.column_stack([both, draw.log_density(Rows(both))[0, :, label]]).reshape(1 + _REPLICATES, len(rows), -1)


def _homogeneity(values: Floats, n: int, rng: np.random.Generator) -> Floats:
    """For each column, the p-value of Pearson's χ² that the first n values fill its quantile bins evenly."""
    bins, shuffled = int(np.clip(n**0.4, 2, 10)), rng.permutation(len(values))
    order = shuffled[np.argsort(values[shuffled], axis=0, kind="stable")]  # Ties in random order, NaN last.
    total = (~np.isnan(values)).sum(axis=0)
    edges = np.arange(bins + 1)[:, None] * total // bins
    observed = np.diff(np.take_along_axis(np.pad((order < n).cumsum(axis=0), ((1, 0), (0, 0))), edges, 0), axis=0)
    share = 1 / (1 + _REPLICATES)
    expected = np.maximum(np.diff(edges, axis=0) * share, 1e-9)
    return special.chdtrc(bins - 1, ((observed - expected) ** 2 / expected).sum(axis=0) / (1 - share))


def _own_typicality(model: Model, sample: Sample) -> Floats:
    values = model.typicality(sample.rows)[np.arange(len(sample)), sample.labels]
    if np.isnan(values).any():
        raise Skipped("A density gives no random rows, so its typicality is unknown: give a SciPy distribution.")
    return values
