"""`symmdl sparc`: sparse superposition codes."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter

import symmdl
from symmdl.cli.shared import (
    PRINTED,
    Format,
    Formula,
    Output,
)

_REDRAW_SECONDS = 0.2
_LOG_SECONDS = 2


@Parameter(name="*", group="The code")
@dataclass(frozen=True, kw_only=True)
class CodeOptions:
    sections: Annotated[Formula, Parameter(alias="-L")] = None
    """The number of sections."""
    section_size: Annotated[Formula, Parameter(alias="-M")] = None
    """The columns in a section."""
    rate: Annotated[Formula, Parameter(alias="-R")] = None
    """Bits per channel use. The length is rounded to the nearest whole number."""
    length: Annotated[Formula, Parameter(alias="-n")] = None
    """The length of a codeword, in place of --rate."""
    snr: Formula = None
    """The signal-to-noise ratio, not in decibels."""
    snr_db: Formula = None
    """The same in decibels."""
    ebn0_db: Formula = None
    """Eb/N0 = snr/2R in decibels."""
    allocation: Formula = None
    """flat (the default), exponential, modified-exponential, iterative, custom or coupled."""
    decay: Formula = None
    """Modified exponential: powers fall as (1 + snr)^(-decay l/L). By default R/C."""
    cutoff: Formula = None
    """Modified exponential: powers are level beyond this fraction of sections. By default R/C."""
    blocks: Formula = None
    """Iterative: the number of steps. By default one for each section."""
    design_rate: Formula = None
    """Iterative: the rate to plan for. By default the code's."""
    powers: Formula = None
    """Custom: relative powers of equal runs of sections, such as 4,2,1,1."""
    coupling_width: Annotated[Formula, Parameter(alias="--omega")] = None
    """Coupled: the row blocks that a column block reaches."""
    coupling_length: Annotated[Formula, Parameter(alias="--lambda")] = None
    """Coupled: the number of column blocks."""


@Parameter(name="*", group="The simulation")
@dataclass(frozen=True, kw_only=True)
class RunOptions:
    dictionary: Formula = None
    """hadamard (the default where M and the decoder suit), gaussian, gaussian-stored, bernoulli."""
    decoder: Formula = None
    """amp (the default), least-squares, threshold or soft."""
    max_iterations: Formula = None
    """By default 100, or 8 for each column block if that is more."""
    threshold_offset: Formula = None
    """Threshold decoder: a in the threshold sqrt(2 ln M) + a. By default 0.9."""
    erasures: Formula = None
    """Threshold decoder: count them as errors (the default), or guess."""
    weights: Formula = None
    """Soft decoder: cholesky (the default) or deterministic."""
    frames: Annotated[Formula, Parameter(alias="--max-frames")] = None
    """The frames to send at each point. For simulate, 100 by default."""
    seed: Formula = None
    """By default 0. The counts do not depend on the number of workers."""
    workers: Formula = None
    """Local processes. By default one for each core, as far as memory allows."""
    scheduler: Formula = None
    """The address of a Dask scheduler, to run on its workers instead."""
    device: Formula = None
    """cpu (the default) or cuda."""
    confidence: Formula = None
    """The coverage of the intervals. By default 0.95."""


def _given(*groups: Any, **others: Any) -> dict[str, Any]:
    values = {name: value for group in groups if group for name, value in asdict(group).items()}
    return {name: value for name, value in (values | others).items() if value is not None}


