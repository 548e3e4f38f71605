"""The results of `regret`."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from symmdl.calculus.balls import arb
from symmdl.calculus.digits import Number
from symmdl.claims.minimax.plots import LABELS, gap_figure
from symmdl.coding.codes import Source, Worst
from symmdl.coding.values import Array, Estimate
from symmdl.core.errors import InputError
from symmdl.report.document import Block, Document, Paragraph, Span, Table, Text
from symmdl.report.minimax_shared import Scale, json_number, source_facts
from symmdl.report.result import Result

_CURVE_POINTS = 7
_LISTED_LETTERS = 12


def _type_data(source: Source, counts: Array) -> Any:
    """Return the letters' counts, or for a tree the counts after each state."""
    states = source.tree.closure
    by_state = dict(zip(map(states.spell, states.contexts), counts.tolist(), strict=True))
    return by_state if source.tree.depth else counts[0].tolist()


def _type_text(source: Source, counts: Array) -> str:
    data = _type_data(source, counts)
    if isinstance(data, dict):
        rows = (f"{state}: {','.join(map(str, row))}" for state, row in data.items() if any(row))
        return "; ".join(rows) or "all 0"
    if len(data) <= _LISTED_LETTERS:
        return ", ".join(map(str, data))
    return ", ".join(f"{len(list(run))} × {count}" for count, run in groupby(data))


def _cell(number: Number | None) -> Span:
    return "undecided" if number is None else number


@dataclass(frozen=True, repr=False)
class Regret(Result):
    model: str
    source: Source
    scale: Scale
    by_size: Mapping[int, Mapping[str, Worst]]
    compute: Callable[[int], Mapping[str, Worst]]
    stem = "regret"

    @property
    def n(self) -> int:
        return max(self.by_size)

    @property
    def asymptotic(self) -> Number | None:
        return self.scale.estimate(self.source.asymptotic(self.n))

    @property
    def worst(self) -> dict[str, Number | None]:
        return {code: self.scale.estimate(w.regret) for code, w in self.by_size[self.n].items()}

    def _gap(self, n: int, worst: Worst) -> Number | None:
        return self.scale.difference(worst.regret.ball, self.source.asymptotic(n).ball)

    def _ceiling(self, worst: Worst) -> float | None:
        """Return the upper bound of a search that was not exhaustive, rounded up."""
        if worst.ceiling is None or math.isinf(worst.ceiling):
            return None
        return math.ceil(1000 * float(self.scale.converted(arb(worst.ceiling)))) / 1000

    def with_curve(self) -> "Regret":
        """Return this result with the worst cases at shorter lengths too, for the plot."""
        ratio = max(2.0, (self.n / 4) ** (1 / (_CURVE_POINTS - 1)))
        sizes = {round(self.n / ratio**step) for step in range(_CURVE_POINTS)} - {0, 1} | {self.n}
        rows = {}
        for n in sorted(sizes):
            with suppress(InputError):  # A narrow range may hold no MLE of a short sequence.
                rows[n] = self.by_size.get(n) or self.compute(n)
        return replace(self, by_size=rows)

    def picture(self, kind: str) -> bytes | str:
        return Result.picture(self.with_curve(), kind)

    def files(self) -> dict[str, str | bytes]:
        return Result.files(self.with_curve())

    def data(self) -> dict[str, Any]:
        found, worst = self.by_size[self.n], self.worst
        curve = [
            {
                "n": n,
                "worst": {c: json_number(self.scale.estimate(w.regret)) for c, w in row.items()},
            }
            for n, row in self.by_size.items()
        ]
        return {
            "model": self.model,
            "n": self.n,
            "unit": self.scale.unit,
            "asymptotic": json_number(self.asymptotic),
            "worst": {"nml": None} | {code: json_number(value) for code, value in worst.items()},
            "error": {code: value and value.error for code, value in worst.items()},
            "gap": {code: json_number(self._gap(self.n, w)) for code, w in found.items()},
            "worst_type": {code: _type_data(self.source, w.counts) for code, w in found.items()},
            "search": {
                c: "exhaustive" if w.exhaustive else "lower bound" for c, w in found.items()
            },
            "upper_bound": {c: self._ceiling(w) for c, w in found.items() if not w.exhaustive},
            **source_facts(self.source)[0],
            **({"curve": curve} if len(curve) > 1 else {}),
        }

    def _status(self, worst: Worst) -> str:
        ceiling = self._ceiling(worst)
        return (
            "exhaustive"
            if worst.exhaustive
            else "lower bound" + ("" if ceiling is None else f"; at most {ceiling}")
        )

    def document(self) -> Document:
        unit, source = self.scale.unit, self.source
        rows: list[Sequence[Text]] = [
            (
                LABELS[code],
                _cell(self.worst[code]),
                _cell(self._gap(self.n, w)),
                self._status(w),
                "every type" if code == "nml" else _type_text(source, w.counts),
            )
            for code, w in self.by_size[self.n].items()
        ]
        header = ("code", f"regret ({unit})", f"above (S1) ({unit})", "search", "a worst type")
        blocks: list[Block] = [
            Paragraph(("(S1) is ", _cell(self.asymptotic), f" {unit}.")),
            Table("regret", header, rows),
            *source_facts(source)[1],
        ]
        if source.is_exponential:
            blocks.append(
                Paragraph("No tilt leaves this model, so the bundle code is modified Jeffreys.")
            )
        if len(self.by_size) > 1:
            codes = [code for code in LABELS if any(code in row for row in self.by_size.values())]
            gaps: list[Sequence[Text]] = [
                [
                    str(n),
                    *(
                        ("≥ " * (not row[c].exhaustive), _cell(self._gap(n, row[c])))
                        if c in row
                        else ""
                        for c in codes
                    ),
                ]
                for n, row in self.by_size.items()
            ]
            caption = f"Worst regret above (S1), in {unit}."
            blocks.append(
                Table("regret-by-length", ("n", *(LABELS[c] for c in codes)), gaps, caption)
            )
            blocks.append(gap_figure("regret", self.model, source, self.by_size, unit))
        return Document(f"Worst-case regret for {self.model}, n = {self.n}", blocks)


