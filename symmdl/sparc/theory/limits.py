"""What no code can beat, and upper bounds on the errors of least squares with flat powers."""

import math
from statistics import NormalDist

import numpy as np

_ANGLES = 96


def capacity_bits(snr: float) -> float:
    return math.log1p(snr) / math.log(4)


def least_snr(rate_bits: float) -> float:
    """Return the signal-to-noise ratio whose capacity is this rate."""
    return math.expm1(rate_bits * math.log(4))


def normal_rate_bits(snr: float, length: int, frame_error_rate: float) -> float:
    r"""Return the normal approximation to the best rate at a finite length. It is not a bound.

    $$ C − \sqrt{V/n}\,Q^{-1}(ε) + \frac{\ln n}{2n}, \quad V = \frac{P(P + 2)}{2(P + 1)^2} $$

    See Polyanskiy, Poor and Verdú, "Channel coding rate in the finite blocklength regime".
    """
    dispersion = snr * (snr + 2) / (2 * (snr + 1) ** 2)
    loss = -math.sqrt(dispersion / length) * NormalDist().inv_cdf(frame_error_rate)
    return capacity_bits(snr) + (math.log(length) / (2 * length) - loss) / math.log(2)


def log_union_bound(
    sections: int, size: int, length: float, snr: float, dictionary: str, mistakes: int = 1
) -> float:
    r"""Return ln of a bound on the chance of at least `mistakes` wrong sections.

    $$ \sum_l \binom{L}{l}(M − 1)^l \frac1π \int_0^{π/2} (E\,e^{−δ^2/(8 \sin^2 θ)})^n\,dθ $$

    δ is one coordinate of the difference of two codewords that differ in l sections. The integral
    is the exact chance, over dictionaries and noise, that the wrong one is nearer, ties halved.
    """
    nodes, weights = np.polynomial.legendre.leggauss(_ANGLES)
    # The substitution θ = π/2 (1 − t³) crowds the nodes where a long code's integrand peaks.
    t = (nodes + 1) / 2
    slope, weights = snr / sections / (2 * np.cos(np.pi / 2 * t**3) ** 2), 0.75 * t * t * weights
    terms = []
    for wrong in range(mistakes, sections + 1):
        if dictionary == "gaussian":
            log_mean = -0.5 * np.log1p(wrong * slope)
        else:
            reach = min(wrong, math.ceil(7 * math.sqrt(wrong)))
            k = np.arange(-reach, reach + 1)
            chances = np.exp(_log_choose(2 * wrong, wrong + k) - wrong * math.log(4))
            log_mean = np.log(np.exp(-np.outer(slope, k * k)) @ chances / chances.sum())
        pair = np.logaddexp.reduce(length * log_mean + np.log(weights))
        terms.append(_log_choose(sections, wrong) + wrong * math.log(size - 1) + pair)
    return float(np.logaddexp.reduce(terms))


def log_joseph_barron_bound(
    sections: int, size: int, length: float, snr: float, mistakes: int = 1
) -> float:
    """Return ln of the like bound for Gaussian dictionaries that holds up to capacity.

    Each number of wrong sections takes the smaller of the direct and the split bound. See Joseph
    and Barron, "Least squares superposition codes of moderate dictionary size are reliable at
    rates up to capacity".
    """
    wrong = np.arange(mistakes, sections + 1)
    alpha, ways = wrong / sections, _log_choose(sections, wrong)
    gap = np.log1p(alpha * snr) / 2 - wrong * math.log(size) / length
    direct = ways - length * _exponent(gap, alpha * snr / (1 + alpha * snr), 1.0)

    def split(t: np.ndarray) -> np.ndarray:
        first = _exponent(gap - t, alpha * (1 - alpha) * snr / (1 + alpha * snr), 1.0)
        second = _exponent(t, alpha**2 * snr / (1 + alpha**2 * snr), np.inf)
        return np.logaddexp(ways - length * first, -length * second)

    # Every t gives a bound. A coarse grid finds the basin, and ternary search its floor.
    grid = np.linspace(0, 1, 65)[:, None] * np.maximum(gap, 0)
    best, each = split(grid).argmin(axis=0), np.arange(len(wrong))
    low, high = grid[np.maximum(best - 1, 0), each], grid[np.minimum(best + 1, 64), each]
    for _ in range(50):
        left, right = (2 * low + high) / 3, (low + 2 * high) / 3
        rising = split(left) < split(right)
        low, high = np.where(rising, low, left), np.where(rising, right, high)
    return float(np.logaddexp.reduce(np.minimum(direct, split(low))))


def _exponent(gap: np.ndarray, spread: np.ndarray, most: float) -> np.ndarray:
    """Return the maximum over 0 ≤ λ ≤ `most` of λ·gap + ½ ln(1 − λ²·spread)."""
    gap = np.maximum(gap, 0)
    root = spread + np.sqrt(spread * spread + 4 * gap * gap * spread)
    tilt = np.minimum(2 * gap / np.maximum(root, 1e-300), most)
    return tilt * gap + np.log1p(-tilt * tilt * spread) / 2


def _log_choose(total: int, chosen: np.ndarray | int) -> np.ndarray:
    from scipy.special import gammaln

    return gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1)
