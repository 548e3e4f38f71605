"""Bits in, bits out, and exact least squares against enumeration."""

from collections import Counter
from functools import reduce

import numpy as np
import pytest
from scipy import stats

from symmdl import InputError
from symmdl.sparc import awgn, code


@pytest.mark.parametrize("decoder", ["amp", "threshold", "soft", "least-squares"])
@pytest.mark.parametrize(
    ("dictionary", "size"), [("hadamard", 32), ("gaussian", 23), ("bernoulli", 48)]
)
def test_a_message_survives_the_channel(decoder, dictionary, size):
    options = {"sections": 5, "section_size": size, "rate": 0.1, "snr": 15, "seed": 4}
    sender, receiver = (code(**options, dictionary=dictionary, decoder=d) for d in ("amp", decoder))
    assert sender.message_bits == int(5 * np.log2(size))
    bits = np.random.default_rng(0).integers(0, 2, (3, sender.message_bits))
    x = sender.encode(bits)
    assert np.mean(x**2) == pytest.approx(15, rel=0.15)
    assert np.array_equal(receiver.decode(awgn(x, seed=1)), bits)
    assert np.array_equal(receiver.decode(x[0]), bits[0])


def codebook(link):
    design = link.design
    columns = link.matrix().T.reshape(design.sections, -1, link.length)
    columns = columns * design.amplitudes[:, None, None]
    return reduce(lambda a, b: (a[:, None] + b).reshape(-1, link.length), columns)


def indices(bits):
    return bits @ (1 << np.arange(bits.shape[1])[::-1])


@pytest.mark.parametrize(
    "options",
    [
        {"length": 6, "snr": 15},
        {"length": 12, "snr": 0.1},
        {"length": 20, "snr": 1e4, "dictionary": "hadamard"},
        {"length": 9, "snr": 7, "powers": [1, 5, 2, 3], "dictionary": "bernoulli"},
        {"length": 12, "snr": 7, "coupling_width": 2, "coupling_length": 2},
    ],
)
def test_least_squares_finds_a_nearest_codeword(options):
    link = code(sections=4, section_size=8, decoder="least-squares", **options)
    rng, words = np.random.default_rng(1), codebook(link)
    noise = rng.standard_normal((120, link.length)) * rng.choice([0.1, 1, 10], (120, 1))
    y = (words[rng.integers(0, len(words), 120)] + noise).astype("f").astype(float)
    distances = ((y[:, None] - words) ** 2).sum(axis=2)
    found = distances[np.arange(120), indices(link.decode(y))]
    assert found == pytest.approx(distances.min(axis=1), rel=1e-9)


def test_least_squares_breaks_ties_evenly():
    link = code(
        sections=3,
        section_size=8,
        length=3,
        snr=15,
        dictionary="bernoulli",
        decoder="least-squares",
    )
    words = codebook(link)
    tied = np.flatnonzero(np.isclose(words, words[0]).all(axis=1))
    chosen = Counter(indices(link.decode(np.tile(words[0] + 0.01, (2000, 1)))).tolist())
    assert len(tied) > 2
    assert set(chosen) == set(tied)
    assert stats.chisquare(list(chosen.values())).pvalue > 0.001


def test_wrong_words_are_refused():
    link = code(sections=4, section_size=4, length=8, snr=15)
    for call, value in [
        (link.encode, [0, 1]),
        (link.encode, [2] * 8),
        (link.encode, "01010101"),
        (link.decode, [np.nan] * 8),
        (link.decode, [1j] * 8),
    ]:
        with pytest.raises(InputError):
            call(value)
