"""Assertions for your own test suite."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

import mpmath
import sympy as sp

from symmdl.calculus.balls import Ball, arb, precision
from symmdl.calculus.digits import Number
from symmdl.calculus.region import Range, ordered, parse_range
from symmdl.claims.identities import identity
from symmdl.claims.remainders import bound_values, formula_remainders
from symmdl.claims.study import SIZES, N
from symmdl.core.errors import InputError
from symmdl.core.formula import as_expression, require_names, symbol
from symmdl.core.worker import within
from symmdl.numeric.orders import Measurement, measure
from symmdl.symbolic.algebra.samples import Samples
from symmdl.symbolic.derivation import STEP_SECONDS

# Small enough that a 1/N² term still shows in float64.
_FUNCTION_SIZES = (16, 128, 1024, 8192)
_DIGITS = 100


def assert_order(
    remainder: Callable[[int], object] | object,
    order: object,
    *,
    sizes: Sequence[int] | None = None,
    sharp: bool = False,
) -> Measurement:
    """Assert that remainder = O(1/N^order), and with `sharp` that it falls no faster.

    The remainder is a formula in N, or a function that takes the integer N and runs with mpmath
    at 100 digits. The order is a number, or the bound itself, such as "log(N)/N^2".

    >>> assert_order("N/(N - 1) - 1 - 1/N", 2).order
    2.0...
    """
    __tracebackhide__ = True
    is_function = callable(remainder) and not isinstance(remainder, sp.Basic)
    sizes = [
        int(n) for n in ((_FUNCTION_SIZES if is_function else SIZES) if sizes is None else sizes)
    ]
    if len(sizes) < 3 or not all(a < b for a, b in pairwise([1, *sizes])):
        raise InputError("give three or more increasing sizes above 1")
    claimed = as_expression(order, {"N": N})
    bound = claimed if claimed.has(N) else N**-claimed
    bounds = bound_values(bound, sizes)
    if callable(remainder) and is_function:
        with mpmath.workdps(_DIGITS), precision(4 * _DIGITS):
            values = [_ball(remainder(size)) for size in sizes]
    else:
        formula = as_expression(remainder, {"N": N})
        require_names(formula, {N}, "the remainder")
        values = formula_remainders(formula, sizes, bounds)
    found = measure(sizes, values, bounds)
    if found.holds is None:
        raise AssertionError(
            f"cannot tell whether the remainder is O({bound}): {found}; try larger sizes or "
            "more digits"
        )
    if not found.holds:
        raise AssertionError(f"the remainder is not O({bound}): {found}")
    if sharp and (found.order is None or not measure(sizes, bounds, values).holds):
        raise AssertionError(f"O({bound}) holds but is not sharp: {found}")
    return found


def _ball(value: object) -> Ball:
    if isinstance(value, arb):
        return value
    if isinstance(value, Number):
        return arb(value.text, value.error)
    if isinstance(value, sp.Basic):
        value = sp.N(value, _DIGITS)
    return arb(str(mpmath.mpf(mpmath.mpmathify(value))))


def assert_identity(
    left: object, right: object, ranges: Mapping[object, str] | None = None
) -> None:
    """Assert that two formulas are equal, by a proof or else to high precision at many points.

    A symbol ranges over its entry in `ranges`, or as its SymPy assumptions allow. N is above 1.

    >>> assert_identity("log(a*b)", "log(a) + log(b)", {"a": "(0, oo)", "b": "(0, oo)"})
    """
    __tracebackhide__ = True
    originals = [side for side in (left, right) if isinstance(side, sp.Basic)]
    positive = {str(s) for s in sp.Tuple(*originals).free_symbols if s.is_positive}
    names = {str(name): symbol(str(name)) for name in ranges or {}}
    given = {
        str(name): parse_range(names[str(name)], text, names)
        for name, text in (ranges or {}).items()
    }
    sides = (as_expression(left, names), as_expression(right, names))
    for name in sorted(map(str, sp.Tuple(*sides).free_symbols)) or ["N"]:
        low = sp.S.One if name == "N" else sp.S.Zero if name in positive else -sp.oo
        given.setdefault(name, Range(symbol(name), low, sp.oo))
    found = within(
        STEP_SECONDS, lambda: identity([sides], Samples.over(ordered(list(given.values()))))
    )
    if not found.verdict.holds:
        raise AssertionError(f"{sides[0]} = {sides[1]} is {found.verdict}: {found.evidence}")
