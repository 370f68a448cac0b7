"""A policy's discounted values (Puterman, 1994, section 6.1).

The value is the solution of ``value = reward + discount * P @ value``.
"""

from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from cesaro._numerics.linear_solver import Equations
from cesaro._numerics.precision import DOUBLE
from cesaro._util import options
from cesaro._util.arrays import Floats, frozen
from cesaro.chains.chain import Chain, induced_chain
from cesaro.chains.evaluation import check_table
from cesaro.model import MDP, check_steps

Discount = Annotated[float, Field(ge=0, lt=1)]


def _discounted_equations(chain: Chain, discount: float) -> Equations:
    """The equations of the chain that stops at each step with probability ``1 - discount``."""
    moves = chain.rows.moves(np.arange(chain.n_states))
    return Equations(moves._replace(data=frozen(discount * moves.data)), 1 - discount, DOUBLE)


def discounted_value(
    mdp: MDP, policy: ArrayLike | None = None, *, discount: float, scaled: bool = False
) -> Floats:
    """The expected sum of ``discount^(t-1) r_t``, times ``1 - discount`` if `scaled`.

    The scaled value tends to the gain as the discount tends to 1.
    """
    discount = options.check("discount", discount, Discount)
    chain = induced_chain(check_steps(mdp, "a discount"), policy)
    reward = chain.reward * (1 - discount if scaled else 1)
    return _discounted_equations(chain, discount).solve(reward)


def discounted_kernel(mdp: MDP, policy: ArrayLike | None = None, *, discount: float) -> Floats:
    """``(1 - discount) (I - discount P)^-1``: the discounted share of time in each state."""
    discount = options.check("discount", discount, Discount)
    chain = induced_chain(check_steps(mdp, "a discount"), policy)
    check_table("the discounted transition matrix", chain.n_states, chain.n_states)
    equations = _discounted_equations(chain, discount)
    matrix = float(1 - discount) * np.eye(chain.n_states)
    for state in range(chain.n_states):
        matrix[:, state] = np.maximum(equations.solve(matrix[:, state].copy()), 0)
    return matrix
