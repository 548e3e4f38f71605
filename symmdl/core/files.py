"""Reading users' files, and writing results without leaving half a file behind."""

import os
import re
import tomllib
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import TypeVar

import msgspec

from symmdl.core.errors import InputError

MAX_TOML_BYTES = 1_000_000

Schema = TypeVar("Schema")


def checked_path(value: object, what: str) -> Path:
    name = os.fspath(value) if isinstance(value, os.PathLike) else value
    with suppress(UnicodeError):
        if isinstance(name, str) and name and b"\0" not in os.fsencode(name):
            return Path(name)
    raise InputError(f"{what} must be a path")


def read_text(path: Path, max_bytes: int) -> str:
    """Return the text of a UTF-8 file, with or without a byte-order mark."""
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
        if len(content) > max_bytes:
            raise InputError(f"{path} is larger than the limit of {max_bytes:,} bytes")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def read_toml(path: Path, schema: type[Schema]) -> Schema:
    """Return a TOML file validated against `schema`. Decimals arrive as text, so stay exact.

    If the schema has a `format` field, a file of any format but 1 is refused.
    """
    text = read_text(path, MAX_TOML_BYTES)
    try:
        content = tomllib.loads(text, parse_float=lambda number: str(Decimal(number)))
        fields = msgspec.convert(content, schema)
    except (ValueError, ArithmeticError, msgspec.ValidationError) as error:
        raise InputError(f"{path}: {error}{_hint(str(error), text)}") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply") from None
    if (version := getattr(fields, "format", 1)) != 1:
        raise InputError(f"{path} has format {version}, but this release reads only format 1")
    return fields


def _hint(message: str, text: str) -> str:
    """Show the line at fault with any odd character escaped, and the usual remedy."""
    unquoted = "Invalid value" in message or re.search("Expected `str.*got `(array|int)`", message)
    place = re.search(r"\(at line (\d+), column \d+\)$", message)
    line = text.split("\n")[int(place[1]) - 1][:100].rstrip() if place else ""
    remedy = '; put formulas and ranges in plain "quotes"' if unquoted else ""
    return f": {line!r}{remedy}" if line else remedy


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace `path` in one step, creating its folder if need be."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(content.encode() if isinstance(content, str) else content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
