"""The two kinds of learner: those that plan an episode, and those that decide at every step."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
from numba.extending import register_jitable
from numpy.typing import ArrayLike

from cesaro._util import options
from cesaro._util.arrays import Floats, Ints
from cesaro.errors import ModelError
from cesaro.learners.problem import Problem
from cesaro.learners.statistics import Statistics
from cesaro.model import MDP


class Region(Protocol):
    """The set of models that a learner held plausible when it planned."""

    def contains(self, mdp: MDP, reward: Floats) -> bool:
        """Whether it holds the transitions of `mdp` with these scaled mean rewards."""


class Plan(NamedTuple):
    """A policy, and the rule for when to plan again. It is followed for one step at least.

    Attributes:
        policy: Integers, one action per state; or floats, a probability for each pair, as a
            vector or as a table ``[state, action]``.
        budget: How many more times each pair may be played. The episode ends before one of them
            would exceed that.
        max_length: The most steps that the episode may last.
        gain: For diagnostics, the scaled gain that the learner hopes for.
        region: For diagnostics, the learner's confidence set.
        details: For diagnostics, anything else worth keeping.
    """

    policy: ArrayLike
    budget: ArrayLike | None = None
    max_length: int | None = None
    gain: float | None = None
    region: Region | None = None
    details: Mapping[str, Any] | None = None


@dataclass
class Learner:
    """A learner's options, as the fields of a dataclass. Each run works on its own copy.

    Attributes:
        name: Its name on the command line. A user's learner goes by the name of its class.
        revision: Raised whenever a change alters the actions of some seeded run.
        assumes: The class of MDP that its guarantee is for, or None.
        bounded_rewards: Whether it needs bounded rewards, and so refuses Gaussian ones.
        statistics_only: Whether a fresh copy can plan from `Statistics` alone, as trials need.
    """

    name: ClassVar[str] = ""
    revision: ClassVar[int | str | None] = None
    assumes: ClassVar[str | None] = None
    bounded_rewards: ClassVar[bool] = True
    statistics_only: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__)
        cls.revision = vars(cls).get("revision")

    def __post_init__(self) -> None:
        known = options.annotations(type(self))  # type: ignore[arg-type]
        for field in fields(self):
            value = getattr(self, field.name, field.default)
            if field.init and value is not field.default:
                checked = options.check(f"{self.name}'s {field.name}", value, known[field.name])
                setattr(self, field.name, checked)

    @property
    def needs_model(self) -> bool:
        """Whether it must be handed the true model, and so runs only in a simulation."""
        return False

    def inform(self, mdp: MDP) -> None:
        """Take what it needs of the true model. Called before `start`, if `needs_model`."""

    def start(self, problem: Problem, rng: np.random.Generator) -> None:
        """Prepare for a run, or raise a `ModelError` if the problem does not suit."""
        self.problem = problem

    def resolved(self) -> dict[str, Any]:
        """Its options once started, with the values that it chose for those left unset."""
        return {field.name: getattr(self, field.name) for field in fields(self) if field.init}

    def caveats(self, mdp: MDP) -> list[str]:
        """Once started: each reason why its guarantee does not apply to this model."""
        return []


class EpisodicLearner(Learner, ABC):
    """A learner that plans now and then, in Python or not, while compiled code plays the plan."""

    keeps_observations: ClassVar[bool] = False
    """Whether to call `remember`."""

    @abstractmethod
    def plan(self, statistics: Statistics, rng: np.random.Generator) -> Plan:
        """Choose the next episode's policy."""

    def remember(self, pairs: Ints, rewards: Floats, next_states: Ints) -> None:
        """Receive the next observations, in order. All have arrived by the time of `plan`.

        The arrays are reused, so copy what you keep.
        """


ASSIST = -1
"""What a stepwise learner's `act` returns to have `assist` called, and then be asked again."""


@register_jitable(inline="always")  # type: ignore[untyped-decorator]
def _ignore(
    memory: Any, statistics: Statistics, state: int, pair: int, reward: float, next_state: int
) -> None:
    """Not a `leaf`: that one's disk cache would name users' classes, and not load without them."""


class StepwiseLearner(Learner, ABC):
    """A learner whose two `leaf` kernels run at every step, over a NamedTuple of arrays.

    Give each learner's NamedTuple its own class name: Numba tells them apart by name.

    Attributes:
        act: ``act(memory, statistics, rng)`` returns the pair to play in the current state, or
            `ASSIST`.
        update: ``update(memory, statistics, state, pair, reward, next_state)`` is called once the
            statistics hold that observation. It may be left out.
    """

    act: ClassVar[Callable[..., int]]
    update: ClassVar[Callable[..., None]] = staticmethod(_ignore)

    @abstractmethod
    def memory(self, rng: np.random.Generator) -> tuple[Any, ...]:
        """The arrays that `act` and `update` change in place. Called after `start`."""

    def assist(self, memory: Any, statistics: Statistics, rng: np.random.Generator) -> Any:
        """Do in Python what `act` cannot, such as planning or allocating. Return the memory."""
        raise ModelError(f"{self.name}'s act() returned ASSIST (-1), but it defines no assist()")
