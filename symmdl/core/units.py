"""The units in which logarithms are reported."""

from symmdl.core.errors import InputError


def checked_unit(unit: str) -> str:
    if unit not in ("nats", "bits"):
        raise InputError(f"the unit must be nats or bits, not {unit!r}")
    return unit
