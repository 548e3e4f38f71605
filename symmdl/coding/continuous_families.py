"""Shtarkov's integral for a continuous exponential family, relative to formula (S1).

The integrand is (S1)'s times ρ(θ): the density of the standardised sum of the statistics at its
own mean, over the normal density there. So the exact value is (S1) + ln of ρ's Jeffreys mean.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
import sympy as sp
from scipy import special

from symmdl.calculus.program import kinks
from symmdl.calculus.region import Chart, Range
from symmdl.coding.cube import legendre, numeric
from symmdl.coding.lattice import expanded
from symmdl.coding.restricted import Restriction
from symmdl.coding.values import Array, Estimate
from symmdl.core.errors import Undecided
from symmdl.symbolic.family import Family

_NEGLIGIBLE = 42
_PANELS = 24
_PANEL_NODES = 24
_RADIANS_A_PANEL = 30
_ORDERS = (2, 3, 5, 8, 12, 18, 27, 40, 60)
_GOALS = (1e-12, 1e-8)
_MAX_WORK = 3e7


@dataclass(frozen=True)
class _Piece:
    """A stretch of the support, as a function from the real line to (ln h, F₁, …)."""

    table: Callable[[Array], Array]
    reach: float

    def log_density(self, theta: Array, u: Array) -> tuple[Array, Array]:
        values = self.table(u)
        with np.errstate(all="ignore"):
            logs = values[0] + theta @ values[1:]
        return np.where(np.isfinite(logs), logs, -np.inf), values[1:]

    def cuts(self, theta: Array) -> Array:
        """Return panel ends that cover all but a negligible part of the mass."""
        u = np.sinh(np.linspace(-1, 1, 801) * np.arcsinh(self.reach))
        for _ in range(30):
            logs = self.log_density(theta, u)[0]
            near = np.flatnonzero(logs > logs.max() - _NEGLIGIBLE)
            low, high = u[max(near[0] - 1, 0)], u[min(near[-1] + 1, len(u) - 1)]
            if len(near) > 200:
                break
            u = np.linspace(low, high, 401)
        else:
            raise Undecided("the density has no peak that could be found")
        if max(-low, high) > 0.99 * self.reach:
            raise Undecided("the density's tails are too heavy for the exact integral")
        centre, width = u[logs.argmax()], np.ptp(u[logs > logs.max() - 3]) + (high - low) / 400
        ends = np.arcsinh((np.array([low, high]) - centre) / width)
        return centre + width * np.sinh(np.linspace(ends[0], ends[1], _PANELS + 1))


def _pieces(family: Family) -> list[_Piece]:
    (over,) = family.definition.support
    ends = [over.low, *kinks([family.carrier, *family.statistics], over), over.high]
    pieces = []
    for low, high in pairwise(ends):
        part = Range(over.symbol, low, high)
        chart = Chart((part,))
        columns = [
            sp.log(chart.pull(family.carrier) * chart.jacobian),
            *map(chart.pull, family.statistics),
        ]
        columns = [sp.expand_log(column).xreplace(chart.definitions) for column in columns]
        pieces.append(_Piece(numeric(columns, chart.coordinates), 1e12 if part.unbounded else 700))
    return pieces


def _law(pieces: list[_Piece], cuts: list[Array], theta: Array) -> tuple[Array, Array]:
    """Return the weights and the statistics[i, node] of a composite Gauss rule for the density."""
    nodes, weights = legendre(_PANEL_NODES)
    logs, values = [], []
    for piece, ends in zip(pieces, cuts, strict=True):
        widths = np.diff(ends)[:, None]
        density, statistics = piece.log_density(theta, (ends[:-1, None] + widths * nodes).ravel())
        logs.append(density + np.log(widths * weights).ravel())
        values.append(np.nan_to_num(statistics, posinf=0, neginf=0))
    return special.softmax(np.concatenate(logs)), np.hstack(values)


def _ratio(pieces: list[_Piece], theta: Array, n: int, level: int) -> tuple[float, float, float]:
    """Return ρ, √det g and the work done. A smooth window tames the slow tails of small n."""
    d, cuts = len(theta), [piece.cuts(theta) for piece in pieces]
    weights, values = _law(pieces, cuts, theta)
    root = np.linalg.cholesky(np.atleast_2d(np.cov(values, aweights=weights, ddof=0)))
    whiten, top = np.linalg.inv(root) / math.sqrt(n), 26 * 1.4**level
    step = 2 * np.pi / (9 + 20 / math.sqrt(n)) / (1 + level / 5)
    for index, (piece, ends) in enumerate(zip(pieces, cuts, strict=True)):
        turns = top * abs(whiten @ np.diff(np.nan_to_num(piece.table(ends)[1:]))).sum(axis=0)
        parts = np.clip(1 + level / 4 + turns / _RADIANS_A_PANEL, 1, 500).astype(int)
        ((panel, part),) = expanded(np.zeros_like(parts), parts - 1)
        cuts[index] = np.append(ends[panel] + np.diff(ends)[panel] * part / parts[panel], ends[-1])
    weights, values = _law(pieces, cuts, theta)
    phases = whiten @ (values - (values @ weights)[:, None])
    count = int(top / step)
    t = step * np.arange(-count, count + 1)
    window = step * special.erfc(12 * abs(t) / top - 6) / 2
    half = window[count:] * np.where(t[count:] > 0, 2, 1)
    function = np.zeros((count + 1, len(t) if d == 2 else 1), complex)
    for part in np.array_split(np.arange(len(weights)), 1 + len(weights) // 256):
        waves = [_waves(step * phase[part], count) for phase in phases]
        right = np.vstack([waves[1][:0:-1].conj(), waves[1]]) if d == 2 else np.ones((1, len(part)))
        function += waves[0] @ (right * weights[part]).T
    total = half @ np.real(function**n) @ (window if d == 2 else np.ones(1))
    work = len(weights) * count * (1 + (d - 1) * count / 20)
    return float(total) / (2 * np.pi) ** (d / 2), float(np.diag(root).prod()), work


def _waves(angles: Array, count: int) -> Array:
    """Return exp(i·j·angles) for j = 0..count, from a coarse and a fine table."""
    side = math.isqrt(count) + 1
    fine = np.arange(side)[:, None] * angles
    return (np.exp(1j * side * fine)[:, None] * np.exp(1j * fine)).reshape(side**2, -1)[: count + 1]


def excess_over_asymptotic(restriction: Restriction, n: int) -> Estimate:
    """Return ln(Shtarkov's integral) - (S1), refining the inversion and then the rule over K."""
    family = restriction.family
    if len(family.definition.support) > 1:
        raise Undecided("the exact integral is computed only for densities of one variable")
    if n < family.dimension:
        raise Undecided(f"the MLE needs at least {family.dimension} observations")
    pieces, floor = _pieces(family), 1e-12 + 4e-15 * n
    goal = max(floor, _GOALS[family.dimension - 1])

    def ratios(points: Array, level: int) -> Array:
        theta, jacobian = restriction.natural(points)
        try:
            found = np.array([_ratio(pieces, row, n, level) for row in theta]).T
        except (np.linalg.LinAlgError, IndexError):
            raise Undecided("the density could not be integrated in floating point") from None
        return found * [np.ones(len(theta)), abs(np.linalg.det(jacobian)), np.ones(len(theta))]

    corners, level, inversion = restriction.grid(2), 0, math.inf
    last = ratios(corners, 0)
    while inversion > goal and (level == 0 or last[2].max() < _MAX_WORK):
        finer = ratios(corners, level := level + 1)
        inversion, last = float(abs(finer[0] / last[0] - 1).max()), finer
    # Where the last two levels agree, the cheaper one will do.
    level -= inversion <= goal
    means, change = [], math.inf
    for order in _ORDERS:
        points, weights = (
            np.array(list(product(x, repeat=family.dimension))) for x in legendre(order)
        )
        rho, volume, work = ratios(points, level)
        means.append(np.average(rho, weights=volume * weights.prod(axis=1)))
        # A ratio that is the same at the corners and at the nodes needs no finer rule.
        change = np.ptp([*rho, *last[0]]) / means[-1]
        change = min(change, abs(means[-1] / means[-2] - 1)) if len(means) > 2 else change
        if change < 4 * max(goal, inversion) or (len(means) > 2 and work.sum() > 10 * _MAX_WORK):
            break
    if not (error := float(change) + 3 * inversion + floor) < 0.01 or not means[-1] > 0:
        raise Undecided(f"the law of the statistics could not be inverted accurately at n = {n}")
    return Estimate(math.log(means[-1]), error)
