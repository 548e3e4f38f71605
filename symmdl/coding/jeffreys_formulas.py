"""The Jeffreys integral of a model or a family: from det J as a formula, checked by quadrature."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial, reduce
from itertools import pairwise, product
from typing import TypeVar

import numpy as np
import sympy as sp

from symmdl.calculus.balls import Ball, arb, precision
from symmdl.calculus.program import Program, evaluate
from symmdl.calculus.rational import tidy
from symmdl.calculus.region import Chart, Region, total
from symmdl.coding.cube import legendre, numeric, on_cube
from symmdl.coding.geometry import fisher_information
from symmdl.coding.jeffreys import JeffreysIntegral, of_estimate
from symmdl.coding.model_codes import ModelSource
from symmdl.coding.models import Model
from symmdl.core.errors import InputError
from symmdl.core.formula import Expr
from symmdl.core.worker import within
from symmdl.symbolic import bayes
from symmdl.symbolic.family import Family

Value = TypeVar("Value")

SYMBOLIC_SECONDS = 2
NUMERIC_SECONDS = 20
_RAY_BITS = 1500
_DISTANCES = (25, 50, 100, 200)
_CONFIRMING_ERROR = 1e-3


def attempt(seconds: float, task: Callable[[], Value]) -> Value | None:
    """Return the result of an open-ended step, or None if it fails or runs out of time."""
    with suppress(Exception):
        return within(seconds, task)
    return None


def of_model(model: Model, bits: int) -> JeffreysIntegral:
    rough = of_estimate(ModelSource(model).log_jeffreys_integral())
    volume = attempt(SYMBOLIC_SECONDS, lambda: tidy(fisher_information(model).det()))
    if volume is None:
        return rough
    if model.dimension == 1 and bits > 100:
        finer = attempt(NUMERIC_SECONDS, partial(_integrated, volume, model.region, bits))
        rough = JeffreysIntegral(_restored(finer, bits), None, "quadrature") if finer else rough
    return _closed(volume, model.region, rough, bits)


def of_family(family: Family, region: Region | None, bits: int) -> JeffreysIntegral:
    """Integrate over a compact region, or with None over the whole family."""
    volume = family.geometry.volume_squared
    if (
        region is None
        and (form := attempt(NUMERIC_SECONDS, partial(bayes.jeffreys_integral, family))) is not None
    ):
        value = None if form == sp.oo else evaluate([sp.log(form)], bits)[0]
        return JeffreysIntegral(value, form, "symbolic integration")
    if region is None and (
        edge := attempt(3 * SYMBOLIC_SECONDS, partial(_heavy_edge, volume, family.region))
    ):
        return JeffreysIntegral(
            None, sp.oo, f"numerical evidence, not a proof: √det J does not decay as {edge}"
        )
    value = _on_grids(volume, region) if region and len(region) > 1 else None
    if value is None:
        found = attempt(
            NUMERIC_SECONDS, partial(_integrated, volume, region or family.region, bits)
        )
        value = found and _restored(found, bits)
    if value is None:
        reason = (
            "quadrature did not converge, so the integral may be infinite; restrict the parameters"
        )
        return JeffreysIntegral(None, None, reason)
    return _closed(
        volume, region or family.region, JeffreysIntegral(value, None, "quadrature"), bits
    )


def _heavy_edge(volume: Expr, region: Region) -> str | None:
    """Name a way to the boundary along which the mass falls no faster than 1/distance.

    Distance is logarithmic in each parameter, and three parallel rays must agree.
    """
    chart = Chart(region)
    program = Program(
        [chart.pull(volume) * chart.jacobian**2], chart.coordinates, chart.definitions
    )

    def mass(signs: tuple[int, ...], offset: float, distance: int) -> Ball:
        point = [arb(offset * (1 + axis / 3) + sign * distance) for axis, sign in enumerate(signs)]
        lines = [u for u, r in zip(point, region, strict=True) if r.unbounded]
        (square,) = program(
            [u.sinh() if r.unbounded else u for u, r in zip(point, region, strict=True)]
        )
        return math.prod((u.cosh() for u in lines), start=square.sqrt() * distance)

    with precision(_RAY_BITS):
        for signs in sorted(product((0, 1, -1), repeat=len(region)), key=np.count_nonzero)[1:]:
            with suppress(ArithmeticError):
                rays = (
                    (mass(signs, offset, distance) for distance in _DISTANCES)
                    for offset in (-0.3, 0.1, 0.4)
                )
                if all(far > near for ray in rays for near, far in pairwise(ray)):
                    ends = [
                        (r.symbol, r.high if s > 0 else r.low)
                        for r, s in zip(region, signs, strict=True)
                        if s
                    ]
                    return " and ".join(f"{name} → {end}" for name, end in ends)
    return None


def _integrated(volume: Expr, region: Region, bits: int) -> str | None:
    """Return the logarithm as text, since a ball cannot be sent between processes."""
    with precision(bits):
        value = evaluate([total(sp.sqrt(volume), region)], bits)[0].log()
        return value.str(bits // 3) if value.is_finite() and value.rad() < 1e-3 else None


def _restored(text: str, bits: int) -> Ball:
    with precision(bits):
        return arb(text)


def _on_grids(volume: Expr, region: Region) -> Ball | None:
    """Integrate a smooth volume over a compact region, by ever finer Gauss–Legendre grids."""
    if volume.has(sp.Integral, sp.Sum):
        return None
    cube, values = on_cube(region, geometric=True)
    stretch = sp.Mul(*(value.diff(u) for u, value in zip(cube, values.values(), strict=True)))
    found, order = [], 4
    with suppress(InputError):
        density = numeric([sp.sqrt(volume.xreplace(values)) * stretch], cube)
        while order ** len(cube) < 4e6 and (len(found) < 3 or np.ptp(found[-3:]) > 1e-13):
            nodes, weights = legendre(order)
            terms = density(*np.ix_(*[nodes] * len(cube)))[0]
            found.append(np.log(reduce(lambda t, _, w=weights: t @ w, cube, terms)))
            order += order // 2
    if len(found) < 2 or not abs(found[-1] - found[-2]) < 1e-3:
        return None
    return arb(float(found[-1]), float(abs(found[-1] - found[-2])) + 1e-12)


def _closed(volume: Expr, region: Region, rough: JeffreysIntegral, bits: int) -> JeffreysIntegral:
    """Prefer SymPy's closed form, if it finds one in time and quadrature confirms it."""
    confirmable = rough.logarithm is not None and rough.logarithm.rad() < _CONFIRMING_ERROR
    if volume.has(sp.Integral, sp.Sum) or len(region) > 3 or not confirmable:
        return rough
    form = attempt(SYMBOLIC_SECONDS, partial(_antiderivative, volume, region))
    with suppress(ArithmeticError, InputError):
        value = None if form is None else evaluate([sp.log(form)], bits)[0]
        if value is not None and value.is_finite() and value.overlaps(rough.logarithm):
            return JeffreysIntegral(value, form, "symbolic integration, confirmed by quadrature")
    return rough


