"""Settings of the native libraries that decide how fast, and how repeatably, a worker runs."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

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
def _openblas() -> tuple[Any, Any] | None:
    """Return the functions that get and set the thread count of NumPy's OpenBLAS."""
    library = ctypes.CDLL(np._core._multiarray_umath.__file__)  # type: ignore
    for name in ("scipy_openblas_{}_num_threads64_", "openblas_{}_num_threads"):
        if hasattr(library, name.format("get")):
            return library[name.format("get")], library[name.format("set")]
    return None


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Threads would compete with the other workers, and change the order of sums."""
    get, put = _openblas() or (lambda: 1, None)
    threads = get()
    if put is None or threads == 1:
        yield
        return
    put(1)
    try:
        yield
    finally:
        put(threads)
