"""From a template to a page on disk. Whatever a template is given stays text."""

import platform
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from ..inputs.atomic import replacing

_PACKAGES = ("bayesdecide", "pymc", "nutpie", "arviz", "numpy", "scipy", "numba", "scikit-learn", "xarray")


def write_page(template: str, path: str | PathLike[str], /, **context: Any) -> Path:
    """Fill in a file of `templates/`, which also gets `versions` and `date`, and put it at `path` in one step."""
    page = _environment().get_template(template).render(versions=versions(), date=datetime.now(UTC).date(), **context)
    with replacing(path) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")
    return Path(path)


def versions() -> dict[str, str]:
    return {"Python": platform.python_version()} | {name: version(name) for name in _PACKAGES}


def percent(share: float) -> str:
    if not np.isfinite(share):
        return "–"
    if 0.999 < share < 1 - 1e-12:
        return ">99.99%" if share > 1 - 5e-5 else f"{share:.2%}"
    return "<0.01%" if 0 < share < 5e-5 else f"{share:.2%}" if 0 < share < 0.01 else f"{share:.1%}"


def number(value: float, scale: float | None = None) -> str:
    """To three figures or, given a standard deviation as `scale`, to two of that."""
    if not np.isfinite(value):
        return "∞" if value > 0 else "–"
    if scale is None or not 1e-6 < scale < 1e12:
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.3g}"
    return f"{value:,.{max(0, 1 - int(np.floor(np.log10(scale))))}f}"


def fraction(value: float) -> str:
    return f"{value:.3f}" if np.isfinite(value) else "–"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": percent, "number": number, "fraction": fraction}
    return environment
