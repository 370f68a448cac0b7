"""IMED-RL's empirical model, restricted to its skeleton, and the bias of that model.

Each pair carries one pseudo-observation, which pays `PRIOR_REWARD` and leads to a uniformly drawn
state. The model is therefore ergodic, and is stored sparsely: that part needs the mean bias only.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from cesaro._util.arrays import Bools, Floats, row_indices
from cesaro.compiling import leaf
from cesaro.errors import ConvergenceError
from cesaro.learners.statistics import SLOTS, Statistics

PRIOR_REWARD = 0.5

LOW, HIGH, MEAN, TOP = range(4)
"""The entries of `Skeleton.summary`."""

_STEP = 0.9  # Full steps would make value iteration cycle on a nearly periodic model.
_WORK = 2_000_000  # About as many transitions as sweeps read while `solve_exactly` runs once.


class Skeleton(NamedTuple):
    """The actions that are known well enough to plan with, and the bias that they give.

    Attributes:
        member: Whether each pair is in the skeleton.
        bias: Its least entry is 0.
        residual: Scratch for each state's Bellman residual.
        summary: Bounds on the residuals, and so on the gain; the mean and the top of the bias.
    """

    member: Bools
    bias: Floats
    residual: Floats
    summary: Floats


def prior_skeleton(n_states: int, n_pairs: int) -> Skeleton:
    """The skeleton before any observation."""
    summary = np.array([PRIOR_REWARD, PRIOR_REWARD, 0, 0])
    return Skeleton(np.ones(n_pairs, bool), np.zeros(n_states), np.zeros(n_states), summary)


@leaf
def pair_value(skeleton: Skeleton, statistics: Statistics, pair: int) -> float:
    """The mean of the reward plus the successor's bias."""
    total: float = statistics.reward_sum[pair] + PRIOR_REWARD + skeleton.summary[MEAN]
    slot = statistics.first_slot[pair]
    while slot >= 0:
        at = np.uint32(slot)  # An unsigned index spares the test for a negative one.
        total += statistics.slot_count[at] * skeleton.bias[np.uint32(statistics.slot_state[at])]
        slot = statistics.next_slot[at]
    return float(total / (statistics.visits[pair] + 1))


@leaf
def _residual(skeleton: Skeleton, statistics: Statistics, state: int) -> float:
    best = -math.inf
    for pair in range(statistics.state_ptr[state], statistics.state_ptr[state + 1]):
        if skeleton.member[pair]:
            best = max(best, pair_value(skeleton, statistics, pair))
    return float(best - skeleton.bias[state])


@leaf
def update_residual(skeleton: Skeleton, statistics: Statistics, state: int) -> None:
    """Take in an observation from `state`, which changes that state's residual and no other."""
    start, stop, most = statistics.state_ptr[state], statistics.state_ptr[state + 1], 1.0
    for pair in range(start, stop):
        most = max(most, statistics.visits[pair])
    needed = math.log(most) ** 2
    for pair in range(start, stop):
        skeleton.member[pair] = statistics.visits[pair] >= needed
    residual = _residual(skeleton, statistics, state)
    skeleton.summary[LOW] = min(skeleton.summary[LOW], residual)
    skeleton.summary[HIGH] = max(skeleton.summary[HIGH], residual)


@leaf
def iterate_bias(skeleton: Skeleton, statistics: Statistics, precision: float) -> bool:
    """Iterate until the residuals' span is within `precision`. Return False if that is slow."""
    bias, summary = skeleton.bias, skeleton.summary
    if summary[HIGH] - summary[LOW] <= precision:
        return True
    for _ in range(200 + _WORK // (statistics.clock[SLOTS] + len(statistics.visits))):
        low, high = math.inf, -math.inf
        for state in range(len(bias)):
            residual = skeleton.residual[state] = _residual(skeleton, statistics, state)
            low, high = min(low, residual), max(high, residual)
        summary[LOW], summary[HIGH] = low, high
        if high - low <= precision:
            return True
        for state in range(len(bias)):
            bias[state] += _STEP * skeleton.residual[state]
        _normalize(skeleton)
    return False


@leaf
def _normalize(skeleton: Skeleton) -> None:
    least, total, top = math.inf, 0.0, 0.0
    for value in skeleton.bias:
        least = min(least, value)
    for state in range(len(skeleton.bias)):
        skeleton.bias[state] -= least
        total, top = total + skeleton.bias[state], max(top, skeleton.bias[state])
    skeleton.summary[MEAN], skeleton.summary[TOP] = total / len(skeleton.bias), top


def solve_exactly(skeleton: Skeleton, statistics: Statistics, precision: float) -> None:
    """Policy iteration, for when `iterate_bias` gives up.

    With a bias of mean 0 the pseudo-observation ends the walk, so a policy's bias is the reward
    collected until then, less its gain times the steps taken. Rounding can be large when counts
    are, so each policy's bias is refined before the policy is improved.
    """
    from scipy.sparse.linalg import splu

    state_ptr, weight = statistics.state_ptr, 1 / (statistics.visits + 1)
    moves = sparse.diags_array(weight) @ statistics.transition_counts
    reward = np.where(skeleton.member, (statistics.reward_sum + PRIOR_REWARD) * weight, -np.inf)
    bias, n_states = skeleton.bias - skeleton.summary[MEAN], len(skeleton.bias)
    pairs, factors = state_ptr[:-1], None
    for _ in range(300 + 30 * n_states):
        value = reward + moves @ bias
        greedy = np.lexsort((-value, row_indices(state_ptr)))[state_ptr[:-1]]
        tolerance = precision + 1e-13 * np.ptp(bias)  # A float resolves no more.
        if np.ptp(value[greedy] - bias) <= tolerance:
            skeleton.bias[:], skeleton.summary[[LOW, HIGH]] = bias, np.mean(value[greedy] - bias)
            _normalize(skeleton)
            return
        if factors is None or np.ptp(value[pairs] - bias) <= tolerance / 4:
            pairs = np.where(value[greedy] > value[pairs] + tolerance / 2, greedy, pairs)
            factors = splu((sparse.eye_array(n_states) - moves[pairs]).tocsc())
            steps = factors.solve(np.ones(n_states))
        residual = value[pairs] - bias
        surplus = factors.solve(residual - residual.mean())
        bias = bias + surplus - steps * (surplus.sum() + bias.sum()) / steps.sum()
    raise ConvergenceError("imed-rl could not solve its empirical model")
