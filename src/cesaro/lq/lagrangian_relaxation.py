"""Optimism made tractable: the Lagrangian relaxation of Abeille and Lazaric (2020).

The model's error becomes a second input y: x' = Ax + Bu + Ly + w, with A and B estimated and
LL' = W. Any system in the ellipsoid is matched by some y with |y|^2 <= beta^2 z'V^-1 z. Asking
this only on average, with a multiplier mu, leaves a Riccati equation. For each mu its optimal
cost is below that of every system in the ellipsoid, and it is concave in mu.
"""

from typing import NamedTuple

import numpy as np

from cesaro._util.arrays import Floats
from cesaro.lq.estimation import Ellipsoid
from cesaro.lq.riccati import lifted, regulator, solve_lyapunov

_ATTEMPTS = 12
_TOLERANCE = 0.1
_LONGEST_STEP = 2.0


class OptimisticSolution(NamedTuple):
    """An optimistic controller, and the cost that it hopes for."""

    controller: Floats
    cost: float


def optimistic_regulator(
    estimate: Ellipsoid, weights: Floats, scale: float = 1.0
) -> OptimisticSolution | None:
    """The controller at the best multiplier, for the ellipsoid with its radius times `scale`.

    None if no multiplier that was tried has a solution.
    """
    n, d = estimate.center.shape
    nominal = regulator(estimate.center, weights)
    if nominal is None:
        return None
    doubt = (scale * estimate.radius) ** 2 * estimate.whitener.T @ estimate.whitener
    dynamics = np.hstack([estimate.center, estimate.noise_root])
    extended = np.zeros((d + n, d + n))

    def mean_square(form: Floats, covariance: Floats) -> float:
        return max(float(np.vdot(form, covariance)), 1e-300)

    # For large mu, y is about -L'P(A + BK)x / mu. That gives a first guess.
    lift = lifted(nominal.controller)
    loop = estimate.center @ lift
    covariance, push = (
        solve_lyapunov(loop, estimate.noise),
        estimate.noise_root.T @ nominal.bias @ loop,
    )
    allowed = mean_square(lift.T @ doubt @ lift, covariance)
    log_mu = np.log(mean_square(push.T @ push, covariance) / allowed) / 2

    best, low, high = None, -np.inf, np.inf
    for _ in range(_ATTEMPTS):
        extended[:d, :d] = weights - np.exp(log_mu) * doubt
        extended[d:, d:] = np.exp(log_mu) * np.eye(n)
        step = -np.inf  # Where there is no solution, mu is too large.
        if found := regulator(dynamics, extended):
            hope = OptimisticSolution(
                found.controller[: d - n], float(np.vdot(found.bias, estimate.noise))
            )
            best = hope if best is None or hope.cost > best.cost else best
            lift, push = lifted(hope.controller), found.controller[d - n :]
            covariance = solve_lyapunov(dynamics @ lifted(found.controller), estimate.noise)
            allowed = mean_square(lift.T @ doubt @ lift, covariance)
            step = np.log(mean_square(push.T @ push, covariance) / allowed) / 2
        low, high = (log_mu, high) if step > 0 else (low, log_mu)
        if min(abs(step), high - low) < _TOLERANCE:
            break
        log_mu += np.clip(step, -_LONGEST_STEP, _LONGEST_STEP)
        if not low < log_mu < high:
            log_mu = (low + high) / 2
    return best
