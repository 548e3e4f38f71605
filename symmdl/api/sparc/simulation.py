"""Error rates by simulation."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from symmdl.api.arguments import whole_number
from symmdl.api.sparc import options as checked
from symmdl.core.worker import cores
from symmdl.report import sparc as report
from symmdl.report.document import Document
from symmdl.report.plain import to_csv
from symmdl.report.result import Result
from symmdl.sparc import cost, gpu
from symmdl.sparc.runs import batches, pools
from symmdl.sparc.runs.batches import Budget, Piece, Stream
from symmdl.sparc.runs.frames import warm_up
from symmdl.sparc.runs.point import Point

MAX_FRAMES = 10**15
Progress = Callable[[float, Sequence[Stream]], None]
"""Gets the fraction of the budget that is spent, and the streams with their counts so far."""


@dataclass(frozen=True, repr=False)
class Simulation(Result):
    """Each key of the JSON form, such as `section_error_rate`, is also an attribute."""

    point: Point
    stem = "simulation"

    def __getattr__(self, name: str) -> Any:
        if name == "point" or name not in (data := self.data()):
            raise AttributeError(f"a simulation has no {name!r}")
        return data[name]

    def data(self) -> dict[str, Any]:
        return self.point.data()

    def document(self) -> Document:
        return report.simulation(self.point)

    def render(self, format: str = "text") -> str:
        return to_csv(report.flat([self.point])) if format == "csv" else super().render(format)


def simulate(
    *,
    frames: int | str = 100,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    confidence: float = 0.95,
    progress: Progress | None = None,
    **options: object,
) -> Simulation:
    """Send random messages through random codes, and count section, bit and frame errors.

    The options are those of `symmdl sparc simulate`: `sections`, `section_size`, `rate` (bits) or
    `length`, `snr` or `snr_db` or `ebn0_db`, `dictionary`, `allocation`, `decoder` and so on.
    A seed gives the same counts for any number of workers; the default is one for each core.

    >>> simulate(sections=64, section_size=32, rate=0.8, snr=15, frames=20).section_errors
    0
    """
    stream = Stream(checked.experiment(options), checked.checked_seed(seed))
    budget = Budget(whole_number(frames, "frames", 1, MAX_FRAMES))
    miss = checked.checked_miss(confidence)
    execute([stream], budget, usable_workers([stream], workers, scheduler), scheduler, progress)
    return Simulation(Point(stream.experiment, (stream.seed,), stream.total, miss))


def usable_workers(streams: Sequence[Stream], workers: int | None, scheduler: str | None) -> int:
    """Return how many local workers fit. Refuse at once what cannot run."""
    wanted = cores() if workers is None else whole_number(workers, "workers", 1, 1024)
    fitting = min(cost.affordable_workers(stream.experiment) for stream in streams)
    for stream in streams:
        _ = stream.experiment.design.powers  # an allocation can be impossible
        if scheduler is None and stream.experiment.device == "cuda":
            gpu.require(stream.experiment)
    return min(wanted, fitting)


def execute(
    streams: Sequence[Stream],
    budget: Budget,
    workers: int,
    scheduler: str | None,
    progress: Progress | None,
    keep: Callable[[Piece], None] | None = None,
) -> None:
    """Extend the streams until the budget is spent."""
    totals = {(s.experiment.key, s.seed): s for s in streams}
    spent = {name: min(1.0, budget.spent(s.total)) for name, s in totals.items()}

    def record(piece: Piece) -> None:
        if keep:
            keep(piece)
        name = piece.experiment.key, piece.seed
        spent[name] = min(1.0, budget.spent(totals[name].total))
        if progress:
            progress(sum(spent.values()) / len(spent), streams)

    if scheduler is None:
        for stream in streams:
            if budget.spent(stream.total) < 1:
                warm_up(stream.experiment)
        chunks = sum(budget.frames / cost.chunk_frames(s.experiment) for s in streams)
        where = pools.local(workers if chunks > 1 else 1)
    else:
        where = pools.cluster(scheduler, lambda: print("Waiting for workers", file=sys.stderr))
    with where as pool:
        batches.run(streams, budget, pool, record)
