"""The two-part code of section 4: a real partition of a bounded parameter region into cells."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from symmdl.calculus.balls import arb, precision, sharpened
from symmdl.calculus.derivative import jacobian
from symmdl.calculus.program import Program, evaluate
from symmdl.calculus.rational import tidy
from symmdl.calculus.region import total
from symmdl.core.errors import InputError
from symmdl.core.formula import Expr
from symmdl.symbolic.family import Family

Array = NDArray[np.float64]

MAX_CELLS = 200_000
_GRID, _STRIP_GRID = 400, 32
_ACROSS = 8
_CHUNK = 2_000_000


@dataclass(frozen=True)
class TwoPartCode:
    """Data are coded by naming a cell, in -ln(its share of the volume), then by its point."""

    size: int
    points: Array
    """One row for each cell, in the order of the family's parameters."""
    lengths: Array
    natural: Array
    psi: Array

    @property
    def kraft_sum(self) -> float:
        return math.fsum(np.exp(-self.lengths))

    def encode(self, means: Array) -> tuple[NDArray[np.intp], Array]:
        """Return the best cell for each row x̄, and the length of both parts without -Σ ln h."""
        cells, lengths = [], []
        for rows in np.array_split(means, 1 + len(means) * len(self.psi) // _CHUNK):
            totals = self.lengths + self.size * (self.psi - rows @ self.natural.T)
            cells.append(totals.argmin(axis=1))
            lengths.append(totals.min(axis=1))
        return np.concatenate(cells), np.concatenate(lengths)


def tabulated(formulas: Sequence[Expr], names: Sequence[Expr]) -> Callable[[Array], Array]:
    """Return formulas as a function from rows of floats to rows of floats, without cancellation."""
    program = Program(formulas, names)

    def table(rows: Array) -> Array:
        with precision(96):
            values = [sharpened(program, [arb(x) for x in row], 56) for row in rows.tolist()]
        return np.array([[float(x) for x in row] for row in values])

    return table


@cache
def region_volume(family: Family) -> float:
    """Return the volume of the parameters' region, found apart from any cells."""
    *outer, inner = family.region
    return float(evaluate([total(inner.high - inner.low, tuple(outer))], 96)[0])


def two_part_code(family: Family, size: int, stretch: float = 1.0) -> TwoPartCode:
    """Build the code whose cells have the side stretch·√(12/N) in the Fisher metric.

    With two parameters the region is cut into strips across the first, and each strip into cells.
    That gives squares in the metric, which cost the same as boxes along its principal axes and,
    unlike those, tile the region.
    """
    region, geometry = family.region, family.geometry
    if family.dimension > 2 or any(sp.Tuple(r.low, r.high).has(sp.oo, -sp.oo) for r in region):
        raise InputError("the two-part code needs one or two parameters, each with a bounded range")
    names = [r.symbol for r in region]
    slopes = jacobian(geometry.natural, names)
    information = (slopes.T * geometry.fisher * slopes).applyfunc(tidy)
    side = stretch * math.sqrt(12 / size)
    volume = tabulated([sp.sqrt(geometry.volume_squared)], names)
    low, high = (float(end) for end in (region[0].low, region[0].high))
    if family.dimension == 1:
        edges, centres = _cut(low, high, lambda x: volume(x[:, None])[:, 0] / side)
        points, volumes = centres[:, None], np.diff(edges)
    else:
        ends = tabulated([region[1].low, region[1].high], names[:1])
        across = tabulated([sp.sqrt(geometry.volume_squared / information[1, 1])], names)
        points, volumes = _strips(low, high, ends, across, volume, side)
    values = tabulated([geometry.psi, *geometry.natural], names)(points)
    order = [names.index(name) for name in family.parameters]
    return TwoPartCode(
        size,
        points[:, order],
        -np.log(volumes / region_volume(family)),
        values[:, 1:],
        values[:, 0],
    )


def _cut(
    low: float, high: float, density: Callable[[Array], Array], grid: int = _GRID
) -> tuple[Array, Array]:
    """Return the edges and centres of cells that each hold about one unit of `density`."""
    # In the angle of x = sin²φ, the inverse square root at the end of a simplex is smooth.
    angles = np.linspace(0, np.pi / 2, grid + 1)
    middles = (angles[1:] + angles[:-1]) / 2
    masses = density(low + (high - low) * np.sin(middles) ** 2) * np.sin(2 * middles)
    cumulative = np.concatenate([[0], np.cumsum(masses)]) * (high - low) * angles[1]
    if not cumulative[-1] < MAX_CELLS:
        raise InputError(f"the two-part code would have more than {MAX_CELLS:,} cells")
    marks = np.linspace(0, cumulative[-1], 2 * max(1, round(cumulative[-1])) + 1)
    places = low + (high - low) * np.sin(np.interp(marks, cumulative, angles)) ** 2
    return places[::2], places[1::2]


def _strips(
    low: float,
    high: float,
    ends: Callable[[Array], Array],
    across: Callable[[Array], Array],
    volume: Callable[[Array], Array],
    side: float,
) -> tuple[Array, Array]:
    def line(x: float, fractions: Array) -> tuple[Array, float]:
        bottom, top = ends(np.array([[x]]))[0]
        return np.column_stack(
            [np.full(len(fractions), x), bottom + (top - bottom) * fractions]
        ), top - bottom

    fractions = (np.arange(_ACROSS) + 0.5) / _ACROSS

    def strips_per_unit(xs: Array) -> Array:
        return np.array([across(line(x, fractions)[0]).mean() for x in xs]) / side

    edges, centres = _cut(low, high, strips_per_unit, 2 * _STRIP_GRID)
    nodes, weights = np.polynomial.legendre.leggauss(8)
    points, volumes = [], []
    for left, right, x in zip(edges, edges[1:], centres, strict=False):

        def density(fractions: Array, x: float = x, width: float = right - left) -> Array:
            rows, height = line(x, fractions)
            return volume(rows)[:, 0] * height * width / side**2

        cuts, middles = _cut(0, 1, density, _STRIP_GRID)
        heights = np.diff(ends(((left + right) / 2 + (right - left) / 2 * nodes)[:, None]))[:, 0]
        points.append(line(x, middles)[0])
        volumes.append(np.diff(cuts) * (heights @ weights) * (right - left) / 2)
        if len(points) * len(middles) > 2 * MAX_CELLS or len(centres) ** 2 > 20 * MAX_CELLS:
            raise InputError(f"the two-part code would have more than {MAX_CELLS:,} cells")
    return np.concatenate(points), np.concatenate(volumes)
