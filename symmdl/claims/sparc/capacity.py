"""Reaching capacity, as far as finite sizes can show it: by a bound, by theory and by trial."""

import math
from dataclasses import replace
from itertools import pairwise

from symmdl.claims.figures import Curve, Figure, Panel
from symmdl.claims.model import Finding, Request, finding
from symmdl.claims.sparc.evidence import SNR, at_rate, curve, falling, judged, quoted, sample
from symmdl.sparc.experiment import Experiment
from symmdl.sparc.theory import bounds, evolution, limits

NEGLIGIBLE = 1e-3
"""A bound on the frame error rate must fall below this."""
# Fractions of capacity, each with a b for which M = L^b is large enough.
_GROWTH = {0.9: 4, 0.95: 8, 0.99: 64}
_BEYOND = 1.01
_SIZE_BITS = (4, 10, 20, 40)
_CAPTION = "Errors at fixed rates, as the code grows."


def bernoulli(request: Request) -> Finding:
    """The bound falls at rates near capacity. Just above it, a true bound cannot."""
    sizes, capacity = (64, 256, 1024), limits.capacity_bits(SNR)

    def log10_bound(fraction: float, power: int, sections: int) -> float:
        design = at_rate(sections, sections**power, fraction * capacity)
        size = sections, design.section_size, design.length, SNR
        return bounds.log_gallager_bound(*size, "bernoulli") / math.log(10)

    found = {part: [log10_bound(part, b, n) for n in sizes] for part, b in _GROWTH.items()}
    beyond = log10_bound(_BEYOND, max(_GROWTH.values()), sizes[-1])
    falls = all(
        logs[-1] < math.log10(NEGLIGIBLE) and all(a > b for a, b in pairwise(logs))
        for logs in found.values()
    )
    labels = {part: f"R = {part:g} C, M = L^{b}" for part, b in _GROWTH.items()}
    listed = "; ".join(
        f"{', '.join(f'{math.ceil(10 * x) / 10:.1f}' for x in logs)} at {labels[part]}"
        for part, logs in found.items()
    )
    curves = [Curve(labels[part], sizes, logs) for part, logs in found.items()]
    panel = Panel("Bernoulli, least squares", "sections L", "log₁₀ of the bound", curves, True)
    # An upper bound that stays high refutes nothing, but one that is low above capacity is wrong.
    result = finding(
        False if beyond < 0 else falls or None,
        f"snr = {SNR:g}, L = {', '.join(map(str, sizes))}: log₁₀ of Gallager's bound on the frame "
        f"error rate is {listed}; at R = {_BEYOND} C it is {'' if beyond >= 0 else 'not '}vacuous. "
        "This bound is derived here, and is not the paper's",
    )
    return replace(result, figures=[Figure("sparc-capacity", _CAPTION, [panel])])


def successive(request: Request, rate: float = 0.9) -> Finding:
    frames = {8: 512, 32: 256, 128: 128}
    if request.thorough:
        frames = {8: 4096, 32: 4096, 128: 2048, 512: 1024}
    designs = [at_rate(size, size, rate, allocation="exponential") for size in frames]
    experiments = [Experiment(design, decoder="threshold") for design in designs]
    points = sample(request, list(zip(experiments, frames.values(), strict=True)))
    setting = f"R = {rate:g} bits, capacity 2, exponential powers, hadamard"
    rates = (f"{quoted(p, 'section')} at L = M = {n}" for p, n in zip(points, frames, strict=True))
    curves = [curve("", list(frames), points, "section")]
    title = f"Threshold decoder, R = {rate:g}"
    panel = Panel(title, "L = M", "section error rate", curves, log_x=True, log_y=True)
    return judged(
        falling(points, "section"),
        f"{setting}: section error rates, with erasures, {', '.join(rates)}",
        Figure("sparc-capacity", _CAPTION, [panel]),
    )


def predicted(request: Request) -> Finding:
    capacity = limits.capacity_bits(SNR)

    def errors(fraction: float) -> list[float]:
        rate = fraction * capacity
        designs = (at_rate(1000, 2**bits, rate, allocation="exponential") for bits in _SIZE_BITS)
        return [evolution.evolve(design).section_error_rate for design in designs]

    under, over = errors(0.95), errors(1.1)
    curves = [Curve("R = 0.95 C", _SIZE_BITS, under), Curve("R = 1.1 C", _SIZE_BITS, over)]
    panel = Panel("AMP's state evolution", "log₂M", "section error rate", curves, log_y=True)
    result = finding(
        all(a > b for a, b in pairwise(under)) and all(a < b for a, b in pairwise(over)),
        f"L = 1000, snr = {SNR:g}, exponential powers, log₂M = {', '.join(map(str, _SIZE_BITS))}: "
        f"state evolution gives section error rates {', '.join(f'{x:.3g}' for x in under)} at "
        f"R = 0.95 C, and {', '.join(f'{x:.3g}' for x in over)} at R = 1.1 C",
    )
    return replace(result, figures=[Figure("sparc-capacity", _CAPTION, [panel])])
