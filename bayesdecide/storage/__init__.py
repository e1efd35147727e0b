"""A DataTree and nested settings to and from one netCDF file, with no pickle. It knows no classifier."""

from .netcdf import FORMAT_VERSION, read, write

__all__ = ["FORMAT_VERSION", "read", "write"]
