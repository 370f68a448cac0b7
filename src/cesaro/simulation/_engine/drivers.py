"""Drivers: each holds one learner with its statistics, and calls the learner as its kind requires.

`simulate`, `Agent` and trials all run a learner through a driver. Only the driver writes to the
statistics; the learner receives read-only views of them.
"""

import copy
import re
import sys
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from typing import Any, NoReturn, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from cesaro._util.arrays import Floats, Ints
from cesaro.compiling import leaf
from cesaro.errors import ModelError
from cesaro.learners import EpisodicLearner, Learner, Plan, Problem, StepwiseLearner, make
from cesaro.learners.base import ASSIST
from cesaro.learners.statistics import (
    SLOTS,
    STATE,
    TIME,
    Statistics,
    add_sums,
    empty_statistics,
    grown,
    is_full,
    read_only,
    slot_for,
)
from cesaro.model import MDP
from cesaro.simulation._engine import loops
from cesaro.simulation._engine.compiled_plan import (
    DEADLINE,
    EPISODE_OVER,
    START,
    CompiledPlan,
    choose,
    empty_plan,
    load_plan,
)
from cesaro.simulation._engine.entry_point import entry_point
from cesaro.simulation._engine.generator_handle import GeneratorHandle
from cesaro.simulation._engine.loops import RegretAccumulator
from cesaro.simulation._engine.sampler import Sampler
from cesaro.simulation._engine.streams import Purpose, generator


@runtime_checkable
class PlainLearner(Protocol):
    """Any object that acts and observes, in the model's own action numbers and reward units.

    If it has a method ``start(problem, rng)``, that is called first.
    """

    def act(self, state: int) -> int:
        """The action to play."""

    def observe(self, state: int, action: int, reward: float, next_state: int) -> None:
        """Learn from one step."""


AnyLearner = str | Learner | PlainLearner

_BUFFER_SIZE = 3 * 1024
_WRITE_ERROR = re.compile(
    r"is read-only|setitem\(readonly |Cannot modify readonly|npydecl.py .* 'args'"
)
"""How NumPy and Numba report a write to a read-only array. Numba fails inside itself on ``+=``."""


def clone(learner: AnyLearner) -> Learner | PlainLearner:
    """A new learner from a name, or a deep copy of an instance, so that runs share no state."""
    if isinstance(learner, str):
        return make(learner)
    if isinstance(learner, type):
        raise ModelError(f"the learner is a class; pass an instance, {learner.__name__}()")
    if not isinstance(learner, EpisodicLearner | StepwiseLearner | PlainLearner):
        raise ModelError(
            f"{learner!r:.60} is not a learner: give a name, an EpisodicLearner, "
            "a StepwiseLearner, or an object with act and observe"
        )
    try:
        return copy.deepcopy(learner)
    except TypeError:  # Perhaps it holds a module, which the copy can share.
        modules = {id(module): module for module in list(sys.modules.values())}
    try:
        return copy.deepcopy(learner, modules)
    except TypeError as error:
        raise ModelError(
            f"each run works on a copy of the learner, but {name_of(learner)} cannot be copied "
            f"({error}); create such objects in its start() method"
        ) from error


def name_of(learner: Learner | PlainLearner) -> str:
    """The learner's name in tables and messages."""
    return str(getattr(learner, "name", type(learner).__name__))


def start_driver(
    learner: AnyLearner, problem: Problem, seed: int, mdp: MDP | None = None
) -> "Driver":
    """Start a fresh copy of a learner. `mdp` reaches it only if it says that it needs the model."""
    own, rng = clone(learner), generator(seed, Purpose.PLANNING)
    if not isinstance(own, Learner):
        if mdp is None:
            raise ModelError(f"{name_of(own)} has act and observe of its own, and needs no Agent")
        if hasattr(own, "start"):
            own.start(problem, rng)
        return PlainDriver(own, problem)
    if own.bounded_rewards and problem.deviation is not None:
        raise ModelError(f"{own.name} needs bounded rewards, and this model's are Gaussian")
    if own.needs_model:
        if mdp is None:
            raise ModelError(f"{own.name} needs the true model, so it runs only in a simulation")
        own.inform(mdp)
    own.problem = problem
    own.start(problem, rng)
    if isinstance(own, EpisodicLearner):
        return EpisodicDriver(own, problem, rng, seed)
    assert isinstance(own, StepwiseLearner)
    return StepwiseDriver(own, problem, rng)


