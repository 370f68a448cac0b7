"""The choice of a method for one model whose rewards have a single scale.

Relative value iteration goes first, since it needs no analysis of the graph. If it is slow, the
model is solved as a communicating MDP if its graph is strongly connected, and else as a multichain
MDP. If float64 cannot prove the result, all this is repeated with more digits.
"""

from contextlib import suppress

import numpy as np

from cesaro._numerics.bellman_residuals import advantages
from cesaro._numerics.double_double import DoubleDouble
from cesaro._numerics.precision import DOUBLE, Precision, PrecisionLost, with_enough_digits
from cesaro._numerics.scaling import rescale
from cesaro._numerics.sparse_rows import SparseRows, argmax_per_row
from cesaro._numerics.strong_components import SCCs, state_sccs
from cesaro._util.arrays import Floats, Ints
from cesaro.planning._solver.communicating import solve_communicating
from cesaro.planning._solver.multichain import Multichain
from cesaro.planning._solver.relative_value_iteration import relative_value_iteration
from cesaro.planning._solver.types import SMALL, ScaledSolution, Tolerance

FULL_ACCURACY = 1e-13
"""The smallest error worth aiming for in float64, for rewards of order one."""


def default_goal(rows: SparseRows, tol: float) -> float:
    """The accuracy to aim for: `tol`, or `FULL_ACCURACY` if the model is small."""
    small = rows.n_states <= SMALL or (tol <= 1e-9 and len(rows.data) <= 50_000)
    return min(tol, FULL_ACCURACY) if small else tol


def solve_at_one_scale(
    rows: SparseRows, reward: Floats, tol: float, goal: float, guess: Floats | None = None,
    insist: bool = False,
) -> ScaledSolution:  # fmt: skip
    """Solve to within `tol` times the spread of all the rewards, from the bias `guess` if given.

    If `goal` is below `tol`, the iteration goes on to that accuracy, as far as rounding allows.
    With `insist`, it also uses double-double arithmetic to get there.
    """
    reward, scale = rescale(reward)
    limit, n = tol * scale.spread, rows.n_states
    if not limit:
        bias, pairs = DoubleDouble(*np.zeros((2, n))), rows.state_ptr[:-1].copy()
        return ScaledSolution(reward[:n], bias, pairs, 0.0, DOUBLE, scale)
    limit -= min(limit / 2, 5e-16)
    goal = min(limit, goal) if goal < tol else limit
    guess = None if guess is None else guess / scale.unit
    blocks: SCCs | None = None

    def several_closed_classes() -> bool:
        nonlocal blocks
        blocks = blocks or state_sccs(*rows[:3], postorder=True)
        return bool(blocks.closed.sum() > 1)

    def attempt(precision: Precision, limit: float = limit) -> ScaledSolution:
        model, converted = rows.at(precision), precision.array(reward)
        tolerance = Tolerance(precision.number(goal), precision.number(limit))
        problem = model, converted, np.array([0, n]), tolerance, precision
        found = relative_value_iteration(*problem, guess, hopeless=several_closed_classes)
        if not found:
            components = blocks or state_sccs(*rows[:3], postorder=True)
            if len(components.closed) > 1:
                multichain = Multichain(model, converted, components, tolerance, precision)
                return multichain.solve()._replace(scale=scale)
            start = None if precision.digits or guess is None else _greedy(rows, reward, guess)
            found = solve_communicating(*problem, start)
        gain, error = found.gain.repeat(n), found.upper[0] - found.lower[0]
        return ScaledSolution(gain, found.bias, found.choice, error, precision, scale)

    if insist:
        with suppress(PrecisionLost), DOUBLE.context():
            return attempt(DOUBLE, min(limit, 10 * goal))
    return with_enough_digits(attempt, len(rows.data))


def _greedy(rows: SparseRows, reward: Floats, bias: Floats) -> Ints:
    """The pair of each state that maximizes ``reward + P bias``."""
    zero = np.zeros(len(bias))
    values = advantages(rows, reward, zero, DoubleDouble(bias, zero), DOUBLE)[0]
    return argmax_per_row(values, rows.state_ptr)
