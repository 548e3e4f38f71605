"""Sparse superposition codes: least squares, AMP, state evolution and the closed forms."""

from functools import partial
from importlib import import_module

from symmdl.claims.model import Check, Finding, Job, Request, Statement, Verdict

REPORT = "Research report, section on sparse superposition codes"
THEORY = "Theory of sparse superposition codes"
_IID = ("gaussian", "bernoulli")


def _run(where: str, request: Request, *arguments: str) -> Finding:
    """Import a check only when it runs: listing the claims must not wait for NumPy or Numba."""
    module, name = where.split(".")
    return getattr(import_module(f"symmdl.claims.sparc.{module}"), name)(request, *arguments)


def jobs(request: Request) -> list[Job]:
    if request.families:
        return []

    def check(id: str, source: str, text: str, where: str, exact: bool = False) -> Check:
        expected = Verdict.PROVED if exact else Verdict.SUPPORTED
        statement = Statement(f"sparc-{id}", source, text, expected=expected)
        return Check(statement, partial(_run, where, request, *id.split("/")[1:]))

    least_squares = {
        "falls": "Below capacity, least squares makes fewer frame errors as the code lengthens",
        "bounded": "The frame errors of least squares respect the upper bounds",
        "stalls": "Above capacity, the frame errors of least squares do not fall with length",
    }
    simulated = [
        *(
            check(f"least-squares-{name}/{kind}", REPORT, text, f"least_squares.{name}")
            for name, text in least_squares.items()
            for kind in _IID
        ),
        check(
            "amp-beats-threshold",
            REPORT,
            "AMP decodes at higher rates than the adaptive successive decoder",
            "decoders.beats_threshold",
        ),
        *(
            check(
                f"state-evolution/{kind}",
                THEORY,
                "AMP's residual variance follows state evolution",
                "decoders.follows_evolution",
            )
            for kind in ("gaussian", "hadamard")
        ),
        *(
            check(
                f"towards-capacity/{kind}",
                THEORY,
                "Power allocation and spatial coupling move AMP's threshold towards capacity",
                "decoders.towards_capacity",
            )
            for kind in ("iterative", "coupled")
        ),
    ]
    forms = {
        "capacity": "The capacity of the Gaussian channel is ln(1 + P)/2",
        "exponential": "For large M, exponential powers decode at every rate below capacity",
        "flat": "For large M, flat powers decode at rates below P/(2(1 + P)) nats",
    }
    derived = [
        *(
            check(f"form/{name}", THEORY, text, "forms.derived", exact=True)
            for name, text in forms.items()
        ),
        check(
            "forms-match",
            THEORY,
            "The simulator's allocations and thresholds agree with the closed forms",
            "forms.match",
        ),
    ]
    # Quick checks share a process, and so compile the kernels once.
    runs = [Job([each], 60) for each in simulated] if request.thorough else [Job(simulated, 7)]
    return [Job(derived), *runs]
