"""The pooled wealth of many portfolios over time, at any scale, and the error of pooling them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

import numpy as np

from symmdl.coding.values import Array
from symmdl.core.errors import InputError, Undecided

PRIORS = {"jeffreys": 0.5, "uniform": 1.0}
GROUPS = 32
"""Sampling runs this many independent groups, whose spread is the standard error."""
LEAST_WEIGHT = 1e-30

_TOLERANCE = 2e-9
_LEAST_EFFECTIVE = 150
_EPOCH, _CLAMP = 230.0, 380.0

Step = Callable[[Array, Array], Array]
"""Compound the portfolios' wealths in place; return the money in each asset after each day."""


@dataclass(frozen=True)
class Track:
    """Row t holds the log wealth after t days, and the weights for day t + 1."""

    log_wealth: Array
    weights: Array
    method: str = "exact"
    points: int = 1
    log_wealth_error: float = 0.0
    """Of the final log wealth. For sampling, each error is one standard error."""
    path_error: float = 0.0
    """The largest error in the log wealth of any day."""
    weight_error: float = 0.0
    """The largest over all days and assets."""

    @property
    def coverage(self) -> int:
        """The multiple of an error that a printed digit must survive."""
        return 3 if self.method == "sampling" else 1


def concentration(prior: str) -> float:
    if prior not in PRIORS:
        raise InputError(f"the prior must be jeffreys or uniform, not {prior!r}")
    return PRIORS[prior]


