"""Check claims: the papers', or a user's."""

import os
import platform
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from symmdl.api.arguments import checked_seconds, whole_number
from symmdl.api.families import FamilyLike
from symmdl.claims import runner, user_checks
from symmdl.claims.model import Claim, Job, Request, Statement
from symmdl.claims.user import UserClaim, read_claims
from symmdl.core.errors import InputError
from symmdl.numeric.likelihood import Likelihood
from symmdl.report import verification
from symmdl.report.document import Document, Table
from symmdl.report.plain import to_csv
from symmdl.report.result import Result
from symmdl.symbolic.family import load, parse_mean

JOB_SECONDS = 120
THOROUGH_JOB_SECONDS = 3600


@dataclass(frozen=True, repr=False)
class Verification(Result):
    claims: Sequence[Claim]
    provenance: dict[str, object]
    stem = "report"

    @property
    def passed(self) -> bool:
        """Whether every claim has its expected verdict."""
        return all(claim.as_expected for claim in self.claims)

    def __getitem__(self, id: str) -> Claim:
        return {claim.id: claim for claim in self.claims}[id]

    def data(self) -> dict[str, Any]:
        claims = [
            {
                "id": c.id,
                "source": c.statement.source,
                "statement": c.statement.text,
                "verdict": c.verdict,
                "expected": c.expected,
                "evidence": c.evidence,
            }
            | (
                {"correction": c.statement.correction, "caveat": verification.CAVEAT}
                if c.statement.correction
                else {}
            )
            for c in self.claims
        ]
        return {"passed": self.passed, "claims": claims, "provenance": self.provenance}

    def document(self) -> Document:
        return verification.report(self.claims, self.provenance)

    def summary(self) -> Document:
        return verification.summary(self.claims)

    def render(self, format: str = "text") -> str:
        return to_csv(verification.flat(self.claims)) if format == "csv" else super().render(format)


@dataclass(frozen=True, repr=False)
class Listing(Result):
    statements: Sequence[Statement]
    stem = "claims"

    def data(self) -> dict[str, Any]:
        claims = [{"id": s.id, "source": s.source, "statement": s.text} for s in self.statements]
        return {"topics": runner.topic_names(), "claims": claims}

    def document(self) -> Document:
        ids: dict[tuple[str, str], list[str]] = {}
        for s in self.statements:
            ids.setdefault((s.id.partition("/")[0], s.text), []).append(s.id)
        rows = [
            (f"{stem}/*" if len(group) > 1 else group[0], text)
            for (stem, text), group in ids.items()
        ]
        caption = f"Topics: {', '.join(runner.topic_names())}."
        return Document("Claims", [Table("claims", ("claim", "statement"), rows, caption)])


def verify(
    *selection: str | Path | UserClaim,
    family: FamilyLike | Sequence[FamilyLike] | None = None,
    at: object = None,
    thorough: bool = False,
    seed: int = 0,
    workers: int | None = None,
    time_limit: float | None = None,
    progress: runner.Progress | None = None,
) -> Verification:
    """Check the selected claims, by default all the built-in ones.

    A selection is a claim's id, a topic, a claim file or a `claim`. With `family`, the statements
    about an arbitrary family are checked on it, at the mean `at` if that is given.

    >>> verify("lemma-2/poisson").claims[0].verdict
    <Verdict.SUPPORTED: 'supported'>
    """
    seconds = checked_seconds(
        (THOROUGH_JOB_SECONDS if thorough else JOB_SECONDS) if time_limit is None else time_limit
    )
    workers = None if workers is None else whole_number(workers, "workers", 1, 1024)
    jobs = _jobs(selection, family, at, thorough, whole_number(seed, "the seed", 0, 2**63))
    provenance: dict[str, object] = {
        name: version(name) for name in ("symmdl", "sympy", "python-flint")
    }
    provenance |= {"Python": platform.python_version(), "seed": seed, "thorough": thorough}
    return Verification(runner.run(jobs, seconds, workers, progress), provenance)


def list_claims(
    *selection: str | Path | UserClaim, family: FamilyLike | Sequence[FamilyLike] | None = None
) -> Listing:
    """Return the claims that `verify` would check."""
    return Listing(
        [
            check.statement
            for job in _jobs(selection, family, None, False, 0)
            for check in job.checks
        ]
    )


def _jobs(
    selection: Sequence[str | Path | UserClaim],
    family: FamilyLike | Sequence[FamilyLike] | None,
    at: object,
    thorough: bool,
    seed: int,
) -> list[Job]:
    sources = [] if family is None else family if isinstance(family, list | tuple) else [family]
    families = [load(source) for source in sources]  # type: ignore
    if at is not None and len(families) != 1:
        raise InputError("a mean to check at needs exactly one family")
    mean = None if at is None else parse_mean(at, families[0].dimension)
    for model in families:
        Likelihood(model, mean or model.typical_mean).maximum(24)  # refuses an impossible mean
    claims, patterns = [], []
    for item in selection:
        if isinstance(item, UserClaim):
            claims.append(item)
        elif isinstance(item, Path) or item.lower().endswith(".toml") or os.path.isfile(item):
            claims += read_claims(Path(item))
        else:
            patterns.append(item)
    built_in = patterns or families or not claims
    request = Request(families, mean, thorough, seed)
    return [*(runner.select(request, patterns) if built_in else ()), *user_checks.jobs(claims)]
