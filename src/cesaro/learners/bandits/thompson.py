"""Thompson sampling (Thompson, Biometrika 1933; Agrawal and Goyal, COLT 2012)."""

import math
from dataclasses import dataclass

import numpy as np

from cesaro.compiling import leaf
from cesaro.learners.bandits.base import BanditLearner, BanditMemory, best_arm, untried_arm
from cesaro.learners.statistics import Statistics


@leaf
def _act(memory: BanditMemory, statistics: Statistics, rng: np.random.Generator) -> int:
    if memory.variance:
        arm = untried_arm(memory.scores, statistics, rng)
        if arm >= 0:
            return arm
    for arm, visits in enumerate(statistics.visits):
        total = statistics.reward_sum[arm]
        if memory.variance:
            deviation = math.sqrt(memory.variance / visits)
            memory.scores[arm] = total / visits + deviation * rng.standard_normal()
        else:
            memory.scores[arm] = rng.beta(1 + total, 1 + visits - total)
    return best_arm(memory.scores, statistics, rng)


@dataclass
class Thompson(BanditLearner):
    """Thompson sampling (1933): the highest draw from ``Beta(1 + successes, 1 + failures)``.

    A reward inside the range counts as part of a success. Gaussian rewards get a flat prior, and
    each arm is then tried once first.
    """

    name = "thompson"
    revision = 1

    act = staticmethod(_act)
