"""The one way in which this package calls numba."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any

import numba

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
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # A read-only install with no writable home: compile in each process.
        return numba.njit(**_OPTIONS)(function)


def step(function: Callable[..., Any]) -> Any:
    """A part of a kernel, which Python cannot call. Leaving out its wrapper halves the compile time."""
    return numba.njit(**_PART_OPTIONS)(function)


def inline(function: Callable[..., Any]) -> Any:
    """A scalar function whose arithmetic stays in order and merges into the caller's vectorised loop."""
    options: dict[str, Any] = _PART_OPTIONS | {"fastmath": {"contract"}, "forceinline": True}
    return numba.njit(**options)(function)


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
