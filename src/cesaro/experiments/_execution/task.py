"""What the runner and the store know of a run: a job that returns two curves and a status."""

import threading
import time
import traceback
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numba.core import event
from threadpoolctl import threadpool_limits

from cesaro._util.arrays import Floats

DONE, DIVERGED, FAILED = "done", "diverged", "failed"

Report = Callable[[float], None]
"""Told, many times a second, what share of the work is done."""


class RunResult(NamedTuple):
    """One seed's run.

    Attributes:
        regret, pseudo_regret: One value per checkpoint: infinite once the run has diverged, and
            never NaN. A run that failed has none.
        status: `DONE`, `DIVERGED` or `FAILED`.
        message: Why it failed or diverged.
        cpu_seconds: Filled in by the runner.
    """

    seed: int
    regret: Floats
    pseudo_regret: Floats
    status: str = DONE
    message: str = ""
    cpu_seconds: float = 0.0


class Task(NamedTuple):
    """Runs that differ only by seed: ``function(*arguments, seed, report)`` gives an `RunResult`.

    Attributes:
        family: Tasks of one family need the same compiled code.
    """

    function: Callable[..., RunResult]
    arguments: tuple[Any, ...]
    family: Hashable


class Abandoned(BaseException):
    """Raised by a `Report` to end a run that is no longer wanted."""


class WorkerLost(Exception):
    """The process that was to do some runs has died."""


def failure(seed: int, message: str) -> RunResult:
    """The outcome of a run that gave no curves."""
    return RunResult(seed, np.zeros(0), np.zeros(0), FAILED, message)


def explain(error: BaseException) -> str:
    """An exception in one line, with the place that raised it."""
    frames = traceback.extract_tb(error.__traceback__)
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    place = "" if isinstance(error, SyntaxError) else place  # Its message names the place.
    return f"{type(error).__name__}: {' '.join(str(error).split()):.500}{place}"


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


def perform(task: Task, seed: int, report: Report) -> RunResult:
    """Do one run. If it raises, that is its outcome."""
    began = _clock.read()
    try:
        outcome = task.function(*task.arguments, seed, report)
    except (Exception, SystemExit) as error:
        outcome = failure(seed, explain(error))
    if np.isnan(outcome.regret).any() or np.isnan(outcome.pseudo_regret).any():
        outcome = failure(seed, "its regret is not a number")
    return outcome._replace(cpu_seconds=_clock.read() - began)


def warm_up(task: Task, seed: int) -> None:
    """Play a run's first steps, so that its kernels are compiled once, and before any worker."""

    def stop(share: float) -> None:
        raise Abandoned

    with suppress(Abandoned):
        perform(task, seed, stop)


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep BLAS to one thread: the order of its sums depends on how many it has."""
    import_module("scipy.linalg")  # A library that is loaded later would escape the limit.
    with threadpool_limits(1):
        yield
