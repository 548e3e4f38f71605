"""`symmdl complexity` and `symmdl regret`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, Parameter

import symmdl
from symmdl.cli.shared import Format, Out, TypedFamily, Unit, chosen_family, emit, pairs
from symmdl.core.errors import InputError

Length = Annotated[
    str | None,
    Parameter(name=("-n", "--n"), allow_leading_hyphen=True, help="The length of the sequence."),
]
Letters = Annotated[
    str | None,
    Parameter(name=("-k", "--k"), allow_leading_hyphen=True, help="The number of letters."),
]
Order = Annotated[int | None, Parameter(help="The order of a Markov chain; 1 by default.")]

Sequences = Annotated[
    Literal["all", "inside", "interior"] | None,
    Parameter(help="For a model file: all, or those whose MLE is in the ranges, or strictly so."),
]
TimeLimit = Annotated[float, Parameter(help="Refuse work estimated at more seconds than this.")]


def complexity(
    model: str,
    which: str | None = None,
    /,
    *,
    n: Length = None,
    k: Letters = None,
    order: Order = None,
    within: list[str] | None = None,
    sequences: Sequences = None,
    terms: int | None = None,
    rational: bool = False,
    geometry: bool = False,
    at: str | None = None,
    asymptotic: bool = False,
    digits: int = 15,
    unit: Unit = "nats",
    time_limit: TimeLimit = 120,
    format: Format = "text",
    out: Out = None,
    typed: TypedFamily | None = None,
) -> None:
    """Compute a model's stochastic complexity: exact NML, and the asymptotic formula (S1).

    Parameters
    ----------
    model
        multinomial, markov, tree, family, or a model file.
    which
        A tree's contexts, most recent symbol first, as in 1,00,010,011; or a family.
    within
        For a family: keep the MLE in a range, such as "lam=[1, 2]". Repeat it for each parameter.
    terms
        For the multinomial: how many terms to add to (S1); 2 by default.
    rational
        For the multinomial: give the sum as a fraction, even if it is long.
    geometry
        Derive the Fisher information and the exponential curvature of a tree or a model file.
    at
        Evaluate that geometry at a point, such as t=1/2.
    asymptotic
        Give (S1) alone.
    digits
        Significant digits. Only those that are known are printed.
    """
    if model != "family" and typed not in (None, TypedFamily()):
        raise InputError("only `complexity family` takes a typed family")
    ranges: Any = within and (
        within[0] if len(within) == 1 and "=" not in within[0] else pairs(within, "--within")
    )
    result = symmdl.complexity(
        model,
        chosen_family(which, typed) if model == "family" else which,
        n=n,
        k=k,
        order=order,
        within=ranges,
        sequences=sequences,
        terms=terms,
        rational=rational,
        geometry=geometry,
        at=at,
        asymptotic=asymptotic,
        digits=digits,
        unit=unit,
        time_limit=time_limit,
    )
    emit(result, format, out)


def regret(
    model: str,
    which: str | None = None,
    /,
    *,
    n: Length = None,
    k: Letters = None,
    order: Order = None,
    sequences: Sequences = None,
    search: bool = False,
    sequence: str | None = None,
    repeat: int = 1,
    counts: str | None = None,
    plot: Path | None = None,
    unit: Unit = "nats",
    time_limit: TimeLimit = 120,
    format: Format = "text",
    out: Out = None,
) -> None:
    """Find the worst-case regret of NML, Jeffreys, modified Jeffreys and the bundle code.

    Parameters
    ----------
    model
        multinomial, markov, tree, or a model file.
    which
        A tree's contexts, most recent symbol first, as in 1,00,010,011.
    search
        Give lower bounds by local search, for an n too large to enumerate.
    sequence
        Give each code's length on this sequence, such as 01101, and predict if -n is longer.
    repeat
        Repeat that sequence so many times.
    counts
        The same for a memoryless model, from the letters' counts, such as 0,1000,0.
    plot
        A PNG, PDF or SVG file for the worst cases against n.
    """
    single = sequence is not None or counts is not None
    if plot and (single or plot.suffix.lower() not in (".png", ".pdf", ".svg")):
        raise InputError("--plot draws worst cases, to a file that ends in .png, .pdf or .svg")
    result: Any = symmdl.regret(
        model,
        which,
        n=n,
        k=k,
        order=order,
        sequences=sequences,
        search=search,
        sequence=sequence,
        repeat=repeat,
        counts=counts,
        unit=unit,
        time_limit=time_limit,
    )
    if (plot or out) and not single:
        result = result.with_curve()
    emit(result, format, out)
    if plot:
        result.plot(plot)


def register(app: App) -> None:
    app.command(complexity)
    app.command(regret)
