"""Assertions for your own test suite."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import mpmath
import sympy as sp

from symmdl.calculus.balls import Ball, arb, precision
from symmdl.calculus.digits import Number
from symmdl.claims.remainders import (
    bound_values,
    checked_sizes,
    may_oscillate,
    measured,
    parse_bound,
)
from symmdl.claims.study import N
from symmdl.claims.user import claim
from symmdl.claims.user_checks import decide
from symmdl.core.errors import InputError, Undecided
from symmdl.core.formula import Expr, as_expression, require_names, symbol, with_parts
from symmdl.core.worker import within
from symmdl.numeric.orders import Measurement, measure

# Small enough that a 1/N² term still shows in float64.
_FUNCTION_SIZES = (16, 128, 1024, 8192)
_DIGITS = 100
_SECONDS = 120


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

    >>> round(assert_order("N/(N - 1) - 1 - 1/N", 2).order, 6)
    2.0
    """
    __tracebackhide__ = True
    ladder = None if sizes is None else checked_sizes(sizes)
    in_size = isinstance(order, str) and "N" in order
    stated = parse_bound(order) if in_size else as_expression(order, {"N": N})
    bound = parse_bound(stated if stated.has(N) else N**-stated)
    if callable(remainder) and not isinstance(remainder, sp.Basic):
        found, is_sharp = _of_function(remainder, bound, ladder or _FUNCTION_SIZES)
    else:
        formula = as_expression(remainder, {"N": N})
        require_names(formula, {N}, "the remainder")
        try:
            found, is_sharp = within(_SECONDS, partial(_of_formula, formula, bound, ladder))
        except Undecided as error:
            raise AssertionError(
                f"cannot tell whether the remainder is O({bound}): {error}"
            ) from None
    if found.holds is None:
        raise AssertionError(
            f"cannot tell whether the remainder is O({bound}): {found}; try larger sizes or "
            "more digits"
        )
    if not found.holds:
        raise AssertionError(f"the remainder is not O({bound}): {found}")
    if sharp and not is_sharp:
        raise AssertionError(f"O({bound}) holds but is not sharp: {found}")
    return found


def _of_formula(
    formula: Expr, bound: Expr, sizes: Sequence[int] | None
) -> tuple[Measurement, bool]:
    found, values, bounds = measured(formula, bound, sizes)
    return found, _is_sharp(found, values, bounds, may_oscillate(formula))


def _of_function(
    remainder: Callable[[int], object], bound: Expr, sizes: Sequence[int]
) -> tuple[Measurement, bool]:
    bounds = bound_values(bound, sizes)
    with mpmath.workdps(_DIGITS), precision(4 * _DIGITS):
        values = [_ball(remainder(size)) for size in sizes]
    found = measure(sizes, values, bounds)
    return found, _is_sharp(found, values, bounds, False)


def _is_sharp(found: Measurement, values: list[Ball], bounds: list[Ball], rough: bool) -> bool:
    return found.order is not None and bool(measure(found.sizes, bounds, values, rough).holds)


def _ball(value: object) -> Ball:
    if isinstance(value, arb):
        return value
    if isinstance(value, Number):
        return arb(value.text, value.error)
    try:
        number = sp.N(value, _DIGITS) if isinstance(value, sp.Basic) else value
        return arb(str(mpmath.mpf(mpmath.mpmathify(number))))
    except (TypeError, ValueError, AttributeError):
        raise InputError(f"the remainder must return a real number, not {value!r}") from None


def assert_identity(
    left: object, right: object, ranges: Mapping[object, str] | None = None
) -> None:
    """Assert that two formulas are equal, by a proof or else to high precision at many points.

    A symbol ranges over its entry in `ranges`, or as its SymPy assumptions allow. Unless it is
    given a range, N is a whole number from 1.

    >>> assert_identity("log(a*b)", "log(a) + log(b)", {"a": "(0, oo)", "b": "(0, oo)"})
    """
    __tracebackhide__ = True
    if not isinstance(ranges, Mapping | None):
        raise InputError("give each symbol with its range, as in {'a': '(0, oo)'}")
    given = {str(name): text for name, text in (ranges or {}).items()}
    names = {name: symbol(name) for name in given}
    for side in (left, right):
        typed = side if isinstance(side, sp.Expr) else sp.Tuple(*_parts(side, names))
        for name in sorted(typed.free_symbols, key=str):
            if str(name) != "N":
                given.setdefault(str(name), _assumed_range(name))
    found = within(_SECONDS, partial(decide, claim(left, right, ranges=given)))
    if not found.verdict.holds:
        raise AssertionError(f"{left} = {right} is {found.verdict}: {found.evidence}")


def _parts(side: object, names: Mapping[str, Expr]) -> list[Expr]:
    value, parts = with_parts(side, names)
    return [value, *parts]


def _assumed_range(name: Expr) -> str:
    low = (1 if name.is_integer else 0) if name.is_positive else 0 if name.is_nonnegative else "-oo"
    high = (
        (-1 if name.is_integer else 0) if name.is_negative else 0 if name.is_nonpositive else "oo"
    )
    return f"{low}..{high}" if name.is_integer else f"({low}, {high})"
