"""Asynchronous value iteration, which keeps IMED-RL's bias up to date in a large model.

A step changes one pair's estimates, and so mostly the bias of the states that lead to it. As in
prioritized sweeping (Moore and Atkeson, 1993), only a state whose residual is far from the gain is
updated. The change is added to the q of the pairs that lead to it, whose states are then queued.
The result meets the same precision as full sweeps, which take over if this does not converge.
"""

import math
from typing import NamedTuple

import numpy as np

from cesaro._util.arrays import Bools, Floats, Ints
from cesaro.compiling import leaf
from cesaro.learners.imed.imed_rl_skeleton import (
    HIGH,
    LOW,
    MEAN,
    N_LISTED,
    UNREACHED,
    Skeleton,
    normalize,
)
from cesaro.learners.statistics import SLOTS, Statistics

LARGE_STATES = 256
"""Local updates are used once more than this many states have been reached."""

_ROUNDS = 8
_TOLERANCE = 0.4
"""A state is updated if its residual differs from the gain by this share of the precision."""

_HEAD, _TAIL, _N_LINKED = range(3)


class LocalUpdates(NamedTuple):
    """The transitions seen, as linked lists by successor, and a queue of states to check.

    Attributes:
        first_into: For each state, a slot of `Statistics` that leads to it, or -1.
        next_into, slot_pair, slot_source: For each slot, the next slot with the same successor or
            -1; and the pair and the state from which it leads.
        queue, queued: A circular buffer of states, and whether each state is in it.
        counters: The number of states ever dequeued and enqueued, and of slots linked.
        gain: An estimate of the gain, in an array of one entry.
    """

    first_into: Ints
    next_into: Ints
    slot_pair: Ints
    slot_source: Ints
    queue: Ints
    queued: Bools
    counters: Ints
    gain: Floats


def local_updates(n_states: int, n_slots: int, gain: float) -> LocalUpdates:
    """Room for `n_slots` slots, none of which is linked yet. Every state is in the queue."""
    return LocalUpdates(
        first_into=np.full(n_states, -1, np.int32),
        next_into=np.zeros(n_slots, np.int32),
        slot_pair=np.zeros(n_slots, np.int32),
        slot_source=np.zeros(n_slots, np.int32),
        queue=np.arange(n_states, dtype=np.int32),
        queued=np.ones(n_states, bool),
        counters=np.array([0, n_states, 0]),
        gain=np.array([gain]),
    )


@leaf
def enqueue(local: LocalUpdates | None, state: int) -> None:
    """Put a state in the queue, unless it is there."""
    if local is not None and not local.queued[state]:
        local.queue[local.counters[_TAIL] % len(local.queue)], local.queued[state] = state, True
        local.counters[_TAIL] += 1


@leaf
def update_locally(
    local: LocalUpdates, skeleton: Skeleton, statistics: Statistics, precision: float
) -> bool:
    """Try to bring the span of the residuals within `precision`, and return whether it is."""
    _link_new_slots(local, statistics)
    last = local.counters[_HEAD] + 3 * len(local.queue)
    for _ in range(_ROUNDS):
        while local.counters[_HEAD] < min(local.counters[_TAIL], last):
            state = local.queue[local.counters[_HEAD] % len(local.queue)]
            local.queued[state], local.counters[_HEAD] = False, local.counters[_HEAD] + 1
            if skeleton.listed[state]:
                _update_state(local, skeleton, statistics, state, _TOLERANCE * precision)
        _check_all(local, skeleton, statistics, _TOLERANCE * precision)
        if skeleton.summary[HIGH] - skeleton.summary[LOW] <= precision:
            return True
        if local.counters[_HEAD] == last:
            break
    return False


@leaf
def _link_new_slots(local: LocalUpdates, statistics: Statistics) -> None:
    """Link the slots that are new. Their states are in the queue, as they have just been played."""
    for place in range(local.counters[_HEAD], local.counters[_TAIL]):
        state = local.queue[place % len(local.queue)]
        for pair in range(statistics.state_ptr[state], statistics.state_ptr[state + 1]):
            slot = statistics.first_slot[pair]
            while slot >= local.counters[_N_LINKED]:
                successor = statistics.slot_state[slot]
                local.next_into[slot], local.first_into[successor] = (
                    local.first_into[successor],
                    slot,
                )
                local.slot_pair[slot], local.slot_source[slot] = pair, state
                slot = statistics.next_slot[slot]
    local.counters[_N_LINKED] = statistics.clock[SLOTS]


@leaf
def _update_state(
    local: LocalUpdates, skeleton: Skeleton, statistics: Statistics, state: int, tolerance: float
) -> None:
    """Make a state's residual equal to the gain, if they differ by more than `tolerance`."""
    q, best = skeleton.iterate.q, -math.inf
    for pair in range(statistics.state_ptr[state], statistics.state_ptr[state + 1]):
        best = max(best, q[np.uint64(pair)])
    change = best - skeleton.iterate.bias[state] - local.gain[0]
    if abs(change) > tolerance:
        skeleton.iterate.bias[state] += change
        slot = local.first_into[state]
        while slot >= 0:
            pair = local.slot_pair[slot]
            q[pair] += change * statistics.slot_count[slot] / (statistics.visits[pair] + 1)
            enqueue(local, local.slot_source[slot])
            slot = local.next_into[slot]


@leaf
def _check_all(
    local: LocalUpdates, skeleton: Skeleton, statistics: Statistics, tolerance: float
) -> None:
    """Normalize the bias, pass its new mean on to q, and queue the states that need an update."""
    bias, residual, _, q = skeleton.iterate
    summary, states = skeleton.summary, skeleton.states[: skeleton.listing[N_LISTED]]
    mean_before = summary[MEAN]
    shift = normalize(skeleton)
    rise, low, high, total = summary[MEAN] + shift - mean_before, math.inf, -math.inf, 0.0
    for state in states:
        best, first = -math.inf, np.uint64(statistics.state_ptr[state])
        for pair in range(first, np.uint64(statistics.state_ptr[state + 1])):
            q[pair] += rise / (statistics.visits[pair] + 1) - shift
            best = max(best, q[pair])
        residual[state] = value = best - bias[state]
        low, high, total = min(low, value), max(high, value), total + value
    total += (len(bias) - len(states)) * residual[skeleton.listing[UNREACHED]]
    summary[LOW], summary[HIGH], local.gain[0] = low, high, total / len(bias)
    for state in states:
        if abs(residual[state] - local.gain[0]) > tolerance:
            enqueue(local, state)
