"""Points at which to look for a counterexample.

Two analytic formulas that agree at a few unrelated points agree wherever both stay analytic. So
beyond those points, what matters is each side of every corner, branch point and pole. These are
sought along lines through the region, and the region's edges and corners are added.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import islice, pairwise, product

import sympy as sp

from symmdl.calculus.balls import NAN, Ball, precision, rational
from symmdl.calculus.derivative import derivative
from symmdl.calculus.program import Program, evaluate
from symmdl.calculus.rational import factors, length, tidy
from symmdl.calculus.region import Range, Region
from symmdl.core.errors import InputError
from symmdl.core.formula import Expr
from symmdl.symbolic.algebra.samples import exactly

Point = dict[Expr, Expr]

_BITS = 512
_BISECTIONS = 130
_MAX_ROOTS = 6
_MAX_FACTORS = 24
_MAX_LENGTH = 400
_MAX_CORNERS = 16
_MAX_MARKS = 20
# Where a line is scanned, as odds between its ends.
_NEAR = [Fraction(round(1009 * 1.25**k), 997) for k in range(21)]
_FAR = [Fraction(10**k) for k in (3, 4, 5, 6, 8, 10, 13, 16, 20, 25, 30)]
_SCAN = sorted([*_NEAR, *_FAR, *(1 / odds for odds in (*_NEAR, *_FAR))])
_BASES = (Fraction(173, 101), Fraction(101, 229))
_DOMAINS = {
    sp.log: lambda u: u,
    sp.loggamma: lambda u: u,
    sp.asin: lambda u: 1 - u**2,
    sp.acos: lambda u: 1 - u**2,
    sp.atanh: lambda u: 1 - u**2,
    sp.acosh: lambda u: u - 1,
}


def domain(part: Expr) -> Expr | None:
    """Return what must not be negative for a function or a power to be real."""
    if part.is_Pow and not part.exp.is_integer:
        return part.base
    if part.func is sp.besselk or (part.func is sp.besseli and not part.args[0].is_integer):
        return part.args[1]
    return _DOMAINS[part.func](part.args[0]) if part.func in _DOMAINS else None


def calls(formulas: Iterable[Expr]) -> list[Expr]:
    """Return every call and power in some formulas, the simplest first."""
    return sorted(sp.Tuple(*formulas).atoms(sp.Function, sp.Pow), key=sp.default_sort_key)


def critical(formulas: Iterable[Expr]) -> list[Expr]:
    """Return expressions at whose zeros the formulas may cease to be analytic."""
    found = set()
    for part in calls(formulas):
        if part.func is sp.KroneckerDelta:
            found.add(part.args[0] - part.args[1])
        elif part.func is sp.Abs or (part.is_Pow and part.exp.is_negative):
            found.add(part.args[0])
        elif part.func is sp.tan:
            found.add(sp.cos(part.args[0]))
        elif (inside := domain(part)) is not None:
            found.add(inside)
    return sorted(found, key=sp.default_sort_key)


@dataclass(frozen=True)
class Crossings:
    beside: list[Point]
    """Points on each side of each zero that was found."""
    exact: list[Point]
    """The zeros that are simple fractions."""
    vanishing: list[Expr]
    """The factors that have a zero."""


def crossings(region: Region, expressions: Iterable[Expr]) -> Crossings:
    """Find where the factors of some expressions change sign."""
    names = [r.symbol for r in region]
    found = Crossings([], [], [])
    for factor in _factors(expressions, set(names)):
        before = len(found.beside)
        for axis, r in enumerate(region):
            if not factor.has(r.symbol) or r.listed:
                continue
            alone = factor.free_symbols == {r.symbol} and not sp.Tuple(r.low, r.high).free_symbols
            for odds in _BASES[:1] if alone else (*_BASES, _FAR[3], 1 / _FAR[3]):
                _Line(region, axis, odds).search(factor, found)
        if len(found.beside) > before:
            found.vanishing.append(factor)
    return found


def marked(ranges: Sequence[Range], expressions: Sequence[Expr]) -> tuple[Range, ...]:
    """Return ranges whose samples will fall on each side of the expressions' zeros."""
    found = []
    for r in ranges:
        fixed = not sp.Tuple(r.low, r.high).free_symbols
        beside = crossings((r,), expressions).beside if fixed else []
        marks = dict.fromkeys([*r.marks, *(point[r.symbol] for point in beside)])
        found.append(replace(r, marks=tuple(marks)[:_MAX_MARKS]))
    return tuple(found)


