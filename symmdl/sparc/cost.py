"""What an experiment needs in memory and time, known before anything is allocated.

The sizes of chunks and batches follow from these estimates and never from a clock or from the
machine, so that a seed gives the same frames everywhere.
"""

import math
import os
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from symmdl.core.errors import InputError
from symmdl.sparc.design import Design
from symmdl.sparc.experiment import Experiment
from symmdl.sparc.theory.special import log_choose, log_normal_cdf

MAX_SEARCH_SECONDS = 60
GPU_CHUNK_FRAMES = 4096
_CHUNK_SECONDS = 0.02
_GPU_CHUNK_BYTES = 6 * 10**9
_TYPICAL_ITERATIONS = 15
_SAMPLED_DEPTHS = 64
# With more, even estimating a search is slow, and no machine has the memory for it.
_MOST_ESTIMATED_SECTIONS = 10**5
# ln of the steps that the pruned search takes in a second.
_LOG_STEPS = math.log(1e9)


def frame_bytes(experiment: Experiment) -> int:
    """Return the most memory that one more frame in a chunk can take."""
    design, steps = experiment.design, experiment.max_iterations + 1
    columns, length = design.columns, design.length
    if experiment.exact:
        return 8 * columns * (columns - design.section_size + 4 * length) + 64 * length
    need = 32 * columns + 64 * length
    if experiment.dictionary == "hadamard":
        padded = columns + 7 * design.section_size * design.coupling_length
        plain = experiment.decoder == "amp"
        # Each tile has a byte of signs for each row, and has about as many columns as rows or more.
        signs = length * (design.sections // 8)
        if experiment.device == "cpu":
            signs = min(signs, 3 * (columns + 2 * length * design.coupling_width))
        need = (0 if plain else need) + 10 * padded + 64 * length + signs
    if experiment.dictionary == "gaussian":
        need += 8 * steps * (columns + length * design.coupling_width)
    if experiment.decoder != "amp":
        need += 8 * steps * (length + (columns + steps) * (experiment.decoder == "soft"))
    return need


def shared_bytes(experiment: Experiment) -> int:
    """Return the memory of the dictionary and the powers, which a chunk's frames share."""
    per_entry = {"bernoulli": 1 / 7, "gaussian-stored": 4}.get(experiment.dictionary, 0)
    entries = 0 if experiment.exact else _entries(experiment.design)
    return int(per_entry * entries) + 96 * experiment.design.sections


def _entries(design: Design) -> float:
    return design.columns * design.length * design.coupling_width / design.row_blocks


@lru_cache(maxsize=4096)
def frame_seconds(experiment: Experiment) -> float:
    """Return a rough time for one frame on one core."""
    design = experiment.design
    if experiment.exact:
        gram = design.columns * (design.columns - design.section_size + 100) * design.length
        return 5e-11 * gram + math.exp(min(_log_search_steps(design) - _LOG_STEPS, 600))
    per_column = {"hadamard": 1.3e-9, "gaussian": 1.5e-8}.get(experiment.dictionary, 4e-9)
    per_entry = {"bernoulli": 1e-11, "gaussian-stored": 6e-11}.get(experiment.dictionary, 0)
    per_column += 0 if experiment.decoder == "amp" else 6e-9
    step = per_column * design.columns + per_entry * _entries(design) + 1.5e-8 * design.length
    return _TYPICAL_ITERATIONS * step / (100 if experiment.device == "cuda" else 1)


def _log_search_steps(design: Design) -> float:
    """Estimate ln of the pruned search's work, from the chance that each kind of branch survives.

    A branch has chosen some sections, some of them wrongly. It survives if its residual, less what
    the other sections can reach, is within the distance of the best codeword.
    """
    sections, size, length, snr = design.sections, design.section_size, design.length, design.snr
    powers = np.sort(design.powers)[::-1]
    depth = np.unique(np.linspace(0, sections - 1, _SAMPLED_DEPTHS).round().astype(int))[:, None]
    wrong = (depth * np.linspace(0, 1, _SAMPLED_DEPTHS)).round()
    rest, roots = (np.cumsum(x[::-1])[::-1][depth] for x in (powers, np.sqrt(powers)))
    spread = 1 + rest + 2 * np.maximum(snr - rest, 0) * wrong / np.maximum(depth, 1)
    # A section reaches as far as its true column or the best of the others, whichever is further.
    other, true = math.sqrt(2 * math.log(size)) - 0.6, np.sqrt(length / spread) * rest / roots
    reach = roots * np.logaddexp(1.7 * other, 1.7 * true) / 1.7
    likeness = min(math.sqrt(1 - 4**-design.rate_bits), reach[0, 0] / math.sqrt(length * snr))
    nearest = min(1, 1 + 2 * snr - 2 * likeness * math.sqrt(snr * (1 + snr)))
    margin = math.sqrt(length * nearest) + reach - np.sqrt(length * spread)
    chance = log_normal_cdf(margin / np.sqrt(np.maximum(spread - 1 / spread, 1e-30)) * 1.4)
    survivors = log_choose(depth, wrong) + wrong * math.log(size - 1) + chance
    work = survivors + np.log(size * (size * (sections - depth) + 30) * np.sqrt(1 + depth))
    return float(np.logaddexp.reduce(work.max(axis=1))) + math.log(sections / len(depth))


@lru_cache(maxsize=4096)
def chunk_frames(experiment: Experiment) -> int:
    """Return how many frames are drawn from one seed and decoded together."""
    if experiment.frames_per_dictionary > 1:
        return experiment.frames_per_dictionary
    if experiment.device == "cuda":
        most = min(_GPU_CHUNK_BYTES / frame_bytes(experiment), GPU_CHUNK_FRAMES)
    else:
        most = min(_CHUNK_SECONDS / frame_seconds(experiment), 256)
    return 1 << max(1, int(most)).bit_length() - 1


def memory_bytes() -> int:
    """Return the machine's memory, or the container's or process's limit if that is lower."""
    import resource

    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    return min(limit for limit in limits if limit > 0)


def require_memory(need: float, remedy: str, memory: int | None = None) -> int:
    """Return how many times `need` bytes fit in memory, and refuse if not once."""
    room = 0.8 * (memory or memory_bytes())
    if need > room:
        raise InputError(
            f"this needs about {need / 1e9:,.1f} GB of memory, and {room / 1e9:.1f} GB can be "
            f"used here; {remedy}"
        )
    return int(room // need)


def affordable_workers(
    experiment: Experiment, frames: int | None = None, kept: bool = False
) -> int:
    """Return how many chunks fit in memory at once. Refuse what cannot be done at all.

    A Gaussian dictionary that is `kept` for a code must be stored.
    """
    design = experiment.design
    if experiment.exact and design.sections > _MOST_ESTIMATED_SECTIONS:
        require_memory(frame_bytes(experiment), "use the amp decoder")
    if experiment.exact and frame_seconds(experiment) > MAX_SEARCH_SECONDS:
        steps = max(_log_search_steps(design), math.log(frame_seconds(experiment)) + _LOG_STEPS)
        raise InputError(
            f"least squares over {design.section_size}^{design.sections} codewords would take "
            f"about 10^{(steps - _LOG_STEPS) / math.log(10):.0f} s a frame even with pruning, and "
            f"the limit is {MAX_SEARCH_SECONDS} s; use the amp decoder, or a smaller code"
        )
    if kept and experiment.dictionary == "gaussian":
        experiment = replace(experiment, dictionary="gaussian-stored")
    need = shared_bytes(experiment) + (frames or chunk_frames(experiment)) * frame_bytes(experiment)
    remedy = {
        "hadamard": "use fewer or smaller sections",
        "gaussian-stored": "use the hadamard dictionary, or simulate the matrix-free gaussian one",
    }.get(experiment.dictionary, "use the hadamard dictionary, or fewer sections or iterations")
    if experiment.device == "cuda":
        return 1
    return require_memory(need, "use the amp decoder" if experiment.exact else remedy)
