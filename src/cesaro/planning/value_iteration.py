"""The Bellman operator, applied as in the lecture: value iteration, and the finite horizon."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, islice
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from cesaro._numerics.sparse_rows import argmax_per_row
from cesaro._util import options
from cesaro._util.arrays import Floats, Ints
from cesaro._util.budget import DEFAULT_BUDGET, Budget, sweep_cost
from cesaro.chains.evaluation import check_table
from cesaro.errors import ConvergenceError
from cesaro.model import MDP, check_model
from cesaro.planning.solve import solve

_Damping = Annotated[float, Field(gt=0, le=1)]


class _Step(NamedTuple):
    values: Floats
    """u_n, for n from 1 on."""
    change: Floats
    """``T u - u``, for the previous iterate u."""
    worth: Floats
    """``r + P u`` for each pair, negated for costs."""


def _steps(mdp: MDP, minimize: bool, damping: float) -> Iterator[_Step]:
    sign, kernel, values = -1 if minimize else 1, mdp.transitions, np.zeros(mdp.n_states)
    while True:
        worth = sign * (mdp.reward + kernel @ values)
        best = sign * np.maximum.reduceat(worth, mdp.state_ptr[:-1])
        change = best - values
        values = best if damping == 1 else values + damping * change
        yield _Step(values, change, worth)


def _greedy(mdp: MDP, step: _Step) -> Ints:
    return mdp.actions[argmax_per_row(step.worth, mdp.state_ptr)]


def _step_cost(mdp: MDP) -> float:
    return sweep_cost(len(mdp.data) + 4 * mdp.n_pairs)


@dataclass(frozen=True, eq=False)
class ValueIteration:
    """A run of value iteration. Entry n of `lower` and `upper` belongs to sweep n + 1.

    Attributes:
        values: The last iterate.
        policy: The last greedy policy, whose gain is within the last bounds too.
        lower, upper: The least and the greatest entry of ``T u_n - u_n``. The optimal gain of
            every state lies between them.
        damping: The share of each step that was taken; 1 in the lecture's iteration.
    """

    mdp: MDP
    values: Floats
    policy: Ints
    lower: Floats
    upper: Floats
    damping: float
    _minimize: bool = field(repr=False)

    @property
    def sweeps(self) -> int:
        """The number of times that the operator was applied."""
        return len(self.lower)

    @property
    def gain(self) -> float:
        """The middle of the last bounds."""
        return float(self.lower[-1] + self.upper[-1]) / 2

    @property
    def error(self) -> float:
        """The width of the last bounds: the span of the last change."""
        return float(self.upper[-1] - self.lower[-1])

    def _again(self, what: str) -> Iterator[_Step]:
        check_table(what, self.sweeps, self.mdp.n_states)
        return islice(_steps(self.mdp, self._minimize, self.damping), self.sweeps)

    @cached_property
    def iterates(self) -> Floats:
        """``u_0 = 0, u_1, ...`` as rows."""
        return np.array([0 * self.values, *(step.values for step in self._again("the iterates"))])

    @cached_property
    def policies(self) -> Ints:
        """Row n is the policy that is greedy for ``u_n``."""
        return np.array([_greedy(self.mdp, step) for step in self._again("the policies")])


def value_iteration(
    mdp: MDP,
    epsilon: float = 1e-6,
    *,
    sweeps: int | None = None,
    damping: float | None = None,
    minimize: bool = False,
    budget: float = 60.0,
) -> ValueIteration:
    """Iterate ``u <- max of r + P u`` from 0 until the span of the change is at most `epsilon`.

    This is for study: `solve` is faster, and needs no assumption.

    Args:
        mdp: The model.
        epsilon: The width at which the bounds on the gain are close enough, in units of reward.
        sweeps: Stop after this many sweeps at the latest, wherever the bounds are.
        damping: The share of each step to take. By default it is 1, unless the bounds stall, as
            they do under a periodic policy: then the run starts again with 0.5.
        minimize: Treat the rewards as costs.
        budget: A limit on the work, in rough seconds.

    Raises:
        ConvergenceError: If the bounds cannot meet, or do not within the budget.
    """
    check_model(mdp)
    epsilon = options.check("epsilon", epsilon, options.Positive)
    share = 1.0 if damping is None else options.check("damping", damping, _Damping)
    allowance = Budget("value iteration", budget)
    if sweeps is not None:
        sweeps = options.check("sweeps", sweeps, options.Count)
        allowance.spend(sweeps * _step_cost(mdp))
    elif np.ptp(gain := solve(mdp, minimize=minimize).gain) > epsilon:
        raise ConvergenceError(
            f"the optimal gain differs by state, from {gain.min():.6g} to {gain.max():.6g}, so "
            "the bounds never meet; use solve, or give sweeps="
        )
    lower, upper, window = [], [], 2 * mdp.n_states + 20
    for number, step in zip(count(1), _steps(mdp, minimize, share)):
        lower.append(step.change.min())
        upper.append(step.change.max())
        width = upper[-1] - lower[-1]
        if width <= epsilon or number == sweeps:
            break
        stalled = number > window and width > (upper[-window] - lower[-window]) * (1 - 1e-9)
        if stalled and sweeps is None and damping is None:
            return value_iteration(mdp, epsilon, damping=0.5, minimize=minimize, budget=budget)
        if sweeps is None and (stalled or number * _step_cost(mdp) > allowance.total):
            raise ConvergenceError(
                f"after {number:,} sweeps the bounds on the gain are still {width:.3g} apart; "
                f"use solve{', or a damping below 1' * (share == 1)}"
            )
    policy = _greedy(mdp, step).astype(np.int64)
    return ValueIteration(
        mdp, step.values, policy, np.array(lower), np.array(upper), share, minimize
    )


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
    check_model(mdp)
    horizon = options.check("horizon", horizon, options.Whole)
    check_table("the policies", horizon, mdp.n_states)
    Budget("the finite horizon", budget).spend(2 * horizon * _step_cost(mdp))
    value, policies = np.zeros(mdp.n_states), np.empty((horizon, mdp.n_states), np.int32)
    for time, step in zip(reversed(range(horizon)), _steps(mdp, minimize, 1.0), strict=False):
        value, policies[time] = step.values, _greedy(mdp, step)
    return FiniteOptimum(value, policies)
