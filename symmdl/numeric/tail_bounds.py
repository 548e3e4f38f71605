"""Rigorous bounds on a one-parameter posterior beyond a point, from the concavity of θ·x̄ - ψ."""

from collections.abc import Iterator
from typing import Any

import mpmath
import sympy as sp

from symmdl.calculus.balls import NAN, Ball, arb, ctx
from symmdl.calculus.program import Program, evaluate
from symmdl.calculus.rational import Field, tidy
from symmdl.core.formula import Expr
from symmdl.symbolic.family import Family

iv: Any = mpmath.iv

_FLATTENING = 8
# Monotone functions, with their limits at -∞ and +∞.
_LIMITS = {sp.erf: (-1, 1), sp.erfc: (2, 0), sp.atan: (-sp.pi / 2, sp.pi / 2)}


def tail_bounds(
    family: Family, mean: Ball, size: int, parameter: Ball, upward: bool, weight: Ball, eta: Ball
) -> tuple[Ball, Ball]:
    """Bound ∫w and ∫|η - x̄|·w from `parameter` to one end of its range, or return NaNs.

    Here w = exp(N·ℓ)·√g dθ, and `weight` is exp(N·ℓ) at the point, where η is d away from x̄.

    If g ≤ C·(η - x̄)² on the tail, then since ℓ′ = x̄ - η, integration by parts bounds the two by
    √C·weight/N and √C·d·weight/(N - C). If instead η stays within D of x̄, Cauchy–Schwarz bounds
    the first by weight·√(D/(N·d)), and the second is at most D times that.
    """
    distance, outward = abs(eta - mean), eta > mean
    fisher, expectation = family.geometry.fisher[0], family.geometry.eta[0]
    for end in _reaches(family, parameter, upward, outward):
        if (reach := abs(end - mean).upper()).is_finite():
            mass = weight * (reach / (size * distance)).sqrt()
            return mass, reach * mass
    # η² ≤ (η - x̄)²·max(1, η₁²/d²) beyond the point, since η moves away from x̄.
    growth = (1 + abs(mean) / distance) ** 2
    for formula, factor in ((fisher / expectation**2, growth), (fisher, 1 / distance**2)):
        if (bound := (enclosure(family, formula, parameter, upward) * factor).abs_upper()) < size:
            return bound.sqrt() * weight / size, bound.sqrt() * distance * weight / (size - bound)
    return NAN, NAN


def _reaches(family: Family, parameter: Ball, upward: bool, outward: bool) -> Iterator[Ball]:
    """Yield values that η cannot pass: an end of the range of F, or its enclosure on the tail."""
    support = family.definition.support
    if len(support) == 1:
        ends = [
            sp.floor(support[0].low * 2**30) / 2**30,
            sp.ceiling(support[0].high * 2**30) / 2**30,
        ]
        span = _interval(family.statistics[0], iv.mpf([float(end) for end in ends]))
        if span is not None:
            yield arb(float(span.b if outward else span.a))
    yield enclosure(family, family.geometry.eta[0], parameter, upward)


def _interval(node: Expr, x: Any) -> Any:
    """Return the range of a statistic over an interval that may be infinite."""
    if node.is_Symbol or node.is_Rational:
        return x if node.is_Symbol else iv.mpf(node.p) / node.q
    parts = [_interval(argument, x) for argument in node.args]
    if isinstance(node, sp.KroneckerDelta | sp.sin | sp.cos):
        return iv.mpf([-1, 1])
    if any(part is None for part in parts):
        return None
    if node.is_Add or node.is_Mul:
        return (iv.fsum if node.is_Add else iv.fprod)(parts)
    if node.is_Pow and node.exp.is_Integer:
        return parts[0] ** int(node.exp)
    if isinstance(node, sp.log) and parts[0].a >= 0:
        return iv.log(parts[0])
    return (
        {sp.exp: iv.exp, sp.Abs: abs}[node.func](parts[0])
        if node.func in (sp.exp, sp.Abs)
        else None
    )


def enclosure(family: Family, formula: Expr, parameter: Ball, upward: bool) -> Ball:
    """Return a ball that holds a formula from `parameter` to one end of the range, or NaN.

    The tail becomes 0 ≤ y ≤ y₁. Functions that are wild at y = 0 are replaced by unknowns with
    known ranges, and cancelling then leaves something that plain ball arithmetic can bound.
    """
    (r,) = family.region
    end, sign, y = r.high if upward else r.low, 1 if upward else -1, sp.Dummy(positive=True)
    if end.is_finite:
        place, start = end - sign * y, sign * (evaluate([end], ctx.prec)[0] - parameter)
    else:
        place, start = sign / y, sign / parameter
    if not start > 0:
        return NAN
    formula, ranges = (
        tidy(_regular(formula.xreplace({r.symbol: place}), y)),
        {y: start.union(arb(0))},
    )

    def at_start(value: Expr) -> Ball:
        return Program([value], [y])([start])[0]

    replacements = {}
    for leaf in Field([formula]).unknowns:
        if leaf == y or not leaf.has(y):
            continue
        unknown = sp.Dummy(real=True)
        coefficient, power = leaf.args[-1].as_coeff_exponent(y)
        wild = power.is_negative and coefficient.is_comparable
        if leaf.is_Pow and leaf.base == y:
            replacements[leaf], ranges[unknown] = unknown, at_start(leaf).union(arb(0))
        elif wild and isinstance(leaf, sp.exp):
            # exp(-|c|/y^k)/y^8 rises with y for as long as k·|c|/y^k > 8.
            if not at_start(-power * abs(coefficient) * y**power) > _FLATTENING:
                return NAN
            way = -sp.sign(coefficient)
            replacements[leaf] = (unknown * y**_FLATTENING) ** way
            ranges[unknown] = at_start(leaf**way / y**_FLATTENING).union(arb(0))
        elif wild and (leaf.func in _LIMITS or (leaf.func is sp.polygamma and leaf.args[0] != 0)):
            limit = sp.sympify(_LIMITS.get(leaf.func, (0, 0))[bool(coefficient > 0)])
            replacements[leaf], ranges[unknown] = unknown, at_start(leaf).union(at_start(limit))
    bounded = tidy(formula.subs(replacements))
    return Program([bounded], list(ranges))(list(ranges.values()))[0]


def _regular(formula: Expr, y: Expr) -> Expr:
    """Take the pole out of each polygamma function whose argument tends to zero."""

    def shifted(order: Expr, x: Expr) -> Expr:
        if x.subs(y, 0) != 0:
            return sp.polygamma(order, x)
        return sp.polygamma(order, x + 1) - (-1) ** order * sp.factorial(order) / x ** (order + 1)

    return formula.replace(sp.polygamma, shifted)
