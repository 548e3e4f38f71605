"""Least squares with Gaussian and Bernoulli dictionaries, at lengths that can be searched.

Reaching capacity is a statement about a limit, which short codes can only support.
"""

import math
from itertools import pairwise

from symmdl.claims.figures import Figure, Panel
from symmdl.claims.model import Finding, Request
from symmdl.claims.sparc.evidence import at_rate, below, curve, judged, quoted, sample
from symmdl.sparc.experiment import Experiment
from symmdl.sparc.runs.point import Point
from symmdl.sparc.theory import bounds

SIZE = 16
MARGIN = 0.05
"""An error rate that drops by less than this does not count as falling."""


def _lengthening(
    request: Request, dictionary: str, rate: float, frames: dict[int, int]
) -> tuple[list[Point], str, Figure]:
    runs = [
        (Experiment(at_rate(sections, SIZE, rate), dictionary, "least-squares"), count)
        for sections, count in frames.items()
    ]
    points, lengths = sample(request, runs), [e.design.length for e, _ in runs]
    rates = ", ".join(
        f"{quoted(p, 'frame')} at n = {n}" for p, n in zip(points, lengths, strict=True)
    )
    setting = f"R = {rate:.3g} bits, capacity 2, M = {SIZE}"
    curves = [curve("", lengths, points, "frame")]
    panel = Panel(f"{dictionary}, {setting}", "length n", "frame error rate", curves, log_y=True)
    figure = Figure("sparc-least-squares", "Least squares below and above capacity.", [panel])
    return points, f"{setting}: frame error rates {rates}", figure


def falls(request: Request, dictionary: str, rate: float = 4 / 3) -> Finding:
    frames = {2: 4000, 6: 2000}
    if request.thorough:
        frames = {2: 10**5, 4: 10**5, 6: 50_000, 8: 20_000}
    points, evidence, figure = _lengthening(request, dictionary, rate, frames)
    steps = pairwise(point.intervals["frame"] for point in points)
    return judged([below(longer, shorter) for shorter, longer in steps], evidence, figure)


def stalls(request: Request, dictionary: str, rate: float = 8 / 3) -> Finding:
    frames = {2: 10**5, 4: 10**5, 6: 10_000} if request.thorough else {2: 4000, 4: 3000}
    points, evidence, figure = _lengthening(request, dictionary, rate, frames)
    intervals = [point.intervals["frame"] for point in points]
    tests = [below((0.5, 0.5), interval) for interval in intervals]
    tests += [below((a - MARGIN, b - MARGIN), longer) for (a, b), longer in pairwise(intervals)]
    return judged(tests, f"{evidence}; each should exceed 1/2 and fall by under {MARGIN}", figure)


def bounded(request: Request, dictionary: str) -> Finding:
    """Each bound is tried where it is below 1, and a sample of this size can fall clear of it."""
    union = [("union", at_rate(4, SIZE, 1, snr=7.0), 40_000 if request.thorough else 2000)]
    if request.thorough:
        union += [("union", at_rate(sections, SIZE, 4 / 3), 50_000) for sections in (4, 6)]
    cases = union + [("Joseph–Barron", at_rate(4, SIZE, 1), 1000)] * (dictionary == "gaussian")
    points = sample(request, [(Experiment(d, dictionary, "least-squares"), n) for _, d, n in cases])
    tests, parts = [], []
    for (name, design, _), point in zip(cases, points, strict=True):
        size = design.sections, SIZE, design.length, design.snr
        bound = math.exp(
            bounds.log_union_bound(*size, dictionary)
            if name == "union"
            else bounds.log_joseph_barron_bound(*size)
        )
        tests.append(below(point.intervals["frame"], (bound, bound)))
        parts.append(
            f"{quoted(point, 'frame')} against the {name} bound {bound:.3g} at "
            f"L = {design.sections}, n = {design.length}, snr = {design.snr:g}"
        )
    return judged(tests, f"M = {SIZE}: frame error rate {'; '.join(parts)}")
