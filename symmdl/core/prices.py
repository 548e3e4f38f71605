"""Prices or price relatives, from a table or an array."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from symmdl.core.data import numbers, numeric_columns
from symmdl.core.errors import InputError
from symmdl.core.table import Table, blaming, folded, read_table

_CALENDAR = re.compile(r"(trade |trading )?(date|time|timestamp|year|quarter|month|week|period)s?")
# Some of these are tickers too.
_COUNTERS = re.compile(r"(trading )?days?|t|n|no\.?|#|id|row|step|index|unnamed: 0|")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = re.compile(f"({'|'.join(_MONTHS)})[a-z]*")
_QUOTE_FIELDS = {"open", "high", "low", "close", "volume"}


@dataclass(frozen=True)
class Market:
    assets: tuple[str, ...]
    relatives: NDArray[np.float64]
    """One row for each day: the closing price over the previous one."""
    labels: Sequence[str] | None = None
    """The days' dates, as the file spells them."""
    notes: tuple[str, ...] = ()


def read_market(data: Any, kind: str, assets: Sequence[str] = (), cash: bool = False) -> Market:
    """Return the market in a file, an array (days by assets), a mapping or a data frame.

    `kind` is "prices" or "relatives". A single asset is traded against cash.
    """
    if kind not in ("prices", "relatives"):
        raise InputError(f"the input must be prices or relatives, not {kind!r}")
    if isinstance(data, str | Path):
        with blaming(Path(data)):
            return _from_table(read_table(Path(data), assets), kind, assets, cash)
    return _from_array(data, kind, assets, cash)


def _from_table(table: Table, kind: str, assets: Sequence[str], cash: bool) -> Market:
    chosen = _distinct([table.find(name) for name in assets])
    dates = [i for i in range(table.width) if i not in chosen and _holds_dates(table, i)]
    counters = [i for i in range(table.width) if i not in chosen and _counts_time(table, i)]
    clock = next(iter(dates + [i for i in counters if _is_monotone(table.cells(i))]), None)
    notes, order = [], np.arange(len(table.rows))
    if not chosen:
        chosen = [i for i in numeric_columns(table) if i not in dates + counters]
        _check_unnamed(table, chosen)
        left = [name for i, name in enumerate(table.header) if name and i not in (*chosen, clock)]
        notes += [f"Columns left out: {', '.join(left)}."] if left else []
    if clock is not None and _runs_backwards(table, clock):
        order = order[::-1]
        notes.append("The rows run from newest to oldest, so they were read from the bottom up.")
    values = np.array([list(map(float, numbers(table, i))) for i in chosen]).T[order]
    labels = None if clock is None else [table.rows[row][clock] for row in order]
    return _market(
        [table.name(i) for i in chosen],
        values,
        kind,
        cash,
        lambda row, column, problem: table.refusal(order[row], chosen[column], problem),
        labels,
        notes,
    )


def _distinct(columns: list[int]) -> list[int]:
    if len(set(columns)) < len(columns):
        raise InputError("an asset is named twice")
    return columns


def _check_unnamed(table: Table, columns: list[int]) -> None:
    """Refuse to take every column as an asset where some plainly are not."""
    if not columns:
        raise InputError("it has no column of prices")
    if len(_QUOTE_FIELDS & {folded(table.name(i)) for i in columns}) > 2:
        raise InputError(f"its columns ({table.listing}) quote one asset; choose with --assets")
    cells = table.cells(0)
    if columns[0] == 0 and len(cells) > 7 and all(map(str.isdecimal, cells)):
        steps = set(np.diff([float(cell) for cell in cells]))
        if steps <= {1} or steps <= {-1} or (min(steps) > 0 and int(cells[0]) > 30000):
            raise InputError(
                f"column {table.name(0)} may count days or hold prices; "
                "name the assets with --assets, or head it 'date'"
            )


def _holds_dates(table: Table, column: int) -> bool:
    cells = [row[column] for row in table.rows[:20] if column < len(row)]
    if folded(table.name(column)) == "date" and all(map(str.isdecimal, cells)):
        return True
    return 2 * sum(not _is_float(cell) and len(_fields(cell)) > 1 for cell in cells) > len(cells)


def _counts_time(table: Table, column: int) -> bool:
    names = [folded(name) for name in table.header[: column + 1]]
    if not names or not (_CALENDAR.fullmatch(names[-1]) or _COUNTERS.fullmatch(names[-1])):
        return False
    cells = table.cells(column)
    if _CALENDAR.fullmatch(names[-1]):
        return True
    is_day_of_month = names[-1] == "day" and "month" in names
    return all(map(str.isdecimal, cells)) and (
        is_day_of_month or (not column and _is_monotone(cells))
    )


def _is_monotone(cells: list[str]) -> bool:
    steps = np.diff([float(cell) if cell.isdecimal() else np.nan for cell in cells])
    return bool((steps > 0).all() or (steps < 0).all())


def _is_float(cell: str) -> bool:
    return bool(re.fullmatch(r"\W*(\d{1,3}([,.' ]\d{3})*|\d*)[.,]?\d*([eE][+-]?\d+)?\D*", cell))


