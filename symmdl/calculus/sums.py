"""Sums over consecutive integers, including infinite sums that converge slowly."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise

import flint

from symmdl.calculus.balls import Ball, arb, finite, magnitude, widen
from symmdl.calculus.quadrature import integrate
from symmdl.calculus.trapezoid import Integrand
from symmdl.core.errors import Undecided

MAX_TERMS = 200_000
_ENDS = 4096
_BLOCK = 8
_CHECKPOINTS = (256, 2048, 16384)


def add_up(term: Integrand, low: Ball, high: Ball, bits: int, count: int) -> list[Ball]:
    """Return the sums of `count` functions over low ≤ k ≤ high."""
    if low.is_finite() and high.is_finite():
        first, last = _integer(low), _integer(high)
        if last - first <= MAX_TERMS:
            return _directly(term, range(first, last + 1), count)
        inner = _tail(term, first + _ENDS, bits, [arb(0)] * count, last - _ENDS)
        if inner is None:
            raise Undecided(f"a sum of more than {MAX_TERMS:,} terms is not smooth enough")
        ends = [*range(first, first + _ENDS), *range(last - _ENDS + 1, last + 1)]
        rows = [inner, _directly(term, ends, count)]
    elif low.is_finite():
        rows = [_series(term, _integer(low), bits, count)]
    else:
        split = _integer(high) if high.is_finite() else -1
        rows = [_series(lambda k: term(-k), -split, bits, count)]
        if not high.is_finite():
            rows.append(_series(term, 0, bits, count))
    return [sum(column) for column in zip(*rows, strict=True)]


def _integer(value: Ball) -> int:
    if not value.contains_integer():
        raise Undecided("a limit of a sum is not an integer")
    return int((value.mid() + 0.5).floor().unique_fmpz())


def _directly(term: Integrand, indices: Sequence[int], count: int) -> list[Ball]:
    rows = [[arb(0)] * count, *(term(arb(k)) for k in indices)]
    return [sum(column) for column in zip(*rows, strict=True)]


def _series(term: Integrand, first: int, bits: int, count: int) -> list[Ball]:
    totals, mass = [arb(0)] * count, [arb(0)] * count
    tolerance = arb(2) ** -bits
    for start in range(0, _CHECKPOINTS[-1] + 1, _BLOCK):
        if start in _CHECKPOINTS:
            allowed = [m * tolerance for m in mass]
            if tails := _tail(term, first + start, bits, allowed):
                return [total + tail for total, tail in zip(totals, tails, strict=True)]
        rows = [term(arb(first + start + k)) for k in range(_BLOCK)]
        columns = list(zip(*rows, strict=True))
        totals = [sum(column, total) for total, column in zip(totals, columns, strict=True)]
        if not finite(totals):
            return totals
        mass = [(m + sum(map(abs, column))).mid() for m, column in zip(mass, columns, strict=True)]
        if start and mass[0] > 0 and all(map(_has_ended, columns, (m * tolerance for m in mass))):
            return [widen(total, m * tolerance) for total, m in zip(totals, mass, strict=True)]
    raise Undecided("a sum did not converge")


def _has_ended(terms: Sequence[Ball], allowed: Ball) -> bool:
    """A term of ratio r to the last leaves at most term/(1 - r) if the ratios keep falling."""
    pairs = pairwise(map(magnitude, terms[-4:]))
    return all(s.is_zero() or s * before < (before - s) * allowed for before, s in pairs)


def _tail(
    term: Integrand, first: int, bits: int, allowed: list[Ball], last: int | None = None
) -> list[Ball] | None:
    """Return the sum from `first` on as an integral with Gregory's corrections, if they serve."""

    def stretched(u: Ball) -> list[Ball]:
        if last is None:
            offset = slope = max(first, 1) * u.exp()
        else:
            offset = (last - first) / (1 + (-u).exp())
            slope = offset / (1 + u.exp())
        return [value * slope for value in term(first + offset)]

    parts = [_corrections(term, first, 1, bits)]
    if last is not None:
        parts.append(_corrections(term, last, -1, bits))
    if not all(finite(part) for part in parts):
        return None
    parts.append(integrate(stretched, bits, len(allowed)))
    totals: list[Ball] = [sum(column) for column in zip(*parts, strict=True)]
    scales = [magnitude(value) * arb(2) ** (8 - bits) for value in parts[-1]]
    sharp = (arb(t).rad() <= limit + s for t, limit, s in zip(totals, allowed, scales, strict=True))
    return totals if all(sharp) else None


def _corrections(term: Integrand, end: int, inward: int, bits: int) -> list[Ball]:
    """Return what a sum has beyond its integral at one end, from the differences there."""
    rows = [term(arb(end + inward * j)) for j in range(bits // 3 + 8)]
    corrections = []
    for column in zip(*rows, strict=True):
        differences, parts = list(column), []
        while differences:
            parts.append(differences[0] * _gregory(len(parts) + 1))
            differences = [right - left for left, right in pairwise(differences)]
        gaps = [(a.abs_upper() + b.abs_upper()).mid() for a, b in pairwise(parts)]
        stop = min(range(len(gaps)), key=gaps.__getitem__)
        corrections.append(widen(sum(parts[:stop], arb(0)), 4 * gaps[stop]))
    return corrections


@cache
def _gregory(n: int) -> flint.fmpq:
    """Return the coefficient of xⁿ in x/ln(1 + x)."""
    if n == 0:
        return flint.fmpq(1)
    return sum(
        (_gregory(n - k) * flint.fmpq((-1) ** (k + 1), k + 1) for k in range(1, n + 1)),
        flint.fmpq(0),
    )
