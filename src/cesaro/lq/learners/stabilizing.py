"""What the three learners share: least squares, a test of stability, and exploration noise.

The papers assume a known set of systems that any proposed controller stabilizes. Users know no
such set, so this module puts a test on posterior draws in its place. The test is Cesaro's own.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from cesaro._util import options
from cesaro._util.arrays import Floats
from cesaro.errors import ModelError
from cesaro.lq.estimation import Ellipsoid, Moments, least_squares
from cesaro.lq.learners.base import ControlLearner, Plan, Problem
from cesaro.lq.riccati import is_stable, lifted, regulator
from cesaro.lq.system import is_definite, is_semidefinite

_N_DRAWS = 24
_DRAW_SPREAD = 1.5
_FIRST_EXPLORATION = 1e-4


@dataclass
class StabilizingLearner(ControlLearner):
    """Estimates the system, and plays a proposed controller once it is likely to be stable.

    A controller is trusted if it stabilizes each of 24 draws from a widened posterior.
    Otherwise the last one is kept if it is trusted still, or else the initial one, and noise is
    added. An episode ends when time has grown by half, or when it has gathered as much
    information as all before it. A state that starts to grow does that within a few steps.
    """

    always_explores: ClassVar[bool] = False

    exploration: options.Positive = 0.3
    bound: options.Positive = 1000.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._controller: Floats | None = None

    def check_problem(self, problem: Problem) -> None:
        n = len(problem.noise)
        if not (is_definite(problem.weights[n:, n:]) and is_semidefinite(problem.weights)):
            raise ModelError(
                f"{self.name} scales its exploration by the cost, so it needs a positive definite "
                "R and a cost that is never negative"
            )

    @abstractmethod
    def propose(
        self, problem: Problem, estimate: Ellipsoid, rng: np.random.Generator
    ) -> Floats | None:
        """The paper's controller for this estimate, or None if there is none."""

    def estimate(self, problem: Problem, moments: Moments) -> Ellipsoid:
        """The least-squares estimate of [A B], with its confidence ellipsoid."""
        return least_squares(moments, problem.noise, bound=self.bound)

    def plan(self, problem: Problem, moments: Moments, rng: np.random.Generator) -> Plan:
        n, d = moments.cross.shape
        if moments.time == 0:  # Nothing is known of how strongly inputs act, so start gently.
            noise_cost = np.vdot(problem.weights[:n, :n], problem.noise) or 1.0
            noise = _FIRST_EXPLORATION * noise_cost * np.linalg.inv(problem.weights[n:, n:])
            return Plan(problem.controller, noise, max_length=d + 2)

        estimate = self.estimate(problem, moments)
        draws = estimate.sample(rng, _N_DRAWS, _DRAW_SPREAD)

        def trusted(controller: Floats | None) -> bool:
            return controller is not None and is_stable(draws @ lifted(controller))

        proposal = self.propose(problem, estimate, rng)
        if accepted := trusted(proposal):
            self._controller = proposal
        elif not trusted(self._controller):
            self._controller = None
        # The initial controller may be costly, so the noise does not fade until it is replaced.
        share = 1.0 if self._controller is None else self.exploration / np.sqrt(moments.time)
        explores = self.always_explores or not accepted
        return Plan(
            controller=problem.controller if self._controller is None else self._controller,
            exploration=share * _exploration_covariance(problem, estimate) if explores else None,
            max_length=max(moments.time // 2, d),
            whitener=estimate.whitener / np.sqrt(d),
        )


def _exploration_covariance(problem: Problem, estimate: Ellipsoid) -> Floats:
    """The covariance of an input noise that would about double the optimal cost."""
    n, d = estimate.center.shape
    nominal = regulator(estimate.center, problem.weights)
    bias, B = nominal.bias if nominal else problem.weights[:n, :n], estimate.center[:, n:]
    inverse = np.linalg.inv(problem.weights[n:, n:] + B.T @ bias @ B)
    return np.asarray((np.vdot(bias, problem.noise) or 1) / (d - n) * (inverse + inverse.T) / 2)
