"""Settings of the native libraries that decide how fast, and how repeatably, a worker runs."""

import ctypes
import platform
from contextlib import AbstractContextManager
from functools import cache

from threadpoolctl import ThreadpoolController

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@cache
def recycle_memory() -> None:
    """Make glibc reuse freed blocks instead of mapping new pages for each temporary array.

    These are the limits that it would reach by itself in time, unless a Dask nanny has fixed
    lower ones. They save a third of the time with Gaussian dictionaries.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 64 * 2**20)


@cache
def _controller() -> ThreadpoolController:
    import numpy  # noqa: F401  The controller sees only the libraries that are loaded.

    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[object]:
    """Threads would compete with the other workers, and change the order of sums."""
    return _controller().limit(limits=1, user_api="blas")
