"""Documents as plain text for the terminal, and as CSV."""

import csv
import io
import re
import shutil
import textwrap

from symmdl.calculus.digits import Number
from symmdl.core.lazy import LazyModule
from symmdl.report.document import (
    Document,
    Drawing,
    Equations,
    Heading,
    Math,
    Notation,
    Paragraph,
    Prose,
    Table,
    Text,
    spans,
)

_formulas = LazyModule("symmdl.report.formulas")

_NUMBER = re.compile(r"[+-]?[\d.]+(e[+-]?\d+)?")
_MIN_WIDTH = 60


def plain(text: Text) -> str:
    return "".join(map(_span, spans(text)))


def _span(span: object) -> str:
    if isinstance(span, Math):
        return _formulas.plain(span.expression)
    return span.plain if isinstance(span, Notation | Prose) else str(span)


def to_text(document: Document) -> str:
    width = max(_MIN_WIDTH, shutil.get_terminal_size((110, 24)).columns)
    parts = [f"{document.title}\n{'=' * min(width, len(document.title))}"]
    for block in document.blocks:
        match block:
            case Heading(text):
                parts.append(f"{text}\n{'-' * min(width, len(text))}")
            case Paragraph(text):
                parts.append(
                    textwrap.fill(
                        plain(text), width, break_long_words=False, break_on_hyphens=False
                    )
                )
            case Equations(lines):
                parts.append("\n".join(f"  {plain(a)} {sign} {plain(b)}" for a, sign, b in lines))
            case Table():
                parts.append(_table(block, width))
            case Drawing(text, _):
                parts.append(text.rstrip("\n"))
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", "\n\n".join(parts)) + "\n"


def _table(table: Table, width: int) -> str:
    from rich import box
    from rich.console import Console
    from rich.table import Table as RichTable
    from rich.text import Text as RichText

    grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    needed = 0
    for index, heading in enumerate(table.header):
        cells = [heading, *(row[index] for row in table.rows)]
        # A number or a name is never folded: the table grows past the terminal instead.
        longest = max((len(word) for cell in cells for word in plain(cell).split()), default=1)
        longest = max([min(longest, 60), *(len(str(c)) for c in cells if isinstance(c, Number))])
        grid.add_column(RichText(plain(heading)), overflow="fold", min_width=longest)
        needed += longest + 2
    for row in table.rows:
        grid.add_row(*(RichText(plain(cell)) for cell in row))
    output = io.StringIO()
    Console(
        file=output, width=max(width, needed + 8), color_system=None, force_jupyter=False
    ).print(grid, crop=False)
    lines = [line.rstrip() for line in output.getvalue().splitlines()]
    return "\n".join([table.caption, *lines] if table.caption else lines)


def to_csv(document: Document) -> str:
    """Return the document's tables and equations, with an empty row between two tables."""
    tables = [[block.header, *block.rows] for block in document.blocks if isinstance(block, Table)]
    if lines := [line for b in document.blocks if isinstance(b, Equations) for line in b.lines]:
        tables.insert(
            0, [("quantity", "relation", "formula"), *((a, _RELATIONS[s], b) for a, s, b in lines)]
        )
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    for index, rows in enumerate(tables):
        writer.writerows(
            [[]] * (index > 0) + [[_inert(plain(cell)) for cell in row] for row in rows]
        )
    return output.getvalue()


_RELATIONS = {
    "=": "equals",
    "∝": "proportional to",
    "∈": "in",
    "<": "less than",
    ">": "greater than",
}


def _inert(cell: str) -> str:
    """Keep a spreadsheet from running text as a formula."""
    return (
        f"'{cell}" if cell.startswith(tuple("=+-@\t\r")) and not _NUMBER.fullmatch(cell) else cell
    )
