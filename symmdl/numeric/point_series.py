"""The geometry and the estimators' series at one x̄, to any precision."""

import operator
from collections.abc import Callable, Sequence
from functools import cache, reduce

from symmdl.calculus.balls import Ball, Point, arb, inverse, precision, propagated
from symmdl.calculus.derivative import jacobian
from symmdl.calculus.jets import Jet, Taylor
from symmdl.calculus.rational import inverse_and_determinant
from symmdl.core.errors import InputError
from symmdl.core.formula import Expr
from symmdl.numeric.likelihood import Likelihood
from symmdl.symbolic.family import Family
from symmdl.symbolic.series import ESTIMATORS, Components, Indices, derivatives_needed, expansions


def interior_point(likelihood: Likelihood, bits: int) -> Point:
    """Return the MLE on the chart, or refuse an x̄ that has none."""
    if (found := likelihood.maximum(bits)) is None:
        raise InputError(f"the mean {likelihood.mean} is not inside the mean domain")
    return found.point


def values_at(likelihood: Likelihood, formulas: Sequence[Expr], bits: int) -> list[Ball]:
    """Return formulas in the parameters at the MLE."""
    return likelihood.values(formulas, interior_point(likelihood, bits + 32), bits + 32)


@cache
def _taylor(family: Family, order: int) -> Taylor:
    """The jets of g and of ∂parameters/∂η."""
    geometry = family.geometry
    to_mean, _ = inverse_and_determinant(jacobian(geometry.eta, family.parameters))
    return Taylor([*geometry.fisher, *to_mean], family.parameters, order)


def with_tensors(
    likelihood: Likelihood, degree: int, bits: int, compute: Callable[[Components], list[Ball]]
) -> list[Ball]:
    """Return what `compute` makes of g and its first `degree` derivatives in η at x̄."""
    family, size = likelihood.family, likelihood.family.dimension
    taylor, parameters = _taylor(family, degree), likelihood.function(family.parameters)

    def at(point: Point) -> list[Ball]:
        jets = taylor(parameters(point))

        @cache
        def fisher(i: int, j: int, along: Indices) -> Jet:
            if not along:
                return jets[i * size + j]
            inner = fisher(i, j, along[:-1])
            parts = (inner.slope(a) * jets[size * (size + a) + along[-1]] for a in range(size))
            return reduce(operator.add, parts)

        matrix = [[jets[i * size + j].value for j in range(size)] for i in range(size)]
        return compute(Components(size, lambda *key: fisher(*key).value, inverse(matrix), arb(1)))

    with precision(bits + 96 + 12 * degree + likelihood.cancellation):
        return propagated(at, interior_point(likelihood, bits + 48), bits + 32)


def series_at(likelihood: Likelihood, order: int, bits: int) -> dict[str, list[list[Ball]]]:
    """Return, by estimator, the coefficient of each power of 1/N from 0, for each component."""
    axes, powers = range(likelihood.family.dimension), range(1, order + 1)

    def coefficients(tensors: Components) -> list[Ball]:
        return [
            series(i, k) for series in expansions(tensors).values() for k in powers for i in axes
        ]

    values = iter(with_tensors(likelihood, derivatives_needed(order), bits, coefficients))
    with precision(bits + 32):
        mean = likelihood.mean.balls()
    return {name: [mean, *([next(values) for _ in axes] for _ in powers)] for name in ESTIMATORS}