def _antiderivative(volume: Expr, region: Region) -> Expr | None:
    """Take the root factor by factor, each with the sign that it has inside the region."""
    cube, values = on_cube(region)
    inside = {name: v.subs({u: sp.Rational(3, 7) for u in cube}) for name, v in values.items()}
    factored: Expr = sp.factor(volume)
    powers: Expr = [factor.as_base_exp() for factor in sp.Mul.make_args(factored)]
    signed = [(sp.sign(base.subs(inside)) * base, power) for base, power in powers]
    odd = [(base, power) for base, power in signed if power % 2]
    whole = sp.Mul(*(base ** ((power + power % 2) / 2) for base, power in signed))
    radicand, inner = sp.expand(sp.Mul(*(base for base, _ in odd))), region[-1].symbol
    if radicand.is_polynomial(inner) and sp.degree(radicand, inner) > 2:
        return None  # An elliptic integral or worse, on which SymPy only runs out of time.
    joined = whole / sp.sqrt(radicand)
    for form in (joined, sp.Mul(*(base ** (power / 2) for base, power in signed))):
        for r in reversed(region):
            form = sp.integrate(form, (r.symbol, r.low, r.high), manual=True)
        if not form.has(sp.Integral, sp.I, sp.Piecewise, sp.nan) and not form.free_symbols:
            return form
    return None
