"""The user's own PyMC model as a family."""

from .adopting import adopt_pymc
from .family import PyMCFamily

__all__ = ["PyMCFamily", "adopt_pymc"]
