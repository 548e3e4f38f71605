import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from symmdl.core.errors import InputError
from symmdl.core.formula import as_expression, parse, symbol

x = symbol("x")


@pytest.mark.parametrize("name", ["lambda", "beta", "gamma", "E", "N", "S", "λ", "σ", "I", "in"])
def test_a_declared_name_is_the_parameter(name):
    declared = symbol(name)
    assert parse(f"{name}^2 + ln({name})", {name: declared}) == declared**2 + sp.log(declared)


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("0.1*x", x / 10),
        ("2^x^2", 2 ** (x**2)),
        ("-x^2", -(x**2)),
        ("x² − 1e-3", x**2 - sp.Rational(1, 1000)),
        ("e^x", sp.exp(x)),
    ],
)
def test_formulas_are_read_as_a_statistician_means_them(text, wanted):
    assert parse(text) == wanted


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("__import__('os').system('true')", "product|not"),
        ("x.__class__", "not arithmetic"),
        ("open(x)", "not a known function"),
        ("[x for x in x]", "cannot read"),
        ("9^9^9", "exponent"),
        ("((10^999)^999)^999", "too large"),
        ("1e999999", "beyond"),
        ("factorial(10^100)", "at most"),
        ("exp(10^100*log(2))", "at most"),
        ("polygamma(1/2, x)", "order"),
        ("2x", r"product with \*"),
        ("x!!", "no meaning"),
        ("1/0", "no value"),
        ("sqrt(-1)", "not real"),
        ("-" * 500 + "x", "nested"),
        ("x" * 5000, "at most"),
        ("", "cannot read"),
    ],
)
def test_a_bad_formula_is_refused_with_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse(text)


def test_a_sympy_expression_takes_our_symbols_and_exact_decimals():
    assert as_expression(0.1 * sp.Symbol("x", positive=True)) == x / 10


TOKENS = [
    *[
        "x",
        "y",
        "0",
        "1",
        "2",
        "0.5",
        "oo",
        "pi",
        "+",
        "-",
        "*",
        "/",
        "^",
        "(",
        ")",
        "(",
        ")",
        ",",
        "exp(",
        "log(",
        "gamma(",
        "Sum(",
        "Integral(",
        "zeta(",
        "binomial(",
        "'",
        ".",
        "1j",
    ]
]


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(TOKENS), max_size=12).map("".join))
def test_any_text_gives_an_expression_or_a_clear_error(text):
    try:
        assert isinstance(parse(text), sp.Expr)
    except InputError as error:
        assert "formula" in str(error)
