"""Differentiation that stays fast on long formulas, integrals and sums."""

import sympy as sp

from symmdl.core.formula import Expr


def derivative(expression: Expr, name: Expr) -> Expr:
    """Return a derivative by the plain rules, without the simplifying that slows `diff` down."""
    if not expression.has(name):
        return sp.S.Zero
    if expression.is_Add:
        return sp.Add(*(derivative(term, name) for term in expression.args))
    if expression.is_Mul:
        parts = expression.args
        slopes = ((i, derivative(part, name)) for i, part in enumerate(parts))
        return sp.Add(*(sp.Mul(*parts[:i], s, *parts[i + 1 :]) for i, s in slopes if s != 0))
    if expression.is_Pow and not expression.exp.has(name):
        base, power = expression.args
        return power * base ** (power - 1) * derivative(base, name)
    if isinstance(expression, sp.log):
        return derivative(expression.args[0], name) / expression.args[0]
    if isinstance(expression, sp.Integral | sp.Sum):
        return _differentiated_total(expression, name)
    return expression.diff(name)


def _differentiated_total(total: Expr, name: Expr) -> Expr:
    if sp.Tuple(*total.limits).has(name):
        return total.diff(name)
    terms = sp.Add.make_args(sp.expand_mul(derivative(total.function, name), deep=False))
    parts = (term.as_independent(*total.variables, as_Add=False) for term in terms)
    return sp.Add(*(outside * total.func(inside, *total.limits) for outside, inside in parts))