class Driver(ABC):
    """A learner with its statistics.

    Attributes:
        statistics: The writable statistics, for the engine alone.
        observed: The read-only view of `statistics`, for the learner and for everyone else.
        n_plans: The number of calls so far to the learner's `plan` or `assist`.
    """

    n_plans = 0
    on_plan: Callable[[int, Plan], None] | None = None
    """Called with the time and each new plan."""

    def __init__(self, learner: Any, problem: Problem) -> None:
        self.learner, self.problem = learner, problem
        self._set_statistics(empty_statistics(problem.state_ptr))
        self.keeps_observations = bool(getattr(learner, "keeps_observations", False))

    @abstractmethod
    def advance(self, sampler: Sampler, accumulator: RegretAccumulator, stop: int) -> None:
        """Play in a simulation, until time `stop` at most, while the statistics have room."""

    def make_room(self, n_slots: int = 1) -> None:
        """Grow the statistics until they have this many free slots."""
        while self.statistics.clock[SLOTS] + n_slots > len(self.statistics.slot_count):
            self._set_statistics(grown(self.statistics))

    def _set_statistics(self, statistics: Statistics) -> None:
        self.statistics, self.observed = statistics, read_only(statistics)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copied or unpickled view no longer shares memory with its array, so make it anew."""
        vars(self).update(state)
        arrays = (np.array(it, it.dtype.type) for it in self.statistics)
        self._set_statistics(Statistics._make(arrays))

    def _reraise(self, error: Exception) -> NoReturn:
        """Raise a learner's error again, in plain words if it wrote to a read-only array."""
        origin = traceback.extract_tb(error.__traceback__)[-1].filename
        if not _WRITE_ERROR.search(f"{origin} {error} {error.__context__}"):
            raise error
        raise ModelError(
            f"{name_of(self.learner)} writes to a read-only array. A learner may not change its "
            "statistics: work on a copy, such as statistics.visits.copy()"
        ) from error


class LiveDriver(Driver):
    """A driver whose steps can also come from outside a simulation, as an `Agent`'s do."""

    def load_statistics(self, statistics: Statistics) -> None:
        """Replace the statistics by a copy of these, before the learner's first decision."""
        self._set_statistics(Statistics._make(map(np.array, statistics)))
        self.make_room()

    def add_counts(
        self,
        pair: int,
        visits: int,
        successors: Ints,
        weights: Floats,
        reward_sum: float,
        reward_squares: float,
    ) -> None:
        """Add many visits of one pair to the statistics, without calling the learner.

        The visits are shared among `successors` in proportion to `weights`. `reward_sum` and
        `reward_squares` are the sums, over those visits, of the scaled rewards and their squares.
        """
        self.make_room(len(successors) + 1)
        row = np.array(successors, np.int64), np.array(weights, np.float64)
        sums = float(reward_sum), float(reward_squares)
        _add_counts(self.statistics, int(pair), int(visits), *row, *sums)

    @abstractmethod
    def replan(self, state: int) -> None:
        """Drop the current plan or memory, and make a new one from the statistics, in `state`."""

    @abstractmethod
    def act(self, state: int) -> int:
        """The pair to play."""

    @abstractmethod
    def observe(self, state: int, pair: int, reward: float, next_state: int) -> None:
        """Learn from one step, whose reward is scaled."""


class EpisodicDriver(LiveDriver):
    """Calls the learner's `plan` in Python, and follows the plan in compiled code.

    Attributes:
        policy: The current plan's policy, as the learner gave it.
        compiled: The current plan in the form that compiled code follows.
        over: Whether a simulation has found the current episode to have ended.
    """

    policy: ArrayLike
    _follow_plan: Callable[..., bool] | None = None

    def __init__(
        self, learner: EpisodicLearner, problem: Problem, rng: np.random.Generator, seed: int
    ) -> None:
        super().__init__(learner, problem)
        self.rng, self.compiled, self.over = rng, empty_plan(problem, seed), True
        self.buffered: list[float] = []
        """The pair, reward and next state of each step not yet passed to `remember`."""

    def replan(self, state: int | None = None) -> None:
        if state is not None:
            self.statistics.clock[STATE] = state
        if self.buffered:
            self.flush_observations()
        try:
            plan = self.learner.plan(self.observed, self.rng)
        except Exception as error:
            self._reraise(error)
        load_plan(self.compiled, plan, self.problem, self.statistics)
        self.policy, self.over = plan.policy, False
        self.n_plans += 1
        if self.on_plan:
            self.on_plan(self.statistics.time, plan)

    def advance(self, sampler: Sampler, accumulator: RegretAccumulator, stop: int) -> None:
        if self.over:
            self.replan()
        arguments = sampler.tables, sampler.noise, accumulator, self.statistics, self.compiled, stop
        # A driver serves one run, in which these keep their types.
        self._follow_plan = self._follow_plan or entry_point(loops.follow_plan, *arguments)
        self.over = self._follow_plan(*arguments)

    def act(self, state: int) -> int:
        while (pair := _choose_in(state, *self.statistics[:3], *self.compiled)) == EPISODE_OVER:
            self.replan()
        return pair

    def observe(self, state: int, pair: int, reward: float, next_state: int) -> None:
        limit, clock = self.compiled.limit, self.compiled.clock
        if _observe_in_plan(limit, clock, pair, reward, next_state, *self.statistics):
            self.make_room()
        if self.keeps_observations:
            self.buffered += pair, reward, next_state
            if len(self.buffered) >= _BUFFER_SIZE:
                self.flush_observations()

    def flush_observations(self) -> None:
        """Pass the buffered observations to the learner."""
        pairs, rewards, next_states = np.array(self.buffered, np.float64).reshape(-1, 3).T
        self.learner.remember(pairs.astype(np.int32), rewards.copy(), next_states.astype(np.int32))
        self.buffered.clear()


