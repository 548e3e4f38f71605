"""The Jeffreys posterior: whether it exists, and its form for quadrature."""

import math
from collections.abc import Sequence

from symmdl.calculus.balls import arb, arb_mat, cholesky, inverse, precision
from symmdl.calculus.cubature import Weighted
from symmdl.calculus.newton import NoMaximum
from symmdl.core.errors import Undecided
from symmdl.numeric.likelihood import Likelihood
from symmdl.numeric.tails import Tail


def posterior_tails(likelihood: Likelihood, size: int) -> list[Tail]:
    """Return the integrability of the posterior, then of each component of η under it."""
    extras = (None, *range(likelihood.family.dimension))
    return [likelihood.tails().integrability(size, extra) for extra in extras]


def posterior(
    likelihood: Likelihood, size: int, components: Sequence[int], deadline: float = math.inf
) -> Weighted | None:
    """Return the posterior with the chosen components of η - x̄, or None if it is improper."""
    kernel = likelihood.kernel
    score = likelihood.score(kernel.log_prior, size)
    try:
        mode = likelihood.climb(score, likelihood.centre, 24 + size.bit_length() // 2, size)
    except NoMaximum as failure:
        if failure.escaped and _mass_is_unbounded(likelihood, failure, size):
            return None
        raise
    with precision(2 * size.bit_length() + 2 * likelihood.cancellation + 128):
        curvature = [[size * x.mid() for x in row] for row in mode.expansion.curvature]
        spread = cholesky(inverse(curvature))
        shift = (size * mode.expansion.value).mid()
    if spread is None:
        raise Undecided("the posterior is too flat at its mode")
    return Weighted(
        lambda: kernel.posterior([*likelihood.mean.balls(), arb(size), shift]),
        [index + 1 for index in components],
        mode.centre,
        spread,
        shift,
        deadline,
        kernel.costly,
    )


def _mass_is_unbounded(likelihood: Likelihood, failure: NoMaximum, size: int) -> bool:
    """Whether a box near the end of an endless ascent outweighs the centre vastly."""
    if (last := failure.expansion) is None:
        return False
    with precision(2048):
        curvature = arb_mat([[size * x.mid() for x in row] for row in last.curvature])
        log_mass = size * last.value - abs((curvature + curvature**0).det()).log() / 2
        central = likelihood.score(likelihood.kernel.log_prior, size)(likelihood.centre)
        return log_mass > size * central + 30
