"""The JSON index of a results folder: the studies that were run, and what defines each run."""

import hashlib
import json
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

FORMAT_VERSION = 1


def _key(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:20]


class Schedule(BaseModel, frozen=True):
    """A run's horizon, whether it is hidden from the learner, and the checkpoints."""

    horizon: int
    hide_horizon: bool
    times: list[int]

    @property
    def key(self) -> str:
        """A digest that identifies the schedule."""
        return _key([self.horizon, self.hide_horizon, self.times])


class RunSpec(BaseModel, frozen=True):
    """Everything except the seed that determines a run's numbers. Folders call it a *recipe*.

    Attributes:
        kind, engine: The kind of model, and the revision of its engine.
        model: The model's fingerprint.
        learner, code: The learner's name, and its revision or a digest of its code.
        options: The learner's attributes as given. A value that JSON cannot hold is a digest.
        schedule: The key of a `Schedule`.
        model_file: The model's file in ``models/``. This field and the next ones are not in `key`.
        resolved: The learner's options, with the values that it chose for those left unset.
        caveats: Each reason why its guarantee does not apply to the model.
    """

    kind: str
    engine: int
    model: str
    learner: str
    code: str
    options: dict[str, Any]
    schedule: str
    model_file: Annotated[str, Field(pattern=r"^\w+\.\w+$")]
    resolved: dict[str, Any] = {}
    caveats: list[str] = []

    @property
    def key(self) -> str:
        """A digest that identifies the runs. Runs are pooled only if their keys are equal."""
        learner = [self.learner, self.code, self.options]
        return _key([self.kind, self.engine, self.model, learner, self.schedule])


class Entry(BaseModel, frozen=True):
    """One curve of a study: its two labels, and the key of its `RunSpec`."""

    model: str
    learner: str
    recipe: str


class Study(BaseModel, frozen=True):
    """One call of `compare` or `run`.

    Attributes:
        command: The shell command, or the Python call, that repeats it.
        experiment: The text of its experiment file, if it had one.
        versions: The versions of Python and of the packages that its numbers depend on.
        seeds: A count, or a list.
    """

    command: str
    experiment: str | None = None
    started: str
    versions: dict[str, str]
    seeds: Annotated[int, Field(le=10**8)] | list[int]
    entries: list[Entry]

    @property
    def seed_list(self) -> Sequence[int]:
        """The seeds as a sequence."""
        return range(self.seeds) if isinstance(self.seeds, int) else self.seeds


class Manifest(BaseModel):
    """A folder's studies, oldest first, and the run specifications and schedules they use."""

    format: Literal["cesaro-results"] = "cesaro-results"
    version: int = FORMAT_VERSION
    studies: list[Study] = []
    recipes: dict[str, RunSpec] = {}
    schedules: dict[str, Schedule] = {}

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        recipes = {entry.recipe for study in self.studies for entry in study.entries}
        schedules = {recipe.schedule for recipe in self.recipes.values()}
        if missing := (recipes - self.recipes.keys()) | (schedules - self.schedules.keys()):
            raise ValueError(f"nothing has the key {min(missing)!r}")
        return self
