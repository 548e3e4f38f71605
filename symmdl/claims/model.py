"""Statements, the checks that decide them, and verdicts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto

from symmdl.claims.figures import Figure
from symmdl.core.formula import Expr
from symmdl.symbolic.family import Family


class Verdict(StrEnum):
    PROVED = auto()  # an exact identity or series
    CERTIFIED = auto()  # rigorous balls at the stated points, tails included
    SUPPORTED = auto()  # high precision or Monte Carlo, with its error
    REFUTED = auto()  # carries a counterexample
    INAPPLICABLE = auto()  # names the hypothesis that fails
    UNDECIDED = auto()  # carries a reason and a remedy

    @property
    def holds(self) -> bool:
        return self in (Verdict.PROVED, Verdict.CERTIFIED, Verdict.SUPPORTED)


@dataclass(frozen=True)
class Statement:
    id: str
    """A name such as "lemma-1". What follows a slash tells instances of one statement apart."""
    source: str
    text: str
    latex: str = ""
    """The statement as LaTeX text, where that reads better. Never a user's words."""
    expected: Verdict = Verdict.SUPPORTED
    correction: str = ""
    """The right form of an erratum."""
    correction_latex: str = ""
    topic: str = ""
    """The topic under which a built-in statement was found."""


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    evidence: str
    expected: Verdict | None = None
    """Replaces the statement's, where that depends on what the family's file declares."""
    figures: Sequence[Figure] = ()


def finding(holds: bool | None, evidence: str, strength: Verdict = Verdict.SUPPORTED) -> Finding:
    """Return `strength`, `refuted` or `undecided` for True, False or None."""
    return Finding(
        {True: strength, False: Verdict.REFUTED, None: Verdict.UNDECIDED}[holds], evidence
    )


@dataclass(frozen=True)
class Check:
    statement: Statement
    run: Callable[[], Finding]


@dataclass(frozen=True)
class Job:
    """Checks that share one process, and so their caches. Each has its own time limit."""

    checks: Sequence[Check]
    cost: float = 1.0
    """Roughly the seconds that it takes. Long jobs start first."""


@dataclass(frozen=True)
class Request:
    families: Sequence[Family] = ()
    """If any are given, only statements about an arbitrary family are checked, and on these."""
    mean: Sequence[Expr] | None = None
    thorough: bool = False
    seed: int = 0


@dataclass(frozen=True)
class Claim:
    """A statement with its verdict."""

    statement: Statement
    verdict: Verdict
    expected: Verdict
    evidence: str
    figures: Sequence[Figure] = ()

    @classmethod
    def of(cls, statement: Statement, found: Finding) -> "Claim":
        """A statement that is expected to hold may hold with evidence of any strength."""
        expected = found.expected or statement.expected
        if expected.holds and found.verdict.holds:
            expected = found.verdict
        return cls(statement, found.verdict, expected, found.evidence, found.figures)

    @property
    def id(self) -> str:
        return self.statement.id

    @property
    def as_expected(self) -> bool:
        return self.verdict == self.expected
