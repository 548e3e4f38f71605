"""The four estimates, each computed from its definition."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cached_property

import sympy as sp

from symmdl.calculus.balls import (
    Ball,
    Point,
    VectorFunction,
    arb,
    arb_mat,
    cholesky,
    dot,
    finite,
    inverse,
    log2,
    magnitude,
    precision,
    propagated,
    sharpened,
    solve,
    widen,
)
from symmdl.calculus.cubature import Weighted, expectations
from symmdl.calculus.newton import Expansion, Maximum, NoMaximum, Objective, expand, maximise
from symmdl.core.errors import InputError, Undecided
from symmdl.core.formula import Expr
from symmdl.numeric.kernel import kernel_of
from symmdl.numeric.mean import Mean
from symmdl.numeric.tails import Tail, Tails
from symmdl.symbolic.family import Family
from symmdl.symbolic.reparametrisation import Coordinate

# A chart coordinate this large is within e⁻³⁰ of the edge, or 10¹³ times a parameter's scale.
_EDGE = 30


class Status(StrEnum):
    OK = auto()
    LOCAL = auto()  # a local minimum; the description length is lower elsewhere
    DIVERGES = auto()  # a component of the posterior mean is not finite
    UNDEFINED = auto()  # the definition gives no member of the family
    UNDECIDED = auto()  # the note gives the reason


@dataclass(frozen=True)
class Solution:
    """An estimate as balls. `point` is its place on the chart, where that came with it."""

    status: Status
    eta: Sequence[Ball | None] = ()
    point: Point | None = None
    note: str = ""
    tails: Sequence[Tail] = ()


class Likelihood:
    """A family and a sample mean. What does not depend on N is computed once."""

    def __init__(self, family: Family, mean: Sequence[Expr]) -> None:
        self.family, self.kernel, self.mean = family, kernel_of(family), Mean(mean)
        self._tails: dict[tuple[Expr, ...], Tails] = {}
        self._best: tuple[int, Maximum] | None = None

    def function(self, outputs: Sequence[Expr]) -> VectorFunction:
        """Return formulas in the parameters as a function of a point of the chart."""
        program = self.kernel.program(outputs)
        return lambda point: program([*self.mean.balls(), *point])

    def values(self, outputs: Sequence[Expr], point: Point, bits: int) -> list[Ball]:
        extra = max(0, *(int(log2(1 + magnitude(x))) for x in point))
        with precision(bits + extra + 48):
            return propagated(self.function(outputs), point, bits + 16)

    def tails(self, extras: Sequence[Expr]) -> Tails:
        key = tuple(extras)
        if key not in self._tails:
            self._tails[key] = Tails(self.kernel, self.mean, self.centre, extras)
        return self._tails[key]

    def _score(self, bonus: Expr, size: int) -> Objective:
        program = self.kernel.score(bonus)
        return lambda point: program([*self.mean.balls(), arb(size), *point])[0]

    @cached_property
    def _rough(self) -> Maximum | NoMaximum:
        try:
            return maximise(self._score(sp.S.Zero, 1), [arb(0.0625)] * self.family.dimension, 24)
        except NoMaximum as failure:
            self._refuse_if_impossible(failure.point)
            return failure

    @property
    def centre(self) -> list[Ball]:
        """Where searches start: the MLE if there is one."""
        if isinstance(self._rough, Maximum):
            return self._rough.centre
        return [arb(0.0625)] * self.family.dimension

    def _refuse_if_impossible(self, point: Point) -> None:
        """The likelihood grows in proportion to θ only if x̄ is outside the hull of F(x)."""
        geometry = self.family.geometry
        with precision(256):
            try:
                values = sharpened(self.function([*geometry.natural, *geometry.eta]), point, 200)
            except Undecided:
                return
            theta, eta = values[: len(point)], values[len(point) :]
            if dot(theta, [x - e for x, e in zip(self.mean.balls(), eta, strict=True)]) > 1e6:
                mean = ", ".join(map(str, self.mean.exact))
                raise InputError(f"no data have the mean {mean}: it is outside the mean domain")

    def maximum(self, bits: int) -> Maximum | NoMaximum:
        if isinstance(self._rough, NoMaximum):
            return self._rough
        if self._best is None or self._best[0] < bits:
            start = self._best[1].centre if self._best else self.centre
            self._best = bits, maximise(self._score(sp.S.Zero, 1), start, bits)
        return self._best[1]

    def mle(self, bits: int) -> Solution:
        found = self.maximum(bits)
        if isinstance(found, NoMaximum):
            return _no_optimum(
                found,
                "x̄ is not inside the mean domain, so the likelihood has no maximum in the family",
            )
        with precision(bits + 32):
            return Solution(Status.OK, self.mean.balls(), found.point)

    def mdl(self, size: int, bits: int, coordinate: Coordinate | None = None) -> Solution:
        """Minimise -ln p(x^N) + ½ ln det(information in the coordinate), by default η."""
        penalty = self.kernel.penalty(coordinate or self.family.geometry.eta)
        score = self._score(-penalty, size)
        try:
            found = maximise(score, self.centre, bits)
        except NoMaximum as failure:
            return _no_optimum(failure, "the description length has no minimum")
        status, note = Status.OK, ""
        while rival := self._rival(penalty, size, found.expansion.value):
            try:
                better = maximise(score, rival, bits) if max(map(magnitude, rival)) < 1e30 else None
            except NoMaximum:
                better = None
            if better is None or not better.expansion.value > found.expansion.value:
                status = Status.LOCAL
                note = f"the description length is lower at {self.described(rival)}"
                break
            found = better
        return Solution(
            status, self.values(self.family.geometry.eta, found.point, bits), found.point, note
        )

    def _rival(self, penalty: Expr, size: int, best: Ball) -> Point | None:
        """Return the probe with the shortest description, if that is shorter than `best` gives."""
        shared = (*self.family.geometry.eta, self.kernel.penalty(self.family.geometry.eta))
        tails = self.tails(shared if penalty == shared[-1] else [penalty])
        with precision(384):
            scored = [(p.log_likelihood - p.extras[-1] / size, p.point) for p in tails.probes()]
            better = [pair for pair in scored if pair[0] > best]
        return max(better, key=lambda pair: pair[0].mid())[1] if better else None

    def described(self, point: Point) -> str:
        """Return a point of the chart in words; its parameters may be too extreme to print."""
        parts = []
        for r, u in zip(self.kernel.chart.region, point, strict=True):
            if magnitude(u) > 1e6:
                rising = (u > 0) == (r.low.is_finite is not False or r.unbounded)
                parts.append(f"{r.symbol} → {r.high if rising else r.low}".replace("oo", "∞"))
            else:
                with precision(64):
                    (value,) = self.function([r.symbol])(point)
                parts.append(f"{r.symbol} = {value.str(3, radius=False)}")
        return ", ".join(parts)

    def posterior_tails(self, size: int) -> list[Tail]:
        """Return the integrability of the posterior, then of each component of η under it."""
        eta = self.family.geometry.eta
        tails = self.tails([*eta, self.kernel.penalty(eta)])
        return [tails.integrability(size, extra) for extra in (None, *range(len(eta)))]

    def laplace(self, size: int, bits: int, deadline: float = math.inf) -> Solution:
        """Integrate η against the Jeffreys posterior."""
        improper = Solution(Status.UNDEFINED, note="the Jeffreys posterior is improper")
        whole, *parts = self.posterior_tails(size)
        if whole == Tail.DIVERGES:
            return improper
        try:
            weighted = self.posterior(size, deadline)
        except NoMaximum as failure:
            if self._mass_is_unbounded(failure, size):
                return improper
            raise
        wanted = [i for i, part in enumerate(parts) if part == whole == Tail.CONVERGES]
        eta: list[Ball | None] = [None] * len(parts)
        if wanted:
            with precision(bits + size.bit_length() + self.cancellation + 48):
                offsets = [self.mean.balls()[i] for i in wanted]
                means = expectations(weighted([i + 1 for i in wanted]), offsets, bits)
            for index, mean in zip(wanted, means, strict=True):
                eta[index] = mean
        if Tail.DIVERGES in parts:
            status, note = Status.DIVERGES, "η is not integrable under the posterior"
        elif len(wanted) < len(parts):
            status, note = (
                Status.UNDECIDED,
                "the posterior's tails cannot be evaluated far enough; give ψ in closed form",
            )
        else:
            status, note = Status.OK, ""
        return Solution(status, eta, None, note, parts)

    @cached_property
    def cancellation(self) -> int:
        """The bits lost in θ·x̄ - ψ."""
        with precision(128):
            (psi,) = sharpened(self.function([self.family.geometry.psi]), self.centre, 10)
            return int(log2(1 + magnitude(psi))) if psi.is_finite() else 0

    def posterior(self, size: int, deadline: float = math.inf) -> Callable[[list[int]], Weighted]:
        """Return the posterior, ready for quadrature once the wanted components are named."""
        mode = maximise(
            self._score(self.kernel.log_prior, size), self.centre, 24 + size.bit_length() // 2
        )
        with precision(2 * size.bit_length() + 2 * self.cancellation + 128):
            curvature = [[size * x.mid() for x in row] for row in mode.expansion.curvature]
            spread = cholesky(inverse(curvature))
            shift = (size * mode.expansion.value).mid()
        if spread is None:
            raise Undecided("the posterior is too flat at its mode")

        def curried() -> object:
            return self.kernel.posterior([*self.mean.balls(), arb(size), shift])

        return lambda wanted: Weighted(curried, wanted, mode.centre, spread, deadline)

    def _mass_is_unbounded(self, failure: NoMaximum, size: int) -> bool:
        """Whether a box around the last point of an endless ascent outweighs the centre vastly."""
        if failure.expansion is None:
            return False
        with precision(2048):
            curvature = arb_mat(
                [[size * x.mid() for x in row] for row in failure.expansion.curvature]
            )
            identity = curvature**0
            log_mass = size * failure.expansion.value - abs((curvature + identity).det()).log() / 2
            return log_mass > size * self._score(self.kernel.log_prior, size)(self.centre) + 60

    def bias_corrected(
        self, size: int, bits: int, coordinate: Coordinate | None = None
    ) -> Solution:
        """Apply equation (4), û - (∂²u/∂η_k∂η_l)·g_kl/(2N), in a coordinate u: by default θ."""
        coordinate = coordinate or self.family.geometry.natural
        found = self.maximum(bits + 48)
        if isinstance(found, NoMaximum):
            return _no_optimum(found, "there is no MLE to correct")
        (rough, _), (target, slopes) = (
            self._corrected(coordinate, found, size, bits + extra) for extra in (8, 40)
        )
        function = self.function(coordinate)

        def closeness(point: Point) -> Ball:
            gaps = solve(
                slopes, [u - t.mid() for u, t in zip(function(point), target, strict=True)]
            )
            return -dot(gaps, gaps)

        try:
            root = maximise(closeness, found.centre, bits)
        except NoMaximum as failure:
            return _no_optimum(failure, "the corrected value is outside the family")
        if not root.expansion.value > -(arb(2) ** -bits):
            raise Undecided("the corrected coordinate could not be inverted")
        with precision(2 * bits + 128):
            errors = [widen(new, new - old) for new, old in zip(target, rough, strict=True)]
            point = self._widened(root, function, errors, bits)
        return Solution(Status.OK, self.values(self.family.geometry.eta, point, bits), point)

    def _corrected(
        self, coordinate: Coordinate, mle: Maximum, size: int, bits: int
    ) -> tuple[list[Ball], list[list[Ball]]]:
        """Return the corrected coordinate, and its slopes per unit of the likelihood's width."""
        geometry, count = self.family.geometry, self.family.dimension
        function = self.function([*coordinate, *geometry.eta, *geometry.natural])
        with precision(2 * bits + 2 * self.cancellation + 64):
            parts = _expanded(function, mle, bits)
            us, etas, thetas = (parts[k * count : (k + 1) * count] for k in range(3))
            eta_slopes = arb_mat([eta.gradient for eta in etas])
            information = arb_mat([theta.gradient for theta in thetas]).transpose() * eta_slopes
            covariance = [x for row in inverse(information.tolist()) for x in row]

            def traced(part: Expansion) -> Ball:
                return dot((x for row in part.hessian for x in row), covariance)

            target, bends = [], [traced(eta) for eta in etas]
            for u in us:
                in_eta = solve(eta_slopes.transpose().tolist(), u.gradient)
                target.append(u.value - (traced(u) - dot(in_eta, bends)) / (2 * size))
            slopes = [
                [(x * s).mid() for x, s in zip(u.gradient, mle.scales, strict=True)] for u in us
            ]
        return target, slopes

    def locate(self, eta: Sequence[Ball], bits: int) -> Point:
        """Return the point of the chart whose mean is `eta`."""
        program = self.kernel.score(sp.S.Zero)
        exact = [value.mid() for value in eta]
        found = maximise(lambda point: program([*exact, arb(1), *point])[0], self.centre, bits)
        with precision(2 * bits + 2 * self.cancellation + 128):
            return self._widened(found, self.function(self.family.geometry.eta), eta, bits)

    def _widened(
        self, root: Maximum, function: VectorFunction, target: Sequence[Ball], bits: int
    ) -> Point:
        """Add to a solution of function = target the error that the target's radii cause."""
        with precision(128 + 2 * self.cancellation):
            slopes = inverse([part.gradient for part in _expanded(function, root, 32)])
        radii = [value.rad() for value in target]
        return [
            widen(x, 2 * dot(map(abs, row), radii))
            for x, row in zip(root.point, slopes, strict=True)
        ]


def _expanded(function: VectorFunction, at: Maximum, bits: int) -> list[Expansion]:
    steps = [(scale * arb(2) ** -(bits // 2 + 4)).mid() for scale in at.scales]
    parts = expand(lambda point: sharpened(function, point, 2 * bits + 16), at.centre, steps)
    if not finite(x for part in parts for x in part.gradient):
        raise Undecided("a derivative could not be evaluated")
    return parts


def _no_optimum(failure: NoMaximum, note: str) -> Solution:
    """An ascent that ran to the edge shows that there is no optimum. Any other shows nothing."""
    if any(magnitude(x) > _EDGE for x in failure.point):
        return Solution(Status.UNDEFINED, note=note)
    raise failure
