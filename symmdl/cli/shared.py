"""Options and output that the commands share."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

import symmdl
from symmdl.core.errors import InputError

if TYPE_CHECKING:
    from symmdl.report.result import Result

Format = Annotated[
    Literal["text", "json", "latex", "markdown", "csv"], Parameter(help="What to print.")
]
Out = Annotated[Path | None, Parameter(help="A folder for LaTeX, Markdown, JSON and figures.")]
Unit = Annotated[Literal["nats", "bits"], Parameter(help="The unit of every logarithm.")]
Formula = Annotated[str | None, Parameter(allow_leading_hyphen=True)]


@Parameter(name="*", group="A family typed in place of FAMILY")
@dataclass(frozen=True, kw_only=True)
class TypedFamily:
    density: Formula = None
    """The density, such as "lam*exp(-lam*x)"."""
    psi: Formula = None
    """ψ in the natural parameters, in place of a density."""
    support: list[str] | None = None
    """Such as "(0, oo)" or "0..oo". For several variables, repeat it as "y=(0, 1 - x)"."""
    parameter: Annotated[list[str] | None, Parameter(alias=("--param", "-p"))] = None
    """A parameter and its range, such as "lam=(0, oo)". Repeat it for each."""
    statistics: Formula = None
    """The sufficient statistics, such as "x, x^2", to fix the order and scale of η."""
    constant: list[str] | None = None
    """A known constant, such as "m=5"."""


def chosen_family(name: str | None, typed: TypedFamily | None) -> Any:
    """Return the family that was named or typed."""
    if typed is None or typed == TypedFamily():
        if name is None:
            raise InputError("name a family or a family file, or type one with --density")
        return name
    if name is not None and (typed.density or typed.psi):
        raise InputError("give a family's name or file, or type one, but not both")
    support: Any = typed.support
    if support:
        support = (
            support[0]
            if len(support) == 1 and "=" not in support[0]
            else pairs(support, "--support")
        )
    return symmdl.family(
        typed.density or name,
        psi=typed.psi,
        support=support,
        parameters=pairs(typed.parameter or (), "--parameter"),
        statistics=typed.statistics,
        constants=pairs(typed.constant or (), "--constant"),
    )


def pairs(items: Sequence[str], option: str) -> dict[str, str]:
    found = {name.strip(): value for name, _, value in (item.partition("=") for item in items)}
    if len(found) < len(items) or not all(found.values()):
        raise InputError(f"write each {option} as name=value, once for each name")
    return found


def emit(result: "Result", format: str, out: Path | None = None) -> None:
    sys.stdout.write(result.render(format))
    if out is not None:
        print(f"Wrote {len(result.save(out))} files to {out}", file=sys.stderr)


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a function (done, total) that shows progress on stderr: a bar, or a line a fifth."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console, fifths = Console(stderr=True), 0
    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn())
    # No refreshing thread: workers are forked while the bar is up.
    with Progress(
        *columns,
        console=console,
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task(description, total=None)

        def update(done: int, total: int) -> None:
            nonlocal fifths
            bar.update(task, completed=done, total=total, refresh=True)
            if not console.is_terminal and fifths < 5 * done // total < 5:
                fifths = 5 * done // total
                print(f"{description}: {done}/{total}", file=sys.stderr)

        yield update
