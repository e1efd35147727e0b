"""A model to and from one netCDF file, with no pickle."""

from .archive import load, save

__all__ = ["load", "save"]
