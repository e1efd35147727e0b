"""Work spread over threads. No pool outlives a call, so forking and calling from several threads are safe."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from queue import Empty, SimpleQueue
from typing import Any

import numba
from numba.np.ufunc import parallel as numba_threads
from threadpoolctl import ThreadpoolController

from ..costs import CACHE_FLOATS, CHUNK_FLOATS
from .tiles import TILE

# A small chunk fits in the cache or, if that is more, holds this many rows.
_SMALL_ROWS = 2048
# Below this many operations, starting a thread costs more than it saves.
_THREAD_WORK = 400_000

_worker = threading.local()


class _Stopped(Exception):
    """Ends a job whose result is no longer wanted."""


class _SerialBlas:
    """Keeps BLAS to one thread while any of our threads run, whoever started them."""

    def __init__(self) -> None:
        self.lock, self.users = threading.Lock(), 0
        self.limit: Any = None
        self.allowed_before: list[int] = []

    def allowed(self) -> list[int]:
        """The threads that each BLAS library may use, but for our own limit."""
        with self.lock:
            return self.allowed_before if self.users else _allowed("blas")

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self.lock:
            if not self.users:
                self.allowed_before = _allowed("blas")
                self.limit = _pools("blas").limit(limits=1)
            self.users += 1
        try:
            yield
        finally:
            with self.lock:
                self.users -= 1
                if not self.users:
                    self.limit.restore_original_limits()


@cache
def _pools(user_api: str) -> ThreadpoolController:
    return ThreadpoolController().select(user_api=user_api)


def _allowed(user_api: str) -> list[int]:
    return [count for pool in _pools(user_api).lib_controllers if (count := pool.num_threads)]


def _numba_allows() -> int:
    # `numba.get_num_threads` would start numba's own pool, and takes locks that a fork can leave held.
    # This function exists once that pool has started, as it has after `numba.set_num_threads`.
    read = getattr(numba_threads, "_get_num_threads", None)
    return read() if read else numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


_serial_blas = _SerialBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _SerialBlas.__init__(_serial_blas))


def thread_count() -> int:
    """The fewest that numba, BLAS or OpenMP may use, as set by the user or joblib; 1 inside one of our own threads."""
    if hasattr(_worker, "stopping"):
        return 1
    return min([_numba_allows(), *_serial_blas.allowed(), *_allowed("openmp")])


def stop_if_interrupted() -> None:
    """Long jobs call this between steps, so that Ctrl-C or an error in a sibling ends them soon."""
    if hasattr(_worker, "stopping") and _worker.stopping.is_set():
        raise _Stopped


def parallel_map[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], serial: bool = False
) -> list[Result]:
    """`[function(item) for item in items]`, on as many threads as are allowed.

    Jobs that go through PyMC must be `serial`, since it does not compile safely on several threads.
    """
    jobs = list(items)
    threads = min(thread_count(), len(jobs)) if len(jobs) > 1 and not serial else 1
    if threads <= 1:
        return [function(job) for job in jobs]
    stopping, waiting = threading.Event(), SimpleQueue[int]()
    results: dict[int, Result] = {}
    for position in range(len(jobs)):
        waiting.put(position)

    def work() -> None:
        _worker.stopping = stopping
        try:
            with suppress(Empty, _Stopped):
                while not stopping.is_set():
                    position = waiting.get_nowait()
                    results[position] = function(jobs[position])
        except BaseException:
            stopping.set()
            raise
        finally:
            del _worker.stopping

    # This thread works too: it is already running, and it is where Ctrl-C arrives.
    with _serial_blas(), ThreadPoolExecutor(threads - 1) as pool:
        try:
            others = [pool.submit(work) for _ in range(threads - 1)]
            work()
            for other in others:
                other.result()
        finally:
            stopping.set()
    return [results[position] for position in range(len(jobs))]


def map_chunks[Result](function: Callable[[slice], Result], rows: int, width: int, small: bool = False) -> list[Result]:
    """Apply `function` to slices that cover `rows` rows, each of which needs about `width` numbers.

    `small` is for a function that costs little to call: its chunks then stay in the cache, and share out evenly.
    """
    floats = min(max(CACHE_FLOATS, _SMALL_ROWS * width), CHUNK_FLOATS) if small else CHUNK_FLOATS
    chunks = -(-rows * width // floats)
    if rows * width >= _THREAD_WORK:
        chunks += -chunks % thread_count()
    size = max(1, -(-rows // max(chunks, 1)))
    size += -size % TILE if size > TILE // 2 else 0  # A kernel takes as long over part of a tile as over all.
    return parallel_map(function, (slice(start, start + size) for start in range(0, max(rows, 1), size)))