@dataclass(frozen=True, repr=False)
class CodeLengths(Result):
    model: str
    source: Source
    scale: Scale
    n: int
    counts: Array
    best: Estimate
    """-ln of the maximised likelihood."""
    regrets: Mapping[str, Estimate]
    laws: Mapping[str, Sequence[Estimate]]
    half_log_det_ratio: Estimate | None
    notes: Sequence[str]
    stem = "lengths"

    @property
    def lengths(self) -> dict[str, Number | None]:
        return {c: self.scale.difference(r.ball, -self.best.ball) for c, r in self.regrets.items()}

    def _law(self, code: str) -> list[Number | None]:
        return [Scale("nats", 10).estimate(p) for p in self.laws[code]]

    def data(self) -> dict[str, Any]:
        estimate = self.scale.estimate
        return {
            "model": self.model,
            "n": self.n,
            "unit": self.scale.unit,
            "type": _type_data(self.source, self.counts),
            "asymptotic": json_number(estimate(self.source.asymptotic(self.n))),
            "length": {code: json_number(x) for code, x in self.lengths.items()},
            "regret": {code: json_number(estimate(x)) for code, x in self.regrets.items()},
            "next": {code: list(map(json_number, self._law(code))) for code in self.laws},
            "half_log_det_ratio": json_number(estimate(self.half_log_det_ratio)),
            "note": " ".join(self.notes),
        }

    def document(self) -> Document:
        unit, estimate = self.scale.unit, self.scale.estimate
        rows: list[Sequence[Text]] = [
            (LABELS[code], _cell(length), _cell(estimate(self.regrets[code])))
            for code, length in self.lengths.items()
        ]
        blocks: list[Block] = [
            Paragraph(
                (
                    f"The counts are {_type_text(self.source, self.counts)}. (S1) is ",
                    _cell(estimate(self.source.asymptotic(self.n))),
                    f" {unit}.",
                )
            ),
            Table("lengths", ("code", f"length ({unit})", f"regret ({unit})"), rows),
        ]
        if self.laws:
            header = ("code", *(f"P(next = {x})" for x in range(self.source.tree.alphabet_size)))
            laws: list[Sequence[Text]] = [(LABELS[c], *map(_cell, self._law(c))) for c in self.laws]
            blocks.append(Table("next", header, laws))
        if ratio := estimate(self.half_log_det_ratio):
            blocks.append(Paragraph(("At the MLE, ½·log(det Ĵ/det J) is ", ratio, f" {unit}.")))
        return Document(
            f"Code lengths for {self.model}, n = {self.n}", [*blocks, *map(Paragraph, self.notes)]
        )
