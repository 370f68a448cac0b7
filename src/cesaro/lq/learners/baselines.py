"""Two controllers that never learn: the initial one and the optimal one."""

from dataclasses import dataclass

import numpy as np

from cesaro.lq.estimation import Moments
from cesaro.lq.learners.base import ControlLearner, Plan, Problem


@dataclass
class Initial(ControlLearner):
    """Keeps the initial controller, and never learns."""

    name = "lq-initial"
    revision = 1

    def plan(self, problem: Problem, moments: Moments, rng: np.random.Generator) -> Plan:
        return Plan(problem.controller)


@dataclass
class Oracle(Initial):
    """Plays the optimal controller, which a simulation hands it as the initial one."""

    name = "oracle"
    revision = 1

    @property
    def needs_model(self) -> bool:
        return True
