"""A family as its user wrote it: a family file, or the same fields given directly."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import msgspec
import sympy as sp

from symmdl.calculus.region import Range, Region, ordered, parse_range
from symmdl.core.errors import InputError
from symmdl.core.files import read_toml
from symmdl.core.formula import Expr, as_expression, parse_list, require_names, symbol

MAX_PARAMETERS = 20


class Checks(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Where `verify` tests a family, and what it should find there. None expects nothing."""

    mean: tuple[str | int, ...] = ()
    failing_assumptions: tuple[int, ...] | None = None
    local_mdl: bool | None = None


class FamilyFile(msgspec.Struct, forbid_unknown_fields=True):
    """Format 1 of a family file."""

    parameters: dict[str, str]
    density: str | None = None
    psi: str | None = None
    support: str | dict[str, str] | None = None
    variable: str | None = None
    statistics: list[str] | None = None
    constants: dict[str, str | int] = {}
    name: str | None = None
    description: str = ""
    verify: Checks = Checks()
    format: int = 1


@dataclass(frozen=True)
class Definition:
    """The parsed fields. There is a density and a support, or else ψ."""

    name: str
    description: str
    parameters: tuple[Range, ...]
    density: Expr | None
    psi: Expr | None
    support: Region
    statistics: tuple[Expr, ...] | None
    checks: Checks


def catalogue() -> dict[str, Path]:
    """Return the built-in family files by name."""
    folder = Path(str(files("symmdl.symbolic") / "catalogue"))
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def locate(family: str | Path, folder: Path = Path()) -> Path:
    """Return the file for a catalogue name, or for a path relative to `folder`."""
    known = catalogue()
    name = str(family).lower().replace("-", "_").replace(" ", "_")
    if isinstance(family, str) and name in known:
        return known[name]
    path = folder / family
    if len(str(family)) < 250 and path.is_file():
        return path
    raise InputError(
        f"{str(family)!r} is neither a file nor a family of the catalogue ({', '.join(known)})"
    )


def read_definition(path: Path) -> Definition:
    fields = read_toml(path, FamilyFile)
    given: dict[str, Any] = msgspec.structs.asdict(fields)
    given["name"] = fields.name or path.stem
    del given["format"]
    try:
        return define(checks=given.pop("verify"), **given)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def define(
    density: object = None,
    *,
    parameters: Mapping[object, str],
    support: str | Mapping[object, str] | None = None,
    variable: object = None,
    statistics: Sequence[object] | str | None = None,
    psi: object = None,
    constants: Mapping[object, object] | None = None,
    name: str,
    description: str = "",
    checks: Checks | None = None,
) -> Definition:
    """Parse a family's fields. A formula is text or a SymPy expression."""
    if (density is None) == (psi is None):
        raise InputError("a family needs either a density or psi, and not both")
    if not 1 <= len(parameters) <= MAX_PARAMETERS:
        raise InputError(f"a family needs from 1 to {MAX_PARAMETERS} parameters")
    names = _constants(constants or {})
    ranges = _ranges(parameters, names, "parameter")
    if discrete := [r.symbol for r in ranges if r.discrete]:
        raise InputError(
            f"the parameter {discrete[0]} must range over an interval; "
            "a known integer belongs under constants"
        )
    known = {r.symbol for r in ranges}
    if density is None:
        if support is not None or statistics is not None:
            raise InputError("a family given by psi has no support or statistics")
        potential = as_expression(psi, names)
        require_names(potential, known, "psi")
        return Definition(name, description, ranges, None, potential, (), None, checks or Checks())
    if support is None:
        raise InputError('a density needs a support, such as "(0, oo)" or "0..oo"')
    if isinstance(support, str):
        support = {variable or _variable(as_expression(density, names), known): support}
    region = ordered(_ranges(support, names, "variable", known))
    variables = {r.symbol for r in region}
    formula = as_expression(density, names)
    require_names(formula, known | variables, "the density")
    if isinstance(statistics, str):
        statistics = parse_list(statistics, names)
    chosen = None if statistics is None else tuple(as_expression(s, names) for s in statistics)
    for statistic in chosen or ():
        require_names(statistic, variables, f"the statistic {statistic}")
    return Definition(name, description, ranges, formula, None, region, chosen, checks or Checks())


def _constants(constants: Mapping[object, object]) -> dict[str, Expr]:
    values: dict[str, Expr] = {}
    for name, text in constants.items():
        value = as_expression(text, values)
        require_names(value, set(), f"the constant {name}")
        values[symbol(str(name)).name] = value
    return values


def _ranges(
    texts: Mapping[object, str],
    names: dict[str, Expr],
    kind: str,
    parameters: set[Expr] | None = None,
) -> tuple[Range, ...]:
    """Parse ranges, and declare their symbols in `names`."""
    symbols = [symbol(str(name)) for name in texts]
    for declared in symbols:
        if declared.name in names:
            raise InputError(f"the name {declared} is declared twice")
        names[declared.name] = declared
    ranges = tuple(map(lambda s, text: parse_range(s, text, names), symbols, texts.values()))
    for r in ranges:
        limits = sp.Tuple(r.low, r.high)
        if moving := sorted(map(str, limits.free_symbols & (parameters or set()))):
            raise InputError(
                f"not an exponential family: the support depends on the parameter {moving[0]}"
            )
        require_names(limits, set(symbols), f"the range of the {kind} {r.symbol}")
    ordered(ranges)
    return ranges


def _variable(density: Expr, parameters: set[Expr]) -> str:
    others = sorted(map(str, density.free_symbols - parameters))
    return others[0] if len(others) == 1 else "x"
