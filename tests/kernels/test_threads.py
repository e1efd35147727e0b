import multiprocessing
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numba
import pytest
import sklearn.base  # noqa: F401  It loads OpenMP.
from threadpoolctl import threadpool_info, threadpool_limits

from bayesdecide.kernels.threads import map_chunks, parallel_map, thread_count

pytestmark = pytest.mark.skipif(thread_count() < 2, reason="needs two threads")


def threads_used():
    def job(_):
        time.sleep(0.02)  # Long enough for every thread to get one.
        return threading.get_ident()

    return len(set(map_chunks(job, rows=8_000, width=2_000)))


@pytest.mark.parametrize("user_api", [None, "blas", "openmp"])
def test_threadpool_limits_bound_our_threads_while_they_last(user_api):
    before = threadpool_info()
    for limit in (1, 2):
        with threadpool_limits(limit, user_api):
            assert threads_used() == limit
    assert threads_used() > 1
    assert threadpool_info() == before


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("limit", [1, 2])
def test_numbas_setting_bounds_our_threads_here_and_after_a_fork(limit):
    before = numba.get_num_threads()
    numba.set_num_threads(limit)
    try:
        assert threads_used() == limit
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.apply_async(threads_used).get(timeout=30) == limit
    finally:
        numba.set_num_threads(before)


def test_our_own_limit_on_blas_is_not_taken_for_the_users():
    started, finish = threading.Event(), threading.Event()

    def job(_):
        started.set()
        finish.wait(30)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(parallel_map, job, range(2))
        started.wait(30)
        used = threads_used()
        finish.set()
    assert used > 1


def test_asking_starts_no_pool_of_numbas():
    program = (
        "import numba; from bayesdecide.kernels.threads import thread_count;"
        "print(thread_count()); numba.threading_layer()"
    )
    environment = os.environ | {"NUMBA_NUM_THREADS": "1"}
    result = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert result.stdout == "1\n"
    assert "Threading layer is not initialized" in result.stderr
