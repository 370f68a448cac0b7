"""Certainty equivalence (Mania, Tu and Recht, 2019; Simchowitz and Foster, 2020)."""

from dataclasses import dataclass

import numpy as np

from cesaro._util.arrays import Floats
from cesaro.lq.estimation import Ellipsoid
from cesaro.lq.learners.base import Problem
from cesaro.lq.learners.stabilizing import StabilizingLearner
from cesaro.lq.riccati import regulator


@dataclass
class CertaintyEquivalence(StabilizingLearner):
    """Plays the estimate's optimal controller, plus noise whose variance falls as 1/sqrt(t).

    After Mania, Tu and Recht (2019), and Simchowitz and Foster (2020).

    Attributes:
        exploration: The noise costs about this many times J / sqrt(t) a step, for an optimal
            cost J.
        bound: An upper bound on the Frobenius norm of [A B], which sets the regularization.
    """

    name = "lq-ce"
    revision = 1
    always_explores = True

    def propose(
        self, problem: Problem, estimate: Ellipsoid, rng: np.random.Generator
    ) -> Floats | None:
        found = regulator(estimate.center, problem.weights)
        return found.controller if found else None
