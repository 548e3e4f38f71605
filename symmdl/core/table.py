"""Tables as people save them: find the separator, the title lines, the header and the rows."""

import csv
import gzip
import io
import re
import sys
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from symmdl.core.errors import InputError

MAX_TABLE_BYTES = 200_000_000

NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,3})?", re.ASCII)
MISSING = frozenset({"", "na", "nan", "n/a", "#n/a", "<na>", "null", "?"})

_NOT_A_VALUE = MISSING | {"none", "-", "inf", "-inf"}
_SUMMARY = re.compile(r"((grand |sub)?totals?|sum|mean|average):?", re.IGNORECASE)
# Comments (but not a spreadsheet's errors), rules and fences, and Excel's separator hint.
_SKIPPED = re.compile(r"\s*(#(?![A-Z/0]+[!?]|N/A|[,;\t]).*|[-=+|: ]{4,}|```\w*|sep=.)?\s*")
_SNIFFED_ROWS = 200

Row = Sequence[str]
"""Kept as tuples, which the garbage collector stops visiting."""
HeaderFinder = Callable[[list[Row], int], int]
"""From the rows and the table's width, the index of the first row of data."""


@dataclass(frozen=True)
class Table:
    header: Row
    """Empty if the file has none."""
    rows: list[Row]
    lines: list[int]
    """The line of the file on which each row ends."""
    width: int

    def name(self, column: int) -> str:
        return (self.header[column] if self.header else "") or str(column + 1)

    @property
    def listing(self) -> str:
        return ", ".join(filter(None, self.header)) or f"1 to {self.width}"

    def cells(self, column: int) -> list[str]:
        return [row[column] if column < len(row) else "" for row in self.rows]

    def find(self, column: str) -> int:
        """Return the index of a column that is given by name, in any case, or by number from 1."""
        matches = [i for i, name in enumerate(self.header) if name == column] or [
            i for i, name in enumerate(self.header) if folded(name) == folded(column)
        ]
        if not matches and column.isdecimal() and 1 <= int(column[:9]) <= self.width:
            matches = [int(column) - 1]
        if len(matches) != 1:
            problem = "more than one column" if matches else "no column"
            raise InputError(f"it has {problem} named {column!r} (columns: {self.listing})")
        return matches[0]

    def refusal(self, row: int, column: int, problem: str) -> InputError:
        return InputError(f"row {self.lines[row]}, column {self.name(column)}: {problem}")


def folded(name: str) -> str:
    return " ".join(name.replace("_", " ").casefold().split())


def is_missing(cell: str) -> bool:
    """Tell whether a cell that should hold a number says that there is none."""
    return cell.lower() in _NOT_A_VALUE


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Put the file's name in front of any complaint about its content."""
    try:
        yield
    except (InputError, csv.Error) as error:
        raise InputError(f"{source_name(path)}: {error}") from None


def source_name(path: Path) -> str:
    return "standard input" if str(path) == "-" else str(path)


