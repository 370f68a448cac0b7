"""Pickling tasks for other processes, and computing them there."""

import pickle
import sys
import time
from collections.abc import Hashable, Sequence
from functools import lru_cache
from types import ModuleType
from typing import NamedTuple

import cloudpickle

from cesaro._util.exceptions import explain
from cesaro.errors import ModelError
from cesaro.experiments._execution.task import Report, RunResult, Task, failure, run_seed, warm_up
from cesaro.experiments._storage.fingerprint import is_users

_REPORT_SECONDS = 0.5
_compiled: set[Hashable] = set()
_unpickle = lru_cache(maxsize=128)(pickle.loads)


class SerializedTask(NamedTuple):
    """A `Task` whose function and arguments are pickled apart, so a worker loads a model once."""

    parts: tuple[bytes, ...]
    kernels: Hashable


def serialize(tasks: Sequence[Task]) -> list[SerializedTask]:
    """Pickle tasks, with users' code by value: a worker may lack its file, or find it edited."""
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
        SerializedTask(tuple(pickled[id(part)] for part in row), task.kernels)
        for row, task in zip(rows, tasks, strict=True)
    ]


def run_serialized(serialized: SerializedTask, seeds: list[int], report: Report) -> list[RunResult]:
    """In a worker: compute some runs of a task, and report the progress twice a second."""
    try:
        function, *arguments = map(_unpickle, serialized.parts)
    except Exception as error:
        return [failure(seed, f"its worker could not load it: {explain(error)}") for seed in seeds]
    task = Task(function, tuple(arguments), serialized.kernels)
    if task.kernels not in _compiled:
        warm_up(task, seeds[0])
        _compiled.add(task.kernels)
    results: list[RunResult] = []
    due = time.monotonic() + _REPORT_SECONDS

    def report_batch(fraction_of_run: float) -> None:
        nonlocal due
        if (now := time.monotonic()) > due:
            due = now + _REPORT_SECONDS
            report((len(results) + fraction_of_run) / len(seeds))

    for seed in seeds:
        results.append(run_seed(task, seed, report_batch))
    return results
