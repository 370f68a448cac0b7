"""Traps: sets of states that some policy never leaves.

A trap is held as a mask of pairs, each of whose successors is the state of a pair in the mask.
"""

import math

import numpy as np

from cesaro._util.arrays import Bools, Ints
from cesaro.compiling import leaf
from cesaro.model import MDP
from cesaro.planning.structure.end_components import Predecessors, predecessors


def reversed_transitions(mdp: MDP) -> Predecessors:
    """The model's transitions, reversed."""
    return predecessors(mdp.state_ptr, mdp.indptr, mdp.indices)


@leaf
def _unravel(
    into: Predecessors, kept: Bools, left: Ints, lost: Ints, n_lost: int, enough: Bools
) -> tuple[int, int]:
    """Drop the pairs that lead to a lost state, and lose the states left with no pair.

    Stops once a state marked `enough` is lost. Returns how many states are lost, and how many of
    those were looked at.
    """
    done = 0
    while done < n_lost:
        state = lost[done]
        done += 1
        for entry in range(into.ptr[state], into.ptr[state + 1]):
            pair = into.pair[entry]
            if kept[pair]:
                kept[pair] = False
                source = into.state[entry]
                left[source] -= 1
                if left[source] == 0:
                    lost[n_lost] = source
                    n_lost += 1
                    if enough[source]:
                        return -1, done
    return n_lost, done


def largest_closed_set(mdp: MDP, allowed: Bools) -> Bools:
    """The union of all the traps that use allowed pairs only."""
    kept = allowed.copy()
    left = np.add.reduceat(kept, mdp.state_ptr[:-1], dtype=np.int64)
    lost = np.empty(mdp.n_states, np.int64)
    empty = np.flatnonzero(left == 0)
    lost[: len(empty)] = empty
    _unravel(
        mdp.derived(reversed_transitions),
        kept,
        left,
        lost,
        len(empty),
        np.zeros(mdp.n_states, bool),
    )
    return kept


def closed_set_states(mdp: MDP, trap: Bools) -> Bools:
    """The states of a trap, as a mask."""
    return np.logical_or.reduceat(trap, mdp.state_ptr[:-1])


@leaf
def _first_avoidable(
    into: Predecessors, kept: Bools, left: Ints, lost: Ints, certain: Bools, stride: int, work: int
) -> int:
    n_states = len(left)
    for turn in range(n_states):
        target = turn * stride % n_states
        lost[0] = target
        left[target] += 1  # So that it is not lost a second time.
        n_lost, done = _unravel(into, kept, left, lost, np.int64(1), certain)  # type: ignore[arg-type]
        if 0 <= n_lost < n_states:
            return target
        certain[target] = True
        left[target] -= 1
        for place in range(done):
            state = lost[place]
            work -= into.ptr[state + 1] - into.ptr[state]
            for entry in range(into.ptr[state], into.ptr[state + 1]):
                pair = into.pair[entry]
                if not kept[pair]:
                    kept[pair] = True
                    left[into.state[entry]] += 1
        if work < 0:
            return -2
    return -1


def avoidable_state(mdp: MDP, work: int) -> int | None:
    """A state that some trap avoids, -1 if there is none, or None if `work` does not tell.

    A state that every policy may reach from an unavoidable one is unavoidable too. Taking the
    states in a scattered order keeps those searches short.
    """
    n_states = mdp.n_states
    stride = int(0.618 * n_states) + 1
    while math.gcd(stride, n_states) > 1:
        stride += 1
    kept, certain = np.ones(mdp.n_pairs, bool), np.zeros(n_states, bool)
    lost = np.empty(n_states, np.int64)
    found = _first_avoidable(
        mdp.derived(reversed_transitions), kept, mdp.n_actions, lost, certain, stride, work
    )
    return None if found == -2 else found
