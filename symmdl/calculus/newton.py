"""Derivatives by central differences, and Newton's method for a maximum, to any precision."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

from symmdl.calculus.balls import (
    NAN,
    Ball,
    Point,
    VectorFunction,
    arb,
    cholesky,
    finite,
    magnitude,
    precision,
    solve,
    widen,
)
from symmdl.core.errors import Undecided

Objective = Callable[[Point], Ball]

_ROUGH_BITS = 24
_MAX_STEPS = 300
_MAX_EXTRA_BITS = 1500
_MAX_DOUBLINGS = 12


class NoMaximum(Undecided):
    """The ascent never settled. It ended at `point`, soon after taking `expansion`."""

    def __init__(self, point: Point, expansion: "Expansion | None") -> None:
        super().__init__("the search for an optimum did not settle")
        self.point, self.expansion = point, expansion


@dataclass(frozen=True)
class Expansion:
    """One function's value, gradient and Hessian at a point."""

    value: Ball
    gradient: list[Ball]
    hessian: list[list[Ball]]

    @property
    def curvature(self) -> list[list[Ball]]:
        return [[-entry for entry in row] for row in self.hessian]


@dataclass(frozen=True)
class Maximum:
    point: list[Ball]
    """Each radius is the last Newton step, which was taken at a raised precision."""
    expansion: Expansion

    @property
    def centre(self) -> list[Ball]:
        return [x.mid() for x in self.point]

    @property
    def scales(self) -> list[Ball]:
        return _scales(self.expansion)


def expand(function: VectorFunction, point: Point, steps: Point) -> list[Expansion]:
    """Return each component's expansion. The errors are of order step², and not in the radii."""
    axes = range(len(point))

    def at(*moves: tuple[int, int]) -> list[Ball]:
        moved = list(point)
        for axis, sign in moves:
            moved[axis] = moved[axis] + sign * steps[axis]
        return function(moved)

    centre = at()
    up, down = [at((i, 1)) for i in axes], [at((i, -1)) for i in axes]
    both = {(i, j): (at((i, 1), (j, 1)), at((i, -1), (j, -1))) for i, j in combinations(axes, 2)}
    expansions = []
    for k, value in enumerate(centre):
        bends = [up[i][k] + down[i][k] - 2 * value for i in axes]
        hessian = [[bends[i] / steps[i] / steps[i]] * len(point) for i in axes]
        for (i, j), (ahead, behind) in both.items():
            mixed = ahead[k] + behind[k] - 2 * value - bends[i] - bends[j]
            hessian[i][j] = hessian[j][i] = mixed / (2 * steps[i] * steps[j])
        gradient = [(up[i][k] - down[i][k]) / (2 * steps[i]) for i in axes]
        expansions.append(Expansion(value, gradient, hessian))
    return expansions


