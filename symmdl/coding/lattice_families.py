"""Shtarkov's sum for a discrete exponential family whose statistics lie on a lattice."""

import math
from collections.abc import Iterator
from fractions import Fraction
from itertools import islice

import numpy as np
import sympy as sp
from scipy.special import softmax

from symmdl.calculus.balls import Ball, ball, precision
from symmdl.calculus.program import Program, evaluate
from symmdl.calculus.region import Region
from symmdl.coding.restricted import Restriction
from symmdl.coding.values import Array, Estimate, require_affordable
from symmdl.core.errors import InputError, Undecided
from symmdl.core.formula import Expr
from symmdl.symbolic.family import Family

_MAX_OUTCOMES = 40_000
_NEGLIGIBLE = 45
_POINTS_AT_ONCE = 512


def log_shtarkov_sum(
    family: Family, restriction: Restriction | None, n: int, time_limit: float
) -> Estimate:
    """Return ln Σ P_θ̂(S = s) over the sums s whose MLE is in K; over all of them for None."""
    border = restriction.natural(restriction.grid(33))[0] if restriction else None
    values, carrier = _outcomes(family, border)
    steps, lattice = _lattice(values)
    low, high, known = np.zeros(family.dimension), lattice.max(axis=0), None
    if border is not None:
        means = softmax(carrier + border * steps @ lattice.T, axis=1) @ lattice
        known = border * steps, means
        slack = 1e-9 + 0.02 * np.ptp(means, axis=0) * (family.dimension > 1)
        low, high = (
            np.maximum(low, means.min(axis=0) - slack),
            np.minimum(high, means.max(axis=0) + slack),
        )
    first = np.ceil(n * low)
    sides = np.maximum(np.floor(n * high) - first + 1, 0)
    frequencies = min(n * lattice.max() + 1, 40) ** family.dimension * (
        1 if restriction else 1 + n / 200
    )
    each = frequencies * (6e-8 + 1e-9 * len(lattice)) + 3e-7 * len(lattice)
    require_affordable(f"the exact sum at n = {n}", sides.prod() * each, time_limit)
    parts, size = [], int(sides.prod())
    for start in range(0, size, _POINTS_AT_ONCE):
        cells = np.unravel_index(
            np.arange(start, min(size, start + _POINTS_AT_ONCE)), sides.astype(int)
        )
        sums = np.array(cells).T + first.astype(np.int64)
        theta, laws, kept = _fitted(lattice, carrier, sums / n, known)
        if restriction:
            kept &= _is_inside(restriction, theta / steps)
        if kept.any():
            periods, waves = _frequencies(lattice, laws[kept], n)
            # Wide laws at a short length need many more frequencies than were foreseen.
            each = len(waves) * (6e-8 + 2e-10 * len(lattice))
            require_affordable(f"the exact sum at n = {n}", (size - start) * each, time_limit)
            parts.append(_probabilities(lattice, laws[kept], sums[kept], n, periods, waves).sum())
    if not math.fsum(parts) > 1e-12:
        raise InputError(f"no sample of size {n} has its MLE in that set")
    return Estimate(math.log(math.fsum(parts)), 1e-11 + 2e-15 * n)


def _outcomes(family: Family, border: Array | None) -> tuple[Array, Array]:
    """Return F[outcome, i] and ln h[outcome], for enough outcomes to carry every law in K."""
    support = family.definition.support
    program = Program([sp.log(family.carrier), *family.statistics], [r.symbol for r in support])
    reach = 16
    while True:
        points = list(islice(_points(support, reach := 2 * reach, {}), _MAX_OUTCOMES + 1))
        far = np.array([is_far for _, is_far in points])
        if len(points) > _MAX_OUTCOMES or (far.any() and border is None):
            raise Undecided(
                "the exact sum needs a finite support, or a compact set with light tails, "
                f"and at most {_MAX_OUTCOMES:,} outcomes that matter"
            )
        with precision(80):
            table = np.array(
                [list(map(float, program([_ball(x) for x in point]))) for point, _ in points]
            )
        possible = np.isfinite(table).all(axis=1)
        carrier, values = table[possible, 0], table[possible, 1:]
        if border is None or not far.any():
            return values, carrier
        logs = carrier + border @ values.T
        needed = (logs > logs.max(axis=1, keepdims=True) - _NEGLIGIBLE).any(axis=0)
        if not (needed & far[possible]).any():
            # The laws between those of the grid need the outcomes between theirs.
            low, high = values[needed].min(axis=0), values[needed].max(axis=0)
            kept = ((low <= values) & (values <= high)).all(axis=1)
            return values[kept], carrier[kept]


def _ball(value: Expr) -> Ball:
    return ball(value) if value.is_Rational else evaluate([value], 80)[0]


