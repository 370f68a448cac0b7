"""UCB1 (Auer, Cesa-Bianchi and Fischer, Machine Learning 2002)."""

import math
from dataclasses import dataclass

import numpy as np

from cesaro._util.options import Positive
from cesaro.compiling import leaf
from cesaro.learners.bandits.base import (
    BanditLearner,
    BanditMemory,
    best_arm,
    log_time,
    untried_arm,
)
from cesaro.learners.statistics import Statistics


@leaf
def _act(memory: BanditMemory, statistics: Statistics, rng: np.random.Generator) -> int:
    arm = untried_arm(memory.scores, statistics, rng)
    if arm >= 0:
        return arm
    level = memory.c * log_time(statistics) * (4 * memory.variance if memory.variance else 1.0)
    for arm, visits in enumerate(statistics.visits):
        memory.scores[arm] = statistics.reward_sum[arm] / visits + math.sqrt(level / visits)
    return best_arm(memory.scores, statistics, rng)


@dataclass
class UCB(BanditLearner):
    """UCB1 (Auer, Cesa-Bianchi and Fischer, 2002): the highest ``mean + sqrt(c ln t / N)``.

    For Gaussian rewards, twice the deviation stands for the width of the reward range.

    Attributes:
        c: The scale of the bonus. The paper's value is 2.
    """

    name = "ucb"
    revision = 1

    c: Positive = 2.0

    act = staticmethod(_act)