def compound(relatives: Array, logs: Array, least_weight: float, step: Step) -> Track:
    """Run portfolios with log wealths `logs`, which are updated. The track has no row 0.

    Days are cut into epochs in which no wealth can fall by more than e^300. A portfolio that is
    too poor to matter in an epoch is raised to e^-380 for it, so it can still recover later.
    """
    by_asset = np.ascontiguousarray(relatives.T)
    tops, least = by_asset.max(axis=0), max(least_weight, LEAST_WEIGHT)
    scaled = relatives / tops[:, None]
    falls = -np.log(np.maximum(by_asset.min(axis=0) / tops, least)).cumsum()
    edges = [0, *(np.flatnonzero(np.diff(falls // _EPOCH)) + 1).tolist(), len(scaled)]
    money, offsets = np.empty_like(scaled), np.log(tops).astype(np.longdouble).cumsum()
    gained = float(offsets[-1])
    for start, end in pairwise(edges):
        richest = logs.max()
        before = np.maximum(logs - richest, -_CLAMP)
        wealths = np.exp(before)
        money[start:end] = step(scaled[start:end], wealths)
        offsets[start:end] += richest
        logs += np.log(wealths) - before
    logs += gained
    totals = money @ np.ones(len(by_asset))
    return Track(offsets.astype(float) + np.log(totals), money / totals[:, None])


def started(weights: Array, *parts: Track) -> Track:
    """Join tracks in time, after a wealth of 1 and the first day's weights."""
    return Track(
        np.concatenate([[0.0], *(part.log_wealth for part in parts)]),
        np.vstack([weights, *(part.weights for part in parts)]),
        log_wealth_error=parts[-1].log_wealth_error,
        path_error=max(part.path_error for part in parts),
        weight_error=max(part.weight_error for part in parts),
    )


def rounding_error(track: Track) -> float:
    days, size = track.weights.shape
    largest = float(np.abs(track.log_wealth[np.isfinite(track.log_wealth)]).max())
    return 2.0**-52 * (days * (2 + math.sqrt(size)) + 8 * largest + 8)


@lru_cache(maxsize=128)
def beta_rule(count: int, a: float, b: float) -> tuple[Array, Array]:
    """Return the nodes and weights of the Gauss rule for Beta(a, b)."""
    from scipy.special import roots_jacobi

    nodes, weights = roots_jacobi(count, b - 1, a - 1)[:2]
    return (1 + nodes) / 2, weights / weights.sum()


def simplex_rule(counts: Sequence[int], alpha: float) -> tuple[Array, Array]:
    """Return points and weights for Dirichlet(α), breaking a stick with `counts` nodes a break."""
    points, weights = np.ones((1, 1)), np.ones(1)
    for count in reversed(counts):
        shares, masses = beta_rule(count, alpha, alpha * points.shape[1])
        rest = np.kron((1 - shares)[:, None], points)
        points = np.column_stack([shares.repeat(len(points)), rest])
        weights = np.kron(masses, weights)
    return points, weights


def refined(
    run: Callable[[list[int]], Track], counts: Sequence[int], days: int, most_points: float
) -> Track | None:
    """Raise a product rule until two agree on every day. Return None if that takes too many points.

    Wealth is a polynomial of degree `days`, so a large enough rule is exact.
    """
    exact, previous = (days + 1) // 2 + 1, None
    counts = [min(count, exact) for count in counts]
    while True:
        finer = [min(count + 1 + count // 5, exact) for count in counts]
        needed = counts if previous else finer
        if math.prod(needed) > most_points or max(needed) > 8192:
            return None
        track, changes = run(counts), (0.0, 0.0)
        if previous and min(counts) < exact:
            changes = (
                float(np.abs(track.log_wealth - previous.log_wealth).max()),
                float(np.abs(track.weights - previous.weights).max()),
            )
        rounding = rounding_error(track)
        if min(counts) == exact or (previous and max(changes) <= _TOLERANCE + 4 * rounding):
            return replace(
                track,
                method="quadrature",
                points=math.prod(counts),
                log_wealth_error=changes[0] + rounding,
                path_error=changes[0] + rounding,
                weight_error=changes[1] + rounding,
            )
        previous, counts = track, finer


def prior_draws(rng: np.random.Generator, count: int, shape: Sequence[int], alpha: float) -> Array:
    """Return a Latin hypercube of Dirichlet(α) vectors, for α = ½ or 1, along the last axis."""
    from scipy.special import ndtri

    strata = rng.permuted(np.tile(np.arange(count), (math.prod(shape), 1)), axis=1).T
    tail = (strata + 1 - rng.random(strata.shape)).reshape(count, *shape) / count
    return on_simplex(-np.log(tail) if alpha == 1 else ndtri(tail / 2) ** 2)


def on_simplex(masses: Array) -> Array:
    return np.maximum(masses / masses.sum(axis=-1, keepdims=True), LEAST_WEIGHT)


def pooled(tracks: Sequence[Track]) -> Track:
    """Average independent estimates of one track, with standard errors by the delta method."""
    logs = np.array([track.log_wealth for track in tracks])
    shares = np.exp(logs - logs.max(axis=0))
    log_wealth = logs.max(axis=0) + np.log(shares.mean(axis=0))
    shares /= shares.mean(axis=0)
    pairs = list(zip(shares[..., None], (track.weights for track in tracks), strict=True))
    weights: Array = sum(share * own for share, own in pairs) / len(tracks)
    spread: Array = sum((share * (own - weights)) ** 2 for share, own in pairs)
    errors = shares.std(axis=0, ddof=1) / math.sqrt(len(tracks))
    return Track(
        log_wealth,
        weights,
        log_wealth_error=float(errors[-1]),
        path_error=float(errors.max()),
        weight_error=math.sqrt(spread.max() / (len(tracks) * (len(tracks) - 1))),
    )


def effective_size(logs: Array) -> float:
    """Return how many equally rich samples these are worth."""
    wealths = np.exp(logs - logs.max())
    return float(wealths.sum() ** 2 / (wealths**2).sum())


def require_spread(logs: Array) -> None:
    """Refuse an estimate that rests on so few samples that its standard error means nothing."""
    if (size := effective_size(logs)) < _LEAST_EFFECTIVE:
        raise Undecided(
            f"about {size:.0f} of {logs.size:,} sampled portfolios hold all the wealth, so no "
            "error can be stated; raise --samples or choose fewer assets"
        )
