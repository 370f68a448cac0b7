"""Value iteration for the average reward (Puterman, section 8.5), in its textbook form.

From ``u_0 = 0``, with the Bellman operator ``T u = max over actions of (r + P u)``::

    u_(n+1) = u_n + damping * (T u_n - u_n)

The least and the greatest entry of ``T u_n - u_n`` bound the optimal gain. A damping below 1 is the
aperiodicity transformation, which makes the bounds meet under periodic policies too.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, islice
from typing import Annotated

import numpy as np
from pydantic import Field

from cesaro._util import options
from cesaro._util.arrays import Bools, Floats, Ints
from cesaro._util.budget import Budget
from cesaro.chains.evaluation import check_table
from cesaro.errors import ConvergenceError
from cesaro.model import MDP, check_model
from cesaro.planning.bellman_operator import BellmanStep, bellman_steps, greedy_policy, step_seconds
from cesaro.planning.solve import solve

_Damping = Annotated[float, Field(gt=0, le=1)]


@dataclass(frozen=True, eq=False)
class ValueIteration:
    """A run of value iteration. Entry n of `lower` and `upper` belongs to sweep n + 1.

    Attributes:
        values: The last iterate.
        policy: The last greedy policy, whose gain is within the last bounds too.
        lower, upper: The least and the greatest entry of ``T u_n - u_n``. The optimal gain of
            every state lies between them.
        damping: The share of each step that was taken; 1 in plain value iteration.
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

    def _replay(self, what: str) -> Iterator[BellmanStep]:
        """Run the same sweeps again, unless a table of `what` would be too large to store."""
        check_table(what, self.sweeps, self.mdp.n_states)
        return islice(bellman_steps(self.mdp, self._minimize, self.damping), self.sweeps)

    @cached_property
    def iterates(self) -> Floats:
        """``u_0 = 0, u_1, ...`` as rows."""
        later = (step.values * self.mdp.time_step for step in self._replay("the iterates"))
        return np.array([0 * self.values, *later])

    @cached_property
    def policies(self) -> Ints:
        """Row n is the policy that is greedy for ``u_n``."""
        return np.array([greedy_policy(self.mdp, step) for step in self._replay("the policies")])


def _significant(step: BellmanStep, epsilon: float) -> Floats:
    """``T u - u``, without the states where it is lost in the rounding of a huge value.

    Such values come from penalties or bonuses that are collected only a few times, so the bounds on
    the gain follow from the other states.
    """
    rounding = 2.0**-50 * np.abs(step.values)
    if rounding.max() <= epsilon / 4:
        return step.change
    huge = rounding > max(epsilon / 4, 2**10 * rounding.min())
    others = np.abs(step.change[~huge]).max()
    significant: Bools = ~huge | (np.abs(step.change) > rounding + others)
    return step.change[significant]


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
        allowance.spend(sweeps * step_seconds(mdp))
    elif np.ptp(gain := solve(mdp, minimize=minimize).gain) > epsilon:
        raise ConvergenceError(
            f"the optimal gain differs by state, from {gain.min():.6g} to {gain.max():.6g}, so "
            "the bounds never meet; use solve, or give sweeps="
        )
    lower, upper, window = [], [], 2 * mdp.n_states + 20
    for number, step in zip(count(1), bellman_steps(mdp, minimize, share)):
        change = _significant(step, epsilon)
        lower.append(change.min())
        upper.append(change.max())
        width = upper[-1] - lower[-1]
        if width <= epsilon or number == sweeps:
            break
        stalled = number > window and width > (upper[-window] - lower[-window]) * (1 - 1e-9)
        if stalled and sweeps is None and damping is None:
            return value_iteration(mdp, epsilon, damping=0.5, minimize=minimize, budget=budget)
        if sweeps is None and (stalled or number * step_seconds(mdp) > allowance.total):
            raise ConvergenceError(
                f"after {number:,} sweeps the bounds on the gain are still {width:.3g} apart; "
                f"use solve{', or a damping below 1' * (share == 1)}"
            )
    values, policy = step.values * mdp.time_step, greedy_policy(mdp, step).astype(np.int64)
    return ValueIteration(mdp, values, policy, np.array(lower), np.array(upper), share, minimize)
