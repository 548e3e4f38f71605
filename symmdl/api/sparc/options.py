"""Turn the options of the SPARC functions into experiments."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from functools import partial
from itertools import product
from typing import Any

from symmdl.api.arguments import whole_number
from symmdl.core.errors import InputError
from symmdl.core.formula import as_expression
from symmdl.sparc.codec import Code
from symmdl.sparc.design import ALLOCATIONS, Design
from symmdl.sparc.experiment import (
    DECODERS,
    DEVICES,
    DICTIONARIES,
    ERASURES,
    READERS,
    WEIGHTS,
    Experiment,
    applies,
)
from symmdl.sparc.theory.limits import capacity_bits

MAX_POINTS = 10_000
MAX_LENGTH = 10**9
# Beyond 60 dB the rounding of float32 is no longer negligible beside the noise.
SNR_RANGE = (1e-4, 1e6)


def real_number(value: object, what: str, least: float, most: float) -> float:
    """Return a float from a number or from text such as "4/3"."""
    number = None if isinstance(value, bool) else as_expression(value)
    if number is None or not number.is_comparable or not least <= float(number) <= most:
        raise InputError(f"{what} must be a number from {least:g} to {most:g}, not {value}")
    return float(number)


def one_of(value: object, what: str, choices: Iterable[str]) -> str:
    if (name := str(value).strip().lower().replace("_", "-")) not in choices:
        raise InputError(f"{what} must be one of {', '.join(choices)}, not {value!r}")
    return name


def checked_seed(seed: object) -> int:
    return whole_number(seed, "the seed", 0, 2**63 - 1)


def checked_miss(confidence: object) -> float:
    return round(1 - real_number(confidence, "confidence", 0.5, 1 - 1e-9), 15)


_PARSERS: dict[str, Callable[[object, str], Any]] = {
    "sections": partial(whole_number, least=1, most=10**7),
    "section_size": partial(whole_number, least=2, most=2**40),
    "dictionary": partial(one_of, choices=DICTIONARIES),
    "allocation": partial(one_of, choices=ALLOCATIONS),
    "decoder": partial(one_of, choices=DECODERS),
    "decay": partial(real_number, least=0, most=10),
    "cutoff": partial(real_number, least=0, most=1),
    "blocks": partial(whole_number, least=1, most=10**7),
    "design_rate": partial(real_number, least=0, most=100),
    "coupling_width": partial(whole_number, least=1, most=1024),
    "coupling_length": partial(whole_number, least=1, most=1024),
    "max_iterations": partial(whole_number, least=1, most=10**5),
    "threshold_offset": partial(real_number, least=-1, most=10),
    "erasures": partial(one_of, choices=ERASURES),
    "weights": partial(one_of, choices=WEIGHTS),
    "device": partial(one_of, choices=DEVICES),
    "snr": partial(real_number, least=SNR_RANGE[0], most=SNR_RANGE[1]),
    "snr_db": partial(real_number, least=-40, most=60),
    "ebn0_db": partial(real_number, least=-100, most=100),
    "rate": partial(real_number, least=1e-4, most=100),
    "length": partial(whole_number, least=1, most=MAX_LENGTH),
}


def parsed(options: Mapping[str, object]) -> dict[str, list[Any]]:
    """Return the checked values of each option that is set. `powers` is one value, `shares`."""
    for name in options.keys() - {*_PARSERS, "powers"}:
        close = get_close_matches(name, [*_PARSERS, "powers"], 1)
        raise InputError(f"there is no option {name!r}" + "".join(f"; try {c}" for c in close))
    values = {
        name: [parse(item, _spoken(name)) for item in _items(options[name], name)]
        for name, parse in _PARSERS.items()
        if options.get(name) is not None
    }
    if (powers := options.get("powers")) is not None:
        powers = re.split(r"\s*,\s*|\s+", powers.strip()) if isinstance(powers, str) else powers
        shares = (real_number(p, "each power", 1e-12, 1e12) for p in _items(powers, "powers"))
        values["shares"] = [tuple(shares)]
    return values


def _spoken(name: str) -> str:
    return "powers" if name == "shares" else name.replace("_", "-")


def _items(value: object, name: str) -> list[object]:
    if isinstance(value, str):
        items: list[object] = list(value.split(","))
    else:
        items = list(value) if isinstance(value, Iterable) else [value]
    if not items or any(isinstance(item, str) and not item.strip() for item in items):
        raise InputError(f"{_spoken(name)} has an empty value")
    return items


def single(options: Mapping[str, object]) -> dict[str, Any]:
    values = parsed(options)
    for name in (name for name in values if len(values[name]) > 1):
        raise InputError(f"{_spoken(name)} takes one value here; a sweep takes lists")
    return {name: value for name, (value,) in values.items()}


def experiment(options: Mapping[str, object]) -> Experiment:
    return _experiments({name: [value] for name, value in single(options).items()})[0]


def grid(options: Mapping[str, object]) -> list[Experiment]:
    """Return an experiment for each combination of the options' values."""
    return _experiments(parsed(options))


