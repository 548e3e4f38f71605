"""Sequences from any source: tell FASTA, text, tokens and tables apart, and read them."""

import codecs
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from symmdl.core import letters
from symmdl.core.errors import InputError
from symmdl.core.symbol_columns import from_column
from symmdl.core.symbols import (
    Hints,
    Sequences,
    broken,
    from_integers,
    from_tokens,
    parse_alphabet,
    token,
)
from symmdl.core.table import (
    MAX_TABLE_BYTES,
    MISSING,
    NUMBER,
    blaming,
    decoded,
    read_bytes,
)

MAX_SEQUENCE_BYTES = 2_000_000_000
INPUTS = ("auto", "fasta", "text", "tokens", "table", "bytes")

_SNIFFED_BYTES = 1 << 16
_WRAP_WIDTHS = (50, 60, 64, 70, 72, 75, 76, 79, 80, 100, 120)
_MANY_WORDS = 600


def read_sequences(
    data: Any,
    *,
    alphabet: object = None,
    input: str = "auto",
    column: str | int | None = None,
    lines: str = "auto",
    gaps: Sequence[str] = (),
) -> Sequences:
    """Return the sequences in a file ("-" is standard input), a string, an array or a list.

    >>> read = read_sequences("ACGTNacgt")
    >>> "".join(read.alphabet), read.size, read.gaps
    ('ACGT', 8, 1)
    """
    if input not in INPUTS or lines not in ("auto", "join", "separate"):
        raise InputError(f"input must be one of {', '.join(INPUTS)}; lines auto, join or separate")
    column = None if column is None else str(column)
    gaps = [gaps] if isinstance(gaps, str) else list(map(token, gaps))
    options = Hints(parse_alphabet(alphabet), input, column, lines, gaps)
    if isinstance(data, str) and data != "-" and not _is_file_name(data):
        read = _from_content(data.encode(), "", options)
        return replace(read, notes=("The string is the data, not a file's name.", *read.notes))
    if isinstance(data, str | Path):
        with blaming(path := Path(data)):
            suffix = Path(path.name.lower().removesuffix(".gz")).suffix
            return _from_content(read_bytes(path, MAX_SEQUENCE_BYTES), suffix, options)
    return _from_objects(data, options)


def _is_file_name(text: str) -> bool:
    return os.path.exists(text) or bool(re.fullmatch(r"\S*[/\\]\S*|.+\.[A-Za-z]\w*", text[:4097]))


def _from_objects(data: Any, options: Hints) -> Sequences:
    if hasattr(data, "columns"):
        if options.column not in data.columns:
            raise InputError("choose one of the data frame's columns with `column`")
        data = data[options.column]
    if isinstance(data, bytes):
        data = np.frombuffer(data, np.uint8)
    if not isinstance(data, Iterable) or getattr(data, "ndim", 1) not in (1, 2):
        raise InputError("the data must be a file, a sequence of symbols, or a list of such")
    if isinstance(data, np.ma.MaskedArray):
        data = data.tolist()
    items: Any = np.asarray(data) if hasattr(data, "__array__") else list(data)
    if isinstance(items, np.ndarray) and items.shape[1:] == (1,):
        items = items[:, 0]
    if _are_strings_of_letters(items, options):
        text = "\n".join(items).encode()
        return letters.from_text(text, options.alphabet, options.gaps, join=False, spaces=False)
    is_many = len(items) and isinstance(items[0], Iterable) and not isinstance(items[0], str)
    try:
        records = (
            [r if isinstance(r, np.ndarray) else list(r) for r in items] if is_many else [items]
        )
    except TypeError:
        raise InputError("the data mix symbols and sequences") from None
    is_whole = all(len(r) == 0 or isinstance(r[0], int | np.integer | np.bool_) for r in records)
    if is_whole and not options.gaps:
        try:
            if read := from_integers([np.asarray(r) for r in records], options.alphabet):
                return read
        except InputError:
            raise
        except ValueError:
            raise InputError("the data mix symbols and sequences") from None
    return from_tokens(
        [r.tolist() if isinstance(r, np.ndarray) else r for r in records],
        options.alphabet,
        options.gaps,
        lambda record, index: f"sequence {record + 1}, symbol {index + 1}",
    )


def _are_strings_of_letters(items: Any, options: Hints) -> bool:
    """Tell ["ACGT", "GGAT"], which is two sequences, from ["up", "down"], which is one."""
    if not len(items) or options.input == "tokens" or not all(isinstance(x, str) for x in items):
        return False
    words = set(items)
    if options.input == "text":
        return True
    if options.alphabet:
        return max(map(len, options.alphabet)) == 1 and not any(map(options.knows, words))
    is_varied = 2 * len(words) > len(items) and max(map(len, words)) > 3
    return is_varied and len(set().union(*words)) <= max(map(len, words))


