"""What a code and its decoder may be. The help reads this, so it imports nothing."""

ALLOCATIONS = ("flat", "exponential", "modified-exponential", "iterative", "custom", "coupled")
DICTIONARIES = ("hadamard", "gaussian", "gaussian-stored", "bernoulli")
DECODERS = ("amp", "least-squares", "threshold", "soft")
DEVICES = ("cpu", "cuda")
WEIGHTS = ("cholesky", "deterministic")
ERASURES = ("count", "guess")
MAX_LENGTH = 10**9
