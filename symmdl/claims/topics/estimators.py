"""The estimator paper: its identities, assumptions, lemmas, examples and errata, and beyond."""

from symmdl.claims.estimators import (
    assumptions,
    errata,
    examples,
    geometry,
    lemmas,
    projection,
    series,
)
from symmdl.claims.model import Job, Request
from symmdl.claims.study import family_jobs


def jobs(request: Request) -> list[Job]:
    parts = (geometry, assumptions, projection, lemmas, series)
    checks = [check for part in parts for check in part.CHECKS]
    fixed = [] if request.families else [examples.job(), errata.job(), series.job()]
    return [*family_jobs(request, checks), *fixed]
