"""The optimal discounted value, by reduction to an average-reward problem.

Let every step restart in a fixed state z with probability ``1 - discount``. That model's gain g and
bias h give ``(1 - discount) value = g + (1 - discount) (h - h(z))``. So `solve` does the work, and
a discount near 1 costs no more than any other.
"""

from typing import NamedTuple

import numpy as np

from cesaro._numerics.scaling import least_magnitude
from cesaro._numerics.sparse_rows import SparseRows, sparse_rows
from cesaro._util import options
from cesaro._util.arrays import Floats, Ints, row_indices
from cesaro.chains.chain import select_rows
from cesaro.chains.discounted import Discount
from cesaro.model import MDP, check_steps
from cesaro.planning._solver.penalties import OUTLIER, gaps_of, optimize
from cesaro.planning.solve import checked_tolerance

_MOST_RESTARTS = 40
"""Each new restart state gains at least 8 digits, so this covers the range of float64."""


class DiscountedOptimum(NamedTuple):
    """The best discounted value of each state, a policy that earns it, and a bound on the error."""

    value: Floats
    policy: Ints
    error: float


def discounted(
    mdp: MDP, discount: float, tol: float = 1e-9, *, scaled: bool = False, minimize: bool = False
) -> DiscountedOptimum:
    """The best expected sum of ``discount^(t-1) r_t``, times ``1 - discount`` if `scaled`.

    `tol` is the error allowed in the scaled value, as a share of the spread of the rewards, in
    which penalties that dwarf the values do not count.
    """
    check_steps(mdp, "a discount")
    discount, tol = options.check("discount", discount, Discount), checked_tolerance(tol)
    sign, restart = -1 if minimize else 1, 0
    reward, smallest = sign * mdp.reward, least_magnitude(mdp.reward)
    for _ in range(_MOST_RESTARTS):
        rows = _with_restarts(mdp, discount, restart)
        answer = optimize(rows, reward, tol)
        gain = answer.in_reward_units()[0][restart]
        with answer.precision.context():
            relative = answer.bias.plus(-answer.bias.high[restart]).plus(-answer.bias.low[restart])
        bias = answer.scale.unit * relative.high.astype(np.float64)
        value = gain + (1 - discount) * bias
        # Restarting in a state of huge value would make the small values cancel.
        if abs(gain) <= OUTLIER * max(np.abs(value).min(), smallest):
            break
        restart = int(np.abs(value).argmin())
    # The scaled value is within the largest Bellman residual of the optimum, by contraction.
    gaps = gaps_of(rows, reward, answer)
    residual = max(-gaps.min(), np.abs(gaps[answer.pairs]).max())
    # Rounding ``discount * p`` changes a residual by that share of the steps that the bias takes.
    chosen = select_rows(rows, answer.pairs)
    steps = chosen.data * np.abs(bias[chosen.indices] - bias[row_indices(chosen.indptr)])
    variation = np.add.reduceat(steps, chosen.indptr[:-1]).max()
    error = residual + 2.0**-50 * (np.abs(value).max() + variation)
    policy, unit = mdp.actions[answer.pairs].astype(np.int64), 1 if scaled else 1 - discount
    return DiscountedOptimum(sign * value / unit + 0.0, policy, float(error / unit))


def _with_restarts(mdp: MDP, discount: float, restart: int) -> SparseRows:
    """The model in which each step goes to `restart` with probability ``1 - discount``."""
    ends = mdp.indptr[1:]
    indices = np.insert(mdp.indices, ends, restart)
    data = np.insert(discount * mdp.data, ends, 1 - discount)
    return sparse_rows(mdp.state_ptr, mdp.indptr + np.arange(len(mdp.indptr)), indices, data)
