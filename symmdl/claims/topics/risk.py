"""The Bayes code, the two-part code, and the estimator paper's open questions on risk."""

from functools import partial

from symmdl.claims.estimators import quantisation, risks
from symmdl.claims.model import Check, Job, Request, Statement

_TWO_PART = [
    ("two-part-kraft", "The two-part code's cells have the Kraft sum 1", "", quantisation.kraft),
    (
        "two-part-side",
        "The best side of a cell is √(12/(Nλ))",
        r"The best side of a cell is $\sqrt{12/(N\lambda)}$",
        quantisation.best_side,
    ),
    (
        "two-part-points",
        "The cells' points have the Jeffreys density",
        "",
        quantisation.jeffreys_points,
    ),
    (
        "two-part-loss",
        "Rounding to a cell loses about ½·ln(πe/6) nats a parameter to the Bayes code",
        r"Rounding to a cell loses about $\frac12\ln(\pi e/6)$ nats a parameter to the Bayes code",
        quantisation.loss,
    ),
]


def jobs(request: Request) -> list[Job]:
    if request.families:
        return []
    checks = [
        Check(
            Statement(f"{id}/{name}", "Estimator paper, section 4", text, latex), partial(run, name)
        )
        for id, text, latex, run in _TWO_PART
        for name in quantisation.SIZES
    ]
    return [*risks.jobs(), Job(checks)]
