"""Refuse a family whose θ and ψ are not real, smooth, one-to-one and strictly convex."""

from itertools import combinations
from operator import sub

import sympy as sp

from symmdl.calculus.balls import cholesky, dot, finite, precision
from symmdl.calculus.region import Region
from symmdl.core.errors import InputError
from symmdl.core.formula import Expr
from symmdl.symbolic.algebra.probes import calls, domain, marked
from symmdl.symbolic.algebra.samples import BITS, MODERATE_POINTS, Samples, described, points
from symmdl.symbolic.geometry import Geometry

_SHARP_BITS = 100


def smooth(formula: Expr, region: Region, what: str) -> Expr:
    """Return a function of the parameters with |u| as ±u, or refuse one that is not smooth."""
    at = points(region)
    samples, names = Samples.at(at), {r.symbol for r in region}
    for part in calls([formula]):
        if (inside := domain(part)) is None or inside.has(sp.Integral, sp.Sum):
            continue
        if inside.free_symbols <= names and not inside.is_nonnegative:
            for point, value in zip(at, samples.values(inside), strict=True):
                if value < 0:
                    raise InputError(f"{what} has no real value at {described(point)}")

    def unfolded(u: Expr) -> Expr:
        if not u.free_symbols & names:
            return sp.Abs(u)
        if not (sign := u.free_symbols <= names and samples.sign(u)):
            raise InputError(f"{what} must be smooth, but has a corner where {u} = 0")
        return sign * u

    if any(jump.free_symbols & names for jump in formula.atoms(sp.KroneckerDelta)):
        raise InputError(f"{what} must be smooth in the parameters, but has a jump")
    return formula.replace(sp.Abs, unfolded)


def check_regularity(geometry: Geometry, region: Region, given_by_psi: bool) -> None:
    """A density makes ψ convex, so only a typed ψ is searched for where it is not."""
    stretch = geometry.jacobian_determinant
    if not Samples.over(marked(region, [stretch])).sign(stretch):
        raise InputError(
            "the parameters are not identifiable: different values in their ranges "
            "give the same natural parameter"
        )
    at = points(marked(region, [geometry.determinant]) if given_by_psi else region)
    samples = Samples.at(at)
    if not finite(samples.values(geometry.psi)[:MODERATE_POINTS]):
        raise InputError(
            "psi has no real value, or too large a one, in part of the parameters' ranges"
        )
    if geometry.volume_squared == 0:
        raise InputError("psi is not strictly convex: the Fisher information is singular")
    columns = [[samples.values(entry) for entry in row] for row in geometry.fisher.tolist()]
    determinants = samples.values(geometry.determinant) if given_by_psi else []
    with precision(BITS):
        for index in range(min(len(column) for row in columns for column in row)):
            matrix = [[column[index] for column in row] for row in columns]
            minors = [*(row[i] for i, row in enumerate(matrix)), *determinants[index : index + 1]]
            if (index < MODERATE_POINTS and not cholesky(matrix)) or any(
                minor <= 0 and minor.rel_accuracy_bits() > _SHARP_BITS for minor in minors
            ):
                raise InputError(f"psi is not strictly convex at {described(at[index])}")
        if given_by_psi:
            _check_monotone(geometry, samples, at)


def _check_monotone(geometry: Geometry, samples: Samples, at: list[dict[Expr, Expr]]) -> None:
    """The gradient of a convex function rises along every line, which it cannot do over a pole."""
    natural, mean = (
        zip(*map(samples.values, column), strict=False)
        for column in (geometry.natural, geometry.eta)
    )
    for (p, s, a), (q, t, b) in combinations(zip(at, natural, mean, strict=False), 2):
        if dot(map(sub, s, t), map(sub, a, b)) < 0:
            raise InputError(f"psi is not convex between {described(p)} and {described(q)}")
