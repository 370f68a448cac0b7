"""The sufficient statistics of a run: visit counts, transition counts and sums of rewards.

For a pair (s, a), ``visits`` is N(s, a), ``slot_count`` holds each N(s, a, s'), and the empirical
model is ``p(s' | s, a) = N(s, a, s') / N(s, a)`` and ``r(s, a) = reward_sum / N(s, a)``. The
transition counts are a linked list for each pair, so memory follows the transitions seen.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core.imputils import impl_ret_borrowed
from numba.extending import lower_builtin, type_callable
from numpy.typing import ArrayLike
from scipy import sparse

from cesaro._util.arrays import Floats, Ints, frozen
from cesaro.compiling import kernel, leaf
from cesaro.errors import ModelError

TIME, STATE, SLOTS = range(3)
"""The indices in `Statistics.clock` of the steps played, the current state and the slots used."""


class Statistics(NamedTuple):
    """The sums of all observations so far. Rewards are scaled from their range to [0, 1].

    Each distinct (pair, successor) that was seen has a *slot*: an index into the last three
    arrays. Slots are assigned as transitions are first seen, so their order reveals nothing else
    about the true model. A learner receives read-only views, which follow the run as it goes on.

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

    @classmethod
    def from_counts(
        cls,
        state_ptr: Ints,
        transition_counts: Any,
        reward_sum: ArrayLike,
        reward_squares: ArrayLike,
        state: int = 0,
    ) -> "Statistics":
        """Read-only statistics with the given sums. The time is the total count, rounded.

        Args:
            state_ptr: State s owns the pairs ``state_ptr[s]:state_ptr[s + 1]``.
            transition_counts: N(s, a, s'), dense or sparse, with a row for each pair and a column
                for each state. Counts may be fractional.
            reward_sum, reward_squares: For each pair, the sum of its scaled rewards, and the sum
                of their squares.
            state: The state in which the next action is taken.
        """
        counts = sparse.csr_array(transition_counts, dtype=np.float64, copy=True)
        sums = np.array(reward_sum, np.float64), np.array(reward_squares, np.float64)
        n_pairs, n_states = int(state_ptr[-1]), len(state_ptr) - 1
        if counts.shape != (n_pairs, n_states) or any(it.shape != (n_pairs,) for it in sums):
            raise ModelError(
                f"the transition counts should have shape {n_pairs, n_states}, and each sum of "
                f"rewards {n_pairs} entries, one for each pair"
            )
        if not np.isfinite(np.concatenate([counts.data, *sums])).all() or (counts.data < 0).any():
            raise ModelError("counts and sums of rewards must be finite, and counts not negative")
        if not 0 <= state < n_states:
            raise ModelError(f"the state is {state}, but should be from 0 to {n_states - 1}")
        counts.sum_duplicates()
        counts.eliminate_zeros()
        # The slots are the entries of the CSR rows, and one spare.
        seen = np.diff(counts.indptr) > 0
        next_slot = np.arange(-1, counts.nnz, dtype=np.int32)
        next_slot[counts.indptr[:-1][seen]] = -1
        statistics = cls(
            np.array(state_ptr, np.int64),
            np.array([round(counts.sum()), state, counts.nnz], np.int64),
            counts.sum(axis=1),
            *sums,
            first_slot=np.where(seen, counts.indptr[1:] - 1, -1).astype(np.int32),
            next_slot=next_slot,
            slot_state=np.append(counts.indices, 0).astype(np.int32),
            slot_count=np.append(counts.data, 0.0),
        )
        return read_only(statistics)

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


def read_only(statistics: Statistics) -> Statistics:
    """Views of the same arrays that refuse writes. In compiled code it costs nothing."""
    return Statistics._make([frozen(array.view()) for array in statistics])


@type_callable(read_only)  # type: ignore[untyped-decorator]
def _type_read_only(context: Any) -> Any:
    def typer(statistics: Any) -> Any:
        return types.NamedTuple([array.copy(readonly=True) for array in statistics], Statistics)

    return typer


@lower_builtin(read_only, types.BaseNamedTuple)  # type: ignore[untyped-decorator]
def _lower_read_only(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Only Numba's type changes: a read-only array has the layout of a writable one."""
    return impl_ret_borrowed(context, builder, signature.return_type, arguments[0])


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
    """The slot of a transition. A new transition takes the next free slot, which must exist."""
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
    """Add one observation to the sums. The caller updates the time and the current state."""
    statistics.visits[pair] += 1
    statistics.slot_count[slot] += 1
    statistics.reward_sum[pair] += reward
    statistics.reward_squares[pair] += reward * reward


@leaf
def add_sums(
    statistics: Statistics, pair: int, visits: float, reward_sum: float, reward_squares: float
) -> None:
    """Add many visits to a pair's sums. The caller adds their transitions, and updates the time."""
    statistics.visits[pair] += visits
    statistics.reward_sum[pair] += reward_sum
    statistics.reward_squares[pair] += reward_squares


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
