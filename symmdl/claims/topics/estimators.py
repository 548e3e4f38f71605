"""The estimator paper: its identities, assumptions, lemmas, examples and errata."""

from symmdl.claims.estimators import assumptions, errata, examples, geometry, lemmas, projection
from symmdl.claims.model import Job, Request
from symmdl.claims.study import family_jobs


def jobs(request: Request) -> list[Job]:
    checks = [*geometry.CHECKS, *assumptions.CHECKS, *projection.CHECKS, *lemmas.CHECKS]
    fixed = [] if request.families else [examples.job(), errata.job()]
    return [*family_jobs(request, checks), *fixed]
