"""KL risk at finite N, its expansion, and the Jeffreys code's redundancy."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from symmdl.api.arguments import checked_progress, checked_seconds, whole_number
from symmdl.api.families import FamilyLike
from symmdl.calculus.balls import Ball, Point, bits_for
from symmdl.calculus.digits import Number, known
from symmdl.calculus.program import Program
from symmdl.calculus.rational import length
from symmdl.claims.figures import Curve, Figure, Panel
from symmdl.core.errors import InputError, Undecided
from symmdl.core.formula import Expr, parse_list, require_names
from symmdl.core.worker import each_within, within
from symmdl.numeric.evidence import log_jeffreys_integral
from symmdl.numeric.likelihood import Likelihood
from symmdl.numeric.point_series import at_the_mle, require_interior, tensors_at
from symmdl.numeric.risk import Risks
from symmdl.numeric.sampling_law import Average
from symmdl.report.document import (
    Block,
    Document,
    Heading,
    Math,
    Notation,
    Paragraph,
    Table,
    Text,
    joined,
)
from symmdl.report.result import Result
from symmdl.symbolic import risk as expansion
from symmdl.symbolic.algebra.simplify import neat
from symmdl.symbolic.bayes import with_data
from symmdl.symbolic.derivation import STEP_SECONDS
from symmdl.symbolic.family import Family, load, numbered, parse_mean
from symmdl.symbolic.series import LABELS as ESTIMATOR_LABELS

LABELS = ESTIMATOR_LABELS | {"bayes": "Bayes predictive", "written": "your estimator"}
MAX_RISK_SIZE = 10**5
MAX_SIZES = 200
_SIZES = (10, 20, 40, 80)
_MAX_FORMULA = 150


@dataclass(frozen=True)
class FiniteRisk:
    """`value` leaves out the samples, of probability `omitted`, that have no estimate."""

    value: Number | None
    omitted: Number | None
    note: str = ""


@dataclass(frozen=True)
class AtSize:
    size: int
    risks: dict[str, FiniteRisk]
    redundancy: Number | None
    clarke_barron: Number | None


@dataclass(frozen=True, repr=False)
class Risk(Result):
    """Risks in nats. Each is d/(2N) + r/N² + …, and `second_order` holds r."""

    family: Family
    mean: Sequence[Expr]
    second_order: dict[str, Number | None]
    formulas: dict[str, Expr]
    finite: list[AtSize]
    stem = "risk"

    def data(self) -> dict[str, Any]:
        return {
            "family": str(self.family),
            "mean": self.mean,
            "unit": "nats",
            "first_order": self.family.dimension / 2,
            "second_order": self.second_order,
            "formulas": self.formulas,
            "finite": [
                {
                    "n": row.size,
                    "risks": {k: vars(r) for k, r in row.risks.items()},
                    "redundancy": row.redundancy,
                    "clarke_barron": row.clarke_barron,
                }
                for row in self.finite
            ],
        }

    def document(self) -> Document:
        form = Notation("d/(2N) + r/N² + …", r"d/(2N) + r/N^2 + \cdots")
        terms: list[Sequence[Text]] = [
            (
                LABELS[name],
                Math(self.formulas[name]) if name in self.formulas else "",
                r or "none: it is not x̄ + b/N + O(1/N²)",
            )
            for name, r in self.second_order.items()
        ]
        rows: list[Sequence[Text]] = [
            (str(row.size), LABELS[name], r.value or "", r.note)
            for row in self.finite
            for name, r in row.risks.items()
        ]
        blocks: list[Block] = [
            Paragraph(
                (
                    "The data come from the member whose mean η is ",
                    *joined([Math(x) for x in self.mean]),
                    ". Risks are in nats. Discrete samples on the boundary, where the MLE's "
                    "risk is "
                    "infinite and the correction undefined, are left out of those two rules' "
                    "risks.",
                )
            ),
            Heading("For large N"),
            Paragraph(
                (
                    "Each risk is ",
                    form,
                    f", with d = {self.family.dimension}. The expansion is formal wherever an "
                    "estimate does not exist.",
                )
            ),
            Table("risk-expansion", ("rule", "r", "value"), terms),
            Heading("At finite N"),
            Table("risk", ("N", "rule", "risk", "note"), rows),
        ]
        if lines := [
            (str(r.size), r.redundancy, r.clarke_barron or "") for r in self.finite if r.redundancy
        ]:
            blocks += [
                Heading("The Jeffreys code"),
                Table("redundancy", ("N", "expected redundancy", "Clarke–Barron"), lines),
            ]
        return Document(f"KL risk in the {self.family} family", [*blocks, self._figure()])

    def _figure(self) -> Figure:
        curves, sizes = [], [row.size for row in self.finite]
        for name in self.second_order:
            known = [(r.size, float(v)) for r in self.finite if (v := r.risks[name].value)]
            if known:
                scaled = [n * (n * value - self.family.dimension / 2) for n, value in known]
                curves.append(Curve(LABELS[name], [n for n, _ in known], scaled))
        limits = sorted({float(r) for r in self.second_order.values() if r})
        curves += [
            Curve("the limits r", [min(sizes), max(sizes)], [r, r], guide=True) for r in limits
        ]
        panel = Panel(str(self.family), "N", "N²·(risk − d/2N)", curves, log_x=True)
        return Figure(
            "risk",
            "The KL risk beyond its first term, and the limits that the expansion gives.",
            [panel],
        )


def risk(
    family: FamilyLike,
    *,
    at: object = None,
    n: object = _SIZES,
    estimator: object = None,
    digits: int = 8,
    time_limit: float = 120,
    progress: Callable[[int, int], None] | None = None,
) -> Risk:
    """Return the KL risks of the MLE, the three estimators and the Bayes predictive.

    The data come from the member whose mean is `at`. `estimator` adds your own estimate of η, as
    formulas in xbar and N. `time_limit` applies to each sample size.

    >>> risk("exponential", n=10).formulas["laplace"]
    5/12
    """
    model, seconds = load(family), checked_seconds(time_limit)
    digits = whole_number(digits, "digits", 1, 30)
    mean = model.typical_mean if at is None else parse_mean(at, model.dimension)
    sizes = sorted(
        {whole_number(size, "a sample size", 1, MAX_RISK_SIZE) for size in parse_list(n)}
    )
    if not 1 <= len(sizes) <= MAX_SIZES:
        raise InputError(f"give from 1 to {MAX_SIZES} sample sizes")
    tell = checked_progress(progress)
    written = None if estimator is None else _parse_estimator(estimator, model)
    require_interior(model, mean)
    shift, formulas = None, {}
    with suppress(Undecided):
        shift = written and within(
            STEP_SECONDS, partial(expansion.first_order_shift, model, written)
        )
        formulas = within(STEP_SECONDS, partial(_formulas, model, shift))
    second = within(seconds, partial(_second_order, model, mean, shift, digits))
    second |= {"written": None} if written and not shift else {}
    finite = {}
    for index, found in each_within(
        seconds, [partial(_at_size, model, mean, s, written, digits) for s in sizes]
    ):
        if isinstance(found, Undecided):
            found = AtSize(
                sizes[index],
                dict.fromkeys(second, FiniteRisk(None, None, f"undecided: {found}")),
                None,
                None,
            )
        elif isinstance(found, Exception):
            raise found
        finite[index] = found
        tell(len(finite), len(sizes))
    return Risk(model, mean, second, formulas, [finite[index] for index in range(len(sizes))])


def _parse_estimator(estimator: object, family: Family) -> list[Expr]:
    names = {
        s.name: x for s, x in zip(numbered("xbar", family.dimension), family.xbar, strict=True)
    }
    names["N"] = family.size
    formulas = parse_list(estimator, names)
    if len(formulas) != family.dimension:
        raise InputError(
            f"the estimator needs one formula for each of the {family.dimension} components of η"
        )
    for formula in formulas:
        require_names(formula, set(names.values()), "the estimator")
    return formulas


def _formulas(family: Family, shift: Sequence[Expr] | None) -> dict[str, Expr]:
    found = expansion.family_formulas(family, shift)
    true = dict(zip(family.xbar, family.eta, strict=True))
    shown = {name: neat(r.xreplace(true), with_data(family)) for name, r in found.items()}
    mixed = shift and any(r.has(*family.parameters) for r in shown.values())
    return {
        name: r
        for name, r in shown.items()
        if length(r) < _MAX_FORMULA and not (mixed and name == "written")
    }


def _second_order(
    family: Family, mean: Sequence[Expr], shift: Sequence[Expr] | None, digits: int
) -> dict[str, Number | None]:
    truth = Likelihood(family, mean)
    program = Program(shift or [], family.xbar)

    def compute(parameters: Point) -> list[Ball]:
        tensors, (*b, divergence) = (
            tensors_at(family, 2, parameters),
            program(truth.mean.balls()) or [None],
        )
        values = list(expansion.second_order(tensors).values())
        return [*values, expansion.second_order_of(tensors, b, divergence)] if shift else values

    values = at_the_mle(truth, 2, bits_for(digits + 4), compute)
    return {
        name: known(v, digits)
        for name, v in zip((*expansion.RULES, "written"), values, strict=False)
    }


def _at_size(
    family: Family, mean: Sequence[Expr], size: int, written: Sequence[Expr] | None, digits: int
) -> AtSize:
    bits = bits_for(digits + 2)
    risks = Risks(family, mean, bits)
    found = {
        name: _reported(a, digits)
        for name, a in risks.plug_in(size, {"written": written} if written else None).items()
    }
    redundancy = formula = None
    try:
        found["bayes"] = _reported(risks.bayes(size), digits)
        if log_jeffreys_integral(family, bits).is_finite():
            redundancy, formula = (
                known(f(size), digits) for f in (risks.redundancy, risks.clarke_barron)
            )
    except Undecided as error:
        found.setdefault("bayes", FiniteRisk(None, None, f"undecided: {error}"))
    return AtSize(
        size, {name: found[name] for name in LABELS if name in found}, redundancy, formula
    )


def _reported(average: Average, digits: int) -> FiniteRisk:
    if (value := known(average.value, digits)) is None:
        return FiniteRisk(None, None, "infinite, or no digit could be confirmed")
    if average.omitted.is_zero():
        return FiniteRisk(value, None)
    omitted = Number.of(average.omitted, 2)
    return FiniteRisk(
        value,
        omitted,
        f"without the samples that have no estimate in the family (probability {omitted})",
    )
