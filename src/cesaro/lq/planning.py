"""The optimal cost of a known system, and the cost of any linear controller."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cesaro._util.arrays import Floats
from cesaro.errors import ConvergenceError, ModelError
from cesaro.lq.riccati import greedy, is_stable, lifted, regulator, solve_lyapunov, spectral_radius
from cesaro.lq.system import System, is_definite, is_semidefinite, matrix

_TOLERANCE = 1e-8
_REFINEMENTS = 20


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The average cost and the bias of the controller u = Kx.

    Attributes:
        cost: The long-run average cost, tr(PW). Infinite unless the closed loop is stable.
        controller: K.
        spectral_radius: The spectral radius of A + BK.
        bias: The matrix P: starting from x costs x'Px more than starting from 0.
        covariance: The long-run covariance of the state. Like `bias`, None if unstable.
    """

    cost: float
    controller: Floats
    spectral_radius: float
    bias: Floats | None
    covariance: Floats | None


@dataclass(frozen=True, eq=False)
class Solution(Evaluation):
    """The `Evaluation` of the optimal controller.

    Attributes:
        curvature: R + B'PB, the matrix of `gap`.
    """

    bias: Floats
    covariance: Floats
    curvature: Floats

    def gap(self, state: ArrayLike, action: ArrayLike) -> float:
        """The long-run extra cost of the input u in state x: (u - Kx)' (R + B'PB) (u - Kx)."""
        m, n = self.controller.shape
        best = self.controller @ matrix("the state", state, n, 1)
        error = matrix("the action", action, m, 1) - best
        return float((error.T @ self.curvature @ error).item())


def evaluate(system: System, controller: ArrayLike) -> Evaluation:
    """The average cost and the bias of u = Kx, from a Lyapunov equation."""
    gains = matrix("the controller", controller, checked(system).n_inputs, system.n_states)
    loop, lift = system.closed_loop(gains), lifted(gains)
    if not is_stable(loop):
        return Evaluation(np.inf, gains, spectral_radius(loop), None, None)
    bias = solve_lyapunov(loop.T, lift.T @ system.weights @ lift)
    cost = float(np.vdot(bias, system.W))
    return Evaluation(cost, gains, spectral_radius(loop), bias, solve_lyapunov(loop, system.W))


def solve(system: System) -> Solution:
    """The optimal average cost, controller and bias, from the Riccati equation.

    The optimum is over the controllers that stabilize the system. SciPy's solution is refined by
    policy iteration until the bias changes by less than a relative 1e-8. If that does not happen,
    a `ConvergenceError` is raised.
    """
    found = regulator(checked(system).dynamics, system.weights)
    for _ in range(_REFINEMENTS):
        if found is None:
            break
        value, previous = evaluate(system, found.controller), found.bias
        if value.bias is None:
            break
        found = greedy(system.dynamics, system.weights, value.bias)
        if found is None:
            break
        scale = np.abs(value.bias).max() or np.inf
        if np.abs(value.bias - previous).max() <= _TOLERANCE * scale:
            return Solution(**vars(value), curvature=found.curvature)
    if not (is_definite(system.R) and is_semidefinite(system.weights)):
        raise ModelError(
            f"{system.name} has no single best stabilizing controller: some input is free and has "
            "no effect on the cost, or the cross term lets the cost fall without bound"
        )
    raise ConvergenceError(
        f"the Riccati equation of {system.name} is too ill-conditioned to solve: the system is "
        "close to one that cannot be stabilized, or its units are far apart"
    )


def checked(system: System) -> System:
    """Return `system`, or raise a `ModelError` if it is not a `System`."""
    if not isinstance(system, System):
        raise ModelError(f"the model is {system!r:.60}, not a cesaro.lq.System")
    return system