def maximise(objective: Objective, start: Point, bits: int) -> Maximum:
    """Climb from `start` to a strict local maximum, located to `bits` of its own width."""
    search = _Search(objective, start)
    levels = [max(bits, _ROUGH_BITS)]
    while levels[-1] > 2 * _ROUGH_BITS:
        levels.append(levels[-1] // 2)
    for _ in range(_MAX_STEPS):
        level = levels[-1]
        expansion, step, concave = search.examine(level + 8)
        length = max(
            (magnitude(s) / scale).mid() for s, scale in zip(step, search.scales, strict=True)
        )
        if concave and length < 2.0**-10:
            search.move(step, level)
            if len(levels) > 1 and length < arb(2) ** -(level // 2):
                levels.pop()
            elif length < arb(2) ** -level:
                with precision(search.working(level)):
                    point = [widen(x, 2 * s) for x, s in zip(search.point, step, strict=True)]
                return Maximum(point, expansion)
        else:
            search.climb(step, expansion.value, level)
    raise NoMaximum(search.point, search.last)


def _scales(expansion: Expansion) -> list[Ball]:
    bends = (magnitude(row[i]) for i, row in enumerate(expansion.hessian))
    return [bend.rsqrt().mid() if bend > 1 else arb(1) for bend in bends]


class _Search:
    def __init__(self, objective: Objective, start: Point) -> None:
        self.objective = objective
        self.point = [x.mid() for x in start]
        self.scales = [arb(1)] * len(start)
        self.extra = 0
        self.last: Expansion | None = None

    def working(self, bits: int) -> int:
        return 3 * bits // 2 + 64 + self.extra

    def value(self, point: Point) -> Ball:
        try:
            return self.objective(point)
        except Undecided:
            return NAN

    def examine(self, bits: int) -> tuple[Expansion, list[Ball], bool]:
        """Return the expansion, an ascending step known to `bits`, and whether it is Newton's."""
        nudged = False
        while self.extra <= _MAX_EXTRA_BITS:
            with precision(self.working(bits)):
                steps = [(scale * arb(2) ** -(bits // 2 + 4)).mid() for scale in self.scales]
                try:
                    (local,) = expand(lambda u: [self.objective(u)], self.point, steps)
                except Undecided:
                    break
                if not local.value.is_finite() and not nudged:
                    # Step off a removable singularity; only precision can then cure a failure.
                    shift = arb(2) ** -(bits + 4)
                    pairs = zip(self.point, self.scales, strict=True)
                    self.point, nudged = [(x + shift * scale).mid() for x, scale in pairs], True
                if finite([*local.gradient, *(x for row in local.hessian for x in row)]):
                    stale, self.scales = self.scales, _scales(local)
                    if any(new < old / 16 for new, old in zip(self.scales, stale, strict=True)):
                        floors = [(old * 2.0**-16).mid() for old in stale]
                        self.scales = list(map(max, self.scales, floors))
                        continue
                    step, concave = _direction(local)
                    if all(
                        s.rad() < magnitude(s) / 1024 + scale * arb(2) ** -bits
                        for s, scale in zip(step, self.scales, strict=True)
                    ):
                        self.last = local
                        return local, step, concave
            self.extra = 2 * self.extra + 48
        raise NoMaximum(self.point, self.last)

    def shifted(self, step: Point, factor: Ball) -> list[Ball]:
        return [(x + factor * s.mid()).mid() for x, s in zip(self.point, step, strict=True)]

    def move(self, step: Point, bits: int) -> None:
        with precision(self.working(bits + 8)):
            self.point = self.shifted(step, arb(1))

    def climb(self, step: Point, height: Ball, bits: int) -> None:
        """Search along `step`: shorten it until it gains, lengthen it while it gains more."""
        with precision(self.working(bits + 8)):
            room = min(
                ((2 + 2 * abs(x)) / (magnitude(s) + 2.0**-1000)).mid()
                for x, s in zip(self.point, step, strict=True)
            )
            first = factor = min(room, arb(1))
            while not (best := self.value(self.shifted(step, factor))) > height:
                factor /= 4
                if factor < first * 2.0**-60:
                    self.extra = 2 * self.extra + 48
                    return
            for _ in range(_MAX_DOUBLINGS * (factor == first)):
                if not (further := self.value(self.shifted(step, 2 * factor))) > best:
                    break
                factor, best = 2 * factor, further
            self.point = self.shifted(step, factor)


def _direction(local: Expansion) -> tuple[list[Ball], bool]:
    """Return Newton's step, or where the function is not concave a damped one."""
    curvature = local.curvature
    if cholesky(curvature):
        return solve(curvature, local.gradient), True
    weights = [
        magnitude(row[i]) + magnitude(slope) / 1024 + 2.0**-1000
        for (i, row), slope in zip(enumerate(curvature), local.gradient, strict=True)
    ]
    damping = arb(2) ** -20
    while True:
        damped = [
            [x.mid() + (damping * weights[i] if i == j else 0) for j, x in enumerate(row)]
            for i, row in enumerate(curvature)
        ]
        if cholesky(damped):
            return solve(damped, local.gradient), False
        damping *= 4 if damping < 1e6 else damping
