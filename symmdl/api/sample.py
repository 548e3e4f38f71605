"""Draw a sequence from the tree that was fitted to data."""

from typing import Any

import numpy as np

from symmdl.api.select import select
from symmdl.coding.values import Array


def sample(data: Any, n: object, depth: int = 10, *, seed: int = 0, **options: Any) -> Array:
    """Return `n` symbols, by name, that carry on from `data`. The options are those of `select`.

    >>> "".join(sample("ab" * 500, 6, depth=2))
    'ababab'
    """
    selection = select(data, depth, **options)
    return np.array(selection.alphabet)[selection.sample(n, seed)]
