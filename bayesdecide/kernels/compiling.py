"""The one way in which this package calls numba."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any

import numba

from .caching import KernelCache
from .sources import note_import

# Reordered sums let loops vectorise. The flags that assume no NaN or infinity stay off.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "no_cfunc_wrapper": True,
}
_PART_OPTIONS: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, release the GIL, and keep the machine code on disk."""
    compiled = _jit(function, _OPTIONS)
    with suppress(RuntimeError, OSError):  # A read-only install with no writable home: compile in each process.
        compiled._cache = KernelCache(function)
    return compiled


def step(function: Callable[..., Any]) -> Any:
    """A part of a kernel, which Python cannot call. Leaving out its wrapper halves the compile time."""
    return _jit(function, _PART_OPTIONS)


def inline(function: Callable[..., Any]) -> Any:
    """A small function whose arithmetic stays in order and merges into the caller's loop.

    It may not allocate, which spares it from counting references to its arrays on every call.
    """
    return _jit(function, _PART_OPTIONS | {"fastmath": {"contract"}, "forceinline": True, "_nrt": False})


def row_kernel(function: Callable[..., Any]) -> Any:
    """A kernel whose first argument is the user's matrix: compiled once for every memory layout."""
    compiled, lock = kernel(function), threading.Lock()
    any_matrix = numba.types.Array(numba.float64, 2, "A", readonly=True)

    @wraps(function)
    def call(rows: Any, *arguments: Any) -> Any:
        if compiled.overloads:
            with suppress(TypeError):  # No version fits the other arguments yet.
                return compiled(rows, *arguments)
        with lock:
            compiled.disable_compile(False)
            compiled.compile((any_matrix, *map(numba.typeof, arguments)))
            compiled.disable_compile()
        return compiled(rows, *arguments)

    return call


def _jit(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    note_import(function.__module__)
    return numba.njit(**options)(function)
