"""Workers on a Dask cluster. They get all they need with each job, and write nothing."""

import hashlib
import logging
import sys
import uuid
from concurrent.futures import CancelledError
from functools import cache, partial
from pathlib import Path
from typing import Any

import cesaro
from cesaro.errors import ModelError, import_extra
from cesaro.experiments._execution.serialization import SerializedTask, Worker, run_serialized
from cesaro.experiments._execution.task import (
    Abandoned,
    Report,
    RunResult,
    WorkerLost,
    explain,
    one_thread,
)

_CONNECT_SECONDS = 10
_MAX_JOBS = 2048


@cache
def _source_digest() -> str:
    files = sorted(Path(cesaro.__file__).parent.rglob("*.py"), key=Path.as_posix)
    return hashlib.sha256("".join(file.read_text("utf-8") for file in files).encode()).hexdigest()


@cache
def _pin_threads() -> Any:
    """For the worker's life, since its threads would otherwise undo each other's limits."""
    limit = one_thread()
    limit.__enter__()
    return limit


def _work(
    parcel: SerializedTask, seeds: list[int], source: str, topic: str, job: str
) -> list[RunResult]:
    if source != _source_digest():
        raise ModelError("a worker has another version of Cesaro; install the same one everywhere")
    _pin_threads()
    worker = import_extra("distributed", "dask").get_worker()

    def report(share: float) -> None:
        # Dask cannot stop a thread, so a job whose client has gone must stop itself.
        if getattr(worker.state.tasks.get(job), "state", None) == "cancelled":
            raise Abandoned
        worker.log_event(topic, [job, share])

    try:
        return run_serialized(parcel, seeds, report)
    except Abandoned:
        raise ModelError("a job was cancelled") from None


class Cluster:
    """A `Crew` reached through a scheduler. As a `Worker`, it is a place in that one's queue."""

    def __init__(self, scheduler: Any) -> None:
        self._dask = import_extra("distributed", "dask")
        self._owned = not isinstance(scheduler, self._dask.Client)
        try:
            self._client = scheduler
            if self._owned:
                settings = {"timeout": _CONNECT_SECONDS, "set_as_default": False}
                self._client = self._dask.Client(scheduler, **settings)
        except (OSError, TypeError, ValueError) as error:
            raise ModelError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
        self._topic = f"cesaro-{uuid.uuid4().hex}"
        self._futures: dict[str, Any] = {}
        self._shares: dict[str, float] = {}
        self._n_places = 0
        self._client.subscribe_topic(self._topic, self._note)
        if not self._client.nthreads():
            print("cesaro: waiting for workers to join the cluster", file=sys.stderr)

    def hire(self) -> list[Worker]:
        # Twice as many jobs as threads keep them all busy, and make an adaptive cluster grow.
        try:
            wanted = min(2 * sum(self._client.nthreads().values()) + 1, _MAX_JOBS)
        except Exception as error:
            raise ModelError(f"the Dask scheduler was lost: {error}") from error
        n_new = max(wanted - self._n_places, 0)
        self._n_places += n_new
        return [self] * n_new

    def start(self) -> None:
        """A place in the queue is always ready."""

    def run(self, parcel: SerializedTask, seeds: list[int], report: Report) -> list[RunResult]:
        job = f"cesaro-{uuid.uuid4().hex}"
        # Dask would search a tuple or a list for its own keys, and rebuild it.
        work = partial(_work, parcel, seeds, _source_digest(), self._topic, job)
        try:
            future = self._futures[job] = self._client.submit(work, key=job)
            while True:
                try:
                    outcomes: list[RunResult] = future.result(timeout=1)
                    return outcomes
                except TimeoutError:
                    report(self._shares.get(job, 0.0))
        except self._dask.KilledWorker:
            raise WorkerLost from None
        except ModelError:
            raise
        except CancelledError:
            raise ModelError("the Dask scheduler was lost, or cancelled the study") from None
        except Exception as error:
            raise ModelError(f"the Dask cluster failed: {explain(error)}") from error
        finally:
            self._futures.pop(job, None)
            self._shares.pop(job, None)

    def close(self) -> None:
        if self._owned:
            # Closing a client that is trying to reconnect logs a page of tracebacks.
            log = logging.getLogger("distributed.client")
            level = log.level
            log.setLevel(logging.CRITICAL)
            try:
                self._client.close()
            finally:
                log.setLevel(level)
        elif self._client.status == "running":
            self._client.cancel(list(self._futures.values()))
            self._client.unsubscribe_topic(self._topic)

    def _note(self, event: tuple[float, list[Any]]) -> None:
        job, share = event[1]
        self._shares[job] = share
