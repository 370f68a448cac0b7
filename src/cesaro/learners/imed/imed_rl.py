"""IMED-RL (Pesquerel and Maillard, NeurIPS 2022)."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from cesaro._util.arrays import Floats
from cesaro._util.options import Positive
from cesaro.compiling import leaf
from cesaro.confidence.kinf import kinf
from cesaro.learners.base import ASSIST, StepwiseLearner
from cesaro.learners.choosing import highest, untried
from cesaro.learners.imed.imed_rl_skeleton import (
    MEAN,
    PRIOR_REWARD,
    TOP,
    Skeleton,
    iterate_bias,
    pair_value,
    prior_skeleton,
    solve_exactly,
    update_residual,
)
from cesaro.learners.imed.reward_histogram import (
    ATOMS,
    RewardHistograms,
    add_reward,
    empty_histograms,
)
from cesaro.learners.statistics import STATE, TIME, Statistics
from cesaro.model import MDP


class IMEDRLMemory(NamedTuple):
    """`scores` (per pair), `values` and `weights` (per atom of one pair's law) are scratch."""

    skeleton: Skeleton
    laws: RewardHistograms
    scores: Floats
    values: Floats
    weights: Floats
    released: bool
    precision: float


@leaf
def _act(memory: IMEDRLMemory, statistics: Statistics, rng: np.random.Generator) -> int:
    state, scores, visits = statistics.clock[STATE], memory.scores, statistics.visits
    start, stop = statistics.state_ptr[state], statistics.state_ptr[state + 1]
    if stop - start == 1:
        return int(start)
    pair = untried(visits, scores, start, stop, rng)
    if pair >= 0:
        return pair
    if not iterate_bias(memory.skeleton, statistics, _precision(memory, statistics)):
        return ASSIST

    best, fewest = -math.inf, math.inf
    for pair in range(start, stop):
        scores[pair] = pair_value(memory.skeleton, statistics, pair)
        if scores[pair] > best or (scores[pair] == best and visits[pair] < fewest):
            best, fewest = scores[pair], visits[pair]
    least = math.log(fewest)
    for pair in range(start, stop):
        index = math.log(visits[pair])
        if scores[pair] < best:
            index = _index(memory, statistics, pair, best, least)
        scores[pair], least = -index, min(least, index)
    return highest(scores, start, stop, rng)


@leaf
def _precision(memory: IMEDRLMemory, statistics: Statistics) -> float:
    return memory.precision / math.sqrt(max(statistics.clock[TIME], 10_000))


@leaf
def _index(
    memory: IMEDRLMemory, statistics: Statistics, pair: int, best: float, rival: float
) -> float:
    """``N K + ln N``, or a lower bound on it that already exceeds `rival`."""
    visits, top = statistics.visits[pair], 1 + memory.skeleton.summary[TOP]
    floor = index = math.log(visits)
    if memory.released:
        floor = index = floor + visits * math.log(top)
        top = best + (top - best) / (1 - 0.01 * (top - best) / top)  # Its search stops short.
    for attempt in range(2):
        if index <= rival:
            n_atoms = _write_law(memory, statistics, pair, attempt == 0)
            first = statistics.state_ptr[0]  # A literal 0 would compile a second signature.
            divergence, _ = kinf(memory.values, memory.weights, first, n_atoms, best, top)
            index = floor + visits * divergence
    return float(index)


@leaf
def _write_law(memory: IMEDRLMemory, statistics: Statistics, pair: int, coarse: bool) -> int:
    """Write the law of the reward plus the successor's bias, and return its number of atoms.

    If `coarse`, the uniform successor is replaced by one of least or of highest bias, with the
    same mean. That law has few atoms, and a K that is no larger.
    """
    values, weights, laws = memory.values, memory.weights, memory.laws
    bias, summary = memory.skeleton.bias, memory.skeleton.summary
    n_next = 2 if coarse else len(bias)
    if coarse:
        share = summary[MEAN] / summary[TOP] if summary[TOP] > 0 else 0.0
        values[0], weights[0], values[1], weights[1] = 0.0, 1 - share, summary[TOP], share
    else:
        for state in range(n_next):
            values[state], weights[state] = bias[state], 1 / n_next
    slot = statistics.first_slot[pair]
    while slot >= 0:
        successor = statistics.slot_state[slot]
        if coarse:
            values[n_next], weights[n_next] = bias[successor], statistics.slot_count[slot]
            n_next += 1
        else:
            weights[successor] += statistics.slot_count[slot]
        slot = statistics.next_slot[slot]

    n_atoms = n_next
    for reward in range(pair * ATOMS, pair * ATOMS + laws.sizes[pair]):
        for atom in range(n_next):
            values[n_atoms] = values[atom] + laws.values[reward]
            weights[n_atoms] = weights[atom] * laws.weights[reward]
            n_atoms += 1
    for atom in range(n_next):
        values[atom] += PRIOR_REWARD
    return n_atoms


@leaf
def _update(
    memory: IMEDRLMemory,
    statistics: Statistics,
    state: int,
    pair: int,
    reward: float,
    next_state: int,
) -> None:
    add_reward(memory.laws, pair, reward)
    update_residual(memory.skeleton, statistics, state)


@dataclass
class IMEDRL(StepwiseLearner):
    """Plays the action whose chance of being optimal is least well ruled out.

    At each step it takes the bias h of the empirical model restricted to the *skeleton*, the
    actions with ``N(s, a) >= ln(max N(s, .))^2``. It plays the action of least index
    ``N K + ln N``, where K is the least divergence that would raise the action's mean of
    ``reward + h(successor)`` to the best action's. Untried actions come first.

    Attributes:
        index: ``"paper"``, or ``"released"`` for the index that statisticalrl computes, which adds
            ``ln(1 + span of h)`` to the K of every action but the best. That one explores far
            less and matches the published curves, but has no guarantee.
        precision: The span of h's Bellman residuals is at most ``precision / sqrt(t)``, where t
            is the time, or 10,000 before that.
    """

    name = "imed-rl"
    revision = 1
    assumes = "ergodic"

    index: Literal["paper", "released"] = "paper"
    precision: Positive = 0.1

    act = staticmethod(_act)
    update = staticmethod(_update)

    def memory(self, rng: np.random.Generator) -> IMEDRLMemory:
        n_states, n_pairs = self.problem.n_states, self.problem.n_pairs
        values, weights = np.zeros((2, (n_states + 2) * (ATOMS + 1)))
        return IMEDRLMemory(
            skeleton=prior_skeleton(n_states, n_pairs),
            laws=empty_histograms(n_pairs),
            scores=np.zeros(n_pairs),
            values=values,
            weights=weights,
            released=self.index == "released",
            precision=float(self.precision),
        )

    def assist(
        self, memory: IMEDRLMemory, statistics: Statistics, rng: np.random.Generator
    ) -> IMEDRLMemory:
        solve_exactly(memory.skeleton, statistics, _precision(memory, statistics) / 1000)
        return memory

    def caveats(self, mdp: MDP) -> list[str]:
        return ["its theorem is about index=paper"] if self.index == "released" else []
