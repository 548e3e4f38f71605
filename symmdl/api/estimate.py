"""The four estimates from data, or from x̄ and N."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import sympy as sp

from symmdl.api.arguments import checked_digits, checked_seconds, whole_number
from symmdl.api.families import FamilyLike
from symmdl.calculus.balls import Ball, bits_for, finite
from symmdl.calculus.digits import Number, known_digits
from symmdl.calculus.program import evaluate
from symmdl.core.data import from_values, read_columns
from symmdl.core.errors import InputError, Undecided
from symmdl.core.formula import Expr
from symmdl.core.worker import within
from symmdl.numeric.estimates import Solution, Status, bias_corrected, laplace, mdl, mle
from symmdl.numeric.likelihood import Likelihood
from symmdl.numeric.mean import sample_mean
from symmdl.numeric.tails import MAX_SIZE, Tail
from symmdl.report.document import Block, Document, Math, Paragraph, Table, Text, joined
from symmdl.report.result import Result
from symmdl.symbolic import estimators
from symmdl.symbolic.derivation import STEP_SECONDS
from symmdl.symbolic.family import Family, load, parse_mean
from symmdl.symbolic.reparametrisation import Coordinate, parse_coordinate
from symmdl.symbolic.series import LABELS

_GUARD_DIGITS = 2


@dataclass(frozen=True)
class Estimate:
    status: Status
    eta: list[Number | None]
    parameters: dict[str, Number] | None
    components: list[Status]
    note: str

    @property
    def digits(self) -> int | None:
        """The fewest significant digits of any value that is not zero."""
        numbers = [*self.eta, *(self.parameters or {}).values()]
        return min((n.digits for n in numbers if n is not None and n.digits), default=None)


@dataclass(frozen=True, repr=False)
class Estimates(Result):
    family: Family
    size: int
    mean: list[Number]
    digits: int
    coordinate: Coordinate | None
    estimates: dict[str, Estimate]
    stem = "estimates"

    def __getitem__(self, estimator: str) -> Estimate:
        return self.estimates[estimator]

    def data(self) -> dict[str, Any]:
        def entry(e: Estimate) -> dict[str, Any]:
            errors = [value and value.error for value in e.eta]
            return {
                "status": e.status,
                "eta": e.eta,
                "parameters": e.parameters,
                "components": e.components,
                "digits": e.digits,
                "eta_error": errors,
                "note": e.note,
            }

        return {
            "family": str(self.family),
            "n": self.size,
            "statistics": self.family.statistics,
            "mean": self.mean,
            "coordinate": self.coordinate,
            "estimates": {name: entry(e) for name, e in self.estimates.items()},
        }

    def document(self) -> Document:
        rows: list[Sequence[Text]] = []
        for name, e in self.estimates.items():
            values = [*zip(self.family.eta, e.eta, e.components, strict=True)]
            values += [
                (p, e.parameters[p.name], e.status) for p in self.family.parameters if e.parameters
            ]
            rows += [
                (LABELS[name], Math(what), value or "", status) for what, value, status in values
            ]
        blocks: list[Block] = []
        if self.family.statistics:
            blocks.append(
                Paragraph(
                    ("η is the mean of ", *joined([Math(f) for f in self.family.statistics]), ".")
                )
            )
        if self.coordinate:
            blocks.append(
                Paragraph(
                    (
                        "MDL and the bias correction use the coordinate ",
                        *joined([Math(u) for u in self.coordinate]),
                        ".",
                    )
                )
            )
        blocks.append(Table("estimates", ("estimator", "quantity", "value", "status"), rows))
        blocks += [
            Paragraph(f"{LABELS[name]}: {e.note}.") for name, e in self.estimates.items() if e.note
        ]
        return Document(f"Estimates for {self.family}, N = {self.size}", blocks)


def estimate(
    family: FamilyLike,
    data: str | Path | Iterable[object] | None = None,
    *,
    column: str | Sequence[str] | None = None,
    mean: object = None,
    n: object = None,
    digits: int = 30,
    coordinate: object = None,
    time_limit: float = 120,
) -> Estimates:
    """Return the MLE and the Laplace, MDL and bias-corrected estimates.

    Give `data` (a file, or the observations), or `mean` and `n`. MDL is taken in η and the bias
    correction in θ, unless `coordinate` names one for both.

    >>> estimate("bernoulli", mean="3/10", n=10, digits=8)["laplace"].eta[0].text
    '0.31818182'
    """
    model, digits = load(family), checked_digits(digits)
    deadline = time.monotonic() + checked_seconds(time_limit)
    if (data is None) == (mean is None) or (mean is None) != (n is None):
        raise InputError("give either data, or both the mean and the sample size n")
    if data is None:
        exact, size = (
            parse_mean(mean, model.dimension),
            whole_number(n, "the sample size", 1, MAX_SIZE),
        )
    else:
        exact, size = _summarised(model, data, column, bits_for(digits))
    chosen = None if coordinate is None else parse_coordinate(coordinate, model)
    likelihood = Likelihood(model, exact)
    solvers: dict[str, Callable[[int], Solution]] = {
        "mle": partial(mle, likelihood),
        "laplace": partial(_laplace, likelihood, size, deadline),
        "mdl": partial(mdl, likelihood, size, coordinate=chosen),
        "bias_corrected": partial(bias_corrected, likelihood, size, coordinate=chosen),
    }
    found = {name: _estimate(likelihood, solver, digits) for name, solver in solvers.items()}
    shown = [Number.of(x, digits) for x in evaluate(exact, bits_for(digits) + 200)]
    return Estimates(model, size, shown, digits, chosen, found)


def _summarised(
    family: Family,
    data: str | Path | Iterable[object],
    column: str | Sequence[str] | None,
    bits: int,
) -> tuple[tuple[Expr, ...], int]:
    variables = [r.symbol.name for r in family.definition.support]
    if not variables:
        raise InputError("a family given by psi has no statistics, so give the mean and n")
    if isinstance(column, str):
        column = column.split(",") if len(variables) > 1 else [column]
    if isinstance(data, str | Path):
        observations = read_columns(Path(data), column or (), variables)
    else:
        observations = from_values(data, len(variables))
    return sample_mean(family, observations, bits), len(observations.rows)


def _laplace(likelihood: Likelihood, size: int, deadline: float, bits: int) -> Solution:
    """Integrate; where that falls short, use the exact integral if it agrees with what is known."""
    try:
        found = laplace(likelihood, size, bits, deadline)
    except Undecided as error:
        found = Solution(Status.UNDECIDED, note=str(error))
    if found.status != Status.UNDECIDED and (found.status != Status.OK or _is_sharp(found, bits)):
        return found
    family = likelihood.family
    values = dict(zip(family.xbar, likelihood.mean.exact, strict=True)) | {
        family.size: sp.Integer(size)
    }
    with suppress(Undecided):
        form = within(STEP_SECONDS, partial(estimators.laplace, family))
        if form and likelihood.maximum(24) and form.validity.holds(values, size):
            exact = evaluate(form.eta, 2 * bits + 200, values)
            if all(a is None or a.overlaps(b) for a, b in zip(found.eta, exact, strict=False)):
                return Solution(
                    Status.OK,
                    exact,
                    note="quadrature gave too few digits, so these come from the exact integral",
                )
    return found


def _estimate(likelihood: Likelihood, solver: Callable[[int], Solution], digits: int) -> Estimate:
    """Solve, and solve again more precisely if cancellation cost digits."""
    bits = bits_for(digits + _GUARD_DIGITS)
    solution, parameters = Solution(Status.UNDECIDED), []
    for _ in range(3):
        try:
            solution, parameters = _solved(likelihood, solver, bits)
        except Undecided as error:
            solution = solution if solution.eta else replace(solution, note=str(error))
            break
        values = [value for value in (*solution.eta, *parameters) if value is not None]
        missing = max((digits - known_digits(v) for v in values if not _is_zero(v)), default=0)
        if missing <= 0 or (solution.tails and not _is_sharp(solution, bits)):
            break
        bits += bits_for(missing + _GUARD_DIGITS)
    return _rounded(likelihood.family, solution, parameters, digits)


def _is_zero(value: Ball) -> bool:
    """Whether a ball stands for zero, rather than for a value of which nothing is known."""
    return value.contains(0) and value.rad() < 1e-6


def _is_sharp(solution: Solution, bits: int) -> bool:
    return all(v is None or v.rel_one_accuracy_bits() >= bits - 12 for v in solution.eta)


def _rounded(family: Family, solution: Solution, parameters: list[Ball], digits: int) -> Estimate:
    def rounded(value: Ball | None) -> Number | None:
        known = value is not None and (known_digits(value) >= min(2, digits) or _is_zero(value))
        return Number.of(value, digits) if known else None

    status, notes = solution.status, [solution.note]
    eta = [rounded(value) for value in solution.eta] or [None] * family.dimension
    fitted = {
        p.name: n for p, n in zip(family.parameters, map(rounded, parameters), strict=False) if n
    }
    components = [status] * family.dimension
    if solution.eta:
        exists = Status.LOCAL if status == Status.LOCAL else Status.OK
        tails = solution.tails or [Tail.CONVERGES] * family.dimension
        components = [
            exists if value else Status.DIVERGES if tail == Tail.DIVERGES else Status.UNDECIDED
            for value, tail in zip(eta, tails, strict=True)
        ]
    if status == Status.OK and Status.UNDECIDED in components:
        status, notes = Status.UNDECIDED, [*notes, "no digit could be confirmed"]
    found = Estimate(
        status, eta, fitted if len(fitted) == family.dimension else None, components, ""
    )
    if found.digits is not None and found.digits < digits:
        notes.append(
            f"as few as {found.digits} of the {digits} digits are known, and only those are shown"
        )
    return replace(found, note="; ".join(filter(None, notes)))


def _solved(
    likelihood: Likelihood, solver: Callable[[int], Solution], bits: int
) -> tuple[Solution, list[Ball]]:
    solution = solver(bits)
    known = [value for value in solution.eta if value is not None]
    if len(known) < likelihood.family.dimension or not finite(known):
        return solution, []
    with suppress(Undecided):
        point = solution.point or likelihood.locate(known, bits)
        if finite(parameters := likelihood.values(likelihood.family.parameters, point, bits)):
            return solution, parameters
    return replace(solution, note="the parameters with this η could not be found"), []