def is_root(expression: Expr, point: Point) -> bool:
    (value,) = evaluate([expression], _BITS, point)
    return value.contains(0) and value.rad() < 2.0 ** (-_BITS // 2)


def _factors(expressions: Iterable[Expr], names: set[Expr]) -> list[Expr]:
    found: dict[Expr, None] = {}
    for expression in expressions:
        usable = expression.free_symbols & names and not expression.has(sp.Integral, sp.Sum)
        if usable and length(expression) < _MAX_LENGTH:
            for base, _ in factors(tidy(expression)):
                base = base.args[0] if base.func is sp.Abs else base
                if base.free_symbols and base.free_symbols <= names and not base.is_positive:
                    found[base] = None
    return sorted(found, key=length)[:_MAX_FACTORS]


def edges(region: Region, digits: Sequence[int]) -> list[Point]:
    """Return points 10^-digits from each edge and corner, or 10^digits out where there is none."""
    found = []
    for power in digits:
        far = Fraction(10**power)
        for axis, odds in product(range(len(region)), (far, 1 / far)):
            found.append(
                _placed(region, [odds if i == axis else _base(i) for i in range(len(region))])
            )
        corners = product((far, 1 / far), repeat=len(region)) if region[1:] else ()
        found += [_placed(region, corner) for corner in islice(corners, _MAX_CORNERS)]
    return [point for point in found if point]


def ends(region: Region) -> list[Point]:
    """Return a point at each end that belongs to its range, and at each listed value."""
    found = []
    odds = [_base(axis) for axis in range(len(region))]
    for r in region:
        pairs = zip((r.low, r.high), r.closed, strict=True)
        for value in r.listed or [e for e, closed in pairs if closed or r.integer]:
            if not value.is_infinite:
                found.append(_placed(region, odds, {r.symbol: value}))
    return [point for point in found if point]


def _base(axis: int) -> Fraction:
    return _BASES[axis % 2] + Fraction(axis, 17)


def _placed(region: Region, odds: Sequence[Fraction], fixed: Mapping[Expr, Expr] = {}) -> Point:
    """Return the point with the given odds in each range, or none if a range is empty there."""
    point: Point = {}
    for r, ratio in zip(region, odds, strict=True):
        value = fixed[r.symbol].xreplace(point) if r.symbol in fixed else _place(r, point, ratio)
        if value is None:
            return {}
        point[r.symbol] = value
    return point


def _place(r: Range, outer: Point, odds: Fraction) -> Expr | None:
    if r.listed:
        return r.listed[int(len(r.listed) * odds / (1 + odds))]
    low, high = (_fraction(end.xreplace(outer)) for end in (r.low, r.high))
    if low is None:
        value = odds - 1 / odds if high is None else high - 1 / odds
    elif high is None:
        value = low + odds
    elif low < high or (r.integer and low == high):
        value = (low + high * odds) / (1 + odds)
    else:
        return None
    return sp.Integer(round(value)) if r.integer else sp.Rational(value)


def _fraction(number: Expr) -> Fraction | None:
    """Return a number, to far more digits than any point's distance from it; None for ±∞."""
    if not number.is_Rational:
        (value,) = evaluate([number], _BITS // 2)
        if not value.is_finite():
            return None
        number = rational(value)
    return Fraction(number.p, number.q)


class _Line:
    """The points of a region at which one variable moves and the others keep their odds."""

    def __init__(self, region: Region, axis: int, odds: Fraction) -> None:
        self.region, self.range = region, region[axis]
        self.odds = [odds + odds * i / 17 for i in range(len(region))]
        self.base = _placed(region, self.odds)
        self.rigid = not any(sp.Tuple(r.low, r.high).has(self.range.symbol) for r in region)

    def point(self, value: Expr) -> Point:
        moved = {self.range.symbol: value}
        return self.base | moved if self.rigid else _placed(self.region, self.odds, moved)

    def search(self, factor: Expr, found: Crossings) -> None:
        if not self.base:
            return
        marks = sorted({_place(self.range, self.base, odds) for odds in _SCAN})  # type: ignore
        slope = derivative(factor, self.range.symbol)
        if slope.has(self.range.symbol) and not factor.has(sp.KroneckerDelta):
            # Two close zeros lie on either side of a turn.
            marks = sorted({*marks, *(left for left, _ in self.brackets(slope, marks))})
        brackets = list(self.brackets(factor, marks))
        for left, right in brackets:
            if self.range.integer:
                values = [
                    v for v in (left - 1, left, right, right + 1) if marks[0] <= v <= marks[-1]
                ]
            else:
                # Halfway to the neighbours, a difference is large enough to show plainly.
                others = [*marks, *(end for pair in brackets for end in pair)]
                gap = (right - left) * 2**20
                below = max((m for m in others if m < left - gap), default=left)
                above = min((m for m in others if m > right + gap), default=right)
                values = [
                    _simplest(below, left, 4),
                    _simplest(right, above, 4),
                    _simplest(left, right),
                ]
                # Another factor's zero may lie closer than that.
                values += [left - (left - below) / 10**15, right + (above - right) / 10**15]
            points = [point for point in map(self.point, values) if point]
            found.beside.extend(points)
            found.exact.extend(p for p in points if is_root(factor, p))

    def brackets(self, function: Expr, marks: list[Expr]) -> Iterator[tuple[Expr, Expr]]:
        """Yield short intervals over which a function changes sign or reaches zero."""
        names = [r.symbol for r in self.region]
        try:
            program = Program([function], names)
        except InputError:
            return

        def sign(value: Expr) -> int | None:
            with precision(_BITS):
                point = self.point(value)
                found: Ball = program([exactly(point[name]) for name in names])[0] if point else NAN
            return 1 if found > 0 else -1 if found < 0 else 0 if found.rad() < 1e-100 else None

        signs = [(mark, s) for mark in marks if (s := sign(mark)) is not None]
        changes = [(a, b, s) for (a, s), (b, t) in pairwise(signs) if s != t]
        changes.sort(key=lambda change: abs(change[0]))
        for left, right, first in changes[:_MAX_ROOTS]:
            for _ in range(_BISECTIONS):
                middle = (left + right) // 2 if self.range.integer else (left + right) / 2
                if middle == left:
                    break
                left, right = (middle, right) if sign(middle) == first else (left, middle)
            yield left, right


def _simplest(low: Expr, high: Expr, margin: int = 0) -> Expr:
    """Return a short fraction between two numbers, less a `margin`-th at each end."""
    if margin:
        low, high = low + (high - low) / margin, high - (high - low) / margin
    middle = Fraction(str((low + high) / 2))
    candidates = (sp.Rational(middle.limit_denominator(10**k)) for k in range(80))
    return next((value for value in candidates if low <= value <= high), (low + high) / 2)
