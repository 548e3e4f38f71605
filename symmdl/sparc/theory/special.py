"""Special functions for short arrays. Importing SciPy's takes longer than most commands."""

import math
from functools import cache

import numpy as np

# Below this Φ nearly underflows, and four terms of its asymptotic series give 13 digits of ln Φ.
_FAR = -37.0


@cache
def gauss_legendre() -> tuple[np.ndarray, np.ndarray]:
    """Return nodes and weights on (−1, 1), enough for the sharpest integrand of the theory."""
    return np.polynomial.legendre.leggauss(160)


@np.vectorize
def log_choose(total: float, chosen: float) -> float:
    """Return ln of the binomial coefficient."""
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)


@np.vectorize
def log_normal_cdf(x: float) -> float:
    """Return ln Φ(x), with a small relative error in both tails."""
    if x < _FAR:
        y = 1 / (x * x)
        series = 1 - y * (1 - 3 * y * (1 - 5 * y))
        return math.log(series / (-x * math.sqrt(2 * math.pi))) - x * x / 2
    tail = math.erfc(abs(x) / math.sqrt(2)) / 2
    return math.log(tail) if x < 0 else math.log1p(-tail)
