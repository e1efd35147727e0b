"""The user's own PyMC model as a family."""

from .adopting import adopt_pymc
from .family import PyMCFamily
from .origin import Origin

__all__ = ["Origin", "PyMCFamily", "adopt_pymc"]
