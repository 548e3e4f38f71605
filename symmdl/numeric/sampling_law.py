"""Expectations over the exact law of the sample mean, at a finite N."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import count
from typing import Any

import flint
import mpmath
import sympy as sp

from symmdl.calculus.balls import (
    NAN,
    Ball,
    arb,
    cholesky,
    ctx,
    finite,
    inverse,
    magnitude,
    precision,
    rational,
    widen,
)
from symmdl.calculus.cubature import Weighted, expectations
from symmdl.calculus.newton import maximise
from symmdl.calculus.program import Program
from symmdl.core.errors import Undecided
from symmdl.core.formula import Expr
from symmdl.numeric.likelihood import Likelihood
from symmdl.numeric.point_series import fisher_jets, interior_point
from symmdl.symbolic.algebra.samples import exactly
from symmdl.symbolic.decomposition import all_outcomes

_polynomial: Any = flint.arb_poly

_MAX_OUTCOMES = 5000
_MAX_LATTICE = 1_500_000
_GAUSS_ORDERS = (3, 5, 8, 12, 18)

# A function of x̄, given as balls and, where it is rational, exactly.
Quantities = Callable[[Sequence[Ball], Sequence[Expr] | None], list[Ball]]


@dataclass(frozen=True)
class Average:
    value: Ball
    """The mean over the samples at which the quantity is finite."""
    omitted: Ball
    """The probability of the other samples."""


def average(
    truth: Likelihood, size: int, quantities: Quantities, bits: int, cheap: bool
) -> list[Average]:
    """Average over x̄ when the data come from the member whose mean is `truth.mean`.

    A lattice of sums is enumerated. Otherwise the saddlepoint density is used where it is exact,
    and with one parameter a Gauss rule made from the cumulants. `cheap` quantities allow more
    points.
    """
    discrete = all(r.discrete for r in truth.family.definition.support) and truth.family.statistics
    with precision(bits + 2 * size.bit_length() + truth.cancellation + 64):
        lattice = _lattice(truth, size, bits) if discrete else None
        if lattice is not None and (cheap or len(lattice) <= 150 or truth.family.dimension > 1):
            return _over_lattice(lattice, size, quantities, bits)
        if not discrete and cheap and truth.family.dimension <= 2 and _saddlepoint_is_exact(truth):
            return _by_saddlepoint(truth, size, quantities, bits)
        if truth.family.dimension == 1:
            return _by_gauss(truth, size, quantities, bits)
    raise Undecided("the law of x̄ is not known exactly for this family; the expansion still holds")


def _outcomes(truth: Likelihood, bits: int) -> Iterator[tuple[tuple[Expr, ...], Ball]]:
    """Yield F(x) and p(x) for all outcomes but a negligible tail."""
    family = truth.family
    support = family.definition.support
    variables = [r.symbol for r in support]
    parameters = truth.values(family.parameters, interior_point(truth, ctx.prec), ctx.prec)
    density = Program([family.definition.density], [*family.parameters, *variables])
    outcomes: Any = all_outcomes(support, _MAX_OUTCOMES)
    if endless := outcomes is None:
        first, *others = support
        if others or not first.low.is_finite:
            raise OverflowError
        outcomes = ({first.symbol: first.low + k} for k in count())
    left = arb(1)
    for index, outcome in enumerate(outcomes):
        if index > _MAX_OUTCOMES:
            raise OverflowError
        (mass,) = density([*parameters, *map(exactly, outcome.values())])
        yield tuple(statistic.xreplace(outcome) for statistic in family.statistics), mass
        if endless and (left := left - mass) < arb(2) ** -(bits + 40):
            return


def _lattice(truth: Likelihood, size: int, bits: int) -> list[tuple[tuple[int, ...], Ball]] | None:
    """Return each sum of F that is not negligible, with its probability, if F is an integer."""
    try:
        outcomes = list(_outcomes(truth, bits + size.bit_length()))
    except OverflowError:
        return None
    if not all(value.is_Integer for values, _ in outcomes for value in values):
        return None
    columns = list(zip(*([int(v) for v in values] for values, _ in outcomes), strict=True))
    lows = [min(column) for column in columns]
    spans = [size * (max(column) - low) + 1 for column, low in zip(columns, lows, strict=True)]
    if len(spans) > 1 and math.prod(spans) > _MAX_LATTICE:
        return None
    # Each vector of sums is one exponent of a polynomial, written in a mixed radix.
    strides = [math.prod(spans[:axis]) for axis in range(len(spans))]
    places = [
        sum((v - low) * s for v, low, s in zip(row, lows, strides, strict=True))
        for row in zip(*columns, strict=True)
    ]
    masses = [arb(0)] * (max(places) + 1)
    for place, (_, mass) in zip(places, outcomes, strict=True):
        masses[place] += mass
    start, masses = _power(masses, size, arb(2) ** -(bits + 40 + size.bit_length()))
    floor = arb(2) ** -(bits + 30)
    digits = list(zip(strides, spans, lows, strict=True))
    return [
        (tuple(place // stride % span + size * low for stride, span, low in digits), mass)
        for place, mass in enumerate(masses, start)
        if mass > floor
    ]


def _power(masses: list[Ball], size: int, floor: Ball) -> tuple[int, list[Ball]]:
    """Return the law of a sum of `size` draws without its negligible ends, and where it starts."""
    if size == 1:
        return 0, masses
    start, half = _power(masses, size // 2, floor)
    product = _polynomial(half) ** 2
    whole = (product * _polynomial(masses) if size % 2 else product).coeffs()
    kept = [place for place, mass in enumerate(whole) if mass > floor]
    return 2 * start + kept[0], whole[kept[0] : kept[-1] + 1]


def _over_lattice(
    lattice: list[tuple[tuple[int, ...], Ball]], size: int, quantities: Quantities, bits: int
) -> list[Average]:
    rows = [
        quantities([arb(s) / size for s in sums], [sp.Rational(s, size) for s in sums])
        for sums, _ in lattice
    ]
    averages = []
    for column in zip(*rows, strict=True):
        pairs = list(zip(column, (mass for _, mass in lattice), strict=True))
        kept = [(value, mass) for value, mass in pairs if value.is_finite()]
        omitted = sum((mass for value, mass in pairs if not value.is_finite()), arb(0))
        if not kept:
            averages.append(Average(NAN, omitted))
            continue
        mean = sum(value * mass for value, mass in kept) / sum(mass for _, mass in kept)
        largest = max(magnitude(value) for value, _ in kept)
        averages.append(Average(widen(mean, largest * arb(2) ** -(bits + 12)), omitted))
    return averages


def _saddlepoint(
    truth: Likelihood, size: int, quantities: Quantities
) -> Callable[[list[int]], Weighted]:
    """Return the density ∝ exp(-N·KL(θ̂ ‖ θ))·√det g(θ̂) of the MLE, with its quantities."""
    family, kernel, geometry = truth.family, truth.kernel, truth.family.geometry
    point = interior_point(truth, ctx.prec)
    theta = [value.mid() for value in truth.values(geometry.natural, point, ctx.prec)]
    fixed = [sp.Dummy(real=True) for _ in theta]
    closeness = geometry.psi + sum(
        (t - n) * eta for t, n, eta in zip(fixed, geometry.natural, geometry.eta, strict=True)
    )
    program = kernel.program(
        [family.size * closeness + kernel.log_prior, *geometry.eta], family.size, *fixed
    )

    def start() -> Any:
        return program([*truth.mean.balls(), arb(size), *theta])

    def log_density(u: Sequence[Ball]) -> Ball:
        return program([*truth.mean.balls(), arb(size), *theta, *u])[0]

    mode = maximise(log_density, truth.centre, 32)
    spread = cholesky(inverse([[x.mid() for x in row] for row in mode.expansion.curvature])) or []
    shift = mode.expansion.value.mid()

    def curried(stage: Any, depth: int) -> Callable[[Ball], Any]:
        def at(u: Ball) -> Any:
            if depth + 1 < family.dimension:
                return curried(stage(u), depth + 1)
            exponent, *mean = stage(u)
            weight = (exponent - shift).exp()
            return [weight, *(weight * value for value in quantities(mean, None))]

        return at

    return lambda wanted: Weighted(lambda: curried(start(), 0), wanted, mode.centre, spread)


@cache
def _saddlepoint_is_exact(truth: Likelihood) -> bool:
    """Test it on E[x̄] = η. Where it is not exact the error is O(1/N²), and N = 200 shows that."""
    with precision(160 + truth.cancellation):
        mean = truth.mean.balls()
        weighted = _saddlepoint(
            truth, 200, lambda xbar, _: [x - m for x, m in zip(xbar, mean, strict=True)]
        )
        try:
            found = expectations(weighted(list(range(1, len(mean) + 1))), mean, 60)
        except Undecided:
            return False
        return all(
            a.overlaps(b) and a.rel_one_accuracy_bits() > 50
            for a, b in zip(found, mean, strict=True)
        )


def _by_saddlepoint(
    truth: Likelihood, size: int, quantities: Quantities, bits: int
) -> list[Average]:
    weighted = _saddlepoint(truth, size, quantities)
    central = quantities(truth.mean.balls(), None)
    wanted = [index + 1 for index, value in enumerate(central) if value.is_finite()]

    def means(indices: list[int]) -> dict[int, Ball]:
        try:
            found = expectations(weighted(indices), [arb(0)] * len(indices), bits)
        except Undecided:  # One infinite mean must not hide the others.
            return {k: v for i in indices for k, v in means([i]).items()} if indices[1:] else {}
        return dict(zip(indices, found, strict=True))

    found = means(wanted) if wanted else {}
    return [Average(found.get(index + 1, NAN), arb(0)) for index in range(len(central))]


def _by_gauss(truth: Likelihood, size: int, quantities: Quantities, bits: int) -> list[Average]:
    """Use ever larger Gauss rules for the law of x̄. The error is the last change, times ten."""
    values: list[Ball] = []
    errors: list[Ball] = []
    for order in _GAUSS_ORDERS:
        rule = _gauss_rule(truth, size, order)
        rows = [[w * v for v in quantities([x], [rational(x)])] for x, w in rule]
        previous, values = values, [sum(column) for column in zip(*rows, strict=True)]
        earlier, errors = errors, [abs(a - b) for a, b in zip(values, previous, strict=False)]
        pending = (e > magnitude(v) * arb(2) ** -bits for e, v in zip(errors, values, strict=False))
        if earlier and not any(pending):
            break
    return [
        Average(widen(v, 10 * e) if finite([v, e]) else NAN, arb(0))
        for v, e in zip(values, errors, strict=True)
    ]


def _gauss_rule(truth: Likelihood, size: int, order: int) -> list[tuple[Ball, Ball]]:
    """Return the nodes and weights that match the first 2·order moments of x̄."""
    bits = ctx.prec + 24 * order
    with precision(bits):
        parameters = truth.values(truth.family.parameters, interior_point(truth, bits), bits)
        fisher, to_mean = fisher_jets(truth.family, 2 * order - 2, [p.mid() for p in parameters])
        scale = (fisher.value / size).sqrt()
        cumulants, jet = [arb(0), arb(0)], fisher
        for degree in range(2, 2 * order + 1):
            cumulants.append(jet.value / (arb(size) ** (degree - 1) * scale**degree))
            jet = jet.slope(0) * to_mean * fisher
        moments = [arb(1)]
        for n in range(1, 2 * order + 1):
            moments.append(
                sum(
                    math.comb(n - 1, k - 1) * cumulants[k] * moments[n - k] for k in range(1, n + 1)
                )
            )
        factor = cholesky([moments[i : i + order + 1] for i in range(order + 1)])
        if factor is None:
            raise Undecided("the moments of x̄ could not be computed precisely enough")
    # Golub and Welsch: the Cholesky factor of the moments gives the Jacobi matrix.
    with mpmath.workprec(ctx.prec):
        entry = [[mpmath.mpf(tuple(map(int, x.mid().man_exp()))) for x in row] for row in factor]
        jacobi = mpmath.zeros(order)
        for j in range(order):
            jacobi[j, j] = entry[j + 1][j] / entry[j][j] - (
                entry[j][j - 1] / entry[j - 1][j - 1] if j else 0
            )
            if j + 1 < order:
                jacobi[j, j + 1] = jacobi[j + 1, j] = entry[j + 1][j + 1] / entry[j][j]
        nodes, vectors = mpmath.eigsy(jacobi)
        centre = truth.mean.balls()[0]
        return [
            ((centre + scale * arb(nodes[k])).mid(), arb(vectors[0, k] ** 2)) for k in range(order)
        ]