def _from_content(content: bytes, suffix: str, options: Hints) -> Sequences:
    if options.input == "bytes":
        codes = np.frombuffer(content, np.uint8).astype(np.int16)
        if options.alphabet:
            return _from_objects(codes, options)
        return broken(tuple(map(str, range(256))), codes, "Read as bytes.")
    content = content.removeprefix(codecs.BOM_UTF8)
    if b"\0" in content:
        raise InputError("it is not UTF-8 text; save it as UTF-8, or use --input bytes")
    kind = "table" if options.column else options.input
    is_fasta = re.match(rb"\s*(;.*\s*)*>.*[\r\n]\s*[^\s<]", content[:_SNIFFED_BYTES])
    if kind == "fasta" or (kind == "auto" and is_fasta):
        return letters.from_fasta(content, options.alphabet, options.gaps)
    content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if kind != "text" and not (options.alphabet and "#" in options.alphabet):
        content = re.sub(rb"\A(# .*\n|\n)+", lambda m: b"\n" * m[0].count(b"\n"), content)
    head = content[:_SNIFFED_BYTES].decode(errors="ignore").split("\n")
    head = [line.strip() for line in head[: -1 if len(content) > _SNIFFED_BYTES else None] or head]
    head = [line for line in head if line]
    if not head:
        raise InputError("there are no symbols")
    if kind == "auto":
        kind = _kind(head, suffix, options)
    if kind == "text":
        join = options.lines == "join" or (options.lines == "auto" and _is_wrapped(content, head))
        spaces = options.input == "text" and not options.alphabet
        return letters.from_text(content, options.alphabet, options.gaps, join, spaces)
    if len(content) > MAX_TABLE_BYTES:
        raise InputError(f"tokens and tables are limited to {MAX_TABLE_BYTES:,} bytes")
    if kind == "table":
        return from_column(decoded(content), suffix in (".csv", ".tsv"), options)
    return _from_words(decoded(content), options)


def _words(line: str) -> list[str]:
    if separator := next((mark for mark in ";," if mark in line), None):
        cells = [
            cell.strip().strip("\"'") for cell in line.strip(f" \t[]{separator}").split(separator)
        ]
        if not any(" " in cell for cell in cells):
            return cells
    return line.strip(" \t[]").split()


def _kind(head: list[str], suffix: str, options: Hints) -> str:
    """Return "text", "tokens" or "table", from the first lines."""
    rows = [_words(line) for line in head]
    words = Counter(word for row in rows for word in row)
    if len(head) > 1 and suffix in (".csv", ".tsv") and (len(rows[-1]) > 1 or len(head[-1]) < 40):
        return "table"
    if all(len(row) <= 1 for row in rows[len(rows) // 3 :]) and len(head) > 1:
        body = head[len(head) // 3 :]
        if options.alphabet:
            return "table" if 2 * sum(map(options.knows, body)) > len(body) else "text"
        if _are_numbers(body):
            return "table"
        lengths = {len(line) for line in body}
        is_named = len(lengths) > 1 and not letters.is_dna("".join(body).encode())
        is_padded = any(re.fullmatch(r"0\d+", line) for line in body)
        short = max(lengths) <= 2 or (max(lengths) <= 4 and 2 * len(set(body)) <= len(body))
        return "table" if (short or (is_named and max(lengths) <= 24 and not is_padded)) else "text"
    if len(rows[0]) == 1 == len(head):
        return "text"
    if options.alphabet and all(len(symbol) == 1 for symbol in options.alphabet):
        joined = set("".join(word for word in words if not options.is_gap(word)))
        if " " in options.alphabet or (
            max(map(len, words)) > 2
            and all(map(options.knows, joined - {"N", "n"}))
            and not all(map(options.knows, words))
        ):
            return "text"
    is_rectangle = len(rows) > 3 and 1 < len(rows[-1]) == len(rows[-2]) == len(rows[-3])
    first = next(row for row in rows if len(row) == len(rows[-1]))
    if is_rectangle and len(rows) > len(first) and all(words[word] == 1 for word in first[1:]):
        return "table"
    if (
        not options.alphabet
        and max(map(len, words)) > 2
        and letters.is_dna("".join(words).encode())
    ):
        return "tokens" if max(map(len, words)) == 3 else "text"
    if not options.alphabet and sum(word.isalpha() for word in words) > _MANY_WORDS:
        raise InputError("its symbols may be letters or words; add --input text or --input tokens")
    return "tokens"


def _are_numbers(lines: list[str]) -> bool:
    """Tell numbers such as 1.0e+00 or 9172 from sequences of digits such as 0110."""
    if not all(NUMBER.fullmatch(line) or line.lower() in MISSING for line in lines):
        return False
    is_whole = all(re.fullmatch(r"[1-9]\d{0,5}", line) for line in lines)
    return not all(map(str.isalnum, lines)) or (is_whole and len(set("".join(lines))) > 7)


def _is_wrapped(content: bytes, head: list[str]) -> bool:
    """Tell one sequence that is folded at a usual width from a sequence on each line."""
    if len(head[0].replace(" ", "")) not in _WRAP_WIDTHS:
        return False
    *full, last = (len(line.strip()) for line in content.split(b"\n") if line.strip())
    if set(full) != {len(head[0])} or last > full[0]:
        return False
    if last == full[0] and last in (60, 70, 80):
        raise InputError(
            f"every line has {last} characters, so they may be one sequence or many; "
            "add --lines join or --lines separate"
        )
    return last < full[0]


def _from_words(text: str, options: Hints) -> Sequences:
    lines = [_words(line) for line in text.split("\n")]
    filled = sum(map(bool, lines))
    if options.lines == "join" or (options.lines == "auto" and max(map(len, lines)) == 1):
        lines, how = [[word for line in lines for word in line]], ", with the lines joined"
    else:
        how = ", one sequence on each line"

    def place(line: int, index: int) -> str:
        return f"line {line + 1}, " * ("each" in how or filled == 1) + f"token {index + 1}"

    note = f"Read as tokens{how * (filled > 1)}."
    return from_tokens(lines, options.alphabet, options.gaps, place, note)
