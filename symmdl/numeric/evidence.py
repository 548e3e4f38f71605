"""The Jeffreys code: the evidence Z(N, x̄) = ∫exp(N(θ·x̄ - ψ))·√det g dθ, and its normaliser."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import sympy as sp

from symmdl.calculus.balls import NAN, Ball, arb, dot, precision, solve
from symmdl.calculus.cubature import expectations
from symmdl.calculus.program import GUARD_BITS, Program, evaluate
from symmdl.calculus.region import total
from symmdl.core.errors import Undecided
from symmdl.core.worker import within
from symmdl.numeric.likelihood import Likelihood
from symmdl.numeric.posterior import posterior
from symmdl.numeric.tails import Tail
from symmdl.symbolic import bayes
from symmdl.symbolic.derivation import STEP_SECONDS
from symmdl.symbolic.family import Family


def log_evidence(likelihood: Likelihood, size: int, bits: int) -> Ball:
    """Return ln Z by quadrature, or +∞ if the posterior is improper."""
    tail = likelihood.tails().integrability(size)
    if tail == Tail.UNKNOWN:
        raise Undecided("the posterior's tails cannot be evaluated; give ψ in closed form")
    if tail == Tail.DIVERGES or (weighted := posterior(likelihood, size, [0])) is None:
        return arb.pos_inf()
    count = len(weighted.mode)
    square = [[*row, *[arb(0)] * (count - len(row))] for row in weighted.spread]

    def beside_gaussian(stage: Any, outer: tuple[Ball, ...]) -> Callable[[Ball], Any]:
        """Pair the weight with a Gaussian of known mass; their ratio gives the weight's mass."""

        def at(u: Ball) -> Any:
            if len(outer) + 1 < count:
                return beside_gaussian(stage(u), (*outer, u))
            z = solve(square, [x - m for x, m in zip((*outer, u), weighted.mode, strict=True)])
            return [stage(u)[0], (-dot(z, z) / 2).exp()]

        return at

    with precision(bits + size.bit_length() + likelihood.cancellation + 48):
        paired = replace(weighted, curried=lambda: beside_gaussian(weighted.curried(), ()))
        (ratio,) = expectations(paired, [arb(0)], bits)
        mass = (2 * arb.pi()).sqrt() ** count * math.prod(row[-1] for row in weighted.spread)
        return weighted.log_scale + (mass / ratio).log()


@cache
def closed_log_evidence(family: Family) -> Callable[[Sequence[Ball], int], Ball] | None:
    """Return (x̄, N) ↦ ln Z from the exact integral, with +∞ where that does not converge."""
    try:
        found = within(STEP_SECONDS, partial(bayes.evidence, family))
    except Undecided:
        return None
    if found is None:
        return None
    logs = (power * sp.log(base, evaluate=False) for base, power in found.value.powers.items())
    program = Program(
        [sp.Add(found.value.exponent, *logs), *found.conditions], [family.size, *family.xbar]
    )

    def at(mean: Sequence[Ball], size: int) -> Ball:
        value, *conditions = program([arb(size), *mean])
        return value if all(c > 0 for c in conditions) else arb.pos_inf()

    return at


@cache
def log_jeffreys_integral(family: Family, bits: int) -> Ball:
    """Return ln ∫√det g dθ: +∞ if the prior is improper, and NaN if that cannot be decided."""
    try:
        if (exact := within(STEP_SECONDS, partial(bayes.jeffreys_integral, family))) is not None:
            return arb.pos_inf() if exact == sp.oo else evaluate([sp.log(exact)], bits + 32)[0]
        tail = Likelihood(family, family.typical_mean).tails().integrability(0)
        if tail != Tail.CONVERGES or family.dimension > 2:
            return arb.pos_inf() if tail == Tail.DIVERGES else NAN
        mass = total(sp.sqrt(family.geometry.volume_squared), family.region)
        return evaluate([sp.log(mass)], bits + 2 * GUARD_BITS)[0]
    except Undecided:
        return NAN
