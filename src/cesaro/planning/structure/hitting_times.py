"""The least, or the greatest, expected time to reach one state.

Each step costs 1, so times that satisfy Bellman's equation to within e are right to a relative e.
The planner proves such a residual, with as many digits as that takes.
"""

from typing import NamedTuple

import numpy as np

from cesaro._numerics.precision import Precision, with_enough_digits
from cesaro._numerics.sparse_rows import sparse_rows
from cesaro._util.arrays import Floats, Ints
from cesaro._util.budget import Budget, sweep_cost
from cesaro.model import MDP
from cesaro.planning._solver.communicating import solve_shortest_path
from cesaro.planning._solver.types import Tolerance

ACCURACY = 1e-10
"""The relative error of a passage time."""


class HittingTimes(NamedTuple):
    """Each state's time to the target, the target's being its time to return, and a best policy."""

    times: Floats
    pairs: Ints


def hitting_times_cost(mdp: MDP) -> float:
    """The seconds that one `optimal_hitting_times` is counted as."""
    return 5e-4 + sweep_cost(60 * len(mdp.data))


def optimal_hitting_times(
    mdp: MDP, target: int, budget: Budget, *, longest: bool = False
) -> HittingTimes:
    """The optimal times to a target that every state can reach; for `longest`, must reach."""
    n_states = mdp.n_states
    # Arrivals in the target go instead to a new last state, which absorbs.
    rows = sparse_rows(
        np.append(mdp.state_ptr, mdp.n_pairs + 1),
        np.append(mdp.indptr, len(mdp.data) + 1),
        np.append(np.where(mdp.indices == target, n_states, mdp.indices), np.int32(n_states)),
        np.append(mdp.data, 1),
    )
    reward = np.append(np.full(mdp.n_pairs, 1.0 if longest else -1.0), 0)

    def compute(precision: Precision) -> HittingTimes:
        budget.spend(hitting_times_cost(mdp) * (1 + 2 * precision.digits))
        residual = Tolerance(precision.number(ACCURACY / 100), precision.number(ACCURACY))
        found = solve_shortest_path(
            rows.at(precision), precision.array(reward), residual, precision
        )
        return HittingTimes(np.abs(found.bias.high[:-1].astype(np.float64)), found.choice[:-1])

    return with_enough_digits(compute, len(mdp.data))