def _points(
    support: Region, reach: int, fixed: dict[Expr, Expr]
) -> Iterator[tuple[list[Expr], bool]]:
    """Go `reach` steps into each infinite end. Yield the points, and mark the farthest ones."""
    if not support:
        yield list(fixed.values()), False
        return
    r = support[0]
    low, high = r.low.xreplace(fixed), r.high.xreplace(fixed)
    first = low if low.is_finite else min(0, high) - reach
    last = high if high.is_finite else max(0, low) + reach
    near = first + (first != low) * (reach // 3), last - (last != high) * (reach // 3)
    for value in r.listed or map(sp.Integer, range(first, last + 1)):
        for point, far in _points(support[1:], reach, fixed | {r.symbol: value}):
            yield point, far or not near[0] <= value <= near[1]


def _lattice(values: Array) -> tuple[Array, Array]:
    """Return each statistic's step, and the outcomes as whole numbers of steps from the least."""
    offsets, steps = values - values.min(axis=0), []
    for column in offsets.T:
        unit = column[column > 1e-9 * column.max()].min()
        parts = (Fraction(x / unit).limit_denominator(100).denominator for x in column[:50])
        steps.append(unit / min(math.lcm(*parts), 10**9))
    lattice = offsets / steps
    if abs(lattice - np.rint(lattice)).max() > 1e-9 or lattice.max() ** len(steps) > 1e5:
        raise Undecided("the statistics do not lie on a small lattice")
    return np.array(steps), np.rint(lattice).astype(np.int64)


def _fitted(
    lattice: Array, carrier: Array, means: Array, known: tuple[Array, Array] | None
) -> tuple[Array, Array, Array]:
    """Return θ̂, its law, and whether that law has the given mean, by damped Newton steps.

    On the boundary of the possible means θ̂ runs away, and the law tends to its limit.
    """
    theta = np.zeros_like(means)
    if known:
        theta = known[0][((means[:, None] - known[1]) ** 2).sum(axis=2).argmin(axis=1)]
    laws, pending = np.empty((len(means), len(lattice))), np.arange(len(means))
    for _ in range(100):
        centred = lattice - means[pending, None]
        laws[pending] = law = softmax(carrier + theta[pending] @ lattice.T, axis=1)
        miss = np.einsum("px,pxi->pi", law, centred)
        centred -= miss[:, None]
        variance = np.einsum("pxi,pxj->pij", centred * law[..., None], centred)
        ridge = (1e-13 * np.einsum("pii->p", variance) + 1e-30)[:, None, None] * np.eye(
            means.shape[1]
        )
        step = np.linalg.solve(variance + ridge, miss[..., None])[..., 0]
        theta[pending] -= step / np.maximum(
            1, np.sqrt(abs(step * miss).sum(1, keepdims=True)) + abs(step).max(1, keepdims=True) / 2
        )
        if not len(pending := pending[abs(miss).max(axis=1) > 4e-15 * lattice.max()]):
            break
    return theta, laws, abs(laws @ lattice - means).max(axis=1) < 1e-11 * lattice.max()


def _is_inside(restriction: Restriction, theta: Array) -> Array:
    """Look for each θ in the cube by Newton's method; the boundary counts as inside."""
    grid = restriction.grid(9)
    points = grid[((theta[:, None] - restriction.natural(grid)[0]) ** 2).sum(axis=2).argmin(axis=1)]
    miss = theta
    for _ in range(40):
        natural, jacobian = restriction.natural(points)
        miss = theta - natural
        step = np.linalg.solve(jacobian + 1e-14 * np.eye(theta.shape[1]), miss[..., None])[..., 0]
        last, points = points, np.clip(points + np.clip(step, -0.1, 0.1), 0, 1)
        if abs(points - last).max() < 1e-13:
            break
    return (abs(miss) < 1e-11 * (1 + abs(theta))).all(axis=1)


def _frequencies(lattice: Array, laws: Array, n: int) -> tuple[Array, Array]:
    """Return the periods and the frequencies that invert the law of S under each of `laws`.

    Bernstein's inequality sets a period at which aliasing is negligible. Frequencies are dropped
    where the overlap of the laws shows that every characteristic function is negligible.
    """
    widths = lattice.max(axis=0)
    spread = np.sqrt(n * np.maximum(laws @ lattice**2 - (laws @ lattice) ** 2, 0).max(axis=0))
    periods = np.minimum(n * widths + 1, 10 * spread + 30 * widths).astype(np.int64)
    shared = np.zeros(periods)
    np.add.at(shared, tuple(lattice.T), laws.min(axis=0))
    bound = 1 - shared.sum() ** 2 + abs(np.fft.rfftn(shared)) ** 2
    return periods, np.argwhere(bound > math.exp(-2 * _NEGLIGIBLE / n) - 1e-15)


def _probabilities(
    lattice: Array, laws: Array, sums: Array, n: int, periods: Array, waves: Array
) -> Array:
    """Return P(S = sums) under each law, by a discrete Fourier inversion."""
    doubled = 2.0 - (2 * waves[:, -1] % periods[-1] == 0)
    total = np.zeros(len(laws))
    for part in np.array_split(np.arange(len(waves)), 1 + len(waves) // 256):
        angles = [
            2 * np.pi * (x[:, None] % periods * waves[part] % periods / periods).sum(2)
            for x in (lattice, sums)
        ]
        real, imaginary = laws @ np.cos(angles[0]), laws @ np.sin(angles[0])
        size = (real**2 + imaginary**2) ** (n / 2)
        total += (size * np.cos(n * np.arctan2(imaginary, real) - angles[1])) @ doubled[part]
    return total / periods.prod()
