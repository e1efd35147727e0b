"""Plots as images for the page. They are drawn apart from pyplot, and from the user's style."""

import base64
import io
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib.style
import pandas as pd
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from ..analysis.rule import Rule
from ..analysis.scores import Evaluation
from ..classifier import BayesClassifier
from ..models.model import Model
from ..storage.archive import small_classes
from . import plots, posterior_plots
from .expected import ExpectedErrors
from .maps import decision_regions, densities
from .methods import weight_draws
from .parameters import Parameters
from .rate_plots import rarest_first
from .replicates import Replicates
from .views import measurements

# Text stays text in the SVG, so the browser can draw scripts that matplotlib's font lacks.
_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "bayesdecide", "font.size": 10}
_MOST_CLASSES, _MOST_CURVES = 40, 3
# Two of many columns say little of the rule, and the credible limits of their boundary then take seconds.
_MOST_FOR_LIMITS = 10
_WIDE, _HALF = 8.6, (4.3, 3.4)


def image(draw: Callable[[Figure], Any], size: tuple[float, float]) -> str:
    """An SVG, as a data address."""
    content = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(size, dpi=72, layout="constrained")
        draw(figure)
        # `savefig` would lay it out and draw it twice.
        FigureCanvasSVG(figure).print_svg(content, metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(content.getvalue()).decode()}"


def plot_image(plot: Callable[..., Any], size: tuple[float, float], *args: Any, **options: Any) -> str:
    """`image` for one of `plots`."""
    return image(lambda figure: plot(*args, ax=figure.subplots(), **options), size)


def of_features(
    clf: BayesClassifier, X: Any, y: Any, rule: dict[str, Any], ci_prob: float, include_data: bool
) -> tuple[dict[str, str], str]:
    """The densities along one feature and the regions over two, and the reason if one cannot be drawn."""
    model, images = clf.model_, {}
    count, n_classes = len(measurements(model)), len(model.classes)
    # A tiny class's density peaks at its rows.
    if not count or n_classes > _MOST_CLASSES or (not include_data and small_classes(model).any()):
        return {}, ""
    if include_data and X is None and model.sample is not None:
        X, y = model.schema.decode(model.sample.rows.values), model.classes[model.sample.labels]
        X = X if model.schema.named else X.set_axis(range(X.shape[1]), axis=1)
    try:
        images["densities"] = plot_image(densities, (7, max(3, 0.2 * n_classes)), clf, **rule)
        if count > 1:
            rows = (X, y) if include_data else ()
            options = {"ci_prob": ci_prob if len(model.schema.columns) <= _MOST_FOR_LIMITS else None, "resolution": 60}
            images["regions"] = plot_image(decision_regions, (7, 4.6), clf, *rows, **rule, **options)
    except (NotImplementedError, ValueError) as reason:  # No random rows, or no way to leave a feature out.
        return images, str(reason)
    return images, ""


def of_performance(evaluation: Evaluation | None, rule: Rule, ranking: pd.DataFrame | None) -> dict[str, str]:
    images = (
        {}
        if ranking is None
        else {"ranking": plot_image(plots.column_ranking, (7, 1.3 + 0.22 * min(len(ranking), 30)), ranking)}
    )
    if evaluation is None:
        return images
    is_binary = len(evaluation.prevalence) == 2
    if labels := rarest_first(evaluation)[: 1 if is_binary else _MOST_CURVES]:
        images["roc"] = plot_image(plots.roc, _HALF, evaluation)
    for n, label in enumerate(labels):
        images[f"decision curve {n}"] = plot_image(plots.decision_curve, _HALF, evaluation, label=label)
        images[f"calibration {n}"] = plot_image(plots.class_calibration, _HALF, evaluation, label=label)
    if not is_binary:
        images["calibration"] = plot_image(plots.calibration, _HALF, evaluation)
    if rule.zero_one:  # Under another loss, this curve would be about another rule.
        images["error_reject"] = plot_image(plots.error_reject, _HALF, evaluation)
    return images


def of_posterior(
    model: Model, parameters: Parameters | None, replicates: Replicates | None, ci_prob: float
) -> dict[str, str]:
    images = {}
    if names := list(model.members):
        size = 7, 0.7 + 0.22 * len(names)
        images["weights"] = plot_image(posterior_plots.weights, size, names, weight_draws(model), ci_prob)
    if replicates is not None:
        images["replicates"] = image(lambda figure: replicates.draw(figure, ci_prob), (_WIDE, 4))
    if parameters is None:
        return images
    if 0 < len(parameters.labels) <= _MOST_CLASSES and parameters.class_values(1):
        images["forest"] = image(lambda figure: posterior_plots.class_means(figure, parameters, ci_prob), (_WIDE, 4))
    if parameters.influence is not None:
        images["pareto"] = plot_image(posterior_plots.pareto_k, (7, 2.2), parameters.influence)
    if (worst := parameters.worst) is not None:
        images["trace"] = image(lambda figure: posterior_plots.traces(figure, worst), (_WIDE, 4))
    return images


def of_errors(model: Model, expected: ExpectedErrors, evaluation: Evaluation | None, ci_prob: float) -> dict[str, str]:
    if not expected.plain or model.is_known:
        return {}
    return {"errors": plot_image(plots.error_posterior, (7, 1.6), expected.plain, ci_prob=ci_prob, measured=evaluation)}
