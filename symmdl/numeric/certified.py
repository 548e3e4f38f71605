"""Rigorous balls for the estimates of a one-parameter family whose ψ has a closed form."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import flint
import sympy as sp

from symmdl.calculus.balls import Ball, arb, finite, magnitude, precision, widen
from symmdl.calculus.derivative import derivative
from symmdl.calculus.functions import ANALYTIC
from symmdl.calculus.program import Program
from symmdl.calculus.rational import tidy
from symmdl.core.errors import InputError, Undecided
from symmdl.core.formula import Expr
from symmdl.numeric import estimates
from symmdl.numeric.likelihood import Likelihood
from symmdl.numeric.posterior import posterior
from symmdl.numeric.tail_bounds import tail_bounds
from symmdl.symbolic.family import Family

acb: Any = flint.acb

_MAX_EVALUATIONS = 40_000


def is_certifiable(family: Family) -> bool:
    return family.dimension == 1 and not family.geometry.psi.has(sp.Integral, sp.Sum)


def certify(likelihood: Likelihood, estimator: str, size: int, bits: int) -> Ball:
    """Return a ball that provably holds η, or raise `Undecided`.

    For MDL the ball holds a local minimum. That it is the global one is not certified.
    """
    if not is_certifiable(likelihood.family):
        raise InputError("only a one-parameter family with ψ in closed form can be certified")
    if estimator == "laplace":
        found = _laplace(likelihood, size, bits)
    else:
        # Room for the cancellation beside a removable singularity.
        with precision(8 * bits + 4 * likelihood.cancellation + 400):
            found = (_mdl if estimator == "mdl" else _bias_corrected)(likelihood, size, bits)
    if not found.is_finite():
        raise Undecided("the enclosure is infinite")
    return found


def _root(
    likelihood: Likelihood, formula: Expr, target: Ball, near: Ball, bits: int
) -> tuple[Ball, Ball]:
    """Return two points of the chart between which formula - target provably changes sign."""
    function = likelihood.function([formula])
    for slack in (4, 12, 24):
        radius = (2 * near.rad() + arb(2) ** -(bits + 12)) * 2**slack
        ends = [(near.mid() + side * radius).mid() for side in (-1, 1)]
        left, right = (function([end])[0] - target for end in ends)
        if left * right < 0:
            return ends[0], ends[1]
    raise Undecided("no change of sign was found around the root")


def _hull(likelihood: Likelihood, formula: Expr, ends: Sequence[Ball]) -> Ball:
    """Return the range between two points of a formula that is monotone, as θ and η are."""
    left, right = (likelihood.function([formula])([end])[0] for end in ends)
    return left.union(right)


def _located(solution: estimates.Solution) -> Ball:
    if solution.point is None:
        raise Undecided(solution.note)
    return solution.point[0]


def _mdl(likelihood: Likelihood, size: int, bits: int) -> Ball:
    """The description length's slope in θ is N·(η - A/N - x̄), which must rise through zero."""
    geometry, (mean,) = likelihood.family.geometry, likelihood.mean.balls()
    slope = geometry.eta[0] - geometry.mean_shift[0] / size
    ends = _root(
        likelihood, slope, mean, _located(estimates.mdl(likelihood, size, bits + 16)), bits
    )
    rise, move = (
        [likelihood.function([f])([end])[0] for end in ends] for f in (slope, geometry.eta[0])
    )
    if not (rise[1] - rise[0]) * (move[1] - move[0]) > 0:
        raise Undecided("the stationary point is not a minimum")
    return move[0].union(move[1])


def _bias_corrected(likelihood: Likelihood, size: int, bits: int) -> Ball:
    geometry, (mean,) = likelihood.family.geometry, likelihood.mean.balls()
    tight = 2 * bits + 64
    fitted = _root(
        likelihood, geometry.eta[0], mean, _located(estimates.mle(likelihood, tight + 16)), tight
    )
    corrected = geometry.natural[0] + geometry.natural_shift[0] / size
    (target,) = likelihood.function([corrected])([fitted[0].union(fitted[1])])
    near = _located(estimates.bias_corrected(likelihood, size, bits + 16))
    return _hull(
        likelihood, geometry.eta[0], _root(likelihood, geometry.natural[0], target, near, bits)
    )


def _laplace(likelihood: Likelihood, size: int, bits: int) -> Ball:
    """Integrate the middle with FLINT's rigorous rule, and bound the two tails."""
    if (weighted := posterior(likelihood, size, [0])) is None:
        raise Undecided("the posterior is improper")
    with precision(bits + size.bit_length() + likelihood.cancellation + 48):
        centre, width, (mean,) = weighted.mode[0], weighted.spread[0][0], likelihood.mean.balls()
        allowed = width * arb(2) ** -bits
        (left, *lower), (right, *upper) = (
            _cut(likelihood, size, weighted.log_scale, centre, side * width, allowed)
            for side in (-1, 1)
        )
        integrand = _Integrand(likelihood, size, weighted.log_scale)
        path = _path(likelihood, centre, width, left, right)
        scales = (
            arb(1),
            magnitude(
                likelihood.function(likelihood.family.geometry.eta)([centre + width])[0] - mean
            ),
        )
        mass, moment = (
            widen(
                sum(
                    integrand.integral(k, a, b, allowed * scales[k] / len(path))
                    for a, b in pairwise(path)
                ),
                lower[k] + upper[k],
            )
            for k in (0, 1)
        )
        return mean + moment / mass


