"""Columns of numbers, from tables as people save them."""

import csv
import io
import re
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

from symmdl.core.errors import InputError
from symmdl.core.files import read_text

MAX_DATA_BYTES = 200_000_000

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,3})?", re.ASCII)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+")
_MISSING = {"", "na", "nan", "n/a", "#n/a", "null", "none", "-", "?", "inf", "-inf"}
_SNIFFED_LINES = 200

_Line = tuple[int, list[str]]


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
        is_row = isinstance(value, Iterable) and not isinstance(value, str)
        cells = [_text(cell) for cell in value] if is_row else [_text(value)]
        if len(cells) != width or not all(_NUMBER.fullmatch(c) and "," not in c for c in cells):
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
    text = sys.stdin.read() if str(path) == "-" else read_text(path, MAX_DATA_BYTES)
    try:
        lines = _split(text)
        header, body = _header_and_body(lines)
        indices = _choose(header, body, columns, variables)
        values = [_column(body, i, header[i] if header else str(i + 1)) for i in indices]
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None
    return Observations(
        list(zip(*values, strict=True)), [n for n, _ in body], f"{path}, row {{line}}"
    )


def _split(text: str) -> list[_Line]:
    """Return the rows that hold anything, split at the separator that the last rows share."""
    text = text.replace("−", "-").replace("\u00a0", " ")
    filled = [line for line in text.splitlines() if line.strip() and not line.startswith("#")]
    sample = filled[-_SNIFFED_LINES:]
    sample = sample[len(sample) // 2 :]
    separator = next(
        (s for s in "\t;|," if 2 * sum(s in line for line in sample) > len(sample)), " "
    )
    if separator == "," and _is_one_column(filled, sample):
        separator = "\t"
    source = io.StringIO(text, newline="")
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
    rows = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
    lines = [(number, row) for number, row in rows if any(row) and not _is_comment(row)]
    if separator == " ":
        lines = [(number, [cell for cell in row if cell]) for number, row in lines]
    return lines


def _is_comment(row: list[str]) -> bool:
    return row[0].startswith("#") and row[0].lower() not in _MISSING


def _is_one_column(filled: list[str], sample: list[str]) -> bool:
    """Tell a single column with decimal commas from two columns of integers."""
    cells = [line.strip().strip('"') for line in sample]
    if not all(_NUMBER.fullmatch(cell) or cell.lower() in _MISSING for cell in cells):
        return False
    words = [line for line in filled if not _NUMBER.fullmatch(line.strip().strip('"'))]
    words = [line for line in words if line.strip().lower() not in _MISSING]
    if words:
        return len(next(csv.reader(words[-1:]))) == 1
    if all("," in line and '"' not in line for line in filled):
        raise InputError(
            f"{filled[0].strip()!r} may be one number with a decimal comma or two integers; "
            "add a header row"
        )
    return True


def _header_and_body(lines: list[_Line]) -> tuple[list[str], list[_Line]]:
    def is_data(row: list[str]) -> bool:
        return any(map(_NUMBER.fullmatch, row))

    data = [row for _, row in lines[-_SNIFFED_LINES:] if is_data(row)]
    if not data:
        raise InputError("there are no numbers in it")
    width = Counter(map(len, reversed(data))).most_common(1)[0][0]
    data = [row for row in data if len(row) == width]
    numeric = [
        i for i in range(width) if 2 * sum(bool(_NUMBER.fullmatch(r[i])) for r in data) > len(data)
    ]

    def starts_body(row: list[str]) -> bool:
        cells = [row[i] for i in numeric if i < len(row)]
        if len(row) != width or not any(cell for cell in cells):
            return False
        return all(_NUMBER.fullmatch(c) or c.lower() in _MISSING for c in cells) or (
            sum(bool(_NUMBER.fullmatch(c)) for c in cells) > 1
        )

    start = next((i for i, (_, row) in enumerate(lines) if starts_body(row)), None)
    if start is None:
        raise InputError("it has no column of numbers")
    # A line above the body that holds a number is a bad row, unless it reads as a title.
    while start and _is_damaged(lines[start - 1][1], width, numeric):
        start -= 1
    header = lines[start - 1][1] if start else []
    if width == 1 and header:
        header = [" ".join(header)]
    if len(header) == width - 1:  # R leaves the column of row names without a heading
        header = ["", *header] if header[1:] or start == 1 else []
    return (header if len(header) == width else []), lines[start:]


def _is_damaged(row: list[str], width: int, numeric: list[int]) -> bool:
    if all(_NUMBER.fullmatch(cell) for cell in row if cell):
        return True
    return len(row) == width and any(re.match(r"[<>~+-]?\.?\d", row[i]) for i in numeric)


def _choose(
    header: list[str], body: list[_Line], columns: Sequence[str], variables: Sequence[str]
) -> list[int]:
    width = len(header) or len(body[0][1])
    if ragged := next(((n, row) for n, row in body if any(row[width:])), None):
        raise InputError(f"row {ragged[0]} has {len(ragged[1])} cells, but the table has {width}")
    names = [name.casefold() for name in header]
    listing = ", ".join(filter(None, header)) or f"1 to {width}"
    if not columns:
        usable = [
            i
            for i in range(width)
            if (not header or header[i])
            and any(_NUMBER.fullmatch(_cell(row, i)) for _, row in body)
        ]
        if len(usable) == len(variables) and not set(variables) <= set(names):
            return usable
        if not {name.casefold() for name in variables} <= set(names):
            raise InputError(f"choose {len(variables)} of its columns ({listing}) with --column")
        columns = variables
    if len(columns) != len(variables):
        raise InputError(f"the family needs one column for each of {', '.join(variables)}")
    indices = []
    for column in columns:
        matches = [i for i, name in enumerate(header) if name == column] or [
            i for i, name in enumerate(names) if name == column.strip().casefold()
        ]
        if not matches and column.isdecimal() and 1 <= int(column) <= width:
            matches = [int(column) - 1]
        if len(matches) != 1:
            problem = "more than one column" if matches else "no column"
            raise InputError(f"it has {problem} named {column!r} (columns: {listing})")
        indices += matches
    return indices


def _cell(row: list[str], index: int) -> str:
    return row[index] if index < len(row) else ""


def _column(body: list[_Line], index: int, name: str) -> list[Decimal]:
    cells = [_cell(row, index) for _, row in body]
    distinct = dict.fromkeys(cells)

    def refuse(cell: str, problem: str) -> InputError:
        return InputError(f"row {body[cells.index(cell)][0]}, column {name}: {problem}")

    for cell in distinct:
        if not _NUMBER.fullmatch(cell):
            missing = cell.lower() in _MISSING
            raise refuse(
                cell,
                f"the value is missing ({cell!r})"
                if missing
                else f"{cell!r} is not a plain number",
            )
    commas = [cell for cell in distinct if "," in cell]
    if commas and (all(map(_GROUPED.fullmatch, commas)) or any("." in cell for cell in distinct)):
        raise refuse(
            commas[0],
            f"the comma in {commas[0]!r} may mark decimals or thousands; "
            "save the numbers with a decimal point and no thousands separator",
        )
    values = {cell: Decimal(cell.replace(",", ".")) for cell in distinct}
    return [values[cell] for cell in cells]
