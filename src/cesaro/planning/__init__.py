"""A known MDP: end components, value and policy iteration, diameter, class."""

from cesaro._util.budget import BudgetError
from cesaro.planning.constrained import (
    ConstrainedOptimum,
    InfeasibleError,
    NotAttainedError,
    constrained,
)
from cesaro.planning.discounted import DiscountedOptimum, discounted
from cesaro.planning.expected_regret import ExpectedRegret, expected_regret
from cesaro.planning.finite_horizon import FiniteOptimum, finite_horizon
from cesaro.planning.policy_iteration import (
    bias_optimal,
    is_optimal,
    optimal_actions,
    policy_iteration,
)
from cesaro.planning.solution import Solution
from cesaro.planning.solve import Optimum, solve, solve_rows
from cesaro.planning.structure.classification import Verdict, classify, verdict, violation
from cesaro.planning.structure.diameter import Farthest, diameter, farthest_pair
from cesaro.planning.structure.end_components import EndComponents, end_components
from cesaro.planning.structure.mixing import Bracket, mu_min, t_mix
from cesaro.planning.value_iteration import ValueIteration, value_iteration

__all__ = [
    "Bracket",
    "BudgetError",
    "ConstrainedOptimum",
    "DiscountedOptimum",
    "EndComponents",
    "ExpectedRegret",
    "Farthest",
    "FiniteOptimum",
    "InfeasibleError",
    "NotAttainedError",
    "Optimum",
    "Solution",
    "ValueIteration",
    "Verdict",
    "bias_optimal",
    "classify",
    "constrained",
    "diameter",
    "discounted",
    "end_components",
    "expected_regret",
    "farthest_pair",
    "finite_horizon",
    "is_optimal",
    "mu_min",
    "optimal_actions",
    "policy_iteration",
    "solve",
    "solve_rows",
    "t_mix",
    "value_iteration",
    "verdict",
    "violation",
]
