"""The statements, each with the name of its check and that check's arguments.

Where convergence cannot be seen at a length that can be enumerated, the statement is about
those lengths only.
"""

from symmdl.claims.model import Statement

Entry = tuple[Statement, tuple]

_REPORT = 'Takeuchi, "The Minimum Description Length Principle and Learning Theory", section '
_GENERAL, _TREES = _REPORT + "4(1)", _REPORT + "4(2)"
_DERIVED = "Derived here, for " + _REPORT
_NAMES = {
    "bernoulli": "the Bernoulli model",
    "trinomial": "the trinomial model",
    "interval": "the Bernoulli model with the MLE in [0.2, 0.8]",
    "curved": "the curved family (1 - t, t(1 - t), t²) on [0.2, 0.8]",
    "mixture": "a mixture of two laws on three letters",
    "mixture-2": "a mixture of three laws on four letters",
    "curved-2": "a curved family with two parameters",
    "markov": "the binary Markov chain",
    "tree": "the tree {1, 00, 010, 011}",
}


def _each(name: str, source: str, text: str, *models: str) -> list[Entry]:
    return [
        (
            Statement(f"{name}/{model}", source, text.format(_NAMES[model])),
            (name.replace("-", "_"), model),
        )
        for model in models
    ]


def _one(name: str, source: str, text: str) -> list[Entry]:
    return [(Statement(name, source, text), (name.replace("-", "_"),))]


_EQUALISER = (
    "For {}, NML sums to 1, has the same regret on every sequence, and no mixture beats it."
)
_LIMIT = "For {}, NML's regret less (S1) tends to 0."
_INTERIOR = "For {}, Jeffreys' regret less (S1) tends to ½ ln(det Ĵ/det J) on a repeated block."

_EXPONENTIAL = [
    *_each("nml-equaliser", _GENERAL, _EQUALISER, "trinomial"),
    *_each("nml-limit", _GENERAL, _LIMIT, "bernoulli", "trinomial", "interval"),
    *_one(
        "nml-limit-continuous",
        _GENERAL,
        "For the gamma family of known shape with the MLE in [1, 3], NML's regret less (S1) "
        "tends to 0.",
    ),
    *_one(
        "multinomial-expansion",
        _DERIVED + "4(1)",
        "After three further terms, (S1) misses the multinomial complexity by O(1/n²).",
    ),
    *_each(
        "jeffreys-boundary",
        _GENERAL,
        "For {}, Jeffreys' worst regret less (S1) tends to (d/2) ln 2.",
        "bernoulli",
        "trinomial",
    ),
    *_each(
        "jeffreys-boundary",
        _GENERAL,
        "For {}, Jeffreys' worst regret less (S1) tends to ln 2.",
        "interval",
    ),
    *_each(
        "modified-limit",
        _GENERAL,
        "For {}, modified Jeffreys' worst regret less (S1) tends to 0.",
        "bernoulli",
        "trinomial",
        "interval",
    ),
    *_one(
        "modified-needs-weight",
        _DERIVED + "4(1)",
        "With ε = 1/n, the modification leaves the Bernoulli gap at ½ ln 2.",
    ),
]
_CURVED = [
    *_each("nml-equaliser", _GENERAL, _EQUALISER, "curved"),
    *_each("nml-limit", _GENERAL, _LIMIT, "curved", "mixture"),
    *_each("jeffreys-interior", _GENERAL, _INTERIOR, "curved", "mixture", "curved-2", "mixture-2"),
    *_each(
        "bundle-gap",
        _GENERAL,
        "For {}, over all sequences of the lengths enumerated, the bundle's gap to (S1) falls "
        "and ends below sup ½ ln(Ĵ/J), the gap that modified Jeffreys keeps.",
        "curved",
        "mixture",
    ),
    *_each(
        "bundle-gain",
        _GENERAL,
        "For {}, over all sequences of the length enumerated, the bundle's worst regret lies "
        "between NML's and modified Jeffreys'.",
        "mixture-2",
    ),
]
_SOURCES = [
    *_each("nml-equaliser", _TREES, _EQUALISER, "markov"),
    *_each("nml-limit", _TREES, _LIMIT, "markov", "tree"),
    *_one(
        "markov-integral",
        _DERIVED + "4(2)",
        "The binary chain's Jeffreys integral is 4G, where G is Catalan's constant.",
    ),
    *_one(
        "markov-boundary",
        _GENERAL,
        "On the sequence of all ones, the binary chain's Jeffreys regret less (S1) tends to ln π.",
    ),
    *_each(
        "modified-gain",
        _TREES,
        "For {}, at the lengths enumerated, modified Jeffreys' worst regret lies between NML's "
        "and Jeffreys'.",
        "markov",
        "tree",
    ),
    *_one(
        "tree-exponential",
        _TREES,
        "Among the trees listed, a tree is asymptotically exponential exactly when it is FSM.",
    ),
    *_each("jeffreys-interior", _TREES, _INTERIOR, "tree"),
    *_one(
        "tree-bundle-witness",
        _TREES,
        "On the blocks where Jeffreys misses (S1) for the tree {1, 00, 010, 011}, the bundle's "
        "regret is below (S1) at the lengths computed.",
    ),
    *_each(
        "predictor-error",
        _DERIVED + "4(2)",
        "For {}, the fast Jeffreys predictor has error O(1/n²), and Krichevsky and Trofimov's "
        "does not.",
        "markov",
        "tree",
    ),
]

# The module of the checks, roughly their seconds, and the entries.
JOBS = (("codes", 3.0, _EXPONENTIAL + _CURVED), ("trees", 2.5, _SOURCES))
