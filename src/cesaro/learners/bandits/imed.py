"""IMED, the indexed minimum empirical divergence (Honda and Takemura, JMLR 2015).

With `best` the highest empirical mean of any arm, it plays the arm of least

    index = visits * K_inf(the arm's empirical law, best) + ln(visits).
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cesaro._util.arrays import Floats
from cesaro.compiling import leaf
from cesaro.confidence.kinf import kinf
from cesaro.confidence.kl_divergence import bernoulli_kl
from cesaro.learners.bandits.base import BanditLearner, best_arm, untried_arm
from cesaro.learners.imed.reward_histogram import (
    ATOMS,
    RewardHistograms,
    add_reward,
    empty_histograms,
)
from cesaro.learners.statistics import Statistics


class IMEDMemory(NamedTuple):
    """As `BanditMemory`, with each arm's empirical law of rewards if they are bounded."""

    scores: Floats
    variance: float
    laws: RewardHistograms


@leaf
def _index(memory: IMEDMemory, arm: int, visits: float, mean: float, best: float) -> float:
    """``visits * K_inf + ln(visits)`` for one arm, where `best` is the highest empirical mean."""
    divergence, laws, start = 0.0, memory.laws, arm * ATOMS
    if memory.variance:
        divergence = (best - mean) ** 2 / (2 * memory.variance)
    elif mean < best:
        divergence, _ = kinf(laws.values, laws.weights, start, start + laws.sizes[arm], best, 1.0)
    return visits * divergence + math.log(visits)


@leaf
def _index_is_above(rival: float, visits: float, mean: float, best: float) -> bool:
    """Whether a bounded arm's index is surely above `rival`, as K_inf is at least kl."""
    return mean < best and visits * bernoulli_kl(mean, best) + math.log(visits) > rival


@leaf
def _act(memory: IMEDMemory, statistics: Statistics, rng: np.random.Generator) -> int:
    scores, visits = memory.scores, statistics.visits
    arm = untried_arm(scores, statistics, rng)
    if arm >= 0:
        return arm
    best = index_of_best = -math.inf
    for arm in range(len(scores)):
        scores[arm] = statistics.reward_sum[arm] / visits[arm]
        if scores[arm] > best:
            best, index_of_best = scores[arm], math.log(visits[arm])
    for arm, mean in enumerate(scores):
        ruled_out = not memory.variance and _index_is_above(index_of_best, visits[arm], mean, best)
        scores[arm] = -math.inf if ruled_out else -_index(memory, arm, visits[arm], mean, best)
    return best_arm(scores, statistics, rng)


@leaf
def _update(
    memory: IMEDMemory,
    statistics: Statistics,
    state: int,
    pair: int,
    reward: float,
    next_state: int,
) -> None:
    if not memory.variance:
        add_reward(memory.laws, pair, reward)


@dataclass
class IMED(BanditLearner):
    """IMED (Honda and Takemura, 2015): the least ``N K + ln N``.

    K is the least divergence that would raise the arm's empirical law to the best empirical mean,
    among all laws on the reward range. For Gaussian rewards it is ``gap^2 / (2 deviation^2)``.
    """

    name = "imed"
    revision = 1
    statistics_only = False

    act = staticmethod(_act)
    update = staticmethod(_update)

    def memory(self, rng: np.random.Generator) -> IMEDMemory:
        n_arms, variance = self.problem.n_pairs, self.problem.scaled_deviation**2
        return IMEDMemory(np.zeros(n_arms), variance, empty_histograms(n_arms))
