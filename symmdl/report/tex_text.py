"""Text and formulas for pdfLaTeX, needing no package but amsmath."""

import re
import unicodedata

import sympy as sp
from sympy.printing.latex import LatexPrinter

from symmdl.calculus.digits import Number
from symmdl.calculus.rational import length
from symmdl.core.formula import Expr

_LONG_EXPONENT = 12
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma "
    "sigma tau upsilon phi chi psi omega"
)
_MATH = {
    chr(0x3B1 + i): name if name == "o" else f"\\{name} " for i, name in enumerate(_GREEK.split())
}
_CAPITALS = "Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
_MATH |= {
    letter: f"\\{name} " for letter, name in zip("ΓΔΘΛΞΠΣΦΨΩ", _CAPITALS.split(), strict=True)
}
_NAMES = {macro.strip("\\ ") for macro in _MATH.values()} - {"o"} | {
    "vartheta",
    "varphi",
    "varepsilon",
}
_SIGNS = (
    "infty pm times cdot le ge ne approx to in partial nabla surd int propto equiv sim ell ldots"
)
_MATH |= {
    sign: f"\\{name} " for sign, name in zip("∞±×·≤≥≠≈→∈∂∇√∫∝≡∼ℓ…", _SIGNS.split(), strict=True)
}
_MATH |= {
    "−": "-",
    "½": r"\tfrac12 ",
    "¼": r"\tfrac14 ",
    "′": "'",
    "″": "''",
    "‴": "'''",
    "<": "<",
    ">": ">",
    "|": "|",
}
_SCRIPTS = {"^": ("⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺ⁿᵀ", "0123456789-+nT"), "_": ("₀₁₂₃₄₅₆₇₈₉", "0123456789")}
_ACCENTS = {"\u0304": "bar", "\u0302": "hat", "\u0303": "tilde"}
_TEXT = {sign: f"\\{sign}" for sign in "#$%&_{}"}
_TEXT |= {"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}", "[": "{[}", "]": "{]}", "*": "{*}"}
_TEXT |= {
    "–": "--",
    "—": "---",
    "‘": "`",
    "’": "'",
    "“": "``",
    "”": "''",
    '"': "''",
    "§": r"\S{}",
    "ß": r"\ss{}",
}
_TEXT |= {"/": r"/\allowbreak{}"}
_TEXT_ACCENTS = dict(
    zip("\u0301\u0300\u0302\u0308\u0303\u0327\u030c\u030a", "'`^\"~cvr", strict=True)
)
_TOKEN = re.compile(
    rf"(?P<scripts>[{_SCRIPTS['^'][0]}]+|[{_SCRIPTS['_'][0]}]+)|(?P<base>.)(?P<accent>[\u0300-\u036f])?",
    re.DOTALL,
)


def escape(text: str) -> str:
    """Return text that typesets as itself. A character that TeX lacks shows as its code."""
    return _TOKEN.sub(_token, text)


def _token(match: re.Match[str]) -> str:
    if scripts := match["scripts"]:
        sign = "^" if scripts[0] in _SCRIPTS["^"][0] else "_"
        return f"${sign}{{{scripts.translate(str.maketrans(*_SCRIPTS[sign]))}}}$"
    base, accent = match["base"], match["accent"]
    if accent in _ACCENTS and (base in _MATH or (base.isascii() and base.isalpha())):
        return f"$\\{_ACCENTS[accent]}{{{_MATH.get(base, base)}}}$"
    if base in _MATH:
        return f"${_MATH[base].strip()}$"
    if base in _TEXT or (base.isascii() and base.isprintable()) or base.isspace():
        return _TEXT.get(base, " " if base.isspace() else base)
    letter, *marks = unicodedata.normalize("NFD", base)
    if letter.isascii() and len(marks) == 1 and marks[0] in _TEXT_ACCENTS:
        return f"\\{_TEXT_ACCENTS[marks[0]]}{{{letter}}}"
    return f"{{[}}U+{ord(base):04X}{{]}}"


