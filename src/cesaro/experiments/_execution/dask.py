"""Workers on a Dask cluster. Each job carries its model and learner, and workers write no file."""

import logging
import sys
import time
import uuid
from concurrent.futures import CancelledError, Executor, Future
from functools import cache, partial
from typing import Any

from cesaro._util.exceptions import explain
from cesaro.errors import CesaroError, ModelError, import_extra
from cesaro.experiments._execution.serialization import SerializedTask, run_serialized
from cesaro.experiments._execution.task import Cancelled, RunResult, one_thread
from cesaro.experiments._fingerprint.sources import locations, python_digest

_CONNECT_SECONDS = 10
_MAX_JOBS = 2048


def _installed(name: str) -> str:
    """What must be equal on both sides: Python's version, or a digest of a package's source."""
    if name == "Python":  # Users' code travels as bytecode, which another version would misread.
        return f"{sys.implementation.name} {sys.version_info.major}.{sys.version_info.minor}"
    return python_digest(locations(name))


_installed_on_worker = cache(_installed)


@cache
def _limit_threads() -> Any:
    """Limit BLAS for the worker's life, since its threads would undo each other's limits."""
    limit = one_thread()
    limit.__enter__()
    return limit


def _work(
    task: SerializedTask, seeds: list[int], versions: dict[str, str], topic: str, job: str
) -> list[RunResult]:
    for name, version in versions.items():
        if _installed_on_worker(name) != version:
            raise ModelError(
                f"a worker has another version of {name}; install the same one everywhere"
            )
    _limit_threads()
    worker = import_extra("distributed", "dask").get_worker()

    def report(fraction: float) -> None:
        # Dask cannot stop a thread, so a job whose client has gone must stop itself.
        if getattr(worker.state.tasks.get(job), "state", None) == "cancelled":
            raise Cancelled
        worker.log_event(topic, [job, fraction])

    try:
        return run_serialized(task, seeds, report)
    except Cancelled:
        raise ModelError("a job was cancelled") from None


class Cluster:
    """A `Pool` on a Dask cluster, given by its scheduler's address, a cluster or a client."""

    def __init__(self, scheduler: Any) -> None:
        self._dask = import_extra("distributed", "dask")
        self._owns_client = not isinstance(scheduler, self._dask.Client)
        try:
            self._client = scheduler
            if self._owns_client:
                settings = {"timeout": _CONNECT_SECONDS, "set_as_default": False}
                self._client = self._dask.Client(scheduler, **settings)
        except (OSError, TypeError, ValueError) as error:
            raise ModelError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
        self._executor = self._client.get_executor()
        self._topic = f"cesaro-{uuid.uuid4().hex}"
        self._installed = cache(_installed)
        self._reports: list[Any] = []
        self._capacity, self._next_count = 0, 0.0
        self._client.subscribe_topic(self._topic, lambda event: self._reports.append(event[1]))
        if not self._client.nthreads():
            print("cesaro: waiting for workers to join the cluster", file=sys.stderr)

    def ready(self) -> list[Executor]:
        if time.monotonic() < self._next_count:
            return []
        # Twice as many jobs as threads keep them all busy, and make an adaptive cluster grow.
        try:
            wanted = min(2 * sum(self._client.nthreads().values()) + 1, _MAX_JOBS)
        except Exception as error:
            raise ModelError(f"the Dask scheduler was lost: {error}") from error
        n_new = max(wanted - self._capacity, 0)
        self._capacity, self._next_count = self._capacity + n_new, time.monotonic() + 1
        return [self._executor] * n_new

    def submit(self, to: Executor, task: SerializedTask, seeds: list[int], job: str) -> Future[Any]:
        versions = {name: self._installed(name) for name in ("Python", "cesaro", *task.packages)}
        # Dask would search arguments that are tuples or lists for its own keys, and rebuild them.
        work = partial(_work, task, seeds, versions, self._topic, job)
        try:
            return to.submit(work, key=job)
        except Exception as error:
            raise ModelError(f"the Dask cluster failed: {explain(error)}") from error

    def result(self, future: Future[Any]) -> list[RunResult] | None:
        try:
            return list(future.result())
        except self._dask.KilledWorker:
            return None
        except CesaroError:
            raise
        except CancelledError:
            raise ModelError("the Dask scheduler was lost, or cancelled the study") from None
        except Exception as error:
            raise ModelError(f"the Dask cluster failed: {explain(error)}") from error

    def progress(self) -> list[tuple[str, float]]:
        reports, self._reports = self._reports, []
        return reports

    def close(self) -> None:
        if self._owns_client:
            # Closing a client that is trying to reconnect logs a page of tracebacks.
            log = logging.getLogger("distributed.client")
            level = log.level
            log.setLevel(logging.CRITICAL)
            try:
                self._client.close()
            finally:
                log.setLevel(level)
        elif self._client.status == "running":
            self._executor.shutdown(wait=False)
            self._client.unsubscribe_topic(self._topic)
