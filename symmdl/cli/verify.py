"""`symmdl verify`."""

from typing import Annotated

from cyclopts import App, Parameter

import symmdl
from symmdl.cli.shared import (
    PRINTED,
    Formula,
    Output,
    TypedFamily,
    chosen_family,
    progress_bar,
)


def verify(
    *selection: str,
    family: list[str] | None = None,
    at: Formula = None,
    listing: Annotated[bool, Parameter(name="--list")] = False,
    thorough: bool = False,
    seed: int = 0,
    workers: int | None = None,
    time_limit: float | None = None,
    output: Output = PRINTED,
    typed: TypedFamily | None = None,
) -> int:
    """Check the papers' claims, or your own. Exit with 1 if a verdict is not the expected one.

    Parameters
    ----------
    selection
        Claim ids, topics or claim files. By default, every built-in claim.
    family
        Check the statements about an arbitrary family on this one: a name or a family file.
    at
        The mean at which to check --family.
    listing
        List the claims without checking them.
    thorough
        Use the full sizes in simulations, and every family for every check.
    seed
        The seed of simulations.
    workers
        Processes. By default, one for each core.
    time_limit
        Seconds for each claim: 120, or 3600 with --thorough.
    """
    families = [*(family or ()), *([chosen_family(None, typed)] if typed else ())]
    if listing:
        output.emit(symmdl.list_claims(*selection, family=families))
        return 0
    with progress_bar("Checking claims") as progress:
        result = symmdl.verify(
            *selection,
            family=families,
            at=at,
            thorough=thorough,
            seed=seed,
            workers=workers,
            time_limit=time_limit,
            progress=progress,
        )
    output.emit(result)
    return int(not result.passed)


def register(app: App) -> None:
    app.command(verify)
