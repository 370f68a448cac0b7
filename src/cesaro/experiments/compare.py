"""`compare`."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from cesaro._util.files import AnyPath
from cesaro.experiments._kinds.base import ModelAdapter, adapter_of
from cesaro.experiments.learner_specs import Importer, check_distinct, labelled
from cesaro.experiments.results.results import Results
from cesaro.experiments.study import Cell, run_study, schedule_of, seeds_of


def compare(
    mdp: Any,
    learners: Any,
    horizon: int,
    seeds: int | Iterable[int] = 20,
    *,
    workers: int | None = None,
    out: AnyPath | None = None,
    checkpoints: int | Sequence[int] | None = None,
    hide_horizon: bool = False,
    scheduler: Any = None,
    command: str | None = None,
) -> Results:
    """Run each learner with each seed. Seed k gives exactly ``simulate(..., seed=k)``.

    Every learner is checked against the model before any run starts. A run that raises does not
    stop the others: a warning and the summary give its seed.

    Args:
        mdp: A model, or what `load` takes; or a list of those, or a dict from labels to those.
        learners: A list, or a dict from labels. Each is a name with options (``"psrl:alpha=1"``),
            a learner, any object with `act` and `observe`, or a class in a file
            (``"greedy.py:Greedy"``).
        horizon: The number of steps of each run.
        seeds: How many, counting from 0, or a list of them.
        workers: The most processes to use, this one included. By default, one per core.
        out: A folder that keeps the runs. Those that it holds already are not computed again.
        checkpoints: The times at which to note the regret, or how many evenly spaced ones.
        hide_horizon: Do not tell the learners the horizon.
        scheduler: The address of a Dask scheduler, a cluster or a client, to do the runs there.
        command: What the report gives as the way to repeat this. By default, this call.
    """
    schedule, seeds = schedule_of(horizon, checkpoints, hide_horizon), seeds_of(seeds)
    entrants, importer = labelled(learners), Importer()
    resolved = {label: importer.resolve(given) for label, given in entrants.items()}
    subjects = _subjects(mdp)
    cells = [
        Cell(model_label, label, subject, subject.learner(learner), schedule)
        for model_label, subject in subjects.items()
        for label, learner in resolved.items()
    ]
    if command is None:
        stored = {label: _stored(subject, out) for label, subject in subjects.items()}
        shown = [repr(mdp) if isinstance(mdp, str) else repr(stored), _as_code(entrants)]
        shown += [f"horizon={schedule.horizon}", f"seeds={seeds}"]
        shown += [] if checkpoints is None else [f"checkpoints={schedule.times}"]
        shown += ["hide_horizon=True"] if schedule.hide_horizon else []
        command = f"cesaro.compare({', '.join(shown)})"
    return run_study(cells, seeds, command=command, out=out, workers=workers, scheduler=scheduler)


def _subjects(models: Any) -> dict[str, ModelAdapter]:
    if isinstance(models, Mapping):
        labels, subjects = list(map(str, models)), list(map(adapter_of, models.values()))
    else:
        subjects = list(map(adapter_of, models if isinstance(models, list | tuple) else [models]))
        labels = [subject.name for subject in subjects]
    check_distinct("model", labels, "give a dict from labels to models")
    return dict(zip(labels, subjects, strict=True))


def _stored(subject: ModelAdapter, out: AnyPath | None) -> str:
    return subject.name if out is None else f"{os.fspath(out)}/models/{subject.file_name}"


def _as_code(entrants: dict[str, Any]) -> str:
    def code(given: Any) -> str:
        if repr(given) == object.__repr__(given):
            return f"{type(given).__name__}(...)"
        return ("cesaro.learners." if type(given).__module__.startswith("cesaro.") else "") + repr(
            given
        )

    if all(isinstance(given, str) and given == label for label, given in entrants.items()):
        return repr(list(entrants))
    return "{" + ", ".join(f"{label!r}: {code(given)}" for label, given in entrants.items()) + "}"
