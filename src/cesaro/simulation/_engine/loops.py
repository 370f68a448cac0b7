"""The compiled loops that play a learner one step at a time, and add up its regret.

`follow_plan` is the loop for episodic learners, and `stepwise` builds the loop for a stepwise one.
Each step of a simulation, with reward r in the pair (s, a), adds ``gain - r`` to the regret and
``loss[s, a]`` to the pseudo-regret. Steps that happen outside a simulation go through `observe`.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from cesaro._util.arrays import Floats, Ints
from cesaro.compiling import leaf, specialize
from cesaro.errors import ModelError
from cesaro.learners.base import ASSIST
from cesaro.learners.statistics import STATE, TIME, Statistics, count, is_full, read_only, slot_for
from cesaro.simulation._engine.compiled_plan import EPISODE_OVER, CompiledPlan, choose
from cesaro.simulation._engine.generator_handle import GeneratorPointers, as_generator
from cesaro.simulation._engine.sampler import AliasTables, draw_step

CHECKPOINT, TRACED = range(2)
"""The indices in `RegretAccumulator.cursor`."""


class RegretAccumulator(NamedTuple):
    """One run's regret and its record of steps, which the learner never sees.

    Both regrets are summed step by step, so they do not depend on where the loop pauses. Each is
    ``totals[0] + totals[1]``. Steps add to the first row, and a long run calls `carry` at fixed
    times, so that small terms are never added to a huge sum.

    Attributes:
        gain: The optimal gain from the run's first state.
        loss: What playing each pair adds to the pseudo-regret.
        totals: Two rows, each a part of the regret and of the pseudo-regret so far.
        times: The checkpoints, at which `regret` and `pseudo_regret` take the totals.
        cursor: The index of the next checkpoint, and the number of steps in the trace.
        slot: The slot of each outcome in the `Statistics`, or -1 before it is seen.
        pairs, rewards, next_states: The trace of the latest steps. Empty if none is wanted.
    """

    gain: float
    loss: Floats
    totals: Floats
    times: Ints
    regret: Floats
    pseudo_regret: Floats
    cursor: Ints
    slot: Ints
    pairs: Ints
    rewards: Floats
    next_states: Ints

    @property
    def next_checkpoint(self) -> int:
        """The time of the first checkpoint that has not been reached."""
        return int(self.times[self.cursor[CHECKPOINT]])

    def note_checkpoint(self, regret: float, pseudo_regret: float) -> None:
        """Set the regrets of the next checkpoint to the totals plus these amounts."""
        at, totals = self.cursor[CHECKPOINT], self.totals[0] + self.totals[1]
        self.regret[at], self.pseudo_regret[at] = totals[0] + regret, totals[1] + pseudo_regret
        self.cursor[CHECKPOINT] += 1

    def carry(self) -> None:
        """Move the sums of the latest steps into the second row of `totals`."""
        self.totals[1] += self.totals[0]
        self.totals[0] = 0


@leaf
def play_pair(
    tables: AliasTables,
    noise: GeneratorPointers | None,
    accumulator: RegretAccumulator,
    statistics: Statistics,
    pair: int,
) -> tuple[int, float, float]:
    """Play one pair, and return the successor, the reward and the scaled reward."""
    outcome, next_state, reward, scaled = draw_step(tables, noise, pair)
    slot = accumulator.slot[outcome]
    if slot < 0:
        accumulator.slot[outcome] = slot_for(statistics, pair, next_state)
        slot = accumulator.slot[outcome]
    count(statistics, pair, int(np.int64(np.uint32(slot))), scaled)
    statistics.clock[STATE] = next_state
    statistics.clock[TIME] += 1

    accumulator.totals[0, 0] += accumulator.gain - reward
    accumulator.totals[0, 1] += accumulator.loss[pair]
    checkpoint = np.uint32(accumulator.cursor[CHECKPOINT])
    if statistics.clock[TIME] == accumulator.times[checkpoint]:
        accumulator.regret[checkpoint] = accumulator.totals[0, 0] + accumulator.totals[1, 0]
        accumulator.pseudo_regret[checkpoint] = accumulator.totals[0, 1] + accumulator.totals[1, 1]
        accumulator.cursor[CHECKPOINT] += 1
    if len(accumulator.pairs):
        at = accumulator.cursor[TRACED]
        accumulator.pairs[at], accumulator.rewards[at] = pair, reward
        accumulator.next_states[at] = next_state
        accumulator.cursor[TRACED] += 1
    return next_state, reward, scaled


@leaf
def follow_plan(
    tables: AliasTables,
    noise: GeneratorPointers | None,
    accumulator: RegretAccumulator,
    statistics: Statistics,
    compiled: CompiledPlan,
    stop: int,
) -> bool:
    """Play until time `stop` or until the statistics are full. Return whether the plan is over."""
    state = int(np.int64(np.uint32(statistics.clock[STATE])))
    for time in range(statistics.clock[TIME], stop):
        if is_full(statistics):
            break
        pair = choose(compiled, statistics.state_ptr, statistics.visits, time, state)
        if pair == EPISODE_OVER:
            return True
        state, _, _ = play_pair(tables, noise, accumulator, statistics, pair)
    return False


@leaf
def observe(statistics: Statistics, pair: int, reward: float, next_state: int) -> None:
    """Count a step that was played outside a simulation."""
    count(statistics, pair, slot_for(statistics, pair, next_state), reward)
    statistics.clock[STATE] = next_state
    statistics.clock[TIME] += 1


class Stepwise(NamedTuple):
    """The three templates below, each compiled with one learner's `act` and `update` inlined."""

    decide_each_step: Callable[..., bool]
    decide: Callable[..., int]
    learn: Callable[..., bool]


