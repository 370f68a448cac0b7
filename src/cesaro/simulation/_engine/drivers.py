"""A learner at work. `simulate` and `Agent` both drive one of these."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from typing import Any, Protocol, runtime_checkable

import numpy as np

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
    empty_statistics,
    grown,
    is_full,
)
from cesaro.model import MDP
from cesaro.simulation._engine import loops
from cesaro.simulation._engine.compiled_plan import (
    DEADLINE,
    OVER,
    START,
    choose,
    empty_plan,
    load_plan,
)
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

_MOST_HELD = 3 * 1024


def clone(learner: AnyLearner) -> Learner | PlainLearner:
    """The learner of this name, or a copy of this one, so that no run learns from another."""
    if isinstance(learner, str):
        return make(learner)
    if isinstance(learner, type):
        raise ModelError(f"the learner is a class; pass an instance, {learner.__name__}()")
    if not isinstance(learner, EpisodicLearner | StepwiseLearner | PlainLearner):
        raise ModelError(
            f"{learner!r:.60} is not a learner: give a name, an EpisodicLearner, "
            "a StepwiseLearner, or an object with act and observe"
        )
    return copy.deepcopy(learner)


def name_of(learner: Learner | PlainLearner) -> str:
    """What tables and messages call a learner."""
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
    """A learner with its statistics."""

    n_plans = 0
    on_plan: Callable[[int, Plan], None] | None = None
    """Called with the time and each new plan."""

    def __init__(self, learner: Any, problem: Problem) -> None:
        self.learner, self.problem = learner, problem
        self.statistics = empty_statistics(problem.state_ptr)
        self.remembers = bool(getattr(learner, "keeps_observations", False))

    @abstractmethod
    def advance(self, sampler: Sampler, ledger: RegretAccumulator, stop: int) -> None:
        """Play in a simulation, until time `stop` at most, while the statistics have room."""

    def make_room(self) -> None:
        """Grow the statistics if they are full."""
        if self.statistics.clock[SLOTS] == len(self.statistics.slot_count):
            self.statistics = grown(self.statistics)


class LiveDriver(Driver):
    """A player that can also be stepped from outside."""

    @abstractmethod
    def act(self, state: int) -> int:
        """The pair to play."""

    @abstractmethod
    def observe(self, state: int, pair: int, reward: float, next_state: int) -> None:
        """Learn from one step, whose reward is scaled."""


class EpisodicDriver(LiveDriver):
    """Plans in Python, and follows the plan in compiled code."""

    def __init__(
        self, learner: EpisodicLearner, problem: Problem, rng: np.random.Generator, seed: int
    ) -> None:
        super().__init__(learner, problem)
        self.rng, self.course, self.over = rng, empty_plan(problem, seed), True
        self.held: list[float] = []
        """Observations that wait to be remembered, three numbers each."""

    def replan(self) -> None:
        """Start an episode."""
        if self.held:
            self.hand_over()
        plan = self.learner.plan(self.statistics, self.rng)
        load_plan(self.course, plan, self.problem, self.statistics)
        self.n_plans += 1
        if self.on_plan:
            self.on_plan(self.statistics.time, plan)

    def advance(self, sampler: Sampler, ledger: RegretAccumulator, stop: int) -> None:
        if self.over:
            self.replan()
        self.over = loops.follow_plan(
            sampler.world, sampler.noise, ledger, self.statistics, self.course, stop
        )

    def act(self, state: int) -> int:
        while (pair := _choose_in(self.course, *self.statistics[:3], state)) == OVER:
            self.replan()
        return pair

    def observe(self, state: int, pair: int, reward: float, next_state: int) -> None:
        limit, clock = self.course.limit, self.course.clock
        if _observe_in_plan(limit, clock, self.statistics, pair, reward, next_state):
            self.make_room()
        if self.remembers:
            self.held += pair, reward, next_state
            if len(self.held) >= _MOST_HELD:
                self.hand_over()

    def hand_over(self) -> None:
        """Pass the held observations to the learner."""
        pairs, rewards, next_states = np.array(self.held, np.float64).reshape(-1, 3).T
        self.learner.remember(pairs.astype(np.int32), rewards.copy(), next_states.astype(np.int32))
        self.held.clear()


class StepwiseDriver(LiveDriver):
    """Calls a learner's two kernels at every step."""

    def __init__(self, learner: StepwiseLearner, problem: Problem, rng: np.random.Generator):
        super().__init__(learner, problem)
        self.rng, self.memory = rng, learner.memory(rng)
        self._loan = GeneratorHandle(rng)

    def advance(self, sampler: Sampler, ledger: RegretAccumulator, stop: int) -> None:
        loop, ticket = self._compiled().decide_each_step, self._loan.ticket
        if loop(sampler.world, sampler.noise, ledger, self.statistics, self.memory, ticket, stop):
            self.assist()

    def assist(self) -> None:
        """Let the learner work in Python."""
        self.memory = self.learner.assist(self.memory, self.statistics, self.rng)
        self.n_plans += 1

    def act(self, state: int) -> int:
        decide, ticket = self._compiled().decide, self._loan.ticket
        while (pair := decide(self.statistics, self.memory, ticket, state)) == ASSIST:
            self.assist()
        return int(pair)

    def observe(self, state: int, pair: int, reward: float, next_state: int) -> None:
        if self._compiled().learn(self.statistics, self.memory, state, pair, reward, next_state):
            self.make_room()

    def _compiled(self) -> loops.Stepwise:
        return loops.stepwise(type(self.learner).act, type(self.learner).update)


class PlainDriver(Driver):
    """Calls a Python object at every step."""

    def advance(self, sampler: Sampler, ledger: RegretAccumulator, stop: int) -> None:
        state = self.statistics.state
        action = self.learner.act(state)
        key: Any = state, action
        pair = self.problem.pair_of.get(key) if isinstance(action, Hashable) else None
        if pair is None:
            raise ModelError(
                f"{name_of(self.learner)} played {action!r} in state {state}: no such action"
            )
        next_state, reward, _ = loops.play_pair(
            sampler.world, sampler.noise, ledger, self.statistics, pair
        )
        self.learner.observe(state, action, reward, next_state)


@leaf
def _choose_in(course: Any, state_ptr: Ints, clock: Ints, visits: Floats, state: int) -> int:
    clock[STATE] = state
    return choose(course, state_ptr, visits, clock[TIME], state)


@leaf
def _observe_in_plan(
    limit: Floats, clock: Ints, statistics: Statistics, pair: int, reward: float, next_state: int
) -> bool:
    """Observe, and return whether the statistics are full."""
    # Only a user who overrules the plan can exceed a budget after the first step.
    if statistics.visits[pair] + 1 > limit[pair] and statistics.clock[TIME] > clock[START]:
        clock[DEADLINE] = 0
    loops.observe(statistics, pair, reward, next_state)
    return is_full(statistics)
