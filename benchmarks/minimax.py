"""Time the exact complexities and worst cases on one thread, beside plain baselines.

    python benchmarks/minimax.py [--far]

Times are CPU seconds. A command's time includes starting Python. `--far` adds the tree at n = 1000.
"""

import json
import math
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"))

import numpy as np
from scipy.special import gammaln, xlogy

import symmdl
from symmdl.coding.multinomial import log_complexity

MODELS = {
    "curved": (["1 - t", "t*(1 - t)", "t**2"], "[0.2, 0.8]"),
    "mixture": (["0.7 - 0.65*t", "0.25 + 0.2*t", "0.05 + 0.45*t"], "[0, 1]"),
    "probit": (["Phi(-t)", "Phi(1 - t) - Phi(-t)", "Phi(t - 1)"], "[-1, 2]"),
}


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def command(*arguments: str) -> tuple[float, dict[str, Any]]:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    output = subprocess.check_output(
        [sys.executable, "-m", "symmdl", *arguments, "--format", "json"]
    )
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, json.loads(output)


def linear_recurrence(n: int, size: int) -> float:
    """The usual O(n + K) method: a sum for K = 2, then the recurrence on ratios."""
    h = np.arange(n + 1)
    logs = (
        gammaln(n + 1)
        - gammaln(h + 1)
        - gammaln(n - h + 1)
        + xlogy(h, h / n)
        + xlogy(n - h, 1 - h / n)
    )
    ratio = np.exp(logs).sum()
    total = math.log(ratio)
    for k in range(1, size - 1):
        ratio = 1 + n / k / ratio
        total += math.log(ratio)
    return total


def direct_chain(n: int) -> float:
    """The binary chain's sum over Whittle's counts, a row of types at a time."""
    j = np.arange(n + 2)
    table, total = gammaln(j + 1) - xlogy(j, j), 1.0
    for up in range(1, (n + 1) // 2 + 1):
        for down in (up - 1, up):
            if (room := n - up - down) >= 0:
                zeros = table[up : up + room + 1] - table[: room + 1] - table[up]
                ones = table[down : down + room + 1] - table[: room + 1] - table[down]
                exits = (
                    up / j[up : up + room + 1]
                    if down < up
                    else (down / j[down : down + room + 1])[::-1]
                )
                total += np.exp(zeros + ones[::-1]) @ exits
    return math.log(total)


def show(work: str, seconds: float, value: object) -> None:
    shown = (
        f"{seconds:.2f} s"
        if seconds > 0.1
        else f"{seconds * 1e3:.2f} ms"
        if seconds > 1e-4
        else f"{seconds * 1e6:.2f} µs"
    )
    print(f"{work:<62}{shown:>11}   {value}", flush=True)


def main() -> None:
    rng = np.random.default_rng(0)
    n, size = np.rint(10 ** rng.uniform(0, 12, 10**5)), np.rint(1 + 10 ** rng.uniform(0, 6, 10**5))
    show(
        "ln C(n, K), a pair in an array of 1e5",
        timed(partial(log_complexity, n, size))[0] / 1e5,
        "",
    )
    show("ln C(1e6, 100), one call", *timed(partial(log_complexity, 10**6, 100)))
    show("  baseline: the linear recurrence", *timed(partial(linear_recurrence, 10**6, 100)))
    symmdl.complexity("multinomial", n=10**5, k=3)
    calls = [
        partial(symmdl.complexity, "multinomial", n=a, k=b, digits=25)
        for a, b in zip(n[:40].astype(int), size.astype(int), strict=False)
    ]
    show(
        "25 digits through symmdl.complexity, slowest of 40",
        max(min(timed(call)[0] for _ in range(2)) for call in calls),
        "",
    )
    for arguments in (
        "markov -n 30000",
        "markov --order 2 -n 300",
        "markov -k 3 -n 100",
        "tree 1,00,010,011 -n 200",
        "tree 1,00,010,011 -n 500",
        *["tree 1,00,010,011 -n 1000 --time-limit 900"] * ("--far" in sys.argv),
    ):
        seconds, found = command("complexity", *arguments.split())
        show(f"symmdl complexity {arguments}", seconds, found["exact"])
        if arguments == "markov -n 30000":
            show("  baseline: the direct sum", *timed(partial(direct_chain, 30000)))
    with tempfile.TemporaryDirectory() as folder:
        for name, (probabilities, interval) in MODELS.items():
            path = Path(folder) / f"{name}.toml"
            path.write_text(
                f'probabilities = {json.dumps(probabilities)}\nparameters.t = "{interval}"\n'
            )
            seconds, found = command("regret", str(path), "-n", "3000")
            show(f"symmdl regret {path.name} -n 3000", seconds, found["worst"]["bundle"])
    for arguments in ("multinomial -k 3 -n 1e12", "markov -n 1000", "tree 1,00,010,011 -n 50"):
        seconds, found = command("regret", *arguments.split())
        show(f"symmdl regret {arguments}", seconds, found["worst"]["modified"])


if __name__ == "__main__":
    main()
