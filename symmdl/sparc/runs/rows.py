"""The format of a sweep file: CSV, with one row for each piece of a batch.

Each row names its settings by a key and ends in a checksum, so a torn or edited row is never taken
for a result.
"""

import csv
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

from symmdl.core.errors import InputError
from symmdl.core.files import read_text
from symmdl.sparc.design import Design
from symmdl.sparc.experiment import Experiment
from symmdl.sparc.runs.batches import Piece, Stream, batch_frames
from symmdl.sparc.runs.frames import Counts

VERSION = 1
MAX_BYTES = 5 * 10**8
_DESIGN = {field.name: field.type for field in fields(Design)}
_DECODING = {field.name: field.type for field in fields(Experiment) if field.name != "design"}
_SETTINGS = [*_DESIGN, *_DECODING]
COLUMNS = ["version", "key", "seed", "batch", "start", "rate", *_SETTINGS, *Counts._fields, "check"]
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|\Z)")
_CHECK_LENGTH = 9

Streams = dict[tuple[str, int], Stream]


@dataclass(frozen=True)
class Contents:
    pieces: list[Piece]
    header: list[str]
    """Empty if the file has none yet."""
    torn: str
    """What an interrupted writer left after the last whole row."""
    ends_line: bool = True


class _Row(NamedTuple):
    number: int
    line: re.Match[str]
    cells: list[str]


def to_text(streams: Iterable[Stream]) -> str:
    rows = [to_line(COLUMNS, p, p is s.pieces[0]) for s in streams for p in s.pieces]
    return "".join([",".join(COLUMNS) + "\n", *rows])


def _checksum(piece: Piece) -> str:
    whole = (piece.experiment.key, piece.seed, piece.batch, piece.start, *piece.counts[:-1])
    return f"c{zlib.crc32(repr(whole).encode()):08x}"


def to_line(header: Sequence[str], piece: Piece, first: bool) -> str:
    """A custom allocation can be long, so only a stream's first row spells it out."""
    experiment = piece.experiment
    cells = experiment.settings() | piece.counts._asdict()
    cells |= {
        "version": VERSION,
        "key": experiment.key,
        "seed": piece.seed,
        "batch": piece.batch,
        "start": piece.start,
        "rate": f"{experiment.design.rate_bits:.6g}",
        "shares": " ".join(map(repr, experiment.design.shares)) if first else "",
        "check": _checksum(piece),
    }
    return ",".join(str(cells.get(name, "")) for name in header) + "\n"


def read(path: Path) -> Contents:
    text = read_text(path, MAX_BYTES)
    if ",".join(COLUMNS).startswith(text) or not (first := next(_rows(text), None)):
        return Contents([], [], text)
    header = _checked_header(path, [name.lower() for name in first.cells])

    def records() -> Iterator[tuple[_Row, dict[str, str]]]:
        for row in _rows(text):
            if row.cells != first.cells:
                yield row, dict(zip(header, row.cells, strict=False))

    # A spreadsheet may have sorted the row with a stream's custom powers to anywhere.
    shares = {
        cells.get("key"): cells["shares"]
        for _, cells in (records() if "custom" in text else ())
        if cells.get("shares") and "check" in cells
    }
    experiments: dict[tuple[str, ...], Experiment] = {}
    pieces, sound = [], len(text)
    for row, cells in records():
        version = cells.get("version", str(VERSION))
        if re.fullmatch(r"\d{1,3}", version) and int(version) > VERSION:
            raise InputError(f"{path} has format version {version}; upgrade symmdl to read it")
        cells["shares"] = shares.get(cells.get("key"), "")
        try:
            pieces.append(_piece(cells, experiments))
        except ValueError as error:
            ours = version == str(VERSION) or not row.line[0].strip("\0")
            short = len(row.cells) < len(header) or len(cells["check"]) < _CHECK_LENGTH
            if not (ours and short and next(_rows(text, row.line.end()), None) is None):
                raise InputError(f"{path}, line {row.number} is damaged: {error}") from None
            sound = row.line.start()
    return Contents(pieces, header, text[sound:], text[sound - 1] in "\r\n")


