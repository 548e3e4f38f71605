"""Supports and parameter ranges, and the charts that stretch them over the whole real line."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import sympy as sp

from symmdl.calculus.rational import tidy
from symmdl.core.errors import InputError
from symmdl.core.formula import Expr, parse, parse_list

_FORMS = "write an interval as (0, oo), integers as 0..oo and a finite set as {-1, 1}"


@dataclass(frozen=True)
class Range:
    """The values of one variable: an interval, consecutive integers or a listed set."""

    symbol: Expr
    low: Expr
    high: Expr
    integer: bool = False
    listed: tuple[Expr, ...] = ()

    @property
    def discrete(self) -> bool:
        return self.integer or bool(self.listed)

    @property
    def unbounded(self) -> bool:
        """Whether this is the whole real line."""
        return self.low == -sp.oo and self.high == sp.oo

    def total(self, term: Expr) -> Expr:
        """Return the unevaluated integral or sum of `term` over this range."""
        if self.listed:
            return sp.Add(*(term.xreplace({self.symbol: value}) for value in self.listed))
        return (sp.Sum if self.integer else sp.Integral)(term, (self.symbol, self.low, self.high))

    def __str__(self) -> str:
        if self.listed:
            return "{" + ", ".join(map(str, self.listed)) + "}"
        return f"{self.low}..{self.high}" if self.integer else f"({self.low}, {self.high})"


# The limits of each range may use the symbols of the ranges before it.
Region = tuple[Range, ...]


def parse_range(symbol: Expr, text: str, names: Mapping[str, Expr]) -> Range:
    """Read "(0, 1)", "[0, oo)", "0..oo" or "{-1, 1}". End points carry no mass and are dropped."""
    text = text.strip()
    if found := re.fullmatch(r"\{(.*)\}", text, re.DOTALL):
        values = parse_list(found[1], names)
        if not all(value.is_number and value.is_finite for value in values):
            raise InputError(f"the values listed for {symbol} must be finite numbers")
        values = sorted(set(values))
        return Range(symbol, values[0], values[-1], listed=tuple(values))
    if ".." in text:
        ends, integer = [parse(end, names) for end in re.split(r"\.{2,3}", text)], True
    elif found := re.fullmatch(r"[(\[](.*)[)\]]", text, re.DOTALL):
        ends, integer = parse_list(found[1], names), False
    else:
        ends, integer = [], False
    if len(ends) != 2:
        raise InputError(f"cannot read the range {text!r} of {symbol}: {_FORMS}")
    low, high = ends
    if integer and any(end.is_number and end.is_finite and not end.is_Integer for end in ends):
        raise InputError(f"the ends of the integer range {text!r} must be integers")
    if low == high or (low.is_number and high.is_number and not low < high):
        raise InputError(f"the range {text!r} of {symbol} must run from a lower to a higher value")
    return Range(symbol, low, high, integer)


def ordered(ranges: Sequence[Range]) -> Region:
    """Return the ranges with each one after those that its limits use."""
    placed: list[Range] = []
    while len(placed) < len(ranges):
        waiting = [r for r in ranges if r not in placed]
        pending = [r.symbol for r in waiting]
        ready = [r for r in waiting if not sp.Tuple(r.low, r.high).has(*pending)]
        if not ready:
            raise InputError(
                f"the ranges of {', '.join(map(str, pending))} depend on each other; "
                "give the first one fixed limits, as in p = (0, 1), q = (0, 1 - p)"
            )
        placed.append(ready[0])
    return tuple(placed)


def total(term: Expr, region: Region) -> Expr:
    """Return the unevaluated integral or sum of `term` over a region."""
    for variable in reversed(region):
        term = variable.total(term)
    return term


def margins(region: Region) -> Iterator[Expr]:
    """Yield the expressions that are positive exactly inside a region."""
    for r in region:
        if r.low != -sp.oo:
            yield r.symbol - r.low
        if r.high != sp.oo:
            yield r.high - r.symbol


class Chart:
    """Coordinates that each run over the real line: identity, logarithm or logit."""

    def __init__(self, region: Region) -> None:
        self.region = region
        self.coordinates = [sp.Dummy(f"u_{r.symbol}", real=True) for r in region]
        self._map: dict[Expr, Expr] = {}
        self._pulled: dict[Expr, Expr] = {}
        self._exponentials: dict[Expr, Expr] = {}
        slopes = []
        for r, u in zip(region, self.coordinates, strict=True):
            low, high = r.low.xreplace(self._map), r.high.xreplace(self._map)
            s = sp.Dummy(f"s_{r.symbol}", positive=True)
            if r.unbounded:
                value, slope = u, sp.S.One
            elif high == sp.oo:
                value, slope = low + s, s
            elif low == -sp.oo:
                value, slope = high - s, s
            else:
                # With s in one place, a ball of s gives a tight ball of the value.
                value, slope = low + tidy(high - low) / (1 + 1 / s), (high - low) * s / (1 + s) ** 2
            self._map[r.symbol] = value
            self._exponentials[s] = sp.exp(u)
            slopes.append(tidy(slope))
        self._jacobian = sp.Mul(*slopes)

    @property
    def definitions(self) -> dict[Expr, Expr]:
        """The value of each auxiliary symbol that `pull` leaves in an expression."""
        return self._exponentials

    @property
    def jacobian(self) -> Expr:
        return self._jacobian

    def located(self, values: Mapping[Expr, Expr]) -> list[Expr]:
        """Return the chart's coordinates of a point of the region."""
        found = []
        for r in self.region:
            sides = [margin.xreplace(values) for margin in margins((r,))]
            ratio = sides[0] / sides[1] if len(sides) == 2 else sp.Mul(*sides)
            found.append(values[r.symbol] if r.unbounded else sp.log(ratio, evaluate=False))
        return found

    def pull(self, expression: Expr) -> Expr:
        """Return the expression in the chart, with 1 - p and the like free of cancellation."""
        if expression in self._map:
            return self._map[expression]
        if not expression.free_symbols & self._map.keys():
            return expression
        if isinstance(expression, sp.Integral | sp.Sum):
            free = expression.free_symbols
            return expression.xreplace({k: v for k, v in self._map.items() if k in free})
        if expression not in self._pulled:
            self._pulled[expression] = self._rebuilt(expression)
        return self._pulled[expression]

    def _rebuilt(self, expression: Expr) -> Expr:
        arguments = map(self.pull, expression.args)
        if expression.is_Function:  # Evaluating it would only ask slow questions about signs.
            return expression.func(*arguments, evaluate=False)
        pulled = expression.func(*arguments)
        shifted = (self._map[s] for s in expression.free_symbols & self._map.keys())
        if pulled.is_Add and not all(v.is_Atom for v in shifted) and _is_rational(pulled):
            return tidy(pulled)
        return pulled


def _is_rational(expression: Expr) -> bool:
    return not expression.has(sp.Function, sp.Integral, sp.Sum) and all(
        power.exp.is_Integer for power in expression.atoms(sp.Pow)
    )
