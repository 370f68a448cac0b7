"""Dobrushin's ergodic coefficient of a policy's k-step transition matrix.

    gamma_k = max over states s, s' of  TV(P^k(s, .), P^k(s', .))

k steps of the policy's Bellman operator shrink the span of a difference by this factor, as in
Puterman (1994, section 6.6).
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cesaro._numerics.matrix_powers import Powers
from cesaro._util import options
from cesaro._util.arrays import Bools, Ints
from cesaro._util.budget import DEFAULT_BUDGET, Budget, sweep_cost
from cesaro.chains.chain import induced_chain
from cesaro.chains.mixing import mixes
from cesaro.compiling import kernel
from cesaro.model import MDP, check_steps

_WORK_PER_CALL = 2 * 10**6
"""How many pairs of transitions one compiled call looks at, between checks of the budget."""


def contraction_coefficient(
    mdp: MDP, policy: ArrayLike | None = None, steps: int = 1, *, budget: float = DEFAULT_BUDGET
) -> float:
    """gamma_k, the largest total variation between two rows of the policy's matrix P^k.

    For the policy's Bellman operator T and any l <= k,
    ``span(T^k f - T^k g) <= gamma_l ** floor(k / l) * span(f - g)``.

    Args:
        mdp: The model.
        policy: Action numbers or a table of probabilities. Not needed for a Markov chain.
        steps: k.
        budget: About how many seconds it may take. Past that, it raises `BudgetError`.
    """
    steps = options.check("steps", steps, options.Count)
    limit = Budget("the contraction coefficient", budget)
    chain = induced_chain(check_steps(mdp, "contraction"), policy)
    n_states = chain.n_states
    if not mixes(chain) or (steps < n_states and _stays_apart(chain.transitions, steps, limit)):
        return 1.0
    limit.hold(3 * 8 * n_states**2)
    limit.spend(n_states * sweep_cost(n_states**2 / 2))
    rows = Powers(chain.transitions.toarray(), limit)[steps]
    widest = 0.0
    for state in range(1, n_states):
        distances = np.abs(rows[:state] - rows[state]).sum(axis=1) / 2
        other = distances.argmax()
        if not np.minimum(rows[other], rows[state]).any():
            return 1.0
        widest = max(widest, float(distances[other]))
    return min(widest, 1.0)


def _stays_apart(matrix: Any, steps: int, budget: Budget) -> bool:
    """A quick proof of gamma_k = 1: some row of P^k is disjoint from the first or the last row."""
    budget.spend(2 * steps * sweep_cost(2 * matrix.nnz))
    reached = np.zeros((matrix.shape[0], 2), bool)
    reached[0, 0] = reached[-1, 1] = True
    for direction in (matrix.T, matrix):
        for _ in range(steps):
            reached = direction @ reached > 0
    return not reached.all()


def first_contraction(
    mdp: MDP, policy: ArrayLike | None = None, *, budget: float = DEFAULT_BUDGET
) -> int | float:
    """The least k with gamma_k < 1: the steps that any two states need to share a successor.

    It is read from the graph, so it is exact even where gamma_k rounds to 1. It is inf if the
    chain is periodic or has several closed classes. The arguments are those of
    `contraction_coefficient`.
    """
    limit = Budget("the first step that contracts", budget)
    chain = induced_chain(check_steps(mdp, "contraction"), policy)
    if not mixes(chain):
        return math.inf
    n_states = chain.n_states
    arriving = chain.transitions.tocsc()
    if np.diff(arriving.indptr).max() == n_states:
        return 1
    limit.expect(sweep_cost(5 * n_states**2))
    limit.hold(5 * n_states**2)
    met = np.eye(n_states, dtype=bool)
    queue = np.empty((n_states * (n_states + 1) // 2, 2), np.int32)
    queue[:n_states] = np.arange(n_states)[:, None]
    columns = arriving.indptr.astype(np.int64), arriving.indices.astype(np.int32)
    progress = np.array([0, n_states, 0, 0])
    access_cost = 2 if n_states < 2000 else 8  # A large table of pairs is not in the cache.
    while progress[1] < len(queue):
        limit.spend(sweep_cost(access_cost * _search_state_pairs(*columns, met, queue, progress)))
    return int(progress[3])


@kernel
def _search_state_pairs(
    pointer: Ints, sources: Ints, met: Bools, queue: Ints, progress: Ints
) -> int:
    """Continue a backward breadth-first search over pairs of states. Return the work done.

    It starts from the pairs (s, s), so level k holds the pairs that first share a successor after
    k steps. `met` marks the pairs found. `progress` holds the queue's head, its tail, where the
    current level ends, and that level. `pointer` and `sources` are the chain in CSC form.
    """
    head, tail, level_end, level = progress[0], progress[1], progress[2], progress[3]
    work = 0
    while work < _WORK_PER_CALL and tail < len(queue):
        if head == level_end:
            level_end, level = tail, level + 1
        one, other = queue[head, 0], queue[head, 1]
        head += 1
        work += 1 + (pointer[one + 1] - pointer[one]) * (pointer[other + 1] - pointer[other])
        for entry in range(pointer[one], pointer[one + 1]):
            for other_entry in range(pointer[other], pointer[other + 1]):
                low = min(sources[entry], sources[other_entry])
                high = max(sources[entry], sources[other_entry])
                if not met[low, high]:
                    met[low, high] = True
                    queue[tail, 0], queue[tail, 1] = low, high
                    tail += 1
    progress[0], progress[1], progress[2], progress[3] = head, tail, level_end, level
    return work
