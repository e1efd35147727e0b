"""Plots as images for the page. They are drawn apart from pyplot, and from the user's style."""

import base64
import io
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from ..classifier import BayesClassifier
from ..storage.archive import small_classes
from .maps import decision_regions, densities
from .views import measurements

# Text stays text in the SVG, so the browser can draw scripts that matplotlib's font lacks.
_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "bayesdecide", "font.size": 10}
_MOST_CLASSES = 40


def image(draw: Callable[[Figure], Any], size: tuple[float, float]) -> str:
    """An SVG, as a data address."""
    content = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(size, layout="constrained")
        draw(figure)
        figure.savefig(content, format="svg", metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(content.getvalue()).decode()}"


def plot_image(plot: Callable[..., Any], size: tuple[float, float], *args: Any, **options: Any) -> str:
    """`image` for one of `plots`."""
    return image(lambda figure: plot(*args, ax=figure.subplots(), **options), size)


def figures_of_model(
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
            rows, options = (X, y) if include_data else (), {"ci_prob": ci_prob, "resolution": 60}
            images["regions"] = plot_image(decision_regions, (7, 4.6), clf, *rows, **rule, **options)
    except (NotImplementedError, ValueError) as reason:  # No random rows, or no way to leave a feature out.
        return images, str(reason)
    return images, ""
