"""Worker processes on this machine, through loky, which never imports the user's main script.

Each worker has an executor of its own. When a worker dies, loky fails all jobs of its executor,
so a shared executor would lose the other workers' runs and hide which run was at fault.
"""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from multiprocessing import resource_tracker
from typing import Any

from joblib.externals import loky

from cesaro.experiments._execution.serialization import SerializedTask, run_serialized
from cesaro.experiments._execution.task import RunResult, one_thread

cpu_count = loky.cpu_count

_ENVIRONMENT = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
_thread_limit = ExitStack()
_pipe_to_parent: Any = None


def _initialize_worker(pipe: Any) -> None:
    """Leave Ctrl-C to the parent, and exit when the parent's end of the pipe closes."""
    global _pipe_to_parent
    _pipe_to_parent = pipe
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def exit_with_parent() -> None:
        with suppress(EOFError, OSError):
            pipe.recv()
        os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
    _thread_limit.enter_context(one_thread())


def _work(task: SerializedTask, seeds: list[int], job: str) -> list[RunResult]:
    return run_serialized(task, seeds, lambda fraction: _pipe_to_parent.send((job, fraction)))


class Processes:
    """A `Pool` of child processes, which report their progress through one pipe."""

    def __init__(self, size: int) -> None:
        self._pipe, self._workers_pipe = loky.backend.get_context("loky").Pipe()
        self._executors: list[Any] = []
        self._replacements: dict[Executor, Executor] = {}
        if size and hasattr(signal, "pthread_sigmask"):
            # A child inherits this thread's mask, which spares it a Ctrl-C while it starts.
            resource_tracker.ensure_running()  # Starting this later would clear the mask.
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        self._starting = {it.submit(int): it for it in (self._new_executor() for _ in range(size))}

    def _new_executor(self) -> Any:
        settings = {"initializer": _initialize_worker, "initargs": (self._workers_pipe,)}
        context = loky.backend.get_context("loky")
        executor = loky.ProcessPoolExecutor(1, context=context, env=_ENVIRONMENT, **settings)
        self._executors.append(executor)
        return executor

    def ready(self) -> list[Executor]:
        started = {it: self._starting.pop(it) for it in list(self._starting) if it.done()}
        if any(future.exception() for future in started):
            print("cesaro: a worker did not start; going on without it", file=sys.stderr)
        return [executor for future, executor in started.items() if not future.exception()]

    def submit(self, to: Executor, task: SerializedTask, seeds: list[int], job: str) -> Future[Any]:
        try:
            return self._replacements.get(to, to).submit(_work, task, seeds, job)
        except BrokenExecutor:
            self._replacements[to] = self._new_executor()
            return self._replacements[to].submit(_work, task, seeds, job)

    def result(self, future: Future[Any]) -> list[RunResult] | None:
        return None if isinstance(future.exception(), BrokenExecutor) else future.result()

    def progress(self) -> Iterator[tuple[str, float]]:
        while self._pipe.poll():
            yield self._pipe.recv()

    def close(self) -> None:
        with ThreadPoolExecutor(32) as threads:
            threads.map(lambda executor: executor.shutdown(kill_workers=True), self._executors)
