"""OSP's observations, kept as one stack per pair, oldest first.

Algorithm 2 always takes a pair's oldest unused observation. So the order between pairs need not be
kept, and a path is known by how many observations it has used of each stack.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cesaro._util.arrays import Floats, Ints, sizes_to_indptr
from cesaro.compiling import leaf
from cesaro.errors import ModelError

MAX_OBSERVATIONS = 10**9
"""The most that OSP keeps, at about 12 bytes each."""

Unsigned = NDArray[np.unsignedinteger[Any]]


def check_room(n_observations: int) -> None:
    """Refuse a run that would not fit in memory."""
    if n_observations > MAX_OBSERVATIONS:
        raise ModelError(f"osp keeps every observation, so {MAX_OBSERVATIONS:,} steps at most")


class Observations:
    """Every observation so far. Pair p's k-th is at the place ``bottom[p] + k``.

    Attributes:
        height: The number of observations of each pair.
        bottom: Where each pair's stack starts, and where the room of the last one ends.
        successor: Each observation's next state. The place above a stack holds `n_states`.
        earned: The sum of the rewards that lie below each place, within its stack.
    """

    def __init__(self, n_states: int, n_pairs: int) -> None:
        self.n_states = n_states
        self.height: Ints = np.zeros(n_pairs, np.int64)
        self.bottom: Ints = np.arange(n_pairs + 1, dtype=np.int64)
        state_type = np.uint16 if n_states < 2**16 else np.uint32
        self.successor: Unsigned = np.full(n_pairs, n_states, state_type)
        self.earned: Floats = np.zeros(n_pairs)

    def push(self, pairs: Ints, rewards: Floats, next_states: Ints) -> None:
        """Add observations, oldest first."""
        heights = self.height + np.bincount(pairs, minlength=len(self.height))
        if (heights >= np.diff(self.bottom)).any():
            self._make_room(heights)
        _push(self.bottom, self.height, self.successor, self.earned, pairs, rewards, next_states)
        self.successor[self.bottom[:-1] + self.height] = self.n_states

    def _make_room(self, heights: Ints) -> None:
        """Leave 3/16 spare. The arrays grow in place, so that no second copy is ever held."""
        total = int(heights.sum())
        check_room(total)
        bottom = sizes_to_indptr(heights + heights // 8 + total // (16 * len(heights)) + 1)
        # An unpickled array may not own its memory.
        self.successor = np.require(self.successor, requirements="O")
        self.earned = np.require(self.earned, requirements="O")
        for array in self.successor, self.earned:
            array.resize(bottom[-1], refcheck=False)
        _spread(self.bottom, bottom, self.height, self.successor, self.earned)
        self.bottom = bottom


@leaf
def _push(
    bottom: Ints,
    height: Ints,
    successor: Unsigned,
    earned: Floats,
    pairs: Ints,
    rewards: Floats,
    next_states: Ints,
) -> None:
    for step in range(len(pairs)):
        place = bottom[pairs[step]] + height[pairs[step]]
        successor[place] = next_states[step]
        earned[place + 1] = earned[place] + rewards[step]
        height[pairs[step]] += 1


@leaf
def _spread(old: Ints, new: Ints, height: Ints, successor: Unsigned, earned: Floats) -> None:
    """Move each stack up to its new bottom, from the top down so that none is overwritten."""
    for pair in range(len(height) - 1, 0, -1):
        for level in range(height[pair], -1, -1):
            source, target = np.uint64(old[pair] + level), np.uint64(new[pair] + level)
            successor[target], earned[target] = successor[source], earned[source]
