"""A parametric law on a finite alphabet, as its user wrote it, and its numerical derivatives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path

import msgspec
import numpy as np
import sympy as sp

from symmdl.calculus.derivative import derivative
from symmdl.calculus.region import Region, ordered, parse_range
from symmdl.coding.values import Array
from symmdl.core.errors import InputError
from symmdl.core.files import read_toml
from symmdl.core.formula import Expr, as_expression, require_names, symbol

MAX_LETTERS = 64
MAX_PARAMETERS = 3
SMALLEST = 1e-100
_NUDGE = 1e-15


class ModelFile(msgspec.Struct, forbid_unknown_fields=True):
    """Format 1 of a model file."""

    probabilities: list[str | int]
    parameters: dict[str, str]
    name: str | None = None
    description: str = ""
    format: int = 1


def numeric(expressions: Sequence[Expr], arguments: Sequence[Expr]) -> Callable[..., Array]:
    """Return a function from arrays that broadcast to values[expression, ...], in float64."""
    # The generated source holds only names made here, never a user's.
    names = {old: sp.Symbol(f"x_{index}", real=True) for index, old in enumerate(arguments)}
    renamed = [
        sp.sympify(e, strict=True).xreplace(names).replace(sp.DiracDelta, lambda *_: 0)
        for e in expressions
    ]
    special = any(e.has(sp.Function) for e in renamed)
    try:
        function = sp.lambdify(
            list(names.values()), renamed, "scipy" if special else "numpy", cse=True
        )
    except NotImplementedError:
        raise InputError(
            "a formula or its derivative cannot be evaluated in floating point"
        ) from None

    def evaluate(*point: Array) -> Array:
        values = np.empty((len(renamed), *np.broadcast_shapes(*map(np.shape, point))))
        with np.errstate(all="ignore"):
            for index, value in enumerate(function(*(np.asarray(x, float) for x in point))):
                values[index] = (
                    np.where(value.imag, np.nan, value.real) if np.iscomplexobj(value) else value
                )
        return values

    return evaluate


def on_cube(region: Region, geometric: bool = False) -> tuple[list[Expr], dict[Expr, Expr]]:
    """Return coordinates that each run from 0 to 1, and the region's symbols in terms of them.

    With `geometric`, a wide range of positive numbers is crossed at an even relative pace.
    """
    cube, values = [sp.Dummy(real=True) for _ in region], {}
    for r, u in zip(region, cube, strict=True):
        low, high = r.low.xreplace(values), r.high.xreplace(values)
        wide = geometric and low.is_positive and (high - 4 * low).is_positive
        values[r.symbol] = low * sp.exp(u * sp.log(high / low)) if wide else low + (high - low) * u
    return cube, values


class Jet:
    """Expressions with their first and second derivatives, as a function of arrays."""

    def __init__(self, expressions: Sequence[Expr], names: Sequence[Expr]) -> None:
        slopes = [[derivative(e, name) for e in expressions] for name in names]
        bends = [derivative(e, name) for row in slopes for name in names for e in row]
        self._function = numeric([*expressions, *(e for row in slopes for e in row), *bends], names)
        self._size, self._dimension = len(expressions), len(names)

    def __call__(self, *point: Array) -> tuple[Array, Array, Array]:
        """Return p[letter, ...], slopes[i, letter, ...] and bends[i, j, letter, ...]."""
        values, d = self._function(*point), self._dimension
        values = values.reshape(-1, self._size, *values.shape[1:])
        return values[0], values[1 : 1 + d], values[1 + d :].reshape(d, d, *values.shape[1:])


@dataclass(frozen=True)
class Model:
    """Probabilities over a compact region K. Its methods take points of the unit cube."""

    name: str
    probabilities: tuple[Expr, ...]
    region: Region

    @property
    def size(self) -> int:
        return len(self.probabilities)

    @property
    def dimension(self) -> int:
        return len(self.region)

    @property
    def parameters(self) -> list[Expr]:
        return [r.symbol for r in self.region]

    @cached_property
    def _pulled(self) -> tuple[list[Expr], list[Expr], list[Expr]]:
        cube, values = on_cube(self.region)
        return cube, list(values.values()), [p.xreplace(values) for p in self.probabilities]

    @cached_property
    def locate(self) -> Callable[..., Array]:
        """The user's parameters at a point."""
        return numeric(self._pulled[1], self._pulled[0])

    @cached_property
    def law(self) -> Callable[..., Array]:
        """The probabilities[letter, ...] at a point."""
        return numeric(self._pulled[2], self._pulled[0])

    @cached_property
    def _cube_jet(self) -> Jet:
        return Jet(self._pulled[2], self._pulled[0])

    @cached_property
    def _own_jet(self) -> Jet:
        return Jet(self.probabilities, self.parameters)

    def jet(self, *point: Array) -> tuple[Array, Array, Array]:
        """Return the probabilities, kept above zero, and their derivatives in the cube."""
        p, slopes, bends = self._cube_jet(*point)
        if not np.isfinite(bends).all():
            _, slopes, bends = self._cube_jet(*(np.clip(u, _NUDGE, 1 - _NUDGE) for u in point))
        return np.maximum(p, SMALLEST), slopes, bends

    def log_law(self, *point: Array) -> Array:
        return np.log(np.maximum(self.law(*point), SMALLEST))

    def fisher(self, *point: Array) -> Array:
        """Return J[..., i, j] in the cube."""
        p, slopes, _ = self.jet(*point)
        # A probability that cancellation has ruined lies too near the boundary to matter.
        return np.einsum("ix...,jx...->...ij", slopes * (p > SMALLEST), slopes / p)

    def deviations(self, *point: Array) -> Array:
        """Return V[letter, ..., i, j] = J^(-1/2)·Ĵ(letter)·J^(-1/2) - I in the user's parameters.

        The square root is Cholesky's.
        """
        p, slopes, bends = self._own_jet(*self.locate(*point))
        p = np.where(p > SMALLEST, p, np.inf)
        scores = np.moveaxis(slopes / p, 0, -1)
        observed = scores[..., None] * scores[..., None, :] - np.moveaxis(
            bends / p, (0, 1), (-2, -1)
        )
        fisher = np.einsum("ix...,x...j->...ij", slopes, scores)
        unit = np.eye(self.dimension)
        whiten = np.linalg.inv(np.linalg.cholesky(fisher * (1 + 1e-13 * unit) + SMALLEST * unit))
        return whiten @ observed @ whiten.swapaxes(-1, -2) - unit

    def grid(self, count: int, ends: bool = False) -> Array:
        """Return points[axis, index], denser near the boundary."""
        angles = np.linspace(0, 1, count) if ends else (np.arange(count) + 0.5) / count
        return np.array(list(product(np.sin(angles * np.pi / 2) ** 2, repeat=self.dimension))).T

    @cached_property
    def is_log_concave(self) -> bool:
        """Whether the region is flat-sided and each letter's log-probability concave on a grid."""
        limits = [limit for r in self.region for limit in (r.low, r.high)]
        if any(derivative(e, name).free_symbols for e in limits for name in self.parameters):
            return False
        observed = self.deviations(*self.grid(round(2000 ** (1 / self.dimension))))
        spectrum = np.linalg.eigvalsh(observed) + 1
        return bool((spectrum[..., 0] > -1e-9 * (1 + spectrum[..., -1])).all())

    @cached_property
    def is_exponential(self) -> bool:
        """Whether the log-probabilities span only d directions beyond the constants."""
        logs = self.log_law(*self.grid(round(200 ** (1 / self.dimension))))
        logs = logs - logs.mean(axis=0)
        spectrum = np.linalg.svd(logs - logs.mean(axis=1, keepdims=True), compute_uv=False)
        return int((spectrum > 1e-10 * spectrum[0]).sum()) <= self.dimension


