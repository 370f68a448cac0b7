"""Optimal hitting times: the stochastic shortest path problem of Bertsekas and Tsitsiklis (1991).

    time(s) = min over the pairs of s of  1 + sum over s' other than the target of p(s') time(s')

Each step costs 1 or more, so values that satisfy this equation to within e are right to a relative
e. The planner proves such a residual, with as many digits as that takes.
"""

from typing import NamedTuple

import numpy as np

from cesaro._numerics.precision import Precision, with_enough_digits
from cesaro._numerics.sparse_rows import SparseRows, sparse_rows
from cesaro._util.arrays import Floats, Ints
from cesaro._util.budget import Budget, sweep_cost
from cesaro.chains.chain import rows_of
from cesaro.model import MDP
from cesaro.planning._solver.communicating import solve_shortest_path
from cesaro.planning._solver.types import Tolerance

ACCURACY = 1e-10
"""The relative error of a hitting time."""


class HittingTimes(NamedTuple):
    """Each state's expected time to the target, and the pair that an optimal policy plays there.

    The target's own entry is its expected time to return.
    """

    times: Floats
    pairs: Ints


def hitting_times_cost(n_transitions: int) -> float:
    """The least seconds that solving for one target is counted as."""
    return 5e-4 + sweep_cost(30 * n_transitions)


def optimal_hitting_times(
    mdp: MDP, target: int, budget: Budget, *, longest: bool = False
) -> HittingTimes:
    """The least expected times to a target, or the greatest if `longest`.

    Some policy must reach the target from every state. For `longest`, every policy must.
    """
    costs = np.full(mdp.n_pairs, -1.0 if longest else 1.0)
    return optimal_hitting_costs(rows_of(mdp), costs, target, budget)


def optimal_hitting_costs(
    model: SparseRows, costs: Floats, target: int, budget: Budget
) -> HittingTimes:
    """The least expected sum of the pairs' costs on the way to a target, in absolute value."""
    # Arrivals in the target go instead to a new last state, which absorbs.
    absorbing = np.int32(model.n_states)
    rows = sparse_rows(
        np.append(model.state_ptr, len(costs) + 1),
        np.append(model.indptr, len(model.data) + 1),
        np.append(np.where(model.indices == target, absorbing, model.indices), absorbing),
        np.append(model.data, 1),
    )
    reward = np.append(-costs, 0)

    def compute(precision: Precision) -> HittingTimes:
        budget.spend(hitting_times_cost(len(model.data)) * (1 + precision.digits))
        residual = Tolerance(precision.number(ACCURACY / 100), precision.number(ACCURACY))
        found = solve_shortest_path(
            rows.at(precision), precision.array(reward), residual, precision
        )
        return HittingTimes(np.abs(found.bias.high[:-1].astype(np.float64)), found.choice[:-1])

    with budget.metering():
        return with_enough_digits(compute, len(model.data))
