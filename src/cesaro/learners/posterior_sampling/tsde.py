"""Thompson sampling with dynamic episodes (Ouyang, Gagrani, Nayyar and Jain, NeurIPS 2017)."""

from dataclasses import dataclass

import numpy as np

from cesaro.learners.base import Plan
from cesaro.learners.posterior_sampling.psrl import PSRL
from cesaro.learners.problem import Problem
from cesaro.learners.statistics import Statistics


@dataclass
class TSDE(PSRL):
    """`PSRL` whose episodes also end when they are one step longer than the one before."""

    name = "tsde"
    revision = 1
    assumes = "weakly communicating"
    statistics_only = False

    def start(self, problem: Problem, rng: np.random.Generator) -> None:
        super().start(problem, rng)
        self._began = -1

    def plan(self, statistics: Statistics, rng: np.random.Generator) -> Plan:
        previous_length, self._began = statistics.time - self._began, statistics.time
        return super().plan(statistics, rng)._replace(max_length=previous_length + 1)