def _experiments(values: dict[str, list[Any]]) -> list[Experiment]:
    if math.prod(map(len, values.values())) > MAX_POINTS:
        raise InputError(f"the grid has more than {MAX_POINTS:,} points; split it")
    combinations = (dict(zip(values, each, strict=True)) for each in product(*values.values()))
    found = list(dict.fromkeys(map(build, combinations)))
    for name in values:
        if not any(applies(name, each.settings()) for each in found):
            choice, *readers = READERS[name]
            raise InputError(f"{_spoken(name)} is only for the {choice} {' or '.join(readers)}")
    return found


def _only(given: Mapping[str, Any], *names: str) -> Any:
    present = [given[name] for name in names if name in given]
    if len(present) != 1:
        spoken = " or ".join(map(_spoken, names))
        raise InputError(f"give {'only one of ' if present else ''}{spoken}")
    return present[0]


def snr_of(given: Mapping[str, Any], rate_bits: float | None = None) -> float:
    """Return the linear ratio. Eb/N0 is snr/2R on a real channel, so it needs a rate."""
    snr = _only(given, "snr", "snr_db", *(["ebn0_db"] if rate_bits else []))
    if "snr" not in given:
        snr = 10 ** (snr / 10) * (2 * rate_bits if rate_bits and "ebn0_db" in given else 1)
    return real_number(_tidy(snr), "the snr", *SNR_RANGE)


def _tidy(value: float) -> float:
    """Drop the last digits, in which platforms and spreadsheets differ."""
    return float(f"{value:.12g}")


def build(given: Mapping[str, Any]) -> Experiment:
    """Return the experiment for checked values, leaving out those that it does not read."""
    sections, size = _only(given, "sections"), _only(given, "section_size")
    bits = sections * math.log2(size)
    length = _only(given, "rate", "length")
    if "rate" in given:
        length = whole_number(
            round(bits / length), "the length that this rate gives", 1, MAX_LENGTH
        )
    snr, rate = snr_of(given, bits / length), given.get("rate", bits / length)
    implied = [READERS[n][1] for n in given if READERS.get(n, ("",))[0] == "allocation"]
    fraction = min(1.0, rate / capacity_bits(snr))
    settings = {
        "allocation": implied[0] if implied else "flat",
        "dictionary": "gaussian" if size.bit_count() > 1 else "hadamard",
        "decoder": "amp",
        "decay": fraction,
        "cutoff": fraction,
        "blocks": sections,
        "design_rate": rate,
        **given,
        "length": length,
        "snr": snr,
    }
    if settings["decoder"] == "least-squares" and "dictionary" not in given:
        settings["dictionary"] = "gaussian"
    for name in ("shares", "coupling_width", "coupling_length"):
        if applies(name, settings):
            _only(given, name)
    settings["blocks"] = min(settings["blocks"], sections)
    if settings["allocation"] == "coupled":
        settings.setdefault("max_iterations", max(100, 8 * given["coupling_length"]))

    def read_by(kind: type[Design] | type[Experiment]) -> dict[str, Any]:
        return {
            name: _tidy(value) if isinstance(value, float) else value
            for name, value in settings.items()
            if name in kind.__dataclass_fields__ and applies(name, settings)
        }

    return Experiment(Design(**read_by(Design)), **read_by(Experiment))


def code(*, seed: int = 0, **options: object) -> Code:
    """Return one fixed code, with the options of `simulate`.

    >>> from symmdl.sparc import awgn
    >>> link = code(sections=32, section_size=16, rate=0.5, snr=15, dictionary="gaussian")
    >>> bits = [1, 0, 0, 1] * 32
    >>> link.decode(awgn(link.encode(bits), seed=1)).tolist() == bits
    True
    """
    chosen = experiment(options)
    if chosen.device != "cpu":
        raise InputError("a fixed code runs on the processor; the GPU is for simulate and sweep")
    return Code(chosen, checked_seed(seed))
