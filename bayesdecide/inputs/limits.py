"""The stated limits on size, refused at once instead of after an hour or by the operating system."""

import sys

from .cgroups import memory_limits

MAX_FEATURES = 20_000
MAX_CLASSES = 1_000
MAX_LEVELS = 10_000

# Asking the system takes longer than small requests do.
_ALWAYS_GRANTED = 2**24


def require_features(count: int) -> None:
    if count > MAX_FEATURES:
        raise ValueError(
            f"X has {count:,} features, and the limit is {MAX_FEATURES:,}. Select features or reduce them "
            "(with PCA, say) first. If the cases are in columns, transpose the table."
        )


def require_classes(count: int) -> None:
    if count > MAX_CLASSES:
        raise ValueError(
            f"y has {count:,} classes, and the limit is {MAX_CLASSES:,}. Merge rare classes, and check "
            "that y is not an identifier or a measurement."
        )


def require_levels(count: int, column: str) -> None:
    if count > MAX_LEVELS:
        raise ValueError(
            f"Column {column!r} has {count:,} categories, and the limit is {MAX_LEVELS:,}. Merge rare "
            "categories, or leave the column out."
        )


def require_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Raise MemoryError if `what` needs more memory than this process can have."""
    if n_bytes > _ALWAYS_GRANTED and n_bytes > (room := _room()):
        raise MemoryError(
            f"{what[:1].upper()}{what[1:]} would take {n_bytes / 1e9:,.2f} GB of memory, and this process "
            f"can have {room / 1e9:,.2f} GB more. {remedy[:1].upper()}{remedy[1:].rstrip('.')}."
        )


def _room() -> int:
    import psutil

    used = psutil.Process().memory_info()
    # The total, not what is free just now: a refusal should not depend on what else is running.
    room = min([psutil.virtual_memory().total, *memory_limits()]) - used.rss
    if sys.platform != "win32":
        import resource

        cap, _ = resource.getrlimit(resource.RLIMIT_AS)
        if cap != resource.RLIM_INFINITY:
            room = min(room, cap - used.vms)
    return max(room, 0)
