"""Loops that Numba compiles on first use, so that importing them costs nothing."""

from collections.abc import Callable
from functools import cached_property
from typing import Any


class Kernel:
    """A decorator for a function that calls no other kernel. `plain` runs it uncompiled."""

    fastmath: frozenset[str] = frozenset()

    def __init__(self, function: Callable[..., Any]) -> None:
        self.plain = function

    def __call__(self, *arguments: Any) -> Any:
        return self._compiled(*arguments)

    @cached_property
    def _compiled(self) -> Callable[..., Any]:
        import numba

        options: Any = {"error_model": "numpy", "fastmath": set(self.fastmath)}
        try:
            return numba.njit(cache=True, **options)(self.plain)
        except RuntimeError:  # neither the package's folder nor the user's cache can be written
            return numba.njit(**options)(self.plain)


class VectorKernel(Kernel):
    """A kernel whose sums may be reordered, which lets them run in vector registers."""

    fastmath = frozenset({"reassoc", "contract", "nsz"})
