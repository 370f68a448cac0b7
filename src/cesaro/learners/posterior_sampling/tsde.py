"""TSDE, Thompson sampling with dynamic episodes (Ouyang, Gagrani, Nayyar and Jain, NeurIPS 2017).

It is PSRL with another stopping rule. An episode that began at time t_k goes on while

    t <= t_k + (the length of the previous episode),   and
    N_t(s, a) <= 2 N_{t_k}(s, a) for all pairs.

So it ends just *after* the step that more than doubles a count, such as a pair's first visit. A
`Plan`'s budget ends it just before that step, which is then played as a plan of its own, with the
same policy.
"""

from dataclasses import dataclass

import numpy as np

from cesaro._util.arrays import Floats
from cesaro.learners.base import Plan
from cesaro.learners.episodes import EpisodeRule
from cesaro.learners.posterior_sampling.psrl import PSRL
from cesaro.learners.problem import Problem
from cesaro.learners.statistics import Statistics


@dataclass
class TSDE(PSRL):
    """`PSRL` whose episodes last at most one step more than the previous episode."""

    name = "tsde"
    revision = 6
    assumes = "weakly communicating"
    statistics_only = False

    episodes: EpisodeRule = "doubling"

    def start(self, problem: Problem, rng: np.random.Generator) -> None:
        super().start(problem, rng)
        self._began, self._length = -1, 0
        self._doubled: Floats
        self._last_step: Plan

    def plan(self, statistics: Statistics, rng: np.random.Generator) -> Plan:
        elapsed = statistics.time - self._began
        if elapsed < self._length and not (statistics.visits > self._doubled).any():
            return self._last_step
        plan, self._began = super().plan(statistics, rng), statistics.time
        if self.episodes != "doubling":
            return plan._replace(max_length=elapsed + 1)
        self._length, self._doubled = elapsed + 1, 2 * statistics.visits
        self._last_step = Plan(plan.policy, None, 1, plan.gain)
        # A plan is followed for one step whatever its budget, and that step may be a first visit.
        policy, state, visits = np.asarray(plan.policy), statistics.state, statistics.visits
        first, stop = self.problem.state_ptr[state : state + 2].tolist()
        if policy.dtype.kind == "i":
            first_visit = not visits[first + policy[state]]
        else:
            first_visit = any(policy[pair] and not visits[pair] for pair in range(first, stop))
        return (
            self._last_step if first_visit else Plan(policy, visits.copy(), self._length, plan.gain)
        )
