"""Decide a user's claim term by term, from closed forms and series."""

from dataclasses import replace
from functools import cached_property

import sympy as sp

from symmdl.calculus.balls import precision
from symmdl.calculus.digits import Number
from symmdl.calculus.rational import is_zero, length, tidy
from symmdl.calculus.region import Range
from symmdl.claims.model import Finding
from symmdl.claims.study import N
from symmdl.claims.user import UserClaim
from symmdl.claims.user_identities import compared
from symmdl.core.formula import Expr
from symmdl.numeric.likelihood import Likelihood
from symmdl.numeric.point_series import coefficients_at, values_at
from symmdl.symbolic import estimators
from symmdl.symbolic.algebra.samples import BITS, MODERATE_POINTS, Samples, points
from symmdl.symbolic.algebra.simplify import neat
from symmdl.symbolic.asymptotics import (
    Asymptotic,
    Expander,
    NoLeadingTerm,
    NotExpandable,
    Scale,
    rank,
)
from symmdl.symbolic.estimators import ClosedForm
from symmdl.symbolic.family_series import written_series

_MAX_ORDER = 30
_MAX_SHOWN = 80
_UNUSED = sp.Dummy()
# How far an identity is expanded in search of its first wrong term, by dimension.
_IDENTITY_ORDERS = {0: 8, 1: 6, 2: 3}


