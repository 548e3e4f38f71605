"""Where batches run: in this process, in local processes, or on a Dask cluster."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from symmdl.core.errors import InputError, Undecided

_CONNECT_SECONDS = 10
_RECOUNT_SECONDS = 5


@dataclass(frozen=True)
class Pool:
    submit: Callable[..., Future[Any]]
    room: Callable[[], int]
    """How many tasks to hand out at once: enough that no worker waits for its next."""
    least_seconds: float = 0.0
    """Shorter batches travel together, so that handing them out costs little beside them."""


def _at_once(function: Callable[..., Any], *arguments: Any) -> Future[Any]:
    future: Future[Any] = Future()
    future.set_result(function(*arguments))
    return future


@contextmanager
def local(workers: int) -> Iterator[Pool]:
    if workers == 1:
        yield Pool(_at_once, lambda: 1)
        return
    lifeline = multiprocessing.Pipe(duplex=False)
    if sys.platform == "linux":
        # Forked workers inherit the imports and the compiled kernels.
        kind, context = ProcessPoolExecutor, multiprocessing.get_context("fork")
        executor: Any = kind(workers, context, _follow_parent, lifeline)
    else:
        import loky

        executor = loky.ProcessPoolExecutor(workers, initializer=_follow_parent, initargs=lifeline)

    # A batch that has been handed out is left to finish: the executor's thread fails if a
    # cancelled one is still queued when the workers are stopped.
    def submit(*call: Any) -> Future[Any]:
        future = executor.submit(*call)
        future.cancel = lambda: False
        return future

    try:
        yield Pool(submit, lambda: 2 * workers)
    except BrokenProcessPool:
        raise Undecided("a worker process died, probably for lack of memory") from None
    finally:
        for end in lifeline:
            end.close()
        executor.shutdown()


def _follow_parent(reader: Any, writer: Any) -> None:
    """Make this worker exit as soon as the parent closes the pipe, or is killed."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            reader.recv()
        os._exit(0)

    writer.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def cluster(address: str, waiting: Callable[[], None]) -> Iterator[Pool]:
    """Dask reruns the batches of a worker that dies, and workers may join at any time."""
    try:
        from distributed import Client, KilledWorker
        from distributed.comm.core import CommClosedError
    except ImportError:
        raise InputError("--scheduler needs Dask; install symmdl with its cluster extra") from None
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    try:
        client: Any = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    threads, counted = 0, -_RECOUNT_SECONDS

    def room() -> int:
        nonlocal threads, counted
        if time.monotonic() - counted >= _RECOUNT_SECONDS:
            threads, counted = sum(client.nthreads().values()), time.monotonic()
            if not threads:
                waiting()
        return 4 * max(1, threads)

    try:
        yield Pool(client.get_executor(pure=False).submit, room, least_seconds=0.25)
    except (CancelledError, CommClosedError, KilledWorker) as error:
        raise Undecided(f"the cluster stopped working: {error!r}") from None
    finally:
        client.close()
