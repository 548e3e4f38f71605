"""Blocks that are stored in full, and Gaussian blocks that are never stored."""

from collections.abc import Callable
from typing import Any

import numpy as np

from symmdl.sparc.dictionaries.base import Array

Normals = Callable[[tuple[int, ...]], Array]

# In float32, a remainder below this fraction of its vector is rounding error.
_NEGLIGIBLE = 1e-6
_ROUNDING = 2e-7
# Each pass of Gram–Schmidt can multiply the basis's loss of orthogonality. Passes are repeated
# until the new vector's loss is below this.
_MOST_DRIFT = 2e-5


class Stored:
    """A transposed matrix for each frame, or one that all frames share."""

    def __init__(self, matrices: Array) -> None:
        self.matrices = matrices

    def times(self, v: Array) -> Array:
        return _products(v, self.matrices)

    def transposed(self, u: Array) -> Array:
        return _products(u, self.matrices.swapaxes(1, 2))

    def columns(self) -> Array:
        return self.matrices

    def keep(self, frames: Array) -> None:
        if len(self.matrices) > 1:
            self.matrices = self.matrices[frames]


def _products(vectors: Array, matrices: Array) -> Array:
    return vectors @ matrices[0] if len(matrices) == 1 else (vectors[:, None] @ matrices)[:, 0]


class Span:
    """An orthonormal basis, for each frame, of the vectors added so far."""

    def __init__(self, frames: int, capacity: int, size: int, xp: Any = np) -> None:
        self.xp, self.count, self.drift = xp, 0, 0.0
        self.vectors = xp.empty((frames, capacity, size), xp.float32)

    @property
    def basis(self) -> Array:
        return self.vectors[:, : self.count]

    def coordinates(self, v: Array) -> Array:
        return _products(v, self.basis.swapaxes(1, 2))

    def combine(self, coordinates: Array) -> Array:
        return _products(coordinates.astype(self.xp.float32), self.basis)

    def add(self, v: Array, scale: Array | None = None) -> Array:
        """Extend the basis and return v's coordinates.

        The new basis vector is zero where v adds nothing next to `scale`, by default |v|.
        """
        xp, size = self.xp, norms(v, self.xp)
        floor = _NEGLIGIBLE * (size if scale is None else xp.maximum(size, scale))
        rest, known = self.vectors[:, self.count], xp.zeros((len(v), self.count), xp.float32)
        while True:
            part = self.coordinates(v)
            v = xp.subtract(v, self.combine(part), out=rest)
            error = self.drift * norms(part, xp) + _ROUNDING * size
            known, size = known + part, norms(rest, xp)
            new = size > floor
            drift = float((new * error / xp.maximum(size, 1e-30)).max())
            if not drift > _MOST_DRIFT:
                break
        self.drift = max(self.drift, drift)
        rest *= (new / xp.maximum(size, 1e-30))[:, None]
        self.count += 1
        return xp.concatenate([known, (size * new)[:, None]], axis=1)


def norms(v: Array, xp: Any = np) -> Array:
    return xp.sqrt((v[:, None] @ v[:, :, None])[:, 0, 0])


class _Side(Span):
    """The vectors that a matrix has been applied to from one side, and their images."""

    def __init__(self, frames: int, capacity: int, size: int, image_size: int, xp: Any) -> None:
        super().__init__(frames, capacity, size, xp)
        self.images = xp.empty((frames, capacity, image_size), xp.float32)
        self.last = xp.zeros((frames, size), xp.float32)
        self.last_image = xp.zeros((frames, image_size), xp.float32)

    def apply(self, v: Array, other: "_Side", normals: Normals) -> Array:
        # Successive questions are close, so their difference loses less to cancellation.
        self.xp.subtract(v, self.last, out=self.last)
        coordinates = self.add(self.last, norms(v, self.xp))
        unit = self.vectors[:, self.count - 1]
        fresh = normals(self.last_image.shape)
        fresh[coordinates[:, -1] == 0] = 0
        settled = _products(unit, other.images[:, : other.count].swapaxes(1, 2))
        correction = other.combine(settled - other.coordinates(fresh))
        self.xp.add(fresh, correction, out=self.images[:, self.count - 1])
        self.last[:] = v
        self.last_image += _products(coordinates, self.images[:, : self.count])
        return self.last_image

    def keep(self, frames: Array) -> None:
        self.last, self.last_image = self.last[frames], self.last_image[frames]
        for array in (self.vectors, self.images):
            array[: len(self.last), : self.count] = array[:, : self.count][frames]
        self.vectors, self.images = self.vectors[: len(self.last)], self.images[: len(self.last)]


class MatrixFree:
    """A fresh Gaussian matrix for each frame, drawn only as far as its products reveal it.

    Let V and U be orthonormal bases of the vectors that G and Gᵀ have been applied to. For a unit
    v ⟂ V, the law of Gv given all earlier products is that of w + U((GᵀU)ᵀv − Uᵀw), with w
    standard normal. So the products have exactly the joint law that a stored matrix would give.
    A result is overwritten by the next product from the same side.
    """

    def __init__(
        self, frames: int, rows: int, columns: int, products: int, normals: Normals, xp: Any = np
    ) -> None:
        self.normals = normals
        self.right = _Side(frames, products, columns, rows, xp)
        self.left = _Side(frames, products, rows, columns, xp)

    def times(self, v: Array) -> Array:
        return self.right.apply(v, self.left, self.normals)

    def transposed(self, u: Array) -> Array:
        return self.left.apply(u, self.right, self.normals)

    def columns(self) -> Array:
        raise TypeError("a matrix-free dictionary has no columns to read")

    def keep(self, frames: Array) -> None:
        self.right.keep(frames)
        self.left.keep(frames)