def read_bytes(path: Path, limit: int) -> bytes:
    """Return the content of a file, or of standard input for "-", unpacked if it is gzipped."""
    try:
        if path.is_file() and path.stat().st_size > limit:
            raise InputError(f"it is larger than the limit of {limit:,} bytes")
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as file:
            content = file.read(limit + 1)
        if content.startswith(b"\x1f\x8b"):
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(limit + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read it: {getattr(error, 'strerror', None) or error}") from None
    if len(content) > limit:
        raise InputError(f"it is larger than the limit of {limit:,} bytes")
    return content


def decoded(content: bytes) -> str:
    try:
        if b"\0" not in content:
            return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        pass
    raise InputError("it is not UTF-8 text; save it as UTF-8")


def read_table(path: Path, names: Sequence[str] = ()) -> Table:
    """Return a table of numbers. `names` are columns that the caller expects to find."""
    return parse_table(decoded(read_bytes(path, MAX_TABLE_BYTES)), names, first_numeric_row)


def parse_table(text: str, names: Sequence[str], first_data_row: HeaderFinder) -> Table:
    """Return the table in `text`. A row that holds all of `names` is the header."""
    lines, rows = _split(text.replace("−", "-").replace("\u00a0", " "))
    if not rows:
        raise InputError("it is empty")
    width = Counter(map(len, rows[: -_SNIFFED_ROWS - 1 : -1])).most_common(1)[0][0]
    wanted = {folded(name) for name in names if not name.isdecimal()}
    named = [
        index
        for index, row in enumerate(rows[:_SNIFFED_ROWS] if wanted else ())
        if wanted <= set(map(folded, row))
    ]
    if named:
        # A title may repeat a column's name, so the fullest such row is the header.
        start = 1 + max(named, key=lambda index: sum(map(bool, rows[index])))
        width = max(width, len(rows[start - 1]))
    else:
        start = first_data_row(rows, width)
    header = _header(rows[start - 1], width, start == 1) if start else []
    if start == len(rows):
        raise InputError("it has a header but no rows")
    table = Table(header, rows[start:], lines[start:], len(header) or width)
    _check_rows(table)
    return table


def _header(row: Row, width: int, is_first: bool) -> Row:
    if width == 1:
        return [" ".join(filter(None, row))]
    if len(row) == width - 1 and (len(row) > 1 or is_first):
        return ["", *row]  # R leaves the column of row names without a heading
    return row if len(row) >= width else []


def _check_rows(table: Table) -> None:
    for line, row in zip(table.lines, table.rows, strict=True):
        if len(row) > table.width and any(row[table.width :]):
            raise InputError(f"row {line} has {len(row)} cells, but the table has {table.width}")
    label = table.rows[-1][0]
    if table.width > 1 and _SUMMARY.fullmatch(label) and table.cells(0).count(label) == 1:
        raise InputError(f"row {table.lines[-1]} ({label!r}) is a summary, not data; remove it")


def _split(text: str) -> tuple[list[int], list[Row]]:
    """Return the rows that hold anything, and their line numbers."""
    text_lines = [
        line if line[0].isdigit() or not _SKIPPED.fullmatch(line) else "\n"
        for line in io.StringIO(text, newline=None)
    ]
    separator = _separator([line for line in text_lines if line != "\n"])
    reader = csv.reader(text_lines, delimiter=separator, skipinitialspace=True)
    lines, rows = [], []
    for raw in reader:
        row = tuple(map(str.strip, raw))
        if separator == " ":
            row = tuple(filter(None, row))
        # In a single column, "" is how a missing value is told from an empty row.
        if any(row) or (raw and text_lines[reader.line_num - 1].strip() == '""'):
            lines.append(reader.line_num)
            rows.append(row or ("",))
    while any(len(row) > 1 for row in rows) and not any(row[-1] for row in rows if len(row) > 1):
        rows = [row[:-1] or row for row in rows]
    return lines, rows


def _separator(filled: list[str]) -> str:
    """Return the separator that the last rows share."""
    sample = filled[-_SNIFFED_ROWS:]
    sample = sample[len(sample) // 3 :]
    bare = [re.sub(r'"[^"]*"', "x", line).strip(" \n") for line in sample]
    found = next((s for s in "\t;|, " if 2 * sum(s in line for line in bare) > len(bare)), "\t")
    if found != ",":
        return found
    if all(map(_is_value, sample)):
        return "\t" if _is_one_column(filled) else ","
    spaced = [line.split() for line in bare]
    decimal_commas = all(
        len(cells) > 1 and all(NUMBER.fullmatch(c) for c in cells if "," in c) for cells in spaced
    )
    return " " if decimal_commas and not any(", " in line for line in bare) else ","


def _is_value(line: str) -> bool:
    cell = line.strip().strip('"')
    return bool(NUMBER.fullmatch(cell)) or is_missing(cell)


def _is_one_column(filled: list[str]) -> bool:
    """Tell a single column with decimal commas from two columns of integers."""
    if words := [line for line in filled[:_SNIFFED_ROWS] if not _is_value(line)]:
        return len(next(csv.reader(words[-1:]))) == 1
    if all("," in line for line in filled):
        raise InputError(
            f"{filled[0].strip()!r} may be one number with a decimal comma or two integers; "
            "add a header row"
        )
    return True


def first_numeric_row(rows: list[Row], width: int) -> int:
    """Return where the data start in a table of numbers."""
    data = [row for row in rows[-_SNIFFED_ROWS:] if len(row) == width]
    data = [row for row in data if any(map(looks_numeric, row))]
    if not data:
        raise InputError("there are no numbers in it")
    numeric = [i for i in range(width) if 2 * sum(looks_numeric(r[i]) for r in data) >= len(data)]

    def is_data(row: Row) -> bool:
        """A row with a damaged number is data too, so that it is refused and not skipped."""
        cells = [row[i] for i in numeric if i < len(row)]
        if len(row) < width:
            return all(NUMBER.fullmatch(cell) for cell in row)
        if all(map(is_missing, cells)):
            return any(cells)
        return any(map(looks_numeric, cells))

    start = next((i for i, row in enumerate(rows) if is_data(row)), None)
    if start is None:
        raise InputError("it has no column of numbers")
    while width == 1 and start and _is_damaged(rows[start - 1][0], rows[: start - 1]):
        start -= 1
    # Numbers can be names: tickers, years, or the 0, 1, … of an unnamed data frame.
    row, below = rows[start], rows[start + 1 : start + _SNIFFED_ROWS]
    if len(row) == width > 1 and below:
        has_own_header = start and sum(map(bool, rows[start - 1])) > 1
        if not has_own_header and _is_heading(row[0], [other[0] for other in below]):
            return start + 1
    return start


def _is_damaged(cell: str, above: list[Row]) -> bool:
    """Tell a bad first value of a single column from the column's heading."""
    has_heading = bool(above) and len(" ".join(above[-1]).split()) == 1
    return not cell or (has_heading and bool(re.search(r"^#|(^|\s)\d", cell)))


def _is_heading(cell: str, below: list[str]) -> bool:
    """Tell whether a cell without digits stands above dates or row numbers."""
    dated = all(re.fullmatch(r"\d+[-/.]\d+[-/.]\d+.*", other) for other in below)
    counted = all(map(str.isdecimal, below)) and len(set(below)) == len(below) > 1
    return not re.search(r"\d", cell) and (dated or (counted and not cell and below[0] == "0"))


def looks_numeric(cell: str) -> bool:
    """Tell whether a cell is a number, perhaps with a currency, a unit or grouped digits."""
    return bool(
        NUMBER.fullmatch(cell)
        or re.fullmatch(r"[<>~(]?[+-]?[$€£¥]? ?\.?\d[\d,' ]*(\.[\d,]*)? ?([^\d\s]{1,3})?", cell)
    )
