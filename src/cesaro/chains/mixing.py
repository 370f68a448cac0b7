"""The mixing time of a Markov chain (Levin and Peres, 2017, section 4.5).

    mixing time = min {t >= 1 : TV(P^t(s, .), stationary law) <= 1/4 for every state s}

The distance never grows with t. So t is found by stepping the sparse chain if it is small, and
otherwise by repeated squaring of the dense matrix, followed by a binary search.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cesaro._numerics.matrix_powers import MOST_DOUBLINGS, product
from cesaro._util.arrays import Bools, Floats, Ints
from cesaro._util.budget import DEFAULT_BUDGET, Budget, product_cost, sweep_cost
from cesaro.chains.chain import Chain, induced_chain
from cesaro.chains.evaluation import stationary
from cesaro.errors import ConvergenceError
from cesaro.model import MDP, check_steps

_QUARTER = 0.25 + 1e-15  # A distance of exactly 1/4 must count as mixed, in spite of rounding.
_BLOCK = 32
"""How many starting states are stepped together."""


def mixes(chain: Chain) -> bool:
    """Whether the chain has one closed class, and that class is aperiodic."""
    return len(chain.closed_classes) == 1 and chain.periods[0] == 1


def mixing_time(
    mdp: MDP, policy: ArrayLike | None = None, *, budget: float = DEFAULT_BUDGET
) -> int | float:
    """The least t >= 1 with ``TV(P^t(s, .), mu) <= 1/4`` from every state s (Ortner, section 3.1).

    It is a whole number of any size, or inf if the chain is periodic or has several closed classes.

    Args:
        mdp: The model.
        policy: Action numbers or a table of probabilities. Not needed for a Markov chain.
        budget: About how many seconds it may take. Past that, it raises `BudgetError`.
    """
    return mixing_time_within(
        check_steps(mdp, "the mixing time"), policy, Budget("the mixing time", budget)
    )


def mixing_time_within(mdp: MDP, policy: ArrayLike | None, budget: Budget) -> int | float:
    """`mixing_time`, with the work counted against an existing `Budget`."""
    chain = induced_chain(mdp, policy)
    if not mixes(chain):
        return math.inf
    n_states = chain.n_states
    step_cost = sweep_cost(n_states * (len(chain.data) + n_states) / 3)
    squaring_cost = product_cost(n_states, n_states)
    budget.expect(min(step_cost, squaring_cost))
    with budget.metering():
        law = stationary(mdp, policy)
    if n_states > _BLOCK:
        # Stepping costs in proportion to the answer, and squaring to its logarithm.
        most_steps = int(10 * squaring_cost / step_cost)
        if steps := _by_stepping(chain, law, most_steps, step_cost, budget):
            return steps
    budget.expect(3 * squaring_cost)
    budget.hold(8 * 8 * n_states**2)
    return largest_mixing_time(chain.transitions.toarray()[None], law[None], budget)[0]


def _unmixed(laws: Floats, limit: Floats) -> Bools:
    """Whether each law is further than 1/4 from `limit` in total variation."""
    unmixed: Bools = np.abs(laws - limit).sum(axis=-1) > 2 * _QUARTER
    return unmixed


def _by_stepping(
    chain: Chain, law: Floats, most_steps: int, step_cost: float, budget: Budget
) -> int | None:
    """The mixing time, by stepping a block of starts at a time, or None if over `most_steps`."""
    arriving: Any = chain.transitions.T.tocsr()
    n_states = chain.n_states
    n_blocks = -(-n_states // _BLOCK)
    steps = 1
    for first in range(n_blocks):
        starts = np.arange(first, n_states, n_blocks)
        laws = np.zeros((n_states, len(starts)))
        laws[starts, np.arange(len(starts))] = 1
        budget.expect(steps * step_cost * (1 - first / n_blocks))
        taken = 0
        while taken < steps or _unmixed(laws.T, law).any():
            if taken >= most_steps:
                return None
            if most_steps * step_cost > 10 * budget.left:  # Squaring is out of reach as well.
                budget.expect(taken * step_cost * (1 - first / n_blocks))
            budget.spend(step_cost / n_blocks)
            laws = arriving @ laws
            taken += 1
        steps = taken
    return steps


def largest_mixing_time(matrices: Floats, laws: Floats, budget: Budget) -> tuple[int, int]:
    """The largest mixing time in a stack of transition matrices, and the index that attains it.

    `laws` holds their stationary laws. The matrices are squared until all have mixed, and the
    time's binary digits are then fixed from the highest down.
    """
    candidates: Ints = np.arange(len(matrices))
    laws = laws[:, None]
    squares: list[tuple[Ints, Floats]] = []
    power = matrices
    while (slow := _unmixed(power, laws[candidates]).any(axis=1)).any():
        if len(squares) == MOST_DOUBLINGS:
            raise ConvergenceError("the mixing time is finite, but over 1e280")
        candidates, power = candidates[slow], power[slow]
        squares.append((candidates, power))
        budget.hold(sum(square.nbytes for _, square in squares) + 4 * power.nbytes)
        power = product(power, power, budget)
    if not squares:
        return 1, 0
    candidates, reached = squares.pop()
    steps = 1 << len(squares)
    while squares:
        squared, square = squares.pop()
        moved = product(reached, square[np.searchsorted(squared, candidates)], budget)
        unmixed = _unmixed(moved, laws[candidates])
        if unmixed.any():
            slow = unmixed.any(axis=1)
            candidates, reached = candidates[slow], moved[slow][:, unmixed.any(axis=0)]
            steps += 1 << len(squares)
    return steps + 1, int(candidates[0])