def _rows(text: str, start: int = 0) -> Iterator[_Row]:
    """Yield the rows that are not blank. A stray quote cannot reach beyond its own line."""
    for number, line in enumerate(_LINE.finditer(text, start), 1):
        if len(line[0]) > csv.field_size_limit():
            csv.field_size_limit(len(line[0]))
        if any(cells := [cell.strip() for cell in next(csv.reader([line[0]]), [])]):
            yield _Row(number, line, cells)


def _checked_header(path: Path, header: list[str]) -> list[str]:
    absent = [name for name in COLUMNS if name not in header]
    if absent and (other := re.search(r"version\W?([;\t|])\W?key", header[0])):
        cause = f"its columns are separated by {other[1]!r}; save it with commas and decimal points"
    elif absent:
        cause = f"its first row has no column {absent[0]!r}; keep the header first, and as it was"
    elif twice := [name for name in COLUMNS if header.count(name) > 1]:
        cause = f"its first row has the column {twice[0]!r} twice"
    else:
        return header
    raise InputError(f"{path} is not a comma-separated sweep file of version {VERSION}: {cause}")


def _piece(cells: dict[str, str], experiments: dict[tuple[str, ...], Experiment]) -> Piece:
    """Return a row's piece, or raise ValueError with the cause and the remedy."""
    remedy = "restore the line, or delete it and the sweep will run that batch again"

    def typed(name: str, kind: Any = int) -> Any:
        try:
            text = cells[name]
            if kind is int and not text.isdigit():  # the checksum catches any misreading
                text = re.sub(r",|\.0+$", "", text)
            return tuple(map(float, text.split())) if name == "shares" else kind(text)
        except KeyError:
            raise ValueError(f"it has no {name}; {remedy}") from None
        except ValueError:
            raise ValueError(f"its {name} is {cells[name][:40]!r}; {remedy}") from None

    spelling = tuple(cells.get(name, "") for name in _SETTINGS)
    if spelling not in experiments:
        design, decoding = ({n: typed(n, k) for n, k in d.items()} for d in (_DESIGN, _DECODING))
        if design["allocation"] == "custom" and not design["shares"]:
            raise ValueError("no row of its key has the custom powers; put them back under shares")
        experiments[spelling] = Experiment(Design(**design), **decoding)
    counts = Counts._make([*map(typed, Counts._fields[:-1]), typed("seconds", float)])
    piece = Piece(experiments[spelling], typed("seed"), typed("batch"), typed("start"), counts)
    if typed("check", str) != _checksum(piece) or not 0 <= counts.seconds < 1e12:
        raise ValueError(f"it was edited, or a spreadsheet rounded its numbers; {remedy}")
    return piece


def streams(pieces: Iterable[Piece]) -> Streams:
    """Return the streams by key and seed, with no frame counted twice.

    Each batch keeps the chain of pieces that reaches furthest from its start.
    """
    batches: dict[tuple[str, int, int], list[Piece]] = defaultdict(list)
    for piece in pieces:
        batches[piece.experiment.key, piece.seed, piece.batch].append(piece)
    kept: dict[tuple[str, int], list[Piece]] = defaultdict(list)
    for (key, seed, batch), found in batches.items():
        chains: dict[int, list[Piece]] = {batch_frames(found[0].experiment, batch).start: []}
        for piece in sorted(found, key=lambda piece: piece.start):
            if piece.start in chains:
                chains.setdefault(piece.start + piece.counts.frames, [*chains[piece.start], piece])
        kept[key, seed] += chains[max(chains)]
    return {name: Stream(some[0].experiment, name[1], some) for name, some in kept.items() if some}
