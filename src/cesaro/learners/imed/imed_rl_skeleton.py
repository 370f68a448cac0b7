"""IMED-RL's skeleton, and the optimal bias of the empirical MDP restricted to it.

The skeleton holds the pairs with ``N(s, a) >= ln(max over b of N(s, b))^2``. Each pair has one
pseudo-observation, which pays `PRIOR_REWARD` and leads to a uniformly drawn state, so that

    q(s, a) = (reward_sum + sum of N(s, a, s') bias(s') + PRIOR_REWARD + mean(bias)) / (N + 1).

That makes the empirical MDP ergodic, while its transitions stay sparse. The states never reached
all have the same bias, so value iteration keeps only one of them.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from cesaro._util.arrays import Bools, Floats, Ints, row_indices, sizes_to_indptr
from cesaro.compiling import leaf
from cesaro.confidence.evi.extended_value_iteration import Indices
from cesaro.learners.statistics import SLOTS, Statistics
from cesaro.learners.value_iteration import ValueIterate, compile_sweep, damped_step, zero_iterate
from cesaro.planning import solve_rows

PRIOR_REWARD = 0.5

LOW, HIGH, MEAN, TOP = range(4)
"""The indices in `Skeleton.summary`."""

N_LISTED, UNREACHED = range(2)
"""The indices in `Skeleton.listing`."""

_DAMPING = 0.9
_WORK = 2_000_000
"""Sweeps read about this many transitions in the time that `solve_exactly` takes."""


class Skeleton(NamedTuple):
    """The pairs that have been played often enough to plan with, and the bias that they give.

    Attributes:
        member: Whether each pair is in the skeleton.
        iterate: The bias, whose least entry is 0, with its q and residuals.
        states: The first ``listing[N_LISTED]`` entries are the *listed* states, in increasing
            order: those reached, and ``listing[UNREACHED]``, which stands for all the others.
        listed: Whether each state is listed. The bias of the other states is not kept.
        summary: A lower and an upper bound on the residuals; the mean and the top of the bias.
    """

    member: Bools
    iterate: ValueIterate
    summary: Floats
    states: Indices
    listed: Bools
    listing: Ints


def prior_skeleton(n_states: int, n_pairs: int) -> Skeleton:
    """The skeleton before any observation."""
    summary = np.array([PRIOR_REWARD, PRIOR_REWARD, 0, 0])
    states, listing = np.full(n_states, n_states - 1, np.uint32), np.array([1, n_states - 1])
    iterate, listed = zero_iterate(n_states, n_pairs), np.arange(n_states) == n_states - 1
    iterate.q[:] = PRIOR_REWARD
    return Skeleton(np.ones(n_pairs, bool), iterate, summary, states, listed, listing)


@leaf
def bias_of(skeleton: Skeleton, state: int) -> float:
    """The bias of any state, listed or not."""
    source = state if skeleton.listed[state] else skeleton.listing[UNREACHED]
    return float(skeleton.iterate.bias[source])


@leaf
def _reach(skeleton: Skeleton, state_ptr: Ints, state: int) -> None:
    """List a state that was reached. If it stood for the unreached states, list another one."""
    states, listing, unreached = skeleton.states, skeleton.listing, skeleton.listing[UNREACHED]
    if listing[N_LISTED] == len(states) or (skeleton.listed[state] and state != unreached):
        return
    if state == unreached:
        while skeleton.listed[state]:
            state -= 1
        listing[UNREACHED] = state
    skeleton.listed[state], skeleton.iterate.bias[state] = True, skeleton.iterate.bias[unreached]
    for pair in range(state_ptr[state], state_ptr[state + 1]):
        skeleton.iterate.q[pair] = PRIOR_REWARD + skeleton.summary[MEAN]
    place = listing[N_LISTED]
    while place > 0 and states[place - 1] > state:
        states[place], place = states[place - 1], place - 1
    states[place], listing[N_LISTED] = state, listing[N_LISTED] + 1


@leaf
def pair_value(statistics: Statistics, bias: Floats, mean_bias: float, pair: int) -> float:
    """q(s, a): the mean of the reward plus the successor's bias."""
    total: float = statistics.reward_sum[pair] + PRIOR_REWARD + mean_bias
    slot = statistics.first_slot[pair]
    while slot >= 0:
        at = np.uint32(slot)  # An unsigned index spares the test for a negative one.
        total += statistics.slot_count[at] * bias[np.uint32(statistics.slot_state[at])]
        slot = statistics.next_slot[at]
    return float(total / (statistics.visits[pair] + 1))


