"""Measure how fast a remainder falls, and compare that with a claimed bound."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from symmdl.calculus.balls import Ball, magnitude, precision

# Growth is measured as the power of ln N by which remainder/bound rises between two sizes.
# An order that is wrong by 0.1 grows like the power 0.1·ln N; a missing √ln N like the power ½.
_FLAT, _FADING, _GROWING, _STEEP = 0.01, 0.25, 0.3, 2.0
# The envelope of an oscillation is known only roughly.
_RAGGED = 0.15
# A ratio that rises must approach its limit at least as fast as 1/(ln N)^0.4 does.
_SLOWEST = 0.4


@dataclass(frozen=True)
class Measurement:
    """`holds` is None where the sizes or the precision cannot tell."""

    holds: bool | None
    order: float | None
    """The slope of -ln|remainder| against ln N at the largest sizes; None for a zero remainder."""
    drift: float
    """How far that slope is from the one before it."""
    sizes: tuple[int, ...]
    log10_remainders: tuple[float | None, ...]

    def __str__(self) -> str:
        span = f"N = {power_of_ten(self.sizes[0])} to {power_of_ten(self.sizes[-1])}"
        if self.order is not None and abs(self.order) > 20 and self.drift > abs(self.order) / 4:
            change = "falls" if self.order > 0 else "grows"
            return f"the remainder {change} faster than any power over {span}"
        if self.order is not None:
            order = round(self.order, 3) + 0.0
            return f"measured order {order:.3f} ± {max(self.drift, 0.001):.3f} over {span}"
        if self.holds:
            return f"the remainder is zero within the error of its computation over {span}"
        return f"the remainder is not known precisely enough over {span}"


def power_of_ten(size: int) -> str:
    digits = str(size)
    return f"1e{len(digits) - 1}" if size > 1000 and digits.rstrip("0") == "1" else digits


def measure(
    sizes: Sequence[int], remainders: Sequence[Ball], bounds: Sequence[Ball], rough: bool = False
) -> Measurement:
    """Judge remainder = O(bound) from three or more increasing sizes above 1.

    With `rough`, the remainders are the peaks of an oscillation.
    """
    with precision(64):
        logs = [_log(r) if _is_known(r) else None for r in remainders]
        ratios = [_log(r / b) for r, b in zip(remainders[-3:], bounds[-3:], strict=True)]
        negligible = remainders[-1].abs_upper() < abs(bounds[-1]) / 1024
    shown = tuple(None if value is None else value / math.log(10) for value in logs)
    last = [value for value in logs[-3:] if value is not None]
    if len(last) < 3:
        return Measurement(True if negligible else None, None, 0.0, tuple(sizes), shown)
    steps = list(pairwise(math.log(size) for size in sizes[-3:]))
    orders = [(x - y) / (b - a) for (x, y), (a, b) in zip(pairwise(last), steps, strict=True)]
    early, late = (
        (y - x) / math.log(b / a) for (x, y), (a, b) in zip(pairwise(ratios), steps, strict=True)
    )
    fade = min(0.85, (steps[0][0] / steps[1][1]) ** (_SLOWEST / 2))
    if (late > _STEEP and early > -_STEEP) or (late > _GROWING and late > 0.9 * early):
        holds = False
    elif (
        (late < _FADING and late < fade * early)
        or late < _FLAT / 2
        or (late < _FLAT and late < 2 * abs(early))
        or (rough and max(early, late) < _RAGGED)
    ):
        holds = True
    else:
        holds = None
    # A true bound's ratio settles. One that begins to move hides a small term of lower order.
    noise = 100 * max(float(r.rad() / abs(r.mid())) for r in remainders[-3:]) + 1e-9
    if holds and not rough and abs(late) < _FLAT and abs(late) > 4 * abs(early) + noise:
        holds = None
    return Measurement(holds, orders[1], abs(orders[1] - orders[0]), tuple(sizes), shown)


def _is_known(value: Ball) -> bool:
    return value.rel_accuracy_bits() >= 10 and not value.contains(0)


def _log(value: Ball) -> float:
    """Return ln|value|, itself compressed if a float cannot hold it."""
    logarithm = magnitude(value).log()
    if abs(logarithm) > 1e290:
        return math.copysign(1e290, float(logarithm)) * float(abs(logarithm).log().log())
    return float(logarithm)


def worst(measurements: Sequence[Measurement]) -> Measurement:
    """Return the component that does least for the claim."""
    rank = {False: 0, None: 1, True: 2}
    return min(
        measurements,
        key=lambda m: (rank[m.holds], math.inf if m.order is None else round(m.order, 2)),
    )
