"""Evaluate a remainder and its claimed bound at increasing N."""

from collections.abc import Sequence

import sympy as sp

from symmdl.calculus.balls import NAN, Ball, finite, log2
from symmdl.calculus.program import evaluate
from symmdl.claims.study import N
from symmdl.core.errors import InputError, Undecided
from symmdl.core.formula import Expr, require_names

_MAX_BITS = 4096
_MAX_COSTLY_BITS = 1024


def bound_values(bound: Expr, sizes: Sequence[int]) -> list[Ball]:
    """Return a bound's values, or refuse one that is not a function of N with one sign."""
    require_names(bound, {N}, "the remainder")
    values = [abs(evaluate([bound], 128, {N: sp.Integer(size)})[0]) for size in sizes]
    if not all(value > 0 and value.is_finite() for value in values):
        raise InputError(f"the remainder {bound} must be real and not zero for large N")
    return values


def formula_remainders(formula: Expr, sizes: Sequence[int], bounds: Sequence[Ball]) -> list[Ball]:
    """Return a formula's values. If it may oscillate, each is the largest of a run of N."""
    run = 1 if not may_oscillate(formula) else 4 if formula.has(sp.Integral, sp.Sum) else 24
    values = []
    for size, bound in zip(sizes, bounds, strict=True):
        nearby = [_value(formula, size + step, bound) for step in range(run)]
        values.append(max(nearby, key=lambda value: value.abs_upper()) if finite(nearby) else NAN)
    return values


def may_oscillate(formula: Expr) -> bool:
    signs = any(p.base.is_negative and not p.exp.is_number for p in formula.atoms(sp.Pow))
    return signs or any(wave.has(N) for wave in formula.atoms(sp.sin, sp.cos, sp.tan))


def _value(formula: Expr, size: int, bound: Ball) -> Ball:
    """Return a value that is known to six digits, or to lie far below its bound."""
    most = _MAX_COSTLY_BITS if formula.has(sp.Integral, sp.Sum) else _MAX_BITS
    first = bits = min(most, 96 + size.bit_length() + max(0, int(-log2(bound))))
    while True:
        try:
            (value,) = evaluate([formula], bits, {N: sp.Integer(size)})
        except Undecided:
            value = NAN
        known = value.rel_accuracy_bits() > 20 or value.abs_upper() < bound * 2.0**-100
        if known or 2 * bits > most or (bits > first and not value.is_finite()):
            return value
        bits *= 2
