"""Differential Q-learning (Wan, Naik and Sutton, ICML 2021). After each step:

    change   = step * (reward - rate + max over b of q(next_state, b) - q(state, action))
    q(state, action) += change,     rate += eta * change

where `rate` is the estimate of the optimal gain.
"""

import math
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from cesaro._util.arrays import Floats, tabulate
from cesaro._util.options import Positive, Probability
from cesaro.compiling import leaf
from cesaro.errors import ModelError
from cesaro.learners.base import StepwiseLearner
from cesaro.learners.choosing import highest
from cesaro.learners.statistics import STATE, Statistics


class DifferentialQMemory(NamedTuple):
    """Q, the estimate of the gain in an array of one entry, and the options."""

    q: Floats
    rate: Floats
    step: float
    decay: float
    eta: float
    epsilon: float


@leaf
def _act(memory: DifferentialQMemory, statistics: Statistics, rng: np.random.Generator) -> int:
    state = statistics.clock[STATE]
    start, stop = statistics.state_ptr[state], statistics.state_ptr[state + 1]
    if rng.random() < memory.epsilon:
        return int(start + int(rng.random() * (stop - start)))
    return highest(memory.q, start, stop, rng)


@leaf
def _update(
    memory: DifferentialQMemory,
    statistics: Statistics,
    state: int,
    pair: int,
    reward: float,
    next_state: int,
) -> None:
    ahead = -math.inf
    for other in range(statistics.state_ptr[next_state], statistics.state_ptr[next_state + 1]):
        ahead = max(ahead, memory.q[other])
    change = memory.step * (reward - memory.rate[0] + ahead - memory.q[pair])
    if memory.decay > 0:
        change /= statistics.visits[pair] ** memory.decay
    memory.q[pair] += change
    memory.rate[0] += memory.eta * change


@dataclass
class DifferentialQ(StepwiseLearner):
    """Q-learning that subtracts a learned gain from each reward, with epsilon-greedy actions.

    It has no regret bound, and a positive epsilon makes its regret linear. Its estimates converge
    if every pair recurs and `decay` is above 1/2. After a run, `gain` and `q` hold them.

    Attributes:
        step: The step size at a pair's j-th visit is ``step / j^decay``.
        decay: See `step`.
        eta: The gain's step size, as a multiple of Q's.
        epsilon: The probability of a uniformly drawn action.
    """

    name = "differential-q"
    revision = 1
    assumes = "weakly communicating"
    bounded_rewards = False

    step: Annotated[float, Field(gt=0, le=1)] = 0.1
    decay: Probability = 0.0
    eta: Positive = 0.1
    epsilon: Probability = 0.1

    act = staticmethod(_act)
    update = staticmethod(_update)

    def __post_init__(self) -> None:
        super().__post_init__()
        if (product := self.step * self.eta) > 1:
            raise ModelError(f"{self.name}'s step times eta is {product:g}; past 1, it overshoots")

    def memory(self, rng: np.random.Generator) -> DifferentialQMemory:
        self._q, self._rate = np.zeros(self.problem.n_pairs), np.zeros(1)
        settings = map(float, (self.step, self.decay, self.eta, self.epsilon))
        return DifferentialQMemory(self._q, self._rate, *settings)

    @property
    def gain(self) -> float:
        """The estimate of the optimal gain, in reward units."""
        return float(self.problem.unscaled(self._rate[0]))

    @property
    def q(self) -> Floats:
        """The action values as ``table[state, action]``, in reward units and up to a constant.

        Actions have the model's numbers, and one that a state lacks has the value -inf.
        """
        problem = self.problem
        actions = problem.callers_action
        return tabulate(self._q * problem.reward_width, problem.state_ptr, actions, -np.inf)
