"""A family's series in 1/N as formulas."""

from dataclasses import dataclass

import sympy as sp

from symmdl.calculus.derivative import derivative
from symmdl.calculus.rational import length, tidy
from symmdl.core.formula import Expr
from symmdl.symbolic.algebra.simplify import simplify
from symmdl.symbolic.coordinates import mean_coordinates, samples_of
from symmdl.symbolic.family import Family
from symmdl.symbolic.generic_series import (
    Series,
    derivative_keys,
    from_derivatives,
    in_placeholders,
)
from symmdl.symbolic.series import derivatives_needed

# Once a derivative of g is longer than this, a reader is better served by its name.
_MAX_LENGTH = 900


@dataclass(frozen=True)
class FamilySeries:
    coefficients: Series
    in_mean: bool
    """Whether the formulas are in x̄. Otherwise they are in the parameters, taken at the MLE."""
    explicit: int
    """The last power written out. Later ones are in the derivatives of g."""


def family_series(family: Family, order: int) -> FamilySeries:
    geometry, size = family.geometry, family.dimension
    fisher, inverse = geometry.fisher, geometry.inverse_fisher
    parameters = mean_coordinates(family).parameters
    if parameters is not None:
        means = dict(zip(family.eta, family.xbar, strict=True))
        fisher, inverse = (
            matrix.applyfunc(
                lambda e: simplify(e.xreplace(parameters), samples_of(family)).xreplace(means)
            )
            for matrix in (fisher, inverse)
        )

    def slope(value: Expr, axis: int) -> Expr:
        if parameters is not None:
            return tidy(derivative(value, family.xbar[axis]))
        return tidy(inverse.row(axis).dot(sp.Matrix(geometry.gradient(value))))

    table = {key: fisher[key[:2]] for key in derivative_keys(size, 0)}
    explicit = order
    for degree in range(1, derivatives_needed(order) + 1):
        if degree > 1 and max(map(length, table.values())) > _MAX_LENGTH / size ** (degree > 3):
            explicit = degree // 2
            break
        for i, j, along in derivative_keys(size, degree):
            table[i, j, along] = slope(table[i, j, along[:-1]], along[-1])
    written = from_derivatives(table, inverse, explicit)
    written = {name: [list(map(tidy, row)) for row in rows] for name, rows in written.items()}
    if explicit < order:
        named = in_placeholders(size, order)
        written = {name: rows + named[name][explicit:] for name, rows in written.items()}
    return FamilySeries(written, parameters is not None, explicit)
