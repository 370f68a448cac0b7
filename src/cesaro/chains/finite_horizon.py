"""A policy's kernels and values over a finite horizon, or under a discount."""

from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from cesaro._numerics.linear_solver import Equations
from cesaro._numerics.matrix_powers import Powers, product
from cesaro._numerics.precision import DOUBLE
from cesaro._util import options
from cesaro._util.arrays import Floats, frozen
from cesaro._util.budget import DEFAULT_BUDGET, Budget, product_cost, sweep_cost
from cesaro.chains.chain import Chain, induced_chain
from cesaro.chains.evaluation import check_table
from cesaro.model import MDP

Discount = Annotated[float, Field(ge=0, lt=1)]


def _dense(chain: Chain, what: str) -> Floats:
    check_table(what, chain.n_states, chain.n_states)
    return chain.transitions.toarray()  # type: ignore[no-any-return]


def step_kernel(
    mdp: MDP, policy: ArrayLike | None = None, *, steps: int, budget: float = DEFAULT_BUDGET
) -> Floats:
    """The matrix ``P^steps``: the law of the state after `steps` transitions, from each state.

    `budget` limits the work, in rough seconds.
    """
    steps = options.check("steps", steps, options.Whole)
    kernel = _dense(induced_chain(mdp, policy), "the kernel")
    return Powers(kernel, Budget("the kernel", budget))[steps] if steps else np.eye(len(kernel))


def _mean_power(kernel: Floats, horizon: int, budget: Budget) -> Floats:
    """The mean of the first `horizon` powers, built up along the horizon's binary digits."""
    budget.expect(2 * (horizon.bit_length() - 1) * product_cost(len(kernel), len(kernel)))
    mean: Floats = np.eye(len(kernel))
    power, length = kernel, 1
    for digit in f"{horizon:b}"[1:]:
        mean = (mean + product(mean, power, budget)) / 2
        power, length = product(power, power, budget), 2 * length
        if digit == "1":
            mean = mean * (length / (length + 1)) + power * (1 / (length + 1))
            power, length = product(power, kernel, budget), length + 1
    return mean


def average_kernel(
    mdp: MDP, policy: ArrayLike | None = None, *, horizon: int, budget: float = DEFAULT_BUDGET
) -> Floats:
    """``(I + P + ... + P^(T-1)) / T``: the share of the first T steps spent in each state."""
    horizon = options.check("horizon", horizon, options.Count)
    kernel = _dense(induced_chain(mdp, policy), "the average kernel")
    return _mean_power(kernel, horizon, Budget("the average kernel", budget))


def cumulated_value(
    mdp: MDP, policy: ArrayLike | None = None, *, horizon: int, budget: float = DEFAULT_BUDGET
) -> Floats:
    """The expected sum of the first `horizon` rewards, from each state."""
    horizon = options.check("horizon", horizon, options.Whole)
    chain, allowance = induced_chain(mdp, policy), Budget("the cumulated value", budget)
    n, stepping = chain.n_states, horizon * sweep_cost(len(chain.data))
    if horizon and 3 * horizon.bit_length() * product_cost(n, n) < stepping and n <= 5000:
        mean = _mean_power(_dense(chain, "the kernel"), horizon, allowance)
        return float(horizon) * (mean @ chain.reward)
    allowance.spend(stepping)
    kernel, value = chain.transitions, np.zeros(n)
    for _ in range(horizon):
        value = chain.reward + kernel @ value
    return value


def average_value(
    mdp: MDP, policy: ArrayLike | None = None, *, horizon: int, budget: float = DEFAULT_BUDGET
) -> Floats:
    """The expected mean of the first `horizon` rewards, which tends to the gain."""
    horizon = options.check("horizon", horizon, options.Count)
    return cumulated_value(mdp, policy, horizon=horizon, budget=budget) / float(horizon)


def _discounted(chain: Chain, discount: float) -> Equations:
    moves = chain.rows.moves(np.arange(chain.n_states))
    return Equations(moves._replace(data=frozen(discount * moves.data)), 1 - discount, DOUBLE)


def discounted_value(
    mdp: MDP, policy: ArrayLike | None = None, *, discount: float, scaled: bool = False
) -> Floats:
    """The expected sum of ``discount^(t-1) r_t``, times ``1 - discount`` if `scaled`.

    The scaled value tends to the gain as the discount tends to 1.
    """
    discount = options.check("discount", discount, Discount)
    chain = induced_chain(mdp, policy)
    return _discounted(chain, discount).solve(chain.reward * (1 - discount if scaled else 1))


def discounted_kernel(mdp: MDP, policy: ArrayLike | None = None, *, discount: float) -> Floats:
    """``(1 - discount) (I - discount P)^-1``: the discounted share of time in each state."""
    discount = options.check("discount", discount, Discount)
    chain = induced_chain(mdp, policy)
    check_table("the discounted kernel", chain.n_states, chain.n_states)
    equations, kernel = _discounted(chain, discount), float(1 - discount) * np.eye(chain.n_states)
    for state in range(chain.n_states):
        kernel[:, state] = np.maximum(equations.solve(kernel[:, state].copy()), 0)
    return kernel
