"""Proposition 1, and the closed forms against the definitions."""

from collections.abc import Callable
from typing import Any

import sympy as sp

from symmdl.calculus.balls import Ball, bits_for, precision, rational
from symmdl.calculus.gauss import gauss_hermite
from symmdl.calculus.program import GUARD_BITS, evaluate
from symmdl.calculus.region import total
from symmdl.claims.estimators.assumptions import declared, expecting, interior, posterior_mean
from symmdl.claims.estimators.geometry import NO_DENSITY, integral_digits
from symmdl.claims.identities import agreement, together
from symmdl.claims.model import Finding, Statement, Verdict
from symmdl.claims.study import FamilyCheck, Study
from symmdl.core.formula import Expr
from symmdl.numeric.orders import power_of_ten
from symmdl.symbolic import estimators
from symmdl.symbolic.series import ESTIMATORS

_SIZE = 10**4
# By dimension: the order of the rule that mixes the densities, and the digits that it can give.
_MIXTURES = {1: (6, 12), 2: (4, 8)}
_COARSEST = (2, 4)


def _moments(density: Expr, study: Study, digits: int) -> list[Ball]:
    """Return the mass of a density, then its mean of each statistic."""
    support = study.family.definition.support
    integrals = [total(density * f, support) for f in (sp.S.One, *study.family.statistics)]
    return evaluate(integrals, bits_for(digits) + GUARD_BITS + 8)


def _mixture(study: Study, order: int) -> tuple[Expr, list[Ball]]:
    """Return the predictive as a finite mixture of typed densities, and η averaged likewise."""
    family, likelihood = study.family, study.likelihood
    posterior = likelihood.posterior(_SIZE)(list(range(1, family.dimension + 1)))
    parameters, nodes = likelihood.function(family.parameters), []

    def visit(stage: Any, outer: tuple[Ball, ...]) -> Callable[[Ball], Any]:
        def at(u: Ball) -> Any:
            if len(outer) + 1 < family.dimension:
                return visit(stage(u), (*outer, u))
            values = stage(u)
            nodes.append(
                dict(zip(family.parameters, map(rational, parameters([*outer, u])), strict=True))
            )
            return [
                *values,
                *(values[0] * (i + 1 == len(nodes)) for i in range(order**family.dimension)),
            ]

        return at

    with precision(128):
        whole, *rest = gauss_hermite(
            visit(posterior.stage(80), ()), posterior.mode, posterior.spread, order
        )
        gaps, weights = rest[: family.dimension], rest[family.dimension :]
        mean = [x + gap / whole for x, gap in zip(likelihood.mean.balls(), gaps, strict=True)]
        terms = (
            rational(w / whole) * family.definition.density.xreplace(node)
            for w, node in zip(weights, nodes, strict=False)
        )
        return sp.Add(*terms), mean


def projection(study: Study) -> Finding:
    """Integrate ln p(x|θ) against the predictive, and maximise that over the family."""
    family, likelihood = study.family, study.likelihood
    if family.definition.density is None:
        return NO_DENSITY
    for hypothesis in (interior, posterior_mean):
        if not (found := hypothesis(study)).verdict.holds:
            return expecting(found, declared(study, 1, 2))
    order, digits = _MIXTURES.get(family.dimension, _COARSEST)
    predictive, averaged = _mixture(study, order)
    exact_digits = min(12, integral_digits(family))
    _, *moments = _moments(predictive, study, exact_digits)
    nearest = likelihood.values(family.geometry.eta, likelihood.locate(moments, 64), 64)
    how = f"at N = {power_of_ten(_SIZE)}, the member nearest to the predictive"
    same_rule = agreement(nearest, averaged, exact_digits, how)
    reported = study.solution("laplace", _SIZE).eta
    found = together([same_rule, agreement(nearest, reported, min(digits, exact_digits), how)])
    return expecting(found, declared(study, 1, 2))


def closed_forms(study: Study) -> Finding:
    """Compare each closed form with its definition, at a size where every term matters."""
    family, likelihood = study.family, study.likelihood
    if not (found := interior(study)).verdict.holds:
        return expecting(found, declared(study, 1))
    size, digits = (40, 15) if family.dimension <= 2 else (_SIZE, 10)
    values = dict(zip(family.xbar, likelihood.mean.exact, strict=True)) | {
        family.size: sp.Integer(size)
    }
    findings, names = [], []

    def compare(name: str, derived: list[Ball], computed: list[Ball], digits: int) -> None:
        findings.append(agreement(computed, derived, digits, f"the definition of {name}"))
        names.append(name)

    for name in ESTIMATORS:
        form = getattr(estimators, name)(family)
        if form is not None and form.validity.holds(values, size):
            solution = (
                study.solution(name, size)
                if size == _SIZE
                else getattr(likelihood, name)(size, bits_for(digits + 2))
            )
            if not solution.eta or None in solution.eta:
                return Finding(
                    Verdict.REFUTED, f"{name} has a closed form at N = {size}, yet {solution.note}"
                )
            compare(
                name,
                evaluate([eta.xreplace(values) for eta in form.eta], 200),
                list(solution.eta),
                digits,
            )
            if name == "laplace" and (predictive := estimators.predictive(family)):
                reach = min(digits, integral_digits(family))
                moments = _moments(predictive.density.xreplace(values), study, reach)
                compare(
                    "the predictive", moments, [evaluate([sp.S.One], 64)[0], *solution.eta], reach
                )
    if not findings:
        return Finding(Verdict.INAPPLICABLE, "no estimator has a closed form", Verdict.INAPPLICABLE)
    if not (weakest := together(findings)).verdict.holds:
        return weakest
    least = min(digits, integral_digits(family)) if "the predictive" in names else digits
    return Finding(
        Verdict.SUPPORTED, f"{least} digits at N = {size}, for {', '.join(names).replace('_', '-')}"
    )


CHECKS: list[FamilyCheck] = [
    (
        Statement(
            "proposition-1",
            "Estimator paper, section 3",
            "The KL projection of the Bayes predictive onto the family has the posterior mean of η",
            r"The KL projection of $p_B$ onto the family has the posterior mean of $\eta$",
        ),
        projection,
    ),
    (
        Statement(
            "closed-forms",
            "Derived here",
            "Each closed form equals the estimate computed from its definition",
        ),
        closed_forms,
    ),
]
