"""Derive results of minimum description length theory exactly, and check them numerically."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from symmdl.core.errors import InputError, Undecided

if TYPE_CHECKING:
    from symmdl.api.claim import claim
    from symmdl.api.code import code
    from symmdl.api.complexity import complexity
    from symmdl.api.derive import derive, derive_catalogue
    from symmdl.api.estimate import estimate
    from symmdl.api.families import catalogue, family
    from symmdl.api.portfolio import portfolio
    from symmdl.api.predict import predict
    from symmdl.api.regret import regret
    from symmdl.api.risk import risk
    from symmdl.api.sample import sample
    from symmdl.api.select import select
    from symmdl.api.verify import list_claims, verify

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "Undecided",
    "catalogue",
    "claim",
    "code",
    "complexity",
    "derive",
    "derive_catalogue",
    "estimate",
    "family",
    "list_claims",
    "portfolio",
    "predict",
    "regret",
    "risk",
    "sample",
    "select",
    "verify",
]

# A function lives in the module of `symmdl.api` that has its name, unless it is listed here.
_HOMES = {
    "catalogue": "families",
    "family": "families",
    "derive_catalogue": "derive",
    "list_claims": "verify",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `symmdl --help` does not wait for SymPy."""
    if name in ("sparc", "testing"):
        return import_module(f"symmdl.{name}")
    if name not in __all__:
        raise AttributeError(f"module 'symmdl' has no attribute {name!r}")
    return getattr(import_module(f"symmdl.api.{_HOMES.get(name, name)}"), name)
