"""Users' claims: claim files, and what each formula in one may name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec
import sympy as sp

from symmdl.calculus.region import Region, ordered, parse_range
from symmdl.claims.model import Statement, Verdict
from symmdl.claims.remainders import bound_values
from symmdl.claims.study import N
from symmdl.core.errors import InputError
from symmdl.core.files import read_toml
from symmdl.core.formula import Expr, as_expression, require_names, symbol
from symmdl.numeric.likelihood import Likelihood
from symmdl.numeric.point_series import interior_point
from symmdl.numeric.tails import MAX_SIZE
from symmdl.symbolic.definition import locate
from symmdl.symbolic.family import Family, load, numbered, parse_mean
from symmdl.symbolic.series import ESTIMATORS

MAX_CLAIMS = 2000


class _Entry(msgspec.Struct, forbid_unknown_fields=True):
    left: str | int
    right: str | int
    id: str | None = None
    family: str | None = None
    remainder: str | int | None = None
    at: str | int | list[str | int] | None = None
    ranges: dict[str, str] = {}
    sizes: list[int] | None = None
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

    @property
    def size(self) -> Expr:
        return self.family.size if self.family else N

    @property
    def estimators(self) -> dict[Expr, tuple[str, int]]:
        """The estimator and component for which each symbol that occurs stands."""
        count, used = (
            self.family.dimension if self.family else 0,
            sp.Tuple(self.left, self.right).free_symbols,
        )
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
    size = model.size if model else N
    names: dict[str, Expr] = {str(name): symbol(str(name)) for name in ranges or {}} | {"N": size}
    if model:
        names |= {s.name: s for name in ESTIMATORS for s in numbered(name, model.dimension)}
        for stem in ("xbar", "mle"):
            names |= {
                s.name: x for s, x in zip(numbered(stem, model.dimension), model.xbar, strict=True)
            }
    if taken := [name for name in ranges or {} if names[str(name)] != symbol(str(name)) or model]:
        raise InputError(
            f"{taken[0]} cannot be given a range: ranges are for the other symbols of a claim "
            "without a family"
        )
    region = ordered(
        [parse_range(names[str(name)], text, names) for name, text in (ranges or {}).items()]
    )
    for r in region:
        require_names(
            sp.Tuple(r.low, r.high), {other.symbol for other in region}, f"the range of {r.symbol}"
        )
    sides = as_expression(left, names), as_expression(right, names)
    require_names(
        sp.Tuple(*sides),
        set(names.values()),
        "the claim" if model else "the claim has no family, and",
    )
    bound = None if remainder is None else as_expression(remainder, names | {"N": N})
    if bound is not None:
        bound_values(bound, (10**6, 10**7))
    if sizes is not None and (
        len(sizes) < 3 or not all(a < b for a, b in pairwise([1, *sizes, MAX_SIZE + 1]))
    ):
        raise InputError("sizes must be three or more increasing whole numbers from 2 to 1e24")
    if expected not in list(Verdict):
        raise InputError(f"the expected verdict must be one of {', '.join(Verdict)}")
    if at is not None and not model:
        raise InputError("`at` is a value of the mean, so it needs a family")
    mean = parse_mean(at, model.dimension) if model and at is not None else None
    if model and mean:
        interior_point(Likelihood(model, mean), 24)
    text = f"{left} = {right}" + ("" if remainder is None else f" + O({remainder})")
    text += f", for the {model} family" * bool(
        model
    ) + f" at x̄ = {', '.join(map(str, mean or ()))}" * bool(mean)
    statement = Statement(id, source, text, expected=Verdict(expected))
    return UserClaim(statement, *sides, bound, model, mean, region, tuple(sizes) if sizes else None)


def read_claims(path: Path) -> list[UserClaim]:
    content = read_toml(path, _ClaimFile)
    if not 1 <= len(content.claim) <= MAX_CLAIMS:
        raise InputError(f"{path} must hold from 1 to {MAX_CLAIMS} [[claim]] tables")
    claims: dict[str, UserClaim] = {}
    for index, entry in enumerate(content.claim, 1):
        fields: dict[str, Any] = msgspec.structs.asdict(entry)
        fields["id"] = entry.id or f"claim-{index}"
        try:
            if fields["id"] in claims:
                raise InputError("its id is used twice")
            family = entry.family and locate(entry.family, path.parent)
            fields["family"] = family or None
            claims[fields["id"]] = claim(**fields, source=path.name)
        except InputError as error:
            raise InputError(f"{path}, claim {fields['id']}: {error}") from None
    return list(claims.values())
