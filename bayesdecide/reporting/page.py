"""The report: one HTML page that needs no other file."""

import base64
import io
import platform
import warnings
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
import matplotlib.style
import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from ..analysis.diagnostics import diagnose
from ..analysis.error import bayes_error
from ..analysis.evaluation import evaluate_out_of_sample
from ..analysis.held_out import is_known, model_of
from ..analysis.rule import Rule
from ..classifier import BayesClassifier
from ..inputs.atomic import replacing, require_writable
from ..model import Model
from . import plots
from .parameters import FEWEST_ROWS, Parameters, small_classes
from .views import measurements

_PACKAGES = ("bayesdecide", "pymc", "nutpie", "arviz", "numpy", "scipy", "numba", "scikit-learn", "xarray")
# Text stays text in the SVG, so the browser can draw scripts that matplotlib's font lacks.
_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "bayesdecide", "font.size": 10}
_COSTS = (0.3, 0.2, 0.1, 0.05, 0.01)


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
    has_rows = X is not None or y is not None or model.sample is not None or model.fit.held_out is not None
    evaluation = evaluate_out_of_sample(clf, X, y, ci_prob=ci_prob, **rule) if has_rows else None
    checks = diagnose(clf, X, y)
    errors, no_errors = _errors(clf, X, y, rule)
    disputed = checks.named("expected error").verdict in ("warn", "fail")
    contradicted = not model.members and (
        disputed or bool(errors is not None and errors.get("contradicted", False))
    )
    member, inner = next(iter(model.members.items()), (None, model))
    parameters = Parameters.of(inner, include_data)

    figures = _maps(clf, X, y, rule | {"ci_prob": ci_prob}, include_data)
    if evaluation is not None:
        figures["calibration"] = _image(
            lambda figure: plots.calibration(evaluation, ax=figure.subplots()), 4.4, 3.5
        )
        figures["error_reject"] = _image(
            lambda figure: plots.error_reject(evaluation, ax=figure.subplots()), 4.4, 3.5
        )
    if errors is not None and not contradicted and not is_known(model):
        figures["errors"] = _image(
            lambda figure: plots.error_posterior(errors, ci_prob=ci_prob, ax=figure.subplots()), 7, 1.6
        )
    if parameters is not None and model.fit.sampling.draws >= 8:
        figures["trace"] = _image(parameters.plot, 8.5, 6)

    page = _template().render(
        title=title,
        model=model,
        known=is_known(model),
        description=[*model.describe()[:-1], prior.describe(model.classes)],
        prior=prior,
        checks=checks,
        evaluation=evaluation,
        costs=_COSTS,
        errors=None if errors is None or contradicted else _figures_of(errors, ci_prob),
        error_method=errors.attrs["method"] if errors is not None else no_errors,
        contradicted=contradicted,
        member=member,
        parameters=parameters,
        summary=None if parameters is None else parameters.summary(ci_prob),
        withheld=not include_data and small_classes(model).any(),
        fewest_rows=FEWEST_ROWS,
        include_data=include_data,
        figures=figures,
        ci_prob=ci_prob,
        reject_cost=reject_cost,
        loss_table=None if loss is None else Rule.of(model.classes, loss),
        versions={"Python": platform.python_version()} | {name: version(name) for name in _PACKAGES},
        date=datetime.now(UTC).date(),
    )
    with replacing(path) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")
    return Path(path)


def _errors(clf: BayesClassifier, X: Any, y: Any, rule: dict[str, Any]) -> tuple[xr.Dataset | None, str]:
    """`bayes_error`, or the reason that there is none."""
    try:
        return bayes_error(clf, X, y, **rule), ""
    except NotImplementedError as reason:
        return None, str(reason)


def _figures_of(errors: xr.Dataset, ci_prob: float) -> dict[str, dict[str, float]]:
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


def _maps(
    clf: BayesClassifier, X: Any, y: Any, options: dict[str, Any], include_data: bool
) -> dict[str, str]:
    """The densities along one feature and the regions over two, where the model can give them."""
    model: Model = clf.model_
    if not include_data and small_classes(model).any():
        return {}  # A tiny class's density peaks at its rows.
    if include_data and X is None and model.sample is not None:
        X, y = model.schema.decode(model.sample.rows), model.classes[model.sample.labels]
        X = X if model.schema.named else X.set_axis(range(X.shape[1]), axis=1)
    rows = (X, y) if include_data else ()
    rule = {name: value for name, value in options.items() if name != "ci_prob"}
    drawings = {
        "densities": (lambda figure: plots.densities(clf, ax=figure.subplots(), **rule), 3.0),
        "regions": (
            lambda figure: plots.decision_regions(clf, *rows, resolution=80, ax=figure.subplots(), **options),
            4.6,
        ),
    }
    images = {}
    for name, (draw, height) in islice(drawings.items(), len(measurements(model))):
        # Not every model gives random rows, or can integrate the other features out.
        with suppress(NotImplementedError, ValueError):
            images[name] = _image(draw, 7, height)
    return images


def _image(draw: Callable[[Figure], Any], width: float, height: float) -> str:
    """An SVG as a data address. It is drawn apart from pyplot, and from the user's style."""
    content = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure((width, height), layout="constrained")
        draw(figure)
        figure.savefig(content, format="svg", metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(content.getvalue()).decode()}"


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": _percent, "number": _number}
    return environment.get_template("page.html")


def _percent(share: float) -> str:
    if not np.isfinite(share):
        return "–"
    return "<0.01%" if 0 < share < 5e-5 else f"{share:.2%}" if 0 < share < 0.01 else f"{share:.1%}"


def _number(value: float, scale: float | None = None) -> str:
    """To three figures or, given a standard deviation as `scale`, to two of that."""
    if not np.isfinite(value):
        return "–"
    if scale is None or not 1e-6 < scale < 1e12:
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.3g}"
    return f"{value:,.{max(0, 1 - int(np.floor(np.log10(scale))))}f}"
