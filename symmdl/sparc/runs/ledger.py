"""The CSV file in which a sweep keeps its counts: one row for each piece of a batch.

Rows are only ever appended. Each names its settings by a key and ends in a checksum, so a torn or
edited row is never taken for a result.
"""

import csv
import io
import os
import time
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

from symmdl.core.errors import InputError
from symmdl.core.files import read_text
from symmdl.sparc.design import Design
from symmdl.sparc.experiment import Experiment
from symmdl.sparc.runs.batches import Piece, Stream, batch_frames
from symmdl.sparc.runs.frames import Counts

VERSION = 1
MAX_BYTES = 2 * 10**9
_DESIGN = {field.name: field.type for field in fields(Design)}
_DECODING = {field.name: field.type for field in fields(Experiment) if field.name != "design"}
_SETTINGS = [*_DESIGN, *_DECODING]
COLUMNS = ["version", "key", "seed", "batch", "start", "rate", *_SETTINGS, *Counts._fields, "check"]
_SYNC_SECONDS = 2

Streams = dict[tuple[str, int], Stream]


def read(paths: Sequence[Path]) -> Streams:
    """Return the streams in some files, by key and seed, with no frame counted twice."""
    return _streams(
        piece for path in paths for piece in _parse(path, read_text(path, MAX_BYTES))[0]
    )


def to_text(streams: Iterable[Stream]) -> str:
    rows = [_line(COLUMNS, p, p is s.pieces[0]) for s in streams for p in s.pieces]
    return "".join([",".join(COLUMNS) + "\n", *rows])


def _checksum(piece: Piece) -> str:
    whole = (piece.experiment.key, piece.seed, piece.batch, piece.start, *piece.counts[:-1])
    return f"c{zlib.crc32(repr(whole).encode()):08x}"


def _line(header: Sequence[str], piece: Piece, first: bool) -> str:
    """A custom allocation can be long, so only a stream's first row spells it out."""
    experiment = piece.experiment
    cells = experiment.settings() | piece.counts._asdict()
    cells |= {
        "version": VERSION,
        "key": experiment.key,
        "seed": piece.seed,
        "batch": piece.batch,
        "start": piece.start,
        "rate": f"{experiment.design.rate_bits:.6g}",
        "shares": " ".join(map(repr, experiment.design.shares)) if first else "",
        "check": _checksum(piece),
    }
    return ",".join(str(cells.get(name, "")) for name in header) + "\n"


def _parse(path: Path, text: str) -> tuple[list[Piece], list[str], int]:
    """Return the pieces, the header, and the length of the text before any torn last row."""
    if ",".join(COLUMNS).startswith(text):
        return [], [], 0
    lines = io.StringIO(text, newline="").readlines()
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    rows = [[cell.strip() for cell in next(csv.reader([line]), [])] for line in lines]
    filled = [(number, row) for number, row in enumerate(rows) if any(row)]
    header = filled[0][1] if filled else []
    if absent := [name for name in COLUMNS if name not in header]:
        raise InputError(
            f"{path} is not a comma-separated sweep file of version {VERSION}: "
            f"its first row has no column {absent[0]!r}"
        )
    records = [(n, dict(zip(header, row, strict=False))) for n, row in filled[1:] if row != header]
    shares = {cells.get("key"): cells["shares"] for _, cells in records if _has_shares(cells)}
    experiments: dict[tuple[str, ...], Experiment] = {}
    pieces = []
    for number, cells in records:
        version = cells.get("version", "")
        if version.isdecimal() and int(version) > VERSION:
            raise InputError(f"{path} has format version {version}; upgrade symmdl to read it")
        try:
            cells["shares"] = shares.get(cells["key"], "")
            pieces.append(_piece(cells, experiments))
        except (KeyError, ValueError, ArithmeticError):
            cut_short = not lines[number].endswith("\n") or len(cells.get("check", "")) < 9
            if number == filled[-1][0] and cut_short:
                return pieces, header, sum(map(len, lines[:number]))
            raise InputError(
                f"{path}, line {number + 1} is damaged or was edited; "
                "delete it, and the sweep will run that batch again"
            ) from None
    return pieces, header, len(text)


def _has_shares(cells: dict[str, str]) -> bool:
    return bool(cells.get("shares")) and "check" in cells


def _piece(cells: dict[str, str], experiments: dict[tuple[str, ...], Experiment]) -> Piece:
    def typed(kinds: dict[str, Any]) -> dict[str, Any]:
        return {
            name: tuple(map(float, cells[name].split())) if name == "shares" else kind(cells[name])
            for name, kind in kinds.items()
        }

    spelling = tuple(cells[name] for name in _SETTINGS)
    if spelling not in experiments:
        experiments[spelling] = Experiment(Design(**typed(_DESIGN)), **typed(_DECODING))
    counts = Counts._make([*(int(cells[n]) for n in Counts._fields[:-1]), float(cells["seconds"])])
    seed, batch, start = (int(cells[name]) for name in ("seed", "batch", "start"))
    piece = Piece(experiments[spelling], seed, batch, start, counts)
    if cells["check"] != _checksum(piece) or not 0 <= counts.seconds < 1e12:
        raise ValueError
    return piece


def _streams(pieces: Iterable[Piece]) -> Streams:
    """Keep, for each batch, the chain of pieces that reaches furthest from its start."""
    batches: dict[tuple[Experiment, int, int], list[Piece]] = defaultdict(list)
    for piece in pieces:
        batches[piece.experiment, piece.seed, piece.batch].append(piece)
    streams: Streams = {}
    for (experiment, seed, batch), found in batches.items():
        chains: dict[int, list[Piece]] = {batch_frames(experiment, batch).start: []}
        for piece in sorted(found, key=lambda piece: piece.start):
            if piece.start in chains:
                chains.setdefault(piece.start + piece.counts.frames, [*chains[piece.start], piece])
        for piece in chains[max(chains)]:
            streams.setdefault((experiment.key, seed), Stream(experiment, seed)).add(piece)
    return streams


class Ledger:
    """A sweep file that is open for appending."""

    def __init__(self, path: Path, descriptor: int) -> None:
        self.path, self.descriptor, self.synced = path, descriptor, time.monotonic()
        text = read_text(path, MAX_BYTES)
        pieces, header, sound = _parse(path, text)
        self.streams, self.header = _streams(pieces), header or COLUMNS
        self.size = os.fstat(descriptor).st_size - len(text[sound:].encode())
        os.ftruncate(descriptor, self.size)
        if not header:
            self._write(to_text([]))
        elif not text[:sound].endswith("\n"):
            self._write("\n")

    def stream(self, experiment: Experiment, seed: int) -> Stream:
        return self.streams.setdefault((experiment.key, seed), Stream(experiment, seed))

    def append(self, piece: Piece) -> None:
        first = self.stream(piece.experiment, piece.seed).pieces[0]
        self._write(_line(self.header, piece, piece is first))

    def _write(self, text: str) -> None:
        content, written = text.encode(), 0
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
