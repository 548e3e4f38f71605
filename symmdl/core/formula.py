"""Formulas as statisticians write them, parsed into SymPy without running any code."""

import ast
import keyword
import operator
import re
import unicodedata
import warnings
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

import sympy as sp

from symmdl.core.errors import InputError

MAX_LENGTH = 4000
MAX_DEPTH = 100
MAX_EXPONENT = 1000
MAX_BITS = 20_000

# SymPy's annotations do not describe its arithmetic, so expressions are left untyped.
Expr = Any

CONSTANTS: dict[str, Expr] = {
    **{"pi": sp.pi, "π": sp.pi, "E": sp.E, "e": sp.E, "oo": sp.oo, "inf": sp.oo},
    **{"EulerGamma": sp.EulerGamma, "Catalan": sp.Catalan},
}


def _beta(a: Expr, b: Expr) -> Expr:
    return sp.gamma(a) * sp.gamma(b) / sp.gamma(a + b)


FUNCTIONS: dict[str, Callable[..., Expr]] = {
    **{
        name: getattr(sp, name)
        for name in (
            *("exp", "log", "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh"),
            *("asinh", "acosh", "atanh", "erf", "erfc", "erfi", "Abs", "factorial", "binomial"),
            *("gamma", "loggamma", "polygamma", "zeta", "besseli", "besselk"),
        )
    },
    "sqrt": lambda x: sp.sqrt(x),
    "KroneckerDelta": lambda i, j: sp.KroneckerDelta(i, j),
    "ln": lambda x: sp.log(x),
    "abs": sp.Abs,
    "sech": lambda x: 1 / sp.cosh(x),
    "logit": lambda p: sp.log(p / (1 - p)),
    "Gamma": sp.gamma,
    "Γ": sp.gamma,
    "beta": _beta,
    "Beta": _beta,
    "B": _beta,
    "choose": sp.binomial,
    "digamma": lambda x: sp.polygamma(0, x),
    "trigamma": lambda x: sp.polygamma(1, x),
    "Phi": lambda x: sp.erfc(-x / sp.sqrt(2)) / 2,
}
_GROWING = {"factorial", "binomial", "choose", "gamma", "Gamma", "Γ", "loggamma", "zeta"}
_GROWING |= {"beta", "Beta", "B", "polygamma", "digamma", "trigamma"}
_BINDERS = {"Integral": sp.Integral, "Sum": sp.Sum}
_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_SPELLINGS = str.maketrans({"^": "**", "−": "-", "×": "*", "·": "*", "∞": "oo"})
_SUPERSCRIPTS = re.compile("[⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_KEYWORDS = re.compile(rf"\b({'|'.join(keyword.kwlist)})\b")
_ESCAPE = "_keyword_"


def symbol(name: str) -> sp.Symbol:
    """Return the real symbol that `name` stands for in a formula."""
    name = unicodedata.normalize("NFKC", name)
    if not name.isidentifier():
        raise InputError(f"{name!r} cannot be the name of a variable or parameter")
    return sp.Symbol(name, real=True)


def parse(text: str, names: Mapping[str, Expr] | None = None) -> Expr:
    """Return the expression that `text` spells. Decimals are exact and `^` is a power.

    A declared name hides a constant, but a call is always the function. Other names become real
    symbols, for the caller to accept or refuse.

    >>> parse("gamma(gamma) * lambda^0.5", {"gamma": symbol("gamma")})
    sqrt(lambda)*gamma(gamma)
    """
    return _parse(text, names or {}, lambda reader, node: reader.read(node))


def parse_list(text: str, names: Mapping[str, Expr] | None = None) -> list[Expr]:
    """Return the comma-separated expressions in `text`."""

    def items(reader: _Reader, node: ast.expr) -> list[Expr]:
        parts = node.elts if isinstance(node, ast.Tuple | ast.List) else [node]
        return [reader.read(part) for part in parts]

    return _parse(text, names or {}, items)


def as_expression(formula: object, names: Mapping[str, Expr] | None = None) -> Expr:
    """Return text, a number or a user's SymPy expression in terms of our symbols and `names`."""
    if not isinstance(formula, sp.Basic):
        return parse(str(formula), names)
    names = names or {}
    exact = {number: parse(str(number)) for number in formula.atoms(sp.Float)}
    renamed = {old: names.get(old.name, symbol(old.name)) for old in formula.atoms(sp.Symbol)}
    return formula.xreplace(exact | renamed).replace(sp.beta, _beta)


def require_names(expression: Expr, allowed: set[Expr], where: str) -> None:
    """Refuse an expression that uses a symbol outside `allowed`."""
    if unknown := sorted(map(str, expression.free_symbols - allowed)):
        known = ", ".join(sorted(map(str, allowed))) or "none"
        raise InputError(f"{where} uses the unknown name {unknown[0]!r} (names allowed: {known})")


def _parse(text: str, names: Mapping[str, Expr], read: Callable[..., Any]) -> Any:
    if len(text) > MAX_LENGTH:
        raise InputError(f"a formula may have at most {MAX_LENGTH} characters")
    source = _SUPERSCRIPTS.sub(lambda m: "**" + unicodedata.normalize("NFKC", m[0]), text)
    source = _KEYWORDS.sub(rf"{_ESCAPE}\1", " ".join(source.translate(_SPELLINGS).split()))
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source, mode="eval")
        return read(_Reader(source, dict(names)), tree.body)
    except InputError as error:
        problem = str(error)
    except (SyntaxError, ValueError) as error:
        problem = getattr(error, "msg", str(error)).split(". Perhaps")[0]
        if "!" in text:
            problem += "; write x! as factorial(x)"
        elif re.search(r"\d\s*[^\W\d]|[\w)]\s+[\w(]|\)\w", text):
            problem += "; write every product with *"
    except (RecursionError, MemoryError):
        problem = f"it is nested more than {MAX_DEPTH} deep"
    shown = text if len(text) < 200 else text[:200] + "…"
    raise InputError(f"cannot read the formula {shown!r}: {problem}")


