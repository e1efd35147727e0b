"""The report: one HTML page that needs no other file."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ..analysis.diagnostics import diagnose
from ..analysis.error import error_rates
from ..analysis.error.quadrature import Unresolved
from ..analysis.evaluation import evaluate
from ..analysis.held_out import labelled_rows, model_of, out_of_sample
from ..analysis.rule import Rule
from ..classifier import BayesClassifier
from ..inputs.atomic import require_writable
from ..inputs.sample import Sample
from ..models.model import Model
from ..storage.archive import FEWEST_ROWS, small_classes
from . import plots
from .figures import figures_of_model, image, plot_image
from .parameters import Parameters
from .rendering import write_page


def report(
    clf: BayesClassifier,
    path: str | PathLike[str],
    X: Any = None,
    y: Any = None,
    *,
    loss: Any = None,
    reject_cost: float | None = None,
    class_prior: Any = None,
    ci_prob: float = 0.89,
    title: str = "Classifier report",
    include_data: bool = False,
) -> Path:
    """Write the verdict, the model, its checks, its measured performance and its Bayes error to `path`.

    Parameters
    ----------
    X, y
        A test set, or the training rows if `clf` does not hold them. By default, it is cross-validated.
    loss, reject_cost, class_prior
        As in `decide`.
    include_data
        Whether to draw the rows, and to show what could give one away, such as the mean of a tiny class.
    """
    model = model_of(clf)
    require_writable(path)
    rule = {"loss": loss, "reject_cost": reject_cost, "class_prior": class_prior}
    prior = model.class_prior(class_prior)
    sample = labelled_rows(model, X, y)
    has_rows = out_of_sample(model, sample) is not None
    evaluation = evaluate(clf, X, y, ci_prob=ci_prob, **rule) if has_rows else None
    checks = diagnose(clf, X, y)
    errors, no_errors = _errors(model, sample, class_prior=class_prior)
    disputed = checks.named("expected error").verdict in ("warn", "fail")
    contradicted = "bayes_error" in errors and (disputed or bool(errors.get("contradicted", False)))
    errors = xr.Dataset() if contradicted else errors
    # Apart from the plain figures, because a rule that may reject errs less often than the Bayes error.
    has_costs = errors and (loss is not None or reject_cost is not None)
    costly = _errors(model, sample, **rule)[0] if has_costs else xr.Dataset()
    member, _, inner = model.described
    parameters = Parameters.of(inner, include_data)

    figures, not_drawn = figures_of_model(clf, X, y, rule, ci_prob, include_data)
    if evaluation is not None:
        figures["calibration"] = plot_image(plots.calibration, (4.4, 3.5), evaluation)
        figures["error_reject"] = plot_image(plots.error_reject, (4.4, 3.5), evaluation)
    if errors and not model.is_known:
        figures["errors"] = plot_image(plots.error_posterior, (7, 1.6), errors, ci_prob=ci_prob)
    if parameters is not None and model.fit.sampling.draws >= 8:
        figures["trace"] = image(parameters.plot, (8.5, 6))

    return write_page(
        "page.html",
        path,
        title=title,
        model=model,
        known=model.is_known,
        member=member,
        described=inner,
        description=model.describe(prior),
        prior=prior,
        checks=checks,
        evaluation=evaluation,
        loss_table=None if loss is None else Rule.of(model.classes, loss),
        reject_cost=reject_cost,
        errors=_rates(errors, ci_prob),
        costly=_rates(costly, ci_prob),
        error_method=errors.attrs.get("method", no_errors),
        contradicted=contradicted,
        parameters=parameters,
        summary=None if parameters is None else parameters.summary(ci_prob),
        figures=figures,
        not_drawn=not_drawn,
        withheld=not include_data and small_classes(model).any(),
        fewest_rows=FEWEST_ROWS,
        include_data=include_data,
        ci_prob=ci_prob,
    )


def _errors(model: Model, sample: Sample | None, **rule: Any) -> tuple[xr.Dataset, str]:
    """`bayes_error`, or else nothing, with the reason."""
    try:
        return error_rates(model, sample, **rule, of_members=False), ""
    except (NotImplementedError, Unresolved) as reason:
        return xr.Dataset(), str(reason)


def _rates(errors: xr.Dataset, ci_prob: float) -> dict[str, dict[str, float]]:
    """Each overall rate's mean and limits or, if it was measured, its standard error."""
    figures = {}
    for name, values in errors.data_vars.items():
        if values.dims == ("chain", "draw") and f"{name}_mcse" in errors:
            lower, upper = np.quantile(values, [(1 - ci_prob) / 2, (1 + ci_prob) / 2])
            mcse = float(errors[f"{name}_mcse"].mean())
            figures[str(name)] = {"mean": float(values.mean()), "lower": lower, "upper": upper, "mcse": mcse}
        elif f"{name}_se" in errors:
            figures[str(name)] = {"mean": float(values), "se": float(errors[f"{name}_se"])}
    return figures
