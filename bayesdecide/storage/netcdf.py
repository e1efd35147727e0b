"""The file: a tree's groups at the root, packed state in one more group, and a checksum at the end."""

import io
import zlib
from collections.abc import Callable
from compression import zstd
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import h5py
import numpy as np

from ..inputs.atomic import replacing
from . import format1
from .packing import UnknownRecordError, pack, unpack

if TYPE_CHECKING:
    import xarray as xr

FORMAT_VERSION = 2
# Each takes a record of its version to the next version.
_UPGRADES = {1: format1.upgrade}

_STATE = "bayesdecide_state"
_HDF5 = b"\x89HDF\r\n\x1a\n"


def write(path: str | PathLike[str], state: Any, tree: "xr.DataTree") -> None:
    """Save `tree` and `state`. A failure leaves the old file."""
    import xarray as xr

    records, arrays = pack(state)
    parts: dict[str, Any] = {"records": zstd.compress(records), "arrays": zstd.compress(arrays)}
    groups = {node.path: _portable(node.to_dataset(inherit=False)) for node in tree.subtree}
    groups["/"].attrs["format_version"] = FORMAT_VERSION
    groups[_STATE] = xr.Dataset({name: (f"{name}_byte", np.frombuffer(part, np.uint8)) for name, part in parts.items()})
    # Built in memory, because HDF5 does not recover from a write that fails, as on a full disk.
    content = xr.DataTree.from_dict(groups).to_netcdf(engine="h5netcdf")
    with replacing(path) as temporary, temporary.open("wb") as file:
        file.write(content)
        file.write(_seal(content))


def read(path: str | PathLike[str], functions: Callable[[str], Any]) -> tuple[Any, Callable[[], "xr.DataTree"]]:
    """The state, and a function that gives the tree. Until that is called, xarray is not imported."""
    with Path(path).expanduser().open("rb") as file:
        if file.read(len(_HDF5)) != _HDF5:
            raise _foreign(path)
    content = Path(path).expanduser().read_bytes()
    version, *parts = _state(content, path)
    records, arrays = (part.tobytes() if version == 1 else zstd.decompress(part.tobytes()) for part in parts)
    upgrades = [_UPGRADES[older] for older in range(version, FORMAT_VERSION)]
    try:
        return unpack(records, memoryview(arrays), functions, upgrades), _HeldTree(content)
    except UnknownRecordError as error:
        raise ValueError(
            f"{path} names the record {error}, which this version of bayesdecide does not have. "
            "Load it with the version that saved it."
        ) from None


class _HeldTree:
    """The tree in a file's bytes, which stay the same whatever becomes of the file."""

    def __init__(self, content: bytes) -> None:
        self.content = content

    def __call__(self) -> "xr.DataTree":
        return self._tree.copy()

    @cached_property
    def _tree(self) -> "xr.DataTree":
        import xarray as xr

        tree = xr.load_datatree(io.BytesIO(self.content), engine="h5netcdf").drop_nodes(_STATE)
        del tree.attrs["format_version"]
        return tree


def _seal(content: bytes | memoryview) -> bytes:
    """A checksum of the whole file. It goes after the end, where HDF5 readers do not look."""
    return b"crc32:%08x" % zlib.crc32(content)


def _state(content: bytes, path: Any) -> tuple[int, np.ndarray, np.ndarray]:
    end = len(content) - len(_seal(b""))
    whole = content[end:] == _seal(memoryview(content)[:end])
    damaged = ValueError(
        f"{path} is truncated or damaged, or was changed after it was saved. Copy or save the model again."
    )
    try:
        with h5py.File(io.BytesIO(content)) as file:
            version = np.ravel(file.attrs.get("format_version", 0))[0]
            ours = _STATE in file
            if whole and ours and version in (*_UPGRADES, FORMAT_VERSION):
                return int(version), file[_STATE]["records"][:], file[_STATE]["arrays"][:]
    except (OSError, KeyError, RuntimeError, ValueError, OverflowError) as error:
        raise damaged from error
    if isinstance(version, np.integer) and version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, from a newer bayesdecide; this one reads up to version "
            f"{FORMAT_VERSION}. Upgrade bayesdecide."
        )
    raise damaged if ours else _foreign(path)


def _foreign(path: Any) -> ValueError:
    return ValueError(f"{path} is not a bayesdecide model file. Models are written by `save` or `fit`.")


def _portable(group: "xr.Dataset") -> "xr.Dataset":
    """The group with text in place of the labels and attributes that netCDF has no type for."""
    group = group.drop_encoding()
    for name, coordinate in list(group.coords.items()):
        if coordinate.dtype.kind not in "biufUM" or not isinstance(coordinate.dtype, np.dtype):
            values = np.asarray(coordinate.values.tolist())
            values = values if values.dtype.kind in "biufU" else values.astype(str)
            group = group.assign_coords({name: (coordinate.dims, values, coordinate.attrs)})
    holders: list[Any] = [group, *group.variables.values()]
    for holder in holders:
        holder.attrs = {
            name: value if np.ndim(value) < 2 and np.asarray(value).dtype.kind in "iufU" else str(value)
            for name, value in holder.attrs.items()
        }
    return group
