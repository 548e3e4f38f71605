"""Columns of numbers, kept exact."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

from symmdl.core.errors import InputError
from symmdl.core.table import (
    NUMBER,
    Table,
    blaming,
    folded,
    is_missing,
    looks_numeric,
    read_table,
    source_name,
)

_GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}[{mark}]\d{{3}}") for mark in ".,"}


@dataclass(frozen=True)
class Observations:
    rows: list[tuple[Decimal, ...]]
    lines: Sequence[int]
    """Where each row came from, counted from 1."""
    source: str

    def place(self, row: tuple[Decimal, ...]) -> str:
        return self.source.replace("{line}", str(self.lines[self.rows.index(row)]))


def from_values(values: Iterable[object], width: int) -> Observations:
    """Return observations from numbers, or from rows of numbers. A float means what it prints."""
    rows = []
    for index, value in enumerate(values, 1):
        row = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
        cells = [_text(cell) for cell in row]
        if len(cells) != width or not all(NUMBER.fullmatch(c) and "," not in c for c in cells):
            wanted = "a finite number" if width == 1 else f"a row of {width} finite numbers"
            raise InputError(f"observation {index}: {value} is not {wanted}")
        rows.append(tuple(map(Decimal, cells)))
    if not rows:
        raise InputError("there are no observations")
    return Observations(rows, range(1, len(rows) + 1), "observation {line}")


def _text(value: object) -> str:
    if isinstance(value, Fraction) and value.denominator > 1:
        exact = Decimal(value.numerator) / value.denominator
        return str(exact if exact == value else value)
    return {"True": "1", "False": "0"}.get(str(value), str(value))


def read_columns(path: Path, columns: Sequence[str], variables: Sequence[str]) -> Observations:
    """Return one column for each variable. A column is a name in any case, or a number from 1.

    The separator, decimal mark, title lines and header are found from the content. "-" is
    standard input.
    """
    with blaming(path):
        table = read_table(path, columns)
        values = []
        for index in _choose(table, columns, variables):
            cells = numbers(table, index)
            exact = {cell: Decimal(cell) for cell in set(cells)}
            values.append([exact[cell] for cell in cells])
    rows = list(zip(*values, strict=True))
    return Observations(rows, table.lines, f"{source_name(path)}, row {{line}}")


def numeric_columns(table: Table) -> list[int]:
    """Return the columns that hold any number, leaving out an unnamed column of row names."""
    return [
        index
        for index in range(table.width)
        if (index or not table.header or table.header[0])
        and any(index < len(row) and looks_numeric(row[index]) for row in table.rows)
    ]


def _choose(table: Table, columns: Sequence[str], variables: Sequence[str]) -> list[int]:
    if not columns:
        if not set(map(folded, variables)) <= set(map(folded, table.header)):
            if len(usable := numeric_columns(table)) == len(variables):
                return usable
            raise InputError(
                f"choose {len(variables)} of its columns ({table.listing}) with --column"
            )
        columns = variables
    if len(columns) != len(variables):
        raise InputError(f"the family needs one column for each of {', '.join(variables)}")
    return [table.find(column) for column in columns]


def numbers(table: Table, column: int) -> list[str]:
    """Return a column's numbers with decimal points, or name the first cell that is not one."""
    cells = table.cells(column)
    distinct = dict.fromkeys(cells)
    for cell in distinct:
        if not NUMBER.fullmatch(cell):
            problem = "is a missing value" if is_missing(cell) else "is not a plain number"
            raise table.refusal(cells.index(cell), column, f"{cell!r} {problem}")
    marked = {mark: [cell for cell in distinct if mark in cell] for mark in ".,"}
    for mark, other in (",.", ".,"):
        if marked[mark] and (marked[other] or _may_group(table, marked[mark], mark, other)):
            raise table.refusal(
                cells.index(marked[mark][0]),
                column,
                f"the {mark!r} in {marked[mark][0]!r} may mark decimals or thousands; "
                "save the numbers with a decimal point and no thousands separator",
            )
    return [cell.replace(",", ".") for cell in cells] if marked[","] else cells


def _may_group(table: Table, cells: list[str], mark: str, other: str) -> bool:
    """Tell whether cells such as 1,234 leave the mark open, given the rest of the table."""
    if not all(map(_GROUPED[mark].fullmatch, cells)):
        return False
    decimal_marks = {
        sign
        for row in table.rows
        for cell in row
        for sign in ".,"
        if sign in cell and NUMBER.fullmatch(cell) and not _GROUPED[sign].fullmatch(cell)
    }
    return other in decimal_marks or (mark == "," and mark not in decimal_marks)
