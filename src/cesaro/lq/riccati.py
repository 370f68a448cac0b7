"""The discrete Riccati and Lyapunov equations, through SciPy's solvers.

    Riccati:  P = Q + A'PA - (A'PB + N) (R + B'PB)^-1 (B'PA + N')
    Lyapunov: X = step X step' + term

`dynamics` is the matrix [A B], and `weights` gives a step's cost z' weights z, for z = (x, u).
"""

import warnings
from typing import NamedTuple

import numpy as np

from cesaro._util.arrays import Floats

_MARGIN = 1e-12  # Rounding moves an eigenvalue of modulus 1 to either side of the circle.


class Regulator(NamedTuple):
    """The stabilizing solution P of a Riccati equation, its controller K, and R + B'PB."""

    bias: Floats
    controller: Floats
    curvature: Floats


def spectral_radius(matrices: Floats) -> float:
    """The largest modulus of an eigenvalue of a matrix, or of a stack of them."""
    if not np.isfinite(matrices).all():
        return np.inf
    return float(np.abs(np.linalg.eigvals(matrices)).max())


def is_stable(matrices: Floats) -> bool:
    """Whether x -> Mx shrinks every state in the end, for a matrix M or each of a stack."""
    return spectral_radius(matrices) < 1 - _MARGIN


def lifted(controller: Floats) -> Floats:
    """The matrix [I; K], which takes x to z = (x, Kx)."""
    return np.vstack([np.eye(controller.shape[1]), controller])


def solve_lyapunov(step: Floats, term: Floats) -> Floats:
    """The sum X of step^t term step'^t over t >= 0, which solves X = step X step' + term."""
    from scipy.linalg import LinAlgWarning, matrix_balance, solve_discrete_lyapunov

    balanced, (scale, _) = matrix_balance(step, permute=False, separate=True)
    units = np.outer(scale, scale)
    with warnings.catch_warnings(action="ignore", category=LinAlgWarning):
        total: Floats = solve_discrete_lyapunov(balanced, term / units) * units
    return (total + total.T) / 2


def greedy(dynamics: Floats, weights: Floats, bias: Floats) -> Regulator | None:
    """The controller that minimizes a step's cost plus the next state's bias, if just one does."""
    n = len(dynamics)
    value = weights + dynamics.T @ bias @ dynamics
    try:
        np.linalg.cholesky(value[n:, n:])  # Otherwise it is a saddle point, not a minimum.
        controller = -np.linalg.solve(value[n:, n:], value[n:, :n])
    except np.linalg.LinAlgError:
        return None
    return Regulator(bias, np.asarray(controller, np.float64), value[n:, n:])


def regulator(dynamics: Floats, weights: Floats) -> Regulator | None:
    """The best stabilizing controller, or None if there is none. `weights` may be indefinite."""
    from scipy.linalg import solve_discrete_are

    n = len(dynamics)
    weights = (weights + weights.T) / 2
    blocks = dynamics[:, :n], dynamics[:, n:], weights[:n, :n], weights[n:, n:]
    try:
        with warnings.catch_warnings(action="ignore"):
            found = greedy(dynamics, weights, solve_discrete_are(*blocks, s=weights[:n, n:]))
    except (np.linalg.LinAlgError, ValueError):
        return None
    return found if found and is_stable(dynamics @ lifted(found.controller)) else None
