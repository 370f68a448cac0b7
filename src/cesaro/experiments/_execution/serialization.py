"""Sending tasks to other processes, and doing them there."""

import pickle
import sys
import time
from collections.abc import Hashable, Sequence
from functools import lru_cache
from types import ModuleType
from typing import Any, NamedTuple, Protocol

import cloudpickle

from cesaro.errors import ModelError
from cesaro.experiments._execution.task import (
    Report,
    RunResult,
    Task,
    explain,
    failure,
    perform,
    warm_up,
)
from cesaro.experiments._storage.fingerprint import is_users

_REPORT_SECONDS = 0.5
_warm: set[Hashable] = set()


class SerializedTask(NamedTuple):
    """A pickled `Task`. Its parts are kept apart, so that a worker unpickles each model once."""

    parts: tuple[bytes, ...]
    family: Hashable


class Worker(Protocol):
    """Another process, as the one thread that keeps it busy sees it."""

    def start(self) -> None:
        """Return once it is ready, or raise `WorkerLost`."""

    def run(self, parcel: SerializedTask, seeds: list[int], report: Report) -> list[RunResult]:
        """Have it do these runs, or raise `WorkerLost`."""


class Backend(Protocol):
    """The other processes of a study."""

    def hire(self) -> list[Worker]:
        """The workers to add, which are none unless there is room for more."""

    def close(self) -> None:
        """End all work at once."""


def pack(tasks: Sequence[Task]) -> list[SerializedTask]:
    """Pickle users' code by value: a worker may lack the file, or find it edited since."""
    modules = [it for it in list(sys.modules.values()) if type(it) is ModuleType and is_users(it)]
    registered = cloudpickle.list_registry_pickle_by_value()
    by_name = {it.__name__: it for it in modules if it.__name__ in sys.modules.keys() - registered}
    rows = [(task.function, *task.arguments) for task in tasks]
    parts = {id(part): part for row in rows for part in row}
    for module in by_name.values():
        cloudpickle.register_pickle_by_value(module)
    try:
        pickled = {key: cloudpickle.dumps(part) for key, part in parts.items()}
    except Exception as error:
        raise ModelError(f"a learner cannot be sent to other processes: {error}") from error
    finally:
        for module in by_name.values():
            cloudpickle.unregister_pickle_by_value(module)
    return [
        SerializedTask(tuple(pickled[id(part)] for part in row), task.family)
        for row, task in zip(rows, tasks, strict=True)
    ]


@lru_cache(maxsize=128)
def _unpickled(part: bytes) -> Any:
    return pickle.loads(part)


def run_serialized(parcel: SerializedTask, seeds: list[int], report: Report) -> list[RunResult]:
    """In a worker: do some runs of a task, and report on them twice a second."""
    try:
        function, *arguments = map(_unpickled, parcel.parts)
    except Exception as error:
        return [failure(seed, f"its worker could not load it: {explain(error)}") for seed in seeds]
    task = Task(function, tuple(arguments), parcel.family)
    if task.family not in _warm:
        warm_up(task, seeds[0])
        _warm.add(task.family)
    outcomes: list[RunResult] = []
    due = time.monotonic() + _REPORT_SECONDS

    def tell(share: float) -> None:
        nonlocal due
        if (now := time.monotonic()) > due:
            due = now + _REPORT_SECONDS
            report((len(outcomes) + share) / len(seeds))

    for seed in seeds:
        outcomes.append(perform(task, seed, tell))
    return outcomes
