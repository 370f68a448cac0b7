"""The optimal gain, bias and policy of any finite MDP."""

from numbers import Real
from typing import NamedTuple

import numpy as np

from cesaro._numerics.sparse_rows import sparse_rows
from cesaro._util.arrays import Floats, Ints, sizes_to_indptr
from cesaro.chains.chain import rows_of
from cesaro.errors import ConvergenceError, ModelError
from cesaro.model import MDP
from cesaro.planning._solver.penalties import optimize
from cesaro.planning.solution import Solution

_FINEST = 1e-15


class Optimum(NamedTuple):
    """Per state: the gain, a bias, and the pair to play. `error` bounds the gain's error."""

    gain: Floats
    bias: Floats
    pairs: Ints
    error: float


def solve(mdp: MDP, tol: float = 1e-9, *, minimize: bool = False) -> Solution:
    """The optimal gain of each state, with a bias and a policy that earns it.

    Any finite model will do: periodic, multichain, or with probabilities far below rounding.

    Args:
        mdp: The model.
        tol: The error allowed in the gain, as a share of the spread of the rewards. Rewards that
            dwarf the gain, such as a penalty of -1e30, do not count towards that spread.
        minimize: Treat the rewards as costs.

    Raises:
        ConvergenceError: If the accuracy cannot be proved.
    """
    rows = rows_of(mdp)
    reward = -mdp.reward if minimize else mdp.reward
    return Solution.of(mdp, optimize(rows, reward, checked_tolerance(tol)), minimize)


def solve_rows(
    state_ptr: Ints,
    indptr: Ints,
    indices: Ints,
    data: Floats,
    reward: Floats,
    tol: float = 1e-9,
    bias: Floats | None = None,
) -> Optimum:
    """`solve` on raw CSR rows, one per pair, which are not checked.

    A row may hold zeros and repeat a successor. `bias` is a guess to start from, and the bias that
    is returned has an arbitrary constant.
    """
    if not data.all():
        positive = data > 0
        indptr, indices, data = sizes_to_indptr(positive)[indptr], indices[positive], data[positive]
    rows = sparse_rows(state_ptr, indptr, indices, data)
    guess = None if bias is None or not np.isfinite(bias).all() else bias
    answer = optimize(rows, np.asarray(reward, np.float64), checked_tolerance(tol), guess)
    gain, error = answer.in_reward_units()
    bias = answer.scale.unit * answer.bias.high.astype(np.float64)
    return Optimum(gain, bias, answer.pairs, error)


def checked_tolerance(tol: object) -> float:
    """`tol` as a float of at most 1. Refuse a tolerance that float64 cannot meet."""
    if isinstance(tol, bool) or not isinstance(tol, Real) or not 0 < float(tol) < np.inf:
        raise ModelError(f"tol is {tol!r}, but should be a positive number")
    if float(tol) < _FINEST:
        raise ConvergenceError(f"tol is {tol}, but a float64 gain allows no less than {_FINEST}")
    return min(float(tol), 1.0)
