"""Evaluate a remainder and its claimed bound at increasing N."""

from collections.abc import Sequence
from itertools import count

import sympy as sp

from symmdl.calculus.balls import NAN, Ball, log2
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
    """Return a formula's values, each known to six digits or to lie far below its bound."""
    most = _MAX_COSTLY_BITS if formula.has(sp.Integral, sp.Sum) else _MAX_BITS
    values = []
    for size, bound in zip(sizes, bounds, strict=True):
        bits = min(most, 96 + size.bit_length() + max(0, int(-log2(bound))))
        value = NAN
        for attempt in count():
            try:
                (value,) = evaluate([formula], bits, {N: sp.Integer(size)})
            except Undecided:
                value = NAN
            if (
                value.rel_accuracy_bits() > 20
                or value.abs_upper() < bound * 2.0**-100
                or 2 * bits > most
                or (attempt and not value.is_finite())
            ):
                break
            bits *= 2
        values.append(value)
    return values