@contextmanager
def _progress() -> Iterator[Any]:
    """Yield a function that shows the counts on stderr: in place, or as lines in a log."""
    terminal, began = sys.stderr.isatty(), time.monotonic()
    due = began + (0 if terminal else _REDRAW_SECONDS)

    def show(fraction: float, streams: Sequence[Any]) -> None:
        nonlocal due
        if (now := time.monotonic()) < due:
            return
        due = now + (_REDRAW_SECONDS if terminal else max(_LOG_SECONDS, (now - began) / 50))
        frames = sum(stream.total.frames for stream in streams)
        errors = sum(stream.total.frame_errors for stream in streams)
        line = f"{fraction:.0%} after {now - began:.0f} s: {frames:,} frames, {errors:,} in error"
        print(f"\r\x1b[K{line}" if terminal else f"{line}\n", end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        print("\r\x1b[K" * terminal, end="", file=sys.stderr)


def simulate(
    *,
    code: CodeOptions | None = None,
    run: RunOptions | None = None,
    output: Output = PRINTED,
) -> None:
    """Measure section, bit and frame error rates, with intervals."""
    with _progress() as progress:
        result = symmdl.sparc.simulate(**_given(code, run), progress=progress)
    output.emit(result)


def sweep(
    file: Path | None = None,
    /,
    *,
    out: Path | None = None,
    errors: Annotated[Formula, Parameter(alias="--max-errors")] = None,
    seconds: Annotated[Formula, Parameter(alias="--max-seconds")] = None,
    code: CodeOptions | None = None,
    run: RunOptions | None = None,
    format: Format = "text",
) -> None:
    """Simulate every combination of lists such as --rate 1.2,1.3. The same command resumes.

    Parameters
    ----------
    file
        A TOML file of options. Those on the command line override it.
    out
        The CSV file that keeps the counts.
    errors
        Stop a point after this many frame errors.
    seconds
        Stop a point after this much time, summed over the workers and over earlier runs.
    """
    with _progress() as progress:
        options = _given(code, run, errors=errors, seconds=seconds, out=out)
        result = symmdl.sparc.sweep(file, **options, progress=progress)
    Output(format=format).emit(result)


def plot(
    *files: Path,
    out: Path | None = None,
    axis: str | None = None,
    confidence: float = 0.95,
    format: Format = "text",
) -> None:
    """Draw the waterfalls of sweep files, and print their table.

    Parameters
    ----------
    files
        Sweep files. Seeds are pooled, and no batch is counted twice.
    out
        A PNG, PDF or SVG file. By default, with text output, the first file's name with .png.
    axis
        rate, snr-db, ebn0-db or sections. By default the one that gives the fewest curves.
    confidence
        The coverage of the intervals.
    """
    if out is None and format == "text" and files and files[0].name:
        out = files[0].with_suffix(".png")
    Output(format=format).emit(symmdl.sparc.plot(*files, out=out, axis=axis, confidence=confidence))
    if out is not None:
        print(f"Wrote {out}", file=sys.stderr)


def merge(*files: Path, out: Path, format: Format = "text") -> None:
    """Add the batches of sweep files to the file --out, each only once."""
    Output(format=format).emit(symmdl.sparc.merge(*files, out=out))


def threshold(
    *,
    target: float = 0.1,
    code: CodeOptions | None = None,
    output: Output = PRINTED,
) -> None:
    """Compute capacity and the AMP and potential thresholds from --section-size and --snr.

    Parameters
    ----------
    target
        With --sections, also find the rate at which that design has this section error rate.
    """
    output.emit(symmdl.sparc.threshold(**_given(code), target=target))


def evolve(
    *,
    max_iterations: int | None = None,
    code: CodeOptions | None = None,
    output: Output = PRINTED,
) -> None:
    """Predict AMP's progress and error rate by state evolution.

    Parameters
    ----------
    max_iterations
        Stop here even if it has not settled.
    """
    output.emit(symmdl.sparc.evolve(**_given(code), max_iterations=max_iterations))


def bounds(
    *,
    mistakes: int = 1,
    frame_error_rate: float = 1e-3,
    code: CodeOptions | None = None,
    output: Output = PRINTED,
) -> None:
    """Bound the errors of least squares, and approximate the best rate at this length.

    Parameters
    ----------
    mistakes
        Bound the chance of at least this many wrong sections.
    frame_error_rate
        The error rate for the normal approximation.
    """
    options = _given(code, mistakes=mistakes, frame_error_rate=frame_error_rate)
    output.emit(symmdl.sparc.bounds(**options))


def register(app: App) -> None:
    group = App(name="sparc", help="Simulate and analyse sparse superposition codes.")
    for command in (simulate, threshold, evolve, bounds, sweep, plot, merge):
        group.command(command)
    app.command(group)
