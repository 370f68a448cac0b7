"""The runs that are waiting, under way and finished, shared by the threads that hand them out."""

import heapq
import threading
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from cesaro.experiments._execution.task import Abandoned, RunResult

_BATCH_SECONDS = 1.0


@dataclass(eq=False)
class Batch:
    """Some seeds of one task, in the hands of one worker."""

    task: int
    seeds: list[int]
    began: float = field(default_factory=time.monotonic)
    share: float = 0.0
    seconds: float = 0.0


class RunQueue:
    """Tasks take turns, so that each one's cost is soon known and a stopped study is balanced."""

    def __init__(self, seeds: Sequence[Sequence[int]]) -> None:
        self.over = threading.Event()
        self.error: BaseException | None = None
        self.n_waiting = self._n_unfinished = sum(map(len, seeds))
        self._lock = threading.Lock()
        self._waiting = [deque(own) for own in seeds]
        self._totals = [len(own) for own in seeds]
        self._turns = [(0.0, task) for task in range(len(seeds))]
        self._counts, self._seconds = [0] * len(seeds), [0.0] * len(seeds)
        self._running: set[Batch] = set()
        self._finished: list[tuple[int, RunResult]] = []

    def take(self, n_workers: int | None = None) -> Batch | None:
        """One run or, for one of `n_workers` other processes, about a second's worth."""
        with self._lock:
            if not self._turns or self.over.is_set():
                return None
            _, task = heapq.heappop(self._turns)
            waiting, size = self._waiting[task], 1
            if n_workers and self._seconds[task]:
                affordable = int(_BATCH_SECONDS * self._counts[task] / self._seconds[task])
                size = max(1, min(affordable, len(waiting), self.n_waiting // (2 * n_workers)))
            batch = Batch(task, [waiting.popleft() for _ in range(size)])
            if waiting:
                heapq.heappush(self._turns, (1 - len(waiting) / self._totals[task], task))
            self.n_waiting -= size
            self._running.add(batch)
            return batch

    def advance(self, batch: Batch, share: float) -> None:
        """Note how far a batch has come, or end it if the study has been stopped."""
        if self.over.is_set():
            raise Abandoned
        if share > batch.share:
            batch.share, batch.seconds = share, time.monotonic() - batch.began

    def finish(self, batch: Batch, outcomes: list[RunResult]) -> None:
        """Take in a batch's outcomes."""
        with self._lock:
            self._running.remove(batch)
            self._counts[batch.task] += len(outcomes)
            self._seconds[batch.task] += time.monotonic() - batch.began
            self._finished += [(batch.task, outcome) for outcome in outcomes]
            self._n_unfinished -= len(outcomes)
            if not self._n_unfinished:
                self.over.set()

    def collect(self) -> list[tuple[int, RunResult]]:
        """The runs finished since the last call, each with the number of its task."""
        with self._lock:
            finished, self._finished = self._finished, []
        return finished

    def stop(self, error: BaseException) -> None:
        """End the study, unless it is over already."""
        if not self.over.is_set():
            self.error = error
            self.over.set()

    def estimate(self) -> tuple[float, float]:
        """The seconds of work done and left. A task not yet tried is taken to be average."""
        with self._lock:
            runs, seconds = list(map(float, self._counts)), list(self._seconds)
            for batch in self._running:
                runs[batch.task] += batch.share * len(batch.seeds)
                seconds[batch.task] += batch.seconds
        costs = {task: seconds[task] / done for task, done in enumerate(runs) if done}
        if not costs:
            return 0.0, float("inf")
        usual = sum(costs.values()) / len(costs)
        left = (costs.get(task, usual) * (n - runs[task]) for task, n in enumerate(self._totals))
        return sum(seconds), sum(left)
