"""A codeword as a sparse regression, and decoding as the choice of its model.

Both checks start from the explicit matrix and the definitions, and end at `symmdl.sparc.code`.
"""

import math
from itertools import product

import numpy as np

from symmdl.claims.model import Finding, Request, finding
from symmdl.sparc.codec import Code
from symmdl.sparc.design import Design
from symmdl.sparc.experiment import Experiment

_SECTIONS, _BITS, _LENGTH, _SNR = 3, 3, 5, 7.0
_SETTING = f"L = {_SECTIONS}, M = {2**_BITS}, n = {_LENGTH}, snr = {_SNR:g}, gaussian"
# Codewords and received words are float32.
_ROUNDING = 1e-5


def _codebook(seed: int) -> tuple[Code, np.ndarray, np.ndarray]:
    """Return a code, every message in binary order, and Aβ for each."""
    design = Design(_SECTIONS, 2**_BITS, _LENGTH, _SNR)
    code = Code(Experiment(design, "gaussian", "least-squares"), seed)
    messages = np.array(list(product((0, 1), repeat=_SECTIONS * _BITS)))
    supports = np.array(list(product(np.eye(2**_BITS), repeat=_SECTIONS)))
    beta = math.sqrt(_LENGTH * _SNR / _SECTIONS) * supports.reshape(len(messages), -1)
    return code, messages, beta @ code.matrix().T


def superposition(request: Request) -> Finding:
    code, messages, words = _codebook(request.seed)
    error = float(np.abs(code.encode(messages) - words).max())
    return finding(
        error < _ROUNDING,
        f"{_SETTING}: all {len(words)} codewords are within {error:.0e} of Aβ, where A is "
        f"{_LENGTH} × {code.design.columns} and β has one nonzero, √(nP/L), in each section",
    )


def selection(request: Request) -> Finding:
    """A model is a set of columns. Its description is its name, and then the noise it leaves."""
    code, _, words = _codebook(request.seed)
    rng, frames = np.random.default_rng(request.seed), 4000 if request.thorough else 400
    sent = rng.integers(0, len(words), frames)
    y = words[sent] + rng.standard_normal((frames, _LENGTH))
    noise = ((y[:, None] - words) ** 2 + math.log(2 * math.pi)).sum(axis=2) / 2
    lengths = math.log(len(words)) + noise
    decoded = code.decode(y) @ 2 ** np.arange(code.message_bits)[::-1]
    excess = lengths[np.arange(frames), decoded] - lengths.min(axis=1)
    agreeing = int((excess < _ROUNDING).sum())
    return finding(
        agreeing == frames,
        f"{_SETTING}: for {agreeing} of {frames} received words, the optimal decoder's choice has "
        f"the shortest two-part description among all {len(words)} models; for "
        f"{int((decoded != sent).sum())} it is not the model that was sent",
    )
