"""The memory that Linux's control groups allow this process, as in a container or a cluster's job."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

_PROCESS = Path("/proc/self")
# By the type of file system: versions 1 and 2.
_LIMIT_FILES = {"cgroup": "memory.limit_in_bytes", "cgroup2": "memory.max"}


def memory_limits() -> list[int]:
    """In bytes, for this process's group and those above it. Every one applies."""
    limits = []
    with suppress(OSError, ValueError):  # Not Linux, or a sandbox that imitates it in part.
        for file in _limit_files():
            with suppress(OSError, ValueError):  # A group with no limit has no file, or one that says "max".
                limits.append(int(file.read_text()))
    return limits


def _limit_files() -> Iterator[Path]:
    groups = _own_groups()
    for line in _lines("mountinfo"):
        mount, _, system = line.partition(" - ")
        (top, folder), kind = mount.split()[3:5], system.partition(" ")[0]
        if kind in groups:
            # A container sees the tree from its own group down, though its path may start from the host's.
            below = groups[kind].relative_to(top) if groups[kind].is_relative_to(top) else PurePosixPath()
            yield from (Path(folder, level, _LIMIT_FILES[kind]) for level in (below, *below.parents))


def _own_groups() -> dict[str, PurePosixPath]:
    groups = {}
    for line in _lines("cgroup"):
        _, controllers, path = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            groups["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    return groups


def _lines(name: str) -> list[str]:
    return (_PROCESS / name).read_text(errors="replace").splitlines()
