"""Verdicts as a short table for the terminal, and as a full report."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from symmdl.claims.estimators.errata import CAVEAT
from symmdl.claims.estimators.lemmas import SHARPER
from symmdl.claims.figures import Figure
from symmdl.claims.model import Claim, Statement
from symmdl.report.document import Block, Document, Heading, Paragraph, Prose, Span, Table

TITLE = "Verdicts"
_MAX_DETAILED = 45
_MEANINGS = (
    "proved: an exact identity or series. certified: rigorous balls at the stated points. "
    "supported: high precision or Monte Carlo, with its error. refuted: a counterexample. "
    "inapplicable: a hypothesis fails. undecided: the evidence gives the reason."
)


def summary(claims: Sequence[Claim]) -> Document:
    """Return a line for each statement, with the evidence if there are few or if it surprises."""
    ordinary = [claim for claim in claims if not claim.statement.correction]
    if len(claims) <= _MAX_DETAILED:
        rows = [(claim.id, _verdict(claim), claim.evidence) for claim in ordinary]
        blocks: list[Block] = [Table("claims", ("claim", "verdict", "evidence"), rows)] * bool(rows)
    else:
        rows = [(name, _tally(group)) for name, group in _groups(ordinary).items()]
        blocks = [Table("claims", ("claim", "verdict"), rows), *_surprises(claims)]
    return Document(TITLE, [*blocks, *_errata(claims), *_sharpness(claims), _closing(claims)])


def report(claims: Sequence[Claim], provenance: Mapping[str, object]) -> Document:
    groups = _groups([claim for claim in claims if not claim.statement.correction])
    overview = [
        (name, (_stated(g[0].statement), "" if _is_uniform(g) else "; and others"), _tally(g))
        for name, g in groups.items()
    ]
    blocks: list[Block] = [_closing(claims), Paragraph(_MEANINGS)]
    blocks += [Table("summary", ("claim", "statement", "verdict"), overview)] * bool(overview)
    blocks += [*_surprises(claims), *_errata(claims), *_sharpness(claims), *_figures(claims)]
    if errata := [(claim.id, claim.evidence) for claim in claims if claim.statement.correction]:
        blocks += [
            Heading("Evidence for the errata"),
            Table("errata-evidence", ("claim", "evidence"), errata),
        ]
    for index, (name, group) in enumerate(groups.items(), 1):
        # A user's id never becomes part of a path.
        stem = (
            name
            if name.replace("-", "").isalnum() and name.isascii() and len(name) < 80
            else f"claim-{index}"
        )
        blocks += [Heading(name), *_details(f"claim-{stem}", group)]
    versions = "; ".join(f"{name} {value}" for name, value in provenance.items())
    return Document(TITLE, [*blocks, Heading("To repeat this report"), Paragraph(f"{versions}.")])


def flat(claims: Sequence[Claim]) -> Document:
    """Return one table with a row for each claim."""
    header = ("id", "source", "statement", "verdict", "expected", "evidence", "correction")
    rows = [
        (
            c.id,
            c.statement.source,
            c.statement.text,
            c.verdict,
            c.expected,
            c.evidence,
            c.statement.correction,
        )
        for c in claims
    ]
    return Document(TITLE, [Table("claims", header, rows)])


def _groups(claims: Sequence[Claim]) -> dict[str, list[Claim]]:
    groups: dict[str, list[Claim]] = {}
    for claim in claims:
        groups.setdefault(claim.id.partition("/")[0], []).append(claim)
    return groups


def _is_uniform(group: Sequence[Claim]) -> bool:
    return len({claim.statement.text for claim in group}) == 1


def _stated(statement: Statement) -> Span:
    return Prose(statement.text, statement.latex) if statement.latex else statement.text


def _verdict(claim: Claim) -> str:
    return claim.verdict if claim.as_expected else f"{claim.verdict} (expected {claim.expected})"


def _tally(group: Sequence[Claim]) -> str:
    counts = Counter(map(_verdict, group)).most_common()
    return ", ".join(
        f"{count} {verdict}" if len(group) > 1 else verdict for verdict, count in counts
    )


def _closing(claims: Sequence[Claim]) -> Paragraph:
    met = sum(claim.as_expected for claim in claims)
    return Paragraph(f"{met} of {len(claims)} claims have their expected verdict.")


def _surprises(claims: Sequence[Claim]) -> Iterator[Block]:
    if rows := [(c.id, _verdict(c), c.evidence) for c in claims if not c.as_expected]:
        yield Heading("Not as expected")
        yield Table("unexpected", ("claim", "verdict", "evidence"), rows)


def _errata(claims: Sequence[Claim]) -> Iterator[Block]:
    rows = []
    for claim in claims:
        if (s := claim.statement).correction:
            right = Prose(s.correction, s.correction_latex) if s.correction_latex else s.correction
            where = s.source.removesuffix(", as transcribed").partition(", ")[2] or s.source
            rows.append((where, _stated(s), _verdict(claim), right))
    if rows:
        yield Heading("Errata")
        yield Table("errata", ("where", "as transcribed", "verdict", "right form"), rows)
        yield Paragraph(CAVEAT)


def _sharpness(claims: Sequence[Claim]) -> Iterator[Block]:
    groups = _groups([c for c in claims if c.statement.source == SHARPER and c.verdict.holds])
    if groups:
        yield Heading("Where the paper is not sharp")
        yield Paragraph(
            "The paper bounds these remainders with the power 1.5 of 1/N. The measured power "
            "is 2 or more."
        )
        rows = [(name, _stated(g[0].statement), _tally(g)) for name, g in groups.items()]
        yield Table("not-sharp", ("claim", "statement", "verdict"), rows)


def _figures(claims: Sequence[Claim]) -> list[Figure]:
    merged: dict[str, Figure] = {}
    for figure in (figure for claim in claims for figure in claim.figures):
        earlier = merged.get(figure.name)
        merged[figure.name] = replace(
            figure, panels=[*(earlier.panels if earlier else ()), *figure.panels]
        )
    return list(merged.values())


def _details(stem: str, group: Sequence[Claim]) -> Iterator[Block]:
    first = group[0].statement
    cases = [claim.id.partition("/")[2] for claim in group]
    if _is_uniform(group):
        yield Paragraph((_stated(first), f". Source: {first.source}."))
        rows = [
            (case or c.id, _verdict(c), c.evidence) for case, c in zip(cases, group, strict=True)
        ]
        yield Table(stem, ("case", "verdict", "evidence"), rows)
    else:
        yield Paragraph(f"Source: {first.source}.")
        yield Table(
            stem,
            ("statement", "verdict", "evidence"),
            [(_stated(c.statement), _verdict(c), c.evidence) for c in group],
        )
