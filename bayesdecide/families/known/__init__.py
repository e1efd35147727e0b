"""Class densities that are known, as in a textbook, so that nothing is inferred."""

from .family import KnownDensities, adopt_densities

__all__ = ["KnownDensities", "adopt_densities"]
