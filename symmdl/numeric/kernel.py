"""A family compiled for numerical work, on a chart whose coordinates run over the real line.

Only the likelihood, η and det g are taken from the symbolic layer, and the claims of section 2
check those against the density. No formula for an estimator, and not T, enters an estimate.
"""

from collections.abc import Sequence
from functools import cache, cached_property

import sympy as sp

from symmdl.calculus.program import Program, on_chart
from symmdl.calculus.rational import inverse_and_determinant, tidy
from symmdl.calculus.region import Chart
from symmdl.core.errors import InputError
from symmdl.core.formula import Expr, as_expression, parse_list, require_names
from symmdl.symbolic.algebra.samples import Samples
from symmdl.symbolic.family import Family
from symmdl.symbolic.geometry import derivative

Coordinate = tuple[Expr, ...]


class Kernel:
    def __init__(self, family: Family) -> None:
        self.family, self.geometry = family, family.geometry
        self.chart = Chart(family.region)
        self.costly = self.geometry.psi.has(sp.Integral, sp.Sum)
        """Whether each evaluation needs an integral or a sum."""
        self._mean = [sp.Dummy(real=True) for _ in family.parameters]
        self.log_likelihood = sp.Matrix(self.geometry.natural).dot(self._mean) - self.geometry.psi
        """θ·x̄ - ψ."""
        self._programs: dict[tuple[Expr, ...], Program] = {}

    @cached_property
    def log_prior(self) -> Expr:
        """The logarithm of the Jeffreys density on the chart."""
        volume = self.chart.pull(self.geometry.volume_squared) * self.chart.jacobian**2
        return sp.log(volume, evaluate=False) / 2

    def penalty(self, coordinate: Coordinate) -> Expr:
        """Return ½ ln det of the Fisher information in a coordinate."""
        if coordinate == self.geometry.eta:
            information = 1 / self.geometry.determinant
        else:
            information = tidy(
                self.geometry.volume_squared / _jacobian(self.family, coordinate) ** 2
            )
        return sp.log(self.chart.pull(information), evaluate=False) / 2

    def program(self, outputs: Sequence[Expr], *constants: Expr) -> Program:
        """Return expressions as a function of x̄, then `constants`, then the chart's coordinates."""
        key = (*outputs, *constants)
        if key not in self._programs:
            self._programs[key] = on_chart(self.chart, outputs, [*self._mean, *constants])
        return self._programs[key]

    def score(self, bonus: Expr) -> Program:
        """Return θ·x̄ - ψ + bonus/N as a function of x̄, N and the chart's coordinates."""
        size = self.family.size
        return self.program([self.log_likelihood + bonus / size], size)

    @cached_property
    def posterior(self) -> Program:
        """The posterior's weight w, then w·(η - x̄), given x̄, N, a scale for ln w, and a point."""
        size, shift = self.family.size, sp.Dummy(real=True)
        exponent = size * self.chart.pull(self.log_likelihood) + self.log_prior - shift
        weight = sp.Dummy()
        gaps = [
            self.chart.pull(eta) - x for eta, x in zip(self.geometry.eta, self._mean, strict=True)
        ]
        return Program(
            [weight, *(weight * gap for gap in gaps)],
            [*self._mean, size, shift, *self.chart.coordinates],
            self.chart.definitions | {weight: sp.exp(exponent, evaluate=False)},
        )


@cache
def kernel_of(family: Family) -> Kernel:
    return Kernel(family)


def parse_coordinate(coordinate: object, family: Family) -> Coordinate:
    """Return a coordinate as functions of the parameters.

    It is "eta", "theta", "parameters", or formulas in the parameters, θ and η.
    """
    geometry = family.geometry
    named = {"eta": geometry.eta, "theta": geometry.natural, "parameters": family.parameters}
    declared = {name.name: name for name in family.parameters}
    if isinstance(coordinate, str) and coordinate in named and coordinate not in declared:
        return named[coordinate]
    pairs = zip((*family.theta, *family.eta), (*geometry.natural, *geometry.eta), strict=True)
    names = {name.name: value for name, value in pairs} | declared
    if isinstance(coordinate, str):
        formulas = parse_list(coordinate, names)
    else:
        parts = coordinate if isinstance(coordinate, Sequence) else [coordinate]
        formulas = [as_expression(part, names) for part in parts]
    if len(formulas) != family.dimension:
        raise InputError(
            f"a coordinate needs one formula for each of the {family.dimension} parameters; "
            "or name one: eta, theta or parameters"
        )
    for formula in formulas:
        require_names(formula, set(family.parameters), "the coordinate")
    if not Samples.over(family.region).sign(_jacobian(family, tuple(formulas))):
        raise InputError("the coordinate is not real and one-to-one over the parameters' ranges")
    return tuple(formulas)


def _jacobian(family: Family, coordinate: Coordinate) -> Expr:
    slopes = [[derivative(formula, name) for name in family.parameters] for formula in coordinate]
    return inverse_and_determinant(sp.ImmutableMatrix(slopes))[1]
