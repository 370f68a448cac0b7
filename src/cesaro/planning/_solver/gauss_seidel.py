"""The passes over a model from which the planner is made."""

from typing import NamedTuple

import numpy as np

from cesaro._numerics.precision import Precision
from cesaro._numerics.sparse_rows import SparseRows, unsigned
from cesaro._util.arrays import Floats, Ints
from cesaro.compiling import leaf
from cesaro.planning.structure.end_components import Predecessors

CHOOSE, UPDATE, TIMED = range(3)
"""What a sweep changes: the policy; that and the bias; or those and the times."""


class SolverIterate(NamedTuple):
    """The planner's current answer, on a model whose states fall into closed groups."""

    group: Ints
    """Per state: its group."""
    anchor: Ints
    """Per group: the state whose bias is held at 0."""
    gain: Floats
    """Per group."""
    bias: Floats
    time: Floats
    """Per state: the expected time to the anchor, which is minus the bias's slope in the gain."""
    choice: Ints
    """Per state: the pair to play."""


@leaf
def drift(rows: SparseRows, pair: int, values: Floats, state: int) -> tuple[float, float]:
    """The expected change of `values` under a pair, and the probability that the state changes."""
    total = outflow = 0
    own, row = values[unsigned(state)], unsigned(pair)
    for entry in range(unsigned(rows.indptr[row]), unsigned(rows.indptr[unsigned(pair + 1)])):
        target, probability = rows.indices[entry], rows.data[entry]
        total += probability * (values[unsigned(target)] - own)
        outflow += probability if target != state else 0
    return total, outflow


@leaf
def _drifts(rows: SparseRows, states: Ints, pairs: Ints, values: Floats, out: Floats) -> None:
    for place, state in enumerate(states):
        out[place] = drift(rows, pairs[state], values, state)[0]


def drifts(
    rows: SparseRows, states: Ints, pairs: Ints, values: Floats, precision: Precision
) -> Floats:
    """The expected change of `values` in each of `states`, under the policy that plays `pairs`."""
    out = np.empty(len(states), values.dtype)
    precision.run(_drifts)(rows, states, pairs, values, out)
    return out


@leaf
def level_drifts(
    rows: SparseRows, values: Floats, blur: float, slope: Floats, crossing: Floats
) -> None:
    """Each pair's drift of `values` and probability of changing them, by more than `blur`."""
    for state in range(len(values)):
        for pair in range(rows.state_ptr[state], rows.state_ptr[state + 1]):
            total = flow = 0
            for entry in range(unsigned(rows.indptr[pair]), unsigned(rows.indptr[pair + 1])):
                step = values[unsigned(rows.indices[entry])] - values[state]
                probability = rows.data[entry] if abs(step) > blur else 0
                total += probability * step
                flow += probability
            slope[pair], crossing[pair] = total, flow


@leaf
def backward_search_policy(
    rows: SparseRows, into: Predecessors, anchor: Ints, label: Ints, fill: Ints, order: Ints,
    depth: Ints, choice: Ints,
) -> None:  # fmt: skip
    """Search backward from the anchors, and choose the pairs that approach them fastest.

    States are written to `order` by depth, those labelled b from the place ``fill[b]`` on.
    """
    queue, count = choice, 0
    for state in anchor:
        queue[count], depth[state] = state, 0
        count += 1
    for head in range(len(order)):
        state = queue[head]
        order[fill[label[state]]] = state
        fill[label[state]] += 1
        for place in range(unsigned(into.ptr[state]), unsigned(into.ptr[state + 1])):
            source = into.state[place]
            if depth[source] < 0:
                queue[count], depth[source] = source, depth[state] + 1
                count += 1
    for state in range(len(order)):
        choice[state], best, found = rows.state_ptr[state], 0, False
        if rows.state_ptr[state + 1] - choice[state] == 1:
            continue
        for pair in range(rows.state_ptr[state], rows.state_ptr[state + 1]):
            closer = farther = 0
            for entry in range(unsigned(rows.indptr[pair]), unsigned(rows.indptr[pair + 1])):
                step = depth[unsigned(rows.indices[entry])] - depth[state]
                closer += rows.data[entry] if step < 0 else 0
                farther += rows.data[entry] * max(step, 0)
            if closer > 0 and (not found or closer - farther > best):
                choice[state], best, found = pair, closer - farther, True


@leaf
def initial_values(
    rows: SparseRows, reward: Floats, order: Ints, known: Ints, now: SolverIterate
) -> None:
    """A first bias and time for the chosen pairs, as if they only ever moved to earlier states."""
    for state in order:
        pair, group = now.choice[state], now.group[state]
        earned, time, outflow = reward[pair] - now.gain[group], 1, 0
        for entry in range(unsigned(rows.indptr[pair]), unsigned(rows.indptr[pair + 1])):
            target = unsigned(rows.indices[entry])
            if known[target]:
                earned += rows.data[entry] * now.bias[target]
                time += rows.data[entry] * now.time[target]
                outflow += rows.data[entry]
        known[state] = 1
        if outflow > 0 and state != now.anchor[group]:
            now.bias[state], now.time[state] = earned / outflow, time / outflow


