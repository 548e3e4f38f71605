"""A derivation, step by step."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import sympy as sp

from symmdl.calculus.digits import Number
from symmdl.calculus.region import Range
from symmdl.core.formula import Expr, symbol
from symmdl.report import tex_text
from symmdl.report.document import (
    Block,
    Document,
    Equations,
    Heading,
    Math,
    Notation,
    Paragraph,
    Span,
    Table,
    Text,
    joined,
)
from symmdl.report.plain import plain
from symmdl.symbolic.coordinates import Coordinates
from symmdl.symbolic.derivation import Derived, Estimator, Formulas, InCoordinate
from symmdl.symbolic.estimators import Validity
from symmdl.symbolic.family import Family
from symmdl.symbolic.series import ESTIMATORS, LABELS

_Line = tuple[Math | Notation, str, Math | Notation]

_MARKS = {"mle": "mle", "laplace": "L", "mdl": "mdl", "bias_corrected": "bc"}
_DEFINITIONS = {
    "mle": ("The MLE solves ", Notation("η = x̄", r"\eta = \bar x")),
    "laplace": (
        "The generalised Laplace estimate is the Jeffreys posterior mean ",
        Notation(
            "∫η·exp(N(θ·x̄ − ψ))·√det g dθ / ∫exp(N(θ·x̄ − ψ))·√det g dθ",
            r"\int\eta\,w\,d\theta\big/\int w\,d\theta,\ w = e^{N(\theta\cdot\bar x - \psi)}\sqrt{\det g}",
        ),
    ),
    "mdl": (
        "The MDL estimate in η solves ",
        Notation("η = x̄ + A(η)/N", r"\eta = \bar x + A(\eta)/N"),
    ),
    "bias_corrected": (
        "The MLE, bias-corrected in θ, is ",
        Notation("θ̂ + g⁻¹A/N", r"\hat\theta + g^{-1}A/N"),
    ),
}
# With more parameters, the geometry in θ is too long to be worth printing twice.
_MAX_REPEATED = 2


@dataclass(frozen=True)
class PointValues:
    mean: list[Number]
    theta: list[Number]
    parameters: dict[str, Number]
    fisher: list[list[Number]]
    inverse_fisher: list[list[Number]]
    determinant: Number
    skewness: list[list[list[Number]]]
    contraction: list[Number]
    series: dict[str, list[list[Number]]]


def derivation_document(
    family: Family, derived: Derived, formal: dict[str, str], at: PointValues | None
) -> Document:
    blocks = [*_family(family), *_geometry(family, derived), *_estimators(family, derived, formal)]
    if derived.in_coordinate:
        blocks += _in_coordinate(family, derived.in_coordinate)
    blocks += _series(family, derived, formal)
    if at:
        blocks += _values(at, formal)
    if derived.unfinished:
        blocks.append(Heading("Not finished"))
        blocks += [
            Paragraph(f"{name.replace('_', ' ')}: {why}.")
            for name, why in derived.unfinished.items()
        ]
    return Document(f"The {family} family", _with_named_totals(blocks, family))


def _indexed(
    plain_name: str, latex: str, indices: Sequence[int], size: int, upper: bool = False
) -> Notation:
    index = (
        "".join(str(i + 1) for i in indices) if size < 10 else ",".join(str(i + 1) for i in indices)
    )
    if size == 1:
        return (
            Notation(f"1/{plain_name}", f"{latex}^{{-1}}") if upper else Notation(plain_name, latex)
        )
    mark = "^" if upper else "_"
    return Notation(f"{plain_name}{mark}{index}", f"{latex}{mark}{{{index}}}")


def _vector(plain_name: str, latex: str, values: Sequence[Expr]) -> list[_Line]:
    return [
        (_indexed(plain_name, latex, [i], len(values)), "=", Math(v)) for i, v in enumerate(values)
    ]


def _symmetric(matrix: Expr, upper: bool = False) -> list[_Line]:
    pairs = combinations_with_replacement(range(matrix.rows), 2)
    return [
        (_indexed("g", "g", pair, matrix.rows, upper), "=", Math(matrix[pair])) for pair in pairs
    ]


def _assigned(names: Sequence[Expr], values: Sequence[Expr]) -> list[_Line]:
    return [(Math(name), "=", Math(value)) for name, value in zip(names, values, strict=True)]


def _membership(r: Range) -> _Line:
    low, high = tex_text.formula(r.low), tex_text.formula(r.high)
    if r.listed:
        latex = rf"\lbrace {', '.join(map(tex_text.formula, r.listed))}\rbrace"
    elif r.integer:
        middle = "," if r.high - r.low == 1 else r", \ldots,"
        latex = rf"\lbrace {low}{middle} {high}\rbrace"
    else:
        latex = rf"\left({low},\ {high}\right)"
    return Math(r.symbol), "∈", Notation(str(r).replace("**", "^"), latex)


_PSI = Notation("psi", r"\psi")


def _family(family: Family) -> Iterator[Block]:
    definition = family.definition
    yield Heading("1. The exponential form")
    if definition.description:
        yield Paragraph(f"{definition.description}.")
    ranges = [_membership(r) for r in (*definition.support, *definition.parameters)]
    if definition.density is None:
        yield Equations([(_PSI, "=", Math(definition.psi)), *ranges])
        return
    variables = ", ".join(plain(Math(r.symbol)) for r in definition.support)
    latex = ", ".join(tex_text.formula(r.symbol) for r in definition.support)
    yield Equations(
        [(Notation(f"p({variables})", f"p({latex})"), "=", Math(definition.density)), *ranges]
    )
    yield Paragraph(
        (
            "Its logarithm separates as ",
            Notation("ln h + θ·F − ψ", r"\ln h + \theta\cdot F - \psi"),
            ", with",
        )
    )
    lines = [*_vector("F", "F", family.statistics), (Notation("h", "h"), "=", Math(family.carrier))]
    yield Equations(
        [
            *lines,
            *_assigned(family.theta, family.geometry.natural),
            (_PSI, "=", Math(family.geometry.psi)),
        ]
    )


def _domain(system: Coordinates, label: str) -> Iterator[Block]:
    if system.parameters:
        yield Paragraph(f"Solving for the parameters in terms of {label}:")
        yield Equations(_assigned(list(system.parameters), list(system.parameters.values())))
    else:
        yield Paragraph(f"No closed form was found for the parameters in terms of {label}.")
    if system.region:
        yield Paragraph(f"The domain of {label} is")
        yield Equations([_membership(r) for r in system.region])
    elif system.conditions:
        yield Paragraph(
            f"The domain of {label} is the image of the parameters' ranges, and lies within"
        )
        yield Equations(
            [(Math(condition), ">", Math(sp.S.Zero)) for condition in system.conditions]
        )
    else:
        yield Paragraph(f"The domain of {label} is the image of the parameters' ranges.")


def _formulas(family: Family, formulas: Formulas) -> Equations:
    size = family.dimension
    return Equations(
        [
            *_assigned(family.eta, formulas.eta),
            *_symmetric(formulas.fisher),
            *_symmetric(formulas.inverse_fisher, upper=True),
            *[(Notation("det g", r"\det g"), "=", Math(formulas.determinant))] * (size > 1),
            *(
                (_indexed("T", "T", key, size), "=", Math(v))
                for key, v in formulas.skewness.items()
            ),
            *(
                (
                    Notation(f"T_{i}jk g^jk", f"T_{{{i}jk}}g^{{jk}}")
                    if size > 1
                    else Notation("T/g", "T/g"),
                    "=",
                    Math(v),
                )
                for i, v in enumerate(formulas.contraction, 1)
            ),
        ]
    )


def _geometry(family: Family, derived: Derived) -> Iterator[Block]:
    yield Heading("2. The natural parameter")
    if derived.natural:
        yield from _domain(derived.natural, "θ")
    in_theta, own = derived.in_theta, derived.in_parameters
    if in_theta:
        yield Paragraph("There the potential is")
        yield Equations([(_PSI, "=", Math(in_theta.psi))])
    yield Heading("3. The geometry")
    gradients = Notation(
        "η = ∇ψ, g = ∇²ψ, T = ∇³ψ", r"\eta = \nabla\psi,\ g = \nabla^2\psi,\ T = \nabla^3\psi"
    )
    polygamma = (
        (" ", Notation("polygamma(k, ·)", r"\Psi_k"), " is the polygamma function.")
        if family.geometry.fisher.has(sp.polygamma)
        else ()
    )
    yield Paragraph(
        ("Differentiating in θ gives ", gradients, ". Both g and T are symmetric.", *polygamma)
    )
    same = family.geometry.natural == family.parameters
    shown = [
        ("θ", in_theta if family.dimension <= _MAX_REPEATED or same else None),
        ("the parameters", None if same and in_theta else own),
    ]
    for label, formulas in shown:
        if formulas:
            yield Paragraph(f"In terms of {label}:")
            yield _formulas(family, formulas)
            yield Paragraph(f"The Jeffreys prior, as a density in {label}:")
            yield Equations([(Notation("w", "w"), "∝", Math(formulas.jeffreys))])
    if derived.jeffreys_integral is not None:
        yield Paragraph(
            "It is improper:" if derived.jeffreys_integral == sp.oo else "It is proper:"
        )
        yield Equations(
            [
                (
                    Notation("∫√det g dθ", r"\int\sqrt{\det g}\,d\theta"),
                    "=",
                    Math(derived.jeffreys_integral),
                )
            ]
        )
    yield Heading("4. The mean parameter")
    if derived.mean:
        yield from _domain(derived.mean, "η")
    if derived.fisher_in_eta is not None:
        yield Paragraph("The variance function is")
        yield Equations(_symmetric(derived.fisher_in_eta))


def _validity(validity: Validity, size: Expr) -> tuple[Span, ...]:
    first = (
        (Math(size), " > ", Math(validity.above))
        if validity.above >= 1
        else ("every ", Math(size), " ≥ 1")
    )
    return joined(
        [first, *((Math(condition), " > 0") for condition in validity.conditions)], " and "
    )


def _marked(name: Expr, mark: str) -> Notation:
    return Notation(
        f"{plain(Math(name))} ({mark})",
        rf"\left({tex_text.formula(name)}\right)_{{\mathrm{{{mark}}}}}",
    )


def _closed_form(family: Family, found: Estimator, mark: str) -> Equations:
    pairs = [*zip(family.eta, found.eta, strict=True), *found.parameters]
    return Equations([(_marked(name, mark), "=", Math(value)) for name, value in pairs])


def _estimators(family: Family, derived: Derived, formal: dict[str, str]) -> Iterator[Block]:
    yield Heading("5. The estimators")
    shift = Notation("A_i = ½·T_ijk·g^jk", r"A_i = \tfrac12 T_{ijk}g^{jk}")
    yield Paragraph(
        (
            Notation("x̄", r"\bar x"),
            " is the mean of F over ",
            Math(family.size),
            " observations, and lies inside the mean domain. Put ",
            shift,
            ".",
        )
    )
    if derived.abbreviations:
        yield Equations(
            _assigned(list(derived.abbreviations), list(derived.abbreviations.values()))
        )
    for name, definition in _DEFINITIONS.items():
        found: Estimator | None = getattr(derived, name)
        warning = f" Beware: {formal[name]}." if name in formal else ""
        if found is None:
            yield Paragraph(
                (*definition, f". No closed form was found; its series is below.{warning}")
            )
            continue
        holds = (
            ()
            if name == "mle"
            else (
                f" {found.form.method}, for ",
                *_validity(found.form.validity, family.size),
                ":",
            )
        )
        yield Paragraph((*definition, f".{warning}", *holds))
        yield _closed_form(family, found, _MARKS[name])
    if (predictive := derived.predictive) is None:
        yield Paragraph(
            "No closed form was found for the Jeffreys predictive, the posterior mean of the density."
        )
        return
    yield Paragraph(
        (
            "The Jeffreys predictive is the posterior mean of the density. For ",
            *_validity(predictive.validity, family.size),
            ":",
        )
    )
    lines: list[_Line] = [(Notation("p_B", "p_B"), "=", Math(predictive.density))]
    for outcome, mass in predictive.table.items() if len(predictive.table) <= 3 else ():
        label = ", ".join(map(str, outcome))
        lines.append(
            (
                Notation(f"p_B({label})", f"p_B({', '.join(map(tex_text.formula, outcome))})"),
                "=",
                Math(mass),
            )
        )
    yield Equations(lines)


def _in_coordinate(family: Family, found: InCoordinate) -> Iterator[Block]:
    yield Heading("In the chosen coordinate")
    yield Equations(_vector("u", "u", found.coordinate))
    yield Paragraph(
        ("The MDL estimate in u solves ", Notation("η = x̄ + B/N", r"\eta = \bar x + B/N"), ", with")
    )
    yield Equations(_vector("B", "B", found.shift))
    if found.mdl:
        yield Paragraph(
            ("Its stationary point, for ", *_validity(found.mdl.form.validity, family.size), ":")
        )
        yield _closed_form(family, found.mdl, "mdl")
    yield Paragraph("The MLE of u, bias-corrected by equation (4), with any parameter at its MLE:")
    yield Equations(_vector("u_bc", r"\tilde u", found.corrected))


def _series(family: Family, derived: Derived, formal: dict[str, str]) -> Iterator[Block]:
    series = derived.series
    if series is None or not series.coefficients["mdl"]:
        return
    yield Heading("6. The series in 1/N")
    form = Notation("x̄ + c_1/N + c_2/N² + …", r"\bar x + c_1/N + c_2/N^2 + \cdots")
    where = "" if series.in_mean else " The parameters are taken at the MLE."
    order = len(series.coefficients["mdl"])
    if series.explicit < order:
        names = (
            "V_k is the k-th derivative of g in η"
            if family.dimension == 1
            else "g_ij_kl is g_ij differentiated in η_k and η_l, and h is the inverse of g"
        )
        where += f" From c_{series.explicit + 1} on, {names}, at x̄."
    yield Paragraph(
        (
            "Each estimate of η is ",
            form,
            f".{where}",
            *(f" The {LABELS[n]} series is formal." for n in formal),
        )
    )
    lines: list[_Line] = []
    for power in range(order):
        rows = {name: series.coefficients[name][power] for name in ESTIMATORS}
        shared = all(row == rows["mdl"] for row in rows.values())
        for name, row in [("", rows["mdl"])] if shared else rows.items():
            mark = _MARKS.get(name, "all")
            for i, value in enumerate(row, 1):
                index = f"{power + 1},{i}" if family.dimension > 1 else str(power + 1)
                lines.append(
                    (
                        Notation(f"c_{index} ({mark})", rf"c_{{{index}}}^{{\mathrm{{{mark}}}}}"),
                        "=",
                        Math(value),
                    )
                )
    yield Equations(lines)


def _values(at: PointValues, formal: dict[str, str]) -> Iterator[Block]:
    size = len(at.mean)
    axes = range(size)
    rows: list[tuple[Text, Text]] = [
        (_indexed("xbar", r"\bar x", [i], size), at.mean[i]) for i in axes
    ]
    rows += [(_indexed("theta", r"\hat\theta", [i], size), at.theta[i]) for i in axes]
    rows += [(Math(symbol(name)), value) for name, value in at.parameters.items()]
    rows += [
        (_indexed("g", "g", (i, j), size), at.fisher[i][j])
        for i, j in combinations_with_replacement(axes, 2)
    ]
    rows += [(Notation("det g", r"\det g"), at.determinant)]
    rows += [
        (_indexed("T", "T", (i, j, k), size), at.skewness[i][j][k])
        for i, j, k in combinations_with_replacement(axes, 3)
    ]
    rows += [
        (Notation(f"T_{i + 1}jk g^jk", f"T_{{{i + 1}jk}}g^{{jk}}"), at.contraction[i]) for i in axes
    ]
    yield Heading("7. Values at the given mean")
    yield Table("geometry", ("quantity", "value"), rows)
    terms = [
        (LABELS[name] + " (formal)" * (name in formal), str(power), str(i), value)
        for name, powers in at.series.items()
        for power, row in enumerate(powers)
        for i, value in enumerate(row, 1)
    ]
    yield Table("series", ("estimator", "power of 1/N", "component", "coefficient"), terms)


def _with_named_totals(blocks: list[Block], family: Family) -> list[Block]:
    """After the first step, write each integral or sum as Z_k, and define those at the end."""
    start = next(i for i, block in enumerate(blocks) if isinstance(block, Heading) and i)
    names: dict[Expr, Expr] = {}

    def named(side: Math | Notation) -> Math | Notation:
        if isinstance(side, Notation):
            return side
        for node in sorted(side.expression.atoms(sp.Integral, sp.Sum), key=sp.default_sort_key):
            names.setdefault(node, symbol(f"{family.unused('Z', 'M')}_{len(names)}"))
        return Math(side.expression.xreplace(names))

    rest = [
        replace(b, lines=[(a, sign, named(c)) for a, sign, c in b.lines])
        if isinstance(b, Equations)
        else b
        for b in blocks[start:]
    ]
    glossary = [
        Heading("The integrals and sums"),
        Equations(_assigned(list(names.values()), list(names))),
    ]
    return [*blocks[:start], *rest, *(glossary if names else ())]