class _Reader:
    """Builds an expression from the few kinds of syntax node that a formula may hold."""

    def __init__(self, source: str, names: dict[str, Expr]) -> None:
        self.source, self.names = source, names

    def read(self, node: ast.expr, depth: int = 0) -> Expr:
        if depth > MAX_DEPTH:
            raise RecursionError
        value = self._build(node, depth + 1)
        if value is sp.nan or value is sp.zoo:
            raise InputError(f"{self._spelling(node)} has no value")
        if value.has(sp.I):
            raise InputError(f"{self._spelling(node)} is not real")
        if _bits(value) > MAX_BITS:
            raise InputError(f"{self._spelling(node)} holds too large a number")
        return value

    def _build(self, node: ast.expr, depth: int) -> Expr:
        match node:
            case ast.Constant(value=int() | float()):
                return _number(self._spelling(node))
            case ast.Name(id=name):
                name = name.removeprefix(_ESCAPE)
                return self.names.get(name, CONSTANTS.get(name, symbol(name)))
            case ast.UnaryOp(op=ast.USub()):
                return -self.read(node.operand, depth)
            case ast.UnaryOp(op=ast.UAdd()):
                return self.read(node.operand, depth)
            case ast.BinOp(op=ast.Pow()):
                return _power(self.read(node.left, depth), self.read(node.right, depth))
            case ast.BinOp(op=op) if type(op) in _OPERATORS:
                left, right = self.read(node.left, depth), self.read(node.right, depth)
                return _OPERATORS[type(op)](left, right)
            case ast.Call(func=ast.Name(id=name), keywords=[]) if name in _BINDERS:
                return self._bind(name, node.args, depth)
            case ast.Call(func=ast.Name(id=name), keywords=[]):
                arguments = [self.read(argument, depth) for argument in node.args]
                return _call(name.removeprefix(_ESCAPE), arguments)
            case ast.Call(func=ast.BinOp() | ast.Constant() | ast.Call()):
                raise InputError("write every product with *")
        raise InputError(f"{self._spelling(node)} is not arithmetic")

    def _bind(self, name: str, arguments: list[ast.expr], depth: int) -> Expr:
        match arguments:
            case [body, *_, ast.Tuple(elts=[ast.Name(id=bound), low, high])]:
                variable = symbol(bound.removeprefix(_ESCAPE))
                inner = _Reader(self.source, self.names | {variable.name: variable})
                if len(arguments) == 2:
                    term = inner.read(body, depth)
                else:
                    term = inner._bind(name, arguments[:-1], depth + 1)
                limits = (variable, self.read(low, depth), self.read(high, depth))
                return _BINDERS[name](term, limits)
        raise InputError(f"write {name}(formula, (variable, from, to))")

    def _spelling(self, node: ast.expr) -> str:
        return (ast.get_source_segment(self.source, node) or "").replace(_ESCAPE, "")


def _number(spelling: str) -> Expr:
    power = spelling.lower().partition("e")[2]
    if power.lstrip("+-").isdigit() and abs(int(power)) > MAX_EXPONENT:
        raise InputError(f"{spelling} is beyond 10^±{MAX_EXPONENT}")
    return sp.Rational(Fraction(spelling))


def _bits(value: Expr) -> int:
    numbers = value.atoms(sp.Rational)
    return max((max(abs(n.p), n.q).bit_length() for n in numbers), default=0)


def _power(base: Expr, exponent: Expr) -> Expr:
    inner = max((abs(p.exp) for p in base.atoms(sp.Pow) if p.exp.is_Rational), default=1)
    constant = exponent.as_coeff_Add()[0]
    if constant.is_Rational:
        if exponent.is_Rational and abs(exponent) * inner > MAX_EXPONENT:
            raise InputError(f"an exponent may be at most {MAX_EXPONENT}")
        if abs(constant) * (_bits(base) - 1) > MAX_BITS:
            raise InputError("a power is too large")
    return base**exponent


def _call(name: str, arguments: list[Expr]) -> Expr:
    if name not in FUNCTIONS:
        raise InputError(
            f"{name} is not a known function; for a product write {name}*(…). "
            f"Functions: {', '.join(sorted([*FUNCTIONS, *_BINDERS], key=str.lower))}"
        )
    if name == "polygamma" and arguments and not (arguments[0].is_Integer and arguments[0] >= 0):
        raise InputError("the order of polygamma() must be 0, 1, 2, …")
    # SymPy evaluates these at once, at a cost that grows with the argument.
    at_once = name in _GROWING and all(argument.is_number for argument in arguments)
    sizes = [abs(a) for a in arguments if a.is_Rational and (at_once or name == "polygamma")]
    if name == "exp" and arguments and arguments[0].has(sp.log):
        terms = sp.Add.make_args(arguments[0])
        sizes = [abs(term.as_coeff_Mul()[0]) for term in terms if term.has(sp.log)]
    if any(size > MAX_EXPONENT for size in sizes):
        raise InputError(f"a number inside {name}() may be at most {MAX_EXPONENT}")
    try:
        return FUNCTIONS[name](*arguments)
    except TypeError:
        raise InputError(f"{name}() does not take {len(arguments)} arguments") from None
