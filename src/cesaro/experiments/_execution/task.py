"""A task (the runs of one learner on one model), the result of one run, and how it is timed."""

import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from numba.core import event
from threadpoolctl import threadpool_limits

from cesaro._util.arrays import Floats
from cesaro._util.exceptions import explain
from cesaro._util.text import encodable
from cesaro.experiments._fingerprint.learner import Dependencies
from cesaro.experiments._storage.manifest import Schedule

DONE, DIVERGED, FAILED = "done", "diverged", "failed"
_BULK_WARM_UP_SECONDS = 0.1

Report = Callable[[float], None]
"""A callback that is given the completed fraction of some work, many times a second."""


class RunResult(NamedTuple):
    """The result of one run.

    Attributes:
        regret, pseudo_regret: One value per checkpoint: infinite once the run has diverged, and
            never NaN. Both are empty if the run failed.
        status: `DONE`, `DIVERGED` or `FAILED`.
        message: Why the run failed or diverged.
        cpu_seconds: The processor time of the run, less that spent on compiling.
    """

    seed: int
    regret: Floats
    pseudo_regret: Floats
    status: str = DONE
    message: str = ""
    cpu_seconds: float = 0.0


class Task(NamedTuple):
    """Runs that differ only by seed.

    Attributes:
        model: A `ModelAdapter`.
        bulk: Whether the runs are sampled in bulk.
    """

    model: Any
    learner: Any
    schedule: Schedule
    bulk: bool
    dependencies: Dependencies

    @property
    def kernels(self) -> Hashable:
        """A key that is equal for tasks that need the same compiled kernels."""
        return self.model.kind, type(self.learner).__qualname__, self.bulk


class Cancelled(BaseException):
    """Raised by a `Report` callback to stop the run that called it."""


def failure(seed: int, message: str) -> RunResult:
    """The result of a run that produced no curves."""
    return RunResult(seed, np.zeros(0), np.zeros(0), FAILED, encodable(message))


class _Clock(event.Listener, threading.local):  # type: ignore[misc]
    """Each thread's CPU time, less what Numba spent on compiling or loading kernels."""

    depth, began, compiling = 0, 0.0, 0.0

    def on_start(self, lock: object) -> None:
        if not self.depth:
            self.began = time.thread_time()
        self.depth += 1

    def on_end(self, lock: object) -> None:
        self.depth -= 1
        if not self.depth:
            self.compiling += time.thread_time() - self.began

    def read(self) -> float:
        return time.thread_time() - self.compiling


_clock = _Clock()
event.register("numba:compiler_lock", _clock)


def run_seed(task: Task, seed: int, report: Report) -> RunResult:
    """Compute and time one run. An exception becomes a result with the status `FAILED`."""
    began = _clock.read()
    try:
        result: RunResult = task.model.run(task.learner, task.schedule, task.bulk, seed, report)
    except (Exception, SystemExit) as error:
        result = failure(seed, explain(error))
    if np.isnan(result.regret).any() or np.isnan(result.pseudo_regret).any():
        result = failure(seed, "its regret is not a number")
    return result._replace(cpu_seconds=_clock.read() - began)


def warm_up(task: Task, seed: int) -> None:
    """Play the first steps of a run, so that its kernels are compiled before runs are timed."""
    # A bulk run starts by stepping, and needs its other kernels only when episodes grow long.
    deadline = _clock.read() + _BULK_WARM_UP_SECONDS * task.bulk

    def stop(fraction: float) -> None:
        if _clock.read() >= deadline:
            raise Cancelled

    with suppress(Cancelled):
        run_seed(task, seed, stop)


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit BLAS to one thread, because the rounding of its sums depends on the thread count."""
    import_module("scipy.linalg")  # A library that is loaded later would escape the limit.
    with threadpool_limits(1):
        yield
