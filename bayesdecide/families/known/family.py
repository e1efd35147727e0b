"""Known densities behind the interface of a family: a posterior whose draws are all the same."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...arrays import Floats, Ints
from ...core.draws import Draws, Variables
from ...core.family import Family
from ...core.posterior import Posterior
from ...core.predictor import Scores
from ...core.sampling import Sampling, Stream
from ...core.traces import Groups, as_dataset
from ...core.treatment import Treatment
from ...core.typicality import finite_poles
from ...inputs.labels import encode_labels
from ...inputs.names import listing
from ...inputs.rows import Rows
from ...inputs.sample import Column, Sample
from ...inputs.schema import Schema
from ...inputs.tables import as_table
from ...records import saved
from .densities import Density, Function, as_density, guess_width, probe


@saved("KnownDensities", "densities")
class KnownDensities(Family):
    """p(x | k) as given, keyed by label. Training rows can inform only the class prior."""

    def __init__(self, densities: Mapping[Any, Any]) -> None:
        self.densities = densities

    def fit(self, sample: Sample, sampling: Sampling) -> "KnownPosterior":
        if unknown := [label for label in sample.classes if label not in self.densities]:
            raise ValueError(f"There is no density for the class {listing(unknown)}.")
        densities = tuple(as_density(label, self.densities[label]) for label in sample.classes)
        _stated_width(densities, len(sample.columns))
        return KnownPosterior.of(densities, [column.name for column in sample.columns], sampling)


@saved("open schema", "columns named missing")
@dataclass(frozen=True)
class OpenSchema(Schema):
    """For functions alone, whose number of features is a guess: they get every column of a wider table."""

    def read(self, X: Any) -> Rows:
        width = as_table(X).cells.shape[1]
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # There are no names to match.
            return Schema.numbered(max(width, len(self.columns))).read(X)

    def refuse_infinite(self, rows: Floats, first_row: int = 0) -> None:
        Schema.numbered(rows.shape[1]).refuse_infinite(rows, first_row)


@saved("known posterior", "sampling n_classes densities names any_width fingerprint")
@dataclass(frozen=True, eq=False)
class KnownPosterior(Posterior):
    densities: tuple[Density, ...]
    names: tuple[str, ...]
    any_width: bool  # Whether the functions take any number of features, so that `names` is arbitrary.
    fingerprint: Floats

    @classmethod
    def of(
        cls, densities: tuple[Density, ...], names: Sequence[str], sampling: Sampling, any_width: bool = False
    ) -> "KnownPosterior":
        return cls(sampling, len(densities), densities, tuple(names), any_width, _fingerprint(densities, len(names)))

    def __post_init__(self) -> None:
        if not np.allclose(_fingerprint(self.densities, len(self.names)), self.fingerprint, equal_nan=True):
            raise ValueError(
                "These are not the densities that the model was saved with. Give each class its own, "
                "as in load(path, build={label: function, ...})."
            )

    @property
    def width(self) -> int:
        return 4 * len(self.names) + self.n_classes

    @property
    def draw_size(self) -> int:
        return self.n_classes * len(self.names) ** 2

    def log_density(self, rows: Rows) -> Floats:
        out = np.zeros((len(rows), self.n_classes))
        missing = np.isnan(rows.exact)
        measured = ~missing.all(axis=1)
        if not measured.any():
            return out
        values, holes = rows.values[measured], np.flatnonzero(missing[measured].any(axis=0))
        for k, density in enumerate(self.densities):
            if len(holes) and not density.integrates_missing:
                names = [self.names[j] if j < len(self.names) else f"x{j}" for j in holes]
                raise ValueError(
                    f"Column {listing(names)} has missing cells, which the density of class "
                    f"{density.label!r} cannot integrate out. Leave those rows out."
                )
            out[measured, k] = _checked(density, values)
        return out

    def log_density_batches(self, rows: Rows) -> Floats:
        return self.log_density(rows)[None]

    def log_density_draws(self, rows: Rows, log_prior: Floats, count: int) -> Floats:
        return _SameDraws(self, count).log_density(rows)

    def draws(self, index: Ints) -> Draws:
        if self.any_width:
            message = "The functions take any number of features, so one is assumed. State n_features."
            warnings.warn(message, stacklevel=2)
        return _SameDraws(self, len(index))

    def simulate(self, labels: Ints, rng: np.random.Generator) -> Floats:
        rows = np.empty((len(labels), len(self.names)))
        for k, count in enumerate(np.bincount(labels)):
            if count:
                rows[labels == k] = self.densities[k].simulate(int(count), rng)
        return rows

    def score(self, rows: Rows) -> Scores:
        log_density, measured = self.log_density(rows), rows.measured.any(axis=1)
        chance = np.ones(log_density.shape)
        for k, density in enumerate(self.densities):
            chance[measured, k] = density.typicality(rows.values[measured], log_density[measured, k])
        return Scores(log_density, chance)

    def trace(self, sample: Sample | None, per_chain: int | None = None) -> Groups:
        return {"posterior": as_dataset([{}], self.sampling.chains, {})}

    def prior_trace(self, sample: Sample) -> Groups:
        """With no parameters, the prior predictive is the densities themselves."""
        draws = _SameDraws(self, self.prior_draw_count(sample))
        rows: Variables = {
            "x": (("obs", "feature"), draws.simulate(sample.labels, self.sampling.rng(Stream.PRIOR_DRAWS)))
        }
        return {"prior": as_dataset([{}], 1, {}), "prior_predictive": as_dataset([rows], 1, {})}

    def add_to_pymc(self, sample: Sample) -> None:
        """Known densities have no parameters to add."""

    def describe(self) -> list[str]:
        classes = (f"Class {density.label}: {density.describe()}." for density in self.densities)
        return ["The densities are known, so nothing about them is inferred.", *classes]

    def treatments(self, n_columns: int) -> list[Treatment]:
        return [Treatment("other", "given to the densities as they are")] * n_columns


@dataclass(frozen=True, eq=False)
class _SameDraws(Draws):
    fit: KnownPosterior
    count: int

    def log_density(self, rows: Rows) -> Floats:
        if rows.values.ndim == 2:
            return np.repeat(self.fit.log_density(rows)[None], self.count, axis=0)
        flat = self.fit.log_density(rows.reshaped(-1))
        return flat.reshape(*rows.values.shape[:2], self.fit.n_classes)

    def simulate(self, labels: Ints, rng: np.random.Generator) -> Floats:
        rows = self.fit.simulate(np.tile(labels, self.count), rng)
        return rows.reshape(self.count, len(labels), rows.shape[1])

    def variables(self) -> Variables:
        return {}

    def gaussians(self) -> tuple[Floats, Floats] | None:
        found = [moments for density in self.fit.densities if (moments := density.gaussian())]
        if len(found) < self.fit.n_classes:
            return None
        means, covariances = (np.repeat([part], self.count, axis=0) for part in zip(*found, strict=True))
        return means, covariances


def adopt_densities(
    densities: Mapping[Any, Any],
    *,
    features: Sequence[str] | None = None,
    n_features: int | None = None,
    draws: int = 500,
    chains: int = 4,
    random_state: int = 0,
) -> tuple[Schema, Any, Ints, KnownDensities, KnownPosterior, None]:
    """The parts of a classifier: schema, classes, counts, family, fit and sample.

    `features` names the columns, so that frames are matched by name. `n_features` is needed only if every
    density is a function that takes any number. The draws are those of an uncertain class prior.
    """
    if not isinstance(densities, Mapping):
        raise TypeError(f"densities must map each label to its density, but is a {type(densities).__name__}.")
    classes, _ = encode_labels(list(densities), len(densities))
    known = tuple(as_density(label, densities[label]) for label in classes.tolist())
    names = [features] if isinstance(features, str) else features
    width, any_width = _stated_width(known, n_features if names is None else len(names)), False
    if names is not None:
        schema = Schema(tuple(Column(str(name)) for name in names), named=True)
    elif width is not None:
        schema = Schema.numbered(width)
    else:
        guesses = [guess for density in known if (guess := guess_width(density))]
        schema, any_width = OpenSchema.numbered(max(guesses, default=1)), not guesses
    fit = KnownPosterior.of(known, schema.names, Sampling("auto", draws, chains, random_state), any_width)
    family = KnownDensities({density.label: density for density in known})
    return schema, classes, np.zeros(len(classes), np.intp), family, fit, None


def _stated_width(densities: Sequence[Density], given: int | None) -> int | None:
    """The number of features on which the distributions, and the user, agree."""
    widths = {f"class {d.label!r}": d.n_features for d in densities if d.n_features is not None}
    widths |= {} if given is None else {"the table": given}
    if len(set(widths.values())) > 1:
        found = ", ".join(f"{who} has {width}" for who, width in widths.items())
        raise ValueError(f"The densities must all be of the same features, but {found}.")
    return next(iter(widths.values()), None)


def _checked(density: Density, rows: Floats) -> Floats:
    values = np.asarray(density.log_density(rows), np.float64)
    if values.size != len(rows):
        raise ValueError(
            f"The density of class {density.label!r} must give one log density for each row, but gave shape "
            f"{values.shape} for rows of shape {rows.shape}. Sum over the features, if they are independent."
        )
    if np.isnan(values).any():
        raise ValueError(
            f"The density of class {density.label!r} gave NaN at {rows[np.isnan(values).argmax()].tolist()}. "
            "Check its parameters; outside its support, a log density should be -inf."
        )
    return finite_poles(values.ravel())


def _fingerprint(densities: Sequence[Density], width: int) -> Floats:
    """A few values of each function, by which the wrong one is noticed on loading."""
    probes = (probe(density, width) for density in densities if isinstance(density, Function))
    return np.concatenate([np.empty(0), *(values for values in probes if values is not None)])
