"""All that an experiment needs to know about one kind of model."""

import hashlib
from abc import ABC, abstractmethod
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Self

from cesaro import loading
from cesaro.errors import ModelError
from cesaro.experiments._execution.task import Report, RunResult
from cesaro.experiments._storage.manifest import Schedule

KINDS = {
    "mdp": "cesaro.experiments._kinds.mdp.MDPAdapter",
    "lq": "cesaro.experiments._kinds.lq.SystemAdapter",
}
"""The `ModelAdapter` of each kind of model, by the name that results folders know it under."""


class ModelAdapter(ABC):
    """A model, with the means to run learners on it. Workers get it by pickling.

    Attributes:
        kind: Its key in `KINDS`.
        holds: The class of its models.
        suffix: That of the file which `save` writes.
        revision: Raised whenever a change to the engine alters the numbers of some seeded run.
    """

    kind: ClassVar[str]
    holds: ClassVar[type]
    suffix: ClassVar[str]
    revision: ClassVar[int]

    def __init__(self, model: Any) -> None:
        self.model = model

    @property
    def name(self) -> str:
        """What tables and plots call the model."""
        return str(self.model.name)

    @property
    def fingerprint(self) -> str:
        """A hexadecimal digest of all in the model that a run depends on."""
        return str(self.model.fingerprint)

    @property
    def wording(self) -> tuple[object, ...]:
        """All in the model that the fingerprint leaves out."""
        return (self.name,)

    @cached_property
    def file_name(self) -> str:
        """The name of the model's file in a results folder. Other labels make another file."""
        wording = hashlib.sha256(ascii(self.wording).encode()).hexdigest()
        return f"{self.fingerprint[:20]}_{wording[:8]}{self.suffix}"

    @abstractmethod
    def save(self, path: Path) -> None:
        """Write the model, whole or not at all."""

    @classmethod
    @abstractmethod
    def load(cls, path: Path) -> Self:
        """Read what `save` wrote."""

    @abstractmethod
    def learner(self, given: Any) -> Any:
        """The learner of this name, or a copy of this one. Anything else is a `ModelError`."""

    @abstractmethod
    def check(
        self, learner: Any, schedule: Schedule, seed: int
    ) -> tuple[dict[str, Any], list[str]]:
        """A learner's resolved options and its caveats, or a `ModelError` if it cannot run."""

    @abstractmethod
    def run(self, learner: Any, schedule: Schedule, seed: int, report: Report) -> RunResult:
        """Run a copy of the learner. What `report` raises must pass through."""

    @abstractmethod
    def analysis(self) -> Any:
        """What the report shows of the model: an object with ``_repr_html_``."""

    def bound(self, name: str, horizon: int) -> Any:
        """The regret bound of this name: an object with ``label`` and ``curve(times)``."""
        raise ModelError(f"no regret bounds are known for models like {self.name}")


def adapter_class(kind: str) -> type[ModelAdapter]:
    """The `ModelAdapter` of a kind of model."""
    if kind not in KINDS:
        raise ModelError(f"this release of Cesaro knows no models of kind {kind!r}")
    module, _, name = KINDS[kind].rpartition(".")
    found: type[ModelAdapter] = getattr(import_module(module), name)
    return found


def adapter_of(model: Any, **options: Any) -> ModelAdapter:
    """Wrap what `cesaro.load` makes of a model, a name or a path, and these options."""
    loaded = loading.load(model, **options)
    return next(it for it in map(adapter_class, KINDS) if isinstance(loaded, it.holds))(loaded)
