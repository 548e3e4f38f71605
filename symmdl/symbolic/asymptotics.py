"""Expansions for large N in fractional powers of N and powers of ln N."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import count

import sympy as sp

from symmdl.calculus.derivative import derivative
from symmdl.calculus.rational import tidy
from symmdl.core.errors import Undecided
from symmdl.core.formula import Expr

# (p, q) stands for (ln N)^q/N^p.
Scale = tuple[Expr, Expr]

_ONE: Scale = (sp.S.Zero, sp.S.Zero)
_LOG: Scale = (sp.S.Zero, sp.S.One)


class NotExpandable(Undecided):
    """The formula leaves the scale of powers and logarithms, as exp(-N) and Γ(N) do."""


class NoLeadingTerm(NotExpandable):
    """More terms may yet show one."""


@dataclass(frozen=True)
class Asymptotic:
    """The terms are complete for every power of 1/N below `error`."""

    terms: Mapping[Scale, Expr]
    error: Expr = sp.oo

    @property
    def scales(self) -> list[Scale]:
        """The scales that occur, the largest first."""
        return sorted(self.terms, key=rank)

    @property
    def lead(self) -> Expr:
        return min((p for p, _ in self.terms), default=self.error)


def rank(scale: Scale) -> tuple[Expr, Expr]:
    """Order scales so that the larger function comes first."""
    return scale[0], -scale[1]


def monomial(scale: Scale, size: Expr) -> Expr:
    return sp.log(size) ** scale[1] / size ** scale[0]


class Expander:
    """Expands formulas up to, but not including, the power `order` of 1/N."""

    def __init__(
        self,
        size: Expr,
        order: Expr,
        known: Mapping[Expr, Asymptotic],
        vanishes: Callable[[Expr], bool],
    ) -> None:
        self.order, self.vanishes = order, vanishes
        self.known = {size: Asymptotic({(sp.S.NegativeOne, sp.S.Zero): sp.S.One}), **known}
        self.variables = list(self.known)
        self.assumed: set[Expr] = set()
        """Coefficients that the expansions so far take to be finite and smooth."""

    def __call__(self, node: Expr) -> Asymptotic:
        if node not in self.known:
            self.known[node] = self._expand(node)
        return self.known[node]

    def _expand(self, node: Expr) -> Asymptotic:
        if not node.has(*self.variables):
            return self._made([(_ONE, node)], sp.oo)
        if node.is_Add or node.is_Mul:
            return reduce(self._add if node.is_Add else self._multiply, map(self, node.args))
        if node.is_Pow and node.exp.is_Rational:
            return self._power(self(node.base), node.exp)
        if node.is_Pow:
            return self._exp(self._multiply(self(node.exp), self._log(self(node.base))))
        if isinstance(node, sp.exp | sp.log):
            return (self._exp if isinstance(node, sp.exp) else self._log)(self(node.args[0]))
        if node.func is sp.Abs:
            lead = self._factored(inner := self(node.args[0]))[1]
            return self._multiply(Asymptotic({_ONE: sp.Abs(lead) / lead}), inner)
        varying = [argument for argument in node.args if argument.has(*self.variables)]
        if not node.is_Function or len(varying) != 1 or node.func is sp.KroneckerDelta:
            raise NotExpandable(f"{node} has no expansion in powers of N")
        inner, z = self(varying[0]), sp.Dummy(real=True)
        small = Asymptotic({s: c for s, c in inner.terms.items() if s != _ONE}, inner.error)
        return self._taylor(
            node.xreplace({varying[0]: z}), z, inner.terms.get(_ONE, sp.S.Zero), small
        )

    def _made(self, terms: list[tuple[Scale, Expr]], error: Expr) -> Asymptotic:
        if any(scale[0] >= self.order for scale, _ in terms):
            error = min(error, self.order)
        sums = defaultdict(list)
        for scale, coefficient in terms:
            if scale[0] < error:
                sums[scale].append(coefficient)
        tidied = {scale: tidy(sp.Add(*parts)) for scale, parts in sums.items()}
        return Asymptotic({scale: c for scale, c in tidied.items() if c != 0}, error)

    def _add(self, a: Asymptotic, b: Asymptotic) -> Asymptotic:
        return self._made([*a.terms.items(), *b.terms.items()], min(a.error, b.error))

    def _multiply(self, a: Asymptotic, b: Asymptotic) -> Asymptotic:
        pairs = ((s, c, t, d) for s, c in a.terms.items() for t, d in b.terms.items())
        terms = [((s[0] + t[0], s[1] + t[1]), c * d) for s, c, t, d in pairs]
        return self._made(terms, min(a.error + b.lead, b.error + a.lead))

    def _factored(self, a: Asymptotic) -> tuple[Scale, Expr, Asymptotic]:
        """Write a as coefficient·scale·(1 + small)."""
        scales = a.scales
        while scales and self.vanishes(a.terms[scales[0]]):
            scales.pop(0)
        if not scales:
            raise NoLeadingTerm("a denominator, root or logarithm has no leading term")
        (p, q), lead = scales[0], a.terms[scales[0]]
        self.assumed.add(1 / lead)
        small = {(s[0] - p, s[1] - q): tidy(a.terms[s] / lead) for s in scales[1:]}
        return scales[0], lead, Asymptotic(small, a.error - p)

    def _taylor(self, function: Expr, z: Expr, centre: Expr, small: Asymptotic) -> Asymptotic:
        if small.lead <= 0:
            raise NotExpandable(f"the argument of {function.func} does not tend to a constant fast")
        total, power = Asymptotic({}), Asymptotic({_ONE: sp.S.One})
        # The first coefficient that is not used must be finite too, since it bounds the error.
        for coefficient in _coefficients(function, z, centre):
            self.assumed.add(coefficient)
            if not power.terms:
                break
            total = self._add(total, self._multiply(power, Asymptotic({_ONE: coefficient})))
            power = self._multiply(power, small)
        return self._add(total, power)

    def _power(self, a: Asymptotic, exponent: Expr) -> Asymptotic:
        if exponent.is_Integer and 0 < exponent <= 8:
            return reduce(self._multiply, [a] * int(exponent))
        (p, q), lead, small = self._factored(a)
        z = sp.Dummy(real=True)
        front = Asymptotic({(p * exponent, q * exponent): lead**exponent})
        return self._multiply(front, self._taylor(z**exponent, z, sp.S.One, small))

    def _log(self, a: Asymptotic) -> Asymptotic:
        (p, q), lead, small = self._factored(a)
        if q != 0:
            raise NotExpandable("ln ln N is outside the scale of the expansion")
        z = sp.Dummy(real=True)
        if lead.is_negative:
            raise NotExpandable("a logarithm has no real value")
        front = self._made([(_ONE, sp.log(lead)), (_LOG, -p)], sp.oo)
        return self._add(front, self._taylor(sp.log(z), z, sp.S.One, small))

    def _exp(self, a: Asymptotic) -> Asymptotic:
        growth = a.terms.get(_LOG, sp.S.Zero)
        if not growth.is_Rational:
            raise NotExpandable("a power of N is not rational")
        small = Asymptotic({s: c for s, c in a.terms.items() if s not in (_ONE, _LOG)}, a.error)
        z = sp.Dummy(real=True)
        front = Asymptotic({(-growth, sp.S.Zero): sp.exp(a.terms.get(_ONE, sp.S.Zero))})
        return self._multiply(front, self._taylor(sp.exp(z), z, sp.S.Zero, small))


def _coefficients(function: Expr, z: Expr, centre: Expr) -> Iterator[Expr]:
    for k in count(1):
        value = function.subs(z, centre)
        if value.has(sp.zoo, sp.nan, sp.oo, -sp.oo, sp.I, sp.Subs, sp.Derivative):
            raise NotExpandable("a function is singular at the limit of its argument")
        yield value
        function = derivative(function, z) / k