def read_model(path: str | Path) -> Model:
    path = Path(path)
    fields = read_toml(path, ModelFile)
    try:
        return define_model(fields.probabilities, fields.parameters, fields.name or path.stem)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def define_model(
    probabilities: Sequence[object], parameters: Mapping[str, str], name: str = "model"
) -> Model:
    """Parse and check a model. A range may use the other parameters, as in "[0, 1 - a]".

    >>> define_model(["1 - t", "t*(1 - t)", "t^2"], {"t": "[0.2, 0.8]"}).is_exponential
    False
    """
    if not 2 <= len(probabilities) <= MAX_LETTERS:
        raise InputError(f"a model needs from 2 to {MAX_LETTERS} probabilities")
    if not 1 <= len(parameters) <= min(MAX_PARAMETERS, len(probabilities) - 1):
        raise InputError(
            f"a model needs from 1 to {MAX_PARAMETERS} parameters, and fewer than it has letters"
        )
    region = compact_region(parameters)
    names = {r.symbol.name: r.symbol for r in region}
    formulas = tuple(as_expression(p, names) for p in probabilities)
    for letter, formula in enumerate(formulas):
        require_names(formula, set(names.values()), f"probability {letter + 1}")
        if formula.has(sp.Integral, sp.Sum):
            raise InputError("a model's probabilities must be free of Integral and Sum")
    model = Model(name, formulas, region)
    _check(model)
    return model


