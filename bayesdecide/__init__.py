"""Bayesian classification: class probabilities with their uncertainty, and the decision of least risk."""

from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import datasets, decision, stprtool  # noqa: F401
    from .classifier import BayesClassifier, load  # noqa: F401

# Each name is imported on first use, which keeps PyMC, matplotlib and xarray out of a plain prediction.
_HOMES = {
    "BayesClassifier": "classifier",
    "load": "classifier",
    "ChainsDisagreeWarning": "models.model",
    "DivergenceWarning": "core.nuts",
    "Dirichlet": "core.class_prior",
    "Gaussian": "families.standard",
    "StudentT": "families.standard",
    "Mixture": "families.standard",
    "Categorical": "families.standard",
    "Counts": "families.standard",
    "Prior": "components.prior",
    "Product": "families.product",
    "Indicators": "families.warps.indicators",
    "LogScale": "families.warps.scales",
    "Screened": "families.warps.screening",
    "Unskewed": "families.warps.scales",
    "PyMCFamily": "families.pymc",
    "Stack": "stacking.stack",
    "bayes_error": "analysis.error",
    "diagnose": "analysis.diagnostics",
    "evaluate": "analysis.evaluation",
    "explain": "analysis.explanation.evidence",
    "likelihood_ratio": "analysis.explanation.ratios",
    "next_measurement": "analysis.explanation.measurement",
    "rank_columns": "analysis.explanation.ranking",
    "validate_ratios": "analysis.explanation.ratios",
    "prevalence": "analysis.shares",
    "pymc_model": "analysis.workflow",
    "sample_predictive": "analysis.workflow",
    "case_report": "reporting.case",
    "report": "reporting.page",
}
_MODULES = {"datasets": "datasets", "decision": "decision", "plots": "reporting.plots", "stprtool": "stprtool"}

__all__ = sorted(_HOMES | _MODULES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)
    if name in _MODULES:
        return import_module(f".{_MODULES[name]}", __name__)
    if name == "__version__":
        return version(__name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