@leaf
def _action_value(model: tuple[Statistics, Bools, float], bias: Floats, pair: int) -> float:
    statistics, member, mean_bias = model
    return pair_value(statistics, bias, mean_bias, pair) if member[pair] else -math.inf


_sweep = compile_sweep(_action_value)


@leaf
def observe(skeleton: Skeleton, statistics: Statistics, state: int, next_state: int) -> None:
    """Update the skeleton after a step from `state`, which changes that state's residual only."""
    _reach(skeleton, statistics.state_ptr, state)
    _reach(skeleton, statistics.state_ptr, next_state)
    start, stop, most = statistics.state_ptr[state], statistics.state_ptr[state + 1], 1.0
    for pair in range(start, stop):
        most = max(most, statistics.visits[pair])
    needed, summary = math.log(most) ** 2, skeleton.summary
    for pair in range(start, stop):
        skeleton.member[pair] = statistics.visits[pair] >= needed
    model = statistics, skeleton.member, summary[MEAN]
    residual, _ = _sweep(model, statistics.state_ptr, range(state, state + 1), skeleton.iterate)
    summary[LOW], summary[HIGH] = min(summary[LOW], residual), max(summary[HIGH], residual)


@leaf
def iterate_bias(skeleton: Skeleton, statistics: Statistics, precision: float) -> bool:
    """Iterate until the residuals' span is within `precision`. Return False if that is slow."""
    iterate, summary = skeleton.iterate, skeleton.summary
    states = skeleton.states[: skeleton.listing[N_LISTED]]
    for _ in range(200 + _WORK // (statistics.clock[SLOTS] + len(statistics.visits))):
        model = statistics, skeleton.member, summary[MEAN]
        summary[LOW], summary[HIGH] = _sweep(model, statistics.state_ptr, states, iterate)
        if summary[HIGH] - summary[LOW] <= precision:
            return True
        damped_step(iterate, states, _DAMPING, 0.0)
        normalize(skeleton)
    return False


@leaf
def normalize(skeleton: Skeleton) -> float:
    """Subtract from the bias its least entry, which is returned. Record its mean and its top."""
    bias, states = skeleton.iterate.bias, skeleton.states[: skeleton.listing[N_LISTED]]
    least, total, top = math.inf, 0.0, 0.0
    for state in states:
        least = min(least, bias[state])
    for state in states:
        bias[state] -= least
        total, top = total + bias[state], max(top, bias[state])
    total += (len(bias) - len(states)) * bias[skeleton.listing[UNREACHED]]
    skeleton.summary[MEAN], skeleton.summary[TOP] = total / len(bias), top
    return least


def solve_exactly(skeleton: Skeleton, statistics: Statistics, precision: float) -> None:
    """Find the bias by the general solver, for when `iterate_bias` is too slow.

    To keep the rows sparse, the pseudo-observations lead to one added state, and that state leads
    to all others uniformly. The added step leaves the bias unchanged if it pays exactly the gain,
    which the secant method finds.
    """
    member, n_states = skeleton.member, len(skeleton.iterate.bias)
    weight, uniform = 1 / (statistics.visits[member] + 1), np.full((1, n_states), 1 / n_states)
    seen = sparse.diags_array(weight) @ statistics.transition_counts[member]
    moves = sparse.block_array([[seen, weight[:, None]], [uniform, None]], format="csr")
    sizes = np.bincount(row_indices(statistics.state_ptr)[member])
    rows = sizes_to_indptr(np.append(sizes, 1)), moves.indptr, moves.indices, moves.data
    reward = (statistics.reward_sum[member] + PRIOR_REWARD) * weight
    paid, before = skeleton.summary[[LOW, HIGH]].mean(), None
    for _ in range(60):  # The added state is visited half of the time at most, so errors halve.
        best = solve_rows(*rows, np.append(reward, paid), max(precision, 1e-10))
        excess = paid - best.gain[0]
        if abs(excess) <= precision:
            break
        slope = np.clip((excess - before[1]) / (paid - before[0]), 0.5, 1) if before else 1.0
        before, paid = (paid, excess), paid - excess / slope
    bias, summary = skeleton.iterate.bias, skeleton.summary
    bias[:], summary[[LOW, HIGH]] = best.bias[:-1], best.gain[0]
    normalize(skeleton)
    skeleton.iterate.q[member] = reward + seen @ bias + weight * summary[MEAN]
