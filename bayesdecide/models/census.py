"""What a model knows of its training rows when it no longer holds them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..arrays import Floats, Ints
from ..components.scales import median
from ..core.borrowing import lacking_columns
from ..inputs.dependence import label_evidence
from ..inputs.names import listing
from ..inputs.sample import Sample
from ..inputs.twins import row_hashes
from ..records import saved


@saved("census", "counts evidence worth groups copies doubtful strangers lacking gaps")
@dataclass(frozen=True, eq=False)
class Census:
    counts: Ints  # Labelled rows in each class,
    evidence: Floats  # the independent labels that they are worth,
    worth: Floats  # and the independent rows.
    groups: int = 0
    copies: int = 0
    doubtful: int = 0
    strangers: int = 0  # Those of the doubtful rows that have no weight.
    lacking: tuple[tuple[int, tuple[int, ...]], ...] = ()  # Each class that lacks columns, with those.
    gaps: Floats | None = None  # The share of missing cells over (label, feature), if there are any.

    @classmethod
    def of(cls, sample: Sample) -> Self:
        lacking = lacking_columns(sample.distinct)
        return cls(
            counts=sample.counts,
            evidence=label_evidence(sample),
            worth=sample.class_worth,
            groups=0 if sample.groups is None else len(np.unique(sample.groups)),
            copies=len(sample) - len(sample.distinct),
            doubtful=0 if sample.doubtful is None else len(sample.doubtful.rows),
            strangers=0 if sample.doubtful is None else int((sample.doubtful.worth == 0).sum()),
            lacking=tuple((k, tuple(np.flatnonzero(own).tolist())) for k, own in enumerate(lacking) if own.any()),
            gaps=_gaps(sample),
        )

    @classmethod
    def of_counts(cls, counts: Ints) -> Self:
        return cls(counts, counts.astype(np.float64), counts.astype(np.float64))

    def describe(self, classes: Any, names: list[str]) -> list[str]:
        lines = []
        if self.copies:
            lines.append(f"{self.copies:,} rows are copies of others, beyond chance, and count once with them.")
        if self.groups:
            lines.append(
                f"The rows come in {self.groups:,} groups, and are worth {self.worth.sum():,.0f} independent ones."
            )
        if self.doubtful:
            lines.append(f"{self.doubtful:,} more rows have no label, or several candidates.")
        if self.strangers:
            lines.append(f"Of those, {self.strangers:,} are like no class, and nothing is learned from them.")
        for k, columns in self.lacking:
            lacked = listing((names[j] for j in columns), 40)
            lines.append(f"Class {classes[k]} lacks {lacked}, and is judged on the other columns alone.")
        return lines


@saved("fingerprint", "digest columns medians")
@dataclass(frozen=True, eq=False)
class Fingerprint:
    """Tells the training rows as a whole, in any order, from other rows. It says nothing of any one row."""

    digest: int | None
    # A file of format 1 has no digest, but may hold some columns' medians.
    columns: Ints | None = None
    medians: Floats | None = None

    @classmethod
    def of(cls, sample: Sample) -> Self:
        return cls(int(_hashes(sample).sum()))

    def matches(self, sample: Sample, counts: Ints) -> bool:
        if len(sample) != counts.sum():
            return False
        if self.digest is not None:
            return self.digest == self.of(sample).digest
        if self.medians is not None and not np.allclose(
            median(sample.rows.values[:, self.columns]), self.medians, 1e-9, 0
        ):
            return False
        return np.array_equal(sample.counts, counts)


def canonical_order(sample: Sample) -> Ints:
    """An order of the rows that does not depend on the one in which they came."""
    return np.lexsort((sample.labels, _hashes(sample)))


def _gaps(sample: Sample) -> Floats | None:
    if not np.isnan(sample.rows.values.min(initial=0.0)):
        return None
    missing = ~sample.rows.measured
    return np.stack([missing[sample.labels == k].sum(axis=0) / max(n, 1) for k, n in enumerate(sample.counts)])


def _hashes(sample: Sample) -> np.ndarray:
    """Of the rows in single precision, which a trip through a text file leaves as they were."""
    values = sample.rows.filled
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    unit = 2.0 ** np.frexp(np.nan_to_num(high - low))[1]
    return row_hashes(((values - low) / unit).astype(np.float32).astype(np.float64))
