"""A learner's `Plan`, checked and stored in arrays, so that compiled code can follow it.

An episode that starts at time t with visit counts N plays the plan's policy. It ends before the
first step that would take a pair past ``limit = N + budget`` visits, or the time past
``deadline = t + max_length``. Its first step is played in any case.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cesaro._util.arrays import Floats, Ints
from cesaro.compiling import leaf
from cesaro.errors import ModelError
from cesaro.learners.base import Plan
from cesaro.learners.problem import Problem
from cesaro.learners.statistics import TIME, Statistics
from cesaro.model import ROW_TOLERANCE
from cesaro.simulation._engine.streams import Purpose, Words, draw_uniform, stream

EPISODE_OVER = -1
"""What `choose` returns in place of a pair when the episode has ended."""

START, DEADLINE = range(2)
"""The indices in `CompiledPlan.clock`."""

_RANDOMIZED = 2**32 - 1
_NEVER = 2**62


class CompiledPlan(NamedTuple):
    """The policy and the stopping rule of the current episode.

    Attributes:
        pair: The pair to play in each state, unless the policy is randomized there.
        cumulative: For a randomized policy, the running sum of probabilities within each state.
        limit: For each pair, the total number of visits that it may reach in this episode.
        clock: The times at which the episode started and must end.
        stream: The random stream from which a randomized policy draws its actions.
    """

    pair: NDArray[np.uint32]
    cumulative: Floats
    limit: Floats
    clock: Ints
    stream: Words


def empty_plan(problem: Problem, seed: int) -> CompiledPlan:
    """The arrays for `load_plan` to fill. Until then the episode counts as over."""
    return CompiledPlan(
        pair=problem.state_ptr[:-1].astype(np.uint32),
        cumulative=np.zeros(problem.n_pairs),
        limit=np.zeros(problem.n_pairs),
        clock=np.zeros(2, np.int64),
        stream=stream(seed, Purpose.RANDOMIZED_POLICY),
    )


@leaf
def choose(compiled: CompiledPlan, state_ptr: Ints, visits: Floats, time: int, state: int) -> int:
    """The pair that the plan plays in `state`, or `EPISODE_OVER`."""
    if time >= compiled.clock[DEADLINE]:
        return EPISODE_OVER
    pair = int(np.int64(compiled.pair[state]))
    if pair == _RANDOMIZED:
        draw, pair = draw_uniform(compiled.stream), int(np.int64(np.uint32(state_ptr[state])))
        while draw >= compiled.cumulative[pair]:
            pair += 1
    if visits[pair] + 1 > compiled.limit[pair] and time > compiled.clock[START]:
        return EPISODE_OVER
    return pair


def load_plan(compiled: CompiledPlan, plan: Plan, problem: Problem, statistics: Statistics) -> None:
    """Check a learner's plan, and write it into `compiled` as an episode that starts now."""
    if not isinstance(plan, Plan):
        raise ModelError(f"plan() should return a Plan, not {type(plan).__name__}")
    compiled.clock[DEADLINE] = 0
    policy = np.asarray(plan.policy)
    if _is_deterministic(policy, problem):
        actions = np.ascontiguousarray(policy, np.int64)
        state = _set_actions(compiled.pair, problem.state_ptr, actions)
        if state >= 0:
            raise ModelError(f"the plan plays {policy[state]} in state {state}: no such action")
    else:
        state = _set_weights(compiled, problem.state_ptr, _per_pair("policy", policy, problem))
        if state >= 0:
            raise ModelError(f"the plan's probabilities in state {state} are not a distribution")
    budget = None if plan.budget is None else _per_pair("budget", plan.budget, problem)
    if budget is None:
        compiled.limit.fill(np.inf)
    elif not _set_limits(compiled.limit, statistics.visits, budget):
        raise ModelError("the plan's budget holds a negative number or NaN")
    length = _NEVER if plan.max_length is None else plan.max_length
    if not length >= 0:
        raise ModelError(f"the plan's max_length is {length}")
    compiled.clock[START] = time = statistics.clock[TIME]
    compiled.clock[DEADLINE] = time + max(int(min(length, _NEVER)), 1)


def policy_weights(given: ArrayLike, problem: Problem) -> Floats:
    """For each pair (s, a), the probability that a checked plan's policy plays a in state s."""
    policy = np.asarray(given)
    if _is_deterministic(policy, problem):
        return np.asarray(problem.pair_action == policy[problem.pair_state], np.float64)
    return _per_pair("policy", policy, problem)


def _is_deterministic(policy: NDArray[Any], problem: Problem) -> bool:
    return policy.dtype.kind in "iu" and policy.shape == (problem.n_states,)


def _per_pair(name: str, values: ArrayLike, problem: Problem) -> Floats:
    """A plan's policy or budget as one number for each pair, whichever form it was given in."""
    array: NDArray[Any] = np.ascontiguousarray(values, np.float64)
    if array.shape == (problem.n_pairs,):
        return array
    table_shape = problem.n_states, int(problem.n_actions.max())
    if array.shape == table_shape:
        return array[problem.pair_state, problem.pair_action]
    if name == "budget" and np.ndim(values) == 0:
        return array.repeat(problem.n_pairs)
    forms = f"{problem.n_pairs} numbers, one per pair, or a table of shape {table_shape}"
    forms = f"{problem.n_states} integers, one per state, {forms}" if name == "policy" else forms
    raise ModelError(f"the plan's {name} has shape {array.shape}; expected {forms}")


@leaf
def _set_actions(pairs: NDArray[np.uint32], state_ptr: Ints, actions: Ints) -> int:
    """Store a deterministic policy. Return the first state whose action does not exist, or -1."""
    for state in range(len(actions)):
        if not 0 <= actions[state] < state_ptr[state + 1] - state_ptr[state]:
            return state
        pairs[state] = state_ptr[state] + actions[state]
    return -1


@leaf
def _set_weights(compiled: CompiledPlan, state_ptr: Ints, weights: Floats) -> int:
    """Store a randomized policy. Return the first state with no valid distribution, or -1."""
    for state in range(len(state_ptr) - 1):
        total, last, n_played = 0.0, 0, 0
        for pair in range(state_ptr[state], state_ptr[state + 1]):
            if not weights[pair] >= 0:
                return state
            total += weights[pair]
            compiled.cumulative[pair] = total
            if weights[pair] > 0:
                last, n_played = pair, n_played + 1
        if not abs(total - 1) <= ROW_TOLERANCE:
            return state
        compiled.cumulative[last] = np.inf
        compiled.pair[state] = last if n_played == 1 else _RANDOMIZED
    return -1


@leaf
def _set_limits(limit: Floats, visits: Floats, budget: Floats) -> bool:
    """Store each pair's limit. Return False if a budget is negative or NaN."""
    for pair in range(len(budget)):
        if not budget[pair] >= 0:
            return False
        limit[pair] = visits[pair] + budget[pair]
    return True
