"""The models that `complexity` and `regret` take, and the arguments that they share."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from symmdl.api.arguments import whole_number
from symmdl.coding.codes import Source
from symmdl.coding.model_codes import ModelSource
from symmdl.coding.models import Model, define_model, read_model
from symmdl.coding.tree_codes import TreeSource
from symmdl.coding.trees import ContextTree
from symmdl.core.errors import InputError
from symmdl.core.native import one_blas_thread, recycle_memory

ModelLike = str | Path | ContextTree | Model | Mapping[str, Any]

MAX_SIZE = 10**15
MAX_ALPHABET = 10**4
MAX_EDGES = 2**17
MAX_DEPTH = 32
# The optional arguments that each kind of model takes.
_TAKES = {
    "multinomial": {"k", "terms", "rational"},
    "markov": {"k", "order", "geometry", "at"},
    "tree": {"k", "geometry", "at"},
    "model": {"sequences", "geometry", "at"},
    "family": {"within"},
}


@contextmanager
def small_products() -> Iterator[None]:
    """Suit the process to many small matrix products, on which threads only wait for each other."""
    recycle_memory()
    with one_blas_thread():
        yield


def classified(model: ModelLike, which: Any, **given: object) -> tuple[str, Any]:
    """Return the kind of model and what names it, refusing arguments that it would ignore."""
    if not (isinstance(model, str) and model in _TAKES):
        if which is not None:
            raise InputError(f"the model must be one of {', '.join(_TAKES)}, or a model file alone")
        if isinstance(model, str) and not (len(model) < 250 and Path(model).exists()):
            raise InputError(f"{model!r} is neither a model file nor one of {', '.join(_TAKES)}")
        model, which = "tree" if isinstance(model, ContextTree) else "model", model
    if (which is None) != (model in ("multinomial", "markov")):
        needs = {
            "tree": "its contexts, such as 1,00,01",
            "model": "a file",
            "family": "a name or a file",
        }
        raise InputError(
            f"{model} needs {needs[model]}" if which is None else f"{model} takes no {which!r}"
        )
    for name, value in given.items():
        if value is not None and value is not False and name not in _TAKES[model]:
            raise InputError(f"{model} takes no option {name!r}")
    return model, which


def alphabet(k: object, least: int, most: int) -> int:
    if k is None:
        raise InputError("give the number of letters, k")
    return whole_number(k, "the number of letters k", least, most)


def source_of(
    kind: str, which: Any, k: object, order: object, sequences: str | None
) -> tuple[Source, str]:
    """Return a model of sequences, and words for it."""
    if kind == "multinomial":
        size = alphabet(k, 2, MAX_ALPHABET)
        return TreeSource(ContextTree.markov(0, size)), f"the multinomial on {size} letters"
    if kind == "model":
        if isinstance(which, Mapping):
            if set(which) - {"name"} != {"probabilities", "parameters"}:
                raise InputError("a model needs probabilities and parameters, and may have a name")
            which = define_model(**which)
        model = which if isinstance(which, Model) else read_model(which)
        return ModelSource(model, sequences or "all"), model.name
    size = None if k is None else alphabet(k, 2, MAX_ALPHABET)
    if kind == "markov":
        depth = whole_number(1 if order is None else order, "the order", 0, MAX_DEPTH)
        tree = ContextTree.markov(depth, size or 2)
        words = f"the Markov chain of order {depth} on {size or 2} letters"
    else:
        tree = which if isinstance(which, ContextTree) else ContextTree.parse(which, size)
        words = (
            f"the tree {{{tree}}}"
            if len(tree.contexts) <= 16
            else f"a tree of {len(tree.contexts)} contexts"
        )
    if tree.depth > MAX_DEPTH or len(tree.closure.contexts) * tree.alphabet_size > MAX_EDGES:
        raise InputError(
            f"a tree may have depth {MAX_DEPTH}, and {MAX_EDGES:,} (state, symbol) pairs"
        )
    return TreeSource(tree), words


def checked_size(n: object) -> int:
    if n is None:
        raise InputError("give the length of the sequence, n")
    return whole_number(n, "the length n", 1, MAX_SIZE)
