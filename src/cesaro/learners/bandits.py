"""Learners for bandits, which are MDPs of one state. A pair is then an arm."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cesaro._util.arrays import Floats
from cesaro._util.options import NonNegative, Positive
from cesaro.compiling import leaf
from cesaro.confidence.kinf import kinf
from cesaro.confidence.kl_divergence import bernoulli_kl, kl_upper
from cesaro.errors import ModelError
from cesaro.learners.base import StepwiseLearner
from cesaro.learners.choosing import highest, untried
from cesaro.learners.imed.reward_histogram import (
    ATOMS,
    RewardHistograms,
    add_reward,
    empty_histograms,
)
from cesaro.learners.problem import Problem
from cesaro.learners.statistics import Statistics


class BanditMemory(NamedTuple):
    """Scratch for each arm's score, the variance of Gaussian rewards or 0, and one option."""

    scores: Floats
    variance: float
    c: float


@leaf
def _untried_arm(scores: Floats, statistics: Statistics, rng: np.random.Generator) -> int:
    return untried(statistics.visits, scores, statistics.state_ptr[0], len(scores), rng)


@leaf
def _best_arm(scores: Floats, statistics: Statistics, rng: np.random.Generator) -> int:
    return highest(scores, statistics.state_ptr[0], len(scores), rng)


@leaf
def _log_time(statistics: Statistics) -> float:
    """The time is taken from the counts, which may be weighted."""
    total = 0.0
    for visits in statistics.visits:
        total += visits
    return math.log(max(total, 1.0))


class _Bandit(StepwiseLearner):
    bounded_rewards = False
    statistics_only = True

    def start(self, problem: Problem, rng: np.random.Generator) -> None:
        if problem.n_states > 1:
            raise ModelError(
                f"{self.name} is for bandits, which have one state, and this problem has "
                f"{problem.n_states:,}; try default, psrl or imed-rl"
            )
        self.problem = problem
        self._variance = ((problem.deviation or 0.0) / problem.reward_width) ** 2

    def _scratch(self, c: float = 0.0) -> BanditMemory:
        return BanditMemory(np.zeros(self.problem.n_pairs), self._variance, float(c))


@leaf
def _ucb(memory: BanditMemory, statistics: Statistics, rng: np.random.Generator) -> int:
    arm = _untried_arm(memory.scores, statistics, rng)
    if arm >= 0:
        return arm
    level = memory.c * _log_time(statistics) * (4 * memory.variance if memory.variance else 1.0)
    for arm, visits in enumerate(statistics.visits):
        memory.scores[arm] = statistics.reward_sum[arm] / visits + math.sqrt(level / visits)
    return _best_arm(memory.scores, statistics, rng)


@dataclass
class UCB(_Bandit):
    """UCB1 (Auer, Cesa-Bianchi and Fischer, 2002): the highest ``mean + sqrt(c ln t / N)``.

    For Gaussian rewards, twice the deviation stands for the width of the reward range.

    Attributes:
        c: The paper's value is 2.
    """

    name = "ucb"
    revision = 1

    c: Positive = 2.0

    act = staticmethod(_ucb)

    def memory(self, rng: np.random.Generator) -> BanditMemory:
        return self._scratch(self.c)


@leaf
def _kl_ucb(memory: BanditMemory, statistics: Statistics, rng: np.random.Generator) -> int:
    scores, visits = memory.scores, statistics.visits
    leader = _untried_arm(scores, statistics, rng)
    if leader >= 0:
        return leader
    level = _log_time(statistics)
    if memory.c > 0 and level > 1:
        level += memory.c * math.log(level)
    leader = 0
    for arm in range(len(scores)):
        leader = arm if visits[arm] > visits[leader] else leader
    rival = 0.0
    for turn in range(len(scores)):  # Few arms can beat the most played, and it comes first.
        arm = leader if turn == 0 else turn - (turn <= leader)
        mean, radius = statistics.reward_sum[arm] / visits[arm], level / visits[arm]
        if memory.variance:
            scores[arm] = mean + math.sqrt(2 * memory.variance * radius)
        elif mean < rival < 1 and bernoulli_kl(mean, rival) > radius * (1 + 1e-6):
            scores[arm] = mean
        else:
            scores[arm] = kl_upper(mean, radius)
            rival = max(rival, scores[arm])
    return _best_arm(scores, statistics, rng)