def _cut(
    likelihood: Likelihood, size: int, scale: Ball, centre: Ball, step: Ball, allowed: Ball
) -> tuple[Ball, Ball, Ball]:
    """Walk outwards until the tail's bounds are negligible. Return the point and the bounds."""
    family, kernel, (mean,) = likelihood.family, likelihood.kernel, likelihood.mean.balls()
    function = likelihood.function(
        [kernel.log_likelihood, family.geometry.eta[0], family.parameters[0]]
    )
    (inner,), best = function([centre])[2:], None
    for k in range(3, 60):
        u = (centre + step * 1.3**k).mid()
        with precision(4 * flint.ctx.prec):
            log_likelihood, eta, parameter = function([u])
        weight = (size * log_likelihood - scale).exp()
        if not finite([weight, eta]):
            break
        if weight < allowed * 2.0**20 or k == 59:
            bounds = tail_bounds(family, mean, size, parameter, parameter > inner, weight, eta)
            best = (u, *bounds) if finite(bounds) else best
            if (
                best and bounds[0] < allowed and bounds[1] < allowed * (1 + magnitude(mean))
            ) or weight < allowed * 2.0**-400:
                break
    if best is None:
        raise Undecided("no rigorous bound was found for a tail of the posterior")
    return best


def _path(likelihood: Likelihood, centre: Ball, width: Ball, left: Ball, right: Ball) -> list[Any]:
    """Return the corners of the path of integration, which go round a removable singularity at 0.

    If θ is the chart's coordinate up to scale and Θ is the whole line, e^ψ is entire. A finite
    result shows that ln e^ψ and ln g are single-valued round the detour, so that neither has a
    zero inside it, and Cauchy's theorem applies.
    """
    marks = (centre + side * width * 4**k for side in (-1, 1) for k in range(1, 30))
    corners = sorted([left, right, centre, *(m.mid() for m in marks if left < m < right)])
    family = likelihood.family
    entire = family.region[0].unbounded and tidy(family.geometry.jacobian_determinant).is_number
    if (
        not entire
        or not left < -1 < 1 < right
        or finite(likelihood.function([family.geometry.determinant])([arb(0)]))
    ):
        return [acb(corner) for corner in corners]
    detour = [acb(-1), acb(-1, 1), acb(1, 1), acb(1)]
    return [*(acb(c) for c in corners if c < -1), *detour, *(acb(c) for c in corners if c > 1)]


class _Integrand:
    """The posterior's weight and moment at complex points; NaN where they may not be analytic."""

    def __init__(self, likelihood: Likelihood, size: int, scale: Ball) -> None:
        kernel, geometry, (name,) = (
            likelihood.kernel,
            likelihood.family.geometry,
            likelihood.family.parameters,
        )
        chart, (mean,) = kernel.chart, likelihood.mean.exact
        outputs = [
            geometry.natural[0] * mean - geometry.psi,
            geometry.volume_squared,
            geometry.eta[0] - mean,
        ]
        reverse = chart.region[0].low == -sp.oo and not chart.region[0].unbounded
        slopes = [
            chart.pull(tidy(derivative(f, name))) * chart.jacobian * (-1 if reverse else 1)
            for f in outputs
        ]
        values = [*map(chart.pull, outputs), chart.jacobian]
        self.values, self.slopes = (
            Program(p, chart.coordinates, chart.definitions, ANALYTIC) for p in (values, slopes)
        )
        self.size, self.scale = size, scale

    def __call__(self, u: Any, moment: int) -> Any:
        *values, stretch = map(acb, self.values([u]))
        if u.rad() > 2.0**-40 / self.size and finite(values):
            # The mean-value form errs by the square of the radius, the plain one by the radius.
            pairs = zip(self.values([u.mid()]), self.slopes([u]), strict=False)
            centred = [acb(middle + slope * (u - u.mid())) for middle, slope in pairs]
            values = [c if c.rad() < v.rad() else v for c, v in zip(centred, values, strict=True)]
        log_likelihood, volume, gap = values
        weight = (self.size * log_likelihood - self.scale).exp() * ANALYTIC[sp.sqrt](volume)
        return weight * stretch * (gap if moment else 1)

    def integral(self, moment: int, start: Any, end: Any, allowed: Ball) -> Ball:
        return acb.integral(
            lambda u, _: self(u, moment),
            start,
            end,
            abs_tol=allowed.mid(),
            rel_tol=arb(0),
            eval_limit=_MAX_EVALUATIONS,
        ).real
