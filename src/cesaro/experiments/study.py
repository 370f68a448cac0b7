"""Running a *study*: every learner on every model, with every seed.

`compare` and `run` both end here. All input is checked first; then the runs that the results
folder lacks are computed and stored.
"""

import platform
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from cesaro._util import options
from cesaro._util.files import AnyPath
from cesaro.errors import GuaranteeWarning, ModelError
from cesaro.experiments._execution.runner import execute
from cesaro.experiments._execution.task import FAILED, RunResult, Task, one_thread
from cesaro.experiments._kinds.base import ModelAdapter
from cesaro.experiments._storage.fingerprint import as_json, attributes_of, code_of
from cesaro.experiments._storage.manifest import Entry, Manifest, RunSpec, Schedule, Study
from cesaro.experiments.results.results import Results
from cesaro.experiments.results.series import Series
from cesaro.simulation import checkpoint_times
from cesaro.simulation._engine.drivers import name_of
from cesaro.simulation.simulate import Horizon

MAX_POINTS = 250_000_000
"""The most checkpoints that all the runs of a study may have together, at 16 bytes each."""

MAX_RUNS = 2_000_000

_Seed = Annotated[options.Whole, Field(lt=2**63)]


class RunWarning(RuntimeWarning):
    """Some runs failed or diverged."""


@dataclass(frozen=True)
class Cell:
    """One learner on one model, with their labels."""

    model_label: str
    learner_label: str
    adapter: ModelAdapter
    learner: Any
    schedule: Schedule


@contextmanager
def error_context(place: str) -> Iterator[None]:
    """Start the message of a `ModelError` with the place of its cause."""
    try:
        yield
    except ModelError as error:
        raise type(error)(f"{place}: {error}") from error.__cause__


def schedule_of(horizon: Any, checkpoints: Any, hide_horizon: Any) -> Schedule:
    """Validate the options that make a `Schedule`."""
    steps = options.check("horizon", horizon, Horizon)
    hidden = options.check("hide_horizon", hide_horizon, bool)
    times = checkpoint_times(steps, checkpoints).tolist()
    return Schedule(horizon=steps, hide_horizon=hidden, times=times)


def seeds_of(seeds: Any) -> int | list[int]:
    """Validate the seeds. Return their count if they are 0, 1, 2..., or else a sorted list."""
    if isinstance(seeds, str) or not isinstance(seeds, Iterable):
        count: int = options.check("seeds", seeds, options.Count)
        return count
    if len(given := list(islice(seeds, MAX_RUNS + 1))) > MAX_RUNS:
        raise ModelError(f"the seeds are past the limit of {MAX_RUNS:,} runs")
    listed = sorted(options.check("seeds", given, list[_Seed]))
    if not listed or len(set(listed)) < len(listed):
        raise ModelError("seeds should be a count, or a list of different whole numbers")
    return len(listed) if listed[-1] == len(listed) - 1 else listed


def run_study(
    cells: Sequence[Cell],
    seeds: int | list[int],
    *,
    command: str,
    experiment: str | None = None,
    out: AnyPath | None,
    workers: int | None,
    scheduler: Any,
) -> Results:
    """Run every cell with every seed, except the runs that the folder `out` already holds."""
    workers = options.check("workers", workers, Annotated[options.Count, Field(le=1024)] | None)
    _check_size(cells, seeds if isinstance(seeds, int) else len(seeds))
    folder = None if out is None else Path(out).expanduser()
    with one_thread(), ExitStack() as stack:
        manifest = Manifest()
        if folder:
            from cesaro.experiments._storage import results_store

            manifest = results_store.check_target(folder)
        first_seed = 0 if isinstance(seeds, int) else seeds[0]
        specs = [_run_spec(cell, first_seed, manifest) for cell in cells]
        keys = [spec.key for spec in specs]
        study = _study(cells, keys, seeds, command, experiment)
        cell_of = dict(zip(keys, cells, strict=True))
        _check_revisions(cells, specs, cell_of)
        runs: dict[str, dict[int, RunResult]] = {key: {} for key in keys}
        adapters = {it.model_file: cell.adapter for it, cell in zip(specs, cells, strict=True)}
        writer = stack.enter_context(results_store.writing(folder)) if folder else None
        if writer:
            writer.register(_with_study(writer.manifest, study, specs, cells), adapters)
            runs = results_store.read_runs(writer.folder, writer.manifest, cell_of)
        wanted = {key: _missing(study.seed_list, own) for key, own in runs.items()}
        unfinished = [key for key in wanted if wanted[key]]

        def receive(finished: list[tuple[int, RunResult]]) -> None:
            for task, result in finished:
                runs[unfinished[task]][result.seed] = result
            if writer:
                writer.add([(unfinished[task], result) for task, result in finished])

        tasks = [_task(cell_of[key]) for key in unfinished]
        execute(tasks, [wanted[key] for key in unfinished], receive, workers, scheduler)
    series = [
        Series.gather(entry, spec, cell.schedule, study.seed_list, runs[entry.recipe])
        for entry, spec, cell in zip(study.entries, specs, cells, strict=True)
    ]
    results = Results(series, [study], folder, adapters)
    results.n_computed = sum(map(len, wanted.values()))
    _warn(series)
    return results


