"""Stochastic complexity: the logarithm of Shtarkov's sum, beside formula (S1)."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import sympy as sp

from symmdl.api.arguments import checked_digits, checked_seconds, whole_number
from symmdl.api.complexity_geometry import geometry_of
from symmdl.api.complexity_sources import (
    MAX_SIZE,
    ModelLike,
    alphabet,
    checked_size,
    classified,
    small_products,
    source_of,
)
from symmdl.calculus.balls import Ball, arb, bits_for, precision
from symmdl.calculus.program import Program
from symmdl.coding import jeffreys, multinomial
from symmdl.coding.jeffreys import as_ball
from symmdl.coding.model_codes import ModelSource
from symmdl.coding.values import DEFAULT_SECONDS, TooCostly
from symmdl.core.errors import InputError, Undecided
from symmdl.core.units import checked_unit
from symmdl.core.worker import within as in_time
from symmdl.report.minimax import Complexity, Scale

MAX_TERMS = 12
_SHORT_FRACTION = 30
_MAX_FRACTION_WORK = 2e9
_MAX_FRACTION_DIGITS = 1e5


@small_products()
def complexity(
    model: ModelLike,
    which: Any = None,
    *,
    n: object = None,
    k: object = None,
    order: object = None,
    within: Mapping[str, str] | str | None = None,
    sequences: str | None = None,
    terms: int | None = None,
    rational: bool = False,
    geometry: bool = False,
    at: Mapping[str, object] | str | None = None,
    asymptotic: bool = False,
    digits: int = 15,
    unit: str = "nats",
    time_limit: float = DEFAULT_SECONDS,
) -> Complexity:
    """Return a model's exact NML complexity at length n, and the asymptotic value (S1).

    `model` is "multinomial", "markov", "tree" or "family" (then `which` gives the contexts or the
    family), or a model file. With `asymptotic` the exact sum is skipped. A sum that would take
    longer than `time_limit` is refused with an `InputError` that gives its cost and (S1).

    >>> complexity("multinomial", n=2, k=2, digits=10, unit="bits").exact.text
    '1.321928095'
    >>> complexity("markov", order=1, n=12).integral.form
    4*Catalan
    """
    kind, which = classified(
        model,
        which,
        k=k,
        order=order,
        within=within,
        sequences=sequences,
        terms=terms,
        rational=rational,
        geometry=geometry,
        at=at,
    )
    size, scale = checked_size(n), Scale(checked_unit(unit), checked_digits(digits))
    bits, seconds = bits_for(scale.digits) + 20, checked_seconds(time_limit)
    if kind == "multinomial":
        result, exact = _multinomial(size, alphabet(k, 1, MAX_SIZE), scale, terms, rational)
    elif kind == "family":
        result, exact = _family(which, within, size, scale, seconds)
    else:
        source, words = source_of(kind, which, k, order, sequences)
        if isinstance(source, ModelSource):
            integral = jeffreys.of_model(source.model, bits)
        else:
            integral = jeffreys.of_tree(source.tree, bits)
        result = Complexity(words, size, source.dimension, integral, scale, source=source)
        if geometry or at is not None:
            result = replace(result, geometry=geometry_of(source, at, seconds))

        def exact() -> Ball:
            if isinstance(source, ModelSource) or source.tree.depth:
                return as_ball(source.log_shtarkov_sum(size, seconds))
            return multinomial.log_complexity_ball(size, source.tree.alphabet_size, bits)

    if asymptotic:
        return result
    try:
        return replace(result, exact_nats=exact())
    except TooCostly as error:
        value = result.asymptotic
        known = (
            f"(S1) gives {value} {unit}" if value else f"(S1) is unknown: {result.integral.method}"
        )
        raise TooCostly(f"{error}. {known}. Raise --time-limit, or ask for --asymptotic") from None
    except Undecided as error:
        return replace(result, note=f"There is no exact value: {error}.")


def _multinomial(
    n: int, size: int, scale: Scale, terms: int | None, rational: bool
) -> tuple[Complexity, Callable[[], Ball]]:
    bits = bits_for(scale.digits) + 20
    integral = jeffreys.of_multinomial(size, bits + 2 * size.bit_length())
    result = Complexity(f"the multinomial on {size} letters", n, size - 1, integral, scale)
    count = whole_number(2 if terms is None else terms, "the number of terms", 0, MAX_TERMS)
    if count and size > 1:
        result = replace(
            result, terms=_terms(n, size, count, 2 * bits + 20 * count * size.bit_length())
        )
    length = n * math.log10(n + size) + 1
    if rational and (
        length > _MAX_FRACTION_DIGITS or (length + 500) * (n + size) > _MAX_FRACTION_WORK
    ):
        raise InputError(f"the fraction would have about {length:.2g} digits and take too long")
    if rational or (length < _SHORT_FRACTION and size <= 1000):
        result = replace(result, fraction=multinomial.rational_complexity(n, size))
    return result, partial(multinomial.log_complexity_ball, n, size, bits)


def _terms(n: int, size: int, count: int, bits: int) -> list[tuple[Any, Ball]]:
    """Return each coefficient in K and ρ, with the value of its term."""
    letters = sp.Symbol("K", positive=True)
    rho, coefficients = jeffreys.multinomial_terms(letters, count)
    with precision(bits):
        values = Program(coefficients, [letters, rho])([arb(size), jeffreys.chi_mean(size, bits)])
        terms = [value * arb(n).rsqrt() ** (j + 1) for j, value in enumerate(values)]
    return list(zip(coefficients, terms, strict=True))


def _family(
    name: Any, ranges: Mapping[str, str] | str | None, n: int, scale: Scale, seconds: float
) -> tuple[Complexity, Callable[[], Ball]]:
    from symmdl.coding import continuous_families, lattice_families, restricted
    from symmdl.symbolic.family import load

    family, bits = load(name), bits_for(scale.digits) + 20
    restriction = restricted.restrict(family, ranges) if ranges else None
    integral = jeffreys.of_family(family, restriction and restriction.region, bits)
    limits = ", ".join(
        f"{r.symbol} in [{r.low}, {r.high}]" for r in (restriction.region if restriction else ())
    )
    result = Complexity(
        f"{family} with the MLE of {limits}" if limits else str(family),
        n,
        family.dimension,
        integral,
        scale,
    )

    def exact() -> Ball:
        support, limit = family.definition.support, integral.asymptotic(n, family.dimension, bits)
        if not support or family.dimension > restricted.MAX_DIMENSION:
            raise Undecided("it is computed only for a density with one or two parameters")
        if all(r.discrete for r in support):
            task = partial(lattice_families.log_shtarkov_sum, family, restriction, n, seconds)
            return as_ball(in_time(2 * seconds + 10, task))
        if restriction is None or limit is None:
            raise Undecided("restrict the MLE to a compact set, with --within")
        excess = in_time(
            seconds, partial(continuous_families.excess_over_asymptotic, restriction, n)
        )
        return limit + as_ball(excess)

    return result, exact
