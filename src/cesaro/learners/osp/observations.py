"""OSP's observations, kept as one list per pair, oldest first.

Algorithm 2 always takes a pair's oldest unused observation. So the order between pairs need not be
kept, and a path is known by how many observations it has used of each pair.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cesaro._util.arrays import Floats, Ints, sizes_to_indptr
from cesaro._util.memory import check_memory
from cesaro.compiling import leaf
from cesaro.errors import ModelError

MAX_OBSERVATIONS = 10**9
"""The most observations that OSP keeps."""

_BYTES_EACH = 12

Unsigned = NDArray[np.unsignedinteger[Any]]


def check_room(n_observations: int) -> None:
    """Refuse a run that would not fit in memory."""
    if n_observations > MAX_OBSERVATIONS:
        raise ModelError(f"osp keeps every observation, so {MAX_OBSERVATIONS:,} steps at most")
    check_memory(_BYTES_EACH * n_observations, f"keeping {n_observations:,} observations for osp")


class Observations:
    """Every observation so far. Pair p's k-th is at the index ``first[p] + k``.

    Attributes:
        count: The number of observations of each pair.
        first: The index of each pair's oldest observation, and last the size in use.
        successor: Each observation's next state. After a pair's newest comes `n_states`.
        reward_before: At each index, the sum of the rewards of the same pair's older observations.
    """

    def __init__(self, n_states: int, n_pairs: int, horizon: int = 0) -> None:
        self.n_states, self._horizon = n_states, horizon
        self.count: Ints = np.zeros(n_pairs, np.int64)
        self.first: Ints = np.arange(n_pairs + 1, dtype=np.int64)
        state_type = np.uint16 if n_states < 2**16 else np.uint32
        self.successor: Unsigned = np.full(n_pairs, n_states, state_type)
        self.reward_before: Floats = np.zeros(n_pairs)

    def push(self, pairs: Ints, rewards: Floats, next_states: Ints) -> None:
        """Add observations, oldest first."""
        counts = self.count + np.bincount(pairs, minlength=len(self.count))
        if (counts >= np.diff(self.first)).any():
            self._make_room(counts)
        lists = self.first, self.count, self.successor, self.reward_before
        _push(*lists, pairs, rewards, next_states)
        self.successor[self.first[:-1] + self.count] = self.n_states

    def _make_room(self, counts: Ints) -> None:
        """Give each pair room for about 19/16 of what `counts` needs.

        Resizing an array may copy it. So the arrays take their size for the horizon early, while
        a copy is still small.
        """
        total = int(counts.sum())
        check_room(total)
        first = sizes_to_indptr(counts + counts // 8 + total // (16 * len(counts)) + 1)
        # An unpickled array may not own its memory.
        self.successor = np.require(self.successor, requirements="O")
        self.reward_before = np.require(self.reward_before, requirements="O")
        final = self._horizon * 19 // 16 + len(counts)
        size = final if final // 16 < first[-1] <= final else first[-1]
        for array in self.successor, self.reward_before:
            array.resize(size, refcheck=False)
        _move_up(self.first, first, self.count, self.successor, self.reward_before)
        self.first = first


@leaf
def _push(
    first: Ints,
    count: Ints,
    successor: Unsigned,
    reward_before: Floats,
    pairs: Ints,
    rewards: Floats,
    next_states: Ints,
) -> None:
    for step in range(len(pairs)):
        place = first[pairs[step]] + count[pairs[step]]
        successor[place] = next_states[step]
        reward_before[place + 1] = reward_before[place] + rewards[step]
        count[pairs[step]] += 1


@leaf
def _move_up(old: Ints, new: Ints, count: Ints, successor: Unsigned, reward_before: Floats) -> None:
    """Move each pair's list to its new start, last pair first so that none is overwritten."""
    for pair in range(len(count) - 1, 0, -1):
        for level in range(count[pair], -1, -1):
            source, target = np.uint64(old[pair] + level), np.uint64(new[pair] + level)
            successor[target], reward_before[target] = successor[source], reward_before[source]
