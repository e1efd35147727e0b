"""Several classifiers on the same rows, with differences that are paired."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from .clinical import RATES, rates_table
from .estimates import total

if TYPE_CHECKING:
    from arviz_stats.utils import ELPDDataLOOKFold

    from .scores import Evaluation


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Mapping[Any, "Evaluation"]):
    """The evaluations of several classifiers on the same rows and folds, by name."""

    evaluations: dict[Any, "Evaluation"]

    def difference(self, first: Any, second: Any, score: str = "log_loss") -> tuple[float, float]:
        """The first classifier's score less the second's, and the standard error of that, paired by row."""
        if score not in self[first].losses:
            raise ValueError(f"score must be one of {list(self[first].losses)}, but is {score!r}.")
        gaps = self[first].losses[score].to_numpy() - self[second].losses[score].to_numpy()
        return self[first]._weighting.mean(gaps), self[first]._weighting.standard_error(gaps)

    def rate_differences(self, first: Any, second: Any) -> pd.DataFrame:
        """The first classifier's `rates` less the second's, with the limits of those paired differences."""

        def of_class(k: int) -> dict[str, tuple[float, float, float]]:
            own, other = (self[name]._one_class(k).rates() for name in (first, second))
            return {name: total([own[name], other[name].times(-1)]) for name in RATES}

        labels = self[first].probabilities.columns
        return rates_table(map(of_class, range(len(labels))), labels)

    @property
    def elpd(self) -> dict[Any, "ELPDDataLOOKFold"]:
        """What `az.compare` takes."""
        return {name: evaluation.elpd for name, evaluation in self.items()}

    def summary(self) -> pd.DataFrame:
        """Scores, lowest log loss first. `_diff` is the excess over that classifier; `_dse`, its error."""
        names = sorted(self, key=lambda name: self[name].log_loss)
        scores = ["log_loss", "error", "brier"] + ([] if self[names[0]]._rule.is_plain else ["decision_error", "risk"])
        lines = [
            [value for s in scores for value in (self[name]._mean(s), *self.difference(name, names[0], s))]
            for name in names
        ]
        columns = [score + suffix for score in scores for suffix in ("", "_diff", "_dse")]
        return pd.DataFrame(lines, pd.Index(names, tupleize_cols=False), columns)

    def __getitem__(self, name: Any) -> "Evaluation":
        return self.evaluations[name]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.evaluations)

    def __len__(self) -> int:
        return len(self.evaluations)

    def __repr__(self) -> str:
        first = next(iter(self.values()))
        return f"{first.n:,} predictions each from {first.method}.\n\n{as_text(self.summary())}"


def as_text(table: pd.DataFrame) -> str:
    return table.to_string(float_format="{:.3g}".format)