def _check_size(cells: Sequence[Cell], n_seeds: int) -> None:
    n_runs = n_seeds * len(cells)
    n_points = n_seeds * sum(len(cell.schedule.times) for cell in cells)
    if n_runs > MAX_RUNS or n_points > MAX_POINTS:
        raise ModelError(
            f"this study has {n_runs:,} runs and {n_points:,} checkpoints in all; "
            f"the limits are {MAX_RUNS:,} and {MAX_POINTS:,}"
        )


def _run_spec(cell: Cell, seed: int, stored: Manifest) -> RunSpec:
    """Identify a cell's runs. Unless the folder knows them, check the learner on the model."""
    adapter, learner = cell.adapter, cell.learner
    spec = RunSpec(
        kind=adapter.kind,
        engine=adapter.revision,
        model=adapter.fingerprint,
        learner=name_of(learner),
        code=code_of(learner),
        options=attributes_of(learner),
        schedule=cell.schedule.key,
        model_file=adapter.file_name,
    )
    if (known := stored.recipes.get(spec.key)) and known.model_file == spec.model_file:
        return known
    try:
        resolved, caveats = adapter.check(learner, cell.schedule, seed)
    except ModelError as error:
        raise type(error)(f"{cell.learner_label} on {cell.model_label}: {error}") from None
    except Exception:  # A fault in the learner's code, which its runs will report by seed.
        return spec
    resolved = {name: as_json(value, learner) for name, value in resolved.items()}
    return spec.model_copy(update={"resolved": resolved, "caveats": caveats})


def _check_revisions(cells: Sequence[Cell], specs: list[RunSpec], runner: dict[str, Cell]) -> None:
    """Refuse two classes that only claim to be the same, as they would share their runs."""
    for cell, spec in zip(cells, specs, strict=True):
        other = runner[spec.key]
        if type(other.learner) is not type(cell.learner) and spec.code.startswith("revision"):
            raise ModelError(
                f"{cell.learner_label} and {other.learner_label} are different classes with the "
                "same name and revision; change one of those"
            )


def _study(
    cells: Sequence[Cell],
    keys: list[str],
    seeds: int | list[int],
    command: str,
    experiment: str | None,
) -> Study:
    packages = ("cesaro", "numpy", "scipy", "numba")
    versions = {name: import_module(name).__version__ for name in packages}
    return Study(
        command=command,
        experiment=experiment,
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        versions=versions | {"python": platform.python_version(), "machine": platform.machine()},
        seeds=seeds,
        entries=[
            Entry(model=cell.model_label, learner=cell.learner_label, recipe=key)
            for cell, key in zip(cells, keys, strict=True)
        ],
    )


def _with_study(
    old: Manifest, study: Study, specs: Sequence[RunSpec], cells: Sequence[Cell]
) -> Manifest:
    """Add a study to a folder's index. A study that resumes the last one is not listed twice."""
    last = old.studies and old.studies[-1].model_copy(update={"started": study.started})
    return Manifest(
        studies=old.studies if last == study else [*old.studies, study],
        recipes=old.recipes | {spec.key: spec for spec in specs},
        schedules=old.schedules | {cell.schedule.key: cell.schedule for cell in cells},
    )


def _missing(seeds: Sequence[int], runs: dict[int, RunResult]) -> list[int]:
    return [seed for seed in seeds if seed not in runs or runs[seed].status == FAILED]


def _task(cell: Cell) -> Task:
    kernels = f"{cell.adapter.kind} {type(cell.learner).__qualname__}"
    return Task(type(cell.adapter).run, (cell.adapter, cell.learner, cell.schedule), kernels)


def _warn(series: Sequence[Series]) -> None:
    for own in series:
        for caveat in own.caveats:
            warnings.warn(f"{own.title}: {caveat}", GuaranteeWarning, stacklevel=4)
        for note in own.failure_notes():
            warnings.warn(f"{own.title}: {note}", RunWarning, stacklevel=4)