class Terms:
    """A claim's two sides, with closed forms put in and series for the other estimators."""

    def __init__(self, claim: UserClaim) -> None:
        self.claim, self.family = claim, claim.family
        names = {name for name, _ in claim.estimators.values()}
        found = {name: getattr(estimators, name)(self.family) for name in sorted(names)}
        self.forms: dict[str, ClosedForm] = {name: form for name, form in found.items() if form}
        self.closed = closed = {
            s: self.forms[name].eta[i]
            for s, (name, i) in claim.estimators.items()
            if name in self.forms
        }
        self.open = {s: meaning for s, meaning in claim.estimators.items() if s not in closed}
        self.left, self.right = claim.left.xreplace(closed), claim.right.xreplace(closed)
        self.means = self.family.xbar if self.family else ()
        self._coefficients: dict[Expr, tuple[str, int, int]] = {}
        self.assumed: set[Expr] = set()
        """What the last expansion took to be finite and smooth."""
        self.proved = True
        """Whether every coefficient that was found to vanish was proved to."""

    @cached_property
    def samples(self) -> Samples:
        """Values of x̄, each with the parameters that fit it; or of the claim's own symbols."""
        return self._searched(sp.S.Zero)

    def _searched(self, formula: Expr) -> Samples:
        """Return samples that include the points at which a formula is likeliest not to vanish."""
        claim, family, space = self.claim, self.family, self.claim.space
        if family is None or claim.mean is None:
            at = space.points([formula]) if formula.free_symbols else points(space.region)
            samples = Samples.at([point | {_UNUSED: sp.S.One} for point in at])
            return samples.including(space.defined)
        likelihood = Likelihood(family, claim.mean)
        with precision(BITS):
            values = [
                *likelihood.mean.balls(),
                *values_at(likelihood, family.parameters, BITS - 100),
            ]
        return Samples(
            {name: [v] for name, v in zip((*family.xbar, *family.parameters), values, strict=True)}
        )

    def _at_mean(self, formula: Expr) -> Expr:
        if self.family is None or self.claim.mean is None:
            return formula
        return formula.xreplace(dict(zip(self.family.xbar, self.claim.mean, strict=True)))

    def as_identity(self) -> Finding | None:
        """Compare the sides as functions of N, if every estimator has a closed form."""
        if self.open:
            return None
        validities = [form.validity for form in self.forms.values()]
        above = max([sp.S.Zero, *(validity.above for validity in validities)])
        conditions = [self._at_mean(c) for validity in validities for c in validity.conditions]
        listed = tuple(map(sp.Integer, self.claim.sizes or ()))
        sizes = Range(self.claim.size, sp.floor(above) + 1, sp.oo, True, listed)
        sides = self._at_mean(self.left), self._at_mean(self.right)
        found = compared(*sides, self.claim.space, sizes, conditions)
        where = ", wherever the closed forms hold" if conditions else f" for N > {above}"
        limited = bool(above or conditions)
        return replace(found, evidence=found.evidence + where * (limited and found.verdict.holds))

    def _expander(self, order: int) -> Expander:
        known = {}
        for name, (estimator, axis) in self.open.items():
            terms: dict[Scale, Expr] = {(sp.S.Zero, sp.S.Zero): self.means[axis]}
            for power in range(1, order):
                coefficient = sp.Symbol(f"{estimator} {axis} {power}", real=True)
                self._coefficients[coefficient] = (estimator, axis, power)
                terms[sp.Integer(power), sp.S.Zero] = coefficient
            known[name] = Asymptotic(terms, sp.Integer(order))
        return Expander(self.claim.size, sp.Integer(order), known, self.vanishes)

    def written(self, coefficient: Expr) -> Expr:
        """Return a coefficient with the estimators' own written out, as far as they can be."""
        used = {
            s: self._coefficients[s] for s in coefficient.free_symbols & self._coefficients.keys()
        }
        if not used or self.family is None:
            return coefficient
        series = written_series(self.family, max(power for _, _, power in used.values()))
        known = {
            s: series.coefficients[name][k - 1][i]
            for s, (name, i, k) in used.items()
            if k <= series.explicit
        }
        return coefficient.xreplace(known)

    def values(self, coefficient: Expr) -> Samples:
        """Return samples at which a coefficient can be evaluated."""
        used = {
            s: self._coefficients[s] for s in coefficient.free_symbols & self._coefficients.keys()
        }
        if not used or self.family is None:
            return self.samples
        order, rows = max(power for _, _, power in used.values()), []
        with precision(BITS):
            for index in range(min(self.samples.count, MODERATE_POINTS)):
                point = [self.samples.values(name)[index] for name in self.family.parameters]
                rows.append(coefficients_at(self.family, order, point))
        columns = {s: [row[name][k - 1][i] for row in rows] for s, (name, i, k) in used.items()}
        return Samples(self.samples.columns | columns)

    def vanishes(self, coefficient: Expr) -> bool:
        formula = self.written(coefficient)
        fitted = (
            dict(zip(self.family.xbar, self.family.geometry.eta, strict=True))
            if self.family
            else {}
        )
        if is_zero(self._at_mean(formula)) or is_zero(formula.xreplace(fitted)):
            return True
        for searching in (False, True):
            if searching and not formula.free_symbols & self._coefficients.keys():
                self.samples = self._searched(formula)
            values = self.values(formula).values(formula)
            if any(value.is_finite() and not value.contains(0) for value in values):
                return False
        if not all(value.rad() < 1e-18 for value in values[:MODERATE_POINTS]):
            raise NotExpandable("a coefficient cannot be evaluated precisely enough")
        self.proved = False
        return True

    def first_wrong_term(self, bound: Scale | None) -> str | None:
        """Describe the first term in which the sides differ and which `bound` does not cover."""
        needed = (
            bound[0]
            if bound
            else _IDENTITY_ORDERS.get(self.family.dimension if self.family else 0, 1)
        )
        order = max(1, int(sp.floor(needed)) + 1)
        while order <= _MAX_ORDER:
            expand = self._expander(order)
            try:
                left, right = expand(self.left), expand(self.right)
            except NoLeadingTerm:
                if order > needed + 4:
                    raise
                order += 1
                continue
            error = min(left.error, right.error)
            for scale in sorted(left.terms.keys() | right.terms.keys(), key=rank):
                if scale[0] >= error or (bound and rank(scale) >= rank(bound)):
                    break
                mine, theirs = (side.terms.get(scale, sp.S.Zero) for side in (left, right))
                if not self.vanishes(mine - theirs):
                    return self._described(scale, mine, theirs)
            if error > needed:
                self.assumed = {self._at_mean(self.written(c)) for c in expand.assumed}
                return None
            order += max(1, int(sp.ceiling(needed - error)))
        raise NotExpandable(f"the claim needs more than {_MAX_ORDER} terms of a series")

    def _described(self, scale: Scale, left: Expr, right: Expr) -> str:
        """Give the coefficients as formulas if they are short, or at a point where they differ."""
        sides = [tidy(self._at_mean(self.written(side))) for side in (left, right)]
        symbols = sp.Tuple(*sides).free_symbols
        fitted = self.family and symbols & set(self.family.parameters)
        if (
            not symbols & self._coefficients.keys()
            and max(map(length, sides)) < _MAX_SHOWN
            and not (fitted and self.claim.mean)
        ):
            shown, where = (
                [str(neat(side, self.samples)) for side in sides],
                " (parameters at the MLE)" * bool(fitted),
            )
        else:
            samples = self.values(sp.Tuple(*sides))
            columns = [samples.values(side) for side in sides]
            index = next(
                (i for i, (a, b) in enumerate(zip(*columns, strict=False)) if not a.overlaps(b)), 0
            )
            shown = [str(Number.of(column[index], 20)) for column in columns]
            names = self.family.xbar if self.family else sorted(symbols, key=str)
            where = " at " * bool(names) + ", ".join(
                f"{x} = {Number.of(samples.values(x)[index], 20)}" for x in names
            )
        claim = self.claim
        on_right = claim.right.has(*claim.estimators) and not claim.left.has(*claim.estimators)
        true, stated = shown[::-1] if on_right else shown
        term = term_name(scale)
        if claim.left.has(*claim.estimators) and claim.right.has(*claim.estimators):
            return (
                f"the sides first differ in the {term}{where}: its coefficients are {shown[0]} "
                f"and {shown[1]}"
            )
        return f"the first wrong term is the {term}{where}: its coefficient is {true}, not {stated}"


def term_name(scale: Scale) -> str:
    power, logs = scale
    factors = [
        f"{name}^{float(p):g}" if p != 1 else name
        for name, p in (("(ln N)", logs), ("N", -power))
        if p
    ]
    return f"term in {'·'.join(factors)}" if factors else "constant term"


def leading_scale(bound: Expr) -> Scale:
    """Return the scale of a remainder such as √(ln N)/N^1.5."""
    for order in (4, 16, 64):
        if (found := Expander(N, sp.Integer(order), {}, lambda c: c == 0)(bound)).terms:
            return found.scales[0]
    raise NotExpandable("the remainder is too small for a series")
