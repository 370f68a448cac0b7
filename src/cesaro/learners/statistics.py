"""What a learner has observed, kept as sums in sparse form."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from cesaro._util.arrays import Floats, Ints
from cesaro.compiling import kernel, leaf

TIME, STATE, SLOTS = range(3)
"""The entries of `Statistics.clock`."""


class Statistics(NamedTuple):
    """The sums of all observations so far. Rewards are scaled from their range to [0, 1].

    Each distinct (pair, successor) that was seen has a *slot*, handed out in order of first
    sight, so that the layout tells nothing of the true model. Learners only read these arrays.

    Attributes:
        state_ptr: State s owns the pairs ``state_ptr[s]:state_ptr[s + 1]``.
        clock: The steps played, the current state, and the number of slots in use.
        visits: N(s, a), per pair.
        reward_sum, reward_squares: The sum of each pair's rewards, and of their squares.
        first_slot: Each pair's newest slot, or -1.
        next_slot: The same pair's next older slot, or -1.
        slot_state: Each slot's successor.
        slot_count: N(s, a, s'), per slot. Counts are floats, so they can be weighted.
    """

    state_ptr: Ints
    clock: Ints
    visits: Floats
    reward_sum: Floats
    reward_squares: Floats
    first_slot: Ints
    next_slot: Ints
    slot_state: Ints
    slot_count: Floats

    @property
    def time(self) -> int:
        """The number of steps played."""
        return int(self.clock[TIME])

    @property
    def state(self) -> int:
        """The state in which the next action is taken."""
        return int(self.clock[STATE])

    @property
    def mean_reward(self) -> Floats:
        """Each pair's mean reward, 0 if it was never played."""
        return self.reward_sum / np.maximum(self.visits, 1)

    @property
    def transition_counts(self) -> Any:
        """N(s, a, s') as a SciPy CSR array, one row per pair."""
        indptr, successors, counts = seen_rows(self)
        shape = len(self.visits), len(self.state_ptr) - 1
        return sparse.csr_array((counts, successors, indptr), shape=shape)


def empty_statistics(state_ptr: Ints) -> Statistics:
    """The statistics of no observation."""
    n_pairs = int(state_ptr[-1])
    return Statistics(
        state_ptr=np.array(state_ptr, np.int64),
        clock=np.zeros(3, np.int64),
        visits=np.zeros(n_pairs),
        reward_sum=np.zeros(n_pairs),
        reward_squares=np.zeros(n_pairs),
        first_slot=np.full(n_pairs, -1, np.int32),
        next_slot=np.zeros(2 * n_pairs, np.int32),
        slot_state=np.zeros(2 * n_pairs, np.int32),
        slot_count=np.zeros(2 * n_pairs),
    )


def grown(statistics: Statistics) -> Statistics:
    """The same statistics, with twice as many slots."""
    doubled = {
        name: np.concatenate([slots, np.zeros_like(slots)])
        for name in ("next_slot", "slot_state", "slot_count")
        for slots in [getattr(statistics, name)]
    }
    return statistics._replace(**doubled)


@leaf
def is_full(statistics: Statistics) -> bool:
    """Whether the statistics must be `grown` before the next observation."""
    return bool(statistics.clock[SLOTS] == len(statistics.slot_count))


@leaf
def slot_for(statistics: Statistics, pair: int, next_state: int) -> int:
    """The slot of this transition, handed out now if it is new."""
    slot: int = statistics.first_slot[pair]
    while slot >= 0 and statistics.slot_state[slot] != next_state:
        slot = statistics.next_slot[slot]
    if slot < 0:
        slot = statistics.clock[SLOTS]
        statistics.clock[SLOTS] += 1
        statistics.slot_state[slot] = next_state
        statistics.next_slot[slot] = statistics.first_slot[pair]
        statistics.first_slot[pair] = slot
    return slot


@leaf
def count(statistics: Statistics, pair: int, slot: int, reward: float) -> None:
    """Add one observation to the sums. The caller moves the clock."""
    statistics.visits[pair] += 1
    statistics.slot_count[slot] += 1
    statistics.reward_sum[pair] += reward
    statistics.reward_squares[pair] += reward * reward


@leaf
def state_visits(statistics: Statistics, state: int) -> float:
    """The number of steps played in a state."""
    total = 0.0
    for pair in range(statistics.state_ptr[state], statistics.state_ptr[state + 1]):
        total += statistics.visits[pair]
    return total


@leaf
def reward_moments(statistics: Statistics, pair: int) -> tuple[float, float]:
    """The mean and the (biased) variance of a pair's rewards, both 0 if it was never played."""
    visits = max(statistics.visits[pair], 1.0)
    mean = statistics.reward_sum[pair] / visits
    return mean, max(statistics.reward_squares[pair] / visits - mean * mean, 0.0)


@kernel
def seen_rows(statistics: Statistics) -> tuple[Ints, Ints, Floats]:
    """The counts of the successors seen, as CSR arrays ``indptr, successors, counts``."""
    n_pairs = len(statistics.visits)
    indptr = np.empty(n_pairs + 1, np.int64)
    successors = np.empty(statistics.clock[SLOTS], np.int32)
    counts = np.empty(statistics.clock[SLOTS], np.float64)
    indptr[0] = entry = 0
    for pair in range(n_pairs):
        slot = statistics.first_slot[pair]
        while slot >= 0:
            successors[entry] = statistics.slot_state[slot]
            counts[entry] = statistics.slot_count[slot]
            entry += 1
            slot = statistics.next_slot[slot]
        indptr[pair + 1] = entry
    return indptr, successors, counts
