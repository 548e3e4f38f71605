"""One section seen in Gaussian noise: ν is the nonzero over the noise's standard deviation."""

import math
from functools import lru_cache

import numpy as np
from numpy.polynomial import Chebyshev, chebyshev

_TAIL = 9.0
_PANEL_WIDTH = 2.0
_PANEL_DEGREE = 16


def certain_from(size: int) -> float:
    """Return a ν beyond which the mean square error is below 1e-18, and is taken as 0."""
    return 2 * math.sqrt(math.log(size) + 40)


def mmse(size: int, nu: float) -> float:
    r"""Return one minus the true column's expected posterior weight.

    That weight is the chance of winning after Gumbel noise is added to every logit, so

    $$ m(ν) = \int F'(x − ν^2)(1 − F(x)^{M−1})\,dx, \quad F(x) = E \exp(−e^{νU − x}). $$

    Both integrals are trapezoid sums on one grid, which makes the inner one a convolution.

    >>> round(mmse(512, 4.0), 12)
    0.25687837681
    """
    if nu >= certain_from(size):
        return 0.0
    if nu < 1e-4:
        return (1 - 1 / size) * (1 - nu * nu / size)
    step = min(0.3, 0.6 * nu)
    reach = nu * (_TAIL + max(nu / 2, math.sqrt(2 * math.log(size))))
    taps = math.ceil(reach / step)
    normal = np.exp(-0.5 * (np.arange(-taps, taps + 1) * step / nu) ** 2)
    normal /= normal.sum()
    low, high = nu * nu / 2 - _TAIL * nu - 5, nu * nu / 2 + _TAIL * nu + math.log(size) + 40
    x = low + step * np.arange(-taps, math.ceil((high - low) / step) + taps)
    beyond = np.convolve(-np.expm1(-np.exp(np.minimum(-x, 50))), normal, "valid")
    shifted = np.minimum(nu * nu - x, 6)
    density = np.convolve(np.exp(shifted - np.exp(shifted)), normal, "valid")
    beaten = -np.expm1((size - 1) * np.log1p(-np.minimum(beyond, 1 - 1e-16)))
    return float(step * density @ beaten)


def mmse_curve(size: int, nu: np.ndarray) -> np.ndarray:
    """Return `mmse` at many points, from cached interpolants of its logarithm."""
    if np.ptp(nu) == 0:
        return np.full(nu.shape, mmse(size, float(nu.flat[0])))
    end = certain_from(size)
    place = np.minimum(nu, end) / end * (count := math.ceil(end / _PANEL_WIDTH))
    panel = np.minimum(place.astype(int), count - 1)
    first = panel.min()
    table = np.array([_panel(size, k, count) for k in range(first, panel.max() + 1)])
    logs = chebyshev.chebval(2 * (place - panel) - 1, table[panel - first].T, tensor=False)
    return np.where(nu < end, np.exp(logs), 0.0)


@lru_cache(maxsize=1024)
def _panel(size: int, index: int, count: int) -> np.ndarray:
    ends = np.array([index, index + 1]) * certain_from(size) / count
    return Chebyshev.interpolate(
        lambda nodes: np.log([mmse(size, nu) for nu in nodes]), _PANEL_DEGREE, ends
    ).coef


def error_rate(size: int, nu: np.ndarray) -> np.ndarray:
    """Return 1 − E Φ(U + ν)^(M−1), the chance that the true column is not the largest."""
    from scipy.special import log_ndtr

    distinct, index = np.unique(nu, return_inverse=True)
    offsets, step = np.linspace(-_TAIL, 14, 231, retstep=True)
    rates = []
    for some in np.array_split(distinct[:, None], 1 + len(distinct) // 4096):
        u = offsets - some / 2
        rates.append((np.exp(-u * u / 2) * -np.expm1((size - 1) * log_ndtr(u + some))).sum(axis=1))
    return np.minimum(np.concatenate(rates) * step / math.sqrt(2 * math.pi), 1)[index]
