"""The expected regret of a fixed sequence of policies, and its decomposition into gaps.

With the optimal gain g and bias h, the Poisson equation gives, for the visits N in T steps::

    regret = sum of E[N(s, a)] (gap(s, a) + g(s_1) - g(s)) + E[h(s_(T+1))] - E*[h(s_(T+1))]

where E* is the expectation under a bias-optimal policy. The sum is the pseudo-regret.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cesaro._util import options
from cesaro._util.arrays import Floats
from cesaro._util.budget import DEFAULT_BUDGET, Budget, product_cost, sweep_cost
from cesaro.chains.evaluation import check_table
from cesaro.chains.finite_horizon import average_kernel, step_kernel
from cesaro.errors import ModelError
from cesaro.model import MDP, check_steps, pair_weights
from cesaro.planning.policy_iteration import bias_optimal


@dataclass(frozen=True, eq=False)
class ExpectedRegret:
    """The regret ``V_{T, pi*} - V_{T, pi}`` and its parts: ``regret = pseudo_regret + remainder``.

    Attributes:
        horizon: T, the number of steps.
        regret: How much less the policies earn than a bias-optimal policy does in T steps.
        pseudo_regret: The sum of ``E[N_T(s, a)] * gap(s, a)``, plus `gain_lost`.
        gain_lost: The sum over steps of ``g*(s_1) - E[g*(s_t)]``, which is 0 where the optimal gain
            is the same in every state.
        remainder: ``(p_1 ... p_T - p*^T) b*`` at the start. Its size is at most the span of b*.
        value: What the policies earn in all.
        optimal_value: What the bias-optimal policy earns.
        pair_visits: ``E[N_T(s, a)]`` for each pair.
    """

    horizon: int
    regret: float
    pseudo_regret: float
    gain_lost: float
    remainder: float
    value: float
    optimal_value: float
    pair_visits: Floats
    _mdp: MDP = field(repr=False)

    @cached_property
    def visits(self) -> Floats:
        """``E[N_T(s, a)]`` as ``table[state, action]``."""
        mdp = self._mdp
        check_table("visits, unlike pair_visits,", mdp.n_states, int(mdp.actions.max()) + 1)
        return mdp.table(self.pair_visits, 0.0)


def expected_regret(
    mdp: MDP,
    policies: Iterable[ArrayLike],
    lengths: int | Iterable[int] = 1,
    *,
    minimize: bool = False,
    budget: float = DEFAULT_BUDGET,
) -> ExpectedRegret:
    """The expected regret of playing some policies in turn, from the model's start.

    The sequence is fixed beforehand: it does not react to what happens.

    Args:
        mdp: The model.
        policies: The policies, each as action numbers or as a table of probabilities.
        lengths: How many steps each is played: one number for all, or one for each.
        minimize: Whether the rewards are costs. The regret is then the excess cost.
        budget: About how many seconds it may take. Past that, it raises `BudgetError`.
    """
    check_steps(mdp, "the expected regret")
    limit = Budget("the expected regret", budget)
    schedule = _schedule(policies, lengths)
    horizon = sum(length for _, length in schedule)
    best = bias_optimal(mdp, minimize=minimize)
    visits, law = _expected_visits(mdp, schedule, limit)
    optimal_visits, optimal_law = _expected_visits(mdp, [(best.policy, horizon)], limit)
    sign = -1 if minimize else 1
    value, optimal_value = float(visits @ mdp.reward), float(optimal_visits @ mdp.reward)
    gain_lost = float(visits @ best.gain_losses(mdp.start)[mdp.pair_state])
    pseudo_regret = float(visits @ best.pair_losses(mdp.start))
    remainder = sign * float((law - optimal_law) @ best.bias)
    # Of the two equal differences, the one with the smaller terms loses less to rounding.
    if (visits + optimal_visits) @ np.abs(mdp.reward) <= (law + optimal_law) @ np.abs(best.bias):
        regret = sign * (optimal_value - value)
    else:
        regret = pseudo_regret + remainder
    parts = regret, pseudo_regret, gain_lost, remainder
    return ExpectedRegret(horizon, *parts, value, optimal_value, visits, mdp)


def _schedule(policies: Iterable[Any], lengths: Any) -> list[tuple[ArrayLike, int]]:
    """Check the arguments, and pair each policy with the number of steps that it is played."""
    played = list(policies) if np.iterable(policies) else [policies]
    if played and np.isscalar(played[0]):
        raise ModelError("policies should be a sequence of policies; for one, write [policy]")
    if not np.iterable(lengths) or isinstance(lengths, str):
        counts = [options.check("lengths", lengths, options.Whole)] * len(played)
    else:
        counts = [options.check("a length", length, options.Whole) for length in lengths]
    if len(counts) != len(played):
        raise ModelError(f"there are {len(played)} policies, but {len(counts)} lengths")
    return list(zip(played, counts, strict=True))


def _expected_visits(
    mdp: MDP, schedule: list[tuple[ArrayLike, int]], budget: Budget
) -> tuple[Floats, Floats]:
    """The expected visits of each pair, and the distribution of the state after the last step."""
    arriving, n_states = mdp.transitions.T, mdp.n_states
    step_cost = sweep_cost(len(mdp.data) + 3 * mdp.n_pairs)
    visits, law = np.zeros(mdp.n_pairs), mdp.start
    for policy, length in schedule:
        weights = pair_weights(mdp, policy)
        doubling_cost = 1e-3 + 4 * length.bit_length() * product_cost(n_states, n_states)
        budget.expect(min(doubling_cost, length * step_cost))
        if doubling_cost < length * step_cost:
            budget.hold((length.bit_length() + 3) * 8 * n_states**2)
            budget.spend(doubling_cost)
            shares = law @ average_kernel(mdp, policy, horizon=length, budget=math.inf)
            visits += float(length) * shares[mdp.pair_state] * weights
            law = law @ step_kernel(mdp, policy, steps=length, budget=math.inf)
            continue
        budget.spend(length * step_cost)
        for _ in range(length):
            flow = law[mdp.pair_state] * weights
            visits += flow
            law = arriving @ flow
            law /= law.sum()
    return visits, law
