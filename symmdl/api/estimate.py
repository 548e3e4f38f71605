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
from symmdl.api.families import FamilyLike, observations
from symmdl.calculus.balls import Ball, bits_for, finite
from symmdl.calculus.digits import Number, is_zero, known, known_digits
from symmdl.calculus.program import evaluate
from symmdl.core.errors import InputError, Undecided
from symmdl.core.worker import within
from symmdl.numeric import certified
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
from symmdl.symbolic.series import ESTIMATORS, LABELS

_GUARD_DIGITS = 2


@dataclass(frozen=True)
class Estimate:
    status: Status
    eta: list[Number | None]
    parameters: dict[str, Number] | None
    components: list[Status]
    note: str
    certified: bool = False
    """Whether η comes from a rigorous ball."""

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
                "certified": e.certified,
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
            statuses = [f"{status}{', certified' * e.certified}" for status in e.components]
            values = [*zip(self.family.eta, e.eta, statuses, strict=True)]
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
    certify: bool = False,
    time_limit: float = 120,
) -> Estimates:
    """Return the MLE and the Laplace, MDL and bias-corrected estimates.

    Give `data` (a file, or the observations), or `mean` and `n`. MDL is taken in η and the bias
    correction in θ, unless `coordinate` names one for both. With `certify`, a one-parameter
    family's three estimates of η come from rigorous balls wherever those are found.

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
        found = observations(model, data, column)
        exact, size = sample_mean(model, found, bits_for(digits)), len(found.rows)
    chosen = None if coordinate is None else parse_coordinate(coordinate, model)
    if certify and (chosen or not certified.is_certifiable(model)):
        raise InputError("certifying needs one parameter, ψ in closed form and no coordinate")
    likelihood = Likelihood(model, exact)
    solvers: dict[str, Callable[[int], Solution]] = {
        "mle": partial(mle, likelihood),
        "laplace": partial(_laplace, likelihood, size, deadline),
        "mdl": partial(mdl, likelihood, size, coordinate=chosen),
        "bias_corrected": partial(bias_corrected, likelihood, size, coordinate=chosen),
    }
    results = {name: _estimate(likelihood, solver, digits) for name, solver in solvers.items()}
    for name in ESTIMATORS if certify else ():
        results[name] = _certified(results[name], likelihood, name, size, digits, deadline)
    shown = [Number.of(x, digits) for x in evaluate(exact, bits_for(digits) + 200)]
    return Estimates(model, size, shown, digits, chosen, results)


def _certified(
    found: Estimate, likelihood: Likelihood, name: str, size: int, digits: int, deadline: float
) -> Estimate:
    family, mean = likelihood.family, likelihood.mean.exact

    def enclosed() -> Number | None:
        ball = certified.certify(Likelihood(family, mean), name, size, bits_for(digits + 3))
        return known(ball, digits)

    if found.eta[0] is None:
        return found
    try:
        if (eta := within(max(1.0, deadline - time.monotonic()), enclosed)) is None:
            raise Undecided("the enclosure is too wide")
    except (Undecided, InputError) as error:
        return replace(found, note="; ".join(filter(None, (found.note, f"not certified: {error}"))))
    return replace(found, eta=[eta], certified=True)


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
        missing = max((digits - known_digits(v) for v in values if not is_zero(v)), default=0)
        if missing <= 0 or (solution.tails and not _is_sharp(solution, bits)):
            break
        bits += bits_for(missing + _GUARD_DIGITS)
    return _rounded(likelihood.family, solution, parameters, digits)


def _is_sharp(solution: Solution, bits: int) -> bool:
    return all(v is None or v.rel_one_accuracy_bits() >= bits - 12 for v in solution.eta)


def _rounded(family: Family, solution: Solution, parameters: list[Ball], digits: int) -> Estimate:
    rounded = partial(known, digits=digits)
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
    eta = [value for value in solution.eta if value is not None]
    if len(eta) < likelihood.family.dimension or not finite(eta):
        return solution, []
    with suppress(Undecided):
        point = solution.point or likelihood.locate(eta, bits)
        if finite(parameters := likelihood.values(likelihood.family.parameters, point, bits)):
            return solution, parameters
    return replace(solution, note="the parameters with this η could not be found"), []
