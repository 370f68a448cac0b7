"""Backward induction (Puterman, section 4.5): the optimal total reward over a finite horizon.

With n steps to go, ``value_n = max over actions of (r + P value_(n-1))``, and ``value_0 = 0``.
"""

from typing import NamedTuple

import numpy as np

from cesaro._util import options
from cesaro._util.arrays import Floats, Ints
from cesaro._util.budget import DEFAULT_BUDGET, Budget
from cesaro.chains.evaluation import check_table
from cesaro.model import MDP, check_steps
from cesaro.planning.bellman_operator import bellman_steps, greedy_policy, step_seconds


class FiniteOptimum(NamedTuple):
    """The optimum over a finite horizon."""

    value: Floats
    """The best expected sum of the rewards, from each state."""
    policies: Ints
    """Row t is the policy to play after t steps."""


def finite_horizon(
    mdp: MDP, horizon: int, *, minimize: bool = False, budget: float = DEFAULT_BUDGET
) -> FiniteOptimum:
    """The best expected sum of `horizon` rewards, by backward induction."""
    check_steps(mdp, "a horizon")
    horizon = options.check("horizon", horizon, options.Whole)
    check_table("the policies", horizon, mdp.n_states)
    Budget("the finite horizon", budget).spend(2 * horizon * step_seconds(mdp))
    value, policies = np.zeros(mdp.n_states), np.empty((horizon, mdp.n_states), np.int32)
    steps = bellman_steps(mdp, minimize, 1.0)
    for time, step in zip(reversed(range(horizon)), steps, strict=False):
        value, policies[time] = step.values, greedy_policy(mdp, step)
    return FiniteOptimum(value, policies)
