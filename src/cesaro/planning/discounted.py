"""The optimum under a discount."""

from typing import NamedTuple

import numpy as np

from cesaro._util import options
from cesaro._util.arrays import Floats, Ints
from cesaro.chains.discounted import Discount
from cesaro.model import MDP, check_model
from cesaro.planning.solve import solve_rows


class DiscountedOptimum(NamedTuple):
    """The best discounted value of each state, a policy that earns it, and a bound on the error."""

    value: Floats
    policy: Ints
    error: float


def discounted(
    mdp: MDP, discount: float, tol: float = 1e-9, *, scaled: bool = False, minimize: bool = False
) -> DiscountedOptimum:
    """The best expected sum of ``discount^(t-1) r_t``, times ``1 - discount`` if `scaled`.

    `tol` is the error allowed in the scaled value, as a share of the spread of the rewards.

    Let each step return to state 0 with probability ``1 - discount``. That model's gain is the
    scaled value of state 0, and its bias is the value up to a constant. So `solve` does the work,
    and a discount near 1 costs no more than any other.
    """
    check_model(mdp)
    discount = options.check("discount", discount, Discount)
    sign, ends = -1 if minimize else 1, mdp.indptr[1:]
    indices, data = (
        np.insert(mdp.indices, ends, 0),
        np.insert(discount * mdp.data, ends, 1 - discount),
    )
    indptr = mdp.indptr + np.arange(len(mdp.indptr))
    gain, bias, pairs, error = solve_rows(
        mdp.state_ptr, indptr, indices, data, sign * mdp.reward, tol
    )
    value, unit = gain + (1 - discount) * (bias - bias[0]), 1 if scaled else 1 - discount
    error = max(error, tol * float(np.ptp(mdp.reward)))
    policy = mdp.actions[pairs].astype(np.int64)
    return DiscountedOptimum(sign * value / unit + 0.0, policy, error / unit)
