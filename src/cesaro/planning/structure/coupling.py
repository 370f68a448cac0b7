"""An upper bound on every policy's mixing time, by coupling (Levin and Peres, 2017, chapter 5).

Two copies of the MDP run under the maximal coupling of each step: they move to the same state with
the greatest probability that their two rows allow, and otherwise move independently. Their actions
are chosen to keep them apart. If they meet within t steps with probability at least m from any two
states, then after k t steps every policy is within ``(1 - m)^k`` of its stationary law.
"""

import contextlib
import math

import numpy as np

from cesaro._util.arrays import Floats, Ints
from cesaro._util.budget import Budget, BudgetError, sweep_cost
from cesaro.compiling import kernel
from cesaro.model import MDP


def coupling_time(mdp: MDP, budget: Budget) -> int | float:
    """The least upper bound on the mixing times that is found within the budget. It may be inf."""
    n_states = mdp.n_states
    columns = mdp.transitions.min(axis=0).sum() if n_states > 1 else 1.0
    bound = _tries_needed(float(columns))  # Mass that every row gives to the same states.
    with contextlib.suppress(BudgetError):
        step_cost = sweep_cost(len(mdp.data) * (len(mdp.data) / 4 + 3 * mdp.n_pairs))
        budget.expect(step_cost)
        budget.hold(16 * n_states**2)
        met, following = np.eye(n_states), np.eye(n_states)
        rows = mdp.state_ptr, mdp.indptr, mdp.indices, mdp.data
        scratch = np.zeros((3, n_states))
        block = max(int(n_states * 0.05 / step_cost), 1)
        steps, checked = 0, math.inf
        while steps + 1 < bound:
            budget.spend(step_cost)
            for first in range(0, n_states, block):
                last = min(first + block, n_states)
                _update_meeting_chances(*rows, met, following, scratch, first, last)
            if np.array_equal(met > 0, following > 0) and not following.all():
                break
            met, following, steps = following, met, steps + 1
            bound = min(bound, steps * _tries_needed(float(met.min())))
            if steps % n_states == 0:
                if bound > 0.99 * checked:
                    break
                checked = bound
    return bound


def _tries_needed(chance: float) -> int | float:
    """How many independent tries, each with this chance, all fail with probability 1/4 or less."""
    chance *= 1 - 1e-10
    return math.ceil(math.log(0.25) / math.log1p(-chance)) if chance > 1e-300 else math.inf


@kernel
def _update_meeting_chances(
    state_ptr: Ints,
    indptr: Ints,
    indices: Ints,
    data: Floats,
    met: Floats,
    following: Floats,
    scratch: Floats,
    first: int,
    last: int,
) -> None:
    """One step of value iteration on pairs of states, for the states from `first` to `last`.

    ``met[s, s']`` is the least chance of meeting within t steps. `following` gets that for t + 1.
    """
    row, other_row, rest = scratch[0], scratch[1], scratch[2]
    for state in range(first, last):
        for other in range(state):
            least = 1.0
            for pair in range(state_ptr[state], state_ptr[state + 1]):
                for entry in range(indptr[pair], indptr[pair + 1]):
                    row[indices[entry]] = data[entry]
                for other_pair in range(state_ptr[other], state_ptr[other + 1]):
                    begin, end = indptr[other_pair], indptr[other_pair + 1]
                    together, apart, later = 0.0, 0.0, 0.0
                    for entry in range(begin, end):
                        other_row[indices[entry]] = data[entry]
                        shared = min(data[entry], row[indices[entry]])
                        rest[entry - begin] = data[entry] - shared
                        together += shared
                        apart += data[entry] - shared
                    for entry in range(indptr[pair], indptr[pair + 1]):
                        excess = data[entry] - other_row[indices[entry]]
                        if excess > 0:
                            for other_entry in range(begin, end):
                                chance = met[indices[entry], indices[other_entry]]
                                later += excess * rest[other_entry - begin] * chance
                    for entry in range(begin, end):
                        other_row[indices[entry]] = 0.0
                    least = min(least, together + (later / apart if apart > 0 else 0.0))
                for entry in range(indptr[pair], indptr[pair + 1]):
                    row[indices[entry]] = 0.0
            following[state, other] = following[other, state] = least
