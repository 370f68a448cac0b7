"""The sample paths of many policies (Ortner, JAIR 2020, Algorithm 2), extended as data arrive.

`cesaro.confidence.sample_path` is the plain form of that algorithm, for one policy.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cesaro._util.arrays import Floats, Ints
from cesaro.compiling import kernel, leaf
from cesaro.learners.osp.observations import Observations, Unsigned

_LANES = 32
"""This many paths are walked in turn, each in a *lane*, so that their memory reads overlap."""

_STEPS_PER_CALL = 2**25
"""Compiled code returns after about this many steps, so that Ctrl-C is answered."""


class Choice(NamedTuple):
    """A policy, as its pair in each state, with its path's length, mean reward and bonus."""

    pairs: Ints
    length: int
    estimate: float
    bonus: float


class Paths:
    """One path per policy, all from one start.

    Attributes:
        policies: ``[policy, state]``, the pair to play.
        used: ``[policy, state]``, how many of that pair's observations the path has used.
        end: The state at which each path stops.
        length, reward: Each path's number of steps, and the sum of its rewards.
    """

    def __init__(self, policies: Ints, start: int) -> None:
        self.policies, self.start = np.ascontiguousarray(policies, np.int32), start
        self.used = np.zeros(policies.shape, np.int32)
        self.end = np.full(len(policies), start, np.int64)
        self.length, self.reward = np.zeros(len(policies), np.int64), np.zeros(len(policies))

    def extend(self, observations: Observations) -> None:
        """Extend each path until the pair that it needs has no unused observation."""
        walked = self.policies, self.used, self.end, self.length, self.reward
        done = 0
        while done < len(self.end):
            done = _extend(
                observations.first,
                observations.successor,
                observations.reward_before,
                *walked,
                done,
            )

    def indices(self, width: float) -> Floats:
        """Line 6: each path's mean reward plus ``width / sqrt(length)``, or inf if it is empty."""
        with np.errstate(divide="ignore"):
            return self.reward / np.maximum(self.length, 1) + width / np.sqrt(self.length)

    def choice(self, row: int, width: float) -> Choice:
        """One policy, with the two terms of its index."""
        length = int(self.length[row])
        terms = (self.reward[row] / length, width / length**0.5) if length else (np.nan, np.inf)
        return Choice(self.policies[row], length, float(terms[0]), terms[1])


@kernel
def _extend(
    first: Ints,
    successor: Unsigned,
    reward_before: Floats,
    policies: NDArray[np.int32],
    used: NDArray[np.int32],
    end: Ints,
    length: Ints,
    reward: Floats,
    waiting: int,
) -> int:
    """Extend the paths from row `waiting` on, for about `_STEPS_PER_CALL` steps in all.

    Returns:
        The first row whose path may be unfinished.
    """
    n_policies, n_states = policies.shape
    # A lane walks one path. It has a row of `cursors`: for each state, its next observation.
    cursors = np.empty(_LANES * n_states, np.uint32)
    rows, states = np.empty(_LANES, np.int64), np.empty(_LANES, np.uint32)
    n_lanes = n_steps = int(np.int64(0))  # A literal 0 would compile `_walk` twice.
    while True:
        while n_lanes < _LANES and waiting < n_policies and n_steps < _STEPS_PER_CALL:
            row, last = waiting, end[waiting]
            waiting += 1
            if successor[first[policies[row, last]] + used[row, last]] != n_states:
                for state in range(n_states):
                    place = first[policies[row, state]] + used[row, state]
                    cursors[n_lanes * n_states + state] = place
                rows[n_lanes], states[n_lanes] = row, last
                n_lanes += 1
        if n_lanes == 0:
            return waiting

        lane, n_steps = _walk(successor, cursors, states, n_lanes, n_states, n_steps)
        row, n_lanes, n_steps = rows[lane], n_lanes - 1, n_steps + n_states
        if n_steps >= _STEPS_PER_CALL:
            waiting = min(waiting, row)
        # Note where that path stopped, and give its lane to the last one.
        end[row], length[row], reward[row] = states[lane], 0, 0.0
        for state in range(n_states):
            place = cursors[lane * n_states + state]
            used[row, state] = place - first[policies[row, state]]
            length[row] += used[row, state]
            reward[row] += reward_before[place]
            cursors[lane * n_states + state] = cursors[n_lanes * n_states + state]
        rows[lane], states[lane] = rows[n_lanes], states[n_lanes]


@leaf
def _walk(
    successor: Unsigned,
    cursors: Unsigned,
    states: Unsigned,
    n_lanes: int,
    n_states: int,
    n_steps: int,
) -> tuple[int, int]:
    """Step the lanes in turn until one has no observation left, or until it is time to pause.

    Returns:
        That lane (0 for a pause), and the number of steps so far.
    """
    while n_steps < _STEPS_PER_CALL:
        for lane in range(np.uint64(n_lanes)):  # Unsigned indices are not tested for wrapping.
            cell = lane * np.uint64(n_states) + states[lane]
            place = cursors[cell]
            following = successor[place]
            if following == n_states:
                return int(np.int64(lane)), n_steps
            cursors[cell], states[lane] = place + np.uint32(1), following
        n_steps += n_lanes
    return 0, n_steps