@dataclass
class KLUCB(_Bandit):
    """KL-UCB (Garivier and Cappe, 2011): the highest q with ``N kl(mean, q) <= ln t + c ln ln t``.

    The divergence is Bernoulli's for any bounded rewards, and the Gaussian one for Gaussian ones.

    Attributes:
        c: The theorem takes 3, and the paper advises 0.
    """

    name = "kl-ucb"
    revision = 1

    c: NonNegative = 0.0

    act = staticmethod(_kl_ucb)

    def memory(self, rng: np.random.Generator) -> BanditMemory:
        return self._scratch(self.c)


@leaf
def _thompson(memory: BanditMemory, statistics: Statistics, rng: np.random.Generator) -> int:
    if memory.variance:
        arm = _untried_arm(memory.scores, statistics, rng)
        if arm >= 0:
            return arm
    for arm, visits in enumerate(statistics.visits):
        wins = statistics.reward_sum[arm]
        if memory.variance:
            deviation = math.sqrt(memory.variance / visits)
            memory.scores[arm] = wins / visits + deviation * rng.standard_normal()
        else:
            memory.scores[arm] = rng.beta(1 + wins, 1 + visits - wins)
    return _best_arm(memory.scores, statistics, rng)


@dataclass
class Thompson(_Bandit):
    """Thompson sampling (1933): the highest draw from ``Beta(1 + successes, 1 + failures)``.

    A reward inside the range counts as part of a success. Gaussian rewards get a flat prior, and
    each arm is then tried once first.
    """

    name = "thompson"
    revision = 1

    act = staticmethod(_thompson)

    def memory(self, rng: np.random.Generator) -> BanditMemory:
        return self._scratch()


class IMEDMemory(NamedTuple):
    """As `BanditMemory`, with each arm's law of rewards if they are bounded."""

    scores: Floats
    variance: float
    laws: RewardHistograms


@leaf
def _imed(memory: IMEDMemory, statistics: Statistics, rng: np.random.Generator) -> int:
    scores, visits, laws = memory.scores, statistics.visits, memory.laws
    arm = _untried_arm(scores, statistics, rng)
    if arm >= 0:
        return arm
    best = rival = -math.inf
    for arm in range(len(scores)):
        scores[arm] = statistics.reward_sum[arm] / visits[arm]
        if scores[arm] > best:
            best, rival = scores[arm], math.log(visits[arm])
    for arm in range(len(scores)):
        mean, index, start = scores[arm], math.log(visits[arm]), arm * ATOMS
        if memory.variance:
            index += visits[arm] * (best - mean) ** 2 / (2 * memory.variance)
        elif mean < best:
            divergence = bernoulli_kl(mean, best)  # This is at most K, and often rules the arm out.
            if index + visits[arm] * divergence <= rival:
                stop = start + laws.sizes[arm]
                divergence, _ = kinf(laws.values, laws.weights, start, stop, best, 1.0)
            index += visits[arm] * divergence
        scores[arm] = -index
    return _best_arm(scores, statistics, rng)


@leaf
def _keep_reward(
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
class IMED(_Bandit):
    """IMED (Honda and Takemura, 2015): the least ``N K + ln N``.

    K is the least divergence that would raise the arm's empirical law to the best empirical mean,
    among all laws on the reward range. For Gaussian rewards it is ``gap^2 / (2 deviation^2)``.
    """

    name = "imed"
    revision = 1
    statistics_only = False

    act = staticmethod(_imed)
    update = staticmethod(_keep_reward)

    def memory(self, rng: np.random.Generator) -> IMEDMemory:
        n_arms = self.problem.n_pairs
        return IMEDMemory(np.zeros(n_arms), self._variance, empty_histograms(n_arms))
