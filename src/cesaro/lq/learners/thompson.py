"""Thompson sampling for linear-quadratic control (Ouyang, Gagrani and Jain, 2017)."""

from dataclasses import dataclass

import numpy as np

from cesaro._util import options
from cesaro._util.arrays import Floats
from cesaro.lq.estimation import Ellipsoid
from cesaro.lq.learners.base import Problem
from cesaro.lq.learners.stabilizing import StabilizingLearner
from cesaro.lq.riccati import regulator

_SAMPLING_ATTEMPTS = 5


@dataclass
class Thompson(StabilizingLearner):
    """Plays the optimal controller of a system drawn from the Gaussian posterior.

    After Ouyang, Gagrani and Jain (2017). Draws that cannot be stabilized are rejected.

    Attributes:
        spread: Multiplies the posterior's deviations.
        exploration, bound: As for `CertaintyEquivalence`, but noise is added only while the
            proposed controller is not trusted.
    """

    name = "lq-thompson"
    revision = 1

    spread: options.Positive = 1.0

    def propose(
        self, problem: Problem, estimate: Ellipsoid, rng: np.random.Generator
    ) -> Floats | None:
        for dynamics in estimate.sample(rng, _SAMPLING_ATTEMPTS, self.spread):
            if found := regulator(dynamics, problem.weights):
                return found.controller
        return None
