"""Cut streams of frames into batches, and run them until a budget is spent.

Batches are counted in order, and a stream stops at the first batch that meets its budget. So the
counts do not depend on the number of workers, and the stop depends only on what was counted.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from functools import reduce
from itertools import count as naturals

from symmdl.sparc import cost
from symmdl.sparc.experiment import Experiment
from symmdl.sparc.runs.frames import Counts, count
from symmdl.sparc.runs.pools import Pool

# Batches start as one chunk and double after this many, so the last is a small part of any run.
_BATCHES_PER_SIZE = 16
_LONGEST_BATCH_SECONDS = 4

Work = tuple[int, int, int]
"""A batch, its first frame to run, and the frame after the last."""


@dataclass(frozen=True)
class Budget:
    """A stream stops at whichever of these it reaches first."""

    frames: float = math.inf
    errors: float = math.inf
    seconds: float = math.inf

    def spent(self, counts: Counts) -> float:
        """Return the largest fraction used."""
        return max(
            counts.frames / self.frames,
            counts.frame_errors / self.errors,
            counts.seconds / self.seconds,
        )


def batch_frames(experiment: Experiment, batch: int) -> range:
    """Return the frames of a batch. Sweep files rely on this, so it is part of their format."""
    chunk = cost.chunk_frames(experiment)
    most = int(_LONGEST_BATCH_SECONDS / (chunk * cost.frame_seconds(experiment)))
    doublings = min(batch // _BATCHES_PER_SIZE, max(1, most).bit_length() - 1)
    earlier = _BATCHES_PER_SIZE * (2**doublings - 1)
    start = chunk * (earlier + (batch - _BATCHES_PER_SIZE * doublings) * 2**doublings)
    return range(start, start + chunk * 2**doublings)


@dataclass(frozen=True)
class Piece:
    """The counts of a batch, or of the part of one that a limit on frames left."""

    experiment: Experiment
    seed: int
    batch: int
    start: int
    counts: Counts


@dataclass
class Stream:
    experiment: Experiment
    seed: int
    pieces: list[Piece] = field(default_factory=list)
    """No two overlap, and those of one batch follow each other from its start."""

    def __post_init__(self) -> None:
        self.total = reduce(Counts.plus, (piece.counts for piece in self.pieces), Counts())

    def add(self, piece: Piece) -> None:
        self.pieces.append(piece)
        self.total = self.total.plus(piece.counts)

    def missing(self, frames: float) -> Iterator[Work]:
        """Yield what has not been run of the first `frames` frames."""
        reached = {piece.batch: piece.start + piece.counts.frames for piece in self.pieces}
        for batch in naturals():
            span = batch_frames(self.experiment, batch)
            if span.start >= frames:
                return
            start, stop = reached.get(batch, span.start), int(min(span.stop, frames))
            if start < stop:
                yield batch, start, stop


def _count_each(experiment: Experiment, seed: int, work: Sequence[Work]) -> list[Counts]:
    return [count(experiment, seed, start, stop) for _, start, stop in work]


class _Lane:
    """A stream's batches that have been handed out and not yet counted, oldest first."""

    def __init__(self, stream: Stream, budget: Budget) -> None:
        self.stream, self.budget, self.missing = stream, budget, stream.missing(budget.frames)
        self.sent: deque[tuple[list[Work], Future[list[Counts]]]] = deque()

    @property
    def open(self) -> bool:
        return self.budget.spent(self.stream.total) < 1

    def send(self, pool: Pool) -> Future[list[Counts]] | None:
        experiment, work, seconds = self.stream.experiment, [], 0.0
        for batch, start, stop in self.missing if self.open else ():
            work.append((batch, start, stop))
            seconds += (stop - start) * cost.frame_seconds(experiment)
            if seconds >= pool.least_seconds:
                break
        if not work:
            return None
        self.sent.append((work, pool.submit(_count_each, experiment, self.stream.seed, work)))
        return self.sent[-1][1]

    def collect(self, record: Callable[[Piece], None]) -> None:
        while self.sent and self.open and self.sent[0][1].done():
            work, future = self.sent.popleft()
            for (batch, start, _), counts in zip(work, future.result(), strict=True):
                if self.open:
                    piece = Piece(self.stream.experiment, self.stream.seed, batch, start, counts)
                    self.stream.add(piece)
                    record(piece)
        while self.sent and not self.open:
            self.sent.pop()[1].cancel()


def run(
    streams: Sequence[Stream], budget: Budget, pool: Pool, record: Callable[[Piece], None]
) -> None:
    """Extend the streams in turn, and pass each piece to `record` as it is counted."""
    turns = deque(_Lane(stream, budget) for stream in streams)
    running: dict[Future[list[Counts]], _Lane] = {}
    while True:
        room = pool.room()
        while turns and len(running) < room:
            lane = turns.popleft()
            if future := lane.send(pool):
                running[future] = lane
                turns.append(lane)
        if not running:
            return
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            running.pop(future).collect(record)
        running = {future: lane for future, lane in running.items() if lane.open}
