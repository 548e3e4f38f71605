"""Decide users' claims: by series where that is possible, and by measurement otherwise."""

import math
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from functools import partial

import sympy as sp

from symmdl.calculus.balls import NAN, Ball, arb, log2, precision
from symmdl.calculus.digits import Number, decimal
from symmdl.calculus.program import Program, evaluate
from symmdl.claims.identities import apart, together
from symmdl.claims.model import Check, Finding, Job, Verdict, finding
from symmdl.claims.remainders import bound_values, formula_remainders, may_oscillate
from symmdl.claims.study import N
from symmdl.claims.user import UserClaim
from symmdl.claims.user_series import Terms, leading_scale, term_name
from symmdl.core.errors import Undecided
from symmdl.core.formula import Expr
from symmdl.numeric.estimates import SOLVERS, Status
from symmdl.numeric.likelihood import Likelihood
from symmdl.numeric.orders import Measurement, measure
from symmdl.numeric.posterior import posterior_tails
from symmdl.numeric.tails import Tail
from symmdl.symbolic.algebra.samples import points
from symmdl.symbolic.asymptotics import Expander, NotExpandable, monomial

# Sizes are tried in turn, until the bound is within reach and the formula can be evaluated.
_LADDERS = (
    (10**6, 10**12, 10**18, 10**24),
    (10**4, 10**8, 10**12, 10**16),
    (10**2, 10**4, 10**6, 10**8),
    (10**2, 10**3, 10**4, 10**5),
    (16, 48, 144, 432),
    (8, 16, 32, 64),
)
_MAX_BOUND_BITS = 640
_MAX_ESTIMATOR_BITS = 300
_IDENTITY_SIZES = (30, 1000)
_IDENTITY_BITS = 90


def jobs(claims: Sequence[UserClaim]) -> list[Job]:
    return [Job([Check(claim.statement, partial(decide, claim))]) for claim in claims]


def decide(claim: UserClaim) -> Finding:
    found = _decided(claim)
    if obstacle := _obstacle(claim):
        return Finding(
            Verdict.INAPPLICABLE,
            f"{obstacle}. Formally, the claim is {found.verdict}: {found.evidence}",
        )
    return found


def _likelihood(claim: UserClaim) -> Likelihood | None:
    return claim.family and Likelihood(claim.family, claim.mean or claim.family.typical_mean)


def _obstacle(claim: UserClaim) -> str | None:
    """Say which estimator of the claim does not exist, however large N is."""
    if (likelihood := _likelihood(claim)) is None:
        return None
    size = _LADDERS[1][-1]
    for name, (estimator, axis) in claim.estimators.items():
        if estimator == "laplace":
            tail = posterior_tails(likelihood, size)[1 + axis]
            if tail == Tail.UNKNOWN:
                raise Undecided(f"whether {name} exists cannot be decided; give ψ in closed form")
            if tail == Tail.DIVERGES:
                return (
                    f"{name} does not exist at x̄ = {likelihood.mean}: the posterior mean diverges"
                )
        elif (
            estimator == "mdl"
            and (found := SOLVERS["mdl"](likelihood, size, 24)).status != Status.OK
        ):
            return f"{name} is at best a local minimum at x̄ = {likelihood.mean}: {found.note}"
    return None


def _decided(claim: UserClaim) -> Finding:
    terms = Terms(claim)
    exact = terms.as_identity() if claim.remainder is None else None
    if exact and exact.verdict.holds:
        return exact
    try:
        bound = None if claim.remainder is None else leading_scale(claim.remainder)
        if wrong := terms.first_wrong_term(bound):
            return Finding(Verdict.REFUTED, wrong)
    except NotExpandable:
        return exact or (_compared(claim) if claim.remainder is None else _measured(claim))
    if claim.remainder is None:
        return exact or _compared(claim)
    source = "series" if terms.open else "closed forms" if terms.forms else "expansions"
    evidence = f"the {source} agree in every term that is larger than the remainder"
    if terms.proved and not any(name == "laplace" for name, _ in terms.open.values()):
        return Finding(Verdict.PROVED, evidence)
    # The posterior mean's series is only formal, so quadrature has its say too.
    measured = _measured(claim)
    if measured.verdict == Verdict.REFUTED:
        return finding(None, f"{evidence}, yet {measured.evidence}; try other sizes")
    return finding(True, evidence + f"; {measured.evidence}" * measured.verdict.holds)