@cache
def stepwise(act: Callable[..., int], update: Callable[..., None]) -> Stepwise:
    """The compiled functions that run a stepwise learner with these two kernels."""
    templates: Any = _decide_each_step, _decide, _learn
    return Stepwise(*(specialize(it, act=act, update=update) for it in templates))


# The templates call these names, which `specialize` binds to a learner's kernels.
act: Callable[..., int]
update: Callable[..., None]


def _decide_each_step(
    tables: AliasTables,
    noise: GeneratorPointers | None,
    accumulator: RegretAccumulator,
    statistics: Statistics,
    memory: Any,
    pointers: GeneratorPointers,
    stop: int,
) -> bool:
    """Play until time `stop` or until the statistics are full. Return True at once on `ASSIST`."""
    while statistics.clock[TIME] < stop and not is_full(statistics):
        state = statistics.clock[STATE]
        pair = act(memory, read_only(statistics), as_generator(pointers))  # noqa: F821
        if pair == ASSIST:
            return True
        _check_pair(statistics, state, pair)
        next_state, _, scaled = play_pair(tables, noise, accumulator, statistics, pair)
        update(memory, read_only(statistics), state, pair, scaled, next_state)  # noqa: F821
    return False


def _decide(statistics: Statistics, memory: Any, pointers: GeneratorPointers, state: int) -> int:
    """The pair to play in `state`, or `ASSIST`."""
    statistics.clock[STATE] = state
    pair = act(memory, read_only(statistics), as_generator(pointers))  # noqa: F821
    if pair != ASSIST:
        _check_pair(statistics, state, pair)
    return pair


def _learn(
    statistics: Statistics, memory: Any, state: int, pair: int, reward: float, next_state: int
) -> bool:
    """Count one step, call the learner's `update`, and return whether the statistics are full."""
    observe(statistics, pair, reward, next_state)
    update(memory, read_only(statistics), state, pair, reward, next_state)  # noqa: F821
    return is_full(statistics)


@leaf
def _check_pair(statistics: Statistics, state: int, pair: int) -> None:
    if not statistics.state_ptr[state] <= pair < statistics.state_ptr[state + 1]:
        raise ModelError("act() returned a pair that is not the current state's")
