"""Closed sets of an MDP: sets of states that some policy never leaves.

A closed set is held as a mask of pairs, each of whose successors is the state of a pair in the
mask. The largest one is a greatest fixed point, found in linear time by removing states backward,
as in the attractor computation of safety games.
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
def _remove_backward(
    into: Predecessors, kept: Bools, n_kept: Ints, removed: Ints, n_removed: int, stop_at: Bools
) -> tuple[int, int]:
    """Drop the pairs that lead to a removed state, and remove each state that has no pair left.

    `n_kept` counts each state's pairs that are `kept`, and ``removed[:n_removed]`` is the queue.
    Returns how many states are removed, or -1 as soon as one marked `stop_at` is, and how many
    entries of the queue were processed.
    """
    done = 0
    while done < n_removed:
        state = removed[done]
        done += 1
        for entry in range(into.ptr[state], into.ptr[state + 1]):
            pair = into.pair[entry]
            if kept[pair]:
                kept[pair] = False
                source = into.state[entry]
                n_kept[source] -= 1
                if n_kept[source] == 0:
                    removed[n_removed] = source
                    n_removed += 1
                    if stop_at[source]:
                        return -1, done
    return n_removed, done


def largest_closed_set(mdp: MDP, allowed: Bools) -> Bools:
    """The union of all the closed sets that use only `allowed` pairs, as a mask of pairs."""
    kept = allowed.copy()
    n_kept = np.add.reduceat(kept, mdp.state_ptr[:-1], dtype=np.int64)
    removed = np.empty(mdp.n_states, np.int64)
    empty = np.flatnonzero(n_kept == 0)
    removed[: len(empty)] = empty
    into, stop_at = mdp.derived(reversed_transitions), np.zeros(mdp.n_states, bool)
    _remove_backward(into, kept, n_kept, removed, len(empty), stop_at)
    return kept


def closed_set_states(mdp: MDP, closed_set: Bools) -> Bools:
    """The states of a closed set, as a mask."""
    return np.logical_or.reduceat(closed_set, mdp.state_ptr[:-1])


@leaf
def _first_avoidable(
    into: Predecessors, kept: Bools, n_kept: Ints, removed: Ints, unavoidable: Bools, work: int
) -> int:
    """The search of `avoidable_state`. It returns -2 if it would exceed `work` transitions."""
    n_states = len(n_kept)
    stride = int(0.618 * n_states) + 1
    while math.gcd(stride, n_states) > 1:
        stride += 1
    for turn in range(n_states):
        target = turn * stride % n_states
        removed[0] = target
        n_kept[target] += 1  # So that it is not removed a second time.
        n_removed, done = _remove_backward(into, kept, n_kept, removed, np.int64(1), unavoidable)  # type: ignore[arg-type]
        if 0 <= n_removed < n_states:
            return target
        unavoidable[target] = True
        n_kept[target] -= 1
        for place in range(done):
            state = removed[place]
            work -= into.ptr[state + 1] - into.ptr[state]
            for entry in range(into.ptr[state], into.ptr[state + 1]):
                pair = into.pair[entry]
                if not kept[pair]:
                    kept[pair] = True
                    n_kept[into.state[entry]] += 1
        if work < 0:
            return -2
    return -1


def avoidable_state(mdp: MDP, work: int) -> int | None:
    """A state that some policy never reaches from some other state, or -1 if there is none.

    The result is None if looking at `work` transitions does not decide. A state that every policy
    may reach from an unavoidable one is unavoidable too. Taking the states in a scattered order
    keeps those searches short.
    """
    n_states = mdp.n_states
    kept, unavoidable = np.ones(mdp.n_pairs, bool), np.zeros(n_states, bool)
    removed = np.empty(n_states, np.int64)
    into = mdp.derived(reversed_transitions)
    found = _first_avoidable(into, kept, mdp.n_actions, removed, unavoidable, work)
    return None if found == -2 else found
