"""Sparse elimination without subtraction (Grassmann, Taksar and Heyman, 1985).

It solves ``(leak + sum of p(s, s')) x(s) - sum of p(s, s') x(s') = b(s)``, with sums over the
states s' other than s. A pivot is the sum of a state's exits, never one minus its self-loop, so
each entry of x has a small relative error when b has one sign, however slowly the chain mixes.

Strongly connected blocks are treated one by one. Each round removes a set of cheap states no two
of which are neighbours, which keeps fill low, until what remains is dense. The arithmetic that a
right-hand side must undergo is recorded on a tape.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from cesaro._numerics.sparse_rows import PolicyRows, unsigned
from cesaro._numerics.strong_components import SCCs
from cesaro._util.arrays import Floats, Ints
from cesaro.compiling import leaf

_FREE, _BLOCKED, _CHOSEN = range(3)
_FRONT, _BACK, BUDGET = range(3)
_PANEL = 16


class Factorization(NamedTuple):
    """Steps ``x[target] += weight * x[source]``, or ``x[target] *= weight`` if the two are one."""

    target: Ints
    source: Ints
    weight: Floats


class Workspace(NamedTuple):
    """The rows that remain are ``first[s]:last[s]``, in one half of `column` and `value`."""

    counters: Ints
    alive: Ints
    first: Ints
    last: Ints
    cost: Ints
    slot: Ints
    status: Ints
    column: Ints
    value: Floats
    exits: Floats


@leaf
def append_operation(
    tape: Factorization, place: int, target: int, source: int, weight: float
) -> None:
    """Write one step."""
    at = unsigned(place)
    tape.target[at], tape.source[at], tape.weight[at] = target, source, weight


@leaf
def _choose_pivot(work: Workspace, tape: Factorization, size: int) -> None:
    """Pick the states of a round by Markowitz's cost, and divide their rows by their pivots.

    Their back substitutions are recorded from the tape's end, as they must run in reverse.
    """
    counters, alive, first, last, cost, least, status, column, value, exits = work
    for state in alive[:size]:
        cost[state], status[state] = 0, _FREE
    for state in alive[:size]:
        for entry in range(first[state], last[state]):
            cost[column[entry]] += 1
    for state in alive[:size]:
        least[state] = cost[state] = cost[state] * np.int64(last[state] - first[state])
    for state in alive[:size]:
        own, lowest = cost[state], least[state]
        for entry in range(first[state], last[state]):
            other = column[entry]
            lowest, least[other] = min(lowest, cost[other]), min(least[other], own)
        least[state] = lowest
    for state in alive[:size]:
        free = status[state] == _FREE and 2 * cost[state] <= 3 * least[state] + 2
        least[state], pivot = -1, exits[state]
        if free:
            for entry in range(first[state], last[state]):
                free &= status[column[entry]] != _CHOSEN
                pivot += value[entry]
        if free:
            status[state] = _CHOSEN
            exits[state] /= pivot
            append_operation(tape, counters[_FRONT], state, state, 1 / pivot)
            counters[_FRONT] += 1
            for entry in range(first[state], last[state]):
                status[column[entry]] = _BLOCKED
                value[entry] /= pivot
                counters[_BACK] -= 1
                append_operation(tape, counters[_BACK], state, column[entry], value[entry])


@leaf
def _eliminate_state(
    work: Workspace, tape: Factorization, size: int, start: int
) -> tuple[int, int]:
    """Rewrite the other rows from `start` on, without the chosen states. Count states, entries."""
    counters, alive, first, last, _, slot, status, column, value, exits = work
    kept, fill = 0, start
    for state in alive[:size]:
        if status[state] == _CHOSEN:
            continue
        if fill + size > start + len(value) // 2:
            counters[BUDGET] = -1
            break
        head = fill
        for entry in range(first[state], last[state]):
            via, low, high = column[entry], entry, entry + unsigned(1)
            weight = 1
            if status[via] == _CHOSEN:
                weight, low, high = value[entry], unsigned(first[via]), unsigned(last[via])
                exits[state] += weight * exits[via]
                append_operation(tape, counters[_FRONT], state, via, weight)
                counters[_FRONT] += 1
                counters[BUDGET] -= np.int64(high - low)
            for onward in range(low, high):
                target = column[onward]
                if slot[target] >= head:
                    value[unsigned(slot[target])] += weight * value[onward]
                elif target != state:
                    slot[target] = fill
                    column[unsigned(fill)], value[unsigned(fill)] = target, weight * value[onward]
                    fill += 1
        first[state], last[state], alive[kept] = head, fill, state
        kept += 1
    return kept, fill - start


@leaf
def _divide(work: Workspace, tape: Factorization, size: int, place: int, row: int) -> None:
    """Divide a dense row, from which the earlier states are gone, by its pivot."""
    counters, alive, _, _, _, _, _, _, value, exits = work
    state = alive[place]
    pivot = exits[state]
    for later in range(place + 1, size):
        pivot += value[row + unsigned(later)]
    exits[state] /= pivot
    append_operation(tape, counters[_FRONT], state, state, 1 / pivot)
    counters[_FRONT] += 1
    for later in range(place + 1, size):
        if value[row + unsigned(later)] > 0:
            value[row + unsigned(later)] /= pivot
            counters[_BACK] -= 1
            append_operation(
                tape, counters[_BACK], state, alive[later], value[row + unsigned(later)]
            )


@leaf
def _finish(work: Workspace, tape: Factorization, size: int, start: int) -> None:
    """Eliminate the remaining states as a dense matrix, which is laid out from `start` on.

    Rows go a panel at a time, so that each earlier row is fetched once for all of them.
    """
    counters, alive, first, last, _, slot, _, column, value, exits = work
    for place in range(size):
        slot[alive[place]] = place
    for low in range(0, size, _PANEL):
        high = min(low + _PANEL, size)
        for cell in range(unsigned(start + low * size), unsigned(start + high * size)):
            value[cell] = 0
        for place in range(low, high):
            state, row = alive[place], unsigned(start + place * size)
            for entry in range(first[state], last[state]):
                value[row + unsigned(slot[column[entry]])] += value[entry]
        for earlier in range(high):
            other = unsigned(start + earlier * size)
            if earlier >= low:
                _divide(work, tape, size, earlier, other)
            for place in range(max(low, earlier + 1), high):
                state, row = alive[place], unsigned(start + place * size)
                weight = value[row + unsigned(earlier)]
                if weight > 0:
                    for cell in range(unsigned(earlier + 1), unsigned(size)):
                        value[row + unsigned(cell)] += weight * value[other + unsigned(cell)]
                    exits[state] += weight * exits[alive[earlier]]
                    append_operation(tape, counters[_FRONT], state, alive[earlier], weight)
                    counters[_FRONT] += 1
        if counters[BUDGET] < 0:
            break


@leaf
def factorize(
    moves: PolicyRows, blocks: SCCs, leak: float, work: Workspace, tape: Factorization, budget: int
) -> int:
    """Fill the tape, and return its length, or -1 if the budget or the room runs out."""
    begin, end, indices, data = moves
    label, order, bounds, _ = blocks
    counters, alive, first, last, _, _, _, column, value, exits = work
    room, half = len(tape.weight), len(value) // 2
    counters[_FRONT], counters[BUDGET] = 0, budget
    for block in range(len(bounds) - 1):
        size, entries, front = bounds[block + 1] - bounds[block], 0, counters[_FRONT]
        for place in range(size):
            state = unsigned(order[unsigned(bounds[block] + place)])
            if max(front, entries) + end[state] - begin[state] >= room:
                return -1
            head, outflow = entries, leak
            for entry in range(unsigned(begin[state]), unsigned(end[state])):
                target = indices[entry]
                if target != state and (size == 1 or label[unsigned(target)] != block):
                    outflow += data[entry]
                    append_operation(tape, front, state, target, data[entry])
                    front += 1
                elif target != state:
                    column[entries], value[entries] = target, data[entry]
                    entries += 1
            if size > 1:
                alive[place], exits[state] = state, outflow
                first[state], last[state] = head, entries
            elif end[state] > begin[state] and outflow != 1:
                append_operation(tape, front, state, state, 1 / outflow)
                front += 1
        counters[_FRONT], counters[_BACK], spare = front, room, half
        size = size if size > 1 else 0
        while size:
            space = counters[_BACK] - counters[_FRONT]
            if size * size <= min(12 * entries, space, half):
                counters[BUDGET] -= size * size * (1 + size // 24)
                _finish(work, tape, size, spare)
                size = 0
            elif entries + size > space or entries * (entries // size) > counters[BUDGET]:
                return -1
            else:
                counters[BUDGET] -= 3 * entries + 6 * size
                _choose_pivot(work, tape, size)
                size, entries = _eliminate_state(work, tape, size, spare)
                spare = half - spare
            if counters[BUDGET] < 0:
                return -1
        for step in range(counters[_BACK], room):
            append_operation(
                tape, counters[_FRONT], tape.target[step], tape.source[step], tape.weight[step]
            )
            counters[_FRONT] += 1
    return int(counters[_FRONT])


@leaf
def solve_factored(tape: Factorization, length: int, x: Floats, transposed: bool) -> None:
    """Turn a right-hand side into the solution, of the system or of its transpose."""
    target, source, weight = tape
    if transposed:
        target, source = source, target
    for count in range(length):
        step = unsigned(length - 1 - count if transposed else count)
        if target[step] == source[step]:
            x[target[step]] *= weight[step]
        else:
            x[target[step]] += weight[step] * x[source[step]]


def allocate(n_states: int, room: int, real: DTypeLike) -> tuple[Workspace, Factorization]:
    """Space for `room` steps. Pages that are never written take no memory."""
    index: Any = np.uint32
    tape = Factorization(np.empty(room, index), np.empty(room, index), np.empty(room, real))
    short, long = np.empty((3, n_states), index), np.empty((3, n_states), np.int64)
    by_state = short[0], short[1], short[2], long[0], long[1], long[2]
    pools = np.empty(2 * room, index), np.empty(2 * room, real), np.empty(n_states, real)
    return Workspace(np.empty(3, np.int64), *by_state, *pools), tape
