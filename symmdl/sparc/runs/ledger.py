"""Append to a sweep file, so that no interruption or second writer loses or repeats a count."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from symmdl.core.errors import InputError
from symmdl.sparc.experiment import Experiment
from symmdl.sparc.runs import rows
from symmdl.sparc.runs.batches import Piece, Stream

_SYNC_SECONDS = 2


class Ledger:
    """A sweep file that is open for appending."""

    def __init__(self, path: Path, descriptor: int) -> None:
        self.path, self.descriptor, self.synced = path, descriptor, time.monotonic()
        contents = rows.read(path)
        self.streams, self.header = rows.streams(contents.pieces), contents.header or rows.COLUMNS
        self.size = os.fstat(descriptor).st_size - len(contents.torn.encode())
        os.ftruncate(descriptor, self.size)
        if not contents.header:
            self._write(rows.to_text([]))
        elif not contents.ends_line:
            self._write("\n")

    def stream(self, experiment: Experiment, seed: int) -> Stream:
        return self.streams.setdefault((experiment.key, seed), Stream(experiment, seed))

    def append(self, piece: Piece) -> None:
        first = self.stream(piece.experiment, piece.seed).pieces[0]
        self._write(rows.to_line(self.header, piece, piece is first))

    def _write(self, text: str) -> None:
        content, written = text.encode(), 0
        if self.size + len(content) > rows.MAX_BYTES:
            raise InputError(
                f"{self.path} has reached the limit of {rows.MAX_BYTES:,} bytes; "
                "go on in another file with another seed, and plot both"
            )
        try:
            while written < len(content):
                written += os.write(self.descriptor, content[written:])
            if time.monotonic() - self.synced > _SYNC_SECONDS:
                os.fsync(self.descriptor)
                self.synced = time.monotonic()
        except OSError as error:
            with suppress(OSError):
                os.ftruncate(self.descriptor, self.size)
            raise InputError(
                f"cannot write {self.path}: {error.strerror}; "
                "its rows are kept, and the same command resumes"
            ) from None
        self.size += written


_locked: set[int] = set()


@contextmanager
def locked(path: Path) -> Iterator[int]:
    """Yield a descriptor for appending to `path`, which no other writer can then open."""
    import fcntl

    try:
        if path.exists() and not path.is_file():
            raise InputError(f"cannot write {path}: it is not a regular file")
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    _locked.add(descriptor)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # A merge may have replaced the file between the two calls.
            if not os.path.samestat(os.fstat(descriptor), path.stat()):
                raise BlockingIOError
        except BlockingIOError:
            raise InputError(
                f"another sweep is writing {path}; wait for it, or write to another file and merge"
            ) from None
        except OSError as error:
            raise InputError(f"cannot lock {path}: {error.strerror}") from None
        yield descriptor
    finally:
        _locked.discard(descriptor)
        with suppress(OSError):
            os.fsync(descriptor)
        os.close(descriptor)


def _release_in_child() -> None:
    """A forked worker must not hold the lock after its parent is killed."""
    while _locked:
        os.close(_locked.pop())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_release_in_child)