def _fields(date: str) -> list[int]:
    """Return the numbers in a date, with a named month as its number."""
    text = _MONTH.sub(lambda month: f" {_MONTHS.index(month[1]) + 1} ", date.lower())
    return [int(field) for field in re.findall(r"\d{1,18}", text)]


def _runs_backwards(table: Table, column: int) -> bool:
    """Tell whether the dates fall. They must rise or fall under some order of day, month, year."""
    fields = [_fields(cell) for cell in table.cells(column)]
    if [] in fields:
        raise table.refusal(fields.index([]), column, "the date is missing")
    size = min(3, *map(len, fields))
    orders = {1: [(0,)], 2: [(0, 1), (1, 0)], 3: [(0, 1, 2), (2, 1, 0), (2, 0, 1)]}[size]
    if size == 3:
        most = [max(date[i] for date in fields) for i in range(3)]
        orders = [o for o in orders if most[o[1]] <= 12 and most[o[2]] <= 31] or orders
    directions, furthest = set(), 0
    for order in orders:
        days = [[date[i] for i in order] for date in fields]
        if size == 3 and order[0] == 2:  # two-digit years wrap at 2000
            wraps = {day[0] for day in days} >= {99, 0}
            days = [[y + 100 * (wraps and y < 50), m, d] for y, m, d in days]
        # Times of day may be on a 12-hour dial, so they count only if all rows share a day.
        timed = all(len(date) > 3 for date in fields)
        steps = [(a < b) - (a > b) for a, b in pairwise(days)]
        direction = next((step for step in steps if step), 0)
        direction = direction or (-1 if fields[0] > fields[-1] else 1)
        allowed = (direction, 0) if timed else (direction,)
        if (wrong := next((i for i, s in enumerate(steps) if s not in allowed), None)) is None:
            directions.add(direction)
        furthest = max(furthest, wrong or 0)
    if not directions:
        date = table.rows[furthest + 1][column]
        raise table.refusal(furthest + 1, column, f"{date!r} is repeated or out of order")
    if len(directions) > 1:
        raise table.refusal(0, column, "the dates may rise or fall; write them as 2024-01-31")
    return directions == {-1}


def _from_array(data: Any, kind: str, assets: Sequence[str], cash: bool) -> Market:
    names, dates = None, getattr(data, "index", None)
    if hasattr(dates, "to_period") and not getattr(dates, "is_monotonic_increasing", True):
        raise InputError("the dates must rise; sort the data frame by its index")
    try:
        if isinstance(data, Mapping) or hasattr(data, "columns"):
            keys = list(data if isinstance(data, Mapping) else data.columns)
            if assets:
                table = Table(list(map(str, keys)), [], [], len(keys))
                keys, assets = [keys[i] for i in _distinct(list(map(table.find, assets)))], ()
            names, data = list(map(str, keys)), np.array([data[key] for key in keys], float).T
        values = np.asarray(data, float)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"the data must be numbers, one row for each day: {error}") from None
    if values.ndim not in (1, 2) or not values.size:
        raise InputError("the data must have a row for each day and a column for each asset")
    values = values.reshape(len(values), -1)
    names = names or list(assets) or [str(i + 1) for i in range(values.shape[1])]
    if len(names) != values.shape[1]:
        raise InputError(f"{len(names)} assets are named, but the data have {values.shape[1]}")

    def refusal(row: int, column: int, problem: str) -> InputError:
        return InputError(f"row {row + 1}, column {names[column]}: {problem}")

    return _market(names, values, kind, cash, refusal, None, [])


def _market(
    names: list[str],
    values: NDArray[np.float64],
    kind: str,
    cash: bool,
    refusal: Callable[[int, int, str], InputError],
    labels: list[str] | None,
    notes: list[str],
) -> Market:
    def refuse(bad: NDArray[np.bool_], problem: str) -> None:
        if bad.any():
            row, column = map(int, np.argwhere(bad)[0])
            raise refusal(row, column, f"{values[row, column]:g} {problem}")

    refuse(~np.isfinite(values), "is not a finite number")
    refuse(values < 0, "is negative" + (kind != "prices") * "; a relative is 1 + the return")
    relatives = values
    if kind == "prices":
        if len(values) < 2:
            raise InputError("prices on at least two days are needed")
        refuse(values[:-1] == 0, "leaves the next day's return undefined; give relatives instead")
        with np.errstate(over="ignore"):
            relatives, labels = values[1:] / values[:-1], labels and labels[1:]
        refuse(np.isinf(relatives), "is too far from the next price")
        if len(values) > 99 and (abs(np.median(values, axis=0) - 1) < 0.002).all():
            notes.append("These prices look like relatives. If they are, use --input relatives.")
    elif len(values) > 9 and (np.median(values, axis=0) > 3).any():
        notes.append("These relatives look like prices. If they are, use --input prices.")
    if cash or len(names) == 1:
        names, relatives = [*names, "cash"], np.column_stack([relatives, np.ones(len(relatives))])
    ruined = np.zeros(values.shape, bool)
    ruined[len(values) - len(relatives) :, 0] = ~relatives.any(axis=1)
    refuse(ruined, "for every asset leaves no wealth to invest")
    return Market(tuple(names), np.ascontiguousarray(relatives), labels, tuple(notes))
