"""Sweeps over a grid of settings, and the files that keep them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path
from typing import Any

from symmdl.api.arguments import whole_number
from symmdl.api.sparc import options as checked
from symmdl.api.sparc.simulation import MAX_FRAMES, Progress, execute, usable_workers
from symmdl.claims.figures import Figure
from symmdl.core.errors import InputError
from symmdl.core.files import read_toml, write_atomically
from symmdl.report import sparc as report
from symmdl.report.document import Document
from symmdl.report.plain import to_csv
from symmdl.report.result import Result
from symmdl.report.sparc_waterfall import AXES, waterfall
from symmdl.sparc.experiment import Experiment
from symmdl.sparc.runs import ledger
from symmdl.sparc.runs.batches import Budget, Stream
from symmdl.sparc.runs.frames import Counts
from symmdl.sparc.runs.point import Point

_RUN_KEYS = ("frames", "errors", "seconds", "seed")
_ALTERNATIVES = ({"rate", "length"}, {"snr", "snr_db", "ebn0_db"})


@dataclass(frozen=True, repr=False)
class Sweep(Result):
    points: Sequence[Point]
    axis: str | None = None
    stem = "sweep"

    def data(self) -> dict[str, Any]:
        return {"points": [point.data() for point in self.points]}

    def summary(self) -> Document:
        return report.sweep(self.points)

    @cached_property
    def figure(self) -> Figure:
        return waterfall(self.points, self.axis)

    def document(self) -> Document:
        table = self.summary()
        return Document(table.title, [*table.blocks, self.figure])

    def render(self, format: str = "text") -> str:
        return to_csv(report.flat(self.points)) if format == "csv" else super().render(format)


def sweep(
    file: str | Path | None = None,
    *,
    out: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    confidence: float = 0.95,
    progress: Progress | None = None,
    **options: object,
) -> Sweep:
    """Run every combination of the options, which are `simulate`'s and may be lists.

    A point stops at the first of `frames`, `errors` (frame errors) and `seconds` (summed over the
    workers). Counts are appended to the CSV file `out`; the same call resumes, and a larger budget
    extends. Options override those of the TOML `file`.

    >>> result = sweep(sections=32, section_size=16, rate=[0.5, 2.5], snr=15, frames=10)
    >>> [point.counts.frame_errors for point in result.points]
    [0, 10]
    """
    experiments, run = _plan(file, {n: v for n, v in options.items() if v is not None})
    budget, seed = _budget(run), checked.checked_seed(run.get("seed", 0))
    miss, streams = checked.checked_miss(confidence), [Stream(e, seed) for e in experiments]
    workers = usable_workers(streams, workers, scheduler)
    if out is None:
        execute(streams, budget, workers, scheduler, progress)
    else:
        with ledger.locked(Path(out)) as descriptor:
            book = ledger.Ledger(Path(out), descriptor)
            streams = [book.stream(experiment, seed) for experiment in experiments]
            execute(streams, budget, workers, scheduler, progress, book.append)
    return Sweep(_points(streams, miss))


def _plan(
    file: str | Path | None, options: dict[str, Any]
) -> tuple[list[Experiment], dict[str, Any]]:
    """Return the experiments, and the options that belong to the run as a whole."""
    shared = {} if file is None else _underscored(read_toml(Path(file), dict[str, Any]))
    grids = shared.pop("grid", [{}])
    if not isinstance(grids, list) or not grids or not all(isinstance(g, dict) for g in grids):
        raise InputError(f"{file}: write each grid as a [[grid]] table")
    merged = _overridden(shared, options)
    run = {name: merged[name] for name in _RUN_KEYS if name in merged}
    experiments = []
    for table in map(_underscored, grids):
        if misplaced := table.keys() & _RUN_KEYS:
            raise InputError(f"{file}: {misplaced.pop()} belongs above the first [[grid]]")
        merged = _overridden(_overridden(shared, table), options)
        experiments += checked.grid({n: v for n, v in merged.items() if n not in _RUN_KEYS})
    return list(dict.fromkeys(experiments)), run


def _underscored(table: Mapping[str, Any]) -> dict[str, Any]:
    return {name.replace("-", "_"): value for name, value in table.items()}


def _overridden(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    replaced = {name for names in _ALTERNATIVES if names & new.keys() for name in names}
    return {name: value for name, value in old.items() if name not in replaced} | new


def _budget(run: Mapping[str, Any]) -> Budget:
    limits: dict[str, float] = {
        name: whole_number(run[name], name, 1, MAX_FRAMES)
        for name in ("frames", "errors")
        if name in run
    }
    if "seconds" in run:
        limits["seconds"] = checked.real_number(run["seconds"], "seconds", 1e-3, math.inf)
    if not limits:
        raise InputError("say when a point stops: give frames, errors or seconds")
    return Budget(**limits)


def _points(streams: Iterable[Stream], miss: float) -> list[Point]:
    """Pool the seeds of each experiment."""
    groups: dict[Experiment, list[Stream]] = {}
    for stream in streams:
        groups.setdefault(stream.experiment, []).append(stream)
    return [
        Point(
            experiment,
            tuple(sorted(stream.seed for stream in group)),
            reduce(Counts.plus, (stream.total for stream in group)),
            miss,
            sequential=True,
        )
        for experiment, group in groups.items()
    ]


def _read(files: Sequence[str | Path]) -> list[Stream]:
    if not files:
        raise InputError("name at least one sweep file")
    if not (streams := list(ledger.read([Path(file) for file in files]).values())):
        raise InputError(f"there are no finished batches in {', '.join(map(str, files))}")
    return streams


def plot(
    *files: str | Path,
    out: str | Path | None = None,
    axis: str | None = None,
    confidence: float = 0.95,
) -> Sweep:
    """Read sweep files, and draw their waterfalls into `out`, a PNG, PDF or SVG file.

    `axis` is rate, snr-db, ebn0-db or sections; by default, the one that gives the fewest curves.
    The result's `render("latex")` is the same data as a table.
    """
    axis = axis and checked.one_of(axis, "the axis", [name.replace("_", "-") for name in AXES])
    points = _points(_read(files), checked.checked_miss(confidence))
    result = Sweep(points, axis and axis.replace("-", "_"))
    if out is not None:
        result.plot(out)
    return result


def merge(*files: str | Path, out: str | Path) -> Sweep:
    """Add the batches of sweep files to `out`, each only once."""
    _read(files)
    with ledger.locked(Path(out)):
        streams = _read([out, *files])
        write_atomically(Path(out).resolve(), ledger.to_text(streams))
    return Sweep(_points(streams, 0.05))
