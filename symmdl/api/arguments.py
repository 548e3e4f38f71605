"""Checks on the arguments that several public functions share."""

from symmdl.core.errors import InputError
from symmdl.core.formula import as_expression

MAX_DIGITS = 1000


def whole_number(value: object, what: str, least: int, most: int) -> int:
    """Return an integer from a number or from text such as "1e12" or "10^6"."""
    number = as_expression(value)
    if not number.is_Integer or not least <= number <= most:
        limit = most if most < 10**7 else f"{most:.0e}".replace("+", "")
        raise InputError(f"{what} must be a whole number from {least} to {limit}, not {value}")
    return int(number)


def checked_digits(digits: object) -> int:
    return whole_number(digits, "digits", 1, MAX_DIGITS)


def checked_seconds(seconds: float) -> float:
    if not 0 < seconds <= 10**6:
        raise InputError(f"the time limit must be from 0 to 1e6 seconds, not {seconds}")
    return seconds
