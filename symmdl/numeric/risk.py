"""KL risk and the Jeffreys code's expected redundancy, at a finite N."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial

import sympy as sp

from symmdl.calculus.balls import NAN, Ball, arb, dot, finite, precision, rational
from symmdl.calculus.program import Program
from symmdl.calculus.region import margins
from symmdl.core.errors import InputError, Undecided
from symmdl.core.formula import Expr
from symmdl.core.worker import within
from symmdl.numeric import estimates
from symmdl.numeric.evidence import closed_log_evidence, log_evidence, log_jeffreys_integral
from symmdl.numeric.likelihood import Likelihood
from symmdl.numeric.point_series import values_at
from symmdl.numeric.sampling_law import Average, average
from symmdl.symbolic import estimators
from symmdl.symbolic.coordinates import mean_coordinates
from symmdl.symbolic.derivation import STEP_SECONDS
from symmdl.symbolic.estimators import ClosedForm, Validity
from symmdl.symbolic.family import Family
from symmdl.symbolic.series import ESTIMATORS

# (x̄ as balls, the likelihood at x̄) ↦ the parameters of the estimate, or NaNs
_Rule = Callable[[Sequence[Ball], Callable[[], Likelihood]], Sequence[Ball]]


def _closed_forms(family: Family) -> tuple[dict[str, ClosedForm | None], dict[Expr, Expr] | None]:
    forms = {name: getattr(estimators, name)(family) for name in ("mle", *ESTIMATORS)}
    return forms, mean_coordinates(family).parameters


@cache
def _closed_in_time(family: Family) -> tuple[dict[str, ClosedForm | None], dict[Expr, Expr] | None]:
    try:
        return within(STEP_SECONDS, partial(_closed_forms, family))
    except Undecided:
        return dict.fromkeys(("mle", *ESTIMATORS)), None


class Risks:
    """Risks when the data come from the member with the given mean."""

    def __init__(self, family: Family, mean: Sequence[Expr], bits: int) -> None:
        self.family, self.truth, self.bits = family, Likelihood(family, mean), bits
        geometry = family.geometry
        self.psi, *self.theta = values_at(
            self.truth, [geometry.psi, *geometry.natural], 2 * bits + 128
        )
        self._member = Program(
            [geometry.psi, *geometry.natural, *margins(family.region)], family.parameters
        )
        self._evidence: dict[int, Average] = {}

    def divergence(self, parameters: Sequence[Ball]) -> Ball:
        """Return KL(truth ‖ member), or NaN if the parameters are not inside their ranges."""
        psi, *rest = self._member(parameters)
        theta, inside = rest[: len(parameters)], rest[len(parameters) :]
        if not all(margin > 0 for margin in inside):
            return NAN
        return (
            psi
            - self.psi
            - dot(self.truth.mean.balls(), (a - b for a, b in zip(theta, self.theta, strict=True)))
        )

    def plug_in(
        self, size: int, written: Mapping[str, Sequence[Expr]] | None = None
    ) -> dict[str, Average]:
        """Return the risks of the MLE, the three estimators and any `written` in x̄ and N."""
        forms, inverse = _closed_in_time(self.family)
        rules, cheap = {}, True
        for name, formulas in (written or {}).items():
            values = dict(zip(self.family.eta, formulas, strict=True))
            parameters = inverse and {p: f.xreplace(values) for p, f in inverse.items()}
            forms = forms | {
                name: ClosedForm(tuple(formulas), parameters, Validity(sp.S.Zero, ()), "")
            }
        for name, form in forms.items():
            if form is not None and form.parameters is not None:
                rules[name] = self._closed_rule(form, size)
            else:
                rules[name], cheap = (
                    partial(
                        self._solved, name, form if name not in ("mle", *ESTIMATORS) else None, size
                    ),
                    False,
                )

        def divergences(mean: Sequence[Ball], exact: Sequence[Expr] | None) -> list[Ball]:
            likelihood = cache(
                lambda: Likelihood(self.family, exact or [rational(x) for x in mean])
            )
            return [self.divergence(rule(mean, likelihood)) for rule in rules.values()]

        return dict(
            zip(rules, average(self.truth, size, divergences, self.bits, cheap), strict=True)
        )

    def _closed_rule(self, form: ClosedForm, size: int) -> _Rule:
        family, count = self.family, self.family.dimension
        program = Program(
            [*(form.parameters or {}).values(), *form.validity.conditions],
            [family.size, *family.xbar],
        )

        def rule(mean: Sequence[Ball], _: object) -> Sequence[Ball]:
            values = program([arb(size), *mean])
            valid = size > form.validity.above and all(c > 0 for c in values[count:])
            return values[:count] if valid else [NAN] * count

        return rule

    def _solved(
        self,
        name: str,
        written: ClosedForm | None,
        size: int,
        mean: Sequence[Ball],
        at: Callable[[], Likelihood],
    ) -> Sequence[Ball]:
        family, bits = self.family, self.bits + 2 * size.bit_length()
        nothing = [NAN] * family.dimension
        likelihood = at()
        if written is not None:
            eta = Program(written.eta, [family.size, *family.xbar])([arb(size), *mean])
            try:
                likelihood = Likelihood(family, [rational(x) for x in eta]) if finite(eta) else None
                solution = likelihood and estimates.mle(likelihood, bits)
            except InputError:
                return nothing
        elif name == "mle":
            solution = estimates.mle(likelihood, bits)
        else:
            solution = estimates.SOLVERS[name](likelihood, size, bits)
        if solution and solution.status == estimates.Status.UNDECIDED:
            raise Undecided(solution.note)
        if (
            not likelihood
            or not solution
            or solution.status not in (estimates.Status.OK, estimates.Status.LOCAL)
        ):
            return nothing
        return likelihood.values(
            family.parameters, solution.point or likelihood.locate(solution.eta, bits), bits
        )

    def _excess(self, size: int) -> Average:
        """Return E[ln p(x^N|θ) - ln ∫p(x^N|θ′)·√det g dθ′]: the redundancy without its constant."""
        if size not in self._evidence:
            closed, bits = closed_log_evidence(self.family), self.bits + 2 * size.bit_length()

            def log_ratio(mean: Sequence[Ball], exact: Sequence[Expr] | None) -> list[Ball]:
                own = size * (dot(self.theta, mean) - self.psi)
                if closed is not None:
                    return [own - closed(mean, size)]
                return [
                    own
                    - log_evidence(
                        Likelihood(self.family, exact or [rational(x) for x in mean]), size, bits
                    )
                ]

            (self._evidence[size],) = average(self.truth, size, log_ratio, bits, closed is not None)
        return self._evidence[size]

    def bayes(self, size: int) -> Average:
        """Return the predictive's risk: what one more observation adds to the redundancy."""
        now, later = self._excess(size), self._excess(size + 1)
        with precision(2 * self.bits + 128):
            return Average(later.value - now.value if now.omitted.is_zero() else NAN, now.omitted)

    def redundancy(self, size: int) -> Ball:
        """Return the Jeffreys code's expected redundancy, which is +∞ for an improper prior."""
        constant = log_jeffreys_integral(self.family, self.bits)
        with precision(2 * self.bits + 128):
            return self._excess(size).value + constant if constant.is_finite() else constant

    def clarke_barron(self, size: int) -> Ball:
        """Return (d/2)·ln(N/2πe) + ln ∫√det g."""
        with precision(self.bits + 64):
            spread = (size / (2 * arb.pi() * arb.const_e())).log() * self.family.dimension / 2
            return spread + log_jeffreys_integral(self.family, self.bits)
