"""Running a *study*: every learner on every model, with every seed.

`compare` and `run` both end here. All input is checked first; then the runs that the results
folder lacks are computed and stored.
"""

import platform
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from cesaro._util import options, text
from cesaro._util.files import AnyPath
from cesaro._util.warning import warn
from cesaro.errors import GuaranteeWarning, ModelError
from cesaro.experiments._execution.runner import execute
from cesaro.experiments._execution.task import FAILED, RunResult, Task, one_thread
from cesaro.experiments._fingerprint.learner import Fingerprint, as_json, cesaro_build, fingerprint
from cesaro.experiments._fingerprint.sources import Sources
from cesaro.experiments._kinds.base import ModelAdapter
from cesaro.experiments._storage.manifest import Entry, Manifest, RunSpec, Schedule, Study
from cesaro.experiments.limits import MAX_RUNS, check_duration
from cesaro.experiments.results.results import Results
from cesaro.experiments.results.series import Series
from cesaro.simulation import checkpoint_times
from cesaro.simulation._engine.drivers import name_of
from cesaro.simulation.simulate import Horizon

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
    bulk: bool | None,
    command: str,
    experiment: str | None = None,
    out: AnyPath | None,
    workers: int | None,
    scheduler: Any,
) -> Results:
    """Run every cell with every seed, except the runs that the folder `out` already holds."""
    workers = options.check("workers", workers, Annotated[options.Count, Field(le=1024)] | None)
    bulk = options.check("bulk", bulk, bool | None)
    folder = None if out is None else Path(out).expanduser()
    with one_thread(), ExitStack() as stack:
        manifest, build = Manifest(), ("", "")
        if folder:
            from cesaro.experiments._storage import results_store

            manifest, build = results_store.check_target(folder), cesaro_build()
        identities = _fingerprints(cells, stored=bool(folder))
        first_seed = 0 if isinstance(seeds, int) else seeds[0]
        specs = [
            _run_spec(cell, identity, bulk, first_seed, manifest, build)
            for cell, identity in zip(cells, identities, strict=True)
        ]
        study = _study(cells, specs, seeds, command, experiment)
        tasks = {
            entry.recipe: Task(
                cell.adapter, cell.learner, cell.schedule, spec.bulk, it.dependencies
            )
            for entry, cell, spec, it in zip(study.entries, cells, specs, identities, strict=True)
        }
        runs: dict[str, dict[int, RunResult]] = {key: {} for key in tasks}
        adapters = {cell.adapter.file_name: cell.adapter for cell in cells}
        if folder:
            runs |= results_store.read_runs(folder, manifest, tasks.keys() & manifest.recipes)
        wanted = {key: left for key in tasks if (left := _missing(study.seed_list, runs[key]))}
        if scheduler is None:
            check_duration([(tasks[key], len(it)) for key, it in wanted.items()], workers, bulk)
        writer = stack.enter_context(results_store.writing(folder)) if folder else None
        if writer:
            writer.register(_with_study(writer.manifest, study, specs, cells), adapters)
        keys = list(wanted)

        def receive(finished: list[tuple[int, RunResult]]) -> None:
            for task, result in finished:
                runs[keys[task]][result.seed] = result
            if writer:
                writer.add([(keys[task], result) for task, result in finished])

        execute([tasks[key] for key in keys], list(wanted.values()), receive, workers, scheduler)
    series = [
        Series.gather(entry, spec, cell.schedule, study.seed_list, runs[entry.recipe])
        for entry, spec, cell in zip(study.entries, specs, cells, strict=True)
    ]
    results = Results(series, [study], folder, adapters)
    results.n_computed = sum(map(len, wanted.values()))
    _warn(series)
    return results


def _fingerprints(cells: Sequence[Cell], stored: bool) -> list[Fingerprint]:
    """The fingerprint of each cell's learner, taken before any learner has run."""
    sources, found = Sources(), {}
    for cell in cells:
        if id(cell.learner) not in found:
            identity = found[id(cell.learner)] = fingerprint(cell.learner, sources)
            if identity.doubt and stored:
                notice = (
                    f"cesaro: stored runs of {cell.learner_label} are not reused, as it depends "
                    f"on {identity.doubt}"
                )
                print(text.terminal(notice), file=sys.stderr)
    return [found[id(cell.learner)] for cell in cells]


def _run_spec(
    cell: Cell,
    identity: Fingerprint,
    bulk: bool | None,
    seed: int,
    stored: Manifest,
    build: tuple[str, str],
) -> RunSpec:
    """Identify a cell's runs. Unless the folder knows them, check the learner on the model."""
    adapter, learner = cell.adapter, cell.learner
    with error_context(f"{cell.learner_label} on {cell.model_label}"):
        spec = RunSpec(
            kind=adapter.kind,
            engine=adapter.revision,
            model=adapter.fingerprint,
            learner=name_of(learner),
            code=identity.code,
            options=identity.options,
            schedule=cell.schedule.key,
            bulk=adapter.uses_bulk(learner, cell.schedule.horizon, bulk),
            model_file=adapter.file_name,
            build=build,
        )
        # Revisions vouch for the changes between releases, but not for edits to one release.
        known = stored.recipes.get(spec.key)
        if known and known.build[0] == build[0] and known.build != build:
            spec = spec.model_copy(update={"edit": build[1]})
            known = stored.recipes.get(spec.key)
        if known and (known.model_file, known.build) == (spec.model_file, build):
            return known
        try:
            resolved, caveats = adapter.check(learner, cell.schedule, bulk, seed)
        except ModelError:
            raise
        except Exception:  # A fault in the learner's code, which its runs will report by seed.
            return spec
    resolved = {name: as_json(value) for name, value in resolved.items()}
    return spec.model_copy(update={"resolved": resolved, "caveats": caveats, "note": adapter.note})


def _study(
    cells: Sequence[Cell],
    specs: Sequence[RunSpec],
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
            Entry(
                model=text.encodable(cell.model_label),
                learner=text.encodable(cell.learner_label),
                recipe=spec.key,
                model_file=spec.model_file,
                caveats=spec.caveats,
            )
            for cell, spec in zip(cells, specs, strict=True)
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


def _warn(series: Sequence[Series]) -> None:
    for own in series:
        for caveat in own.caveats:
            warn(f"{own.title}: {caveat}", GuaranteeWarning)
        for note in own.failure_notes():
            warn(f"{own.title}: {note}", RunWarning)
