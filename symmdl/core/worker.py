"""Run work in a process that can be killed.

SymPy can run for ever and signals do not interrupt FLINT, so open-ended steps run here.
"""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

from symmdl.core.errors import TimeLimit, Undecided

Result = TypeVar("Result")


def within(seconds: float, task: Callable[[], Result]) -> Result:
    """Return `task()`, or raise what it raised, or raise `TimeLimit`."""
    ((_, outcome),) = each_within(seconds, [task], workers=1)
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def each_within(
    seconds: float, tasks: Sequence[Callable[[], Result]], workers: int | None = None
) -> Iterator[tuple[int, Result | Exception]]:
    """Yield (index, result or exception) as tasks finish; each has its own process and limit."""
    context = _context()
    workers = workers or cores()
    waiting = list(enumerate(tasks))[::-1]
    running: dict[Any, tuple[int, Any, float]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < workers:
                index, task = waiting.pop()
                receiver, sender = context.Pipe(duplex=False)
                process = context.Process(target=_serve, args=(task, sender, seconds))
                process.start()
                sender.close()
                running[receiver] = (index, process, time.monotonic() + seconds)
            first_deadline = min(deadline for _, _, deadline in running.values())
            ready = wait(list(running), timeout=max(0.0, first_deadline - time.monotonic()))
            for receiver, (index, process, deadline) in list(running.items()):
                if receiver in ready:
                    outcome = _receive(receiver)
                elif time.monotonic() >= deadline:
                    outcome = TimeLimit(f"stopped at the time limit of {seconds:g} s")
                else:
                    continue
                del running[receiver]
                _stop(process, receiver)
                yield index, outcome
    finally:
        for receiver, (_, process, _) in running.items():
            _stop(process, receiver)


def _context() -> Any:
    # Forking saves the half second that importing SymPy takes, but is safe only on Linux.
    if sys.platform == "linux":
        return multiprocessing.get_context("fork")
    from loky.backend import get_context

    return get_context("loky")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _serve(task: Callable[[], object], sender: Connection, seconds: float) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(50_000)
    gc.freeze()  # Collecting the parent's objects would copy every page that they lie on.
    if sys.platform != "win32" and threading.current_thread() is threading.main_thread():
        # The default action of an alarm ends a worker whose parent was itself killed.
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(min(int(seconds), 10**8) + 5)
    try:
        outcome = task()
    except Exception as error:
        error.add_note(traceback.format_exc())
        outcome = error
    sender.send(outcome)


def _receive(receiver: Connection) -> Any:
    try:
        return receiver.recv()
    except EOFError:
        return Undecided("the worker process died, probably for lack of memory")


def _stop(process: Any, receiver: Connection) -> None:
    if process.is_alive():
        os.kill(process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
    process.join()
    receiver.close()
