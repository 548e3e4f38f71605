"""Users' claims: claim files, and what each formula in one may name."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import sympy as sp

from symmdl.calculus.region import Region, ordered, parse_ranges
from symmdl.claims.model import Statement, Verdict
from symmdl.claims.remainders import checked_sizes, parse_bound
from symmdl.claims.study import N
from symmdl.claims.user_identities import Space
from symmdl.core.errors import InputError
from symmdl.core.files import read_toml
from symmdl.core.formula import Expr, is_infinite, require_names, with_parts
from symmdl.numeric.point_series import require_interior
from symmdl.symbolic.definition import locate
from symmdl.symbolic.family import Family, load, numbered, parse_mean
from symmdl.symbolic.series import ESTIMATORS

MAX_CLAIMS = 2000


class _Entry(msgspec.Struct, forbid_unknown_fields=True):
    left: str | int
    right: str | int
    id: str | int | None = None
    family: str | None = None
    remainder: str | int | None = None
    at: str | int | list[str | int] | None = None
    ranges: dict[str, str] = {}
    sizes: list[str | int] | None = None
    expected: Verdict = Verdict.SUPPORTED


class _ClaimFile(msgspec.Struct, forbid_unknown_fields=True):
    claim: list[_Entry]
    format: int = 1


@dataclass(frozen=True)
class UserClaim:
    """left - right = O(remainder), or left = right if there is no remainder.

    With a family it is about every x̄ in the mean domain, or about `mean` alone.
    """

    statement: Statement
    left: Expr
    right: Expr
    remainder: Expr | None
    family: Family | None
    mean: tuple[Expr, ...] | None
    region: Region
    """The ranges of any further symbols."""
    sizes: tuple[int, ...] | None
    parts: tuple[Expr, ...]
    """Each call and power as it was typed, before any cancelled."""

    @property
    def space(self) -> Space:
        if self.family is None:
            return Space(self.region)
        values = self.mean or self.family.geometry.eta
        defined = dict(zip(self.family.xbar, values, strict=True))
        return Space(() if self.mean else self.family.region, defined)

    @property
    def size(self) -> Expr:
        return self.family.size if self.family else N

    @property
    def estimators(self) -> dict[Expr, tuple[str, int]]:
        """The estimator and component for which each symbol that occurs stands."""
        count = self.family.dimension if self.family else 0
        used = sp.Tuple(self.left, self.right, *self.parts).free_symbols
        pairs = ((s, (name, i)) for name in ESTIMATORS for i, s in enumerate(numbered(name, count)))
        return {s: meaning for s, meaning in pairs if s in used}


def claim(
    left: object,
    right: object,
    remainder: object = None,
    *,
    family: Family | str | Path | None = None,
    at: object = None,
    ranges: Mapping[Any, str] | None = None,
    sizes: Sequence[int] | None = None,
    expected: str = Verdict.SUPPORTED,
    id: str = "claim",
    source: str = "Your claim",
) -> UserClaim:
    """State left - right = O(remainder), or an identity, for `verify` to decide.

    The formulas may use N and the symbols in `ranges`. With a family they may also use xbar,
    laplace, mdl and bias_corrected, numbered if there are several parameters.
    """
    model = None if family is None else load(family)
    names = _names(model)
    if model and isinstance(ranges, Mapping) and ranges:
        raise InputError("ranges are for the other symbols of a claim without a family")
    if remainder is None and isinstance(ranges, Mapping) and "N" in map(str, ranges):
        del names["N"]  # In an identity, N may be a symbol like any other.
    region = ordered(parse_ranges({} if ranges is None else ranges, names, "symbol"))
    (one, some), (other, more) = with_parts(left, names), with_parts(right, names)
    where = "the claim" if model else "the claim has no family, and"
    require_names(sp.Tuple(one, other, *some, *more), set(names.values()), where)
    if is_infinite(sp.Tuple(one, other)):
        raise InputError("each side of a claim must be finite")
    bound = None if remainder is None else parse_bound(remainder)
    if not isinstance(expected, str) or expected not in list(Verdict):
        raise InputError(f"the expected verdict must be one of {', '.join(Verdict)}")
    if not isinstance(id, str) or not isinstance(source, str):
        raise InputError("a claim's id and source must be text")
    if at is not None and not model:
        raise InputError("`at` is a value of the mean, so it needs a family")
    mean = parse_mean(at, model.dimension) if model and at is not None else None
    if model and mean:
        require_interior(model, mean)
    text = f"{left} = {right}" + ("" if remainder is None else f" + O({remainder})")
    text += f", for the {model} family" if model else ""
    text += f" at x̄ = {', '.join(map(str, mean))}" if mean else ""
    for name, span in (ranges or {}).items():
        text += f", {span}" if re.search("[<>≤≥]", span) else f", {name} in {span}"
    statement = Statement(id, source, text, expected=Verdict(expected))
    ladder = None if sizes is None else checked_sizes(sizes)
    return UserClaim(statement, one, other, bound, model, mean, region, ladder, (*some, *more))


def _names(family: Family | None) -> dict[str, Expr]:
    if family is None:
        return {"N": N}
    names = {s.name: s for name in ESTIMATORS for s in numbered(name, family.dimension)}
    for stem in ("xbar", "mle"):
        names |= zip(map(str, numbered(stem, family.dimension)), family.xbar, strict=True)
    return names | {"N": family.size}


def read_claims(path: Path) -> list[UserClaim]:
    content = read_toml(path, _ClaimFile)
    if not 1 <= len(content.claim) <= MAX_CLAIMS:
        raise InputError(f"{path} must hold from 1 to {MAX_CLAIMS} [[claim]] tables")
    claims: dict[str, UserClaim] = {}
    for index, entry in enumerate(content.claim, 1):
        fields: dict[str, Any] = msgspec.structs.asdict(entry)
        fields["id"] = f"claim-{index}" if entry.id in (None, "") else str(entry.id)
        try:
            if fields["id"] in claims:
                raise InputError("its id is used twice")
            family = entry.family and locate(entry.family, path.parent)
            fields["family"] = family or None
            claims[fields["id"]] = claim(**fields, source=path.name)
        except InputError as error:
            raise InputError(f"{path}, claim {fields['id']}: {error}") from None
    return list(claims.values())
