"""IMED-RL (Pesquerel and Maillard, NeurIPS 2022): IMED on rewards raised by the empirical bias.

At each step, in a state whose actions have all been tried, it:

1. computes the optimal bias h of the empirical MDP on the *skeleton* (see `imed_rl_skeleton`);
2. finds `best`, the highest mean of ``reward + h(successor)`` among the state's actions;
3. plays the action of least ``N K_inf + ln N`` (see `imed_rl_index`).
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from cesaro._util.options import Positive
from cesaro.compiling import leaf
from cesaro.learners.base import ASSIST, StepwiseLearner
from cesaro.learners.choosing import highest, untried
from cesaro.learners.imed.imed_rl_index import (
    EXACT,
    LOWER_BOUND,
    UPPER_BOUND,
    IMEDRLMemory,
    index_floor,
    pair_index,
)
from cesaro.learners.imed.imed_rl_local_updates import (
    LARGE_STATES,
    LocalUpdates,
    enqueue,
    local_updates,
    update_locally,
)
from cesaro.learners.imed.imed_rl_skeleton import (
    HIGH,
    LOW,
    MEAN,
    N_LISTED,
    Skeleton,
    iterate_bias,
    observe,
    pair_value,
    prior_skeleton,
    solve_exactly,
)
from cesaro.learners.imed.reward_histogram import ATOMS, add_reward, empty_histograms
from cesaro.learners.statistics import SLOTS, STATE, TIME, Statistics
from cesaro.model import MDP


@leaf
def _act(memory: IMEDRLMemory, statistics: Statistics, rng: np.random.Generator) -> int:
    state = statistics.clock[STATE]
    start, stop = statistics.state_ptr[state], statistics.state_ptr[state + 1]
    if stop - start == 1:
        return int(start)
    pair = untried(statistics.visits, memory.scores, start, stop, rng)
    if pair >= 0:
        return pair
    if not _update_bias(memory.skeleton, memory.local, statistics, _precision(memory, statistics)):
        return ASSIST
    _score_actions(memory, statistics, start, stop)
    return highest(memory.scores, start, stop, rng)


@leaf
def _update_bias(
    skeleton: Skeleton, local: LocalUpdates | None, statistics: Statistics, precision: float
) -> bool:
    """Step 1. Return False if `assist` must make room for the local updates, or find the bias."""
    if skeleton.summary[HIGH] - skeleton.summary[LOW] <= precision:
        return True
    if local is not None and skeleton.listing[N_LISTED] > LARGE_STATES:
        if len(local.next_into) < statistics.clock[SLOTS]:
            return False
        if update_locally(local, skeleton, statistics, precision):
            return True
    converged = iterate_bias(skeleton, statistics, precision)
    if local is not None:
        local.gain[0] = (skeleton.summary[LOW] + skeleton.summary[HIGH]) / 2
    return converged


@leaf
def _precision(memory: IMEDRLMemory, statistics: Statistics) -> float:
    return memory.precision / math.sqrt(max(statistics.clock[TIME], 10_000))


@leaf
def _score_actions(memory: IMEDRLMemory, statistics: Statistics, start: int, stop: int) -> None:
    """Score the pairs ``start:stop`` so that those of least index have the highest score.

    A score is minus a lower bound on the index. It is exact where bounds leave the choice open.
    """
    scores, means, skeleton = memory.scores, memory.means, memory.skeleton
    best, fewest = -math.inf, math.inf
    for pair in range(start, stop):
        means[pair] = pair_value(statistics, skeleton.iterate.bias, skeleton.summary[MEAN], pair)
        if means[pair] > best or (means[pair] == best and statistics.visits[pair] < fewest):
            best, fewest = means[pair], statistics.visits[pair]

    least = math.log(fewest)  # An upper bound on the least index. K_inf is 0 for a best action.
    for pair in range(start, stop):
        below = means[pair] < best
        visits = statistics.visits[pair]
        lower = index_floor(memory, statistics, pair) if below else math.log(visits)
        if below and lower <= least:
            lower = pair_index(memory, statistics, pair, best, LOWER_BOUND)
        if below and lower <= least:
            least = min(least, pair_index(memory, statistics, pair, best, UPPER_BOUND))
        scores[pair] = -lower

    n_contenders = 0
    for pair in range(start, stop):
        n_contenders += -scores[pair] <= least
    for pair in range(start, stop):
        if n_contenders > 1 and means[pair] < best and -scores[pair] <= least:
            scores[pair] = -pair_index(memory, statistics, pair, best, EXACT)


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
    observe(memory.skeleton, statistics, state, next_state)
    enqueue(memory.local, state)


@dataclass
class IMEDRL(StepwiseLearner):
    """IMED for ergodic MDPs: plays the action for which being optimal is the most plausible.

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
    revision = 2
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
            local=local_updates(n_states, 0, 0.0) if n_states > LARGE_STATES else None,
            laws=empty_histograms(n_pairs),
            means=np.zeros(n_pairs),
            scores=np.zeros(n_pairs),
            values=values,
            weights=weights,
            released=self.index == "released",
            precision=float(self.precision),
        )

    def assist(
        self, memory: IMEDRLMemory, statistics: Statistics, rng: np.random.Generator
    ) -> IMEDRLMemory:
        large, n_slots = memory.skeleton.listing[N_LISTED] > LARGE_STATES, statistics.clock[SLOTS]
        if large and memory.local and len(memory.local.next_into) < n_slots:
            gain = memory.skeleton.summary[[LOW, HIGH]].mean()
            return memory._replace(local=local_updates(self.problem.n_states, 2 * n_slots, gain))
        solve_exactly(memory.skeleton, statistics, _precision(memory, statistics) / 1000)
        return memory

    def caveats(self, mdp: MDP) -> list[str]:
        return ["its theorem is about index=paper"] if self.index == "released" else []
