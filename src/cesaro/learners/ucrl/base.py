"""What the UCRL family shares: estimate, widen into confidence sets, and plan for the best."""

from abc import abstractmethod
from dataclasses import dataclass
from math import sqrt
from typing import ClassVar

import numpy as np

from cesaro._util.options import Level
from cesaro.compiling import leaf
from cesaro.confidence.evi.extended_mdp import ExtendedMDP, Optimism
from cesaro.confidence.evi.extended_value_iteration import ConfidenceRows
from cesaro.learners.base import EpisodicLearner, Plan
from cesaro.learners.episodes import EpisodeRule, episode_budget
from cesaro.learners.problem import Problem
from cesaro.learners.statistics import Statistics


@dataclass
class UCRL(EpisodicLearner):
    """Follows the best policy of the best plausible MDP, to a precision of ``1/sqrt(t)``.

    A subclass names the shape of its confidence sets, and gives their radii in `bound`.

    Attributes:
        delta: The probability with which the guarantee may fail.
        episodes: When to plan again: once a count has doubled, or has grown by a vanishing share.
    """

    assumes = "communicating"
    statistics_only = True
    shape: ClassVar[type[ExtendedMDP]]

    delta: Level = 0.05
    episodes: EpisodeRule = "doubling"

    def start(self, problem: Problem, rng: np.random.Generator) -> None:
        super().start(problem, rng)
        self.sets = self.shape(problem.state_ptr)

    def plan(self, statistics: Statistics, rng: np.random.Generator) -> Plan:
        if len(self.sets.rows.mass) < len(statistics.slot_count):
            self.sets.allocate(len(statistics.slot_count))
        time = statistics.time
        self.bound(statistics, time + 1.0)
        low, high, _, policy, _ = self.solve(time + 1.0)
        budget = episode_budget(self.episodes, statistics.visits, time)
        return Plan(policy, budget, None, (low + high) / 2, self.sets)

    @abstractmethod
    def bound(self, statistics: Statistics, time: float) -> None:
        """Bring `sets` up to date. `time` is the papers' t_k, which counts from 1."""

    def solve(self, time: float) -> Optimism:
        """Run extended value iteration."""
        return self.sets.solve(1 / sqrt(time))


@leaf
def estimate(
    rows: ConfidenceRows, statistics: Statistics, pair: int, start: int
) -> tuple[int, bool]:
    """Write a pair's empirical law in the entries from `start` on.

    Returns:
        Where its entries end, and whether they were written: they stay as they are if the pair has
        neither moved nor been played. Pairs must come in order, and the last end in `indptr`.
    """
    visits = statistics.visits[pair]
    if rows.visits[pair] == visits and rows.indptr[pair] == start:
        return int(np.int64(rows.indptr[pair + 1])), False
    rows.visits[pair], rows.indptr[pair] = visits, start
    entry, slot = start, statistics.first_slot[pair]
    while slot >= 0:
        if statistics.slot_count[slot] > 0:
            rows.successors[entry] = statistics.slot_state[slot]
            rows.probability[entry] = statistics.slot_count[slot] / visits
            rows.order[entry] = entry
            entry += 1
        slot = statistics.next_slot[slot]
    if pair == len(rows.visits) - 1:
        rows.indptr[pair + 1] = entry
    return entry, True


@leaf
def bound_reward(rows: ConfidenceRows, pair: int, mean: float, radius: float) -> None:
    """Set a pair's interval of mean rewards. Less than one visit rules nothing out."""
    known = rows.visits[pair] >= 1
    rows.reward_low[pair] = max(mean - radius, 0.0) if known else 0.0
    rows.reward_high[pair] = min(mean + radius, 1.0) if known else 1.0
