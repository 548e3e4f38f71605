"""The workers that a run uses, chosen and checked before any work or writing."""

import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from symmdl.core.worker import cores
from symmdl.sparc import cost, gpu
from symmdl.sparc.experiment import Experiment
from symmdl.sparc.runs import batches, pools
from symmdl.sparc.runs.batches import Budget, Piece, Stream
from symmdl.sparc.runs.frames import warm_up

Progress = Callable[[float, Sequence[Stream]], None]
"""Gets the fraction of the budget that is spent, and the streams with their counts so far."""


@dataclass(frozen=True)
class Site:
    workers: int = 1
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers replace the local ones."""
    progress: Progress | None = None

    @classmethod
    def of(
        cls,
        experiments: Sequence[Experiment],
        workers: int | None,
        scheduler: str | None,
        progress: Progress | None,
    ) -> "Site":
        """Take as many workers as fit in memory. Refuse at once what cannot run."""
        fitting = min(map(cost.affordable_workers, experiments))
        for experiment in experiments:
            if experiment.design.allocation == "iterative":
                _ = experiment.design.powers  # it can run out of power
            if scheduler is None and experiment.device == "cuda":
                gpu.require(experiment)
        return cls(min(workers or cores(), fitting), scheduler, progress)

    def extend(
        self,
        streams: Sequence[Stream],
        budget: Budget,
        keep: Callable[[Piece], None] | None = None,
    ) -> None:
        """Extend the streams until the budget is spent, and pass each new piece to `keep`."""
        named = {(s.experiment.key, s.seed): s for s in streams}
        spent = {name: min(1.0, budget.spent(s.total)) for name, s in named.items()}
        unfinished = [stream.experiment for name, stream in named.items() if spent[name] < 1]

        def record(piece: Piece) -> None:
            if keep:
                keep(piece)
            name = piece.experiment.key, piece.seed
            spent[name] = min(1.0, budget.spent(named[name].total))
            if self.progress:
                self.progress(sum(spent.values()) / len(spent), streams)

        if self.scheduler is None:
            for experiment in unfinished:
                warm_up(experiment)
            chunks = sum(budget.frames / cost.chunk_frames(each) for each in unfinished)
            where = pools.local(max(1, math.ceil(min(self.workers, chunks))))
        else:
            where = pools.cluster(
                self.scheduler, lambda: print("Waiting for workers", file=sys.stderr)
            )
        with where as pool:
            batches.run(streams, budget, pool, record)
