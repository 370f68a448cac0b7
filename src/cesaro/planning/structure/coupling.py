"""An upper bound on every policy's mixing time, from two copies of the MDP that try to meet.

An adversary picks both copies' actions. They land together with the greatest chance that their two
rows allow, and otherwise move independently. If they have met within t steps with probability m
from any two states, then every policy is within ``(1 - m)^k`` of its law after k t steps.
"""

import contextlib
import math

import numpy as np

from cesaro._util.arrays import Floats, Ints
from cesaro._util.budget import Budget, BudgetError, sweep_cost
from cesaro.compiling import kernel
from cesaro.model import MDP


def coupling_time(mdp: MDP, budget: Budget) -> int | float:
    """The least bound that the budget finds, which may be inf."""
    n_states = mdp.n_states
    columns = mdp.transitions.min(axis=0).sum() if n_states > 1 else 1.0
    bound = _repeats(float(columns))  # Mass that every row gives to the same states.
    with contextlib.suppress(BudgetError):
        step_cost = sweep_cost(len(mdp.data) * (len(mdp.data) / 4 + 3 * mdp.n_pairs))
        budget.expect(step_cost)
        budget.hold(16 * n_states**2)
        met, following = np.eye(n_states), np.eye(n_states)
        rows = mdp.state_ptr, mdp.indptr, mdp.indices, mdp.data
        spare = np.zeros((3, n_states))
        block = max(int(n_states * 0.05 / step_cost), 1)
        steps, checked = 0, math.inf
        while steps + 1 < bound:
            budget.spend(step_cost)
            for first in range(0, n_states, block):
                _meet(*rows, met, following, spare, first, min(first + block, n_states))
            if np.array_equal(met > 0, following > 0) and not following.all():
                break
            met, following, steps = following, met, steps + 1
            bound = min(bound, steps * _repeats(float(met.min())))
            if steps % n_states == 0:
                if bound > 0.99 * checked:
                    break
                checked = bound
    return bound


def _repeats(chance: float) -> int | float:
    """How many tries, each with this chance, leave at most 1/4 of failing."""
    chance *= 1 - 1e-10
    return math.ceil(math.log(0.25) / math.log1p(-chance)) if chance > 1e-300 else math.inf


@kernel
def _meet(
    state_ptr: Ints,
    indptr: Ints,
    indices: Ints,
    data: Floats,
    met: Floats,
    following: Floats,
    spare: Floats,
    first: int,
    last: int,
) -> None:
    """From the chances of meeting within t steps, those within t + 1, for some of the states."""
    mine, theirs, rest = spare[0], spare[1], spare[2]
    for state in range(first, last):
        for other in range(state):
            least = 1.0
            for pair in range(state_ptr[state], state_ptr[state + 1]):
                for entry in range(indptr[pair], indptr[pair + 1]):
                    mine[indices[entry]] = data[entry]
                for rival in range(state_ptr[other], state_ptr[other + 1]):
                    begin, end = indptr[rival], indptr[rival + 1]
                    together, apart, later = 0.0, 0.0, 0.0
                    for entry in range(begin, end):
                        theirs[indices[entry]] = data[entry]
                        shared = min(data[entry], mine[indices[entry]])
                        rest[entry - begin] = data[entry] - shared
                        together += shared
                        apart += data[entry] - shared
                    for entry in range(indptr[pair], indptr[pair + 1]):
                        excess = data[entry] - theirs[indices[entry]]
                        if excess > 0:
                            for its in range(begin, end):
                                chance = met[indices[entry], indices[its]]
                                later += excess * rest[its - begin] * chance
                    for entry in range(begin, end):
                        theirs[indices[entry]] = 0.0
                    least = min(least, together + (later / apart if apart > 0 else 0.0))
                for entry in range(indptr[pair], indptr[pair + 1]):
                    mine[indices[entry]] = 0.0
            following[state, other] = following[other, state] = least