def compact_region(ranges: Mapping[str, str]) -> Region:
    """Read ranges such as "[0.2, 0.8]". They always include their ends."""
    names = {symbol(str(name)).name: symbol(str(name)) for name in ranges}
    if len(names) < len(ranges):
        raise InputError("a parameter is declared twice")
    parsed = [
        parse_range(s, text, names) for s, text in zip(names.values(), ranges.values(), strict=True)
    ]
    for r in parsed:
        limits = sp.Tuple(r.low, r.high)
        require_names(limits, set(names.values()), f"the range of {r.symbol}")
        if r.discrete or limits.has(sp.oo, -sp.oo, sp.Integral, sp.Sum):
            raise InputError(
                f"the range of {r.symbol} must be a bounded interval such as [0.2, 0.8]"
            )
    region = ordered(parsed)
    cube, values = on_cube(region)
    widths = numeric([(r.high - r.low).xreplace(values) for r in region], cube)
    inside = np.random.default_rng(0).random((len(region), 2000))
    for r, width in zip(region, widths(*inside), strict=True):
        if not (np.isfinite(width) & (width > 0)).all():
            raise InputError(f"the range of {r.symbol} is empty for some values of the others")
    return region


def _check(model: Model) -> None:
    points = model.grid(round(4000 ** (1 / model.dimension)), ends=True)
    law = model.law(*points)
    faults = {
        "a probability has no real value": ~np.isfinite(law).all(axis=0),
        "a probability is negative": (law < -1e-14).any(axis=0),
        "the probabilities do not add up to 1": abs(law.sum(axis=0) - 1) > 1e-13,
    }
    for fault, where in faults.items():
        if where.any():
            index = where.argmax()
            values = zip(model.parameters, model.locate(*points[:, index]), strict=True)
            at = ", ".join(f"{name} = {value:.6g}" for name, value in values)
            shown = ", ".join(f"{p:.15g}" for p in law[:, index])
            raise InputError(f"{fault} at {at}, where they are {shown}")
    if (unused := law.max(axis=1) < 1e-14).any():
        raise InputError(f"probability {unused.argmax() + 1} is always 0; leave that letter out")
    fisher = model.fisher(*model.grid(round(200 ** (1 / model.dimension))))
    volume = np.einsum("pii->pi", fisher).prod(axis=1)
    if not np.isfinite(fisher).all() or np.median(np.linalg.det(fisher) - 1e-12 * volume) <= 1e-30:
        raise InputError("the parameters are not identifiable: the Fisher information is singular")
