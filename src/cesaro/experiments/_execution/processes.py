"""Worker processes on this machine. Each has an executor to itself, so none takes another down."""

import os
import signal
import threading
from concurrent.futures import wait
from contextlib import ExitStack, suppress
from multiprocessing import resource_tracker
from typing import Any

from joblib.externals import loky

from cesaro.experiments._execution.serialization import SerializedTask, Worker, run_serialized
from cesaro.experiments._execution.task import Abandoned, Report, RunResult, WorkerLost, one_thread

_ENVIRONMENT = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
_for_life = ExitStack()
_parent: Any = None


def _settle(parent: Any) -> None:
    """In a new worker: leave Ctrl-C to the parent, and die with it, however it dies."""
    global _parent
    _parent = parent
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        with suppress(EOFError, OSError):
            parent.recv()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    _for_life.enter_context(one_thread())


def _work(parcel: SerializedTask, seeds: list[int]) -> list[RunResult]:
    return run_serialized(parcel, seeds, _parent.send)


class Process:
    """A `Worker` that is a child process. It never imports the user's main script."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._closed = self._alive = False
        self._executor: Any = None

    def start(self) -> None:
        try:
            self._spawn().result()
        except (loky.BrokenProcessPool, OSError) as error:
            raise WorkerLost from error
        self._alive = True

    def _spawn(self) -> Any:
        with self._lock:
            self._kill()
            if self._closed:
                raise Abandoned
            context = loky.backend.get_context("loky")
            self._line, far_end = context.Pipe()
            self._executor = loky.ProcessPoolExecutor(
                1, context=context, initializer=_settle, initargs=(far_end,), env=_ENVIRONMENT
            )
            if hasattr(signal, "pthread_sigmask"):
                # The child inherits the mask, which spares it a Ctrl-C while it starts.
                resource_tracker.ensure_running()  # Starting this would clear the mask.
                signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            return self._executor.submit(int)

    def run(self, parcel: SerializedTask, seeds: list[int], report: Report) -> list[RunResult]:
        if not self._alive:
            self.start()
        try:
            future = self._executor.submit(_work, parcel, seeds)
            while True:
                finished = wait([future], timeout=0.25).done
                while self._line.poll():
                    report(self._line.recv())
                if finished:
                    outcomes: list[RunResult] = future.result()
                    return outcomes
        except (loky.BrokenProcessPool, EOFError, ConnectionError):
            self._alive = False
            raise WorkerLost from None

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._kill()

    def _kill(self) -> None:
        if self._executor:
            self._executor.shutdown(kill_workers=True)


class Pool:
    """A `Crew` of child processes."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._processes: list[Process] = []

    def hire(self) -> list[Worker]:
        new = [Process() for _ in range(self._size - len(self._processes))]
        self._processes += new
        return [*new]

    def close(self) -> None:
        closing = [threading.Thread(target=process.close) for process in self._processes]
        for thread in closing:
            thread.start()
        for thread in closing:
            thread.join()
