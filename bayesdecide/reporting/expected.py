"""The errors that a model expects of itself, as the report quotes them."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import xarray as xr

from ..analysis.diagnostics import Diagnosis
from ..analysis.error import error_rates
from ..analysis.error.quadrature import Unresolved
from ..inputs.intervals import tails
from ..inputs.sample import Sample
from ..models.model import Model


@dataclass(frozen=True, eq=False)
class ExpectedErrors:
    plain: xr.Dataset = field(default_factory=xr.Dataset)  # Of always naming the most probable class.
    costly: xr.Dataset = field(default_factory=xr.Dataset)  # At the stated costs, if there are any.
    method: str = ""  # Or why there are none.
    contradicted: bool = False

    @classmethod
    def of(cls, model: Model, sample: Sample | None, checks: Diagnosis, stated: dict[str, Any]) -> Self:
        if model.described.name is not None:  # A stack expects nothing but what was measured.
            return cls()
        try:
            plain = error_rates(model, sample, class_prior=stated["class_prior"])
            if checks.named("expected error").verdict in ("warn", "fail") or plain.get("contradicted", False):
                return cls(contradicted=True)
            # Apart from the plain figures, because a rule that may reject errs less often than the Bayes error.
            has_costs = stated["loss"] is not None or stated["reject_cost"] is not None
            costly = error_rates(model, sample, **stated, measure=False) if has_costs else xr.Dataset()
        except (NotImplementedError, Unresolved) as reason:
            return cls(method=str(reason))
        return cls(plain, costly, plain.attrs["method"])

    def limits(self, name: str, ci_prob: float) -> tuple[float, ...]:
        """A rate's mean, and its credible limits."""
        draws = (self.plain if name in self.plain else self.costly)[name].values
        return float(draws.mean()), *np.quantile(draws, tails(ci_prob)).tolist()