def number(value: Number) -> str:
    def scientific(text: str) -> str:
        mantissa, _, power = text.partition("e")
        return rf"{mantissa}\times 10^{{{int(power)}}}" if power else mantissa

    known = value.digits or value.error == "0"
    return scientific(value.text) if known else rf"0\pm {scientific(value.error)}"


def formula(expression: Expr, breakable: bool = False) -> str:
    """Return a formula for maths mode. A breakable one has no fraction bar or tall bracket."""
    printer = _Breakable if breakable else _Printer
    return printer({"ln_notation": True, "mat_delim": "", "mat_str": "pmatrix"}).doprint(expression)


def _name(stem: str) -> str:
    if stem in _NAMES or stem == "lam":
        return "\\lambda " if stem == "lam" else f"\\{stem} "
    if stem in ("xbar", "Fbar"):
        return rf"\bar{{{stem[0]}}}"
    if len(stem) == 1 and (stem in _MATH or stem.isascii()) and stem != "_":
        return _MATH.get(stem, stem)
    return rf"\text{{\textit{{{escape(stem)}}}}}"


def positive_first(terms: list[Expr]) -> list[Expr]:
    """Order a sum so that it reads η₂ - η₁², not -η₁² + η₂."""
    first = next((term for term in terms if not term.could_extract_minus_sign()), terms[0])
    return [first, *(term for term in terms if term is not first)]


class _Printer(LatexPrinter):
    def _as_ordered_terms(self, expr: Expr, order: str | None = None) -> list[Expr]:
        return positive_first(expr.as_ordered_terms(order=order))

    def _print_ExpBase(self, expr: Expr, exp: str | None = None) -> str:
        if exp is None and length(expr) > _LONG_EXPONENT:
            return rf"\exp\left({self._print(expr.args[0])}\right)"
        return super()._print_ExpBase(expr, exp)

    def _print_Symbol(self, expr: Expr, style: str = "plain") -> str:
        """Print theta1 as θ₁, V_2 as V₂, and g_12_3 with a comma before the derivative's index."""
        if found := re.fullmatch(
            r"([^\W\d_]+)_?(\d+|(?<=_)[A-Za-z\d]+)(?:_([a-z\d]+))?", expr.name
        ):
            stem, index, along = found.groups()
            return f"{_name(stem)}_{{{index}{f',{along}' if along else ''}}}"
        return _name(expr.name)

    def _print_loggamma(self, expr: Expr, exp: str | None = None) -> str:
        text = rf"\ln\Gamma\left({self._print(expr.args[0])}\right)"
        return text if exp is None else rf"\left({text}\right)^{{{exp}}}"

    def _print_polygamma(self, expr: Expr, exp: str | None = None) -> str:
        """ψ is taken, so the polygamma functions are a capital Ψ."""
        order, argument = map(self._print, expr.args)
        return rf"\Psi_{{{order}}}{f'^{{{exp}}}' if exp else ''}\left({argument}\right)"


class _Breakable(_Printer):
    def doprint(self, expr: Expr) -> str:
        return re.sub(r"\\(left|right)(?=[()\[\]|])", "", super().doprint(expr))

    def _print_Mul(self, expr: Expr) -> str:
        top, bottom = sp.fraction(expr, exact=True)
        if len(whole := _Printer._print_Mul(self, expr)) < 120:
            return whole
        if expr.could_extract_minus_sign() and expr.as_coeff_Mul()[0].is_negative:
            return "- " + self._factor(-expr)
        if bottom == 1:
            return r"\,\allowbreak ".join(map(self._factor, expr.as_ordered_factors()))
        return rf"{self._factor(top)}\,/\,\allowbreak [{self._print(bottom)}]"

    def _print_Pow(self, expr: Expr) -> str:
        if len(whole := _Printer._print_Pow(self, expr)) < 120:
            return whole
        return rf"[{self._print(expr.base)}]^{{{self._print(expr.exp)}}}"

    def _factor(self, expr: Expr) -> str:
        return f"({self._print(expr)})" if expr.is_Add else self._print(expr)