def _sides(claim: UserClaim, likelihood: Likelihood, size: int, bits: int) -> list[Ball]:
    """Return the two sides with each estimator computed from its definition."""
    family, names = likelihood.family, {name for name, _ in claim.estimators.values()}
    etas = {name: SOLVERS[name](likelihood, size, bits).eta for name in names}
    values = [
        etas[name][i] if etas[name] and etas[name][i] is not None else NAN
        for name, i in claim.estimators.values()
    ]
    with precision(2 * bits + 64):
        program = Program([claim.left, claim.right], [family.size, *family.xbar, *claim.estimators])
        return program([arb(size), *likelihood.mean.balls(), *values])


def _compared(claim: UserClaim) -> Finding:
    """Test an identity between estimators that have no closed form."""
    if (likelihood := _likelihood(claim)) is None:
        return finding(None, "the sides cannot be evaluated")
    known = []
    for size in claim.sizes or _IDENTITY_SIZES:
        left, right = _sides(claim, likelihood, size, _IDENTITY_BITS)
        if left.is_finite() and right.is_finite():
            if not left.overlaps(right):
                return finding(
                    False,
                    f"at x̄ = {likelihood.mean} and N = {size} the sides are {apart(left, right)}",
                )
            known.append(size)
    if not known:
        return finding(None, "the sides cannot be evaluated; give other sizes")
    return finding(True, f"the sides agree within their error at N = {', '.join(map(str, known))}")


def _measured(claim: UserClaim) -> Finding:
    if claim.family and may_oscillate(claim.left - claim.right):
        return finding(None, "a side may oscillate with N; state the claim for each phase apart")
    cases = points(claim.region, 4) if claim.region else [{}]
    return together([_measured_at(claim, case) for case in cases])


def _measured_at(claim: UserClaim, case: dict[Expr, Expr]) -> Finding:
    likelihood, found = _likelihood(claim), None
    most = _MAX_ESTIMATOR_BITS if likelihood else _MAX_BOUND_BITS
    where = "".join(f" at {name} = {value}" for name, value in case.items())
    where += f" at x̄ = {likelihood.mean}" if likelihood else ""
    for sizes in [claim.sizes] if claim.sizes else _LADDERS[bool(likelihood) :]:
        bounds = bound_values(claim.remainder, sizes)
        if -log2(bounds[-1]) > most and not claim.sizes:
            continue
        if likelihood is None:
            remainders = formula_remainders(
                (claim.left - claim.right).xreplace(case), sizes, bounds
            )
        else:
            remainders = [
                _remainder(claim, likelihood, *pair) for pair in zip(sizes, bounds, strict=True)
            ]
        found = measure(sizes, remainders, bounds)
        if found.holds is False:
            return finding(
                False, f"{found}{where}{_leading_term(claim, case, found, remainders[-1])}"
            )
        if found.holds or found.order is not None:
            break
    if found is None or found.holds is None:
        return finding(
            None, f"{found or 'the remainder is too small to measure'}{where}; give other sizes"
        )
    return finding(True, f"{found}{where}")


def _remainder(claim: UserClaim, likelihood: Likelihood, size: int, bound: Ball) -> Ball:
    bits = max(0, int(-log2(bound))) + 40
    try:
        left, right = _sides(claim, likelihood, size, bits)
    except Undecided:
        return NAN
    with precision(2 * bits + 64):
        return left - right


def _leading_term(claim: UserClaim, case: dict[Expr, Expr], found: Measurement, last: Ball) -> str:
    """Name the first wrong term, if the measured order is a simple fraction."""
    power = Fraction(found.order or 0).limit_denominator(12)
    irregular = found.drift > 1e-2 or may_oscillate(claim.left - claim.right)
    if abs(power - (found.order or 0)) > 1e-4 or irregular:
        return ""
    scale, digits = (
        (sp.Rational(power), sp.S.Zero),
        max(2, min(6, int(-math.log10(found.drift + 1e-9)))),
    )
    with precision(256):
        missing = last / evaluate([monomial(scale, N)], 256, {N: sp.Integer(found.sizes[-1])})[0]
        term = term_name(scale)
        text = (
            f"; the first wrong term is the {term}, where left − right has about "
            f"{decimal(missing, digits)}"
        )
        with suppress(NotExpandable):
            right = Expander(claim.size, scale[0] + 4, {}, lambda c: c == 0)(
                claim.right.xreplace(case)
            )
            if (
                right.error > scale[0]
                and not (stated := right.terms.get(scale, sp.S.Zero)).free_symbols
            ):
                true = evaluate([stated], 256)[0] + missing * arb(1, 10.0**-digits)
                text += f", so its coefficient is {Number.of(true, 20)}, not {stated}"
    return text
