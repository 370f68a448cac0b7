"""The optimal gain, bias and policy of any finite MDP."""

from numbers import Real
from typing import NamedTuple

import numpy as np

from cesaro._numerics.bellman_residuals import advantages
from cesaro._numerics.double_double import DoubleDouble
from cesaro._numerics.precision import DOUBLE, Precision, with_enough_digits
from cesaro._numerics.scaling import Scale, rescale
from cesaro._numerics.sparse_rows import SparseRows, argmax_per_row, sparse_rows
from cesaro._numerics.strong_components import state_sccs
from cesaro._util.arrays import Floats, Ints, sizes_to_indptr
from cesaro.chains.chain import rows_of
from cesaro.errors import ConvergenceError, ModelError
from cesaro.model import MDP
from cesaro.planning._solver.communicating import solve_communicating
from cesaro.planning._solver.multichain import Multichain
from cesaro.planning._solver.relative_value_iteration import relative_value_iteration
from cesaro.planning._solver.types import SMALL, ScaledSolution, Tolerance
from cesaro.planning.solution import Solution, in_reward_units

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
        tol: The error allowed in the gain, as a share of the spread of the rewards.
        minimize: Treat the rewards as costs.

    Raises:
        ConvergenceError: If the accuracy cannot be proved.
    """
    rows = rows_of(mdp)
    reward, scale = rescale(-mdp.reward if minimize else mdp.reward)
    return Solution.of(mdp, optimize(rows, reward, scale, tol), scale, minimize)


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
    scaled, scale = rescale(np.asarray(reward, np.float64))
    guess = None if bias is None or not np.isfinite(bias).all() else bias / scale.unit
    answer = optimize(sparse_rows(state_ptr, indptr, indices, data), scaled, scale, tol, guess)
    gain, error = in_reward_units(answer, scale)
    return Optimum(gain, scale.unit * answer.bias.high.astype(np.float64), answer.pairs, error)


def optimize(
    rows: SparseRows,
    reward: Floats,
    scale: Scale,
    tol: float,
    guess: Floats | None = None,
    polish: bool = False,
) -> ScaledSolution:
    """Solve for rewards of order one, in the first arithmetic that proves the result."""
    limit, n = checked_tolerance(tol) * scale.spread, rows.n_states
    if not limit:
        zero = np.zeros(n)
        return ScaledSolution(
            reward[:n], DoubleDouble(zero, zero), rows.state_ptr[:-1].copy(), 0.0, DOUBLE
        )
    # A small model gets every digit, as that costs it little.
    polish = polish or n <= SMALL or (tol <= 1e-9 and len(rows.data) <= 50_000)
    limit -= min(limit / 2, 5e-16)
    goal, whole = min(limit, 1e-13) if polish else limit, np.array([0, n])

    def attempt(precision: Precision) -> ScaledSolution:
        model, converted = rows.at(precision), precision.array(reward)
        tolerance = Tolerance(precision.number(goal), precision.number(limit))
        problem = model, converted, whole, tolerance, precision
        found = relative_value_iteration(*problem, guess)
        if not found:
            blocks = state_sccs(*rows[:3])
            if len(blocks.closed) > 1:
                return Multichain(model, converted, blocks, tolerance, precision).solve()
            found = solve_communicating(
                *problem, None if precision.digits else _greedy(rows, reward, guess)
            )
        error = found.upper[0] - found.lower[0]
        return ScaledSolution(found.gain.repeat(n), found.bias, found.choice, error, precision)

    return with_enough_digits(attempt, len(rows.data))


def _greedy(rows: SparseRows, reward: Floats, bias: Floats | None) -> Ints | None:
    if bias is None:
        return None
    zero = np.zeros(len(bias))
    values = advantages(rows, reward, zero, DoubleDouble(bias, zero), DOUBLE)[0]
    return argmax_per_row(values, rows.state_ptr)


def checked_tolerance(tol: object) -> float:
    """A tolerance that float64 can meet."""
    if isinstance(tol, bool) or not isinstance(tol, Real) or not 0 < float(tol) < np.inf:
        raise ModelError(f"tol is {tol!r}, but should be a positive number")
    if float(tol) < _FINEST:
        raise ConvergenceError(f"tol is {tol}, but a float64 gain allows no less than {_FINEST}")
    return min(float(tol), 1.0)
