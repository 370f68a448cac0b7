"""Doing many runs: in this process, joined by others once the study proves long, or on a cluster.

The main thread does runs itself, so it never waits for a pool to start. One thread supervises,
and one more for each worker keeps that worker busy.
"""

import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from cesaro._util.progress import progress_bar
from cesaro._util.text import counted
from cesaro.errors import ModelError
from cesaro.experiments._execution.queue import Batch, RunQueue
from cesaro.experiments._execution.task import (
    Abandoned,
    RunResult,
    Task,
    WorkerLost,
    failure,
    perform,
    warm_up,
)

if TYPE_CHECKING:
    from cesaro.experiments._execution.serialization import Backend, SerializedTask, Worker

Receive = Callable[[list[tuple[int, RunResult]]], None]
"""Handed the newly finished runs, each with the number of its task, ten times a second."""

_TICK_SECONDS = 0.1
_TRIAL_SECONDS = 0.25
POOL_SECONDS = 1.5
"""With less work than this left, a new process would be ready too late to help."""


def execute(
    tasks: Sequence[Task],
    seeds: Sequence[Sequence[int]],
    receive: Receive,
    workers: int | None = None,
    scheduler: Any = None,
) -> None:
    """Do each task's runs. Whatever stops this, `receive` has been handed all that finished."""
    if tasks:
        _Runner(tasks, seeds, receive, workers).run(scheduler)


class _Runner:
    def __init__(
        self,
        tasks: Sequence[Task],
        seeds: Sequence[Sequence[int]],
        receive: Receive,
        workers: int | None,
    ) -> None:
        self.tasks, self.seeds, self.receive, self.workers = tasks, seeds, receive, workers
        self.backlog = RunQueue(seeds)
        self.title = counted(self.backlog.n_waiting, "run")
        self.crew: Backend | None = None
        self.parcels: list[SerializedTask] = []
        self.n_hired = 0

    def run(self, scheduler: Any) -> None:
        backlog, supervisor = self.backlog, threading.Thread(target=self._supervise, daemon=True)
        if scheduler is None:
            families = {task.family: place for place, task in enumerate(self.tasks)}
            for place in families.values():
                warm_up(self.tasks[place], self.seeds[place][0])
        else:
            from cesaro.experiments._execution import dask, serialization

            self.parcels, self.crew = serialization.pack(self.tasks), dask.Cluster(scheduler)
        supervisor.start()
        try:
            with suppress(Abandoned):
                while scheduler is None and (batch := backlog.take()):
                    report = partial(backlog.advance, batch)
                    backlog.finish(batch, [perform(self.tasks[batch.task], batch.seeds[0], report)])
            while not backlog.over.wait(_TICK_SECONDS):
                pass
        finally:
            backlog.over.set()
            supervisor.join()
            if self.crew:
                self.crew.close()
            self.receive(backlog.collect())
        if backlog.error:
            raise backlog.error

    def _supervise(self) -> None:
        began = hiring_due = time.monotonic()
        try:
            with progress_bar(self.title, 1.0) as show:
                while not self.backlog.over.wait(_TICK_SECONDS):
                    self.receive(self.backlog.collect())
                    done, left = self.backlog.estimate()
                    show(done / (done + left) if done else 0.0)
                    long = left > POOL_SECONDS and time.monotonic() > began + _TRIAL_SECONDS
                    if long and not self.crew and self.workers != 1:
                        self._open_pool()
                    if self.crew and self.backlog.n_waiting and time.monotonic() > hiring_due:
                        hiring_due = time.monotonic() + 1
                        for worker in self.crew.hire():
                            self.n_hired += 1
                            threading.Thread(target=self._feed, args=[worker], daemon=True).start()
        except Exception as error:
            self.backlog.stop(error)

    def _open_pool(self) -> None:
        from joblib import cpu_count

        from cesaro.experiments._execution import processes, serialization

        size = min((self.workers or cpu_count()) - 1, self.backlog.n_waiting)
        try:
            self.parcels = serialization.pack(self.tasks) if size else []
        except ModelError as error:
            print(f"cesaro: using one core, as {error}", file=sys.stderr)
            size = 0
        self.crew = processes.Pool(size)

    def _feed(self, worker: "Worker") -> None:
        try:
            worker.start()
            while batch := self.backlog.take(self.n_hired + 1):
                self.backlog.finish(batch, self._attempt(worker, batch, batch.seeds))
        except WorkerLost:
            if not self.backlog.over.is_set():
                print("cesaro: a worker did not start; going on without it", file=sys.stderr)
        except BaseException as error:
            self.backlog.stop(error)

    def _attempt(
        self, worker: "Worker", batch: Batch, seeds: list[int], lives: int = 2
    ) -> list[RunResult]:
        """When a worker dies, try its runs again one by one, and blame one that kills it twice."""
        try:
            return worker.run(self.parcels[batch.task], seeds, partial(self.backlog.advance, batch))
        except WorkerLost:
            if lives == 0:
                return [failure(seeds[0], "its worker died: it crashed, or ran out of memory")]
        return [run for seed in seeds for run in self._attempt(worker, batch, [seed], lives - 1)]
