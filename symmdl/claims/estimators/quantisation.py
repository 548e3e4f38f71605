"""Section 4: the real two-part code."""

import math
from functools import cache

import numpy as np
import sympy as sp

from symmdl.calculus.balls import arb, precision
from symmdl.claims.estimators.examples import required
from symmdl.claims.figures import Curve, Figure, Panel
from symmdl.claims.model import Finding, finding
from symmdl.claims.study import from_catalogue
from symmdl.numeric.evidence import closed_log_evidence, log_jeffreys_integral
from symmdl.numeric.two_part import Array, TwoPartCode, region_volume, tabulated, two_part_code

SIZES = {"bernoulli": 100_000, "categorical3": 3000}
_STRETCHES = (0.7, 0.85, 1.0, 1.18, 1.4)
_POINTS = 1500


@cache
def _code(name: str, stretch: float = 1.0) -> TwoPartCode:
    return two_part_code(from_catalogue(name), SIZES[name], stretch)


@cache
def _fitted(name: str) -> tuple[Array, Array]:
    """Return MLEs spread evenly over the middle of the simplex, and the x̄ of each."""
    family = from_catalogue(name)
    size = family.dimension
    # Multiples of the powers of the golden or the plastic ratio fill a box evenly.
    steps = {1: 1.618033988749895, 2: 1.324717957244746}[size] ** -np.arange(1.0, size + 1)
    spread: Array = 0.1 + 0.8 * (np.outer(np.arange(1.0, 3 * _POINTS), steps) % 1).astype(float)
    parameters = spread[spread.sum(axis=1) < 0.9][:_POINTS]
    return parameters, tabulated(family.geometry.eta, family.parameters)(parameters)


def kraft(name: str) -> Finding:
    code = _code(name)
    return finding(
        abs(code.kraft_sum - 1) < 1e-12,
        f"over {len(code.psi)} cells at N = {code.size} it is 1 {code.kraft_sum - 1:+.0e}",
    )


def best_side(name: str) -> Finding:
    means = _fitted(name)[1]
    lengths = np.array([_code(name, stretch).encode(means)[1].mean() for stretch in _STRETCHES])
    excess, best = lengths - lengths[_STRETCHES.index(1.0)], _STRETCHES[lengths.argmin()]
    theory = [means.shape[1] * ((k * k - 1) / 2 - math.log(k)) for k in _STRETCHES]
    panel = Panel(
        name,
        "side / √(12/Nλ)",
        "extra nats",
        [
            Curve("the real code", _STRETCHES, list(excess)),
            Curve("equation (3)", _STRETCHES, theory, guide=True),
        ],
    )
    evidence = ", ".join(
        f"{e:+.3f} at {k}" for k, e in zip(_STRETCHES, excess, strict=True) if k != 1
    )
    found = finding(
        best == 1, f"other multiples of the side change the mean length by {evidence} (nats)"
    )
    return Finding(
        found.verdict,
        found.evidence,
        figures=[
            Figure(
                "cell-side",
                "The two-part code's mean length against the side of its cells.",
                [panel],
            )
        ],
    )


def jeffreys_points(name: str) -> Finding:
    """Compare each parameter's marginal with the Jeffreys one, which is a beta law on a simplex."""
    code = _code(name)
    count, size = code.points.shape
    gap = 0.0
    with precision(53):
        for column in np.sort(code.points, axis=0).T:
            places = np.arange(count // 40, count, count // 20)
            expected = [
                float(arb(column[i]).beta_lower(0.5, size / 2, regularized=1)) for i in places
            ]
            gap = max(gap, *np.abs((places + 0.5) / count - expected))
    predicted = float(log_jeffreys_integral(from_catalogue(name), 53).exp()) * (code.size / 12) ** (
        size / 2
    )
    allowed = 2 / count ** (1 / size)
    holds = gap < allowed and abs(count / predicted - 1) < allowed
    return finding(
        bool(holds),
        f"{count} points against {predicted:.0f} predicted; their marginal distribution "
        f"functions are within {gap:.4f} of Jeffreys's, where one row of cells allows "
        f"{allowed / 2:.4f} and two are tolerated",
    )


def loss(name: str) -> Finding:
    """Naming a cell by its volume is a uniform prior, whose ratio to Jeffreys's also counts."""
    family, code, (parameters, means) = from_catalogue(name), _code(name), _fitted(name)
    evidence, constant = required(closed_log_evidence(family)), log_jeffreys_integral(family, 53)
    with precision(96):
        bayes = np.array(
            [float(constant - evidence([arb(x) for x in row], code.size)) for row in means.tolist()]
        )
    volume = region_volume(family)
    prior = tabulated([sp.log(family.geometry.volume_squared) / 2], family.parameters)(parameters)[
        :, 0
    ]
    losses = code.encode(means)[1] - bayes
    rounding = (losses - prior - math.log(volume) + float(constant)).mean() / family.dimension
    # A square lattice loses ½·ln(πe/6) a parameter, and the hexagonal one 0.019 less.
    square = math.log(math.pi * math.e / 6) / 2
    holds = square - 0.019 * (family.dimension - 1) - 0.01 < rounding < square + 0.01
    return finding(
        bool(holds),
        f"at N = {code.size} it loses {losses.mean():.3f} nats on average; beyond the priors' "
        f"difference that is {rounding:.3f} a parameter, against {square:.3f} for square cells",
    )