class StepwiseDriver(LiveDriver):
    """Calls a learner's two kernels at every step."""

    def __init__(self, learner: StepwiseLearner, problem: Problem, rng: np.random.Generator):
        super().__init__(learner, problem)
        self.rng, self.memory = rng, learner.memory(rng)
        self._handle = GeneratorHandle(rng)

    def advance(self, sampler: Sampler, accumulator: RegretAccumulator, stop: int) -> None:
        loop, pointers = self._compiled().decide_each_step, self._handle.pointers
        model = sampler.tables, sampler.noise
        try:
            if loop(*model, accumulator, self.statistics, self.memory, pointers, stop):
                self.assist()
        except Exception as error:
            self._reraise(error)

    def replan(self, state: int) -> None:
        self.statistics.clock[STATE] = state
        self.memory = self.learner.memory(self.rng)

    def assist(self) -> None:
        """Call the learner's `assist`, which its `act` has asked for."""
        self.memory = self.learner.assist(self.memory, self.observed, self.rng)
        self.n_plans += 1

    def act(self, state: int) -> int:
        decide, pointers = self._compiled().decide, self._handle.pointers
        try:
            while (pair := decide(self.statistics, self.memory, pointers, state)) == ASSIST:
                self.assist()
        except Exception as error:
            self._reraise(error)
        return int(pair)

    def observe(self, state: int, pair: int, reward: float, next_state: int) -> None:
        learn = self._compiled().learn
        try:
            if learn(self.statistics, self.memory, state, pair, reward, next_state):
                self.make_room()
        except Exception as error:
            self._reraise(error)

    def _compiled(self) -> loops.Stepwise:
        return loops.stepwise(type(self.learner).act, type(self.learner).update)


class PlainDriver(Driver):
    """Calls a Python object at every step."""

    def advance(self, sampler: Sampler, accumulator: RegretAccumulator, stop: int) -> None:
        state = self.statistics.state
        action = self.learner.act(state)
        key: Any = state, action
        pair = self.problem.pair_of.get(key) if isinstance(action, Hashable) else None
        if pair is None:
            raise ModelError(
                f"{name_of(self.learner)} played {action!r} in state {state}: no such action"
            )
        next_state, reward, _ = loops.play_pair(
            sampler.tables, sampler.noise, accumulator, self.statistics, pair
        )
        self.learner.observe(state, action, reward, next_state)


@leaf
def _add_counts(
    statistics: Statistics,
    pair: int,
    visits: int,
    successors: Ints,
    weights: Floats,
    reward_sum: float,
    reward_squares: float,
) -> None:
    total = 0.0
    for weight in weights:
        total += weight
    for entry in range(len(successors)):
        if weights[entry] > 0:
            slot = slot_for(statistics, pair, successors[entry])
            statistics.slot_count[slot] += visits * weights[entry] / total
    add_sums(statistics, pair, float(visits), reward_sum, reward_squares)
    statistics.clock[TIME] += visits


@leaf
def _choose_in(state: int, state_ptr: Ints, clock: Ints, visits: Floats, *plan: Any) -> int:
    """Set the current state, and return the plan's pair there, or `EPISODE_OVER`.

    The plan comes as separate arrays, since Numba is slow to type a NamedTuple from Python.
    """
    clock[STATE] = state
    return choose(CompiledPlan(*plan), state_ptr, visits, clock[TIME], state)


@leaf
def _observe_in_plan(
    limit: Floats, clock: Ints, pair: int, reward: float, next_state: int, *arrays: Any
) -> bool:
    """Count one step of an episode, and return whether the statistics are full."""
    statistics = Statistics(*arrays)
    # Only a user who overrules the plan can exceed a budget after the first step.
    if statistics.visits[pair] + 1 > limit[pair] and statistics.clock[TIME] > clock[START]:
        clock[DEADLINE] = 0
    loops.observe(statistics, pair, reward, next_state)
    return is_full(statistics)