@leaf
def sweep(
    rows: SparseRows, reward: Floats, states: Ints, now: SolverIterate, mode: int, aim: float,
    eps: float,
) -> tuple[int, float, float]:  # fmt: skip
    """One Gauss-Seidel pass over states of one group, in one of the three modes.

    A state changes its pair only for an advantage that rounding cannot explain.

    Returns:
        The number of changes, the largest residual met, and the anchor's residual.
    """
    bias, time, choice = now.bias, now.time, now.choice
    gain, anchor = now.gain[now.group[states[0]]], now.anchor[now.group[states[0]]]
    changes, moved, surplus, timed = 0, aim - aim, aim - aim, mode == TIMED
    for state in states:
        at = unsigned(state)
        held = pick = choice[at]
        change, outflow = drift(rows, held, bias, state)
        best, pinned = reward[unsigned(held)] - gain + change, state == anchor
        # In a state that is hard to leave, a step would blow a rounding error up.
        fixed = pinned or mode == CHOOSE
        still = fixed or outflow == 0 or (not timed and 16 * abs(best) <= aim)
        step = 0 if still else best / outflow
        noise = 8 * eps * (abs(bias[at]) + abs(step))
        for rank in range(rows.state_ptr[at], rows.state_ptr[unsigned(state + 1)] - 1):
            pair = rank + (rank >= held)  # Skips the held pair without a branch.
            change, flow = drift(rows, pair, bias, state)
            value = reward[unsigned(pair)] - gain + change
            if value - flow * step - (best - outflow * step) > aim / 4 + noise * flow:
                pick, best, outflow = pair, value, flow
                step = step if fixed or flow == 0 else value / flow
        choice[at] = pick
        changes += pick != held
        moved = max(moved, abs(best))
        bias[at] += step
        if pinned:
            surplus = best
        elif timed and outflow > 0:
            time[at] += (1 + drift(rows, pick, time, state)[0]) / outflow
    return changes, moved, surplus


@leaf
def shift_gain(rows: SparseRows, states: Ints, now: SolverIterate, surplus: float) -> float:
    """Spread the anchor's residual over a return to it, whose expected length is returned."""
    own = now.group[states[0]]
    cycle = 1 + drift(rows, now.choice[now.anchor[own]], now.time, now.anchor[own])[0]
    change = surplus / cycle
    now.gain[own] += change
    for state in states:
        now.bias[unsigned(state)] -= change * now.time[unsigned(state)]
    return cycle


@leaf
def sweep_until_converged(
    rows: SparseRows, reward: Floats, order: Ints, bounds: Ints, now: SolverIterate, repeats: int,
    mode: int, aim: float, eps: float,
) -> tuple[int, float, int]:  # fmt: skip
    """Sweep each block of `order` until it settles within `aim`, moving the gain too if `TIMED`.

    Returns:
        The number of changes, the largest residual in the blocks' last sweeps, and the visits.
    """
    changes, visits, worst = 0, 0, aim - aim
    for block in range(len(bounds) - 1):
        states, moved = order[bounds[block] : bounds[block + 1]], aim - aim
        for _ in range(repeats):
            made, moved, surplus = sweep(rows, reward, states, now, mode, aim, eps)
            changes, visits = changes + made, visits + len(states)
            if mode == TIMED:
                shift_gain(rows, states, now, surplus)
            if len(states) == 1 and mode != CHOOSE:
                moved = aim - aim
            if moved <= aim / 2:
                break
        worst = max(worst, moved)
    return changes, worst, visits


@leaf
def bound_gains(
    rows: SparseRows, reward: Floats, now: SolverIterate, eps: float, lower: Floats, upper: Floats
) -> None:
    """Bound each group's gains: the chosen policy's from below, and every policy's from above.

    These are the least and the greatest of ``r + drift of h``, widened by their rounding errors.
    """
    state_ptr, indptr, indices, data = rows
    for state in range(len(now.bias)):
        own, here = now.group[state], now.bias[state]
        for pair in range(state_ptr[state], state_ptr[state + 1]):
            total, size = reward[pair], abs(reward[pair])
            for entry in range(unsigned(indptr[pair]), unsigned(indptr[pair + 1])):
                term = data[entry] * (now.bias[unsigned(indices[entry])] - here)
                total += term
                size += abs(total) + 2 * abs(term)
            if not total + eps * size <= upper[own]:
                upper[own] = total + eps * size if size == size else np.inf
            if pair == now.choice[state]:
                lower[own] = min(lower[own], total - eps * size)
